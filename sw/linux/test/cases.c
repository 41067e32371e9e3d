// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tries what belfry_ib offers, and NVMe and NFS leave out. The cases run as the
 * module loads, and the load fails if one does. The last leaves belfry0 failed.
 */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "../belfry_regs.h"
#include "pair.h"

#define IOVA 0xfedcba9800000100ULL
#define BAD_KEY 0xffffff00
#define RIGHTS \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

static void connect(struct side *a, struct side *b)
{
	CHECK(!start_receiving(a, b) && !start_sending(a));
	CHECK(!start_receiving(b, a) && !start_sending(b));
}

static struct ib_sge piece(struct side *side, u32 offset, u32 length)
{
	return (struct ib_sge){ side->address + offset, length,
				side->pd->local_dma_lkey };
}

static int receive(struct side *side, u64 id, u32 length)
{
	struct ib_sge sge = piece(side, 3 * SZ_4K, length);
	struct ib_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(side->qp, &wr, NULL);
}

/* A remote access goes to the start of the region that register_pages made. */
static int post(struct side *side, u64 id, enum ib_wr_opcode opcode, int flags,
		struct ib_sge sge, u32 rkey)
{
	struct ib_rdma_wr wr = {
		.wr = { .wr_id = id,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = opcode,
			.send_flags = flags },
		.remote_addr = IOVA,
		.rkey = rkey,
	};

	if (opcode == IB_WR_LOCAL_INV || opcode == IB_WR_SEND_WITH_INV)
		wr.wr.ex.invalidate_rkey = rkey;
	else
		wr.wr.ex.imm_data = cpu_to_be32(0x11223300 + id);
	return ib_post_send(side->qp, &wr.wr, NULL);
}

/* The region is page 2 from byte 0x100 on, and then page 0. */
static int register_pages(struct side *side, u64 id, int flags)
{
	struct ib_reg_wr wr = {
		.wr = { .wr_id = id,
			.opcode = IB_WR_REG_MR,
			.send_flags = flags },
		.mr = side->mr,
		.access = RIGHTS,
	};
	struct scatterlist sg[2];

	sg_init_table(sg, 2);
	sg_dma_address(&sg[0]) = side->address + 2 * SZ_4K + 0x100;
	sg_dma_len(&sg[0]) = SZ_4K - 0x100;
	sg_dma_address(&sg[1]) = side->address;
	sg_dma_len(&sg[1]) = SZ_4K;
	CHECK(ib_map_mr_sg(side->mr, sg, 2, NULL, SZ_4K) == 2);
	side->mr->iova = IOVA;
	ib_update_fast_reg_key(side->mr, ib_inc_rkey(side->mr->rkey));
	wr.key = side->mr->rkey;
	return ib_post_send(side->qp, &wr.wr, NULL);
}

static bool is_empty(struct side *side)
{
	struct ib_wc wc;

	return !ib_poll_cq(side->cq, 1, &wc);
}

static void immediates_and_reads(struct side *a, struct side *b)
{
	struct ib_sge list[] = { piece(a, 3 * SZ_4K + 7, 1),
				 piece(a, 2 * SZ_4K, 1500),
				 piece(a, 3 * SZ_4K + 99, 9) };
	struct ib_rdma_wr read = {
		.wr = { .wr_id = 6,
			.sg_list = list,
			.num_sge = 3,
			.opcode = IB_WR_RDMA_READ,
			.send_flags = IB_SEND_SIGNALED },
		.remote_addr = IOVA,
	};
	struct ib_wc wc;

	connect(a, b);
	CHECK(!register_pages(b, 1, IB_SEND_SIGNALED));
	CHECK(EXPECT_WC(b, 1, IB_WC_SUCCESS).opcode == IB_WC_REG_MR);
	CHECK(!receive(b, 2, 100) && !receive(b, 3, 0));
	CHECK(!post(a, 4, IB_WR_SEND_WITH_IMM, 0, piece(a, 5, 77), 0));
	CHECK(!post(a, 5, IB_WR_RDMA_WRITE_WITH_IMM, 0, piece(a, 0, 5000),
		    b->mr->rkey));
	wc = EXPECT_WC(b, 2, IB_WC_SUCCESS);
	CHECK(wc.opcode == IB_WC_RECV && wc.byte_len == 77 && wc.qp == b->qp);
	CHECK(wc.wc_flags == IB_WC_WITH_IMM &&
	      wc.ex.imm_data == cpu_to_be32(0x11223304));
	CHECK(!memcmp(b->memory + 3 * SZ_4K, a->memory + 5, 77));
	wc = EXPECT_WC(b, 3, IB_WC_SUCCESS);
	CHECK(wc.opcode == IB_WC_RECV_RDMA_WITH_IMM && wc.byte_len == 5000);
	CHECK(wc.wc_flags == IB_WC_WITH_IMM &&
	      wc.ex.imm_data == cpu_to_be32(0x11223305));
	CHECK(!memcmp(b->memory + 2 * SZ_4K + 0x100, a->memory, 0xf00));
	CHECK(!memcmp(b->memory, a->memory + 0xf00, 5000 - 0xf00));

	read.rkey = b->mr->rkey;
	CHECK(!ib_post_send(a->qp, &read.wr, NULL));
	wc = EXPECT_WC(a, 6, IB_WC_SUCCESS);
	CHECK(wc.opcode == IB_WC_RDMA_READ && wc.byte_len == 1510);
	CHECK(a->memory[3 * SZ_4K + 7] == a->memory[0]);
	CHECK(!memcmp(a->memory + 2 * SZ_4K, a->memory + 1, 1500));
	CHECK(!memcmp(a->memory + 3 * SZ_4K + 99, a->memory + 1501, 9));
}

