"""The instruction decoder agrees with objdump on real code."""

import platform
import re

import pytest

from support import BUILD, run

LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"
# Address, bytes and text. Left out are data, and x87 pairs that objdump shows as one instruction.
ROW = r"^ *(\w+):\t([\w ]+)\t(?!udf|\.|\(bad|f(?:st[cs]w|clex|stenv))(.*)"
# The text of an instruction that adds a constant to SP, and the constant.
CHANGES = [
    (r"push\w* ", lambda found: -8),
    (r"pop\w? ", lambda found: 8),
    (r"add +\$(0x\w+),%rsp$", lambda found: signed(found[1])),
    (r"sub +\$(0x\w+),%rsp$", lambda found: -signed(found[1])),
    (r"(?:ld|st)\w+\s.*\[sp, #(-?\d+)\]!", lambda found: int(found[1])),
    (r"(?:ld|st)\w+\s.*\[sp\], #(-?\d+)", lambda found: int(found[1])),
    (r"add\ssp, sp, #(0x\w+)$", lambda found: signed(found[1])),
    (r"sub\ssp, sp, #(0x\w+)$", lambda found: -signed(found[1])),
]


def signed(text):
    return (int(text, 16) + 2**63) % 2**64 - 2**63


# The first has every vector extension; the second has x87 and ordinary code.
@pytest.mark.parametrize("name, size", [("libmvec.so.1", 0x80000), ("libm.so.6", 0x30000)])
def test_lengths_and_stack_changes(name, size):
    if name == "libmvec.so.1" and platform.machine() != "x86_64":
        pytest.skip("this library is for x86-64")
    path = f"{LIBRARIES}/{name}"
    listing = run(["objdump", "-dwj.text", f"--stop-address={size}", path]).stdout
    rows = re.findall(ROW, listing, re.MULTILINE)
    addresses = "\n".join(row[0] for row in rows)
    decoded = run([BUILD / "tests/unwind_decode", path], stdin=addresses).stdout.splitlines()
    assert len(rows) == len(decoded) > 10000
    for (address, code, text), line in zip(rows, decoded):
        length, change = line.split()
        assert int(length) == len(code.replace(" ", "")) // 2, f"{address}: {text}"
        if "sp" in text or text.startswith(("push", "pop")):
            for pattern, expected in CHANGES:
                if found := re.match(pattern, text):
                    assert int(change) == expected(found), f"{address}: {text}"
        else:
            assert change == "0" or text.startswith("leave"), f"{address}: {text}"
