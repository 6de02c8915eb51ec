// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "scenario.h"

#include <linux/userfaultfd.h>

#define PATIENCE_MS (running_in_guest() ? 150000 : 40000)
#define SHOWN_LINES 6
#define MAX_LINE 4096
/* Linux 6.7's, which older headers lack. */
#define FEATURE_WP_ASYNC (1 << 15)

static off_t skipped;

/* Reads the whole line at *@at into MAX_LINE bytes, and moves on. It needs no other memory. */
static bool read_line(int fd, off_t *at, char *line)
{
	ssize_t length = pread(fd, line, MAX_LINE, *at);
	char *end = length > 0 ? memchr(line, '\n', length) : NULL;

	if (!end)
		return false;
	*end = '\0';
	*at += end + 1 - line;
	return true;
}

static void show_last_lines(int fd)
{
	char line[MAX_LINE];
	int left = 0;

	for (off_t at = 0; read_line(fd, &at, line);)
		left++;
	for (off_t at = 0; read_line(fd, &at, line);)
		if (left-- <= SHOWN_LINES)
			dprintf(STDOUT_FILENO, "#   %.160s\n", line);
}

int scenario_run(void (*body)(void))
{
	int output = memfd_create("transcript", 0), pid, status;
	struct pollfd end = { .events = POLLIN };
	struct rlimit core;

	CHECK(!fcntl(output, F_SETFL, O_APPEND) && !getrlimit(RLIMIT_CORE, &core));
	pid = fork();
	CHECK(pid >= 0);
	if (!pid) {
		core.rlim_cur = 0;
		CHECK(!setrlimit(RLIMIT_CORE, &core) && !setpgid(0, 0));
		CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		CHECK(dup2(output, STDERR_FILENO) >= 0 && !close(output));
		body();
		_exit(0);
	}
	end.fd = syscall(SYS_pidfd_open, pid, 0);
	CHECK(end.fd >= 0);
	if (!TEMP_FAILURE_RETRY(poll(&end, 1, PATIENCE_MS)))
		dprintf(STDOUT_FILENO, "# the scenario hangs\n");
	/* Until it is reaped, the group's number cannot become another's. */
	kill(-pid, SIGKILL);
	status = reap(pid);
	if (status)
		show_last_lines(output);
	close(end.fd);
	close(output);
	return status;
}

bool running_on_kgc(void)
{
	return !dlsym(RTLD_DEFAULT, "GC_arrays");
}

bool running_in_guest(void)
{
	return getenv("KGC_GUEST");
}

bool machine_tracks_writes(void)
{
	struct uffdio_api api = { .api = UFFD_API, .features = FEATURE_WP_ASYNC };
	bool tracks;
	int fd;

	if (on_module())
		return true;
	fd = syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
	if (fd < 0)
		return false;
	tracks = !ioctl(fd, UFFDIO_API, &api);
	close(fd);
	return tracks;
}

void transcript_log_pauses(void)
{
	setenv("KGC_LOG", "stderr", 1);
	setenv("KGC_LOG_FORMAT", "text", 1);
	setenv("KGC_NURSERY", "128K", 1);
}

void transcript_skip(void)
{
	struct stat status;

	CHECK(!fstat(STDERR_FILENO, &status));
	skipped = status.st_size;
}

int transcript_count(const char *text)
{
	char line[MAX_LINE];
	int count = 0;

	for (off_t at = skipped; read_line(STDERR_FILENO, &at, line);)
		count += !!strstr(line, text);
	return count;
}

long transcript_least(const char *text)
{
	long least = LONG_MAX;
	char line[MAX_LINE];

	for (off_t at = skipped; read_line(STDERR_FILENO, &at, line);) {
		char *number = strstr(line, text);

		if (!number)
			continue;
		while (number > line && number[-1] != ' ')
			number--;
		if (strtol(number, NULL, 10) < least)
			least = strtol(number, NULL, 10);
	}
	return least;
}

sem_t *baton_new(void)
{
	sem_t *baton = shared(sizeof(*baton));

	CHECK(!sem_init(baton, 1, 0));
	return baton;
}

void await_sleep_of(pid_t tid)
{
	char path[64], text[512];

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	for (;; usleep(200)) {
		CHECK(read_file(path, text, sizeof(text)));
		if (strstr(text, ") S "))
			return;
	}
}
