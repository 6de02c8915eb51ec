/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Profiles in pprof's format: the protocol buffer of its profile.proto, compressed with gzip. */
#ifndef KGCCTL_PPROF_H
#define KGCCTL_PPROF_H

#include "kgcctl/formats/formats.h"

/* A sample's values in their order, and the members of a row that hold them. */
/* clang-format off */
#define PPROF_VALUES(X)							\
	X("alloc_objects", "count", "total_objects")			\
	X("alloc_space", "bytes", "total_bytes")			\
	X("new_space", "bytes", "new_bytes")				\
	X("inuse_objects", "count", "live_objects")			\
	X("inuse_space", "bytes", "live_bytes")

/* clang-format on */

/* A comment, followed by the version of what kgcctl reads back: the values, and these labels. */
#define PPROF_SIGNATURE "kgc profile, version "
#define PPROF_VERSION "1"
#define PPROF_LABEL "allocator"
#define PPROF_PLACE_LABEL "place"

/* The numbers of the fields, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
};

enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL,
};

enum {
	LABEL_KEY = 1,
	LABEL_STRING,
};

enum {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2,
};

/* @totals has a row for each of the program's sites. */
void pprof_write(FILE *out, struct program *program, const json_t *totals);
/* A row for each sample of an uncompressed profile, with its "function" and any "place". Exits if it is not ours. */
json_t *pprof_read(const char *name, const uint8_t *bytes, size_t size);

#endif
