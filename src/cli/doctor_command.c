/* `stackbeat doctor`: tries each way of sampling, and says what works and how to get the rest. */
#include "cli/doctor_command.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/own_runtime.h"
#include "capture/loaded_module.h"
#include "capture/safety.h"
#include "capture/target.h"
#include "cli/command.h"
#include "cli/options/help.h"
#include "engine/perf_clocks.h"
#include "engine/wall.h"
#include "record/agent/source.h"
#include "record/attach/refusal.h"
#include "record/attach/source.h"
#include "record/launch/supervisor.h"
#include "record/perf/ring.h"
#include "record/ptrace/feed.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The command records itself, run with this option, to measure the rate. */
#define SPIN_OPTION "--spin"
#define SPIN_NS (200 * SB_NS_PER_MS)
#define SHORTEST_PERIOD_NS (50 * SB_NS_PER_US)

enum { TEXT_COLUMN = 26, LINE_COLUMNS = 96 };

static void print_wrapped(const char *text)
{
    for (size_t column = TEXT_COLUMN; *text; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");

        if (column > TEXT_COLUMN && column + 1 + length > LINE_COLUMNS) {
            printf("\n%*s", TEXT_COLUMN, "");
            column = TEXT_COLUMN;
        }
        if (column > TEXT_COLUMN)
            column += (size_t)printf(" ");
        column += (size_t)printf("%.*s", (int)length, text);
        text += length;
    }
    putchar('\n');
}

__attribute__((format(printf, 3, 4))) static void row(const char *verdict, const char *subject,
                                                      const char *format, ...)
{
    char text[640];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("  %-8s%-*s", verdict, TEXT_COLUMN - 10, subject);
    print_wrapped(text);
}

/* Prints the cause and cure of a failure, or else what works. Returns whether it works. */
static bool check(int result, const char *subject, const char *what_works)
{
    row(result < 0 ? "no" : "yes", subject, "%s", result < 0 ? sb_last_error() : what_works);
    return result >= 0;
}

static int record_spinner(struct sb_recorder *recorder, struct sb_supervisor *supervisor,
                          struct sb_program *program)
{
    struct sb_agent_source *agent;
    int result = sb_agent_source_add(recorder, NULL, SB_CLOCK_AUTO, &agent);

    if (result == 0)
        result = sb_supervisor_add(supervisor, recorder, program, false);
    if (result == 0)
        result = sb_program_fork(program, sb_agent_source_preload(agent));
    if (result == 0)
        result = sb_program_release(program);
    if (result == 0)
        result = sb_recorder_run(recorder);
    sb_recording_catch_up(recorder->recording);
    if (result == 0 &&
        (recorder->recording->window.samples == 0 || recorder->family.ended_cpu_ns == 0))
        result = sb_fail(EIO, "a trial recording got no samples; the loader may ignore LD_PRELOAD");
    return result;
}

static int measure_highest_rate(double *out_hz)
{
    static char *const command[] = { "/proc/self/exe", "doctor", SPIN_OPTION, NULL };
    char *const loaded_command[] = { command[0], program_invocation_name, command[1], command[2],
                                     NULL };
    struct sb_recorder recorder = { 0 };
    struct sb_supervisor supervisor = { 0 };
    struct sb_program program;
    int result = sb_program_init(&program, sb_runtime_is_own() ? loaded_command : command);

    /* They name libraries for the system's C library, which the spinner does not use. */
    if (sb_runtime_is_own()) {
        unsetenv("LD_PRELOAD");
        unsetenv("LD_LIBRARY_PATH");
    }
    if (result == 0)
        result = sb_recorder_init(&recorder, SB_PROFILE_CPU, SHORTEST_PERIOD_NS);
    if (result == 0) {
        sb_supervisor_prepare();
        result = record_spinner(&recorder, &supervisor, &program);
    }
    if (result == 0)
        *out_hz = (double)(recorder.recording->window.samples * SB_NS_PER_S) /
                  (double)recorder.family.ended_cpu_ns;
    /* On a busy machine a thread can meet more ticks than its CPU time would suggest. */
    if (result == 0 && !recorder.recording->clocks[SB_CLOCK_SLOT_PERF])
        *out_hz = SB_MIN(*out_hz, (double)SB_NS_PER_S / (double)sb_tick_ns());
    sb_recorder_deinit(&recorder);
    sb_supervisor_deinit(&supervisor);
    return result;
}

