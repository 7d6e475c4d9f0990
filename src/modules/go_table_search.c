/* Finds Go's table, and the code that it counts from, however the program was linked. The layouts
 * are those of pcHeader and moduledata in Go's runtime package. */
#include "base/array.h"
#include "modules/go_table.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

enum { WORD_BYTES = 8, MODULE_NAMES_OFFSET = 8, MODULE_TEXT_OFFSET = 176 };

struct pc_header {
    uint32_t magic;
    uint8_t padding[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, text_start;
    uint64_t names, units, files, pc_tables, functions; /* offsets from the header */
};

/* Pointers in a position-independent file may be only in its relocations. */
struct go_file {
    struct sb_elf_image *image;
    const unsigned char *relocations;
    size_t relocation_count;
};

static Elf64_Rela relocation_at(const struct go_file *file, size_t index)
{
    Elf64_Rela relocation;

    return *(Elf64_Rela *)memcpy(&relocation, file->relocations + index * sizeof relocation,
                                 sizeof relocation);
}

/* Returns 0 if it cannot be read. */
static uint64_t pointer_at(const struct go_file *file, uint64_t address)
{
    const Elf64_Phdr *segment = sb_elf_image_segment_at(file->image, address);

    for (size_t i = 0; i < file->relocation_count; i++) {
        const Elf64_Rela relocation = relocation_at(file, i);

        if (relocation.r_offset == address && ELF64_R_SYM(relocation.r_info) == 0)
            return (uint64_t)relocation.r_addend;
    }
    struct sb_byte_reader word = sb_byte_reader_or_failed(
        segment ? sb_elf_image_bytes(file->image, segment->p_offset + (address - segment->p_vaddr),
                                     WORD_BYTES)
                : NULL,
        WORD_BYTES);

    return sb_read_unsigned(&word, WORD_BYTES);
}

/* The runtime's description of the module starts with pointers to the table and to its names. */
static uint64_t find_module_data(const struct go_file *file, uint64_t table, uint64_t names)
{
    for (size_t i = 0; i < file->relocation_count; i++) {
        const Elf64_Rela relocation = relocation_at(file, i);

        if ((uint64_t)relocation.r_addend == table &&
            pointer_at(file, relocation.r_offset + MODULE_NAMES_OFFSET) == names)
            return relocation.r_offset;
    }
    for (size_t i = 0; i < file->image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->image->segments[i];
        const uint64_t wanted[] = { table, names };
        const unsigned char *bytes, *found;

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
            (bytes = sb_elf_image_bytes(file->image, segment->p_offset, segment->p_filesz)) &&
            (found = memmem(bytes, segment->p_filesz, wanted, sizeof wanted)))
            return segment->p_vaddr + (uint64_t)(found - bytes);
    }
    return 0;
}

/* The header states it until Go 1.26. Returns 0 if it cannot be found. */
static uint64_t find_text_start(const struct go_file *file, const struct pc_header *header,
                                uint64_t address)
{
    uint64_t start = pointer_at(file, address + offsetof(struct pc_header, text_start));
    uint64_t module_data = start ? 0 : find_module_data(file, address, address + header->names);

    return module_data ? pointer_at(file, module_data + MODULE_TEXT_OFFSET) : start;
}

static bool is_header(const struct pc_header *header, uint64_t room_bytes)
{
    return (header->magic == MAGIC_GO_1_18 || header->magic == MAGIC_GO_1_20) &&
           header->padding[0] == 0 && header->padding[1] == 0 && header->instruction_bytes != 0 &&
           header->pointer_bytes == WORD_BYTES && header->names >= sizeof *header &&
           header->names < header->pc_tables && header->pc_tables < header->functions &&
           header->functions < room_bytes &&
           header->function_count < (room_bytes - header->functions) / WORD_BYTES;
}

void sb_go_table_init(struct sb_go_table *table, struct sb_elf_image *image,
                      const Elf64_Shdr *section, bool merged, const Elf64_Shdr *relocations)
{
    struct pc_header header;
    const uint64_t searched_bytes =
        merged ? section->sh_size : SB_MIN(section->sh_size, sizeof header);
    const unsigned char *bytes = sb_elf_image_bytes(image, section->sh_offset, searched_bytes);
    struct go_file file = { .image = image };

    if (relocations->sh_size > 0 && (file.relocations = sb_elf_image_bytes(
                                         image, relocations->sh_offset, relocations->sh_size)))
        file.relocation_count = relocations->sh_size / sizeof(Elf64_Rela);
    for (uint64_t at = 0; bytes && at + sizeof header <= searched_bytes; at += WORD_BYTES) {
        memcpy(&header, bytes + at, sizeof header);
        if (!is_header(&header, section->sh_size - at))
            continue;

        const uint64_t offset = section->sh_offset + at;
        const uint64_t text_start = find_text_start(&file, &header, section->sh_addr + at);

        if (text_start != 0)
            *table = (struct sb_go_table){
                .image = image,
                .function_count = header.function_count,
                .text_start = text_start,
                .names = offset + header.names,
                .pc_tables = offset + header.pc_tables,
                .functions = offset + header.functions,
                .flags_offset = header.magic == MAGIC_GO_1_18 ? 37 : 41,
                .instruction_bytes = header.instruction_bytes,
            };
        return;
    }
}
