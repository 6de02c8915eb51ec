/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_VERIFY_CARDS_H
#define KGC_GC_VERIFY_CARDS_H

#include "gc/inspect/verifier.h"

bool kgc_verify_card_is_dirty(const struct kgc_gc *gc, u32 page);
bool kgc_verify_pointed_at_young(const struct kgc_gc *gc, u32 page);
void kgc_verify_drop_shadows(struct kgc_verifier *verifier);
void kgc_verify_cards(struct kgc_gc *gc);

#endif
