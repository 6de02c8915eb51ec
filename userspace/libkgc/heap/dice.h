/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Which objects the profile samples. Each has a chance of its size in the interval, whatever came
 * before it, and then stands for the interval's bytes. So no pattern of allocation biases the sum.
 */
#ifndef LIBKGC_HEAP_DICE_H
#define LIBKGC_HEAP_DICE_H

#include <stdint.h>

#define LK_NO_SAMPLE UINT32_MAX

/* How many objects of @size come before the next sample, if it is within a block. @interval is not 0. */
uint32_t lk_dice_gap(uint64_t size, uint64_t interval);

#endif
