"""Fixtures for every area. This file also puts `support` on the import path."""

import shutil

import pytest

from support import open_directory


@pytest.fixture
def work():
    """An empty folder that, unlike tmp_path, the unprivileged user can write to."""
    directory = open_directory()
    yield directory
    shutil.rmtree(directory, ignore_errors=True)
