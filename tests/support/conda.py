"""Runtimes and peers from conda-forge."""

import functools
import os
from pathlib import Path

from .paths import open_directory
from .processes import run


@functools.cache
def cache() -> Path:
    """A folder that every user can read, which STACKBEAT_REAL_CACHE keeps between runs."""
    if folder := os.environ.get("STACKBEAT_REAL_CACHE"):
        Path(folder).mkdir(parents=True, exist_ok=True)
        return Path(folder).resolve()
    return open_directory()


def conda_prefix(*packages: str) -> Path:
    prefix = cache() / "+".join(packages).replace("=", "-")
    if not (prefix / "conda-meta/history").exists():
        options = "-qy", "-p", prefix, "-c", "conda-forge"
        run(["micromamba", "create", *options, *packages], timeout=900)
    return prefix
