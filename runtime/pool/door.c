#include <stdio.h>
#include <string.h>

#include "../node/link.h"
#include "../node/proof.h"
#include "door.h"

#define CALLERS 8
#define MAX_NAME_BYTES 48
#define LOOK_NS NT_MS
#define HANDSHAKE_NS (5 * NT_S)

struct caller {
	uint64_t came_ns;
	char challenge[NT_PROOF_CHARS + 1];
	struct nt_link link;
};

struct pool_door {
	struct nt_fabric *fabric;
	const char *secret, *name;
	int listener, poller;
	uint64_t looked_ns;
	struct caller *controller, callers[CALLERS];
};

static void hang_up(struct pool_door *door, struct caller *caller)
{
	nt_link_close(&caller->link);
	caller->came_ns = 0;
	if (caller == door->controller)
		door->controller = NULL;
}

/* A free place, or else that of the stranger who came first. */
static void admit(struct pool_door *door, int stream, uint64_t now_ns)
{
	struct caller *chosen = &door->callers[door->controller == door->callers];

	for (struct caller *caller = chosen; caller < door->callers + CALLERS; caller++)
		if (caller != door->controller && caller->came_ns < chosen->came_ns)
			chosen = caller;
	hang_up(door, chosen);
	chosen->came_ns = now_ns;
	if (nt_link_open(&chosen->link, door->fabric, stream, door->poller) ||
	    nt_proof_challenge(door->fabric, chosen->challenge) ||
	    nt_link_send(&chosen->link, json_pack("{s:s}", "challenge", chosen->challenge)))
		hang_up(door, chosen);
}

static void examine(struct pool_door *door, struct caller *caller, uint64_t now_ns)
{
	char speaker[MAX_NAME_BYTES + 4], proof[NT_PROOF_CHARS + 1];
	json_t *hello = NULL;
	int err = nt_link_receive(&caller->link, &hello);

	if (err == -EAGAIN && now_ns - caller->came_ns < HANDSHAKE_NS)
		return;
	snprintf(speaker, sizeof(speaker), "to %s", door->name);
	if (!err && nt_proof_holds(door->secret, speaker, caller->challenge,
				   nt_link_text(hello, "proof"))) {
		if (door->controller)
			hang_up(door, door->controller);
		door->controller = caller;
		nt_proof_make(door->secret, door->name, nt_link_text(hello, "challenge"), proof);
		pool_door_answer(door, json_pack("{s:s}", "proof", proof));
	} else {
		hang_up(door, caller);
	}
	json_decref(hello);
}

json_t *pool_door_order(struct pool_door *door, uint64_t now_ns)
{
	json_t *order = NULL;

	if (now_ns - door->looked_ns < LOOK_NS)
		return NULL;
	door->looked_ns = now_ns;

	int stream = nt_stream_accept(door->fabric, door->listener);

	if (stream >= 0)
		admit(door, stream, now_ns);
	for (struct caller *caller = door->callers; caller < door->callers + CALLERS; caller++)
		if (caller->came_ns && caller != door->controller)
			examine(door, caller, now_ns);

	int err = door->controller ? nt_link_receive(&door->controller->link, &order) : -EAGAIN;

	if (err && err != -EAGAIN)
		hang_up(door, door->controller);
	return err ? NULL : order;
}

void pool_door_answer(struct pool_door *door, json_t *answer)
{
	if (nt_link_send(&door->controller->link, answer))
		hang_up(door, door->controller);
}

bool pool_door_has_controller(const struct pool_door *door)
{
	return door->controller;
}

static void release(void *arg)
{
	struct pool_door *door = arg;

	for (struct caller *caller = door->callers; caller < door->callers + CALLERS; caller++)
		hang_up(door, caller);
	nt_stream_close(door->fabric, door->listener);
	nt_stream_close(door->fabric, door->poller);
}

int pool_door_open(struct nt_run *run, int listener, struct pool_door **out)
{
	struct pool_door *door = *out = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*door));

	if (!door)
		return -ENOMEM;
	door->fabric = run->fabric;
	door->listener = listener;
	door->poller = nt_poller_open(run->fabric);
	door->secret = nt_run_text(run, "secret");
	door->name = nt_run_text(run, "name");

	int err = nt_run_defer(run, release, door);

	if (!err && (!door->secret || !door->name || strlen(door->name) > MAX_NAME_BYTES))
		err = nt_fail(run->error, -EINVAL, "a pool's node needs a secret and a short name");
	return err ? err : NT_MIN(door->poller, 0);
}
