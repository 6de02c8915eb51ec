// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who pays for a lent chunk, and who loses when nobody can pay for a copy. */
#include <kgc.h>
#include <kselftest_harness.h>
#include <sys/fsuid.h>

#include "lib/client.h"

#define SLAB_BYTES (40 * MIB)
#define ROOM_FOR_ONE "56M"

FIXTURE(cost)
{
	struct heap heap;
	struct slab slab;
	int *step;
};

FIXTURE_VARIANT(cost)
{
	bool by_quota;
};

FIXTURE_VARIANT_ADD(cost, cgroup){ false };
FIXTURE_VARIANT_ADD(cost, quota){ true };

FIXTURE_SETUP(cost)
{
	if (!cgroup_create())
		SKIP(return, "cannot make a cgroup with the memory and cpu controllers");
	cgroup_write("memory.swap.max", "0");
	self->step = shared(sizeof(*self->step));
	ASSERT_LE(0, device());
	ASSERT_TRUE(variant->by_quota ? set_parameter("user_bytes", "52000000") :
					cgroup_write("memory.max", ROOM_FOR_ONE));
}

FIXTURE_TEARDOWN(cost)
{
	stall_arm("", 0);
	restore_parameters();
	cgroup_remove();
}

/* A child whose heap takes four fifths of what it may have. */
static pid_t spawn_owner(FIXTURE_DATA(cost) * self)
{
	pid_t owner = spawn();

	if (!owner) {
		CHECK(cgroup_enter() && !seteuid(NOBODY) && !heap_create(&self->heap, GIB, 0));
		CHECK(!heap_grow_lists(&self->heap, 64 * KIB, 2));
		CHECK(slab_create(&self->slab, &self->heap, SLAB_BYTES));
	}
	return owner;
}

static void expect_success(struct __test_metadata *_metadata, pid_t owner)
{
	EXPECT_EQ(0, reap(owner));
	EXPECT_EQ(0, cgroup_read("memory.events", "oom_kill "));
}

TEST_F(cost, nearly_full_heap_runs_commands)
{
	pid_t owner = spawn_owner(self);

	for (int i = 0; !owner && i < 3; i++) {
		CHECK_CHILD(spawn()) {
			CHECK(!heap_reopen(&self->heap) && !heap_grow_lists(&self->heap, KIB, 1));
			execl("/bin/true", "true", NULL);
			_exit(1);
		}
		slab_stamp(&self->slab, i);
		CHECK(STATUS(&self->heap, fork_copied_bytes) <= KGC_CHUNK_SIZE);
	}
	if (!owner)
		_exit(0);
	expect_success(_metadata, owner);
}

TEST_F(cost, child_that_cannot_copy_ends_and_its_parent_is_whole)
{
	pid_t owner = spawn_owner(self), child;

	if (!owner) {
		child = spawn();
		if (!child) {
			slab_stamp(&self->slab, 2);
			_exit(0);
		}
		CHECK(reap(child) == 128 + SIGBUS && slab_bears(&self->slab, 1));
		slab_stamp(&self->slab, 3);
		_exit(heap_pause(&self->heap, KGC_PAUSE_FULL) || !heap_lists_intact(&self->heap));
	}
	expect_success(_metadata, owner);
}

static void expect_lost(FIXTURE_DATA(cost) * self)
{
	CHECK(await(self->step, 2) && STATUS(&self->heap, lost));
	CHECK(EVENTUALLY(!STATUS(&self->heap, committed_bytes)));
	CHECK(heap_reopen(&self->heap) == -ENOMEM);
	slab_bears(&self->slab, 1);
	_exit(0);
}

TEST_F(cost, parent_that_cannot_copy_takes_the_heap_from_its_descendants)
{
	pid_t owner = spawn_owner(self), child;

	if (!owner) {
		CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
		child = spawn();
		if (!child) {
			CHECK(!heap_reopen(&self->heap));
			if (!fork()) {
				CHECK(slab_bears(&self->slab, 1));
				reach(self->step, 1);
			}
			expect_lost(self);
		}
		CHECK(await(self->step, 1));
		slab_stamp(&self->slab, 2);
		reach(self->step, 2);
		CHECK(reap(child) == 128 + SIGBUS && reap_any() == 128 + SIGBUS);
		CHECK(slab_bears(&self->slab, 2) && !heap_pause(&self->heap, KGC_PAUSE_FULL));
		_exit(!heap_lists_intact(&self->heap));
	}
	expect_success(_metadata, owner);
}

TEST_F(cost, child_takes_nothing_from_its_sibling)
{
	pid_t owner = spawn_owner(self), elder = 0, younger = 0;

	if (!owner) {
		for (int i = 0; i < 2; i++) {
			elder = younger;
			younger = spawn();
			if (younger)
				continue;
			CHECK(!heap_reopen(&self->heap) && await(self->step, i + 1));
			if (!i)
				slab_stamp(&self->slab, 2);
			_exit(!slab_bears(&self->slab, 1));
		}
		heap_destroy(&self->heap);
		reach(self->step, 1);
		CHECK(reap(elder) == 128 + SIGBUS);
		reach(self->step, 2);
		_exit(reap(younger));
	}
	expect_success(_metadata, owner);
}

