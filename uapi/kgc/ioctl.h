/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The ioctls of /dev/kgc and of the heap files that it makes.
 *
 * Every argument starts with its own size, so that it can grow: a longer one is accepted if the
 * part that the module does not know is zero. A field that an operation does not use is
 * ignored, and gets a meaning only together with a new flag or type. Once an argument has been read,
 * its out_* fields are written even if the call fails. Addresses are the caller's. Errors mean the
 * same everywhere:
 *
 * ENOTTY:     no such ioctl on this file, or a 32-bit caller
 * E2BIG:      the argument is longer than the module knows, and the excess is not zero
 * EOPNOTSUPP: an unknown flag, type or option, or a reserved field that is not zero
 * EINVAL:     the argument is too short, or a value is out of range or misaligned
 * ENOENT:     no such kind, entry or heap
 * EEXIST:     that entry's id is in use, and it is no link
 * EFAULT:     an argument or a root cannot be read or written, or a mapping is in the heap's way
 * ENOMEM:     the heap is at its limit, or the system or the memory cgroup has no more
 * ENOSPC:     a KGC_MAX_* limit of the heap
 * EMFILE:     the user's limit on heaps
 * EDQUOT:     the user's limit on pinned bytes
 * EPERM:      the heap belongs to another address space
 * EBUSY:      a pause or a walk is open, and this call is not part of it
 * ESRCH:      there is no pause, cycle, walk or request to continue
 * EUCLEAN:    the verifier found a fault; see struct kgc_failure
 * EOWNERDEAD: the heap cannot go on: it was forked or killed half-way through a pause, or is lost
 * EPROTO:     the module has another KGC_ABI
 * EINTR:      the caller was killed
 */
#ifndef _UAPI_KGC_IOCTL_H
#define _UAPI_KGC_IOCTL_H

#include <kgc/map.h>
#include <kgc/report.h>
#include <linux/ioctl.h>
#include <linux/types.h>

#define KGC_DEVICE "/dev/kgc"
#define KGC_IOC_TYPE 0xBC

/* The module, the libraries and kgcctl ship together, and work together only if they have the same. */
#define KGC_ABI 2

#define KGC_MAX_RESERVED (1ULL << 40)
#define KGC_MAX_WORKERS 64
#define KGC_MAX_DEFAULT_WORKERS 16 /* however many CPUs there are */
#define KGC_MAX_KINDS 1024
#define KGC_MAX_ROOTS (1U << 20) /* registered ranges; also the ranges of one call */
#define KGC_MAX_LINKS (1U << 26)
#define KGC_MAX_FINALIZERS (1U << 26)
#define KGC_MAX_OWNERS (1U << 20) /* code units and metadata groups together */
#define KGC_MAX_OWNED_SLOTS (1U << 24) /* the pointers in all of them */
#define KGC_MAX_DISPLACEMENT 4096

/* Evacuate, but for what an ambiguous word or a callback points at. */
#define KGC_HEAP_MOVING 0x1
/* An ambiguous word counts only if it hits an object's start or a KGC_LOG_DISPLACEMENT. */
#define KGC_HEAP_BASE_POINTERS 0x2
/* Use no kthreads, only threads parked in KGC_IOC_DONATE. */
#define KGC_HEAP_DONATED 0x4
/*
 * The range is not reserved, only left free, so that it does not count against RLIMIT_AS. The heap
 * stops growing at a mapping in its way. kgc_status.mapped says how much there is to unmap.
 */
#define KGC_HEAP_UNRESERVED 0x8
/* Take calls through a struct kgc_mailbox too. */
#define KGC_HEAP_MAILBOX 0x10
/* Roots have several pointer tags, as with KGC_KIND_TAG_RANGE. Ambiguous ones may have them too. */
#define KGC_HEAP_TAG_RANGE 0x20

/**
 * struct kgc_ioc_create - KGC_IOC_CREATE, on the device
 * @size: sizeof(struct kgc_ioc_create)
 * @flags: KGC_HEAP_*
 * @base: a chunk-aligned address where the caller has reserved KGC_SPAN(@reserved) bytes with
 *	  PROT_NONE, or left them free. The module maps the heap over that range as it grows.
 * @reserved: a multiple of KGC_CHUNK_SIZE up to KGC_MAX_RESERVED
 * @root_tag_mask: a word of a precise range, a code unit or a metadata group is a pointer if
 *		   (word & @root_tag_mask) == @root_tag ...
 * @root_tag: ... and it points at word & ~@root_tag_mask. An address outside the heap is ignored.
 * @out_fd: the heap's file, close-on-exec. It polls EPOLLPRI while kgc_status.wanted is not 0.
 * @abi: KGC_ABI, or 0 to take any module. The module answers with its own.
 * @root_last_tag: with KGC_HEAP_TAG_RANGE, as kgc_ioc_kind.last_tag
 * @root_address_mask: with KGC_HEAP_TAG_RANGE, as kgc_ioc_kind.address_mask
 *
 * The heap lives until its file is closed and its window unmapped.
 */
struct kgc_ioc_create {
	__u32 size;
	__u32 flags;
	__aligned_u64 base;
	__aligned_u64 reserved;
	__aligned_u64 root_tag_mask;
	__aligned_u64 root_tag;
	__s32 out_fd;
	__u32 abi;
	__aligned_u64 root_last_tag;
	__aligned_u64 root_address_mask;
};

#define KGC_IOC_CREATE _IO(KGC_IOC_TYPE, 0x00)

