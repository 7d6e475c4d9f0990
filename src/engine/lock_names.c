#include "engine/lock_names.h"

#include "model/inspect.h"
#include "model/locks.h"
#include "symbols/demangle.h"

#include <inttypes.h>
#include <stackbeat/metadata.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NEAREST_FRAMES = 12,
    NUMBERED_LOCKS = 16,       /* for each function; the rest share a name */
    NAMED_OFFSET_BYTES = 4096, /* beyond it a variable is an array of locks, which share a name */
    MAX_LOCKS = 1 << 18,
    NAME_BYTES = STACKBEAT_MAX_TEXT_BYTES + 1,
};

/* No address has this bit, which marks the key of a name. */
#define NAME_KEY (UINT64_C(1) << 55)

struct sb_module_symbols {
    const struct sb_module *module;
    struct sb_sized_symbols symbols;
};

void sb_lock_names_follow_modules(struct sb_lock_names *names, const struct sb_address_space *space)
{
    for (size_t i = names->modules.count; i-- > 0;) {
        if (!space || !sb_address_space_has(space, names->modules.items[i].module)) {
            sb_sized_symbols_deinit(&names->modules.items[i].symbols);
            names->modules.items[i] = names->modules.items[--names->modules.count];
        }
    }
}

void sb_lock_names_deinit(struct sb_lock_names *names)
{
    sb_lock_names_follow_modules(names, NULL);
    for (size_t i = 0; i < names->locks.count; i++)
        free(names->locks.items[i].name);
    sb_hash_index_deinit(&names->index);
    free(names->modules.items);
    free(names->locks.items);
}

/* Without memory there are no symbols, and locks get other names. */
static const struct sb_sized_symbols *symbols_of(struct sb_lock_names *names,
                                                 struct sb_module *module)
{
    static const struct sb_sized_symbols none;

    for (size_t i = 0; i < names->modules.count; i++)
        if (names->modules.items[i].module == module)
            return &names->modules.items[i].symbols;
    if (!module || sb_module_kind(module) != SB_MODULE_FILE ||
        SB_ARRAY_RESERVE(&names->modules, 1) < 0)
        return &none;
    struct sb_module_symbols *added = &names->modules.items[names->modules.count++];

    added->module = module;
    if (sb_sized_symbols_init(&added->symbols, module) < 0)
        added->symbols.list.count = 0;
    return &added->symbols;
}

static const char *symbol_of(struct sb_lock_names *names, const struct sb_frame *frame)
{
    return sb_sized_symbols_find(symbols_of(names, frame->module), frame->address,
                                 &(uint64_t){ 0 });
}

static bool has_any(const char *text, const char *const parts[])
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

#define HAS_ANY(text, ...) has_any(text, (const char *const[]){ __VA_ARGS__, NULL })

/* The names are matched as they are mangled. */
enum sb_futex_use sb_lock_names_futex_use(struct sb_lock_names *names, const struct sb_walk *waiter)
{
    enum sb_futex_use use = SB_FUTEX_IDLE;

    for (size_t i = 0; i < SB_MIN(waiter->frame_count, (size_t)NEAREST_FRAMES); i++) {
        const char *symbol = symbol_of(names, &waiter->frames[i]) ?: "";

        if (HAS_ANY(symbol, "5Mutex14lock_contended", "6RwLock14read_contended",
                    "6RwLock15write_contended", "6RwLock14lock_contended"))
            return SB_FUTEX_IS_LOCK;
        if (strstr(symbol, "11parking_lot") && HAS_ANY(symbol, "8RawMutex", "9RawRwLock"))
            return SB_FUTEX_IS_THREAD;
        if (!strstr(symbol, "N4absl"))
            continue;
        if (HAS_ANY(symbol, "Await", "LockWhen", "7CondVar", "12Notification"))
            return SB_FUTEX_IDLE;
        if (strstr(symbol, "LockSlow"))
            use = SB_FUTEX_IS_THREAD;
    }
    return use;
}

static const char *file_name_of(const struct sb_module *module)
{
    return sb_path_file_name(sb_module_identity(module)->path);
}

/* Variables lie behind the code, which is all that a mapping spans. */
static bool name_global(struct sb_lock_names *names, const struct sb_address_space *space,
                        uint64_t address, char out[NAME_BYTES])
{
    const struct sb_mapping *below = NULL, *mapping;
    char name[SB_NAME_BYTES];
    uint64_t offset;

    for (size_t i = 0; (mapping = sb_address_space_at(space, i)); i++)
        if (mapping->start <= address && sb_module_kind(mapping->module) == SB_MODULE_FILE)
            below = mapping;
    if (!below)
        return false;
    const struct sb_sized_symbols *symbols = symbols_of(names, below->module);
    uint64_t file_address = address - below->load_bias;
    const char *symbol = sb_sized_symbols_find(symbols, file_address, &offset);

    if (!symbol) {
        snprintf(out, NAME_BYTES, "%s+0x%" PRIx64, file_name_of(below->module), file_address);
        return file_address < symbols->limit;
    }
    sb_demangle(symbol, SB_DEMANGLE_SMALL_STACK, name);
    name[strcspn(name, "@")] = '\0';
    int length = snprintf(out, NAME_BYTES, "%.*s", NAME_BYTES - 16, name);

    if (offset > 0)
        snprintf(out + length, NAME_BYTES - (size_t)length,
                 offset < NAMED_OFFSET_BYTES ? "+0x%" PRIx64 : "+...", offset);
    return true;
}