static void expect_refused_write(struct side *a, struct side *b)
{
	u8 *target = b->memory + 2 * SZ_4K + 0x100;

	*target = ~a->memory[0];
	CHECK(!receive(b, 10, 8));
	CHECK(!post(a, 11, IB_WR_RDMA_WRITE, 0, piece(a, 0, 8), b->mr->rkey));
	CHECK(!post(a, 12, IB_WR_SEND, 0, piece(a, 0, 8), 0));
	EXPECT_WC(a, 11, IB_WC_REM_ACCESS_ERR);
	EXPECT_WC(a, 12, IB_WC_WR_FLUSH_ERR);
	EXPECT_WC(b, 10, IB_WC_WR_FLUSH_ERR);
	EXPECT_EVENT(b, IB_EVENT_QP_ACCESS_ERR);
	CHECK(*target != a->memory[0]);
	CHECK(state_of(a->qp) == IB_QPS_ERR && state_of(b->qp) == IB_QPS_ERR);
}

static void local_invalidation(struct side *a, struct side *b)
{
	connect(a, b);
	CHECK(!register_pages(b, 1, 0));
	CHECK(!post(b, 2, IB_WR_LOCAL_INV, IB_SEND_SIGNALED, piece(b, 0, 0),
		    b->mr->rkey));
	CHECK(EXPECT_WC(b, 2, IB_WC_SUCCESS).opcode == IB_WC_LOCAL_INV);
	expect_refused_write(a, b);
}

static void remote_invalidation(struct side *a, struct side *b)
{
	struct ib_wc wc;

	connect(a, b);
	CHECK(!register_pages(b, 1, IB_SEND_SIGNALED) && !receive(b, 2, 8));
	EXPECT_WC(b, 1, IB_WC_SUCCESS);
	CHECK(!post(a, 3, IB_WR_SEND_WITH_INV, 0, piece(a, 0, 8), b->mr->rkey));
	wc = EXPECT_WC(b, 2, IB_WC_SUCCESS);
	CHECK(wc.wc_flags == IB_WC_WITH_INVALIDATE &&
	      wc.ex.invalidate_rkey == b->mr->rkey);
	expect_refused_write(a, b);
}

static void error_after_registration(struct side *a, struct side *b)
{
	struct ib_sge bad = { a->address, 8, BAD_KEY };

	connect(a, b);
	CHECK(!register_pages(a, 1, 0));
	CHECK(!post(a, 2, IB_WR_SEND, 0, bad, 0));
	EXPECT_WC(a, 2, IB_WC_LOC_PROT_ERR);
	CHECK(is_empty(a));
}

static void error_of_registration(struct side *a, struct side *b)
{
	connect(a, b);
	CHECK(!receive(b, 1, 8));
	CHECK(!post(a, 2, IB_WR_SEND, 0, piece(a, 0, 8), 0));
	CHECK(!register_pages(a, 3, 0) && !register_pages(a, 4, 0));
	CHECK(!post(a, 5, IB_WR_SEND, 0, piece(a, 0, 8), 0));
	EXPECT_WC(a, 4, IB_WC_LOC_PROT_ERR);
	EXPECT_WC(a, 5, IB_WC_WR_FLUSH_ERR);
}

static void silent_peer(struct side *a, struct side *b)
{
	CHECK(!start_receiving(a, b) && !start_sending(a));
	CHECK(!register_pages(a, 1, 0));
	CHECK(!post(a, 2, IB_WR_SEND, 0, piece(a, 0, 8), 0));
	EXPECT_WC(a, 2, IB_WC_RETRY_EXC_ERR);
}

