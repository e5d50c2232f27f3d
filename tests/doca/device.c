/* The cards. Their engines are as NVIDIA documents them, and their limits are made up. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "objects.h"

#define BOTH_CARDS (1U << NT_OP_DMA_READ | 1U << NT_OP_INFLATE)

static const struct double_card plain_nic = {.profile = "no-dma"};
static const struct double_card bluefield2 = {
	"bluefield2", BOTH_CARDS | 1U << NT_OP_DEFLATE | 1U << NT_OP_SHA256, .dma_pieces = 8};
static const struct double_card bluefield3 = {"bluefield3", BOTH_CARDS | 1U << NT_OP_AES_GCM,
					      .dma_pieces = 64};

struct list {
	struct doca_devinfo *pointers[2], devices[2];
};

static const struct double_card *card_of(const char *profile)
{
	const struct double_card *cards[] = {&bluefield2, &bluefield3, &plain_nic};

	for (size_t i = 0; i < NT_COUNT(cards); i++)
		if (!profile || strcmp(profile, cards[i]->profile) == 0)
			return cards[i];
	if (strcmp(profile, "none") != 0)
		double_violate("NICTUNE_DOCA_PROFILE names no profile");
	return NULL;
}

doca_error_t doca_devinfo_create_list(struct doca_devinfo ***devices, uint32_t *count)
{
	doca_double_reset();
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;

	const struct double_card *card = card_of(getenv("NICTUNE_DOCA_PROFILE"));
	struct list *list = double_alloc(sizeof(*list));

	*list = (struct list){{&list->devices[0], &list->devices[1]},
			      {{&plain_nic, "0000:01:00.0"}, {card, DOCA_DOUBLE_PCI}}};
	*devices = list->pointers;
	*count = card ? NT_COUNT(list->devices) : 0;
	return DOCA_SUCCESS;
}

doca_error_t doca_devinfo_destroy_list(struct doca_devinfo **devices)
{
	free(devices);
	return DOCA_SUCCESS;
}

doca_error_t doca_devinfo_get_pci_addr_str(const struct doca_devinfo *device, char *pci)
{
	snprintf(pci, DOCA_DEVINFO_PCI_ADDR_SIZE, "%s", device->pci);
	return DOCA_SUCCESS;
}

/* The domain may be left out. */
doca_error_t doca_devinfo_is_equal_pci_addr(const struct doca_devinfo *device, const char *pci,
					    uint8_t *equal)
{
	*equal = strcmp(pci, device->pci) == 0 || strcmp(pci, device->pci + strlen("0000:")) == 0;
	return DOCA_SUCCESS;
}

doca_error_t double_supports(const struct doca_devinfo *device, enum nt_opcode code)
{
	return device->card->engines >> code & 1 ? DOCA_SUCCESS : DOCA_ERROR_NOT_SUPPORTED;
}

doca_error_t doca_dev_open(struct doca_devinfo *device, struct doca_dev **out)
{
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;
	*out = double_alloc(sizeof(**out));
	(*out)->info = *device;
	return DOCA_SUCCESS;
}

doca_error_t doca_dev_close(struct doca_dev *dev)
{
	REQUIRE(!dev->user_count, "a device must outlive its mmaps and contexts");
	free(dev);
	return DOCA_SUCCESS;
}
