/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The commands, and reading their command lines. */
#ifndef KGCCTL_COMMANDS_H
#define KGCCTL_COMMANDS_H

#include "kgcctl/formats/formats.h"

struct command {
	const char *name;
	enum status (*run)(const struct args *args);
	const char *options; /* letters of the table in args.c */
	enum {
		PID_NONE,
		PID_OPTIONAL,
		PID_REQUIRED
	} pid;
	int min_operands;
	int max_operands;
	const char *synopsis;
	const char *summary;
	const char *example;
};

void args_parse(const struct command *command, int argc, char **argv, struct args *args);
/* These exit with a message that starts with @what. */
uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max);
uint64_t parse_duration(const char *what, const char *text, uint64_t default_unit_ns);

enum status cmd_collect(const struct args *args);
enum status cmd_doctor(const struct args *args);
enum status cmd_dump(const struct args *args);
enum status cmd_get(const struct args *args);
enum status cmd_histogram(const struct args *args);
enum status cmd_list(const struct args *args);
enum status cmd_metrics(const struct args *args);
enum status cmd_profile(const struct args *args);
enum status cmd_retainers(const struct args *args);
enum status cmd_run(const struct args *args);
enum status cmd_set(const struct args *args);
enum status cmd_stat(const struct args *args);
enum status cmd_top(const struct args *args);
enum status cmd_trace(const struct args *args);
enum status cmd_verify(const struct args *args);
enum status cmd_watch(const struct args *args);
enum status cmd_why(const struct args *args);

/* Where our libgc.so.1 belongs, whether or not it is there. */
char *private_library_dir(void);

/* serve.c: Answers each request for /metrics at @address with what @print writes to stdout. */
_Noreturn void serve_metrics(const char *address, void (*print)(void));

/* watch.c: Pauses as they happen. */

/**
 * struct watcher - what to do with a subscription
 * @timeline: ask for each worker's spans
 * @started: called once it has begun, before the other two
 * @pause: called for each pause, and for each other stop
 * @dropped: called when some were lost
 */
struct watcher {
	bool timeline;
	void (*started)(const struct args *args);
	void (*pause)(const struct args *args, const json_t *event);
	void (*dropped)(const struct args *args);
};

/* Returns at --count, at --duration, on an interrupt, or when the heap has gone. */
void watch_pauses(const struct args *args, const struct watcher *watcher);

/* The whole stop, or the pause if the program did not time that. */
uint64_t stopped_ns(const json_t *event);
void print_pause_heading(void);
void print_pause(const json_t *event, bool phases);

#endif
