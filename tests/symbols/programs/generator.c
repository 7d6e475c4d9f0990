/* A runtime in miniature. It generates code that calls back into C, lists it as "first", then
 * overwrites it and lists it as "second". Its arguments say how: map, dump, late-dump (written at
 * exit) or none; and optionally text to end the file with. */
#include "burn.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Sets up a frame pointer, counts its second argument down, and calls its first. */
#ifdef __x86_64__
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xce,
                                0x75, 0xfb, 0xff, 0xd7, 0x5d, 0xc3 };
#else
static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000421, 0x54ffffe1,
                                 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif

static char *page;
static const char *how;
static FILE *file;

static void open_file(void)
{
    const uint32_t header[10] = { 0x4a695444, 1, sizeof header, 0, 0, getpid() };
    char path[64];

    snprintf(path, sizeof path, strstr(how, "dump") ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    file = fopen(strcmp(how, "none") ? path : "/dev/null", "w+");
    puts(path);
    if (strstr(how, "dump")) {
        if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
            abort();
        fwrite(header, sizeof header, 1, file);
    }
}

static void announce(const char *name)
{
    const uint64_t size = 7 * 8 + strlen(name) + 1 + sizeof code, start = (uintptr_t)page;
    const uint64_t record[7] = { size << 32, clock_ms(CLOCK_MONOTONIC) * 1e6, 0, start, start,
                                 sizeof code };

    if (strstr(how, "dump")) {
        fwrite(record, sizeof record, 1, file);
        fwrite(name, strlen(name) + 1, 1, file);
        fwrite(code, sizeof code, 1, file);
    } else {
        fprintf(file, "%lx %zx %s\n", start, sizeof code, name);
    }
    if (strcmp(how, "late-dump"))
        fflush(file);
}

FRAME static void callback(void)
{
    spin(50000);
}

FRAME static void enter(void)
{
    ((void (*)(void (*)(void), long))page)(callback, 100000);
}

FRAME static void run(const char *name, double ms)
{
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    announce(name);
    repeat_for(ms, enter);
}

int main(int argc, char **argv)
{
    how = argv[1];
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    open_file();
    run("first", 200);
    run("second code", 100);
    if (argc > 2)
        fputs(argv[2], file);
    return fclose(file);
}
