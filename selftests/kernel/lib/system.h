/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Processes, /proc, cgroups and the module's parameters. */
#ifndef SELFTESTS_KERNEL_SYSTEM_H
#define SELFTESTS_KERNEL_SYSTEM_H

#include <stdbool.h>
#include <sys/types.h>
#include <unistd.h>

#define NOBODY 65534
#define PATIENCE_SECONDS 30

/* An assertion for child processes and threads, which the harness does not follow. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void check_failed(const char *file, int line, const char *condition);

/* Evaluates to whether @condition came true in time. */
#define EVENTUALLY(condition)                                      \
	({                                                         \
		double deadline_ = now() + PATIENCE_SECONDS;       \
		bool met_;                                         \
                                                                   \
		while (!(met_ = (condition)) && now() < deadline_) \
			usleep(2000);                              \
		met_;                                              \
	})

double now(void);
long env_or(const char *name, long otherwise);
unsigned long next_random(unsigned long *state);

/* A fork whose child dies with its parent. */
pid_t spawn(void);
/* The child's exit code, or 128 plus the signal that killed it. */
int reap(pid_t child);
bool kill_and_reap(pid_t child);
bool become(uid_t uid);
/* Zeroed memory that children share. */
void *shared(size_t size);
/* Whether touching @address in a child raises @signal. */
bool touch_raises(char *address, bool write, int signal);

bool write_file(const char *path, const char *text);
/* The number after @key, which may be "", or -1. */
long read_number(const char *path, const char *key);
long count_mappings(void);
long count_faults(void);
/* Finds the kthreads of @owner's heaps, and returns how many there are. */
int find_kthreads(pid_t owner, pid_t *kthreads, int max);
long cpu_ticks(pid_t task);

/* A parameter keeps its value until restore_parameters(). */
bool set_parameter(const char *name, const char *value);
void restore_parameters(void);

/* The one cgroup of a test program, with the memory and cpu controllers. */
bool cgroup_create(void);
bool cgroup_enter(void);
bool cgroup_write(const char *file, const char *text);
long cgroup_read(const char *file, const char *key);
void cgroup_remove(void);

/* Only a guest says where the module is, and only there may a test unload it. */
bool can_reload_module(void);
bool unload_module(void);
bool load_module(void);
/* Free memory in bytes, counting what waits in the per-CPU lists. */
long free_memory(void);

#endif
