// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

#define CGROUP "/sys/fs/cgroup/kgc-selftest"

bool cgroup_create(void)
{
	return write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory +cpu") &&
	       !mkdir(CGROUP, 0755);
}

bool cgroup_write(const char *file, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CGROUP "/%s", file);
	return write_file(path, text);
}

long cgroup_read(const char *file, const char *key)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CGROUP "/%s", file);
	return read_number(path, key);
}

bool cgroup_enter(void)
{
	return cgroup_write("cgroup.procs", "0");
}

void cgroup_remove(void)
{
	cgroup_write("cgroup.kill", "1");
	CHECK(EVENTUALLY(!rmdir(CGROUP) || errno == ENOENT));
}