static void name_user(struct sb_lock_names *names, const struct sb_walk *user,
                      char out[SB_NAME_BYTES])
{
    strcpy(out, SB_NAME_UNKNOWN);
    for (size_t i = 0; i < SB_MIN(user->frame_count, (size_t)NEAREST_FRAMES); i++) {
        const struct sb_frame *frame = &user->frames[i];
        const char *symbol = frame->name ?: symbol_of(names, frame);
        uint64_t start = frame->address, limit;

        if (symbol) {
            sb_demangle(symbol, SB_DEMANGLE_SMALL_STACK, out);
        } else if (frame->module) {
            sb_module_function_bounds(frame->module, frame->address, &start, &limit);
            snprintf(out, SB_NAME_BYTES, "%s+0x%" PRIx64, file_name_of(frame->module), start);
        }
        if (!sb_is_locking_code(out) &&
            !(frame->module && HAS_ANY(file_name_of(frame->module), "libabsl_", "libstd-")))
            return;
    }
}

static struct sb_known_lock *find_entry(struct sb_lock_names *names, uint64_t key)
{
    uint32_t hash = sb_hash_pair(key, 0), added;

    SB_HASH_INDEX_FOR_EACH (id, &names->index, hash)
        if (names->locks.items[id].key == key)
            return &names->locks.items[id];
    return SB_HASH_INDEX_APPEND(&names->index, hash, &names->locks,
                                (struct sb_known_lock){ .key = key }, &added)
               ? NULL
               : &names->locks.items[added];
}

static uint64_t key_of_name(const char *name, enum sb_lock_kind kind)
{
    return NAME_KEY | (uint64_t)kind << 32 | sb_hash_bytes(name, strlen(name));
}

/* Returns the key to keep the name under. */
static uint64_t name_after_user(struct sb_lock_names *names, uint64_t address,
                                enum sb_lock_kind kind, const struct sb_walk *user,
                                char out[NAME_BYTES])
{
    const char *noun = kind == SB_LOCK_MUTEX ? "mutex" : kind == SB_LOCK_RWLOCK ? "rwlock" : "lock";
    const int room = NAME_BYTES - 32;
    char function[SB_NAME_BYTES];

    name_user(names, user, function);
    if (!address) {
        snprintf(out, NAME_BYTES, "lock in %.*s", room, function);
        return key_of_name(out, kind);
    }
    struct sb_known_lock *count = find_entry(names, key_of_name(function, kind));

    if (count && count->namesakes < NUMBERED_LOCKS)
        snprintf(out, NAME_BYTES, "%s %" PRIu32 " in %.*s", noun, ++count->namesakes, room,
                 function);
    else
        snprintf(out, NAME_BYTES, "any other %s in %.*s", noun, room, function);
    return address;
}

/* A program can go through locks without end. Those that share a name will get it again. */
static void thin_out(struct sb_lock_names *names)
{
    size_t kept = 0;

    sb_hash_index_deinit(&names->index);
    for (size_t i = 0; i < names->locks.count; i++) {
        struct sb_known_lock lock = names->locks.items[i];

        if (kept < MAX_LOCKS / 2 && !(lock.name && HAS_ANY(lock.name, "any other ", "+...")) &&
            sb_hash_index_add(&names->index, sb_hash_pair(lock.key, 0), kept) == 0)
            names->locks.items[kept++] = lock;
        else
            free(lock.name);
    }
    names->locks.count = kept;
}

struct sb_known_lock *sb_lock_names_find(struct sb_lock_names *names,
                                         const struct sb_address_space *space, uint64_t address,
                                         enum sb_lock_kind kind, const struct sb_walk *user)
{
    char name[NAME_BYTES];

    if (names->locks.count >= MAX_LOCKS)
        thin_out(names);
    struct sb_known_lock *lock = address ? find_entry(names, address) : NULL;

    if (lock && lock->name)
        return lock;
    if (!address || !name_global(names, space, address, name))
        lock = find_entry(names, name_after_user(names, address, kind, user, name));
    if (lock && !lock->name)
        lock->name = strdup(name);
    return lock && lock->name ? lock : NULL;
}
