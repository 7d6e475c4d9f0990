#include "base/clock.h"
#include "base/error.h"
#include "spool/spool.h"
#include "spool/spool_listing.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    BLOCK_BYTES = 4096,
    CAP_BLOCKS = 32,
    WRITERS = 4,
};

/* Stands in for a profile: the spool does not look inside. */
struct payload {
    uint32_t words[BLOCK_BYTES / sizeof(uint32_t)];
};

static char root[64];
static struct sb_spool spool;
static sb_spool_listing listing;

static const char *path_of(const char *name)
{
    static char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", spool.directory, name);
    return path;
}

static int write_number(uint32_t number)
{
    struct payload payload;

    for (size_t i = 0; i < SB_COUNT_OF(payload.words); i++)
        payload.words[i] = number;
    return sb_spool_write(&spool, &payload, sizeof payload);
}

/* Fails unless the file is whole. */
static uint32_t read_number(const struct sb_spool_entry *entry)
{
    struct payload payload;
    int fd = open(entry->path, O_RDONLY);

    assert_int_equal(read(fd, &payload, sizeof payload), sizeof payload);
    close(fd);
    assert_int_equal(payload.words[0], payload.words[SB_COUNT_OF(payload.words) - 1]);
    return payload.words[0];
}

static size_t list(void)
{
    sb_spool_listing_deinit(&listing);
    assert_int_equal(sb_spool_list(spool.directory, &listing), 0);
    return listing.count;
}

