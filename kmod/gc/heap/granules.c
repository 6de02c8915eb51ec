// SPDX-License-Identifier: GPL-2.0 OR MIT
/* From the states of a block's slots to the parts of a page that its objects cover. */
#include "gc/heap/object.h"

/* A bit for each of up to 64 slots from @index, a multiple of 8, to @end whose state has one of @bits. */
static u64 slots_with(const struct kgc_span *span, u32 index, u32 end, u8 bits)
{
	u32 count = min(end - index, 64U);
	u64 slots = 0;

	/* The states' spare bit is never asked for, so the sum cannot carry out of a byte. */
	for (u32 i = 0; i < count; i += 8) {
		u64 eight = READ_ONCE(*(const u64 *)&span->state[index + i]) & KGC_EACH(bits);

		slots |= ((eight + KGC_EACH(0x7f)) & KGC_EACH(0x80)) * 0x0002040810204081ULL >>
			 56 << i;
	}
	return count < 64 ? slots & ((1ULL << count) - 1) : slots;
}

/* In general, a bit is flipped where a run of such objects starts or ends, and then those are summed. */
void kgc_span_granules(const struct kgc_span *span, u32 page, u8 bits, u64 *granules)
{
	u32 first = kgc_span_index(span, kgc_page_offset(page)),
	    end = kgc_span_page_end(span, page);
	s64 size = span->size / KGC_GRANULE,
	    skew = (kgc_page_offset(page) - span->offset) / KGC_GRANULE;
	u64 edges[KGC_PAGE_SLOTS / 64 + 1] = {}, carry = 0;

	if (size <= 2) {
		for (u32 i = 0; i < KGC_PAGE_SLOTS / 64; i++) {
			u32 from = first + i * 64 / size;
			u64 slots = slots_with(span, from, from + 64 / size, bits);

			granules[i] = size == 1 ? slots : kgc_bits_doubled(slots);
		}
		return;
	}
	for (u32 index = round_down(first, 8); index <= end; index += 64) {
		u64 slots = slots_with(span, index, end, bits);

		for (u64 flips = slots ^ (slots << 1 | carry); flips; flips &= flips - 1) {
			u32 at = clamp_t(s64, (index + __ffs(flips)) * size - skew, 0,
					 KGC_PAGE_SLOTS);

			edges[at / 64] ^= 1ULL << at % 64;
		}
		carry = slots >> 63;
	}
	carry = 0;
	for (u32 i = 0; i < KGC_PAGE_SLOTS / 64; i++) {
		u64 sum = edges[i];

		for (u32 shift = 1; shift < 64; shift *= 2)
			sum ^= sum << shift;
		granules[i] = sum ^ carry;
		carry = -(granules[i] >> 63);
	}
}