/* The NIC ends the first request of each side, and the driver the later ones. */
static void flushes_wake(struct side *a, struct side *b)
{
	int i;

	CHECK(post(a, 0, IB_WR_SEND, 0, piece(a, 0, 8), 0) == -EINVAL);
	CHECK(!move_qp(a->qp, IB_QPS_ERR));
	for (i = 1; i <= 4; i++) {
		CHECK(!ib_req_notify_cq(
			a->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS));
		CHECK(!(i % 2 ? receive(a, i, 8) :
				post(a, i, IB_WR_SEND, 0, piece(a, 0, 8), 0)));
		EVENTUALLY(atomic_read(&a->wakeups) == i);
		EXPECT_WC(a, i, IB_WC_WR_FLUSH_ERR);
		CHECK(is_empty(a));
	}
	CHECK(!receive(a, 5, 8));
	CHECK(ib_req_notify_cq(a->cq, IB_CQ_NEXT_COMP |
					      IB_CQ_REPORT_MISSED_EVENTS) > 0);
}

static void state_events(struct side *a, struct side *b)
{
	struct ib_qp_attr drain = { .qp_state = IB_QPS_SQD,
				    .en_sqd_async_notify = true };

	CHECK(!start_receiving(a, b) && !start_sending(a) &&
	      !start_receiving(b, a));
	CHECK(!receive(b, 1, 8));
	CHECK(!post(a, 2, IB_WR_SEND, IB_SEND_SIGNALED, piece(a, 0, 8), 0));
	EXPECT_EVENT(b, IB_EVENT_COMM_EST);
	CHECK(!ib_modify_qp(a->qp, &drain,
			    IB_QP_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY));
	EXPECT_EVENT(a, IB_EVENT_SQ_DRAINED);
	EXPECT_WC(a, 2, IB_WC_SUCCESS);
	CHECK(!move_qp(a->qp, IB_QPS_RTS));
}

static void refusals(struct side *a, struct side *b)
{
	struct ib_send_wr wide = { .num_sge = 4, .opcode = IB_WR_SEND };
	const struct ib_send_wr *bad = NULL;
	int i;

	CHECK(move_qp(a->qp, IB_QPS_RTS) == -EINVAL);
	connect(a, b);
	CHECK(ib_post_send(a->qp, &wide, &bad) == -EINVAL && bad == &wide);
	CHECK(post(a, 1, IB_WR_ATOMIC_FETCH_AND_ADD, 0, piece(a, 0, 8), 0) ==
	      -EINVAL);
	CHECK(post(a, 1, IB_WR_SEND, 0, piece(a, 0, U32_MAX), 0) == -EMSGSIZE);
	for (i = 0; i < DEPTH; i++)
		CHECK(!receive(a, i, 8));
	CHECK(receive(a, DEPTH, 8) == -ENOMEM);
	CHECK(is_empty(a));
}

/* A move to ERR ends once the QP's error CQE is in the ring. */
static void destruction_keeps_others(struct side *a, struct side *b)
{
	struct ib_qp *qps[] = { a->qp, create_qp(a), create_qp(a) };
	int i;

	if (!qps[1] || !qps[2])
		return;
	for (i = 0; i < 3; i++) {
		a->qp = qps[i];
		CHECK(!receive(a, i, 8) && !move_qp(a->qp, IB_QPS_ERR));
	}
	ib_destroy_qp(qps[1]);
	EXPECT_WC(a, 0, IB_WC_WR_FLUSH_ERR);
	EXPECT_WC(a, 2, IB_WC_WR_FLUSH_ERR);
	CHECK(is_empty(a));
	ib_destroy_qp(qps[0]);
}

static void overrun(struct side *a, struct side *b)
{
	struct ib_wc wc;
	int i;

	connect(a, b);
	for (i = 0; i < DEPTH; i++)
		CHECK(!post(a, i, IB_WR_RDMA_WRITE, IB_SEND_SIGNALED,
			    piece(a, 0, 0), 0));
	EXPECT_EVENT(a, IB_EVENT_CQ_ERR);
	EXPECT_EVENT(a, IB_EVENT_QP_FATAL);
	for (i = 0; ib_poll_cq(a->cq, 1, &wc) == 1; i++)
		CHECK(wc.wr_id == i);
	CHECK(i == DEPTH);
}

struct datagram {
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
};

static void datagram_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct datagram *datagram =
		container_of(wc->wr_cqe, struct datagram, cqe);

	datagram->status = wc->status;
	complete(&datagram->done);
}

static int send_datagram(struct ib_qp *qp, struct ib_ah *ah, struct ib_sge sge)
{
	struct datagram datagram = { .cqe.done = datagram_done };
	struct ib_ud_wr wr = {
		.wr = { .wr_cqe = &datagram.cqe,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = IB_WR_SEND },
		.ah = ah,
		.remote_qpn = 1,
		.remote_qkey = IB_QP1_QKEY,
	};
	int err;

	init_completion(&datagram.done);
	err = ib_post_send(qp, &wr.wr, NULL);
	if (err)
		return err;
	wait_for_completion(&datagram.done);
	return datagram.status;
}

