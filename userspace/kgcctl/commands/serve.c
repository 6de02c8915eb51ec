// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The HTTP server of `metrics --listen`. Seeing every heap takes the right to trace every process,
 * so the process that faces the network gives up its capabilities, and can only ring for a page. A
 * reader keeps them, and has each page written by a child, which a failure or a hang ends alone.
 */

#include <errno.h>
#include <linux/capability.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Its struct event, which is not needed here, would clash with our enum. */
#define event libevent_event
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#undef event

#include "kgcctl/commands/commands.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "9747"
#define PATH "/metrics"
#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

#define MAX_HEADER_BYTES 8192
#define IDLE_SECONDS 30
#define PAGE_SECONDS 30

/* @page is a file in memory. A byte each way on @bell asks for it, and gives its enum status. */
struct server {
	void (*print)(void);
	int page;
	int bell;
	int readers_bell;
};

static void write_page(const void *data)
{
	const struct server *server = data;

	alarm(PAGE_SECONDS);
	if (ftruncate(server->page, 0) || lseek(server->page, 0, SEEK_SET) ||
	    dup2(server->page, STDOUT_FILENO) < 0)
		die(STATUS_FAILED, "cannot start a page: %s", strerror(errno));
	server->print();
}

static void answer_bell(const void *data)
{
	const struct server *server = data;
	char byte;

	close(server->bell);
	while (read(server->readers_bell, &byte, 1) == 1) {
		byte = (char)run_apart(write_page, server);
		if (write(server->readers_bell, &byte, 1) != 1)
			break;
	}
}

static void start_reader(struct server *server)
{
	int ends[2];

	server->page = memfd_create("kgc-metrics", MFD_CLOEXEC);
	if (server->page < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		die(STATUS_FAILED, "cannot start the reader: %s", strerror(errno));
	server->bell = ends[0];
	server->readers_bell = ends[1];
	if (start_apart(answer_bell, server) < 0)
		exit(STATUS_FAILED);
	close(server->readers_bell);
}

static bool fetch_page(const struct server *server, struct evbuffer *body)
{
	char status = 0;
	int length;

	if (write(server->bell, &status, 1) != 1 || read(server->bell, &status, 1) != 1)
		die(STATUS_FAILED, "the process that reads the heaps has ended");
	if (status || lseek(server->page, 0, SEEK_SET))
		return false;
	do
		length = evbuffer_read(body, server->page, -1);
	while (length > 0);
	return !length;
}

static void on_request(struct evhttp_request *request, void *server)
{
	if (!fetch_page(server, evhttp_request_get_output_buffer(request))) {
		evhttp_send_error(request, HTTP_INTERNAL, "The heaps could not be read");
		return;
	}
	/* libevent would send it. */
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(evhttp_request_get_output_buffer(request), SIZE_MAX);
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", CONTENT_TYPE);
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void accept_again(evutil_socket_t unused, short events, void *listener)
{
	evconnlistener_enable(listener);
}

/* Out of descriptors, the socket stays readable and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *unused)
{
	const struct timeval rest = { .tv_sec = 1 };

	say("cannot accept a connection: %s", strerror(errno));
	if (!event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, accept_again,
			     listener, &rest))
		evconnlistener_disable(listener);
}

/* HOST:PORT, or either alone. An IPv6 address needs brackets only before a port. */
static struct addrinfo *resolve(const char *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	char *copy = xasprintf("%s", address), *host = copy, *colon = strrchr(copy, ':');
	const char *port = DEFAULT_PORT;
	struct addrinfo *found;
	int error;

	if (*address && !address[strspn(address, "0123456789")]) {
		port = address;
		*host = '\0';
	} else if (colon && (colon == strchr(copy, ':') || colon[-1] == ']')) {
		port = colon + 1;
		*colon = '\0';
	}
	if (*host == '[' && host[strlen(host) - 1] == ']') {
		host[strlen(host) - 1] = '\0';
		host++;
	}
	parse_number("--listen: the port", port, 0, UINT16_MAX);
	error = getaddrinfo(*host ? host : DEFAULT_HOST, port, &hints, &found);
	if (error)
		die(STATUS_USAGE, "--listen: '%s': %s", host, gai_strerror(error));
	free(copy);
	return found;
}

static struct text address_text(const struct sockaddr *address, socklen_t length)
{
	char host[64] = "?", port[8] = "?";
	struct text text;

	getnameinfo(address, length, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(text.s, sizeof(text.s), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	return text;
}

static bool listen_on(struct event_base *base, struct evhttp *http, const struct addrinfo *address)
{
	struct evconnlistener *listener;
	struct sockaddr_storage bound;
	socklen_t length = sizeof(bound);

	listener = evconnlistener_new_bind(base, NULL, NULL, LEV_OPT_REUSEABLE, -1,
					   address->ai_addr, (int)address->ai_addrlen);
	if (!listener || !evhttp_bind_listener(http, listener) ||
	    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound, &length)) {
		const char *reason = strerror(errno);

		say("cannot listen on %s: %s",
		    address_text(address->ai_addr, address->ai_addrlen).s, reason);
		return false;
	}
	evconnlistener_set_error_cb(listener, on_accept_error);
	say("serving http://%s" PATH, address_text((struct sockaddr *)&bound, length).s);
	return true;
}

static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_capset, &header, none))
		die(STATUS_FAILED, "cannot give up capabilities: %s", strerror(errno));
}

void serve_metrics(const char *address, void (*print)(void))
{
	struct addrinfo *addresses = resolve(address);
	struct server server = { .print = print };
	struct event_base *base;
	bool listening = false;
	struct evhttp *http;

	signal(SIGPIPE, SIG_IGN);
	start_reader(&server);
	base = event_base_new();
	http = base ? evhttp_new(base) : NULL;
	if (!http || evhttp_set_cb(http, PATH, on_request, &server))
		die(STATUS_FAILED, "cannot start a server: %s", strerror(errno));
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_timeout(http, IDLE_SECONDS);

	for (const struct addrinfo *each = addresses; each; each = each->ai_next)
		listening |= listen_on(base, http, each);
	freeaddrinfo(addresses);
	if (!listening)
		exit(STATUS_FAILED);
	drop_capabilities();
	event_base_dispatch(base);
	die(STATUS_FAILED, "the server has stopped");
}
