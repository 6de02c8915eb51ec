/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads what a program wrote of itself, to a pipe or a file. */
#ifndef KGCCTL_RECORDING_H
#define KGCCTL_RECORDING_H

#include "program.h"

/**
 * struct recording - one that is being read
 * @name: what messages call it
 * @fd: where it comes from
 * @args: for the time that a pipe may stay silent
 * @take: gets the records of its walk, a batch at a time; may be NULL
 * @data: for @take
 * @error: once it has been read, the errno that ended its walk, or 0
 */
struct recording {
	const char *name;
	int fd;
	const struct args *args;
	void (*take)(const struct kgc_walk_record *records, size_t count, void *data);
	void *data;
	uint32_t error;
};

/* Returns false if it is cut short, and exits if it is malformed. */
bool recording_read(struct recording *recording, struct program *program);
/* The same for the file of --from, which has to be whole. Leaves @name and @fd to this call. */
struct program *recording_load(struct recording *recording);

#endif
