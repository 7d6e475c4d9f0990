#include "modules/elf_image.h"

#include "base/array.h"
#include "base/mapping.h"
#include "capture/cpu.h"
#include "capture/loaded_module.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHUNK_BYTES = 16384, NOTES_MAX_BYTES = 1024 };

_Static_assert((int)SB_BUILD_ID_MAX_BYTES == SB_LOADED_BUILD_ID_MAX_BYTES, "ids are cut alike");

/* Touching a mapped page past the end of its file raises SIGBUS, but the kernel reports the same
 * as EFAULT. A futex wait of no length is a read that every seccomp policy permits. */
static bool is_backed(const unsigned char *byte)
{
    const struct timespec no_time = { 0 };
    uintptr_t word = (uintptr_t)byte & ~(uintptr_t)3;

    return syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0x5b5b5b5b, &no_time) == 0 ||
           errno != EFAULT;
}

/* Reads from `descriptor`, or if that is -1 from the memory that holds the image. */
static bool copy_out(const struct sb_elf_image *image, int descriptor, uint64_t offset, size_t size,
                     void *out)
{
    if (offset > image->size_bytes || size > image->size_bytes - offset || size == 0)
        return false;
    if (descriptor >= 0) {
        ssize_t length;

        while ((length = pread(descriptor, out, size, (off_t)offset)) < 0 && errno == EINTR)
            continue;
        return length == (ssize_t)size;
    }

    const unsigned char *from = image->pin ? image->pin : image->bytes;

    if (image->pin && !is_backed(from + offset + size - 1))
        return false;
    memcpy(out, from + offset, size);
    return true;
}

static uint32_t read_build_id(const struct sb_elf_image *image, int descriptor, uint8_t *out)
{
    unsigned char notes[NOTES_MAX_BYTES];
    uint32_t length = 0;

    for (size_t i = 0; i < image->header.e_phnum && length == 0; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        size_t size = SB_MIN(segment->p_filesz, sizeof notes);

        if (segment->p_type == PT_NOTE &&
            copy_out(image, descriptor, segment->p_offset, size, notes))
            length = sb_notes_build_id(notes, size, segment->p_align, out);
    }
    return length;
}

static int read_headers(struct sb_elf_image *image, int descriptor)
{
    Elf64_Ehdr *header = &image->header;

    if (!copy_out(image, descriptor, 0, sizeof *header, header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != sb_cpu_elf_machine || header->e_phentsize != sizeof(Elf64_Phdr) ||
        header->e_phnum == 0)
        return -ENOEXEC;

    size_t size = header->e_phnum * sizeof(Elf64_Phdr);

    image->segments = malloc(size);
    if (!image->segments)
        return -ENOMEM;
    if (!copy_out(image, descriptor, header->e_phoff, size, image->segments))
        return -ENOEXEC;
    image->build_id_bytes = read_build_id(image, descriptor, image->build_id);
    return 0;
}

/* Looks before it opens, because opening a device or a FIFO has effects. */
static int open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        return -errno;
    if (!S_ISREG(status->st_mode))
        return -ENOEXEC;

    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (descriptor < 0)
        return -errno;
    if (fstat(descriptor, status) != 0 || !S_ISREG(status->st_mode)) {
        close(descriptor);
        return -ENOEXEC;
    }
    return descriptor;
}

static void *map(uint64_t size_bytes, int protection, int flags, int descriptor)
{
    void *mapping = sb_map_apart(size_bytes, protection, MAP_PRIVATE | flags, descriptor);

    return mapping == MAP_FAILED ? NULL : mapping;
}

static int pin_file(struct sb_elf_image *image, const char *path, int descriptor)
{
    image->path = strdup(path);
    image->chunk_copied = calloc(image->size_bytes / CHUNK_BYTES + 1, sizeof(bool));
    if (!image->path || !image->chunk_copied)
        return -ENOMEM;
    image->pin = map(image->size_bytes, PROT_READ, 0, descriptor);
    return image->pin ? 0 : -errno;
}

int sb_elf_image_init_file(struct sb_elf_image *image, const char *path,
                           enum sb_elf_image_source source)
{
    *image = (struct sb_elf_image){ 0 };

    int descriptor = open_regular(path, &image->status);

    if (descriptor < 0)
        return descriptor;
    image->source = source;
    image->size_bytes = (uint64_t)image->status.st_size;
    image->descriptor = descriptor;

    int error = read_headers(image, descriptor);

    if (source == SB_IMAGE_COPIED) {
        if (!error)
            error = pin_file(image, path, descriptor);
        close(descriptor);
    }
    if (error)
        sb_elf_image_deinit(image);
    return error;
}

int sb_elf_image_init_memory(struct sb_elf_image *image, void *bytes, uint64_t size_bytes)
{
    *image = (struct sb_elf_image){ .source = SB_IMAGE_MEMORY,
                                    .bytes = bytes,
                                    .size_bytes = size_bytes };

    int error = read_headers(image, -1);

    if (error)
        sb_elf_image_deinit(image);
    return error;
}

void sb_elf_image_deinit(struct sb_elf_image *image)
{
    if (image->source == SB_IMAGE_MEMORY)
        free(image->bytes);
    else if (image->bytes)
        munmap(image->bytes, image->size_bytes);
    if (image->source == SB_IMAGE_MAPPED)
        close(image->descriptor);
    if (image->pin)
        munmap(image->pin, image->size_bytes);
    free(image->segments);
    free(image->path);
    free(image->chunk_copied);
    *image = (struct sb_elf_image){ 0 };
}

