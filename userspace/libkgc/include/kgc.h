/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libkgc: garbage-collected heaps that need no write barrier.
 *
 * A function that fails returns NULL or a negative errno, and kgc_error() then says why. Any
 * thread may call a function that takes a heap. One that takes a struct kgc_thread is for that
 * thread alone, and only those marked "Safepoint" let a polling thread's objects die or move.
 */
#ifndef KGC_H
#define KGC_H

#include <kgc/ioctl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct kgc_heap;
struct kgc_visitor;
struct kgc_weak_set;

/** kgc_error() - the cause of the calling thread's last failure, as a sentence */
const char *kgc_error(void);

/* Heaps */

enum kgc_backend {
	KGC_BACKEND_DEFAULT, /* what $KGC_BACKEND says; else the module if it can be opened */
	KGC_BACKEND_KERNEL,
	KGC_BACKEND_USER,
};

/**
 * struct kgc_config - what cannot change once a heap exists; zeroes ask for the defaults
 * @flags: KGC_HEAP_MOVING, KGC_HEAP_BASE_POINTERS, KGC_HEAP_DONATED, KGC_HEAP_TAG_RANGE
 * @backend: where the collector runs
 * @reserve: the most that it can grow to, which costs nothing until used; 64 GiB by default
 * @root_tag_mask: a word of a handle, a precise range, a code unit or a metadata group is a pointer
 *		   if (word & @root_tag_mask) == @root_tag ...
 * @root_tag: ... and it points at word & ~@root_tag_mask. An address outside the heap is ignored.
 * @root_last_tag: read only with KGC_HEAP_TAG_RANGE; as kgc_layout.last_tag
 * @root_address_mask: likewise; as kgc_layout.address_mask. With that flag, stacks and other
 *		       ambiguous roots may hold tagged pointers as well as bare addresses.
 */
struct kgc_config {
	unsigned int flags;
	enum kgc_backend backend;
	uint64_t reserve;
	uint64_t root_tag_mask;
	uint64_t root_tag;
	uint64_t root_last_tag;
	uint64_t root_address_mask;
};

/**
 * kgc_heap_create() - make a heap, with its options taken from the KGC_* variables
 * @config: or NULL
 */
struct kgc_heap *kgc_heap_create(const struct kgc_config *config);

/**
 * kgc_heap_destroy() - free a heap and all in it, running no finalizer
 * @heap: a heap with no thread attached, or the call fails with -EBUSY
 */
int kgc_heap_destroy(struct kgc_heap *heap);

int kgc_heap_set(struct kgc_heap *heap, enum kgc_option option, uint64_t value);
/* The collector's live figures, options included. */
const struct kgc_status *kgc_heap_status(const struct kgc_heap *heap);
/* "kernel" or "user" */
const char *kgc_heap_backend(const struct kgc_heap *heap);
/** kgc_heap_base() - the start of the range that objects may come to lie in, which never changes */
void *kgc_heap_base(const struct kgc_heap *heap);
/** kgc_heap_reserved() - the length of that range */
size_t kgc_heap_reserved(const struct kgc_heap *heap);
/** kgc_bytes_allocated() - ever, rounded as kgc_object.size is. It waits for no lock. */
uint64_t kgc_bytes_allocated(struct kgc_heap *heap);
/** kgc_bytes_since_collection() - the part of that since the last pause that collected */
uint64_t kgc_bytes_since_collection(struct kgc_heap *heap);
/*
 * Copies the report of the last pause; all zero before the first. A pause that failed has one, unless
 * it failed in the log or in a callback. @size is sizeof(*@report).
 */
void kgc_heap_report(struct kgc_heap *heap, struct kgc_report *report, size_t size);

/* Runs after each pause that succeeded, on the thread that made it, with no lock held. */
typedef void kgc_pause_fn(const struct kgc_report *report, void *data);
/* Replaces the heap's function, of which there is one; @fn may be NULL. */
void kgc_on_pause(struct kgc_heap *heap, kgc_pause_fn *fn, void *data);

/**
 * struct kgc_stack - the stack that a stopped thread is on
 * @thread: the thread
 * @sp: where its scan starts; NULL if the thread runs on a signal stack, and it has to be read whole
 * @low: its lowest address, or NULL if that is not known
 * @high: its end, or NULL if it is no root
 *
 * The thread's registers are roots in any case, unless @high is NULL.
 */
