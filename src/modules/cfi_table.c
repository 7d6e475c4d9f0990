/* The formats are those of the Linux Standard Base, "Exception Frames", and DWARF 5 section 6.4. */
#include "modules/cfi_table.h"

#include "base/array.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

/* A CIE or an FDE. */
struct record {
    struct sb_byte_reader body; /* what follows the field that tells the two apart */
    const unsigned char *section;
    uint64_t next_offset, cie_offset;
    bool is_cie;
};

static struct sb_byte_reader section_bytes(const struct sb_cfi_table *table, uint64_t offset,
                                           uint64_t size)
{
    if (offset > table->size_bytes || size > table->size_bytes - offset)
        return sb_byte_reader_or_failed(NULL, 0);
    if (table->debug_frame)
        return sb_byte_reader_or_failed(table->debug_frame + offset, size);
    return sb_byte_reader_or_failed(
        sb_elf_image_bytes(table->image, table->file_offset + offset, size), size);
}

static bool read_record(const struct sb_cfi_table *table, uint64_t offset, struct record *out)
{
    struct sb_byte_reader header = section_bytes(table, offset, 4);
    uint64_t length = sb_read_unsigned(&header, 4);
    const bool is_long = length == UINT32_MAX;

    offset += 4;
    if (is_long) {
        header = section_bytes(table, offset, 8);
        length = sb_read_unsigned(&header, 8);
        offset += 8;
    }
    out->body = section_bytes(table, offset, length);
    if (out->body.failed)
        return false;
    out->section = out->body.next - offset;
    out->next_offset = offset + length;
    if (table->debug_frame) {
        out->cie_offset = sb_read_unsigned(&out->body, is_long ? 8 : 4);
        out->is_cie = out->cie_offset == (is_long ? UINT64_MAX : UINT32_MAX);
    } else {
        out->cie_offset = offset - sb_read_unsigned(&out->body, 4);
        out->is_cie = out->cie_offset == offset;
    }
    return !out->body.failed;
}

