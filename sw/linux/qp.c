// SPDX-License-Identifier: GPL-2.0-only
/* The life and the states of a QP. The NIC numbers the states as verbs does. */
#include "belfry.h"

#define GSI_INDEX 0
#define GSI_QPN 1
/* To retransmit, the NIC reads WQEs again that it has already completed. */
#define SEND_RING_FACTOR 3
#define MAX_TIMER_CODE 31
#define MAX_RETRIES 7

static u64 ring_argument(const struct belfry_work_ring *ring)
{
	return ring->buffer.address |
	       FIELD_PREP(BELFRY_SET_RQ_RING_LOG_UNITS,
			  ilog2(ring->buffer.size / BELFRY_UNIT));
}

static u64 move_to(enum ib_qp_state state)
{
	return BELFRY_SET_QP_CONTROL_SET_STATE |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_STATE, state);
}

static u64 control_argument(const struct belfry_qp *qp,
			    const struct ib_qp_attr *attr)
{
	u32 service = qp->ibqp.qp_type == IB_QPT_RC ? BELFRY_SERVICE_RC :
						      BELFRY_SERVICE_UD;

	return BELFRY_SET_QP_CONTROL_CQE_PER_REQUEST |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_SERVICE, service) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_MTU, attr->path_mtu) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_ACCESS, attr->qp_access_flags) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_MAX_WQE_UNITS,
			  qp->sq.ring.wqe_size / BELFRY_UNIT) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_ACK_TIMEOUT, attr->timeout) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_RETRY_COUNT, attr->retry_cnt) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_RNR_RETRY, attr->rnr_retry) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_MIN_RNR_TIMER,
			  attr->min_rnr_timer) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_MAX_RD_ATOMIC,
			  attr->max_rd_atomic) |
	       FIELD_PREP(BELFRY_SET_QP_CONTROL_MAX_DEST_RD_ATOMIC,
			  attr->max_dest_rd_atomic);
}

/* @actions are bits of the control word. Leaves the NIC's state in @attr. */
static int write_qp(struct belfry_qp *qp, struct ib_qp_attr *attr,
		    const struct belfry_path *path, u64 actions)
{
	struct belfry_command command = {
		.BELFRY_ARGUMENT(SET_QP_CONTROL) = actions |
						   control_argument(qp, attr),
		.BELFRY_ARGUMENT(SET_QP_QUEUES) =
			FIELD_PREP(BELFRY_SET_QP_QUEUES_PD,
				   to_belfry_pd(qp->ibqp.pd)->id) |
			FIELD_PREP(BELFRY_SET_QP_QUEUES_RQ, qp->rq.ring.id) |
			FIELD_PREP(BELFRY_SET_QP_QUEUES_SEND_CQ,
				   qp->sq.cq->id) |
			FIELD_PREP(BELFRY_SET_QP_QUEUES_RECV_CQ, qp->rq.cq->id),
		.BELFRY_ARGUMENT(SET_QP_RING) = ring_argument(&qp->sq.ring),
		.BELFRY_ARGUMENT(SET_QP_PEER) =
			FIELD_PREP(BELFRY_SET_QP_PEER_MAC, path->mac) |
			FIELD_PREP(BELFRY_SET_QP_PEER_UDP_SOURCE,
				   path->udp_source),
		.BELFRY_ARGUMENT(SET_QP_ROUTE) =
			FIELD_PREP(BELFRY_SET_QP_ROUTE_IP, path->ip) |
			FIELD_PREP(BELFRY_SET_QP_ROUTE_QPN, attr->dest_qp_num) |
			FIELD_PREP(BELFRY_SET_QP_ROUTE_HOP_LIMIT,
				   path->hop_limit),
		.BELFRY_ARGUMENT(SET_QP_RECEIVE) =
			FIELD_PREP(BELFRY_SET_QP_RECEIVE_QKEY, attr->qkey) |
			FIELD_PREP(BELFRY_SET_QP_RECEIVE_RECEIVE_PSN,
				   attr->rq_psn) |
			FIELD_PREP(BELFRY_SET_QP_RECEIVE_TRAFFIC_CLASS,
				   path->traffic_class),
		/* It stands still whenever the NIC is told to start there. */
		.BELFRY_ARGUMENT(SET_QP_SEND) =
			FIELD_PREP(BELFRY_SET_QP_SEND_PSN, attr->sq_psn) |
			FIELD_PREP(BELFRY_SET_QP_SEND_POSITION,
				   READ_ONCE(qp->sq.ring.position) /
					   BELFRY_UNIT),
	};
	int err = belfry_run(to_belfry_dev(qp->ibqp.device),
			     BELFRY_OPCODE_SET_QP, qp->index, &command);

	if (!err)
		attr->qp_state =
			FIELD_GET(BELFRY_QP_REPLY_WORD_STATE, command.reply);
	return err;
}

