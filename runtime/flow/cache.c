/* Set-associative, and the victim is the way that was used least of late. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <nictune/flow_cache.h>

#define MAX_USES 7
#define LOOK_INSTRUCTIONS 70
#define REPLACE_INSTRUCTIONS 50

struct nt_cache_set {
	uint32_t marks[NT_CACHE_WAYS]; /* of the keys' hashes; 0 is a free way */
	uint8_t uses[NT_CACHE_WAYS];
	bool is_dirty[NT_CACHE_WAYS];
	uint32_t writes;
	uint8_t hand;
} __attribute__((aligned(64)));

struct entry {
	uint16_t key_len, value_len;
	uint8_t data[];
};

struct place {
	struct nt_cache_set *set;
	uint32_t mark;
	int way; /* or -1 */
};

static size_t stride_bytes(const struct nt_cache *cache)
{
	return NT_ROUND_UP(sizeof(struct entry) + cache->entry_bytes, 64);
}

int nt_cache_open(struct nt_cache *cache, struct nt_run *run, uint32_t entries,
		  uint32_t entry_bytes, unsigned max_evicting)
{
	*cache = (struct nt_cache){
		.fabric = run->fabric,
		.set_count = NT_MAX(entries / NT_CACHE_WAYS, 1),
		.entry_bytes = NT_MIN(entry_bytes, NT_CACHE_MAX_ENTRY_BYTES),
		.seed = run->nonce,
		.max_evicting = max_evicting,
	};

	size_t ways = (size_t)cache->set_count * NT_CACHE_WAYS;

	cache->sets = nt_run_alloc(run, NT_MEMORY_PLAIN, cache->set_count * sizeof(*cache->sets));
	cache->entries = nt_run_alloc(run, NT_MEMORY_PLAIN, (ways + 1) * stride_bytes(cache));
	if (!cache->sets || !cache->entries)
		return -ENOMEM;
	cache->evicted = cache->entries + ways * stride_bytes(cache);
	return 0;
}

static struct entry *entry_at(const struct nt_cache *cache, const struct place *place)
{
	size_t index = (size_t)(place->set - cache->sets) * NT_CACHE_WAYS + (size_t)place->way;

	return (struct entry *)(cache->entries + index * stride_bytes(cache));
}

static size_t used_bytes(const struct entry *entry)
{
	return sizeof(*entry) + entry->key_len + entry->value_len;
}

static struct nt_flow_reader value_of(const struct entry *entry)
{
	const uint8_t *value = entry->data + entry->key_len;

	return (struct nt_flow_reader){value, value + entry->value_len, false};
}

static struct place find(const struct nt_cache *cache, struct nt_bytes key)
{
	uint64_t hash = XXH3_64bits_withSeed(key.data, key.len, cache->seed);
	struct place place = {&cache->sets[(hash >> 32) * cache->set_count >> 32],
			      (uint32_t)hash | 1, 0};

	nt_work(cache->fabric, NT_WORK_INSTRUCTIONS, LOOK_INSTRUCTIONS);
	nt_work(cache->fabric, NT_WORK_HASH, key.len);
	nt_touch(cache->fabric, cache->set_count * sizeof(*cache->sets), 1);
	for (; place.way < NT_CACHE_WAYS; place.way++) {
		if (place.set->marks[place.way] != place.mark)
			continue;

		const struct entry *entry = entry_at(cache, &place);

		nt_touch(cache->fabric, cache->used_bytes, 1);
		if (entry->key_len == key.len &&
		    (!key.len || !memcmp(entry->data, key.data, key.len)))
			return place;
	}
	place.way = -1;
	return place;
}

static void note_use(const struct place *place)
{
	place->set->uses[place->way] += place->set->uses[place->way] < MAX_USES;
}

