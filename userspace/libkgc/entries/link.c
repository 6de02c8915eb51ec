// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Weak links, and the weak handles that are made of them. */
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"

#include <errno.h>

/* The tables' memory counts towards the next pause, or dead links would pile up beside a small heap. */
#define LINK_BYTES 100

static struct lk_registry *links_of(struct kgc_heap *heap)
{
	return &heap->registries[KGC_TABLE_LINKS];
}

static struct lk_entry *find(struct kgc_heap *heap, void *const *slot, unsigned int flags)
{
	struct lk_entry like = { .op = KGC_LOG_LINK, .flags = flags, .b = (uintptr_t)slot };

	return lk_registry_find(links_of(heap), &like);
}

static int check_slot(void **slot, unsigned int flags)
{
	if (flags & ~KGC_LINK_LONG)
		return lk_fail(-EINVAL, "%#x is neither 0 nor KGC_LINK_LONG", flags);
	if (!slot || (uintptr_t)slot % sizeof(*slot))
		return lk_fail(-EINVAL, "a link's slot must be an aligned word, and %p is not",
			       slot);
	return 0;
}

static int check_holder(const struct kgc_heap *heap, void **slot)
{
	struct kgc_object holder;

	if (!lk_in_heap(heap, (uintptr_t)slot))
		return 0;
	return lk_find_object(heap, slot, "the link's slot", &holder);
}

static int add_link(struct kgc_heap *heap, void **slot, const void *object, unsigned int flags)
{
	struct lk_entry *old, like = { .op = KGC_LOG_LINK, .flags = flags, .b = (uintptr_t)slot };
	struct kgc_object target;
	int error;

	error = check_slot(slot, flags) ?: check_holder(heap, slot);
	error = error ?: lk_find_object(heap, object, "the link's target", &target);
	if (error)
		return error;
	like.a = (uintptr_t)target.base;

	old = find(heap, slot, flags);
	if (!old) {
		if (!lk_registry_add(links_of(heap), &like))
			return -errno;
		lk_store(&heap->charged, heap->charged + LINK_BYTES);
		return 0;
	}
	if (old->a != like.a) {
		old->a = like.a;
		lk_registry_touch(links_of(heap), old);
	}
	return 1;
}

int kgc_link(struct kgc_heap *heap, void **slot, const void *object, unsigned int flags)
{
	int result;

	lk_lock(heap);
	result = add_link(heap, slot, object, flags);
	lk_unlock(heap);
	return result;
}

/* Programs ask this as a question, so the answer is not worth formatting. */
static int no_link(void)
{
	return lk_fail_plainly(-ENOENT, "the slot has no such link");
}

static int move_link(struct kgc_heap *heap, void **from, void **to, unsigned int flags)
{
	int error = check_slot(from, flags) ?: check_slot(to, flags) ?: check_holder(heap, to);
	struct lk_entry *entry;

	if (error)
		return error;
	entry = find(heap, from, flags);
	if (!entry)
		return no_link();
	if (from == to)
		return 0;
	if (find(heap, to, flags))
		return lk_fail(-EEXIST, "the slot at %p has a link already", to);
	lk_registry_move(links_of(heap), entry, entry->a, (uintptr_t)to);
	lk_registry_touch(links_of(heap), entry);
	return 0;
}

int kgc_move_link(struct kgc_heap *heap, void **from, void **to, unsigned int flags)
{
	int error;

	lk_lock(heap);
	error = move_link(heap, from, to, flags);
	lk_unlock(heap);
	return error;
}

static bool remove_link(struct kgc_heap *heap, void *const *slot, unsigned int flags)
{
	struct lk_entry *entry;

	lk_lock(heap);
	entry = find(heap, slot, flags);
	if (entry) {
		lk_registry_remove(links_of(heap), entry);
		lk_store(&heap->charged, heap->charged - MIN(heap->charged, LINK_BYTES));
	}
	lk_unlock(heap);
	return entry;
}

int kgc_unlink(struct kgc_heap *heap, void **slot, unsigned int flags)
{
	return check_slot(slot, flags) ?: remove_link(heap, slot, flags) ? 0 : no_link();
}

/* The profile's links have their slots in its samples, which are used again. */
static void end_sample(struct lk_profile *profile, uintptr_t slot)
{
	uint64_t index = (slot - (uintptr_t)profile->samples) / sizeof(*profile->samples);

	if (index >= LK_MAX_SAMPLES)
		return;
	profile->samples[index] = (struct lk_sample){ .next_free = profile->free_sample };
	profile->free_sample = index + 1;
}

void lk_link_event(struct kgc_heap *heap, struct lk_entry *entry, const struct kgc_event *event)
{
	uint64_t *slot = (uint64_t *)(uintptr_t)event->b;

	if (heap->profile && event->type != KGC_EVENT_MOVED)
		end_sample(heap->profile, event->b);
	if (event->type == KGC_EVENT_DIED && !lk_in_heap(heap, event->b))
		*slot = 0;
	else if (event->type == KGC_EVENT_MOVED && *slot == entry->a && event->a != entry->a)
		*slot = event->a;
}

void *const *kgc_weak_handle_new(struct kgc_heap *heap, void *object, unsigned int flags)
{
	void **handle;

	if (object && lk_check_object_start(heap, object, "the weak handle's target"))
		return NULL;
	handle = lk_slot_new(heap, LK_WEAK_HANDLES, object);
	if (handle && object && kgc_link(heap, handle, object, flags) < 0) {
		lk_slot_free(heap, LK_WEAK_HANDLES, handle);
		return NULL;
	}
	return handle;
}

void kgc_weak_handle_free(struct kgc_heap *heap, void *const *handle)
{
	if (!handle)
		return;
	if (!remove_link(heap, handle, 0))
		remove_link(heap, handle, KGC_LINK_LONG);
	lk_slot_free(heap, LK_WEAK_HANDLES, (void **)handle);
}