/**
 * struct kgc_ioc_open - KGC_IOC_OPEN, on the device
 * @size: sizeof(struct kgc_ioc_open)
 * @out_fd: a new file for the heap
 * @base: the base of a heap of the caller's
 *
 * For a program that lost its descriptor, and for the child of a fork, which takes over its copy
 * of the heap with this call. ENOMEM means that the fork could not make that copy.
 */
struct kgc_ioc_open {
	__u32 size;
	__s32 out_fd;
	__aligned_u64 base;
};

#define KGC_IOC_OPEN _IO(KGC_IOC_TYPE, 0x01)

/**
 * struct kgc_mailbox - a call that needs no descriptor, for a heap made with KGC_HEAP_MAILBOX
 * @cmd: an ioctl of the heap's file, or KGC_IOC_OPEN
 * @out_result: 0 or a negative errno
 * @arg: its argument
 *
 * The owner keeps one at KGC_MAILBOX(base), and has the call made with madvise(MADV_WILLNEED) on
 * the first page of the window. So whoever has the heap mapped can use it, whatever has become of
 * its descriptors, credentials and file system. The first call in the child of a fork takes over
 * the child's copy, as KGC_IOC_OPEN does.
 */
struct kgc_mailbox {
	__u32 cmd;
	__s32 out_result;
	__aligned_u64 arg;
};

#define KGC_MAILBOX(base) ((base)-KGC_CHUNK_SIZE)

/**
 * enum kgc_option - settings that can change while the heap is in use
 * @KGC_OPT_WORKERS: workers in a pause, the caller included: 1 to KGC_MAX_WORKERS
 * @KGC_OPT_MAX_HEAP: limit on the bytes in blocks; 0 for the reserved size. Committed bytes stay
 *	within it, rounded up to a chunk, except that a large object for which even a
 *	KGC_PAUSE_NO_MEMORY pause left no run of pages may take them up to twice that.
 * @KGC_OPT_MIN_HEAP: bytes that may be used before a collection is due
 * @KGC_OPT_PAUSE_GOAL_US: young pauses longer than this shrink the nursery
 * @KGC_OPT_SOFT_MS_PER_MIB: how long an unused soft reference lasts for each free MiB
 * @KGC_OPT_VERIFY: 1 to verify around every collection, or KGC_VERIFY_STRICT
 * @KGC_OPT_CONCURRENT: an enum kgc_concurrency
 * @KGC_OPT_NURSERY: bytes between collections; 0 lets the policy choose
 * @KGC_OPT_GROWTH_PERCENT: room left above the live data by a collection of the whole heap
 * @KGC_OPT_MARK_STACK: entries in each worker's mark stack: 4 to 2^20
 * @KGC_OPT_UNLOADING: 1 to let code units and metadata groups die
 * @KGC_OPT_ATTACHED: 1 if the program pauses on request even while it does not allocate
 * @KGC_OPT_PROFILE: mean bytes between the allocations that the program samples, up to 1 GiB; or 0
 * @KGC_NR_OPTIONS: how many there are
 * @KGC_OPT_TEST: KGC_TEST_* bits; not one of those, nor a stable interface
 */
enum kgc_option {
	KGC_OPT_WORKERS,
	KGC_OPT_MAX_HEAP,
	KGC_OPT_MIN_HEAP,
	KGC_OPT_PAUSE_GOAL_US,
	KGC_OPT_SOFT_MS_PER_MIB,
	KGC_OPT_VERIFY,
	KGC_OPT_CONCURRENT,
	KGC_OPT_NURSERY,
	KGC_OPT_GROWTH_PERCENT,
	KGC_OPT_MARK_STACK,
	KGC_OPT_UNLOADING,
	KGC_OPT_ATTACHED,
	KGC_OPT_PROFILE,
	KGC_NR_OPTIONS,
	KGC_OPT_TEST = KGC_STATUS_OPTIONS - 1,
};

/*
 * Also looks for addresses in words that are not described as pointers, and fills the memory that a
 * pause frees or vacates with poison. That memory is not used again for 1 to 32 pauses.
 */
#define KGC_VERIFY_STRICT 2

/*
 * Poison is an address below the heap, where nothing should be mapped. It says which kind of object
 * was there, and whether it moved; so do the addresses of small offsets from it. In a word that is
 * described as a pointer, it has the kind's first tag.
 */
#define KGC_POISON_STRIDE 512ULL
#define KGC_POISON_SIZE (2 * KGC_MAX_KINDS * KGC_POISON_STRIDE)
#define KGC_POISON_START(base) ((base)-KGC_POISON_SIZE)
#define KGC_POISON(base, kind, moved) \
	(KGC_POISON_START(base) + (2 * (kind) + (moved)) * KGC_POISON_STRIDE + 2ULL * KGC_GRANULE)

enum kgc_concurrency {
	KGC_CONCURRENT_NEVER,
	KGC_CONCURRENT_AUTO,
	KGC_CONCURRENT_ALWAYS, /* start a cycle as soon as the last has ended */
};

/*
 * Switches for kgc's own tests. They can harm only the heap that sets them. A module has them only
 * if it was built for the tests, and otherwise refuses KGC_OPT_TEST with EOPNOTSUPP.
 */
