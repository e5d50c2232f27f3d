/* The fabric of one core of a tenant. */
#include "../fabric/posix/posix.h"
#include "half.h"

#define RING_INSTRUCTIONS 30
#define MEMORY_ALIGNMENT_BYTES 128

static struct nt_fabric *outer(const struct nt_fabric *fabric)
{
	return cell_of(fabric)->half->fabric;
}

static uint64_t now_ns(const struct nt_fabric *fabric)
{
	return nt_now_ns(outer(fabric));
}

static uint64_t unix_time_ns(const struct nt_fabric *fabric)
{
	return nt_unix_time_ns(outer(fabric));
}

static void spin_ns(const struct nt_fabric *fabric, uint64_t duration_ns)
{
	nt_spin_ns(outer(fabric), duration_ns);
}

static int entropy(struct nt_fabric *fabric, void *data, size_t len)
{
	return nt_entropy(outer(fabric), data, len);
}

static void work(struct nt_fabric *fabric, enum nt_work kind, uint64_t amount)
{
	nt_work(outer(fabric), kind, amount);
}

static void touch(struct nt_fabric *fabric, size_t span_bytes, unsigned loads)
{
	nt_touch(outer(fabric), span_bytes, loads);
}

static void wake_at(struct nt_fabric *fabric, uint64_t time_ns)
{
	nt_wake_at(outer(fabric), time_ns);
}

/* A cell has one worker, so there is nobody else to wake. */
static void do_nothing(struct nt_fabric *fabric)
{
}

static void wake_nobody(struct nt_fabric *fabric, unsigned whom)
{
}

static void touch_nothing(struct nt_fabric *fabric, uint64_t address, size_t len)
{
}

static const struct nt_virtual_ops virtual_ops = {
	.work = work,
	.touch = touch,
	.touch_at = touch_nothing,
	.take_no_time = do_nothing,
	.wake_at = wake_at,
	.wake_workers = do_nothing,
	.wake_core = wake_nobody,
	.stand_by = wake_nobody,
	.wake_pool = wake_nobody,
};

/* Where hardware deals the packets out, the core that gets one has the driver's work. */
void nt_cell_consume(struct cell *cell, struct ring_end *from, uint32_t len)
{
	if (from == &cell->ends.from_wire && cell->half->fabric->has_shared_queue)
		nt_work(&cell->fabric, NT_WORK_RECEIVE, len);
	else
		nt_work(&cell->fabric, NT_WORK_INSTRUCTIONS, RING_INSTRUCTIONS);
	from->at++;
	cell->has_news = true;
}

bool nt_cell_to_wire(struct cell *cell, unsigned class, const void *frame, uint32_t len)
{
	if (class >= cell->half->brief.tenant.classes || len > NT_MAX_FRAME_BYTES ||
	    cell->fabric.role != NT_SOC || !ring_put(&cell->ends.to_wire[class], frame, len))
		return false;
	nt_work(&cell->fabric, cell->half->fabric->has_shared_queue ? NT_WORK_SEND : NT_WORK_COPY,
		len);
	cell->has_news = true;
	return true;
}

void nt_cell_publish(struct cell *cell)
{
	struct arena_ends *ends = &cell->ends;

	ring_publish_read(&ends->from_wire);
	ring_publish_read(&ends->from_peer);
	ring_publish_written(&ends->to_peer);
	for (unsigned i = 0; i < cell->half->brief.tenant.classes; i++)
		ring_publish_written(&ends->to_wire[i]);
	publish(&ends->arena->submitted, cell->submitted);
	cell->has_news = false;
}

/* The port is for actors with `on_packet`, which may keep packets and free them in any order. */
static struct cell *cell_of_port(struct nt_port *port)
{
	return (struct cell *)((char *)port - offsetof(struct cell, port));
}

static int port_alloc(struct nt_port *port, struct nt_packet *packets, unsigned count, uint32_t len)
{
	struct cell *cell = cell_of_port(port);

	if (len > NT_MAX_FRAME_BYTES || count > cell->free_count)
		return len > NT_MAX_FRAME_BYTES ? -EMSGSIZE : -ENOBUFS;
	for (unsigned i = 0; i < count; i++)
		packets[i] = (struct nt_packet){cell->free_buffers[--cell->free_count], len, NULL};
	return 0;
}

static void port_free(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	struct cell *cell = cell_of_port(port);

	for (unsigned i = 0; i < count; i++)
		cell->free_buffers[cell->free_count++] = packets[i].data;
}

static unsigned port_receive(struct nt_port *port, struct nt_packet *packets, unsigned max)
{
	struct cell *cell = cell_of_port(port);
	struct nt_packet waiting;
	unsigned count = 0;

	while (count < max && ring_peek(&cell->ends.from_wire, &waiting) &&
	       !port_alloc(port, &packets[count], 1, waiting.len)) {
		memcpy(packets[count++].data, waiting.data, waiting.len);
		nt_cell_consume(cell, &cell->ends.from_wire, waiting.len);
	}
	return count;
}

