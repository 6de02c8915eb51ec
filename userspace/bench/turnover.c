// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The cache with every request replacing an entry, so that old objects keep dying. */
#include "lib/server.h"

int main(int argc, char **argv)
{
	return server_main(argc, argv, 1, 1200000);
}
