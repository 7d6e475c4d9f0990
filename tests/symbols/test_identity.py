"""Names come from the file that ran, whatever has become of its path, or are left out."""

import re
import shutil

import pytest

from support import built, compile_text, read_folded, record, run
from symbols import lookup
from symbols.builds import CHAIN, build, split_off_debug_file, stacks

LIBRARY = """
    #include "burn.h"
    INLINED void %(name)s_inlined(void) { burn_ms(100); }
    FRAME static void %(name)s(void) { %(name)s_inlined(); }
    FRAME void entry(void) { %(name)s(); }
"""
HOST = """
    #include <dlfcn.h>
    #include <fcntl.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <sys/sendfile.h>
    int main(int argc, char **argv) {
        char path[64];
        if (argc == 2) {
            int memory = memfd_create("plugin", 0);
            sendfile(memory, open(argv[1], O_RDONLY), 0, 1 << 30);
            snprintf(argv[1] = path, sizeof path, "/proc/self/fd/%d", memory);
        }
        void (*entry)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "entry");
        entry();
        if (argc > 2 && system(argv[2]))
            return 1;
        entry();
    }
"""


def library(name, *flags):
    return compile_text(LIBRARY % {"name": name}, "-g", "-shared", "-fPIC", *flags)


@pytest.fixture(scope="module")
def host():
    return compile_text(HOST)


@pytest.mark.parametrize("link", ["--build-id", "--build-id=none"])
@pytest.mark.parametrize("change", ["rm plugin.so", "mv impostor.so plugin.so"])
def test_library_deleted_or_replaced(work, host, change, link):
    shutil.copy(library("genuine", f"-Wl,{link}"), work / "plugin.so")
    shutil.copy(library("impostor", f"-Wl,{link}"), work / "impostor.so")
    profile = record([host, "./plugin.so", change], cwd=work).folded
    assert profile.under("entry", "genuine", "genuine_inlined") > 160
    assert profile.under("impostor") == 0


def test_program_overwritten_in_place_after_it_ran(work):
    for name in "genuine", "impostor":
        source = LIBRARY % {"name": name} + "int main(void) { entry(); }"
        shutil.copy(compile_text(source, "-g", "-Wl,--build-id=none"), work / name)
    profile = record(["sh", "-c", "./genuine && cat impostor > genuine"], cwd=work).folded
    assert profile.total > 90 and profile.under("impostor") == 0


def test_library_from_a_memfd(host):
    assert record([host, library("genuine")]).folded.under("genuine", "genuine_inlined") > 160


def test_target_in_another_mount_namespace(work):
    isolated = ["unshare", "--map-root-user", "--mount"]
    if run([*isolated, "true"], status=None).status != 0:
        pytest.skip("mount namespaces are not permitted")
    for folder in "inside", "outside":
        (work / folder).mkdir()
    split_off_debug_file(build(work / "inside"), work / "inside/app.debug")
    build(work / "outside", "-Dhot=impostor")
    script = f"mount --bind {work}/inside {work}/outside && exec {work}/outside/app 400"
    profile = record([*isolated, "sh", "-c", script]).folded
    assert profile.under(*CHAIN[:2]) > 300 and profile.under("impostor") == 0


@pytest.mark.parametrize(
    "flags", ["-fuse-ld=bfd", "-Wl,-z,ibtplt", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold"]
)
def test_plt_stubs(flags):
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        int (*volatile taken)(const char *);
        int main(int argc, char **argv) { taken = puts; puts(getenv(argv[0])); return rand(); }
    """
    binary = compile_text(source, flags)
    listing = run(["objdump", "-d", "--disassemble=main", binary]).stdout.splitlines()
    calls = [
        line.split()[-2] for line in listing if "\tcall" in line or "\tjmp" in line or "\tb" in line
    ]
    addresses = [int(target, 16) + step for target in calls for step in (0, 4)]
    chains = lookup.read_chains(lookup.symbolize(lookup.write_profile(binary, addresses))[0])
    assert stacks(chains) == {("getenv@plt",), ("puts@plt",), ("rand@plt",)}


def test_without_the_reader_names_come_from_symbol_tables(work):
    for path in built().glob("*stackbeat*"):
        if path.name != "stackbeat-names":
            shutil.copy(path, work)
    outcome = run(
        [work / "stackbeat", "record", "-q", "-o", "out.folded", "--", build(work), "80"], cwd=work
    )
    assert outcome.stderr.count("\n") == 1 and "stackbeat-names" in outcome.stderr
    assert read_folded(work / "out.folded").leaf("hot") > 50


@pytest.mark.parametrize("flags", ["-O2", "-Wl,-z,force-bti,-z,pac-plt", "-no-pie"])
def test_profile_from_another_cpu(flags):
    compiler = "aarch64-linux-gnu-gcc"
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    source = '#include <stdlib.h>\nint main(void) { return rand() + !getenv("HOME"); }'
    binary = compile_text(source, "-g", flags, compiler=compiler)
    listing = run(["aarch64-linux-gnu-objdump", "--disassemble=main", binary]).stdout
    calls = {name: int(at, 16) for at, name in re.findall(r"\tbl\t(\w+) <(\S+)>", listing)}
    expected = {at + step: name for name, at in calls.items() for step in (0, 4, 8, 12)}
    chains = lookup.read_chains(lookup.symbolize(lookup.write_profile(binary, expected))[0])
    assert len(calls) == 2
    assert {address: chain[0].name for address, chain in chains.items()} == expected


def test_stripped_go_program(work):
    (work / "spin.go").write_text(
        """package main
        //go:noinline
        func spin() (sum int) { for i := 0; i < 3e8; i++ { sum += i }; return }
        func main() { println(spin()) }
        """
    )
    run(["go", "build", "-ldflags=-s", "spin.go"], cwd=work)
    assert record([work / "spin"]).folded.share("main.main", "main.spin") > 0.5


def test_programs_that_share_a_build_id_keep_their_own_names():
    source = '#include "burn.h"\nFRAME static void %s(void) { burn_ms(60); }\nint main() { %s(); }'
    names = "first", "other"
    programs = [compile_text(source % (name, name), "-Wl,--build-id=0x1234abcd") for name in names]
    folded = record(["sh", "-c", '"$0"; "$1"', *programs]).folded
    assert all(folded.share("main", name) > 0.3 for name in names), folded
