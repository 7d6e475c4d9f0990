#include "python/outside.h"

#include "base/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct search {
    int pid;
    uint32_t tid;
    uint64_t program_code;
    struct {
        uint64_t start, inode;
    } header; /* the latest mapping of the start of a file */
    struct sb_python_interpreter *out;
};

static bool read_module(struct sb_python_memory *memory, uint64_t start,
                        struct sb_python_interpreter *out)
{
    const unsigned char *view = sb_python_view(memory, start, sizeof(Elf64_Ehdr));
    uint64_t load_bias = 0, dynamic = 0;
    Elf64_Ehdr header;
    Elf64_Phdr segment;

    if (!view || memcmp(view, ELFMAG, SELFMAG) != 0 || view[EI_CLASS] != ELFCLASS64)
        return false;
    memcpy(&header, view, sizeof header);
    for (size_t i = 0; i < header.e_phnum; i++) {
        view = sb_python_view(memory, start + header.e_phoff + i * sizeof segment, sizeof segment);
        if (!view)
            return false;
        memcpy(&segment, view, sizeof segment);
        if (segment.p_type == PT_LOAD && segment.p_offset == 0)
            load_bias = start - segment.p_vaddr;
        else if (segment.p_type == PT_DYNAMIC)
            dynamic = segment.p_vaddr;
    }
    return dynamic && sb_python_interpreter_read(memory, load_bias, load_bias + dynamic, out);
}

/* Returns 1 for an interpreter. */
static int search_mapping(const struct sb_procfs_mapping *mapping, void *context)
{
    struct search *search = context;
    struct sb_python_scratch scratch;
    struct sb_python_memory memory;

    if (mapping->file_offset == 0) {
        search->header.start = mapping->start;
        search->header.inode = mapping->inode;
    }
    bool is_program = mapping->start <= search->program_code && search->program_code < mapping->end;
    if (!mapping->executable || mapping->inode != search->header.inode ||
        !(is_program || strstr(mapping->path, SB_PYTHON_LIBRARY_NAME)))
        return 0;
    int descriptor = sb_procfs_open(search->pid, search->tid, "mem");
    if (descriptor < 0)
        return descriptor;
    sb_python_memory_init(&memory, SB_PYTHON_FILE, descriptor, &scratch);
    bool is_found = read_module(&memory, search->header.start, search->out);

    close(descriptor);
    return is_found;
}

static bool find_interpreter(int pid, uint32_t tid, struct sb_python_interpreter *out)
{
    struct sb_procfs_stat stat;

    return sb_procfs_read_stat(pid, tid, &stat) == 0 &&
           sb_procfs_visit_mappings(pid, tid, search_mapping,
                                    &(struct search){ pid, tid, stat.code_start, .out = out }) == 1;
}

bool sb_process_runs_python(int pid)
{
    struct sb_python_interpreter interpreter;

    return find_interpreter(pid, 0, &interpreter) &&
           !(interpreter.head.flags & SB_PYTHON_UNKNOWN_VERSION);
}

void sb_python_outside_deinit(struct sb_python_outside *outside)
{
    free(outside->cache);
    *outside = (struct sb_python_outside){ 0 };
}

void sb_python_outside_search(struct sb_python_outside *outside, int pid, uint32_t tid,
                              size_t module_count)
{
    /* Only a loss of modules can take an interpreter away. */
    bool may_have_changed = outside->cache ? module_count < outside->module_count
                                           : module_count != outside->module_count;

    if (may_have_changed) {
        sb_python_outside_deinit(outside);
        if (find_interpreter(pid, tid, &outside->interpreter))
            outside->cache = calloc(1, sizeof *outside->cache);
    }
    outside->module_count = module_count;
}

/* The list of robust mutexes is in libc's record of the thread. Unlike the id that Python notes, it
 * is the same in every PID namespace, and right after a fork. */
static uint64_t find_thread_block(uint32_t tid)
{
    void *list = NULL;
    size_t list_bytes;

    syscall(SYS_get_robust_list, tid, &list, &list_bytes);
    return (uintptr_t)list;
}

size_t sb_python_outside_capture(struct sb_python_outside *outside,
                                 const struct sb_stack_reader *stacks, uint32_t tid,
                                 bool is_thorough, void *extra, size_t used_bytes)
{
    const bool is_own = stacks->pid == 0;
    const struct sb_python_interpreter *interpreter = is_own           ? sb_python_own
                                                      : outside->cache ? &outside->interpreter
                                                                       : NULL;
    if (!interpreter)
        return used_bytes;
    int descriptor = is_own ? sb_procfs_open(0, tid, "mem") : stacks->memory_descriptor;
    if (descriptor < 0)
        return used_bytes;
    outside->reader = outside->reader ?: sb_python_new_reader();

    const struct sb_python_request request = {
        .interpreter = interpreter,
        .cache = is_own ? &sb_python_own_cache : outside->cache,
        .reader = outside->reader,
        .tid = tid,
        .thread_block = find_thread_block(tid),
        .access = SB_PYTHON_FILE,
        .descriptor = descriptor,
        .is_thorough = is_thorough,
    };
    used_bytes = sb_python_capture(&request, extra, used_bytes);
    if (is_own)
        close(descriptor);
    return used_bytes;
}