struct kgc_stack {
	pthread_t thread;
	void *sp;
	void *low;
	void *high;
};

/**
 * struct kgc_hooks - calls inside each pause; any may be NULL
 * @data: the last argument of each, not a root
 * @before_stop: polling threads have stopped, and the others still run. Returns KGC_PAUSE_* flags
 *		 to add to the pause.
 * @marked: with KGC_PAUSE_SHOW_MARKS, once marking is over and before anything is cleared or freed.
 *	    An object is marked if its kgc_object.state has one of @states. What this reports to
 *	    @visitor is kept too.
 * @before_restart: links are cleared and finalizers queued. @report is NULL after a failure. It is
 *		    skipped if the threads could not be stopped or the roots not gathered.
 * @after_restart: the threads run again. It follows every @before_stop. @error is 0 or the pause's
 *		   negative errno.
 * @lock: just before the other threads are stopped, for a walk too. Here the runtime takes the locks
 *	  of what its other callbacks read, and calls kgc_stop_too().
 * @stack: for each stopped thread that is not precise, and for the caller; for a walk too. @stack has
 *	   what libkgc knows, and the runtime corrects it if the thread is on a fiber.
 * @judged: nothing more will be kept, and nothing has been cleared or freed. Here the runtime drops
 *	    what its own weak tables hold that kgc_is_marked() denies.
 * @unlock: the threads run again. It follows every @lock.
 *
 * The order is @before_stop, @lock, @stack, @marked, @judged, @before_restart, @unlock, @after_restart.
 * All run with the heap's lock held, so they must not wait for a thread that is calling libkgc.
 * Those between @lock and @unlock run with the world stopped, like a kgc_trace_fn. With KGC_ATTACH they
 * may run on a thread of libkgc's own, for which kgc_current() is NULL.
 */
struct kgc_hooks {
	void *data;
	unsigned int (*before_stop)(void *data);
	void (*marked)(struct kgc_visitor *visitor, unsigned int states, void *data);
	void (*before_restart)(const struct kgc_report *report, void *data);
	void (*after_restart)(int error, void *data);
	void (*lock)(void *data);
	void (*stack)(struct kgc_stack *stack, void *data);
	void (*judged)(void *data);
	void (*unlock)(void *data);
};

/**
 * kgc_set_hooks() - replace the heap's hooks, of which there is one set
 * @heap: the heap
 * @hooks: the new ones, which are copied
 * @size: sizeof(*@hooks); members beyond it count as NULL
 *
 * Return: 0, or -E2BIG if @size is more than this library knows.
 */
int kgc_set_hooks(struct kgc_heap *heap, const struct kgc_hooks *hooks, size_t size);

/**
 * kgc_stop_too() - in kgc_hooks.lock, have this stop include a thread that may not be attached
 * @heap: the heap
 * @thread: one that cannot end before kgc_hooks.unlock. If it is not attached, a signal that it cannot
 *	    mask stops it, and kgc_hooks.stack has to say where its stack ends.
 *
 * Return: 0, -ESRCH if it has ended, or another error, which also fails the stop.
 */
int kgc_stop_too(struct kgc_heap *heap, pthread_t thread);

/**
 * kgc_is_marked() - in kgc_hooks.marked or .judged, whether the pause has kept an object so far
 * @heap: the heap
 * @address: points into it; false if there is none
 */
bool kgc_is_marked(const struct kgc_heap *heap, const void *address);

/**
 * kgc_donate() - lend the calling thread to the heap's gang until kgc_dismiss()
 * @heap: best made with KGC_HEAP_DONATED; the caller is not attached to it, or is blocking
 */
int kgc_donate(struct kgc_heap *heap);
/* Sends home the threads that are in kgc_donate() now. */
int kgc_dismiss(struct kgc_heap *heap);

/* Threads */

/* No signal stops the thread: pauses wait until it reaches a safepoint or is in kgc_blocking(). */
#define KGC_THREAD_POLLS 0x1
/* The same, and its stack and registers are not roots. */
#define KGC_THREAD_PRECISE 0x3
/* In place of those: it is stopped anywhere whatever signals it masks, by one that glibc reserves. */
#define KGC_THREAD_ANY_MASK 0x4
/* With any of those: its pauses and walks, and their hooks, run on a stack of libkgc's own. */
#define KGC_THREAD_SMALL_STACKS 0x8

