# SPDX-License-Identifier: GPL-2.0 OR MIT
"""What each row of the table runs."""

from dataclasses import dataclass, field

from .places import PROGRAMS, WORKLOADS

COLLECTORS = ("kgc", "libgc", "incremental")
PEERS = COLLECTORS + ("limit",)
REAL = sorted(script.stem for script in WORKLOADS.glob("*.sh"))
GROUPS = {
    "synthetic": ["cache", "turnover", "trees-1", "trees-2", "full", "start-up"],
    "real": REAL,
    "costs": ["growth", "workers", "syscalls", "fork"],
}
ROWS = [row for rows in GROUPS.values() for row in rows]
GROUPS["trees"] = ["trees-1", "trees-2"]
GROWTH = 10
TIGHT_PERCENT = 80


@dataclass
class Job:
    """A command, and the peers that take turns at it."""

    row: str
    command: list
    peers: tuple = COLLECTORS
    variant: str = ""
    output: str = "json"  # or "expected", or "none"
    environment: dict = field(default_factory=dict)
    workers: int = 0
    launches: int = 1
    log_pauses: bool = False
    count_syscalls: bool = False


def program(name, *arguments):
    return [str(PROGRAMS / name), *map(str, arguments)]


def jobs_of(row, place):
    kgc = ("kgc",)
    match row:
        case "cache" | "turnover":
            requests = getattr(place, f"{row}_requests")
            return [Job(row, program(row, place.cache_mib, requests), PEERS)]
        case "trees-1" | "trees-2":
            return [Job(row, program("trees", place.trees_mib, row[-1],
                                     place.trees_mib_per_height))]
        case "full":
            return [Job(row, program("full", place.full_mib, place.full_collections))]
        case "start-up":
            return [Job(row, program(row), output="none", launches=15 if place.emulated else 101)]
        case "growth":
            # An adaptive nursery would give the larger heap more writes between its pauses.
            return [Job(row, program("steady", mib), kgc, variant, log_pauses=True,
                        environment={"KGC_NURSERY": "4m"})
                    for variant, mib in (("small", place.old_mib),
                                         ("large", place.old_mib * GROWTH))]
        case "workers":
            return [Job(row, program("full", place.workers_mib, place.full_collections), kgc,
                        str(workers), workers=workers) for workers in (1, 2)]
        case "syscalls":
            return [Job(row, program("cache", place.old_mib, requests), kgc, variant,
                        count_syscalls=True)
                    for variant, requests in (("idle", 0), ("busy", place.cache_requests // 4))]
        case "fork":
            sizes = {"small": [place.fork_mib], "large": [place.large_fork_mib]}
            if place.backend == "kernel":
                sizes["tight"] = [place.fork_mib, TIGHT_PERCENT]
            return [Job(row, program("forks", *size), ("kgc", "libgc"), variant)
                    for variant, size in sizes.items()]
    return [Job(row, [str(WORKLOADS / f"{row}.sh")], output="expected")]


def default_repetitions(row, peer, place):
    """Spends the time on the comparisons that have targets."""
    slow_if_emulated = row in REAL or row == "full"
    if peer == "incremental":
        return 0 if place.emulated and slow_if_emulated else 1
    if row in GROUPS["costs"] or (place.emulated and row == "full"):
        return 1
    return place.repetitions
