/* kv as a tenant: each core is a memcached server on a UDP port of its own, with a store on the
 * host. */
#include <arpa/inet.h>

#include "../kv/front.h"
#include "apps.h"

static int init_front(struct nt_actor *self, struct nt_run *run)
{
	struct kv_front *front = self->state;
	size_t bytes = nt_tenant_room(self);
	void *memory = nt_tenant_alloc(self, bytes);
	int err = memory ? kv_front_actor.init(self, run) : -ENOMEM;

	if (err)
		return err;
	kv_table_init(&front->hot.table, memory, bytes, run->nonce);
	front->udp_port =
		htons((uint16_t)(KV_UDP_PORT + nt_run_number(run, "core", 0, NT_MAX_CORES)));
	front->touch = nt_tenant_touch;
	return 0;
}

/* Its table is made from another file's, which no initializer can do. */
const struct nt_tenant_app *kv_tenant_app(void)
{
	static struct nt_actor_def actors[2];
	static const struct nt_tenant_app app = {.actors = actors, .actor_count = NT_COUNT(actors)};

	actors[KV_FRONT] = kv_front_actor;
	actors[KV_FRONT].init = init_front;
	actors[KV_STORE] = kv_store_actor;
	return &app;
}
