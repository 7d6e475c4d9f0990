#include "cli/generate/generate.h"

#include <stdio.h>

/* For use inside single quotes, in a specification of _arguments or _describe. */
static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void print_option(const struct sb_option *option)
{
    if (sb_option_has_letter(option))
        printf("            '*'{-%c%s,--%s%s}'[", option->id, option->value ? "+" : "",
               option->name, option->value ? "=" : "");
    else
        printf("            '*--%s%s[", option->name, option->value ? "=" : "");
    print_escaped(option->help);
    putchar(']');
    if (option->choices)
        printf(":%s:(%s)", option->value, option->choices);
    else if (option->value)
        printf(":%s:%s", option->value,
               sb_option_takes(option, "FILE")   ? "_files"
               : sb_option_takes(option, "DIR")  ? "_files -/"
               : sb_option_takes(option, "PIDS") ? "_pids"
                                                 : " ");
    puts("' \\");
}

static void print_command(const struct sb_syntax *syntax)
{
    static const char *const operands[] = {
        [SB_OPERANDS_NONE] = "",
        [SB_OPERANDS_FILES] = "'*:profile:_files'",
        [SB_OPERANDS_FOLDER] = "':spool:_files -/'",
        [SB_OPERANDS_COMMAND] = "'(-)*::command:{_stackbeat_program}'",
    };
    const struct sb_option *option;

    printf("    %s)\n        _arguments -s -S \\\n", syntax->name);
    for (int i = 0; (option = sb_option_at(syntax, i, NULL)); i++)
        print_option(option);
    printf("            %s\n        ;;\n", operands[syntax->operands]);
}

void sb_generate_zsh_completion(void)
{
    puts("#compdef stackbeat\n"
         "# Generated from stackbeat's table of options.\n\n"
         "_stackbeat_program() {\n"
         "    [[ $CURRENT == 1 || $words[1] != -- ]] || { shift words; ((CURRENT--)); }\n"
         "    _normal\n"
         "}\n\n"
         "local -a subcommands=(");
    for (int i = 0; i < SB_COMMAND_COUNT; i++) {
        printf("    '%s:", sb_syntaxes[i]->name);
        print_escaped(sb_syntaxes[i]->purpose);
        puts("'");
    }
    puts(")\n\n"
         "if ((CURRENT == 2)); then\n"
         "    [[ $PREFIX != -* ]] || subcommands=(--help --version)\n"
         "    _describe command subcommands\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    for (int i = 0; i < SB_COMMAND_COUNT; i++)
        print_command(sb_syntaxes[i]);
    puts("esac");
}
