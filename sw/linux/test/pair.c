// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/delay.h>
#include <linux/random.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "pair.h"

/* Near the end, so that the PSNs wrap. */
#define FIRST_PSN 0xfffffd

DECLARE_WAIT_QUEUE_HEAD(changed);
static int failures;

bool check(bool holds, const char *text, int line)
{
	if (!holds) {
		pr_err("FAILED at line %d: %s\n", line, text);
		failures++;
	}
	return holds;
}

int failed_checks(void)
{
	return failures;
}

struct ib_wc expect_wc(struct side *side, u64 id, enum ib_wc_status status,
		       int line)
{
	unsigned long deadline = jiffies + PATIENCE;
	struct ib_wc wc = {};

	while (!ib_poll_cq(side->cq, 1, &wc)) {
		if (!check(time_before(jiffies, deadline), "a completion comes",
			   line))
			return wc;
		usleep_range(100, 200);
	}
	if (!check(wc.wr_id == id && wc.status == status,
		   "the completion is the one expected", line))
		pr_err("request %llu: %s, vendor error %#x\n", wc.wr_id,
		       ib_wc_status_msg(wc.status), wc.vendor_err);
	return wc;
}

static void note_event(struct ib_event *event, void *context)
{
	struct side *side = context;

	set_bit(event->event, &side->events);
	wake_up(&changed);
}

static void note_device_event(struct ib_event_handler *handler,
			      struct ib_event *event)
{
	note_event(event, container_of(handler, struct side, handler));
}

static void note_wakeup(struct ib_cq *cq, void *context)
{
	struct side *side = context;

	atomic_inc(&side->wakeups);
	wake_up(&changed);
}

/* Returns one in INIT, or NULL. */
struct ib_qp *create_qp(struct side *side)
{
	struct ib_qp_init_attr init = {
		.event_handler = note_event,
		.qp_context = side,
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.cap = { DEPTH, DEPTH, 3, 3 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ |
				   IB_ACCESS_REMOTE_WRITE,
		.port_num = 1,
	};
	struct ib_qp *qp = ib_create_qp(side->pd, &init);

	if (!CHECK(!IS_ERR(qp)))
		return NULL;
	CHECK(!ib_modify_qp(qp, &attr,
			    IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PORT |
				    IB_QP_PKEY_INDEX));
	return qp;
}

int move_qp(struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(qp, &attr, IB_QP_STATE);
}

enum ib_qp_state state_of(struct ib_qp *qp)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr = {};

	CHECK(!ib_query_qp(qp, &attr, IB_QP_STATE, &init));
	return attr.qp_state;
}

struct rdma_ah_attr route_to(struct side *from, struct side *to)
{
	struct rdma_ah_attr route = { .type = RDMA_AH_ATTR_TYPE_ROCE,
				      .port_num = 1 };
	union ib_gid gid = to->gid->gid;

	rdma_ah_set_grh(&route, &gid, 0, from->gid->index, 64, 0);
	CHECK(!rdma_read_gid_l2_fields(to->gid, NULL, route.roce.dmac));
	return route;
}

int start_receiving(struct side *side, struct side *peer)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTR,
		.ah_attr = route_to(side, peer),
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->qp->qp_num,
		.rq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 2,
		.min_rnr_timer = 1,
	};

	return ib_modify_qp(side->qp, &attr,
			    IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				    IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				    IB_QP_MAX_DEST_RD_ATOMIC |
				    IB_QP_MIN_RNR_TIMER);
}

int start_sending(struct side *side)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTS,
		.sq_psn = FIRST_PSN,
		.timeout = 10,
		.retry_cnt = 2,
		.max_rd_atomic = 2,
	};

	return ib_modify_qp(side->qp, &attr,
			    IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
				    IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
				    IB_QP_MAX_QP_RD_ATOMIC);
}

static const struct ib_gid_attr *find_ipv4_gid(struct ib_device *device)
{
	const struct ib_gid_attr *gid;
	int i;

	for (i = 0; i < ib_port_immutable_read(device, 1)->gid_tbl_len; i++) {
		gid = rdma_get_gid_attr(device, 1, i);
		if (IS_ERR(gid))
			continue;
		if (ipv6_addr_v4mapped((const struct in6_addr *)&gid->gid))
			return gid;
		rdma_put_gid_attr(gid);
	}
	return NULL;
}

static bool open_side(struct side *side, const char *name)
{
	struct ib_cq_init_attr cq = { .cqe = 32 };

	side->device = ib_device_get_by_name(name, RDMA_DRIVER_UNKNOWN);
	if (!CHECK(side->device))
		return false;
	INIT_IB_EVENT_HANDLER(&side->handler, side->device, note_device_event);
	ib_register_event_handler(&side->handler);
	side->gid = find_ipv4_gid(side->device);
	side->memory = dma_alloc_coherent(side->device->dma_device, MEMORY_SIZE,
					  &side->address, GFP_KERNEL);
	side->pd = ib_alloc_pd(side->device, 0);
	side->cq =
		ib_create_cq(side->device, note_wakeup, note_event, side, &cq);
	if (!CHECK(side->gid && side->memory && !IS_ERR(side->pd) &&
		   !IS_ERR(side->cq)))
		return false;
	get_random_bytes(side->memory, MEMORY_SIZE);
	side->mr = ib_alloc_mr(side->pd, IB_MR_TYPE_MEM_REG, 4);
	side->qp = create_qp(side);
	return CHECK(!IS_ERR(side->mr)) && side->qp;
}

static void close_side(struct side *side)
{
	if (!side->device)
		return;
	if (side->qp)
		CHECK(!ib_destroy_qp(side->qp));
	if (!IS_ERR_OR_NULL(side->mr))
		CHECK(!ib_dereg_mr(side->mr));
	if (!IS_ERR(side->cq))
		ib_destroy_cq(side->cq);
	if (!IS_ERR(side->pd))
		ib_dealloc_pd(side->pd);
	if (side->memory)
		dma_free_coherent(side->device->dma_device, MEMORY_SIZE,
				  side->memory, side->address);
	if (side->gid)
		rdma_put_gid_attr(side->gid);
	ib_unregister_event_handler(&side->handler);
	ib_device_put(side->device);
}

void run_case(const char *name, void (*body)(struct side *a, struct side *b))
{
	struct side a = {}, b = {};
	int before = failures;

	if (open_side(&a, "belfry0") && open_side(&b, "belfry1"))
		body(&a, &b);
	close_side(&b);
	close_side(&a);
	pr_info("%s: %s\n", failures == before ? "ok" : "FAILED", name);
}
