"""Lets a program say which Python frames its thread has for a span of time."""

import json
import os
import sys
import threading
import time


def name_of(code):
    return getattr(code, "co_qualname", code.co_name)


def count():
    total = 0
    for number in range(500):
        total += number * number


def spend(case, ms, work=count, clock=time.thread_time):
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.insert(0, (name_of(frame.f_code), frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    start_ns, start = time.time_ns(), clock()
    while clock() < start + ms / 1000:
        work()
    claim = dict(ms=1000 * (clock() - start), start_ns=start_ns, end_ns=time.time_ns())
    claim.update(case=case, frames=frames, tid=threading.get_native_id())
    os.write(1, f"claim {json.dumps(claim)}\n".encode())


def trace(function):
    """Runs the function once, and prints the calls and lines that it may be found at."""
    calls, lines = set(), set()

    def note(frame, event, _):
        code, caller = frame.f_code, frame.f_back
        # Some instructions are the function's, and are never traced: they have its first line or none.
        lines.update((name_of(code), line) for line in (frame.f_lineno, code.co_firstlineno, 0))
        if event == "call":
            calls.add((name_of(caller.f_code), caller.f_lineno, name_of(code)))
        return note

    sys.settrace(note)
    function()
    sys.settrace(None)
    os.write(1, f"traced {json.dumps(dict(calls=list(calls), lines=list(lines)))}\n".encode())
