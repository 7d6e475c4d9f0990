/* The bytes of an ELF file, readable without a fault even if the file shrinks or is deleted. */
#ifndef SB_MODULES_ELF_IMAGE_H
#define SB_MODULES_ELF_IMAGE_H

#include "modules/module.h"

#include <elf.h>
#include <sys/stat.h>

enum sb_elf_image_source {
    SB_IMAGE_NONE,   /* a zeroed image has no contents */
    SB_IMAGE_MEMORY, /* `bytes` is a block from malloc() */
    SB_IMAGE_MAPPED, /* the file stays open, and `bytes` maps it */
    SB_IMAGE_COPIED, /* the file is closed, and `bytes` fills with chunks of it on demand */
};

struct sb_elf_image {
    enum sb_elf_image_source source;
    unsigned char *bytes; /* made on first use; laid out as the file is */
    uint64_t size_bytes;

    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    uint8_t build_id[SB_BUILD_ID_MAX_BYTES];
    uint32_t build_id_bytes;

    struct stat status; /* of the file when it was opened */
    int descriptor;     /* SB_IMAGE_MAPPED */
    char *path;         /* SB_IMAGE_COPIED: where to reopen the file, */
    void *pin;          /* a mapping that keeps it alive once the path leads elsewhere, */
    bool *chunk_copied; /* and which chunks `bytes` holds */
    bool changed;
    uint32_t failed_reads; /* what is learnt while this grows may be incomplete */
};

/* Takes over the regular file at `path`, mapped or copied.
 * Failure: a negative errno without a sentence; -ENOEXEC if it is not ELF for this CPU. */
int sb_elf_image_init_file(struct sb_elf_image *image, const char *path,
                           enum sb_elf_image_source source);

/* Takes over `bytes`, even on failure. */
int sb_elf_image_init_memory(struct sb_elf_image *image, void *bytes, uint64_t size_bytes);

void sb_elf_image_deinit(struct sb_elf_image *image);

/* Installs the SIGBUS handler that SB_IMAGE_MAPPED needs. */
bool sb_elf_image_guard_mappings(void);

/* Returns a pointer that is valid as long as the image, or NULL if not all of it can be read. */
const unsigned char *sb_elf_image_bytes(struct sb_elf_image *image, uint64_t offset,
                                        uint64_t size_bytes);

/* The first segment of a type, or NULL. */
const Elf64_Phdr *sb_elf_image_segment(const struct sb_elf_image *image, uint32_t type);

/* The loaded segment whose bytes from the file cover `file_address`, or NULL. */
const Elf64_Phdr *sb_elf_image_segment_at(const struct sb_elf_image *image, uint64_t file_address);

/* The bytes at [file_address, file_address + size_bytes) if they are all code, otherwise NULL. */
const unsigned char *sb_elf_image_code(struct sb_elf_image *image, uint64_t file_address,
                                       uint64_t size_bytes);

/* Returns a new descriptor for the file, or -1 if it is out of reach or has changed. */
int sb_elf_image_reopen(struct sb_elf_image *image);

bool sb_elf_image_changed(struct sb_elf_image *image);

#endif
