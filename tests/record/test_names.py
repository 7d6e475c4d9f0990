"""Frames get their own names, or none."""

import re

from support import compile_text, pprof, record, run


def test_cpp_is_demangled():
    source = """
        #include "burn.h"
        namespace shop { template <class T> struct Cart { FRAME void total(T) { burn_ms(80); } }; }
        int main() { shop::Cart<int>().total(1); }
    """
    hottest, _ = record([compile_text(source, file="a.cc")]).folded.stacks.most_common(1)[0]
    assert hottest[-1].startswith("shop::Cart<int>::total")


def test_stripped_functions_get_one_frame_each_and_no_neighbours_name(work):
    library_source = """
        #include "burn.h"
        __asm__(".text\\n.globl sizeless\\n.type sizeless, %function\\nsizeless: ret");
        FRAME static void first(void) { burn_ms(120); }
        FRAME static void second(void) { burn_ms(60); }
        FRAME void exported(void) { first(); second(); }
    """
    library = compile_text(library_source, "-shared", "-fPIC", "-fno-toplevel-reorder")
    symbols = run(["nm", library]).stdout
    stripped = work / "libstripped.so"
    run(["strip", "-o", stripped, library])
    program = compile_text("void exported(void); int main(void) { exported(); }", stripped)

    profile = record([program]).folded
    assert profile.under("sizeless") == 0
    for name, ms in ("first", 120), ("second", 60):
        start = int(re.search(rf"(\w+) t {name}$", symbols, re.MULTILINE)[1], 16)
        assert abs(profile.under("main", "exported", f"libstripped.so+{start:#x}") - ms) < 20


def test_vdso_is_walked():
    source = """
        #include "burn.h"
        FRAME static void reader(void) { while (thread_cpu_ms() < 200)
            for (int i = 0; i < 10000; i++) clock_ms(CLOCK_MONOTONIC); }
        int main(void) { reader(); }
    """
    recording = record([compile_text(source)])
    profile = recording.folded
    # The C library's function calls the vDSO's.
    leaves = [
        stack[stack.index("reader") + 1 :]
        for stack in profile.stacks.elements()
        if "reader" in stack
    ]
    assert len(leaves) > 0.95 * (profile.total - profile.under("[unsampled]"))
    assert sum(len(frames) >= 2 for frames in leaves) > 0.3 * len(leaves)
    assert "[vdso]" in pprof("-raw", recording.pprof_path)


def test_cut_stack_keeps_its_leaf_under_truncated():
    source = """
        #include "burn.h"
        #include <pthread.h>
        FRAME static void leaf(void) { burn_ms(150); }
        FRAME static void *huge(void *unused) {
            volatile char locals[200 << 20]; locals[0] = 0; leaf(); return unused; }
        int main(void) {
            pthread_attr_t large; pthread_t thread;
            pthread_attr_init(&large); pthread_attr_setstacksize(&large, 256 << 20);
            return pthread_create(&thread, &large, huge, 0) || pthread_join(thread, 0);
        }
    """
    profile = record([compile_text(source, "-fno-stack-clash-protection")]).folded
    with_leaf = [stack for stack in profile.stacks if "leaf" in stack]
    assert with_leaf and all(stack[0] == "[truncated]" for stack in with_leaf), profile


def test_hostile_names_stay_text(work):
    source = r"""
        #include "burn.h"
        #include <sys/prctl.h>
        FRAME void odd(void) __asm__("\"a;b\033[31m 7\"");
        FRAME void odd(void) { burn_ms(80); }
        int main(void) { prctl(PR_SET_NAME, "x;\n\033[2J\xff"); odd(); }
    """
    recording = record([compile_text(source, compiler="clang")])
    assert "\x1b" not in recording.stderr
    hottest, weight = recording.folded.stacks.most_common(1)[0]
    assert hottest[-2] == "main" and weight > 50
