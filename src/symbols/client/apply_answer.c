#include "symbols/client/apply_answer.h"

#include "symbols/reader/protocol.h"
#include "symbols/table_names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct decoder {
    struct sb_byte_reader *answer;
    struct sb_profile *profile;
    struct sb_naming_notes *notes;
    SB_ARRAY(uint32_t) functions; /* the profile's ids, by the answer's numbers */
};

static uint32_t read_number(struct decoder *decoder)
{
    return (uint32_t)sb_read_unsigned(decoder->answer, sizeof(uint32_t));
}

static int read_text(struct decoder *decoder, uint32_t *out)
{
    return sb_profile_intern_string(decoder->profile, sb_read_string(decoder->answer), out);
}

static int read_declaration(struct decoder *decoder, uint32_t function)
{
    struct sb_declaration declaration = { .function = function,
                                          .plain_length = read_number(decoder) };
    uint32_t file;

    declaration.is_static = read_number(decoder);
    if (sb_profile_intern_string(decoder->profile, basename(sb_read_string(decoder->answer)),
                                 &file) < 0)
        return -ENOMEM;
    declaration.file = sb_profile_text(decoder->profile, file);
    return sb_declarations_add(&decoder->notes->declarations, declaration);
}

static int read_function(struct decoder *decoder, uint32_t *out)
{
    uint32_t number = read_number(decoder);

    if (decoder->answer->failed || number > decoder->functions.count)
        return -EBADMSG;
    if (number < decoder->functions.count) {
        *out = decoder->functions.items[number];
        return 0;
    }
    struct sb_function function = { .start_line = read_number(decoder) };

    return read_text(decoder, &function.name)
               ?: read_text(decoder, &function.system_name)
               ?: read_text(decoder, &function.file)
               ?: sb_profile_intern_function(decoder->profile, &function, out)
?: read_declaration(decoder, *out)
               ?: SB_ARRAY_PUSH(&decoder->functions, *out);
}

static int read_place(struct decoder *decoder, uint32_t location)
{
    struct sb_profile *profile = decoder->profile;
    struct sb_line lines[SB_MAX_INLINE_DEPTH];
    struct sb_code_place place;
    uint32_t count = read_number(decoder);
    bool has_source = count > 1;

    if (decoder->answer->failed || count > SB_MAX_INLINE_DEPTH)
        return -EBADMSG;
    for (uint32_t i = 0; i < count; i++) {
        lines[i] = (struct sb_line){ .line = read_number(decoder) };

        int result = read_function(decoder, &lines[i].function);

        if (result < 0)
            return result;
        has_source |= profile->functions.items[lines[i].function].file != 0;
    }
    if (count > 0 && decoder->notes->callees)
        decoder->notes->callees[location] = lines[0].function;
    if (count == 0 || decoder->notes->callees ||
        (!has_source && !sb_location_lacks_name(profile, location, &place)))
        return 0;
    profile->mappings.items[profile->locations.items[location].mapping].flags |=
        SB_MAPPING_HAS_FUNCTIONS |
        (has_source ? SB_MAPPING_HAS_FILES | SB_MAPPING_HAS_LINES | SB_MAPPING_HAS_INLINES : 0);
    return sb_profile_set_lines(profile, location, lines, count);
}

int sb_apply_answer(struct sb_byte_reader *answer, struct sb_profile *profile,
                    const uint32_t *locations, size_t count, struct sb_naming_notes *notes)
{
    struct decoder decoder = { .answer = answer, .profile = profile, .notes = notes };
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = read_place(&decoder, locations[i]);
    free(decoder.functions.items);
    return result;
}
