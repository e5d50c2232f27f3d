/*
 * Distributed memory objects (iPipe 3.3): an actor's memory, named by ids so that it can move.
 *
 * Each actor has a region of `object_bytes`. An object takes its length rounded up to 16 bytes and
 * 16 more, and the region keeps 8 bytes for each of the most objects that it has ever held. An id
 * works only for its owner, and never after the object is gone: such a call gives NULL or -EINVAL,
 * as does a range that the object does not hold. Pointers last until the handler returns.
 */
#ifndef NICTUNE_OBJECT_H
#define NICTUNE_OBJECT_H

#include <nictune/actor.h>

#define NT_MAX_REGION_BYTES (4096 * NT_MIB)

/* Zeroed, and aligned to 16 bytes. 0: the region has no room for it. */
nt_object nt_object_new(struct nt_actor *self, size_t len);
int nt_object_free(struct nt_actor *self, nt_object object);
int64_t nt_object_len(const struct nt_actor *self, nt_object object);

/* What its objects take of the region. */
size_t nt_object_bytes_used(const struct nt_actor *self);

const void *nt_object_read(const struct nt_actor *self, nt_object object);

/* Where byte `offset` lies. Change only the `len` from there: a move copies again just those. */
void *nt_object_write(struct nt_actor *self, nt_object object, size_t offset, size_t len);

/* As memset() and memmove(), so the two ranges may overlap. */
int nt_object_set(struct nt_actor *self, nt_object object, size_t offset, int byte, size_t len);
int nt_object_copy(struct nt_actor *self, nt_object to, size_t to_offset, nt_object from,
		   size_t from_offset, size_t len);

/*
 * Hands an object to an actor of this server, on either side, in order with the messages. It waits
 * in that one's mailbox until its region has room. -EAGAIN: try later. -EMSGSIZE: it is over
 * NT_MAX_MESSAGE_BYTES, or that actor has no `on_object` or too small a region.
 */
int nt_object_give(struct nt_actor *self, nt_object object, unsigned to, uint64_t tag);

#endif
