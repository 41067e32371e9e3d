// SPDX-License-Identifier: GPL-2.0-only
/* Event queues and their interrupts. */
#include <linux/interrupt.h>
#include <linux/slab.h>

#include "belfry.h"

/* A full EQ loses nothing, so it need not have room for every event. */
#define EQ_SLOTS 1024
/* The driver makes no on-demand regions, and leaves out their EQ. */
#define FIRST_COMPLETION_EQ (BELFRY_RESERVED_EQ_FAULT + 1)

static bool next_eqe(struct belfry_eq *eq, struct belfry_eqe *eqe)
{
	const struct belfry_eqe *ring = eq->ring.memory;
	const struct belfry_eqe *slot = &ring[eq->consumer % EQ_SLOTS];

	if (belfry_eqe_owner(slot) != belfry_lap(eq->consumer, EQ_SLOTS))
		return false;
	dma_rmb();
	*eqe = *slot;
	eq->consumer++;
	return true;
}

/* Frees the entries that were read, and interrupts at once if more have come. */
static void arm_eq(struct belfry_eq *eq)
{
	u32 index = belfry_doorbell_index(eq->consumer, EQ_SLOTS);

	belfry_write(eq->dev, BELFRY_REG_DOORBELL_EQ,
		     FIELD_PREP(BELFRY_DOORBELL_EQ_ID, eq->id) |
			     FIELD_PREP(BELFRY_DOORBELL_EQ_INDEX, index) |
			     BELFRY_DOORBELL_EQ_ARM);
}

static irqreturn_t completion_interrupt(int irq, void *data)
{
	struct belfry_eq *eq = data;
	struct belfry_eqe eqe;
	struct belfry_cq *cq;

	while (next_eqe(eq, &eqe)) {
		cq = xa_load(&eq->dev->cqs, belfry_eqe_resource(&eqe));
		if (cq)
			belfry_cq_notify(cq);
	}
	arm_eq(eq);
	return IRQ_HANDLED;
}

/* A thread, because some events call for commands. */
static irqreturn_t async_interrupt(int irq, void *data)
{
	struct belfry_eq *eq = data;
	struct belfry_dev *dev = eq->dev;
	u32 first = eq->consumer;
	struct belfry_eqe eqe;

	while (next_eqe(eq, &eqe)) {
		if (belfry_eqe_kind(&eqe) == BELFRY_EVENT_TYPE_TEST)
			complete(&dev->fence_done);
		else
			belfry_handle_event(dev, &eqe);
	}
	/* The NIC interrupts without an entry when writing one has failed. */
	if (eq->consumer == first &&
	    belfry_read(dev, BELFRY_REG_STATUS) & BELFRY_STATUS_FATAL)
		schedule_work(&dev->fatal_work);
	else
		arm_eq(eq);
	return IRQ_HANDLED;
}

/* Returns once all asynchronous events that were raised so far are handled. */
int belfry_fence_events(struct belfry_dev *dev)
{
	unsigned long timeout = msecs_to_jiffies(BELFRY_TIMEOUT_MS);
	int err;

	if (READ_ONCE(dev->fatal))
		return -EIO;
	mutex_lock(&dev->fence_mutex);
	reinit_completion(&dev->fence_done);
	err = belfry_run(dev, BELFRY_OPCODE_TEST_EQ, BELFRY_RESERVED_EQ_ASYNC,
			 NULL);
	if (!err && !wait_for_completion_timeout(&dev->fence_done, timeout)) {
		dev_err(&dev->pdev->dev, "the test event did not interrupt\n");
		err = -ETIMEDOUT;
	}
	mutex_unlock(&dev->fence_mutex);
	return err;
}

static int request_vector(struct belfry_eq *eq, u32 vector)
{
	struct pci_dev *pdev = eq->dev->pdev;

	eq->irq = pci_irq_vector(pdev, vector);
	snprintf(eq->name, sizeof(eq->name), "belfry-eq%u@%s", eq->id,
		 pci_name(pdev));
	if (eq->id == BELFRY_RESERVED_EQ_ASYNC)
		return request_threaded_irq(eq->irq, NULL, async_interrupt,
					    IRQF_ONESHOT, eq->name, eq);
	return request_irq(eq->irq, completion_interrupt, 0, eq->name, eq);
}

static int create_eq(struct belfry_dev *dev, u32 vector)
{
	struct belfry_eq *eq = &dev->eqs[vector];
	struct belfry_command command = {};
	int err;

	eq->dev = dev;
	eq->id = vector ? FIRST_COMPLETION_EQ + vector - 1 :
			  BELFRY_RESERVED_EQ_ASYNC;
	eq->consumer = EQ_SLOTS;
	spin_lock_init(&eq->lock);
	err = belfry_alloc_buffer(dev, &eq->ring,
				  EQ_SLOTS * sizeof(struct belfry_eqe));
	if (err)
		return err;
	err = request_vector(eq, vector);
	if (err)
		goto free_ring;

	command.BELFRY_ARGUMENT(CREATE_EQ_RING) =
		eq->ring.address |
		FIELD_PREP(BELFRY_CREATE_EQ_RING_LOG_ENTRIES, ilog2(EQ_SLOTS));
	command.BELFRY_ARGUMENT(CREATE_EQ_CONTROL) =
		FIELD_PREP(BELFRY_CREATE_EQ_CONTROL_VECTOR, vector);
	err = belfry_run(dev, BELFRY_OPCODE_CREATE_EQ, eq->id, &command);
	if (err)
		goto free_vector;
	return 0;

free_vector:
	free_irq(eq->irq, eq);
free_ring:
	belfry_free_buffer(dev, &eq->ring);
	return err;
}

int belfry_create_eqs(struct belfry_dev *dev)
{
	int completion_eqs =
		FIELD_GET(BELFRY_LIMITS_EQS, dev->limits) - FIRST_COMPLETION_EQ;
	int vectors = 1 + min_t(int, completion_eqs, num_online_cpus());
	int err;

	vectors = pci_alloc_irq_vectors(dev->pdev, 2, vectors, PCI_IRQ_MSIX);
	if (vectors < 0)
		return dev_err_probe(&dev->pdev->dev, vectors,
				     "cannot get two MSI-X vectors\n");
	dev->eqs = kcalloc(vectors, sizeof(*dev->eqs), GFP_KERNEL);
	err = -ENOMEM;
	if (!dev->eqs)
		goto destroy;
	for (; dev->num_eqs < vectors; dev->num_eqs++) {
		err = create_eq(dev, dev->num_eqs);
		if (err)
			goto destroy;
	}
	/* This proves DMA and interrupts before anything relies on them. */
	err = belfry_fence_events(dev);
	if (err)
		goto destroy;
	return 0;

destroy:
	belfry_destroy_eqs(dev);
	return err;
}

void belfry_destroy_eqs(struct belfry_dev *dev)
{
	while (dev->num_eqs) {
		struct belfry_eq *eq = &dev->eqs[--dev->num_eqs];

		belfry_run(dev, BELFRY_OPCODE_DESTROY_EQ, eq->id, NULL);
		free_irq(eq->irq, eq);
		belfry_free_buffer(dev, &eq->ring);
	}
	kfree(dev->eqs);
	pci_free_irq_vectors(dev->pdev);
}
