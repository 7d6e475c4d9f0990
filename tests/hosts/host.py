"""Builds an awkward host, and profiles it through `record` or the library."""

import functools
import math
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from claims import WORDS, Claims, check_times, check_total, check_elapsed, check_whole, excess_ms
from claims import sampling_error_ms
from support import LIBRARY_FLAGS, Setting, built, compile_program, open_directory, read_folded
from support import run, stackbeat
from support.processes import perf_is_permitted

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
FULL = "HOSTS_FULL" in os.environ
TIMEOUT_S = 600 if FULL else 90
INTERFACES = "record", "library"


@dataclass(frozen=True)
class Host:
    source: str
    arguments: tuple = ()
    variant: str = ""
    flags: tuple = ()
    preload: str = ""
    status: int = 0

    def __str__(self):
        return "-".join(filter(None, [Path(self.source).stem, self.variant]))


@functools.cache
def build(source, *flags):
    path = PROGRAMS / source
    if path.stem.endswith("x86_64") and platform.machine() != "x86_64":
        pytest.skip("written in x86-64 assembly")
    output = open_directory() / path.stem
    if path.suffix == ".go":
        cgo = {"CGO_CFLAGS": f"-O2 -D_GNU_SOURCE -I{HERE.parent}/support", "CGO_ENABLED": "1"}
        run(["go", "build", "-o", output, path], env=cgo, timeout=300)
    elif path.suffix == ".rs":
        run(["rustc", "-O", "-o", output, path], timeout=300)
    else:
        # Lazy binding would need more stack than some hosts have left.
        return compile_program(path, "-Wl,-z,now", *flags)
    return output


def install(host, setting):
    """Lays out a fresh folder with the host and the files it uses. Returns how to run it."""
    directory = open_directory()
    program = build(host.source, *host.flags)
    text = (PROGRAMS / host.source).read_text()
    files = {program.name: program}
    if "plugin.h" in text:
        for name, frame_bytes in ("a", 200), ("b", 3000):
            defines = f"-DWORK=work_{name}", f"-DFRAME_BYTES={frame_bytes}"
            files[f"plugin_{name}.so"] = build("plugin.c", "-shared", "-fPIC", *defines)
    if "exec_target" in text:
        files["exec_target"] = build("exec_target.c", "-static")
    for name, path in files.items():
        shutil.copy(path, directory / name)
        (directory / name).chmod(0o777)
    how = {"cwd": directory, "status": host.status, "timeout": TIMEOUT_S}
    how["setting"] = setting
    how["env"] = {"LD_PRELOAD": host.preload} if host.preload else {}
    if setting not in (Setting.PLAIN, Setting.USER):
        how["env"]["ASAN_OPTIONS"] = "detect_leaks=0"  # it needs ptrace
    return [directory / program.name, *host.arguments], how


def _remarks(outcome):
    """What the host printed besides its claims."""
    lines = (outcome.stdout + outcome.stderr).splitlines()
    return [line for line in lines if line.partition(" ")[0] not in (*WORDS, "stackbeat:")]


def check_behaviour(host, setting, outcome):
    """Hosts check themselves and are mostly silent, so a quick run needs the unprofiled one rarely."""
    if FULL or _remarks(outcome):
        command, how = install(host, setting)
        assert _remarks(outcome) == _remarks(run(command, **how))


def read_stacks(path, *options, hz=1000):
    """Weights are milliseconds, unless the options choose another type."""
    folded = read_folded(run([stackbeat(), "report", path, *options, "-o", "folded:-"]).stdout)
    for stack in folded.stacks:
        folded.stacks[stack] *= 1000 / hz
    return folded


def read_queued_ms(path):
    return read_stacks(path).total - read_stacks(path, "--label", "state!=runnable").total


def profile_command(command, how, interface, mode="cpu", hz=1000):
    """Returns the outcome and the path of the profile. `how` holds the keywords of run()."""
    path = open_directory() / "profile.pb.gz"
    if interface == "record":
        prefix = [stackbeat(), "record", "-q", "--mode", mode, "-F", hz, "-o", path, "--"]
    else:
        shim = compile_program(HERE / "library_shim.c", "-shared", "-fPIC", *LIBRARY_FLAGS)
        preload = how.get("env", {}).get("LD_PRELOAD", "")
        # Set after the setting's launcher, which would otherwise be the one to profile itself.
        prefix = ["env", f"LD_PRELOAD={preload} {built()}/libstackbeat.so {shim}"]
        prefix += [f"SHIM_OUTPUT={path}", f"SHIM_MODE={mode}", f"SHIM_HZ={hz}"]
        prefix += ["ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0"]
    return run([*prefix, *command], **how), path


class Trial:
    """One profiled run of a host, which must have behaved as it does alone."""

    def __init__(self, host, interface, mode, setting, hz=1000):
        outcome, self.path = profile_command(*install(host, setting), interface, mode, hz)
        check_behaviour(host, setting, outcome)
        self.claims, self.is_wall = Claims(outcome.stdout), mode == "wall"
        if self.claims.in_step and not perf_is_permitted(setting):
            self.claims.keep_only_the_sum()
        self.all = self.running = read_stacks(self.path, hz=hz)
        self.queued_ms = 0
        if self.is_wall:
            self.running = read_stacks(self.path, "--label", "state!=blocked", hz=hz)
            used_ms = self.claims.total_ms or sum(map(sum, self.claims.pieces_ms.values()))
            self.queued_ms = max(self.running.total - used_ms, 0)

    def check_claims(self):
        check_times(self.claims, self.running, self.queued_ms)
        check_total(self.claims, self.running, may_exceed=self.is_wall)
        check_whole(self.claims, self.all)
        if self.is_wall:
            check_elapsed(self.claims, self.all, read_queued_ms(self.path))

    def check_agreement(self, other):
        """The runs differ in length, so each is measured from its own truth."""
        for stack in self.claims.pieces_ms.keys() & other.claims.pieces_ms.keys():
            trials = self, other
            ours, theirs = (excess_ms(each.claims, each.running, stack) for each in trials)
            error = math.hypot(*(sampling_error_ms(each.claims.pieces_ms[stack]) for each in trials))
            message = f"{stack}: {ours:+.0f} ms in {self.running}\nbut {theirs:+.0f} in {other.running}"
            assert -error - other.queued_ms <= ours - theirs <= error + self.queued_ms, message
