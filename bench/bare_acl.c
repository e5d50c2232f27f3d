/*
 * The firewall's peer: one rte_acl search at a fixed offset, as in DPDK's l3fwd-acl. It takes each
 * packet for IPv4 without options, checks nothing, and cuts one that is denied down to its verdict.
 */
#include <rte_acl.h>
#include <rte_ip.h>
#include <rte_lcore.h>

#include "../runtime/apps/firewall/firewall.h"
#include "bench.h"

#define VERDICT_BYTES (NT_UDP_HEADER_BYTES + CARRIER_HEADER_BYTES)
#define ALLOW 1
#define DENY 2

RTE_ACL_RULE_DEF(acl_rule, 5);

struct bare {
	struct nt_port *port;
	struct rte_acl_ctx *acl;
	unsigned burst;
};

static const struct rte_acl_config layout = {
	.num_categories = 1,
	.num_fields = 5,
	.defs =
		{
			{RTE_ACL_FIELD_TYPE_BITMASK, 1, 0, 0,
			 offsetof(struct rte_ipv4_hdr, next_proto_id)},
			{RTE_ACL_FIELD_TYPE_MASK, 4, 1, 1, offsetof(struct rte_ipv4_hdr, src_addr)},
			{RTE_ACL_FIELD_TYPE_MASK, 4, 2, 2, offsetof(struct rte_ipv4_hdr, dst_addr)},
			{RTE_ACL_FIELD_TYPE_RANGE, 2, 3, 3, sizeof(struct rte_ipv4_hdr)},
			{RTE_ACL_FIELD_TYPE_RANGE, 2, 4, 3, sizeof(struct rte_ipv4_hdr) + 2},
		},
};

static int add_rule(struct rte_acl_ctx *acl, const struct rule *rule, unsigned priority)
{
	struct acl_rule own = {
		{1, (int32_t)priority, rule->allows ? ALLOW : DENY},
		{{.value.u8 = rule->protocol, .mask_range.u8 = rule->protocol_mask}},
	};

	for (unsigned end = 0; end < 2; end++) {
		own.field[1 + end].value.u32 = load_be32(rule->addresses[end]);
		own.field[1 + end].mask_range.u32 = rule->prefix_bits[end];
		own.field[3 + end].value.u16 = ntohs(rule->first_ports[end]);
		own.field[3 + end].mask_range.u16 = ntohs(rule->last_ports[end]);
	}
	return rule->version == 6 ? 0 : rte_acl_add_rules(acl, (struct rte_acl_rule *)&own, 1);
}

static int step(void *arg)
{
	struct bare *self = arg;
	struct nt_packet packets[NT_MAX_BURST];
	const uint8_t *headers[NT_MAX_BURST];
	uint32_t verdicts[NT_MAX_BURST];
	unsigned count = self->port->receive(self->port, packets, self->burst);

	if (!count)
		return NT_IDLE;
	for (unsigned i = 0; i < count; i++)
		headers[i] = packets[i].data + VERDICT_BYTES + FRAME_ETHER_BYTES;
	rte_acl_classify(self->acl, headers, verdicts, count, 1);
	for (unsigned i = 0; i < count; i++) {
		nt_udp_reverse(packets[i].data);
		packets[i].len = verdicts[i] == ALLOW ? packets[i].len : VERDICT_BYTES;
	}
	send_all(self->port, packets, count);
	return NT_BUSY;
}

static void release(void *acl)
{
	rte_acl_free(acl);
}

int bench_bare_acl(struct nt_run *run)
{
	struct bare *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));
	struct rules rules;
	int err = self ? rules_open(run, &rules) : -ENOMEM;

	if (err)
		return err;
	self->burst = (unsigned)run->tuning.port_burst;
	self->acl = rte_acl_create(
		&(struct rte_acl_param){"bare", SOCKET_ID_ANY, RTE_ACL_RULE_SZ(5), rules.count});
	err = self->acl ? nt_run_defer(run, release, self->acl) : -ENOMEM;
	for (unsigned i = 0; !err && i < rules.count; i++)
		err = add_rule(self->acl, &rules.all[i], rules.count - i);
	if (!err)
		err = rte_acl_build(self->acl, &layout);
	if (!err)
		err = nt_run_port(run, NT_CLIENT, 0, 1, &self->port);
	return err ? err : nt_run_worker(run, step, self, false);
}
