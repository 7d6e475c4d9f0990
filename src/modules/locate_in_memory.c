/* The last resort for a deleted file: its loaded segments hold the code, the CFI and the exported
 * names. They are put back at their file offsets, and given section headers for those names. */
#include "modules/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SEGMENTS = 64, MAX_IMAGE_BYTES = 1 << 30 };

static const char section_names[] = "\0.dynsym\0.dynstr\0.shstrtab";

struct trailer {
    Elf64_Shdr sections[4];
    char names[sizeof section_names];
};

struct loaded_file {
    int memory;
    uint64_t load_bias;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    uint64_t size_bytes; /* up to the end of the last loaded segment, aligned for the trailer */
};

static bool read_memory(int memory, uint64_t address, size_t size, void *out)
{
    return pread(memory, out, size, (off_t)address) == (ssize_t)size;
}

static bool read_layout(struct loaded_file *file, uint64_t start)
{
    if (!read_memory(file->memory, start, sizeof file->header, &file->header) ||
        memcmp(file->header.e_ident, ELFMAG, SELFMAG) != 0 || file->header.e_phnum > MAX_SEGMENTS ||
        !read_memory(file->memory, start + file->header.e_phoff,
                     file->header.e_phnum * sizeof(Elf64_Phdr), file->segments))
        return false;
    for (size_t i = file->header.e_phnum; i-- > 0;) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset > MAX_IMAGE_BYTES || segment->p_filesz > MAX_IMAGE_BYTES)
            return false;
        file->size_bytes =
            SB_MAX(file->size_bytes, (segment->p_offset + segment->p_filesz + 7) & ~7u);
        file->load_bias = start - (segment->p_vaddr - segment->p_offset);
    }
    return file->size_bytes >= sizeof file->header;
}

/* Leaves out writable data, which is the program's secret and of no use here. */
static bool read_segments(const struct loaded_file *file, unsigned char *bytes)
{
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
            !read_memory(file->memory, file->load_bias + segment->p_vaddr, segment->p_filesz,
                         bytes + segment->p_offset))
            return false;
    }
    return true;
}

static uint64_t dynamic_value(const struct loaded_file *file, const struct sb_elf_image *image,
                              int tag)
{
    const Elf64_Phdr *dynamic = sb_elf_image_segment(image, PT_DYNAMIC);
    Elf64_Dyn entry;

    for (uint64_t at = 0; dynamic && at < dynamic->p_filesz; at += sizeof entry) {
        if (!read_memory(file->memory, file->load_bias + dynamic->p_vaddr + at, sizeof entry,
                         &entry) ||
            entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    }
    return 0;
}

/* Returns the file offset of the table that a dynamic entry points to, or 0. */
static uint64_t table_offset(const struct loaded_file *file, const struct sb_elf_image *image,
                             int tag)
{
    uint64_t address = dynamic_value(file, image, tag);

    if (address >= file->load_bias) /* glibc relocates the entries and musl does not */
        address -= file->load_bias;

    const Elf64_Phdr *segment = sb_elf_image_segment_at(image, address);

    return segment ? segment->p_offset + (address - segment->p_vaddr) : 0;
}

/* No entry gives the size of the symbol table: it ends where the next table begins. */
static uint64_t symbols_end(const struct loaded_file *file, const struct sb_elf_image *image,
                            uint64_t symbols)
{
    static const int tables[] = {
        DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF, DT_VERNEED
    };
    uint64_t end = UINT64_MAX;

    for (size_t i = 0; i < SB_COUNT_OF(tables); i++) {
        uint64_t offset = table_offset(file, image, tables[i]);

        if (offset > symbols)
            end = SB_MIN(end, offset);
    }
    return end == UINT64_MAX ? symbols : end;
}

static void add_sections(const struct loaded_file *file, struct sb_elf_image *image)
{
    uint64_t symbols = table_offset(file, image, DT_SYMTAB);
    uint64_t symbol_bytes = symbols ? symbols_end(file, image, symbols) - symbols : 0;
    struct trailer trailer = { .sections = {
                                   [1] = { .sh_name = 1,
                                           .sh_type = SHT_DYNSYM,
                                           .sh_offset = symbols,
                                           .sh_link = 2,
                                           .sh_size =
                                               symbol_bytes - symbol_bytes % sizeof(Elf64_Sym),
                                           .sh_entsize = sizeof(Elf64_Sym) },
                                   [2] = { .sh_name = 9,
                                           .sh_type = SHT_STRTAB,
                                           .sh_offset = table_offset(file, image, DT_STRTAB),
                                           .sh_size = dynamic_value(file, image, DT_STRSZ) },
                                   [3] = { .sh_name = 17,
                                           .sh_type = SHT_STRTAB,
                                           .sh_size = sizeof section_names,
                                           .sh_offset =
                                               file->size_bytes + offsetof(struct trailer, names) },
                               } };

    memcpy(trailer.names, section_names, sizeof section_names);
    memcpy(image->bytes + file->size_bytes, &trailer, sizeof trailer);
    image->header.e_shoff = file->size_bytes;
    image->header.e_shentsize = sizeof(Elf64_Shdr);
    image->header.e_shnum = SB_COUNT_OF(trailer.sections);
    image->header.e_shstrndx = 3;
    memcpy(image->bytes, &image->header, sizeof image->header);
}

static int rebuild(struct loaded_file *file, uint64_t start, struct sb_elf_image *out)
{
    if (!read_layout(file, start))
        return -ENOENT;

    uint64_t size = file->size_bytes + sizeof(struct trailer);
    unsigned char *bytes = calloc(1, size);

    if (!bytes)
        return -ENOMEM;
    if (!read_segments(file, bytes)) {
        free(bytes);
        return -ENOENT;
    }

    int error = sb_elf_image_init_memory(out, bytes, size);

    if (!error)
        add_sections(file, out);
    return error == -ENOEXEC ? -ENOENT : error;
}

int sb_locate_in_memory(int pid, const struct sb_procfs_mapping *header, struct sb_elf_image *out)
{
    char path[PATH_MAX];
    struct loaded_file file = { .memory =
                                    open(sb_proc_path(path, pid, "mem"), O_RDONLY | O_CLOEXEC) };

    if (file.memory < 0)
        return -ENOENT;

    int error = rebuild(&file, header->start, out);

    close(file.memory);
    return error;
}
