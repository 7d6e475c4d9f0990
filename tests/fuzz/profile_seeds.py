"""Writes the first inputs of the profile fuzzer into the folder named by its argument."""

import sys
from pathlib import Path

from report.pprof_file import WALL_TYPES, PprofFile, field

folder = Path(sys.argv[1])
for id_step in 1, 1 << 40:
    file = PprofFile(WALL_TYPES, id_step=id_step)
    for comment in "clock=timer", "lost_samples=3", "load_bias=0", "time_resolution_ns=8":
        file.tables.append(field(13, file.string(f"stackbeat: {comment}")))
    file.add(["main@3", "f<T>(int)@7 > g.isra.0@9"], 3, thread="t", tid=1, pid=1, time=5)
    file.add(["[truncated]", "app+0x10"], 1, state="blocked", time=9).add([], 2)
    (folder / f"plain{id_step}").write_bytes(file.encode())
file.write(folder / "gzipped")
text = "# remark\nmain;f;g 3\r\nmain;x::h0123456789abcdef [clone .cold] 1.5\n\n 2\na -4"
for encoding in "utf-8-sig", "utf-16":
    (folder / encoding).write_text(text, encoding=encoding)
