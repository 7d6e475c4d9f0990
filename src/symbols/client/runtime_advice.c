#include "symbols/client/runtime_advice.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "model/inspect.h"
#include "symbols/table_names.h"

#include <string.h>
#include <unistd.h>

#define NODE_FLAGS "with --perf-basic-prof --interpreted-frames-native-stack"

/* A runtime that keeps frame pointers has few cut stacks. */
#define CUT_SHARE 0.2

static const struct runtime {
    const char *module_prefix, *program, *setting;
    const char *mark; /* what the command line or the environment has if the setting is made */
} runtimes[] = {
    { "libjvm.", "java", "with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit", NULL },
    { "node", "node", NODE_FLAGS, "--perf-" },
    { "libnode.", "node", NODE_FLAGS, "--perf-" },
    { "deno", "deno", "with --v8-flags=--perf-basic-prof", "--perf-" },
    { "libcoreclr.", "it", "with DOTNET_PerfMapEnabled=1 in its environment", "_PerfMapEnabled=1" },
    { "beam.", "erl", "with +JPperf true", "JPperf" },
    { "mono", "mono", "with --jitmap", "--jitmap" },
    { "luajit", "luajit", "with -joff, as its compiler writes no names", NULL },
    { "libluajit", "it", "with jit.off(), as LuaJIT's compiler writes no names", NULL },
};

static const struct runtime *const java = &runtimes[0];

/* What the samples of one process show. */
struct process_findings {
    int pid;
    const char *name;
    const struct runtime *runtime; /* NULL if it is not known */
    bool has_generated_names;
    double unnamed_weight, cut_weight; /* the latter is a part of the former */
};

static bool is_unnamed_generated(const struct sb_profile *profile, uint32_t location)
{
    struct sb_code_place place;

    return location != 0 && sb_location_lacks_name(profile, location, &place) &&
           (profile->locations.items[location].mapping == 0 ||
            sb_profile_location_kind(profile, location) == SB_FRAME_JIT);
}

static int pid_of(const struct sb_profile *profile, const struct sb_sample *sample)
{
    const struct sb_label *pid = sb_profile_find_label(profile, sample->label_set, SB_LABEL_PID);

    return pid ? (int)pid->number : 0;
}

/* A majority vote: it finds the process that has most of the unnamed time, if one does. */
static struct process_findings choose_process(const struct sb_profile *profile)
{
    struct process_findings process = { .name = "" };
    double lead = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sb_sample *sample = &profile->samples.items[i];
        const double weight = (double)sb_profile_weight(profile, i);

        if (!is_unnamed_generated(profile, profile->stacks.items[sample->stack].location))
            continue;
        lead += pid_of(profile, sample) == process.pid ? weight : -weight;
        if (lead < 0) {
            const struct sb_label *name =
                sb_profile_find_label(profile, sample->label_set, SB_LABEL_PROCESS);

            process.pid = pid_of(profile, sample);
            process.name = sb_profile_text(profile, name ? name->text : 0);
            lead = -lead;
        }
    }
    return process;
}

static const struct runtime *runtime_named(const char *name)
{
    for (size_t i = 0; i < SB_COUNT_OF(runtimes); i++)
        if (!strncmp(name, runtimes[i].module_prefix, strlen(runtimes[i].module_prefix)) ||
            !strcmp(name, runtimes[i].program))
            return &runtimes[i];
    return NULL;
}

static void study_sample(const struct sb_profile *profile, size_t sample,
                         struct process_findings *process)
{
    const struct sb_stack *stacks = profile->stacks.items;
    const uint32_t leaf = profile->samples.items[sample].stack;
    const double weight = is_unnamed_generated(profile, stacks[leaf].location)
                              ? (double)sb_profile_weight(profile, sample)
                              : 0;

    process->unnamed_weight += weight;
    for (uint32_t stack = leaf; stack; stack = stacks[stack].caller) {
        const struct sb_location *location = &profile->locations.items[stacks[stack].location];
        const enum sb_frame_kind kind = sb_profile_location_kind(profile, stacks[stack].location);

        process->has_generated_names |= kind == SB_FRAME_JIT && location->line_count > 0;
        process->cut_weight += kind == SB_FRAME_TRUNCATED && !stacks[stack].caller ? weight : 0;
        process->runtime =
            process->runtime ?: runtime_named(sb_profile_module_name(profile, location->mapping));
    }
}

/* The profile may be from another machine or an earlier boot, where the pid was another's. */
static bool is_running(const struct sb_profile *profile, const struct process_findings *process)
{
    const int64_t boot_unix_ns =
        (int64_t)(sb_clock_ns(CLOCK_REALTIME) - sb_clock_ns(CLOCK_BOOTTIME));
    struct sb_procfs_stat stat;

    return process->pid > 0 && sb_procfs_read_stat(process->pid, 0, &stat) == 0 &&
           stat.state != 'Z' && !strcmp(stat.name, process->name) &&
           boot_unix_ns + (int64_t)stat.birth_ns <= profile->start_unix_ns + profile->duration_ns;
}

static bool file_has(int pid, const char *name, const char *mark)
{
    char text[32768];
    const int descriptor = sb_procfs_open(pid, 0, name);
    const ssize_t size = descriptor < 0 ? 0 : read(descriptor, text, sizeof text);

    if (descriptor >= 0)
        close(descriptor);
    return size > 0 && memmem(text, (size_t)size, mark, strlen(mark));
}

static void advise_on_java(const struct process_findings *process, bool running, FILE *stream)
{
    if (running)
        fprintf(stream, "  To get them, run `jcmd %d Compiler.perfmap` while you record.\n",
                process->pid);
    else
        fprintf(stream, "  To get them, run java %s, and let it exit by itself.\n", java->setting);
    if (process->cut_weight > CUT_SHARE * process->unnamed_weight)
        fprintf(stream, "  For whole stacks, %s it with -XX:+PreserveFramePointer.\n",
                running ? "restart" : "also run");
}

void sb_print_runtime_advice(const struct sb_profile *profile, FILE *stream)
{
    struct process_findings process = choose_process(profile);
    const bool running = is_running(profile, &process);

    for (size_t i = 0; i < profile->samples.count; i++)
        if (pid_of(profile, &profile->samples.items[i]) == process.pid)
            study_sample(profile, i, &process);

    const struct runtime *runtime = process.runtime ?: runtime_named(process.name);
    const char *mark = running && runtime ? runtime->mark : NULL;

    if (runtime == java && (running || !process.has_generated_names))
        advise_on_java(&process, running, stream);
    else if (process.has_generated_names)
        fputs("  Its perf map or jitdump file lacks that code: the runtime lists only some, or had "
              "not written it yet.\n",
              stream);
    else if (mark &&
             (file_has(process.pid, "cmdline", mark) || file_has(process.pid, "environ", mark)))
        fprintf(stream,
                "  It was told to write them, but no perf map or jitdump file of process %d could "
                "be read.\n",
                process.pid);
    else if (runtime)
        fprintf(stream, "  To get them, %s %s %s.\n", running ? "restart" : "run", runtime->program,
                runtime->setting);
    else
        fputs("  To get them, have the runtime write a perf map or a jitdump file, as node does "
              "with --perf-basic-prof.\n",
              stream);
}
