/* Records: the seal by which a reader detects a torn one, and the benchmark's keys and values. */
#ifndef RKVS_RECORD_H
#define RKVS_RECORD_H

#include <nictune/base.h>

#define RKVS_MIN_VALUE_BYTES 16
#define RKVS_MAX_VALUE_BYTES 4096

/* Starts each record of a store that takes updates, since a READ is not atomic against a write. */
struct rkvs_seal {
	uint64_t checksum; /* of the key, the version and the value */
	uint64_t version;  /* the number of updates so far */
};

/* `len` is that of the whole record, with its seal. */
void rkvs_seal(uint8_t *record, uint32_t len, uint64_t key, uint64_t version);
bool rkvs_is_sealed(const uint8_t *record, uint32_t len, uint64_t key);
void rkvs_break_seal(uint8_t *record);
uint64_t rkvs_version(const uint8_t *record);

/* By popularity, from 0 for the hottest. Each is different. */
uint64_t rkvs_sample_key(uint32_t rank);

/* A value starts with its stamp, which is 0 until an update. The rest follows from stamp and key.
 */
void rkvs_sample_value(uint8_t *value, uint32_t len, uint64_t key, uint64_t stamp);
bool rkvs_is_sample(const uint8_t *value, uint32_t len, uint64_t key, uint64_t stamp);
uint64_t rkvs_stamp(const uint8_t *value);

#endif
