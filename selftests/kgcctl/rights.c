// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The finer points of who may see a heap. users.sh has the plain cases. */
#include <kselftest_harness.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/fsuid.h>

#include "lib/family.h"
#include "kernel/lib/client.h"

#define USER 61001

/* A heap of USER's, made with root's access to the device. The test is then root again. */
FIXTURE(rights)
{
	struct heap heap;
};

FIXTURE_SETUP(rights)
{
	if (geteuid())
		SKIP(return, "needs root");
	ASSERT_EQ(0, seteuid(USER));
	setfsuid(0);
	ASSERT_EQ(0, heap_create(&self->heap, KGC_CHUNK_SIZE, 0));
	ASSERT_EQ(0, seteuid(0));
}

FIXTURE_TEARDOWN(rights)
{
	heap_destroy(&self->heap);
}

static int assume(uid_t real, uid_t effective, uid_t saved)
{
	return setresuid(real, effective, saved) ?: prctl(PR_SET_DUMPABLE, 1);
}

static int look_at(pid_t pid)
{
	struct client client = client_open();
	int error = client_ask(&client, KGC_CMD_GET, pid, 0, 0);

	client_close(&client);
	return error;
}

/* Looks at this process from a child that has run @change. */
static int look_from_child(int (*change)(void))
{
	pid_t child = fork();

	if (!child)
		_exit(change() ? 255 : look_at(getppid()));
	return reap(child);
}

TEST_F(rights, owner_sees_only_a_dumpable_process)
{
	ASSERT_EQ(0, assume(USER, USER, USER));
	EXPECT_EQ(0, look_at(getpid()));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 0));
	EXPECT_EQ(EPERM, look_at(getpid()));
}

TEST_F(rights, walk_that_waits_ends_when_the_owner_becomes_undumpable)
{
	struct client client;

	ASSERT_EQ(0, assume(USER, USER, USER));
	client = client_open();
	ASSERT_EQ(0, client_walk(&client, getpid()));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 0));
	EXPECT_EQ(-ESRCH, heap_take_walk(&self->heap));
	EXPECT_EQ(EPERM, client_drain(&client).done_error);
	client_close(&client);
}

TEST_F(rights, walk_takes_no_pipe_that_was_made_with_other_credentials)
{
	struct client client = client_open();

	ASSERT_EQ(0, setegid(USER));
	ASSERT_EQ(0, pipe(client.pipe));
	EXPECT_EQ(EBADF, client_walk(&client, getpid()));
	client_close(&client);
}

TEST_F(rights, pause_is_not_described_once_the_owner_is_undumpable)
{
	struct client client;

	ASSERT_EQ(0, assume(USER, USER, USER));
	client = client_open();
	ASSERT_EQ(0, client_ask(&client, KGC_CMD_COLLECT, getpid(), KGC_A_KIND, KGC_PAUSE_FULL));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 0));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_EQ(EPERM, client_drain(&client).done_error);
	client_close(&client);
}

TEST_F(rights, process_that_can_become_another_user_is_hidden)
{
	ASSERT_EQ(0, assume(USER, USER, USER + 1));
	EXPECT_EQ(EPERM, look_at(getpid()));
}

TEST_F(rights, heap_does_not_pass_to_the_user_that_its_process_becomes)
{
	ASSERT_EQ(0, assume(USER + 1, USER + 1, USER + 1));
	EXPECT_EQ(EPERM, look_at(getpid()));
}

static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capset, &header, none);
}

TEST_F(rights, process_with_more_capabilities_is_hidden)
{
	ASSERT_EQ(0, prctl(PR_SET_KEEPCAPS, 1));
	ASSERT_EQ(0, assume(USER, USER, USER));
	EXPECT_EQ(EPERM, look_from_child(drop_capabilities));
}

static int enter_user_namespace(void)
{
	return unshare(CLONE_NEWUSER);
}

TEST_F(rights, root_of_a_user_namespace_sees_nothing_outside)
{
	EXPECT_EQ(EPERM, look_from_child(enter_user_namespace));
}

TEST_F(rights, socket_has_the_rights_of_its_opener)
{
	struct client client;

	ASSERT_EQ(0, seteuid(USER + 1));
	client = client_open();
	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(EPERM, client_ask(&client, KGC_CMD_GET, getpid(), 0, 0));
	client_close(&client);
}