static size_t count_matches(const char *pattern)
{
    glob_t found = { 0 };

    glob(path_of(pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static int create(const char *name)
{
    int fd = open(path_of(name), O_RDWR | O_CREAT, 0600);

    assert_true(fd >= 0);
    return fd;
}

static void open_spool(uint64_t cap_blocks)
{
    char directory[PATH_MAX];

    snprintf(directory, sizeof directory, "%s/made/on demand", root);
    sb_spool_deinit(&spool);
    assert_int_equal(sb_spool_init(&spool, directory, cap_blocks * BLOCK_BYTES), 0);
}

static int set_up(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/stackbeat-spool-XXXXXX");
    assert_non_null(mkdtemp(root));
    umask(0);
    open_spool(CAP_BLOCKS);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    sb_spool_listing_deinit(&listing);
    sb_spool_deinit(&spool);
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void only_the_owner_can_read(void **state)
{
    struct stat status;

    (void)state;
    assert_int_equal(write_number(1), 0);
    assert_int_equal(list(), 1);
    assert_int_equal(stat(listing.items[0].path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(stat(spool.directory, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
}

static void the_cap_drops_the_oldest_and_counts_them(void **state)
{
    (void)state;
    close(create("the-user's-own.pb.gz"));
    for (uint32_t written = 1; written <= 3 * CAP_BLOCKS; written++) {
        assert_int_equal(write_number(written), 0);
        size_t held = list() - 1;
        assert_in_range(held, SB_MIN(written, CAP_BLOCKS * 7 / 8), CAP_BLOCKS);
        assert_int_equal(held + sb_spool_losses(spool.directory).dropped, written);
        assert_int_equal(read_number(&listing.items[1]), written - held + 1);
        assert_int_equal(read_number(&listing.items[held]), written);
    }
    assert_string_equal(listing.items[0].name, "the-user's-own.pb.gz");
}

static void room_that_an_uploader_made_is_used(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 2 * CAP_BLOCKS; i++) {
        assert_int_equal(write_number(i), 0);
        if (list() > 4)
            assert_int_equal(sb_spool_remove(&listing.items[0]), 0);
    }
    assert_int_equal(sb_spool_losses(spool.directory).dropped, 0);
}

static void refused_profiles_count_towards_the_cap(void **state)
{
    char name[PATH_MAX];

    (void)state;
    assert_int_equal(write_number(0), 0);
    list();
    mkdir(path_of(SB_SPOOL_REFUSED), 0700);
    snprintf(name, sizeof name, SB_SPOOL_REFUSED "/%s", listing.items[0].name);
    assert_int_equal(rename(listing.items[0].path, path_of(name)), 0);
    snprintf(name, sizeof name, SB_SPOOL_REFUSED "/%s" SB_SPOOL_REASON_SUFFIX,
             listing.items[0].name);
    close(create(name));
    for (uint32_t i = 1; i <= CAP_BLOCKS; i++) {
        assert_int_equal(count_matches(SB_SPOOL_REFUSED "/*"), 2);
        assert_int_equal(write_number(i), 0);
    }
    assert_int_equal(count_matches(SB_SPOOL_REFUSED "/*"), 0);
}

static void a_damaged_ledger_is_rebuilt(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 2 * CAP_BLOCKS; i++) {
        if (i % 2)
            assert_int_equal(unlink(path_of(".ledger")), 0);
        else
            assert_int_equal(truncate(path_of(".ledger"), 20), 0);
        assert_int_equal(write_number(i), 0);
        assert_in_range(list(), 1, CAP_BLOCKS);
        assert_int_equal(read_number(&listing.items[listing.count - 1]), i);
    }
}

static void writers_share_one_cap_and_one_count(void **state)
{
    const uint32_t each = 40;
    int status;

    (void)state;
    for (int writer = 0; writer < WRITERS; writer++)
        if (fork() == 0) {
            for (uint32_t i = 0; i < each; i++)
                if (write_number(i) < 0)
                    _exit(1);
            _exit(0);
        }
    while (wait(&status) > 0)
        assert_int_equal(status, 0);
    assert_in_range(list(), 1, CAP_BLOCKS);
    assert_int_equal(listing.count + sb_spool_losses(spool.directory).dropped, WRITERS * each);
    for (size_t i = 0; i < listing.count; i++)
        assert_int_equal(listing.items[i].sequence, WRITERS * each - listing.count + 1 + i);
}

static void killed_writers_leave_only_whole_files(void **state)
{
    unsigned seed = 7;
    size_t held = 0;

    (void)state;
    open_spool(1 << 20);
    for (int round = 0; round < 60; round++) {
        pid_t writer = fork();

        if (writer == 0)
            for (;;)
                write_number((uint32_t)round);
        usleep((useconds_t)rand_r(&seed) % 5000);
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);
        assert_true(list() >= held);
        held = listing.count;
    }
    for (size_t i = 1; i < listing.count; i++)
        assert_true(read_number(&listing.items[i - 1]) <= read_number(&listing.items[i]));
    open_spool(1 << 20);
    assert_int_equal(count_matches(".incoming-*"), 0);
    assert_int_equal(write_number(0), 0);
    assert_int_equal(list(), held + 1);
}

static void a_file_that_is_being_written_is_not_swept(void **state)
{
    int busy = create(".incoming-00000001");

    (void)state;
    close(create(".incoming-00000002"));
    assert_int_equal(flock(busy, LOCK_EX), 0);
    open_spool(CAP_BLOCKS);
    assert_int_equal(count_matches(".incoming-00000001"), 1);
    assert_int_equal(count_matches(".incoming-00000002"), 0);
    close(busy);
}

static void a_stopped_writer_does_not_stop_the_others(void **state)
{
    int ledger = create(".ledger");

    (void)state;
    assert_int_equal(flock(ledger, LOCK_EX), 0);
    assert_int_equal(write_number(1), 0);
    assert_int_equal(list(), 1);
    close(ledger);
}

static void a_failed_write_is_counted_and_drops_nothing(void **state)
{
    static const char oversized[(CAP_BLOCKS + 1) * BLOCK_BYTES];
    struct rlimit usual;

    (void)state;
    for (uint32_t i = 0; i < CAP_BLOCKS; i++)
        assert_int_equal(write_number(i), 0);
    assert_int_equal(sb_spool_write(&spool, oversized, sizeof oversized), -EFBIG);
    assert_non_null(strstr(sb_last_error(), "larger than the cap"));

    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ BLOCK_BYTES / 2, usual.rlim_max });
    int result = write_number(0);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(result, -EFBIG);

    assert_int_equal(list(), CAP_BLOCKS);
    assert_int_equal(count_matches(".incoming-*"), 0);
    assert_int_equal(sb_spool_losses(spool.directory).unwritten, 2);
}

static void a_removed_directory_is_made_again(void **state)
{
    (void)state;
    assert_int_equal(nftw(spool.directory, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
    assert_int_equal(write_number(1), 0);
    assert_int_equal(list(), 1);
}

/* Renames a file to what it would be called had the wall clock been off when it was written. */
static void skew_name(const struct sb_spool_entry *entry, int64_t skew_ms)
{
    char name[PATH_MAX], *rest;
    const char *time = strchr(entry->name, '-') + 1;
    long long unix_ms = strtoll(time, &rest, 10);

    snprintf(name, sizeof name, "%.*s%lld%s", (int)(time - entry->name), entry->name,
             unix_ms + skew_ms, rest);
    assert_int_equal(rename(entry->path, path_of(name)), 0);
}

static void order_and_age_survive_steps_of_the_clock(void **state)
{
    const int64_t hour_ms = 3600 * 1000, ms = (int64_t)SB_NS_PER_MS;
    const int64_t skews_ms[] = { 5 * hour_ms, -90000 * hour_ms, 0, hour_ms };
    int64_t before_ns = (int64_t)sb_clock_ns(CLOCK_REALTIME);

    (void)state;
    for (uint32_t i = 0; i < SB_COUNT_OF(skews_ms); i++) {
        assert_int_equal(write_number(i), 0);
        list();
        skew_name(&listing.items[i], skews_ms[i]);
    }
    assert_int_equal(list(), SB_COUNT_OF(skews_ms));
    for (size_t i = 0; i < listing.count; i++) {
        const struct sb_spool_entry *entry = &listing.items[i];

        assert_int_equal(read_number(entry), i);
        assert_in_range(entry->written_unix_ns, before_ns - 500 * ms,
                        sb_clock_ns(CLOCK_REALTIME) + 500 * SB_NS_PER_MS);
        assert_true(llabs(entry->clock_step_ns + skews_ms[i] * ms) < 500 * ms);
    }
}

static void unusable_settings_are_refused(void **state)
{
    struct sb_spool other;

    (void)state;
    close(create("file"));
    assert_int_equal(sb_spool_init(&other, path_of("file"), 0), -ENOTDIR);
    assert_int_equal(sb_spool_init(&other, "", 0), -EINVAL);
    assert_int_equal(sb_spool_init(&other, root, 1000), -EINVAL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_the_owner_can_read),
        TEST(the_cap_drops_the_oldest_and_counts_them),
        TEST(room_that_an_uploader_made_is_used),
        TEST(refused_profiles_count_towards_the_cap),
        TEST(a_damaged_ledger_is_rebuilt),
        TEST(writers_share_one_cap_and_one_count),
        TEST(killed_writers_leave_only_whole_files),
        TEST(a_file_that_is_being_written_is_not_swept),
        TEST(a_stopped_writer_does_not_stop_the_others),
        TEST(a_failed_write_is_counted_and_drops_nothing),
        TEST(a_removed_directory_is_made_again),
        TEST(order_and_age_survive_steps_of_the_clock),
        TEST(unusable_settings_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
