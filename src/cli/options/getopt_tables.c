#include "cli/options/getopt_tables.h"

#include <string.h>

void sb_getopt_tables_init(struct sb_getopt_tables *tables, enum sb_command_id command,
                           const char *mode)
{
    const struct sb_option *option;

    memset(tables, 0, sizeof *tables);
    char *letter = stpcpy(tables->letters, mode);

    for (int i = 0; i < SB_MAX_OPTIONS && (option = sb_option_at(sb_syntaxes[command], i, NULL));
         i++) {
        tables->names[i] =
            (struct option){ .name = option->name,
                             .has_arg = option->value ? required_argument : no_argument,
                             .val = option->id };
        if (!sb_option_has_letter(option))
            continue;
        *letter++ = (char)option->id;
        if (option->value)
            *letter++ = ':';
    }
}
