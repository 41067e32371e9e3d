// SPDX-License-Identifier: GPL-2.0-only
/* The module, and the PCI function. */
#include <linux/dma-mapping.h>
#include <linux/iopoll.h>
#include <linux/module.h>

#include "belfry.h"

#define PCI_VENDOR_ID_BELFRY 0xbe1f
#define PCI_DEVICE_ID_BELFRY_NIC 0x0001
#define BOARD_IN_CAPABILITY 4
#define READY_POLL_US 100

static int await_ready(struct belfry_dev *dev)
{
	u64 status;
	int err;

	err = readq_poll_timeout(dev->registers + BELFRY_REG_STATUS, status,
				 status & BELFRY_STATUS_READY, READY_POLL_US,
				 BELFRY_TIMEOUT_MS * USEC_PER_MSEC);
	if (err)
		dev_err(&dev->pdev->dev, "the NIC did not become ready\n");
	return err;
}

/* The mailbox is enabled for as long as a driver runs, or after one crashed. */
static bool needs_reset(struct belfry_dev *dev)
{
	return belfry_read(dev, BELFRY_REG_ARP_CONTROL) &
		       BELFRY_ARP_CONTROL_ENABLE ||
	       belfry_read(dev, BELFRY_REG_STATUS) & BELFRY_STATUS_FATAL;
}

static void read_board(struct belfry_dev *dev)
{
	u8 capability = pci_find_capability(dev->pdev, PCI_CAP_ID_VNDR);
	u8 *bytes = (u8 *)&dev->board;
	u32 i;

	for (i = 0; capability && i < sizeof(dev->board); i++)
		pci_read_config_byte(dev->pdev,
				     capability + BOARD_IN_CAPABILITY + i,
				     &bytes[i]);
}

/* A MAC cannot wait for the NIC, and its network may be congested. */
static void start_ethernet(struct belfry_dev *dev)
{
	bool pfc = dev->board.flags & BELFRY_BOARD_PFC;

	belfry_write(dev, BELFRY_REG_MAC_CONTROL,
		     BELFRY_MAC_CONTROL_ENABLE |
			     FIELD_PREP(BELFRY_MAC_CONTROL_SEND_PAUSES, pfc));
	belfry_write(dev, BELFRY_REG_DCQCN_CONTROL,
		     BELFRY_REG_DCQCN_CONTROL_RESET |
			     BELFRY_DCQCN_CONTROL_ENABLE);
}

static int start_nic(struct belfry_dev *dev)
{
	u64 identity = BELFRY_ID_MAGIC | BELFRY_ID_MAJOR;
	u64 id = belfry_read(dev, BELFRY_REG_ID);
	struct pci_dev *pdev = dev->pdev;
	int err;

	if ((id ^ BELFRY_REG_ID_RESET) & identity)
		return dev_err_probe(
			&pdev->dev, -ENODEV,
			"the id register reads %#llx, and this driver needs %#llx\n",
			id, BELFRY_REG_ID_RESET);
	if (needs_reset(dev)) {
		dev_info(&pdev->dev,
			 "resetting a NIC that was not stopped in order\n");
		err = pci_reset_function_locked(pdev);
		if (err)
			return dev_err_probe(&pdev->dev, err,
					     "cannot reset the NIC\n");
	}
	dev->sizes = belfry_read(dev, BELFRY_REG_SIZES);
	dev->limits = belfry_read(dev, BELFRY_REG_LIMITS);
	err = await_ready(dev);
	if (err)
		return err;
	read_board(dev);
	if (dev->board.flags & BELFRY_BOARD_ETHERNET)
		start_ethernet(dev);
	return 0;
}

static struct belfry_dev *alloc_dev(struct pci_dev *pdev)
{
	struct belfry_dev *dev = ib_alloc_device(belfry_dev, ibdev);

	if (!dev)
		return NULL;
	dev->flush_queue = alloc_workqueue("belfry-flush", WQ_MEM_RECLAIM, 0);
	if (!dev->flush_queue) {
		ib_dealloc_device(&dev->ibdev);
		return NULL;
	}
	dev->pdev = pdev;
	dev->registers = pcim_iomap_table(pdev)[0];
	mutex_init(&dev->command_mutex);
	mutex_init(&dev->event_mutex);
	mutex_init(&dev->fence_mutex);
	mutex_init(&dev->port_mutex);
	init_completion(&dev->fence_done);
	INIT_WORK(&dev->fatal_work, belfry_fatal_work);
	ida_init(&dev->pds);
	xa_init_flags(&dev->keys, XA_FLAGS_ALLOC);
	xa_init_flags(&dev->cqs, XA_FLAGS_ALLOC);
	xa_init_flags(&dev->qps, XA_FLAGS_ALLOC);
	return dev;
}

static void free_dev(struct belfry_dev *dev)
{
	cancel_work_sync(&dev->fatal_work);
	destroy_workqueue(dev->flush_queue);
	WARN_ON(!ida_is_empty(&dev->pds));
	WARN_ON(!xa_empty(&dev->keys));
	WARN_ON(!xa_empty(&dev->cqs));
	WARN_ON(!xa_empty(&dev->qps));
	WARN_ON(atomic_read(&dev->buffers));
	ib_dealloc_device(&dev->ibdev);
}

static int belfry_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct belfry_dev *dev;
	int err;

	err = pcim_enable_device(pdev);
	if (err)
		return err;
	err = pcim_iomap_regions(pdev, BIT(0), KBUILD_MODNAME);
	if (err)
		return err;
	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, BELFRY_MAX_MESSAGE);

	dev = alloc_dev(pdev);
	if (!dev)
		return -ENOMEM;
	pci_set_drvdata(pdev, dev);
	err = start_nic(dev);
	if (err)
		goto free;
	pci_set_master(pdev);
	err = belfry_create_eqs(dev);
	if (err)
		goto free;
	err = belfry_create_netdev(dev);
	if (err)
		goto destroy_eqs;
	err = belfry_register_device(dev);
	if (err)
		goto destroy_netdev;
	return 0;

destroy_netdev:
	belfry_destroy_netdev(dev);
destroy_eqs:
	belfry_destroy_eqs(dev);
free:
	free_dev(dev);
	return err;
}

static void belfry_remove(struct pci_dev *pdev)
{
	struct belfry_dev *dev = pci_get_drvdata(pdev);

	belfry_unregister_device(dev);
	belfry_destroy_netdev(dev);
	belfry_destroy_eqs(dev);
	free_dev(dev);
}

static const struct pci_device_id belfry_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_BELFRY, PCI_DEVICE_ID_BELFRY_NIC) },
	{},
};
MODULE_DEVICE_TABLE(pci, belfry_ids);

static struct pci_driver belfry_driver = {
	.name = KBUILD_MODNAME,
	.id_table = belfry_ids,
	.probe = belfry_probe,
	.remove = belfry_remove,
};
module_pci_driver(belfry_driver);

MODULE_DESCRIPTION("Kernel verbs for the Belfry RDMA NIC");
MODULE_LICENSE("GPL");
