# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Runs jobs, with the peers taking turns, and turns each run into a checked sample."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from . import memory, plan
from .places import BUILD, PROGRAMS

MIN_PATIENCE_S = 10


class Failure(Exception):
    pass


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
    def __init__(self, place, workers, scratch):
        self.place, self.workers, self.scratch = place, workers, Path(scratch)
        # Both are found the same way, so that neither pays more for the loader's search.
        for name, library in (("kgc", BUILD / "lib/kgc/libgc.so.1"), ("libgc", system_libgc())):
            (self.scratch / name).mkdir()
            (self.scratch / name / "libgc.so.1").symlink_to(library)
            memory.warm([library])

    def environment(self, job, peer):
        workers = str(job.workers or self.workers)
        variables = dict(
            os.environ, **job.environment, GC_MARKERS=workers, KGC_WORKERS=workers,
            KGC_BACKEND=self.place.backend, BENCH_STALL_US=str(self.place.stall_us),
            LD_LIBRARY_PATH=str(self.scratch / ("kgc" if peer == "kgc" else "libgc")))
        if peer == "incremental":
            variables["GC_ENABLE_INCREMENTAL"] = "1"
        if peer == "limit":
            variables["BENCH_LIMIT"] = "1"
        if job.one_cpu:
            del variables["GC_MARKERS"], variables["KGC_WORKERS"]
        if job.log_pauses:
            variables.update(KGC_LOG=str(self.scratch / "pauses"), KGC_LOG_FORMAT="json")
        return variables

    def launch(self, job, peer, cgroup, timeout):
        command = job.command
        if job.one_cpu:
            command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
        if job.count_syscalls:
            # The programs read the clock themselves, which is a system call on some machines.
            command = ["strace", "-fqc", "-U", "calls", "-e", "trace=!clock_gettime",
                       "-o", self.scratch / "syscalls", *command]
        with subprocess.Popen(
                [PROGRAMS / "launch", self.scratch / "runs",
                 cgroup / "cgroup.procs" if cgroup else "", str(job.launches), *command],
                env=self.environment(job, peer) | {"BENCH_CGROUP": str(cgroup or "")},
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=subprocess.PIPE, errors="replace", start_new_session=True) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                raise Failure(f"stopped at {timeout:.0f} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            raise Failure(describe_exit(process.returncode, stderr))
        return stdout

    def take(self, name):
        """The lines of a file that a run may have left."""
        path = self.scratch / name
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines

    def sample(self, job, peer, timeout):
        by_cgroup = self.place.backend == "kernel"
        self.take("pauses")
        with memory.cgroup() if by_cgroup else contextlib.nullcontext() as cgroup:
            stdout = self.launch(job, peer, cgroup, timeout)
            sample = {"peak_bytes": memory.peak_bytes(cgroup)} if cgroup else {}

        runs = (map(int, line.split()) for line in self.take("runs"))
        sample["wall_ns"], sample["cpu_ns"], resident_kib = zip(*runs)
        if not by_cgroup:
            sample["peak_bytes"] = max(resident_kib) * 1024
        if job.output == "json":
            sample.update(json.loads(stdout))
        if job.output == "expected" and stdout != job.expected():
            raise Failure("wrong output")
        if job.log_pauses:
            sample["pauses"] = self.logged_pauses(sample["start_ns"])
        if job.count_syscalls:
            sample["syscalls"] = int(self.take("syscalls")[-1].split()[0])
        return sample

    def logged_pauses(self, since_ns):
        pauses = [json.loads(line) for line in self.take("pauses")]
        return [{"kind": pause["kind"], "pause_us": pause["pause_us"],
                 "markers": pause["phases"].get("trace", {}).get("workers", 0),
                 "harvest_us": pause["phases"].get("harvest", {}).get("max_us", 0)}
                for pause in pauses if pause["start_ns"] >= since_ns]

    def check_backend(self):
        """The loader falls back on the system's library without a word."""
        job = plan.Job("", plan.program("full", 1, 1), log_pauses=True)
        try:
            self.launch(job, "kgc", None, self.place.timeout_s)
        except Failure as failure:
            sys.exit(f"bench: kgc on its {self.place.backend} back end {failure}")
        if {json.loads(line)["backend"] for line in self.take("pauses")} != {self.place.backend}:
            sys.exit(f"bench: the programs do not run on kgc's {self.place.backend} back end")

    def run_job(self, job, repetitions):
        """Yields samples. `repetitions` has a count for each peer; one that fails drops out."""
        left, checksums, patience = dict(repetitions), {}, self.place.timeout_s
        memory.warm(job.command[:1])
        order = [peer for peer in job.peers if left.get(peer)]
        while order:
            for peer in order:
                left[peer] -= 1
                try:
                    sample = self.sample(
                        job, peer, patience if peer == "incremental" else self.place.timeout_s)
                    checksum = sample.get("checksum")
                    for other, theirs in checksums.items():
                        if checksum != theirs:
                            raise Failure(f"checksum differs from {other}'s")
                    checksums[peer] = checksum
                    if peer == "libgc":
                        wall_s = sum(sample["wall_ns"]) / 1e9
                        patience = max(self.place.patience * wall_s, MIN_PATIENCE_S)
                except Failure as failure:
                    sample, left[peer] = {"failure": str(failure)}, 0
                yield {"row": job.row, "variant": job.variant, "peer": peer, **sample}
            # Reversed, so that a drift in the machine's speed favours nobody.
            order = [peer for peer in reversed(order) if left[peer]]
