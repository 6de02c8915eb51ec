/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef BENCH_SERVER_H
#define BENCH_SERVER_H

#include <stdint.h>

/* One request in @replace_period replaces an entry. */
int server_main(int argc, char **argv, unsigned int replace_period, uint64_t default_requests);

#endif
