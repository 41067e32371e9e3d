// SPDX-License-Identifier: GPL-2.0-only
/* Asynchronous events: from an EQE to the client's handler. */
#include "belfry.h"

static void tell_device(struct belfry_dev *dev, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = BELFRY_PORT,
		.event = type,
	};

	if (dev->registered)
		ib_dispatch_event(&event);
}

static void tell_qp(struct belfry_dev *dev, u32 qpn, enum ib_event_type type)
{
	struct belfry_qp *qp =
		xa_load(&dev->qps, FIELD_GET(BELFRY_QUEUE_ID_INDEX, qpn));
	struct ib_event event = { .device = &dev->ibdev, .event = type };

	if (!qp || !qp->ibqp.event_handler)
		return;
	event.element.qp = &qp->ibqp;
	qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

static void handle_cq_error(struct belfry_dev *dev, u32 id, u32 cause)
{
	struct ib_event event = { .device = &dev->ibdev,
				  .event = IB_EVENT_CQ_ERR };
	struct belfry_cq *cq = xa_load(&dev->cqs, id);
	struct belfry_qp *qp;
	unsigned long index;

	if (!cq)
		return;
	dev_err(&dev->pdev->dev, "CQ %u %s\n", id,
		cause == BELFRY_CQ_FAILURE_OVERRAN ? "has overrun" :
						     "met a bus error");
	event.element.cq = &cq->ibcq;
	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
	xa_for_each(&dev->qps, index, qp) {
		if (qp->sq.cq == cq || qp->rq.cq == cq)
			belfry_abandon_qp(qp, true);
	}
}

static void handle_fatal_error(struct belfry_dev *dev)
{
	struct belfry_qp *qp;
	unsigned long index;

	if (!dev->fatal) {
		WRITE_ONCE(dev->fatal, true);
		dev_err(&dev->pdev->dev,
			"the NIC has failed with status %#llx; bind the driver again to reset it\n",
			belfry_read(dev, BELFRY_REG_STATUS));
		tell_device(dev, IB_EVENT_DEVICE_FATAL);
	}
	xa_for_each(&dev->qps, index, qp)
		belfry_abandon_qp(qp, false);
}

/* The core knows of changes of address, since it makes them. */
static void handle_port_event(struct belfry_dev *dev, u32 subtype)
{
	if (subtype == BELFRY_PORT_EVENT_ACTIVE)
		tell_device(dev, IB_EVENT_PORT_ACTIVE);
	else if (subtype == BELFRY_PORT_EVENT_DOWN)
		tell_device(dev, IB_EVENT_PORT_ERR);
	else if (subtype == BELFRY_PORT_EVENT_ARP_RECEIVED)
		belfry_receive_arp(dev);
}

void belfry_handle_event(struct belfry_dev *dev, const struct belfry_eqe *eqe)
{
	u32 resource = belfry_eqe_resource(eqe);

	mutex_lock(&dev->event_mutex);
	switch (belfry_eqe_kind(eqe)) {
	case BELFRY_EVENT_TYPE_QP_FATAL:
		tell_qp(dev, resource, IB_EVENT_QP_FATAL);
		break;
	case BELFRY_EVENT_TYPE_ESTABLISHED:
		tell_qp(dev, resource, IB_EVENT_COMM_EST);
		break;
	case BELFRY_EVENT_TYPE_SQ_DRAINED:
		tell_qp(dev, resource, IB_EVENT_SQ_DRAINED);
		break;
	case BELFRY_EVENT_TYPE_REQUEST_ERROR:
		tell_qp(dev, resource, IB_EVENT_QP_REQ_ERR);
		break;
	case BELFRY_EVENT_TYPE_ACCESS_ERROR:
		tell_qp(dev, resource, IB_EVENT_QP_ACCESS_ERR);
		break;
	case BELFRY_EVENT_TYPE_CQ_ERROR:
		handle_cq_error(dev, resource, belfry_eqe_subtype(eqe));
		break;
	case BELFRY_EVENT_TYPE_DEVICE_FATAL:
		handle_fatal_error(dev);
		break;
	case BELFRY_EVENT_TYPE_PORT_CHANGE:
		handle_port_event(dev, belfry_eqe_subtype(eqe));
		break;
	}
	mutex_unlock(&dev->event_mutex);
}

/* For failures that no EQE reports. */
void belfry_fatal_work(struct work_struct *work)
{
	struct belfry_dev *dev =
		container_of(work, struct belfry_dev, fatal_work);

	mutex_lock(&dev->event_mutex);
	handle_fatal_error(dev);
	mutex_unlock(&dev->event_mutex);
}

void belfry_set_registered(struct belfry_dev *dev, bool registered)
{
	mutex_lock(&dev->event_mutex);
	dev->registered = registered;
	/* The port may have come up while the core was registering it. */
	if (READ_ONCE(dev->port_up))
		tell_device(dev, IB_EVENT_PORT_ACTIVE);
	mutex_unlock(&dev->event_mutex);
}

/*
 * Takes a QP or CQ that the NIC has let go out of its table, so that no event
 * reaches it afterwards, nor the next one to get its index.
 */
void belfry_release_index(struct belfry_dev *dev, struct xarray *table,
			  u32 index)
{
	belfry_fence_events(dev);
	mutex_lock(&dev->event_mutex);
	xa_erase(table, index);
	mutex_unlock(&dev->event_mutex);
}
