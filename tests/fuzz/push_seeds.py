import gzip
import sys
from pathlib import Path

from fleet.pprof_files import Sample, encode

samples = [
    Sample(["f", "main"], [1, 2, 3], {"state": "running", "span_id": "ab", "tid": 7}),
    Sample(["g", "main"], [1, 2, 3], {"state": "blocked", "trigger": "startup"}),
]
Path(sys.argv[1], "both").write_bytes(gzip.decompress(encode(samples, ["samples", "cpu", "wall"])))
