/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_HEAP_JOURNAL_H
#define LIBKGC_HEAP_JOURNAL_H

#include "libkgc/heap/heap.h"

bool lk_journal_add(struct kgc_heap *heap, enum kgc_log_op op, uint64_t address);
/* Completes the log and points @at to it. The world is stopped. */
int lk_journal_seal(struct kgc_heap *heap, struct kgc_safepoint *at);
/* Drops what the collector took. Returns true, with the error set, if it refused a record. */
bool lk_journal_settle(struct kgc_heap *heap, const struct kgc_safepoint *at, int error);

#endif
