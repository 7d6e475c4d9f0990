"""Minimal systems with the portable archive unpacked in them: a C library, a shell and no more."""

import functools
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from support import BUILD, ROOT, Setting, compile_program, open_directory, run

CPU = os.environ.get("DIST_ARCH", platform.machine())
IS_NATIVE = CPU == platform.machine()
WORK = BUILD / "dist" / CPU
# LD_PRELOAD cannot spell the second place.
PLACES = "/opt/unpacked", "/home/my files:1"

# Debian has no busybox that is linked with musl.
SYSTEMS = {
    "debian-11": ("bullseye", "libc6", "dash"),
    "debian-12": ("bookworm", "libc6", "dash"),
    "debian-13": ("trixie", "libc6", "dash"),
    "musl": ("bookworm", "musl", "busybox-static"),
}


@functools.cache
def unpacked() -> Path:
    (archive,) = BUILD.glob(f"stackbeat-*-{CPU}.tar.gz")
    folder = open_directory()
    run(["tar", "-xf", archive, "-C", folder])
    (top,) = folder.iterdir()
    return top


def compile_for(libc: str, source: Path, *flags: str) -> Path:
    """Compiles as `make dist` did for that C library, "glibc" or "musl"."""
    cache = (WORK / libc / "CMakeCache.txt").read_text()
    same = cache.split("CMAKE_C_FLAGS:STRING=")[1].splitlines()[0].split()
    loader = [f"-Wl,--dynamic-linker=/lib/ld-musl-{CPU}.so.1"] * (libc == "musl" and not flags)
    return compile_program(source, "-g", *same, *loader, *flags, compiler=f"{CPU}-linux-gnu-gcc")


@dataclass
class Root:
    folder: Path

    def command(self, *words, work, setting=Setting.CONTAINER, mounts=()):
        """The words that run a command here, as an ordinary user. `work` is its /tmp."""
        binds = [word for place in PLACES for word in ("--ro-bind", unpacked(), place)]
        for inside, outside in dict(mounts).items():
            binds += ["--ro-bind", outside, inside]
        return [
            *("bwrap", "--bind", self.folder, "/", "--proc", "/proc", "--dev", "/dev", *binds),
            *("--bind", work, "/tmp", "--chdir", "/tmp", "--clearenv", "--die-with-parent"),
            *("--setenv", "PATH", "/bin", "restrict", *setting.value.split(), "--", *words),
        ]


@functools.cache
def make_root(name: str) -> Root:
    packages = WORK / f"minimal-{name}"
    run([ROOT / "scripts/unpack-root", packages, CPU, *SYSTEMS[name]], timeout=600)
    folder = open_directory() / "root"
    folder.mkdir()
    # What the shell's package depends on stays out.
    for package in (*SYSTEMS[name][1:], "libgcc-s1"):
        for listing in Path(f"{packages}.apt/owners").glob(f"{package}_*"):
            for line in listing.read_text().splitlines():
                if not line.endswith("/") and "/share/" not in line and "/gconv/" not in line:
                    source = (packages / line).parent.resolve() / Path(line).name
                    target = folder / source.relative_to(packages)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, target, follow_symlinks=False)
    for link in "bin", "lib", "lib64":
        (folder / link).symlink_to(f"usr/{link}")
    for place in "etc/pki/tls", "home", "opt":
        (folder / place).mkdir(parents=True, exist_ok=True)
    (folder / "etc/hosts").write_text("127.0.0.1 localhost profiles.test\n")
    if name == "musl":
        (folder / "bin/sh").symlink_to("busybox")
    libc = "musl" if name == "musl" else "glibc"
    shutil.copy(compile_for(libc, Path(__file__).with_name("workload.c")), folder / "bin")
    shutil.copy(compile_for("musl", ROOT / "tests/support/restrict.c", "-static"), folder / "bin")
    return Root(folder)