/* A stopped, dumpable process of USER's, which has kept the heap of its undumpable past. */
static pid_t exec_with_heap(void)
{
	struct heap heap;
	pid_t child = fork();
	int status;

	if (child)
		return waitpid(child, &status, WUNTRACED) > 0 && WIFSTOPPED(status) ? child : -1;
	if (seteuid(USER))
		_exit(1);
	setfsuid(0);
	if (!heap_create(&heap, KGC_CHUNK_SIZE, 0) && !fcntl(heap.fd, F_SETFD, 0) &&
	    !assume(USER, USER, USER) && !prctl(PR_SET_DUMPABLE, 0) &&
	    !prctl(PR_SET_PDEATHSIG, SIGKILL))
		execl("/bin/sh", "sh", "-c", "kill -STOP $$", NULL);
	_exit(1);
}

TEST_F(rights, exec_does_not_reveal_the_former_heap)
{
	struct client client;
	struct inbox inbox;

	ASSERT_LT(0, exec_with_heap());
	ASSERT_EQ(0, seteuid(USER));
	client = client_open();
	ASSERT_EQ(0, seteuid(0));
	ASSERT_EQ(0, client_send(&client, client_message(&client, KGC_CMD_GET, NLM_F_DUMP)));
	inbox = client_drain(&client);
	EXPECT_EQ(0, inbox.error);
	EXPECT_EQ(0, inbox.messages[KGC_CMD_GET]);
	client_close(&client);
}

TEST_F(rights, pid_does_not_name_the_heap_from_before_an_exec)
{
	pid_t child = exec_with_heap();

	ASSERT_LT(0, child);
	EXPECT_EQ(ESRCH, look_at(child));
}

#define EVERY_RIGHT 0x3f
#define READ_RIGHTS 0x7

/* A bit for each command that is granted. Each of the others must fail with @refusal. */
static int granted(const struct client *client, pid_t pid, int refusal)
{
	struct nl_msg *set = client_message(client, KGC_CMD_SET, 0);
	struct nlattr *options;
	int errors[6], bits = 0;

	nla_put_u32(set, KGC_A_PID, pid);
	options = nla_nest_start(set, KGC_A_OPTIONS | NLA_F_NESTED);
	nla_put_u64(set, KGC_NEST_TYPE(KGC_OPT_WORKERS), 1);
	nla_nest_end(set, options);

	errors[0] = client_ask(client, KGC_CMD_GET, pid, 0, 0);
	errors[1] = client_ask(client, KGC_CMD_CENSUS, pid, 0, 0);
	errors[2] = client_ask(client, KGC_CMD_SUBSCRIBE, pid, 0, 0);
	errors[3] = client_send(client, set) ?: client_drain(client).error;
	errors[4] = client_ask(client, KGC_CMD_COLLECT, pid, KGC_A_KIND, KGC_PAUSE_FULL);
	errors[5] = client_walk(client, pid);
	for (int i = 0; i < 6; i++) {
		if (errors[i] && errors[i] != refusal)
			return 254;
		bits |= !errors[i] << i;
	}
	client_send(client, client_message(client, KGC_CMD_GET, NLM_F_DUMP));
	return !!client_drain(client).messages[KGC_CMD_GET] == !!bits ? bits : 253;
}

/* What a child gets of this process's heap, if it opens its socket first and then runs @change. */
static int granted_to_child(int (*change)(void), int refusal)
{
	pid_t child = fork();

	if (!child) {
		struct client client = client_open();

		_exit(change() ? 255 : granted(&client, getppid(), refusal));
	}
	return reap(child);
}

static int stay(void)
{
	return 0;
}

static int become_stranger(void)
{
	return assume(USER + 1, USER + 1, USER + 1);
}

TEST_F(rights, privileges_that_the_sender_has_dropped_do_not_count)
{
	EXPECT_EQ(EVERY_RIGHT, granted_to_child(stay, 0));
	EXPECT_EQ(0, granted_to_child(become_stranger, EPERM));
	EXPECT_EQ(0, granted_to_child(drop_capabilities, EPERM));
}

static int keep_only_the_right_to_trace(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = 1 << CAP_SYS_PTRACE, .permitted = 1 << CAP_SYS_PTRACE },
	};

	return prctl(PR_SET_KEEPCAPS, 1) ?: become_stranger() ?: syscall(SYS_capset, &header, caps);
}

