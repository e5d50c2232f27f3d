/* One writer's connection between two nodes. A note arrives after the writes that went before. */
#ifndef NICTUNE_REPLICATE_HOP_H
#define NICTUNE_REPLICATE_HOP_H

#include "../original.h"
#include "chain.h"
#include "line.h"

/*
 * Down the chain, it announces chunk `number`, or without bytes the end of the file. Up the chain,
 * only `number` counts: so many notes are through.
 */
struct note {
	uint64_t number;
	uint32_t plain_len, stored_len;
	uint32_t alternative;
	uint32_t has_blocks;	   /* the stored bytes are blocks, each behind its header */
	XXH128_canonical_t digest; /* at the end */
};

enum hop_kind {
	HOP_OFFLOAD,   /* from the host to the soc, and back for a greedy mix */
	HOP_FORWARDED, /* from the soc to the first backup */
	HOP_CHAIN,     /* to a backup from the one before, and to the first from the host */
	HOP_ANSWER,    /* from the last backup to the host */
};

struct hop_conf {
	enum hop_kind kind;
	unsigned writer;
	unsigned backup; /* to which a HOP_CHAIN leads */
	enum nt_role peer;
	bool accepts; /* at the end to which it leads */
};

struct hop {
	struct line line; /* step it to send; one that was never opened is idle */
	struct nt_conn *conn;
	struct note *outbox; /* by place in the line */
	struct nt_op receives[MAX_SLOTS];
};

/* `hop` is zeroed, and lasts as long as the run. Take the buffers of its transfers first. */
int hop_open(struct hop *hop, struct nt_run *run, const struct chain *chain, struct hop_conf conf);

/* Each needs room for one in the line. A write returns its ticket there. */
uint64_t hop_write(struct hop *hop, const void *data, uint32_t len, const struct nt_region *region,
		   uint64_t offset);
void hop_send(struct hop *hop, const struct note *note);

/* 1 with a note, whose fields are unchecked, or 0. */
int hop_receive(struct hop *hop, struct note *out);

#endif
