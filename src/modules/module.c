#include "base/array.h"
#include "base/error.h"
#include "modules/module_internal.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEBUG_FRAME_MAX_BYTES = 256 << 20 };

enum sb_module_kind sb_module_kind(const struct sb_module *module)
{
    return module->kind;
}

const struct sb_module_identity *sb_module_identity(const struct sb_module *module)
{
    return &module->identity;
}

uint32_t sb_module_index(const struct sb_module *module)
{
    return module->index;
}

struct sb_code_range sb_module_code_range(const struct sb_module *module)
{
    return module->code;
}

bool sb_module_has_contents(const struct sb_module *module)
{
    return module->image.source != SB_IMAGE_NONE;
}

bool sb_module_changed(struct sb_module *module)
{
    return sb_elf_image_changed(&module->image);
}

void sb_module_adopt_image(struct sb_module *module)
{
    const struct sb_elf_image *image = &module->image;
    struct sb_code_range code = { .start = UINT64_MAX };

    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (segment->p_vaddr < code.start) {
            code.start = segment->p_vaddr;
            code.file_offset = segment->p_offset;
        }
        code.limit = SB_MAX(code.limit, segment->p_vaddr + segment->p_memsz);
    }
    if (code.start < code.limit)
        module->code = code;
    if (!module->identity.build_id_bytes) {
        memcpy(module->identity.build_id, image->build_id, sizeof image->build_id);
        module->identity.build_id_bytes = image->build_id_bytes;
    }
}

void sb_module_keep(struct sb_module *module, enum sb_module_need need)
{
    module->need = SB_MAX(module->need, need);
}

void sb_module_close(struct sb_module *module)
{
    const bool changed = module->image.changed;

    sb_cfi_table_deinit(&module->eh_frame);
    sb_cfi_table_deinit(&module->debug_frame);
    sb_elf_image_deinit(&module->image);
    *module = (struct sb_module){ .index = module->index,
                                  .kind = module->kind,
                                  .identity = module->identity,
                                  .code = module->code,
                                  .image.changed = changed,
                                  .searched_pid = -1,
                                  .need = module->need,
                                  .is_closed = true,
                                  .is_indexed = module->is_indexed };
}

void sb_module_destroy(struct sb_module *module)
{
    if (!module)
        return;
    sb_module_close(module);
    free((char *)module->identity.path);
    free(module);
}

int sb_module_open(struct sb_module *module)
{
    return sb_elf_image_reopen(&module->image);
}

int sb_module_elf_init(struct sb_module *module, struct sb_module_elf *out)
{
    struct sb_elf_image *image = &module->image;

    elf_version(EV_CURRENT);
    *out = (struct sb_module_elf){ .descriptor = sb_elf_image_reopen(image) };
    if (out->descriptor >= 0) {
        Elf_Cmd command = image->source == SB_IMAGE_MAPPED ? ELF_C_READ_MMAP : ELF_C_READ;

        out->elf = elf_begin(out->descriptor, command, NULL);
    } else if (image->source != SB_IMAGE_MAPPED &&
               sb_elf_image_bytes(image, 0, image->size_bytes)) {
        /* libelf may write to the memory that it is given, so it gets a copy. */
        out->memory = malloc(image->size_bytes);
        if (!out->memory)
            return sb_fail_no_memory();
        memcpy(out->memory, image->bytes, image->size_bytes);
        out->elf = elf_memory(out->memory, image->size_bytes);
    }
    if (out->elf)
        return 0;
    sb_module_elf_deinit(out);
    return sb_fail(ENOENT, "cannot read %s as it was loaded", module->identity.path);
}

void sb_module_elf_deinit(struct sb_module_elf *contents)
{
    elf_end(contents->elf);
    if (contents->descriptor >= 0)
        close(contents->descriptor);
    free(contents->memory);
    *contents = (struct sb_module_elf){ .descriptor = -1 };
}

/* Returns the bytes of a section that may be compressed in either of two ways, or NULL. */
static Elf_Data *decompressed_data(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
    GElf_Chdr compression;

    if (header->sh_flags & SHF_COMPRESSED) {
        if (!gelf_getchdr(section, &compression) || compression.ch_size > DEBUG_FRAME_MAX_BYTES ||
            elf_compress(section, 0, 0) < 0)
            return NULL;
    } else if (name[1] == 'z' && elf_compress_gnu(section, 0, 0) < 0) {
        return NULL;
    }
    return elf_getdata(section, NULL);
}

/* The sections that unwinding can use. Those that are absent are zeroed. */
struct unwind_sections {
    GElf_Shdr eh_frame, go_table, relocated_data, relocations, debug_frame;
    Elf_Scn *debug_frame_section;
    const char *debug_frame_name;
    bool is_go;
};

