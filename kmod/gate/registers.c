// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The user registers of a thread that is off its CPU, on x86-64. */
#include <linux/elf.h>
#include <linux/regset.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/unistd.h>

#include "base/compat.h"
#include "base/os.h"
#include "gate/gate.h"

#ifdef KGC_CAN_HOLD_THREADS

/* A function that calls no other may keep this much below the stack pointer. */
#define RED_ZONE 128
/* The part of an XSAVE area that ends with AVX-512's registers. AMX's tiles hold no pointers. */
#define VECTOR_BYTES 2688

/* sigreturn() clears the number together with the registers, and can sleep with half restored. */
bool kgc_registers_in_syscall(struct task_struct *task)
{
	return (long)READ_ONCE(task_pt_regs(task)->orig_ax) >= 0;
}

bool kgc_registers_in_ring_call(struct task_struct *task)
{
	return READ_ONCE(task_pt_regs(task)->orig_ax) == __NR_io_uring_enter;
}

/* Inside KVM_RUN the thread has a guest's vector registers, which can be freed while we read. */
static bool may_be_in_ioctl(struct task_struct *task)
{
	int call = READ_ONCE(task_pt_regs(task)->orig_ax);

	return call == __NR_ioctl || call >= __X32_SYSCALL_BIT ||
	       READ_ONCE(task_thread_info(task)->status) & TS_COMPAT;
}

static const struct user_regset *find_regset(struct task_struct *task, unsigned int note)
{
	const struct user_regset_view *view = task_user_regset_view(task);

	for (unsigned int i = 0; i < view->n; i++) {
		if (view->regsets[i].core_note_type == note && view->regsets[i].n)
			return &view->regsets[i];
	}
	return NULL;
}

/* A system call preserves them, and a compiler may move pointers through them. */
static int read_vectors(struct kgc_os *os, struct task_struct *task, struct kgc_held_thread *out)
{
	const struct user_regset *regset = find_regset(task, NT_X86_XSTATE) ?:
						   find_regset(task, NT_PRFPREG);
	struct kgc_gates *gates = &os->gates;
	/* The others may be a tag. */
	u64 bits = kgc_address_bits(os->area.base, os->area.reserved);
	int bytes;

	if (!gates->vectors)
		gates->vectors = kmalloc(VECTOR_BYTES, KGC_GFP);
	if (!regset || !gates->vectors)
		return -ENOMEM;
	bytes = regset_get(task, regset, VECTOR_BYTES, gates->vectors);
	if (bytes < 0)
		return bytes;
	for (size_t i = 0; i < bytes / sizeof(u64); i++) {
		if ((gates->vectors[i] & bits) - os->area.base >= os->area.reserved)
			continue;
		if (out->out_nr_words == KGC_THREAD_WORDS)
			return -ENOSPC;
		out->out_words[out->out_nr_words++] = gates->vectors[i];
	}
	return 0;
}

int kgc_registers_read(struct kgc_os *os, struct task_struct *task, struct kgc_held_thread *out)
{
	const struct pt_regs *regs = task_pt_regs(task);
	unsigned long sp = READ_ONCE(regs->sp), alternate = READ_ONCE(task->sas_ss_sp);
	size_t alternate_size = READ_ONCE(task->sas_ss_size);

	if (may_be_in_ioctl(task))
		return -EBUSY;
	/* From r15 down to the instruction pointer; the rest are selectors and flags. */
	out->out_nr_words = offsetofend(struct pt_regs, ip) / sizeof(u64);
	memcpy(out->out_words, regs, offsetofend(struct pt_regs, ip));
	out->out_stack = sp - RED_ZONE;
	out->out_signal_stack_high = 0;
	if (sp - alternate < alternate_size) {
		out->out_stack = max(sp - RED_ZONE, alternate);
		out->out_signal_stack_high = alternate + alternate_size;
	}
	return read_vectors(os, task, out);
}

#endif