static int empty_ring(struct belfry_qp *qp, const struct belfry_work_ring *ring)
{
	struct belfry_command command = {
		.BELFRY_ARGUMENT(SET_RQ_RING) = ring_argument(ring),
		.BELFRY_ARGUMENT(SET_RQ_CONTROL) =
			FIELD_PREP(BELFRY_SET_RQ_CONTROL_PD,
				   to_belfry_pd(qp->ibqp.pd)->id) |
			FIELD_PREP(BELFRY_SET_RQ_CONTROL_WQE_UNITS,
				   ring->wqe_size / BELFRY_UNIT),
	};

	return belfry_run(to_belfry_dev(qp->ibqp.device), BELFRY_OPCODE_SET_RQ,
			  ring->id, &command);
}

/* Gives the NIC the receive rings. It leaves them alone until a doorbell. */
static int empty_rings(struct belfry_qp *qp)
{
	return empty_ring(qp, &qp->rq.ring) ?: empty_ring(qp, &qp->scatter);
}

static void forget_attributes(struct belfry_qp *qp)
{
	qp->attr = (struct ib_qp_attr){
		.path_mtu = IB_MTU_4096,
		.port_num = BELFRY_PORT,
	};
	qp->path = (struct belfry_path){};
	qp->scatter.position = 0;
	qp->next_psn = 0;
	qp->mtu = ib_mtu_enum_to_int(qp->attr.path_mtu);
}

/* The commands fail only if the NIC is lost, and then it has let go too. */
static void reset_qp(struct belfry_qp *qp)
{
	if (qp->attr.qp_state == IB_QPS_RESET)
		return;
	belfry_wq_reset(&qp->sq);
	belfry_wq_reset(&qp->rq);
	write_qp(qp, &qp->attr, &qp->path, move_to(IB_QPS_RESET));
	empty_rings(qp);
	belfry_cq_discard(&qp->sq);
	belfry_cq_discard(&qp->rq);
	forget_attributes(qp);
}

static void abandon(struct belfry_qp *qp)
{
	qp->attr.qp_state = IB_QPS_ERR;
	belfry_wq_abandon(&qp->sq);
	belfry_wq_abandon(&qp->rq);
}

/* Stops a QP whose CQEs are lost. With @notify, the NIC raises QP fatal. */
void belfry_abandon_qp(struct belfry_qp *qp, bool notify)
{
	mutex_lock(&qp->mutex);
	if (qp->attr.qp_state != IB_QPS_RESET) {
		write_qp(qp, &qp->attr, &qp->path,
			 move_to(IB_QPS_ERR) |
				 FIELD_PREP(BELFRY_SET_QP_CONTROL_NOTIFY,
					    notify));
		abandon(qp);
	}
	mutex_unlock(&qp->mutex);
}

/* Draining depends on this, so it succeeds even without the NIC. */
static void stop_qp(struct belfry_qp *qp)
{
	struct belfry_dev *dev = to_belfry_dev(qp->ibqp.device);

	if (write_qp(qp, &qp->attr, &qp->path, move_to(IB_QPS_ERR)) ||
	    READ_ONCE(dev->fatal))
		abandon(qp);
	else /* Even a QP that never sent takes requests now, to flush them. */
		belfry_wq_open(&qp->sq);
}

