"""Runs the named cases: cases.py MILLISECONDS CASE..."""

import ctypes
import os
import struct
import sys
import threading
import time
import zlib

from truth import count, spend, trace

MS = float(sys.argv[1])


class Shape:
    def __init__(self):
        spend("methods", MS / 3)

    @property
    def área中(self):
        def nested():
            spend(
                "methods",
                MS / 3,
            )

        return nested()

    def __del__(self):
        spend("methods", MS / 3)


def methods():
    [Shape().área中 for _ in range(1)]


def callbacks():
    def key(_):
        libc.qsort(pair, 2, 4, ctypes.CFUNCTYPE(ctypes.c_int)(compare))

    def compare():
        spend("callbacks", MS)
        return 0

    libc, pair = ctypes.CDLL(None), (ctypes.c_int * 2)()
    sorted([0], key=key)


def generators():
    def inner():
        try:
            yield spend("generators", MS / 4)
        except KeyError:
            yield spend("generators", MS / 4)

    def outer():
        yield from inner()

    for _ in outer():
        pass
    suspended = outer()
    next(suspended)
    suspended.throw(KeyError)
    sum(1 for _ in inner())


def tasks():
    import asyncio

    async def step():
        await asyncio.sleep(0)
        spend("tasks", MS / 2)

    async def first():
        await step()

    async def both():
        await asyncio.gather(first(), step())

    asyncio.run(both())


def recursion(depth=600):
    return recursion(depth - 1) if depth else spend("recursion", MS)


def abyss():
    sys.setrecursionlimit(10_000)
    recursion(8000)


def reload():
    """As reuse(), but from a file whose name does not give it away."""
    for number in range(10, 16):
        names = dict(spend=spend)
        exec(compile(f"def made_{number}(ms): spend('reload', ms)", "/a/b.py", "exec"), names)
        names.pop(f"made_{number}")(MS / 3)


def allocate_on_new_lines():
    """No earlier sample has described the line that allocates."""
    exec(compile("def lines():\n" + "    bytes(10_000)\n" * 3000, "/new.py", "exec"), globals())
    globals()["lines"]()


def wait_for_lock():
    libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)

    def hold():
        libc.pthread_mutex_lock(mutex)
        held.set()
        time.sleep(MS / 1000)
        libc.pthread_mutex_unlock(mutex)

    held = threading.Event()
    threading.Thread(target=hold).start()
    held.wait()
    libc.pthread_mutex_lock(mutex)


def reuse():
    """Each function is freed before the next is made, which gets its address."""
    for number in range(10, 30):
        names = dict(spend=spend)
        text = f"def made_{number}(ms):{chr(10) * (number % 3 + 1)}    spend('reuse', ms)"
        exec(compile(text, f"<made {number}>", "exec"), names)
        names.pop(f"made_{number}")(MS / 10)


def far_lines():
    """Its table of lines is long, and has steps too large for one entry."""
    text = "def far():\n" + "    x = [1, len]\n" * 400 + "\n" * 700
    text += "    spend(" + "\n" * 300 + "'far_lines', MS)"
    exec(compile(text, "/no/such/fü𝄞.py", "exec"), globals())
    globals()["far"]()


