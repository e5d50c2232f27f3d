/* Cache partitions in hardware, through Linux's resctrl file system. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stripes.h"

#define LINE_BYTES 1024

static FILE *open_in(const char *folder, const char *name, const char *mode)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return fopen(path, mode);
}

/* The first line that holds `mark`. */
static bool read_line(const char *folder, const char *name, const char *mark, char line[LINE_BYTES])
{
	FILE *file = open_in(folder, name, "re");
	bool is_found = false;

	while (file && !is_found && fgets(line, LINE_BYTES, file))
		is_found = strstr(line, mark);
	if (file)
		fclose(file);
	return is_found;
}

/* The same mask for each cache of a line such as `L3:0=fff;1=fff`. */
static bool write_masks(const char *group, const char *caches, unsigned long long mask)
{
	FILE *file = open_in(group, "schemata", "we");

	if (!file)
		return false;
	for (const char *at = strchr(caches, ':'); at; at = strchr(at + 1, ';'))
		fprintf(file, "%s%lu=%llx", *at == ':' ? "L3:" : ";", strtoul(at + 1, NULL, 10),
			mask);
	fputc('\n', file);
	return fclose(file) == 0;
}

static bool write_task(const char *group, pid_t process)
{
	FILE *file = open_in(group, "tasks", "we");

	if (file)
		fprintf(file, "%d\n", (int)process);
	return file && fclose(file) == 0;
}

static void remove_group(void *group)
{
	rmdir(group);
}

int nt_resctrl_join(struct nt_run *run, const char *root, const struct tenancy *tenancy,
		    unsigned tenant, pid_t process)
{
	char all[LINE_BYTES], caches[LINE_BYTES];
	char *group = nt_run_alloc(run, NT_MEMORY_PLAIN, PATH_MAX);
	size_t first, count;

	if (!group)
		return -ENOMEM;
	if (!read_line(root, "info/L3/cbm_mask", "", all) ||
	    !read_line(root, "schemata", "L3:", caches))
		return nt_fail(run->error, -ENOTSUP, "%s is not a resctrl that divides L3", root);

	size_t ways = (size_t)__builtin_popcountll(strtoull(all, NULL, 16));

	if (ways < tenancy->count)
		return nt_fail(run->error, -ENOSPC, "the cache has %zu ways for %u tenants", ways,
			       tenancy->count);
	nt_tenancy_divide(tenancy, tenant, ways, &first, &count);
	/* The name is the same in every run, so one that a crash left behind is used again. */
	snprintf(group, PATH_MAX, "%s/nictune-%u", root, tenant);
	if (mkdir(group, 0755) && errno != EEXIST)
		return nt_fail(run->error, -EIO, "cannot make the resctrl group %s: %m", group);

	int err = nt_run_defer(run, remove_group, group);

	if (!err && (!write_masks(group, caches, (ULLONG_MAX >> (64 - count)) << first) ||
		     !write_task(group, process)))
		return nt_fail(run->error, -EIO, "cannot give %s its %zu ways: %m", group, count);
	return err;
}
