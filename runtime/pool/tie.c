#include <stdio.h>

#include "../fabric/provider.h"
#include "tie.h"

#define DEPTH 64
#define SILENCES_BETWEEN_CALLS 5
#define MOST_DOUBLINGS 6
#define NAME_BYTES 32

/* Of a region, both are its owner. */
static const char *name_of(char name[NAME_BYTES], const struct ties *ties, unsigned reader,
			   unsigned owner)
{
	snprintf(name, NAME_BYTES, "states%u.%u.%u", ties->app, reader, owner);
	return name;
}

static void close_conn(struct nt_conn **conn)
{
	if (*conn)
		(*conn)->close(*conn);
	*conn = NULL;
}

static void cut(struct ties *ties, struct tie *tie)
{
	close_conn(&tie->conn);
	nt_region_close(ties->wire->fabric, &tie->region);
	nt_error_clear(&tie->broken);
	tie->is_ready = false;
}

static void put_off_calls(const struct ties *ties, struct tie *tie)
{
	tie->next_call_ns = ties->wire->polled_ns + (SILENCES_BETWEEN_CALLS * ties->wire->silence_ns
						     << NT_MIN(tie->failures, MOST_DOUBLINGS));
}

void tie_fail(struct ties *ties, unsigned card, const char *why)
{
	struct tie *tie = &ties->to[card];

	nt_error_clear(&tie->why);
	nt_error_set(&tie->why, "%s", why);
	put_off_calls(ties, tie);
	tie->failures++;
	cut(ties, tie);
}

/* Takes the message of a call that has failed away from the fabric, where it would hide another. */
static const char *take_message(struct nt_fabric *fabric, int err, struct nt_error *out)
{
	nt_error_set(out, "%s", fabric->error.set ? fabric->error.text : strerror(-err));
	nt_error_clear(&fabric->error);
	return out->text;
}

/* One that only serves posts nothing, so it never breaks. */
static struct nt_conn_conf conf_of(char name[NAME_BYTES], struct ties *ties, unsigned card,
				   bool serves)
{
	unsigned self = ties->wire->self;

	return (struct nt_conn_conf){
		name_of(name, ties, serves ? card : self, serves ? self : card),
		serves,
		ties->wire->fabric->role,
		NT_RELIABLE,
		DEPTH,
		.doorbell_batch = DEPTH,
		.error = &ties->to[card].broken};
}

/* A call is {conn}. Its answer has POOL_MORE, and is {conn, region} or {why}. Takes the reference.
 */
static void tell(struct wire *wire, unsigned card, uint64_t call, uint8_t flags, json_t *words)
{
	struct pool_parcel *parcel = pool_stock_take(&wire->stock);

	if (parcel) {
		pool_parcel_clear(parcel);
		parcel->label = (struct pool_label){
			.serial = call,
			.kind = POOL_OFFER,
			.flags = flags,
			.hops = 1,
			.route = {{.card = (uint8_t)card}, {.card = (uint8_t)wire->self}}};

		size_t len = json_dumpb(words, (char *)parcel->body.data, NT_PARCEL_BYTES, 0);

		parcel->body.len = (uint32_t)NT_MIN(len, NT_PARCEL_BYTES);
		wire_put(wire, card, parcel);
	}
	json_decref(words);
}

static json_t *offer_of(struct nt_fabric *fabric, const struct nt_conn_conf *conf)
{
	char text[NT_OFFER_NAME_BYTES];

	return nt_offered(fabric, nt_conn_offer_name(text, conf->name, conf->accepts));
}

static void call(struct ties *ties, unsigned card)
{
	struct tie *tie = &ties->to[card];
	struct wire *wire = ties->wire;
	char name[NAME_BYTES];
	struct nt_conn_conf conf = conf_of(name, ties, card, false);

	cut(ties, tie);
	put_off_calls(ties, tie);

	int err = nt_conn_open(wire->fabric, &conf, &tie->conn);

	if (err)
		tie_fail(ties, card, take_message(wire->fabric, err, &(struct nt_error){0}));
	else
		tell(wire, card, ++tie->calls, 0,
		     json_pack("{s:O}", "conn", offer_of(wire->fabric, &conf)));
}

/* One that is ready may have reads in flight, so it is left to fail by itself. */
bool tie_reach(struct ties *ties, unsigned card)
{
	struct tie *tie = &ties->to[card];
	const struct wire *wire = ties->wire;

	if (!tie->is_ready && tie->life != wire->peers[card].life) {
		tie->life = wire->peers[card].life;
		tie->next_call_ns = tie->failures = 0;
	}
	if (!tie->is_ready && wire->polled_ns >= tie->next_call_ns && nt_has_conns(wire->fabric))
		call(ties, card);
	return tie->is_ready;
}

