/*
 * Lets any program on the host feed a running flow at `from_app`, and drain it at `to_app`. It
 * needs this header alone: no library, and no DPDK. docs/flows.md has an example.
 *
 * Each thread opens a feed of its own, which is two rings in the file of `nictune run --feed`. No
 * call blocks. Errors are negative errnos.
 */
#ifndef NICTUNE_FEED_H
#define NICTUNE_FEED_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NT_FEED_MAX_BYTES 1468
#define NT_FEED_LANES 32 /* feeds that can be open at once */
#define NT_FEED_SLOTS 64 /* packets of each that can be under way or unread */

/* Comes out with a packet as it went in. A client's has `client` set: send the answer with it. */
struct nt_feed_ticket {
	uint64_t tag;
	uint32_t client;
};

/* The file's layout. Its first byte is locked while the flow runs, and byte 1 + n for lane n. */
#define NT_FEED_MAGIC UINT64_C(0x316465656674696e)
#define NT_FEED_LINE __attribute__((aligned(64)))

struct nt_feed_slot {
	struct nt_feed_ticket ticket;
	int32_t len;
	uint8_t data[NT_FEED_MAX_BYTES];
} NT_FEED_LINE;

struct nt_feed_ring {
	uint32_t written NT_FEED_LINE;
	uint32_t read NT_FEED_LINE;
	struct nt_feed_slot slots[NT_FEED_SLOTS];
};

struct nt_feed_lane {
	uint32_t finished; /* of those in `in` */
	uint32_t takes_clients;
	struct nt_feed_ring in, out;
};

struct nt_feed_file {
	uint64_t magic;
	uint32_t lanes_used; /* as bits */
	struct nt_feed_lane lanes[NT_FEED_LANES];
};

struct nt_feed {
	struct nt_feed_file *file;
	struct nt_feed_lane *lane;
	int fd;
	unsigned refusals;
};

#define NT_FEED_LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define NT_FEED_STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

/* F_OFD_GETLK and F_OFD_SETLK, which a program without _GNU_SOURCE does not see. */
enum nt_feed_locking {
	NT_FEED_TEST = 36,
	NT_FEED_TAKE = 37
};

/* Whether that byte was free, which for NT_FEED_TAKE it no longer is. */
static inline bool nt_feed_lock(int fd, enum nt_feed_locking how, unsigned byte)
{
	struct flock lock;

	memset(&lock, 0, sizeof(lock));
	lock.l_type = F_WRLCK;
	lock.l_start = byte;
	lock.l_len = 1;
	return fcntl(fd, (int)how, &lock) == 0 && (how == NT_FEED_TAKE || lock.l_type == F_UNLCK);
}

/* What it has sent still takes its course. */
static inline void nt_feed_close(struct nt_feed *feed)
{
	if (feed->lane)
		NT_FEED_STORE(feed->lane->takes_clients, 0);
	if (feed->file)
		munmap(feed->file, sizeof(*feed->file));
	if (feed->fd >= 0)
		close(feed->fd);
	memset(feed, 0, sizeof(*feed));
	feed->fd = -1;
}

static inline bool nt_feed_lane_is_quiet(struct nt_feed_lane *lane)
{
	return NT_FEED_LOAD(lane->finished) == NT_FEED_LOAD(lane->in.written);
}

/* A lane whose last user still has packets under way would give their answers to this one. */
static inline int nt_feed_claim(struct nt_feed *feed, bool takes_clients)
{
	for (unsigned number = 0; number < NT_FEED_LANES; number++) {
		struct nt_feed_lane *lane = &feed->file->lanes[number];

		if (!nt_feed_lane_is_quiet(lane) ||
		    !nt_feed_lock(feed->fd, NT_FEED_TAKE, 1 + number) ||
		    !nt_feed_lane_is_quiet(lane))
			continue;
		feed->lane = lane;
		NT_FEED_STORE(lane->out.read, NT_FEED_LOAD(lane->out.written));
		NT_FEED_STORE(lane->takes_clients, takes_clients);
		__atomic_fetch_or(&feed->file->lanes_used, 1U << number, __ATOMIC_RELEASE);
		return 0;
	}
	return -EBUSY;
}

