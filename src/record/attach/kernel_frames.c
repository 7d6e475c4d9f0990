#include "record/attach/kernel_frames.h"

#include "base/array.h"
#include "base/error.h"
#include "model/inspect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The list gives no sizes. Code that is further than this from any symbol was loaded later. */
enum { MAX_FUNCTION_BYTES = 128 << 10, MAX_FRAMES = 256 };

struct symbol {
    uint64_t address;
    size_t name; /* an offset in `names` */
};

struct sb_kernel_frames {
    struct sb_module *module;
    SB_ARRAY(struct symbol) symbols;
    SB_ARRAY(char) names;
    struct sb_frame frames[MAX_FRAMES];
};

static int compare_addresses(const void *first, const void *second)
{
    const struct symbol *a = first, *b = second;

    return (a->address > b->address) - (a->address < b->address)
               ?: (a->name > b->name) - (a->name < b->name);
}

/* A line is "ADDRESS TYPE NAME", and may go on with a tab and a module. */
static int add_symbol(struct sb_kernel_frames *kernel, const char *line)
{
    char *rest;
    const struct symbol symbol = { strtoull(line, &rest, 16), kernel->names.count };

    if (symbol.address == 0 || strlen(rest) < sizeof " t n" || !strchr("tTwW", rest[1]))
        return 0;
    const char *name = rest + strlen(" t ");
    size_t length = strcspn(name, ".\t\n");

    if (SB_ARRAY_RESERVE(&kernel->names, length + 1) < 0)
        return sb_fail_no_memory();
    *(char *)mempcpy(kernel->names.items + symbol.name, name, length) = '\0';
    kernel->names.count += length + 1;
    return SB_ARRAY_PUSH(&kernel->symbols, symbol);
}

static int read_symbols(struct sb_kernel_frames *kernel)
{
    FILE *list = fopen("/proc/kallsyms", "re");
    char line[1024];
    int error = 0;

    if (!list)
        return sb_fail(errno, "--kernel cannot read /proc/kallsyms: %s", strerror(errno));
    while (!error && fgets(line, sizeof line, list))
        error = add_symbol(kernel, line);
    fclose(list);
    if (error)
        return error;
    if (kernel->symbols.count == 0)
        return sb_fail(EACCES, "--kernel finds no addresses in /proc/kallsyms; that takes "
                               "kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1, or "
                               "CAP_SYSLOG and kernel.kptr_restrict=1");
    qsort(kernel->symbols.items, kernel->symbols.count, sizeof(struct symbol), compare_addresses);
    return 0;
}

int sb_kernel_frames_create(struct sb_module_cache *modules, struct sb_kernel_frames **out)
{
    struct sb_kernel_frames *kernel = calloc(1, sizeof *kernel);

    if (!kernel)
        return sb_fail_no_memory();
    int error = read_symbols(kernel)
                    ?: sb_module_cache_declare(modules, SB_MODULE_CUSTOM,
                                               &(struct sb_module_identity){ .path = "[kernel]" },
                                               UINT32_MAX, &kernel->module);

    if (error)
        sb_kernel_frames_destroy(kernel);
    else
        *out = kernel;
    return error;
}

void sb_kernel_frames_destroy(struct sb_kernel_frames *kernel)
{
    if (!kernel)
        return;
    free(kernel->symbols.items);
    free(kernel->names.items);
    free(kernel);
}

/* Its address is the symbol's place in the list, as viewers merge frames with one address. */
static struct sb_frame name_frame(const struct sb_kernel_frames *kernel, uint64_t address)
{
    const struct symbol *symbols = kernel->symbols.items;
    size_t low = 0, high = kernel->symbols.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || address - symbols[low - 1].address > MAX_FUNCTION_BYTES)
        return (struct sb_frame){ 0, kernel->module, SB_NAME_UNKNOWN };
    return (struct sb_frame){ low, kernel->module, kernel->names.items + symbols[low - 1].name };
}

struct sb_walk sb_kernel_frames_name(struct sb_kernel_frames *kernel, const uint64_t *addresses,
                                     size_t count)
{
    count = SB_MIN(count, (size_t)MAX_FRAMES);
    for (size_t i = 0; i < count; i++)
        kernel->frames[i] = name_frame(kernel, addresses[i] - (i > 0));
    return (struct sb_walk){ kernel->frames, count, SB_WALK_COMPLETE };
}
