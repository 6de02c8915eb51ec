// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lending the collector the vector registers, for a page at a time: well under a microsecond. */
#include <asm/cpufeature.h>
#include <linux/ktime.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#ifdef CONFIG_X86_64
#include <asm/fpu/api.h>
#else
#include <asm/neon.h>
#include <asm/simd.h>
#endif

#include "base/compat.h"
#include "base/os.h"

#define TRIALS 16

static int vectors = -1;
module_param(vectors, bint, 0644);
MODULE_PARM_DESC(vectors, "Scan with AVX2 or NEON; by default, if that is faster");

#ifdef CONFIG_X86_64
static bool try_vectors(struct kgc_filter *filter)
{
	if (!cpu_feature_enabled(X86_FEATURE_AVX2) || !cpu_feature_enabled(X86_FEATURE_BMI1))
		return false;
	kernel_fpu_begin();
	kgc_filter_vector(filter);
	kernel_fpu_end();
	return true;
}
#else
static bool try_vectors(struct kgc_filter *filter)
{
	if (!may_use_simd())
		return false;
	kgc_with_neon(kgc_filter_vector(filter));
	return true;
}
#endif

void kgc_os_filter(struct kgc_filter *filter)
{
	if (!READ_ONCE(vectors) || !try_vectors(filter))
		kgc_filter_scalar(filter);
}

static u64 __init least_ns(const u64 *page, bool with_vectors)
{
	const struct kgc_zones zones = { .shift = KGC_PAGE_SHIFT };
	u64 least = U64_MAX;

	vectors = with_vectors;
	for (int i = 0; i < TRIALS; i++) {
		struct kgc_filter filter = { .words = page, .ahead = page, .zones = &zones };
		u64 start = ktime_get_ns();

		memset(filter.keep, 0xff, sizeof(filter.keep));
		kgc_os_filter(&filter);
		least = min(least, ktime_get_ns() - start);
	}
	return least;
}

/* An emulated CPU's vectors are the slower. The tests want them all the same. */
void __init kgc_vectors_init(void)
{
	const u64 *page = page_address(ZERO_PAGE(0));

	if (vectors < 0)
		vectors = __is_defined(KGC_TEST_SWITCHES) ||
			  least_ns(page, true) <= least_ns(page, false);
}
