// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Lending chunks to the child of a fork, and ending the loans. Whoever writes first moves to a copy,
 * so nobody touches another heap, or waits for its process. The exception is a lender that can get no
 * copy: it takes the piece back, and its borrowers lose their heaps.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "compat.h"
#include "heap.h"

void kgc_loan_mark(struct kgc_hold *hold, bool lent)
{
	struct kgc_status *status = hold->os->status;
	s64 bytes = (s64)hold->piece->size * (lent - hold->lent);

	lockdep_assert_held_write(&hold->os->area.lock);
	WRITE_ONCE(status->shared_bytes, status->shared_bytes + bytes);
	/* It may have been the last. */
	if (hold->lent && !lent)
		kgc_heap_settle_soon(hold->os, 0);
	hold->lent = lent;
}

static void count_copy(struct kgc_os *os, const struct kgc_hold *copy)
{
	lockdep_assert_held_write(&os->area.lock);
	WRITE_ONCE(os->status->fork_copied_bytes,
		   os->status->fork_copied_bytes + copy->piece->size);
}

/* The entries are protected by now, so nobody can pin a page for writing any more. */
static bool can_lend(const struct kgc_hold *hold, enum kgc_part part, bool busy)
{
	if (hold->lent)
		return true;
	/* A fast pin counts its reference, and then checks the entry again. */
	smp_mb();
	return !busy && (part == KGC_PART_MAP ||
			 !kgc_piece_is_pinned(hold->piece, 0, KGC_CHUNK_FRAMES, NULL));
}

static int lend(struct kgc_os *os, struct kgc_os *child, struct kgc_backing *to, bool busy)
{
	struct kgc_backing *from = xa_load(&os->area.chunks, to->index);

	if (os->area.lost)
		return -ENOMEM;
	kgc_for_each_part(part) {
		struct kgc_hold *ours = from->holds[part], *theirs;

		theirs = can_lend(ours, part, busy) ?
				 kgc_hold_borrow(child, ours) :
				 kgc_hold_new(child, to->index, part, ours->piece);
		if (IS_ERR(theirs))
			return PTR_ERR(theirs);
		to->holds[part] = theirs;
		if (theirs->borrowed)
			kgc_loan_mark(ours, true);
		else
			count_copy(os, theirs);
	}
	return 0;
}

int kgc_os_lend(struct kgc_os *os, struct kgc_os *child, u32 index, bool busy,
		struct kgc_memory *memory)
{
	struct kgc_backing *backing = kzalloc(sizeof(*backing), KGC_GFP);
	int err;

	if (!backing)
		return -ENOMEM;
	backing->index = index;
	down_write(&os->area.lock);
	err = lend(os, child, backing, busy);
	up_write(&os->area.lock);

	down_write(&child->area.lock);
	err = err ?: kgc_chunk_insert(child, backing);
	if (!err) {
		kgc_for_each_part(part)
			kgc_loan_mark(backing->holds[part], backing->holds[part]->borrowed);
		*memory = kgc_memory_of(backing);
	}
	up_write(&child->area.lock);
	if (err)
		kgc_chunk_free(backing);
	return err;
}

static void keep(struct kgc_hold *hold, enum kgc_part part)
{
	if (part == KGC_PART_WORDS && !hold->named)
		kgc_hold_name(hold);
	WRITE_ONCE(hold->piece->seen, false);
	kgc_loan_mark(hold, false);
}

/* A holder that has gone may have left pages in a pipe, which must not show our later writes. */
static bool can_keep(struct kgc_hold *hold, const struct page *ours)
{
	struct kgc_piece *piece = hold->piece;

	return kgc_hold_is_alone(hold) && !kgc_hold_is_mischarged(hold) &&
	       !((hold->borrowed || READ_ONCE(piece->seen)) &&
		 kgc_piece_is_pinned(piece, 0, PFN_DOWN(piece->size), ours));
}

/*
 * Ends a loan that nobody else needs any more. Returns false if that would take a copy. @ours is a
 * page that the caller has a reference to, or NULL.
 */
