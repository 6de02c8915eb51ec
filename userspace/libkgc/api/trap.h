/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_API_TRAP_H
#define LIBKGC_API_TRAP_H

/* Has a crash on the verifier's poison say so first, unless the program handles SIGSEGV itself. */
void lk_trap_poison(void);

#endif
