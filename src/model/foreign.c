#include "model/foreign.h"

#include "base/array.h"
#include "base/error.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#define DIGITS "0123456789"
#define BY_PPROF "`go tool pprof -proto PROGRAM FILE > profile.pb.gz` converts it"
/* Go's pprof reads these too, but finds no names in programs that are not Go. */
#define BY_GPERFTOOLS                                                                         \
    "gperftools' `pprof --collapsed PROGRAM FILE` (in Debian, google-pprof) turns that into " \
    "folded text"
#define USE_RECORDING "give the .pb.gz file that it was made from"
#define BY_SPEEDSCOPE "speedscope opens it"

enum { HEAD_BYTES = 4096, TAR_MARK_OFFSET = 257 };

/* A start of this length is no accident, even if the rest could be folded text. */
enum { SURE_START_BYTES = 8 };

struct foreign_form {
    const char *start; /* of the file */
    size_t start_bytes;
    const char *mark; /* somewhere in its head; NULL if the start is enough */
    const char *description;
};

#define STARTS(text) text, sizeof text - 1

/* The first that fits counts. */
static const struct foreign_form forms[] = {
    { STARTS("PERFILE2"), NULL,
      "perf's own data; `perf script -i FILE | stackcollapse-perf.pl` turns that into folded "
      "text" },
    { STARTS("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), NULL,
      "a gperftools CPU profile; " BY_GPERFTOOLS },
    { STARTS("\0\0\0\0\3\0\0\0\0\0\0\0"), NULL, "a 32-bit gperftools CPU profile; " BY_GPERFTOOLS },
    { STARTS("heap profile:"), NULL, "a heap profile in gperftools' text form; " BY_GPERFTOOLS },
    { STARTS("goroutine profile:"), NULL, "a Go profile in text form; " BY_PPROF },
    { STARTS("--- contention"), NULL, "a contention profile in text form; " BY_PPROF },
    { STARTS("--- mutex"), NULL, "a contention profile in text form; " BY_PPROF },
    { STARTS("heap_v2/"), NULL,
      "a jemalloc heap profile; `jeprof --collapsed PROGRAM FILE` turns that into folded text" },
    { STARTS("go 1."), " trace",
      "a Go execution trace; `go tool trace -pprof=sched FILE` makes a profile of it" },
    { STARTS("FLR\0"), NULL,
      "a Java Flight Recorder file; async-profiler's `jfrconv -o collapsed` turns that into folded "
      "text" },
    { STARTS("--- Execution profile"), NULL,
      "async-profiler's text report; record with `-o collapsed` to get folded text" },
    { STARTS("gmon"), NULL,
      "gprof's data, which has no whole stacks; `gprof PROGRAM FILE` reads it" },
    { STARTS("# callgrind format"), NULL,
      "Callgrind's data, which has no whole stacks; `callgrind_annotate` reads it" },
    { STARTS("desc:"), "\ntime_unit:", "Massif's data; `ms_print` reads it" },
    { STARTS(""), "\nevents: ",
      "Cachegrind's or Callgrind's data, which has no whole stacks; KCachegrind reads it" },
    { STARTS("DTiJ"), NULL,
      "a jitdump file, which has names and no samples; `stackbeat record` reads it by itself" },
    { STARTS("\177ELF"), NULL,
      "a program, a library or a core dump; `stackbeat record -- PROGRAM` makes a profile" },
    { STARTS("\x28\xb5\x2f\xfd"), NULL, "compressed with zstd; `zstd -d` unpacks it" },
    { STARTS("\3757zXZ"), NULL, "compressed with xz; `xz -d` unpacks it" },
    { STARTS("BZh"), "1AY&SY", "compressed with bzip2; `bzip2 -d` unpacks it" },
    { STARTS("\x1f\x8b"), NULL, "compressed twice; `gzip -d` unpacks it" },
    { STARTS("PK\3\4"), NULL, "a zip archive; `unzip` unpacks it" },
    { STARTS("<?xml"), NULL, "an SVG picture or other XML; " USE_RECORDING },
    { STARTS("<svg"), NULL, "an SVG picture; " USE_RECORDING },
    { STARTS("<!"), NULL, "a web page; " USE_RECORDING },
    { STARTS("<html"), NULL, "a web page; " USE_RECORDING },
    { STARTS("{"), "speedscope", "speedscope's JSON; " USE_RECORDING },
    { STARTS("{"), "\"meta\"", "the Firefox Profiler's JSON; open it there, or " USE_RECORDING },
    { STARTS("{"), "\"callFrame\"", "a V8 .cpuprofile; " BY_SPEEDSCOPE },
    { STARTS(""), "\"ph\":", "a trace in Chrome's JSON format; Perfetto or " BY_SPEEDSCOPE },
    { STARTS("{"), "\":", "JSON; have the tool that wrote it write pprof or folded text" },
    { STARTS("#"), "\n# Overhead",
      "the output of `perf report`; `perf script | stackcollapse-perf.pl` gives folded text" },
    { STARTS("Attaching "), "probe",
      "bpftrace's output; `stackcollapse-bpftrace.pl FILE` turns that into folded text" },
    { STARTS("Sampling at "), "Hertz",
      "the output of BCC's profile; run that with -f to get folded text" },
    { STARTS(""), "\n#1  0x",
      "a debugger's backtraces; `stackcollapse-gdb.pl FILE` turns those into folded text" },
};

static int refuse_form(const void *bytes, size_t size, size_t min_start_bytes)
{
    for (const struct foreign_form *form = forms; form < forms + SB_COUNT_OF(forms); form++)
        if (form->start_bytes >= min_start_bytes && size >= form->start_bytes &&
            !memcmp(bytes, form->start, form->start_bytes) &&
            (!form->mark ||
             memmem(bytes, SB_MIN(size, (size_t)HEAD_BYTES), form->mark, strlen(form->mark))))
            return sb_fail(EINVAL, "it is %s", form->description);
    return 0;
}

int sb_explain_foreign(const void *bytes, size_t size, int error)
{
    if (error != -EINVAL)
        return error;
    if (size > TAR_MARK_OFFSET + 5 && !memcmp((const char *)bytes + TAR_MARK_OFFSET, "ustar", 5))
        return sb_fail(EINVAL, "it is a tar archive; `tar xf` unpacks it");
    return refuse_form(bytes, size, 0) ?: error;
}

/* perf gives each sample a time such as " 8123.456789:". */
static bool has_perf_time(const char *text)
{
    for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
        const size_t decimals = strspn(dot + 1, DIGITS);
        const char *start = dot;

        while (start > text && strchr(DIGITS, start[-1]))
            start--;
        if (start < dot && (start == text || start[-1] == ' ') &&
            (decimals == 6 || decimals == 9) && dot[1 + decimals] == ':' &&
            strchr(" \r\n", dot[2 + decimals]))
            return true;
    }
    return false;
}

int sb_refuse_lookalike(const void *bytes, size_t size)
{
    char head[HEAD_BYTES + 1];

    *(char *)mempcpy(head, bytes, SB_MIN(size, (size_t)HEAD_BYTES)) = '\0';
    if (has_perf_time(head))
        return sb_fail(EINVAL, "it is the output of `perf script`; `stackcollapse-perf.pl FILE` "
                               "turns that into folded text");

    const char *line = head + strspn(head, "\r\n");

    if (line[0] == '@' && strstr(line, "]: "))
        return sb_fail(EINVAL, "it is bpftrace's output; `stackcollapse-bpftrace.pl FILE` turns "
                               "that into folded text");
    return refuse_form(bytes, size, SURE_START_BYTES);
}
