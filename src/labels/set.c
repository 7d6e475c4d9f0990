/* The writers of live items. */
#include "labels/labels.h"

#include "base/error.h"
#include "base/hash_index.h"
#include "labels/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The setters are a few instructions each once the value's kind is known. */
#define INLINE static inline __attribute__((always_inline))

struct name {
    struct stackbeat_metadata scopes[2];
    char text[];
};

/* An open hash table that is never more than half full, and from which nothing is removed. */
enum { NAME_SLOTS = 2 * STACKBEAT_MAX_NAMES };
static struct name *_Atomic names[NAME_SLOTS];
static _Atomic uint32_t name_count;

int sb_metadata_check_name(const char *name)
{
    if (!name || !*name)
        return sb_fail(EINVAL, "a label needs a name");
    size_t length = strnlen(name, STACKBEAT_MAX_NAME_BYTES + 1);
    if (length > STACKBEAT_MAX_NAME_BYTES)
        return sb_fail(ENAMETOOLONG, "a label's name can have at most %d bytes",
                       STACKBEAT_MAX_NAME_BYTES);
    return (int)length;
}

int sb_metadata_check_text(const char *text)
{
    if (!text)
        return sb_fail(EINVAL, "the label's text is NULL");
    size_t length = strnlen(text, STACKBEAT_MAX_TEXT_BYTES + 1);
    if (length > STACKBEAT_MAX_TEXT_BYTES)
        return sb_fail(E2BIG, "a label's text can have at most %d bytes", STACKBEAT_MAX_TEXT_BYTES);
    return (int)length;
}

int sb_metadata_check_scope(enum stackbeat_scope scope)
{
    if (scope != STACKBEAT_SCOPE_THREAD && scope != STACKBEAT_SCOPE_PROCESS)
        return sb_fail(EINVAL, "%d is not a scope", (int)scope);
    return 0;
}

/* Fills the empty slot, unless another thread does so first. */
static __attribute__((cold)) int add_name(const char *text, size_t length, uint32_t slot)
{
    if (name_count++ >= STACKBEAT_MAX_NAMES) {
        name_count--;
        return sb_fail(ENOSPC, "there are %d label names already; put what varies in the value",
                       STACKBEAT_MAX_NAMES);
    }
    struct name *name = malloc(sizeof *name + length + 1), *none = NULL;
    if (!name) {
        name_count--;
        return sb_fail_no_memory();
    }
    memcpy(name->text, text, length + 1);
    for (uint8_t scope = 0; scope < 2; scope++)
        name->scopes[scope] =
            (struct stackbeat_metadata){ name->text, (uint8_t)length, scope, (uint16_t)slot };
    if (!atomic_compare_exchange_strong(&names[slot], &none, name)) {
        name_count--;
        free(name);
    }
    return 0;
}

INLINE int intern_name(const char *text, const struct name **out)
{
    int length = sb_metadata_check_name(text);

    if (length < 0)
        return length;
    for (uint32_t slot = sb_hash_bytes(text, (size_t)length) % NAME_SLOTS;;) {
        const struct name *name = atomic_load_explicit(&names[slot], memory_order_acquire);

        if (!name) {
            int result = add_name(text, (size_t)length, slot);
            if (result < 0)
                return result;
        } else if (name->scopes[0].name_bytes == length &&
                   memcmp(name->text, text, (size_t)length) == 0) {
            *out = name;
            return 0;
        } else {
            slot = (slot + 1) % NAME_SLOTS;
        }
    }
}

int stackbeat_metadata_register(const char *name, enum stackbeat_scope scope,
                                const struct stackbeat_metadata **out)
{
    const struct name *interned;
    int result = out ? sb_metadata_check_scope(scope) : sb_fail(EINVAL, "`out` is NULL");

    if (result == 0)
        result = intern_name(name, &interned);
    if (result == 0)
        *out = &interned->scopes[scope];
    return result;
}

/* A value on its way into a slot. */
struct change {
    const struct stackbeat_metadata *metadata;
    int64_t key;
    enum sb_value_kind kind;
    int64_t number;
    const char *text;
    size_t text_bytes;
};

INLINE const struct sb_metadata_value *current_value(const struct sb_metadata_slot *slot)
{
    return &slot->copies[atomic_load_explicit(&slot->version, memory_order_relaxed) % 2];
}

INLINE bool holds(const struct sb_metadata_slot *slot, const struct stackbeat_metadata *metadata,
                  int64_t key)
{
    return current_value(slot)->metadata == metadata && current_value(slot)->key == key;
}

