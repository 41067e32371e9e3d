// SPDX-License-Identifier: GPL-2.0-only
/* Protection domains and memory keys. */
#include <linux/random.h>
#include <linux/slab.h>

#include "belfry.h"

int belfry_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct belfry_dev *dev = to_belfry_dev(ibpd->device);
	int id = ida_alloc_range(&dev->pds, 1, BELFRY_MAX_PD, GFP_KERNEL);

	if (id < 0)
		return id;
	to_belfry_pd(ibpd)->id = id;
	return 0;
}

int belfry_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	ida_free(&to_belfry_dev(ibpd->device)->pds, to_belfry_pd(ibpd)->id);
	return 0;
}

/* Enters a region in the key table. @command lacks what all regions share. */
static int set_key(struct ib_pd *ibpd, struct belfry_mr *mr,
		   struct belfry_command *command)
{
	struct belfry_dev *dev = to_belfry_dev(ibpd->device);
	u32 keys = FIELD_GET(BELFRY_SIZES_KEYS, dev->sizes);
	u8 tag = get_random_u32();
	u32 index;
	int err;

	err = xa_alloc_cyclic(&dev->keys, &index, mr, XA_LIMIT(1, keys - 1),
			      &dev->next_key, GFP_KERNEL);
	if (err < 0)
		return -ENOMEM;
	command->BELFRY_ARGUMENT(SET_KEY_CONTROL) |=
		FIELD_PREP(BELFRY_SET_KEY_CONTROL_TAG, tag) |
		FIELD_PREP(BELFRY_SET_KEY_CONTROL_KIND,
			   BELFRY_KEY_KIND_REGION) |
		FIELD_PREP(BELFRY_SET_KEY_CONTROL_PD, to_belfry_pd(ibpd)->id);
	err = belfry_run(dev, BELFRY_OPCODE_SET_KEY, index, command);
	if (err) {
		xa_erase(&dev->keys, index);
		return err;
	}
	mr->ibmr.lkey = FIELD_PREP(BELFRY_MEMORY_KEY_INDEX, index) |
			FIELD_PREP(BELFRY_MEMORY_KEY_TAG, tag);
	mr->ibmr.rkey = mr->ibmr.lkey;
	return 0;
}

/* A region from address 0 with no page table: its addresses are the bus's. */
struct ib_mr *belfry_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct belfry_command command = {
		.BELFRY_ARGUMENT(SET_KEY_CONTROL) =
			FIELD_PREP(BELFRY_SET_KEY_CONTROL_ACCESS, access),
		.BELFRY_ARGUMENT(SET_KEY_LENGTH) = U64_MAX,
	};
	struct belfry_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	err = set_key(ibpd, mr, &command);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}
	return &mr->ibmr;
}

struct ib_mr *belfry_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type,
			      u32 max_pages)
{
	struct belfry_command command = {
		.BELFRY_ARGUMENT(SET_KEY_CONTROL) =
			BELFRY_SET_KEY_CONTROL_FAST |
			FIELD_PREP(BELFRY_SET_KEY_CONTROL_LEVELS, 1),
	};
	struct belfry_dev *dev = to_belfry_dev(ibpd->device);
	struct belfry_mr *mr;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > BELFRY_TABLE_PAGES)
		return ERR_PTR(-EINVAL);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->max_pages = max_pages;
	err = belfry_alloc_buffer(dev, &mr->table, BELFRY_PAGE_SIZE);
	if (err)
		goto free;
	command.BELFRY_ARGUMENT(SET_KEY_ROOT) = mr->table.address;
	err = set_key(ibpd, mr, &command);
	if (err)
		goto free;
	return &mr->ibmr;

free:
	belfry_free_buffer(dev, &mr->table);
	kfree(mr);
	return ERR_PTR(err);
}

/* The registration's rights decide what a page may be used for. */
static int enter_page(struct ib_mr *ibmr, u64 address)
{
	struct belfry_mr *mr = to_belfry_mr(ibmr);
	__le64 *table = mr->table.memory;

	if (mr->pages == mr->max_pages)
		return -ENOMEM;
	table[mr->pages++] =
		cpu_to_le64(address | BELFRY_PAGE_TABLE_ENTRY_READABLE |
			    BELFRY_PAGE_TABLE_ENTRY_WRITABLE);
	return 0;
}

int belfry_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int entries,
		     unsigned int *offset)
{
	if (ibmr->page_size != BELFRY_PAGE_SIZE)
		return -EINVAL;
	to_belfry_mr(ibmr)->pages = 0;
	return ib_sg_to_pages(ibmr, sg, entries, offset, enter_page);
}

/* The core gives no kernel client a device that lacks this operation. */
struct ib_mr *belfry_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length,
				 u64 iova, int access, struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

int belfry_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct belfry_dev *dev = to_belfry_dev(ibmr->device);
	u32 index = FIELD_GET(BELFRY_MEMORY_KEY_INDEX, ibmr->lkey);
	struct belfry_mr *mr = to_belfry_mr(ibmr);

	/* Only a NIC that is lost fails this, and it makes no more DMA. */
	belfry_run(dev, BELFRY_OPCODE_FREE_KEY, index, NULL);
	xa_erase(&dev->keys, index);
	belfry_free_buffer(dev, &mr->table);
	kfree(mr);
	return 0;
}
