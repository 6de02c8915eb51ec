// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Threads and stacks that the runtime describes at the moment of the stop. */
#include "api.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define STACK_BYTES (256 * KIB)
#define HIDE(pointer) ((void *)~(uintptr_t)(pointer))

FIXTURE(worker)
{
	struct rig rig;
	pthread_t thread;
	char *fiber_stack;
	void *hidden;
	char calls[16];
	unsigned long spins;
	unsigned long spins_at_stop;
	bool stood_still;
	bool marked;
	bool drop_stack;
	bool leave;
};

FIXTURE_VARIANT(worker)
{
	bool attached;
	bool signal_stack;
	bool sleeps;
};

FIXTURE_VARIANT_ADD(worker, attached){ true, false, false };
FIXTURE_VARIANT_ADD(worker, attached_asleep){ true, false, true };
FIXTURE_VARIANT_ADD(worker, attached_with_signal_stack){ true, true, false };
FIXTURE_VARIANT_ADD(worker, stranger){ false, false, false };
FIXTURE_VARIANT_ADD(worker, stranger_with_signal_stack){ false, true, false };

static FIXTURE_DATA(worker) * worker;
static const FIXTURE_VARIANT(worker) * manner;

static void note(const char *call)
{
	strcat(worker->calls, call);
}

static void lock(void *data)
{
	note("l");
	for (int twice = 0; twice < 2; twice++)
		CHECK(!kgc_stop_too(worker->rig.heap, worker->thread));
	CHECK(!kgc_stop_too(worker->rig.heap, pthread_self()));
}

static void describe(struct kgc_stack *stack, void *data)
{
	note("s");
	CHECK(stack->thread == worker->thread);
	CHECK((size_t)((char *)stack->sp - worker->fiber_stack) < STACK_BYTES);
	worker->spins_at_stop = __atomic_load_n(&worker->spins, __ATOMIC_RELAXED);
	stack->low = NULL;
	stack->high = worker->drop_stack ? NULL : worker->fiber_stack + STACK_BYTES;
}

static void judged(void *data)
{
	note("j");
	usleep(20000);
	worker->stood_still = worker->spins_at_stop ==
			      __atomic_load_n(&worker->spins, __ATOMIC_RELAXED);
	worker->marked = kgc_is_marked(worker->rig.heap, HIDE(worker->hidden));
}

static void unlock(void *data)
{
	note("u");
}

/* Without the sanitizers, whose frames would be elsewhere. */
__attribute__((no_sanitize("address", "thread"))) static void hold_on_fiber(void)
{
	void *volatile object = HIDE(worker->hidden);

	while (!__atomic_load_n(&worker->leave, __ATOMIC_RELAXED)) {
		__atomic_fetch_add(&worker->spins, !!object, __ATOMIC_RELAXED);
		/* Inside its own usleep(), TSan would overlook the atomics of a summons. */
		if (manner->sleeps)
			syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
	}
}

static void *work(void *arg)
{
	static char signal_stack[STACK_BYTES];
	stack_t old, new = { .ss_sp = signal_stack, .ss_size = STACK_BYTES };
	ucontext_t thread, fiber;
	sigset_t all;

	/* The module holds only a thread that would take the stop signal. */
	sigfillset(&all);
	if (!manner->sleeps)
		pthread_sigmask(SIG_SETMASK, &all, NULL);
	new.ss_flags = manner->signal_stack ? 0 : SS_DISABLE;
	CHECK(!sigaltstack(&new, &old));
	CHECK(!manner->attached || kgc_attach(worker->rig.heap, KGC_THREAD_ANY_MASK));
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = worker->fiber_stack, .ss_size = STACK_BYTES };
	fiber.uc_link = &thread;
	makecontext(&fiber, hold_on_fiber, 0);
	swapcontext(&thread, &fiber);
	sigaltstack(&old, NULL);
	return NULL;
}

static void await_spin(void)
{
	unsigned long before = __atomic_load_n(&worker->spins, __ATOMIC_RELAXED);

	while (__atomic_load_n(&worker->spins, __ATOMIC_RELAXED) == before)
		usleep(100);
}

FIXTURE_SETUP(worker)
{
	const struct kgc_hooks hooks = {
		.lock = lock, .stack = describe, .judged = judged, .unlock = unlock
	};

	worker = self;
	manner = variant;
	rig_up(&self->rig, 0, KGC_THREAD_PRECISE);
	self->hidden = HIDE(new_node(&self->rig, 1));
	self->fiber_stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_EQ(0, pthread_create(&self->thread, NULL, work, NULL));
	await_spin();
	ASSERT_OK(kgc_set_hooks(self->rig.heap, &hooks, sizeof(hooks)));
}

FIXTURE_TEARDOWN(worker)
{
	__atomic_store_n(&self->leave, true, __ATOMIC_RELAXED);
	pthread_join(self->thread, NULL);
	rig_close(&self->rig);
}

TEST_F(worker, stands_still_and_its_fiber_is_a_root_until_the_runtime_says_otherwise)
{
	struct kgc_object object;

	for (int i = 0; i < 4; i++) {
		*self->calls = '\0';
		self->drop_stack = i == 3;
		collect(&self->rig, i ? KGC_PAUSE_FULL : KGC_PAUSE_YOUNG);
		EXPECT_STREQ("lsju", self->calls);
		EXPECT_TRUE(self->stood_still);
		EXPECT_EQ(!self->drop_stack, self->marked);
		EXPECT_EQ(!self->drop_stack,
			  kgc_lookup(self->rig.heap, HIDE(self->hidden), &object));
		await_spin();
	}
}

static int count_objects(const struct kgc_walk_record *record, void *count)
{
	*(int *)count += record->type == KGC_WALK_OBJECT;
	return 0;
}

TEST_F(worker, is_stopped_and_described_for_a_walk_too)
{
	int count = 0;

	ASSERT_OK(
		kgc_heap_walk(self->rig.thread, KGC_WALK_FROM_ROOTS, NULL, count_objects, &count));
	EXPECT_STREQ("lsu", self->calls);
	EXPECT_EQ(1, count);
	EXPECT_EQ(-EINVAL, kgc_stop_too(self->rig.heap, self->thread));
}

static char *hook_frame;
static struct rig *small_rig;

static void note_frame(void *data)
{
	hook_frame = __builtin_frame_address(0);
}

static void pause_here(void)
{
	struct node *volatile node = new_node(small_rig, 7);

	collect(small_rig, KGC_PAUSE_FULL);
	CHECK(rig_is_live(small_rig, node));
}

TEST(pause_of_a_thread_with_small_stacks_runs_elsewhere_and_restores_its_mask)
{
	const struct kgc_hooks hooks = { .judged = note_frame };
	sigset_t mask;
	struct rig rig;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	SKIP(return, "a sanitized thread keeps to its stack");
#endif
	small_rig = &rig;
	rig_up(&rig, 0, KGC_THREAD_SMALL_STACKS);
	ASSERT_OK(kgc_set_hooks(rig.heap, &hooks, sizeof(hooks)));
	pause_here();
	EXPECT_LT(MIB, labs(hook_frame - (char *)&rig));
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	EXPECT_FALSE(sigismember(&mask, SIGINT));
	rig_close(&rig);
}

TEST_HARNESS_MAIN
