/*
 * Starts a node's halves: each in a process of its own or, in a simulation and without isolation of
 * memory, on the node's own workers.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../fabric/posix/posix.h"
#include "dispatcher.h"
#include "process.h"

#define SIMULATED_PAGE_BYTES 4096
#define MAX_METRICS 64
#define MAX_METRIC_NAME_BYTES 48

struct placed {
	struct half half; /* of one in a process, only the brief */
	struct process process;
	json_t *entry;
	struct arena *arenas;
	int arenas_fd, library_fd;
};

static size_t arenas_bytes(const struct placed *one)
{
	return one->half.brief.tenant.cores * sizeof(struct arena);
}

static void release(void *arg)
{
	struct placed *one = arg;

	nt_process_kill(&one->process);
	nt_half_close(&one->half);
	if (one->arenas)
		munmap(one->arenas, arenas_bytes(one));
	if (one->arenas_fd >= 0)
		close(one->arenas_fd);
	if (one->library_fd >= 0)
		close(one->library_fd);
}

static int make_arenas(struct nt_run *run, struct placed *one)
{
	void *memory = MAP_FAILED;

	one->arenas_fd = memfd_create("arenas", MFD_CLOEXEC);
	if (one->arenas_fd >= 0 && !ftruncate(one->arenas_fd, (off_t)arenas_bytes(one)))
		memory = mmap(NULL, arenas_bytes(one), PROT_READ | PROT_WRITE, MAP_SHARED,
			      one->arenas_fd, 0);
	if (memory == MAP_FAILED)
		return nt_fail(run->error, -ENOMEM, "cannot make a tenant's buffers: %m");
	one->arenas = memory;
	return 0;
}

/* A copy in memory, since the run's folder may forbid programs. */
static int copy_library(struct nt_run *run, struct placed *one, const char *name)
{
	struct nt_file *file = NULL;
	uint8_t block[4096];
	ssize_t len = nt_run_open(run, name, &file);

	if (len)
		return (int)len;
	one->library_fd = memfd_create("library", MFD_CLOEXEC);
	while ((len = nt_file_read(run->fabric, file, block, sizeof(block))) > 0 &&
	       write(one->library_fd, block, (size_t)len) == len)
		continue;
	nt_file_close(run->fabric, file);
	if (len || lseek(one->library_fd, 0, SEEK_SET))
		return nt_fail(run->error, -EIO, "cannot copy %s", name);
	return 0;
}

static const char *resctrl_root(const struct dispatcher *self)
{
	bool applies = self->run->role == NT_SOC && self->tenancy.isolates.cache &&
		       self->tenancy.isolates.memory && !nt_is_simulated(self->fabric);

	return applies ? nt_run_text(self->run, "resctrl") : NULL;
}

static int write_brief(struct dispatcher *self, const struct tenant *tenant, struct brief *brief)
{
	struct nt_run *run = self->run;
	size_t page_bytes =
		nt_is_simulated(self->fabric) ? SIMULATED_PAGE_BYTES : (size_t)getpagesize();
	const char *why = NULL;

	brief->tenant = *tenant;
	brief->tuning = run->tuning;
	brief->role = run->role;
	brief->seed = run->seed + ((uint64_t)tenant->index << 32);
	brief->devices = self->devices;
	brief->yields = nt_run_number(run, "shared_cores", 0, 1);
	if (run->role == NT_SOC && self->tenancy.isolates.cache && !resctrl_root(self))
		why = nt_stripes_plan(&self->tenancy, tenant->index, run->tuning.cache_way_bytes,
				      page_bytes, &brief->stripes);
	nt_tenant_note(run, tenant, "unstriped", why ? why : "");
	/* The run's own guards the channel. */
	return nt_entropy(self->fabric, &brief->nonce, sizeof(brief->nonce));
}

static const char *text_of(json_t *answer, const char *key)
{
	const char *text = json_string_value(json_object_get(answer, key));

	return text ? text : "";
}

static int report(struct nt_run *run, void *arg)
{
	struct placed *one = arg;
	const struct brief *brief = &one->half.brief;
	json_t *answer =
		one->process.pid ? nt_process_finish(&one->process) : nt_half_report(&one->half);
	unsigned count = 0;
	const char *key;
	json_t *value;

	nt_tenant_note(run, &brief->tenant, "failure", text_of(answer, "failure"));
	if (run->role == NT_SOC)
		nt_tenant_metric(run, &brief->tenant, "stripe_bytes", (double)brief->stripes.bytes);
	json_object_foreach (json_object_get(answer, "metrics"), key, value) {
		char name[MAX_METRIC_NAME_BYTES + sizeof("app.")];

		if (count++ < MAX_METRICS &&
		    snprintf(name, sizeof(name), "app.%s", key) < (int)sizeof(name))
			nt_tenant_metric(run, &brief->tenant, name, json_number_value(value));
	}
	json_decref(answer);
	return 0;
}

