"""Different functions never share a row, and folded code is not given one function's name."""

import pytest

from support import LIBRARY_FLAGS, ROOT, Process, open_directory, read_folded, read_pprof
from support import record, run, stackbeat

# With one argument it profiles itself into that file; with two it goes on until it is killed.
MAIN = """
    #include <stackbeat/stackbeat.h>
    #include <stdio.h>
    void work(void);
    int main(int argc, char **argv) {
        if (argc == 2 && stackbeat_start(argv[1]) != 0) return 1;
        puts("started");
        fflush(stdout);
        do work(); while (argc == 3);
        return argc == 2 ? stackbeat_stop() : 0;
    }
"""


def build(files, *flags, compiler="gcc"):
    folder = open_directory()
    main = "main.cc" if compiler.endswith("++") else "main.c"
    for name, text in {**files, main: MAIN}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text('#include "burn.h"\n' + text)
    sources = [name for name in (*files, main) if not name.endswith(".h")]
    library = [flag.replace("{built}", str(stackbeat().parent)) for flag in LIBRARY_FLAGS]
    common = ["-O2", "-Wl,--build-id", f"-I{ROOT}/tests/support", "-o", "app"]
    run([compiler, *common, *flags, *sources, *library], cwd=folder)
    return folder / "app"


def recorded(program):
    return record([program]).folded


def attached(program):
    output = open_directory() / "attached.folded"
    with Process([program, "for", "ever"]) as process:
        process.wait_for_output("started")
        run([stackbeat(), "record", "--pid", process.pid, "--duration", "1s", "-o", output])
    return read_folded(output)


def by_the_library(program, symbolize=False):
    output = open_directory() / "own.pb.gz"
    run([program, output])
    if symbolize:
        run([stackbeat(), "symbolize", output])
    return read_pprof(output)


def symbolized(program):
    return by_the_library(program, symbolize=True)


def names(profile, word):
    return {name for stack in profile.stacks for name in stack if word in name}


def helper_file(caller, kind="FRAME", ms=40):
    return f"""
        static {kind} void helper(void) {{ burn_ms({ms}); }}
        FRAME void {caller}(void) {{ helper(); }}
    """


def calls(*functions):
    declared = "".join(f"void {name}(void);" for name in functions)
    return declared + "void work(void) {" + "".join(f"{name}();" for name in functions) + "}"


STATICS = {
    "a.c": helper_file("from_a"),
    "b.c": helper_file("from_b", ms=41),
    "work.c": calls("from_a", "from_b"),
}
INLINE = "inline __attribute__((always_inline))"


@pytest.mark.parametrize("profile_of", [recorded, attached, by_the_library, symbolized])
def test_static_functions_get_their_files(profile_of):
    profile = profile_of(build(STATICS, "-g"))
    assert names(profile, "helper") == {"helper (a.c)", "helper (b.c)"}
    assert profile.under("from_a", "helper (a.c)") == profile.under("helper (a.c)")


@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-fuse-ld=gold", "-g -flto"])
def test_static_functions_however_they_are_linked(flags):
    profile = recorded(build(STATICS, *flags.split()))
    assert names(profile, "helper") == {"helper (a.c)", "helper (b.c)"}


def test_a_name_does_not_depend_on_what_else_ran_or_on_lines():
    edited = STATICS | {"a.c": "\n\n\n" + STATICS["a.c"], "work.c": calls("from_a")}
    assert names(recorded(build(edited, "-g")), "helper") == {"helper (a.c)"}


def test_files_of_one_name_and_a_global_namesake():
    files = {
        "x/util.c": helper_file("from_a"),
        "y/util.c": helper_file("from_b", ms=41),
        "work.c": "FRAME void helper(void) { burn_ms(42); }" + calls("from_a", "from_b", "helper"),
    }
    program = build(files, "-g")
    expected = {"helper", "helper (util.c #1)", "helper (util.c #2)"}
    assert names(recorded(program), "helper") == expected
    assert names(by_the_library(program), "helper") == expected


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_static_functions(compiler):
    files = STATICS | {"a.c": helper_file("from_a", INLINE), "b.c": helper_file("from_b", INLINE)}
    profile = recorded(build(files, "-g", compiler=compiler))
    assert names(profile, "helper") == {"helper (a.c)", "helper (b.c)"}
    assert names(profile, "burn_ms") == {"burn_ms"}


