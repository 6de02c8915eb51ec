// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/logfile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int lk_write_all(int fd, const char *text, size_t length)
{
	while (length) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, text, length));

		if (written <= 0)
			return written ? -errno : -ENOSPC;
		text += written;
		length -= written;
	}
	return 0;
}

static uint64_t root_inode(void)
{
	struct stat root;

	return stat("/", &root) ? 0 : root.st_ino;
}

/* A descriptor's number is not followed, as the program may have given it to a file of its own. */
static bool lost_its_name(const struct lk_file *file, const char *name)
{
	struct stat named;

	if (strstr(name, "/dev/fd/") == name || strstr(name, "/proc/") == name)
		return false;
	return stat(name, &named) || named.st_dev != file->device || named.st_ino != file->inode;
}

/* Keeps the old file if there is no new one to be had. */
static int reopen(struct lk_file *file, const char *name)
{
	struct lk_file new = {};
	int fd = lk_file_adopt(&new, open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));

	if (fd < 0)
		return fd;
	lk_file_close(file);
	*file = new;
	return 0;
}

int lk_logfile_open(struct lk_logfile *log, const char *name, bool expands)
{
	char expanded[PATH_MAX];

	log->root = root_inode();
	return lk_path_set(&log->path, name, expands) ?:
		       reopen(&log->file, lk_path_expand(&log->path, expanded));
}

static bool is_deleted(const struct lk_file *file, const char *name)
{
	struct stat status;

	return !fstat(file->fd, &status) && !status.st_nlink && lost_its_name(file, name);
}

/* A rotation can come at any time, so only a look after the write shows that the text was kept. */
static int append(const struct lk_logfile *log, struct lk_file *file, const char *text,
		  size_t length)
{
	char name[PATH_MAX];
	int error;

	lk_path_expand(&log->path, name);
	if (lk_file_fd(file) < 0) {
		error = reopen(file, name);
		if (error)
			return error;
	} else if (lost_its_name(file, name) && root_inode() == log->root) {
		/* After a chroot() the name would be another file's, which nobody reads. */
		reopen(file, name);
	}

	error = lk_write_all(file->fd, text, length);
	if (!is_deleted(file, name))
		return error;
	return reopen(file, name) ?: lk_write_all(file->fd, text, length);
}

int lk_logfile_append(struct lk_logfile *log, const char *text, size_t length)
{
	struct lk_file spare = {};
	int error;

	/* The thread that has the file may be stopped, or left behind by a fork. */
	if (!lk_mutex_trylock(&log->busy)) {
		error = append(log, &spare, text, length);
		lk_file_close(&spare);
		return error;
	}
	error = append(log, &log->file, text, length);
	lk_mutex_unlock(&log->busy);
	return error;
}
