/* Reads the user's rules, or generates some. */
#include "firewall.h"

#define GENERATED_RULES 8192
#define GENERATED_SEED 1 /* not the run's, so that a capture always gets the same verdicts */
#define SITES 256

#define PICK(rng, choices) ((choices)[nt_rng_below(rng, NT_COUNT(choices))])

_Static_assert(sizeof(struct rule) == 48, "a rule has no padding");

bool rule_needs_ports(const struct rule *rule)
{
	return rule->first_ports[0] || rule->first_ports[1] || rule->last_ports[0] != UINT16_MAX ||
	       rule->last_ports[1] != UINT16_MAX;
}

/* Within a few private networks, so that prefixes nest and overlap. */
static void generate_prefix(struct nt_rng *rng, struct rule *rule, unsigned end)
{
	static const uint8_t ipv4_bits[] = {16, 20, 24, 24, 24, 28, 32, 32};
	static const uint8_t ipv6_bits[] = {32, 48, 48, 56, 64, 64, 64, 128};
	uint8_t *address = rule->addresses[end];

	nt_fill_pattern(address, rule->version == 4 ? 4 : 16, nt_rng_next(rng));
	address[0] = rule->version == 4 ? 10 : 0xfd;
	address[1] = (uint8_t)nt_rng_below(rng, SITES);
	rule->prefix_bits[end] = rule->version == 4 ? PICK(rng, ipv4_bits) : PICK(rng, ipv6_bits);
	if (end == 0 && nt_rng_below(rng, 16) == 0)
		rule->prefix_bits[end] = 0;
}

static void generate_ports(struct nt_rng *rng, struct rule *rule)
{
	uint16_t first = (uint16_t)(1 + nt_rng_below(rng, 10000));
	uint64_t kind = nt_rng_below(rng, 8);

	if (kind == 0)
		return;
	if (kind == 1)
		rule->first_ports[0] = htons(1024);
	rule->first_ports[1] = htons(first);
	rule->last_ports[1] = htons((uint16_t)(first + (kind < 6 ? 0 : nt_rng_below(rng, 1000))));
}

static void generate(struct rules *rules)
{
	static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_TCP, IPPROTO_TCP, IPPROTO_TCP,
					    IPPROTO_UDP, IPPROTO_UDP, IPPROTO_GRE, 0};
	const struct rule allow_all = {.allows = true, .last_ports = {UINT16_MAX, UINT16_MAX}};
	struct nt_rng rng = {GENERATED_SEED};

	for (struct rule *rule = rules->all; rule < rules->all + rules->count - 1; rule++) {
		*rule = allow_all;
		rule->allows = nt_rng_below(&rng, 4) != 0;
		rule->version = nt_rng_below(&rng, 8) ? 4 : 6;
		rule->protocol = PICK(&rng, protocols);
		rule->protocol_mask = rule->protocol ? UINT8_MAX : 0;
		generate_prefix(&rng, rule, 0);
		generate_prefix(&rng, rule, 1);
		if (frame_protocol_has_ports(rule->protocol))
			generate_ports(&rng, rule);
	}
	rules->all[rules->count - 1] = allow_all;
}

static bool is_valid(const struct rule *rule)
{
	unsigned most_bits = rule->version == 4 ? 32 : rule->version == 6 ? 128 : 0;

	for (int end = 0; end < 2; end++)
		if (rule->prefix_bits[end] > most_bits ||
		    ntohs(rule->first_ports[end]) > ntohs(rule->last_ports[end]))
			return false;
	return most_bits || !rule->version;
}

int rules_open(struct nt_run *run, struct rules *out)
{
	uint64_t given = nt_run_number_or(run, "rules", 0, FIREWALL_MAX_RULES, NT_NEVER);

	out->count =
		(unsigned)(given == NT_NEVER ? nt_run_number_or(run, "generated_rules", 1,
								FIREWALL_MAX_RULES, GENERATED_RULES)
					     : given);
	out->allows_non_ip = nt_run_number_or(run, "allows_non_ip", 0, 1, 0);
	out->all = nt_run_alloc(run, NT_MEMORY_PLAIN, out->count * sizeof(struct rule));
	if (!out->all)
		return -ENOMEM;
	if (given == NT_NEVER) {
		generate(out);
		return 0;
	}

	int err = capture_read_sent(run, "rules", out->all, out->count * sizeof(struct rule));

	for (unsigned i = 0; !err && i < out->count; i++)
		if (!is_valid(&out->all[i]))
			err = nt_fail(run->error, -EINVAL, "rule %u is not valid", i + 1);
	return err;
}
