// SPDX-License-Identifier: GPL-2.0 OR MIT
/// The part of <kgc.h> that the collector for D uses. That header documents it.
module kgc.libkgc;

import core.sys.posix.sys.types : pthread_t;

version (LDC) pragma(LDC_no_moduleinfo);

extern (C) nothrow @nogc:

enum : uint
{
	KGC_SCAN_NONE = 0,
	KGC_SCAN_CONSERVATIVE = 1,
	KGC_THREAD_ANY_MASK = 0x4,
	KGC_THREAD_SMALL_STACKS = 0x8,
	KGC_PAUSE_FULL = 2,
	KGC_COLLECT_ANYWAY = 0x8000_0000,
	KGC_SWEEP_TRIM = 0x1,
	KGC_OPT_WORKERS = 0,
	KGC_OPT_MIN_HEAP = 2,
	KGC_MAX_WORKERS = 64,
	KGC_MAX_SMALL = 32_768,
}

struct kgc_heap;
struct kgc_thread;
struct kgc_visitor;

struct kgc_status
{
	ulong wanted, budget, top, clock_ms, cycle, tracked;
	ulong committed_bytes, block_bytes, old_bytes, young_bytes, goal_bytes, allocated_bytes;
	ulong collections, pause_ns, dirty_cards;
	ulong[8] pauses;
	ulong[32] options;
}

struct kgc_layout
{
	uint scan, flags, ref_type, fixed_words, element_words;
	ulong[8] fixed;
	ulong element, tag_mask, tag, tombstone;
	void* trace, data;
	ulong last_tag, address_mask;
}

struct kgc_object
{
	void* base;
	size_t size;
	uint kind, state;
}

struct kgc_allocation
{
	void* object;
	size_t size;
}

struct kgc_stack
{
	pthread_t thread;
	void* sp, low, high;
}

alias kgc_object_fn = void function(const(kgc_object)* object, void* data);
alias kgc_roots_fn = void function(kgc_visitor* visitor, void* data);

struct kgc_hooks
{
nothrow @nogc extern (C):
	void* data;
	uint function(void* data) before_stop;
	void function(kgc_visitor* visitor, uint states, void* data) marked;
	void function(const(void)* report, void* data) before_restart;
	void function(int error, void* data) after_restart;
	void function(void* data) lock;
	void function(kgc_stack* stack, void* data) stack;
	void function(void* data) judged;
	void function(void* data) unlock;
}

const(char)* kgc_error();

kgc_heap* kgc_heap_create(const(void)* config);
int kgc_heap_set(kgc_heap* heap, uint option, ulong value);
const(kgc_status)* kgc_heap_status(const(kgc_heap)* heap);
void* kgc_heap_base(const(kgc_heap)* heap);
size_t kgc_heap_reserved(const(kgc_heap)* heap);
int kgc_heap_sweep(kgc_heap* heap, uint flags);
ulong kgc_bytes_since_collection(kgc_heap* heap);

int kgc_set_hooks(kgc_heap* heap, const(kgc_hooks)* hooks, size_t size);
int kgc_stop_too(kgc_heap* heap, pthread_t thread);
bool kgc_is_marked(const(kgc_heap)* heap, const(void)* address);
void kgc_on_roots(kgc_heap* heap, kgc_roots_fn fn, void* data);
void kgc_visit(kgc_visitor* visitor, const(void)* pointer);
void kgc_visit_range(kgc_visitor* visitor, const(void)* start, const(void)* end, uint flags);

kgc_thread* kgc_attach(kgc_heap* heap, uint flags);
int kgc_collect(kgc_thread* thread, uint kind, uint flags);
void kgc_disable(kgc_heap* heap);
void kgc_enable(kgc_heap* heap);

int kgc_add_kind(kgc_heap* heap, const(kgc_layout)* layout);
int kgc_name_kind(kgc_heap* heap, uint kind, const(char)* name);
int kgc_skip_zeroing(kgc_heap* heap, uint kind);
int kgc_finalize_kind(kgc_heap* heap, uint kind, kgc_object_fn fn, void* data);
int kgc_list_finalizable(kgc_heap* heap, kgc_object_fn fn, void* data);

kgc_allocation kgc_allocate(kgc_thread* thread, uint kind, size_t size);
size_t kgc_extend(kgc_thread* thread, void* object, size_t least, size_t most);
int kgc_set_kind(kgc_heap* heap, void* object, uint kind);
int kgc_free(kgc_heap* heap, void* object);
int kgc_free_now(kgc_heap* heap, void* object);
bool kgc_lookup(const(kgc_heap)* heap, const(void)* address, kgc_object* object);
