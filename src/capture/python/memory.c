#include "capture/python/memory.h"

#include "base/array.h"
#include "capture/cpu.h"
#include "capture/stack_copy.h"

enum {
    CACHE_LINE_BYTES = 64,
    PREFETCH_DISTANCE_BYTES = 768,
    TESTS_PER_KERNEL_COPY = 8, /* that cost as much */
};

void sb_python_memory_init(struct sb_python_memory *memory, enum sb_python_access access,
                           int descriptor, struct sb_python_scratch *scratch)
{
    memory->access = access;
    memory->descriptor = descriptor;
    memory->own_tid = 0;
    memory->guard = NULL;
    memory->scratch = scratch;
    memory->object = memory->pages[0] = memory->pages[1] = (struct sb_python_span){ 0, 0 };
    memory->older_page = 0;
    for (size_t i = 0; i < SB_COUNT_OF(memory->tested); i++)
        ((volatile uint64_t *)memory->tested)[i] = 0;
}

static uint64_t page_of(uint64_t address)
{
    return address & ~(uint64_t)(SB_PYTHON_PAGE_BYTES - 1);
}

static bool is_sensible(uint64_t address, size_t size_bytes)
{
    return address >= SB_PYTHON_PAGE_BYTES && address < UINT64_C(1) << 56 &&
           size_bytes - 1 < SB_PYTHON_VIEW_MAX_BYTES;
}

static bool is_in_place(const struct sb_python_memory *memory)
{
    return memory->access == SB_PYTHON_TESTED || memory->access == SB_PYTHON_TRUSTED;
}

static bool test_page(struct sb_python_memory *memory, uint64_t address)
{
    uint64_t page = page_of(address);
    uint64_t *slot =
        &memory->tested[(page * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SB_COUNT_OF(memory->tested)];

    /* The test reads memory too, so it takes a cache line that is wanted anyway. */
    if (*slot != page && !sb_is_readable(address & ~(uint64_t)7))
        return false;
    *slot = page;
    return true;
}

static const unsigned char *view_in_place(struct sb_python_memory *memory, uint64_t address,
                                          size_t size_bytes)
{
    bool is_readable = memory->access == SB_PYTHON_TRUSTED ||
                       (test_page(memory, address) && test_page(memory, address + size_bytes - 1));

    return is_readable ? (const unsigned char *)address : NULL;
}

/* The kernel looks up and pins the pages of the remote side, but reads the local side as a program
 * would. So scattered pieces are cheaper to write than to read. The id is asked for in each sample,
 * as one from before a fork would aim the write at another process. */
static bool copy_by_kernel(struct sb_python_memory *memory, const struct iovec *from, size_t count,
                           const struct iovec *to)
{
    memory->own_tid = memory->own_tid ?: (int)SB_SYSCALL(SYS_gettid);
    return SB_SYSCALL(SYS_process_vm_writev, memory->own_tid, from, count, to, 1, 0) ==
           (long)to->iov_len;
}

static bool copy(struct sb_python_memory *memory, const struct iovec *from, size_t count,
                 size_t size_bytes, unsigned char *out)
{
    if (memory->access == SB_PYTHON_KERNEL || memory->access == SB_PYTHON_TESTED)
        return copy_by_kernel(memory, from, count, &(struct iovec){ out, count * size_bytes });
    if (memory->access == SB_PYTHON_GUARDED) {
        for (size_t i = 0; i < count && memory->guard->is_copying; i++)
            sb_cpu_copy(out + i * size_bytes, from[i].iov_base, size_bytes);
        return memory->guard->is_copying;
    }
    for (size_t i = 0; i < count; i++, out += size_bytes) {
        if (i > 0 && from[i].iov_base == from[i - 1].iov_base)
            sb_cpu_copy(out, out - size_bytes, size_bytes);
        else if (SB_SYSCALL(SYS_pread64, memory->descriptor, out, size_bytes, from[i].iov_base) !=
                 (long)size_bytes)
            return false;
    }
    return true;
}

static bool fill(struct sb_python_memory *memory, struct sb_python_span *span, uint64_t start,
                 uint64_t end, unsigned char *out)
{
    bool is_copied =
        copy(memory, &(struct iovec){ (void *)start, end - start }, 1, end - start, out);

    *span = (struct sb_python_span){ start, is_copied ? end : start };
    return is_copied;
}

static bool holds(struct sb_python_span span, uint64_t address, size_t size_bytes)
{
    return address >= span.start && address + size_bytes <= span.end;
}

const unsigned char *sb_python_view(struct sb_python_memory *memory, uint64_t address,
                                    size_t size_bytes)
{
    if (!is_sensible(address, size_bytes))
        return NULL;
    if (is_in_place(memory))
        return view_in_place(memory, address, size_bytes);

    /* An object's contents usually follow its header, and more of the same page costs nothing. */
    uint64_t end = SB_MIN(address + SB_PYTHON_VIEW_MAX_BYTES,
                          page_of(address + size_bytes - 1) + SB_PYTHON_PAGE_BYTES);
    if (!holds(memory->object, address, size_bytes) &&
        !fill(memory, &memory->object, address, end, memory->scratch->object))
        return NULL;
    return memory->scratch->object + (address - memory->object.start);
}

const unsigned char *sb_python_view_downwards(struct sb_python_memory *memory, uint64_t address,
                                              size_t size_bytes)
{
    if (!is_sensible(address, size_bytes))
        return NULL;
    if (is_in_place(memory)) {
        __builtin_prefetch((const char *)address - PREFETCH_DISTANCE_BYTES);
        __builtin_prefetch((const char *)address - PREFETCH_DISTANCE_BYTES + CACHE_LINE_BYTES);
        return view_in_place(memory, address, size_bytes);
    }
    unsigned index = !memory->older_page;
    if (!holds(memory->pages[index], address, size_bytes))
        index = memory->older_page;
    if (!holds(memory->pages[index], address, size_bytes) &&
        !fill(memory, &memory->pages[index], page_of(address), address + size_bytes,
              memory->scratch->pages[index]))
        return NULL;
    memory->older_page = !index;
    return memory->scratch->pages[index] + (address - memory->pages[index].start);
}

bool sb_python_fetch(struct sb_python_memory *memory, const uint64_t *addresses, size_t count,
                     size_t size_bytes)
{
    struct sb_python_scratch *scratch = memory->scratch;

    if (is_in_place(memory) && (count <= TESTS_PER_KERNEL_COPY || !sb_may_copy_by_kernel()))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!is_sensible(addresses[i], size_bytes))
            return false;
        scratch->pieces[i] = (struct iovec){ (void *)addresses[i], size_bytes };
    }
    return count > 0 && copy(memory, scratch->pieces, count, size_bytes, scratch->fetched);
}

bool sb_python_has_text(struct sb_python_memory *memory, uint64_t address, const char *text)
{
    const unsigned char *byte;

    while ((byte = sb_python_view(memory, address++, 1)) && *byte == (unsigned char)*text)
        if (!*text++)
            return true;
    return false;
}
