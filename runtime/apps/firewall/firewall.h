/* A stateless firewall (docs/firewall.md). */
#ifndef NICTUNE_FIREWALL_H
#define NICTUNE_FIREWALL_H

#include <nictune/rng.h>

#include "../capture/capture.h"

#define FIREWALL_MAX_RULES 16384

enum firewall_verdict {
	FIREWALL_ALLOWED = CARRIER_PASSED,
	FIREWALL_DENIED,
	FIREWALL_UNMATCHED,
	FIREWALL_NOT_IP,
	FIREWALL_MALFORMED,
	FIREWALL_CUT,
};

/* As harness/apps/rules.py packs it. Pairs are the source's, then the destination's. */
struct rule {
	uint8_t allows;
	uint8_t version; /* 4, 6, or 0 for both */
	uint8_t protocol, protocol_mask;
	uint8_t prefix_bits[2];
	uint8_t unused[2];
	uint16_t first_ports[2], last_ports[2]; /* in network byte order */
	uint8_t addresses[2][16];
};

/* The first that matches decides. */
struct rules {
	struct rule *all;
	unsigned count;
	bool allows_non_ip;
};

/* The file `rules` with as many as the task's `rules` says, or else the generated ones. */
int rules_open(struct nt_run *run, struct rules *out);

/* Whether it can match only packets that have ports. */
bool rule_needs_ports(const struct rule *rule);

#define MAX_PARTS 256

/* DPDK's tries for one IP version. They are only read, so all actors share them. */
struct classifier {
	/* Each has a stretch of the rules, in order. One is enough unless they overlap a lot. */
	struct rte_acl_ctx *parts[MAX_PARTS];
	unsigned part_count;
	size_t bytes;
	unsigned key_bytes;
};

int classifier_open(struct nt_run *run, const struct rules *rules, uint8_t version,
		    struct classifier *out);

/* For each of at most NT_MAX_BURST flows: the number of its first rule from 1, or 0. */
void classifier_match(const struct classifier *self, struct nt_fabric *fabric,
		      const struct flow *const *flows, unsigned count, uint32_t *numbers);

struct firewall {
	struct rules rules;
	struct classifier classifiers[2]; /* for IPv4 and IPv6, where the actors are */
	struct traffic *traffic;	  /* where the load is made */
};

/* The actor, whose `arg` is the firewall. */
extern const struct nt_actor_def firewall_actor;

/* The built-in load, likewise. */
int traffic_open(struct nt_run *run, struct firewall *firewall);
int traffic_make(struct capture_client *self, uint32_t ticket, uint8_t *frame);
bool traffic_check(struct capture_client *self, const struct capture_answer *answer, bool thorough);

#endif
