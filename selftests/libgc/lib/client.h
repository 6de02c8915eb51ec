/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the tests of libgc.so.1 share. The harness forks for each test, and its parent never calls
 * the collector, so every test starts with none.
 */
#ifndef SELFTESTS_LIBGC_CLIENT_H
#define SELFTESTS_LIBGC_CLIENT_H

#define GC_THREADS
#include <gc/gc.h>
#include <gc/gc_mark.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "lib/system.h"

/* A stale word may keep a dead object, so tests of death use MANY and allow FEW to survive. */
#define MANY 200
#define FEW 10

/* Overwrites the dead part of the stack. */
void scrub(void);
void collect(void);
/* Makes garbage until that many collections have started by themselves. */
void churn(unsigned int collections);

/* Helps the cycle under way to its end. */
void finish_cycle(void);

/* A finalizer that counts its calls. */
void count_finalized(void *object, void *unused);
extern int nr_finalized;

/* Counts @object in survivors() until it dies, without keeping it alive. */
void *watch(void *object);
/* A watched object of BLOB_SIZE bytes that blob_intact() can tell from reused memory. */
#define BLOB_SIZE 48
void *blob(void);
bool blob_intact(const void *blob);
/* Without a collection, and after young and full ones. */
int alive(void);
int survivors(void);

/* A complete binary tree, and the number of its nodes that are undamaged. */
struct tree *tree(int depth);
long tree_count(const struct tree *tree);
#define TREE_NODES(depth) ((2L << (depth)) - 1)

/* Runs @fn in a child, and returns reap() and the start of its standard error. */
int run_captured(void (*fn)(void), char *text, size_t size);
/* A figure from /proc/self/status. */
long proc_status(const char *field);
bool on_module(void);

#ifdef __cplusplus
}
#endif

#endif