#define KGC_RUNS_PER_KIND 48

struct kgc_run {
	uintptr_t cursor;
	uintptr_t limit;
};

/* One thread's attachment to one heap. The fields are for the inline functions below. */
struct kgc_thread {
	volatile unsigned int deferring;
	unsigned int stop_wanted;
	struct kgc_heap *heap;
	struct kgc_run runs[KGC_MAX_KINDS][KGC_RUNS_PER_KIND];
};

/**
 * kgc_attach() - let the calling thread use a heap, until it detaches or exits
 * @heap: one that it is not attached to yet
 * @flags: 0, or KGC_THREAD_*
 */
struct kgc_thread *kgc_attach(struct kgc_heap *heap, unsigned int flags);
void kgc_detach(struct kgc_thread *thread);
/* The calling thread's attachment to @heap, or NULL. */
struct kgc_thread *kgc_current(const struct kgc_heap *heap);

/**
 * kgc_blocking() - run code that leaves the heap alone, such as a wait. Safepoint.
 * @thread: the caller, which pauses neither signal nor wait for meanwhile
 * @fn: the code; its result is returned. It may throw or end the thread, but not longjmp() out.
 * @arg: its argument
 */
void *kgc_blocking(struct kgc_thread *thread, void *(*fn)(void *), void *arg);
/* Inside kgc_blocking(), runs code that does use the heap. Safepoint. */
void *kgc_unblocked(struct kgc_thread *thread, void *(*fn)(void *), void *arg);

/**
 * kgc_set_stack() - say which stack the thread runs on, for fibers
 * @thread: the caller
 * @low: the stack's lowest address, or NULL if that is not known
 * @high: its end, or NULL to go back to the thread's own stack
 *
 * A stack is scanned from the stack pointer up, or whole while the thread runs elsewhere. Other
 * stacks are the runtime's to report as roots. Alternate signal stacks need no call.
 */
void kgc_set_stack(struct kgc_thread *thread, void *low, void *high);

/* Chooses the signal that stops threads, SIGPWR by default. -EBUSY once it is in use. */
int kgc_set_stop_signal(int signal);

/* Stops for a pause that is waiting, with @object kept in place, and returns @object. */
void *kgc_stop(struct kgc_thread *thread, void *object);

/*
 * No pause starts between these two. They do not nest, and the only calls allowed in between are
 * kgc_set_stack() and kgc_lookup().
 */
