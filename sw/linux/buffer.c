// SPDX-License-Identifier: GPL-2.0-only
/* Memory for rings and page tables. */
#include <linux/dma-mapping.h>
#include <linux/log2.h>

#include "belfry.h"

int belfry_alloc_buffer(struct belfry_dev *dev, struct belfry_buffer *buffer,
			size_t size)
{
	buffer->size =
		roundup_pow_of_two(max_t(size_t, size, BELFRY_PAGE_SIZE));
	buffer->memory = dma_alloc_coherent(&dev->pdev->dev, buffer->size,
					    &buffer->address, GFP_KERNEL);
	if (!buffer->memory)
		return -ENOMEM;
	atomic_inc(&dev->buffers);
	return 0;
}

/* Also takes one that was never allocated. */
void belfry_free_buffer(struct belfry_dev *dev, struct belfry_buffer *buffer)
{
	if (!buffer->memory)
		return;
	dma_free_coherent(&dev->pdev->dev, buffer->size, buffer->memory,
			  buffer->address);
	buffer->memory = NULL;
	atomic_dec(&dev->buffers);
}
