// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The switches of KGC_OPT_TEST are in the tests' module, and not in the one that users install. */
#include <kgc.h>
#include <kselftest_harness.h>

#include "lib/client.h"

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

TEST(library_names_both_abis_and_does_without_a_module_of_another)
{
	int errors = memfd_create("errors", 0), saved = dup(STDERR_FILENO);
	char both[64], said[256] = "";
	struct kgc_heap *strict, *easy;

	if (!set_parameter("abi", "99"))
		SKIP(return, "this module cannot claim another ABI");
	unsetenv("KGC_BACKEND");
	dup2(errors, STDERR_FILENO);
	easy = kgc_heap_create(&(struct kgc_config){});
	dup2(saved, STDERR_FILENO);
	strict = kgc_heap_create(&(struct kgc_config){ .backend = KGC_BACKEND_KERNEL });
	EXPECT_EQ(EPROTO, errno);
	restore_parameters();

	snprintf(both, sizeof(both), "module has ABI 99 and this library has ABI %d", KGC_ABI);
	EXPECT_EQ(NULL, strict);
	EXPECT_NE(NULL, strstr(kgc_error(), both));
	ASSERT_NE(NULL, easy);
	ASSERT_LT(0, pread(errors, said, sizeof(said) - 1, 0));
	EXPECT_NE(NULL, strstr(said, "kgc: using the user back end"));
	EXPECT_NE(NULL, strstr(said, both));
}

TEST_HARNESS_MAIN
