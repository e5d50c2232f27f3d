/*
 * A user's app for the watchdog's tests. A request's first letter chooses one of its actors, and
 * its second what that does before it answers with its count of requests.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <nictune/service.h>

/* A hoard grows in steps, since a VM can take a watchdog's whole timeout to give it its pages. */
#define HOARD_STEP_BYTES NT_MIB
#define REGION_BYTES (128 * NT_MIB)

static volatile int zero;

static int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
	volatile char frame[256] = {(char)depth};

	return zero ? 0 : recurse(depth + 1) + frame[0];
}

static void misbehave(struct nt_actor *self, char how)
{
	while (how == 'l' && !zero)
		continue;
	while (how == 'w' && !zero)
		pause();
	if (how == 'c')
		*(volatile int *)self->local = 1;
	if (how == 'a')
		abort();
	if (how == 's')
		recurse(0);
	if (how == 'h')
		nt_object_new(self, HOARD_STEP_BYTES);
}

static int serve(struct nt_actor *self, const struct nt_message *request)
{
	int *count = self->state;
	char text[16];

	if (request->len > 1)
		misbehave(self, (char)request->data[1]);
	return nt_reply(self, request, text,
			(uint32_t)snprintf(text, sizeof(text), "%d", ++*count));
}

#define ACTOR(title, place, ...)                                                                   \
	{                                                                                          \
		title, place, sizeof(int), REGION_BYTES, .on_message = serve, __VA_ARGS__          \
	}

static const struct nt_actor_def actors[] = {
	ACTOR("a", NT_SOC, .movable = true),
	ACTOR("b", NT_SOC),
	ACTOR("c", NT_SOC),
	ACTOR("d", NT_SOC),
	ACTOR("e", NT_SOC),
	ACTOR("f", NT_HOST),
	ACTOR("g", NT_SOC),
	ACTOR("h", NT_SOC, .vital = true),
};

static unsigned route(const void *arg, const uint8_t *request, uint32_t len)
{
	return len ? (unsigned)(request[0] - 'a') % NT_COUNT(actors) : 0;
}

NT_APP(actors, .route = route)
