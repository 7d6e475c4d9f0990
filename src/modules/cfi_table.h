/* Finds the FDE for an address in an .eh_frame or .debug_frame section. */
#ifndef SB_MODULES_CFI_TABLE_H
#define SB_MODULES_CFI_TABLE_H

#include "modules/cfi_row.h"
#include "modules/elf_image.h"

enum { SB_CACHED_CIES = 4 };

/* An entry of the sorted index, as .eh_frame_hdr stores it. */
struct __attribute__((packed)) sb_cfi_entry {
    int32_t start; /* of the function, relative to `start_base` */
    int32_t fde;   /* relative to `fde_base` */
};

/* A zeroed table is empty. */
struct sb_cfi_table {
    struct sb_elf_image *image; /* .eh_frame is read from here, an entry at a time */
    uint64_t file_offset, address, size_bytes;
    unsigned char *debug_frame; /* or else the whole section is here */

    const struct sb_cfi_entry *entries;
    size_t entry_count;
    uint64_t start_base; /* a file address */
    uint64_t fde_base;   /* an offset in the section */
    struct sb_cfi_entry *built_entries;

    struct sb_cie cies[SB_CACHED_CIES];
    unsigned next_cie;
};

/* Uses the linker's index, .eh_frame_hdr. The table stays empty if there is none. */
void sb_cfi_table_init_from_header(struct sb_cfi_table *table, struct sb_elf_image *image);

/* These build an index, as far as the section is intact. Failure: -ENOMEM. */
int sb_cfi_table_init_eh_frame(struct sb_cfi_table *table, struct sb_elf_image *image,
                               const Elf64_Shdr *section);
int sb_cfi_table_init_debug_frame(struct sb_cfi_table *table, const void *bytes, size_t size_bytes);

void sb_cfi_table_deinit(struct sb_cfi_table *table);

/* The result is valid until the next search. */
bool sb_cfi_table_find(struct sb_cfi_table *table, uint64_t file_address, struct sb_fde *out);

#endif
