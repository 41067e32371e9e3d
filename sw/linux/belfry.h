/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The driver's objects, and what its files offer each other.
 *
 * Mutexes nest as event_mutex, then a QP's or port_mutex, then command_mutex.
 * Spinlocks nest as an EQ's, then a CQ's, then a work queue's.
 */
#ifndef BELFRY_H
#define BELFRY_H

#include <linux/bitfield.h>
#include <linux/completion.h>
#include <linux/idr.h>
#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/netdevice.h>
#include <linux/pci.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>
#include <linux/version.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "belfry_layouts.h"
#include "belfry_regs.h"

#define BELFRY_PORT 1
#define BELFRY_GIDS 8
#define BELFRY_MAX_PD U16_MAX
#define BELFRY_PAGE_SIZE SZ_4K
#define BELFRY_UNIT 32 /* WQEs are padded to this many bytes */
#define BELFRY_SLOT ((u32)sizeof(struct belfry_wqe_sge))
#define BELFRY_PSN_MASK GENMASK(23, 0)
#define BELFRY_MAX_MESSAGE SZ_2G
#define BELFRY_MAX_SGES 15
#define BELFRY_TABLE_PAGES (BELFRY_PAGE_SIZE / sizeof(__le64))

/* A ring is contiguous, so these keep it within the page allocator's 4 MiB. */
#define BELFRY_MAX_REQUESTS 4096
#define BELFRY_MAX_CQES 32768

/* Generous, since a simulated NIC is a thousand times slower than a chip. */
#define BELFRY_TIMEOUT_MS 30000

/* Zeroed memory that the NIC can reach. Its size is a power of two. */
struct belfry_buffer {
	void *memory;
	dma_addr_t address;
	size_t size;
};

/* The body of the function's vendor-specific PCI capability. */
struct belfry_board {
	u8 mac[ETH_ALEN] __aligned(2);
	u8 flags;
};

#define BELFRY_BOARD_ETHERNET BIT(0) /* the frame ports lead to a MAC */
#define BELFRY_BOARD_PFC BIT(1)

struct belfry_eq {
	struct belfry_dev *dev;
	struct belfry_buffer ring;
	u32 id;
	u32 consumer;
	int irq;
	spinlock_t lock; /* held while a completion handler runs */
	char name[40];
};

struct belfry_dev {
	struct ib_device ibdev;
	struct pci_dev *pdev;
	struct net_device *netdev;
	void __iomem *registers;
	struct belfry_board board;
	u64 sizes;
	u64 limits;
	atomic_t buffers;

	struct mutex command_mutex; /* the NIC runs one at a time */
	bool lost; /* it has stopped answering */

	/* One for each MSI-X vector: asynchronous events, then completions. */
	struct belfry_eq *eqs;
	u32 num_eqs;

	struct mutex event_mutex; /* keeps an event's QP or CQ alive */
	bool registered;
	bool fatal;
	struct work_struct fatal_work;
	struct mutex fence_mutex; /* one test event at a time */
	struct completion fence_done;

	/* Clients wait for flushes while they reclaim memory. */
	struct workqueue_struct *flush_queue;

	struct ida pds;
	struct xarray keys;
	struct xarray cqs;
	struct xarray qps;
	u32 next_key;
	u32 next_cq;
	u32 next_qp;

	struct mutex port_mutex; /* for the rest */
	u64 mac;
	u32 ip;
	u32 gid_ips[BELFRY_GIDS]; /* 0 unless the GID is an IPv4 one */
	bool port_up;
};

struct belfry_pd {
	struct ib_pd ibpd;
	u32 id;
};

struct belfry_mr {
	struct ib_mr ibmr;
	struct belfry_buffer table; /* only for fast registration */
	u32 max_pages;
	u32 pages;
};

/* Addresses are numbers, as the NIC takes them. */
struct belfry_path {
	u64 mac;
	u32 ip;
	u16 udp_source;
	u8 hop_limit;
	u8 traffic_class;
};

struct belfry_ah {
	struct ib_ah ibah;
	struct belfry_path path;
};

struct belfry_cq {
	struct ib_cq ibcq;
	struct belfry_eq *eq;
	struct belfry_buffer ring;
	u32 id;
	u32 slots;
	atomic_t armed;
	struct work_struct notify_work;

	spinlock_t lock; /* for the rest */
	u32 consumer;
	u32 reported;
	struct list_head finished; /* work queues with requests to report */
};