bool nt_cache_get(struct nt_cache *cache, struct nt_bytes key, struct nt_flow_reader *value,
		  uint32_t *stamp)
{
	const struct place place = find(cache, key);

	*stamp = place.set->writes;
	cache->misses += place.way < 0;
	if (place.way < 0)
		return false;
	cache->hits++;
	note_use(&place);
	*value = value_of(entry_at(cache, &place));
	return true;
}

static void vacate(struct nt_cache *cache, const struct place *place)
{
	cache->used_bytes -= used_bytes(entry_at(cache, place));
	place->set->marks[place->way] = 0;
}

/* Each replacement ages one way, so that a key that was once hot does not stay for ever. */
static int least_used(struct nt_cache_set *set)
{
	int least = set->hand = (set->hand + 1) % NT_CACHE_WAYS;

	set->uses[least] -= set->uses[least] > 0;
	for (int way = 0; way < NT_CACHE_WAYS; way++) {
		if (!set->marks[way])
			return way;
		least = set->uses[way] < set->uses[least] ? way : least;
	}
	return least;
}

static bool make_room(struct nt_cache *cache, struct place *place)
{
	place->way = least_used(place->set);
	nt_work(cache->fabric, NT_WORK_INSTRUCTIONS, REPLACE_INSTRUCTIONS);
	if (!place->set->marks[place->way])
		return true;
	if (place->set->is_dirty[place->way]) {
		const struct entry *victim = entry_at(cache, place);

		if (cache->evicting >= cache->max_evicting)
			return false;
		memcpy(cache->evicted, victim, used_bytes(victim));
		nt_work(cache->fabric, NT_WORK_COPY, used_bytes(victim));
		cache->has_evicted = true;
		cache->evicting++;
		cache->evictions++;
	}
	vacate(cache, place);
	return true;
}

static uint8_t *keep(struct nt_cache *cache, struct place place, struct nt_bytes key, uint32_t len,
		     bool dirty)
{
	bool is_new = place.way < 0;

	if (!is_new)
		vacate(cache, &place);
	if ((uint64_t)key.len + len > cache->entry_bytes || (is_new && !make_room(cache, &place)))
		return NULL;

	struct entry *entry = entry_at(cache, &place);

	place.set->marks[place.way] = place.mark;
	place.set->is_dirty[place.way] = dirty;
	if (is_new)
		place.set->uses[place.way] = 0;
	else
		note_use(&place);
	*entry = (struct entry){(uint16_t)key.len, (uint16_t)len};
	cache->used_bytes += used_bytes(entry);
	nt_work(cache->fabric, NT_WORK_COPY, used_bytes(entry));
	return nt_flow_put(entry->data, key.data, key.len);
}

uint8_t *nt_cache_fill(struct nt_cache *cache, struct nt_bytes key, uint32_t len, uint32_t stamp)
{
	const struct place place = find(cache, key);

	return place.way < 0 && place.set->writes == stamp ? keep(cache, place, key, len, false)
							   : NULL;
}

uint8_t *nt_cache_put(struct nt_cache *cache, struct nt_bytes key, uint32_t len, bool dirty)
{
	const struct place place = find(cache, key);

	place.set->writes++;
	return keep(cache, place, key, len, dirty);
}

bool nt_cache_take_evicted(struct nt_cache *cache, struct nt_bytes *key,
			   struct nt_flow_reader *value)
{
	const struct entry *entry = (const struct entry *)cache->evicted;

	if (!cache->has_evicted)
		return false;
	cache->has_evicted = false;
	*key = nt_bytes(entry->data, entry->key_len);
	*value = value_of(entry);
	return true;
}

void nt_cache_end_eviction(struct nt_cache *cache)
{
	cache->evicting--;
}

void nt_cache_report(const struct nt_cache *cache, struct nt_run *run)
{
	nt_run_metric(run, "cache_hits", (double)cache->hits);
	nt_run_metric(run, "cache_misses", (double)cache->misses);
	nt_run_metric(run, "cache_evictions", (double)cache->evictions);
}