def threads():
    def deflate():
        spend("threads", MS / 2, lambda: zlib.compress(data))

    def compute():
        spend("threads", MS / 4)

    data = os.urandom(50_000)
    workers = [threading.Thread(target=target) for target in (deflate, compute, compute)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def foreign_threads():
    """Threads that C started, which get a state for the length of a callback."""
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    routine = ctypes.CFUNCTYPE(None)(lambda: spend("foreign_threads", MS / 2))
    for _ in range(2):
        libc.pthread_create(ctypes.byref(thread), None, routine, None)
        libc.pthread_join(thread, None)


def child():
    spend("children", MS / 2)


def children():
    import multiprocessing

    for method in "fork", "spawn":
        process = multiprocessing.get_context(method).Process(target=child)
        process.start()
        process.join()


def arrays():
    import numpy

    values = numpy.random.rand(20_000)
    spend("arrays", MS, lambda: numpy.sort(values))


def greenlets():
    from greenlet import greenlet

    def bounce(parent):
        while True:
            parent.switch()

    other = greenlet(bounce)
    other.switch(greenlet.getcurrent())
    end = time.thread_time() + MS / 1000
    while time.thread_time() < end:
        other.switch()
    greenlet(lambda: spend("greenlets", MS)).switch()


def subinterpreter():
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    text = "import time\ndef inside():\n end = time.thread_time() + %f\n" % (MS / 1000)
    other = module.create()
    module.run_string(other, text + " while time.thread_time() < end: sum(range(99))\ninside()")
    module.destroy(other)


def sleep():
    spend("sleep", MS, lambda: time.sleep(MS / 1000), time.perf_counter)


def contend():
    """The second thread wants the GIL, and the first does not give it up."""

    def starve():
        started.wait()
        time.sleep(0.001)

    sys.setswitchinterval(100)
    started = threading.Event()
    thread = threading.Thread(target=starve)
    thread.start()
    started.set()
    end = time.perf_counter() + MS / 1000
    while time.perf_counter() < end:
        count()
    thread.join()


def allocate():
    blocks = [bytearray(1 << 20) for _ in range(64)]
    return len(blocks)


class Point:
    def __init__(self, x):
        self.x = x

    def __add__(self, other):
        return Point(self.x + other)


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def fail():
    raise KeyError


def numbers():
    for number in range(10):
        yield fib(number % 3)


def churn():
    """Frames come and go as fast as they can, so that samples meet half-built ones."""
    for _ in range(5):
        fib(6)
        sum(numbers())
        list(map(fib, range(4)))
        Point(1) + 2
        try:
            fail()
        except KeyError:
            pass


def calls():
    trace(churn)
    spend("calls", MS, churn)


def chunks():
    """Frames cross the end of their block of memory, which is mapped and unmapped each time."""

    def descend(depth):
        return depth and descend(depth - 1)

    spend("chunks", MS, lambda: descend(400))


def beside_a_thread():
    threading.Thread(target=time.sleep, args=[999], daemon=True).start()


def wait_for_go():
    os.write(1, b"ready\n")
    while not os.path.exists("go"):
        time.sleep(0.01)


def wreck():
    """Points a sleeping frame at a caller that is nonsense, and then at itself."""

    def victim():
        frame = sys._getframe()
        link = ctypes.c_void_p.from_address(id(frame) + 24)
        if sys.version_info >= (3, 11):
            header = object.__basicsize__ + 8
            data = ctypes.c_void_p.from_address(id(frame) + header).value
            link = ctypes.c_void_p.from_address(data + (48 if sys.version_info < (3, 12) else 8))
        real, itself = link.value, data if sys.version_info >= (3, 11) else id(frame)
        for nonsense in 8, 0xDEAD0000, 1 << 63, id(junk), id(spend), real + 8, itself:
            link.value = nonsense
            end = time.thread_time() + MS / 7000
            while time.thread_time() < end:
                sum(range(99))
            link.value = real

    import gc

    gc.disable()
    junk = os.urandom(4096)
    victim()


def wreck_code(depth=20):
    """Points the caller of a deep frame at a code object that is nonsense."""
    if depth:
        return wreck_code(depth - 1)
    import gc

    gc.disable()
    frame, junk = sys._getframe(1), os.urandom(4096)
    link = ctypes.c_void_p.from_address(id(frame) + 32)
    if sys.version_info >= (3, 11):
        data = ctypes.c_void_p.from_address(id(frame) + object.__basicsize__ + 8).value
        link = ctypes.c_void_p.from_address(data + (32 if sys.version_info < (3, 12) else 0))
    real = link.value
    for nonsense in 8, 0xDEAD0000, 1 << 63, id(junk):
        link.value = nonsense
        end = time.thread_time() + MS / 4000
        while time.thread_time() < end:
            sum(range(99))
        link.value = real


def forbid_vm_writes():
    """From now on process_vm_writev() kills."""
    number = {"x86_64": 311, "aarch64": 271}[os.uname().machine]
    load, equals, answer, kill, allow = 0x20, 0x15, 0x06, 0x80000000, 0x7FFF0000
    steps = [(load, 0, 0, 0), (equals, 0, 1, number), (answer, 0, 0, kill), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
    assert prctl(set_seccomp, ctypes.c_long(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


if __name__ == "__main__":
    for case in sys.argv[2:]:
        globals()[case]()
