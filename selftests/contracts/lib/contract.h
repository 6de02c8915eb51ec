/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What every test of a promise includes. It has to pass on Boehm's library as well as on kgc. */
#ifndef SELFTESTS_CONTRACTS_CONTRACT_H
#define SELFTESTS_CONTRACTS_CONTRACT_H

#include "libgc/lib/scenario.h"

#include <kselftest_harness.h>

#endif
