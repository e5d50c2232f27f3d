/* A match-action datapath. The first rule that matches a packet acts on it, and without one it is
 * dropped. */
#include <netinet/in.h>
#include <string.h>

#include "apps.h"
#include "ipv4.h"
#include "node/run.h"

#define MAX_RULES 64
#define MAX_ACTIONS 256
#define ANY (-1)
#define PARSE_INSTRUCTIONS 40
#define RULE_INSTRUCTIONS 12
#define ACTION_INSTRUCTIONS 30

/* harness/tenants/vswitch.py has the same numbers. */
enum action {
	SWAP_MAC,
	SWAP_IP,
	SWAP_PORTS,
	COMPRESS,
	DECOMPRESS,
	TO_HOST,
	OUTPUT, /* and one after it for each further class */
	ACTIONS = OUTPUT + NT_TENANT_CLASSES
};

/* A packet's, in host order. Those that it lacks are ANY, which no rule that names them matches. */
enum field {
	FROM_HOST,
	SOURCE,
	DESTINATION,
	PROTOCOL,
	SOURCE_PORT,
	DESTINATION_PORT,
	FIELDS
};

struct rule {
	int64_t lows[FIELDS], highs[FIELDS];
	uint8_t actions[MAX_ACTIONS];
	unsigned action_count;
};

/* A packet that is part of the way through its actions. */
struct transit {
	struct nt_packet frame;
	const struct rule *rule;
	unsigned next;
};

struct vswitch {
	struct rule rules[MAX_RULES];
	unsigned rule_count;
	bool blocks;
	/* One more than can wait for an accelerator, since the oldest may call again. */
	struct transit waiting[NT_TENANT_CALLS + 1];
	_Alignas(2) uint8_t frames[NT_TENANT_CALLS + 1][NT_MAX_FRAME_BYTES];
	uint64_t calls, unmatched, undecodable;
};

static bool read_rule(json_t *entry, struct rule *rule)
{
	json_t *ranges = json_object_get(entry, "ranges"),
	       *actions = json_object_get(entry, "actions");

	rule->action_count = (unsigned)json_array_size(actions);
	if (json_array_size(ranges) != FIELDS || rule->action_count > MAX_ACTIONS)
		return false;
	for (unsigned i = 0; i < FIELDS; i++) {
		rule->lows[i] = json_integer_value(json_array_get(json_array_get(ranges, i), 0));
		rule->highs[i] = json_integer_value(json_array_get(json_array_get(ranges, i), 1));
	}
	for (unsigned i = 0; i < rule->action_count; i++)
		if ((rule->actions[i] = (uint8_t)json_integer_value(json_array_get(actions, i))) >=
		    ACTIONS)
			return false;
	return true;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct vswitch *vswitch = self->state;
	json_t *rules = json_object_get(nt_run_state_of(run)->task, "rules");

	vswitch->blocks = nt_run_number(run, "blocking", 0, 1);
	vswitch->rule_count = (unsigned)json_array_size(rules);
	for (unsigned i = 0; i < vswitch->rule_count; i++)
		if (i == MAX_RULES || !read_rule(json_array_get(rules, i), &vswitch->rules[i]))
			return nt_fail(run->error, -EINVAL, "rule %u is malformed", i + 1);
	return 0;
}

static const struct rule *match(struct nt_actor *self, const struct nt_packet *frame,
				bool from_host)
{
	const struct vswitch *vswitch = self->state;
	int64_t fields[FIELDS] = {from_host, ANY, ANY, ANY, ANY, ANY};
	struct ipv4 ip;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, PARSE_INSTRUCTIONS);
	if (ipv4_find(frame, &ip)) {
		const uint8_t *ports = ipv4_ports(&ip);

		fields[SOURCE] = ntohl(ip.header->src_addr);
		fields[DESTINATION] = ntohl(ip.header->dst_addr);
		fields[PROTOCOL] = ip.header->next_proto_id;
		fields[SOURCE_PORT] = ports ? ports[0] << 8 | ports[1] : ANY;
		fields[DESTINATION_PORT] = ports ? ports[2] << 8 | ports[3] : ANY;
	}
	for (const struct rule *rule = vswitch->rules; rule < vswitch->rules + vswitch->rule_count;
	     rule++) {
		unsigned i = 0;

		nt_work(self->fabric, NT_WORK_INSTRUCTIONS, RULE_INSTRUCTIONS);
		while (i < FIELDS && fields[i] >= rule->lows[i] && fields[i] <= rule->highs[i])
			i++;
		if (i == FIELDS)
			return rule;
	}
	return NULL;
}

