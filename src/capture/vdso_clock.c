#include "capture/vdso_clock.h"

#include "base/clock.h"
#include "capture/cpu.h"

#include <elf.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef int clock_function(clockid_t clock, struct timespec *out);

static clock_function *_Atomic vdso_clock;
static atomic_bool is_avoided;

static bool same_text(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

void sb_vdso_clock_init(uintptr_t vdso_address)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)vdso_address;

    if (!header || vdso_clock)
        return;
    /* The kernel maps the whole file, section headers included. */
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(vdso_address + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_DYNSYM)
            continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(vdso_address + table->sh_offset);
        const char *names = (const char *)(vdso_address + sections[table->sh_link].sh_offset);
        uintptr_t load_bias = vdso_address + table->sh_offset - table->sh_addr;

        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
            if (same_text(names + symbols[i].st_name, sb_cpu_vdso_clock_name))
                vdso_clock = (clock_function *)(load_bias + symbols[i].st_value);
    }
}

void sb_vdso_clock_avoid(void)
{
    is_avoided = true;
}

uint64_t sb_vdso_clock_ns(clockid_t clock)
{
    clock_function *read_clock = vdso_clock;
    struct timespec now = { 0 };

    /* For a CPU clock the vDSO would only make the same system call. */
    if (read_clock && !is_avoided && clock == CLOCK_MONOTONIC)
        read_clock(clock, &now);
    else
        SB_SYSCALL(SYS_clock_gettime, clock, &now);
    return sb_timespec_to_ns(now);
}
