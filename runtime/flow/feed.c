/*
 * The flow's end of nictune/feed.h. Nothing that the file holds is trusted.
 *
 * A lane's packet is admitted only while there is a slot for what comes of it. So the actor never
 * waits for a thread, and one that stops reading holds up no other.
 */
#include <nictune/feed.h>

#include "core.h"

_Static_assert(NT_FEED_MAX_BYTES == NT_MAX_REQUEST_BYTES, "a fed packet is a request");

#define ROLL_CALL_NS (10 * NT_MS)

struct lane {
	uint32_t admitted, finished, written;
};

struct feed {
	struct nt_feed_file *file;
	const char *path;
	int fd;
	unsigned next_fed, next_served;
	uint64_t roll_call_ns;
	struct lane lanes[NT_FEED_LANES];
};

static void close_file(void *arg)
{
	struct feed *feed = arg;

	unlink(feed->path);
	if (feed->file)
		munmap(feed->file, sizeof(*feed->file));
	close(feed->fd);
}

/* A flow that was killed leaves its file. */
static void remove_if_stale(const char *path)
{
	int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	uint64_t magic = 0;

	if (fd < 0)
		return;
	if (pread(fd, &magic, sizeof(magic), 0) == sizeof(magic) && magic == NT_FEED_MAGIC &&
	    nt_feed_lock(fd, NT_FEED_TAKE, 0))
		unlink(path);
	close(fd);
}

