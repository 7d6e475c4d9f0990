#ifndef SB_BASE_SIZE_H
#define SB_BASE_SIZE_H

#include <stdbool.h>
#include <stdint.h>

/* Reads "100", "64K", "1.5GiB" and the like. The prefixes count in powers of 1024. */
bool sb_size_parse(const char *text, uint64_t *out_bytes);

#endif