static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    const uintptr_t page_bytes = (uintptr_t)getpagesize();
    void *page = (void *)((uintptr_t)info->si_addr & ~(page_bytes - 1));
    int saved_errno = errno;

    (void)context;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

bool sb_elf_image_guard_mappings(void)
{
    const struct sigaction action = { .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO };

    return sigaction(SIGBUS, &action, NULL) == 0;
}

/* Compares with what was opened. A build id outranks the time, which `touch` changes and `cp -p`
 * may not. `status` is NULL when only the pin is left. */
static void note_any_change(struct sb_elf_image *image, int descriptor, const struct stat *status)
{
    uint8_t build_id[SB_BUILD_ID_MAX_BYTES];

    if (status && status->st_size != image->status.st_size)
        image->changed = true;
    else if (image->build_id_bytes)
        image->changed |= read_build_id(image, descriptor, build_id) != image->build_id_bytes ||
                          memcmp(build_id, image->build_id, image->build_id_bytes) != 0;
    else if (status)
        image->changed |= status->st_mtim.tv_sec != image->status.st_mtim.tv_sec ||
                          status->st_mtim.tv_nsec != image->status.st_mtim.tv_nsec;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int sb_elf_image_reopen(struct sb_elf_image *image)
{
    struct stat status;
    int descriptor;

    if (image->source == SB_IMAGE_MAPPED)
        return sb_elf_image_changed(image) ? -1 : fcntl(image->descriptor, F_DUPFD_CLOEXEC, 0);
    if (image->source != SB_IMAGE_COPIED)
        return -1;
    /* The path may be that of a descriptor which the host has since reused. Opening and closing
     * another of its files would release its locks on that file. */
    descriptor = stat(image->path, &status) == 0 && is_same_file(&status, &image->status)
                     ? open_regular(image->path, &status)
                     : -1;

    const bool same_file = descriptor >= 0 && is_same_file(&status, &image->status);

    note_any_change(image, same_file ? descriptor : -1, same_file ? &status : NULL);
    if (same_file && !image->changed)
        return descriptor;
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

bool sb_elf_image_changed(struct sb_elf_image *image)
{
    struct stat status;

    if (image->source == SB_IMAGE_MAPPED && fstat(image->descriptor, &status) == 0) {
        note_any_change(image, image->descriptor, &status);
    } else if (image->source == SB_IMAGE_COPIED) {
        int descriptor = sb_elf_image_reopen(image);

        if (descriptor >= 0)
            close(descriptor);
    }
    return image->changed;
}

static bool copy_chunks(struct sb_elf_image *image, uint64_t first, uint64_t last)
{
    while (first <= last && image->chunk_copied[first])
        first++;
    if (first > last)
        return true;
    if (image->changed)
        return false;

    uint64_t offset = first * CHUNK_BYTES;
    uint64_t end = SB_MIN((last + 1) * CHUNK_BYTES, image->size_bytes);
    int descriptor = sb_elf_image_reopen(image);
    bool copied =
        !image->changed && copy_out(image, descriptor, offset, end - offset, image->bytes + offset);

    if (descriptor >= 0)
        close(descriptor);
    if (copied)
        memset(image->chunk_copied + first, true, last - first + 1);
    return copied;
}

static bool make_bytes(struct sb_elf_image *image)
{
    if (image->source == SB_IMAGE_MAPPED) {
        image->bytes = map(image->size_bytes, PROT_READ, 0, image->descriptor);
    } else {
        image->bytes =
            map(image->size_bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_NORESERVE, -1);
        /* Only a few scattered chunks are ever filled. */
        if (image->bytes)
            madvise(image->bytes, image->size_bytes, MADV_NOHUGEPAGE);
    }
    return image->bytes != NULL;
}

const unsigned char *sb_elf_image_bytes(struct sb_elf_image *image, uint64_t offset,
                                        uint64_t size_bytes)
{
    if (offset > image->size_bytes || size_bytes > image->size_bytes - offset || size_bytes == 0)
        return NULL;
    if ((!image->bytes && !make_bytes(image)) ||
        (image->source == SB_IMAGE_COPIED &&
         !copy_chunks(image, offset / CHUNK_BYTES, (offset + size_bytes - 1) / CHUNK_BYTES))) {
        image->failed_reads++;
        return NULL;
    }
    return image->bytes + offset;
}

const Elf64_Phdr *sb_elf_image_segment(const struct sb_elf_image *image, uint32_t type)
{
    for (size_t i = 0; i < image->header.e_phnum; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

const Elf64_Phdr *sb_elf_image_segment_at(const struct sb_elf_image *image, uint64_t file_address)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];

        if (segment->p_type == PT_LOAD && file_address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

const unsigned char *sb_elf_image_code(struct sb_elf_image *image, uint64_t file_address,
                                       uint64_t size_bytes)
{
    const Elf64_Phdr *segment = sb_elf_image_segment_at(image, file_address);

    if (!segment || !(segment->p_flags & PF_X) ||
        size_bytes > segment->p_filesz - (file_address - segment->p_vaddr))
        return NULL;
    return sb_elf_image_bytes(image, segment->p_offset + (file_address - segment->p_vaddr),
                              size_bytes);
}