def test_the_copies_of_a_headers_function_are_one_function():
    files = STATICS | {"helper.h": "static FRAME void helper(void) { burn_ms(40); }"}
    for unit in "ab":
        files[f"{unit}.c"] = f'#include "helper.h"\nvoid from_{unit}(void) {{ helper(); }}'
    assert names(recorded(build(files, "-g")), "helper") == {"helper"}


OVERLOADS = """
    struct Parser {
        KIND void parse(int) { burn_ms(30); }
        KIND void parse(const char *) const { burn_ms(31); }
        KIND void alone(int) { burn_ms(32); }
    };
    void work() { Parser p; p.parse(1); p.parse(""); p.alone(1); }
"""


@pytest.mark.parametrize(
    "kind, profile_of", [("FRAME", recorded), ("FRAME", by_the_library), (INLINE, recorded)]
)
def test_overloads_get_their_parameters(kind, profile_of):
    program = build({"work.cc": OVERLOADS.replace("KIND", kind)}, "-g", compiler="g++")
    assert names(profile_of(program), "Parser") == {
        "Parser::parse(int)",
        "Parser::parse(char const*) const",
        "Parser::alone",
    }


def test_gccs_inlined_lambdas_are_numbered():
    source = """
        void work() {
            auto first = []() __attribute__((always_inline)) { burn_ms(30); };
            auto second = [](auto ms) __attribute__((always_inline)) { burn_ms(ms); };
            second(120);
            first();
        }
    """
    profile = recorded(build({"work.cc": source}, "-g", compiler="g++"))
    first, second = sorted(names(profile, "lambda"))
    assert first == "work::{lambda#1}::operator()"
    assert second.startswith("work::{lambda#2}::operator()")
    assert profile.under(second) > profile.under(first)


FOLDED = {
    "work.c": """
        #define TWIN(name) __attribute__((noinline)) void name(int ms) { burn_ms(ms); }
        TWIN(never_called) TWIN(really_hot) TWIN(through_pointer)
        volatile int ms = 40, never;
        void (*volatile pointer)(int) = through_pointer;
        FRAME void direct(void) { if (never) never_called(1); really_hot(ms); ms += never; }
        FRAME void indirect(void) { pointer(ms); ms += never; }
        void work(void) { direct(); indirect(); }
    """
}
ALL_THREE = "never_called | really_hot | through_pointer"


@pytest.mark.parametrize(
    "compiler, linker, profile_of, called",
    [
        ("clang", "lld", recorded, "really_hot"),
        ("gcc", "gold", attached, "really_hot"),
        ("clang", "lld", symbolized, "really_hot"),
        ("clang", "lld", by_the_library, ALL_THREE),
    ],
)
def test_code_that_the_linker_folded(compiler, linker, profile_of, called):
    flags = ["-g", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    profile = profile_of(build(FOLDED, *flags, compiler=compiler))
    assert profile.under("direct", called) > 0.9 * profile.under("direct") > 0, profile
    assert profile.under("indirect", ALL_THREE) > 0.9 * profile.under("indirect") > 0, profile


def test_code_that_gcc_folded():
    source = """
        volatile long sum, never;
        #define TWIN(name) __attribute__((noinline)) static void name(long n) { while (n--) sum++; }
        TWIN(one) TWIN(other)
        FRAME void from_one() { one(sum % 2 + 400000); }
        FRAME void from_other() { other(sum % 2 + 400001); }
        void work() { repeat_for(40, from_one); repeat_for(40, from_other); }
    """
    program = build({"work.cc": source}, "-g", compiler="g++")
    rows = [line.split() for line in run(["nm", "-C", program]).stdout.splitlines()]
    assert len({row[0] for row in rows if row[-1] in ("one(long)", "other(long)")}) == 1
    profile = recorded(program)
    for name in ("one", "other"):
        assert profile.under(f"from_{name}", name) > 0.9 * profile.under(f"from_{name}") > 0
