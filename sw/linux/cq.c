// SPDX-License-Identifier: GPL-2.0-only
/*
 * Completion queues. One CQE may finish many requests, as an error does, so a
 * poll first reports what its work queues have finished, and then reads on.
 */
#include <linux/interrupt.h>

#include "belfry.h"

static struct belfry_cqe *slot_of(struct belfry_cq *cq, u32 index)
{
	struct belfry_cqe *ring = cq->ring.memory;

	return &ring[index & (cq->slots - 1)];
}

static bool is_written(struct belfry_cq *cq, u32 index)
{
	if (belfry_cqe_owner(slot_of(cq, index)) !=
	    belfry_lap(index, cq->slots))
		return false;
	dma_rmb();
	return true;
}

static u32 qp_index_of(const struct belfry_cqe *cqe)
{
	return FIELD_GET(BELFRY_QUEUE_ID_INDEX, belfry_cqe_queue_id(cqe));
}

static bool is_send_side(const struct belfry_cqe *cqe)
{
	u32 kind = FIELD_GET(BELFRY_QUEUE_ID_KIND, belfry_cqe_queue_id(cqe));

	return belfry_cqe_is_sq(cqe) || kind == BELFRY_RQ_KIND_SCATTER;
}

/* The ring's spare half takes the CQEs that are read but not yet reported. */
static void report_consumer(struct belfry_cq *cq)
{
	u32 index = belfry_doorbell_index(cq->consumer, cq->slots);

	if (cq->consumer - cq->reported < cq->slots / 8)
		return;
	cq->reported = cq->consumer;
	belfry_write(cq->eq->dev, BELFRY_REG_DOORBELL_CQ_CONSUMER,
		     FIELD_PREP(BELFRY_DOORBELL_CQ_CONSUMER_ID, cq->id) |
			     FIELD_PREP(BELFRY_DOORBELL_CQ_CONSUMER_INDEX,
					index));
}

static void list_finished(struct belfry_wq *wq)
{
	if (list_empty(&wq->cq_entry))
		list_add_tail(&wq->cq_entry, &wq->cq->finished);
}

/* Returns whether it has filled @wc. */
static bool dispatch(struct belfry_cq *cq, const struct belfry_cqe *cqe,
		     struct ib_wc *wc)
{
	struct belfry_qp *qp = xa_load(&cq->eq->dev->qps, qp_index_of(cqe));

	if (WARN_ON_ONCE(!qp))
		return false;
	if (is_send_side(cqe)) {
		belfry_handle_send_cqe(qp, cqe);
		list_finished(&qp->sq);
		return false;
	}
	if (belfry_handle_receive_cqe(qp, cqe, wc))
		return true;
	list_finished(&qp->rq);
	return false;
}

int belfry_poll_cq(struct ib_cq *ibcq, int entries, struct ib_wc *wc)
{
	struct belfry_cq *cq = to_belfry_cq(ibcq);
	struct belfry_wq *wq;
	unsigned long flags;
	int count = 0;

	spin_lock_irqsave(&cq->lock, flags);
	while (count < entries) {
		wq = list_first_entry_or_null(&cq->finished, struct belfry_wq,
					      cq_entry);
		if (!wq) {
			if (!is_written(cq, cq->consumer))
				break;
			count += dispatch(cq, slot_of(cq, cq->consumer++),
					  &wc[count]);
		} else if (belfry_wq_poll(wq, &wc[count])) {
			count++;
		} else {
			list_del_init(&wq->cq_entry);
		}
	}
	report_consumer(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	return count;
}

int belfry_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	bool solicited = (notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct belfry_cq *cq = to_belfry_cq(ibcq);
	unsigned long flags;
	bool missed;
	u32 index;

	spin_lock_irqsave(&cq->lock, flags);
	atomic_set(&cq->armed, true);
	index = belfry_doorbell_index(cq->consumer, cq->slots);
	belfry_write(cq->eq->dev, BELFRY_REG_DOORBELL_CQ,
		     FIELD_PREP(BELFRY_DOORBELL_CQ_ID, cq->id) |
			     FIELD_PREP(BELFRY_DOORBELL_CQ_SOLICITED_ONLY,
					solicited) |
			     FIELD_PREP(BELFRY_DOORBELL_CQ_INDEX, index) |
			     BELFRY_DOORBELL_CQ_ARM);
	missed = !list_empty(&cq->finished) || is_written(cq, cq->consumer);
	spin_unlock_irqrestore(&cq->lock, flags);
	return missed && notify & IB_CQ_REPORT_MISSED_EVENTS;
}

/* Calls the handler once for each arming, whether the NIC or a flush asks. */
void belfry_cq_notify(struct belfry_cq *cq)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->eq->lock, flags);
	if (atomic_xchg(&cq->armed, false) && cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	spin_unlock_irqrestore(&cq->eq->lock, flags);
}

