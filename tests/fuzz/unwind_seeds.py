"""Writes small ELF files with each kind of unwind data into the folder given."""

import struct
import subprocess
import sys
from pathlib import Path

SHAPES = Path(__file__).resolve().parents[1] / "unwind/programs/shapes.c"
NO_EH_FRAME = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
SMALL = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"]

folder = Path(sys.argv[1])
for name, flags in {
    "indexed": ["-O2", "-s"],
    "unindexed": ["-O0", "-s", "-Wl,--no-eh-frame-hdr"],
    "debug_frame": ["-O2", "-g1", "-gz", *NO_EH_FRAME],
    "bare": ["-O2", "-s", *NO_EH_FRAME],
}.items():
    subprocess.run(["gcc", *SMALL, *flags, "-o", folder / name, SHAPES], check=True)

# Go's table, with one function whose frame grows to 16 bytes.
table = struct.pack("<I4B8Q", 0xFFFFFFF0, 0, 0, 1, 8, 1, 0, 1, 72, 0, 0, 74, 80)
table += b"f\0" + bytes([0, 2, 4, 32, 127, 0]) + struct.pack("<3I", 0, 12, 0x2000)
table += struct.pack("<10I", 0, 0, 0, 0, 1, 0, 0, 0, 0, 0)
go = folder / "go"
go.write_bytes(table)
subprocess.run(["objcopy", "--add-section", f".gopclntab={go}", folder / "bare", go], check=True)
