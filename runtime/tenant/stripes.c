#include <sys/mman.h>

#include "stripes.h"

#define HUGE_PAGE_BYTES (2 * NT_MIB)
#define MAX_MAPPINGS 32768 /* half of what Linux allows a process by default */

void nt_tenancy_divide(const struct tenancy *tenancy, unsigned tenant, size_t parts, size_t *first,
		       size_t *count)
{
	size_t rest = parts - tenancy->count, before = 0;

	for (unsigned i = 0; i < tenant; i++)
		before += tenancy->tenants[i].weight;
	*first = tenant + before * rest / tenancy->total_weight;
	*count = tenant + 1 +
		 (before + tenancy->tenants[tenant].weight) * rest / tenancy->total_weight - *first;
}

const char *nt_stripes_plan(const struct tenancy *tenancy, unsigned tenant, uint64_t way_bytes,
			    size_t page_bytes, struct stripes *out)
{
	size_t first, count;

	*out = (struct stripes){0};
	if (tenancy->count == 1)
		return NULL;
	if (way_bytes == NT_NEVER)
		return "the probe found no addresses that compete for the cache's sets";
	if (!way_bytes || HUGE_PAGE_BYTES % way_bytes)
		return "a huge page is not a whole number of the cache's ways";
	if (way_bytes / page_bytes < tenancy->count)
		return "the cache has fewer colours than there are tenants";
	nt_tenancy_divide(tenancy, tenant, way_bytes / page_bytes, &first, &count);
	*out = (struct stripes){way_bytes, first * page_bytes, count * page_bytes};
	return NULL;
}

/* The last page is there after a write to the first only if they are one. */
static bool becomes_huge(uint8_t *block)
{
	unsigned char present[16] = {0};
	size_t last_bytes = 64 * NT_KIB; /* whole pages, of any size */

	madvise(block, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
	*(volatile uint8_t *)block = 0;
	return !mincore(block + HUGE_PAGE_BYTES - last_bytes, last_bytes, present) &&
	       present[0] & 1;
}

/* Returns how much it has moved. The kernel takes back the rest when it needs the memory. */
static size_t cut_huge_page(const struct stripes *stripes, uint8_t *to, size_t len)
{
	uint8_t *space = mmap(NULL, 2 * HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t moved = 0;

	if (space == MAP_FAILED)
		return 0;

	uint8_t *block = space + (-(uintptr_t)space & (HUGE_PAGE_BYTES - 1));
	size_t most =
		becomes_huge(block) ? HUGE_PAGE_BYTES / stripes->way_bytes * stripes->bytes : 0;

	/* Or the kernel would gather the stripes into other huge pages. */
	madvise(block, HUGE_PAGE_BYTES, MADV_NOHUGEPAGE);
	while (moved < NT_MIN(len, most)) {
		size_t part = NT_MIN(stripes->bytes, len - moved);

		if (mremap(block + nt_stripes_address(stripes, moved), part, part,
			   MREMAP_MAYMOVE | MREMAP_FIXED, to + moved) == MAP_FAILED)
			break;
		moved += part;
	}
	munmap(space, 2 * HUGE_PAGE_BYTES);
	return moved;
}

const char *nt_stripes_map(const struct stripes *stripes, uint8_t *memory, size_t len)
{
	if (len / stripes->bytes > MAX_MAPPINGS)
		return "its memory would be more than 32,768 stripes";
	for (size_t done = 0, moved; done < len; done += moved)
		if (!(moved = cut_huge_page(stripes, memory + done, len - done)))
			return "the system gave too few transparent huge pages";
	return NULL;
}
