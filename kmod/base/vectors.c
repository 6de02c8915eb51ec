// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lending the collector the vector registers, for a page at a time: well under a microsecond. */
#include <asm/cpufeature.h>
#include <linux/moduleparam.h>
#ifdef CONFIG_X86_64
#include <asm/fpu/api.h>
#else
#include <asm/neon.h>
#include <asm/simd.h>
#endif

#include "base/os.h"

static bool vectors = true;
module_param(vectors, bool, 0644);
MODULE_PARM_DESC(vectors, "Scan with AVX2 or NEON where the CPU has it");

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