/* Learns what the NIC has done by itself. */
static void refresh(struct belfry_qp *qp)
{
	struct belfry_dev *dev = to_belfry_dev(qp->ibqp.device);
	struct ib_qp_attr *attr = &qp->attr;
	enum ib_qp_state known = attr->qp_state;
	struct belfry_command command = {};

	if (known == IB_QPS_RESET || known == IB_QPS_INIT ||
	    known == IB_QPS_ERR)
		return;
	if (belfry_run(dev, BELFRY_OPCODE_QUERY_QP, qp->index, &command)) {
		abandon(qp);
		return;
	}
	attr->qp_state = FIELD_GET(BELFRY_QP_REPLY_WORD_STATE, command.reply);
	attr->sq_draining =
		FIELD_GET(BELFRY_QP_REPLY_WORD_DRAINING, command.reply);
	attr->rq_psn =
		FIELD_GET(BELFRY_QP_REPLY_WORD_RECEIVE_PSN, command.reply);
	if (known != IB_QPS_RTR)
		attr->sq_psn =
			FIELD_GET(BELFRY_QP_REPLY_WORD_SEND_PSN, command.reply);
	if (attr->qp_state == IB_QPS_ERR)
		belfry_wq_open(&qp->sq);
}

static int merge_attributes(struct belfry_dev *dev, struct ib_qp_attr *attr,
			    const struct ib_qp_attr *given, int mask)
{
	u32 reads = FIELD_GET(BELFRY_LIMITS_READS, dev->limits);

	if (mask & (IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE | IB_QP_CAP |
		    ~IB_QP_ATTR_STANDARD_BITS))
		return -EOPNOTSUPP;
	if (mask & IB_QP_ACCESS_FLAGS)
		attr->qp_access_flags = given->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		attr->pkey_index = given->pkey_index;
	if (mask & IB_QP_PORT)
		attr->port_num = given->port_num;
	if (mask & IB_QP_QKEY)
		attr->qkey = given->qkey;
	if (mask & IB_QP_PATH_MTU)
		attr->path_mtu = given->path_mtu;
	if (mask & IB_QP_TIMEOUT)
		attr->timeout = given->timeout;
	if (mask & IB_QP_RETRY_CNT)
		attr->retry_cnt = given->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		attr->rnr_retry = given->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = given->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		attr->max_rd_atomic = given->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		attr->max_dest_rd_atomic = given->max_dest_rd_atomic;
	if (mask & IB_QP_RQ_PSN)
		attr->rq_psn = given->rq_psn & BELFRY_PSN_MASK;
	if (mask & IB_QP_SQ_PSN)
		attr->sq_psn = given->sq_psn & BELFRY_PSN_MASK;
	if (mask & IB_QP_DEST_QPN)
		attr->dest_qp_num = given->dest_qp_num;
	if (mask & IB_QP_AV) {
		attr->ah_attr = given->ah_attr;
		attr->ah_attr.grh.sgid_attr = NULL; /* the core holds it */
	}

	if (attr->pkey_index || attr->port_num != BELFRY_PORT ||
	    attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_4096 ||
	    max(attr->timeout, attr->min_rnr_timer) > MAX_TIMER_CODE ||
	    max(attr->retry_cnt, attr->rnr_retry) > MAX_RETRIES ||
	    max(attr->max_rd_atomic, attr->max_dest_rd_atomic) > reads ||
	    !FIELD_FIT(BELFRY_SET_QP_ROUTE_QPN, (u64)attr->dest_qp_num))
		return -EINVAL;
	return 0;
}