bool kgc_loan_take_back(struct kgc_os *os, u32 index, enum kgc_part part, const struct page *ours)
{
	struct kgc_backing *backing;
	bool lent;

	down_write(&os->area.lock);
	backing = xa_load(&os->area.chunks, index);
	if (backing && backing->holds[part]->lent && !os->area.lost &&
	    can_keep(backing->holds[part], ours))
		keep(backing->holds[part], part);
	lent = backing && backing->holds[part]->lent;
	up_write(&os->area.lock);
	return !lent;
}

/* The heap's memory goes at once, and its process ends when it next uses the heap. */
void kgc_loan_lose(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;

	down_write(&area->lock);
	if (!area->lost) {
		WRITE_ONCE(os->status->lost, 1);
		kgc_resident_hide_all(os);
		/* The pieces are not taken until they are unmapped; see kgc_hold_next_borrower(). */
		smp_store_release(&area->lost, true);
		if (READ_ONCE(os->id))
			pr_notice_ratelimited(
				"kgc: process %d lost its heap: no memory to copy it after a fork\n",
				pid_nr(os->pid));
		else
			pr_notice_ratelimited(
				"kgc: a new process lost its heap: no memory to copy it after its fork\n");
	}
	up_write(&area->lock);
	kgc_heap_settle_soon(os, 0);
}

/* Returns whether the caller will have the signal that its heap asked for. */
bool kgc_loan_tell_loss(struct kgc_os *os)
{
	int signal = READ_ONCE(os->area.loss_signal);
	kernel_siginfo_t info;

	if (!signal || current->mm != os->mm || sigismember(&current->blocked, signal))
		return false;
	clear_siginfo(&info);
	info.si_signo = signal;
	info.si_code = SI_KERNEL;
	info.si_errno = ENOMEM;
	return !send_sig_info(signal, &info, current) && signal_pending(current);
}

static int move_to_copy(struct kgc_os *os, struct kgc_backing *backing, enum kgc_part part)
{
	struct kgc_hold *old = backing->holds[part];
	struct kgc_hold *copy = kgc_hold_new(os, backing->index, part, old->piece);

	if (IS_ERR(copy))
		return PTR_ERR(copy);
	down_write(&os->area.lock);
	/* A copy that was under way when the piece was seized is no good. */
	smp_rmb();
	if (READ_ONCE(os->status->lost)) {
		up_write(&os->area.lock);
		kgc_hold_drop(copy);
		return -ENOMEM;
	}
	kgc_resident_hide(os, backing->index, part);
	kgc_loan_mark(old, false);
	list_add(&old->retired, &os->area.retired);
	kgc_mm_add_resident(os->mm, PFN_DOWN(old->piece->size));
	backing->holds[part] = copy;
	count_copy(os, copy);
	up_write(&os->area.lock);
	return 0;
}

static int seize(struct kgc_os *os, struct kgc_hold *hold, enum kgc_part part)
{
	struct kgc_os *borrower;
	int err;

	while ((borrower = kgc_hold_next_borrower(hold))) {
		kgc_loan_lose(IS_ERR(borrower) ? os : borrower);
		if (IS_ERR(borrower))
			return -ENOMEM;
		kgc_heap_put(borrower);
	}
	down_write(&os->area.lock);
	if (!os->area.lost)
		keep(hold, part);
	err = hold->lent ? -ENOMEM : 0;
	up_write(&os->area.lock);
	return err;
}

/* The space lock keeps the chunk, and keeps other callers from replacing its holds. */
int kgc_os_own(struct kgc_os *os, u32 index, enum kgc_part part, bool optional,
	       struct kgc_memory *memory)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);
	int err = 0;

	if (READ_ONCE(os->status->lost))
		return -ENOMEM;
	if (!kgc_loan_take_back(os, index, part, NULL))
		err = move_to_copy(os, backing, part);
	/* That is why it failed, and no reason to take anyone's heap. */
	if (err && fatal_signal_pending(current))
		return -EINTR;
	if (err && !optional && !READ_ONCE(os->status->lost))
		err = seize(os, backing->holds[part], part);
	*memory = kgc_memory_of(backing);
	return err;
}
