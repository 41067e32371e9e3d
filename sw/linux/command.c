// SPDX-License-Identifier: GPL-2.0-only
/* The command interface. */
#include <linux/delay.h>
#include <linux/jiffies.h>

#include "belfry.h"

#define POLL_US 20

/* Callers go on to free memory that the NIC knows, so its DMA must end here. */
static void lose_device(struct belfry_dev *dev, enum belfry_opcode opcode)
{
	dev_err(&dev->pdev->dev, "the NIC did not finish command %#x\n",
		opcode);
	WRITE_ONCE(dev->lost, true);
	pci_clear_master(dev->pdev);
	schedule_work(&dev->fatal_work);
}

static int execute(struct belfry_dev *dev, enum belfry_opcode opcode, u32 index)
{
	u64 command = FIELD_PREP(BELFRY_COMMAND_OPCODE, opcode) |
		      FIELD_PREP(BELFRY_COMMAND_INDEX, index);
	unsigned long deadline = jiffies + msecs_to_jiffies(BELFRY_TIMEOUT_MS);
	u64 status;
	u32 result;

	belfry_write(dev, BELFRY_REG_COMMAND, command);
	for (;;) {
		bool late = time_after(jiffies, deadline);

		status = belfry_read(dev, BELFRY_REG_COMMAND_STATUS);
		result = FIELD_GET(BELFRY_COMMAND_STATUS_RESULT, status);
		if (!(status & BELFRY_COMMAND_STATUS_RUNNING)) {
			if (result != BELFRY_RESULT_EVENT_BACKLOG)
				break;
			/* The interrupt handlers are making room. */
			belfry_write(dev, BELFRY_REG_COMMAND, command);
		}
		if (late || status == U64_MAX) {
			lose_device(dev, opcode);
			return -EIO;
		}
		usleep_range(POLL_US, 2 * POLL_US);
	}
	if (result == BELFRY_RESULT_OK)
		return 0;
	dev_err(&dev->pdev->dev,
		"the NIC refused command %#x for index %u with result %u\n",
		opcode, index, result);
	return result == BELFRY_RESULT_BAD_ARGUMENT ? -EINVAL : -EIO;
}

/*
 * Runs a command to its end, and may sleep. @command is NULL for one that has
 * neither arguments nor a reply.
 */
int belfry_run(struct belfry_dev *dev, enum belfry_opcode opcode, u32 index,
	       struct belfry_command *command)
{
	int err = -EIO;
	u32 i;

	mutex_lock(&dev->command_mutex);
	if (dev->lost)
		goto unlock;
	/* All of them, since each keeps its value from the last command. */
	for (i = 0; command && i < ARRAY_SIZE(command->arguments); i++)
		belfry_write(dev, BELFRY_REG_ARGUMENT + i * sizeof(u64),
			     command->arguments[i]);
	err = execute(dev, opcode, index);
	if (!err && command)
		command->reply = belfry_read(dev, BELFRY_REG_REPLY);
unlock:
	mutex_unlock(&dev->command_mutex);
	return err;
}
