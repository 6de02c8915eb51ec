/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Processes, threads, files and /proc. */
#ifndef SELFTESTS_SYSTEM_H
#define SELFTESTS_SYSTEM_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define KIB (1UL << 10)
#define MIB (1UL << 20)
#define GIB (1UL << 30)
#define NOINLINE __attribute__((noinline))
#define NOBODY 65534
#define PATIENCE_SECONDS 30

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

/* These are macros so that gc.h redirects them, or not, as it does the calls around them. */
#define start_thread(fn, arg)                                    \
	({                                                       \
		pthread_t thread_;                               \
                                                                 \
		CHECK(!pthread_create(&thread_, NULL, fn, arg)); \
		thread_;                                         \
	})
#define run_thread(fn, arg) CHECK(!pthread_join(start_thread(fn, arg), NULL))

/* A wait that signals do not end. */
void baton_take(sem_t *baton);
void *return_null(void *unused);
void finalize_nothing(void *object, void *data);
bool is_filled(const void *bytes, size_t size, char value);

double now(void);
long env_or(const char *name, long otherwise);
uint64_t next_random(uint64_t *state);

/* A fork whose child dies with its parent. */
pid_t spawn(void);
/* A fork with no handlers, of which libc knows nothing either. */
pid_t bare_clone(void);
/* The child's exit code, or 128 plus the signal that killed it. -1 if there is no such child. */
int reap(pid_t child);
int reap_any(void);
bool kill_and_reap(pid_t child);
bool become(uid_t uid);
/* Zeroed memory; children share the second. */
void *anonymous(size_t size);
void *shared(size_t size);
/* Whether touching @address in a child raises @signal. */
bool touch_raises(char *address, bool write, int signal);

bool write_file(const char *path, const char *text);
/* Fails if the file is empty. @text ends with a NUL. */
bool read_file(const char *path, char *text, size_t size);
/* The number after @key, which may be "", or -1. */
long read_number(const char *path, const char *key);
/* The same for a file in /proc/@task, where 0 is the caller's process. */
long task_number(pid_t task, const char *file, const char *key);
long resident_bytes(pid_t task);
long count_mappings(void);
long count_faults(void);
/* Free memory in bytes, counting what waits in the per-CPU lists. */
long free_memory(void);
/* Finds the kthreads of @owner's heaps, and returns how many there are. */
int find_kthreads(pid_t owner, pid_t *kthreads, int max);
long cpu_ticks(pid_t task);

#endif