/* Returns the item's own slot, or else one whose item was removed, or else `used_slots`. */
static uint32_t find_slot(const struct sb_metadata_table *table, uint32_t used_slots,
                          const struct stackbeat_metadata *metadata, int64_t key)
{
    uint32_t vacant = used_slots;

    for (uint32_t i = used_slots; i-- > 0;) {
        if (holds(&table->slots[i], metadata, key))
            return i;
        if (current_value(&table->slots[i])->kind == SB_VALUE_REMOVED)
            vacant = i;
    }
    return vacant;
}

INLINE void publish(struct sb_metadata_slot *slot, const struct change *change)
{
    uint32_t version = atomic_load_explicit(&slot->version, memory_order_relaxed) + 1;
    struct sb_metadata_value *value = &slot->copies[version % 2];

    /* A reader that sees any of these stores must also see that its version is out of date. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    value->metadata = change->metadata;
    value->key = change->key;
    value->kind = (uint8_t)change->kind;
    value->number = change->number;
    value->text_bytes = (uint8_t)change->text_bytes;
    if (change->kind == SB_VALUE_TEXT)
        memmove(value->text, change->text, change->text_bytes);
    atomic_store_explicit(&slot->version, version, memory_order_release);
}

INLINE int change_table(struct sb_metadata_table *table, const struct change *change)
{
    uint32_t used_slots = atomic_load_explicit(&table->used_slots, memory_order_relaxed);
    uint8_t *hint =
        &table->hints[(change->metadata->serial + (uint64_t)change->key) % SB_METADATA_HINTS];
    uint32_t index = *hint;

    if (index >= used_slots || !holds(&table->slots[index], change->metadata, change->key)) {
        index = find_slot(table, used_slots, change->metadata, change->key);
        if (index == used_slots && change->kind == SB_VALUE_REMOVED)
            return 0;
        if (index == STACKBEAT_MAX_LIVE_ITEMS)
            return sb_fail(ENOSPC, "cannot set the label \"%s\": %d are set already in its scope",
                           change->metadata->name, STACKBEAT_MAX_LIVE_ITEMS);
        *hint = (uint8_t)index;
    }
    publish(&table->slots[index], change);
    if (index == used_slots)
        atomic_store_explicit(&table->used_slots, used_slots + 1, memory_order_release);
    return 0;
}

static __attribute__((noinline)) int change_process(struct change change)
{
    int result = sb_metadata_process_lock();

    if (result < 0)
        return result;
    result = change_table(&sb_metadata_tables.process, &change);
    sb_metadata_process_unlock();
    return result;
}

INLINE int get_own_table(struct sb_metadata_table **out)
{
    *out = sb_metadata_own_table();
    return *out ? 0 : sb_metadata_table_claim(out);
}

INLINE int apply(struct change change)
{
    struct sb_metadata_table *table;

    if (!change.metadata)
        return sb_fail(EINVAL, "the metadata handle is NULL");
    if (change.metadata->scope == STACKBEAT_SCOPE_PROCESS)
        return change_process(change);
    int result = get_own_table(&table);
    return result < 0 ? result : change_table(table, &change);
}

int stackbeat_metadata_set_number(const struct stackbeat_metadata *metadata, int64_t key,
                                  int64_t number)
{
    return apply((struct change){ metadata, key, SB_VALUE_NUMBER, .number = number });
}

int stackbeat_metadata_set_text(const struct stackbeat_metadata *metadata, int64_t key,
                                const char *text)
{
    int length = sb_metadata_check_text(text);

    if (length < 0)
        return length;
    return apply((struct change){ metadata, key, SB_VALUE_TEXT, 0, text, (size_t)length });
}

int stackbeat_metadata_remove(const struct stackbeat_metadata *metadata, int64_t key)
{
    return apply((struct change){ metadata, key, .kind = SB_VALUE_REMOVED });
}

int stackbeat_label_set(const char *name, const char *value)
{
    const struct name *interned;
    int result = intern_name(name, &interned);

    if (result < 0)
        return result;
    const struct stackbeat_metadata *metadata = &interned->scopes[STACKBEAT_SCOPE_THREAD];
    return value ? stackbeat_metadata_set_text(metadata, STACKBEAT_NO_KEY, value)
                 : stackbeat_metadata_remove(metadata, STACKBEAT_NO_KEY);
}

int stackbeat_work_begin(void)
{
    struct sb_metadata_table *table;
    int result = get_own_table(&table);

    if (result < 0)
        return result;
    uint32_t work_id = atomic_load_explicit(&table->work_id, memory_order_relaxed) + 1;
    atomic_store_explicit(&table->work_id, work_id ? work_id : 1, memory_order_relaxed);
    return 0;
}