/* From RTR or SQE to RTS. No request reaches the ring meanwhile. */
static int start_sending(struct belfry_qp *qp, struct ib_qp_attr *attr,
			 const struct belfry_path *path)
{
	struct belfry_wq *sq = &qp->sq;
	int err;

	if (attr->qp_state == IB_QPS_SQE) {
		/* Until it is polled, the error CQE would fail new requests. */
		if (READ_ONCE(sq->phase) != BELFRY_WQ_FAILED)
			return -EBUSY;
		attr->sq_psn = qp->next_psn & BELFRY_PSN_MASK;
	}
	err = write_qp(qp, attr, path,
		       move_to(IB_QPS_RTS) | BELFRY_SET_QP_CONTROL_START_SEND);
	if (err)
		return err;
	spin_lock_irq(&sq->lock);
	qp->next_psn = attr->sq_psn;
	qp->mtu = ib_mtu_enum_to_int(attr->path_mtu);
	sq->phase = BELFRY_WQ_RUNNING;
	spin_unlock_irq(&sq->lock);
	return 0;
}

/* Any move but those to RESET and ERR. */
static int advance(struct belfry_qp *qp, const struct ib_qp_attr *given,
		   int mask, enum ib_qp_state to)
{
	struct belfry_dev *dev = to_belfry_dev(qp->ibqp.device);
	enum ib_qp_state from = qp->attr.qp_state;
	u64 actions = from != to ? move_to(to) : 0;
	struct belfry_path path = qp->path;
	struct ib_qp_attr attr = qp->attr;
	int err;

	if (READ_ONCE(dev->fatal))
		return -EIO;
	err = merge_attributes(dev, &attr, given, mask);
	if (!err && mask & IB_QP_AV)
		err = belfry_resolve_path(dev, &given->ah_attr, qp->ibqp.qp_num,
					  attr.dest_qp_num, &path);
	if (!err && from == IB_QPS_RESET)
		err = empty_rings(qp);
	if (err)
		return err;

	if (to == IB_QPS_RTR)
		actions |= BELFRY_SET_QP_CONTROL_START_RECEIVE;
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY && given->en_sqd_async_notify)
		actions |= BELFRY_SET_QP_CONTROL_NOTIFY;
	if (to == IB_QPS_RTS && (from == IB_QPS_RTR || from == IB_QPS_SQE))
		err = start_sending(qp, &attr, &path);
	else
		err = write_qp(qp, &attr, &path, actions);
	if (err)
		return err;
	qp->attr = attr;
	qp->path = path;
	belfry_wq_open(&qp->rq);
	return 0;
}

int belfry_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		     struct ib_udata *udata)
{
	struct belfry_qp *qp = to_belfry_qp(ibqp);
	enum ib_qp_state from, to;
	int err = 0;

	mutex_lock(&qp->mutex);
	refresh(qp);
	from = qp->attr.qp_state;
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if ((mask & IB_QP_CUR_STATE && attr->cur_qp_state != from) ||
	    to > IB_QPS_ERR ||
	    !ib_modify_qp_is_ok(from, to, ibqp->qp_type, mask))
		err = -EINVAL;
	else if (to == IB_QPS_RESET)
		reset_qp(qp);
	else if (to == IB_QPS_ERR)
		stop_qp(qp);
	else
		err = advance(qp, attr, mask, to);
	mutex_unlock(&qp->mutex);
	return err;
}

int belfry_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	struct belfry_qp *qp = to_belfry_qp(ibqp);

	mutex_lock(&qp->mutex);
	refresh(qp);
	*attr = qp->attr;
	mutex_unlock(&qp->mutex);
	attr->cur_qp_state = attr->qp_state;
	attr->cap = (struct ib_qp_cap){
		.max_send_wr = qp->sq.depth,
		.max_recv_wr = qp->rq.depth,
		.max_send_sge = qp->sq.max_sges,
		.max_recv_sge = qp->rq.max_sges,
	};
	*init = (struct ib_qp_init_attr){
		.event_handler = ibqp->event_handler,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.cap = attr->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR :
						IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = BELFRY_PORT,
	};
	return 0;
}

