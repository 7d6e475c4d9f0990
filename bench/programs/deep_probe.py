"""Runs probe.c under 50 Python frames of different functions: THREADS LIBRARY ARGUMENT..."""

import ctypes
import sys
import threading
import time
import types

DEPTH = 50

for _ in range(int(sys.argv[1]) - 1):
    threading.Thread(target=time.sleep, args=[999], daemon=True).start()
words = [word.encode() for word in sys.argv[2:]]
chain = types.ModuleType("chain")
text = "".join(
    f"def link_{n}(probe, words):\n" + "    len(words)\n" * (n % 9) + f"    link_{n + 1}(probe, words)\n"
    for n in range(2, DEPTH)
)
text += f"def link_{DEPTH}(probe, words): probe(len(words), words)"
exec(compile(text, "chain.py", "exec"), vars(chain))
chain.link_2(ctypes.CDLL(sys.argv[2]).main, (ctypes.c_char_p * len(words))(*words))
