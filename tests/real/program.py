"""Describes a real program, and prepares what it needs."""

import functools
import hashlib
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import run
from support.conda import cache, conda_prefix

WORKLOADS = Path(__file__).resolve().with_name("workloads")
# The distribution's programs, which any user can reach, and not those in someone's home.
SEARCH_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Program:
    """In command, {here} is a folder with the workloads and with what build made of them, and
    {conda} is the prefix where the conda package is installed. Build has both as variables."""

    name: str
    command: str
    build: str = ""  # a shell command
    conda: str = ""  # a package of conda-forge
    inside: str = ""  # a command that runs the program, and the profiler too
    works: str = r"^done$"  # matches the output of a run that did its work
    gist: Callable[[str], list[str]] = str.splitlines  # the part of the output that is repeatable
    embed_in: str = "programs"  # see preload.c; empty where the library cannot be loaded
    traces: bool = False  # needs ptrace or process_vm_readv itself
    takes_capabilities: bool = True  # otherwise it fails even alone for a user who holds one
    has_agent: bool = True  # otherwise only perf or ptrace can sample its work
    wall_refusal: str = ""  # why `record --mode wall` must refuse to run it
    least_sampled: float = 0.25  # of a CPU profile by `record`
    hot: str = ""  # a function that the profile must hold, in whole stacks
    timeout_s: int = 120


def _workload_folder(program: Program, conda: Path | str) -> Path:
    named = set(re.findall(r"[\w.-]+", program.build + " " + program.command))
    sources = sorted(path for path in WORKLOADS.iterdir() if path.name in named)
    recipe = repr([program.build, conda, [(path.name, path.read_bytes()) for path in sources]])
    folder = cache() / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    if not (folder / "ready").exists():
        folder.mkdir(exist_ok=True)
        for path in sources:
            shutil.copy(path, folder)
        variables = {"PATH": SEARCH_PATH, "here": folder, "conda": conda}
        run(["sh", "-ec", program.build], cwd=folder, env=variables, timeout=1200)
        (folder / "ready").touch()
    return folder


@functools.cache
def command_of(program: Program) -> list[str]:
    """Installs and builds what the program needs, unless that was done before."""
    conda = conda_prefix(program.conda) if program.conda else ""
    here = _workload_folder(program, conda)
    words = shlex.split(program.command)
    return [word.replace("{here}", str(here)).replace("{conda}", str(conda)) for word in words]