static inline int nt_feed_map(struct nt_feed *feed)
{
	struct stat status;

	if (fstat(feed->fd, &status) || status.st_size != (off_t)sizeof(*feed->file))
		return -EPROTO;

	void *memory =
		mmap(NULL, sizeof(*feed->file), PROT_READ | PROT_WRITE, MAP_SHARED, feed->fd, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	feed->file = (struct nt_feed_file *)memory;
	if (NT_FEED_LOAD(feed->file->magic) != NT_FEED_MAGIC)
		return -EPROTO;
	return nt_feed_lock(feed->fd, NT_FEED_TEST, 0) ? -EPIPE : 0;
}

/*
 * Clients' packets that reach `to_app` go in turn to the feeds that take them. -EPROTO: that is no
 * flow's file. -EPIPE: its flow has stopped. -EBUSY: all lanes are taken. Or an error of open().
 */
static inline int nt_feed_open(struct nt_feed *feed, const char *path, bool takes_clients)
{
	memset(feed, 0, sizeof(*feed));
	if ((feed->fd = open(path, O_RDWR)) < 0) {
		int why = -errno;

		return why < 0 ? why : -EIO;
	}
	fcntl(feed->fd, F_SETFD, FD_CLOEXEC);

	int err = nt_feed_map(feed);

	if (!err)
		err = nt_feed_claim(feed, takes_clients);
	if (err)
		nt_feed_close(feed);
	return err;
}

/* Only a system call can tell that the flow is gone, so that is rarely asked. */
static inline int nt_feed_refuse(struct nt_feed *feed)
{
	if (++feed->refusals % 256 || !nt_feed_lock(feed->fd, NT_FEED_TEST, 0))
		return -EAGAIN;
	feed->refusals--;
	return -EPIPE;
}

/* -EAGAIN: receive first, and try again. -EMSGSIZE: it is too long. -EPIPE: the flow has stopped.
 */
static inline int nt_feed_send(struct nt_feed *feed, struct nt_feed_ticket ticket, const void *data,
			       size_t len)
{
	struct nt_feed_ring *ring = &feed->lane->in;
	struct nt_feed_slot *slot = &ring->slots[ring->written % NT_FEED_SLOTS];

	if (len > NT_FEED_MAX_BYTES)
		return -EMSGSIZE;
	if (ring->written - NT_FEED_LOAD(ring->read) >= NT_FEED_SLOTS)
		return nt_feed_refuse(feed);
	slot->ticket = ticket;
	slot->len = (int32_t)len;
	if (len)
		memcpy(slot->data, data, len);
	NT_FEED_STORE(ring->written, ring->written + 1);
	return 0;
}

/*
 * Returns the length of the next packet. -ENOMSG: the flow has dropped the one that was sent with
 * this ticket. -EAGAIN: there is none yet. -EPIPE: the flow has stopped.
 */
static inline int nt_feed_receive(struct nt_feed *feed, struct nt_feed_ticket *ticket,
				  uint8_t data[NT_FEED_MAX_BYTES])
{
	struct nt_feed_ring *ring = &feed->lane->out;
	const struct nt_feed_slot *slot = &ring->slots[ring->read % NT_FEED_SLOTS];

	if (ring->read == NT_FEED_LOAD(ring->written))
		return nt_feed_refuse(feed);

	int len = slot->len;

	*ticket = slot->ticket;
	if (len > 0 && len <= NT_FEED_MAX_BYTES)
		memcpy(data, slot->data, (size_t)len);
	NT_FEED_STORE(ring->read, ring->read + 1);
	return len <= NT_FEED_MAX_BYTES ? len : -EPROTO;
}

#endif
