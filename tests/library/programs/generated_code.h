#ifndef SB_TESTS_GENERATED_CODE_H
#define SB_TESTS_GENERATED_CODE_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Generated code that sets up a frame record and calls its second argument with its first. */
#if defined(__x86_64__)
static const uint8_t generated[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#elif defined(__aarch64__)
static const uint32_t generated[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#endif

/* Returns a copy of it in anonymous memory. */
static inline void *generate_code(void)
{
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(code, generated, sizeof generated);
    if (mprotect(code, 4096, PROT_READ | PROT_EXEC) != 0)
        abort();
    __builtin___clear_cache(code, code + sizeof generated);
    return code;
}

#endif
