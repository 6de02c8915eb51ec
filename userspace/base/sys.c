// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/sys.h"
#include "base/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MUTEX_SPINS 100

void *lk_map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	/* Even a small mapping merges with its neighbours into one that a huge page fits. */
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

int lk_map_at(uintptr_t start, size_t size)
{
	void *memory = mmap((void *)start, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
			    0);

	/* An emulator may take the address for a hint. */
	if (memory != (void *)start) {
		if (memory != MAP_FAILED)
			munmap(memory, size);
		return -ENOMEM;
	}
	madvise((void *)start, size, MADV_NOHUGEPAGE);
	return 0;
}

/* Not mmap(), which a sanitizer would redirect. The kernel looks for overlap before limits. */
bool lk_range_is_free(uintptr_t start, size_t size)
{
	long got = syscall(SYS_mmap, start, size, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
			   0);

	if (got == -1)
		return errno == ENOMEM || errno == EAGAIN;
	syscall(SYS_munmap, got, size);
	return got == start;
}

uint64_t lk_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Not nanosleep(), where the caller could be cancelled. */
void lk_sleep_us(unsigned int us)
{
	struct timespec time = { us / 1000000, us % 1000000 * 1000L };

	syscall(SYS_nanosleep, &time, NULL);
}

void lk_futex_wait(unsigned int *word, unsigned int value, unsigned int ms)
{
	struct timespec limit = { ms / 1000, ms % 1000 * 1000000L };
	int saved = errno;

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, ms ? &limit : NULL);
	errno = saved;
}

void lk_futex_wake(unsigned int *word, int count)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

struct birth {
	void *(*fn)(void *arg);
	void *arg;
	unsigned int started;
};

static void *run_thread(void *data)
{
	struct birth *birth = data, copy = { .fn = birth->fn, .arg = birth->arg };

	lk_store_release(&birth->started, 1);
	lk_futex_wake(&birth->started, 1);
	/* Valgrind warns of a thread that is still looking away when the process ends. */
	if (lk_is_emulated())
		return copy.fn(copy.arg);
	lk_tools_look_away();
	copy.fn(copy.arg);
	lk_tools_look_back();
	return NULL;
}

static int create_thread(pthread_t *thread, struct birth *birth, size_t stack_bytes)
{
	pthread_attr_t attr;
	int error;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, stack_bytes);
	error = pthread_create(thread, stack_bytes ? &attr : NULL, run_thread, birth);
	pthread_attr_destroy(&attr);
	return error;
}

int lk_spawn(void *(*fn)(void *), void *arg, const char *name, size_t stack_bytes)
{
	struct birth birth = { .fn = fn, .arg = arg };
	sigset_t all, old;
	pthread_t thread;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = create_thread(&thread, &birth, stack_bytes);
	/* The program's thread-local variables must fit on the stack too. */
	if (error == EINVAL)
		error = create_thread(&thread, &birth, 0);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (error)
		return -error;
	pthread_setname_np(thread, name);
	pthread_detach(thread);
	/* In the child of a bare clone, setuid() would wait for ever for a thread yet to start. */
	while (!lk_load_acquire(&birth.started))
		lk_futex_wait(&birth.started, 0, 0);
	return 0;
}

bool lk_mutex_spin(struct lk_mutex *mutex)
{
	for (int spin = 0; spin < MUTEX_SPINS; spin++) {
		if (lk_load(&mutex->word) == LK_MUTEX_FREE && lk_mutex_trylock(mutex))
			return true;
		lk_cpu_relax();
	}
	return false;
}

static bool contend(struct lk_mutex *mutex)
{
	return !__atomic_exchange_n(&mutex->word, LK_MUTEX_CONTENDED, __ATOMIC_ACQUIRE);
}

bool lk_mutex_wait(struct lk_mutex *mutex, unsigned int ms)
{
	if (contend(mutex))
		return true;
	lk_futex_wait(&mutex->word, LK_MUTEX_CONTENDED, ms);
	return contend(mutex);
}

void lk_mutex_lock(struct lk_mutex *mutex)
{
	if (lk_mutex_spin(mutex))
		return;
	while (!lk_mutex_wait(mutex, 0))
		;
}

static void close_uncancelled(int fd)
{
	syscall(SYS_close, fd);
}

int lk_file_adopt(struct lk_file *file, int fd)
{
	struct stat identity;
	int error;

	if (fd < 0)
		return -errno;
	/* A program that closed its standard streams expects the next open() to replace them. */
	if (fd <= STDERR_FILENO) {
		int low = fd;

		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close_uncancelled(low);
		if (fd < 0)
			return -EMFILE;
	}
	if (fstat(fd, &identity)) {
		error = -errno;
		close_uncancelled(fd);
		return error;
	}
	lk_store(&file->device, identity.st_dev);
	lk_store(&file->inode, identity.st_ino);
	lk_store_release(&file->fd, fd);
	return fd;
}

int lk_file_fd(const struct lk_file *file)
{
	int fd = lk_load_acquire(&file->fd), saved = errno;
	struct stat identity;

	if (!fd || fstat(fd, &identity) || identity.st_dev != lk_load(&file->device) ||
	    identity.st_ino != lk_load(&file->inode))
		fd = -EBADF;
	errno = saved;
	return fd;
}

void lk_file_close(struct lk_file *file)
{
	int fd = lk_file_fd(file);

	lk_store(&file->fd, 0);
	if (fd >= 0)
		close_uncancelled(fd);
}

/* This moves no waiter, but reads the word first. A filter that lets threads run allows futexes. */
bool lk_is_readable(const void *address)
{
	uintptr_t word = (uintptr_t)address & -sizeof(uint32_t);
	int saved = errno;
	bool readable = syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0) >= 0 ||
			errno == EAGAIN;

	errno = saved;
	return readable;
}
