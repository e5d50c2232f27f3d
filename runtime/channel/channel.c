#include <isa-l/crc.h>
#include <rte_hash_crc.h>

#include "ring.h"

uint32_t nt_frame_checksum(const uint8_t *body, uint32_t body_bytes, uint64_t sequence)
{
	/* ISA-L runs three of the CPU's CRC instructions side by side, and DPDK one. */
	return crc32_iscsi((uint8_t *)body, (int)body_bytes,
			   rte_hash_crc_8byte(sequence, ~body_bytes));
}

static size_t direction_bytes(uint32_t ring_bytes)
{
	return (size_t)ring_bytes + ring_bytes / 4 + HEAD_SLOT_BYTES;
}

size_t nt_channel_region_bytes(uint32_t ring_bytes)
{
	return 2 * direction_bytes(ring_bytes);
}

static void place(const struct nt_channel *channel, bool to_host, struct direction *at)
{
	size_t len = direction_bytes(channel->conf.ring_bytes);
	uint8_t *base = channel->copy ? channel->copy : channel->conf.region->base;

	at->ring_offset = to_host ? len : 0;
	at->head_offset = at->ring_offset + len - HEAD_SLOT_BYTES;
	at->ring = base + at->ring_offset;
	at->head = (struct head *)(base + at->head_offset);
}

int nt_channel_open(struct nt_fabric *fabric, const struct nt_channel_conf *conf,
		    struct nt_channel **out)
{
	size_t region_bytes = nt_channel_region_bytes(conf->ring_bytes);
	bool on_soc = conf->dma;

	if (conf->ring_bytes < NT_KIB || conf->ring_bytes & (conf->ring_bytes - 1) ||
	    conf->region->len != region_bytes)
		return nt_fail(&fabric->error, -EINVAL,
			       "a channel's ring must be a power of two that matches its region");

	struct nt_channel *channel = nt_memory_alloc(fabric, NT_MEMORY_PLAIN, sizeof(*channel));

	if (!channel)
		return -ENOMEM;
	channel->fabric = fabric;
	channel->conf = *conf;
	channel->copy = on_soc ? nt_memory_alloc(fabric, NT_MEMORY_DEVICE, region_bytes) : NULL;
	if (on_soc && !channel->copy) {
		nt_channel_close(channel);
		return -ENOMEM;
	}
	place(channel, on_soc, &channel->writer.at);
	place(channel, !on_soc, &channel->reader.at);

	/* A frame is one DMA: the soc writes its own frames, and reads the host's. */
	uint64_t chunk_bytes = conf->tuning->chunk_bytes[on_soc ? NT_OP_DMA_WRITE : NT_OP_DMA_READ];

	channel->writer.max_frame_bytes = (uint32_t)NT_MIN(chunk_bytes, conf->ring_bytes / 4) /
					  FRAME_ALIGN_BYTES * FRAME_ALIGN_BYTES;
	*out = channel;
	return 0;
}

int nt_channel_step(struct nt_channel *channel)
{
	int err = nt_writer_step(channel);

	if (!err)
		err = nt_reader_step(channel);
	return err ? nt_fail(&channel->fabric->error, err, "a DMA of the host-soc channel failed")
		   : NT_IDLE;
}

const struct nt_channel_stats *nt_channel_stats(const struct nt_channel *channel)
{
	return &channel->stats;
}

void nt_channel_close(struct nt_channel *channel)
{
	nt_memory_free(channel->fabric, NT_MEMORY_DEVICE, channel->copy, channel->conf.region->len);
	nt_memory_free(channel->fabric, NT_MEMORY_PLAIN, channel, sizeof(*channel));
}
