#include "cli/generate/generate.h"

#include <ctype.h>
#include <stdio.h>

/* Prints text as roff, with what is in `backquotes` in bold. */
static void print_text(const char *text)
{
    bool is_bold = false;

    for (; *text; text++) {
        if (*text == '`') {
            is_bold = !is_bold;
            fputs(is_bold ? "\\fB" : "\\fP", stdout);
        } else if (*text == '-') {
            fputs("\\-", stdout);
        } else if (*text == '\'') {
            fputs("\\(aq", stdout);
        } else if (*text == '~') {
            fputs("\\(ti", stdout);
        } else if (*text == '\\') {
            fputs("\\e", stdout);
        } else {
            putchar(*text);
        }
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_text(text);
    fputs(after, stdout);
}

static void print_option(const struct sb_option *option)
{
    puts(".TP");
    if (sb_option_has_letter(option))
        printf("\\fB\\-%c\\fP, ", option->id);
    print_between("\\fB\\-\\-", option->name, "\\fP");
    if (option->value)
        print_between(" \\fI", option->value, "\\fP");
    print_between("\n\\&", option->help, option->more ? ".\n" : "\n");
    if (option->more)
        print_between("\\&", option->more, "\n");
}

static void print_command(const struct sb_syntax *syntax)
{
    const struct sb_option *option;
    const char *title;

    fputs(".SH STACKBEAT ", stdout);
    for (const char *letter = syntax->name; *letter; letter++)
        putchar(toupper(*letter));
    print_between("\n", syntax->description, "\n");
    if (syntax->examples)
        print_between(".PP\n.EX\n", syntax->examples, ".EE\n");
    for (int i = 0; (option = sb_option_at(syntax, i, &title)); i++) {
        if (title)
            print_between(".SS \"", title, "\"\n");
        print_option(option);
    }
    if (syntax->variables)
        puts(".SS Environment");
    for (option = syntax->variables; option && option->name; option++) {
        print_between(".TP\n.B ", option->name, "\n");
        print_between("\\&", option->help, "\n");
    }
}

void sb_generate_manual(void)
{
    char line[1024];

    while (fgets(line, sizeof line, stdin)) {
        if (strcmp(line, "@SYNOPSIS@\n") == 0)
            for (int i = 0; i < SB_COMMAND_COUNT; i++)
                print_text(sb_syntaxes[i]->usage);
        else if (strcmp(line, "@COMMANDS@\n") == 0)
            for (int i = 0; i < SB_COMMAND_COUNT; i++)
                print_command(sb_syntaxes[i]);
        else
            fputs(line, stdout);
    }
}
