#include <string.h>

#include <nictune/port.h>
#include <nictune/tuning.h>

enum kind {
	REAL,	   /* a double */
	LIMIT,	   /* a double, or null for a negative one */
	COUNT,	   /* a uint64_t */
	THRESHOLD, /* a uint64_t, or null for NT_NEVER */
};

struct setting {
	const char *name;
	enum kind kind;
	size_t offset;
	double fallback, min, max;
};

#define NEVER (-1)
#define AT(field) offsetof(struct nt_tuning, field)
#define DURATION(name, field, fallback)                                                            \
	{                                                                                          \
		name, REAL, AT(field), fallback, 0.001, 1e9                                        \
	}
#define SHARE(name, field, fallback)                                                               \
	{                                                                                          \
		"mix." name, REAL, AT(field), fallback, 0, 1                                       \
	}
#define DMA(op, code)                                                                              \
	{"chunk_bytes.soc-host." op, COUNT, AT(chunk_bytes[code]), 65536, 256, 4194304},           \
	{                                                                                          \
		"dma_min_bytes.soc-host." op, THRESHOLD, AT(device_min_bytes[code]), 4096, 0,      \
			1073741824                                                                 \
	}
#define ACCELERATOR(op, code, min_bytes)                                                           \
	{"accel." op ".batch", COUNT, AT(batch[code]), 32, 1, 128},                                \
	{                                                                                          \
		"accel." op ".min_bytes", THRESHOLD, AT(device_min_bytes[code]), min_bytes, 0,     \
			1073741824                                                                 \
	}
#define PRICE(op, code)                                                                            \
	DURATION("tenants." op ".request_us", request_us[code], 0.001),                            \
		DURATION("tenants." op ".kib_us", kib_us[code], 0.001)

/* models/settings.py gives each default's source, and a test holds the two tables equal. */
static const struct setting settings[] = {
	DURATION("scheduler.mean_thresh_us", mean_thresh_us, 11.15),
	DURATION("scheduler.tail_thresh_us", tail_thresh_us, 44.6),
	DURATION("scheduler.drr_quantum_us.64", drr_quantum_us[0], 0.7),
	DURATION("scheduler.drr_quantum_us.256", drr_quantum_us[1], 0.7),
	DURATION("scheduler.drr_quantum_us.1024", drr_quantum_us[2], 2.6),
	DURATION("scheduler.drr_quantum_us.1500", drr_quantum_us[3], 2.6),
	{"scheduler.hysteresis", REAL, AT(hysteresis), 0.2, 0, 1},
	{"scheduler.busy_share", REAL, AT(busy_share), 0.95, 0, 1},
	{"scheduler.mailbox_thresh", COUNT, AT(mailbox_thresh), 64, 1, 1024},
	{"watchdog.timeout_ms", COUNT, AT(watchdog_ms), 2000, 10, 3600000},
	{"port.burst", COUNT, AT(port_burst), 32, 1, NT_MAX_BURST},
	{"channel.batch", COUNT, AT(channel_batch), 32, 1, 128},
	{"chunk_bytes.client-soc.echo", COUNT, AT(frame_bytes), 1500, 64, NT_MAX_FRAME_BYTES},
	DMA("dma_read", NT_OP_DMA_READ),
	DMA("dma_write", NT_OP_DMA_WRITE),
	ACCELERATOR("aes_gcm", NT_OP_AES_GCM, 2048),
	ACCELERATOR("sha256", NT_OP_SHA256, 2048),
	ACCELERATOR("deflate", NT_OP_DEFLATE, 1024),
	ACCELERATOR("inflate", NT_OP_INFLATE, 1024),
	ACCELERATOR("regex", NT_OP_REGEX, 1024),
	{"doorbell_batch.client", COUNT, AT(doorbell_batch[NT_CLIENT]), 1, 1, 128},
	{"doorbell_batch.host", COUNT, AT(doorbell_batch[NT_HOST]), 1, 1, 128},
	{"doorbell_batch.soc", COUNT, AT(doorbell_batch[NT_SOC]), 1, 1, 128},
	{"rdma.depth", COUNT, AT(rdma_depth), 128, 1, NT_QUEUE_DEPTH},
	{"min_range_bytes.host", COUNT, AT(min_range_bytes[NT_HOST]), 49152, 64, 16777216},
	{"min_range_bytes.soc", COUNT, AT(min_range_bytes[NT_SOC]), 49152, 64, 16777216},
	{"rdma_min_bytes.soc-host.dma_read", THRESHOLD, AT(rdma_min_bytes[NT_OP_DMA_READ]), NEVER,
	 0, 1073741824},
	{"rdma_min_bytes.soc-host.dma_write", THRESHOLD, AT(rdma_min_bytes[NT_OP_DMA_WRITE]), NEVER,
	 0, 1073741824},
	SHARE("replicate.a1", replicate_mix[0], 1),
	SHARE("replicate.a2", replicate_mix[1], 0),
	SHARE("replicate.a3", replicate_mix[2], 0),
	SHARE("rkvs.a1", rkvs_mix[0], 1),
	SHARE("rkvs.a2", rkvs_mix[1], 0),
	SHARE("rkvs.a3", rkvs_mix[2], 0),
	SHARE("rkvs.a4", rkvs_mix[3], 0),
	SHARE("rkvs.a5", rkvs_mix[4], 0),
	{"budget_gbps.host-soc", LIMIT, AT(host_soc_budget_gbps), NEVER, 0, 1e6},
	PRICE("sha256", NT_OP_SHA256),
	PRICE("deflate", NT_OP_DEFLATE),
	PRICE("inflate", NT_OP_INFLATE),
	{"tenants.cache_way_bytes", THRESHOLD, AT(cache_way_bytes), NEVER, 0, 1073741824},
};

