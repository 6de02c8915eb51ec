// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/variable.h"
#include "libkgc/api/api.h"
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/threads.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define HEAP_FLAGS \
	(KGC_HEAP_MOVING | KGC_HEAP_BASE_POINTERS | KGC_HEAP_DONATED | KGC_HEAP_TAG_RANGE)
#define DEFAULT_RESERVE (64ULL << 30)
#define MIN_DEFAULT_RESERVE (1ULL << 30)

static int hold(struct kgc_heap *heap, struct kgc_ioc_hold *arg)
{
	return lk_call(heap, KGC_IOC_HOLD, arg);
}

static int start_backend(struct kgc_heap *heap, const struct kgc_config *config)
{
	struct kgc_ioc_create arg = {
		.size = sizeof(arg),
		.flags = heap->flags,
		.base = heap->base,
		.reserved = heap->reserved,
		.root_tag_mask = config->root_tag_mask,
		.root_tag = config->root_tag,
		.root_last_tag = config->root_last_tag,
		.root_address_mask = config->root_address_mask,
	};
	bool donate = false;
	int error;

	error = lk_read_switch("KGC_DONATE", &donate);
	if (error)
		return error;
	if (config->backend != KGC_BACKEND_USER) {
		arg.flags |= donate ? KGC_HEAP_DONATED : 0;
		heap->own_donors = donate;
		error = lk_kernel_backend.create(&arg, &heap->backend);
		/* A module that is there, and refuses, has been told to by its administrator. */
		if ((error != -ENODEV && error != -EPROTO) || config->backend == KGC_BACKEND_KERNEL)
			return error;
		/* A static program cannot be upgraded with the module. */
		if (error == -EPROTO) {
			lk_set_error(error, "using the user back end: %s", strdupa(kgc_error()));
			lk_print_error();
		}
	}
	heap->own_donors = donate || !(heap->flags & KGC_HEAP_DONATED);
	return lk_user_backend.create(&arg, &heap->backend);
}

static int check_config(const struct kgc_config *config)
{
	if (config->flags & ~HEAP_FLAGS)
		return lk_fail(-EINVAL, "%#x is not a KGC_HEAP_* flag",
			       config->flags & ~HEAP_FLAGS);
	if ((unsigned int)config->backend > KGC_BACKEND_USER)
		return lk_fail(-EINVAL, "%d is not an enum kgc_backend", config->backend);
	if (config->root_tag & ~config->root_tag_mask)
		return lk_fail(-EINVAL, "root_tag has bits outside root_tag_mask");
	if (config->reserve > KGC_MAX_RESERVED)
		return lk_fail(-EINVAL, "a heap can reserve at most %llu GiB",
			       KGC_MAX_RESERVED >> 30);
	return 0;
}

static int check_root_tags(const struct kgc_heap *heap, const struct kgc_config *config)
{
	const char *fault = NULL;

	if (config->flags & KGC_HEAP_TAG_RANGE)
		fault = lk_fault_in_tags(heap, config->root_tag_mask, config->root_tag,
					 config->root_last_tag, config->root_address_mask);
	return fault ? lk_fail(-EINVAL, "cannot use the root tags: %s", fault) : 0;
}

/* The caller's struct may end before the members that its flags do not announce. */
static struct kgc_config read_config(const struct kgc_config *config)
{
	struct kgc_config copy = {};

	if (config)
		memcpy(&copy, config,
		       config->flags & KGC_HEAP_TAG_RANGE ?
			       sizeof(copy) :
			       offsetof(struct kgc_config, root_last_tag));
	return copy;
}

static void release(struct kgc_heap *heap)
{
	lk_panel_unmap(heap);
	lk_profile_free(heap);
	lk_file_close(&heap->tour.pipe);
	if (heap->backend)
		heap->backend->ops->destroy(heap->backend);
	lk_allocator_free(&heap->common);
	lk_member_drop_spares(heap);
	for (int table = 0; table < KGC_NR_TABLES; table++)
		lk_registry_free(&heap->registries[table]);
	for (int use = 0; use < LK_NR_SLOT_USES; use++)
		lk_slots_free(&heap->slots[use]);
	lk_hashes_free(&heap->hashes);
	lk_vec_free(&heap->journal);
	lk_vec_free(&heap->freed);
	lk_vec_free(&heap->ready);
	lk_vec_free(&heap->unloaded);
	lk_vec_free(&heap->visitor.ranges);
	lk_vec_free(&heap->visitor.words);
	lk_vec_free(&heap->answers.ranges);
	lk_vec_free(&heap->answers.words);
	lk_vec_free(&heap->pools.nodes);
	lk_vec_free(&heap->pools.spares);
	lk_vec_free(&heap->dead);
	lk_vec_free(&heap->world.strangers);
	lk_notes_free(&heap->notes);
	lk_close_eventfd(heap);
	lk_file_close(&heap->limits.container.status);
	lk_file_close(&heap->log.file.file);
	munmap(heap, sizeof(*heap));
}