static int connect_to(struct nt_fabric *fabric, struct nt_conn *conn,
		      const struct nt_conn_conf *conf, json_t *offer)
{
	char text[NT_OFFER_NAME_BYTES];

	nt_offer(fabric, nt_conn_offer_name(text, conf->name, !conf->accepts), json_incref(offer));
	return conn->connect(conn);
}

static json_t *answer_call(struct ties *ties, unsigned card, json_t *offer)
{
	struct nt_fabric *fabric = ties->wire->fabric;
	struct nt_conn **served = &ties->to[card].served;
	char name[NAME_BYTES], text[NT_OFFER_NAME_BYTES];
	struct nt_conn_conf conf = conf_of(name, ties, card, true);

	if (ties->why_private.set)
		return json_pack("{s:s}", "why", ties->why_private.text);
	close_conn(served);

	int err = nt_conn_open(fabric, &conf, served);

	if (err || (err = connect_to(fabric, *served, &conf, offer)))
		return json_pack("{s:s}", "why", take_message(fabric, err, &(struct nt_error){0}));
	offer = offer_of(fabric, &conf);
	nt_region_offer_name(text, name_of(name, ties, ties->wire->self, ties->wire->self));
	return json_pack("{s:O, s:O}", "conn", offer, "region", nt_offered(fabric, text));
}

static void take_answer(struct ties *ties, unsigned card, json_t *offer, json_t *region)
{
	struct nt_fabric *fabric = ties->wire->fabric;
	struct tie *tie = &ties->to[card];
	char name[NAME_BYTES], text[NT_OFFER_NAME_BYTES];
	struct nt_conn_conf conf = conf_of(name, ties, card, false);
	int err = connect_to(fabric, tie->conn, &conf, offer);

	nt_offer(fabric, nt_region_offer_name(text, name_of(name, ties, card, card)),
		 json_incref(region));
	if (!err)
		err = nt_region_import(fabric, name,
				       (size_t)json_integer_value(json_object_get(region, "len")),
				       &tie->region);
	tie->is_ready = !err;
	if (err)
		tie_fail(ties, card, take_message(fabric, err, &(struct nt_error){0}));
}

void tie_hear(struct ties *ties, struct pool_parcel *parcel)
{
	const struct pool_label *label = &parcel->label;
	unsigned card = label->route[1].card % POOL_MAX_CARDS;
	const struct tie *tie = &ties->to[card];
	json_t *words = json_loadb((const char *)parcel->body.data, parcel->body.len, 0, NULL);
	json_t *offer = json_object_get(words, "conn"), *region = json_object_get(words, "region");
	const char *why = json_string_value(json_object_get(words, "why"));
	bool is_awaited = tie->conn && !tie->is_ready && label->serial == tie->calls;

	if (!(label->flags & POOL_MORE) && offer && card != ties->wire->self)
		tell(ties->wire, card, label->serial, POOL_MORE, answer_call(ties, card, offer));
	else if (is_awaited && offer && region)
		take_answer(ties, card, offer, region);
	else if (is_awaited && why)
		tie_fail(ties, card, why);
	json_decref(words);
	pool_stock_return(&ties->wire->stock, parcel);
}

static void release(void *arg)
{
	struct ties *ties = arg;

	for (struct tie *tie = ties->to; tie < ties->to + POOL_MAX_CARDS; tie++) {
		cut(ties, tie);
		close_conn(&tie->served);
	}
	if (!ties->why_private.set)
		nt_region_close(ties->wire->fabric, &ties->region);
}

int ties_open(struct ties *ties, struct nt_run *run, size_t bytes)
{
	const struct wire *wire = ties->wire;
	char name[NAME_BYTES];
	int err =
		wire->members == 2 || !nt_has_conns(run->fabric)
			? nt_fail(run->error, -ENODEV, "it has no RDMA device")
			: nt_region_export(run->fabric, name_of(name, ties, wire->self, wire->self),
					   bytes, &ties->region);

	if (err) {
		take_message(run->fabric, err, &ties->why_private);
		ties->region = (struct nt_region){
			.base = nt_run_alloc(run, NT_MEMORY_SPARSE, bytes), .len = bytes};
	}
	return ties->region.base ? nt_run_defer(run, release, ties) : -ENOMEM;
}
