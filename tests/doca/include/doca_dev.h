/* The test double's doca_dev.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_DEV_H
#define NICTUNE_DOUBLE_DEV_H

#include <doca_error.h>
#include <doca_types.h>

#define DOCA_DEVINFO_PCI_ADDR_SIZE 13

struct doca_dev;
struct doca_devinfo;

doca_error_t doca_devinfo_create_list(struct doca_devinfo ***, uint32_t *);
doca_error_t doca_devinfo_destroy_list(struct doca_devinfo **);
doca_error_t doca_devinfo_get_pci_addr_str(const struct doca_devinfo *, char *);
doca_error_t doca_devinfo_is_equal_pci_addr(const struct doca_devinfo *, const char *, uint8_t *);
doca_error_t doca_dev_open(struct doca_devinfo *, struct doca_dev **);
doca_error_t doca_dev_close(struct doca_dev *);

#endif