/* The producer's end of a ring of WQEs. */
struct belfry_work_ring {
	struct belfry_buffer buffer;
	u32 id;
	u32 wqe_size; /* the largest */
	u32 position; /* in bytes, and free-running */
};

/* What a completion needs to know of its request. */
struct belfry_request {
	u64 wr_id;
	/* In 64 bits, as a few long requests go right round the wire's 24. */
	u64 psn;
	u32 packets; /* 0 for a registration or an invalidation */
	u32 position;
	u32 length;
	u16 vendor_error;
	u8 opcode;
	bool signaled;
};

enum belfry_wq_phase {
	BELFRY_WQ_CLOSED, /* it refuses requests */
	BELFRY_WQ_RUNNING, /* the NIC gets them, even in ERR */
	BELFRY_WQ_FAILED, /* its error CQE is read, so the driver flushes them */
};

/*
 * One side of a QP. The indices run freely: requests from tail have a result
 * that is yet to be polled, and those from finished to head are the NIC's.
 */
struct belfry_wq {
	struct belfry_qp *qp;
	struct belfry_cq *cq;
	struct list_head cq_entry; /* under the CQ's lock */
	u32 depth;
	u32 max_sges;

	spinlock_t lock; /* for the rest */
	enum belfry_wq_phase phase;
	struct belfry_work_ring ring;
	struct belfry_request *requests;
	u32 mask;
	u32 tail;
	u32 finished;
	u32 head;
};

struct belfry_qp {
	struct ib_qp ibqp;
	u32 index;
	bool signal_all;
	struct belfry_wq sq;
	struct belfry_wq rq;

	/* Under the SQ's lock. */
	struct belfry_work_ring scatter;
	u64 next_psn;
	u32 mtu;

	struct mutex mutex; /* for the rest */
	struct ib_qp_attr attr;
	struct belfry_path path;
};

#define to_belfry_dev(p) container_of(p, struct belfry_dev, ibdev)
#define to_belfry_pd(p) container_of(p, struct belfry_pd, ibpd)
#define to_belfry_mr(p) container_of(p, struct belfry_mr, ibmr)
#define to_belfry_ah(p) container_of(p, struct belfry_ah, ibah)
#define to_belfry_cq(p) container_of(p, struct belfry_cq, ibcq)
#define to_belfry_qp(p) container_of(p, struct belfry_qp, ibqp)

static inline u64 belfry_read(struct belfry_dev *dev, u32 offset)
{
	return readq(dev->registers + offset);
}

/* It follows earlier writes to the rings, so a doorbell needs no barrier. */
static inline void belfry_write(struct belfry_dev *dev, u32 offset, u64 value)
{
	writeq(value, dev->registers + offset);
}

/* The owner bits of the entry with this index, in a CQ or an EQ. */
static inline u32 belfry_lap(u32 index, u32 slots)
{
	return (index >> ilog2(slots)) % 8;
}

/* An index as the doorbells of CQs and EQs take it. */
static inline u32 belfry_doorbell_index(u32 index, u32 slots)
{
	return index & (8 * slots - 1);
}

/* buffer.c */
int belfry_alloc_buffer(struct belfry_dev *dev, struct belfry_buffer *buffer,
			size_t size);
void belfry_free_buffer(struct belfry_dev *dev, struct belfry_buffer *buffer);

/* command.c */
struct belfry_command {
	u64 arguments[BELFRY_REG_ARGUMENT_COUNT];
	u64 reply;
};

