/*
 * Rations one accelerator (FairNIC 4.4). A token is a nanosecond of its time.
 *
 * Each core earns an equal part of its tenant's share. What it does not use goes to the tenant's
 * other cores, and what those do not use is spare. A tenant borrows from that at a rate that grows
 * by a step while there is some, and shrinks by a factor when there is none. A request is paid for
 * afterwards, but only while its tenant has no debt, so many cores make no larger burst than one.
 */
#ifndef NICTUNE_TENANT_TOKENS_H
#define NICTUNE_TENANT_TOKENS_H

#include "tenancy.h"

struct account {
	double share;
	unsigned cores;
	double core_ns[MAX_TENANT_CORES], common_ns;
	double balance_ns; /* of all those */
	double borrowing_share, credit_ns;
	bool has_asked, was_refused; /* for spare tokens, in this period */
};

struct tokens {
	struct account accounts[MAX_TENANTS];
	unsigned count;
	double spare_ns;
	double backlog_ns;  /* of what was paid for, and that the engine cannot have done yet */
	uint64_t period_ns; /* for which a tenant can save up, and after which its borrowing adapts
			     */
	uint64_t refilled_ns, period_end_ns;
};

void nt_tokens_init(struct tokens *tokens, const struct tenancy *tenancy, double dearest_ns);
void nt_tokens_refill(struct tokens *tokens, uint64_t now_ns);

enum purse {
	NO_PURSE, /* it must wait */
	OWN_PURSE,
	SPARE_PURSE
};

enum purse nt_tokens_take(struct tokens *tokens, unsigned tenant, unsigned core, double price_ns);

/* For what a request turns out to have cost beyond its price. */
void nt_tokens_charge(struct tokens *tokens, unsigned tenant, enum purse purse, double price_ns);

#endif