static bool is_whole(const struct setting *setting)
{
	return setting->kind == COUNT || setting->kind == THRESHOLD;
}

static void store(struct nt_tuning *tuning, const struct setting *setting, double value)
{
	void *field = (char *)tuning + setting->offset;

	if (!is_whole(setting))
		*(double *)field = value;
	else
		*(uint64_t *)field = value < 0 ? NT_NEVER : (uint64_t)value;
}

void nt_tuning_defaults(struct nt_tuning *tuning)
{
	*tuning = (struct nt_tuning){0};
	for (size_t i = 0; i < NT_COUNT(settings); i++)
		store(tuning, &settings[i], settings[i].fallback);
}

static int set(struct nt_tuning *tuning, const char *name, const json_t *value,
	       struct nt_error *error)
{
	const struct setting *setting = settings;
	double number = json_number_value(value);

	while (strcmp(setting->name, name) != 0)
		if (++setting == settings + NT_COUNT(settings))
			return nt_fail(error, -EINVAL, "there is no setting %s", name);
	if ((setting->kind == THRESHOLD || setting->kind == LIMIT) && json_is_null(value)) {
		store(tuning, setting, NEVER);
		return 0;
	}
	if (!json_is_number(value) || number < setting->min || number > setting->max ||
	    (is_whole(setting) && number != (double)(uint64_t)number))
		return nt_fail(error, -EINVAL, "%s must be a %snumber from %.10g to %.10g", name,
			       is_whole(setting) ? "whole " : "", setting->min, setting->max);
	store(tuning, setting, number);
	return 0;
}

/* With `key`, each value is that member of an object. */
static int set_all(struct nt_tuning *tuning, json_t *values, const char *key,
		   struct nt_error *error)
{
	struct nt_tuning changed = *tuning;
	const char *name;
	json_t *value;

	json_object_foreach (values, name, value) {
		int err = set(&changed, name, key ? json_object_get(value, key) : value, error);

		if (err)
			return err;
	}
	*tuning = changed;
	return 0;
}

int nt_tuning_apply(struct nt_tuning *tuning, json_t *values, struct nt_error *error)
{
	return set_all(tuning, values, NULL, error);
}

int nt_tuning_load(struct nt_tuning *tuning, const char *path, struct nt_error *error)
{
	json_error_t why;
	json_t *file = json_load_file(path, JSON_REJECT_DUPLICATES, &why);
	json_t *values = json_object_get(file, "settings");
	int err;

	if (!file)
		return nt_fail(error, -EINVAL, "%s: %s", path, why.text);
	if (json_integer_value(json_object_get(file, "format")) != NT_TUNING_FORMAT ||
	    !json_is_object(values))
		err = nt_fail(error, -EINVAL, "%s is not a tuning file of format %d", path,
			      NT_TUNING_FORMAT);
	else
		err = set_all(tuning, values, "value", error);
	json_decref(file);
	return err;
}

json_t *nt_tuning_describe(const struct nt_tuning *tuning)
{
	json_t *all = json_object();

	for (const struct setting *s = settings; s < settings + NT_COUNT(settings); s++) {
		const void *field = (const char *)tuning + s->offset;
		json_t *value;

		if (!is_whole(s))
			value = *(const double *)field < 0 ? json_null()
							   : json_real(*(const double *)field);
		else if (*(const uint64_t *)field == NT_NEVER)
			value = json_null();
		else
			value = json_integer(*(const json_int_t *)field);
		json_object_set_new(
			all, s->name,
			json_pack("{s:o, s:f, s:f}", "value", value, "min", s->min, "max", s->max));
	}
	return all;
}
