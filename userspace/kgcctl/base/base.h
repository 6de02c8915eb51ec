/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What all of kgcctl uses: statuses, the command line, output, time and other processes. */
#ifndef KGCCTL_BASE_H
#define KGCCTL_BASE_H

#include <jansson.h>
#include <kgc/netlink.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define NS_PER_SECOND 1000000000ULL

/* Scripts rely on these; kgcctl(1) lists them. */
enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_NO_MODULE,
	STATUS_NO_HEAP,
	STATUS_DENIED,
	STATUS_TIMEOUT,
	STATUS_CORRUPT,
	STATUS_BUSY,
	STATUS_UNREACHABLE,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
};

/* A heap, by either or both; 0 is no constraint. */
struct target {
	uint32_t pid;
	uint32_t id;
};

/*
 * The command line. @operands is what follows the PID, and ends with NULL. A @count of UINT64_MAX and an
 * @interval_ns of 0 were not given.
 */
struct args {
	struct target target;
	char **operands;
	bool json;
	bool phases;
	bool attach;
	bool traceable;
	bool log;
	bool in_place;
	bool family;
	bool exit_on_oom;
	const char *output;
	const char *from;
	const char *since;
	const char *profile;
	const char *evidence;
	const char *backend;
	const char *listen;
	enum kgc_pause_kind kind;
	uint64_t count;
	uint64_t size;
	uint64_t timeout_ns;
	uint64_t interval_ns;
	uint64_t duration_ns;
	uint64_t past_ns;
};

/* output.c: Errors, and values in the forms that people read. */

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

PRINTF(1) void say(const char *format, ...);
PRINTF(2) _Noreturn void die(enum status status, const char *format, ...);

void *xcalloc(size_t count, size_t size);
/* Gives an array, which may be NULL, room for @count elements. */
void *xgrow(void *memory, size_t count, size_t size);
PRINTF(1) char *xasprintf(const char *format, ...);
bool ends_with(const char *text, const char *end);

/* Returned by value, so that several can be arguments of one printf(). */
struct text {
	char s[96];
};

struct text bytes_text(uint64_t bytes);
/* With commas. */
struct text count_text(uint64_t count);
/* With its sign. */
struct text growth_text(int64_t bytes);
struct text duration_text(uint64_t ns);
/* With whatever a terminal would act on spelt out. */
struct text escaped_text(const char *bytes);
/* The same for text of any length, for the caller to free. */
char *escaped_copy(const char *bytes);
/* The length of the UTF-8 character at @text, or 0 if there is none. */
size_t next_character(const char *text, wchar_t *character);

/* json.c: Making, reading and printing JSON values. */

/* Any bytes; those that are not UTF-8 become U+FFFD. */
json_t *json_text(const char *bytes);
json_t *json_u64(uint64_t value);
/* A string, because many readers keep only 53 bits of a number. */
json_t *json_address(uint64_t address);
/* These give 0, false and "" for a member that is missing. */
uint64_t number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
const char *string_of(const json_t *object, const char *key);
/* To a member that may be missing. The sum stops at the largest integer. */
void add_to(json_t *object, const char *key, uint64_t amount);
/* The same for a member and an amount that may be negative. */
void shift_by(json_t *object, const char *key, uint64_t amount);
/* The name of the process in @heap, escaped. */
struct text name_text(const json_t *heap);
/* Prints @prefix and the member, escaped, if there is such a string. */
void print_member(const char *prefix, const json_t *object, const char *key);
/* One line. */
void print_json(FILE *out, const json_t *value);
/* Reorders @array by a member of its elements, or of their member @within, largest first. Ties stay. */
void sort_descending(json_t *array, const char *within, const char *key);

/* sink.c: Streams whose first write error ends kgcctl, so that no caller has to look for one. */

/* Makes stdout one of them. */
void sink_adopt_stdout(void);
/* "-" is standard output. A new file is private, because these hold addresses. */
FILE *sink_open(const char *path);
/* Likewise, but a regular file appears or changes only in sink_close(). One at a time. */
FILE *sink_open_atomic(const char *path);
void sink_close(FILE *stream);

