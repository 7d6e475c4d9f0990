#ifndef SB_BASE_DURATION_H
#define SB_BASE_DURATION_H

#include <stdint.h>

/* Reads "10s", "1.5m", "1h30m" and the like. The units are ns, us, ms, s, m, h and d; a number
 * alone is seconds. Zero is accepted. Failure: -EINVAL, with *out_ns untouched. */
int sb_duration_parse(const char *text, uint64_t *out_ns);

#endif
