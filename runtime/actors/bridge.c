/* Carries messages between the workers' rings and the host-soc channel. */
#include <string.h>

#include <rte_ring.h>

#include "side.h"

#define MESSAGES_PER_STEP 256

/* A frame that is short of a batch waits for more only while they keep coming, and this long. */
#define MAX_HOLD_NS (10 * NT_US)

/* The channel's frames are never so short as to split a message's header. */
static int begin_message(struct side *side, const struct nt_fragment *fragment)
{
	struct nt_message header = {.to = NT_MAX_ACTORS};

	if (fragment->len >= sizeof(header))
		memcpy(&header, fragment->data, sizeof(header));
	if (header.to >= side->actor_count || !side->actors[header.to].worker ||
	    header.from >= side->actor_count || header.len > NT_MAX_MESSAGE_BYTES ||
	    fragment->total != sizeof(header) + header.len)
		return nt_fail(side->run->error, -EBADMSG,
			       "the channel carried a malformed message");
	if (!is_behind(&side->actors[header.to]))
		side->bridge.receiving = nt_pools_take(&side->inbound, header.len, NULL);
	return side->bridge.receiving ? 0 : -EAGAIN;
}

static int receive_fragment(struct side *side)
{
	struct bridge *bridge = &side->bridge;
	struct nt_fragment fragment;
	int err = nt_channel_peek(bridge->channel, &fragment);

	if (!err && !bridge->receiving)
		err = begin_message(side, &fragment);
	if (err)
		return err;

	struct nt_message *message = bridge->receiving;

	memcpy((uint8_t *)message + fragment.offset, fragment.data, fragment.len);
	nt_work(side->run->fabric, NT_WORK_COPY, fragment.len);
	nt_channel_consume(bridge->channel);
	if (fragment.offset + fragment.len == fragment.total) {
		rte_ring_enqueue(side->actors[message->to].worker->inbox, message);
		bridge->receiving = NULL;
		if (side->worker_count > 1)
			nt_wake_workers(side->run->fabric);
	}
	return 0;
}

int nt_bridge_receive(struct side *side)
{
	int count = 0, err = 0;

	while (count < MESSAGES_PER_STEP && !(err = receive_fragment(side)))
		count++;
	return err && err != -EAGAIN ? err : count > 0;
}

static bool send_one(struct bridge *bridge)
{
	void *next;

	if (!bridge->sending) {
		if (rte_ring_dequeue(bridge->outbox, &next))
			return false;
		bridge->sending = next;
	}
	if (nt_channel_send(bridge->channel, bridge->sending,
			    (uint32_t)sizeof(struct nt_message) + bridge->sending->len))
		return false;
	nt_message_free(bridge->sending);
	bridge->sending = NULL;
	return true;
}

int nt_bridge_send(struct side *side, uint64_t now_ns)
{
	struct bridge *bridge = &side->bridge;
	int count = 0;

	while (count < MESSAGES_PER_STEP && send_one(bridge))
		count++;
	if (count && !bridge->held_since_ns) {
		bridge->held_since_ns = now_ns;
	} else if (!count || now_ns - bridge->held_since_ns >= MAX_HOLD_NS) {
		nt_channel_flush(bridge->channel);
		bridge->held_since_ns = 0;
	}

	int moved = bridge->dma ? nt_accel_step(bridge->dma) : NT_IDLE;
	int err = moved < 0 ? moved : nt_channel_step(bridge->channel);

	return err < 0 ? err : count || moved;
}
