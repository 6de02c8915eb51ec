/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Boehm's ABI on libkgc: what its files share.
 *
 * A program may own a copy of any GC_* variable and assign it at any time, so the library keeps no
 * other copy of their values and always reaches them through the GOT.
 */
#ifndef LIBGC_LIBGC_H
#define LIBGC_LIBGC_H

#include "../libkgc/embed.h"

#define GC_BUILD
#define GC_DLL
#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define noinline __attribute__((__noinline__))
#define __printf(a, b) __attribute__((__format__(printf, a, b)))

#define WORD sizeof(GC_word)

/* Debian's libgc exports these, though no installed header declares them. */
GC_API GC_push_other_roots_proc GC_push_other_roots;
GC_API GC_abort_func GC_on_abort;
GC_API void GC_incr_bytes_allocd(size_t bytes);
GC_API void GC_incr_bytes_freed(size_t bytes);
GC_API void GC_noop1(GC_word word);
GC_API __printf(1, 2) void GC_printf(const char *format, ...);
GC_API __printf(1, 2) void GC_err_printf(const char *format, ...);
GC_API __printf(1, 2) void GC_log_printf(const char *format, ...);

/* The headers have these from version 8.2.4 on. */
GC_API void GC_set_sp_corrector(void (*corrector)(void **sp, void *thread));
GC_API void (*GC_get_sp_corrector(void))(void **sp, void *thread);

#pragma GCC visibility push(hidden)

/* init.c */

/* NULL until GC_init(). */
extern struct kgc_heap *lgc_heap;
/* Whether the heap was made to honour every interior pointer. */
extern bool lgc_interior;

static inline struct kgc_heap *lgc_need_heap(void)
{
	if (unlikely(!__atomic_load_n(&lgc_heap, __ATOMIC_ACQUIRE)))
		GC_init();
	return lgc_heap;
}

/* The allocation lock for calls that must not start the collector, as more settings may follow. */
static inline struct kgc_heap *lgc_lock(void)
{
	struct kgc_heap *heap = __atomic_load_n(&lgc_heap, __ATOMIC_ACQUIRE);

	if (heap)
		lk_lock(heap);
	return heap;
}

static inline void lgc_unlock(struct kgc_heap *const *heap)
{
	if (*heap)
		lk_unlock(*heap);
}

/* Holds the lock to the end of the block, even if a callback throws. */
#define lgc_guard() \
	struct kgc_heap *locked __attribute__((cleanup(lgc_unlock), unused)) = lgc_lock()

#define LGC_ACCESSORS(type, name, variable) \
	void GC_set_##name(type value)      \
	{                                   \
		(variable) = value;         \
	}                                   \
	type GC_get_##name(void)            \
	{                                   \
		return variable;            \
	}

/* Once the setter has returned, no pause is still calling the old function. */
#define LGC_CALLBACK_ACCESSORS(type, name, variable) \
	void GC_set_##name(type value)               \
	{                                            \
		lgc_guard();                         \
		(variable) = value;                  \
	}                                            \
	type GC_get_##name(void)                     \
	{                                            \
		return variable;                     \
	}

/* markers.c */

/* @asked is $GC_MARKERS and @cpus is $GC_NPROCS, or 0. */
void lgc_markers_init(uint64_t asked, uint64_t cpus);
/* The program has shown that it does not mind threads. */
void lgc_allow_markers(void);
void lgc_markers_forked(void);
/* Whether the library must do without threads of its own. */
extern bool lgc_alone;

/* message.c */

/* Warning procedures take a format with at most one word to fill in. */
void lgc_warn(const char *format, GC_word arg);
__attribute__((noreturn)) __printf(1, 2) void lgc_die(const char *format, ...);

/* threads.c */

#define LGC_SPARE_CLASSES 17

/**
 * struct lgc_thread - a thread that has used the library
 * @next: in lgc_threads, under the lock
 * @kgc: its attachment to the heap
 * @id: its name for the pthread functions
 * @own_bottom: the end of the stack that it started on
 * @bottom: that of the stack that it says it is on
 * @announced_low: the stack of GC_register_altstack()
 * @announced_high: its end
 * @exiting: whether its thread-specific destructors have begun
 * @registered: false if it was attached only because it allocated
 * @suspension: an enum suspension, and a futex
 * @finalizing_until: the collection before which allocation runs no more finalizers here
 * @stop_func: that of the explicit collection under way, or NULL
 * @freed_bytes: what it has passed to GC_free() since the last collection
 * @spare: uncollectable objects that it has freed, by size class
 */
struct lgc_thread {
	struct lgc_thread *next;
	struct kgc_thread *kgc;
	pthread_t id;
	char *own_bottom;
	char *bottom;
	char *announced_low;
	char *announced_high;
	bool exiting;
	bool registered;
	int suspension;
	GC_word finalizing_until;
	GC_stop_func stop_func;
	size_t freed_bytes;
	struct lgc_spares {
		void *first;
		unsigned int count;
	} spare[LGC_SPARE_CLASSES];
};

extern struct lgc_thread *lgc_threads;
extern __thread struct lgc_thread *lgc_self;
/* lgc_self->kgc while an allocation needs nothing but a bump, else NULL. */
extern __thread struct kgc_thread *lgc_bumper;

#define lgc_for_each_thread(thread) \
	for (struct lgc_thread *thread = lgc_threads; thread; thread = thread->next)

