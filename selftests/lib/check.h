/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the harness lacks. CHECK() is for where its assertions cannot be: helpers, other threads and
 * child processes. A failure ends the process with status 1, so that it is never taken for an
 * expected signal.
 */
#ifndef SELFTESTS_CHECK_H
#define SELFTESTS_CHECK_H

#define CHECK(condition) \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, "%m"))
/* The rest is a format and its arguments, which say more. */
#define CHECK_THAT(condition, ...) \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, __VA_ARGS__))
#define CHECK_OP(left, op, right)                                                  \
	({                                                                         \
		long left_ = (left), right_ = (right);                             \
                                                                                   \
		if (!(left_ op right_))                                            \
			check_failed(__FILE__, __LINE__, #left " " #op " " #right, \
				     "%ld and %ld; %m", left_, right_);            \
	})

/*
 * Each is followed by a statement, which runs in the child that @split makes. The parent waits, and
 * wants it to reach the statement's end or exit with 0.
 */
#define EXPECT_CHILD(split) RUN_CHILD(split, EXPECT_EQ(0, reap(child_)))
#define ASSERT_CHILD(split) RUN_CHILD(split, ASSERT_EQ(0, reap(child_)))
#define CHECK_CHILD(split) RUN_CHILD(split, CHECK_OP(reap(child_), ==, 0))
/* clang-format off */
#define RUN_CHILD(split, verdict) \
	for (pid_t child_ = (split); !child_ || ({ verdict; false; }); _exit(0))

/* Each test is a process of its own, so most fixtures have nothing to undo, or even to keep. */
#define NO_TEARDOWN(name) FIXTURE_TEARDOWN(name) {} struct name##_takes_a_semicolon
#define STATELESS_FIXTURE(name)	\
	FIXTURE(name) {};	\
	FIXTURE_TEARDOWN(name) {} struct name##_takes_a_semicolon
/* A fixture whose variants are values for a static @variable. */
#define VARYING(name, variable)						\
	STATELESS_FIXTURE(name);					\
	FIXTURE_VARIANT(name) { __typeof__(variable) value; };		\
	FIXTURE_SETUP(name) { variable = variant->value; }		\
	struct name##_takes_a_semicolon
/* clang-format on */

__attribute__((noreturn, format(printf, 4, 5))) void check_failed(const char *file, int line,
								  const char *condition,
								  const char *format, ...);

#endif
