# SPDX-License-Identifier: GPL-2.0 OR MIT
"""What each row of the table runs."""

from dataclasses import dataclass, field
from pathlib import Path

from .places import APPLICATIONS, BUILD, PROGRAMS, ROOT, WORKLOADS

COLLECTORS = ("kgc", "libgc", "incremental")
PEERS = COLLECTORS + ("limit",)
SCRIPTS = {script.stem: script for folder in (WORKLOADS, APPLICATIONS)
           for script in folder.glob("*.sh")}
REAL = sorted(SCRIPTS)
SHAPES = ["finalizers", "roots", "large-objects", "free-buffers", "free-sizes", "mark-procedure",
          "descriptors", "list", "queue", "graph", "vectors", "strings", "threads"]
GROUPS = {
    "synthetic": ["cache", "turnover", "trees-1", "trees-2", "full", "start-up"],
    "native-api": ["lisp"],
    "real": REAL,
    "shapes": SHAPES,
    "costs": ["growth", "beside", "workers", "syscalls", "fork", "profile"],
}
ROWS = [row for rows in GROUPS.values() for row in rows]
GROUPS["trees"] = ["trees-1", "trees-2"]
GROWTH = 10
TIGHT_PERCENT = 80
ENTRIES, SLEEPERS = 1_000_000, 500
HOLD_THREADS = "/sys/module/kgc/parameters/hold_threads"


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
    one_cpu: bool = False

    def expected(self):
        return Path(self.command[0]).with_suffix(".expected").read_text()


def program(name, *arguments):
    return [str(PROGRAMS / name), *map(str, arguments)]


def runs_at(row, place):
    """Emulation would take hours over the rest."""
    return not place.emulated or not (
        row in SHAPES + ["lisp"] or APPLICATIONS / f"{row}.sh" in SCRIPTS.values())


def beside_jobs(place):
    mib = place.old_mib
    commands = {"nothing": program("beside", mib), "vast": program("beside", place.vast_mib),
                "frees": program("beside", mib, ENTRIES), "entries": program("beside", mib, ENTRIES, 1),
                "sleepers": program("beside", mib, 0, 0, SLEEPERS)}
    if place.emulated:
        commands["signalled"] = [
            "/bin/sh", "-ec", f'trap "echo Y >{HOLD_THREADS}" EXIT; echo N >{HOLD_THREADS}; "$@"', "sh",
            *commands["sleepers"]]
    return [Job("beside", command, ("kgc",), variant, log_pauses=True,
                environment={"KGC_NURSERY": "4m"}) for variant, command in commands.items()]


def jobs_of(row, place):
    kgc, both = ("kgc",), ("kgc", "libgc")
    if row in SHAPES:
        return [Job(row, program("shapes", row, scale), both, str(scale)) for scale in (1, GROWTH)]
    match row:
        case "cache" | "turnover":
            command = program(row, place.cache_mib, getattr(place, f"{row}_requests"))
            brisk = Job(row, command, kgc, "brisk", environment={"KGC_PAUSE_GOAL": "1ms"})
            return [Job(row, command, PEERS)] + [brisk] * (row == "cache")
        case "lisp":
            script = str(ROOT / "userspace/bench/lisp/sessions.lisp")
            return [Job(row, [str(BUILD / "bin/kgc-example"), script], kgc, output="none"),
                    Job(row, program("lisp-on-libgc", script), ("libgc",), output="none")]
        case "beside":
            return beside_jobs(place)
        case "profile":
            command = program("cache", place.old_mib, place.cache_requests // 2)
            return [Job(row, command, kgc, variant, environment=environment)
                    for variant, environment in (("off", {}), ("on", {"KGC_PROFILE": "on"}))]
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
            return [Job(row, program("forks", *size), both, variant)
                    for variant, size in sizes.items()]
    command = [str(SCRIPTS[row])]
    confined = Job(row, command, both, "one-cpu", "expected", one_cpu=True)
    return [Job(row, command, output="expected")] + [confined] * (not place.emulated)


def default_repetitions(job, peer, place):
    """Spends the time on the comparisons that have the closest targets."""
    row = job.row
    slow_if_emulated = row in REAL or row == "full"
    if peer == "incremental":
        return 0 if place.emulated and slow_if_emulated else 1
    if job.one_cpu or (place.emulated and row == "full"):
        return 1
    return 1 if row in GROUPS["costs"] and row != "profile" else place.repetitions
