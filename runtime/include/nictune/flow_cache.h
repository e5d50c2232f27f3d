/*
 * The cache construct's table, for generated code. One core has it, or a part of the keys each.
 *
 * A key's gets and sets all pass that core, and reach the store in that order. A set changes the
 * cache as it passes. A get's value is kept only if no set near its key has passed since the get
 * did. So every answer is the one that the store alone would have given, in that order.
 */
#ifndef NICTUNE_FLOW_CACHE_H
#define NICTUNE_FLOW_CACHE_H

#include <nictune/flow.h>

#define NT_CACHE_WAYS 8
#define NT_CACHE_MAX_ENTRY_BYTES 4096

struct nt_cache {
	struct nt_fabric *fabric;
	struct nt_cache_set *sets;
	uint8_t *entries, *evicted;
	uint32_t set_count, entry_bytes;
	uint64_t seed;
	bool has_evicted;
	unsigned evicting, max_evicting; /* dirty entries on their way to the store */
	uint64_t used_bytes, hits, misses, evictions;
};

/* An entry holds a key and a value of `entry_bytes` together. Longer ones always go to the store.
 */
int nt_cache_open(struct nt_cache *cache, struct nt_run *run, uint32_t entries,
		  uint32_t entry_bytes, unsigned max_evicting);

/* For a flow's cache, which is one of `parts`. */
unsigned nt_flow_max_evicting(const struct nt_actor *self, unsigned parts);

/* The value lasts until the next change. After a miss, `stamp` is for nt_cache_fill(). */
bool nt_cache_get(struct nt_cache *cache, struct nt_bytes key, struct nt_flow_reader *value,
		  uint32_t *stamp);

/*
 * Each returns where to write a value of `len` bytes, or NULL if the cache does not take it. A set
 * that is not taken, or not `dirty`, must go on to the store.
 */
uint8_t *nt_cache_fill(struct nt_cache *cache, struct nt_bytes key, uint32_t len, uint32_t stamp);
uint8_t *nt_cache_put(struct nt_cache *cache, struct nt_bytes key, uint32_t len, bool dirty);

/* After either: the dirty entry that it has pushed out, if any, which must go to the store now. */
bool nt_cache_take_evicted(struct nt_cache *cache, struct nt_bytes *key,
			   struct nt_flow_reader *value);

/* The store has one of those. */
void nt_cache_end_eviction(struct nt_cache *cache);

void nt_cache_report(const struct nt_cache *cache, struct nt_run *run);

#endif