void lgc_threads_init(void);
struct lgc_thread *lgc_attach(void);
/* For a new thread. Only a signal handler can have used the library on it yet. */
void lgc_register(const struct lk_stack *stack);
void lgc_forget_thread(struct kgc_thread *thread);
uintptr_t lgc_correct_sp(pthread_t thread, uintptr_t sp);
/* With the world stopped. */
void lgc_visit_stacks(void);

static inline struct lgc_thread *lgc_need_thread(void)
{
	return likely(lgc_self) ? lgc_self : lgc_attach();
}

/* pthread.c, suspend.c */

void lgc_visit_results(struct kgc_visitor *visitor);
void lgc_signals_init(void);

/* kinds.c */

#define LGC_UNCOLLECTABLE 2
#define LGC_ATOMIC_UNCOLLECTABLE 3
#define LGC_MAX_KINDS 64

/**
 * struct lgc_kind - one of Boehm's kinds; it owns the native kinds that its objects have
 * @descr: its descriptor
 * @add_size: whether an object's size is to be added to that
 * @uncleared: whether new objects may hold garbage
 * @disclaim: asked before an object is reclaimed, or NULL
 * @disclaim_order: when
 * @native: the native kind for any size that has none of its own
 * @plain: whether to allocate is just to take an object of @native
 */
struct lgc_kind {
	GC_word descr;
	bool add_size;
	bool uncleared;
	bool plain;
	unsigned int native;
	int (*disclaim)(void *object);
	enum kgc_finalizer_order disclaim_order;
};

extern struct lgc_kind lgc_kinds[LGC_MAX_KINDS];
/* The index in lgc_kinds of each native kind's owner. */
extern unsigned char lgc_owners[KGC_MAX_KINDS];

void lgc_kinds_init(void);
struct lgc_kind *lgc_kind(int kind, const char *caller);
int lgc_add_native(int owner, const struct kgc_layout *layout);
/* The native kind for a descriptor that repeats every @stride words, or 0 times; -1 if none fits. */
int lgc_native_for(int owner, GC_word descr, size_t stride);

/* descriptors.c */

/* The one mark procedure of our own, for bitmaps that are too long for a word. */
#define LGC_LONG_BITMAP_PROC GC_RESERVED_MARK_PROCS

void lgc_set_proc(unsigned int index, GC_mark_proc proc);
bool lgc_descr_to_layout(GC_word descr, size_t stride, struct kgc_layout *layout);
void lgc_trace(struct kgc_visitor *visitor, void *object, GC_word descr);

/* alloc.c */

/* 1 if a pointer just past an object's end must keep it, else 0. */
extern size_t lgc_extra;

void lgc_alloc_init(void);
/* These return NULL where the public allocators go on to lgc_out_of_memory(). */
void *lgc_alloc_native(unsigned int native, size_t bytes);
void *lgc_alloc_kind(int kind, size_t size);
void *lgc_out_of_memory(size_t size);

static inline size_t lgc_add(size_t a, size_t b)
{
	return a + b < a ? SIZE_MAX : a + b;
}

/* The size of the object that a request for @bytes gets. */
static inline size_t lgc_round_size(size_t bytes)
{
	if (bytes > KGC_MAX_SMALL)
		return lgc_add(bytes, KGC_PAGE_SIZE - 1) & -KGC_PAGE_SIZE;
	return KGC_CLASS_SIZE(kgc_size_class(bytes ?: 1));
}

/* free.c */

void *lgc_take_spare(struct lgc_thread *self, size_t bytes);
void lgc_free_spares(struct lgc_thread *self);

/* collect.c */

/* Where GC_push_all() and the like report to; NULL outside root callbacks and mark procedures. */
extern struct kgc_visitor *lgc_visitor;

void lgc_collect_init(void);
/* Whether a full collection made now could free what the automatic ones have not. */
bool lgc_collections_held_back(void);
void lgc_collect_for_memory(void);

/* roots.c */

void lgc_visit_segment(struct kgc_visitor *visitor, const char *file, void *start, void *end);
void lgc_visit_roots(struct kgc_visitor *visitor);

/* finalizers.c, disclaim.c, toggles.c */

/* Set by a pause that leaves finalizers ready. */
extern bool lgc_finalizers_due;

/* Deals with those that the pause has added to the @sorted that were ready before it. */
void lgc_sort_ready_finalizers(size_t sorted);
/* Runs the ready ones, or tells the program to. Returns whether any ran. */
bool lgc_serve_finalizers(void);

static inline bool lgc_needs_disclaimer(int kind)
{
	return lgc_kinds[kind].disclaim ||
	       (GC_find_leak && kind != LGC_UNCOLLECTABLE && kind != LGC_ATOMIC_UNCOLLECTABLE);
}

/* The object whose disclaim procedure is running. */
extern const void *lgc_disclaiming;

void lgc_arm_disclaimer(void *object, int kind);
void lgc_disclaim(void *object, void *data);
void lgc_ask_toggles(void);
void lgc_visit_toggles(struct kgc_visitor *visitor);

/* size.c */

void lgc_size_init(void);
void lgc_note_size(void);
void lgc_follow_divisor(void);
void lgc_count_collection(const struct kgc_report *report);

/* inspect.c */

void lgc_for_objects(void (*fn)(const struct kgc_object *object, void *data), void *data);

#pragma GCC visibility pop

#endif
