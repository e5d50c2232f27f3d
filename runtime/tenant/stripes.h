/* A tenant's part of the shared cache (FairNIC 4.3). */
#ifndef NICTUNE_TENANT_STRIPES_H
#define NICTUNE_TENANT_STRIPES_H

#include "tenancy.h"

/* Of every `way_bytes` of physical memory, after which the sets repeat. All zeros is all of it. */
struct stripes {
	size_t way_bytes, first_byte, bytes;
};

/* Some of `parts`, which are at least as many as the tenants: one each, and the rest by weight. */
void nt_tenancy_divide(const struct tenancy *tenancy, unsigned tenant, size_t parts, size_t *first,
		       size_t *count);

/* NULL, or why there are none. */
const char *nt_stripes_plan(const struct tenancy *tenancy, unsigned tenant, uint64_t way_bytes,
			    size_t page_bytes, struct stripes *out);

/* Where a byte of the tenant's memory lies, from the start of a way. */
static inline uint64_t nt_stripes_address(const struct stripes *stripes, size_t offset)
{
	return stripes->bytes ? offset / stripes->bytes * stripes->way_bytes + stripes->first_byte +
					offset % stripes->bytes
			      : offset;
}

/*
 * Puts pages of the right colours, cut from huge pages, in the place of mapped memory that is not
 * yet used. NULL, or why some of it stays as it was.
 */
const char *nt_stripes_map(const struct stripes *stripes, uint8_t *memory, size_t len);

/* Instead: a group under the resctrl folder `root` with the tenant's ways, for a process. */
int nt_resctrl_join(struct nt_run *run, const char *root, const struct tenancy *tenancy,
		    unsigned tenant, pid_t process);

#endif