#define KGC_TEST_NO_STORE_BARRIER 0x01 /* do not card the collector's stores */
#define KGC_TEST_NO_UNIT_BARRIER 0x02 /* visit weak code units without waiting */
#define KGC_TEST_DELAY_THREAD_ROOTS 0x04 /* sleep before scanning the first thread root */
#define KGC_TEST_FAIL_COPIES 0x08 /* find no room for about one copy in four */
#define KGC_TEST_WAKE_ALWAYS 0x10 /* call the gang in on even the smallest job */
#define KGC_TEST_HOLD_MARKER 0x20 /* the concurrent marker does nothing */
#define KGC_TEST_COOL_EAGERLY 0x40 /* cool every chunk that can be, in every young pause */
#define KGC_TEST_HOLD_SWEEP 0x80 /* no helper sweeps after a remark */
#define KGC_TEST_REFINE_EAGERLY 0x100 /* every refill between cycles starts the refiner */
#define KGC_TEST_ALL 0x1ff

/**
 * struct kgc_ioc_set - KGC_IOC_SET
 * @size: sizeof(struct kgc_ioc_set)
 * @option: an enum kgc_option
 * @value: its new value, which kgc_status.options then shows
 */
struct kgc_ioc_set {
	__u32 size;
	__u32 option;
	__aligned_u64 value;
};

#define KGC_IOC_SET _IO(KGC_IOC_TYPE, 0x10)

/**
 * struct kgc_ioc_memory - KGC_IOC_MEMORY
 * @size: sizeof(struct kgc_ioc_memory)
 * @source: an enum kgc_memory_source
 * @limit: the bytes that it allows the heap and all else that counts against it
 * @available: the committed bytes for which that leaves room, or 0 for no limit
 * @reserve: the part of those that others have needed of late, and may again
 *
 * The limit is soft: it makes collections come sooner, and fails no refill.
 *
 * Errors: EINVAL for an unknown source, or a limit of 2^63 or more.
 */
struct kgc_ioc_memory {
	__u32 size;
	__u32 source;
	__aligned_u64 limit;
	__aligned_u64 available;
	__aligned_u64 reserve;
};

#define KGC_IOC_MEMORY _IO(KGC_IOC_TYPE, 0x21)

/**
 * struct kgc_ioc_loss_signal - KGC_IOC_LOSS_SIGNAL
 * @size: sizeof(struct kgc_ioc_loss_signal)
 * @signal: a signal, or 0 for none. Children inherit it.
 *
 * Once kgc_status.lost is set, a thread that uses the heap gets this signal, with si_code SI_KERNEL
 * and si_errno ENOMEM. Without one, or while the thread blocks it, an access raises SIGBUS.
 */
struct kgc_ioc_loss_signal {
	__u32 size;
	__u32 signal;
};

#define KGC_IOC_LOSS_SIGNAL _IO(KGC_IOC_TYPE, 0x1b)

/* Every heap starts with these two kinds. */
#define KGC_KIND_POINTER_FREE 0
#define KGC_KIND_CONSERVATIVE 1

/**
 * enum kgc_scan - how the pointers of a kind are found
 * @KGC_SCAN_NONE: it has none
 * @KGC_SCAN_CONSERVATIVE: any aligned word may be one
 * @KGC_SCAN_LAYOUT: by the kind's bitmaps
 * @KGC_SCAN_CALLBACK: by user space, in every pause that the object is alive for. If it is old and
 *	KGC_KIND_SELF_CONTAINED, young pauses ask only when it has been written.
 * @KGC_SCAN_REFERENCE: a reference object: KGC_REF_WORDS of header, then by the bitmaps
 * @KGC_SCAN_WEAK_TABLE: by the bitmaps, but weakly: a dead pointer becomes the tombstone
 */
enum kgc_scan {
	KGC_SCAN_NONE,
	KGC_SCAN_CONSERVATIVE,
	KGC_SCAN_LAYOUT,
	KGC_SCAN_CALLBACK,
	KGC_SCAN_REFERENCE,
	KGC_SCAN_WEAK_TABLE,
};

/*
 * The header of a reference object, which is never large. NEXT is 0 while the reference is
 * active. Enqueueing clears the referent (except a final one's) and an ephemeron's value, and
 * links the pending list through NEXT; the last one points at itself.
 */
#define KGC_REF_REFERENT 0 /* an ephemeron's key */
#define KGC_REF_NEXT 1
#define KGC_REF_EXTRA 2 /* soft: kgc_status.clock_ms at its last use; ephemeron: the value */
#define KGC_REF_WORDS 3

#define KGC_KIND_AMBIGUOUS 0x1 /* the words in the bitmaps need not be pointers */
#define KGC_KIND_UNCOLLECTABLE 0x2 /* a root until KGC_LOG_FREE */
/* A callback reports only words of its object, chosen by that object or by data that never changes. */
#define KGC_KIND_SELF_CONTAINED 0x4
#define KGC_KIND_TAG_RANGE 0x8 /* pointers have several tags: see last_tag and address_mask */
#define KGC_KIND_FLAGS 0xf /* all of those */

#define KGC_MAX_FIXED_WORDS 512
#define KGC_MAX_ELEMENT_WORDS 64

/**
 * struct kgc_ioc_kind - KGC_IOC_ADD_KIND
 * @size: sizeof(struct kgc_ioc_kind)
 * @flags: KGC_KIND_AMBIGUOUS and so on
 * @scan: an enum kgc_scan
 * @ref_type: for KGC_SCAN_REFERENCE, an enum kgc_ref_type
 * @fixed_words: length of the fields at the object's start
 * @element_words: length of the element that repeats from there to its end, or 0
 * @fixed: bit N is set if word N holds a pointer; not for a reference's header
 * @element: the same for one element
 * @tag_mask: such a word is a pointer if (word & @tag_mask) == @tag ...
 * @tag: ... and it points at word & ~@tag_mask. An address outside the heap is ignored.
 * @tombstone: for KGC_SCAN_WEAK_TABLE, what replaces a dead pointer
 * @out_kind: the new kind
 * @__reserved: 0
 * @last_tag: with KGC_KIND_TAG_RANGE, a word is a pointer if word & @tag_mask is from @tag to this ...
 * @address_mask: ... and it points at word & @address_mask. A move keeps its other bits. This has
 *		  none of @tag_mask, and all that the address of an object in the heap can have.
 */