/* Their parent is lost, and has yet to let go, when their grandparent does. */
TEST_F(cost, child_takes_nothing_from_its_sibling_while_their_parent_ends)
{
	pid_t owner, parent;

	if (!variant->by_quota || !stall_arm("owner_ended", 6000))
		SKIP(return, "this takes a delay point, and one kind of limit is enough");
	owner = spawn_owner(self);
	if (!owner) {
		CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
		parent = spawn();
		CHECK(parent || !heap_reopen(&self->heap));
		for (int i = 0; !parent && i < 2; i++) {
			if (fork())
				continue;
			CHECK(!heap_reopen(&self->heap) && await(self->step, i + 1));
			if (!i)
				slab_stamp(&self->slab, 2);
			_exit(!slab_bears(&self->slab, 1));
		}
		if (!parent)
			_exit(0);
		CHECK(EVENTUALLY(stall_count("owner_ended")) && !seteuid(0) && stall_arm("", 0));
		heap_destroy(&self->heap);
		reach(self->step, 1);
		CHECK(!reap(parent) && reap_any() == 128 + SIGBUS);
		reach(self->step, 2);
		_exit(reap_any());
	}
	expect_success(_metadata, owner);
}

TEST_F(cost, library_says_why_the_child_ends)
{
	int ends[2];
	char text[256] = "";
	pid_t owner;

	ASSERT_EQ(0, pipe(ends));
	owner = spawn();
	if (!owner) {
		struct kgc_heap *heap;
		char *object;

		CHECK(cgroup_enter() && !seteuid(NOBODY));
		setfsuid(0);
		heap = kgc_heap_create(&(struct kgc_config){ .backend = KGC_BACKEND_KERNEL });
		CHECK(heap);
		object = kgc_alloc(kgc_attach(heap, 0), KGC_KIND_POINTER_FREE, SLAB_BYTES);
		CHECK(object);
		owner = spawn();
		if (!owner) {
			dup2(ends[1], STDERR_FILENO);
			for (size_t i = 0; i < SLAB_BYTES; i += MIB)
				((volatile char *)object)[i]++;
			_exit(0);
		}
		_exit(reap(owner) != 128 + SIGKILL);
	}
	close(ends[1]);
	expect_success(_metadata, owner);
	ASSERT_LT(0, read(ends[0], text, sizeof(text) - 1));
	EXPECT_NE(NULL,
		  strstr(text, "has lost its heap: no memory was left to copy it after a fork"));
}

TEST_F(cost, heir_pays_once_its_parent_has_gone)
{
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	EXPECT_CHILD(spawn()) {
		CHECK(!heap_create(&self->heap, GIB, 0));
		CHECK(slab_create(&self->slab, &self->heap, SLAB_BYTES));
		if (fork())
			_exit(!await(self->step, 1));
		CHECK(!heap_reopen(&self->heap) && cgroup_enter());
		CHECK(cgroup_read("memory.current", "") < (long)SLAB_BYTES / 2);
		reach(self->step, 1);
		CHECK(EVENTUALLY(!STATUS(&self->heap, shared_bytes)));
		CHECK(cgroup_read("memory.current", "") >= (long)SLAB_BYTES);
		_exit(resident_bytes(0) < (long)SLAB_BYTES || !slab_bears(&self->slab, 1));
	}
	EXPECT_EQ(0, reap_any());
	EXPECT_EQ(0, cgroup_read("memory.events", "oom_kill "));
}

/* The OOM killer looks for another victim from then on. The heap's file stays open in our table. */
TEST_F(cost, memory_is_back_when_the_address_space_ends)
{
	if (!kernel_has("mmu_notifier_put"))
		SKIP(return, "this kernel does not tell the module early of an exit");
	ASSERT_CHILD(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, NULL, NULL, 0)) {
		CHECK(cgroup_enter() && !heap_create(&self->heap, GIB, 0));
		CHECK(slab_create(&self->slab, &self->heap, SLAB_BYTES));
		_exit(cgroup_read("memory.current", "") < (long)SLAB_BYTES);
	}
	EXPECT_GT((long)SLAB_BYTES / 4, cgroup_read("memory.current", ""));
}

/*
 * The bystander is larger than the owner would seem without its heap, and had it been picked first
 * the owner would live. It may be picked next: Linux 7.3 does not wait for a cgroup's victim to exit,
 * whatever kind of memory that has.
 */
TEST_F(cost, oom_killer_picks_the_owner_of_an_untouched_loan)
{
	pid_t bystander;

	ASSERT_TRUE(cgroup_write("memory.max", ROOM_FOR_ONE));
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	ASSERT_CHILD(spawn_owner(self)) {
		if (fork())
			_exit(0);
		CHECK(!heap_reopen(&self->heap));
		reach(self->step, 1);
		pause();
	}
	ASSERT_TRUE(await(self->step, 1));
	bystander = spawn();
	if (!bystander) {
		CHECK(cgroup_enter());
		memset(shared(24 * MIB), 1, 24 * MIB);
		_exit(0);
	}
	reap(bystander);
	EXPECT_EQ(128 + SIGKILL, reap_any());
}

TEST_HARNESS_MAIN
