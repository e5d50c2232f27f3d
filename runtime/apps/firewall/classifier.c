/* The rules as tries of DPDK's ACL library, whose key is a struct flow. */
#include <stdio.h>

#include <rte_acl.h>
#include <rte_lcore.h>
#include <rte_malloc.h>

#include "firewall.h"

#define MAX_FIELDS 11 /* the protocol, two addresses of four words, and two ports */
#define MAX_TRIE_BYTES (96 * NT_MIB)
#define STEP_INSTRUCTIONS 12 /* for one byte of the key, in the library's scalar walk */

/* One search finds the first rule of each. */
enum category {
	ALL_RULES,
	RULES_WITHOUT_PORTS,
	CATEGORIES
};

RTE_ACL_RULE_DEF(acl_rule, MAX_FIELDS);

static void add_field(struct rte_acl_config *config, uint8_t type, uint8_t size, size_t offset,
		      unsigned input)
{
	uint8_t index = (uint8_t)config->num_fields++;

	config->defs[index] =
		(struct rte_acl_field_def){type, size, index, (uint8_t)input, (uint32_t)offset};
}

/* The library reads one byte, and then four at a time. So the ports share an input. */
static void lay_out(struct rte_acl_config *config, unsigned words)
{
	add_field(config, RTE_ACL_FIELD_TYPE_BITMASK, 1, offsetof(struct flow, protocol), 0);
	for (unsigned end = 0; end < 2; end++)
		for (unsigned word = 0; word < words; word++)
			add_field(config, RTE_ACL_FIELD_TYPE_MASK, 4,
				  offsetof(struct flow, addresses) + 16 * end + 4 * word,
				  config->num_fields);
	for (unsigned end = 0; end < 2; end++)
		add_field(config, RTE_ACL_FIELD_TYPE_RANGE, 2,
			  offsetof(struct flow, ports) + 2 * end, 1 + 2 * words);
}

static struct acl_rule translate(const struct rules *rules, unsigned index, unsigned words)
{
	const struct rule *rule = &rules->all[index];
	struct acl_rule out = {
		.data = {1U << ALL_RULES | (rule_needs_ports(rule) ? 0 : 1U << RULES_WITHOUT_PORTS),
			 (int32_t)(rules->count - index), index + 1},
		.field = {{.value.u8 = rule->protocol, .mask_range.u8 = rule->protocol_mask}},
	};
	struct rte_acl_field *field = out.field + 1;

	for (unsigned end = 0; end < 2; end++)
		for (unsigned word = 0; word < words; word++, field++) {
			int bits = rule->prefix_bits[end] - 32 * (int)word;

			field->value.u32 = load_be32(rule->addresses[end] + 4 * word);
			field->mask_range.u32 = (uint32_t)NT_MIN(NT_MAX(bits, 0), 32);
		}
	for (unsigned end = 0; end < 2; end++, field++) {
		field->value.u16 = ntohs(rule->first_ports[end]);
		field->mask_range.u16 = ntohs(rule->last_ports[end]);
	}
	return out;
}

static bool applies(const struct rule *rule, uint8_t version)
{
	return !rule->version || rule->version == version;
}

static void release(void *arg)
{
	struct classifier *self = arg;

	while (self->part_count)
		rte_acl_free(self->parts[--self->part_count]);
}

/* The library does not tell the size of its tries. */
static size_t heap_bytes(void)
{
	struct rte_malloc_socket_stats stats;
	size_t bytes = 0;

	for (unsigned i = 0; i < rte_socket_count(); i++)
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0)
			bytes += stats.heap_allocsz_bytes;
	return bytes;
}

static unsigned words_of(uint8_t version)
{
	return version == 4 ? 1 : 4;
}

/* Of that version's next `count` rules from `*next` on. */
static int add_part(struct classifier *self, const struct rules *rules, uint8_t version,
		    unsigned *next, unsigned count, size_t max_bytes)
{
	struct rte_acl_config config = {.num_categories = CATEGORIES, .max_size = max_bytes};
	char name[RTE_ACL_NAMESIZE];
	int err = 0;

	lay_out(&config, words_of(version));
	/* The nodes of a simulation share one EAL, in which a name that is taken gives its owner's.
	 */
	snprintf(name, sizeof(name), "acl%p.%u", (void *)self, self->part_count);

	struct rte_acl_ctx *acl = rte_acl_create(&(struct rte_acl_param){
		name, SOCKET_ID_ANY, RTE_ACL_RULE_SZ(config.num_fields), count});

	if (!acl)
		return -ENOMEM;
	self->parts[self->part_count++] = acl;
	for (; !err && count; ++*next) {
		struct acl_rule rule = translate(rules, *next, words_of(version));

		if (applies(&rules->all[*next], version)) {
			err = rte_acl_add_rules(acl, (const struct rte_acl_rule *)&rule, 1);
			count--;
		}
	}
	return err ? err : rte_acl_build(acl, &config);
}

static int build(struct classifier *self, const struct rules *rules, uint8_t version,
		 unsigned count, unsigned parts)
{
	unsigned each = NT_ROUND_UP(count, parts) / parts, next = 0;
	int err = 0;

	release(self);
	for (unsigned done = 0; !err && done < count; done += each)
		err = add_part(self, rules, version, &next, NT_MIN(each, count - done),
			       MAX_TRIE_BYTES / parts);
	return err;
}

/* Tries grow faster than the number of rules that overlap, so several small ones take less. */
int classifier_open(struct nt_run *run, const struct rules *rules, uint8_t version,
		    struct classifier *out)
{
	size_t before_bytes = heap_bytes();
	unsigned count = 0;
	int err = nt_run_defer(run, release, out);

	if (err)
		return err;
	for (unsigned i = 0; i < rules->count; i++)
		count += applies(&rules->all[i], version);
	for (unsigned parts = 1; (err = build(out, rules, version, count, parts)); parts *= 16)
		if (parts == MAX_PARTS)
			return nt_fail(
				run->error, -ENOMEM,
				"the IPv%u rules overlap in too many ways for %d MiB of tries: %s",
				version, (int)(MAX_TRIE_BYTES / NT_MIB), strerror(-err));
	out->key_bytes = 1 + 4 * (2 * words_of(version) + 1);
	out->bytes = heap_bytes() - before_bytes;
	return 0;
}

void classifier_match(const struct classifier *self, struct nt_fabric *fabric,
		      const struct flow *const *flows, unsigned count, uint32_t *numbers)
{
	uint32_t found[NT_MAX_BURST][RTE_ACL_RESULTS_MULTIPLIER];

	memset(numbers, 0, count * sizeof(*numbers));
	for (unsigned part = 0, open = count; open && part < self->part_count; part++) {
		rte_acl_classify(self->parts[part], (const uint8_t **)flows, found[0], count,
				 RTE_ACL_RESULTS_MULTIPLIER);
		for (unsigned i = 0; i < count; i++) {
			if (numbers[i])
				continue;
			numbers[i] =
				found[i][flows[i]->has_ports ? ALL_RULES : RULES_WITHOUT_PORTS];
			open -= numbers[i] != 0;
		}
		nt_work(fabric, NT_WORK_INSTRUCTIONS, count * self->key_bytes * STEP_INSTRUCTIONS);
		nt_touch(fabric, self->bytes, count * self->key_bytes);
	}
}
