#include "made_up.h"

#include "../capture/check.h"
#include "capture/cpu.h"

#include <dwarf.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char section_names[] = "\0.shstrtab\0.eh_frame\0.debug_frame";

/* File offsets are file addresses. */
struct file {
    union {
        struct {
            Elf64_Ehdr header;
            Elf64_Phdr segments[2];
            Elf64_Shdr sections[3];
            char names[sizeof section_names];
        };
        char first_page[CODE_START];
    };
    char code[MAX_FUNCTIONS * FUNCTION_BYTES];
    struct {
        uint8_t version, encodings[3];
        uint32_t frames, count;
        int32_t entries[MAX_FUNCTIONS][2];
    } index;
    unsigned char frames[MAX_FUNCTIONS * 96];
};

static unsigned char *put(unsigned char *next, uint64_t value, size_t size)
{
    return mempcpy(next, &value, size);
}

static size_t write_frames(struct file *file, bool is_debug, const struct bytes *rules,
                           size_t count)
{
    static const struct bytes root = BYTES(DW_CFA_undefined, SB_RETURN_COLUMN);
    static const struct bytes common = BYTES(1, 0, 1, 0x78, SB_RETURN_COLUMN, DW_CFA_def_cfa,
                                             SB_REG_SP, 16, DW_CFA_offset | SB_RETURN_COLUMN, 1);
    unsigned char *next = put(file->frames, 4 + common.size, 4);

    next = mempcpy(put(next, is_debug ? UINT32_MAX : 0, 4), common.items, common.size);
    for (size_t i = 0; i <= count; i++) {
        const struct bytes *own = i ? &rules[i - 1] : &root;
        const size_t start = CODE_START + i * FUNCTION_BYTES;

        file->index.entries[i][0] = (int32_t)(start - offsetof(struct file, index));
        file->index.entries[i][1] = (int32_t)(next - &file->index.version);
        next = put(next, 20 + own->size, 4);
        next = put(next, is_debug ? 0 : (uint64_t)(next - file->frames), 4);
        next = mempcpy(put(put(next, start, 8), FUNCTION_BYTES, 8), own->items, own->size);
    }
    file->index.version = 1;
    file->index.encodings[0] = file->index.encodings[1] = DW_EH_PE_udata4;
    file->index.encodings[2] = DW_EH_PE_datarel | DW_EH_PE_sdata4;
    file->index.frames = offsetof(struct file, frames);
    file->index.count = (uint32_t)count + 1;
    return (size_t)(next - file->frames);
}

static void write_headers(struct file *file, enum cfi_section section, size_t frame_bytes)
{
    const size_t index = offsetof(struct file, index), frames = offsetof(struct file, frames);

    file->header = (Elf64_Ehdr){
        .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_type = ET_DYN,
        .e_machine = sb_cpu_elf_machine,
        .e_version = EV_CURRENT,
        .e_phoff = offsetof(struct file, segments),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = section == EH_FRAME_WITH_INDEX ? 2 : 1,
        .e_shoff = offsetof(struct file, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = section == EH_FRAME_WITH_INDEX ? 2 : 3,
        .e_shstrndx = 1,
    };
    file->segments[0] =
        (Elf64_Phdr){ PT_LOAD, PF_R | PF_X, 0, 0, 0, sizeof *file, sizeof *file, 1 };
    file->segments[1] =
        (Elf64_Phdr){ PT_GNU_EH_FRAME, PF_R, index, index, 0, sizeof file->index, 0, 1 };
    file->sections[1] = (Elf64_Shdr){ .sh_name = 1,
                                      .sh_type = SHT_STRTAB,
                                      .sh_offset = offsetof(struct file, names),
                                      .sh_size = sizeof section_names };
    file->sections[2] = (Elf64_Shdr){ .sh_name = section == DEBUG_FRAME ? 21 : 11,
                                      .sh_type = SHT_PROGBITS,
                                      .sh_addr = frames,
                                      .sh_offset = frames,
                                      .sh_size = frame_bytes };
    memcpy(file->names, section_names, sizeof section_names);
}

void made_up_load(struct made_up *process, enum cfi_section section, const struct bytes *rules,
                  size_t count)
{
    struct file file = { 0 };
    char path[64];
    int descriptor = memfd_create("made-up", 0);

    write_headers(&file, section, write_frames(&file, section == DEBUG_FRAME, rules, count));
    assert_int_equal(write(descriptor, &file, sizeof file), sizeof file);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    assert_int_equal(sb_module_cache_open(process->cache, path, &process->module), 0);
    close(descriptor);

    const struct sb_mapping mapping = { LOAD_BIAS, LOAD_BIAS + sizeof file, LOAD_BIAS,
                                        process->module };

    assert_int_equal(sb_address_space_replace(process->space, &mapping, 1), 0);
}

void made_up_init(struct made_up *process, enum cfi_section section, const struct bytes *rules,
                  size_t count)
{
    *process = (struct made_up){ 0 };
    assert_int_equal(sb_module_cache_create(&process->cache), 0);
    assert_int_equal(sb_address_space_create(process->cache, &process->space), 0);
    made_up_load(process, section, rules, count);
    assert_int_equal(sb_walker_create(&process->walker), 0);
    process->snapshot.registers.known = SB_REG_ALL;
    process->snapshot.registers.value[SB_REG_PC] = IN_FUNCTION(1, 8);
    process->snapshot.registers.value[SB_REG_SP] = STACK_START;
    process->snapshot.stacks[0] = (struct sb_stack_copy){ STACK_START, sizeof process->stack,
                                                          (unsigned char *)process->stack };
}

void made_up_deinit(struct made_up *process)
{
    sb_unwinder_chain_deinit(&process->chain);
    sb_walker_destroy(process->walker);
    sb_address_space_destroy(process->space);
    sb_module_cache_destroy(process->cache);
}

struct sb_walk made_up_walk(struct made_up *process)
{
    struct sb_walk walk;

    assert_int_equal(sb_walker_walk_chain(process->walker, process->space, &process->chain,
                                          &process->snapshot, &walk),
                     0);
    return walk;
}
