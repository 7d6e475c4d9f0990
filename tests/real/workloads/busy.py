"""Threads, a pool of processes, a profiling timer of its own, and a stack overflow."""

import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor


def work(seed):
    return sum(map(len, sorted(str(i * seed % 10007) for i in range(150_000))))


def descend():
    descend()


with multiprocessing.get_context("fork").Pool(2) as processes:
    print(processes.map(work, [3, 5]))
ticks = []
signal.signal(signal.SIGPROF, lambda *_: ticks.append(1))
signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
with ThreadPoolExecutor(3) as threads:
    print(list(threads.map(work, [7, 11, 13])))
while len(ticks) < 5:
    work(1)
signal.setitimer(signal.ITIMER_PROF, 0)
try:
    descend()
except RecursionError:
    print("done")