static inline void kgc_defer_begin(struct kgc_thread *thread)
{
	thread->deferring = 1;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Safepoint. Returns @object, which may be NULL, having kept it in place. */
static inline void *kgc_defer_end(struct kgc_thread *thread, void *object)
{
	/* From here on a stack scan must find this very address, not one to compute it from. */
	__asm__ volatile("" : "+r"(object) : : "memory");
	thread->deferring = 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (__builtin_expect(__atomic_load_n(&thread->stop_wanted, __ATOMIC_RELAXED), 0))
		return kgc_stop(thread, object);
	return object;
}

/* Safepoint: lets another thread's pause go ahead. */
static inline void kgc_safepoint(struct kgc_thread *thread)
{
	if (__builtin_expect(__atomic_load_n(&thread->stop_wanted, __ATOMIC_RELAXED), 0))
		kgc_stop(thread, NULL);
}

/* Kinds and allocation */

/* Runs with the world stopped: it may call only kgc_visit*() and kgc_lookup(), and take no lock. */
typedef void kgc_trace_fn(struct kgc_visitor *visitor, void *object, size_t size, void *data);

/**
 * struct kgc_layout - where the objects of a kind keep their pointers
 * @scan: how they are found
 * @flags: KGC_KIND_AMBIGUOUS, KGC_KIND_UNCOLLECTABLE, KGC_KIND_SELF_CONTAINED, KGC_KIND_TAG_RANGE
 * @ref_type: for KGC_SCAN_REFERENCE
 * @fixed_words: length of the fields at the object's start; a reference's header is counted
 * @element_words: length of the element that repeats from there to its end, or 0
 * @fixed: bit N is set if word N holds a pointer
 * @element: the same for one element
 * @tag_mask: such a word is a pointer if (word & @tag_mask) == @tag ...
 * @tag: ... and it points at word & ~@tag_mask. An address outside the heap is ignored.
 * @tombstone: for KGC_SCAN_WEAK_TABLE, what replaces a dead pointer
 * @trace: for KGC_SCAN_CALLBACK; it also meets objects that are still all zero
 * @data: its last argument
 * @last_tag: read only with KGC_KIND_TAG_RANGE: a word is then a pointer if word & @tag_mask is
 *	      from @tag to this ...
 * @address_mask: ... and it points at word & @address_mask. A move keeps its other bits.
 */
struct kgc_layout {
	enum kgc_scan scan;
	unsigned int flags;
	enum kgc_ref_type ref_type;
	unsigned int fixed_words;
	unsigned int element_words;
	uint64_t fixed[KGC_MAX_FIXED_WORDS / 64];
	uint64_t element;
	uint64_t tag_mask;
	uint64_t tag;
	uint64_t tombstone;
	kgc_trace_fn *trace;
	void *data;
	uint64_t last_tag;
	uint64_t address_mask;
};

/* Returns the new kind. KGC_KIND_POINTER_FREE and KGC_KIND_CONSERVATIVE always exist. */
int kgc_add_kind(struct kgc_heap *heap, const struct kgc_layout *layout);

#define KGC_MAX_KIND_NAME 63

/* Gives a kind the name that kgcctl shows: a copy of 1 to KGC_MAX_KIND_NAME bytes. */
int kgc_name_kind(struct kgc_heap *heap, unsigned int kind, const char *name);

/**
 * kgc_skip_zeroing() - let new objects of a kind keep what their memory held before
 * @heap: the heap
 * @kind: a KGC_SCAN_NONE kind, or the call fails with -EINVAL
 */
int kgc_skip_zeroing(struct kgc_heap *heap, unsigned int kind);

/* kgc_alloc() without the inline part. */
void *kgc_alloc_slow(struct kgc_thread *thread, unsigned int kind, size_t size);

/* Each object fetches a little of what is likely to be zeroed next. Not part of the interface. */
#define KGC_PRIVATE_PREFETCH_BYTES 2048

/**
 * kgc_alloc() - allocate a zeroed object, aligned to 16 bytes. Safepoint.
 * @thread: the caller
 * @kind: the object's kind
 * @size: its size in bytes
 *
 * Return: the object, or NULL if even a full collection that cleared soft references left no room.
 */
static inline void *kgc_alloc(struct kgc_thread *thread, unsigned int kind, size_t size)
{
	unsigned int size_class;
	struct kgc_run *run;
	uintptr_t object, next;

	if (__builtin_expect(size - 1 >= KGC_MAX_SMALL || kind >= KGC_MAX_KINDS, 0))
		return kgc_alloc_slow(thread, kind, size);
	size_class = kgc_size_class(size);
	run = &thread->runs[kind][size_class];

	kgc_defer_begin(thread);
	object = run->cursor;
	next = object + KGC_CLASS_SIZE(size_class);
	if (__builtin_expect(next > run->limit, 0))
		return kgc_alloc_slow(thread, kind, size);
	run->cursor = next;
	__builtin_prefetch((void *)(object + KGC_PRIVATE_PREFETCH_BYTES), 1);
	return kgc_defer_end(thread, (void *)object);
}

/**
 * struct kgc_allocation - what kgc_allocate() returns, in two registers
 * @object: as from kgc_alloc()
 * @size: what kgc_object.size will be, or 0
 */
struct kgc_allocation {
	void *object;
	size_t size;
};

/**
 * kgc_allocate() - kgc_alloc() for a language that cannot inline C. Safepoint.
 * @thread: the caller
 * @kind: the object's kind
 * @size: its size in bytes
 */
struct kgc_allocation kgc_allocate(struct kgc_thread *thread, unsigned int kind, size_t size);

/**
 * kgc_extend() - grow an object in place. Safepoint.
 * @thread: the caller
 * @object: the start of one above KGC_MAX_SMALL bytes, whose kind is not KGC_SCAN_CALLBACK
 * @least: bytes that have to be added
 * @most: bytes that may be, before rounding up to pages. They are zeroed as a new object's are.
 *
 * Return: its new size, or 0 with errno ENOSPC if there is no room after it, or with another.
 */
size_t kgc_extend(struct kgc_thread *thread, void *object, size_t least, size_t most);

/**
 * kgc_set_kind() - give an object another kind
 * @heap: one that does not move
 * @object: its start
 * @kind: like the one that it has, KGC_SCAN_NONE or KGC_SCAN_CONSERVATIVE, and collectable
 *
 * If that changes a small object's scan, its block is traced by a callback until it is empty. A walk
 * or a census shows the block's kind.
 */
int kgc_set_kind(struct kgc_heap *heap, void *object, unsigned int kind);

/*
 * Declares the object that starts at @object dead. The next pause makes its memory reusable, and clears
 * all weak pointers to it. For an old object that pause reads every reference and weak table.
 */
int kgc_free(struct kgc_heap *heap, void *object);

/**
 * kgc_free_now() - kgc_free(), but the memory may be used again before any pause
 * @heap: the heap
 * @object: one that no weak pointer of any sort, kgc_set_finalizer() or metadata group names
 */
int kgc_free_now(struct kgc_heap *heap, void *object);

/**
 * struct kgc_object - what kgc_lookup() finds
 * @base: the object's first byte
 * @size: its size, rounded up to its size class or to pages
 * @kind: its kind
 * @state: its KGC_STATE_* bits; 0 until it has survived a collection
 */
struct kgc_object {
	void *base;
	size_t size;
	unsigned int kind;
	unsigned int state;
};

/*
 * Finds the object that @address points into, with no lock and no system call. It finds all that has
 * been allocated, and has been neither freed nor swept, and nothing else.
 */
bool kgc_lookup(const struct kgc_heap *heap, const void *address, struct kgc_object *object);
/*
 * The same as the collector sees it, which is faster. Until the next pause it also finds freed objects,
 * and the free slots of blocks that threads allocate from. It knows nothing of kgc_set_kind().
 */
bool kgc_lookup_slot(const struct kgc_heap *heap, const void *address, struct kgc_object *object);

/* A hash of the object's identity, which survives moves but need not be unique. 0 only on failure. */
uint64_t kgc_identity_hash(struct kgc_heap *heap, const void *object);

/* Collection */

/* For kgc_collect(): in spite of kgc_disable(). */
#define KGC_COLLECT_ANYWAY 0x80000000U

/**
 * kgc_collect() - pause now. Safepoint.
 * @thread: the caller
 * @kind: which pause
 * @flags: KGC_PAUSE_CLEAR_SOFT and so on, and KGC_COLLECT_ANYWAY
 *
 * Return: 0, -EAGAIN while collection is disabled, or an error of KGC_IOC_PAUSE.
 */
int kgc_collect(struct kgc_thread *thread, enum kgc_pause_kind kind, unsigned int flags);
/* Makes the pause that is due or that kgcctl asked for, if any. Safepoint. */
int kgc_collect_if_due(struct kgc_thread *thread);
/* Runs the verifier; after -EUCLEAN, kgc_heap_report() has the details. Safepoint. */
int kgc_heap_verify(struct kgc_thread *thread);

/**
 * kgc_heap_sweep() - free, with no pause, all that the last remark found dead
 * @heap: the heap
 * @flags: 0, or KGC_SWEEP_TRIM to give empty chunks back to the system too
 */
int kgc_heap_sweep(struct kgc_heap *heap, unsigned int flags);

/* While there have been more calls to the first than to the second, the heap grows instead. */
void kgc_disable(struct kgc_heap *heap);
void kgc_enable(struct kgc_heap *heap);

/* Runs with the world stopped, like a kgc_trace_fn. Any result but 0 ends the walk. */
typedef int kgc_walk_fn(const struct kgc_walk_record *record, void *data);

/**
 * kgc_heap_walk() - visit objects, roots and edges. Safepoint.
 * @thread: the caller
 * @mode: which
 * @object: where KGC_WALK_FROM_OBJECT starts
 * @fn: called for each record
 * @data: its last argument
 *
 * Return: 0, what @fn ended the walk with, or a negative errno.
 */
int kgc_heap_walk(struct kgc_thread *thread, enum kgc_walk_mode mode, void *object, kgc_walk_fn *fn,
		  void *data);

/* Roots */

/**
 * kgc_add_roots() - make a range outside the heap a root, replacing one with the same start
 * @heap: the heap
 * @start: its first byte
 * @end: its end
 * @flags: 0 or KGC_RANGE_INTERIOR for ambiguous words, or KGC_RANGE_PRECISE
 */
int kgc_add_roots(struct kgc_heap *heap, void *start, void *end, unsigned int flags);
int kgc_remove_roots(struct kgc_heap *heap, void *start);
/* Makes the variables of the program and its libraries ambiguous roots, or no longer. */
void kgc_scan_data_segments(struct kgc_heap *heap, bool scan);

/* Runs in each pause and walk with the world stopped, like a kgc_trace_fn. */
typedef void kgc_roots_fn(struct kgc_visitor *visitor, void *data);
/* Replaces the heap's function, of which there is one; @fn may be NULL. */
void kgc_on_roots(struct kgc_heap *heap, kgc_roots_fn *fn, void *data);

/* Keeps what @pointer points into, in place. */
void kgc_visit(struct kgc_visitor *visitor, const void *pointer);
/* Reports a range with KGC_RANGE_* flags. It is read after the callback has returned. */
void kgc_visit_range(struct kgc_visitor *visitor, const void *start, const void *end,
		     unsigned int flags);

/*
 * A handle is a precise root, so @object has the heap's root tag. Read and write *handle freely. It
 * follows its object's moves.
 */
void **kgc_handle_new(struct kgc_heap *heap, void *object);
void kgc_handle_free(struct kgc_heap *heap, void **handle);

/* A pin is an ambiguous root: what *pin points into stays alive and in place. */
void **kgc_pin(struct kgc_heap *heap, void *object);
void kgc_unpin(struct kgc_heap *heap, void **pin);

/* Weak pointers */

/* *handle follows @object and becomes NULL when it dies. @flags is 0 or KGC_LINK_LONG. */
void *const *kgc_weak_handle_new(struct kgc_heap *heap, void *object, unsigned int flags);
void kgc_weak_handle_free(struct kgc_heap *heap, void *const *handle);

/**
 * kgc_link() - have a word cleared when an object dies
 * @heap: the heap
 * @slot: an aligned word that is not traced, in the heap or outside it. If it holds the object's
 *	  address, it follows moves. The link ends if the object that holds it dies.
 * @object: points into the object
 * @flags: 0, or KGC_LINK_LONG to clear it after finalization and not before
 *
 * A slot can have one short and one long link. Return: 0, or 1 if that replaced a link.
 */
int kgc_link(struct kgc_heap *heap, void **slot, const void *object, unsigned int flags);
/* These leave the slots' contents alone. -ENOENT: no such link. -EEXIST: @to has one. */
int kgc_move_link(struct kgc_heap *heap, void **from, void **to, unsigned int flags);
int kgc_unlink(struct kgc_heap *heap, void **slot, unsigned int flags);

/**
 * kgc_ref_new() - allocate a reference object or an ephemeron. Safepoint.
 * @thread: the caller
 * @kind: a KGC_SCAN_REFERENCE kind, whose fixed_words give the size
 * @referent: the referent or key, kept in place during the call
 * @value: an ephemeron's value, likewise; else NULL
 */
void *kgc_ref_new(struct kgc_thread *thread, unsigned int kind, void *referent, void *value);
/* The referent or key; NULL once cleared, and for a phantom. Counts as a use of a soft one. */
void *kgc_ref_get(struct kgc_heap *heap, void *ref);
/* An ephemeron's value; NULL once its key has died. */
void *kgc_ref_value(const void *ephemeron);
/* Takes a reference off the pending list, or returns NULL. */
void *kgc_ref_take(struct kgc_heap *heap);

/*
 * A non-blocking eventfd, owned by the heap, that is signalled when references are pending or
 * finalizers ready after a pause. Read it, then drain both.
 */
int kgc_heap_eventfd(struct kgc_heap *heap);

/* Whether @object is the one that @key describes. Runs with the heap's lock held. */
typedef bool kgc_equal_fn(const void *object, const void *key);

/* A hash set that does not keep its members alive, for interning. */
struct kgc_weak_set *kgc_weak_set_new(struct kgc_heap *heap);
void kgc_weak_set_free(struct kgc_heap *heap, struct kgc_weak_set *set);
void *kgc_weak_set_find(struct kgc_heap *heap, struct kgc_weak_set *set, uint64_t hash,
			kgc_equal_fn *equal, const void *key);
/* Returns the member for which equal(member, @object), after adding @object if none. Safepoint. */
void *kgc_weak_set_add(struct kgc_thread *thread, struct kgc_weak_set *set, uint64_t hash,
		       kgc_equal_fn *equal, void *object);

/* Finalizers */

typedef void kgc_finalize_fn(void *object, void *data);

/**
 * struct kgc_finalizer - what to do when an object becomes unreachable
 * @fn: called once, by kgc_run_finalizers(); NULL for no finalizer
 * @data: its last argument, and a root until then
 * @order: when it is due
 */
struct kgc_finalizer {
	kgc_finalize_fn *fn;
	void *data;
	enum kgc_finalizer_order order;
};

/**
 * kgc_set_finalizer() - register, replace or withdraw an object's finalizer
 * @heap: the heap
 * @object: the object's start
 * @finalizer: the new one, or NULL
 * @old: where to put the one that it had, or NULL
 */
int kgc_set_finalizer(struct kgc_heap *heap, void *object, const struct kgc_finalizer *finalizer,
		      struct kgc_finalizer *old);
/* How many are due and have not run. Their objects stay alive. */
size_t kgc_ready_finalizers(const struct kgc_heap *heap);
/* Runs up to @max of them, oldest first, and returns how many. Nothing else does. Safepoint. */
size_t kgc_run_finalizers(struct kgc_thread *thread, size_t max);

/* Runs with the heap's lock held, and must return. */
typedef void kgc_object_fn(const struct kgc_object *object, void *data);

/**
 * kgc_finalize_kind() - have a function called for each object of a kind that dies
 * @heap: one that does not move
 * @kind: a collectable kind that has had no object yet
 * @fn: called once, but not after kgc_free()
 * @data: its last argument, not a root
 *
 * An object costs no entry, and is not kept for this. @fn runs after the pause, in no order, before the
 * call that paused returns and before any thread gets more memory. After a pause for KGC_ATTACH it
 * waits for the program's next allocation. It can read and write the object and all that this points
 * at, but must keep no pointer to the dead. In it allocation fails, and frees do nothing.
 */
int kgc_finalize_kind(struct kgc_heap *heap, unsigned int kind, kgc_object_fn *fn, void *data);

/**
 * kgc_list_finalizable() - visit each object whose kind has such a function, with the world running
 * @heap: the heap
 * @fn: may free the object or change its kind. It can meet one that another thread has only just
 *	allocated.
 * @data: its last argument
 */
int kgc_list_finalizable(struct kgc_heap *heap, kgc_object_fn *fn, void *data);

/* Code and metadata; they die only while KGC_OPT_UNLOADING is set */

/* Runs after the pause in which the unit or group died, like a kgc_pause_fn. */
typedef void kgc_unload_fn(void *start, void *data);

/**
 * struct kgc_code - a unit of generated code
 * @start: its first byte
 * @end: its end
 * @offsets: a count, then that many offsets from @start of embedded pointers; read in each pause
 * @flags: KGC_UNIT_READ_ONLY, KGC_UNIT_SEALED. To patch a sealed unit, remove it and add it again.
 * @unload: or NULL
 * @data: its last argument, not a root
 *
 * A unit keeps its objects while a stack points into it. Otherwise it dies with any of them.
 * Units that overlap are never unloaded.
 */
struct kgc_code {
	void *start;
	void *end;
	const uint32_t *offsets;
	unsigned int flags;
	kgc_unload_fn *unload;
	void *data;
};

/**
 * struct kgc_metadata - a group of precise roots that lives as long as an object
 * @start: its first word
 * @end: its end
 * @holder: that object, or NULL to live for ever
 * @unload: or NULL
 * @data: its last argument, not a root
 */
struct kgc_metadata {
	void *start;
	void *end;
	void *holder;
	kgc_unload_fn *unload;
	void *data;
};

int kgc_add_code(struct kgc_heap *heap, const struct kgc_code *code);
int kgc_add_metadata(struct kgc_heap *heap, const struct kgc_metadata *metadata);
/* These withdraw what was added at @start, without calling its unload function. */
int kgc_remove_code(struct kgc_heap *heap, void *start);
int kgc_remove_metadata(struct kgc_heap *heap, void *start);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
