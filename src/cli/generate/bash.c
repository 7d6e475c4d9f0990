#include "cli/generate/generate.h"

#include <stdio.h>

/* The line is split anew, as bash also breaks words at = and :. It needs no bash-completion. */
static const char completer[] =
    "_stackbeat() {\n"
    "    local cur=$2 words last options value='' operands has_ended='' at\n"
    "    read -a words <<<\"${COMP_LINE:0:COMP_POINT}x\"\n"
    "    last=${words[-1]%x}\n"
    "    COMPREPLY=()\n"
    "    if ((${#words[@]} == 2)); then\n"
    "        _stackbeat_offer -W \"$(_stackbeat_commands) --help --version\"\n"
    "        return\n"
    "    fi\n"
    "    _stackbeat_syntax \"${words[1]}\" || return 0\n"
    "    for ((at = 2; at < ${#words[@]} - 1; at++)); do\n"
    "        if [[ $value ]]; then\n"
    "            value=\n"
    "        elif [[ ! $has_ended && ${words[at]} == -- ]]; then\n"
    "            has_ended=yes\n"
    "        elif [[ ! $has_ended && ${words[at]} == -* ]]; then\n"
    "            _stackbeat_value \"${words[1]} ${words[at]}\"\n"
    "        elif [[ $operands == command ]]; then\n"
    "            has_ended=yes operands=file\n"
    "        fi\n"
    "    done\n"
    "    if [[ ! $value && ! $has_ended && $last == --*=* ]]; then\n"
    "        _stackbeat_value \"${words[1]} ${last%%=*}\"\n"
    "    elif [[ ! $value && ! $has_ended && $last == -* ]]; then\n"
    "        value=$options\n"
    "    fi\n"
    "    case ${value:-$operands} in\n"
    "    none) ;;\n"
    "    file) compopt -o default ;;\n"
    "    directory) compopt -o dirnames ;;\n"
    "    command) compopt -o filenames && _stackbeat_offer -c ;;\n"
    "    pid) _stackbeat_offer -W \"$(cd /proc && echo [0-9]*)\" ;;\n"
    "    *) _stackbeat_offer -W \"$value\" ;;\n"
    "    esac\n"
    "}\n"
    "\n"
    "_stackbeat_offer() {\n"
    "    mapfile -t COMPREPLY < <(compgen \"$@\" -- \"$cur\")\n"
    "}\n"
    "\n"
    "complete -F _stackbeat stackbeat\n";

static const char *completion_of(const struct sb_option *option)
{
    return sb_option_takes(option, "FILE")   ? "file"
           : sb_option_takes(option, "DIR")  ? "directory"
           : sb_option_takes(option, "PIDS") ? "pid"
                                             : option->choices ?: "none";
}

static void print_syntax(const struct sb_syntax *syntax)
{
    static const char *const operands[] = {
        [SB_OPERANDS_NONE] = "none",
        [SB_OPERANDS_FILES] = "file",
        [SB_OPERANDS_FOLDER] = "directory",
        [SB_OPERANDS_COMMAND] = "command",
    };
    const struct sb_option *option;

    printf("    %s) operands='%s' options='", syntax->name, operands[syntax->operands]);
    for (int i = 0; (option = sb_option_at(syntax, i, NULL)); i++)
        printf("%s--%s", i ? " " : "", option->name);
    puts("' ;;");
}

static void print_values(const struct sb_syntax *syntax)
{
    const struct sb_option *option;

    for (int i = 0; (option = sb_option_at(syntax, i, NULL)); i++) {
        if (!option->value)
            continue;
        printf("    '%s --%s'", syntax->name, option->name);
        if (sb_option_has_letter(option))
            printf(" | '%s -%c'", syntax->name, option->id);
        printf(") value='%s' ;;\n", completion_of(option));
    }
}

void sb_generate_bash_completion(void)
{
    fputs("# Completes stackbeat in bash. Generated from its table of options.\n\n"
          "_stackbeat_commands() {\n    echo",
          stdout);
    for (int i = 0; i < SB_COMMAND_COUNT; i++)
        printf(" %s", sb_syntaxes[i]->name);
    puts("\n}\n\n_stackbeat_syntax() {\n    case $1 in");
    for (int i = 0; i < SB_COMMAND_COUNT; i++)
        print_syntax(sb_syntaxes[i]);
    puts("    *) return 1 ;;\n    esac\n}\n\n_stackbeat_value() {\n    case $1 in");
    for (int i = 0; i < SB_COMMAND_COUNT; i++)
        print_values(sb_syntaxes[i]);
    puts("    esac\n}\n");
    fputs(completer, stdout);
}