struct kgc_ioc_kind {
	__u32 size;
	__u32 flags;
	__u32 scan;
	__u32 ref_type;
	__u32 fixed_words;
	__u32 element_words;
	__aligned_u64 fixed[KGC_MAX_FIXED_WORDS / 64];
	__aligned_u64 element;
	__aligned_u64 tag_mask;
	__aligned_u64 tag;
	__aligned_u64 tombstone;
	__u32 out_kind;
	__u32 __reserved;
	__aligned_u64 last_tag;
	__aligned_u64 address_mask;
};

#define KGC_IOC_ADD_KIND _IO(KGC_IOC_TYPE, 0x11)

/**
 * struct kgc_order - a request for blocks
 * @kind: their kind
 * @size_class: their size class, or KGC_CLASS_LARGE for one large object
 * @bytes: the free bytes wanted, or the size of the large object
 */
struct kgc_order {
	__u32 kind;
	__u32 size_class;
	__aligned_u64 bytes;
};

#define KGC_GRANT_EMPTY 0x1 /* every slot is free */
#define KGC_GRANT_ZEROED 0x2 /* and has not been used since it was committed */

/**
 * struct kgc_grant - a block handed out
 * @address: its first byte
 * @free_slots: how many of its slots are free
 * @order: index of the order that it fills
 * @flags: KGC_GRANT_*
 */
struct kgc_grant {
	__aligned_u64 address;
	__u32 free_slots;
	__u16 order;
	__u16 flags;
};

#define KGC_MAX_ORDERS 256
#define KGC_MAX_GRANTS 1024

/**
 * struct kgc_ioc_refill - KGC_IOC_REFILL
 * @size: sizeof(struct kgc_ioc_refill)
 * @nr_orders: 1 to KGC_MAX_ORDERS
 * @orders: array of struct kgc_order
 * @grants: array of struct kgc_grant, filled in the order of @orders
 * @max_grants: its length, 1 to KGC_MAX_GRANTS
 * @out_nr_grants: blocks handed out
 *
 * Fails with ENOMEM or EDQUOT only if the first order got nothing. Every free slot handed out
 * counts as an object from now on, so before the next safepoint it must be zeroed (unless it is
 * pointer-free) or given back by KGC_LOG_RETIRE. No block may be used after that safepoint.
 */
struct kgc_ioc_refill {
	__u32 size;
	__u32 nr_orders;
	__aligned_u64 orders;
	__aligned_u64 grants;
	__u32 max_grants;
	__u32 out_nr_grants;
};

#define KGC_IOC_REFILL _IO(KGC_IOC_TYPE, 0x12)

/* Entries are registered under ids that user space picks, densely from 0 in each table. */
enum kgc_table_id {
	KGC_TABLE_ROOTS,
	KGC_TABLE_LINKS,
	KGC_TABLE_FINALIZERS,
	KGC_TABLE_OWNERS,
	KGC_NR_TABLES,
};

/**
 * enum kgc_log_op - what a log record does with its fields
 * @KGC_LOG_NOP: nothing; for a record that was withdrawn
 * @KGC_LOG_RETIRE: the free slots from address a to the end of its block were not used
 * @KGC_LOG_FREE: the object at a is dead; ignored if there is none
 * @KGC_LOG_DISPLACEMENT: pointers a bytes into an object count, despite KGC_HEAP_BASE_POINTERS
 * @KGC_LOG_REMOVE: drop entry id from the table named in flags
 * @KGC_LOG_ROOT: the words from a to b are roots; flags are KGC_RANGE_*
 * @KGC_LOG_LINK: clear the slot at b when the object at a dies; flags are KGC_LINK_*. The module
 *	clears a slot in the heap, and drops the link if the slot's holder dies. Any other slot
 *	(0 too) is the caller's to clear, on KGC_EVENT_DIED. c should be 0. It replaces a link
 *	that has this id.
 * @KGC_LOG_FINALIZER: keep and report the object at a when it is unreachable; b is a root until
 *	then; flags is an enum kgc_finalizer_order
 * @KGC_LOG_UNIT: a code unit from a to b. c points at a __u32 count and as many __u32 offsets
 *	from a, of pointers that need no alignment; it is read in each pause. flags may be
 *	KGC_UNIT_*. Units that overlap are never unloaded.
 * @KGC_LOG_GROUP: a metadata group: precise roots from a to b that live as long as the object at
 *	c, or for ever if c is 0
 * @KGC_LOG_RELY: every collection from this one on is full, for the enum kgc_reliance in a. The
 *	first reason stands.
 * @KGC_LOG_INTERIOR: the heap loses KGC_HEAP_BASE_POINTERS if a is 1, and gains it if a is 0
 * @KGC_LOG_KIND: the block or large object that starts at a gets kind b, in a heap that does not move.
 *	Both kinds are collectable, and pointer-free, conservative or traced by a callback.
 */
