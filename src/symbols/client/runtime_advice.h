/* Says how to get names for generated code, as fits the runtime and the state that it is in. */
#ifndef SB_SYMBOLS_CLIENT_RUNTIME_ADVICE_H
#define SB_SYMBOLS_CLIENT_RUNTIME_ADVICE_H

#include "model/profile.h"

#include <stdio.h>

/* Prints indented lines, about a process that has much unnamed code. */
void sb_print_runtime_advice(const struct sb_profile *profile, FILE *stream);

#endif
