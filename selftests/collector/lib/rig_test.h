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

#endif
