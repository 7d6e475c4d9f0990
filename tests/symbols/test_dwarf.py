"""Inlined calls and lines are those that llvm-symbolizer finds, however the program was built."""

import shutil
from pathlib import Path

import pytest

from support import compile_program, pprof, record, run
from symbols import lookup
from symbols.builds import CHAIN, PROGRAMS, addresses_of, build, split_off_debug_file, stacks


def line_of(text):
    source = (PROGRAMS / "inlines.c").read_text().splitlines()
    return next(number for number, line in enumerate(source, 1) if text in line)


class Expectation:
    """What llvm-symbolizer says of a binary now, to be compared after it has been changed."""

    def __init__(self, binary, addresses=None):
        addresses = addresses or addresses_of(binary, "hot", "main", "add_all")
        self.theirs = lookup.llvm_chains(binary, addresses)
        self.aliases = lookup.starts_by_name(binary)
        self.profile = lookup.write_profile(binary, addresses)

    def check(self, *options):
        named, outcome = lookup.symbolize(self.profile, "-q", *options)
        assert outcome.stderr == ""
        ours = lookup.read_chains(named)
        for address, theirs in self.theirs.items():
            assert lookup.agree(ours[address], theirs, self.aliases), (
                hex(address),
                ours[address],
                theirs,
            )
        return stacks(ours)


@pytest.mark.parametrize(
    "command",
    [
        "gcc -gdwarf-5",
        "gcc -gdwarf-4",
        "gcc -gdwarf-2",
        "gcc -gdwarf64",
        "gcc -flto",
        "gcc -g1",
        "gcc -gz=zlib",
        "gcc -gz=zlib-gnu",
        "gcc -no-pie",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=mold",
        "gcc -Wl,-z,noseparate-code,-Ttext-segment=0x7000000",
        "clang -gdwarf-5 -fuse-ld=lld",
        "clang -gdwarf-4",
        "clang -gline-tables-only",
        "clang -flto=thin -fuse-ld=lld",
    ],
)
def test_compilers_and_linkers(work, command):
    compiler, *flags = command.split()
    assert CHAIN in Expectation(build(work, *flags, compiler=compiler)).check()


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_discarded_code_does_not_cover_real_code(work, linker):
    binary = build(work, "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}")
    assert not addresses_of(binary, "unused")
    profile = lookup.write_profile(binary, addresses_of(binary, "hot"))
    chains = lookup.read_chains(lookup.symbolize(profile)[0])
    assert stacks(chains) == {CHAIN[:depth] for depth in range(1, 5)}
    assert {chain[-1].line - line_of("void hot(void)") for chain in chains.values()} <= {1, 2, 3}


def test_zstd_sections(work):
    expectation = Expectation(binary := build(work))
    run(["objcopy", "--compress-debug-sections=zstd", binary])
    assert "ZSTD" in run(["readelf", "-t", binary]).stdout
    assert CHAIN in expectation.check()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(work, compiler, version):
    flags = [f"-gdwarf-{version}"]
    # Splitting does not change the code, so the plain build says what to expect.
    expectation = Expectation(build(work, *flags, compiler=compiler))
    binary = build(work, *flags, "-gsplit-dwarf", compiler=compiler)
    expectation.profile = lookup.write_profile(binary, expectation.theirs)
    assert CHAIN in expectation.check()

    objects = sorted(work.glob("*.dwo"))
    # GNU's packer knows only DWARF 4.
    run(["dwp" if version == 4 else "llvm-dwp", *objects, "-o", work / "app.dwp"], timeout=10)
    for path in objects:
        path.unlink()
    assert CHAIN in expectation.check()

    (work / "app.dwp").unlink()
    named, outcome = lookup.symbolize(expectation.profile, "-q")
    assert stacks(lookup.read_chains(named)) == {("hot",), ("main",), ("add_all",)}
    assert outcome.stderr.count("\n") == 1 and ".dwo is missing" in outcome.stderr


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]])
def test_dwz_supplement(work, form):
    # dwz leaves a file alone unless it has enough to share.
    binary = build(work, "-fno-eliminate-unused-debug-types", "-includesignal.h", "-includenetdb.h")
    expectation = Expectation(binary)
    twin = shutil.copy(binary, work / "twin")
    run(["dwz", *form, "-m", work / "common", "-M", "common", binary, twin])
    split_off_debug_file(binary, work / "app.debug", "--compress-debug-sections")
    assert CHAIN in expectation.check()

    (work / "common").unlink()
    named, outcome = lookup.symbolize(expectation.profile, "-q")
    assert ("hot",) in stacks(lookup.read_chains(named))
    assert outcome.stderr.count("\n") == 1 and "common" in outcome.stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_are_qualified(compiler):
    binary = compile_program(PROGRAMS / "scopes.cc", "-g", compiler=compiler)
    code = [at for name, span in lookup.functions(binary) if "shop" in name for at in span]
    found = Expectation(binary, code).check()
    names = {name for stack in found for name in stack}
    assert {"shop::open", "shop::twice<int>", "shop::(anonymous namespace)::Till::ring"} <= names
    assert all(name.startswith("shop::") for name in names)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_are_qualified(work, flags):
    (work / "shop.rs").write_text(
        """
        pub struct Till(u64);
        impl Till { #[inline(always)] fn ring(&mut self) { self.0 = self.0 * self.0 / 7; } }
        #[inline(never)] pub fn open(till: &mut Till) { till.ring(); }
        """
    )
    rustc = ["rustc", "-O", "-g", "--crate-type=lib", "--emit=obj", *flags, "shop.rs"]
    run(rustc, cwd=work, env={"RUSTC_BOOTSTRAP": "1"})
    run(["gcc", "-shared", "shop.o", "-o", "shop.so"], cwd=work)
    code = [
        at for name, span in lookup.functions(work / "shop.so") if "open" in name for at in span
    ]
    found = Expectation(work / "shop.so", code).check()
    # The first is the spelling of the older mangling, which older compilers default to.
    assert {("shop::open", "shop::Till::ring"), ("shop::open", "<shop::Till>::ring")} & found


def test_installed_c_library():
    libc = Path(run(["gcc", "-print-file-name=libc.so.6"]).stdout.strip()).resolve()
    debug_file = lookup.installed_debug_file(libc)
    if not debug_file.exists():
        pytest.skip("libc6-dbg is not installed")
    addresses = addresses_of(debug_file, "malloc", "free", "_int_malloc", "qsort_r")
    expectation = Expectation(libc, addresses)
    expectation.aliases = lookup.starts_by_name(debug_file)
    assert {stack[0] for stack in expectation.check()} == {
        "malloc",
        "free",
        "_int_malloc",
        "qsort_r",
    }


def test_record_gives_inlines_and_lines_by_default(work):
    recording = record([build(work), "150"])
    assert recording.folded.under("main", "repeat_for", *CHAIN) > 10
    line = line_of("innermost's line")
    listing = pprof("-top", "-lines", recording.pprof_path)
    assert f"innermost {PROGRAMS}/inlines.c:{line} (inline)" in listing
