// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * usage: cxx [endless|exit|fork]
 * A server that never forgets a session. It serves a batch of requests at its start and after each
 * SIGUSR1; or without end; or one batch, and exits or forks.
 */
#include <csignal>
#include <cstdio>
#include <cstring>
#include <gc/gc.h>
#include <gc/gc_allocator.h>
#include <new>
#include <unistd.h>
#include <vector>

namespace shop
{
struct Session {
	char user[232];

	virtual void expire()
	{
	}
};

std::vector<Session *, gc_allocator<Session *>> sessions;
char *volatile last_page;

[[gnu::noinline]] void remember_session(int number)
{
	void *memory = GC_MALLOC(sizeof(Session));

	if (!memory) {
		std::puts("out of memory");
		std::fflush(stdout);
		_exit(3);
	}
	auto *session = new (memory) Session;

	std::snprintf(session->user, sizeof(session->user), "%d", number);
	sessions.push_back(session);
}

[[gnu::noinline]] void render_page()
{
	last_page = static_cast<char *>(GC_MALLOC_ATOMIC(500));
}
} // namespace shop

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	sigset_t signals;
	int signal;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, nullptr);
	GC_INIT();
	shop::sessions.reserve(1 << 17);
	for (;;) {
		for (int number = 0; number < 40000; number++) {
			shop::remember_session(number);
			shop::render_page();
		}
		if (!std::strcmp(mode, "exit"))
			return 0;
		if (!std::strcmp(mode, "endless"))
			continue;
		if (!std::strcmp(mode, "fork") && fork())
			return pause();
		std::printf("pid=%d\n", getpid());
		std::fflush(stdout);
		sigwait(&signals, &signal);
	}
}
