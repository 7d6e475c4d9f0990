#include "symbols/reader/answer.h"

#include "base/clock.h"
#include "symbols/reader/memory.h"
#include "symbols/reader/protocol.h"
#include "symbols/symbol_text.h"

#include <string.h>
#include <unistd.h>

static void add_bytes(struct sb_answer *answer, const void *bytes, size_t size)
{
    sb_must(SB_ARRAY_RESERVE(&answer->bytes, size));
    memcpy(answer->bytes.items + answer->bytes.count, bytes, size);
    answer->bytes.count += size;
}

static void add_number(struct sb_answer *answer, uint32_t number)
{
    add_bytes(answer, &number, sizeof number);
}

static void add_string(struct sb_answer *answer, const char *text)
{
    add_bytes(answer, text, strlen(text) + 1);
}

static void add_function(struct sb_answer *answer, const struct sb_source_frame *frame)
{
    /* Strings are compared by address; the rare duplicate is merged by the profile. */
    uint32_t hash = sb_hash_pair((uintptr_t)frame->symbol.name, (uintptr_t)frame->file);
    struct sb_symbol_text text;

    SB_HASH_INDEX_FOR_EACH (id, &answer->function_index, hash) {
        const struct sb_source_frame *known = &answer->functions.items[id];

        if (known->symbol.name == frame->symbol.name && known->file == frame->file &&
            known->symbol.is_stub == frame->symbol.is_stub &&
            known->symbol.index == frame->symbol.index && known->start_line == frame->start_line) {
            add_number(answer, id);
            return;
        }
    }
    add_number(answer, (uint32_t)answer->functions.count);
    sb_must(sb_hash_index_add(&answer->function_index, hash, answer->functions.count));
    SB_APPEND(&answer->functions, *frame);

    sb_symbol_spell(frame->symbol, SB_DEMANGLE_LARGE_STACK, &text);
    add_number(answer, frame->start_line);
    add_string(answer, text.name);
    add_string(answer, text.system_name);
    add_string(answer, frame->file);
    add_number(answer, (uint32_t)text.plain_length);
    add_number(answer, frame->symbol.is_static);
    add_string(answer, frame->symbol.declared_in ?: "");
}

void sb_answer_add_place(struct sb_answer *answer, const struct sb_source_frame *frames,
                         size_t frame_count)
{
    add_number(answer, (uint32_t)frame_count);
    for (size_t i = 0; i < frame_count; i++) {
        add_number(answer, frames[i].line);
        add_function(answer, &frames[i]);
    }
}

static void write_all(const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(SB_READER_MESSAGE_FD, (const char *)bytes + done, size - done);

        if (written < 0)
            _exit(EXIT_FAILURE);
        done += (size_t)written;
    }
}

static void send_message(const void *bytes, uint32_t size)
{
    write_all(&size, sizeof size);
    write_all(bytes, size);
}

void sb_answer_send(struct sb_answer *answer, const char *warning)
{
    add_string(answer, warning);
    send_message(answer->bytes.items, (uint32_t)answer->bytes.count);
    answer->bytes.count = answer->functions.count = 0;
    sb_hash_index_deinit(&answer->function_index);
}

void sb_say_alive(void)
{
    static uint64_t next_ns;
    uint64_t now_ns = sb_now_ns();

    if (now_ns >= next_ns) {
        next_ns = now_ns + SB_NS_PER_S;
        send_message(NULL, 0);
    }
}
