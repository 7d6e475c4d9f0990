#include "engine/command_line.h"

#include "base/array.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* In the cases, '|' ends an argument. */
static char *text_of(const char *arguments, size_t size_bytes)
{
    char *copy = malloc(size_bytes + 1), *text;

    for (size_t i = 0; i < size_bytes; i++)
        copy[i] = arguments[i] == '|' ? '\0' : arguments[i];
    text = sb_command_line_text(copy, size_bytes);
    free(copy);
    return text;
}

static void expect(const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *text = text_of(cases[i][0], strlen(cases[i][0]));

        assert_string_equal(text ?: "(none)", cases[i][1]);
        free(text);
    }
}

static const char *const secrets[][2] = {
    { "app|--password=hunter2|-v|", "app --password=*** -v" },
    { "app|--password|hunter2 hunter2|-v|", "app --password *** -v" },
    { "app|-apiKey|-hunter2|in.txt|", "app -apiKey *** in.txt" },
    { "app|--secret-id|hunter2|--key2=hunter2|", "app --secret-id *** --key2=***" },
    { "java|-Ddb.password=hunter2|Main|", "java -Ddb.password=*** Main" },
    { "env|AWS_SECRET_ACCESS_KEY=hunter2|make|", "env AWS_SECRET_ACCESS_KEY=*** make" },
    { "app|--set|db.pass=hunter2|", "app --set db.pass=***" },
    { "app|-H|Authorization: Bearer hunter2|url|", "app -H Authorization: *** url" },
    { "app|--header=X-Api-Key:hunter2|", "app --header=X-Api-Key:***" },
    { "app|{\"a\": 1, \"token\" : \"hunter2\"}|x|", "app {\"a\": 1, \"token\" *** x" },
    { "psql|host=db password='a hunter2'|-c|", "psql host=db password=*** -c" },
    { "psql|postgres://me:hunter2@db/shop|", "psql postgres://***@db/shop" },
    { "git|clone|https://hunter2@host/a.git|", "git clone https://***@host/a.git" },
    { "app|--db=redis://:a/b@hunter2@db|", "app --db=redis://***@db" },
    { "app|me:hunter2@tcp(db)/shop|", "app me:***@tcp(db)/shop" },
    { "app|https://u:hunter2@h/p?x=1&token=hunter2|", "app https://***@h/p?x=1&token=***" },
    { "app|https://x-access-token:hunter2@h/p|", "app https://***" },
    { "openssl|enc|-pass|pass:hunter2|-e|", "openssl enc -pass *** -e" },
    { "/usr/bin/mysql|-phunter2|shop|", "/usr/bin/mysql -p*** shop" },
    { "sudo|sshpass|-p|hunter2|ssh|", "sudo sshpass -p *** ssh" },
    { "curl|-u|me:hunter2|--user-agent|x|", "curl -u *** --user-agent x" },
    { "sh|-c|cd /a;redis-cli -a hunter2 ping|x|", "sh -c cd /a;redis-cli -a *** x" },
    { "sh|-c|app\n--token\t'b hunter2'|", "sh -c app --token ***" },
};

static void test_secrets_are_masked(void **state)
{
    (void)state;
    expect(secrets, SB_COUNT_OF(secrets));
}

static void test_no_cut_uncovers_a_secret(void **state)
{
    (void)state;
    for (size_t i = 0; i < SB_COUNT_OF(secrets); i++) {
        for (size_t size_bytes = 0; size_bytes <= strlen(secrets[i][0]); size_bytes++) {
            char *text = text_of(secrets[i][0], size_bytes);

            if (text && strstr(text, "hun"))
                fail_msg("%s", text);
            free(text);
        }
    }
}

static void test_the_rest_is_kept(void **state)
{
    static const char *const cases[][2] = {
        { "cc1|-DUSE_TOKENS|token.c|-Wno-pass-failed|key.c|-o|secret.s|",
          "cc1 -DUSE_TOKENS token.c -Wno-pass-failed key.c -o secret.s" },
        { "app|--password-file|/etc/p|--token-path=t|",
          "app --password-file /etc/p --token-path=t" },
        { "mkdir|-p|out|", "mkdir -p out" },
        { "mysql|-p|shop|", "mysql -p shop" },
        { "scp|me@host:a|https://host:80/b|", "scp me@host:a https://host:80/b" },
        { "app||café|", "app  café" },
        { "nginx: worker process   ||||", "nginx: worker process" },
        { "app|one|tw", "app one ..." },
        { "||", "(none)" },
        { "", "(none)" },
    };

    (void)state;
    expect(cases, SB_COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_secrets_are_masked),
        cmocka_unit_test(test_no_cut_uncovers_a_secret),
        cmocka_unit_test(test_the_rest_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
