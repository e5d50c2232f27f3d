#include <string.h>

#include "wire.h"

#define DATAGRAM_BYTES (16 * NT_KIB)
/* Two windows of the longest parcels, and a span for every peer in each direction. */
#define DATAGRAMS 8192
#define DATAGRAMS_PER_POLL 16
#define BEATS_PER_SILENCE 8
#define BEATS_UNTIL_RESEND 3
#define MAX_BEAT_NS (25 * NT_MS)
#define PARCEL_INSTRUCTIONS 60

struct head {
	uint64_t life, their_life;
	uint64_t number; /* from 1, or 0 without parcels */
	uint64_t acknowledged;
	uint32_t from, parcels;
};

struct wire_datagram {
	struct wire_datagram *next;
	size_t len; /* of the data */
	struct head head;
	uint8_t data[DATAGRAM_BYTES];
};

static struct wire_datagram *new_datagram(struct wire *wire)
{
	struct wire_datagram *one = wire->free;

	if (one)
		wire->free = one->next;
	else if (wire->fresh < wire->end)
		one = wire->fresh++;
	if (one)
		memset(one, 0, offsetof(struct wire_datagram, data));
	return one;
}

static void free_datagram(struct wire *wire, struct wire_datagram *one)
{
	one->next = wire->free;
	wire->free = one;
}

static void transmit(struct wire *wire, unsigned member, struct head *head, size_t len)
{
	struct wire_peer *peer = &wire->peers[member];

	head->life = wire->life;
	head->their_life = peer->life;
	head->acknowledged = peer->told = peer->received;
	head->from = wire->self;
	wire->mesh->send(wire->mesh, member, head, (uint32_t)(sizeof(*head) + len));
}

static size_t padded_bytes(const struct pool_parcel *parcel)
{
	return NT_ROUND_UP(POOL_HEAD_BYTES + parcel->body.len, 8);
}

static struct wire_datagram *room_for(struct wire *wire, struct wire_peer *peer, size_t len)
{
	if (peer->unsent && peer->last->len + len <= DATAGRAM_BYTES)
		return peer->last;

	struct wire_datagram *one = new_datagram(wire);

	if (!one)
		return NULL;
	*(peer->first ? &peer->last->next : &peer->first) = one;
	peer->unsent = peer->unsent ? peer->unsent : one;
	return peer->last = one;
}

/* A simulation prices no copy here or in unpack(): a card's NIC would gather and scatter. */
void wire_put(struct wire *wire, unsigned member, struct pool_parcel *parcel)
{
	struct wire_datagram *one = room_for(wire, &wire->peers[member], padded_bytes(parcel));

	nt_work(wire->fabric, NT_WORK_INSTRUCTIONS, PARCEL_INSTRUCTIONS);
	if (one) {
		memcpy(one->data + one->len, &parcel->label, POOL_HEAD_BYTES + parcel->body.len);
		one->len += padded_bytes(parcel);
		one->head.parcels++;
		wire->with_unsent |= 1U << member;
	}
	wire->dropped += !one;
	pool_stock_return(&wire->stock, parcel);
}

void wire_flush(struct wire *wire)
{
	for (uint32_t left = wire->with_unsent; left; left &= left - 1) {
		unsigned member = (unsigned)__builtin_ctz(left);
		struct wire_peer *peer = &wire->peers[member];

		while (peer->unsent && peer->life && peer->sent - peer->acknowledged < WIRE_SPAN) {
			peer->unsent->head.number = ++peer->sent;
			transmit(wire, member, &peer->unsent->head, peer->unsent->len);
			peer->unsent = peer->unsent->next;
		}
		if (!peer->unsent)
			wire->with_unsent &= ~(1U << member);
	}
}

