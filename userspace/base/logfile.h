/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A file that is appended to for months, while others rename or delete it. Nothing here waits. */
#ifndef BASE_LOGFILE_H
#define BASE_LOGFILE_H

#include "base/path.h"
#include "base/sys.h"

/* @root is the inode of the directory from which @path was meant. @busy guards @file. */
struct lk_logfile {
	struct lk_mutex busy;
	struct lk_file file;
	uint64_t root;
	struct lk_path path;
};

/* These return 0 or a negative errno. With @expands, "%p" in @name is each writer's process id. */
int lk_logfile_open(struct lk_logfile *log, const char *name, bool expands);
/* To the file that has the name now; failing that to the one that had it, unless that is deleted. */
int lk_logfile_append(struct lk_logfile *log, const char *text, size_t length);
int lk_write_all(int fd, const char *text, size_t length);

#endif
