// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that make a new process. */
#include <linux/sched.h>

#include "events.h"

/* Each time that both sides go on, the remaining work doubles. */
#define MAX_SPLITS 2

enum heir {
	PARENT,
	CHILD,
	BOTH
};

static pid_t running[MAX_SPLITS];
static unsigned int nr_running, nr_splits;

void child_await(pid_t child)
{
	int status = reap(child);

	expect(!status, "a child ended with status %d", status);
}

void children_reap(void)
{
	while (nr_running)
		child_await(running[--nr_running]);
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
		atlas_check("a fork");
		descriptors_check();
		_exit(0);
	}
	note("  going on in %s", names[heir]);
	if (heir == BOTH) {
		running[nr_running++] = child;
		return;
	}
	grove_tend(main_grove, MIB);
	child_await(child);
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

pid_t child_fork(void)
{
	pid_t child = after_libc_fork(fork());

	expect(child >= 0, "no child: %m");
	if (!child) {
		transcript_enter_child();
		threads_forget();
	}
	return child;
}

pid_t sleeper_fork(struct sleeper *sleeper)
{
	sleeper->woken = mmap(NULL, sizeof(*sleeper->woken), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	expect(sleeper->woken != MAP_FAILED, "mmap: %m");
	sleeper->pid = child_fork();
	while (!sleeper->pid && !__atomic_load_n(sleeper->woken, __ATOMIC_ACQUIRE))
		usleep(1000);
	return sleeper->pid;
}

void sleeper_wake(struct sleeper *sleeper)
{
	__atomic_store_n(sleeper->woken, 1, __ATOMIC_RELEASE);
}

void sleeper_finish(struct sleeper *sleeper)
{
	sleeper_wake(sleeper);
	child_await(sleeper->pid);
	munmap(sleeper->woken, sizeof(*sleeper->woken));
}

/* The child looks at its heap only when the parent has changed, collected and trimmed its own. */
void event_late_child(struct dice *dice)
{
	struct sleeper sleeper;

	if (!sleeper_fork(&sleeper)) {
		grove_prove(main_grove);
		atlas_check("a long sleep");
		_exit(0);
	}
	grove_tend(main_grove, (1 + roll(dice, 8)) * MIB);
	GC_gcollect_and_unmap();
	sleeper_wake(&sleeper);
	grove_tend(main_grove, MIB);
	sleeper_finish(&sleeper);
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
	child_await(child);
}
