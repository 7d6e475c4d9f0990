"""The source keeps its shape: calls between files go one way, and a tag means one thing."""

import graphlib
import re
from collections import Counter, defaultdict

from support import BUILD, ROOT, run


def test_no_files_call_each_other_in_a_circle():
    sources = {path.name for path in (ROOT / "src").rglob("*.c")}
    objects = [path for path in (BUILD / "src").rglob("*.c.o") if path.stem in sources]
    definer, wanted = {}, defaultdict(set)
    symbols = re.findall(r"^(.+?):[ \w]+ ([TU]) (sb_\w+)$", run(["nm", "-A", *objects]).stdout, re.M)
    for file, kind, name in symbols:
        if kind == "T":
            definer[name] = file
        else:
            wanted[file].add(name)
    calls = {file: {definer[name] for name in names & definer.keys()} for file, names in wanted.items()}
    assert len(list(graphlib.TopologicalSorter(calls).static_order())) > 100


def test_no_tag_is_defined_twice():
    text = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    tags = Counter(re.findall(r"\b(?:struct|union|enum) (sb_\w+) \{", text))
    assert len(tags) > 100 and [tag for tag, count in tags.items() if count > 1] == []