static bool is_sound(const struct wire *wire, const struct pool_label *label)
{
	if (label->kind >= POOL_KINDS || label->lane >= POOL_LANES || label->hops > NT_MAX_STAGES ||
	    label->hop > label->hops || label->verdict >= NT_MAX_VERDICTS)
		return false;
	for (const struct pool_hop *hop = label->route; hop < label->route + NT_MAX_STAGES; hop++)
		if (hop->card >= wire->members || hop->core > POOL_SPARE ||
		    hop->stage >= NT_MAX_STAGES)
			return false;
	return true;
}

static int unpack(struct wire *wire, const struct head *head, size_t len,
		  struct pool_queue *arrivals)
{
	const uint8_t *at = (const uint8_t *)(head + 1);

	for (uint32_t i = 0; i < head->parcels; i++) {
		struct pool_parcel *parcel = pool_stock_take(&wire->stock);

		memcpy(&parcel->label, at, NT_MIN(len, POOL_HEAD_BYTES));
		if (len < POOL_HEAD_BYTES || parcel->body.len > NT_PARCEL_BYTES ||
		    len < padded_bytes(parcel) || parcel->body.remark >= NT_MAX_VERDICTS ||
		    !is_sound(wire, &parcel->label))
			return nt_fail(&wire->fabric->error, -EBADMSG,
				       "another node of the pool sent a malformed parcel");
		memcpy(parcel->body.data, at + POOL_HEAD_BYTES, parcel->body.len);
		at += padded_bytes(parcel);
		len -= padded_bytes(parcel);
		pool_queue_add(arrivals, parcel);
	}
	nt_work(wire->fabric, NT_WORK_INSTRUCTIONS, head->parcels * PARCEL_INSTRUCTIONS);
	wire->peers[head->from].received++;
	return 0;
}

static int unpack_held(struct wire *wire, unsigned member, struct pool_queue *arrivals)
{
	struct wire_peer *peer = &wire->peers[member];

	for (struct wire_datagram *one; (one = peer->held[(peer->received + 1) % WIRE_SPAN]);) {
		if (one->head.parcels > wire->stock.left)
			return 0;
		peer->held[one->head.number % WIRE_SPAN] = NULL;

		int err = unpack(wire, &one->head, one->len, arrivals);

		free_datagram(wire, one);
		if (err)
			return err;
	}
	wire->with_held &= ~(1U << member);
	return 0;
}

static void acknowledge(struct wire *wire, struct wire_peer *peer, uint64_t number)
{
	for (; peer->acknowledged < NT_MIN(number, peer->sent); peer->acknowledged++) {
		struct wire_datagram *first = peer->first;

		peer->first = first->next;
		peer->stuck_ns = 0;
		free_datagram(wire, first);
	}
}

/* What waits for a peer that was never heard is meant for its first life. */
static void meet(struct wire *wire, unsigned member, uint64_t life)
{
	struct wire_peer *peer = &wire->peers[member];

	if (peer->life) {
		for (struct wire_datagram *one; (one = peer->first); free_datagram(wire, one))
			peer->first = one->next;
		for (unsigned i = 0; i < WIRE_SPAN; i++)
			if (peer->held[i])
				free_datagram(wire, peer->held[i]);
		*peer = (struct wire_peer){.former_life = peer->life};
	}
	peer->life = life;
	transmit(wire, member, &(struct head){0}, 0);
}

static int take(struct wire *wire, const struct head *head, size_t len, struct pool_queue *arrivals)
{
	struct wire_peer *peer = &wire->peers[head->from];
	struct wire_datagram **held = &peer->held[head->number % WIRE_SPAN];

	if (head->life == peer->former_life)
		return 0;
	if (head->life != peer->life)
		meet(wire, head->from, head->life);
	peer->silent_ns = 0;
	if (head->their_life != wire->life)
		return 0;
	acknowledge(wire, peer, head->acknowledged);
	if (head->number <= peer->received || head->number > peer->received + WIRE_SPAN || *held)
		return 0;
	wire->with_held |= 1U << head->from;
	if (head->number == peer->received + 1 && head->parcels <= wire->stock.left)
		return unpack(wire, head, len, arrivals);
	if ((*held = new_datagram(wire))) {
		memcpy(&(*held)->head, head, sizeof(*head) + len);
		(*held)->len = len;
	}
	return 0;
}

