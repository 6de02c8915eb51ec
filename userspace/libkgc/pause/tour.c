// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A walk for kgcctl: a recording, written to a pipe. The module passes on kgcctl's own; on the user
 * back end we make one, which kgcctl opens through /proc. Either way we hold only the end to write to,
 * and so learn at once that the reader has gone.
 *
 * A walk takes many times as long as a collection, so the program stops only to fork, and the child
 * walks the copy.
 */
#include "libkgc/heap/heap.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/process.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PIPE_BYTES (1 << 20)
#define OFFER_NS 3000000000ULL
/* Waiting for a reader or for the child costs a system call this often, at most. */
#define LOOK_NS 1000000

static bool take_request(struct kgc_heap *heap, enum lk_request request)
{
	return __atomic_exchange_n(&heap->panel->head.requests[request], 0, __ATOMIC_ACQ_REL);
}

static bool panel_asks(const struct kgc_heap *heap)
{
	const __u8 *requests = heap->panel->head.requests;

	return lk_load(&requests[LK_REQUEST_WALK_COPY]) ||
	       lk_load(&requests[LK_REQUEST_WALK_IN_PLACE]);
}

static bool module_asks(const struct kgc_heap *heap)
{
	return lk_load(&heap->status->wanted) & KGC_WANT_WALK;
}

static void offer_pipe(struct kgc_heap *heap)
{
	struct lk_walk_offer *offer = &heap->panel->head.walk;
	struct lk_tour *tour = &heap->tour;
	int ends[2], fd;

	take_request(heap, LK_REQUEST_WALK_COPY);
	tour->in_place = take_request(heap, LK_REQUEST_WALK_IN_PLACE);
	tour->expiry_ns = lk_now_ns() + OFFER_NS;
	fd = pipe2(ends, O_CLOEXEC) ? -errno : 0;
	if (!fd) {
		close(ends[0]);
		fd = lk_file_adopt(&tour->pipe, ends[1]);
	}
	offer->inode = tour->pipe.inode;
	offer->fd = MAX(fd, 0);
	offer->error = -MIN(fd, 0);
	lk_store_release(&offer->serial, offer->serial + 1);
}

static void take_pipe(struct kgc_heap *heap)
{
	struct kgc_ioc_take_walk arg = { .size = sizeof(arg) };

	if (lk_call(heap, KGC_IOC_TAKE_WALK, &arg) ||
	    lk_file_adopt(&heap->tour.pipe, arg.out_fd) < 0)
		return;
	heap->tour.in_place = arg.out_flags & KGC_TAKE_OUT_IN_PLACE;
	heap->tour.expiry_ns = lk_now_ns() + OFFER_NS;
}

static bool has_reader(const struct lk_tour *tour)
{
	struct pollfd broken = { .fd = lk_file_fd(&tour->pipe) };

	return broken.fd >= 0 && !poll(&broken, 1, 0);
}

/* Returns whether there is a pipe with a reader. One without gives way to the next request. */
static bool find_reader(struct kgc_heap *heap)
{
	struct lk_tour *tour = &heap->tour;

	if (has_reader(tour))
		return true;
	if (tour->pipe.fd &&
	    (module_asks(heap) || panel_asks(heap) || lk_now_ns() > tour->expiry_ns)) {
		heap->panel->head.walk.error = ETIMEDOUT;
		lk_file_close(&tour->pipe);
	}
	if (tour->pipe.fd)
		return false;
	if (module_asks(heap))
		take_pipe(heap);
	else if (panel_asks(heap))
		offer_pipe(heap);
	return has_reader(tour);
}

static bool is_ready(const struct kgc_heap *heap)
{
	return lk_load(&heap->tour.ready);
}

/* One walk at a time: the next waits until the child of the last has ended. */
static void advance(struct kgc_heap *heap)
{
	struct lk_tour *tour = &heap->tour;

	lk_lock(heap);
	if (tour->child && syscall(SYS_wait4, tour->child, NULL, __WCLONE | WNOHANG, NULL))
		lk_store(&tour->child, 0);
	if (!tour->child && !tour->ready && lk_may_pause(heap))
		lk_store(&tour->ready, find_reader(heap));
	heap->panel->head.walk.busy = tour->child || tour->ready;
	lk_unlock(heap);
}

static void record(struct lk_recorder *recorder, struct kgc_safepoint *at)
{
	lk_recorder_begin(recorder);
	lk_recorder_end(recorder, lk_walk_run(&recorder->walk.safepoint, at));
}

