// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A collector's life and options. */
#include <linux/err.h>

#include <shared/options.h>

#include "gc/base/status.h"
#include "gc/entries/entries.h"
#include "gc/gc.h"
#include "gc/inspect/verify.h"
#include "gc/internal.h"
#include "gc/mark/bundles.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"
#include "gc/mark/roots.h"
#include "gc/work/collector.h"

static_assert(ARRAY_SIZE(kgc_options) == KGC_STATUS_OPTIONS && KGC_NR_OPTIONS <= KGC_OPT_TEST);
static_assert(KGC_NR_PAUSE_KINDS <= KGC_STATUS_PAUSE_KINDS);

/* The state of every layer, in one allocation. */
struct whole {
	struct kgc_gc gc;
	struct kgc_roots roots;
	struct kgc_bundles bundles;
	struct kgc_refs refs;
	struct kgc_cycle cycle;
};

static struct kgc_gc *allocate(struct kgc_os *os)
{
	struct whole *whole = kgc_os_alloc(os, sizeof(*whole));

	if (!whole)
		return NULL;
	whole->gc.roots = &whole->roots;
	whole->gc.bundles = &whole->bundles;
	whole->gc.refs = &whole->refs;
	whole->gc.cycle = &whole->cycle;
	return &whole->gc;
}

struct kgc_tags kgc_gc_root_tags(const struct kgc_ioc_create *arg)
{
	if (arg->flags & KGC_HEAP_TAG_RANGE)
		return kgc_tag_range(arg->root_tag_mask, arg->root_tag, arg->root_last_tag,
				     arg->root_address_mask);
	return kgc_one_tag(arg->root_tag_mask, arg->root_tag);
}

struct kgc_gc *kgc_gc_create(const struct kgc_gc_params *params)
{
	u64 needed = kgc_object_bits(params->base, params->reserved);
	struct kgc_sample now;
	struct kgc_gc *gc;

	if (!kgc_tags_are_valid(&params->root_tags,
				params->flags & KGC_HEAP_TAG_RANGE ? needed : 0))
		return ERR_PTR(-EINVAL);
	gc = allocate(params->os);
	if (!gc)
		return ERR_PTR(-ENOMEM);
	gc->os = params->os;
	gc->status = params->status;
	gc->space.os = params->os;
	gc->space.status = params->status;
	gc->space.base = params->base;
	gc->space.reserved = params->reserved;
	gc->root_tags = params->root_tags;
	gc->space.flags = params->flags;
	gc->nr_workers = 1;
	mutex_init(&gc->space.lock);
	for (u32 i = 0; i < KGC_NR_REF_TYPES; i++) {
		kgc_bag_init(&gc->refs->seen[i]);
		kgc_bag_init(&gc->cycle->found[i]);
	}
	kgc_bag_init(&gc->refs->final);
	for (u32 i = 0; i < KGC_NR_OPTIONS; i++)
		gc->status->options[i] = kgc_options[i].initial;
	gc->status->options[KGC_OPT_WORKERS] = clamp_t(u32, params->workers, 1, KGC_MAX_WORKERS);
	gc->status->tracked = 1;
	gc->status->clock_ms = ktime_get_ns() / NSEC_PER_MSEC;
	now = kgc_steering_sample(gc);
	kgc_policy_init(&gc->policy, &now, ktime_get_ns());

	/* Worker 0 exists from the start, since the first pause may come when memory has run out. */
	if (kgc_kinds_init(&gc->space) || kgc_roots_init(gc) || !kgc_workers_prepare(gc, 1)) {
		kgc_gc_destroy(gc);
		return ERR_PTR(-ENOMEM);
	}
	kgc_publish(gc);
	return gc;
}

