/* Reads the input as a perf map and as a jitdump file, each growing in two steps. */
#include "modules/jit_file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_as(enum sb_jit_format format, const uint8_t *data, size_t size)
{
    struct sb_jit_file file = { .format = format };
    int descriptor = memfd_create("input", 0);
    const size_t cuts[] = { 0, size / 3, size };

    for (size_t i = 0; i < 2; i++)
        if (write(descriptor, data + cuts[i], cuts[i + 1] - cuts[i]) < 0 ||
            sb_jit_file_read(&file, descriptor) < 0)
            abort();
    for (size_t i = 0; i < file.table.code.count; i++) {
        const struct sb_jit_code *code = &file.table.code.items[i];

        if (!sb_jit_table_find(&file.table, code->start + code->size_bytes - 1, code->latest_ns)
                 .name)
            abort();
    }
    sb_jit_table_deinit(&file.table);
    close(descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as(SB_JIT_PERF_MAP, data, size);
    read_as(SB_JIT_DUMP, data, size);
    return 0;
}
