#include "report/json.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

static void print(void *stream, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        putc_unlocked(text[i], stream);
}

int sb_json_start(struct sb_json *json, FILE *stream)
{
    *json = (struct sb_json){ .generator = yajl_gen_alloc(NULL), .stream = stream };
    if (!json->generator)
        return sb_fail_no_memory();
    yajl_gen_config(json->generator, yajl_gen_print_callback, print, stream);
    return 0;
}

int sb_json_finish(struct sb_json *json)
{
    yajl_gen_free(json->generator);
    fputc('\n', json->stream);
    return json->error;
}

static void check(struct sb_json *json, yajl_gen_status status)
{
    if (status != yajl_gen_status_ok && !json->error)
        json->error = sb_fail(EINVAL, "cannot write JSON: yajl reports error %d", (int)status);
}

static void put_text(struct sb_json *json, const char *text)
{
    if (text)
        check(json, yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text)));
}

void sb_json_open_object(struct sb_json *json, const char *key)
{
    put_text(json, key);
    check(json, yajl_gen_map_open(json->generator));
}

void sb_json_open_array(struct sb_json *json, const char *key)
{
    put_text(json, key);
    check(json, yajl_gen_array_open(json->generator));
}

void sb_json_string(struct sb_json *json, const char *key, const char *valid_utf8)
{
    put_text(json, key);
    put_text(json, valid_utf8);
}

void sb_json_user_text(struct sb_json *json, const char *key, const char *text)
{
    char *valid = calloc(strlen(text) + 1, SB_TEXT_ESCAPE_BYTES);

    if (!valid) {
        json->error = sb_fail_no_memory();
        return;
    }
    sb_text_make_valid(text, strlen(text), valid);
    sb_json_string(json, key, valid);
    free(valid);
}

void sb_json_string_or_null(struct sb_json *json, const char *key, const char *text)
{
    if (text)
        sb_json_user_text(json, key, text);
    else
        sb_json_null(json, key);
}

void sb_json_integer(struct sb_json *json, const char *key, int64_t value)
{
    sb_json_decimal(json, key, value, 0);
}

/* These files are mostly numbers, and yajl's own formatting, by sprintf(), is slow and inexact. */
void sb_json_decimal(struct sb_json *json, const char *key, int64_t value, int decimals)
{
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    char digits[32], *end = digits + sizeof digits, *start = end;

    for (; decimals > 0 && rest % 10 == 0; decimals--)
        rest /= 10;
    for (int place = 0; rest || place <= decimals; place++, rest /= 10) {
        if (decimals && place == decimals)
            *--start = '.';
        *--start = (char)('0' + rest % 10);
    }
    if (value < 0)
        *--start = '-';
    put_text(json, key);
    check(json, yajl_gen_number(json->generator, start, (size_t)(end - start)));
}

void sb_json_bool(struct sb_json *json, const char *key, bool value)
{
    put_text(json, key);
    check(json, yajl_gen_bool(json->generator, value));
}

void sb_json_null(struct sb_json *json, const char *key)
{
    put_text(json, key);
    check(json, yajl_gen_null(json->generator));
}

void sb_json_close_object(struct sb_json *json)
{
    check(json, yajl_gen_map_close(json->generator));
}

void sb_json_close_array(struct sb_json *json)
{
    check(json, yajl_gen_array_close(json->generator));
}