static void note_section(struct unwind_sections *found, Elf_Scn *section, const GElf_Shdr *header,
                         const char *name)
{
    if (strcmp(name, ".eh_frame") == 0 && header->sh_size > found->eh_frame.sh_size)
        found->eh_frame = *header;
    if (strcmp(name, ".gopclntab") == 0 || strcmp(name, ".data.rel.ro.gopclntab") == 0)
        found->go_table = *header;
    if (strcmp(name, ".data.rel.ro") == 0)
        found->relocated_data = *header;
    if (strcmp(name, ".rela.dyn") == 0 || strcmp(name, ".rela") == 0)
        found->relocations = *header;
    if (strcmp(name, ".debug_frame") == 0 || strcmp(name, ".zdebug_frame") == 0) {
        found->debug_frame = *header;
        found->debug_frame_section = section;
        found->debug_frame_name = name;
    }
    found->is_go |= strcmp(name, ".go.buildinfo") == 0 || strcmp(name, ".noptrdata") == 0;
}

static int read_tables(struct sb_module *module, const struct unwind_sections *found)
{
    struct sb_elf_image *image = &module->image;
    const Elf_Data *data;

    if (found->eh_frame.sh_size > 0 && module->eh_frame.entry_count == 0 &&
        sb_cfi_table_init_eh_frame(&module->eh_frame, image, &found->eh_frame) != 0)
        return -ENOMEM;
    if (found->go_table.sh_size > 0)
        sb_go_table_init(&module->go, image, &found->go_table, false, &found->relocations);
    else if (found->is_go)
        sb_go_table_init(&module->go, image, &found->relocated_data, true, &found->relocations);
    /* Go's own table says all that its .debug_frame does, and more. */
    if (!found->debug_frame_section || module->go.function_count > 0 ||
        module->debug_frame.entry_count > 0)
        return 0;
    data =
        decompressed_data(found->debug_frame_section, &found->debug_frame, found->debug_frame_name);
    return data && data->d_buf
               ? sb_cfi_table_init_debug_frame(&module->debug_frame, data->d_buf, data->d_size)
               : 0;
}

static void read_sections(struct sb_module *module)
{
    struct sb_module_elf contents;
    struct unwind_sections found = { 0 };
    size_t names;
    int error = sb_module_elf_init(module, &contents);

    if (!error && elf_getshdrstrndx(contents.elf, &names) == 0) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(contents.elf, section));) {
            GElf_Shdr header;
            const char *name;

            if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
                (name = elf_strptr(contents.elf, names, header.sh_name)))
                note_section(&found, section, &header, name);
        }
        error = read_tables(module, &found);
    }
    sb_module_elf_deinit(&contents);
    module->sections_read = error != -ENOMEM;
    module->image.failed_reads += !module->sections_read;
}

static bool find_fde(struct sb_cfi_table *table, uint64_t file_address,
                     struct sb_module_function *out)
{
    if (!sb_cfi_table_find(table, file_address, &out->fde))
        return false;
    out->start = out->fde.start;
    out->limit = out->fde.limit;
    out->is_go = false;
    return true;
}

bool sb_module_find_function(struct sb_module *module, uint64_t file_address,
                             struct sb_module_function *out)
{
    if (!sb_module_has_contents(module))
        return false;
    if (!module->segments_read) {
        uint32_t failed_reads = module->image.failed_reads;

        sb_cfi_table_init_from_header(&module->eh_frame, &module->image);
        if (module->image.failed_reads != failed_reads)
            return false;
        module->segments_read = true;
    }
    if (find_fde(&module->eh_frame, file_address, out))
        return true;
    if (!module->sections_read) {
        read_sections(module);
        if (find_fde(&module->eh_frame, file_address, out))
            return true;
    }
    if (sb_go_table_find(&module->go, file_address, &out->go)) {
        out->start = out->go.start;
        out->limit = out->go.limit;
        out->is_go = true;
        return true;
    }
    return find_fde(&module->debug_frame, file_address, out);
}

bool sb_module_function_bounds(struct sb_module *module, uint64_t file_address, uint64_t *start,
                               uint64_t *limit)
{
    struct sb_module_function function;

    if (!sb_module_find_function(module, file_address, &function))
        return false;
    *start = function.start;
    *limit = function.limit;
    return true;
}

const char *sb_module_go_name(struct sb_module *module, uint64_t file_address)
{
    struct sb_module_function function;

    return sb_module_find_function(module, file_address, &function) && function.is_go
               ? function.go.name
               : NULL;
}
