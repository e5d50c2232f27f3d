/* Objects as handlers see them. An id is its owner's number above a handle of the owner's heap. */
#include <string.h>

#include <nictune/object.h>

#include "side.h"

#define FIND_INSTRUCTIONS 12
#define ALLOC_INSTRUCTIONS 80 /* and as many to free */

static struct heap *heap_of(const struct nt_actor *self)
{
	return &context_of(self)->actor->heap;
}

static uint64_t mark_of(const struct nt_actor *self)
{
	return (uint64_t)(self->id + 1) << HEAP_HANDLE_BITS;
}

static uint8_t *find(const struct nt_actor *self, nt_object object, size_t *len)
{
	nt_work(self->fabric, OWN_INSTRUCTIONS, FIND_INSTRUCTIONS);
	/* Another owner's mark leaves bits that no handle has. */
	return nt_heap_find(heap_of(self), object ^ mark_of(self), len);
}

static uint8_t *find_range(const struct nt_actor *self, nt_object object, size_t offset, size_t len)
{
	size_t whole = 0;
	uint8_t *data = find(self, object, &whole);

	return data && offset <= whole && len <= whole - offset ? data + offset : NULL;
}

nt_object nt_object_new(struct nt_actor *self, size_t len)
{
	bool has_region = context_of(self)->actor->def->object_bytes > 0;
	uint64_t handle = has_region ? nt_heap_alloc(heap_of(self), len) : 0;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, ALLOC_INSTRUCTIONS);
	return handle ? handle | mark_of(self) : 0;
}

int nt_object_free(struct nt_actor *self, nt_object object)
{
	if (!nt_object_read(self, object))
		return -EINVAL;
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, ALLOC_INSTRUCTIONS);
	nt_heap_free(heap_of(self), object ^ mark_of(self));
	return 0;
}

int64_t nt_object_len(const struct nt_actor *self, nt_object object)
{
	size_t len = 0;

	return find(self, object, &len) ? (int64_t)len : -EINVAL;
}

size_t nt_object_bytes_used(const struct nt_actor *self)
{
	return nt_heap_used_bytes(heap_of(self));
}

const void *nt_object_read(const struct nt_actor *self, nt_object object)
{
	return find(self, object, &(size_t){0});
}

void *nt_object_write(struct nt_actor *self, nt_object object, size_t offset, size_t len)
{
	uint8_t *data = find_range(self, object, offset, len);

	if (data)
		nt_heap_note_change(heap_of(self), data, len);
	return data;
}

int nt_object_set(struct nt_actor *self, nt_object object, size_t offset, int byte, size_t len)
{
	void *data = nt_object_write(self, object, offset, len);

	if (!data)
		return -EINVAL;
	nt_work(self->fabric, NT_WORK_COPY, len);
	memset(data, byte, len);
	return 0;
}

int nt_object_copy(struct nt_actor *self, nt_object to, size_t to_offset, nt_object from,
		   size_t from_offset, size_t len)
{
	const void *source = find_range(self, from, from_offset, len);
	void *target = source ? nt_object_write(self, to, to_offset, len) : NULL;

	if (!target)
		return -EINVAL;
	nt_work(self->fabric, NT_WORK_COPY, len);
	memmove(target, source, len);
	return 0;
}

int nt_object_give(struct nt_actor *self, nt_object object, unsigned to, uint64_t tag)
{
	const struct side *side = context_of(self)->actor->side;
	size_t len = 0;
	const uint8_t *data = find(self, object, &len);

	if (!data || to >= side->app_actor_count)
		return -EINVAL;
	if (len > NT_MAX_MESSAGE_BYTES || !nt_can_take_object(&side->actors[to], len))
		return -EMSGSIZE;

	struct nt_message *message = nt_message_new(self, to, (uint32_t)len);

	if (!message)
		return -EAGAIN;
	memcpy(message->data, data, len);
	message->tag = tag;
	message->kind = OBJECT;
	nt_message_send(self, message);
	return nt_object_free(self, object);
}

bool nt_can_take_object(const struct actor *actor, size_t len)
{
	return actor->def->on_object && actor->def->object_bytes &&
	       nt_heap_could_hold(&actor->heap, len);
}

int nt_object_receive(struct nt_actor *self, const struct nt_message *message)
{
	const struct nt_actor_def *def = context_of(self)->actor->def;
	nt_object object = nt_object_new(self, message->len);
	struct nt_message notice = *message;

	if (!object)
		return -EAGAIN;
	nt_work(self->fabric, NT_WORK_COPY, message->len);
	memcpy(nt_object_write(self, object, 0, message->len), message->data, message->len);
	notice.len = 0;

	int err = def->on_object(self, &notice, object);

	if (err == -EAGAIN)
		nt_object_free(self, object);
	return err;
}