static void no_mads(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
}

/* The core owns the GSI QP, and an agent is the way to it. */
static void gsi_resumes(struct side *a, struct side *b)
{
	struct rdma_ah_attr route = route_to(a, b);
	struct ib_sge sge = { a->address, IB_MGMT_MAD_SIZE, BAD_KEY };
	struct ib_mad_agent *agent;
	struct ib_ah *ah;

	agent = ib_register_mad_agent(a->device, 1, IB_QPT_GSI, NULL, 0,
				      no_mads, NULL, NULL, 0);
	if (!CHECK(!IS_ERR(agent)))
		return;
	memset(a->memory, 0, MEMORY_SIZE);
	ah = rdma_create_ah(agent->qp->pd, &route, 0);
	if (CHECK(!IS_ERR(ah))) {
		CHECK(send_datagram(agent->qp, ah, sge) == IB_WC_LOC_PROT_ERR);
		CHECK(state_of(agent->qp) == IB_QPS_SQE);
		sge.lkey = agent->qp->pd->local_dma_lkey;
		CHECK(send_datagram(agent->qp, ah, sge) == IB_WC_WR_FLUSH_ERR);
		CHECK(!move_qp(agent->qp, IB_QPS_RTS));
		CHECK(send_datagram(agent->qp, ah, sge) == IB_WC_SUCCESS);
		rdma_destroy_ah(ah, 0);
	}
	ib_unregister_mad_agent(agent);
}

static void set_netdev_up(const char *name, bool up)
{
	struct net_device *netdev;

	rtnl_lock();
	netdev = __dev_get_by_name(&init_net, name);
	CHECK(netdev && !dev_change_flags(netdev,
					  up ? netdev->flags | IFF_UP :
					       netdev->flags & ~IFF_UP,
					  NULL));
	rtnl_unlock();
}

static void port_events(struct side *a, struct side *b)
{
	struct ib_port_attr port;

	set_netdev_up("belfry0", false);
	EXPECT_EVENT(a, IB_EVENT_PORT_ERR);
	CHECK(!ib_query_port(a->device, 1, &port) &&
	      port.state == IB_PORT_DOWN);
	set_netdev_up("belfry0", true);
	EXPECT_EVENT(a, IB_EVENT_PORT_ACTIVE);
	CHECK(!ib_query_port(a->device, 1, &port) &&
	      port.state == IB_PORT_ACTIVE);
}

static void fatal_error(struct side *a, struct side *b)
{
	struct pci_dev *pdev = to_pci_dev(a->device->dma_device);
	void __iomem *registers = pci_iomap(pdev, 0, 0);

	if (!CHECK(registers))
		return;
	CHECK(!start_receiving(a, b) && !receive(a, 1, 8));
	writeq(BELFRY_OPCODE_DECLARE_FATAL, registers + BELFRY_REG_COMMAND);
	pci_iounmap(pdev, registers);
	EXPECT_EVENT(a, IB_EVENT_DEVICE_FATAL);
	EXPECT_WC(a, 1, IB_WC_WR_FLUSH_ERR);
	CHECK(!move_qp(a->qp, IB_QPS_ERR));
	CHECK(!post(a, 2, IB_WR_SEND, 0, piece(a, 0, 8), 0));
	EXPECT_WC(a, 2, IB_WC_WR_FLUSH_ERR);
}

static int __init belfry_test_init(void)
{
	run_case("immediates arrive, and a read scatters",
		 immediates_and_reads);
	run_case("a local invalidation ends remote access", local_invalidation);
	run_case("a remote invalidation ends remote access",
		 remote_invalidation);
	run_case("a send behind a registration takes its own error",
		 error_after_registration);
	run_case("a second registration fails", error_of_registration);
	run_case("a silent peer fails the send, not the registration",
		 silent_peer);
	run_case("each flush wakes an armed CQ", flushes_wake);
	run_case("established and drained are reported", state_events);
	run_case("bad requests are refused", refusals);
	run_case("destroying a QP keeps the CQEs of others",
		 destruction_keeps_others);
	run_case("an overrun ends every request", overrun);
	run_case("the GSI QP resumes after an error", gsi_resumes);
	run_case("the port follows its netdev", port_events);
	run_case("a fatal error flushes the QPs", fatal_error);
	return failed_checks() ? -EINVAL : 0;
}
module_init(belfry_test_init);

static void __exit belfry_test_exit(void)
{
}
module_exit(belfry_test_exit);

MODULE_DESCRIPTION("Tests of belfry_ib");
MODULE_LICENSE("GPL");