/* spool.c: Memory that grows with the heap lies in temporary files, which the kernel can page out. */

FILE *spool_open(void);
void spool_write(FILE *spool, const void *bytes, size_t size);
/* Closes it, and returns its bytes. */
void *spool_map(FILE *spool);
/* Zeroed. */
void *spool_array(size_t count, size_t size);
/* Takes what those two returned, or NULL. */
void spool_free(void *memory);

/* map.c: From numbers to numbers. It is empty when zeroed. */

struct map {
	void *tree;
};

/* The value is 0 at first, and stays in its place. */
uint32_t *map_at(struct map *map, uint64_t key);
void map_clear(struct map *map);

/* wait.c: Time, and waiting for something to happen. */

#define NO_DEADLINE UINT64_MAX

enum event {
	EVENT_MESSAGE,
	EVENT_END, /* of an answer, or the acknowledgement of a request that stays open */
	EVENT_OVERRUN,
	EVENT_DEADLINE,
	EVENT_INTERRUPTED,
};

uint64_t now_ns(void);
/* From now on SIGINT and SIGTERM give EVENT_INTERRUPTED. */
void catch_interrupts(void);
/* EVENT_MESSAGE once @fd can be read. With -1 it only waits. */
enum event wait_readable(int fd, uint64_t deadline_ns);
/* The end of a short wait between two looks at a process, unless @deadline_ns comes first. */
uint64_t next_look(uint64_t deadline_ns);

/* child.c: Work that may die(), or hang, without ending kgcctl. */

/* Returns the child's id, or -1 after a message. */
pid_t start_apart(void (*fn)(const void *data), const void *data);
enum status run_apart(void (*fn)(const void *data), const void *data);

/* process.c: Another process, through /proc. The kernel decides what of it we may see. */

/**
 * struct process - one program that a process runs; an exec ends it
 * @pid: in our namespace
 * @dir: the directory of one of its threads that has not exited, or -1
 * @memory: its memory, or -1
 * @error: why that could not be opened
 * @maps: its mappings, or NULL if it has none or is @hidden
 * @hidden: even those are not for us
 */
struct process {
	uint32_t pid;
	int dir;
	int memory;
	int error;
	char *maps;
	bool hidden;
};

/* A line of such a list. @path ends with the line. */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	bool executable;
	const char *path;
	int path_length;
};

/* The ids of all processes, ascending and ended by 0, for the caller to free. */
uint32_t *process_ids(void);
/* Whether /proc is mounted to leave out other users' processes. */
bool process_ids_are_censored(void);
/* 0 if it has none in our namespace, or has gone. */
uint32_t process_parent(uint32_t pid);
struct process *process_open(uint32_t pid);
void process_close(struct process *process);

/* All or nothing. They fail once the program has ended. */
bool process_read(const struct process *process, uint64_t address, void *to, size_t size);
bool process_write(const struct process *process, uint64_t address, const void *from, size_t size);

/* Its "pid", "uid" and "comm", added to @object. */
void process_identify(const struct process *process, json_t *object);
/* Its systemd service, without the suffix, for the caller to free; or NULL. */
char *process_unit(const struct process *process);
/* What it has in memory or in swap. */
uint64_t process_used_bytes(const struct process *process);
/* Its effective user, and its id in its own namespace. */
uint32_t process_uid(const struct process *process);
uint32_t process_own_pid(const struct process *process);
/* How many seccomp filters it is under. */
unsigned long process_filters(const struct process *process);
/* For the caller to free, or NULL. */
char *process_thread_name(const struct process *process, uint32_t tid);
/* The CPU time of its living threads that have this name. */
uint64_t process_cpu_ns(const struct process *process, const char *thread_name);

/* Reads the line at *@maps and moves on, or returns false at the end. */
bool next_mapping(const char **maps, struct mapping *mapping);
/* What to do if Yama keeps this user from tracing its own processes; otherwise NULL. */
const char *yama_remedy(void);

#endif