static void beat(struct wire *wire, unsigned member, uint64_t elapsed_ns)
{
	struct wire_peer *peer = &wire->peers[member];

	peer->silent_ns += elapsed_ns;
	peer->stuck_ns += peer->sent > peer->acknowledged ? elapsed_ns : 0;
	transmit(wire, member, &(struct head){0}, 0);
	if (peer->stuck_ns < BEATS_UNTIL_RESEND * wire->beat_ns || !wire_hears(wire, member))
		return;
	peer->stuck_ns = 0;
	for (struct wire_datagram *one = peer->first; one != peer->unsent; one = one->next) {
		transmit(wire, member, &one->head, one->len);
		wire->resent++;
	}
}

static void keep_time(struct wire *wire, uint64_t now_ns)
{
	if (now_ns >= wire->next_beat_ns) {
		for (unsigned member = 0; member < wire->members; member++)
			if (member != wire->self)
				beat(wire, member, wire->beat_ns);
		wire->next_beat_ns = now_ns + wire->beat_ns;
		wire->polled_ns += wire->beat_ns;
	}
	nt_wake_at(wire->fabric, wire->next_beat_ns);
}

int wire_poll(struct wire *wire, uint64_t now_ns, struct pool_queue *arrivals)
{
	const struct head *head;
	int stepped = wire->mesh->step(wire->mesh), err = NT_MIN(stepped, 0), count = 0;
	uint32_t len;

	while (!err && count < DATAGRAMS_PER_POLL &&
	       (head = wire->mesh->receive(wire->mesh, &len))) {
		count++;
		if (len >= sizeof(*head) && len - sizeof(*head) <= DATAGRAM_BYTES && head->life &&
		    head->from < wire->members && head->from != wire->self)
			err = take(wire, head, len - sizeof(*head), arrivals);
	}
	for (uint32_t left = wire->with_held; !err && left; left &= left - 1) {
		unsigned member = (unsigned)__builtin_ctz(left);

		err = unpack_held(wire, member, arrivals);
		if (wire->peers[member].received - wire->peers[member].told >= WIRE_SPAN / 4)
			transmit(wire, member, &(struct head){0}, 0);
	}
	keep_time(wire, now_ns);
	/* A heartbeat is no work, or an idle pool would never nap. */
	return err ? err : arrivals->first || count == DATAGRAMS_PER_POLL;
}

static void release_mesh(void *mesh)
{
	((struct nt_mesh *)mesh)->close(mesh);
}

int wire_open(struct wire *wire, struct nt_run *run, const struct nt_mesh_conf *conf,
	      uint64_t silence_ns)
{
	/* Engines read a card's parcels where they lie. */
	enum nt_memory_kind kind = run->role == NT_CLIENT ? NT_MEMORY_SPARSE : NT_MEMORY_DEVICE;

	wire->fabric = run->fabric;
	wire->self = conf->self;
	wire->members = conf->servers;
	wire->silence_ns = silence_ns;
	wire->beat_ns = NT_MIN(silence_ns / BEATS_PER_SILENCE, MAX_BEAT_NS);
	wire->stock.fresh = nt_run_alloc(run, kind, POOL_PARCELS * sizeof(struct pool_parcel));
	wire->stock.left = POOL_PARCELS;
	wire->fresh = nt_run_alloc(run, NT_MEMORY_SPARSE, DATAGRAMS * sizeof(*wire->fresh));
	if (!wire->stock.fresh || !wire->fresh)
		return -ENOMEM;
	wire->end = wire->fresh + DATAGRAMS;

	int err = nt_entropy(run->fabric, &wire->life, sizeof(wire->life));

	/* Never 0, and a number that JSON holds. */
	wire->life = wire->life >> 12 | 1;
	if (!err)
		err = nt_mesh_open(run->fabric, conf, &wire->mesh);
	return err ? err : nt_run_defer(run, release_mesh, wire->mesh);
}
