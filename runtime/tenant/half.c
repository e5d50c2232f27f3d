#include <dlfcn.h>
#include <sys/mman.h>

#include "../fabric/posix/posix.h"
#include "half.h"

static size_t cells_bytes(const struct half *half)
{
	return half->brief.tenant.cores * sizeof(struct cell);
}

int nt_half_reserve(struct half *half)
{
	const struct brief *brief = &half->brief;
	size_t len = brief->tenant.memory_bytes;

	half->cells = nt_posix_sparse_allocator.alloc(cells_bytes(half));
	half->memory = nt_posix_sparse_allocator.alloc(len);
	if (!half->cells || !half->memory)
		return nt_fail(&half->error, -ENOMEM, "cannot allocate %zu bytes", len);
	if (nt_is_simulated(half->fabric))
		return 0;
	if (brief->stripes.bytes)
		half->why_unstriped = nt_stripes_map(&brief->stripes, half->memory, len);
	else
		madvise(half->memory, len, MADV_HUGEPAGE);
	return 0;
}

int nt_half_load(struct half *half, nt_catalog_fn catalog, const char *library)
{
	const char *name = half->brief.tenant.app;

	if (!half->brief.has_library)
		half->app = catalog(name);
	else if ((half->library = dlopen(library, RTLD_NOW | RTLD_LOCAL)))
		half->app = dlsym(half->library, "nt_tenant");
	else
		return nt_fail(&half->error, -ENOEXEC, "%s", dlerror());
	if (half->app)
		return 0;
	return half->library ? nt_fail(&half->error, -ENOEXEC, "its file defines no nt_tenant")
			     : nt_fail(&half->error, -EINVAL, "there is no app %s", name);
}

/* The first cell to fail speaks for the half. */
static void go_down(struct cell *cell, int err)
{
	const struct nt_error *own = &cell->fabric.error;

	nt_error_set(&cell->half->error, "%s", own->set ? own->text : strerror(-err));
	atomic_store(&cell->half->is_down, true);
}

int nt_half_open(struct half *half, json_t *options, struct arena *arenas)
{
	int err = 0;

	for (unsigned i = 0; !err && i < half->brief.tenant.cores; i++)
		if ((err = nt_cell_open(half, i, options, &arenas[i])))
			go_down(&half->cells[i], err);
	return err;
}

/* A tenant's message may be any bytes. */
json_t *nt_half_describe(const struct half *half)
{
	json_t *failure = half->error.set ? json_string(half->error.text) : NULL;

	if (half->error.set && !failure)
		failure = json_string("its message is not UTF-8");
	return json_pack("{s:o*, s:s*}", "failure", failure, "unstriped", half->why_unstriped);
}

json_t *nt_half_report(struct half *half)
{
	json_t *sums = json_object(), *value;
	const char *name;

	for (unsigned i = 0; !half->is_down && i < half->brief.tenant.cores; i++) {
		struct cell *cell = &half->cells[i];
		int err = nt_run_report(&cell->state);

		if (err)
			go_down(cell, err);
		json_object_foreach (cell->state.metrics, name, value)
			json_object_set_new(sums, name,
					    json_real(json_real_value(json_object_get(sums, name)) +
						      json_real_value(value)));
	}

	json_t *whole = nt_half_describe(half);

	json_object_set_new(whole, "metrics", sums);
	return whole;
}

void nt_half_close(struct half *half)
{
	for (unsigned i = 0; half->cells && i < half->brief.tenant.cores; i++)
		if (half->cells[i].half)
			nt_run_release(&half->cells[i].state);
	if (half->library)
		dlclose(half->library);
	if (half->cells)
		nt_posix_sparse_allocator.free(half->cells, cells_bytes(half));
	if (half->memory)
		nt_posix_sparse_allocator.free(half->memory, half->brief.tenant.memory_bytes);
}

static int step_cell(struct cell *cell)
{
	const struct nt_worker_conf *worker = &cell->state.workers[0].conf;

	if (atomic_load_explicit(&cell->half->is_down, memory_order_relaxed))
		return NT_IDLE;

	int progress = worker->step(worker->arg);

	/* After a long handler, a step only ends its round, which must not cost the cell its turn.
	 */
	if (progress == NT_BUSY && !cell->has_news)
		progress = worker->step(worker->arg);
	if (progress < 0)
		go_down(cell, progress);
	return progress == NT_BUSY || cell->has_news ? NT_BUSY : NT_IDLE;
}

int nt_shift_step(void *arg)
{
	struct shift *shift = arg;
	unsigned count = atomic_load_explicit(&shift->count, memory_order_acquire);

	/* A simulated step is over only when the next begins, and nobody may see its work before.
	 */
	if (shift->unpublished) {
		nt_cell_publish(shift->unpublished);
		nt_wake_core(shift->fabric, 0);
		shift->unpublished = NULL;
	}
	for (unsigned tried = 0; tried < count; tried++) {
		struct cell *cell = shift->cells[shift->next];

		shift->next = shift->next + 1 < count ? shift->next + 1 : 0;
		if (step_cell(cell) == NT_IDLE)
			continue;
		if (cell->has_news && nt_is_simulated(shift->fabric))
			shift->unpublished = cell;
		else if (cell->has_news)
			nt_cell_publish(cell);
		return NT_BUSY;
	}
	return NT_IDLE;
}
