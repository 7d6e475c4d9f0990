/* Every subcommand and option, once. Parsing, --help, the manual page and the shells' completions
 * all come from here. It is plain data, as a cross build compiles it for the building machine too.
 */
#ifndef SB_CLI_OPTIONS_TABLE_H
#define SB_CLI_OPTIONS_TABLE_H

#include <stdbool.h>

#define SB_DEFAULT_PROFILE "stackbeat.pb.gz"
#define SB_DEFAULT_PAGE "stackbeat.html"
#define SB_DEFAULT_HZ 1000
#define SB_DEFAULT_WALL_HZ 100
#define SB_MAX_HZ 20000
#define SB_DEFAULT_ROWS 25
#define SB_DEFAULT_MIN_PERCENT 0.5

/* What getopt_long() returns. An option that has a letter is known by that instead. */
enum sb_option_id {
    SB_FIRST_LONG_OPTION = 256,
    SB_OPTION_ASM = SB_FIRST_LONG_OPTION,
    SB_OPTION_BY,
    SB_OPTION_CALLERS,
    SB_OPTION_CLOCK,
    SB_OPTION_COMMANDS,
    SB_OPTION_DEBUGINFOD,
    SB_OPTION_DEBUG_DIR,
    SB_OPTION_DELAY,
    SB_OPTION_DURATION,
    SB_OPTION_FLEET, /* those that sb_fleet_options_set() takes by name */
    SB_OPTION_FOCUS,
    SB_OPTION_FROM,
    SB_OPTION_HEAP,
    SB_OPTION_HEAP_INTERVAL,
    SB_OPTION_HIDE,
    SB_OPTION_HIDE_INLINED,
    SB_OPTION_HIDE_SYSTEM,
    SB_OPTION_IGNORE,
    SB_OPTION_INTERPRETER,
    SB_OPTION_JSON,
    SB_OPTION_KEEP_LABEL,
    SB_OPTION_KERNEL,
    SB_OPTION_LABEL,
    SB_OPTION_LINES,
    SB_OPTION_LIST_DEBUG_FILES,
    SB_OPTION_LOCKS,
    SB_OPTION_MIN,
    SB_OPTION_MODE,
    SB_OPTION_NORMALIZE,
    SB_OPTION_NO_COMMANDS,
    SB_OPTION_PROCESS,
    SB_OPTION_RETRY_FOR,
    SB_OPTION_SERVICE,
    SB_OPTION_SINCE,
    SB_OPTION_SOURCE,
    SB_OPTION_SOURCE_DIR,
    SB_OPTION_SUMMARY,
    SB_OPTION_THREAD,
    SB_OPTION_THRESHOLD,
    SB_OPTION_TIMEOUT,
    SB_OPTION_TITLE,
    SB_OPTION_TO,
    SB_OPTION_TOTAL,
    SB_OPTION_TREE,
    SB_OPTION_TYPE,
    SB_OPTION_URL,
    SB_OPTION_VIA,
    SB_OPTION_WAIT,
    SB_OPTION_WATCH,
};

struct sb_option {
    const char *name;
    int id;
    const char *value; /* NULL if it takes none. Shells complete a FILE, a DIR and PIDS. */
    const char *help;
    const char *more;    /* further sentences for the manual page, or NULL */
    const char *choices; /* words that shells offer as the value, or NULL */
};

struct sb_option_group {
    const char *title;               /* NULL continues the group before it */
    const struct sb_option *options; /* up to one without a name */
};

enum sb_operands { SB_OPERANDS_NONE, SB_OPERANDS_FILES, SB_OPERANDS_FOLDER, SB_OPERANDS_COMMAND };

enum { SB_MAX_OPTION_GROUPS = 8 };

struct sb_syntax {
    const char *name;
    const char *purpose;          /* one line of `stackbeat --help` */
    const char *examples, *usage; /* lines, each with its newline */
    const char *description;      /* one paragraph */
    enum sb_operands operands;
    struct sb_option_group groups[SB_MAX_OPTION_GROUPS];
    const struct sb_option *variables; /* of the environment: names and help only; or NULL */
    bool lists_formats;
};

enum sb_command_id {
    SB_COMMAND_RECORD,
    SB_COMMAND_REPORT,
    SB_COMMAND_DIFF,
    SB_COMMAND_SYMBOLIZE,
    SB_COMMAND_UPLOAD,
    SB_COMMAND_DOCTOR,
    SB_COMMAND_COUNT
};

extern const struct sb_syntax *const sb_syntaxes[SB_COMMAND_COUNT];

static inline bool sb_option_has_letter(const struct sb_option *option)
{
    return option->id < SB_FIRST_LONG_OPTION;
}

/* Returns the command's options in turn, from position 0, and then NULL. `out_title` may be NULL.
 * It gets the title of the group that the option opens, or NULL. */
const struct sb_option *sb_option_at(const struct sb_syntax *syntax, int position,
                                     const char **out_title);

#endif
