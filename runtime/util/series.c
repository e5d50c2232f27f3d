#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <nictune/series.h>

const char *nt_series_name(const struct nt_series *series, uint64_t number,
			   char name[NT_DISK_NAME_BYTES])
{
	snprintf(name, NT_DISK_NAME_BYTES, "%s%0*" PRIu64, series->prefix, series->min_digits,
		 number);
	return name;
}

bool nt_series_parse(const struct nt_series *series, const char *name, uint64_t *number)
{
	size_t len = strlen(series->prefix);
	char own_name[NT_DISK_NAME_BYTES];

	if (strncmp(name, series->prefix, len) != 0)
		return false;
	*number = strtoull(name + len, NULL, 10);
	return strcmp(name, nt_series_name(series, *number, own_name)) == 0;
}

struct span {
	const struct nt_series *series;
	uint64_t first, last;
};

static int widen(void *arg, const char *name)
{
	struct span *span = arg;
	uint64_t number;

	if (nt_series_parse(span->series, name, &number) && number) {
		span->first = span->last ? NT_MIN(span->first, number) : number;
		span->last = NT_MAX(span->last, number);
	}
	return 0;
}

int nt_series_span(const struct nt_series *series, struct nt_disk *disk, uint64_t *first,
		   uint64_t *last)
{
	struct span span = {.series = series};
	int err = disk->list(disk, widen, &span);

	*first = span.first;
	*last = span.last;
	return err;
}
