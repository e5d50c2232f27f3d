#include <stdio.h>
#include <string.h>

#include "card.h"

#define MAX_VALUE 1e12
#define MIN_POSITIVE 1e-3
#define USUAL_CACHE_WAYS 16
#define USUAL_CACHE_LINE_BYTES 64

struct reader {
	struct nt_error *error;
	json_t *part;
	const char *name;
	bool failed;
};

static bool enter(struct reader *reader, json_t *parent, const char *name)
{
	reader->part = json_object_get(parent, name);
	reader->name = name;
	return !json_is_null(reader->part);
}

static double at_least(struct reader *reader, const char *key, double min)
{
	json_t *value = json_object_get(reader->part, key);
	double number = json_is_boolean(value) ? json_is_true(value) : json_number_value(value);

	if ((json_is_number(value) || json_is_boolean(value)) && number >= min &&
	    number <= MAX_VALUE)
		return number;
	nt_error_set(reader->error, "the card's %s.%s is absent or out of range", reader->name,
		     key);
	reader->failed = true;
	return 1;
}

/* Each reads the member of its own name. */
#define ANY(owner, field) ((owner).field = at_least(reader, #field, 0))
#define POSITIVE(owner, field) ((owner).field = at_least(reader, #field, MIN_POSITIVE))
#define WHOLE(owner, field) ((owner).field = at_least(reader, #field, 1))
#define OPTIONAL(owner, field)                                                                     \
	(json_is_number(json_object_get(reader->part, #field)) ? POSITIVE(owner, field) : 0)

static void read_collapse(struct reader *reader, struct sim_collapse *out)
{
	if (json_is_null(json_object_get(reader->part, "collapse_bytes")))
		return;
	out->bytes = at_least(reader, "collapse_bytes", 1);
	out->share = at_least(reader, "collapsed_share", MIN_POSITIVE);
}

static void read_dram(struct reader *reader, struct sim_dram *dram)
{
	POSITIVE(*dram, read_mops);
	POSITIVE(*dram, write_mops);
	POSITIVE(*dram, bank_read_mops);
	POSITIVE(*dram, bank_write_mops);
	WHOLE(*dram, row_bytes);
	WHOLE(*dram, banks);
	dram->banks = NT_MIN(dram->banks, SIM_MAX_BANKS);
	if (!json_is_number(json_object_get(reader->part, "group_banks")))
		return;
	WHOLE(*dram, group_banks);
	POSITIVE(*dram, group_read_mops);
	POSITIVE(*dram, group_write_mops);
}

static void read_side(struct reader *reader, struct sim_side *side)
{
	char key[32];

	WHOLE(*side, cores);
	POSITIVE(*side, poll_ns);
	ANY(*side, post_ns);
	ANY(*side, mmio_ns);
	ANY(*side, receive_ns);
	OPTIONAL(*side, receive_gbps);
	POSITIVE(*side, post_mops);
	ANY(*side, instruction_ns);
	POSITIVE(*side, copy_gbps);
	POSITIVE(*side, hash_gbps);
	ANY(*side, memory_ns);
	for (int code = NT_OP_AES_GCM; code <= NT_OP_REGEX; code++) {
		snprintf(key, sizeof(key), "%s_gbps", nt_opcode_name(code));
		side->engine_gbps[code] = at_least(reader, key, MIN_POSITIVE);
	}
	/* A card that does not say takes as long as for the two nearest that it has. */
	side->engine_gbps[NT_OP_AES_CTR_SHA1] =
		json_is_number(json_object_get(reader->part, "aes_ctr_sha1_gbps"))
			? at_least(reader, "aes_ctr_sha1_gbps", MIN_POSITIVE)
			: 1 / (1 / side->engine_gbps[NT_OP_AES_GCM] +
			       1 / side->engine_gbps[NT_OP_SHA256]);
	for (int level = 0; level < SIM_CACHE_LEVELS; level++) {
		snprintf(key, sizeof(key), "l%d_bytes", level + 1);
		side->cache_bytes[level] = at_least(reader, key, 0);
		snprintf(key, sizeof(key), "l%d_ns", level + 1);
		side->cache_ns[level] = at_least(reader, key, 0);
	}
	side->cache_ways = USUAL_CACHE_WAYS;
	side->cache_line_bytes = USUAL_CACHE_LINE_BYTES;
	OPTIONAL(*side, cache_ways);
	OPTIONAL(*side, cache_line_bytes);
	side->ddio = at_least(reader, "ddio", 0);
	if (side->ddio == 0) {
		struct reader inner = *reader;

		enter(&inner, reader->part, "dram");
		read_dram(&inner, &side->dram);
		reader->failed = inner.failed;
	}
}

static void read_links(struct reader *reader, json_t *file, struct sim_card *card)
{
	enter(reader, file, "network");
	POSITIVE(card->network, gbps);
	ANY(card->network, latency_ns);
	WHOLE(card->network, mtu_bytes);
	ANY(card->network, header_bytes);
	enter(reader, file, "nic");
	POSITIVE(card->nic, mops);
	ANY(card->nic, latency_ns);
	WHOLE(card->nic, outstanding_reads);
	WHOLE(card->nic, dma_tags);
	ANY(card->nic, inline_bytes);
	WHOLE(card->nic, max_message_bytes);
	enter(reader, file, "pcie");
	POSITIVE(card->pcie, gbps);
	POSITIVE(card->pcie, efficiency);
	ANY(card->pcie, header_bytes);
	ANY(card->pcie, latency_ns);
	ANY(card->pcie, switch_ns);
	WHOLE(card->pcie, host_mtu);
	WHOLE(card->pcie, soc_mtu);
	ANY(card->pcie, counters);
}

static void read_nodes(struct reader *reader, json_t *file, struct sim_card *card)
{
	enter(reader, file, "host");
	read_side(reader, &card->sides[NT_HOST]);
	enter(reader, file, "clients");
	read_side(reader, &card->sides[NT_CLIENT]);
	POSITIVE(card->clients, gbps);
	POSITIVE(card->clients, pcie_gbps);
	WHOLE(card->clients, pcie_mtu);
	if (!enter(reader, file, "soc"))
		return;
	read_side(reader, &card->sides[NT_SOC]);
	ANY(card->soc, on_path);
	ANY(card->soc, link_ns);
	ANY(card->soc, doorbell_waits);
	read_collapse(reader, &card->soc.collapse);
}

static void read_engines(struct reader *reader, json_t *file, struct sim_card *card)
{
	if (enter(reader, file, "dma")) {
		POSITIVE(card->dma, gbps);
		OPTIONAL(card->dma, read_gbps);
		ANY(card->dma, op_ns);
		ANY(card->dma, latency_ns);
		WHOLE(card->dma, max_bytes);
		WHOLE(card->dma, max_pieces);
		read_collapse(reader, &card->dma.collapse);
	}
	for (int code = NT_OP_AES_GCM; code <= NT_OP_AES_CTR_SHA1; code++) {
		if (!enter(reader, json_object_get(file, "accelerators"), nt_opcode_name(code)) ||
		    (code == NT_OP_AES_CTR_SHA1 && !reader->part))
			continue;
		POSITIVE(card->accelerators[code], gbps);
		ANY(card->accelerators[code], op_ns);
		ANY(card->accelerators[code], batch_ns);
		ANY(card->accelerators[code], latency_ns);
	}
}

int sim_card_read(json_t *file, struct nt_error *error, struct sim_card *out)
{
	struct reader reader = {error, file, "file", false};

	memset(out, 0, sizeof(*out));
	out->noise = at_least(&reader, "noise", 0);
	read_links(&reader, file, out);
	read_nodes(&reader, file, out);
	read_engines(&reader, file, out);
	return reader.failed ? -EINVAL : 0;
}
