// SPDX-License-Identifier: GPL-2.0-only
/* What a QP's two sides share: rings of WQEs, and the requests behind them. */
#include <linux/log2.h>
#include <linux/slab.h>

#include "belfry.h"

int belfry_alloc_work_ring(struct belfry_dev *dev,
			   struct belfry_work_ring *ring, u32 wqes,
			   u32 header_size, u32 max_sges)
{
	ring->wqe_size = belfry_wqe_size(header_size, max_sges);
	return belfry_alloc_buffer(dev, &ring->buffer, wqes * ring->wqe_size);
}

/* Headers and SGEs are made of whole slots, so none straddles the ring's end. */
static void write_slot(struct belfry_work_ring *ring, const void *slot)
{
	memcpy(ring->buffer.memory + (ring->position & (ring->buffer.size - 1)),
	       slot, BELFRY_SLOT);
	ring->position += BELFRY_SLOT;
}

static void write_sge(struct belfry_work_ring *ring, const struct ib_sge *sge)
{
	struct belfry_wqe_sge slot = {};

	belfry_wqe_sge_set_address(&slot, sge->addr);
	belfry_wqe_sge_set_key(&slot, sge->lkey);
	belfry_wqe_sge_set_length(&slot, sge->length);
	write_slot(ring, &slot);
}

void belfry_write_wqe(struct belfry_work_ring *ring, const void *header,
		      u32 header_size, const struct ib_sge *sges, u32 count)
{
	static const struct ib_sge dummy = { .addr = 1 }, padding;
	u32 i;

	for (i = 0; i < header_size; i += BELFRY_SLOT)
		write_slot(ring, header + i);
	for (i = 0; i < count; i++)
		write_sge(ring, &sges[i]);
	if (!count)
		write_sge(ring, &dummy);
	if (ring->position % BELFRY_UNIT)
		write_sge(ring, &padding);
}

int belfry_wq_init(struct belfry_wq *wq, struct belfry_qp *qp,
		   struct ib_cq *ibcq, u32 depth, u32 max_sges)
{
	u32 entries = roundup_pow_of_two(max(depth, 1U));

	wq->qp = qp;
	wq->cq = to_belfry_cq(ibcq);
	wq->depth = depth;
	wq->max_sges = max_sges;
	wq->mask = entries - 1;
	INIT_LIST_HEAD(&wq->cq_entry);
	spin_lock_init(&wq->lock);
	wq->requests = kvcalloc(entries, sizeof(*wq->requests), GFP_KERNEL);
	return wq->requests ? 0 : -ENOMEM;
}

void belfry_wq_free(struct belfry_dev *dev, struct belfry_wq *wq)
{
	belfry_free_buffer(dev, &wq->ring.buffer);
	kvfree(wq->requests);
}

void belfry_wq_open(struct belfry_wq *wq)
{
	spin_lock_irq(&wq->lock);
	if (wq->phase == BELFRY_WQ_CLOSED)
		wq->phase = BELFRY_WQ_RUNNING;
	spin_unlock_irq(&wq->lock);
}

/* Afterwards it rings no doorbell, and ignores its CQEs. */
void belfry_wq_reset(struct belfry_wq *wq)
{
	spin_lock_irq(&wq->lock);
	wq->phase = BELFRY_WQ_CLOSED;
	wq->ring.position = 0;
	wq->tail = 0;
	wq->finished = 0;
	wq->head = 0;
	spin_unlock_irq(&wq->lock);
}

/* Whether it can take a request with this many SGEs. */
int belfry_wq_check(const struct belfry_wq *wq, int sges)
{
	if (wq->phase == BELFRY_WQ_CLOSED || sges < 0 || sges > wq->max_sges)
		return -EINVAL;
	return wq->head - wq->tail < wq->depth ? 0 : -ENOMEM;
}

/* The oldest unfinished request takes the error, and the rest are flushed. */
void belfry_wq_fail(struct belfry_wq *wq, u32 vendor_error)
{
	wq->phase = BELFRY_WQ_FAILED;
	for (; wq->finished != wq->head; wq->finished++) {
		belfry_wq_at(wq, wq->finished)->vendor_error = vendor_error;
		vendor_error = BELFRY_VENDOR_ERROR_FLUSHED;
	}
}

/* Flushes a queue whose error CQE may never come. */
void belfry_wq_abandon(struct belfry_wq *wq)
{
	spin_lock_irq(&wq->lock);
	belfry_wq_fail(wq, BELFRY_VENDOR_ERROR_FLUSHED);
	spin_unlock_irq(&wq->lock);
	belfry_cq_announce(wq);
}

/*
 * Retires finished requests up to the first that has a completion, and returns
 * whether there was one. The caller holds the CQ's lock.
 */
bool belfry_wq_poll(struct belfry_wq *wq, struct ib_wc *wc)
{
	const struct belfry_request *request;
	bool found = false;

	spin_lock(&wq->lock);
	while (!found && wq->tail != wq->finished) {
		request = belfry_wq_at(wq, wq->tail++);
		found = request->signaled || request->vendor_error;
	}
	if (found)
		*wc = (struct ib_wc){
			.wr_id = request->wr_id,
			.status = belfry_wc_status(request->vendor_error,
						   request->opcode),
			.opcode = request->opcode,
			.vendor_err = request->vendor_error,
			.byte_len = request->length,
			.qp = &wq->qp->ibqp,
			.port_num = BELFRY_PORT,
		};
	spin_unlock(&wq->lock);
	return found;
}
