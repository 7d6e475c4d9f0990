#include "symbols/reader/debug_sections.h"

#include "symbols/elf_section.h"
#include "symbols/reader/memory.h"
#include "symbols/reader/section_cache.h"

#include <endian.h>
#include <errno.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    FORMAT_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    LARGE_SECTION_BYTES = 512 << 10,
    HUGE_SECTION_BYTES = 16 << 20,
    MAX_COMPRESSION_RATIO = 2000, /* twice what deflate can reach */
    SECTION_NAME_BYTES = 32,
};

static const char *const section_names[SB_DEBUG_SECTION_COUNT] = {
    [SB_DEBUG_INFO] = "info",
    [SB_DEBUG_ABBREV] = "abbrev",
    [SB_DEBUG_ADDR] = "addr",
    [SB_DEBUG_ARANGES] = "aranges",
    [SB_DEBUG_CU_INDEX] = "cu_index",
    [SB_DEBUG_LINE] = "line",
    [SB_DEBUG_LINE_STR] = "line_str",
    [SB_DEBUG_RANGES] = "ranges",
    [SB_DEBUG_RNGLISTS] = "rnglists",
    [SB_DEBUG_STR] = "str",
    [SB_DEBUG_STR_OFFSETS] = "str_offsets",
};

struct inflation {
    uint32_t format; /* 0 if the section is stored plainly */
    struct sb_byte_reader packed;
    uint64_t size_bytes;
    void *output;
    bool succeeded;
};

static void spell_section(const char *prefix, enum sb_debug_section section, bool split,
                          char out[SECTION_NAME_BYTES])
{
    snprintf(out, SECTION_NAME_BYTES, "%s%s%s", prefix, section_names[section],
             split && section != SB_DEBUG_CU_INDEX ? ".dwo" : "");
}

/* With -fdebug-types-section, a .dwo file has one .debug_info for each type and the code's last. */
static Elf_Scn *find_last_section(Elf *elf, const char *name)
{
    Elf_Scn *found = NULL;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (!strcmp(sb_elf_section_name(elf, section), name))
            found = section;
    return found;
}

/* Finds a section and reads its compression header, the standard one or the older of GNU. */
static int locate(Elf *elf, enum sb_debug_section which, bool split, struct inflation *out)
{
    char name[SECTION_NAME_BYTES], gnu_name[SECTION_NAME_BYTES];

    spell_section(".debug_", which, split, name);
    spell_section(".zdebug_", which, split, gnu_name);

    Elf_Scn *standard = find_last_section(elf, name);
    Elf_Scn *section = standard ? standard : find_last_section(elf, gnu_name);
    const Elf64_Shdr *header = sb_elf_section_header(section);

    if (!header || header->sh_type == SHT_NOBITS || header->sh_size == 0)
        return 0;
    const Elf_Data *data = elf_rawdata(section, NULL);

    if (!data || !data->d_buf)
        return -EBADMSG;
    out->packed = sb_byte_reader(data->d_buf, data->d_size);
    if (!standard) {
        sb_read_bytes(&out->packed, strlen("ZLIB"));
        out->format = ELFCOMPRESS_ZLIB;
        out->size_bytes = be64toh(sb_read_unsigned(&out->packed, 8));
    } else if (header->sh_flags & SHF_COMPRESSED) {
        out->format = (uint32_t)sb_read_unsigned(&out->packed, 8);
        out->size_bytes = sb_read_unsigned(&out->packed, 8);
        sb_read_bytes(&out->packed, 8); /* alignment */
        if (out->format != ELFCOMPRESS_ZLIB && out->format != FORMAT_ZSTD)
            return -EBADMSG;
    }
    return out->packed.failed || out->size_bytes / MAX_COMPRESSION_RATIO > data->d_size ? -EBADMSG
                                                                                        : 0;
}

/* A fault for each page would cost half as much again as inflating. Huge pages suit only the
 * largest sections, as a hypervisor often has yet to back them. */
static void *allocate_output(size_t size_bytes)
{
    bool is_huge = size_bytes >= HUGE_SECTION_BYTES;
    void *output = mmap(NULL, size_bytes + 1, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (is_huge ? 0 : MAP_POPULATE), -1, 0);

    sb_must_have(output == MAP_FAILED ? NULL : output);
    if (is_huge)
        madvise(output, size_bytes, MADV_HUGEPAGE);
    return output;
}

static bool inflate_into(const struct inflation *job, void *output)
{
    size_t packed_bytes = sb_bytes_left(&job->packed);

    if (job->format == FORMAT_ZSTD)
        return ZSTD_decompress(output, job->size_bytes, job->packed.next, packed_bytes) ==
               job->size_bytes;
    struct libdeflate_decompressor *inflater = sb_must_have(libdeflate_alloc_decompressor());
    enum libdeflate_result result = libdeflate_zlib_decompress(
        inflater, job->packed.next, packed_bytes, output, job->size_bytes, NULL);

    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS;
}

