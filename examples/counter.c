/* Counts how often it has seen each request's first byte: nictune run counter.c */
#include <stdio.h>

#include <nictune/service.h>

static int init(struct nt_actor *self, struct nt_run *run)
{
	nt_object *counts = self->state;

	*counts = nt_object_new(self, 256 * sizeof(long));
	return *counts ? 0 : -ENOMEM;
}

static int count(struct nt_actor *self, const struct nt_message *request)
{
	size_t offset = (request->len ? request->data[0] : 0) * sizeof(long);
	long *seen = nt_object_write(self, *(nt_object *)self->state, offset, sizeof(long));
	char text[24];
	int err = nt_reply(self, request, text, snprintf(text, sizeof(text), "%ld", *seen + 1));

	*seen += !err; /* after -EAGAIN, the same request comes again */
	return err;
}

static const struct nt_actor_def actors[] = {{
	.name = "counter",
	.side = NT_SOC,
	.movable = true,
	.state_bytes = sizeof(nt_object),
	.object_bytes = 4096,
	.init = init,
	.on_message = count,
}};

NT_APP(actors)
