/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The smallest client of the module: raw ioctls, one thread, and linked lists to check. */
#ifndef SELFTESTS_KERNEL_CLIENT_H
#define SELFTESTS_KERNEL_CLIENT_H

#include <kgc/ioctl.h>

#include "lib/system.h"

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
/* Returns the pipe of a walk that an admin has asked for, or a negative errno. */
int heap_take_walk(struct heap *heap);

/* donor.c: A thread parked in KGC_IOC_DONATE. */

struct donor {
	pthread_t thread;
	int fd;
	int result;
};

void donor_start(struct donor *donor, const struct heap *heap);
/* Returns what its call returned. */
int donor_dismiss(struct donor *donor);

/* slab.c: One large object with a known pattern, for watching what a fork does to whole chunks. */

struct slab {
	__u64 *words;
	size_t bytes;
};

/* It is rooted in @heap, and stamped with 1. */
bool slab_create(struct slab *slab, struct heap *heap, size_t bytes);
/* A stamp goes into one word of each page. */
void slab_stamp(const struct slab *slab, __u64 stamp);
bool slab_bears(const struct slab *slab, __u64 stamp);

/* Steps by which processes take turns, in memory from shared(). */
void reach(int *step, int value);
bool await(int *step, int value);

/* neighbour.c: A well-behaved process, which keeps checking its heap while another misbehaves. */

struct neighbour {
	pid_t pid;
	long *rounds;
};

void neighbour_start(struct neighbour *neighbour);
/* Returns whether it was still going, having found nothing wrong. */
bool neighbour_stop(struct neighbour *neighbour);

/*
 * bustle.c: A process whose threads store, fork, exec, exit, pin, protect, discard, hold one another and collect,
 * all at once, and compare every word of a table in the heap with a shadow copy.
 */

/* Goes on for a few forks and pauses, and then until @enough. Any mismatch ends the process. */
void bustle(unsigned long seed, bool (*enough)(void));

/* module.c: The module's parameters, and loading it. */

/* A parameter keeps its value until restore_parameters(). */
bool set_parameter(const char *name, const char *value);
void restore_parameters(void);

/* Whether a line of /proc/kallsyms contains @symbol. */
bool kernel_has(const char *symbol);
/* Fails the test if the module cannot although the kernel would let it. */
bool can_hold_threads(void);

/* Only a guest says where the module is, and only there may a test unload it. */
bool can_reload_module(void);
bool unload_module(void);
bool load_module(void);

/* stall.c: The delay points of the tests' module, which kmod/base/stall.h lists. */

#define MAX_STALL_POINTS 64
#define STALL_NAME_BYTES 32

/* Returns how many there are that this kernel can reach: 0 in the module that users get. */
int stall_list(char names[MAX_STALL_POINTS][STALL_NAME_BYTES]);
/* Arms the points in @names, with spaces between them, and no others. */
bool stall_arm(const char *names, unsigned int ms);
/* How often the point has stalled since then, including now. */
long stall_count(const char *name);

/* cgroup.c: The one cgroup of a test program, with the memory and cpu controllers. */

bool cgroup_create(void);
bool cgroup_enter(void);
bool cgroup_write(const char *file, const char *text);
long cgroup_read(const char *file, const char *key);
void cgroup_remove(void);

#endif