enum kgc_log_op {
	KGC_LOG_NOP,
	KGC_LOG_RETIRE,
	KGC_LOG_FREE,
	KGC_LOG_DISPLACEMENT,
	KGC_LOG_REMOVE,
	KGC_LOG_ROOT,
	KGC_LOG_LINK,
	KGC_LOG_FINALIZER,
	KGC_LOG_UNIT,
	KGC_LOG_GROUP,
	KGC_LOG_RELY,
	KGC_LOG_INTERIOR,
	KGC_LOG_KIND,
};

#define KGC_LINK_LONG 0x1 /* cleared after finalization, not before its order is decided */
#define KGC_UNIT_READ_ONLY 0x1 /* cannot be patched, so its objects do not move */
#define KGC_UNIT_SEALED \
	0x2 /* only the collector changes it, so young pauses need not read it again */

/**
 * enum kgc_finalizer_order - when a finalizer is due
 * @KGC_FINALIZE_UNORDERED: at once, unless an ordered object reaches this one
 * @KGC_FINALIZE_ORDERED: before those of the objects that it reaches; never, in a cycle
 * @KGC_FINALIZE_IGNORE_SELF: the same, ignoring its pointers to itself
 * @KGC_FINALIZE_UNREACHABLE: ordered, and only when no unordered object reaches it either
 * @KGC_FINALIZE_LAST: when nothing reaches it but others of this order. To long links it is dead
 *	by then, and so is what only such objects reach.
 * @KGC_FINALIZE_LAST_HOLDING: the same, and until then what it points at counts as reachable
 * @KGC_NR_FINALIZER_ORDERS: how many there are
 */
enum kgc_finalizer_order {
	KGC_FINALIZE_UNORDERED,
	KGC_FINALIZE_ORDERED,
	KGC_FINALIZE_IGNORE_SELF,
	KGC_FINALIZE_UNREACHABLE,
	KGC_FINALIZE_LAST,
	KGC_FINALIZE_LAST_HOLDING,
	KGC_NR_FINALIZER_ORDERS,
};

struct kgc_log_record {
	__u16 op;
	__u16 flags;
	__u32 id;
	__aligned_u64 a;
	__aligned_u64 b;
	__aligned_u64 c;
};

/* Without flags a range holds ambiguous words, whose targets do not move. */
#define KGC_RANGE_THREAD 0x1 /* a stack or registers: interior, and keeps code units running */
#define KGC_RANGE_INTERIOR 0x2 /* interior pointers count, despite KGC_HEAP_BASE_POINTERS */
#define KGC_RANGE_PRECISE 0x4 /* pointers or other values, by the root tag; follows moves */
/* Only for KGC_IOC_RESUME: reachable callback objects, whose pointers the other ranges include. */
#define KGC_RANGE_TRACED 0x8
/*
 * Only for the ranges of a call that stops the world: bare addresses that are no roots. A pause makes
 * them follow moves, and sets those of the dead to 0, after finalization. With KGC_RANGE_OLD, young
 * pauses take the caller's word that all are of old objects, and pass over them.
 */
#define KGC_RANGE_WEAK 0x10
#define KGC_RANGE_OLD 0x20
/*
 * Only for KGC_IOC_RESUME: at KGC_STAGE_MARKED, objects that lose their marks before the other ranges
 * are traced. An uncollectable one is passed over, and so is an old one unless the pause is full.
 */
#define KGC_RANGE_UNMARK 0x40

/* Only the aligned words that lie wholly inside a range are read. */
struct kgc_range {
	__aligned_u64 start;
	__aligned_u64 end;
	__u32 flags;
	__u32 __reserved;
};

/**
 * struct kgc_safepoint - what the caller knows once it has stopped the world
 * @log: array of struct kgc_log_record, applied in order
 * @nr_log: its length
 * @ranges: array of struct kgc_range: the roots that are not registered
 * @nr_ranges: its length
 * @out_log_done: records applied. If the call failed before the end, the next one is at fault;
 *		  with EFAULT, one of the next 128.
 */
struct kgc_safepoint {
	__aligned_u64 log;
	__aligned_u64 nr_log;
	__aligned_u64 ranges;
	__aligned_u64 nr_ranges;
	__aligned_u64 out_log_done;
};

#define KGC_PAUSE_CLEAR_SOFT 0x01 /* keep no soft referent for its own sake */
#define KGC_PAUSE_NO_REFERENCES 0x02 /* treat reference objects as strong; links still clear */
#define KGC_PAUSE_RELEASE 0x04 /* give back the chunks that it leaves empty; not a remark */
#define KGC_PAUSE_NO_MEMORY 0x08 /* log a failed allocation as the cause, unless the kind is auto */
#define KGC_PAUSE_CHECK 0x10 /* verify around this pause */
#define KGC_PAUSE_SCARCE 0x20 /* log finalizers as the cause, unless the kind is auto */
/* These two are not for a moving heap. */
#define KGC_PAUSE_POLL 0x40 /* while it marks the whole heap, return every half millisecond */
#define KGC_PAUSE_SHOW_MARKS 0x80 /* return at KGC_STAGE_MARKED; the verifier ends there */
#define KGC_PAUSE_SHOW_DEAD 0x100 /* return at KGC_STAGE_JUDGED */
/*
 * Only for the KGC_IOC_RESUME from there, in a heap that does not move: until KGC_SWEEP_DROP_DEAD, no
 * free memory is poisoned or given back. So the dead can be read as long as the owner asks for no block.
 */
#define KGC_PAUSE_KEEP_DEAD 0x200
#define KGC_PAUSE_FLAGS 0x3ff /* all of those */

