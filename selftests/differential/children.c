// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that make a new process. */
#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "events.h"
#include "grove.h"

/* Each time that both sides go on, the remaining work doubles. */
#define MAX_SPLITS 2

enum heir {
	PARENT,
	CHILD,
	BOTH
};

static pid_t running[MAX_SPLITS];
static unsigned int nr_running, nr_splits;

static void await(pid_t child)
{
	int status = reap(child);

	expect(!status, "a child ended with status %d", status);
}

void children_reap(void)
{
	while (nr_running)
		await(running[--nr_running]);
}

/* The side that does not take the remaining steps still proves its heap, beside the other. */
static void go_on(pid_t child, struct dice *dice)
{
	static const char *const names[] = { "the parent", "the child", "both" };
	enum heir heir = roll(dice, nr_splits < MAX_SPLITS ? 3 : 2);

	expect(child >= 0, "no child: %m");
	nr_splits += heir == BOTH;
	if (!child) {
		transcript_enter_child();
		threads_forget();
		nr_running = 0;
		/* So that the two sides do not store the same things in the same places. */
		main_grove->dice.state ^= roll_word(dice);
		if (heir != PARENT)
			return;
		grove_prove(main_grove);
		descriptors_check();
		_exit(0);
	}
	note("  going on in %s", names[heir]);
	if (heir == BOTH) {
		running[nr_running++] = child;
		return;
	}
	grove_tend(main_grove, MIB);
	await(child);
	if (heir == CHILD)
		skip_remaining_steps();
}

static pid_t after_libc_fork(pid_t child)
{
	if (!child)
		facts &= ~(STALE_TID | SHARED_FILES);
	return child;
}

void event_fork(struct dice *dice)
{
	go_on(after_libc_fork(fork()), dice);
}

/* The child looks at its heap only when the parent has changed, collected and trimmed its own. */
void event_late_child(struct dice *dice)
{
	int *woken = mmap(NULL, sizeof(*woken), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			  -1, 0);
	pid_t child;

	expect(woken != MAP_FAILED, "mmap: %m");
	child = after_libc_fork(fork());
	expect(child >= 0, "no child: %m");
	if (!child) {
		transcript_enter_child();
		threads_forget();
		while (!__atomic_load_n(woken, __ATOMIC_ACQUIRE))
			usleep(1000);
		grove_prove(main_grove);
		_exit(0);
	}
	grove_tend(main_grove, (1 + roll(dice, 8)) * MIB);
	GC_gcollect_and_unmap();
	__atomic_store_n(woken, 1, __ATOMIC_RELEASE);
	grove_tend(main_grove, MIB);
	await(child);
	munmap(woken, sizeof(*woken));
}

/* Without fork handlers, libgc's child would find its locks held and its other threads missing. */
void event__Fork(struct dice *dice)
{
	threads_join();
	go_on(after_libc_fork(_Fork()), dice);
}

static pid_t call_clone(uint64_t flags)
{
	return syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
}

static pid_t call_clone3(uint64_t flags)
{
	struct clone_args arguments = { .flags = flags, .exit_signal = SIGCHLD };

	return syscall(SYS_clone3, &arguments, sizeof(arguments));
}

static void clone_bare(pid_t (*call)(uint64_t flags), struct dice *dice)
{
	uint64_t files = one_in(dice, 3) ? CLONE_FILES : 0;
	/* Done twice, this gives a child the same pid as its parent. */
	uint64_t pids = one_in(dice, 2) && facts & PRIVILEGED ? CLONE_NEWPID : 0;
	pid_t child;

	note("  with%s CLONE_FILES, with%s CLONE_NEWPID", files ? "" : "out", pids ? "" : "out");
	threads_join();
	child = call(files | pids);
	/* A container may deny namespaces even to root, and clone3 to everyone. */
	if (child < 0 && (errno == EPERM || errno == ENOSYS))
		child = call_clone(files);
	if (!child)
		facts = (facts & ~SHARED_FILES) | STALE_TID;
	if (files)
		facts |= SHARED_FILES;
	go_on(child, dice);
}

void event_clone(struct dice *dice)
{
	clone_bare(call_clone, dice);
}

void event_clone3(struct dice *dice)
{
	clone_bare(call_clone3, dice);
}

void event_vfork(struct dice *dice)
{
	pid_t child = vfork();

	if (!child)
		_exit(0);
	await(child);
}
