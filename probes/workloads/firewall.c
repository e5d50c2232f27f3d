/* A firewall on DPDK's ACL library. It answers with the first wildcard rule that matches, or 0. */
#include <stddef.h>

#include <rte_acl.h>

#include "kernel.h"

#define FLOWS 65536
#define RULES 128
#define TRIE_BYTES (160 * NT_KIB) /* as DPDK 22.11 builds it */
#define LOADS 13		  /* a step in the trie for each byte of the fields */
#define INSTRUCTIONS (150 + 20 * LOADS)

enum field {
	PROTOCOL,
	SOURCE,
	DESTINATION,
	SOURCE_PORT,
	DESTINATION_PORT,
	FIELDS
};

RTE_ACL_RULE_DEF(rule, FIELDS);

struct firewall {
	struct rte_acl_ctx *acl;
	struct rule rules[RULES];
};

#define FIELD(type, index, input, member)                                                          \
	{                                                                                          \
		RTE_ACL_FIELD_TYPE_##type, sizeof((struct tuple){0}.member), index, input,         \
			offsetof(struct tuple, member)                                             \
	}

static const struct rte_acl_config layout = {
	.num_categories = 1,
	.num_fields = FIELDS,
	.defs = {FIELD(BITMASK, PROTOCOL, 0, protocol), FIELD(MASK, SOURCE, 1, source),
		 FIELD(MASK, DESTINATION, 2, destination),
		 FIELD(RANGE, SOURCE_PORT, 3, source_port),
		 FIELD(RANGE, DESTINATION_PORT, 3, destination_port)},
};

static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	const uint8_t *data = (const uint8_t *)&request->tuple;
	uint32_t rule = 0;

	rte_acl_classify(((struct firewall *)state)->acl, &data, &rule, 1, 1);
	cost->instructions += INSTRUCTIONS;
	cost->loads += LOADS;
	return rule;
}

static bool is_within(const struct rte_acl_field *field, uint32_t address)
{
	return has_prefix(rte_be_to_cpu_32(address), field->value.u32, field->mask_range.u32);
}

static bool matches(const struct rte_acl_field *fields, const struct tuple *tuple)
{
	uint16_t port = rte_be_to_cpu_16(tuple->destination_port);

	return !((tuple->protocol ^ fields[PROTOCOL].value.u8) & fields[PROTOCOL].mask_range.u8) &&
	       is_within(&fields[SOURCE], tuple->source) &&
	       is_within(&fields[DESTINATION], tuple->destination) &&
	       port >= fields[DESTINATION_PORT].value.u16 &&
	       port <= fields[DESTINATION_PORT].mask_range.u16;
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	const struct firewall *self = state;

	for (unsigned i = 0; answer && i < RULES; i++)
		if (matches(self->rules[i].field, &request->tuple))
			return *answer == i + 1;
	return !answer || *answer == 0;
}

/* Around a flow, and so wide that two in three flows match some rule. */
static struct rule make_rule(unsigned index)
{
	const struct tuple tuple = tuple_of(index);
	uint16_t port = rte_be_to_cpu_16(tuple.destination_port) & 0x80;

	return (struct rule){
		.data = {.category_mask = 1, .priority = RULES - (int)index, .userdata = index + 1},
		.field = {
			[PROTOCOL] = {{.u8 = tuple.protocol}, {.u8 = index % 3 ? UINT8_MAX : 0}},
			[SOURCE] = {{.u32 = rte_be_to_cpu_32(tuple.source)},
				    {.u32 = 10 + index % 4}},
			[DESTINATION] = {{.u32 = rte_be_to_cpu_32(tuple.destination)},
					 {.u32 = 1 + index % 5}},
			[SOURCE_PORT] = {{.u16 = 0}, {.u16 = UINT16_MAX}},
			[DESTINATION_PORT] = {{.u16 = port}, {.u16 = (uint16_t)(port + 0x7f)}},
		}};
}

static void release(void *acl)
{
	rte_acl_free(acl);
}

static int prepare(void *state, struct nt_run *run)
{
	struct firewall *self = state;

	for (unsigned i = 0; i < RULES; i++)
		self->rules[i] = make_rule(i);
	self->acl = rte_acl_create(
		&(struct rte_acl_param){"workload", SOCKET_ID_ANY, sizeof(struct rule), RULES});

	int err = self->acl ? nt_run_defer(run, release, self->acl) : 0;

	if (err)
		return err;
	if (!self->acl ||
	    rte_acl_add_rules(self->acl, (const struct rte_acl_rule *)self->rules, RULES) ||
	    rte_acl_build(self->acl, &layout))
		return nt_fail(run->error, -ENODEV, "DPDK has no room for an ACL");
	return 0;
}

const struct kernel firewall_kernel = {
	.name = "firewall",
	.state_bytes = sizeof(struct firewall),
	.span_bytes = TRIE_BYTES,
	.flows = FLOWS,
	.prepare = prepare,
	.serve = serve,
	.agrees = agrees,
};
