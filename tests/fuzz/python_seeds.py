"""A part with one definition and two frames, for a version of each kind."""

import struct
import sys
from pathlib import Path

for version in 0x030900F0, 0x030C00F0:
    head = struct.pack("<IIQQII", version, 8, 0, 0x1000, 64, 64)
    definition = struct.pack("<QIIII8s", 2 << 62 | 7, 1, 2, 4, 4, b"worka.py")
    Path(sys.argv[1], f"{version:x}").write_bytes(head + definition + struct.pack("<QQQ", 7, 1 << 62, 7))
