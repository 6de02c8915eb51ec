// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The switches of KGC_OPT_TEST are in the tests' module, and not in the one that users install. */
#include <kselftest_harness.h>

#include "lib/client.h"
#include "lib/system.h"

TEST(only_a_module_built_for_tests_takes_switches)
{
	bool plain = getenv("KGC_PLAIN_MODULE");
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, GIB, 0));
	EXPECT_EQ(plain ? -EOPNOTSUPP : 0, heap_set(&heap, KGC_OPT_TEST, KGC_TEST_ALL));
	EXPECT_EQ(plain ? 0 : KGC_TEST_ALL, STATUS(&heap, options[KGC_OPT_TEST]));
	ASSERT_EQ(0, heap_grow_lists(&heap, 64 * KIB, 1));
	EXPECT_EQ(0, heap_pause(&heap, KGC_PAUSE_FULL));
	EXPECT_TRUE(heap_lists_intact(&heap));
}

TEST_HARNESS_MAIN
