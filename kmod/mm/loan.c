// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Lending chunks to the child of a fork, and ending the loans. Whoever writes first moves to a copy,
 * so nobody touches another heap, or waits for its process. The exception is a lender that can get no
 * copy: it takes the piece back, and its borrowers lose their heaps.
 *
 * A piece is in the state of each hold on it:
 *
 *	own	 The only holder, which may write.
 *	lent	 Nobody writes, but for the lender's marker in a map. Entries are read-only and guarded.
 *	retired	 The heap has moved to a copy. It has no entries, but workers may still be reading.
 *	revoked	 The heap is lost. It has no entries, and the others go on as if it had let go.
 *
 *	From		To	 In				Under
 *	-		own	 kgc_os_commit(), a copy	nothing: no one else sees it yet
 *	own, lent	lent	 kgc_os_lend()			space lock, kgc_area.lock, mmap write lock
 *	lent		own	 kgc_os_own(), if it is alone	space lock, kgc_area.lock
 *	lent		retired	 kgc_os_own(), after a copy	space lock, kgc_area.lock
 *	lent, retired	revoked	 loss.c, by any heap		kgc_area.lock, kgc_piece.lock
 *	retired		-	 kgc_settle_retired()		kgc_os.lock, with the workers at rest
 *	any other	-	 kgc_os_release()		the same, once the space has let go of it
 *
 * Those locks are the holder's own, and the first two must both be written to change kgc_hold.lent or
 * kgc_backing.holds. So either is enough to read them, and a loan cannot end, or begin, while
 * kgc_os_own() makes its copy. Only revocation can overtake that, and is checked for afterwards. A hold
 * that is alone stays so, as only a fork of a holder adds one. Work is queued after the state that it
 * is to find, and never before.
 */
#include <linux/file.h>
#include <linux/sched/signal.h>

#include "base/compat.h"
#include "base/os.h"

/*
 * What stands in the way of a write may be about to go: another holder that is moving to a copy, or has
 * retired. Nobody loses a heap before it has had this long.
 */
#define GRACE_JIFFIES HZ
#define RETRY_JIFFIES (HZ / 50)

void kgc_loan_mark(struct kgc_hold *hold, bool lent)
{
	struct kgc_status *status = hold->os->status;
	struct kgc_area *area = &hold->os->area;
	s64 change = lent - hold->lent;

	lockdep_assert_held_write(&area->lock);
	WRITE_ONCE(status->shared_bytes, status->shared_bytes + change * hold->piece->size);
	if (hold->part == KGC_PART_WORDS)
		WRITE_ONCE(area->nr_lent, area->nr_lent + change);
	hold->lent = lent;
}

static void count_copy(struct kgc_os *os, const struct kgc_hold *copy)
{
	lockdep_assert_held_write(&os->area.lock);
	WRITE_ONCE(os->status->fork_copied_bytes,
		   os->status->fork_copied_bytes + copy->piece->size);
}

static bool is_pinned(const struct kgc_piece *piece, const struct page *ours)
{
	return kgc_piece_next_pin(piece, 0, PFN_DOWN(piece->size), ours) < PFN_DOWN(piece->size);
}

/* The entries are protected by now, so nobody can pin a page for writing any more. */
static bool can_lend(const struct kgc_hold *hold, bool busy)
{
	if (hold->lent)
		return true;
	/* A fast pin counts its reference, and then checks the entry again: protect-pin. */
	smp_mb();
	return !busy && (hold->part == KGC_PART_MAP || !is_pinned(hold->piece, NULL));
}

