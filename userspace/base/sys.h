/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* System services that take none of libc's locks, unless they say so. */
#ifndef BASE_SYS_H
#define BASE_SYS_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/single_threaded.h>

#define lk_load(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define lk_store(p, value) __atomic_store_n(p, value, __ATOMIC_RELAXED)
#define lk_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define lk_store_release(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#define lk_add(p, value) __atomic_add_fetch(p, value, __ATOMIC_SEQ_CST)
#define lk_cas(p, old, new) \
	__atomic_compare_exchange_n(p, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* Zeroed memory that costs nothing until it is touched, or NULL. */
void *lk_map(size_t size);
/* The same at @start, unless something is there. Returns 0 or -ENOMEM. */
int lk_map_at(uintptr_t start, size_t size);
bool lk_range_is_free(uintptr_t start, size_t size);
uint64_t lk_now_ns(void);
void lk_sleep_us(unsigned int us);

/* Returns early for any reason, and leaves errno alone. @ms of 0 is no limit. */
void lk_futex_wait(unsigned int *word, unsigned int value, unsigned int ms);
void lk_futex_wake(unsigned int *word, int count);

static inline void lk_cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

/* Enough for the collector, with room for a sanitizer's thread-local variables. */
#define LK_SMALL_STACK (2UL << 20)

/*
 * Starts a detached thread that blocks every signal. @stack_bytes of 0 is the default. It takes
 * libc's locks and calls malloc(), which gives a thread's first call 64 MiB of address space.
 */
int lk_spawn(void *(*fn)(void *), void *arg, const char *name, size_t stack_bytes);

enum {
	LK_MUTEX_FREE,
	LK_MUTEX_HELD,
	LK_MUTEX_CONTENDED
};

/* Unlike pthread's, this one can be unlocked in the child of a fork. */
struct lk_mutex {
	unsigned int word;
};

static inline bool lk_mutex_trylock(struct lk_mutex *mutex)
{
	unsigned int old = LK_MUTEX_FREE;

	if (__libc_single_threaded && lk_load(&mutex->word) == LK_MUTEX_FREE) {
		lk_store(&mutex->word, LK_MUTEX_HELD);
		return true;
	}
	return lk_cas(&mutex->word, &old, LK_MUTEX_HELD);
}

/* These two return whether they got it: after spinning a little, and after up to about @ms. */
bool lk_mutex_spin(struct lk_mutex *mutex);
bool lk_mutex_wait(struct lk_mutex *mutex, unsigned int ms);
void lk_mutex_lock(struct lk_mutex *mutex);

static inline void lk_mutex_unlock(struct lk_mutex *mutex)
{
	if (__libc_single_threaded)
		lk_store(&mutex->word, LK_MUTEX_FREE);
	else if (__atomic_exchange_n(&mutex->word, LK_MUTEX_FREE, __ATOMIC_RELEASE) ==
		 LK_MUTEX_CONTENDED)
		lk_futex_wake(&mutex->word, 1);
}

/*
 * A descriptor of ours, or none while all zero. The program may close it and reuse the number, so
 * it is remembered with its file's identity.
 */
struct lk_file {
	int fd;
	uint64_t device;
	uint64_t inode;
};

/* Takes over the result of open() or the like. Returns the descriptor or a negative errno. */
int lk_file_adopt(struct lk_file *file, int fd);
/* The descriptor if it is still ours, or -EBADF. */
int lk_file_fd(const struct lk_file *file);
void lk_file_close(struct lk_file *file);

/* Whether a load from @address would not fault. */
bool lk_is_readable(const void *address);

#endif
