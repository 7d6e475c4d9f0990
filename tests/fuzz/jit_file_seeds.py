"""A perf map and a jitdump file."""

import struct
import sys
from pathlib import Path

folder = Path(sys.argv[1])
(folder / "map").write_text("7f001000 20 first\n0x7f001010 0x4000 second one\r\n7f00")
header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
load = struct.pack("<2IQ2I4Q8s", 0, 64, 10, 1, 1, 0x1000, 0x1000, 2, 0, b"first")
move = struct.pack("<2IQ2I5Q", 1, 64, 20, 1, 1, 0x2000, 0x1000, 0x2000, 2, 0)
(folder / "dump").write_bytes(header + load + move)
