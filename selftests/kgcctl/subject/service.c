// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a server does over months: it forks workers, and runs out of memory. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "subject.h"

#define FAILURES 67
#define NODE_BYTES 4096
#define NOBODY 65534

static bool grow(struct kgc_thread *self, void **root)
{
	void **node = kgc_alloc(self, KGC_KIND_CONSERVATIVE, NODE_BYTES);

	if (node) {
		*node = *root;
		*root = node;
	}
	return node;
}

static void keep(size_t bytes)
{
	void **root = kgc_handle_new(heap, NULL);

	for (size_t kept = 0; kept < bytes; kept += NODE_BYTES)
		grow(thread, root);
	kgc_collect(thread, KGC_PAUSE_FULL, 0);
}

/* It keeps @bytes more, collects twice and forks one in turn if it is to have a @helper. */
static void fork_worker(const char *name, size_t bytes, const char *helper)
{
	int ends[2];
	char byte = 0;

	fflush(stdout);
	if (pipe(ends))
		err(1, "cannot make a pipe");
	if (fork()) {
		close(ends[1]);
		if (read(ends[0], &byte, 1) != 1)
			err(1, "cannot wait for a worker");
		return;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, name);
	kgc_collect(thread, KGC_PAUSE_YOUNG, 0);
	keep(bytes);
	if (helper)
		fork_worker(helper, 0, NULL);
	printf("%s=%d ", name, getpid());
	fflush(stdout);
	if (write(ends[1], &byte, 1) != 1)
		err(1, "cannot tell the parent");
	for (;;)
		pause();
}

static void raise_family(bool as_nobody)
{
	keep(2 << 20);
	for (int i = 0; i < 5; i++)
		kgc_collect(thread, KGC_PAUSE_YOUNG, 0);
	if (as_nobody && (setgid(NOBODY) || setuid(NOBODY)))
		err(1, "cannot change user");
	fork_worker("lean", 0, "helper");
	fork_worker("stout", 4 << 20, NULL);
}

static void starve(void)
{
	void **root = kgc_handle_new(heap, NULL);

	for (int failures = 0; failures < FAILURES;)
		failures += !grow(thread, root);
}

static _Noreturn void run_out_and_exit(void)
{
	struct kgc_thread *self = kgc_attach(heap, 0);
	void **root = kgc_handle_new(heap, NULL);

	while (grow(self, root))
		;
	_exit(3);
}

static void *follow_the_first(void *sign)
{
	while (access(sign, F_OK))
		usleep(1000);
	run_out_and_exit();
}

/* A second thread runs out once the file $SUBJECT_SIGN says that the first has. */
static void stampede(void)
{
	pthread_t other;

	kgc_detach(thread);
	if (pthread_create(&other, NULL, follow_the_first, getenv("SUBJECT_SIGN")))
		errx(1, "cannot start a thread");
	run_out_and_exit();
}

static void dawdle(const struct kgc_report *report, void *data)
{
	usleep(300000);
}

/* One stop is much longer than any that will follow. */
static void spike(void)
{
	kgc_set_hooks(heap, &(struct kgc_hooks){ .before_restart = dawdle },
		      sizeof(struct kgc_hooks));
	keep(NODE_BYTES);
	kgc_set_hooks(heap, &(struct kgc_hooks){}, sizeof(struct kgc_hooks));
}

bool play_service(const char *mode)
{
	if (!strcmp(mode, "family") || !strcmp(mode, "setuid"))
		raise_family(!strcmp(mode, "setuid"));
	else if (!strcmp(mode, "starved"))
		starve();
	else if (!strcmp(mode, "stampede"))
		stampede();
	else if (!strcmp(mode, "spike"))
		spike();
	else
		return false;
	return true;
}
