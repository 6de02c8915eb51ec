// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A thread's place in a heap. */
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/threads/threads.h"

#include <sched.h>
#include <string.h>
#include <sys/mman.h>

unsigned int lk_run_readers;

static size_t member_size(unsigned int inline_kinds)
{
	return offsetof(struct lk_member, thread.public.runs) +
	       inline_kinds * sizeof(struct kgc_run[KGC_RUNS_PER_KIND]);
}

static void unmap(struct lk_member *member)
{
	munmap(member, member_size(member->allocator.inline_kinds));
}

/* Mapping a record, and the faults in it, would cost as much as starting the thread. */
static struct lk_member *take_spare(struct lk_world *world, unsigned int inline_kinds)
{
	for (int i = 0; i < LK_SPARE_THREADS; i++) {
		struct lk_thread *spare = __atomic_exchange_n(&world->spares[i], NULL,
							      __ATOMIC_ACQUIRE);

		if (!spare)
			continue;
		if (lk_allocator_of(spare)->inline_kinds == inline_kinds)
			return lk_member_of(spare);
		unmap(lk_member_of(spare));
	}
	return NULL;
}

void lk_member_drop_spares(struct kgc_heap *heap)
{
	take_spare(&heap->world, 0);
}

struct lk_thread *lk_member_new(struct kgc_heap *heap, unsigned int inline_kinds)
{
	struct lk_member *member = take_spare(&heap->world, inline_kinds) ?:
					   lk_map(member_size(inline_kinds));

	if (!member) {
		lk_no_memory();
		return NULL;
	}
	member->allocator.heap = heap;
	member->allocator.inline_runs = member->thread.public.runs;
	member->allocator.inline_kinds = inline_kinds;
	member->thread.public.heap = heap;
	return &member->thread;
}

void lk_member_free(struct lk_thread *thread)
{
	struct lk_member *member = lk_member_of(thread);

	while (lk_add(&lk_run_readers, 0)) {
		/* The reader may be stopped, which is rare enough to leave this mapped. */
		if (lk_holds_any_lock())
			return;
		sched_yield();
	}
	lk_allocator_free(&member->allocator);
	unmap(member);
}

bool lk_member_spare(struct lk_thread *thread)
{
	struct lk_thread **spare = thread->public.heap->world.spares,
			 **end = spare + LK_SPARE_THREADS;
	struct lk_member *member = lk_member_of(thread);
	unsigned int inline_kinds = member->allocator.inline_kinds;

	while (spare < end && lk_load(spare))
		spare++;
	if (spare == end || lk_add(&lk_run_readers, 0))
		return false;
	lk_allocator_free(&member->allocator);
	memset(member, 0, member_size(MIN(member->allocator.nr_rows, inline_kinds)));
	member->allocator.inline_kinds = inline_kinds;
	lk_store_release(spare, thread);
	return true;
}

void *lk_thread_room(struct kgc_thread *thread)
{
	return lk_member_of(lk_thread_of(thread))->room;
}

void lk_member_join(struct lk_thread *thread)
{
	struct lk_world *world = &thread->public.heap->world;

	thread->next = world->threads;
	thread->link = &world->threads;
	if (thread->next)
		thread->next->link = &thread->next;
	world->threads = thread;
	lk_store(&world->nr_threads, world->nr_threads + 1);
	lk_store(&world->nr_joined, world->nr_joined + 1);
	if (thread->flags & KGC_THREAD_POLLS) {
		thread->next_polling = world->polling_threads;
		world->polling_threads = thread;
	}
	thread->next_own = lk_own_threads;
	/* Another heap's stop signal may walk this list at any time. */
	lk_store_release(&lk_own_threads, thread);
}

#define unlink_thread(head, thread, member)                \
	do {                                               \
		struct lk_thread **link_ = (head);         \
		while (*link_ != (thread))                 \
			link_ = &(*link_)->member;         \
		lk_store_release(link_, (thread)->member); \
	} while (0)

static void leave(struct lk_thread *thread)
{
	struct kgc_heap *heap = thread->public.heap;

	*thread->link = thread->next;
	if (thread->next)
		thread->next->link = thread->link;
	lk_store(&heap->world.nr_threads, heap->world.nr_threads - 1);
	if (thread->flags & KGC_THREAD_POLLS)
		unlink_thread(&heap->world.polling_threads, thread, next_polling);
	if (!lk_runs_retire(lk_allocator_of(thread)))
		lk_runs_zero(lk_allocator_of(thread));
}

void lk_member_bury(struct lk_thread *thread)
{
	const struct lk_embedding *embedding = &thread->public.heap->embedding;

	if (embedding->buried)
		embedding->buried(&thread->public);
	lk_runs_abandon(lk_allocator_of(thread));
	leave(thread);
	lk_member_free(thread);
}

void lk_member_leave(struct lk_thread *thread)
{
	unlink_thread(&lk_own_threads, thread, next_own);
	leave(thread);
}
