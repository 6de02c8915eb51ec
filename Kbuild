# SPDX-License-Identifier: GPL-2.0 OR MIT

ifneq ($(filter 2.% 3.% 4.% 5.% 6.0,$(VERSION).$(PATCHLEVEL)),)
$(error kgc needs Linux 6.1 or later, and these are the headers of $(VERSION).$(PATCHLEVEL))
endif

kgc-sources := $(sort $(wildcard $(addprefix $(src)/kmod/,*.c */*.c gc/*/*.c)))

obj-m := kgc.o
kgc-y := $(patsubst $(src)/%.c,%.o,$(kgc-sources))

# No -Werror, which would stop DKMS at a new compiler's first warning; the tests add it.
ccflags-y := -I$(src)/uapi -I$(src)/kmod

# On x86 its functions ask for the vector registers themselves.
CFLAGS_REMOVE_kmod/gc/base/vector.o := $(if $(CONFIG_ARM64),-mgeneral-regs-only)

# Only the module that the tests load has their switches.
ccflags-$(KGC_TEST_SWITCHES) += -DKGC_TEST_SWITCHES

# $(call kgc-have,NAME,HEADER,WORD): defines KGC_HAVE_NAME, for compat.h, if the header has the word.
kgc-have = $(shell grep -qsw $(3) $(srctree)/include/$(2) && echo -DKGC_HAVE_$(1))

ccflags-y += $(call kgc-have,VM_FLAGS_SET,linux/mm.h,vm_flags_set)
ccflags-y += $(call kgc-have,MM_FLAGS_TEST,linux/mm.h,mm_flags_test)
ccflags-y += $(call kgc-have,POLICY_INDEX,linux/mm.h,ilx)
ccflags-y += $(call kgc-have,PFN_T,linux/mm.h,pfn_t)
ccflags-y += $(call kgc-have,EXEC_STATE,linux/sched.h,task_exec_state)
ccflags-y += $(call kgc-have,MM_RSS_STAT,linux/mm_types.h,mm_rss_stat)
ccflags-y += $(call kgc-have,PTE_UFFD,asm-generic/pgtable_uffd.h,pte_uffd)
ccflags-y += $(call kgc-have,SCOPED_KSIMD,../arch/arm64/include/asm/simd.h,scoped_ksimd)
ccflags-y += $(shell grep -qsw task_work_add $(objtree)/Module.symvers && echo -DKGC_HAVE_TASK_WORK)
