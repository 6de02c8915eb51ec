// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

static void *donate(void *data)
{
	struct kgc_ioc_plain arg = { .size = sizeof(arg) };
	struct donor *donor = data;

	donor->result = call(donor->fd, KGC_IOC_DONATE, &arg);
	return NULL;
}

void donor_start(struct donor *donor, const struct heap *heap)
{
	donor->fd = heap->fd;
	CHECK(!pthread_create(&donor->thread, NULL, donate, donor));
}

int donor_dismiss(struct donor *donor)
{
	struct kgc_ioc_plain arg = { .size = sizeof(arg), .flags = KGC_DONATE_DISMISS };

	/* A dismissal misses a thread that has not arrived yet. */
	CHECK(EVENTUALLY(!call(donor->fd, KGC_IOC_DONATE, &arg) &&
			 !pthread_tryjoin_np(donor->thread, NULL)));
	return donor->result;
}