TEST_F(rights, capability_to_trace_is_enough)
{
	EXPECT_EQ(EVERY_RIGHT, granted_to_child(keep_only_the_right_to_trace, 0));
}

static int become_user_of_another_group(void)
{
	return setresgid(USER, USER, USER) ?: assume(USER, USER, USER);
}

TEST_F(rights, process_of_another_group_is_hidden)
{
	int go[2];
	pid_t child;

	ASSERT_EQ(0, pipe(go));
	child = fork();
	if (!child)
		_exit(become_user_of_another_group() || read(go[0], go, 1) != 1 ?
			      255 :
			      look_at(getppid()));
	ASSERT_EQ(0, assume(USER, USER, USER));
	ASSERT_EQ(1, write(go[1], "", 1));
	EXPECT_EQ(EPERM, reap(child));
}

/* Yama's setting belongs to the machine, so only a guest's is changed, and then put back. */
FIXTURE(yama)
{
	int scope;
	char before;
};

FIXTURE_SETUP(yama)
{
	self->scope = getenv("KGC_GUEST") ? open("/proc/sys/kernel/yama/ptrace_scope", O_RDWR) : -1;
	if (self->scope < 0)
		SKIP(return, "needs a guest with Yama");
	ASSERT_EQ(1, pread(self->scope, &self->before, 1, 0));
	ASSERT_EQ(1, pwrite(self->scope, "1", 1, 0));
}

FIXTURE_TEARDOWN(yama)
{
	EXPECT_EQ(1, pwrite(self->scope, &self->before, 1, 0));
}

static int make_users_heap(struct heap *heap)
{
	if (seteuid(USER))
		return -1;
	setfsuid(0);
	return heap_create(heap, KGC_CHUNK_SIZE, 0) ?: seteuid(0) ?: assume(USER, USER, USER);
}

TEST_F(yama, leaves_only_reading_until_the_owner_allows_more)
{
	EXPECT_CHILD(fork()) {
		struct heap heap;

		ASSERT_EQ(0, make_users_heap(&heap));
		ASSERT_EQ(READ_RIGHTS, granted_to_child(stay, EACCES));
		ASSERT_EQ(0, prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY));
		ASSERT_EQ(EVERY_RIGHT, granted_to_child(stay, 0));
	}
}

/* Whatever else it rules, Landlock keeps a process from tracing those outside its domain. */
static int enter_sandbox(void)
{
	struct landlock_ruleset_attr rules = { .handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_BLOCK };
	int fd = syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);

	return fd < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       syscall(SYS_landlock_restrict_self, fd, 0);
}

static bool has_landlock(void)
{
	return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
}

TEST_F(rights, security_module_binds_root_too)
{
	if (!has_landlock())
		SKIP(return, "needs Landlock");
	EXPECT_EQ(0, granted_to_child(enter_sandbox, EPERM));
}

/* A thread has credentials of its own, so the rest of the process stays outside. */
static void *subscribe_in_sandbox(void *client)
{
	return enter_sandbox() || client_ask(client, KGC_CMD_SUBSCRIBE, 0, 0, 0) ? NULL : client;
}

static bool pause_twice_in_child(void)
{
	struct heap heap;
	pid_t child = fork();

	if (!child)
		_exit(heap_create(&heap, KGC_CHUNK_SIZE, 0) || heap_pause(&heap, KGC_PAUSE_FULL) ||
		      heap_pause(&heap, KGC_PAUSE_FULL));
	return !reap(child);
}

TEST_F(rights, security_module_rules_on_heaps_that_come_after_a_subscription)
{
	struct client inside = client_open(), outside = client_open();
	pthread_t thread;
	void *subscribed;

	if (!has_landlock())
		SKIP(return, "needs Landlock");
	ASSERT_EQ(0, pthread_create(&thread, NULL, subscribe_in_sandbox, &inside));
	ASSERT_EQ(0, pthread_join(thread, &subscribed));
	ASSERT_EQ(&inside, subscribed);
	ASSERT_EQ(0, client_ask(&outside, KGC_CMD_SUBSCRIBE, 0, 0, 0));
	ASSERT_TRUE(pause_twice_in_child());
	EXPECT_EQ(0, client_drain(&inside).messages[KGC_CMD_PAUSE_NTF]);
	EXPECT_EQ(2, client_drain(&outside).messages[KGC_CMD_PAUSE_NTF]);
}

TEST_HARNESS_MAIN