static void free_queues(struct belfry_dev *dev, struct belfry_qp *qp)
{
	belfry_free_buffer(dev, &qp->scatter.buffer);
	belfry_wq_free(dev, &qp->rq);
	belfry_wq_free(dev, &qp->sq);
}

static int alloc_queues(struct belfry_dev *dev, struct belfry_qp *qp,
			const struct ib_qp_init_attr *init)
{
	const struct ib_qp_cap *cap = &init->cap;
	u32 reads = init->qp_type == IB_QPT_RC ? cap->max_send_wr : 0;
	int err;

	err = belfry_wq_init(&qp->sq, qp, init->send_cq, cap->max_send_wr,
			     cap->max_send_sge);
	if (err)
		return err;
	err = belfry_wq_init(&qp->rq, qp, init->recv_cq, cap->max_recv_wr,
			     cap->max_recv_sge);
	if (err)
		return err;
	err = belfry_alloc_work_ring(dev, &qp->sq.ring,
				     SEND_RING_FACTOR * cap->max_send_wr,
				     sizeof(struct belfry_send_wqe),
				     cap->max_send_sge);
	if (err)
		return err;
	err = belfry_alloc_work_ring(dev, &qp->rq.ring, cap->max_recv_wr,
				     sizeof(struct belfry_receive_wqe),
				     cap->max_recv_sge);
	if (err)
		return err;
	return belfry_alloc_work_ring(dev, &qp->scatter, reads,
				      sizeof(struct belfry_receive_wqe),
				      cap->max_send_sge);
}

static int assign_index(struct belfry_dev *dev, struct belfry_qp *qp)
{
	u32 qps = FIELD_GET(BELFRY_SIZES_QPS, dev->sizes);
	bool gsi = qp->ibqp.qp_type == IB_QPT_GSI;
	u32 id;
	int err;

	qp->index = GSI_INDEX;
	if (gsi)
		err = xa_insert(&dev->qps, GSI_INDEX, qp, GFP_KERNEL);
	else
		err = xa_alloc_cyclic(&dev->qps, &qp->index, qp,
				      XA_LIMIT(GSI_INDEX + 1, qps - 1),
				      &dev->next_qp, GFP_KERNEL);
	if (err < 0)
		return gsi ? err : -ENOMEM;
	id = FIELD_PREP(BELFRY_QUEUE_ID_INDEX, qp->index);
	qp->sq.ring.id = id;
	qp->rq.ring.id = id;
	qp->scatter.id =
		id | FIELD_PREP(BELFRY_QUEUE_ID_KIND, BELFRY_RQ_KIND_SCATTER);
	qp->ibqp.qp_num = gsi ? GSI_QPN : id;
	return 0;
}

/* The NIC hears of a QP only when it leaves RESET. */
int belfry_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata)
{
	struct belfry_dev *dev = to_belfry_dev(ibqp->device);
	struct belfry_qp *qp = to_belfry_qp(ibqp);
	const struct ib_qp_cap *cap = &init->cap;
	int err;

	if ((init->qp_type != IB_QPT_RC && init->qp_type != IB_QPT_GSI) ||
	    init->create_flags || init->srq || cap->max_inline_data)
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq ||
	    max(cap->max_send_wr, cap->max_recv_wr) > BELFRY_MAX_REQUESTS ||
	    max(cap->max_send_sge, cap->max_recv_sge) > BELFRY_MAX_SGES)
		return -EINVAL;
	mutex_init(&qp->mutex);
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	forget_attributes(qp);
	err = alloc_queues(dev, qp, init) ?: assign_index(dev, qp);
	if (err)
		free_queues(dev, qp);
	return err;
}

int belfry_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct belfry_dev *dev = to_belfry_dev(ibqp->device);
	struct belfry_qp *qp = to_belfry_qp(ibqp);

	mutex_lock(&qp->mutex);
	reset_qp(qp);
	mutex_unlock(&qp->mutex);
	belfry_release_index(dev, &dev->qps, qp->index);
	free_queues(dev, qp);
	return 0;
}
