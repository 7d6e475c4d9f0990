#include "record/perf/ring_record.h"

#include "capture/cpu.h"

#include <string.h>
#include <sys/sysmacros.h>

/* The kernel writes the registers in the order of their bits in the mask. */
#if defined(__x86_64__)
#define REGISTER_MASK UINT64_C(0xff03ff) /* ax to the flags, and r8 to r15 */
enum { REGISTER_COUNT = SB_REG_COUNT + 1, SAVED_CX = 2, SAVED_IP = 8, SAVED_FLAGS = 9 };

static void read_registers(const uint64_t saved[REGISTER_COUNT], uint64_t out[SB_REG_COUNT])
{
    static const uint8_t numbers[] = { 0, 3, 2, 1, 4, 5, SB_REG_FP, SB_REG_SP, SB_REG_PC };

    for (size_t i = 0; i < sizeof numbers; i++)
        out[numbers[i]] = saved[i];
    memcpy(out + 8, saved + SAVED_FLAGS + 1, 8 * sizeof *saved);
}

static enum sb_cpu_mode kernel_entry(const uint64_t saved[REGISTER_COUNT])
{
    return sb_cpu_entry_of(saved[SAVED_IP], saved[SAVED_CX], saved[SAVED_FLAGS]);
}
#elif defined(__aarch64__)
#define REGISTER_MASK SB_REG_ALL /* x0 to x30, sp and pc */
enum { REGISTER_COUNT = SB_REG_COUNT };

static void read_registers(const uint64_t saved[REGISTER_COUNT], uint64_t out[SB_REG_COUNT])
{
    memcpy(out, saved, REGISTER_COUNT * sizeof *saved);
}

static enum sb_cpu_mode kernel_entry(const uint64_t saved[REGISTER_COUNT])
{
    (void)saved;
    return SB_MODE_KERNEL;
}
#endif

/* The most that may be asked for. The kernel trims it so that a record's size fits 16 bits. */
enum { STACK_BYTES = 65528 };

struct sample_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time_ns;
    uint64_t chain_length;
    uint64_t chain[]; /* each side opens with a mark; followed by a thread_state */
};

struct thread_state {
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t room_bytes;
    unsigned char stack[]; /* followed by the number of bytes that were copied */
};

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size_bytes, file_offset;
    uint32_t device_major, device_minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct birth_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct loss_record {
    struct perf_event_header header;
    uint64_t id, count;
};

void sb_perf_record_request(struct perf_event_attr *attributes, bool with_kernel_callers)
{
    attributes->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                              PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->exclude_callchain_kernel = !with_kernel_callers;
    attributes->sample_regs_user = REGISTER_MASK;
    attributes->sample_stack_user = STACK_BYTES;
    attributes->sample_id_all = 1; /* ends every other record with a timestamp */
    attributes->mmap = attributes->mmap2 = 1;
    attributes->comm = attributes->comm_exec = 1;
    attributes->task = 1;
}

size_t sb_perf_record_time_offset(const struct perf_event_header *header)
{
    if (header->type == PERF_RECORD_SAMPLE)
        return offsetof(struct sample_record, time_ns);
    return header->size - sizeof(uint64_t);
}

static void split_chain(const struct sample_record *record, struct sb_snapshot *out)
{
    size_t user_mark = 0;

    while (user_mark < record->chain_length && record->chain[user_mark] != PERF_CONTEXT_USER)
        user_mark++;
    out->kernel_callers = record->chain + 1;
    out->kernel_caller_count = user_mark - (user_mark > 0);
    out->callers = record->chain + user_mark + 1;
    out->caller_count = record->chain_length - user_mark - (user_mark < record->chain_length);
}

static bool decode_sample(const struct sample_record *record, struct sb_feed_event *out)
{
    const struct thread_state *state = (const void *)(record->chain + record->chain_length);
    uint64_t copied_bytes = 0;
    bool is_in_user =
        (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

    if (state->abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    if (state->room_bytes)
        memcpy(&copied_bytes, state->stack + state->room_bytes, sizeof copied_bytes);
    /* Inside exec or exit, the saved registers are those of a program whose memory is gone. */
    if (copied_bytes == 0 && !is_in_user)
        return false;

    *out = (struct sb_feed_event){ .kind = SB_FEED_SAMPLE, .pid = record->pid, .tid = record->tid };
    struct sb_registers *registers = &out->snapshot.registers;
    read_registers(state->registers, registers->value);
    registers->known = SB_REG_ALL;
    out->snapshot.tid = record->tid;
    out->snapshot.mode = is_in_user ? SB_MODE_USER : kernel_entry(state->registers);
    split_chain(record, &out->snapshot);
    out->snapshot.stacks[0] =
        (struct sb_stack_copy){ registers->value[SB_REG_SP], copied_bytes, state->stack };
    return true;
}

static void decode_mapping(const struct mapping_record *record, struct sb_feed_event *out)
{
    *out =
        (struct sb_feed_event){ .kind = SB_FEED_MAPPING, .pid = record->pid, .tid = record->tid };
    out->mapping = (struct sb_procfs_mapping){
        .start = record->start,
        .end = record->start + record->size_bytes,
        .file_offset = record->file_offset,
        .device = makedev(record->device_major, record->device_minor),
        .inode = record->inode,
        .executable = true,
        .path = record->path,
    };
}

static void decode_name(const struct name_record *record, struct sb_feed_event *out)
{
    *out = (struct sb_feed_event){
        .kind = record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? SB_FEED_EXEC : SB_FEED_RENAME,
        .pid = record->pid,
        .tid = record->tid,
    };
    memcpy(out->name, record->name, strnlen(record->name, sizeof out->name - 1));
}

static void decode_birth(const struct birth_record *record, struct sb_feed_event *out)
{
    *out = (struct sb_feed_event){
        .kind = SB_FEED_BIRTH,
        .pid = record->pid,
        .tid = record->tid,
        .parent = { record->parent_pid, record->parent_tid },
    };
}

bool sb_perf_record_decode(const struct perf_event_header *header, struct sb_feed_event *out)
{
    const void *record = header;

    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        return decode_sample(record, out);
    case PERF_RECORD_MMAP2:
        decode_mapping(record, out);
        return true;
    case PERF_RECORD_COMM:
        decode_name(record, out);
        return true;
    case PERF_RECORD_FORK:
        decode_birth(record, out);
        return true;
    case PERF_RECORD_EXIT:
        decode_birth(record, out);
        out->kind = SB_FEED_EXIT;
        return true;
    case PERF_RECORD_LOST:
        *out = (struct sb_feed_event){
            .kind = SB_FEED_LOSS,
            .lost_count = ((const struct loss_record *)record)->count,
        };
        return true;
    default:
        return false;
    }
}