static void notify_work(struct work_struct *work)
{
	/* The handler may raise a soft interrupt, which then runs at once. */
	local_bh_disable();
	belfry_cq_notify(container_of(work, struct belfry_cq, notify_work));
	local_bh_enable();
}

/*
 * For requests that the driver has flushed. Their poster may hold a lock that
 * the handler takes, so the handler runs from a work item.
 */
void belfry_cq_announce(struct belfry_wq *wq)
{
	struct belfry_cq *cq = wq->cq;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	list_finished(wq);
	if (atomic_read(&cq->armed))
		queue_work(cq->eq->dev->flush_queue, &cq->notify_work);
	spin_unlock_irqrestore(&cq->lock, flags);
}

/* Removes all that a QP in RESET has in this CQ, and closes the gaps. */
void belfry_cq_discard(struct belfry_wq *wq)
{
	struct belfry_cq *cq = wq->cq;
	unsigned long flags;
	u32 from, to;

	spin_lock_irqsave(&cq->lock, flags);
	list_del_init(&wq->cq_entry);
	for (from = cq->consumer; is_written(cq, from);)
		from++;
	for (to = from; from != cq->consumer;) {
		const struct belfry_cqe *cqe = slot_of(cq, --from);

		if (qp_index_of(cqe) == wq->qp->index || --to == from)
			continue;
		*slot_of(cq, to) = *cqe;
		belfry_cqe_set_owner(slot_of(cq, to),
				     belfry_lap(to, cq->slots));
	}
	cq->consumer = to;
	report_consumer(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
}

/* A late completion event may reach the next CQ of this id, and wakes it early. */
static void free_cq(struct belfry_dev *dev, struct belfry_cq *cq)
{
	u32 i;

	belfry_release_index(dev, &dev->cqs, cq->id);
	for (i = 1; i < dev->num_eqs; i++)
		synchronize_irq(dev->eqs[i].irq);
	cancel_work_sync(&cq->notify_work);
	belfry_free_buffer(dev, &cq->ring);
}

int belfry_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct belfry_cq_user_data *user_data)
{
	struct belfry_dev *dev = to_belfry_dev(ibcq->device);
	u32 cqs = FIELD_GET(BELFRY_SIZES_CQS, dev->sizes);
	struct belfry_cq *cq = to_belfry_cq(ibcq);
	struct belfry_command command = {};
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > BELFRY_MAX_CQES ||
	    attr->comp_vector >= dev->ibdev.num_comp_vectors)
		return -EINVAL;
	err = belfry_alloc_buffer(dev, &cq->ring,
				  2 * attr->cqe * sizeof(struct belfry_cqe));
	if (err)
		return err;
	cq->eq = &dev->eqs[1 + attr->comp_vector];
	cq->slots = cq->ring.size / sizeof(struct belfry_cqe);
	cq->consumer = cq->slots;
	cq->reported = cq->slots;
	ibcq->cqe = cq->slots / 2;
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->finished);
	INIT_WORK(&cq->notify_work, notify_work);

	err = xa_alloc_cyclic(&dev->cqs, &cq->id, cq, XA_LIMIT(1, cqs - 1),
			      &dev->next_cq, GFP_KERNEL);
	if (err < 0) {
		belfry_free_buffer(dev, &cq->ring);
		return -ENOMEM;
	}
	command.BELFRY_ARGUMENT(CREATE_CQ_RING) =
		cq->ring.address |
		FIELD_PREP(BELFRY_CREATE_CQ_RING_LOG_ENTRIES, ilog2(cq->slots));
	command.BELFRY_ARGUMENT(CREATE_CQ_CONTROL) =
		FIELD_PREP(BELFRY_CREATE_CQ_CONTROL_EQ, cq->eq->id) |
		BELFRY_CREATE_CQ_CONTROL_DETECT_OVERRUN;
	err = belfry_run(dev, BELFRY_OPCODE_CREATE_CQ, cq->id, &command);
	if (err)
		free_cq(dev, cq);
	return err;
}

int belfry_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct belfry_dev *dev = to_belfry_dev(ibcq->device);
	struct belfry_cq *cq = to_belfry_cq(ibcq);

	atomic_set(&cq->armed, false);
	belfry_run(dev, BELFRY_OPCODE_DESTROY_CQ, cq->id, NULL);
	free_cq(dev, cq);
	return 0;
}
