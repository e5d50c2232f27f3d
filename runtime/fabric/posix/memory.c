/* Private memory, and regions as files that two processes map. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "posix.h"

#define CACHE_LINE_BYTES 128 /* the largest on any card */
#define MAP_FROM_BYTES (2 * NT_MIB)
#define HUGE_PAGE_LOG2 21
#define HUGE_PAGE_BYTES (UINT64_C(1) << HUGE_PAGE_LOG2)
#define HUGE_FROM_BYTES (256 * NT_KIB)

/* Large blocks are mapped, so that they cost nothing until used and can have huge pages. */
static void *plain_alloc(size_t len)
{
	if (len < MAP_FROM_BYTES) {
		void *data = aligned_alloc(CACHE_LINE_BYTES, NT_ROUND_UP(len, CACHE_LINE_BYTES));

		return data ? memset(data, 0, len) : NULL;
	}

	void *data = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (data == MAP_FAILED)
		return NULL;
	madvise(data, len, MADV_HUGEPAGE);
	return data;
}

static void plain_free(void *data, size_t len)
{
	if (len < MAP_FROM_BYTES)
		free(data);
	else
		munmap(data, len);
}

const struct nt_allocator nt_posix_allocator = {plain_alloc, plain_free};

static size_t network_bytes(size_t len)
{
	return len < HUGE_FROM_BYTES ? len : NT_ROUND_UP(len, HUGE_PAGE_BYTES);
}

static void *map_private(size_t len, bool huge)
{
	int flags = huge ? MAP_HUGETLB | HUGE_PAGE_LOG2 << MAP_HUGE_SHIFT : 0;
	void *data =
		mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	return data == MAP_FAILED ? NULL : data;
}

/* A card caches a translation for each page, so small pages would be measured along with it. */
static void *network_alloc(size_t len)
{
	void *data = len < HUGE_FROM_BYTES ? NULL : map_private(network_bytes(len), true);

	if (!data && (data = map_private(network_bytes(len), false)))
		madvise(data, network_bytes(len), MADV_HUGEPAGE);
	return data;
}

static void network_free(void *data, size_t len)
{
	munmap(data, network_bytes(len));
}

const struct nt_allocator nt_posix_network_allocator = {network_alloc, network_free};

static void *sparse_alloc(size_t len)
{
	void *data = mmap(NULL, len, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return data == MAP_FAILED ? NULL : data;
}

static void sparse_free(void *data, size_t len)
{
	munmap(data, len);
}

const struct nt_allocator nt_posix_sparse_allocator = {sparse_alloc, sparse_free};

void nt_memory_discard(void *data, size_t len)
{
	madvise(data, len, MADV_DONTNEED);
}

bool nt_posix_has_hugepages(void)
{
	void *page = map_private(HUGE_PAGE_BYTES, true);

	if (page)
		munmap(page, HUGE_PAGE_BYTES);
	return page;
}

/* The owner reserves every page now: a full file system would otherwise be a SIGBUS later. */
static int map_region(int fd, size_t len, bool owner, struct nt_region *out)
{
	struct stat status;
	int err = owner ? -posix_fallocate(fd, 0, (off_t)len) : 0;

	if (err)
		return err;
	if (fstat(fd, &status) || (size_t)status.st_size != len)
		return -EINVAL;

	void *base = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	if (base == MAP_FAILED)
		return -ENOMEM;
	out->base = base;
	return 0;
}

static int region_open(struct nt_fabric *fabric, const char *name, size_t len, bool owner,
		       struct nt_region *out)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/region-%s", fabric->run_dir, name);

	int fd = open(path, O_RDWR | O_CLOEXEC | (owner ? O_CREAT | O_EXCL : 0), 0600);

	if (fd < 0)
		return nt_fail(&fabric->error, -EIO, "cannot open shared memory %s: %m", path);

	int err = map_region(fd, len, owner, out);

	close(fd);
	/* Once both have it mapped, the name has done its job. */
	if (err || !owner)
		unlink(path);
	return err ? nt_fail(&fabric->error, err, "cannot map %zu bytes of shared memory at %s: %s",
			     len, path, strerror(-err))
		   : 0;
}

static void region_close(struct nt_region *region)
{
	munmap(region->base, region->len);
}

const struct nt_region_ops nt_posix_regions = {region_open, region_close};
