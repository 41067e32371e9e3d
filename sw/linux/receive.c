// SPDX-License-Identifier: GPL-2.0-only
/* A QP's receive side. */
#include "belfry.h"

/* A read's scatter list has the same layout, and holds its request's PSN. */
void belfry_write_receive_wqe(struct belfry_work_ring *ring, u32 psn,
			      const struct ib_sge *sges, u32 count)
{
	struct belfry_receive_wqe wqe = {};

	belfry_receive_wqe_set_oob_size(&wqe, BELFRY_OOB_SIZE_SIZE8);
	belfry_receive_wqe_set_slots(&wqe, max(count, 1U));
	belfry_receive_wqe_set_psn(&wqe, psn);
	belfry_write_wqe(ring, &wqe, sizeof(wqe), sges, count);
}

void belfry_ring_rq(struct belfry_dev *dev, const struct belfry_work_ring *ring)
{
	belfry_write(dev, BELFRY_REG_DOORBELL_RQ,
		     FIELD_PREP(BELFRY_DOORBELL_RQ_ID, ring->id) |
			     FIELD_PREP(BELFRY_DOORBELL_RQ_PRODUCER,
					ring->position));
}

int belfry_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr)
{
	struct belfry_wq *rq = &to_belfry_qp(ibqp)->rq;
	unsigned long flags;
	u32 position;
	bool flushed;
	int err = 0;

	spin_lock_irqsave(&rq->lock, flags);
	position = rq->ring.position;
	for (; wr; wr = wr->next) {
		err = belfry_wq_check(rq, wr->num_sge);
		if (err) {
			*bad_wr = wr;
			break;
		}
		*belfry_wq_at(rq, rq->head++) = (struct belfry_request){
			.wr_id = wr->wr_id,
			.position = rq->ring.position,
			.opcode = IB_WC_RECV,
			.signaled = true,
		};
		if (rq->phase == BELFRY_WQ_RUNNING)
			belfry_write_receive_wqe(&rq->ring, 0, wr->sg_list,
						 wr->num_sge);
	}
	if (rq->ring.position != position)
		belfry_ring_rq(to_belfry_dev(ibqp->device), &rq->ring);
	flushed = rq->phase == BELFRY_WQ_FAILED;
	if (flushed)
		belfry_wq_fail(rq, BELFRY_VENDOR_ERROR_FLUSHED);
	spin_unlock_irqrestore(&rq->lock, flags);

	if (flushed)
		belfry_cq_announce(rq);
	return err;
}

static void describe_message(const struct belfry_cqe *cqe, struct ib_wc *wc)
{
	u32 immediate = belfry_cqe_receive_immediate(cqe);
	u32 kind = belfry_cqe_kind(cqe);

	wc->byte_len = belfry_cqe_receive_length(cqe);
	if (kind == BELFRY_CQE_TYPE_WRITE_IMM)
		wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
	if (kind == BELFRY_CQE_TYPE_DATAGRAM ||
	    kind == BELFRY_CQE_TYPE_DATAGRAM_IMM) {
		wc->wc_flags |= IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = RDMA_NETWORK_IPV4;
		wc->src_qp = belfry_cqe_receive_source(cqe);
	}
	if (kind == BELFRY_CQE_TYPE_SEND_INV) {
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = immediate;
	} else if (kind != BELFRY_CQE_TYPE_SEND &&
		   kind != BELFRY_CQE_TYPE_DATAGRAM) {
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = cpu_to_be32(immediate);
	}
}

/* Returns whether the CQE has given a message its receive. */
static bool finish_receive(struct belfry_wq *rq, const struct belfry_cqe *cqe)
{
	if (rq->phase != BELFRY_WQ_RUNNING)
		return false;
	if (belfry_cqe_kind(cqe) == BELFRY_CQE_TYPE_ERROR) {
		/* An event reports a fault that concerned no receive. */
		belfry_wq_fail(rq, belfry_cqe_error_has_wqe(cqe) ?
					   belfry_cqe_vendor_error(cqe) :
					   BELFRY_VENDOR_ERROR_FLUSHED);
		return false;
	}
	if (WARN_ON_ONCE(rq->finished == rq->head ||
			 belfry_wq_at(rq, rq->finished)->position !=
				 belfry_cqe_receive_position(cqe)))
		return false;
	rq->finished++;
	return true;
}

/* Returns whether it has filled @wc. The caller holds the CQ's lock. */
bool belfry_handle_receive_cqe(struct belfry_qp *qp,
			       const struct belfry_cqe *cqe, struct ib_wc *wc)
{
	bool received;

	spin_lock(&qp->rq.lock);
	received = finish_receive(&qp->rq, cqe);
	spin_unlock(&qp->rq.lock);
	if (!received || !belfry_wq_poll(&qp->rq, wc))
		return false;
	describe_message(cqe, wc);
	return true;
}
