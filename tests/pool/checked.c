/* A pipeline whose stages check each other and the runtime, under the built-in load. */
#include <string.h>

#include <nictune/pipeline.h>

#define MOST_UNDER_WAY 1024

enum {
	OUT_OF_ORDER = 1,
	GAP, /* a packet or its mark on the state is missing, which only a failover excuses */
	WRONG_RESULT,
	FETCHED
};

struct conf {
	uint64_t flows, kept; /* states of each flow, in the stage `churn` */
};

struct item {
	uint64_t flow, turn;
};

static struct item item_of(const struct conf *conf, const struct nt_parcel *parcel)
{
	return (struct item){parcel->meta[0] % conf->flows, parcel->meta[0] / conf->flows};
}

/* The worse remark stays. */
static void remark(struct nt_parcel *parcel, uint8_t what)
{
	if (!parcel->remark || what < parcel->remark)
		parcel->remark = what;
}

/* `next` has the turn that is due. A packet that is late marks all after it, as it may not return.
 */
static void follow(struct nt_replica *self, struct nt_parcel *parcel, struct item *next)
{
	struct item own = item_of(self->arg, parcel);

	if (own.turn != next->turn)
		remark(parcel, own.turn < next->turn ? OUT_OF_ORDER : GAP);
	*next = (struct item){own.flow, own.turn < next->turn ? UINT64_MAX : own.turn + 1};
}

static bool extract(struct nt_replica *self, struct nt_parcel *parcel, struct nt_key *key)
{
	*(uint64_t *)key->bytes = item_of(self->arg, parcel).flow;
	return true;
}

static unsigned on_flow(struct nt_replica *self, struct nt_parcel *parcel,
			const struct nt_state *flow)
{
	follow(self, parcel, flow->value);
	return NT_PASS;
}

/* Of the next turn and those before it, some are absent and some removed. */
static bool reads_alike(struct nt_replica *self, struct item own)
{
	struct item keys[20] = {{0}};
	const void *values[20];
	size_t count = own.turn % 21;

	for (size_t i = 0; i < count; i++)
		keys[i] = (struct item){own.flow, own.turn + 1 - i};
	nt_state_get_burst(self, keys, count, values);
	for (size_t i = 0; i < count; i++)
		if (values[i] != nt_state_get(self, &keys[i]))
			return false;
	return true;
}

static void churn(struct nt_replica *self, struct nt_parcel *parcel)
{
	const struct conf *conf = self->arg;
	struct item own = item_of(conf, parcel), old = {own.flow, own.turn - conf->kept};

	if (nt_state_get(self, &own) || nt_state_set(self, &own, &own))
		remark(parcel, OUT_OF_ORDER);
	if (own.turn >= conf->kept && !nt_state_remove(self, &old))
		remark(parcel, GAP);
	if (own.turn % 16 == 3 && !reads_alike(self, own))
		remark(parcel, WRONG_RESULT);
}

static int init_scan(struct nt_replica *self, struct nt_run *run, struct nt_queue_conf *conf)
{
	static const char *const patterns[] = {"#"};

	conf->patterns = patterns;
	conf->pattern_count = 1;
	return 0;
}

/* Some make no call, and must not overtake those that do. */
static void scan(struct nt_replica *self, struct nt_parcel *parcel)
{
	uint32_t marks = item_of(self->arg, parcel).turn % 3;

	memset(parcel->data + 50, '#', marks);
	if (marks)
		nt_regex(self, parcel->data + 50, parcel->len - 50);
}

static unsigned on_scan(struct nt_replica *self, struct nt_parcel *parcel,
			const struct nt_result *result)
{
	if (result->status || result->len != item_of(self->arg, parcel).turn % 3)
		remark(parcel, WRONG_RESULT);
	return NT_PASS;
}

enum fetch {
	NEIGHBOUR, /* the next flow's count */
	OWN_COUNT, /* which has counted this packet */
	REMOVED,   /* by this packet */
	ADDED,	   /* likewise, though a later one may have removed it */
	NOTHING
};

