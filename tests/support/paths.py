"""Where the sources, the build and scratch files are."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STACKBEAT_BUILD", ROOT / "build")).resolve()


@functools.cache
def _scratch() -> Path:
    directory = Path(tempfile.mkdtemp(prefix="stackbeat-test-"))
    directory.chmod(0o755)
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def open_directory() -> Path:
    """Makes a folder that any user can write to. It is removed at exit."""
    directory = Path(tempfile.mkdtemp(dir=_scratch()))
    directory.chmod(0o777)
    return directory


@functools.cache
def built() -> Path:
    """A copy of the build's programs and libraries, since another user may not reach BUILD."""
    directory = open_directory()
    for path in BUILD.iterdir():
        if path.is_file() and (os.access(path, os.X_OK) or ".so" in path.suffixes):
            shutil.copy2(path, directory, follow_symlinks=False)
    return directory


def stackbeat() -> Path:
    return built() / "stackbeat"
