/* The profile's table of strings. */
#include "base/error.h"
#include "base/text.h"
#include "model/profile.h"

#include <stdlib.h>
#include <string.h>

enum { TEXT_BLOCK_BYTES = 64 * 1024 };

static uint32_t find(const struct sb_profile *profile, const char *text, size_t length,
                     uint32_t hash)
{
    SB_HASH_INDEX_FOR_EACH (id, &profile->string_index, hash) {
        const struct sb_string *string = &profile->strings.items[id];

        if (string->length == length && !memcmp(string->text, text, length))
            return id;
    }
    return 0;
}

static int reserve_text(struct sb_profile *profile, size_t size)
{
    char *block;

    if (profile->free_text_bytes >= size)
        return 0;
    size = SB_MAX(size, TEXT_BLOCK_BYTES);
    if (SB_ARRAY_RESERVE(&profile->text_blocks, 1) || !(block = malloc(size)))
        return sb_fail_no_memory();
    profile->text_blocks.items[profile->text_blocks.count++] = block;
    profile->free_text = block;
    profile->free_text_bytes = size;
    return 0;
}

static int add(struct sb_profile *profile, const char *text, size_t length, uint32_t hash,
               uint32_t *out)
{
    int error = reserve_text(profile, length + 1)
                    ?: SB_ARRAY_RESERVE(&profile->strings, 1)
                    ?: sb_hash_index_add(&profile->string_index, hash, profile->strings.count);

    if (error)
        return error;
    *(char *)mempcpy(profile->free_text, text, length) = '\0';
    *out = (uint32_t)profile->strings.count;
    profile->strings.items[profile->strings.count++] =
        (struct sb_string){ profile->free_text, length };
    profile->free_text += length + 1;
    profile->free_text_bytes -= length + 1;
    return 0;
}

int sb_profile_intern_bytes(struct sb_profile *profile, const char *text, size_t length,
                            uint32_t *out)
{
    uint32_t hash;
    char *valid;
    int error;

    if (!length) {
        *out = 0;
        return 0;
    }
    hash = sb_hash_bytes(text, length);
    *out = find(profile, text, length, hash);
    if (*out)
        return 0;
    if (sb_text_valid_prefix(text, length) == length)
        return add(profile, text, length, hash, out);

    valid = reallocarray(NULL, length + 1, SB_TEXT_ESCAPE_BYTES);
    if (!valid)
        return sb_fail_no_memory();
    length = sb_text_make_valid(text, length, valid);
    hash = sb_hash_bytes(valid, length);
    *out = find(profile, valid, length, hash);
    error = *out ? 0 : add(profile, valid, length, hash, out);
    free(valid);
    return error;
}

int sb_profile_intern_string(struct sb_profile *profile, const char *text, uint32_t *out)
{
    return sb_profile_intern_bytes(profile, text, text ? strlen(text) : 0, out);
}

uint32_t sb_profile_find_string(const struct sb_profile *profile, const char *text)
{
    size_t length = strlen(text);

    return find(profile, text, length, sb_hash_bytes(text, length));
}
