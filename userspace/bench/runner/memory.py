# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Peak memory by cgroup, which unlike the resident set includes what the module allocates."""

import contextlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")


def enable_accounting():
    (CGROUPS / "cgroup.subtree_control").write_text("+memory")


@contextlib.contextmanager
def cgroup():
    """Yields a new cgroup's directory, or None if there can be none that records its peak."""
    try:
        path = Path(tempfile.mkdtemp(prefix="kgc-bench.", dir=CGROUPS))
    except OSError:
        yield None
        return
    try:
        yield path if (path / "memory.peak").exists() else None
    finally:
        # The processes of a run that was stopped may still be exiting.
        with contextlib.suppress(OSError):
            path.rmdir()


def peak_bytes(path):
    """Leaves out the caches that warm() missed, which only the first peer to run would pay for."""
    stat = dict(line.split() for line in (path / "memory.stat").read_text().splitlines())
    caches = int(stat["file"]) - int(stat["shmem"]) + int(stat["slab_reclaimable"])
    return int((path / "memory.peak").read_text()) - caches


def files_read_by(command):
    with tempfile.NamedTemporaryFile("r") as trace:
        subprocess.run(["strace", "-fqz", "--seccomp-bpf", "-e", "trace=openat,execve",
                        "-o", trace.name, *command],
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=False)
        return set(re.findall(r'\((?:AT_FDCWD, )?"(/(?!dev/|proc/|sys/)[^"]*)"', trace.read()))


def warm(paths):
    """Reads files into the page cache, at no peer's expense in time or memory."""
    for path in filter(os.path.isfile, paths):
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
            while file.read(1 << 20):
                pass
