# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Where the table can be measured, and the sizes that go with each place."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("KGC_BUILD", "build")
PROGRAMS = BUILD / "bench"
WORKLOADS = ROOT / "selftests/libgc/workloads"
APPLICATIONS = ROOT / "userspace/bench/applications"


@dataclass(frozen=True)
class Place:
    name: str
    title: str
    backend: str
    emulated: bool
    stall_us: int
    timeout_s: int

    cache_mib: int
    cache_requests: int
    turnover_requests: int
    http_entries: int
    trees_mib: int
    trees_mib_per_height: int
    full_mib: int
    full_collections: int
    workers_mib: int
    old_mib: int
    vast_mib: int
    fork_mib: int
    large_fork_mib: int

    def shrunk(self, divisor):
        sizes = ("cache_mib", "cache_requests", "turnover_requests", "trees_mib",
                 "trees_mib_per_height", "full_mib", "workers_mib", "old_mib", "fork_mib",
                 "large_fork_mib", "vast_mib", "http_entries")
        return replace(self, **{size: max(getattr(self, size) // divisor, 1) for size in sizes})


NATIVE = Place(
    name="native", title="Native, `user` back end", backend="user", emulated=False,
    stall_us=100, timeout_s=120,
    cache_mib=256, cache_requests=2_000_000, turnover_requests=1_200_000, http_entries=600_000,
    trees_mib=16, trees_mib_per_height=256, full_mib=256, full_collections=3,
    workers_mib=256, old_mib=64, vast_mib=4096, fork_mib=100, large_fork_mib=1024)

MODULE = replace(NATIVE, name="module", title="Native, with the module", backend="kernel",
                 vast_mib=1280)

GUEST = replace(
    MODULE, name="guest", title="Emulated, with the module", emulated=True,
    stall_us=1000, timeout_s=400,
    cache_mib=64, cache_requests=250_000, turnover_requests=160_000,
    trees_mib=4, trees_mib_per_height=32, workers_mib=64)

PLACES = {place.name: place for place in (NATIVE, GUEST, MODULE)}
