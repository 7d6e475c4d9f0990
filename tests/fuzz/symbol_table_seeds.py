"""A small C++ library with a PLT."""

import shutil
import sys

from support import compile_text

SOURCE = "void open(int); namespace shop { int total(long price) { open(price); return 1; } }"
FLAGS = ("-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro")

shutil.copy(compile_text(SOURCE, *FLAGS, file="shop.cc"), sys.argv[1])
