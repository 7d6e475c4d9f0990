"""A path that leads to another file in the recorder's mount namespace gives no wrong name."""

import shutil

import pytest

from support import Setting, compile_text, record, run

SOURCE = """
    #include "burn.h"
    FRAME void %s(void) { burn_ms(400); }
    int main(void) { %s(); }
"""


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_names_come_from_the_file_that_runs(work, build_id):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if run([*unshare, "true"], setting=Setting.USER, status=None).status != 0:
        pytest.skip("user namespaces are not permitted")
    inner, outer = (
        compile_text(SOURCE % (name, name), f"-Wl,--build-id={build_id}")
        for name in ("inside", "outside")
    )
    shutil.copy(outer, work / "program")
    script = f"mount -t tmpfs none {work} && cp {inner} {work}/program && {work}/program"
    profile = record([*unshare, "sh", "-c", script], setting=Setting.USER).folded
    assert profile.under("_start", "inside") > 300 and not profile.under("outside"), profile
