// SPDX-License-Identifier: GPL-2.0-only
/* A QP's send side. The driver assigns the PSNs. */
#include "belfry.h"

#define LONG_HEADER ((u32)sizeof(struct belfry_send_wqe))
#define SHORT_HEADER (LONG_HEADER - BELFRY_SLOT)

struct operation {
	u8 opcode;
	u8 completion;
	u8 header_size; /* 0 if there is no such operation */
	bool local; /* it has no list, and takes no PSN */
};

/* clang-format off */
static const struct operation rc_operations[] = {
	[IB_WR_SEND] = {
		BELFRY_WQE_OPCODE_SEND, IB_WC_SEND, SHORT_HEADER
	},
	[IB_WR_SEND_WITH_IMM] = {
		BELFRY_WQE_OPCODE_SEND_IMM, IB_WC_SEND, SHORT_HEADER
	},
	[IB_WR_SEND_WITH_INV] = {
		BELFRY_WQE_OPCODE_SEND_INV, IB_WC_SEND, SHORT_HEADER
	},
	[IB_WR_RDMA_WRITE] = {
		BELFRY_WQE_OPCODE_WRITE, IB_WC_RDMA_WRITE, SHORT_HEADER
	},
	[IB_WR_RDMA_WRITE_WITH_IMM] = {
		BELFRY_WQE_OPCODE_WRITE_IMM, IB_WC_RDMA_WRITE, LONG_HEADER
	},
	[IB_WR_RDMA_READ] = {
		BELFRY_WQE_OPCODE_READ, IB_WC_RDMA_READ, SHORT_HEADER
	},
	[IB_WR_REG_MR] = {
		BELFRY_WQE_OPCODE_FAST_REGISTER, IB_WC_REG_MR, LONG_HEADER, true
	},
	[IB_WR_LOCAL_INV] = {
		BELFRY_WQE_OPCODE_FAST_INVALIDATE, IB_WC_LOCAL_INV, SHORT_HEADER, true
	},
};

static const struct operation gsi_operations[ARRAY_SIZE(rc_operations)] = {
	[IB_WR_SEND] = {
		BELFRY_WQE_OPCODE_UD_SEND, IB_WC_SEND, LONG_HEADER
	},
	[IB_WR_SEND_WITH_IMM] = {
		BELFRY_WQE_OPCODE_UD_SEND_IMM, IB_WC_SEND, LONG_HEADER
	},
};
/* clang-format on */

static const struct operation *find_operation(const struct belfry_qp *qp,
					      u32 opcode)
{
	const struct operation *table =
		qp->ibqp.qp_type == IB_QPT_RC ? rc_operations : gsi_operations;

	if (opcode >= ARRAY_SIZE(rc_operations) || !table[opcode].header_size)
		return NULL;
	return &table[opcode];
}

static void set_datagram(struct belfry_send_wqe *wqe, const struct ib_ud_wr *wr)
{
	const struct belfry_path *path = &to_belfry_ah(wr->ah)->path;

	belfry_send_wqe_set_ssn(wqe, wr->remote_qpn);
	belfry_send_wqe_set_datagram_qkey(wqe, wr->remote_qkey);
	if (wr->wr.opcode == IB_WR_SEND_WITH_IMM)
		belfry_send_wqe_set_datagram_immediate(
			wqe, be32_to_cpu(wr->wr.ex.imm_data));
	belfry_send_wqe_set_datagram_ip(wqe, path->ip);
	belfry_send_wqe_set_datagram_mac(wqe, path->mac);
	belfry_send_wqe_set_datagram_udp_source(wqe, path->udp_source);
	belfry_send_wqe_set_datagram_hop_limit(wqe, path->hop_limit);
	belfry_send_wqe_set_datagram_traffic_class(wqe, path->traffic_class);
}

/* A client may change the high bits of the I/O address after mapping. */
static void set_registration(struct belfry_send_wqe *wqe,
			     const struct ib_reg_wr *wr)
{
	belfry_send_wqe_set_registration_address(wqe, wr->mr->iova);
	belfry_send_wqe_set_registration_length(wqe, wr->mr->length);
	belfry_send_wqe_set_registration_first(
		wqe, round_down(wr->mr->iova, BELFRY_PAGE_SIZE));
	belfry_send_wqe_set_registration_key(wqe, wr->key);
	belfry_send_wqe_set_registration_access(wqe, wr->access);
}