static enum fetch fetch_of(struct item own)
{
	return (enum fetch)NT_MIN((own.turn + own.flow) % 12, NOTHING);
}

static void fetch(struct nt_replica *self, struct nt_parcel *parcel)
{
	const struct conf *conf = self->arg;
	struct item own = item_of(conf, parcel), *next = nt_state_add(self, &own.flow);
	enum fetch what = fetch_of(own);
	struct item key = {(own.flow + (what == NEIGHBOUR)) % conf->flows,
			   own.turn - (what == REMOVED) * conf->kept};
	struct nt_key steering = {{0}};

	follow(self, parcel, next);
	*(uint64_t *)steering.bytes = key.flow;
	if (what != NOTHING)
		nt_state_fetch(self, what >= REMOVED, &steering, &key);
}

static bool is_right(const struct conf *conf, struct item own, const struct item *found)
{
	switch (fetch_of(own)) {
	case NEIGHBOUR:
		return !found || found->flow == (own.flow + 1) % conf->flows;
	case OWN_COUNT:
		return found && found->flow == own.flow && found->turn > own.turn;
	case ADDED:
		return found ? memcmp(found, &own, sizeof(own)) == 0 : conf->kept <= MOST_UNDER_WAY;
	default:
		return !found;
	}
}

static unsigned on_fetch(struct nt_replica *self, struct nt_parcel *parcel,
			 const struct nt_result *result)
{
	const struct conf *conf = self->arg;
	struct item own = item_of(conf, parcel);
	const struct item *found = result->status ? NULL : (const struct item *)result->data;

	if (result->status == -ENOENT && fetch_of(own) == NEIGHBOUR &&
	    parcel->meta[0] > conf->flows + MOST_UNDER_WAY)
		remark(parcel, GAP);
	if (result->status != -ETIMEDOUT)
		remark(parcel, is_right(conf, own, found) ? FETCHED : WRONG_RESULT);
	return NT_PASS;
}

static void add(void *sum, const struct nt_state *state)
{
	((json_int_t *)sum)[0]++;
	((json_int_t *)sum)[1] += (json_int_t)state->packets;
}

static json_t *describe_sum(const void *sum)
{
	return json_pack("{s:I, s:I}", "states", ((const json_int_t *)sum)[0], "packets",
			 ((const json_int_t *)sum)[1]);
}

static json_t *describe(const struct nt_state *state)
{
	const struct item *item = state->value;

	return json_pack("[II]", (json_int_t)item->flow, (json_int_t)item->turn);
}

/* The load's flows differ in their source addresses. */
static void steer(const struct nt_parcel *parcel, struct nt_key *key)
{
	*(uint64_t *)key->bytes = parcel->data[28] << 8 | parcel->data[29];
}

static int define(struct nt_run *run, struct nt_pipeline *out)
{
	const struct nt_computation sums = {2 * sizeof(json_int_t), add, describe_sum};
	struct conf *conf = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*conf));
	bool shares = nt_run_number_or(run, "shares", 0, 1, 0);

	if (!conf)
		return -ENOMEM;
	*conf = (struct conf){nt_run_number_or(run, "flows", 1, 65536, 128),
			      nt_run_number_or(run, "kept", 1, 1000000, 16)};
	*out = (struct nt_pipeline){
		{
			{"count", .extract = extract, .on_flow = on_flow,
			 .key_bytes = sizeof(uint64_t), .value_bytes = sizeof(struct item),
			 .computation = sums, .is_shared = shares},
			{"churn", .transform = churn, .key_bytes = sizeof(struct item),
			 .value_bytes = sizeof(struct item), .describe = describe,
			 .computation = sums, .is_shared = shares},
			{"scan", init_scan, .transform = scan, .on_result = on_scan,
			 .engine = NT_OP_REGEX},
			{"fetch", .transform = fetch, .on_result = on_fetch,
			 .key_bytes = sizeof(uint64_t), .value_bytes = sizeof(struct item)},
		},
		{NULL, "out_of_order", "gap", "wrong_result", "fetched"},
		conf,
		.steer = steer,
	};
	return 0;
}

NT_PIPELINE(define)