/**
 * enum kgc_stage - how far a pause has got when its call returns
 * @KGC_STAGE_OVER: to its end
 * @KGC_STAGE_TRACING: it is finding what is strongly reachable
 * @KGC_STAGE_MARKED: that now has KGC_STATE_MARK, or KGC_STATE_OLD if old objects are spared
 * @KGC_STAGE_JUDGING: it is tracing what it keeps for references and finalizers
 * @KGC_STAGE_JUDGED: the marks are final, and nothing has been cleared or freed. No ranges answer it.
 */
enum kgc_stage {
	KGC_STAGE_OVER,
	KGC_STAGE_TRACING,
	KGC_STAGE_MARKED,
	KGC_STAGE_JUDGING,
	KGC_STAGE_JUDGED,
};

/**
 * struct kgc_ioc_pause - KGC_IOC_PAUSE and KGC_IOC_RESUME
 * @size: sizeof(struct kgc_ioc_pause)
 * @flags: KGC_PAUSE_CLEAR_SOFT and so on
 * @kind: an enum kgc_pause_kind. A concurrent start during a cycle is a young pause, and a remark
 *	  outside one fails with ESRCH.
 * @max_batch: length of @batch
 * @at: the log and the roots
 * @batch: array of __u64 for the addresses of KGC_SCAN_CALLBACK objects
 * @pending: the first pending reference, or 0. It is a root.
 * @report: where to put a struct kgc_report when the pause ends, or fails after taking in @at;
 *	    or 0
 * @report_size: the room there. What lies beyond the module's own struct is left alone.
 * @out_nr_batch: objects in @batch
 * @out_pending: once the pause is over, the new first pending reference
 * @out_nr_events: and how many events KGC_IOC_EVENTS has for the caller
 * @out_traces_old: until then, 1 if the pause is marking old objects too
 * @out_stage: an enum kgc_stage. Unless @flags ask for more, a pause returns early only with a batch.
 *
 * Until the pause is over, the caller finds the pointers of the batch's objects and passes them as
 * the ranges of a KGC_IOC_RESUME, which takes no log, ignores @pending, and only checks @kind and
 * @flags, bar KGC_PAUSE_KEEP_DEAD. Or it gives up with KGC_IOC_ABORT. A pause that fails or is aborted frees, clears and moves
 * nothing, unless the failure is the verifier's at KGC_VERIFY_AFTER, a root that was unmapped
 * meanwhile, or a @report or argument that cannot be written. kgc_status.collections tells.
 */
struct kgc_ioc_pause {
	__u32 size;
	__u32 flags;
	__u32 kind;
	__u32 max_batch;
	struct kgc_safepoint at;
	__aligned_u64 batch;
	__aligned_u64 pending;
	__aligned_u64 report;
	__u32 report_size;
	__u32 out_nr_batch;
	__aligned_u64 out_pending;
	__aligned_u64 out_nr_events;
	__aligned_u64 out_traces_old;
	__aligned_u64 out_stage;
};

#define KGC_IOC_PAUSE _IO(KGC_IOC_TYPE, 0x13)
#define KGC_IOC_RESUME _IO(KGC_IOC_TYPE, 0x14)

/* The argument of an ioctl that needs none yet. */
struct kgc_ioc_plain {
	__u32 size;
	__u32 flags;
};

/* Ends the open pause or walk. */
#define KGC_IOC_ABORT _IO(KGC_IOC_TYPE, 0x15)

/**
 * enum kgc_event_type - what a pause did to an entry
 * @KGC_EVENT_DIED: a link's target died, a finalizer is due, or a unit or group was unloaded. The
 *	entry is gone, and the caller must now keep a finalizer's object and data alive.
 * @KGC_EVENT_DROPPED: the entry is gone with nothing to do: its holder or object was freed
 * @KGC_EVENT_MOVED: the entry stays, with new addresses
 */
enum kgc_event_type {
	KGC_EVENT_DIED,
	KGC_EVENT_DROPPED,
	KGC_EVENT_MOVED,
};

/* a, b and c are those of the entry's log record, after any move. */
struct kgc_event {
	__u16 table;
	__u16 type;
	__u32 id;
	__aligned_u64 a;
	__aligned_u64 b;
	__aligned_u64 c;
};

/**
 * struct kgc_ioc_events - KGC_IOC_EVENTS
 * @size: sizeof(struct kgc_ioc_events)
 * @max_events: length of @events
 * @events: array of struct kgc_event
 * @out_nr_events: events taken; fewer than @max_events when none are left
 * @__reserved: 0
 *
 * Take them all before the world restarts: until then a new safepoint fails with EBUSY.
 */
struct kgc_ioc_events {
	__u32 size;
	__u32 max_events;
	__aligned_u64 events;
	__u32 out_nr_events;
	__u32 __reserved;
};

#define KGC_IOC_EVENTS _IO(KGC_IOC_TYPE, 0x16)

enum kgc_walk_mode {
	KGC_WALK_ALL, /* every object, in address order, without edges */
	KGC_WALK_FROM_ROOTS,
	KGC_WALK_FROM_OBJECT,
};

enum kgc_walk_record_type {
	KGC_WALK_ROOT,
	KGC_WALK_OBJECT, /* once for each object, and followed by its edges */
	KGC_WALK_EDGE,
	KGC_WALK_WORD, /* only with KGC_WALK_WORDS: the first of the object that comes next */
};

enum kgc_root_type {
	KGC_ROOT_THREAD,
	KGC_ROOT_RANGE, /* passed at the safepoint */
	KGC_ROOT_REGISTERED,
	KGC_ROOT_UNCOLLECTABLE,
	KGC_ROOT_FINALIZER_DATA,
	KGC_ROOT_UNIT,
	KGC_ROOT_GROUP,
};

