"""Does a fixed amount of ordinary work, and prints how many seconds that took."""

import ast
import difflib
import inspect
import json
import sys
import time

source = inspect.getsource(difflib)
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    text = ast.unparse(ast.parse(source))
    json.loads(json.dumps([line.split() for line in text.splitlines()], indent=1))
    difflib.SequenceMatcher(None, source.split()[:3000], text.split()[:3000]).ratio()
print(f"seconds {time.perf_counter() - start}")
