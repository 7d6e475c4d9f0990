#include "cli/options/help.h"

#include "report/formats/output.h"

#include <stdio.h>
#include <string.h>

enum { OPTION_HELP_COLUMN = 26, VARIABLE_HELP_COLUMN = 32, LINE_COLUMNS = 96 };

/* `column` is where the line stands now. */
static void print_wrapped(const char *text, int column, int indent)
{
    for (bool is_first = true; *text; is_first = false) {
        int length = (int)strcspn(text, " ");

        if (is_first ? column > 0 && column + 2 > indent : column + 1 + length > LINE_COLUMNS) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column <= indent ? indent - column : 1, "", length, text);
        text += length + (text[length] != '\0');
    }
    putchar('\n');
}

static void print_lines(const char *lines, const char *first_prefix, const char *later_prefix)
{
    for (const char *prefix = first_prefix; *lines; prefix = later_prefix) {
        int length = (int)strcspn(lines, "\n") + 1;

        printf("%s%.*s", prefix, length, lines);
        lines += length;
    }
}

static void print_option(const struct sb_option *option)
{
    int column = sb_option_has_letter(option) ? printf("  -%c, ", option->id) : printf("      ");

    column += printf("--%s", option->name);
    if (option->value)
        column += printf(" %s", option->value);
    print_wrapped(option->help, column, OPTION_HELP_COLUMN);
}

void sb_help_print(enum sb_command_id command)
{
    const struct sb_syntax *syntax = sb_syntaxes[command];
    const struct sb_option *option;
    const char *title;

    if (syntax->examples) {
        print_lines(syntax->examples, "Examples:\n  ", "  ");
        putchar('\n');
    }
    print_lines(syntax->usage, "Usage: ", "       ");
    putchar('\n');
    print_wrapped(syntax->description, 0, 0);
    for (int i = 0; (option = sb_option_at(syntax, i, &title)); i++) {
        if (title)
            printf("\n%s:\n", title);
        print_option(option);
    }
    if (syntax->variables)
        puts("\nEnvironment:");
    for (option = syntax->variables; option && option->name; option++)
        print_wrapped(option->help, printf("  %s", option->name), VARIABLE_HELP_COLUMN);
    if (syntax->lists_formats) {
        puts("\nOutput formats, by extension:");
        sb_output_print_formats(stdout);
    }
}
