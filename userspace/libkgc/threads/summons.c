// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reaching a thread whatever it has masked. So that setuid() can reach them all, glibc reserves a
 * signal that pthread_sigmask() does not mask and sigwait() does not take. Its sigaction() refuses
 * that signal too, hence the bare system calls.
 */
#include "libkgc/threads/process.h"
#include "libkgc/threads/threads.h"

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define SETXID_SIGNAL (__SIGRTMIN + 1)
#define RED_ZONE 128

typedef void handler_fn(int signal, siginfo_t *info, void *context);

/* The kernel's layout, on x86-64 and arm64. */
struct action {
	handler_fn *handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

__thread uintptr_t lk_summoned_at;

static handler_fn *glibc_handler;
static bool installed;
static void (*answers[LK_NR_SUMMONSES])(void);

static uintptr_t lowest_in_use(const ucontext_t *context)
{
#if defined(__x86_64__)
	return context->uc_mcontext.gregs[REG_RSP] - RED_ZONE;
#else
	return context->uc_mcontext.sp;
#endif
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	for (int why = 0; why < LK_NR_SUMMONSES; why++) {
		if (info->si_code != SI_QUEUE || info->si_ptr != &answers[why])
			continue;
		lk_summoned_at = lowest_in_use(context);
		lk_load_acquire (&answers[why])();
		lk_summoned_at = 0;
		return;
	}
	glibc_handler(signal, info, context);
}

/* glibc installs its own when it starts a second thread, so there is one by now. */
static bool install(void)
{
	struct action action;

	if (installed)
		return true;
	if (syscall(SYS_rt_sigaction, SETXID_SIGNAL, NULL, &action, sizeof(action.mask)) ||
	    !(action.flags & SA_SIGINFO))
		return false;
	glibc_handler = action.handler;
	action.handler = on_signal;
	action.mask = ~0ULL;
	installed = !syscall(SYS_rt_sigaction, SETXID_SIGNAL, &action, NULL, sizeof(action.mask));
	return installed;
}

bool lk_summon(pid_t tid, enum lk_summons why, void (*fn)(void))
{
	siginfo_t info = { .si_signo = SETXID_SIGNAL,
			   .si_code = SI_QUEUE,
			   .si_ptr = &answers[why] };

	lk_store_release(&answers[why], fn);
	return install() && !syscall(SYS_rt_tgsigqueueinfo, lk_pid, tid, SETXID_SIGNAL, &info);
}

void lk_accept_summons(void)
{
	uint64_t one = 1ULL << (SETXID_SIGNAL - 1);

	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &one, NULL, sizeof(one));
}
