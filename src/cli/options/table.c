#include "cli/options/table.h"

#include <stddef.h>

#define QUOTED(value) #value
#define TEXT(macro) QUOTED(macro)
#define MAX_HZ TEXT(SB_MAX_HZ)
#define DEFAULT_HZ TEXT(SB_DEFAULT_HZ)
#define DEFAULT_WALL_HZ TEXT(SB_DEFAULT_WALL_HZ)
#define DEFAULT_ROWS TEXT(SB_DEFAULT_ROWS)
#define DEFAULT_MIN_PERCENT TEXT(SB_DEFAULT_MIN_PERCENT)

static const struct sb_option help_option[] = {
    { "help", 'h', NULL, .help = "print this help" },
    { 0 },
};

static const struct sb_option debug_options[] = {
    { "debug-dir", SB_OPTION_DEBUG_DIR, "DIR",
      .help = "also look for binaries and debug files anywhere under DIR; may repeat" },
    { "debuginfod", SB_OPTION_DEBUGINFOD, NULL,
      .help = "download missing debug files from the servers in DEBUGINFOD_URLS" },
    { "list-debug-files", SB_OPTION_LIST_DEBUG_FILES, NULL,
      .help = "print each place where a debug file is looked for" },
    { 0 },
};

static const struct sb_option record_options[] = {
    { "frequency", 'F', "HZ",
      .help = "samples per second of a thread's time, 1 to " MAX_HZ " (default: " DEFAULT_HZ ")" },
    { "output", 'o', "FILE",
      .help = "write FILE; may repeat (default: " SB_DEFAULT_PROFILE " and " SB_DEFAULT_PAGE ")" },
    { "source", SB_OPTION_SOURCE, NULL,
      .help = "put the text of hot source lines in the HTML report" },
    { "interpreter", SB_OPTION_INTERPRETER, NULL,
      .help = "show the Python interpreter's C frames as well as Python's" },
    { "mode", SB_OPTION_MODE, "MODE",
      .help = "cpu (default): where threads run; wall: where they wait too, at " DEFAULT_WALL_HZ
              " Hz unless -F is given",
      .choices = "cpu wall" },
    { "heap", SB_OPTION_HEAP, NULL,
      .help = "also sample allocations: who allocates, who leaks, who made the peak",
      .more = "The types are alloc_objects, alloc_space, inuse_objects, inuse_space, peak_space "
              "and freed_space, which `report --type` picks." },
    { "heap-interval", SB_OPTION_HEAP_INTERVAL, "SIZE",
      .help = "as --heap, once per SIZE bytes on average; 1 takes every allocation (default: 512K, "
              "and less while little has been allocated)" },
    { "locks", SB_OPTION_LOCKS, NULL,
      .help = "also measure waits for locks: who waits, and who makes them wait",
      .more =
          "The types are contentions and delay, on the waiter's stack, and caused_delay, on the "
          "holder's. `report --by lock` ranks the locks, and the summary shows any deadlock." },
    { "kernel", SB_OPTION_KERNEL, NULL,
      .help = "show the kernel's functions above the program's, where permitted",
      .more = "It samples through the perf ring, and needs root or kernel.perf_event_paranoid of 1 "
              "or less. Even without it, samples have the labels cpu_mode and kernel_entry, and "
              "tables give the kernel's share." },
    { "pid", 'p', "PIDS",
      .help = "record running processes and their descendants, until they end or Ctrl-C; a list "
              "may have commas or spaces" },
    { "delay", SB_OPTION_DELAY, "TIME", .help = "start after TIME, such as 10s or 2m" },
    { "duration", SB_OPTION_DURATION, "TIME",
      .help = "stop and write the profile after TIME; COMMAND runs on" },
    { "command-lines", SB_OPTION_COMMANDS, NULL,
      .help = "label samples with their process's arguments, credentials masked (default: yes, but "
              "not with --spool, --push or --listen)" },
    { "no-command-lines", SB_OPTION_NO_COMMANDS, NULL, .help = "leave the arguments out" },
    { "via", SB_OPTION_VIA, "WAY",
      .help = "how to sample --pid and static programs: perf, ptrace, or auto (default): the one "
              "that loses least",
      .choices = "auto perf ptrace" },
    { "clock", SB_OPTION_CLOCK, "CLOCK",
      .help = "timer: works everywhere, but no faster than the kernel's tick; perf: any rate, "
              "where permitted; auto (default): the better",
      .choices = "auto perf timer" },
    { "wait", SB_OPTION_WAIT, NULL,
      .help = "also wait for the processes that COMMAND leaves running" },
    { "quiet", 'q', NULL, .help = "print no status line and no summary" },
    { 0 },
};

