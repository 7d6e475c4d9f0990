#include "symbols/reader/elf_file.h"

#include "symbols/elf_section.h"
#include "symbols/reader/memory.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_EMBEDDED_BYTES ((size_t)1 << 30)

void sb_spell_build_id(struct sb_byte_reader id, char out[SB_BUILD_ID_TEXT_BYTES])
{
    *out = '\0';
    if (sb_bytes_left(&id) * 2 < SB_BUILD_ID_TEXT_BYTES)
        while (sb_bytes_left(&id) > 0)
            out += sprintf(out, "%02x", (unsigned)sb_read_unsigned(&id, 1));
}

static int check_header(const Elf64_Ehdr *header, size_t size_bytes)
{
    if (size_bytes < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return -ENOEXEC;
    if (header->e_shoff > size_bytes ||
        header->e_shnum * sizeof(Elf64_Shdr) > size_bytes - header->e_shoff)
        return -EBADMSG;
    return 0;
}

/* Takes over the mapping, even on failure. */
static int adopt_image(void *image, size_t size_bytes, const char *path, struct sb_elf_file **out)
{
    int result = check_header(image, size_bytes);
    Elf *elf = result == 0 ? elf_memory(image, size_bytes) : NULL;

    if (!elf) {
        munmap(image, size_bytes);
        return result < 0 ? result : -EBADMSG;
    }
    struct sb_elf_file *file = *out = SB_NEW(struct sb_elf_file);
    const void *id = NULL;
    ssize_t id_bytes = dwelf_elf_gnu_build_id(elf, &id);

    file->elf = elf;
    file->path = sb_must_have(strdup(path));
    file->image = image;
    file->image_bytes = size_bytes;
    sb_spell_build_id(sb_byte_reader(id, (size_t)SB_MAX(id_bytes, 0)), file->build_id);
    return 0;
}

int sb_elf_file_from_descriptor(int descriptor, const char *path, struct sb_elf_file **out)
{
    struct stat status;

    if (fstat(descriptor, &status) < 0)
        return -ENOENT;
    size_t size_bytes = (size_t)status.st_size;
    /* libelf expects to be able to write to an image in memory. */
    void *image =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);

    return image == MAP_FAILED ? -ENOEXEC : adopt_image(image, size_bytes, path, out);
}

int sb_elf_file_open(const char *path, struct sb_elf_file **out)
{
    struct stat status;

    /* Paths come from the files being read, and merely opening a FIFO or a device has effects. */
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (descriptor < 0)
        return -ENOENT;
    int result = sb_elf_file_from_descriptor(descriptor, path, out);

    close(descriptor);
    return result;
}

int sb_elf_file_open_embedded(const struct sb_elf_file *file, struct sb_elf_file **out)
{
    struct sb_byte_reader packed = sb_elf_file_section(file, ".gnu_debugdata");
    uint64_t memory_limit = MAX_EMBEDDED_BYTES;
    size_t consumed = 0, size_bytes = 0;

    if (sb_bytes_left(&packed) == 0)
        return -ENOENT;
    /* The size is not stated up front; pages that are not written cost nothing. */
    void *image = mmap(NULL, MAX_EMBEDDED_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (image == MAP_FAILED)
        return -ENOMEM;
    if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.next, &consumed,
                                  sb_bytes_left(&packed), image, &size_bytes,
                                  MAX_EMBEDDED_BYTES) != LZMA_OK ||
        mremap(image, MAX_EMBEDDED_BYTES, size_bytes, 0) == MAP_FAILED) {
        munmap(image, MAX_EMBEDDED_BYTES);
        return -EBADMSG;
    }
    return adopt_image(image, size_bytes, file->path, out);
}

void sb_elf_file_close(struct sb_elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    munmap(file->image, file->image_bytes);
    free(file->path);
    free(file);
}

struct sb_byte_reader sb_elf_file_section(const struct sb_elf_file *file, const char *name)
{
    Elf_Scn *section = file ? sb_elf_section_named(file->elf, name) : NULL;
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

    return data && data->d_buf ? sb_byte_reader(data->d_buf, data->d_size)
                               : sb_byte_reader(NULL, 0);
}

bool sb_elf_file_has_dwarf(const struct sb_elf_file *file)
{
    static const char *const names[] = { ".debug_info", ".zdebug_info" };

    for (size_t i = 0; file && i < SB_COUNT_OF(names); i++) {
        const Elf64_Shdr *header = sb_elf_section_header(sb_elf_section_named(file->elf, names[i]));

        if (header && header->sh_type != SHT_NOBITS)
            return true;
    }
    return false;
}

bool sb_elf_file_has_code(const struct sb_elf_file *file)
{
    const Elf64_Shdr *text = sb_elf_section_header(sb_elf_section_named(file->elf, ".text"));

    return !text || text->sh_type != SHT_NOBITS;
}

uint64_t sb_elf_file_address_at(const struct sb_elf_file *file, uint64_t offset)
{
    const Elf64_Phdr *segments = elf64_getphdr(file->elf);
    size_t count = 0;

    if (!segments || elf_getphdrnum(file->elf, &count) < 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && offset - segments[i].p_offset < segments[i].p_filesz)
            return segments[i].p_vaddr + (offset - segments[i].p_offset);
    return 0;
}
