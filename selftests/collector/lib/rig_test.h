/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tests whose bodies get a fresh `struct rig *rig`. */
#ifndef SELFTESTS_RIG_TEST_H
#define SELFTESTS_RIG_TEST_H

#include <kselftest_harness.h>

#include "rig.h"

#define TEST_ON_HEAP(name, heap_flags)                                               \
	static void name##_body(struct __test_metadata *_metadata, struct rig *rig); \
	TEST(name)                                                                   \
	{                                                                            \
		struct rig rig;                                                      \
                                                                                     \
		rig_open(&rig, heap_flags);                                          \
		name##_body(_metadata, &rig);                                        \
		rig_close(&rig);                                                     \
	}                                                                            \
	static void name##_body(struct __test_metadata *_metadata, struct rig *rig)

#define TEST_RIG(name) TEST_ON_HEAP(name, 0)
#define TEST_MOVING(name) TEST_ON_HEAP(name, KGC_HEAP_MOVING)

/* The same for a fixture that has a member `rig`. */
#define TEST_RIG_F(fixture, name)                                              \
	static void fixture##_##name##_body(RIG_PARAMETERS(fixture));          \
	TEST_F(fixture, name)                                                  \
	{                                                                      \
		fixture##_##name##_body(_metadata, self, variant, &self->rig); \
	}                                                                      \
	static void fixture##_##name##_body(RIG_PARAMETERS(fixture))
#define RIG_PARAMETERS(fixture)                                          \
	struct __test_metadata *_metadata, FIXTURE_DATA(fixture) * self, \
		const FIXTURE_VARIANT(fixture) * variant, struct rig *rig

#define RIG_TEARDOWN(name)             \
	FIXTURE_TEARDOWN(name)         \
	{                              \
		rig_close(&self->rig); \
	}                              \
	struct name##_takes_a_semicolon

#endif