static void set_operands(struct belfry_send_wqe *wqe,
			 const struct ib_send_wr *wr, u32 length)
{
	switch (wr->opcode) {
	case IB_WR_SEND_WITH_IMM:
		belfry_send_wqe_set_send_immediate(
			wqe, be32_to_cpu(wr->ex.imm_data));
		break;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		belfry_send_wqe_set_invalidate_key(wqe, wr->ex.invalidate_rkey);
		break;
	case IB_WR_RDMA_WRITE_WITH_IMM:
		belfry_send_wqe_set_rdma_immediate(
			wqe, be32_to_cpu(wr->ex.imm_data));
		fallthrough;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_READ:
		belfry_send_wqe_set_rdma_address(wqe, rdma_wr(wr)->remote_addr);
		belfry_send_wqe_set_rdma_rkey(wqe, rdma_wr(wr)->rkey);
		belfry_send_wqe_set_rdma_length(wqe, length);
		break;
	case IB_WR_REG_MR:
		set_registration(wqe, reg_wr(wr));
		break;
	default:
		break;
	}
}

static void write_wqe(struct belfry_qp *qp, const struct ib_send_wr *wr,
		      const struct operation *operation,
		      const struct belfry_request *request)
{
	u32 sges = operation->local ? 0 : wr->num_sge;
	u32 header_size = operation->header_size;
	struct belfry_send_wqe wqe = {};
	u32 slots;

	if (wr->opcode == IB_WR_RDMA_READ) {
		belfry_write_receive_wqe(&qp->scatter, request->psn,
					 wr->sg_list, sges);
		sges = 0;
	}
	slots = (belfry_wqe_size(header_size, sges) - header_size) /
		BELFRY_SLOT;
	belfry_send_wqe_set_slots(&wqe, slots);
	belfry_send_wqe_set_padding_slots(&wqe, slots - max(sges, 1U));
	belfry_send_wqe_set_oob_size(&wqe, header_size == LONG_HEADER ?
						   BELFRY_OOB_SIZE_SIZE40 :
						   BELFRY_OOB_SIZE_SIZE24);
	belfry_send_wqe_set_data_unit(&wqe, qp->mtu);
	belfry_send_wqe_set_opcode(&wqe, operation->opcode);
	belfry_send_wqe_set_psn(&wqe, request->psn);
	belfry_send_wqe_set_signaled(&wqe, request->signaled);
	belfry_send_wqe_set_fence(&wqe, wr->send_flags & IB_SEND_FENCE);
	belfry_send_wqe_set_solicited(&wqe, wr->send_flags & IB_SEND_SOLICITED);
	if (qp->ibqp.qp_type == IB_QPT_RC) {
		belfry_send_wqe_set_ssn(&wqe, qp->sq.head + 1);
		set_operands(&wqe, wr, request->length);
	} else {
		set_datagram(&wqe, ud_wr(wr));
	}
	belfry_write_wqe(&qp->sq.ring, &wqe, header_size, wr->sg_list, sges);
}

static int post_one(struct belfry_qp *qp, const struct ib_send_wr *wr)
{
	const struct operation *operation = find_operation(qp, wr->opcode);
	bool datagram = qp->ibqp.qp_type != IB_QPT_RC;
	struct belfry_wq *sq = &qp->sq;
	struct belfry_request *request;
	int i, sges, err;
	u64 length = 0;

	if (!operation || wr->send_flags & IB_SEND_INLINE)
		return -EINVAL;
	sges = operation->local ? 0 : wr->num_sge;
	err = belfry_wq_check(sq, sges);
	if (err)
		return err;
	for (i = 0; i < sges; i++)
		length += wr->sg_list[i].length;
	if (length > (datagram ? qp->mtu : BELFRY_MAX_MESSAGE))
		return -EMSGSIZE;

	request = belfry_wq_at(sq, sq->head);
	*request = (struct belfry_request){
		.wr_id = wr->wr_id,
		.psn = qp->next_psn,
		.position = sq->ring.position,
		.length = length,
		.opcode = operation->completion,
		.signaled = qp->signal_all || wr->send_flags & IB_SEND_SIGNALED,
	};
	if (!operation->local)
		request->packets = DIV_ROUND_UP(request->length, qp->mtu) ?: 1;
	if (sq->phase == BELFRY_WQ_RUNNING) {
		write_wqe(qp, wr, operation, request);
		qp->next_psn += request->packets;
	}
	sq->head++;
	return 0;
}