static bool examine_commands(void)
{
    double hz = 0;

    puts("\nRecording a command");
    bool works = check(measure_highest_rate(&hz), "record", "a trial recording got samples");
    if (sb_kernel_timers_are_safe())
        row("yes", "timer clock", "up to %.0f Hz, the kernel's tick",
            (double)SB_NS_PER_S / (double)sb_tick_ns());
    else
        row("no", "timer clock", "%s", sb_gap_cause(SB_GAP_OBSTACLES + SB_OBSTACLE_KERNEL).cure);
    check(sb_perf_clocks_check(0), "perf clock", "for rates above the tick, and for periodic work");
    if (works)
        row("", "highest rate", "%.0f Hz in the trial, which asked for %.0f", hz,
            (double)SB_NS_PER_S / SHORTEST_PERIOD_NS);
    int result = sb_wall_check_kernel();
    check(result ? result : sb_check_yama(true), "wall mode", "blocked threads can be read");
    return works;
}

static bool examine_perf_ring(void)
{
    struct sb_feed *feed;
    int result = sb_perf_ring_create(SB_NS_PER_MS, &feed);

    if (result == 0 && feed->gap == SB_GAP_SYSTEM_TIME)
        row("partly", "perf ring", "%s", sb_perf_ring_kernel_time_advice);
    else
        check(result ? sb_fail_perf_ring(-result, 0) : 0, "perf ring", "user and system time");
    if (result == 0)
        feed->destroy(feed);
    return result == 0;
}

static bool examine_ptrace(void)
{
    int result = sb_ptrace_feed_probe();

    result = result ? sb_fail_ptrace(-result, 0) : sb_check_yama(true);
    return check(result ? result : sb_attach_check_ptrace_is_harmless(), "ptrace",
                 "used where the perf ring is refused");
}

static void examine_attaching(void)
{
    puts("\nAttaching (--pid) and static programs");
    bool has_perf_ring = examine_perf_ring(), has_ptrace = examine_ptrace();

    if (!has_perf_ring && !has_ptrace)
        row("no", "--pid", "needs one of the two");
    else if (sb_check_yama(false) < 0)
        row(has_perf_ring ? "partly" : "no", "--pid", "%s%s",
            has_perf_ring ? "in CPU mode only: " : "", sb_last_error());
    else if (sb_may_look_into_any_process())
        row("yes", "--pid", "for the processes of every user");
    else
        row("yes", "--pid", "for your own processes; run as root for those of other users");
}

static int find_c_library(struct dl_phdr_info *info, size_t size, void *out)
{
    (void)size;
    return (strstr(info->dlpi_name, "/libc.so") || strstr(info->dlpi_name, "/ld-musl")) &&
           sb_loaded_module_read(info, out);
}

static bool has_debug_file_of_c_library(void)
{
    struct sb_loaded_module library;
    char id[2 * SB_LOADED_BUILD_ID_MAX_BYTES + 1], path[128];

    if (!dl_iterate_phdr(find_c_library, &library) || library.build_id_bytes == 0)
        return false;
    for (size_t i = 0; i < library.build_id_bytes; i++)
        snprintf(id + 2 * i, 3, "%02x", library.build_id[i]);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    return access(path, R_OK) == 0;
}

static void examine_debug_information(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");

    puts("\nDebug information (for lines and inlined functions; stacks are whole without it)");
    if (sb_runtime_is_own())
        row("?", "C library", "not checked; `record --list-debug-files` shows where it is sought");
    else if (has_debug_file_of_c_library())
        row("yes", "C library", "its debug file is in /usr/lib/debug");
    else
        row("no", "C library", "install its debug package (on Debian and Ubuntu, libc6-dbg)");
    if (servers && servers[strspn(servers, " ")])
        row("yes", "debuginfod", "--debuginfod downloads from DEBUGINFOD_URLS (not tried here)");
    else
        row("no", "debuginfod",
            "to download debug files, set DEBUGINFOD_URLS (on Debian, to "
            "https://debuginfod.debian.net) and pass --debuginfod");
}

static void spin(void)
{
    while (sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) < SPIN_NS)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

int sb_doctor_command(int argc, char **argv)
{
    struct utsname system;

    if (argc == 2 && strcmp(argv[1], SPIN_OPTION) == 0) {
        spin();
        return 0;
    }
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        sb_help_print(SB_COMMAND_DOCTOR);
        return 0;
    }
    if (argc > 1) {
        sb_complain("doctor takes no arguments, but got '%s'", argv[1]);
        return SB_EXIT_USAGE;
    }
    uname(&system);
    printf("stackbeat " SB_VERSION " on Linux %s, %s, as uid %u\n", system.release, system.machine,
           geteuid());
    bool can_record = examine_commands();
    examine_attaching();
    examine_debug_information();
    return can_record ? 0 : SB_EXIT_FAILURE;
}
