#include "tokens.h"

/* A tenant that waits behind others' largest requests must not lose what it earns meanwhile. */
#define REQUESTS_PER_PERIOD 4
#define MIN_PERIOD_NS (200 * NT_US)
#define SPARE_PERIODS 2
#define INCREASE (1.0 / 16)
#define DECREASE 0.75

void nt_tokens_init(struct tokens *tokens, const struct tenancy *tenancy, double dearest_ns)
{
	*tokens = (struct tokens){
		.count = tenancy->count,
		.period_ns = NT_MAX((uint64_t)(REQUESTS_PER_PERIOD * dearest_ns), MIN_PERIOD_NS),
	};
	for (unsigned i = 0; i < tenancy->count; i++)
		tokens->accounts[i] = (struct account){
			.share = (double)tenancy->tenants[i].weight / tenancy->total_weight,
			.cores = tenancy->tenants[i].cores,
			.borrowing_share = 1,
		};
}

/* Returns what it has no room for. */
static double earn(struct account *account, double elapsed_ns, double period_ns)
{
	double income_ns = account->share * elapsed_ns, most_ns = account->share * period_ns;
	double most_for_core_ns = most_ns / 2 / account->cores;

	for (unsigned core = 0; core < account->cores; core++) {
		double own_ns = account->core_ns[core] + income_ns / account->cores;

		account->core_ns[core] = NT_MIN(own_ns, most_for_core_ns);
		account->common_ns += own_ns - account->core_ns[core];
	}

	double excess_ns = NT_MAX(account->balance_ns + income_ns - most_ns, 0);

	account->balance_ns += income_ns - excess_ns;
	account->common_ns -= excess_ns;
	account->credit_ns = NT_MIN(account->credit_ns + account->borrowing_share * elapsed_ns,
				    period_ns / REQUESTS_PER_PERIOD);
	return excess_ns;
}

static void adapt(struct account *account)
{
	if (account->was_refused)
		account->borrowing_share *= DECREASE;
	else if (account->has_asked)
		account->borrowing_share = NT_MIN(account->borrowing_share + INCREASE, 1);
	account->has_asked = account->was_refused = false;
}

void nt_tokens_refill(struct tokens *tokens, uint64_t now_ns)
{
	/* A longer pause adds nothing but rounding errors. */
	double elapsed_ns = (double)NT_MIN(now_ns - tokens->refilled_ns, 1000 * tokens->period_ns);
	double period_ns = (double)tokens->period_ns;
	bool is_new_period = now_ns >= tokens->period_end_ns;

	for (unsigned i = 0; i < tokens->count; i++) {
		tokens->spare_ns += earn(&tokens->accounts[i], elapsed_ns, period_ns);
		if (is_new_period)
			adapt(&tokens->accounts[i]);
	}
	tokens->spare_ns = NT_MIN(tokens->spare_ns, SPARE_PERIODS * period_ns);
	tokens->backlog_ns = NT_MAX(tokens->backlog_ns - elapsed_ns, 0);
	tokens->refilled_ns = now_ns;
	if (is_new_period)
		tokens->period_end_ns = now_ns + tokens->period_ns;
}

static bool may_borrow(const struct tokens *tokens, struct account *account)
{
	account->has_asked = true;
	/* One that waits in the engine's queue cannot spend, and only seems to have some to spare.
	 */
	if (account->credit_ns < 0 ||
	    tokens->backlog_ns > (double)tokens->period_ns / REQUESTS_PER_PERIOD)
		return false;
	account->was_refused |= tokens->spare_ns <= 0;
	return tokens->spare_ns > 0;
}

void nt_tokens_charge(struct tokens *tokens, unsigned tenant, enum purse purse, double price_ns)
{
	struct account *account = &tokens->accounts[tenant];

	if (purse == NO_PURSE)
		return;
	*(purse == OWN_PURSE ? &account->common_ns : &tokens->spare_ns) -= price_ns;
	*(purse == OWN_PURSE ? &account->balance_ns : &account->credit_ns) -= price_ns;
	tokens->backlog_ns += price_ns;
}

enum purse nt_tokens_take(struct tokens *tokens, unsigned tenant, unsigned core, double price_ns)
{
	struct account *account = &tokens->accounts[tenant];
	bool has_own =
		account->balance_ns > 0 && (account->core_ns[core] > 0 || account->common_ns > 0);
	enum purse purse = has_own			 ? OWN_PURSE
			   : may_borrow(tokens, account) ? SPARE_PURSE
							 : NO_PURSE;

	/* A core spends its own first. */
	if (has_own && account->core_ns[core] > 0) {
		account->core_ns[core] -= price_ns;
		account->common_ns += price_ns;
	}
	nt_tokens_charge(tokens, tenant, purse, price_ns);
	return purse;
}
