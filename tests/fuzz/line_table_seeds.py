"""The line tables of a small program, in two versions of DWARF."""

import sys

from support import compile_text, run

SOURCE = "#include <stdlib.h>\nint main(int argc, char **argv) { return atoi(argv[argc - 1]); }"

for version in 4, 5:
    program = compile_text(SOURCE, f"-gdwarf-{version}")
    run(["objcopy", f"--dump-section=.debug_line={sys.argv[1]}/dwarf{version}", program])