/* The world lock keeps another heap from choosing the same range. */
static int establish(struct kgc_heap *heap, const struct kgc_config *config, uint64_t by_default)
{
	uint64_t asked = roundup(config->reserve, KGC_CHUNK_SIZE);
	int error;

	lk_lock_world();
	error = lk_panel_map(heap);
	error = error ?: lk_range_choose(heap, asked ?: by_default, asked ?: MIN_DEFAULT_RESERVE);
	error = error ?: check_root_tags(heap, config) ?: start_backend(heap, config);
	if (!error)
		lk_limits_start(heap);
	error = error ?: lk_options_from_environment(heap);
	if (error) {
		release(heap);
	} else {
		lk_panel_show(heap);
		heap->next = lk_heaps;
		lk_heaps = heap;
	}
	lk_unlock_world();
	return error;
}

struct kgc_heap *lk_heap_create(const struct kgc_config *config, uint64_t default_reserve)
{
	struct kgc_config chosen = read_config(config);
	int error, saved = errno;
	struct kgc_heap *heap;

	if (check_config(&chosen) || lk_config_from_environment(&chosen, default_reserve) ||
	    lk_watch_for_forks())
		return NULL;
	heap = lk_map(sizeof(*heap));
	if (!heap) {
		lk_no_memory();
		return NULL;
	}
	heap->flags = chosen.flags;
	heap->root_tag = chosen.root_tag;
	heap->world.hold = hold;
	/* Valgrind runs one thread at a time, and would report what a helper reads. */
	heap->may_spawn = !lk_is_emulated();
	heap->common.heap = heap;
	heap->world.sanitized = lk_is_sanitized();
	heap->kinds[KGC_KIND_CONSERVATIVE].scan = KGC_SCAN_CONSERVATIVE;
	heap->nr_kinds = KGC_KIND_CONSERVATIVE + 1;
	for (int table = 0; table < KGC_NR_TABLES; table++)
		heap->registries[table].table = table;

	error = establish(heap, &chosen, default_reserve);
	errno = error ? -error : saved;
	return error ? NULL : heap;
}

struct kgc_heap *kgc_heap_create(const struct kgc_config *config)
{
	return lk_heap_create(config, DEFAULT_RESERVE);
}

int kgc_heap_destroy(struct kgc_heap *heap)
{
	struct kgc_heap **link = &lk_heaps;
	bool busy;

	lk_lock_world();
	lk_lock(heap);
	busy = heap->world.threads;
	if (!busy) {
		while (*link != heap)
			link = &(*link)->next;
		*link = heap->next;
	}
	lk_unlock(heap);
	lk_unlock_world();
	if (busy)
		return lk_fail(-EBUSY, "cannot destroy a heap that a thread is attached to");

	lk_wait_for_helpers(heap);
	release(heap);
	return 0;
}

int kgc_heap_set(struct kgc_heap *heap, enum kgc_option option, uint64_t value)
{
	struct kgc_ioc_set arg = { .size = sizeof(arg), .option = option, .value = value };
	int error;

	lk_lock(heap);
	error = lk_call(heap, KGC_IOC_SET, &arg);
	if (error == -EINVAL)
		lk_set_error(error, "%lu is out of range for enum kgc_option %d", value, option);
	else if (error)
		lk_fail_to(error, "set the option");
	else if (option == KGC_OPT_ATTACHED && heap->world.threads)
		error = lk_start_watcher(heap);
	else if (option == KGC_OPT_WORKERS)
		heap->limits.workers = 0;
	else if (option == KGC_OPT_VERIFY && value == KGC_VERIFY_STRICT)
		lk_trap_poison();
	lk_unlock(heap);
	return error;
}

const struct kgc_status *kgc_heap_status(const struct kgc_heap *heap)
{
	return heap->status;
}

const char *kgc_heap_backend(const struct kgc_heap *heap)
{
	return heap->backend->ops->name;
}

void kgc_heap_report(struct kgc_heap *heap, struct kgc_report *report, size_t size)
{
	memset(report, 0, size);
	lk_lock(heap);
	memcpy(report, &heap->report, MIN(size, sizeof(heap->report)));
	lk_unlock(heap);
}

void kgc_on_pause(struct kgc_heap *heap, kgc_pause_fn *fn, void *data)
{
	lk_lock(heap);
	heap->pause_fn = fn;
	heap->pause_data = data;
	lk_unlock(heap);
}

int kgc_set_hooks(struct kgc_heap *heap, const struct kgc_hooks *hooks, size_t size)
{
	if (size > sizeof(*hooks))
		return lk_fail(-E2BIG, "struct kgc_hooks has %zu bytes in this library, not %zu",
			       sizeof(*hooks), size);
	lk_lock(heap);
	heap->hooks = (struct kgc_hooks){};
	memcpy(&heap->hooks, hooks, size);
	lk_unlock(heap);
	return 0;
}

void lk_embed(struct kgc_heap *heap, const struct lk_embedding *embedding)
{
	lk_lock(heap);
	heap->embedding = *embedding;
	lk_share_stop_signal(embedding->signalled);
	lk_unlock(heap);
}

void *kgc_heap_base(const struct kgc_heap *heap)
{
	return (void *)heap->base;
}

size_t kgc_heap_reserved(const struct kgc_heap *heap)
{
	return heap->reserved;
}
