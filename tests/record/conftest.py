from pathlib import Path

import pytest

from support import compile_program


@pytest.fixture(scope="session")
def two_functions():
    return compile_program(Path(__file__).with_name("two_functions.c"), "-Wl,--build-id")