static int make_file(struct feed *feed, struct nt_run *run)
{
	remove_if_stale(feed->path);
	if ((feed->fd = open(feed->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		return -errno;

	int err = nt_run_defer(run, close_file, feed);

	if (err || (err = -posix_fallocate(feed->fd, 0, sizeof(*feed->file))))
		return err;

	void *memory =
		mmap(NULL, sizeof(*feed->file), PROT_READ | PROT_WRITE, MAP_SHARED, feed->fd, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	feed->file = memory;
	if (!nt_feed_lock(feed->fd, NT_FEED_TAKE, 0))
		return -ENOLCK;
	NT_FEED_STORE(feed->file->magic, NT_FEED_MAGIC);
	return 0;
}

int nt_flow_feed_open(struct core *core, struct nt_run *run)
{
	struct feed *feed = core->feed = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*feed));

	if (!feed)
		return -ENOMEM;
	if (!(feed->path = nt_run_text(run, "feed")) || nt_is_simulated(run->fabric))
		return nt_fail(run->error, -EINVAL,
			       "this flow needs a real program, through --feed");

	int err = make_file(feed, run);

	return err ? nt_fail(run->error, err, "cannot make %s: %s", feed->path, strerror(-err)) : 0;
}

static bool has_room(const struct feed *feed, unsigned number)
{
	const struct lane *lane = &feed->lanes[number];
	uint64_t unread =
		(uint32_t)(lane->written - NT_FEED_LOAD(feed->file->lanes[number].out.read));

	return unread + (uint32_t)(lane->admitted - lane->finished) < NT_FEED_SLOTS;
}

static void write_slot(struct core *core, unsigned number, const uint8_t *data, int32_t len)
{
	struct nt_feed_ring *ring = &core->feed->file->lanes[number].out;
	uint32_t *written = &core->feed->lanes[number].written;
	struct nt_feed_slot *slot = &ring->slots[*written % NT_FEED_SLOTS];

	slot->ticket = (struct nt_feed_ticket){core->public.route.tag, core->public.route.gate};
	slot->len = len;
	nt_flow_put(slot->data, data, (size_t)NT_MAX(len, 0));
	NT_FEED_STORE(ring->written, ++*written);
}

static unsigned lane_in_hand(const struct core *core)
{
	return (core->public.route.lane - 1U) % NT_FEED_LANES;
}

bool nt_flow_feed_deliver(struct core *core, struct nt_bytes answer)
{
	struct feed *feed = core->feed;

	if (core->public.route.lane) {
		write_slot(core, lane_in_hand(core), answer.data, (int32_t)answer.len);
		return true;
	}
	for (unsigned tries = 0; tries < NT_FEED_LANES; tries++) {
		unsigned number = feed->next_served++ % NT_FEED_LANES;

		if (NT_FEED_LOAD(feed->file->lanes[number].takes_clients) &&
		    has_room(feed, number)) {
			write_slot(core, number, answer.data, (int32_t)answer.len);
			return true;
		}
	}
	return false;
}

void nt_flow_feed_finish(struct core *core, bool is_dropped)
{
	unsigned number = lane_in_hand(core);

	if (is_dropped)
		write_slot(core, number, NULL, -ENOMSG);
	NT_FEED_STORE(core->feed->file->lanes[number].finished,
		      ++core->feed->lanes[number].finished);
}

static void drop_fed(struct nt_flow_core *core, struct nt_bytes request)
{
	nt_flow_drop(core);
}

/* Returns as a step function does. The source only queues the bytes, so it copies them once. */
static int admit_one(struct core *core, unsigned number)
{
	struct nt_feed_ring *ring = &core->feed->file->lanes[number].in;
	struct lane *lane = &core->feed->lanes[number];
	const struct nt_feed_slot *slot = &ring->slots[lane->admitted % NT_FEED_SLOTS];
	nt_flow_source source = core->instance->flow->from_app;

	if (lane->admitted == NT_FEED_LOAD(ring->written) || !has_room(core->feed, number))
		return NT_IDLE;

	uint32_t len = (uint32_t)NT_FEED_LOAD(slot->len), gate = NT_FEED_LOAD(slot->ticket.client);
	bool is_sound = source && len <= NT_FEED_MAX_BYTES && gate <= core->instance->gates;
	const struct nt_flow_route route = {slot->ticket.tag, .gate = is_sound ? (uint8_t)gate : 0,
					    .lane = (uint8_t)(number + 1)};
	int err =
		nt_flow_admit(core, is_sound ? source : drop_fed, route, nt_bytes(slot->data, len));

	if (err)
		return err == -EAGAIN ? NT_IDLE : err;
	NT_FEED_STORE(ring->read, ++lane->admitted);
	return NT_BUSY;
}

/* A program that was killed still asks for clients' packets, but has let go of its lane's lock. */
static void call_roll(struct feed *feed)
{
	for (unsigned number = 0; number < NT_FEED_LANES; number++) {
		struct nt_feed_lane *lane = &feed->file->lanes[number];

		if (!NT_FEED_LOAD(lane->takes_clients) ||
		    !nt_feed_lock(feed->fd, NT_FEED_TAKE, 1 + number))
			continue;
		NT_FEED_STORE(lane->takes_clients, 0);
		fcntl(feed->fd, F_OFD_SETLK,
		      &(struct flock){.l_type = F_UNLCK, .l_start = 1 + number, .l_len = 1});
	}
}

/* The first lane changes with each poll that finds work, so that all share the window. */
int nt_flow_feed_poll(struct nt_actor *self)
{
	struct core *core = self->local;
	uint32_t used = NT_FEED_LOAD(core->feed->file->lanes_used);
	unsigned first = core->feed->next_fed;
	int progress = NT_IDLE;

	if (self->now_ns >= core->feed->roll_call_ns) {
		core->feed->roll_call_ns = self->now_ns + ROLL_CALL_NS;
		call_roll(core->feed);
	}
	for (unsigned i = 0; used && i < NT_FEED_LANES; i++) {
		unsigned number = (first + i) % NT_FEED_LANES;
		int own = used >> number & 1 ? NT_BUSY : NT_IDLE;

		for (unsigned count = 0; own == NT_BUSY && count < NT_FEED_SLOTS; count++) {
			if ((own = admit_one(core, number)) < 0)
				return own;
			core->feed->next_fed = own ? number + 1 : core->feed->next_fed;
			progress |= own;
		}
	}
	return progress;
}
