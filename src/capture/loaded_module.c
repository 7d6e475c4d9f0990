#include "capture/loaded_module.h"

#include "base/array.h"

#include <string.h>
#include <sys/auxv.h>

enum { NOTE_GO_BUILD_ID = 4, NOTE_NAME_BYTES = 4 };

/* Returns the note's value, or NULL. */
static const void *find_note(const void *notes, size_t size_bytes, uint64_t alignment,
                             const char owner[NOTE_NAME_BYTES], uint32_t type, uint32_t *out_bytes)
{
    const unsigned char *bytes = notes;
    const uint64_t padding = alignment == 8 ? 7 : 3;
    Elf64_Nhdr note;

    for (uint64_t at = 0; at + sizeof note <= size_bytes;) {
        memcpy(&note, bytes + at, sizeof note);
        uint64_t name = at + sizeof note;
        uint64_t value = (name + note.n_namesz + padding) & ~padding;

        if (value + note.n_descsz > size_bytes)
            break;
        if (note.n_type == type && note.n_namesz == NOTE_NAME_BYTES &&
            memcmp(bytes + name, owner, NOTE_NAME_BYTES) == 0) {
            *out_bytes = note.n_descsz;
            return bytes + value;
        }
        at = (value + note.n_descsz + padding) & ~padding;
    }
    return NULL;
}

uint32_t sb_notes_build_id(const void *notes, size_t size_bytes, uint64_t alignment,
                           uint8_t out[SB_LOADED_BUILD_ID_MAX_BYTES])
{
    uint32_t length = 0;
    const void *id = find_note(notes, size_bytes, alignment, "GNU", NT_GNU_BUILD_ID, &length);

    length = SB_MIN(length, (uint32_t)SB_LOADED_BUILD_ID_MAX_BYTES);
    if (id)
        memcpy(out, id, length);
    return length;
}

/* Tools that edit ELF files can leave a note outside every loaded segment. */
static bool is_readable(const struct dl_phdr_info *info, const Elf64_Phdr *note)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *load = &info->dlpi_phdr[i];
        uint64_t offset = note->p_vaddr - load->p_vaddr;

        if (load->p_type == PT_LOAD && (load->p_flags & PF_R) && offset <= load->p_filesz &&
            note->p_filesz <= load->p_filesz - offset)
            return true;
    }
    return false;
}

bool sb_loaded_module_read(const struct dl_phdr_info *info, struct sb_loaded_module *out)
{
    *out = (struct sb_loaded_module){ .start = UINT64_MAX, .load_bias = info->dlpi_addr };

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uint64_t address = info->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD) {
            out->start = SB_MIN(out->start, address);
            if (segment->p_flags & PF_X)
                out->end = SB_MAX(out->end, address + segment->p_memsz);
        } else if (segment->p_type == PT_NOTE && is_readable(info, segment)) {
            const void *notes = (const void *)address;
            uint32_t unused;

            if (!out->build_id_bytes)
                out->build_id_bytes =
                    sb_notes_build_id(notes, segment->p_filesz, segment->p_align, out->build_id);
            out->is_go |= find_note(notes, segment->p_filesz, segment->p_align, "Go\0",
                                    NOTE_GO_BUILD_ID, &unused) != NULL;
        }
    }
    /* The loader's name for the vDSO varies, so go by its address. */
    out->is_vdso = out->start == getauxval(AT_SYSINFO_EHDR);
    return out->end > out->start;
}
