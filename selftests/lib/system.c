// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <time.h>

#include "system.h"

void baton_take(sem_t *baton)
{
	CHECK(!TEMP_FAILURE_RETRY(sem_wait(baton)));
}

void *return_null(void *unused)
{
	return NULL;
}

void finalize_nothing(void *object, void *data)
{
}

bool is_filled(const void *bytes, size_t size, char value)
{
	return !size || (*(const char *)bytes == value && !memcmp(bytes, bytes + 1, size - 1));
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

long env_or(const char *name, long otherwise)
{
	const char *value = getenv(name);

	return value ? (long)strtoul(value, NULL, 0) : otherwise;
}

/* SplitMix64, for which any seed is a good one. */
uint64_t next_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

pid_t spawn(void)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

pid_t bare_clone(void)
{
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static int wait_for(pid_t child)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int reap(pid_t child)
{
	return child < 0 ? -1 : wait_for(child);
}

int reap_any(void)
{
	return wait_for(-1);
}

bool kill_and_reap(pid_t child)
{
	return !kill(child, SIGKILL) && reap(child) == 128 + SIGKILL;
}

bool become(uid_t uid)
{
	return !setresuid(uid, uid, uid) && !prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void *map(size_t size, int sharing)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

void *anonymous(size_t size)
{
	return map(size, MAP_PRIVATE);
}

void *shared(size_t size)
{
	return map(size, MAP_SHARED);
}

bool touch_raises(char *address, bool write, int signal)
{
	pid_t child = spawn();

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		if (write)
			__atomic_store_n(address, 1, __ATOMIC_RELAXED);
		_exit(__atomic_load_n(address, __ATOMIC_RELAXED) & 1);
	}
	return reap(child) == 128 + signal;
}

bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool written;

	if (fd < 0)
		return false;
	written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
	close(fd);
	return written;
}

bool read_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t length;

	if (fd < 0)
		return false;
	length = read(fd, text, size - 1);
	close(fd);
	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

long read_number(const char *path, const char *key)
{
	char text[4096];
	const char *found = read_file(path, text, sizeof(text)) ? strstr(text, key) : NULL;

	return found ? strtol(found + strlen(key), NULL, 10) : -1;
}

long task_number(pid_t task, const char *file, const char *key)
{
	char path[64];

	if (task)
		snprintf(path, sizeof(path), "/proc/%d/%s", task, file);
	else
		snprintf(path, sizeof(path), "/proc/self/%s", file);
	return read_number(path, key);
}

long resident_bytes(pid_t task)
{
	return task_number(task, "status", "VmRSS:") * (long)KIB;
}

/* Adds up the numbers that follow @key; without a key, counts the lines. */
static long sum_lines(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	char line[PATH_MAX];
	long sum = 0;

	CHECK(file);
	while (fgets(line, sizeof(line), file)) {
		const char *found = key ? strstr(line, key) : NULL;

		sum += found ? strtol(found + strlen(key), NULL, 10) : !key;
	}
	fclose(file);
	return sum;
}

long count_mappings(void)
{
	return sum_lines("/proc/self/maps", NULL);
}

long free_memory(void)
{
	return (sum_lines("/proc/zoneinfo", "pages free") + sum_lines("/proc/zoneinfo", "count:")) *
	       getpagesize();
}

long count_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

int find_kthreads(pid_t owner, pid_t *kthreads, int max)
{
	char path[PATH_MAX], name[64], prefix[32];
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	int found = 0;

	CHECK(proc);
	snprintf(prefix, sizeof(prefix), "kgc/%d:", owner);
	while ((entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		snprintf(path, sizeof(path), "/proc/%d/comm", pid);
		if (!pid || !read_file(path, name, sizeof(name)) ||
		    strncmp(name, prefix, strlen(prefix)) != 0)
			continue;
		if (found < max)
			kthreads[found] = pid;
		found++;
	}
	closedir(proc);
	return found;
}

long cpu_ticks(pid_t task)
{
	char path[64], text[1024], *field;
	long user;

	snprintf(path, sizeof(path), "/proc/%d/stat", task);
	CHECK(read_file(path, text, sizeof(text)));
	/* The name is field 2; utime and stime are fields 14 and 15. */
	field = strrchr(text, ')');
	for (int i = 2; i < 14; i++)
		field = strchr(field + 1, ' ');
	user = strtol(field, &field, 10);
	return user + strtol(field, NULL, 10);
}