/* Designates an argument by its name, such as SET_QP_CONTROL. */
#define BELFRY_ARGUMENT(name) \
	arguments[(BELFRY_REG_##name - BELFRY_REG_ARGUMENT) / sizeof(u64)]

int belfry_run(struct belfry_dev *dev, enum belfry_opcode opcode, u32 index,
	       struct belfry_command *command);

/* eq.c */
int belfry_create_eqs(struct belfry_dev *dev);
void belfry_destroy_eqs(struct belfry_dev *dev);
int belfry_fence_events(struct belfry_dev *dev);

/* events.c */
void belfry_handle_event(struct belfry_dev *dev, const struct belfry_eqe *eqe);
void belfry_fatal_work(struct work_struct *work);
void belfry_set_registered(struct belfry_dev *dev, bool registered);
void belfry_release_index(struct belfry_dev *dev, struct xarray *table,
			  u32 index);

/* device.c */
int belfry_register_device(struct belfry_dev *dev);
void belfry_unregister_device(struct belfry_dev *dev);

/* netdev.c */
int belfry_create_netdev(struct belfry_dev *dev);
void belfry_destroy_netdev(struct belfry_dev *dev);
void belfry_receive_arp(struct belfry_dev *dev);

/* address.c */
int belfry_set_mac(struct belfry_dev *dev, const u8 *mac);
int belfry_set_port_up(struct belfry_dev *dev, bool up);
int belfry_add_gid(const struct ib_gid_attr *attr, void **context);
int belfry_del_gid(const struct ib_gid_attr *attr, void **context);
int belfry_resolve_path(struct belfry_dev *dev, const struct rdma_ah_attr *attr,
			u32 qpn, u32 peer_qpn, struct belfry_path *path);
int belfry_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		     struct ib_udata *udata);
int belfry_destroy_ah(struct ib_ah *ibah, u32 flags);

/* mr.c */
int belfry_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int belfry_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
struct ib_mr *belfry_get_dma_mr(struct ib_pd *ibpd, int access);
struct ib_mr *belfry_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type,
			      u32 max_pages);
int belfry_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int entries,
		     unsigned int *offset);
struct ib_mr *belfry_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length,
				 u64 iova, int access, struct ib_udata *udata);
int belfry_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);

/* cq.c */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 11, 0)
#define belfry_cq_user_data ib_udata
#else
#define belfry_cq_user_data uverbs_attr_bundle
#endif
int belfry_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct belfry_cq_user_data *user_data);
int belfry_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int belfry_poll_cq(struct ib_cq *ibcq, int entries, struct ib_wc *wc);
int belfry_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
void belfry_cq_notify(struct belfry_cq *cq);
void belfry_cq_announce(struct belfry_wq *wq);
void belfry_cq_discard(struct belfry_wq *wq);

/* qp.c */
int belfry_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata);
int belfry_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		     struct ib_udata *udata);
int belfry_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init);
int belfry_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
void belfry_abandon_qp(struct belfry_qp *qp, bool notify);

/* wq.c */
int belfry_alloc_work_ring(struct belfry_dev *dev,
			   struct belfry_work_ring *ring, u32 wqes,
			   u32 header_size, u32 max_sges);
void belfry_write_wqe(struct belfry_work_ring *ring, const void *header,
		      u32 header_size, const struct ib_sge *sges, u32 count);
int belfry_wq_init(struct belfry_wq *wq, struct belfry_qp *qp,
		   struct ib_cq *ibcq, u32 depth, u32 max_sges);
void belfry_wq_free(struct belfry_dev *dev, struct belfry_wq *wq);
void belfry_wq_open(struct belfry_wq *wq);
void belfry_wq_reset(struct belfry_wq *wq);
void belfry_wq_abandon(struct belfry_wq *wq);
bool belfry_wq_poll(struct belfry_wq *wq, struct ib_wc *wc);
/* These need the work queue's lock. */
int belfry_wq_check(const struct belfry_wq *wq, int sges);
void belfry_wq_fail(struct belfry_wq *wq, u32 vendor_error);

static inline struct belfry_request *belfry_wq_at(struct belfry_wq *wq,
						  u32 index)
{
	return &wq->requests[index & wq->mask];
}

/* An empty list takes one slot too, for the dummy SGE. */
static inline u32 belfry_wqe_size(u32 header_size, u32 sges)
{
	return round_up(header_size + max(sges, 1U) * BELFRY_SLOT, BELFRY_UNIT);
}

/* send.c */
int belfry_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr);
void belfry_handle_send_cqe(struct belfry_qp *qp, const struct belfry_cqe *cqe);

/* receive.c */
int belfry_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr);
void belfry_write_receive_wqe(struct belfry_work_ring *ring, u32 psn,
			      const struct ib_sge *sges, u32 count);
void belfry_ring_rq(struct belfry_dev *dev,
		    const struct belfry_work_ring *ring);
bool belfry_handle_receive_cqe(struct belfry_qp *qp,
			       const struct belfry_cqe *cqe, struct ib_wc *wc);

/* status.c */
enum ib_wc_status belfry_wc_status(u32 vendor_error, enum ib_wc_opcode opcode);
bool belfry_is_packet_error(u32 vendor_error);

#endif