enum kgc_edge_type {
	KGC_EDGE_AMBIGUOUS,
	KGC_EDGE_PRECISE,
	KGC_EDGE_CALLBACK,
	KGC_EDGE_SOFT,
	KGC_EDGE_WEAK,
	KGC_EDGE_FINAL,
	KGC_EDGE_PHANTOM,
	KGC_EDGE_EPHEMERON_KEY,
	KGC_EDGE_EPHEMERON_VALUE,
	KGC_EDGE_WEAK_TABLE,
};

/* What a KGC_ROOT_RANGE is, where the owner says so in a walk that it passes on. */
enum kgc_root_source {
	KGC_SOURCE_UNKNOWN,
	KGC_SOURCE_HANDLE,
	KGC_SOURCE_PIN,
	KGC_SOURCE_FINALIZER_QUEUE,
	KGC_SOURCE_CALLBACK,
	KGC_SOURCE_THREAD_LOCAL = 0x10000, /* plus its offset among the executable's */
};

/**
 * struct kgc_walk_record - one step of a walk
 * @type: an enum kgc_walk_record_type
 * @detail: a root's enum kgc_root_type, an edge's enum kgc_edge_type, an object's enum kgc_scan
 * @kind: an object's kind
 * @state: its KGC_STATE_AGED and KGC_STATE_OLD bits
 * @object: the object, or the start of the one that the root or edge points into
 * @extra: the object's size, the word, or the address of the slot that holds the root or edge (0 if none)
 *
 * A root's @kind and @state are 0. An owner that passes it on may put a thread's id or an
 * enum kgc_root_source there, with the low half in @kind.
 */
struct kgc_walk_record {
	__u16 type;
	__u16 detail;
	__u16 kind;
	__u16 state;
	__aligned_u64 object;
	__aligned_u64 extra;
};

#define KGC_WALK_WORDS 0x1 /* give first words too, unless they are 0; not with KGC_WALK_ALL */

#define KGC_WALK_OUT_DONE 0x1 /* the walk is over and needs no KGC_IOC_ABORT */
#define KGC_WALK_OUT_CALLBACK 0x2 /* the last record is a KGC_SCAN_CALLBACK object */
#define KGC_WALK_OUT_BITMAP 0x4 /* visits are kept in a side bitmap, not in the spare bit */

/**
 * struct kgc_ioc_walk - KGC_IOC_WALK and KGC_IOC_WALK_MORE
 * @size: sizeof(struct kgc_ioc_walk)
 * @mode: an enum kgc_walk_mode
 * @at: the log and the roots. KGC_IOC_WALK_MORE takes no log; after KGC_WALK_OUT_CALLBACK its
 *	ranges hold that object's pointers.
 * @object: where KGC_WALK_FROM_OBJECT starts
 * @records: array of struct kgc_walk_record
 * @max_records: its length
 * @out_nr_records: records written
 * @out_flags: KGC_WALK_OUT_*
 * @flags: KGC_WALK_WORDS or 0
 */
struct kgc_ioc_walk {
	__u32 size;
	__u32 mode;
	struct kgc_safepoint at;
	__aligned_u64 object;
	__aligned_u64 records;
	__u32 max_records;
	__u32 out_nr_records;
	__u32 out_flags;
	__u32 flags;
};

#define KGC_IOC_WALK _IO(KGC_IOC_TYPE, 0x17)
#define KGC_IOC_WALK_MORE _IO(KGC_IOC_TYPE, 0x18)

#define KGC_TAKE_OUT_IN_PLACE 0x1 /* the admin asks that no copy of the process be made */

/**
 * struct kgc_ioc_take_walk - KGC_IOC_TAKE_WALK: answer KGC_WANT_WALK
 * @size: sizeof(struct kgc_ioc_take_walk)
 * @__reserved: zero
 * @out_fd: the admin's pipe, for the caller to write a recording to and close; or -1
 * @out_flags: KGC_TAKE_OUT_*
 *
 * Ends the oldest request for a walk. ESRCH means that there is none, or that its sender has lost
 * the right to see the heap.
 */
struct kgc_ioc_take_walk {
	__u32 size;
	__u32 __reserved;
	__s32 out_fd;
	__u32 out_flags;
};

#define KGC_IOC_TAKE_WALK _IO(KGC_IOC_TYPE, 0x19)

/*
 * Works for the heap's gang until a signal arrives (EINTR) or another thread calls this with
 * KGC_DONATE_DISMISS (0). Takes a struct kgc_ioc_plain.
 */
#define KGC_DONATE_DISMISS 0x1
#define KGC_IOC_DONATE _IO(KGC_IOC_TYPE, 0x1a)

#define KGC_THREAD_WORDS 64

enum kgc_hold_result {
	KGC_HOLD_PENDING, /* only during the call */
	KGC_HOLD_HELD,
	KGC_HOLD_REFUSED, /* the caller has to stop it some other way */
};

/**
 * struct kgc_held_thread - a thread for KGC_IOC_HOLD
 * @next: the next of these, or 0
 * @busy: address of a __u32. The thread is refused if that is not 0 where it stands.
 * @tid: a thread of the caller's process, other than the caller
 * @out_result: an enum kgc_hold_result. The rest is written only for KGC_HOLD_HELD.
 * @out_stack: the lowest address in use of the stack that it is on
 * @out_signal_stack_high: the end of that stack if it is the alternate signal stack, or else 0
 * @out_nr_words: length of @out_words
 * @out_words: its general registers, and the words of its vector registers that lie in the heap
 */
