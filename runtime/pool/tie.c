#include <stdio.h>

#include "../fabric/provider.h"
#include "tie.h"

#define DEPTH 64
#define SILENCES_BETWEEN_CALLS 5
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

void tie_cut(struct ties *ties, unsigned card)
{
	struct tie *tie = &ties->to[card];

	close_conn(&tie->conn);
	nt_region_close(ties->wire->fabric, &tie->region);
	tie->is_ready = false;
}

/* Fetches go on as questions, so this is no failure of the run. */
static bool has_failed(struct ties *ties, unsigned card, int err)
{
	struct nt_error *error = &ties->wire->fabric->error;

	if (err) {
		nt_error_set(&ties->to[card].error, "%s", error->text);
		nt_error_clear(error);
	}
	return err;
}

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
		.error = &ties->to[card].error};
}

/* The answer to a call has POOL_MORE, and the region. */
static void send_offers(struct ties *ties, unsigned card, const struct nt_conn_conf *conf,
			uint64_t call)
{
	struct wire *wire = ties->wire;
	struct pool_parcel *parcel = pool_stock_take(&wire->stock);
	char name[NAME_BYTES], text[NT_OFFER_NAME_BYTES];

	if (!parcel)
		return;

	json_t *conn =
		nt_offered(wire->fabric, nt_conn_offer_name(text, conf->name, conf->accepts));
	json_t *region =
		nt_offered(wire->fabric,
			   nt_region_offer_name(text, name_of(name, ties, wire->self, wire->self)));
	json_t *both = json_pack("[OO?]", conn, conf->accepts ? region : NULL);

	pool_parcel_clear(parcel);
	parcel->label = (struct pool_label){.serial = call,
					    .kind = POOL_OFFER,
					    .flags = conf->accepts ? POOL_MORE : 0,
					    .hops = 1,
					    .route = {{(uint8_t)card}, {(uint8_t)wire->self}}};
	parcel->body.len = (uint32_t)NT_MIN(
		json_dumpb(both, (char *)parcel->body.data, NT_PARCEL_BYTES, 0), NT_PARCEL_BYTES);
	json_decref(both);
	wire_put(wire, card, parcel);
}

bool tie_reach(struct ties *ties, unsigned card, uint64_t now_ns)
{
	struct tie *tie = &ties->to[card];
	struct wire *wire = ties->wire;
	char name[NAME_BYTES];

	if (tie->is_ready || now_ns < tie->next_call_ns || !nt_has_conns(wire->fabric))
		return tie->is_ready;

	struct nt_conn_conf conf = conf_of(name, ties, card, false);

	tie_cut(ties, card);
	tie->next_call_ns = now_ns + SILENCES_BETWEEN_CALLS * wire->silence_ns;
	if (!has_failed(ties, card, nt_conn_open(wire->fabric, &conf, &tie->conn)))
		send_offers(ties, card, &conf, ++tie->calls);
	return false;
}

static int connect_to(struct nt_fabric *fabric, struct nt_conn *conn,
		      const struct nt_conn_conf *conf, json_t *offer)
{
	char text[NT_OFFER_NAME_BYTES];

	nt_offer(fabric, nt_conn_offer_name(text, conf->name, !conf->accepts), json_incref(offer));
	return conn->connect(conn);
}

static void answer_call(struct ties *ties, unsigned card, uint64_t call, json_t *offer)
{
	struct nt_fabric *fabric = ties->wire->fabric;
	struct nt_conn **served = &ties->to[card].served;
	char name[NAME_BYTES];
	struct nt_conn_conf conf = conf_of(name, ties, card, true);

	close_conn(served);

	int err = nt_conn_open(fabric, &conf, served);

	if (!has_failed(ties, card, err ? err : connect_to(fabric, *served, &conf, offer)))
		send_offers(ties, card, &conf, call);
}

static void take_answer(struct ties *ties, unsigned card, json_t *offer, json_t *region)
{
	struct nt_fabric *fabric = ties->wire->fabric;
	struct tie *tie = &ties->to[card];
	char name[NAME_BYTES], text[NT_OFFER_NAME_BYTES];
	struct nt_conn_conf conf = conf_of(name, ties, card, false);
	int err = connect_to(fabric, tie->conn, &conf, offer);

	nt_error_clear(&tie->error);
	nt_offer(fabric, nt_region_offer_name(text, name_of(name, ties, card, card)),
		 json_incref(region));
	if (!err)
		err = nt_region_import(fabric, name,
				       (size_t)json_integer_value(json_object_get(region, "len")),
				       &tie->region);
	tie->life = ties->wire->peers[card].life;
	tie->is_ready = !has_failed(ties, card, err);
}

void tie_hear(struct ties *ties, struct pool_parcel *parcel)
{
	const struct pool_label *label = &parcel->label;
	unsigned card = label->route[1].card % POOL_MAX_CARDS;
	const struct tie *tie = &ties->to[card];
	json_t *both = json_loadb((const char *)parcel->body.data, parcel->body.len, 0, NULL);

	if (!(label->flags & POOL_MORE) && nt_has_conns(ties->wire->fabric))
		answer_call(ties, card, label->serial, json_array_get(both, 0));
	else if (tie->conn && !tie->is_ready && label->serial == tie->calls)
		take_answer(ties, card, json_array_get(both, 0), json_array_get(both, 1));
	json_decref(both);
	pool_stock_return(&ties->wire->stock, parcel);
}

static void release(void *arg)
{
	struct ties *ties = arg;

	for (unsigned card = 0; card < POOL_MAX_CARDS; card++) {
		tie_cut(ties, card);
		close_conn(&ties->to[card].served);
	}
	nt_region_close(ties->wire->fabric, &ties->region);
}

int ties_open(struct ties *ties, struct nt_run *run, size_t bytes)
{
	const struct wire *wire = ties->wire;
	char name[NAME_BYTES];

	if (wire->members == 2 || !nt_has_conns(run->fabric)) {
		ties->region = (struct nt_region){
			.base = nt_run_alloc(run, NT_MEMORY_SPARSE, bytes), .len = bytes};
		return ties->region.base ? 0 : -ENOMEM;
	}

	int err = nt_region_export(run->fabric, name_of(name, ties, wire->self, wire->self), bytes,
				   &ties->region);

	return err ? err : nt_run_defer(run, release, ties);
}
