"""Builds and runs an awkward host, and judges a profile against what the host says of itself."""

import functools
import math
import os
import platform
import shutil
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import LIBRARY_FLAGS, Setting, compile_program, open_directory, read_pprof, record, run
from support.processes import perf_is_permitted

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
FULL = "HOSTS_FULL" in os.environ
TIMEOUT_S = 600 if FULL else 90
RECORD_SETTINGS = list(Setting) if FULL else [Setting.PLAIN, Setting.USER, Setting.DENIED]

CLOCK_MONOTONIC_COARSE = 6
TICK_MS = time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1000
LIBRARY_PERIOD_MS = 10


@dataclass(frozen=True)
class Host:
    source: str
    arguments: tuple = ()
    variant: str = ""
    flags: tuple = ()
    preload: str = ""
    status: int = 0
    # Claims that name one of these functions are about a child, which the library does not follow.
    in_children: tuple = ()
    # The functions whose time may be under [unsampled] instead, since no sample can reach them.
    unsampled: tuple = ()
    unsampled_by_library: tuple = ()
    # Whether only the perf clock can tell its functions apart. Other clocks get their sum right.
    needs_perf: bool = False
    # The share of the time that may be under [truncated].
    truncated: float = 0.02
    # The library leaves a plugin unknown if another may have taken its place around the sample.
    churns_plugins: bool = False
    # Why the host cannot profile itself with the library, if so.
    no_library: str = ""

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
    return [
        line for line in lines if not line.startswith(("spent ", "never ", "total ", "stackbeat:"))
    ]


def check_behaviour(host, setting, outcome):
    """Hosts check themselves and are mostly silent, so a quick run needs the unprofiled one rarely."""
    if FULL or _remarks(outcome):
        command, how = install(host, setting)
        assert _remarks(outcome) == _remarks(run(command, **how))


def through_record(host, setting, *options):
    command, how = install(host, setting)
    return record(command, "-q", *options, **how)


def through_library(host, setting):
    command, how = install(host, setting)
    shim = compile_program(HERE / "library_shim.c", "-shared", "-fPIC", *LIBRARY_FLAGS)
    # Set after the setting's launcher, which would otherwise be the one to profile itself.
    preload = f"LD_PRELOAD={host.preload} {shim}"
    how["env"]["ASAN_OPTIONS"] = "detect_leaks=0:verify_asan_link_order=0"
    outcome = run(["env", preload, "SHIM_OUTPUT=profile.pb.gz", *command], **how)
    return outcome, read_pprof(how["cwd"] / "profile.pb.gz")


class Claims:
    """What the host said a right profile holds: see programs/host.h."""

    def __init__(self, stdout):
        self.pieces_ms = defaultdict(list)
        self.never = []
        self.own_ms = self.children_ms = None
        for word, *rest in (line.split() for line in stdout.splitlines() if line):
            if word == "spent":
                self.pieces_ms[tuple(rest[0].split(";"))].append(float(rest[1]))
            elif word == "never":
                self.never.append(rest[0].split(";"))
            elif word == "total":
                self.own_ms, self.children_ms = map(float, rest)
        assert self.pieces_ms, f"the host claims nothing: {stdout}"

    def keep_only_the_sum(self):
        self.pieces_ms = {("main",): [sum(map(sum, self.pieces_ms.values()))]}


def sampling_error_ms(pieces_ms, grain_ms):
    """How far a right profile may be from the truth, when samples are grain_ms apart.

    Each unbroken piece of work gains or loses up to a grain at its ends. The bound is four
    standard deviations of that, and a little for what the host cannot time itself.
    """
    variance = sum(grain_ms * min(piece, grain_ms / 2) for piece in pieces_ms)
    return 4 * math.sqrt(variance) + 0.05 * sum(pieces_ms)


def was_crowded(outcome):
    """Whether the host had to share its cores. Its threads then run in slices that may hold no
    tick, and a right profile has some of their time under [unsampled]."""
    return outcome.preemptions > 100 * outcome.cpu_s


def check_times(claims, profile, grain_ms, unsampled=(), ignored=(), crowded=False):
    """profile's weights are milliseconds."""
    for stack in claims.never:
        assert profile.under(*stack) == 0, f"impossible stack {stack} in {profile}"
    for stack, pieces_ms in claims.pieces_ms.items():
        if set(stack) & set(ignored):
            continue
        truth, found = sum(pieces_ms), profile.under(*stack)
        error = sampling_error_ms(pieces_ms, grain_ms)
        may_miss = truth if set(stack) & set(unsampled) else truth / 3 if crowded else 0
        excused = min(may_miss, profile.under("[unsampled]"))
        message = f"{';'.join(stack)}: {found} ms, not {truth:.0f} +- {error:.0f}, in {profile}"
        assert truth - error - excused <= found <= truth + error, message


def check_whole(profile, allowed_share, grain_ms):
    assert profile.under("[truncated]") <= allowed_share * profile.total + 2 * grain_ms, profile


def check_cpu_recording(host, setting):
    recording = through_record(host, setting)
    check_behaviour(host, setting, recording)
    claims, profile = Claims(recording.stdout), recording.folded
    if host.needs_perf and not perf_is_permitted(setting):
        claims.keep_only_the_sum()
    check_times(claims, profile, TICK_MS, host.unsampled, crowded=was_crowded(recording))
    check_whole(profile, host.truncated, TICK_MS)
    if claims.own_ms is not None:
        # The process's exit comes after its claim. Brief threads add sampling error.
        truth = claims.own_ms + claims.children_ms
        error = sampling_error_ms(sum(claims.pieces_ms.values(), []), TICK_MS)
        assert 0.97 * truth - TICK_MS <= profile.total <= 1.03 * truth + error, profile
