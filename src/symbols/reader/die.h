/* Attributes of a DIE itself, without those of the DIEs that it refers to. */
#ifndef SB_SYMBOLS_READER_DIE_H
#define SB_SYMBOLS_READER_DIE_H

#include <elfutils/libdw.h>

/* NULL if there is none. */
static inline const char *sb_die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* 0 if there is none. */
static inline uint64_t sb_die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

#endif
