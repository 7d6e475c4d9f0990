/* The input is an ELF file. Its last bytes also seed the snapshots that are walked. */
#include "modules/module_internal.h"
#include "unwind/walker.h"

#include <stdlib.h>
#include <string.h>

enum { WALKS = 24, STACK_WORDS = 64 };

#define LOAD_BIAS UINT64_C(0x10000000)
#define STACK_START UINT64_C(0x7f0000000000)

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

/* Mostly addresses of code and of the stack, so that walks get somewhere. */
static uint64_t plausible_word(uint64_t *state, struct sb_code_range code)
{
    const uint64_t number = next_random(state);

    if (number % 3 == 0)
        return STACK_START + 8 * (number / 3 % STACK_WORDS);
    return LOAD_BIAS + code.start + number / 3 % (code.limit - code.start);
}

static void walk_around(struct sb_module_cache *cache, struct sb_module *module, uint64_t state)
{
    const struct sb_mapping mapping = { LOAD_BIAS, STACK_START, LOAD_BIAS, module };
    const struct sb_code_range code = sb_module_code_range(module);
    uint64_t stack[STACK_WORDS];
    struct sb_snapshot snapshot = { .stacks = { { STACK_START, sizeof stack, (void *)stack } } };
    struct sb_address_space *space;
    struct sb_walker *walker;
    struct sb_walk walk;

    if (sb_address_space_create(cache, &space) != 0 || sb_walker_create(&walker) != 0 ||
        sb_address_space_replace(space, &mapping, 1) != 0)
        abort();
    for (int i = 0; i < WALKS; i++) {
        for (size_t word = 0; word < STACK_WORDS; word++)
            stack[word] = plausible_word(&state, code);
        for (size_t number = 0; number < SB_REG_COUNT; number++)
            snapshot.registers.value[number] = plausible_word(&state, code);
        snapshot.registers.value[SB_REG_SP] = STACK_START;
        snapshot.registers.known =
            i % 3 ? SB_REG_ALL : SB_REG_BIT(SB_REG_SP) | SB_REG_BIT(SB_REG_PC);
        if (sb_walker_walk_chain(walker, space, NULL, &snapshot, &walk) != 0 ||
            walk.frame_count == 0)
            abort();
    }
    sb_walker_destroy(walker);
    sb_address_space_destroy(space);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct sb_module_identity identity = { .path = "input" };
    struct sb_module_cache *cache;
    struct sb_module *module;
    uint64_t seed;

    if (size < sizeof seed)
        return 0;
    memcpy(&seed, data + size - sizeof seed, sizeof seed);
    if (sb_module_cache_create(&cache) != 0 ||
        sb_module_cache_declare(cache, SB_MODULE_CUSTOM, &identity, UINT64_MAX, &module) != 0)
        abort();
    /* An image on the heap lets the sanitizer see any read beyond it. */
    if (sb_elf_image_init_memory(&module->image, memcpy(malloc(size), data, size), size) == 0) {
        sb_module_adopt_image(module);
        walk_around(cache, module, seed);
    }
    sb_module_cache_destroy(cache);
    return 0;
}