static void inflate_section(struct inflation *job)
{
    job->output = sb_section_cache_find(job->packed, job->size_bytes);
    job->succeeded = job->output != NULL;
    if (job->succeeded)
        return;
    job->output = allocate_output(job->size_bytes);
    job->succeeded = inflate_into(job, job->output);
    if (job->succeeded)
        sb_section_cache_keep(job->packed, job->output, job->size_bytes);
}

/* .debug_info, by far the largest, is inflated on one thread while another does the rest. */
static void *inflate_all_but_info(void *argument)
{
    struct inflation *jobs = argument;

    for (int i = 0; i < SB_DEBUG_SECTION_COUNT; i++)
        if (i != SB_DEBUG_INFO && jobs[i].format)
            inflate_section(&jobs[i]);
    return NULL;
}

int sb_debug_sections_init(struct sb_debug_sections *sections, const struct sb_elf_file *file,
                           bool split)
{
    struct inflation jobs[SB_DEBUG_SECTION_COUNT] = { 0 };
    pthread_t thread;
    int result = 0;

    *sections = (struct sb_debug_sections){ .split = split };
    for (int i = 0; i < SB_DEBUG_SECTION_COUNT; i++)
        if (locate(file->elf, i, split, &jobs[i]) < 0)
            return -EBADMSG;

    bool threaded = jobs[SB_DEBUG_INFO].size_bytes >= LARGE_SECTION_BYTES &&
                    pthread_create(&thread, NULL, inflate_all_but_info, jobs) == 0;

    if (jobs[SB_DEBUG_INFO].format)
        inflate_section(&jobs[SB_DEBUG_INFO]);
    if (threaded)
        pthread_join(thread, NULL);
    else
        inflate_all_but_info(jobs);

    for (int i = 0; i < SB_DEBUG_SECTION_COUNT; i++) {
        sections->owned[i] = jobs[i].format != 0;
        sections->bytes[i] =
            jobs[i].format ? sb_byte_reader(jobs[i].output, jobs[i].size_bytes) : jobs[i].packed;
        if (jobs[i].format && !jobs[i].succeeded)
            result = -EBADMSG;
    }
    if (result < 0)
        sb_debug_sections_deinit(sections);
    return result;
}

void sb_debug_sections_deinit(struct sb_debug_sections *sections)
{
    for (int i = 0; i < SB_DEBUG_SECTION_COUNT; i++)
        if (sections->owned[i])
            munmap((void *)sections->bytes[i].next, sb_bytes_left(&sections->bytes[i]) + 1);
    *sections = (struct sb_debug_sections){ 0 };
}

/* An ELF file in which each section has a name and one stand-in byte. */
struct view_image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[2 + SB_DEBUG_SECTION_COUNT]; /* the null section and the names come first */
    char names[1 + SB_DEBUG_SECTION_COUNT][SECTION_NAME_BYTES];
};

static struct view_image *create_view_image(const struct sb_debug_sections *sections)
{
    struct view_image *image = SB_NEW(struct view_image);

    image->header = (Elf64_Ehdr){
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_shoff = offsetof(struct view_image, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SB_COUNT_OF(image->sections),
        .e_shstrndx = 1,
    };
    image->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                       .sh_offset = offsetof(struct view_image, names),
                                       .sh_size = sizeof image->names };
    for (int i = 0; i < SB_DEBUG_SECTION_COUNT; i++) {
        if (sb_bytes_left(&sections->bytes[i]) > 0 && i != SB_DEBUG_CU_INDEX)
            spell_section(".debug_", i, sections->split, image->names[1 + i]);
        image->sections[2 + i] = (Elf64_Shdr){ .sh_name = (1 + i) * SECTION_NAME_BYTES,
                                               .sh_type = SHT_PROGBITS,
                                               .sh_size = 1 };
    }
    return image;
}

static void end_view(Elf *elf)
{
    char *image = elf_rawfile(elf, NULL);

    elf_end(elf);
    free(image);
}

Dwarf *sb_dwarf_view_create(const struct sb_debug_sections *sections)
{
    struct view_image *image = create_view_image(sections);
    Elf *elf = sb_must_have(elf_memory((char *)image, sizeof *image));

    /* Older versions of libdw ask for a section's data, and newer ones for its raw data. */
    for (int i = 0; i < SB_DEBUG_SECTION_COUNT; i++) {
        Elf_Scn *section = elf_getscn(elf, 2 + (size_t)i);
        Elf_Data *data = sb_must_have(elf_getdata(section, NULL));
        Elf_Data *raw = sb_must_have(elf_rawdata(section, NULL));

        data->d_buf = raw->d_buf = (void *)sections->bytes[i].next;
        data->d_size = raw->d_size = sb_bytes_left(&sections->bytes[i]);
    }
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

    if (!dwarf)
        end_view(elf);
    return dwarf;
}

void sb_dwarf_view_destroy(Dwarf *dwarf)
{
    if (!dwarf)
        return;
    Elf *elf = dwarf_getelf(dwarf);

    dwarf_end(dwarf);
    end_view(elf);
}