#define ALWAYS_ON \
    "Always on (100 Hz by default; with --spool, --push or --listen, no file unless -o)"

static const struct sb_option always_on_options[] = {
    { "spool", SB_OPTION_FLEET, "DIR", .help = "write one profile for each window to DIR" },
    { "every", SB_OPTION_FLEET, "TIME",
      .help = "the length of a window (default: 10s, or 30s with --duty)" },
    { "duty", SB_OPTION_FLEET, "SHARE",
      .help = "sample only this share of the time, such as 2%: one window at start-up, then one at "
              "a random place in each period" },
    { "spool-cap", SB_OPTION_FLEET, "SIZE",
      .help = "drop the oldest profiles beyond this size (default: 256M)" },
    { "label", SB_OPTION_FLEET, "NAME=VALUE", .help = "label every sample; may repeat" },
    { "push", SB_OPTION_FLEET, "URL",
      .help = "send each profile to Pyroscope; see `stackbeat upload --help`" },
    { "service", SB_OPTION_FLEET, "NAME",
      .help = "the service_name to push (default: the program's name)" },
    { "listen", SB_OPTION_FLEET, "ADDRESS",
      .help = "serve /debug/pprof/profile and a live report at PORT, on loopback, or at HOST:PORT",
      .more = "With --heap it also serves /debug/pprof/heap and /debug/pprof/allocs, and with "
              "--locks /debug/pprof/block and /debug/pprof/mutex." },
    { "allow-host", SB_OPTION_FLEET, "NAME",
      .help = "also answer requests for this host name; may repeat" },
    { 0 },
};

static const struct sb_option report_views[] = {
    { "summary", SB_OPTION_SUMMARY, NULL,
      .help = "what `record` prints: hot path, processes and who waits" },
    { "by", SB_OPTION_BY, "WHAT",
      .help = "the weight of each process, pid, command, thread, tid, module, file or value of a "
              "label; may repeat",
      .choices = "process pid command thread tid module file lock" },
    { "tree", SB_OPTION_TREE, NULL, .help = "the call tree" },
    { "callers", SB_OPTION_CALLERS, "FUNCTION", .help = "the function's callers and callees" },
    { "lines", SB_OPTION_LINES, "FUNCTION",
      .help = "the function's source, with the time in each line" },
    { "asm", SB_OPTION_ASM, "FUNCTION",
      .help = "the function's instructions, with the time in each" },
    { 0 },
};

static const struct sb_option report_options[] = {
    { "output", 'o', "FILE", .help = "write FILE, in the format of its extension; may repeat" },
    { "min", SB_OPTION_MIN, "PERCENT",
      .help = "leave smaller calls out of the tree (default: " DEFAULT_MIN_PERCENT ")" },
    { 0 },
};

static const struct sb_option diff_options[] = {
    { "output", 'o', "FILE",
      .help = "write a differential flame graph, .html or .svg; may repeat" },
    { "threshold", SB_OPTION_THRESHOLD, "PERCENT",
      .help = "the most that the total or any function may grow, beyond noise, as a share of "
              "BEFORE's total" },
    { "normalize", SB_OPTION_NORMALIZE, NULL,
      .help = "scale BEFORE to AFTER's total, for runs of different lengths" },
    { 0 },
};

static const struct sb_option view_options[] = {
    { "rows", 'n', "N", .help = "rows of the table; 0 for all (default: " DEFAULT_ROWS ")" },
    { "total", SB_OPTION_TOTAL, NULL, .help = "rank functions by total time, callees included" },
    { "json", SB_OPTION_JSON, NULL, .help = "print the tables as JSON" },
    { "title", SB_OPTION_TITLE, "TEXT", .help = "the title of a page or graph" },
    { "source", SB_OPTION_SOURCE, NULL, .help = "put the text of hot source lines in the page" },
    { "source-dir", SB_OPTION_SOURCE_DIR, "DIR", .help = "look for source files under DIR first" },
    { 0 },
};

#define FILTERS "Filters (PATTERN is text or a regular expression; module:PATTERN picks modules)"

static const struct sb_option filter_options[] = {
    { "focus", SB_OPTION_FOCUS, "PATTERN", .help = "only stacks with a matching function" },
    { "ignore", SB_OPTION_IGNORE, "PATTERN", .help = "no stacks with a matching function" },
    { "thread", SB_OPTION_THREAD, "PATTERN|TID", .help = "only these threads" },
    { "process", SB_OPTION_PROCESS, "PATTERN|PID", .help = "only these processes" },
    { "label", SB_OPTION_LABEL, "NAME=VALUE",
      .help = "only samples with the label, such as state=blocked; also NAME!=VALUE, NAME~PATTERN, "
              "NAME=10..20 and 'NAME>=10'" },
    { "from", SB_OPTION_FROM, "TIME",
      .help = "only from this time on, counted from the start, such as 2.5s" },
    { "to", SB_OPTION_TO, "TIME", .help = "only up to this time, counted from the start" },
    { "since", SB_OPTION_SINCE, "TIME", .help = "only the last 15m, 2h and so on before now" },
    { "type", SB_OPTION_TYPE, "NAME",
      .help = "the sample type to show, such as wall or alloc_space",
      .choices = "cpu wall alloc_objects alloc_space inuse_objects inuse_space peak_space "
                 "freed_space contentions delay caused_delay" },
    { 0 },
};