static unsigned port_send(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	unsigned sent = 0;

	while (sent < count &&
	       nt_cell_to_wire(cell_of_port(port), 0, packets[sent].data, packets[sent].len))
		sent++;
	port_free(port, packets, sent);
	return sent;
}

static bool port_exists(const struct nt_fabric *fabric, enum nt_role peer)
{
	return fabric->role == NT_SOC && peer == NT_CLIENT;
}

static int port_open(struct nt_fabric *fabric, enum nt_role peer, unsigned queue, unsigned queues,
		     struct nt_port **out)
{
	struct cell *cell = cell_of(fabric);

	if (cell->buffers)
		return nt_fail(&fabric->error, -EBUSY, "only one actor of a tenant gets packets");
	cell->buffers = nt_run_alloc(&cell->state.run, NT_MEMORY_SPARSE,
				     PORT_BUFFERS * sizeof(*cell->buffers));
	if (!cell->buffers)
		return -ENOMEM;
	for (; cell->free_count < PORT_BUFFERS; cell->free_count++)
		cell->free_buffers[cell->free_count] = cell->buffers[cell->free_count];
	cell->port = (struct nt_port){port_alloc,
				      port_free,
				      port_receive,
				      port_send,
				      .local = cell->half->brief.tenant.endpoint,
				      .driver = "tenant",
				      .lossy = true};
	*out = &cell->port;
	return 0;
}

static int core_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		     struct nt_queue **out)
{
	return outer(fabric)->backend->core(outer(fabric), conf, out);
}

static const struct nt_backend backend = {
	.port_exists = port_exists,
	.port_open = port_open,
	.core = core_open,
	.system = &(const struct nt_system_ops){unix_time_ns, spin_ns, .entropy = entropy},
	.allocators = {[0 ... NT_MEMORY_KINDS - 1] = &nt_posix_sparse_allocator},
};

int nt_cell_open(struct half *half, unsigned index, json_t *options, struct arena *arena)
{
	const struct brief *brief = &half->brief;
	struct cell *cell = &half->cells[index];
	struct nt_run run = {&cell->fabric, &cell->fabric.error, brief->role,
			     brief->tuning, brief->seed + index, .nonce = brief->nonce};
	json_t *task = json_pack("{s:i, s:i, s:i, s:b, s:s, s:s}", "core", index, "cores",
				 brief->tenant.cores, "threads", 1, "shared_cores", false,
				 "scheduler", "fcfs", "placement", "static");

	cell->half = half;
	cell->fabric = (struct nt_fabric){
		now_ns,		  &backend,
		&cell->providers, nt_is_simulated(half->fabric) ? &virtual_ops : NULL,
		brief->role,	  .cores = 1};
	cell->memory_left_bytes = brief->tenant.memory_bytes / brief->tenant.cores /
				  MEMORY_ALIGNMENT_BYTES * MEMORY_ALIGNMENT_BYTES;
	cell->memory = half->memory + index * cell->memory_left_bytes;
	arena_attach(&cell->ends, arena);
	/* Such hardware hands a core one packet at a time. */
	if (half->fabric->has_shared_queue)
		run.tuning.port_burst = 1;
	json_object_update_missing(task, options);

	int err = nt_run_prepare(&cell->state, &run, task, nt_gate_prepare);

	json_decref(task);
	return err ? err : nt_run_connect(&cell->state);
}

void *nt_tenant_alloc(struct nt_actor *self, size_t len)
{
	struct cell *cell = cell_of(self->fabric);
	uint8_t *data = cell->memory;

	if (len > cell->memory_left_bytes) {
		nt_error_set(&self->fabric->error,
			     "a core asks for %zu bytes, and has %zu left of its part of `memory`",
			     len, cell->memory_left_bytes);
		return NULL;
	}
	cell->memory += NT_ROUND_UP(len, MEMORY_ALIGNMENT_BYTES);
	cell->memory_left_bytes -= NT_ROUND_UP(len, MEMORY_ALIGNMENT_BYTES);
	return data;
}

size_t nt_tenant_room(const struct nt_actor *self)
{
	return cell_of(self->fabric)->memory_left_bytes;
}

void nt_tenant_touch(struct nt_actor *self, const void *data, size_t len)
{
	const struct half *half = cell_of(self->fabric)->half;
	const struct stripes *stripes = &half->brief.stripes;
	uint64_t base = (uint64_t)(half->brief.tenant.index + 1) << 44;
	size_t offset = (uintptr_t)data - (uintptr_t)half->memory;

	for (size_t part; nt_is_simulated(self->fabric) && len; offset += part, len -= part) {
		part = stripes->bytes ? NT_MIN(len, stripes->bytes - offset % stripes->bytes) : len;
		nt_touch_at(half->fabric, base + nt_stripes_address(stripes, offset), part);
	}
}
