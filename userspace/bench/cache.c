// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A large table that changes slowly, under a stream of short-lived objects. */
#include "lib/server.h"

int main(int argc, char **argv)
{
	return server_main(argc, argv, 16, 2000000);
}
