/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_MUTEX_H
#define KGC_SHIM_MUTEX_H

#include <pthread.h>

struct mutex {
	pthread_mutex_t mutex;
};

#define mutex_init(lock) pthread_mutex_init(&(lock)->mutex, NULL)
#define mutex_destroy(lock) pthread_mutex_destroy(&(lock)->mutex)
#define mutex_lock(lock) pthread_mutex_lock(&(lock)->mutex)
#define mutex_trylock(lock) (!pthread_mutex_trylock(&(lock)->mutex))
#define mutex_unlock(lock) pthread_mutex_unlock(&(lock)->mutex)
#define lockdep_assert_held(lock) ((void)(lock))

#endif
