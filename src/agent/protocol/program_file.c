#include "agent/protocol/program_file.h"

#include "base/array.h"
#include "capture/cpu.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_INTERPRETER_DEPTH = 5, MAX_SEGMENTS = 24, NAME_BYTES = 256 };

struct elf_start {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

/* Raw calls, as open(), pread() and close() are cancellation points and exec is not. Whatever lies
 * past the end of the file reads as zeros. */
static void read_at(int descriptor, uint64_t offset, void *out, size_t size_bytes)
{
    memset(out, 0, size_bytes);
    SB_SYSCALL(SYS_pread64, descriptor, out, size_bytes, offset);
}

static const Elf64_Phdr *find_segment(const struct elf_start *elf, uint32_t type)
{
    for (size_t i = 0; i < SB_MIN(elf->header.e_phnum, MAX_SEGMENTS); i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

static uint64_t file_offset_of(const struct elf_start *elf, uint64_t file_address)
{
    for (size_t i = 0; i < SB_MIN(elf->header.e_phnum, MAX_SEGMENTS); i++) {
        const Elf64_Phdr *segment = &elf->segments[i];

        if (segment->p_type == PT_LOAD && file_address - segment->p_vaddr < segment->p_filesz)
            return file_address - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

/* Reads the string of the first dynamic entry with this tag; it is empty if there is none. */
static void read_dynamic_string(int descriptor, const struct elf_start *elf, int64_t tag,
                                char out[NAME_BYTES])
{
    const Elf64_Phdr *segment = find_segment(elf, PT_DYNAMIC);
    uint64_t table = 0, name = 0;
    Elf64_Dyn entries[32];

    for (size_t offset = 0; segment && offset < segment->p_filesz && offset < 1 << 16 && !table;
         offset += sizeof entries) {
        read_at(descriptor, segment->p_offset + offset, entries, sizeof entries);
        for (size_t i = 0; i < SB_COUNT_OF(entries) && entries[i].d_tag != DT_NULL; i++) {
            if (entries[i].d_tag == tag && !name)
                name = entries[i].d_un.d_val;
            if (entries[i].d_tag == DT_STRTAB)
                table = file_offset_of(elf, entries[i].d_un.d_ptr);
        }
    }
    out[0] = '\0';
    if (table && name)
        read_at(descriptor, table + name, out, NAME_BYTES - 1);
    out[NAME_BYTES - 1] = '\0';
}

static bool is_our_loader(const char *name)
{
    return strstr(name, SB_LIBC_IS_GLIBC ? "ld-linux" : "ld-musl") != NULL;
}

static bool is_other_loader(const char *name)
{
    return strstr(name, SB_LIBC_IS_GLIBC ? "ld-musl" : "ld-linux") != NULL;
}

static enum sb_program_kind inspect_elf(int descriptor, struct elf_start *elf)
{
    char name[NAME_BYTES] = "";

    if (elf->header.e_ident[EI_CLASS] != ELFCLASS64)
        return SB_PROGRAM_32_BIT;
    if (elf->header.e_machine != sb_cpu_elf_machine)
        return SB_PROGRAM_FOREIGN;
    if (elf->header.e_phoff != sizeof elf->header)
        read_at(descriptor, elf->header.e_phoff, elf->segments, sizeof elf->segments);
    const Elf64_Phdr *interpreter = find_segment(elf, PT_INTERP);
    if (!interpreter) {
        /* A loader may be run as a program. */
        read_dynamic_string(descriptor, elf, DT_SONAME, name);
        return is_our_loader(name) ? SB_PROGRAM_ENTERABLE
               : name[0]           ? SB_PROGRAM_FOREIGN
                                   : SB_PROGRAM_STATIC;
    }
    read_at(descriptor, interpreter->p_offset, name, sizeof name - 1);
    bool is_ours = is_our_loader(name);
    if (!is_ours && !is_other_loader(name))
        return SB_PROGRAM_FOREIGN;
    read_dynamic_string(descriptor, elf, DT_NEEDED, name);
    bool is_sanitized = strstr(name, "libasan.") || strstr(name, "libclang_rt.asan");
    if (!is_ours)
        return name[0] && !is_sanitized ? SB_PROGRAM_OTHER_LIBC : SB_PROGRAM_FOREIGN;
    /* Its threads are not libc's, as in a position-independent Go program. */
    if (!name[0])
        return SB_PROGRAM_STATIC;
    return is_sanitized ? SB_PROGRAM_SANITIZED : SB_PROGRAM_ENTERABLE;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static bool gains_privileges(const struct stat *file)
{
    bool other_user = (file->st_mode & S_ISUID) && file->st_uid != getuid();
    bool other_group = (file->st_mode & S_ISGID) && file->st_gid != getgid();

    return (other_user || other_group) && SB_SYSCALL(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 1;
}

/* qemu-ARCH and qemu-ARCH-static run a guest with their own environment. */
static bool is_emulator(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

    return strncmp(name, "qemu-", strlen("qemu-")) == 0 && !strstr(name, "-system");
}

enum sb_obstacle sb_program_obstacle(enum sb_program_kind kind)
{
    static const enum sb_obstacle obstacles[] = {
        [SB_PROGRAM_STATIC] = SB_OBSTACLE_STATIC,
        [SB_PROGRAM_SETUID] = SB_OBSTACLE_SETUID,
        [SB_PROGRAM_OTHER_LIBC] = SB_OBSTACLE_FOREIGN,
        [SB_PROGRAM_FOREIGN] = SB_OBSTACLE_FOREIGN,
        [SB_PROGRAM_32_BIT] = SB_OBSTACLE_32_BIT,
        [SB_PROGRAM_EMULATOR] = SB_OBSTACLE_EMULATOR,
        [SB_PROGRAM_OUT_OF_REACH] = SB_OBSTACLE_OUT_OF_REACH,
    };

    return obstacles[kind];
}

enum sb_program_kind sb_program_inspect(int folder, const char *path)
{
    union {
        struct elf_start elf;
        char text[NAME_BYTES];
    } start;
    struct stat file;

    for (int depth = 0; depth < MAX_INTERPRETER_DEPTH; depth++) {
        enum sb_program_kind kind = SB_PROGRAM_UNKNOWN;
        bool by_path = path[0] != '\0', emulates = is_emulator(path);

        if (SB_SYSCALL(SYS_newfstatat, folder, path, &file, AT_EMPTY_PATH) != 0 ||
            !S_ISREG(file.st_mode) || !(file.st_mode & 0111))
            break;
        if (gains_privileges(&file))
            return SB_PROGRAM_SETUID;
        int descriptor =
            by_path ? (int)SB_SYSCALL(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC) : folder;
        read_at(descriptor, 0, &start, sizeof start);
        if (memcmp(start.text, ELFMAG, SELFMAG) == 0)
            kind = emulates ? SB_PROGRAM_EMULATOR : inspect_elf(descriptor, &start.elf);
        if (by_path && descriptor >= 0)
            SB_SYSCALL(SYS_close, descriptor);
        if (memcmp(start.text, "#!", 2) != 0)
            return kind;

        start.text[sizeof start.text - 1] = '\0';
        char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        folder = AT_FDCWD;
        path = interpreter;
    }
    return SB_PROGRAM_ENTERABLE;
}

static int check_executable(const char *path)
{
    struct stat file;
    long result = SB_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &file, 0);

    if (result != 0)
        return -ENOENT;
    return S_ISREG(file.st_mode) && SB_SYSCALL(SYS_faccessat, AT_FDCWD, path, X_OK) == 0 ? 0
                                                                                         : -EACCES;
}

int sb_program_find(const char *name, char out[PATH_MAX])
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH");
    size_t name_bytes = strlen(name) + 1;
    int failure = -ENOENT;

    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        size_t folder_bytes = strcspn(folders, ":");

        if (folder_bytes + 1 + name_bytes <= PATH_MAX) {
            char *end = mempcpy(out, folders, folder_bytes);

            if (folder_bytes > 0)
                *end++ = '/';
            memcpy(end, name, name_bytes);
            int result = check_executable(out);
            if (result == 0)
                return 0;
            if (result == -EACCES && name[0])
                failure = result;
        }
        folders += folder_bytes;
        if (!*folders)
            return failure;
    }
}
