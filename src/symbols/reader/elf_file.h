/* An ELF file mapped in the reader, of either CPU. It holds no descriptor. */
#ifndef SB_SYMBOLS_READER_ELF_FILE_H
#define SB_SYMBOLS_READER_ELF_FILE_H

#include "base/byte_reader.h"
#include "modules/module.h"
#include "symbols/reader/protocol.h"

#include <libelf.h>

struct sb_elf_file {
    Elf *elf;
    char *path;
    char build_id[SB_BUILD_ID_TEXT_BYTES]; /* hex; empty if there is none */
    void *image;
    size_t image_bytes;
};

/* Failure: -ENOENT unless there is a regular file to read, -ENOEXEC if it is not 64-bit ELF,
 * -EBADMSG if it is cut short. */
int sb_elf_file_open(const char *path, struct sb_elf_file **out);
int sb_elf_file_from_descriptor(int descriptor, const char *path, struct sb_elf_file **out);

/* The xz-compressed symbol table that Fedora keeps in .gnu_debugdata. Failure: as above. */
int sb_elf_file_open_embedded(const struct sb_elf_file *file, struct sb_elf_file **out);

void sb_elf_file_close(struct sb_elf_file *file);

/* A section's bytes as they are stored; none if it is missing. `file` may be NULL. */
struct sb_byte_reader sb_elf_file_section(const struct sb_elf_file *file, const char *name);

bool sb_elf_file_has_dwarf(const struct sb_elf_file *file);

/* False for a separate debug file, which has only the headers of the code. */
bool sb_elf_file_has_code(const struct sb_elf_file *file);

/* The file address of the byte at an offset in the file, or 0. */
uint64_t sb_elf_file_address_at(const struct sb_elf_file *file, uint64_t offset);

/* Writes an empty string if the id is too long. */
void sb_spell_build_id(struct sb_byte_reader id, char out[SB_BUILD_ID_TEXT_BYTES]);

/* A recording keeps only the start of a very long id. */
static inline bool sb_same_build(const char *id, const char *other_id)
{
    return !strncmp(id, other_id, 2 * SB_BUILD_ID_MAX_BYTES);
}

#endif
