/*
 * Tables that others read without their owner's help, as Pilaf's are (Mitchell et al., 2013).
 *
 * Each slot of a shared stage ends in a seal. While its table is on show, that is a checksum of the
 * slot, its index and that showing. So a copy of some slots proves itself: one that was being
 * written, or whose table has since been rebuilt, emptied or handed over, has no valid seal.
 */
#ifndef NICTUNE_POOL_SEAL_H
#define NICTUNE_POOL_SEAL_H

#include "table.h"

#define SEARCH_BYTES 2048 /* read at once, at most */

/* Where a table that is on show lies in its card's region. All zeros: nowhere. */
struct table_view {
	uint64_t showing, offset, capacity;
};

/* `showing` is not 0, and was never used before. A table that is on show keeps its own. */
struct table_view table_show(const struct table_access *at, const uint8_t *region,
			     uint64_t showing);
void table_hide(const struct table_access *at);

/* Of a table on show: before a slot changes, and when all changes are over. */
void table_unseal(const struct table_access *at, uint32_t index);
void table_seal(const struct table_access *at);

/* A reader's search, which takes a window of slots at a time. */
struct search {
	const struct table_shape *shape;
	struct table_view view;
	uint64_t now_ns, passed;
	uint32_t hash;
	struct nt_key key;
};

struct search_window {
	uint64_t offset;
	uint32_t len;
};

enum search_end {
	SEARCH_FOUND,
	SEARCH_ABSENT,
	SEARCH_GOES_ON,
	SEARCH_UNSURE /* only the owner can tell, or must renew the state */
};

/* False for a view that no table in so long a region has. */
bool search_is_sound(const struct search *search, size_t region_bytes);
struct search_window search_next(const struct search *search);

/* Given a copy of that window. `found` then lies in it. */
enum search_end search_look(struct search *search, const uint8_t *copy,
			    const struct table_slot **found);

#endif
