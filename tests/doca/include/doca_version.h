/* The test double's doca_version.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_VERSION_H
#define NICTUNE_DOUBLE_VERSION_H

#define NT_DOCA_TEST_DOUBLE

const char *doca_version_runtime(void);

#endif
