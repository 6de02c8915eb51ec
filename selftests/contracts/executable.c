// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Code in the heap. */
#include "lib/contract.h"

/* PR_SET_MDWE of Linux 6.3, which older headers lack. */
#define SET_MDWE 65
#define REFUSE_EXEC_GAIN 1

typedef int code_fn(void);

/* A function at the end of a new object that returns @value. */
static code_fn *compile(size_t size, uint16_t value, bool atomic)
{
#ifdef __x86_64__
	const uint8_t code[8] = { 0xb8, value & 0xff, value >> 8, 0, 0, 0xc3 };
#else
	const uint32_t code[2] = { 0x52800000 | value << 5, 0xd65f03c0 };
#endif
	char *object = atomic ? GC_malloc_atomic(size) : GC_malloc(size);
	char *start = memcpy(object + size - sizeof(code), code, sizeof(code));

	__builtin___clear_cache(start, start + sizeof(code));
	return (code_fn *)start;
}

static void start_executable(void)
{
	GC_set_handle_fork(1);
	GC_set_pages_executable(1);
	GC_INIT();
}

SCENARIO(heap_is_not_executable_unless_asked)
{
	pid_t child;

	GC_INIT();
	CHECK(!GC_get_pages_executable());
	child = fork();
	if (!child)
		_exit(compile(16, 0, true)());
	CHECK(reap(child));
}

SCENARIO(code_runs_wherever_the_heap_grows_and_outlasts_collections)
{
	code_fn *functions[22];

	start_executable();
	CHECK(GC_get_pages_executable());
	for (int i = 0; i < 22; i++) {
		functions[i] = compile(16UL << i, i, i % 2);
		CHECK(functions[i]() == i);
	}
	GC_gcollect();
	for (int i = 0; i < 22; i++)
		CHECK(functions[i]() == i);
}

SCENARIO(memory_that_was_given_back_is_executable_when_it_returns)
{
	start_executable();
	for (int i = 0; i < 3; i++) {
		code_fn *function = compile(8 * MIB, i, true);

		CHECK(function() == i);
		GC_free(GC_base(function));
		GC_gcollect_and_unmap();
	}
}

SCENARIO(child_runs_inherited_code_and_its_own)
{
	code_fn *inherited;
	pid_t child;

	start_executable();
	inherited = compile(16, 7, true);
	child = fork();
	if (!child)
		_exit(inherited() != 7 || compile(16, 8, true)() != 8 ||
		      compile(40 * MIB, 9, true)() != 9);
	CHECK(!reap(child) && inherited() == 7);
}

TEST(policy_that_forbids_it_ends_the_program_with_the_reason)
{
	char said[512] = "";
	int ends[2];
	pid_t child;

	if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0))
		SKIP(return, "needs Linux 6.3");
	ASSERT_EQ(0, pipe(ends));
	child = fork();
	if (!child) {
		dup2(ends[1], STDERR_FILENO);
		start_executable();
		_exit(!GC_malloc(16));
	}
	close(ends[1]);
	EXPECT_LT(0, reap(child));
	ASSERT_LT(0, read(ends[0], said, sizeof(said) - 1));
	EXPECT_NE(NULL, strstr(said, "executable"));
}

TEST_HARNESS_MAIN
