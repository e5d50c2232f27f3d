/* The built-in load: flows from within random rules, whose verdicts a linear search foretells. */
#include "firewall.h"

#define FLOWS 4096
#define STRAY_ONE_IN 16 /* flows, of which one address is random instead */

struct traffic {
	struct flow flows[FLOWS];
	uint8_t verdicts[FLOWS];
	uint8_t payload[NT_MAX_FRAME_BYTES];
};

static uint8_t prefix_mask(unsigned bits, unsigned byte)
{
	return bits <= 8 * byte ? 0 : (uint8_t)(0xff00 >> NT_MIN(bits - 8 * byte, 8));
}

static bool matches(const struct rule *rule, const struct flow *flow)
{
	if ((rule->version && rule->version != flow->version) ||
	    (rule->protocol ^ flow->protocol) & rule->protocol_mask)
		return false;
	for (int end = 1; end >= 0; end--) {
		for (unsigned byte = 0; 8 * byte < rule->prefix_bits[end]; byte++)
			if ((rule->addresses[end][byte] ^ flow->addresses[end][byte]) &
			    prefix_mask(rule->prefix_bits[end], byte))
				return false;
		if (ntohs(flow->ports[end]) < ntohs(rule->first_ports[end]) ||
		    ntohs(flow->ports[end]) > ntohs(rule->last_ports[end]))
			return false;
	}
	return flow->has_ports || !rule_needs_ports(rule);
}

static enum firewall_verdict search(const struct rules *rules, const struct flow *flow)
{
	for (const struct rule *rule = rules->all; rule < rules->all + rules->count; rule++)
		if (matches(rule, flow))
			return rule->allows ? FIREWALL_ALLOWED : FIREWALL_DENIED;
	return FIREWALL_UNMATCHED;
}

static struct flow draw_flow(struct nt_rng *rng, const struct rule *rule, bool fits_ipv6)
{
	struct flow flow = {.protocol = rule->protocol_mask ? rule->protocol : IPPROTO_UDP,
			    .version = rule->version == 6 && fits_ipv6 ? 6 : 4};
	uint64_t stray_end = nt_rng_below(rng, 2 * STRAY_ONE_IN);

	/* These would announce an extension header. */
	if (flow.version == 6 &&
	    (flow.protocol == IPPROTO_HOPOPTS || flow.protocol == IPPROTO_ROUTING ||
	     flow.protocol == IPPROTO_FRAGMENT || flow.protocol == IPPROTO_DSTOPTS))
		flow.protocol = IPPROTO_UDP;
	flow.has_ports = frame_protocol_has_ports(flow.protocol);
	for (unsigned end = 0; end < 2; end++) {
		unsigned first = ntohs(rule->first_ports[end]), last = ntohs(rule->last_ports[end]);

		for (unsigned byte = 0; byte < (flow.version == 4 ? 4U : 16U); byte++) {
			uint8_t mask =
				end == stray_end ? 0 : prefix_mask(rule->prefix_bits[end], byte);

			flow.addresses[end][byte] = (uint8_t)((rule->addresses[end][byte] & mask) |
							      (nt_rng_next(rng) & ~mask));
		}
		if (flow.has_ports)
			flow.ports[end] =
				htons((uint16_t)(first + nt_rng_below(rng, last - first + 1)));
	}
	return flow;
}

int traffic_open(struct nt_run *run, struct firewall *firewall)
{
	const struct rules *rules = &firewall->rules;
	const struct rule any = {.last_ports = {UINT16_MAX, UINT16_MAX}};
	struct traffic *traffic = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*traffic));
	bool fits_ipv6 = capture_frame_bytes(run) >= FRAME_MAX_BUILT_HEADER_BYTES;
	struct nt_rng rng = {run->seed};

	if (!traffic)
		return -ENOMEM;
	for (unsigned i = 0; i < FLOWS; i++) {
		const struct rule *rule =
			rules->count ? &rules->all[nt_rng_below(&rng, rules->count)] : &any;

		traffic->flows[i] = draw_flow(&rng, rule, fits_ipv6);
		traffic->verdicts[i] = search(rules, &traffic->flows[i]);
	}
	nt_fill_pattern(traffic->payload, sizeof(traffic->payload), run->seed);
	firewall->traffic = traffic;
	return 0;
}

static size_t flow_of(const struct capture_client *self, uint32_t ticket)
{
	return nt_rng_below(&(struct nt_rng){(uint64_t)self->queue << 32 | ticket}, FLOWS);
}

int traffic_make(struct capture_client *self, uint32_t ticket, uint8_t *frame)
{
	const struct traffic *traffic = ((const struct firewall *)self->arg)->traffic;

	memcpy(frame, traffic->payload, self->frame_bytes);
	frame_build(frame, &traffic->flows[flow_of(self, ticket)], self->frame_bytes);
	return (int)self->frame_bytes;
}

bool traffic_check(struct capture_client *self, const struct capture_answer *answer, bool thorough)
{
	const struct traffic *traffic = ((const struct firewall *)self->arg)->traffic;
	uint8_t sent[NT_MAX_FRAME_BYTES];

	if (answer->verdict != traffic->verdicts[flow_of(self, answer->ticket)])
		return false;
	if (answer->verdict != FIREWALL_ALLOWED)
		return answer->len == 0;
	return (int)answer->len == traffic_make(self, answer->ticket, sent) &&
	       memcmp(answer->frame, sent, answer->len) == 0;
}
