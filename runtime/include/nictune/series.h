/* Files of a disk that are named by their numbers, such as a log's segments. */
#ifndef NICTUNE_SERIES_H
#define NICTUNE_SERIES_H

#include <nictune/disk.h>

struct nt_series {
	const char *prefix; /* at most 27 bytes */
	int min_digits;	    /* zeros make them up */
};

/* Returns `name`. */
const char *nt_series_name(const struct nt_series *series, uint64_t number,
			   char name[NT_DISK_NAME_BYTES]);

/* True only for a name just as nt_series_name() writes it, so never for a user's copy of a file. */
bool nt_series_parse(const struct nt_series *series, const char *name, uint64_t *number);

/* The lowest and the highest number above 0 on the disk. Both are 0 if it has none. */
int nt_series_span(const struct nt_series *series, struct nt_disk *disk, uint64_t *first,
		   uint64_t *last);

#endif