/* Checksums are sums, so swapping their terms keeps them right. */
static void swap_halves(void *pair, size_t half_bytes)
{
	uint8_t saved[RTE_ETHER_ADDR_LEN], *first = pair;

	memcpy(saved, first, half_bytes);
	memcpy(first, first + half_bytes, half_bytes);
	memcpy(first + half_bytes, saved, half_bytes);
}

/* False if the action does not apply to the packet. */
static bool call_engine(struct nt_actor *self, const struct transit *transit, const struct ipv4 *ip,
			bool deflates)
{
	struct vswitch *vswitch = self->state;
	size_t place = vswitch->calls % NT_COUNT(vswitch->waiting);
	struct nt_call call = {deflates ? NT_OP_DEFLATE : NT_OP_INFLATE, .blocks = vswitch->blocks,
			       .tag = place};

	call.data = (deflates ? ipcomp_plain : ipcomp_deflated)(ip, &call.len);
	if (!call.data || nt_tenant_call(self, &call))
		return false;
	vswitch->calls++;
	vswitch->waiting[place] = *transit;
	vswitch->waiting[place].frame.data =
		memcpy(vswitch->frames[place], transit->frame.data, transit->frame.len);
	return true;
}

/* Until the end of its rule, or an action that takes time. */
static void act(struct nt_actor *self, struct transit transit)
{
	const struct nt_packet *frame = &transit.frame;
	struct ipv4 ip;
	bool is_ip = ipv4_find(frame, &ip);

	while (transit.next < transit.rule->action_count) {
		enum action action = transit.rule->actions[transit.next++];

		nt_work(self->fabric, NT_WORK_INSTRUCTIONS, ACTION_INSTRUCTIONS);
		if (action >= OUTPUT)
			nt_tenant_to_wire(self, action - OUTPUT, frame->data, frame->len);
		else if (action == TO_HOST)
			nt_tenant_to_peer(self, frame->data, frame->len);
		else if (action == SWAP_MAC)
			swap_halves(frame->data, RTE_ETHER_ADDR_LEN);
		else if (action == SWAP_IP && is_ip)
			swap_halves((uint8_t *)ip.header + offsetof(struct rte_ipv4_hdr, src_addr),
				    sizeof(uint32_t));
		else if (action == SWAP_PORTS && is_ip && ipv4_ports(&ip))
			swap_halves(ipv4_ports(&ip), sizeof(uint16_t));
		else if (action >= COMPRESS && is_ip &&
			 call_engine(self, &transit, &ip, action == COMPRESS))
			return;
	}
}

static int take(struct nt_actor *self, const struct nt_packet *frame, bool from_host)
{
	const struct rule *rule = match(self, frame, from_host);

	if (rule)
		act(self, (struct transit){*frame, rule, 0});
	else
		((struct vswitch *)self->state)->unmatched++;
	return 0;
}

static int from_wire(struct nt_actor *self, const struct nt_packet *frame)
{
	return take(self, frame, false);
}

static int from_host(struct nt_actor *self, const struct nt_packet *frame)
{
	return take(self, frame, true);
}

static int on_done(struct nt_actor *self, const struct nt_call *call)
{
	struct vswitch *vswitch = self->state;
	struct transit *transit = &vswitch->waiting[call->tag];

	if (call->code == NT_OP_DEFLATE && !call->status)
		ipcomp_wrap(&transit->frame, call->data, call->len);
	if (call->code == NT_OP_INFLATE &&
	    (call->status || !ipcomp_unwrap(&transit->frame, call->data, call->len)))
		vswitch->undecodable++;
	else
		act(self, *transit);
	return 0;
}

/* The host stands for a guest that answers at once. */
static int from_card(struct nt_actor *self, const struct nt_packet *frame)
{
	nt_tenant_to_peer(self, frame->data, frame->len);
	return 0;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct vswitch *vswitch = self->state;

	nt_run_metric(run, "unmatched", (double)vswitch->unmatched);
	nt_run_metric(run, "undecodable", (double)vswitch->undecodable);
	return 0;
}

const struct nt_tenant_app vswitch_app = {
	.state_bytes = sizeof(struct vswitch),
	.init = init,
	.report = report,
	.from_wire = from_wire,
	.from_host = from_host,
	.on_done = on_done,
	.from_card = from_card,
};
