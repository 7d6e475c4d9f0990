/* Tells apart the functions of one name that only debug information knows of, as they were inlined.
 * Finding all those of a binary would mean reading all of its DWARF, so this looks at the ones in a
 * profile. See symbols/namesakes.h for the others. */
#ifndef SB_SYMBOLS_CLIENT_DECLARATIONS_H
#define SB_SYMBOLS_CLIENT_DECLARATIONS_H

#include "model/profile.h"

/* What the reader says of a function beyond what a profile keeps. */
struct sb_declaration {
    uint32_t function;
    uint32_t plain_length; /* of its name, without what already tells it apart */
    const char *file;      /* the profile's string, without the folder; empty if unknown */
    bool is_static;
};

/* By function. An entry whose `function` is 0 is unused. */
typedef SB_ARRAY(struct sb_declaration) sb_declarations;

int sb_declarations_add(sb_declarations *declarations, struct sb_declaration declaration);

/* Renames functions, and leaves `declarations` empty. Failure: -ENOMEM. */
int sb_declarations_tell_apart(sb_declarations *declarations, struct sb_profile *profile);

#endif