#define HIDING "Hiding frames (their weight goes to their callers)"

static const struct sb_option hiding_options[] = {
    { "hide", SB_OPTION_HIDE, "PATTERN", .help = "matching functions" },
    { "hide-inlined", SB_OPTION_HIDE_INLINED, NULL, .help = "inlined functions" },
    { "hide-system", SB_OPTION_HIDE_SYSTEM, NULL,
      .help = "the C library; the standard libraries of C++, Rust, Go and Python" },
    { "interpreter", SB_OPTION_INTERPRETER, NULL,
      .help = "show the Python interpreter's C frames, which are otherwise hidden",
      .more = "They are hidden only where Python's own functions are known: CPython 3.9 to 3.14." },
    { 0 },
};

static const struct sb_option symbolize_options[] = {
    { "output", 'o', "FILE", .help = "write FILE; may repeat (default: update PROFILE)" },
    { "quiet", 'q', NULL, .help = "print only warnings" },
    { 0 },
};

static const struct sb_option upload_options[] = {
    { "url", SB_OPTION_URL, "URL", .help = "the Pyroscope server" },
    { "service", SB_OPTION_SERVICE, "NAME", .help = "the service_name of the profiles" },
    { "watch", SB_OPTION_WATCH, NULL, .help = "keep sending new files, until SIGINT or SIGTERM" },
    { "label", SB_OPTION_LABEL, "NAME=VALUE",
      .help = "add this label to every profile; may repeat" },
    { "keep-label", SB_OPTION_KEEP_LABEL, "NAME",
      .help = "send this label of the samples too; each value becomes a series" },
    { "timeout", SB_OPTION_TIMEOUT, "TIME",
      .help = "the longest that one request may take (default: 10s)" },
    { "retry-for", SB_OPTION_RETRY_FOR, "TIME",
      .help = "without --watch, give up after failing this long (default: 20s)" },
    { "quiet", 'q', NULL, .help = "print only problems" },
    { 0 },
};

static const struct sb_option push_variables[] = {
    { "STACKBEAT_PUSH_TOKEN", .help = "a bearer token" },
    { "STACKBEAT_PUSH_TOKEN_FILE", .help = "a file that holds it" },
    { "STACKBEAT_PUSH_USER", .help = "the user, for basic authentication" },
    { "STACKBEAT_PUSH_PASSWORD", .help = "that user's password" },
    { "STACKBEAT_PUSH_PASSWORD_FILE", .help = "a file that holds it" },
    { "STACKBEAT_PUSH_TENANT", .help = "the tenant (X-Scope-OrgID)" },
    { "STACKBEAT_PUSH_CA_FILE", .help = "a private certificate authority" },
    { "STACKBEAT_PUSH_ALLOW_HTTP", .help = "1 lets credentials go to another host without TLS" },
    { 0 },
};

static const struct sb_syntax record = {
    .name = "record",
    .purpose = "profile a command or a running process",
    .examples = "stackbeat record -- ./my-program --its-option\n"
                "stackbeat record -F 4000 -o build.folded -- make -j8\n"
                "stackbeat record --heap -- ./my-program\n"
                "stackbeat record --mode wall --pid 1234 --duration 10s\n"
                "stackbeat record --every 10s --spool /var/spool/app -- ./my-service\n",
    .usage = "stackbeat record [OPTION]... -- COMMAND [ARG]...\n"
             "stackbeat record [OPTION]... --pid PID[,PID]...\n",
    .description = "Runs COMMAND and samples the stacks of all its threads and child processes. "
                   "The exit status is COMMAND's own, and so is a death by a signal.",
    .operands = SB_OPERANDS_COMMAND,
    .groups = { { "Options", record_options },
                { NULL, debug_options },
                { NULL, help_option },
                { ALWAYS_ON, always_on_options } },
    .lists_formats = true,
};