struct kgc_held_thread {
	__aligned_u64 next;
	__aligned_u64 busy;
	__u32 tid;
	__u32 out_result;
	__aligned_u64 out_stack;
	__aligned_u64 out_signal_stack_high;
	__aligned_u64 out_nr_words;
	__aligned_u64 out_words[KGC_THREAD_WORDS];
};

/**
 * struct kgc_ioc_hold - KGC_IOC_HOLD
 * @size: sizeof(struct kgc_ioc_hold)
 * @signal: the one that would otherwise stop the threads. A thread that blocks it is refused.
 * @threads: the first of up to KGC_MAX_ROOTS, or 0 for none
 *
 * Lets go of the threads that the last call held, and keeps these from running any code of the
 * program. One that is asleep in a system call stays so. A held thread that has to stop for a debugger,
 * job control or a freezer is sent @signal, with all others blocked, and is then let go.
 *
 * Fails with EOPNOTSUPP if the module cannot hold threads on this kernel, or was told not to. After any
 * failure none is held.
 */
struct kgc_ioc_hold {
	__u32 size;
	__u32 signal;
	__aligned_u64 threads;
};

#define KGC_IOC_HOLD _IO(KGC_IOC_TYPE, 0x1c)

/* clang-format off */
#define KGC_STOP_REASONS(X)	\
	X(NONE, "none")		\
	X(PAUSE, "pause")	\
	X(WALK, "walk")		\
	X(FORK, "fork")

#define KGC_STOP_REASON_ID(id, name) KGC_STOP_##id,
enum kgc_stop_reason { KGC_STOP_REASONS(KGC_STOP_REASON_ID) KGC_NR_STOP_REASONS };

/* clang-format on */

/**
 * struct kgc_ioc_stopped - KGC_IOC_STOPPED: the program runs again
 * @size: sizeof(struct kgc_ioc_stopped)
 * @reason: an enum kgc_stop_reason. KGC_STOP_NONE reports nothing.
 * @start_ns: when its first thread was asked to stop, on CLOCK_MONOTONIC
 * @stopped_ns: the time from then until the last was let go
 * @out_heap: the heap's id in the netlink family
 * @__reserved: 0
 *
 * Only the owner knows how long it took to stop and start its threads. Its first call promises one
 * after every pause, and the pause's notifications then wait for that.
 */
struct kgc_ioc_stopped {
	__u32 size;
	__u32 reason;
	__aligned_u64 start_ns;
	__aligned_u64 stopped_ns;
	__u32 out_heap;
	__u32 __reserved;
};

#define KGC_IOC_STOPPED _IO(KGC_IOC_TYPE, 0x1d)

#define KGC_SWEEP_TRIM 0x1 /* give back the chunks that are empty afterwards */
#define KGC_SWEEP_DROP_DEAD 0x2 /* first end KGC_PAUSE_KEEP_DEAD */

/**
 * struct kgc_ioc_sweep - KGC_IOC_SWEEP: free what is known to be dead, with no safepoint
 * @size: sizeof(struct kgc_ioc_sweep)
 * @flags: KGC_SWEEP_*
 * @large: the start of a large object whose pages can be used again at once, or 0
 *
 * With KGC_SWEEP_TRIM, or with no flag and no object, it ends the sweep that a remark has left, so
 * that KGC_STATE_LIVE is true of every object.
 */
struct kgc_ioc_sweep {
	__u32 size;
	__u32 flags;
	__aligned_u64 large;
};

#define KGC_IOC_SWEEP _IO(KGC_IOC_TYPE, 0x1e)

/**
 * struct kgc_ioc_extend - KGC_IOC_EXTEND: grow a large object over the free pages after it
 * @size: sizeof(struct kgc_ioc_extend)
 * @out_flags: KGC_GRANT_ZEROED, or else the new part is the caller's to zero before a safepoint
 * @object: its start. Its kind is not KGC_SCAN_CALLBACK.
 * @least: bytes that have to be added
 * @most: bytes that may be, before rounding up to pages
 * @out_added: bytes added; 0 if @least are not free there, or the heap's limit forbids them
 */
struct kgc_ioc_extend {
	__u32 size;
	__u32 out_flags;
	__aligned_u64 object;
	__aligned_u64 least;
	__aligned_u64 most;
	__aligned_u64 out_added;
};

#define KGC_IOC_EXTEND _IO(KGC_IOC_TYPE, 0x1f)

/*
 * Counts an allocation that has failed for good, for those who watch the heap. A refill that fails
 * is not yet one, as the owner may collect and try again. Takes a struct kgc_ioc_plain.
 */
#define KGC_IOC_FAILED _IO(KGC_IOC_TYPE, 0x20)

/* The argument of any ioctl. */
union kgc_ioc_arg {
	struct kgc_ioc_create create;
	struct kgc_ioc_open open;
	struct kgc_ioc_set set;
	struct kgc_ioc_memory memory;
	struct kgc_ioc_kind kind;
	struct kgc_ioc_refill refill;
	struct kgc_ioc_pause pause;
	struct kgc_ioc_plain plain;
	struct kgc_ioc_events events;
	struct kgc_ioc_walk walk;
	struct kgc_ioc_take_walk take_walk;
	struct kgc_ioc_loss_signal loss_signal;
	struct kgc_ioc_hold hold;
	struct kgc_ioc_stopped stopped;
	struct kgc_ioc_sweep sweep;
	struct kgc_ioc_extend extend;
};

#endif