/* Takes the reference. */
static int heed_first_answer(struct nt_run *run, struct placed *one, json_t *answer)
{
	struct brief *brief = &one->half.brief;
	int err = !answer || json_object_get(answer, "failure")
			  ? nt_fail(run->error, -ECHILD, "the tenant %s cannot start: %s",
				    brief->tenant.name, text_of(answer, "failure"))
			  : nt_run_on_finish(run, report, one);

	nt_tenant_note(run, &brief->tenant, "unstriped", text_of(answer, "unstriped"));
	json_decref(answer);
	return err;
}

static int start_process(struct dispatcher *self, struct placed *one)
{
	const struct nt_posix *posix = nt_posix_of(self->fabric);
	struct brief *brief = &one->half.brief;
	const struct lane *lanes = self->occupants[brief->tenant.index].lanes;
	int err = nt_process_spawn(&one->process, brief->tenant.name, one->arenas_fd,
				   one->library_fd);

	if (err)
		return nt_fail(self->run->error, err,
			       "cannot start a process for the tenant %s: %s", brief->tenant.name,
			       strerror(-err));
	if (resctrl_root(self) &&
	    (err = nt_resctrl_join(self->run, resctrl_root(self), &self->tenancy,
				   brief->tenant.index, one->process.pid)))
		return err;
	brief->cpu_count = NT_MIN(brief->tenant.cores, NT_MAX(self->fabric->cores - 1, 1));
	for (unsigned i = 0; i < brief->cpu_count; i++)
		brief->cpus[i] = posix->cpus[lanes[i].worker % self->fabric->cores];
	return heed_first_answer(
		self->run, one,
		nt_process_brief(&one->process, brief, json_object_get(one->entry, "options")));
}

static int start_here(struct dispatcher *self, struct placed *one, nt_catalog_fn catalog,
		      struct shift *shifts)
{
	struct half *half = &one->half;
	const struct lane *lanes = self->occupants[half->brief.tenant.index].lanes;
	char library[32];

	snprintf(library, sizeof(library), "/proc/self/fd/%d", one->library_fd);
	half->fabric = self->fabric;

	bool is_open = !nt_half_reserve(half) && !nt_half_load(half, catalog, library) &&
		       !nt_half_open(half, json_object_get(one->entry, "options"), one->arenas);

	for (unsigned i = 0; is_open && i < half->brief.tenant.cores; i++) {
		struct shift *shift = &shifts[lanes[i].worker];

		shift->cells[shift->count++] = &half->cells[i];
	}
	return heed_first_answer(self->run, one, nt_half_describe(half));
}

static int furnish(struct dispatcher *self, struct occupant *occupant, struct placed *one)
{
	const struct tenant *tenant = occupant->tenant;
	json_t *entry = self->tenancy.entries[tenant->index];
	const char *library = json_string_value(json_object_get(entry, "library"));

	*one = (struct placed){.entry = entry, .arenas_fd = -1, .library_fd = -1};
	one->half.brief.has_library = library;

	int err = write_brief(self, tenant, &one->half.brief);

	if (err || (err = nt_run_defer(self->run, release, one)) ||
	    (err = make_arenas(self->run, one)))
		return err;
	for (unsigned core = 0; core < tenant->cores; core++)
		arena_attach(&occupant->lanes[core].ends, &one->arenas[core]);
	return library ? copy_library(self->run, one, library) : 0;
}

/* A run gives out its cores in order, so one that has no cell still needs a worker. */
static int add_workers(struct dispatcher *self, struct shift *shifts)
{
	unsigned last = NT_MAX_CORES - 1;
	int err = 0;

	while (last && !shifts[last].count)
		last--;
	for (unsigned worker = 1; !err && worker <= last; worker++) {
		shifts[worker].fabric = self->fabric;
		err = nt_run_worker(self->run, nt_shift_step, &shifts[worker], false);
	}
	return err;
}

int nt_halves_start(struct dispatcher *self, nt_catalog_fn catalog)
{
	bool has_processes = self->tenancy.isolates.memory && !nt_is_simulated(self->fabric);
	struct placed *all = nt_run_alloc(self->run, NT_MEMORY_PLAIN, MAX_TENANTS * sizeof(*all));
	struct shift *shifts =
		nt_run_alloc(self->run, NT_MEMORY_PLAIN, NT_MAX_CORES * sizeof(*shifts));
	int err = all && shifts ? 0 : -ENOMEM;

	for (unsigned i = 0; !err && i < self->tenancy.count; i++) {
		if (!self->occupants[i].lanes ||
		    (err = furnish(self, &self->occupants[i], &all[i])))
			continue;
		err = has_processes ? start_process(self, &all[i])
				    : start_here(self, &all[i], catalog, shifts);
	}
	return err ? err : add_workers(self, shifts);
}
