/* The test double's doca_error.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_ERROR_H
#define NICTUNE_DOUBLE_ERROR_H

/* Only success has the value that it has in DOCA. */
typedef enum doca_error {
	DOCA_SUCCESS,
	DOCA_ERROR_BAD_STATE,
	DOCA_ERROR_DRIVER,
	DOCA_ERROR_INVALID_VALUE,
	DOCA_ERROR_IN_PROGRESS,
	DOCA_ERROR_IO_FAILED,
	DOCA_ERROR_NOT_PERMITTED,
	DOCA_ERROR_NOT_SUPPORTED,
	DOCA_ERROR_NO_MEMORY,
	DOCA_ERROR_TIME_OUT
} doca_error_t;

const char *doca_error_get_descr(doca_error_t);

#endif
