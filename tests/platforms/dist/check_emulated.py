"""The archive for aarch64 in minimal roots, on Debian's kernel under qemu-system.

qemu-user would not do: it can start no second program, and keeps the agent's signal to itself.
"""

import re
import shutil
import subprocess

import pytest
from roots import CPU, IS_NATIVE, SYSTEMS, WORK, make_root, unpacked

from fleet.receiver import Answer, Receiver
from support import ROOT, open_directory, read_folded, run

pytestmark = pytest.mark.skipif(IS_NATIVE or CPU != "aarch64", reason="nothing to emulate")

INIT = """#!/busybox sh
/busybox mount -t devtmpfs dev /dev
for root in /roots/*; do
    /busybox mount -t proc proc $root/proc
    /busybox mount --bind /dev $root/dev
    /busybox mount --bind /archive $root/opt
    /busybox mount -t tmpfs tmp $root/tmp
    /busybox chroot $root /bin/restrict --unprivileged --deny -- /bin/sh /session ${root##*/}
done
/busybox poweroff -f
"""
SESSION = """
export PATH=/opt/bin:/bin
cd /tmp
show() { echo "begin $root $1"; shift; stackbeat report "$@"; echo end; }
root=$1
stackbeat record -q --heap --locks -- sh -c 'workload; exit'
show cpu -o folded:-
show heap -o folded:- --type inuse_space
show locks -o folded:- --type delay
show asm --asm heavy
stackbeat record -q --mode wall -- workload
show wall -o folded:- --label state=blocked
"""


@pytest.fixture(scope="module")
def console():
    kernel, disk = WORK / "kernel", open_directory()
    packages = "linux-image-arm64", "busybox-static"
    run([ROOT / "scripts/unpack-root", kernel, CPU, "bookworm", *packages], timeout=600)
    shutil.copy(kernel / "bin/busybox", disk)
    shutil.copytree(unpacked(), disk / "archive")
    (disk / "dev").mkdir()
    (disk / "init").write_text(INIT)
    (disk / "init").chmod(0o755)
    for name in SYSTEMS:
        root = shutil.copytree(make_root(name).folder, disk / "roots" / name, symlinks=True)
        (root / "session").write_text(SESSION)
        for folder in "dev", "proc", "tmp":
            (root / folder).mkdir(exist_ok=True)
    image = open_directory() / "root.cpio"
    with image.open("wb") as out:
        pack = "find . | cpio --quiet -o -H newc -R 0:0"
        subprocess.run(pack, shell=True, cwd=disk, stdout=out, check=True)
    machine = "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on -icount shift=1,sleep=off"
    machine += " -m 1G -nic none -nographic -no-reboot"
    boot = "-kernel", max(kernel.glob("boot/vmlinuz-*")), "-initrd", image
    outcome = run([*machine.split(), *boot, "-append", "quiet panic=-1"], timeout=900)
    return outcome.stdout.replace("\r", "")


def shown(console, root, view):
    found = re.search(rf"^begin {root} {view}\n(.*?)^end$", console, re.MULTILINE | re.DOTALL)
    assert found, console
    return found[1]


def systems_but(*names):
    """Expects the limits that docs/platforms.md names, and fails once one is lifted."""
    limit = pytest.mark.xfail(reason="the walker cannot leave this C library's frame", strict=True)
    return [pytest.param(root, marks=[limit] * (root in names)) for root in SYSTEMS]


@pytest.mark.parametrize("root", SYSTEMS)
def test_recording(console, root):
    assert read_folded(shown(console, root, "cpu")).share("main", "heavy", "burn_ms") > 0.7
    assert read_folded(shown(console, root, "heap")).share("main", "leak") > 0.9
    assert read_folded(shown(console, root, "locks")).share("waiter") > 0.9
    assert read_folded(shown(console, root, "wall")).total > 50
    assert " ret" in shown(console, root, "asm")


@pytest.mark.parametrize("root", systems_but("musl"))
def test_stacks_are_whole(console, root):
    assert read_folded(shown(console, root, "cpu")).share("_start", "main", "heavy") > 0.7


@pytest.mark.parametrize("root", systems_but("debian-13", "musl"))
def test_a_sleeper_has_its_stack(console, root):
    assert read_folded(shown(console, root, "wall")).share("nap") > 0.1


def test_push(work):
    """The emulated machine has no network, so this takes qemu-user, and the loader by hand."""
    private = unpacked() / "lib/stackbeat"
    stackbeat = "qemu-aarch64", private / "stackbeat", private / "stackbeat.bin"
    (work / "spool").mkdir()
    shutil.copy(next(ROOT.glob("tests/report/stored/**/*.pb.gz")), work / "spool")
    with Receiver(with_pprof=False) as receiver:
        receiver.interfere = lambda _: Answer(200, headers={"Content-Type": "application/proto"})
        run([*stackbeat, "upload", work / "spool", "--url", receiver.start().url, "--service", "a"])
    assert receiver.requests
