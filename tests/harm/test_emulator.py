"""The agent stays out of a program that an emulator runs, and the summary says so."""

import platform

import pytest

from harm.trials import CONTAINER, RECORD, TIMER, WALL, build
from support import record, run

EMULATOR = f"qemu-{platform.machine()}"
GUESTS = {
    "shell": lambda: ["/bin/sh", "-c", "while [ $((i += 1)) -lt 2000 ]; do :; done; echo $i"],
    "threads": lambda: [build("hungry_handlers.c"), "in_new_thread"],
}


@pytest.mark.parametrize("way", [RECORD, TIMER, WALL, CONTAINER], ids=str)
@pytest.mark.parametrize("guest", GUESTS)
def test_guest_is_unharmed(guest, way):
    command = [EMULATOR, *GUESTS[guest]()]
    alone, recording = run(command), record(command, *way.options, setting=way.setting)
    assert recording.stdout == alone.stdout
    assert "ld.so" not in recording.stderr
    assert "emulator" in recording.stderr
