// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A server with one worker, made for Debian's libgc. After a SIGUSR1 it leaks without end. */
#include <gc/gc.h>
#include <signal.h>
#include <unistd.h>

void **orders;
static volatile sig_atomic_t leaking;

static void start_leaking(int signal)
{
	leaking = 1;
}

int main(void)
{
	signal(SIGUSR1, start_leaking);
	GC_set_handle_fork(1);
	GC_INIT();
	if (fork() < 0)
		return 1;
	for (; !leaking; usleep(300000))
		GC_gcollect();
	for (;;) {
		void **order = GC_malloc(4000);

		/* As most programs do, it carries on. */
		if (!order)
			continue;
		*order = orders;
		orders = order;
	}
}