/* It must keep no connection open, leave no core, and be the first to go if memory runs out. */
static void make_harmless(struct lk_recorder *recorder)
{
	int score;

	if (recorder->fd)
		syscall(SYS_close_range, 0, recorder->fd - 1, 0);
	syscall(SYS_close_range, recorder->fd + 1, ~0U, 0);
	score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (score >= 0) {
		(void)!write(score, "1000", 4);
		close(score);
	}
	prctl(PR_SET_NAME, "kgc-walk");
	prctl(PR_SET_DUMPABLE, 0);
}

/* The other threads are gone, but their stacks and all that the library knows of them are here. */
static _Noreturn void walk_copy(struct lk_recorder *recorder, struct kgc_safepoint *at)
{
	struct kgc_heap *heap = recorder->walk.safepoint.heap;

	lk_pose_as_parent();
	heap->panel->head.magic = 0;
	make_harmless(recorder);
	if (!heap->backend->ops->fork_child(heap->backend, true))
		record(recorder, at);
	_exit(0);
}

/* With no exit signal, the child is hidden from the program's handlers and its calls to wait(). */
static void fork_walker(struct lk_recorder *recorder, struct kgc_safepoint *at)
{
	struct kgc_heap *heap = recorder->walk.safepoint.heap;
	const struct lk_backend_ops *ops = heap->backend->ops;
	pid_t child;

	if (ops->fork_prepare)
		ops->fork_prepare(heap->backend);
	child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
	if (!child)
		walk_copy(recorder, at);
	if (ops->fork_parent)
		ops->fork_parent(heap->backend);
	lk_store(&heap->tour.child, MAX(child, 0));
}

static void use_pipe(struct lk_recorder *recorder)
{
	recorder->fd = lk_file_fd(&recorder->walk.safepoint.heap->tour.pipe);
	fcntl(recorder->fd, F_SETFL, O_NONBLOCK);
	fcntl(recorder->fd, F_SETPIPE_SZ, PIPE_BYTES);
}

static int run(struct lk_safepoint *safepoint, struct kgc_safepoint *at)
{
	struct lk_recorder *recorder = (struct lk_recorder *)safepoint;
	struct kgc_heap *heap = safepoint->heap;

	use_pipe(recorder);
	if (heap->tour.in_place || recorder->fd < 0) {
		record(recorder, at);
	} else {
		fork_walker(recorder, at);
		/* Our own collector has yet to see the log. */
		lk_journal_settle(heap, at, 0);
	}
	return 0;
}

static void finish(struct lk_safepoint *safepoint)
{
	struct lk_recorder *recorder = (struct lk_recorder *)safepoint;
	struct kgc_heap *heap = safepoint->heap;

	/* The world could not be stopped, or its roots not be gathered. */
	if (safepoint->error) {
		use_pipe(recorder);
		lk_recorder_begin(recorder);
		lk_recorder_end(recorder, safepoint->error);
	}
	lk_file_close(&heap->tour.pipe);
	lk_store(&heap->tour.ready, false);
	heap->panel->head.walk.busy = !!heap->tour.child;
}

/* The SIGPIPE for a reader that has gone is ours, unless the program had one pending already. */
static void walk(struct kgc_heap *heap)
{
	sigset_t broken, old, pending;
	struct lk_recorder recorder;

	lk_recorder_init(&recorder, heap);
	recorder.walk.safepoint.needed = is_ready;
	recorder.walk.safepoint.fn = run;
	recorder.walk.safepoint.done = finish;

	sigemptyset(&broken);
	sigaddset(&broken, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken, &old);
	sigpending(&pending);
	lk_at_safepoint(&recorder.walk.safepoint);
	if (recorder.error == -EPIPE && !sigismember(&pending, SIGPIPE))
		sigtimedwait(&broken, NULL, &(struct timespec){});
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void lk_serve_tours(struct kgc_heap *heap)
{
	struct lk_tour *tour = &heap->tour;
	int saved, cancel_state;

	if (!module_asks(heap) && !panel_asks(heap) && !lk_load(&tour->pipe.fd) &&
	    !lk_load(&tour->child))
		return;
	if (lk_now_ns() < lk_load(&tour->look_ns))
		return;
	lk_store(&tour->look_ns, lk_now_ns() + LOOK_NS);

	saved = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	advance(heap);
	if (is_ready(heap))
		walk(heap);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved;
}
