/* SPDX-License-Identifier: GPL-2.0-only */
/* Two devices with a QP each, connected by hand, and checks on them. */
#ifndef BELFRY_TEST_PAIR_H
#define BELFRY_TEST_PAIR_H

#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

#define DEPTH 80
#define MEMORY_SIZE SZ_16K
#define PATIENCE (20 * HZ)

struct side {
	struct ib_device *device;
	const struct ib_gid_attr *gid;
	struct ib_event_handler handler;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_mr *mr;
	u8 *memory;
	dma_addr_t address;
	unsigned long events; /* a bit for each ib_event_type that has come */
	atomic_t wakeups;
};

extern wait_queue_head_t changed;

bool check(bool holds, const char *text, int line);
#define CHECK(condition) check(condition, #condition, __LINE__)
#define EVENTUALLY(condition)                                               \
	check(wait_event_timeout(changed, condition, PATIENCE), #condition, \
	      __LINE__)
#define EXPECT_EVENT(side, type) EVENTUALLY(test_bit(type, &(side)->events))

struct ib_wc expect_wc(struct side *side, u64 id, enum ib_wc_status status,
		       int line);
#define EXPECT_WC(side, id, status) expect_wc(side, id, status, __LINE__)

struct ib_qp *create_qp(struct side *side);
int move_qp(struct ib_qp *qp, enum ib_qp_state state);
enum ib_qp_state state_of(struct ib_qp *qp);
struct rdma_ah_attr route_to(struct side *from, struct side *to);
int start_receiving(struct side *side, struct side *peer);
int start_sending(struct side *side);

/* Runs a case on two fresh sides, whose QPs are in INIT. */
void run_case(const char *name, void (*body)(struct side *a, struct side *b));
int failed_checks(void);

#endif
