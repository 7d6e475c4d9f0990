/* Usage: moved_code anonymous|memfd SECONDS
 * Replaces the code of a module with a copy, as programs do to get huge pages, and then spins in
 * it. Built as a library it moves its own code, and its main() is the program's. */
#include "burn.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

FRAME static void leaf(void)
{
    spin(1000000);
}

FRAME static void middle(double seconds)
{
    repeat_for(1000 * seconds, leaf);
}

static void replace(char *start, size_t size, const char *way)
{
    int file = strcmp(way, "memfd") == 0 ? memfd_create("huge", 0) : -1;

    if (file >= 0) {
        if (write(file, start, size) != (ssize_t)size ||
            mmap(start, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, file, 0) != start)
            abort();
        return;
    }
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(copy, start, size);
    if (mprotect(copy, size, PROT_READ | PROT_EXEC) != 0 ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
        abort();
    /* Unlike mremap(), this is reported to perf. */
    if (mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        abort();
}

static int move_own_code(struct dl_phdr_info *module, size_t size, void *way)
{
    const size_t page = (size_t)getpagesize();

    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const size_t start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        const size_t end = start + module->dlpi_phdr[i].p_memsz;

        if (module->dlpi_phdr[i].p_type == PT_LOAD && start <= (size_t)leaf && (size_t)leaf < end)
            replace((char *)(start & -page), (end - (start & -page) + page - 1) & -page, way);
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    dl_iterate_phdr(move_own_code, argv[1]);
    puts("moved");
    fflush(stdout);
    middle(atof(argv[2]));
    return 0;
}
