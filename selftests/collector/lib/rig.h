/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A heap for one test, which pauses only when the test says so. The thread's stack is not a root,
 * so an object lives exactly as long as the test's roots reach it, and a local variable can hide
 * a pointer from the collector.
 */
#ifndef SELFTESTS_RIG_H
#define SELFTESTS_RIG_H

#include <kgc.h>

#include "lib/system.h"

#define PAGE_WORDS (KGC_PAGE_SIZE / sizeof(void *))
#define RIG_ROOTS 16

/* The object that most tests are made of. */
struct cell {
	struct cell *next;
	void *other;
	uint64_t value;
	void *untraced;
};

/* A reference object or an ephemeron. */
struct ref {
	void *referent;
	void *pending;
	void *extra;
	void *field;
};

#define RIG_TOMBSTONE ((void *)0x2a)

/* NaN boxing with four pointer tags, 0 to 3. The roots of a KGC_HEAP_TAG_RANGE rig have it too. */
#define RIG_TAG_MASK (0xffffUL << 48)
#define RIG_FIRST_TAG (0xfffaUL << 48)
#define RIG_LAST_TAG (0xfffdUL << 48)
#define RIG_BOX(pointer, n) \
	((void *)((uintptr_t)(pointer) | (RIG_FIRST_TAG + ((uintptr_t)(n) << 48))))
#define RIG_UNBOX(word) ((void *)((uintptr_t)(word) & ~RIG_TAG_MASK))

/**
 * struct rig - a heap and its kinds
 * @heap: with the verifier on
 * @thread: the test's
 * @status: the heap's
 * @node_kind: for api/api.h
 * @cell: the kind of struct cell
 * @array: the kind in which every word is a precise pointer
 * @table: the same, weakly
 * @callback: a struct cell that user space traces
 * @refs: the kinds of struct ref, by enum kgc_ref_type
 * @traced: calls of that kind's callback
 * @roots: precise ones
 * @report: of the last pause made by rig_pause()
 */
struct rig {
	struct kgc_heap *heap;
	struct kgc_thread *thread;
	const struct kgc_status *status;
	int node_kind;
	unsigned int cell;
	unsigned int array;
	unsigned int table;
	unsigned int callback;
	unsigned int refs[KGC_NR_REF_TYPES];
	size_t traced;
	void *roots[RIG_ROOTS];
	struct kgc_report report;
};

/* Only the heap and the thread: no kinds, no roots, and pauses whenever they are due. */
void rig_attach(struct rig *rig, const struct kgc_config *config, unsigned int thread_flags);
void rig_open(struct rig *rig, unsigned int heap_flags);
void rig_close(struct rig *rig);
void rig_set(struct rig *rig, enum kgc_option option, uint64_t value);
/* Turns KGC_TEST_* bits on or off. */
void rig_switch(struct rig *rig, uint64_t bits, bool on);
/* A field of struct kgc_status, which the marker and the sweep may be changing. */
#define rig_status(rig, field) \
	__atomic_load_n(&kgc_heap_status((rig)->heap)->field, __ATOMIC_ACQUIRE)
/* A size for the native run, or for the guest's, which is emulated. */
size_t rig_scaled(size_t native, size_t guest);

/* The trace function of the callback kind. @data is the rig. */
void rig_trace_cell(struct kgc_visitor *visitor, void *object, size_t size, void *data);
unsigned int rig_kind(struct rig *rig, const struct kgc_layout *layout);
/* A kind in which every word is a boxed value. */
unsigned int rig_boxed_kind(struct rig *rig, enum kgc_scan scan, unsigned int flags);
void *rig_alloc(struct rig *rig, unsigned int kind, size_t size);
struct cell *rig_cell(struct rig *rig, uint64_t value);
struct ref *rig_ref(struct rig *rig, enum kgc_ref_type type, void *referent, void *value);
/* Cells with the values 0 to @length - 1, in that order. */
struct cell *rig_list(struct rig *rig, size_t length);
bool rig_list_is_whole(const struct rig *rig, const struct cell *list, size_t length);

/* Brings @report up to date. */
const struct kgc_report *rig_report(struct rig *rig);
/* Returns kgc_collect()'s result; all the others insist on success. */
int rig_try_pause(struct rig *rig, enum kgc_pause_kind kind, unsigned int flags);
void rig_pause(struct rig *rig, enum kgc_pause_kind kind, unsigned int flags);
void rig_young(struct rig *rig);
void rig_full(struct rig *rig);
/* Allocates garbage until that causes a pause. */
void rig_fill_nursery(struct rig *rig);
/* Young pauses until all that lives is old, and no card or entry is left to visit. */
void rig_tenure(struct rig *rig);
uint64_t rig_work(const struct rig *rig, enum kgc_phase phase);

/* A concurrent start, after which the marker stands still until rig_mark(). */
void rig_start_cycle(struct rig *rig);
void rig_release_marker(struct rig *rig);
/* Lets the marker do all that it can, and holds it again. */
void rig_mark(struct rig *rig);
/* A remark, and the sweep that follows it. */
void rig_finish_cycle(struct rig *rig);
/* The start, all the marking, and the end. */
void rig_cycle(struct rig *rig);
void rig_await_cycle(struct rig *rig, enum kgc_cycle_state state);

bool rig_is_live(const struct rig *rig, const void *object);
/* The KGC_STATE_* bits of an object that must exist. */
unsigned int rig_state(const struct rig *rig, const void *object);
bool rig_is_old(const struct rig *rig, const void *object);
/* Whether @cell is allocated and has that value. */
bool rig_holds(const struct rig *rig, const void *cell, uint64_t value);
size_t rig_count_objects(struct rig *rig);
/* Empties the pending list, and returns its length. */
size_t rig_drain(struct rig *rig);

#endif
