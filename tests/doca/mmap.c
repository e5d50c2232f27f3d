/* Memory maps, local and imported. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "objects.h"

#define PCI_ACCESS (DOCA_ACCESS_FLAG_PCI_READ_ONLY | DOCA_ACCESS_FLAG_PCI_READ_WRITE)

static const char configure_first[] = "an mmap is configured before it starts, and an import never";

doca_error_t doca_mmap_cap_is_export_pci_supported(const struct doca_devinfo *device,
						   uint8_t *supported)
{
	*supported = double_supports(device, NT_OP_DMA_READ) == DOCA_SUCCESS;
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_cap_is_create_from_export_pci_supported(const struct doca_devinfo *device,
							       uint8_t *supported)
{
	return doca_mmap_cap_is_export_pci_supported(device, supported);
}

doca_error_t doca_mmap_create(struct doca_mmap **out)
{
	*out = double_alloc(sizeof(**out));
	(*out)->range.pid = (uint64_t)getpid();
	(*out)->range.access = DOCA_ACCESS_FLAG_LOCAL_READ_WRITE;
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_add_dev(struct doca_mmap *mmap, struct doca_dev *dev)
{
	REQUIRE(!mmap->started, configure_first);
	REQUIRE(!mmap->dev, "the double's mmaps have one device");
	mmap->dev = dev;
	dev->user_count++;
	return DOCA_SUCCESS;
}

/* NVIDIA's storage application calls it on imports too. */
doca_error_t doca_mmap_enable_thread_safety(struct doca_mmap *mmap)
{
	REQUIRE((!mmap->started || mmap->imported) && !mmap->buf_count,
		"thread safety is enabled before an mmap is used");
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;
	mmap->thread_safe = true;
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_set_permissions(struct doca_mmap *mmap, uint32_t access)
{
	REQUIRE(!mmap->started, configure_first);
	REQUIRE((access & PCI_ACCESS) != PCI_ACCESS, "the two PCI permissions exclude each other");
	mmap->range.access = access;
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_set_memrange(struct doca_mmap *mmap, void *data, size_t len)
{
	REQUIRE(!mmap->started, configure_first);
	REQUIRE(!mmap->range.len, "an mmap has one range");
	mmap->range.address = (uintptr_t)data;
	mmap->range.len = len;
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_get_memrange(const struct doca_mmap *mmap, void **data, size_t *len)
{
	*data = double_pointer(mmap->range.address);
	*len = mmap->range.len;
	return *len ? DOCA_SUCCESS : DOCA_ERROR_BAD_STATE;
}

doca_error_t doca_mmap_start(struct doca_mmap *mmap)
{
	REQUIRE(!mmap->started, "an mmap starts once, and an import never");
	REQUIRE(mmap->dev && mmap->range.len, "an mmap needs a device and a range");
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;
	mmap->started = true;
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_export_pci(struct doca_mmap *mmap, const struct doca_dev *dev,
				  const void **descriptor, size_t *len)
{
	REQUIRE(mmap->started && !mmap->imported && mmap->dev == dev,
		"only a started, local mmap is exported, by its own device");
	REQUIRE(mmap->range.access & PCI_ACCESS, "an export needs a PCI permission");
	if (double_supports(&dev->info, NT_OP_DMA_READ))
		return DOCA_ERROR_NOT_SUPPORTED;
	if (double_fails(__func__) || !double_publish(&mmap->range))
		return DOCA_ERROR_DRIVER;
	*descriptor = &mmap->range;
	*len = sizeof(mmap->range);
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_create_from_export(const union doca_data *user, const void *descriptor,
					  size_t len, struct doca_dev *dev, struct doca_mmap **out)
{
	struct double_range range;

	if (double_supports(&dev->info, NT_OP_DMA_READ))
		return DOCA_ERROR_NOT_SUPPORTED;
	if (len != sizeof(range))
		return DOCA_ERROR_INVALID_VALUE;
	memcpy(&range, descriptor, len);
	if (double_fails(__func__) || !double_is_published(&range))
		return DOCA_ERROR_DRIVER;
	*out = double_alloc(sizeof(**out));
	**out = (struct doca_mmap){dev, range, .started = true, .imported = true};
	dev->user_count++;
	return DOCA_SUCCESS;
}

doca_error_t doca_mmap_destroy(struct doca_mmap *mmap)
{
	REQUIRE(!mmap->buf_count, "an mmap must outlive its buffers");
	if (!mmap->imported)
		double_withdraw(&mmap->range);
	if (mmap->dev)
		mmap->dev->user_count--;
	free(mmap);
	return DOCA_SUCCESS;
}
