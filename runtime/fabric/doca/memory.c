/* Memory as DOCA's mmaps. An offer is an mmap's export descriptor, in hexadecimal. */
#include <stdio.h>
#include <stdlib.h>

#include <openssl/crypto.h>

#include "doca.h"

static struct nt_doca_memory *new_memory(size_t descriptor_bytes)
{
	struct nt_doca_memory *memory = calloc(1, sizeof(*memory) + descriptor_bytes);

	if (memory)
		pthread_mutex_init(&memory->lock, NULL);
	return memory;
}

void nt_doca_detach(void *state, void *handle)
{
	struct nt_doca_memory *memory = handle;

	if (memory->mmap)
		doca_mmap_destroy(memory->mmap);
	pthread_mutex_destroy(&memory->lock);
	free(memory);
}

static void note_refusal(struct nt_doca *doca, const char *verb, size_t len, doca_error_t result)
{
	snprintf(doca->refusal, sizeof(doca->refusal), "DOCA cannot %s %zu KiB: %s", verb,
		 NT_ROUND_UP(len, NT_KIB) / NT_KIB, doca_error_get_descr(result));
}

/* Not every release that nictune supports is known to have the call. */
static void share_between_threads(struct nt_doca_memory *memory)
{
#ifdef NT_HAS_DOCA_THREAD_SAFETY
	memory->needs_lock = doca_mmap_enable_thread_safety(memory->mmap) != DOCA_SUCCESS;
#else
	memory->needs_lock = true;
#endif
}

static doca_error_t map(struct nt_doca *doca, struct nt_doca_memory *memory, void *data, size_t len,
			bool for_export)
{
	uint32_t access = DOCA_ACCESS_FLAG_LOCAL_READ_WRITE |
			  (for_export ? DOCA_ACCESS_FLAG_PCI_READ_WRITE : 0);
	struct doca_mmap *mmap;
	doca_error_t result = doca_mmap_create(&mmap);

	if (result)
		return result;
	memory->mmap = mmap;
	share_between_threads(memory);
	result = doca_mmap_add_dev(mmap, doca->dev);
	if (!result)
		result = doca_mmap_set_permissions(mmap, access);
	if (!result)
		result = doca_mmap_set_memrange(mmap, data, len);
	return result ? result : doca_mmap_start(mmap);
}

static json_t *make_offer(struct nt_doca *doca, struct doca_mmap *mmap, size_t len)
{
	const void *descriptor;
	size_t descriptor_bytes;
	doca_error_t result = doca_mmap_export_pci(mmap, doca->dev, &descriptor, &descriptor_bytes);

	if (result) {
		note_refusal(doca, "export", len, result);
		return NULL;
	}

	size_t text_bytes = 2 * descriptor_bytes + 1;
	char *text = malloc(text_bytes);
	json_t *offer = NULL;

	if (text && OPENSSL_buf2hexstr_ex(text, text_bytes, NULL, descriptor, descriptor_bytes, 0))
		offer = json_string(text);
	free(text);
	return offer;
}

int nt_doca_attach(void *state, void *data, size_t len, json_t **offer, void **handle)
{
	struct nt_doca *doca = state;
	bool for_export = offer && doca->exports;

	/* Registering takes time, and counts against the memlock limit once more. */
	if (!for_export && doca->fabric->role != NT_SOC)
		return 0;

	struct nt_doca_memory *memory = new_memory(0);

	if (!memory)
		return -ENOMEM;

	doca_error_t result = map(doca, memory, data, len, for_export);

	if (result) {
		note_refusal(doca, "register", len, result);
		nt_doca_detach(doca, memory);
		return 0;
	}
	if (for_export)
		*offer = make_offer(doca, memory->mmap, len);
	*handle = memory;
	return 0;
}

static doca_error_t map_offer(struct nt_doca *doca, struct nt_doca_memory *memory, json_t *offer)
{
	size_t len = json_string_length(offer) / 2;
	struct doca_mmap *mmap;

	if (!len ||
	    !OPENSSL_hexstr2buf_ex(memory->descriptor, len, &len, json_string_value(offer), 0))
		return DOCA_ERROR_INVALID_VALUE;

	doca_error_t result =
		doca_mmap_create_from_export(NULL, memory->descriptor, len, doca->dev, &mmap);

	if (result)
		return result;
	memory->mmap = mmap;
	share_between_threads(memory);
	return DOCA_SUCCESS;
}

static bool holds(const struct doca_mmap *mmap, const struct nt_region *region)
{
	void *start;
	size_t len;

	if (doca_mmap_get_memrange(mmap, &start, &len))
		return false;

	uint64_t offset = region->address - (uintptr_t)start;

	return offset <= len && region->len <= len - offset;
}

int nt_doca_import(void *state, json_t *offer, const struct nt_region *region, void **handle)
{
	struct nt_doca *doca = state;

	if (!doca->limits[NT_OP_DMA_READ].max_bytes)
		return 0;

	struct nt_doca_memory *memory = new_memory(json_string_length(offer) / 2);

	if (!memory)
		return -ENOMEM;

	doca_error_t result = map_offer(doca, memory, offer);

	if (!result && !holds(memory->mmap, region))
		result = DOCA_ERROR_INVALID_VALUE;
	if (result) {
		note_refusal(doca, "import", region->len, result);
		nt_doca_detach(doca, memory);
	} else {
		*handle = memory;
	}
	return 0;
}