static const struct sb_syntax report = {
    .name = "report",
    .purpose = "show profiles, or merge and convert them",
    .examples =
        "stackbeat report                            the hottest functions in " SB_DEFAULT_PROFILE
        "\n"
        "stackbeat report --by process               which processes took the time\n"
        "stackbeat report --callers malloc           who calls a function, and what it calls\n"
        "stackbeat report a.pb.gz --tree --hide-system --focus parse\n"
        "stackbeat report a.pb.gz --lines parse_row  the time in each line of a function\n"
        "stackbeat report a.pb.gz b.pb.gz -o both.html\n"
        "stackbeat report /var/spool/app --since 15m\n",
    .usage = "stackbeat report [OPTION]... [PROFILE]...\n",
    .description = "Merges pprof files, folded text (- is standard input) and spool folders. "
                   "With no -o and no other view, prints the hottest functions.",
    .operands = SB_OPERANDS_FILES,
    .groups = { { "Views", report_views },
                { "Options", report_options },
                { NULL, view_options },
                { NULL, debug_options },
                { NULL, help_option },
                { FILTERS, filter_options },
                { HIDING, hiding_options } },
    .lists_formats = true,
};

static const struct sb_syntax diff = {
    .name = "diff",
    .purpose = "show what grew and shrank between two profiles",
    .examples = "stackbeat diff before.pb.gz after.pb.gz\n"
                "stackbeat diff before.pb.gz after.pb.gz -o diff.html\n"
                "stackbeat diff main-runs/ branch-runs/ --threshold 5     fail a CI job\n",
    .usage = "stackbeat diff [OPTION]... BEFORE AFTER\n",
    .description =
        "Prints which functions grew and shrank, and marks as noise what chance can explain. "
        "A side is a profile, a spool, or a folder with a profile of each run: record eight or "
        "more, the two sides in turn. Exits with 1 if the threshold is passed, with 3 if the "
        "runs are too few to tell, and with 2 on any failure.",
    .operands = SB_OPERANDS_FILES,
    .groups = { { "Options", diff_options },
                { NULL, view_options },
                { NULL, help_option },
                { FILTERS, filter_options },
                { HIDING, hiding_options } },
};

static const struct sb_syntax symbolize = {
    .name = "symbolize",
    .purpose = "add names and lines to a profile from debug files",
    .examples = "stackbeat symbolize production.pb.gz --debug-dir build/\n"
                "stackbeat symbolize stackbeat.pb.gz --debuginfod -o named.html\n",
    .usage = "stackbeat symbolize PROFILE [OPTION]...\n",
    .description =
        "Adds names, inlined functions and lines to a pprof file. Binaries and debug files "
        "are matched by build id, so this may run on another machine.",
    .operands = SB_OPERANDS_FILES,
    .groups = { { "Options", symbolize_options }, { NULL, debug_options }, { NULL, help_option } },
    .lists_formats = true,
};

static const struct sb_syntax upload = {
    .name = "upload",
    .purpose = "send a spool of profiles to Pyroscope",
    .examples = "stackbeat upload /var/spool/app --url http://localhost:4040 --service app\n"
                "stackbeat upload /var/spool/app --url https://profiles.example.com --service app "
                "--watch\n",
    .usage = "stackbeat upload DIR --url URL --service NAME [OPTION]...\n",
    .description =
        "Sends the *.pb.gz files in DIR to Pyroscope. Once accepted, a window of the spool is "
        "deleted, and any other file moves to DIR/uploaded. "
        "A file that is refused or corrupt moves to DIR/refused, with the reason beside it.",
    .operands = SB_OPERANDS_FOLDER,
    .groups = { { "Options", upload_options }, { NULL, help_option } },
    .variables = push_variables,
};

static const struct sb_syntax doctor = {
    .name = "doctor",
    .purpose = "say what works on this machine, and how to get the rest",
    .usage = "stackbeat doctor\n",
    .description =
        "Says what works for this user on this machine, and how to get the rest. It changes "
        "nothing. The exit status is 1 if commands cannot be recorded at all.",
    .groups = { { "Options", help_option } },
};

const struct sb_syntax *const sb_syntaxes[SB_COMMAND_COUNT] = {
    [SB_COMMAND_RECORD] = &record, [SB_COMMAND_REPORT] = &report,
    [SB_COMMAND_DIFF] = &diff,     [SB_COMMAND_SYMBOLIZE] = &symbolize,
    [SB_COMMAND_UPLOAD] = &upload, [SB_COMMAND_DOCTOR] = &doctor,
};

const struct sb_option *sb_option_at(const struct sb_syntax *syntax, int position,
                                     const char **out_title)
{
    for (int i = 0; i < SB_MAX_OPTION_GROUPS && syntax->groups[i].options; i++) {
        const struct sb_option_group *group = &syntax->groups[i];

        for (const struct sb_option *option = group->options; option->name; option++) {
            if (position-- > 0)
                continue;
            if (out_title)
                *out_title = option == group->options ? group->title : NULL;
            return option;
        }
    }
    return NULL;
}
