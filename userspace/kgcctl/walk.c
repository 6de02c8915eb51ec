// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Receives a walk. The program is stopped meanwhile, so the records are only spooled. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "channel.h"
#include "json.h"
#include "output.h"
#include "walk.h"

#define SPOOL "a temporary file"
#define RECORD_SIZE sizeof(struct kgc_walk_record)
/* What one message costs the socket's buffer, with the kernel's overhead. */
#define CREDIT_BYTES (36 << 10)
#define PROGRESS_NS (NS_PER_SECOND / 10)
/* Roots and the edges of callback objects lie outside the heap, so its size does not bound them. */
#define OUTSIDE_RECORDS (1 << 22)

void show_progress(const char *stage, uint64_t done, uint64_t total)
{
	static uint64_t next_ns;

	if (stage && now_ns() < next_ns)
		return;
	next_ns = stage ? now_ns() + PROGRESS_NS : 0;
	if (!isatty(STDERR_FILENO))
		return;

	fputs("\r\033[K", stderr);
	if (stage && total)
		fprintf(stderr, "%s: %" PRIu64 "%%\r", stage, 100 * done / total);
	else if (stage)
		fprintf(stderr, "%s: %" PRIu64 "\r", stage, done);
}

static FILE *spool_open(void)
{
	const char *dir = getenv("TMPDIR") ?: "/var/tmp";
	char *path = xasprintf("%s/kgcctl.XXXXXX", dir);
	int fd = mkstemp(path);
	FILE *spool = fd < 0 ? NULL : fdopen(fd, "w+");

	if (!spool)
		die(STATUS_FAILED, "cannot create %s in %s: %s", SPOOL, dir, strerror(errno));
	unlink(path);
	free(path);
	return spool;
}

static _Noreturn void spool_fail(void)
{
	die(STATUS_FAILED, "cannot write %s: %s", SPOOL, strerror(errno));
}

static void grant(struct channel *channel, uint32_t credits)
{
	struct nl_msg *request = channel_request(channel, KGC_CMD_CREDIT, 0);

	nla_put_u32(request, KGC_A_CREDITS, credits);
	channel_send(channel, request);
}

static uint32_t window(const struct channel *channel)
{
	socklen_t length = sizeof(int);
	int bytes = 0, credits;

	getsockopt(nl_socket_get_fd(channel->socket), SOL_SOCKET, SO_RCVBUF, &bytes, &length);
	credits = bytes / CREDIT_BYTES - 1;
	return credits < 1 ? 1 : credits > KGC_MAX_CREDITS ? KGC_MAX_CREDITS : credits;
}

/* Without a limit, a program could fill the administrator's disk. */
static void check_length(const struct args *args, uint64_t nr_records, uint64_t *limit)
{
	json_t *heap;

	if (nr_records <= *limit)
		return;

	/* At most an edge for each word, and an object for every two. */
	heap = fetch_heap(args->target);
	*limit = OUTSIDE_RECORDS + number_of(json_object_get(heap, "stats"), "committed_bytes") / 4;
	json_decref(heap);
	if (nr_records > *limit)
		die(STATUS_FAILED, "process %u sent more records than its heap can account for",
		    args->target.pid);
}

static void check_end(const struct args *args, struct nlmsghdr *message)
{
	json_t *outcome = decode_message(message);
	int error = number_of(outcome, "error");

	json_decref(outcome);
	if (error == ESRCH)
		die(STATUS_NO_HEAP, "the heap of process %u went during the walk",
		    args->target.pid);
	if (error == ETIMEDOUT)
		die(STATUS_TIMEOUT, "process %u gave up the walk because kgcctl fell behind",
		    args->target.pid);
	if (error)
		die(STATUS_FAILED, "process %u could not finish the walk: %s", args->target.pid,
		    strerror(error));
}

static uint64_t spool_records(struct channel *channel, const struct args *args, FILE *spool)
{
	uint64_t nr_records = 0, limit = OUTSIDE_RECORDS;

	for (;;) {
		struct nlmsghdr *message;
		enum event event = channel_next(channel, now_ns() + args->timeout_ns, &message);
		struct nlattr *records;
		size_t count;

		if (event == EVENT_DEADLINE)
			die_unanswered(args);
		if (event != EVENT_MESSAGE)
			die(STATUS_FAILED, "part of the walk was lost for want of memory");

		records = nlmsg_find_attr(message, GENL_HDRLEN, KGC_A_RECORDS);
		if (!records) {
			show_progress(NULL, 0, 0);
			check_end(args, message);
			return nr_records;
		}
		grant(channel, 1);

		count = nla_len(records) / RECORD_SIZE;
		nr_records += count;
		check_length(args, nr_records, &limit);
		if (fwrite(nla_data(records), RECORD_SIZE, count, spool) != count)
			spool_fail();
		show_progress("objects and pointers received", nr_records, 0);
	}
}

void walk_heap(const struct args *args, struct graph *graph)
{
	FILE *spool = spool_open();
	struct channel channel;

	channel_open(&channel, args->target);
	channel_send(&channel, channel_request(&channel, KGC_CMD_WALK, 0));
	grant(&channel, window(&channel));
	*graph = (struct graph){ .nr_records = spool_records(&channel, args, spool) };
	channel_close(&channel);
	if (fflush(spool))
		spool_fail();

	if (graph->nr_records)
		graph->records = mmap(NULL, graph->nr_records * RECORD_SIZE, PROT_READ, MAP_SHARED,
				      fileno(spool), 0);
	if (graph->records == MAP_FAILED)
		die(STATUS_FAILED, "cannot map %s: %s", SPOOL, strerror(errno));
	fclose(spool);
	graph_index(graph);
}
