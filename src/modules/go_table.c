/* The layouts are those of functab and _func in Go's runtime package. */
#include "modules/go_table.h"

#include "base/array.h"
#include "modules/abi.h"

enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };
enum { NAME_MAX_BYTES = 4096, PC_TABLE_MAX_BYTES = 65536 };

/* Reads as much as there is at a file offset, up to a limit. */
static struct sb_byte_reader bytes_at(struct sb_elf_image *image, uint64_t offset, uint64_t limit)
{
    uint64_t size = offset < image->size_bytes ? SB_MIN(limit, image->size_bytes - offset) : 0;

    return sb_byte_reader_or_failed(sb_elf_image_bytes(image, offset, size), size);
}

static uint32_t word_at(const struct sb_go_table *table, uint64_t offset)
{
    struct sb_byte_reader reader = bytes_at(table->image, offset, 4);

    return (uint32_t)sb_read_unsigned(&reader, 4);
}

/* The entry after the last function gives the end of the code. */
static uint64_t function_start(const struct sb_go_table *table, uint64_t index)
{
    return table->text_start + word_at(table, table->functions + 8 * index);
}

static const char *name_at(const struct sb_go_table *table, uint32_t offset)
{
    struct sb_byte_reader name = bytes_at(table->image, table->names + offset, NAME_MAX_BYTES);

    return !name.failed && memchr(name.next, 0, sb_bytes_left(&name)) ? (const char *)name.next
                                                                      : NULL;
}

static enum sb_go_role role_of(const char *name, uint8_t flags)
{
    static const struct {
        const char *name;
        enum sb_go_role role;
        uint8_t flags; /* which tell it from a wrapper of the same name */
    } exceptions[] = {
        { "runtime.mcall", SB_GO_ROOT, 0 }, /* it never returns to the goroutine that it left */
        { "runtime.clone", SB_GO_ROOT, 0 },
        { "runtime.sigtramp", SB_GO_ORDINARY, 0 },
        { "runtime.systemstack", SB_GO_SWITCHES, FLAG_WRITES_SP },
        { "runtime.morestack", SB_GO_SWITCHES, FLAG_WRITES_SP },
        { "runtime.asmcgocall", SB_GO_CALLS_C, FLAG_WRITES_SP },
        { "runtime.nanotime1", SB_GO_CALLS_VDSO, FLAG_WRITES_SP },
        { "runtime.walltime", SB_GO_CALLS_VDSO, FLAG_WRITES_SP },
        { "runtime.vgetrandom1", SB_GO_CALLS_VDSO, FLAG_WRITES_SP },
        { "time.now", SB_GO_CALLS_VDSO, FLAG_WRITES_SP },
        { "runtime.cgocallback", SB_GO_CALLBACK, FLAG_WRITES_SP },
        { "runtime.systemstack_switch", SB_GO_PLACEHOLDER, 0 },
        { "runtime.asyncPreempt", SB_GO_PREEMPTS, 0 },
    };

    for (size_t i = 0; name && i < SB_COUNT_OF(exceptions); i++)
        if ((flags & exceptions[i].flags) == exceptions[i].flags &&
            strncmp(name, exceptions[i].name, NAME_MAX_BYTES) == 0)
            return exceptions[i].role;
    if (flags & FLAG_TOP_FRAME)
        return SB_GO_ROOT;
    return flags & FLAG_WRITES_SP ? SB_GO_OPAQUE : SB_GO_ORDINARY;
}

bool sb_go_table_find(const struct sb_go_table *table, uint64_t file_address,
                      struct sb_go_function *out)
{
    uint64_t index = 0;

    if (table->function_count == 0)
        return false;
    for (uint64_t count = table->function_count; count > 1; count -= count / 2)
        index += function_start(table, index + count / 2) <= file_address ? count / 2 : 0;
    out->start = function_start(table, index);
    out->limit = function_start(table, index + 1);
    if (file_address < out->start || file_address >= out->limit)
        return false;

    uint64_t record = table->functions + word_at(table, table->functions + 8 * index + 4);

    out->name = name_at(table, word_at(table, record + 4));
    out->frame_sizes = word_at(table, record + 16);
    out->role = role_of(out->name, (uint8_t)word_at(table, record + table->flags_offset));
    return true;
}

/* Go saves the link register at the bottom of a frame, and the frame pointer beside the return
 * address. No Go frame needs the latter to be found, so it is left unknown. */
static void describe_frame(int32_t frame_bytes, struct sb_cfi_row *row)
{
    *row = (struct sb_cfi_row){ .cfa_register = SB_REG_SP,
                                .cfa_offset = frame_bytes + SB_CALL_PUSH_BYTES };
    if (frame_bytes > 0)
        row->place[SB_REG_FP] = SB_PLACE_UNDEFINED;
    if (row->cfa_offset > 0) {
        row->place[SB_RETURN_COLUMN] = SB_PLACE_AT_OFFSET;
        row->operand[SB_RETURN_COLUMN] = SB_CALL_PUSH_BYTES ? -SB_CALL_PUSH_BYTES : -frame_bytes;
    }
}

bool sb_go_table_row(const struct sb_go_table *table, const struct sb_go_function *function,
                     uint64_t file_address, struct sb_cfi_span *out)
{
    /* Pairs of numbers: a change of the frame's size, zigzag-coded, and how far that holds. */
    struct sb_byte_reader steps =
        bytes_at(table->image, table->pc_tables + function->frame_sizes, PC_TABLE_MAX_BYTES);
    uint64_t frame_bytes = UINT64_MAX;

    out->limit = function->start;
    while (function->frame_sizes && out->limit <= file_address) {
        uint64_t change = sb_read_uleb128(&steps);

        if (change == 0)
            return false;
        frame_bytes += -(change & 1) ^ (change >> 1);
        out->start = out->limit;
        out->limit += sb_read_uleb128(&steps) * table->instruction_bytes;
    }
    if (steps.failed || frame_bytes > INT32_MAX / 2)
        return false;
    describe_frame((int32_t)frame_bytes, &out->row);
    return true;
}