static bool read_augmentation(const char *letters, struct sb_byte_reader data, struct sb_cie *cie)
{
    for (size_t i = 0; letters[i]; i++) {
        switch (letters[i]) {
        case 'R':
            cie->address_encoding = sb_read_byte(&data);
            break;
        case 'P': /* the personality routine */
            sb_cfi_read_pointer(&data, sb_read_byte(&data) & 0x0f, 0);
            break;
        case 'L':
            sb_read_byte(&data);
            break;
        case 'S':
            cie->is_signal_frame = true;
            break;
        case 'B': /* aarch64: the second signing key */
        case 'G': /* aarch64: a tagged stack */
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool read_cie(const struct sb_cfi_table *table, uint64_t offset, struct sb_cie *cie)
{
    struct record record;
    struct sb_byte_reader *body = &record.body;

    *cie = (struct sb_cie){ .offset = offset, .address_encoding = DW_EH_PE_absptr };
    if (!read_record(table, offset, &record) || !record.is_cie)
        return false;

    uint8_t version = sb_read_byte(body);
    const char *letters = sb_read_string(body);

    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4 && sb_read_unsigned(body, 2) != 8) /* 8-byte addresses, no segments */
        return false;
    cie->code_alignment = sb_read_uleb128(body);
    cie->data_alignment = sb_read_sleb128(body);

    uint64_t return_column = version == 1 ? sb_read_byte(body) : sb_read_uleb128(body);

    cie->return_column = (uint8_t)return_column;
    cie->has_augmentation_data = *letters != '\0';
    if (cie->has_augmentation_data &&
        (*letters != 'z' || !read_augmentation(letters + 1, sb_read_block(body), cie)))
        return false;
    cie->instructions = *body;
    cie->is_valid =
        !body->failed && return_column < SB_REG_COUNT && sb_cfi_run_cie(cie, record.section);
    return cie->is_valid;
}

static const struct sb_cie *find_cie(struct sb_cfi_table *table, uint64_t offset)
{
    for (size_t i = 0; i < SB_CACHED_CIES; i++)
        if (table->cies[i].offset == offset && table->cies[i].is_valid)
            return &table->cies[i];

    struct sb_cie *cie = &table->cies[table->next_cie++ % SB_CACHED_CIES];

    return read_cie(table, offset, cie) ? cie : NULL;
}

static bool read_fde(struct sb_cfi_table *table, struct record *record, struct sb_fde *out)
{
    struct sb_byte_reader *body = &record->body;
    const struct sb_cie *cie = record->is_cie ? NULL : find_cie(table, record->cie_offset);

    if (!cie)
        return false;
    out->cie = cie;
    out->section = record->section;
    out->section_address = table->address;
    out->start = sb_cfi_read_pointer(body, cie->address_encoding,
                                     table->address + (uint64_t)(body->next - record->section));
    out->limit = out->start + sb_cfi_read_pointer(body, cie->address_encoding & 0x0f, 0);
    if (cie->has_augmentation_data)
        sb_read_block(body);
    out->instructions = *body;
    return !body->failed && out->start < out->limit;
}

void sb_cfi_table_init_from_header(struct sb_cfi_table *table, struct sb_elf_image *image)
{
    const Elf64_Phdr *index = sb_elf_image_segment(image, PT_GNU_EH_FRAME);

    if (!index)
        return;

    struct sb_byte_reader header = sb_byte_reader_or_failed(
        sb_elf_image_bytes(image, index->p_offset, index->p_filesz), index->p_filesz);
    uint8_t version = sb_read_byte(&header);
    uint8_t address_encoding = sb_read_byte(&header);
    uint8_t count_encoding = sb_read_byte(&header);
    uint8_t entry_encoding = sb_read_byte(&header);
    uint64_t address = sb_cfi_read_pointer(&header, address_encoding, index->p_vaddr + 4);
    uint64_t count = sb_cfi_read_pointer(&header, count_encoding, 0);
    const Elf64_Phdr *segment = sb_elf_image_segment_at(image, address);

    if (header.failed || version != 1 || entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        count > sb_bytes_left(&header) / sizeof *table->entries || !segment)
        return;
    *table = (struct sb_cfi_table){
        .image = image,
        .file_offset = segment->p_offset + (address - segment->p_vaddr),
        .address = address,
        .size_bytes = segment->p_filesz - (address - segment->p_vaddr),
        .entries = (const struct sb_cfi_entry *)header.next,
        .entry_count = count,
        .start_base = index->p_vaddr,
        .fde_base = index->p_vaddr - address,
    };
}

static int compare_entries(const void *left, const void *right)
{
    const struct sb_cfi_entry *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

static int build_index(struct sb_cfi_table *table)
{
    SB_ARRAY(struct sb_cfi_entry) entries = { 0 };
    struct record record;
    struct sb_fde fde;

    for (uint64_t offset = 0; offset <= INT32_MAX && read_record(table, offset, &record);
         offset = record.next_offset) {
        /* The linker leaves the entries of discarded functions at address 0. */
        if (!read_fde(table, &record, &fde) || fde.start == 0)
            continue;
        if (entries.count == 0)
            table->start_base = fde.start;

        int64_t start = (int64_t)(fde.start - table->start_base);
        const struct sb_cfi_entry entry = { (int32_t)start, (int32_t)offset };

        if (entry.start == start && SB_ARRAY_PUSH(&entries, entry) != 0) {
            free(entries.items);
            sb_cfi_table_deinit(table);
            return -ENOMEM;
        }
    }
    if (entries.count > 0)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_entries);
    table->entries = table->built_entries = entries.items;
    table->entry_count = entries.count;
    return 0;
}

int sb_cfi_table_init_eh_frame(struct sb_cfi_table *table, struct sb_elf_image *image,
                               const Elf64_Shdr *section)
{
    sb_cfi_table_deinit(table);
    /* One read for the whole section, which is about to be needed. */
    if (!sb_elf_image_bytes(image, section->sh_offset, section->sh_size))
        return 0;
    table->image = image;
    table->file_offset = section->sh_offset;
    table->address = section->sh_addr;
    table->size_bytes = section->sh_size;
    return build_index(table);
}

int sb_cfi_table_init_debug_frame(struct sb_cfi_table *table, const void *bytes, size_t size_bytes)
{
    sb_cfi_table_deinit(table);
    table->debug_frame = malloc(size_bytes + 1);
    if (!table->debug_frame)
        return -ENOMEM;
    memcpy(table->debug_frame, bytes, size_bytes);
    table->size_bytes = size_bytes;
    return build_index(table);
}

void sb_cfi_table_deinit(struct sb_cfi_table *table)
{
    free(table->debug_frame);
    free(table->built_entries);
    *table = (struct sb_cfi_table){ 0 };
}

bool sb_cfi_table_find(struct sb_cfi_table *table, uint64_t file_address, struct sb_fde *out)
{
    const int64_t wanted = (int64_t)(file_address - table->start_base);
    const struct sb_cfi_entry *entry = table->entries;
    struct record record;

    if (table->entry_count == 0)
        return false;
    /* The index is rarely in the CPU's cache, so fetch both of the next candidates early. */
    for (size_t count = table->entry_count; count > 1; count -= count / 2) {
        __builtin_prefetch(entry + count / 4);
        __builtin_prefetch(entry + count / 2 + count / 4);
        entry += entry[count / 2].start <= wanted ? count / 2 : 0;
    }
    return read_record(table, table->fde_base + (uint64_t)(int64_t)entry->fde, &record) &&
           read_fde(table, &record, out) && out->start <= file_address && file_address < out->limit;
}
