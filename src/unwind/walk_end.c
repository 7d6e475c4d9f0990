#include "unwind/walk_end.h"

static const struct sb_walk_cause causes[SB_WALK_END_COUNT] = {
    [SB_WALK_STACK_CUT] = { "[stack larger than its copy]",
                            "start the program under `stackbeat record`, or attach with --via "
                            "ptrace; both copy more of the stack than perf does" },
    [SB_WALK_GENERATED_CODE] = { "[generated code without frame pointers]",
                                 "have the runtime keep them (java -XX:+PreserveFramePointer), or "
                                 "turn its compiler off (luajit -joff)" },
    [SB_WALK_UNKNOWN_CODE] = { "[no unwind information]",
                               "build the outermost function with -fasynchronous-unwind-tables, or "
                               "add CFI directives to its assembly" },
    [SB_WALK_BAD_RULES] = { "[wrong unwind information]",
                            "mend the CFI of the outermost function; if it starts a coroutine, "
                            "mark "
                            "its return address with .cfi_undefined" },
    [SB_WALK_OTHER_STACK] = { "[caller on another stack]",
                              "Go has left a goroutine's stack, which the perf ring cannot copy; "
                              "--via ptrace can" },
    [SB_WALK_NO_REGISTERS] = { "[registers of a blocked thread unknown]",
                               "build the outermost function with -O2 -fomit-frame-pointer, so "
                               "that "
                               "the stack pointer alone leads to its caller" },
    [SB_WALK_FILE_MISSING] = { "[module file not found]",
                               "keep programs and libraries in place and readable until a moment "
                               "after they end, and replace them by renaming" },
    [SB_WALK_NO_DESCRIPTORS] = { "[out of file descriptors]", "raise the limit with `ulimit -n`" },
};

struct sb_walk_cause sb_walk_end_cause(enum sb_walk_end end)
{
    return causes[end];
}
