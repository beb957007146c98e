// SPDX-License-Identifier: GPL-2.0
/*
 * Times the parts of the allocators that the patches or the module touch, or must not.
 */
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "stopwatch.h"

#define OBJECT_SIZE	64
/* More than the empty slabs that a cache keeps. */
#define SLABS		16

int time_kmalloc(struct lap *lap)
{
	void *object;

	lap->ticks = TICKS_OF(object = kmalloc(OBJECT_SIZE, GFP_ATOMIC));
	kfree(object);
	return object ? 0 : -ENOMEM;
}

int time_kfree(struct lap *lap)
{
	void *object = kmalloc(OBJECT_SIZE, GFP_KERNEL);

	lap->ticks = TICKS_OF(kfree(object));
	return object ? 0 : -ENOMEM;
}

int time_free_slab(struct lap *lap)
{
	/* One object fills a slab, and with this flag no sheaf keeps it once it is freed. */
	struct kmem_cache *cache = kmem_cache_create("stopwatch", SZ_32K, NULL, SLAB_NOLEAKTRACE);
	void *objects[SLABS];
	bool was_freed = false;
	int count;

	if (!cache)
		return -ENOMEM;

	/* The last lap is the one that counts. */
	count = kmem_cache_alloc_bulk(cache, GFP_KERNEL, SLABS, objects) ? SLABS : 0;
	for (int i = 0; i < count; i++) {
		lap->ticks = TICKS_OF(kmem_cache_free(cache, objects[i]));
		was_freed = !PageSlab(virt_to_page(objects[i]));
	}
	kmem_cache_destroy(cache);
	return was_freed ? 0 : -EAGAIN;
}

int time_free_page(struct lap *lap)
{
	struct page *page = alloc_page(GFP_KERNEL);

	if (!page)
		return -ENOMEM;

	lap->ticks = TICKS_OF(__free_page(page));
	return 0;
}
