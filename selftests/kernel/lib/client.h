/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The smallest client of the module: raw ioctls, one thread, and linked lists to check. */
#ifndef SELFTESTS_KERNEL_CLIENT_H
#define SELFTESTS_KERNEL_CLIENT_H

#include <kgc/ioctl.h>
#include <stdbool.h>
#include <stddef.h>

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

#define NR_LISTS 32

struct node {
	struct node *next;
	__u64 position;
};

struct heap {
	int fd;
	char *base;
	__u64 reserved;
	const struct kgc_status *status;
	__u32 node_kind;
	struct {
		struct node *lists[NR_LISTS];
		void *objects[4];
	} roots;
	__u64 nr_nodes;
	struct kgc_report report;
};

#define STATUS(heap, field) __atomic_load_n(&(heap)->status->field, __ATOMIC_RELAXED)

/* Functions that return an int return 0 or a negative errno. */
int call(int fd, unsigned long cmd, void *arg);
/* The device, opened at the first call so that a test can then drop its privileges. */
int device(void);
char *reserve(__u64 reserved);

int heap_create(struct heap *heap, __u64 reserved, __u32 flags);
/* Replaces the descriptor, as the child of a fork has to. */
int heap_reopen(struct heap *heap);
void heap_destroy(struct heap *heap);
int heap_set(struct heap *heap, enum kgc_option option, __u64 value);
/* Has every job offered to a gang of @workers. */
int heap_use_gang(struct heap *heap, unsigned int workers);

/* One zeroed object, or NULL and errno. */
void *heap_alloc(struct heap *heap, __u32 kind, __u64 bytes);
/* Allocates about @bytes of nodes, and adds one in @keep_one_in to the lists. */
int heap_grow_lists(struct heap *heap, __u64 bytes, unsigned int keep_one_in);
void heap_drop_lists(struct heap *heap);
bool heap_lists_intact(const struct heap *heap);

const struct kgc_map *heap_map(const struct heap *heap, __u64 chunk);
bool heap_holds(const struct heap *heap, const void *object);

struct kgc_range heap_roots(struct heap *heap);
int heap_pause_with(struct heap *heap, enum kgc_pause_kind kind, __u32 flags,
		    const struct kgc_range *ranges, __u64 nr_ranges);
int heap_pause(struct heap *heap, enum kgc_pause_kind kind);
/* Registers @count weak links to a live object, at a pause; each takes LINK_BYTES or more. */
#define LINK_BYTES 16
int heap_add_links(struct heap *heap, __u32 count);
/* Collects until what is alive is old, and its pages are clean. */
int heap_settle(struct heap *heap);
/* A concurrent start, a wait for the marker, and the remark. */
int heap_cycle(struct heap *heap);
/* Returns the number of objects that the roots reach, or a negative errno. */
long heap_walk(struct heap *heap);

#endif
