/* The part of a summary that says which hot code has no names, and how to get them. */
#ifndef SB_SYMBOLS_CLIENT_ADVICE_H
#define SB_SYMBOLS_CLIENT_ADVICE_H

#include "model/profile.h"

#include <stdio.h>

/* Prints nothing if all hot code is named. */
void sb_print_naming_advice(const struct sb_profile *profile, FILE *stream);

#endif
