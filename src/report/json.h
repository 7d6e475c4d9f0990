/* Streams JSON through yajl. The first failure sticks, and sb_json_finish() reports it. */
#ifndef SB_REPORT_JSON_H
#define SB_REPORT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct sb_json {
    struct yajl_gen_t *generator;
    FILE *stream;
    int error;
};

int sb_json_start(struct sb_json *json, FILE *stream);
int sb_json_finish(struct sb_json *json);

/* Each writes a member of the open object or, if `key` is NULL, an item of the open array. */
void sb_json_open_object(struct sb_json *json, const char *key);
void sb_json_open_array(struct sb_json *json, const char *key);
void sb_json_string(struct sb_json *json, const char *key, const char *valid_utf8);
/* Text that did not come from a profile, and so may be invalid UTF-8. */
void sb_json_user_text(struct sb_json *json, const char *key, const char *text);
/* The same, or null for NULL. */
void sb_json_string_or_null(struct sb_json *json, const char *key, const char *text);
void sb_json_integer(struct sb_json *json, const char *key, int64_t value);
/* value / 10^decimals, exactly. */
void sb_json_decimal(struct sb_json *json, const char *key, int64_t value, int decimals);
void sb_json_bool(struct sb_json *json, const char *key, bool value);
void sb_json_null(struct sb_json *json, const char *key);

void sb_json_close_object(struct sb_json *json);
void sb_json_close_array(struct sb_json *json);

#endif
