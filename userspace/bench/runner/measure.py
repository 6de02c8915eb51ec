# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Runs a row's peers in rounds, and turns each run into a checked sample."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from . import memory
from .figures import sample_of
from .places import BUILD, PROGRAMS
from .rows import Row, program

PEERS = ("baseline", "control", "incremental", "limit")


class Failure(Exception):
    pass


def with_setting(run, name, value):
    return replace(run, environment=run.environment | {name: value})


def arms_of(row, place, peers, rivals):
    """For kgc and each peer that this row has, what it runs and on which build."""
    known = {"baseline": row.baseline, "control": row.baseline}
    if row.baseline_name == "libgc":
        known["incremental"] = with_setting(row.baseline, "GC_ENABLE_INCREMENTAL", "1")
    if row.name in ("cache", "turnover"):
        known["limit"] = with_setting(row.baseline, "BENCH_LIMIT", "1")
    if not peers and not rivals:
        peers = ["baseline", "control"] if row.group == "real" and not place.emulated else ["baseline"]
    arms = {"kgc": (row.run, BUILD)}
    arms |= {peer: (known[peer], BUILD) for peer in peers or () if peer in known}
    for rival in rivals:
        name, is_setting, value = rival.partition("=")
        arms[rival] = (with_setting(row.run, name, value), BUILD) if is_setting else \
            (row.run, Path(rival))
    return arms


def system_libgc():
    listing = subprocess.run(["ldd", PROGRAMS / "start-up"], env={"PATH": os.environ["PATH"]},
                             capture_output=True, text=True, check=True).stdout
    return Path(listing.split("libgc.so.1 => ")[1].split()[0])


def describe_exit(status, stderr):
    if status - 128 in signal.valid_signals():
        return f"crashed ({signal.strsignal(status - 128)})"
    print(stderr[-1000:], end="", file=sys.stderr)
    return f"failed (status {status})"


class Bench:
    def __init__(self, place, scratch):
        self.place, self.scratch, self.folders = place, Path(scratch), {}
        self.system_libgc = system_libgc()

    def folder_with(self, library):
        """Every libgc.so.1 is found the same way, so that none pays more for the loader's search."""
        if library not in self.folders:
            folder = self.folders[library] = self.scratch / str(len(self.folders))
            folder.mkdir()
            (folder / "libgc.so.1").symlink_to(library)
            memory.warm([library])
        return str(self.folders[library])

    def launch(self, row, run, build, cgroup):
        command = [word.replace("{build}", str(build)) for word in run.command]
        variables = dict(
            os.environ, KGC_BACKEND=self.place.backend, BENCH_CGROUP=str(cgroup or ""),
            BENCH_STALL_US=str(self.place.stall_us), LD_LIBRARY_PATH=self.folder_with(
                build / "lib/kgc/libgc.so.1" if run.on_kgc else self.system_libgc))
        variables |= {name: value.replace("{build}", str(build))
                      for name, value in run.environment.items()}
        if row.log_pauses:
            (self.scratch / "pauses").write_text("")
            variables.update(KGC_LOG=str(self.scratch / "pauses"), KGC_LOG_FORMAT="json")
        if row.count_syscalls:
            # The programs read the clock themselves, which is a system call on some machines.
            command = ["strace", "-fqc", "-U", "calls", "-e", "trace=!clock_gettime",
                       "-o", self.scratch / "syscalls", *command]
        with subprocess.Popen(
                [PROGRAMS / "launch", self.scratch / "runs",
                 cgroup / "cgroup.procs" if cgroup else "", str(row.launches), *command],
                env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=subprocess.PIPE, errors="replace", start_new_session=True) as process:
            try:
                stdout, stderr = process.communicate(timeout=self.place.timeout_s)
            except subprocess.TimeoutExpired:
                raise Failure(f"stopped at {self.place.timeout_s} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            raise Failure(describe_exit(process.returncode, stderr))
        return stdout

    def lines(self, name):
        return (self.scratch / name).read_text().splitlines()

    def observe(self, row, run, build):
        by_cgroup = self.place.backend == "kernel"
        with memory.cgroup() if by_cgroup else contextlib.nullcontext() as cgroup:
            stdout = self.launch(row, run, build, cgroup)
            seen = {"peak_bytes": memory.peak_bytes(cgroup)} if cgroup else {}

        launches = (map(int, line.split()) for line in self.lines("runs"))
        seen["wall_ns"], seen["cpu_ns"], resident_kib = zip(*launches)
        if not by_cgroup:
            seen["peak_bytes"] = max(resident_kib) * 1024
        if row.output == "json":
            seen.update(json.loads(stdout))
        elif row.output and stdout != row.output.read_text():
            raise Failure("wrong output")
        if seen.get("stalls_ns") == []:
            # All that is known of the longest gap is that it was under the threshold.
            seen["stalls_ns"] = [self.place.stall_us * 1000]
        if row.log_pauses:
            seen["pauses"] = list(map(json.loads, self.lines("pauses")))
        if row.count_syscalls:
            seen["syscalls"] = int(self.lines("syscalls")[-1].split()[0])
        return seen

    def check_backend(self):
        """The loader falls back on the system's library without a word."""
        row = Row("", "", program("full", 1, 1), log_pauses=True)
        try:
            pauses = self.observe(row, row.run, BUILD)["pauses"]
        except Failure as failure:
            sys.exit(f"bench: kgc on its {self.place.backend} back end {failure}")
        if {pause["backend"] for pause in pauses} != {self.place.backend}:
            sys.exit(f"bench: the programs do not run on kgc's {self.place.backend} back end")

    def rounds(self, row, arms, count):
        """Yields a sample for each peer. One that fails drops out."""
        checksums, left = {}, list(arms)
        memory.warm(run.command[0] for run, _ in arms.values())
        for _ in range(count):
            samples = {}
            for peer in random.sample(left, len(left)):
                try:
                    seen = self.observe(row, *arms[peer])
                    # Rows that compare kgc with itself give their two sides different work.
                    same_work = tuple(arms[peer][0].command) if row.baseline.on_kgc else ()
                    first, checksum = checksums.setdefault(same_work, (peer, seen.get("checksum")))
                    if seen.get("checksum") != checksum:
                        raise Failure(f"checksum differs from {first}'s")
                    samples[peer] = sample_of(seen, row.figures)
                except Failure as failure:
                    samples[peer] = {"failure": str(failure)}
                    left.remove(peer)
            yield {peer: samples[peer] for peer in arms if peer in samples}
            if "kgc" not in left:
                return
