// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs the scripts that are named, or else those of scripts/, which check their own results. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lisp.h"

#define USAGE "usage: kgc-example [--moving] [SCRIPT...]\n"

extern const char built_in_scripts[] __attribute__((visibility("hidden")));
__asm__(".pushsection .rodata\n"
	"built_in_scripts:\n"
	".incbin \"userspace/examples/scripts/closures.lisp\"\n"
	".incbin \"userspace/examples/scripts/tables.lisp\"\n"
	".incbin \"userspace/examples/scripts/weak.lisp\"\n"
	".byte 0\n"
	".popsection");

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("kgc-example: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	memory_explain();
	exit(1);
}

static void run_file(const char *path)
{
	FILE *file = fopen(path, "r");
	char *text = NULL;
	size_t room = 0;

	if (file && getdelim(&text, &room, '\0', file) > 0)
		run(text);
	else if (!file || !feof(file))
		die("cannot read %s: %s", path, strerror(errno));
	free(text);
	fclose(file);
}

int main(int argc, char **argv)
{
	bool moving = argc > 1 && !strcmp(argv[1], "--moving");
	bool help = argc == 2 && !strcmp(argv[1], "--help");

	for (int i = 1 + moving; i < argc; i++) {
		if (argv[i][0] == '-') {
			fputs(USAGE, help ? stdout : stderr);
			return help ? 0 : 2;
		}
	}
	memory_start(moving);
	if (argc == 1 + moving)
		run(built_in_scripts);
	for (int i = 1 + moving; i < argc; i++)
		run_file(argv[i]);
	memory_finish();
	return 0;
}