static int lend(struct kgc_os *os, struct kgc_backing *from, struct kgc_os *child,
		struct kgc_backing *to, bool busy)
{
	if (os->area.closed)
		return -ENOMEM;
	kgc_for_each_part(part) {
		struct kgc_hold *ours = from->holds[part], *theirs;

		theirs = can_lend(ours, busy) ? kgc_hold_borrow(child, ours) :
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
	struct kgc_backing *from = xa_load(&os->area.chunks, index), *to = kgc_backing_new(index);
	int err;

	if (!to)
		return -ENOMEM;
	down_write(&os->area.lock);
	err = lend(os, from, child, to, busy);
	/* Under the same lock as a copy, since zeroing takes them away. */
	kgc_discard_copy(to, from);
	up_write(&os->area.lock);
	kgc_stall(fork_borrowed);

	down_write(&child->area.lock);
	err = err ?: kgc_backing_insert(child, to);
	if (!err) {
		kgc_for_each_part(part)
			kgc_loan_mark(to->holds[part], to->holds[part]->borrowed);
		*memory = kgc_memory_of(to);
	}
	up_write(&child->area.lock);
	if (err)
		kgc_backing_free(to);
	return err;
}

static void keep(struct kgc_hold *hold)
{
	if (hold->part == KGC_PART_WORDS && !hold->named)
		kgc_hold_name(hold);
	WRITE_ONCE(hold->piece->seen, false);
	kgc_loan_mark(hold, false);
}

/* Why ending the loan would take a copy, or 0. */
static int check_keeping(struct kgc_hold *hold, const struct page *ours)
{
	if (kgc_hold_is_mischarged(hold))
		return -EXDEV;
	if (!kgc_hold_is_alone(hold))
		return -EBUSY;
	/* A holder that has gone may have left pages in a pipe, which must not show our writes. */
	if ((hold->borrowed || READ_ONCE(hold->piece->seen)) && is_pinned(hold->piece, ours))
		return -EAGAIN;
	return 0;
}

static int take_back(struct kgc_hold *hold, const struct page *ours)
{
	struct kgc_area *area = &hold->os->area;
	int err;

	down_write(&area->lock);
	err = area->closed ? -EOWNERDEAD : check_keeping(hold, ours);
	if (!err)
		keep(hold);
	up_write(&area->lock);
	return err;
}

static int move_to_copy(struct kgc_backing *backing, struct kgc_hold *old)
{
	struct kgc_os *os = old->os;
	struct kgc_hold *copy = kgc_hold_new(os, old->index, old->part, old->piece);

	if (IS_ERR(copy))
		return PTR_ERR(copy);
	kgc_stall(loan_copied);
	down_write(&os->area.lock);
	if (os->area.closed) {
		up_write(&os->area.lock);
		kgc_hold_drop(copy);
		return -EOWNERDEAD;
	}
	kgc_resident_hide(os, old->index, old->part);
	kgc_loan_mark(old, false);
	list_add(&old->retired, &os->area.retired);
	kgc_mm_add_resident(os->mm, PFN_DOWN(old->piece->size));
	backing->holds[old->part] = copy;
	count_copy(os, copy);
	up_write(&os->area.lock);
	kgc_stall(loan_moved);
	kgc_heap_settle_soon(os, 0);
	return 0;
}

static int seize(struct kgc_hold *hold)
{
	struct kgc_os *os = hold->os, *borrower;
	unsigned int round = 0;
	int err;

	kgc_stall(seizure_chosen);
	while ((borrower = kgc_hold_next_borrower(hold))) {
		if (IS_ERR(borrower)) {
			kgc_loss_inflict(os);
			break;
		}
		kgc_stall(seizure_found_borrower);
		kgc_loss_inflict(borrower);
		fput(borrower->area.file);
		if (fatal_signal_pending(current))
			return -EINTR;
		/* A hold that is not in its heap's chunks is not revoked, but is about to be dropped. */
		kgc_os_relax(round++);
	}
	kgc_stall(seizure_cleared);
	down_write(&os->area.lock);
	err = os->area.closed ? -EOWNERDEAD : 0;
	if (!err)
		keep(hold);
	up_write(&os->area.lock);
	return err;
}

static int end_loan(struct kgc_backing *backing, enum kgc_part part, const struct kgc_terms *terms)
{
	struct kgc_hold *hold = backing->holds[part];
	int err;

	/* The collector takes a chunk that was copied at the fork for lent too. */
	if (!hold->lent)
		return 0;
	err = take_back(hold, terms->ours);
	if (!err || err == -EOWNERDEAD || terms->zeal == KGC_IF_FREE)
		return err;
	kgc_stall(loan_still_shared);
	err = move_to_copy(backing, hold);
	/* That is why it failed, and no reason to take anyone's heap. */
	if (err && fatal_signal_pending(current))
		return -EINTR;
	if (!err || err == -EOWNERDEAD)
		return err;
	return terms->zeal == KGC_BY_FORCE || kgc_hold_is_alone(hold) ? seize(hold) : err;
}

/* After a try that gave @err, returns whether to make another, on @terms as they are then. */
static bool try_again(int err, struct kgc_terms *terms, unsigned long began)
{
	if (err != -ENOMEM && err != -EDQUOT)
		return false;
	if (time_after(jiffies, began + GRACE_JIFFIES))
		terms->zeal = KGC_BY_FORCE;
	else
		schedule_timeout_killable(RETRY_JIFFIES);
	return true;
}

int kgc_os_own(struct kgc_os *os, u32 index, enum kgc_part part, const struct kgc_terms *terms,
	       struct kgc_memory *memory)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);
	struct kgc_terms collectors = { KGC_BY_COPY };
	unsigned long began = jiffies;
	int err;

	do
		err = end_loan(backing, part, terms ?: &collectors);
	while (!terms && try_again(err, &collectors, began));
	*memory = kgc_memory_of(backing);
	kgc_stall(loan_ended);
	return err;
}

/*
 * For a write of the owner's to the words of a chunk, which are still lent only if the heap is lost or
 * the caller killed. It waits without the space lock, which our own settling needs.
 */
void kgc_loan_end(struct kgc_os *os, u32 index, const struct page *ours)
{
	struct kgc_terms terms = { KGC_BY_COPY, ours };
	unsigned long began = jiffies;

	while (try_again(kgc_gc_own(os->gc, index, KGC_PART_WORDS, &terms), &terms, began))
		;
}