int belfry_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct belfry_dev *dev = to_belfry_dev(ibqp->device);
	struct belfry_qp *qp = to_belfry_qp(ibqp);
	struct belfry_wq *sq = &qp->sq;
	u32 position, scatter_position;
	unsigned long flags;
	bool flushed;
	int err = 0;

	spin_lock_irqsave(&sq->lock, flags);
	position = sq->ring.position;
	scatter_position = qp->scatter.position;
	for (; wr; wr = wr->next) {
		err = post_one(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (qp->scatter.position != scatter_position)
		belfry_ring_rq(dev, &qp->scatter);
	if (sq->ring.position != position)
		belfry_write(dev, BELFRY_REG_DOORBELL_SQ,
			     FIELD_PREP(BELFRY_DOORBELL_SQ_ID, sq->ring.id) |
				     FIELD_PREP(BELFRY_DOORBELL_SQ_PRODUCER,
						sq->ring.position));
	flushed = sq->phase == BELFRY_WQ_FAILED;
	if (flushed)
		belfry_wq_fail(sq, BELFRY_VENDOR_ERROR_FLUSHED);
	spin_unlock_irqrestore(&sq->lock, flags);

	if (flushed)
		belfry_cq_announce(sq);
	return err;
}

/* Each signalled request has one CQE, which finishes those before it too. */
static void finish_signaled(struct belfry_wq *sq, u32 last_psn)
{
	const struct belfry_request *request;

	do {
		if (WARN_ON_ONCE(sq->finished == sq->head))
			return;
		request = belfry_wq_at(sq, sq->finished++);
	} while (!request->signaled);
	WARN_ON_ONCE((request->psn + request->packets - 1 - last_psn) &
		     BELFRY_PSN_MASK);
}

/*
 * Unsignalled requests can go right round the PSN space, and local ones take
 * no PSN. So an error's ring position comes first, and its PSN counts from there.
 */
static void finish_before_error(struct belfry_qp *qp,
				const struct belfry_cqe *cqe)
{
	bool of_packet = belfry_is_packet_error(belfry_cqe_vendor_error(cqe));
	struct belfry_wq *sq = &qp->sq;
	u32 end = sq->ring.position;
	const struct belfry_request *request;
	u64 limit;

	for (;; sq->finished++) {
		if (sq->finished == sq->head)
			return;
		request = belfry_wq_at(sq, sq->finished);
		if (end - request->position <=
		    end - belfry_cqe_error_position(cqe))
			break;
	}
	limit = request->psn +
		((belfry_cqe_error_psn(cqe) - request->psn) & BELFRY_PSN_MASK);
	if (limit > qp->next_psn) /* a QP that never sent */
		return;
	for (; sq->finished != sq->head; sq->finished++) {
		request = belfry_wq_at(sq, sq->finished);
		/* A packet's error shows that local requests before it ran. */
		if (request->psn + (request->packets ?: !of_packet) > limit)
			break;
	}
}

/* The caller holds the CQ's lock. */
void belfry_handle_send_cqe(struct belfry_qp *qp, const struct belfry_cqe *cqe)
{
	struct belfry_wq *sq = &qp->sq;

	spin_lock(&sq->lock);
	if (sq->phase == BELFRY_WQ_RUNNING) {
		switch (belfry_cqe_kind(cqe)) {
		case BELFRY_CQE_TYPE_ARMED:
			finish_signaled(sq, belfry_cqe_armed_psn(cqe));
			break;
		case BELFRY_CQE_TYPE_DATAGRAM:
			finish_signaled(sq, belfry_cqe_sent_psn(cqe));
			break;
		case BELFRY_CQE_TYPE_ERROR:
			finish_before_error(qp, cqe);
			belfry_wq_fail(sq, belfry_cqe_vendor_error(cqe));
			break;
		default:
			WARN_ON_ONCE(true);
		}
	}
	spin_unlock(&sq->lock);
}
