// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Files that a program leaves by itself: the profile at its exit, and a snapshot too when its heap
 * runs out. It writes a recording, and has kgcctl, which reads the symbols, make the rest from that.
 */
#include "base/path.h"
#include "base/variable.h"
#include "libkgc/api/api.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/process.h"
#include "libkgc/threads/threads.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* What a name can grow by: a process id, a heap's number and an extension. */
#define SUFFIX_BYTES 64

/* Copies, as a program may overwrite its environment, and absolute, as it may change directory. */
struct places {
	struct lk_path profile;
	struct lk_path evidence;
	char kgcctl[PATH_MAX];
	pid_t first_pid;
};

static struct places *places;

static void complain(int error, const char *action, const char *path)
{
	lk_set_error(error, "cannot %s %.160s: %s", action, path, strerrordesc_np(-error));
	lk_print_error();
}

static int walk_into_file(struct lk_safepoint *safepoint, struct kgc_safepoint *at)
{
	lk_recorder_begin((struct lk_recorder *)safepoint);
	return lk_walk_run(safepoint, at);
}

/* Returns whether there is a recording. Where no walk is possible, it still has the profile. */
static bool record(struct kgc_heap *heap, const char *path, bool walk)
{
	struct lk_recorder recorder;
	int error = -ENODATA;

	lk_recorder_init(&recorder, heap);
	unlink(path);
	recorder.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (recorder.fd < 0) {
		complain(-errno, "create", path);
		return false;
	}
	recorder.walk.safepoint.fn = walk_into_file;
	if (walk)
		error = lk_at_safepoint(&recorder.walk.safepoint);
	if (!lseek(recorder.fd, 0, SEEK_CUR)) {
		lk_lock(heap);
		lk_recorder_begin(&recorder);
		lk_unlock(heap);
	}
	lk_recorder_add_maps(&recorder);
	lk_recorder_end(&recorder, error);
	if (close(recorder.fd) && !recorder.error)
		recorder.error = -errno;
	if (recorder.error) {
		complain(recorder.error, "write", path);
		unlink(path);
	}
	return !recorder.error;
}

/* kgcctl says what it wrote, or why it could not. */
static bool convert(char *command, char *recording, char *output)
{
	char *const argv[] = { places->kgcctl, command, "--from", recording, "-o", output, NULL };
	int error, status;
	pid_t child;

	error = posix_spawnp(&child, argv[0], NULL, NULL, argv, environ);
	if (error) {
		lk_set_error(-error, "cannot run %.60s: %s; use 'kgcctl %s --from %.120s'", argv[0],
			     strerrordesc_np(error), command, recording);
		lk_print_error();
		return false;
	}
	return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status;
}

static __attribute__((noinline)) void write_evidence(struct kgc_heap *heap)
{
	char recording[PATH_MAX + SUFFIX_BYTES], output[PATH_MAX + SUFFIX_BYTES];
	int stem;

	stem = sprintf(output, "%s/kgc-%d-%llu", places->evidence.text, getpid(),
		       heap->panel->head.id);
	memcpy(mempcpy(recording, output, stem), ".recording", sizeof(".recording"));
	if (record(heap, recording, true)) {
		sprintf(output + stem, ".heapsnapshot");
		convert("dump", recording, output);
		sprintf(output + stem, ".pb.gz");
		if (heap->profile)
			convert("profile", recording, output);
	}
}

/* It is apart so that a small stack is spared the buffers unless files are asked for. */
void lk_leave_evidence(struct kgc_heap *heap)
{
	if (places && *places->evidence.text)
		write_evidence(heap);
}

/* Without a place for its id in the name, the child of a fork would overwrite its parent's. */
static void write_profile(void)
{
	char recording[PATH_MAX + 2 * SUFFIX_BYTES], output[PATH_MAX + SUFFIX_BYTES];
	struct kgc_heap *heap;

	if (lk_locks_held || (!lk_path_has_pid(&places->profile) && getpid() != places->first_pid))
		return;
	lk_lock_world();
	for (heap = lk_heaps; heap && heap->next;)
		heap = heap->next;
	lk_unlock_world();
	if (!heap || heap->torn)
		return;

	sprintf(recording, "%s.%d.recording", lk_path_expand(&places->profile, output), getpid());
	if (record(heap, recording, false) && convert("profile", recording, output))
		unlink(recording);
}

static int read_path(const char *variable, struct lk_path *path, bool expands)
{
	const char *text = lk_variable(variable);

	if (text && lk_path_set(path, text, expands))
		return lk_fail(-EINVAL, "%s is longer than a path can be", variable);
	return 0;
}

/* It is too late to learn of a slip when the heap has run out. */
static int check_directory(const char *path)
{
	struct stat status;
	int error = 0;

	if (stat(path, &status) || (S_ISDIR(status.st_mode) && access(path, W_OK | X_OK)))
		error = errno;
	else if (!S_ISDIR(status.st_mode))
		error = ENOTDIR;
	return error ? lk_fail(-EINVAL, "KGC_EVIDENCE=%.160s: %s", path, strerrordesc_np(error)) :
		       0;
}

int lk_evidence_from_environment(void)
{
	struct places *new;
	int error;

	if (places || (!lk_variable("KGC_PROFILE_FILE") && !lk_variable("KGC_EVIDENCE")))
		return 0;
	new = lk_map(sizeof(*new));
	if (!new)
		return lk_no_memory();
	snprintf(new->kgcctl, sizeof(new->kgcctl), "%s", lk_variable("KGC_KGCCTL") ?: "kgcctl");
	new->first_pid = getpid();
	error = read_path("KGC_PROFILE_FILE", &new->profile, true);
	error = error ?: read_path("KGC_EVIDENCE", &new->evidence, false);
	if (!error && *new->evidence.text)
		error = check_directory(new->evidence.text);
	if (!error && *new->profile.text && atexit(write_profile))
		error = lk_no_memory();
	if (error)
		munmap(new, sizeof(*new));
	else
		places = new;
	return error;
}
