// SPDX-License-Identifier: GPL-2.0-only
/* The RDMA device: what it tells the core about itself. */
#include <net/addrconf.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "belfry.h"

/* A locally administered OUI, as in sw/driver. */
#define VENDOR_OUI 0x02be1f
#define ACK_DELAY_CODE 8

static int belfry_query_device(struct ib_device *ibdev,
			       struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	struct belfry_dev *dev = to_belfry_dev(ibdev);
	int reads = FIELD_GET(BELFRY_LIMITS_READS, dev->limits);
	int qps = FIELD_GET(BELFRY_SIZES_QPS, dev->sizes);
	u64 id = belfry_read(dev, BELFRY_REG_ID);

	*attr = (struct ib_device_attr){
		.sys_image_guid = ibdev->node_guid,
		.max_mr_size = BELFRY_TABLE_PAGES * BELFRY_PAGE_SIZE,
		.page_size_cap = BELFRY_PAGE_SIZE,
		.vendor_id = VENDOR_OUI,
		.vendor_part_id = dev->pdev->device,
		.hw_ver = FIELD_GET(BELFRY_ID_MAJOR, id),
		.max_qp = qps - 1,
		.max_qp_wr = BELFRY_MAX_REQUESTS,
		.device_cap_flags =
			IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
			IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
			IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_MEM_MGT_EXTENSIONS,
		.max_send_sge = BELFRY_MAX_SGES,
		.max_recv_sge = BELFRY_MAX_SGES,
		.max_sge_rd = BELFRY_MAX_SGES,
		.max_cq = FIELD_GET(BELFRY_SIZES_CQS, dev->sizes) - 1,
		.max_cqe = BELFRY_MAX_CQES,
		.max_mr = FIELD_GET(BELFRY_SIZES_KEYS, dev->sizes) - 1,
		.max_pd = BELFRY_MAX_PD,
		.max_qp_rd_atom = reads,
		.max_qp_init_rd_atom = reads,
		.max_res_rd_atom = reads * qps,
		.max_ah = INT_MAX,
		.max_fast_reg_page_list_len = BELFRY_TABLE_PAGES,
		.max_pkeys = 1,
		.local_ca_ack_delay = ACK_DELAY_CODE,
	};
	return 0;
}

static u16 read_saturated(struct belfry_dev *dev, u32 counter)
{
	return min_t(u64, belfry_read(dev, counter), U16_MAX);
}

static int belfry_query_port(struct ib_device *ibdev, u32 port,
			     struct ib_port_attr *attr)
{
	struct belfry_dev *dev = to_belfry_dev(ibdev);
	bool up = READ_ONCE(dev->port_up);

	attr->state = up ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attr->phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP :
				IB_PORT_PHYS_STATE_DISABLED;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = iboe_get_mtu(READ_ONCE(dev->netdev->mtu));
	attr->gid_tbl_len = BELFRY_GIDS;
	attr->ip_gids = true;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->max_msg_sz = BELFRY_MAX_MESSAGE;
	attr->bad_pkey_cntr =
		read_saturated(dev, BELFRY_REG_COUNTERS_RX_BAD_PKEY);
	attr->qkey_viol_cntr =
		read_saturated(dev, BELFRY_REG_COUNTERS_RX_BAD_QKEY);
	attr->pkey_tbl_len = 1;
	attr->max_vl_num = 1;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_EDR;
	return 0;
}

static int belfry_get_port_immutable(struct ib_device *ibdev, u32 port,
				     struct ib_port_immutable *immutable)
{
	immutable->pkey_tbl_len = 1;
	immutable->gid_tbl_len = BELFRY_GIDS;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer belfry_get_link_layer(struct ib_device *ibdev,
						  u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static int belfry_query_pkey(struct ib_device *ibdev, u32 port, u16 index,
			     u16 *pkey)
{
	if (index)
		return -EINVAL;
	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}

#define DESCRIBE_COUNTER(text) { .name = text },
static const struct rdma_stat_desc counters[] = { BELFRY_COUNTERS_NAMES(
	DESCRIBE_COUNTER) };

static struct rdma_hw_stats *belfry_alloc_hw_port_stats(struct ib_device *ibdev,
							u32 port)
{
	return rdma_alloc_hw_stats_struct(counters, ARRAY_SIZE(counters),
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int belfry_get_hw_stats(struct ib_device *ibdev,
			       struct rdma_hw_stats *stats, u32 port, int index)
{
	struct belfry_dev *dev = to_belfry_dev(ibdev);
	u32 i;

	for (i = 0; i < ARRAY_SIZE(counters); i++)
		stats->value[i] =
			belfry_read(dev, BELFRY_REG_COUNTERS + i * sizeof(u64));
	return ARRAY_SIZE(counters);
}

/* Without alloc_ucontext, the core makes no device file for programs. */
static const struct ib_device_ops belfry_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,

	.add_gid = belfry_add_gid,
	.alloc_hw_port_stats = belfry_alloc_hw_port_stats,
	.alloc_mr = belfry_alloc_mr,
	.alloc_pd = belfry_alloc_pd,
	.create_ah = belfry_create_ah,
	.create_cq = belfry_create_cq,
	.create_qp = belfry_create_qp,
	.dealloc_pd = belfry_dealloc_pd,
	.del_gid = belfry_del_gid,
	.dereg_mr = belfry_dereg_mr,
	.destroy_ah = belfry_destroy_ah,
	.destroy_cq = belfry_destroy_cq,
	.destroy_qp = belfry_destroy_qp,
	.get_dma_mr = belfry_get_dma_mr,
	.get_hw_stats = belfry_get_hw_stats,
	.get_link_layer = belfry_get_link_layer,
	.get_port_immutable = belfry_get_port_immutable,
	.map_mr_sg = belfry_map_mr_sg,
	.modify_qp = belfry_modify_qp,
	.poll_cq = belfry_poll_cq,
	.post_recv = belfry_post_recv,
	.post_send = belfry_post_send,
	.query_device = belfry_query_device,
	.query_pkey = belfry_query_pkey,
	.query_port = belfry_query_port,
	.query_qp = belfry_query_qp,
	.reg_user_mr = belfry_reg_user_mr,
	.req_notify_cq = belfry_req_notify_cq,

	INIT_RDMA_OBJ_SIZE(ib_ah, belfry_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_cq, belfry_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_pd, belfry_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_qp, belfry_qp, ibqp),
};

int belfry_register_device(struct belfry_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	int err;

	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = dev->num_eqs - 1;
	ibdev->dev.parent = &dev->pdev->dev;
	strscpy(ibdev->node_desc, "Belfry RDMA NIC", sizeof(ibdev->node_desc));
	addrconf_addr_eui48((u8 *)&ibdev->node_guid, dev->netdev->dev_addr);
	ib_set_device_ops(ibdev, &belfry_ops);

	err = ib_device_set_netdev(ibdev, dev->netdev, BELFRY_PORT);
	if (err)
		return err;
	err = ib_register_device(ibdev, "belfry%d", &dev->pdev->dev);
	if (err) {
		ib_device_set_netdev(ibdev, NULL, BELFRY_PORT);
		return err;
	}
	belfry_set_registered(dev, true);
	return 0;
}

void belfry_unregister_device(struct belfry_dev *dev)
{
	belfry_set_registered(dev, false);
	ib_unregister_device(&dev->ibdev);
}
