/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGCCTL_SUBJECT_H
#define KGCCTL_SUBJECT_H

#include <kgc.h>

#include "kernel/lib/client.h"

extern struct kgc_heap *heap;
extern struct kgc_thread *thread;

void ready(void);
/* Prints NAME=OBJECT, and returns the object. */
void *named(const char *name, void *object);
/* Four precise words. */
void **new_node(void);
/* Returns false if scenes.c has no such @mode. */
bool play_scene(const char *mode, const char *argument);
/* Likewise for service.c. */
bool play_service(const char *mode);
/* Answers each request for a walk falsely. */
_Noreturn void lie(struct heap bare, const char *how);

#endif