void kgc_gc_destroy(struct kgc_gc *gc)
{
	kgc_cycle_park(gc);
	kgc_walker_destroy(gc);
	kgc_verify_destroy(gc);
	for (u32 i = 0; i < KGC_NR_REF_TYPES; i++) {
		kgc_bag_clear(&gc->refs->seen[i]);
		kgc_bag_clear(&gc->cycle->found[i]);
	}
	kgc_bag_clear(&gc->refs->final);
	kgc_ephemerons_forget(gc);
	kgc_workers_destroy(gc);
	kgc_bundles_destroy(gc);
	kgc_roots_destroy(gc);
	kgc_names_drop(gc);
	kgc_tables_destroy(gc);
	kgc_vec_free(&gc->young_pages);
	kgc_space_destroy(&gc->space);
	kgc_kinds_destroy(&gc->space);
	mutex_destroy(&gc->space.lock);
	kgc_os_free(container_of(gc, struct whole, gc));
}

int kgc_gc_add_kind(struct kgc_gc *gc, struct kgc_ioc_kind *arg)
{
	int err = kgc_check_idle(gc) ?: kgc_kinds_add(&gc->space, arg);

	arg->out_kind = err ? 0 : gc->space.nr_kinds - 1;
	return err;
}

int kgc_gc_events(struct kgc_gc *gc, struct kgc_ioc_events *arg)
{
	arg->out_nr_events = 0;
	if (arg->__reserved)
		return -EOPNOTSUPP;
	return kgc_check_idle(gc) ?: kgc_events_deliver(gc, arg);
}

int kgc_option_check(const struct kgc_ioc_set *arg)
{
	u32 option;

	if (arg->option >= KGC_NR_OPTIONS && !(KGC_TEST_SWITCHES && arg->option == KGC_OPT_TEST))
		return -EOPNOTSUPP;
	option = array_index_nospec(arg->option, ARRAY_SIZE(kgc_options));
	if (arg->value < kgc_options[option].min || arg->value > kgc_options[option].max)
		return -EINVAL;
	return 0;
}

static void store_option(struct kgc_gc *gc, const struct kgc_ioc_set *arg)
{
	u32 option = array_index_nospec(arg->option, ARRAY_SIZE(kgc_options));

	WRITE_ONCE(gc->status->options[option], arg->value);
}

static void republish(struct kgc_gc *gc)
{
	mutex_lock(&gc->space.lock);
	kgc_publish_budget(gc);
	mutex_unlock(&gc->space.lock);
}

int kgc_gc_set(struct kgc_gc *gc, struct kgc_ioc_set *arg)
{
	int err = kgc_option_check(arg);

	if (err)
		return err;
	store_option(gc, arg);
	republish(gc);
	return 0;
}

int kgc_gc_memory(struct kgc_gc *gc, struct kgc_ioc_memory *arg)
{
	struct kgc_status *status = gc->status;

	if (arg->source >= KGC_NR_MEMORY_SOURCES || arg->limit > S64_MAX)
		return -EINVAL;
	WRITE_ONCE(status->memory_source, arg->source);
	WRITE_ONCE(status->memory_limit, arg->limit);
	WRITE_ONCE(status->memory_available, min_t(u64, arg->available, 2 * KGC_MAX_RESERVED));
	WRITE_ONCE(status->memory_reserve, min_t(u64, arg->reserve, 2 * KGC_MAX_RESERVED));
	republish(gc);
	return 0;
}

/* A fork holds the lock while it lends the heap. The next refill or pause publishes anyway. */
void kgc_gc_set_nowait(struct kgc_gc *gc, const struct kgc_ioc_set *arg)
{
	store_option(gc, arg);
	if (mutex_trylock(&gc->space.lock)) {
		kgc_publish_budget(gc);
		mutex_unlock(&gc->space.lock);
	}
}

static u64 change_wanted(struct kgc_gc *gc, u64 set, u64 clear)
{
	u64 old;

	do {
		old = READ_ONCE(gc->status->wanted);
	} while (cmpxchg(&gc->status->wanted, old, (old | set) & ~clear) != old);
	return old;
}

void kgc_gc_want(struct kgc_gc *gc, u64 bits)
{
	change_wanted(gc, bits, 0);
	kgc_os_wanted(gc->os);
}

u64 kgc_gc_unwant(struct kgc_gc *gc, u64 bits)
{
	return change_wanted(gc, 0, bits) & bits;
}
