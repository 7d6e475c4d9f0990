/* Go's own table of functions, .gopclntab, in the formats of Go 1.18 and later. Stripping keeps it,
 * and unlike Go's .debug_frame it says which functions are roots and which switch stacks. */
#ifndef SB_MODULES_GO_TABLE_H
#define SB_MODULES_GO_TABLE_H

#include "modules/cfi_row.h"
#include "modules/elf_image.h"

/* A zeroed table is empty. */
struct sb_go_table {
    struct sb_elf_image *image;
    uint64_t function_count;
    uint64_t text_start;                  /* a file address */
    uint64_t names, pc_tables, functions; /* file offsets */
    uint8_t flags_offset, instruction_bytes;
};

enum sb_go_role {
    SB_GO_ORDINARY,
    SB_GO_ROOT, /* a goroutine or a scheduler starts here */
    /* The size of its frame alone does not lead out of the others. */
    SB_GO_SWITCHES, /* to the thread's system stack */
    SB_GO_CALLS_C,
    SB_GO_CALLS_VDSO,
    SB_GO_CALLBACK,    /* from C */
    SB_GO_PLACEHOLDER, /* a goroutine that has switched seems to be here */
    SB_GO_PREEMPTS,
    SB_GO_OPAQUE, /* it sets SP in some other way */
};

struct sb_go_function {
    uint64_t start, limit; /* file addresses */
    enum sb_go_role role;
    const char *name; /* lasts as long as the image; may be NULL */
    uint32_t frame_sizes;
};

/* Looks for the table in a section: at its start, or anywhere if a linker has `merged` it with
 * other data. The table stays as it is if there is none, or if its format is unknown. */
void sb_go_table_init(struct sb_go_table *table, struct sb_elf_image *image,
                      const Elf64_Shdr *section, bool merged, const Elf64_Shdr *relocations);

bool sb_go_table_find(const struct sb_go_table *table, uint64_t file_address,
                      struct sb_go_function *out);

/* Gives the row that CFI would. */
bool sb_go_table_row(const struct sb_go_table *table, const struct sb_go_function *function,
                     uint64_t file_address, struct sb_cfi_span *out);

#endif
