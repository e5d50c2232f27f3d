/* DMA queues on dmadev. */
#include <stdlib.h>
#include <string.h>

#include <rte_dmadev.h>

#include "dpdk.h"

/* A region is mapped into the process but not registered, so the device must share its addresses.
 */
#define NEEDED (RTE_DMA_CAPA_MEM_TO_MEM | RTE_DMA_CAPA_OPS_COPY | RTE_DMA_CAPA_SVA)

struct dma_queue {
	struct nt_queue queue;
	struct nt_fabric *fabric;
	bool *taken;
	int16_t id;
	struct nt_op_ring ring;
};

static int enqueue_gathered(int16_t id, const struct nt_op *op, rte_iova_t local, rte_iova_t remote)
{
	struct rte_dma_sge whole = {remote, op->len}, pieces[NT_MAX_GATHER];
	uint16_t count = (uint16_t)op->pieces;

	for (uint16_t i = 0; i < count; i++)
		pieces[i] =
			(struct rte_dma_sge){local + (rte_iova_t)i * op->stride, op->len / count};
	if (op->code == NT_OP_DMA_READ)
		return rte_dma_copy_sg(id, 0, &whole, pieces, 1, count, 0);
	return rte_dma_copy_sg(id, 0, pieces, &whole, count, 1, 0);
}

static int dma_enqueue(struct nt_queue *queue, struct nt_op *op)
{
	struct dma_queue *dma = (struct dma_queue *)queue;
	bool reads = op->code == NT_OP_DMA_READ;
	rte_iova_t local = (uintptr_t)(reads ? op->dst : op->src);
	rte_iova_t remote = (uintptr_t)op->region->base + op->offset;
	int index;

	if (nt_op_ring_full(&dma->ring))
		return -EAGAIN;
	if (op->pieces > 1)
		index = enqueue_gathered(dma->id, op, local, remote);
	else
		index = rte_dma_copy(dma->id, 0, reads ? remote : local, reads ? local : remote,
				     op->len, 0);
	if (index < 0)
		return index == -ENOSPC ? -EAGAIN : -EINVAL;
	op->status = 0;
	op->produced = op->len;
	nt_op_ring_push(&dma->ring, op);
	return 0;
}

static void dma_submit(struct nt_queue *queue)
{
	rte_dma_submit(((struct dma_queue *)queue)->id, 0);
}

static unsigned dma_poll(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct dma_queue *dma = (struct dma_queue *)queue;
	enum rte_dma_status_code status;
	bool next_failed = false;
	uint16_t last;
	unsigned count = rte_dma_completed(dma->id, 0, (uint16_t)NT_MIN(max, NT_QUEUE_DEPTH), &last,
					   &next_failed);

	nt_op_ring_pop(&dma->ring, done, count);
	if (next_failed && count < max && rte_dma_completed_status(dma->id, 0, 1, &last, &status)) {
		nt_op_ring_pop(&dma->ring, done + count, 1);
		done[count++]->status = status == RTE_DMA_STATUS_SUCCESSFUL ? 0 : -EIO;
	}
	return count;
}

static void dma_close(struct nt_queue *queue)
{
	struct dma_queue *dma = (struct dma_queue *)queue;

	if (!nt_dpdk_drain(dma->fabric, queue, &dma->ring))
		return;
	rte_dma_stop(dma->id);
	*dma->taken = false;
	free(dma);
}

/* Started only while in use: a software device's thread takes CPU time even when idle. */
static int start_device(int16_t id, const struct rte_dma_info *info)
{
	const struct rte_dma_vchan_conf channel = {
		.direction = RTE_DMA_DIR_MEM_TO_MEM,
		.nb_desc = NT_MIN(NT_MAX(2 * NT_QUEUE_DEPTH, info->min_desc), info->max_desc),
	};

	if (rte_dma_configure(id, &(struct rte_dma_conf){.nb_vchans = 1}) ||
	    rte_dma_vchan_setup(id, 0, &channel) || rte_dma_start(id))
		return -EIO;
	return 0;
}

static int find_device(const struct nt_dpdk *dpdk, struct rte_dma_info *info)
{
	int16_t id;

	RTE_DMA_FOREACH_DEV (id)
		if (id < NT_DPDK_MAX_DEVICES && !dpdk->dma_taken[id] &&
		    rte_dma_info_get(id, info) == 0 && (info->dev_capa & NEEDED) == NEEDED)
			return id;
	return -ENODEV;
}

int nt_dmadev_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		   struct nt_queue **out)
{
	struct rte_dma_info info;
	int id = find_device(nt_dpdk_of(fabric), &info);

	if (id < 0)
		return id;

	struct dma_queue *dma = calloc(1, sizeof(*dma));
	int err = dma ? start_device((int16_t)id, &info) : -ENOMEM;

	if (err) {
		free(dma);
		return err;
	}

	bool gathers = info.dev_capa & RTE_DMA_CAPA_OPS_COPY_SG;

	dma->queue =
		(struct nt_queue){dma_enqueue,
				  dma_submit,
				  dma_poll,
				  dma_close,
				  .driver = info.dev_name,
				  .max_pieces = gathers ? NT_MIN(info.max_sges, NT_MAX_GATHER) : 1};
	dma->fabric = fabric;
	dma->id = (int16_t)id;
	dma->taken = &nt_dpdk_of(fabric)->dma_taken[id];
	*dma->taken = true;
	*out = &dma->queue;
	return 0;
}
