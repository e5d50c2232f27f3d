/* Memory and regions, kept registered with the node's providers. */
#include <stdio.h>

#include "provider.h"

static void detach_all(struct nt_fabric *fabric, void *handles[NT_PROVIDERS])
{
	const struct nt_providers *all = fabric->providers;

	for (int id = 0; id < NT_PROVIDERS; id++) {
		if (handles[id] && all->open[id])
			all->open[id]->detach(all->states[id], handles[id]);
		handles[id] = NULL;
	}
}

/* `offers`, if given, gets each provider's. */
static int attach(struct nt_fabric *fabric, void *data, size_t len, json_t *offers)
{
	struct nt_providers *all = fabric->providers;
	struct nt_attachment added = {.data = data, .len = len};
	bool wanted = false;
	int err = 0;

	for (int id = 0; !err && id < NT_PROVIDERS; id++) {
		json_t *offer = NULL;

		if (!all->open[id])
			continue;
		wanted = true;
		if (all->attachment_count == NT_MAX_ATTACHMENTS)
			return nt_fail(&fabric->error, -ENOSPC,
				       "a node registers at most %d blocks of memory",
				       NT_MAX_ATTACHMENTS);
		err = all->open[id]->attach(all->states[id], data, len, offers ? &offer : NULL,
					    &added.handles[id]);
		if (offer)
			json_object_set_new(offers, nt_provider_name(id), offer);
	}
	if (err)
		detach_all(fabric, added.handles);
	else if (wanted)
		all->attachments[all->attachment_count++] = added;
	return err;
}

static void detach(struct nt_fabric *fabric, const void *data)
{
	struct nt_providers *all = fabric->providers;

	for (unsigned i = all->attachment_count; i-- > 0;) {
		if (all->attachments[i].data != data)
			continue;
		detach_all(fabric, all->attachments[i].handles);
		all->attachments[i] = all->attachments[--all->attachment_count];
		return;
	}
}

void *nt_provider_handle(const struct nt_fabric *fabric, enum nt_provider_id id, const void *data,
			 size_t len, unsigned *hint)
{
	const struct nt_providers *all = fabric->providers;

	for (unsigned tried = 0; tried < all->attachment_count; tried++, ++*hint) {
		if (*hint >= all->attachment_count)
			*hint = 0;

		const struct nt_attachment *one = &all->attachments[*hint];
		uintptr_t offset = (uintptr_t)data - (uintptr_t)one->data;

		if (offset < one->len && len <= one->len - offset)
			return one->handles[id];
	}
	return NULL;
}

static void *allocate(struct nt_fabric *fabric, enum nt_memory_kind kind, size_t len)
{
	void *data = fabric->backend->allocators[kind]->alloc(len);

	if (!data)
		nt_error_set(&fabric->error, "cannot allocate %zu bytes%s", len,
			     kind == NT_MEMORY_DEVICE ? " of DPDK's memory" : "");
	return data;
}

static bool is_for_cores(enum nt_memory_kind kind)
{
	return kind == NT_MEMORY_PLAIN || kind == NT_MEMORY_SPARSE;
}

void *nt_memory_alloc(struct nt_fabric *fabric, enum nt_memory_kind kind, size_t len)
{
	void *data = allocate(fabric, kind, len);

	if (!data || is_for_cores(kind) || attach(fabric, data, len, NULL) == 0)
		return data;
	fabric->backend->allocators[kind]->free(data, len);
	return NULL;
}

void nt_memory_free(struct nt_fabric *fabric, enum nt_memory_kind kind, void *data, size_t len)
{
	if (!data)
		return;
	if (!is_for_cores(kind))
		detach(fabric, data);
	fabric->backend->allocators[kind]->free(data, len);
}

const char *nt_region_offer_name(char text[NT_OFFER_NAME_BYTES], const char *name)
{
	snprintf(text, NT_OFFER_NAME_BYTES, "region %s", name);
	return text;
}

int nt_region_export(struct nt_fabric *fabric, const char *name, size_t len, struct nt_region *out)
{
	char text[NT_OFFER_NAME_BYTES];
	int err = 0;

	*out = (struct nt_region){.len = len};
	if (fabric->shares_memory)
		err = fabric->backend->regions->open(fabric, name, len, true, out);
	else if (!(out->base = allocate(fabric, NT_MEMORY_NETWORK, len)))
		err = -ENOMEM;
	if (err)
		return err;

	json_t *offer = json_pack("{s:I, s:I}", "address", (json_int_t)(uintptr_t)out->base, "len",
				  (json_int_t)len);

	nt_offer(fabric, nt_region_offer_name(text, name), offer);
	err = attach(fabric, out->base, len, offer);
	if (err)
		nt_region_close(fabric, out);
	return err;
}

bool nt_region_is_offered(const struct nt_fabric *fabric, const char *name)
{
	char text[NT_OFFER_NAME_BYTES];

	return nt_offered(fabric, nt_region_offer_name(text, name));
}

static int import_all(struct nt_fabric *fabric, json_t *offer, struct nt_region *region)
{
	const struct nt_providers *all = fabric->providers;
	int err = 0;

	for (int id = 0; !err && id < NT_PROVIDERS; id++) {
		json_t *own = json_object_get(offer, nt_provider_name(id));

		if (own && all->open[id])
			err = all->open[id]->import(all->states[id], own, region,
						    &region->handles[id]);
	}
	return err;
}

int nt_region_import(struct nt_fabric *fabric, const char *name, size_t len, struct nt_region *out)
{
	char text[NT_OFFER_NAME_BYTES];
	json_t *offer = nt_offered(fabric, nt_region_offer_name(text, name));
	json_int_t address = 0, offered_len = 0;

	*out = (struct nt_region){.len = len};
	if (json_unpack(offer, "{s:I, s:I}", "address", &address, "len", &offered_len) ||
	    (uint64_t)offered_len != len)
		return nt_fail(&fabric->error, -EINVAL, "no peer offers %zu bytes as the region %s",
			       len, name);

	int err = fabric->shares_memory
			  ? fabric->backend->regions->open(fabric, name, len, false, out)
			  : 0;

	out->address = (uint64_t)address;
	if (!err)
		err = import_all(fabric, offer, out);
	if (err)
		nt_region_close(fabric, out);
	return err;
}

void nt_region_close(struct nt_fabric *fabric, struct nt_region *region)
{
	detach_all(fabric, region->handles);
	if (region->base && fabric->shares_memory) {
		detach(fabric, region->base);
		fabric->backend->regions->close(region);
	} else {
		nt_memory_free(fabric, NT_MEMORY_NETWORK, region->base, region->len);
	}
	region->base = NULL;
}
