#include "base/clock.h"
#include "capture/ring.h"
#include "capture/sample_record.h"
#include "check.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WRITERS = 4, RECORDS_PER_WRITER = 5000, TEST_RECORD = 77 };

struct numbered {
    struct sb_record header;
    uint32_t writer, number;
    unsigned char filling[];
};

struct tally {
    uint32_t next[WRITERS];
    size_t count, faults;
};

static struct sb_ring ring;

static bool write_numbered(uint32_t writer, uint32_t number, size_t filling_bytes)
{
    size_t size_bytes = sizeof(struct numbered) + filling_bytes;
    struct sb_ring_slot slot;

    if (!sb_ring_reserve(&ring, size_bytes, sb_now_ns(), &slot))
        return false;
    struct numbered *record = (struct numbered *)slot.record;
    record->writer = writer;
    record->number = number;
    memset(record->filling, (int)(writer + number), filling_bytes);
    sb_ring_commit(&ring, &slot, TEST_RECORD, size_bytes);
    return true;
}

static void check_numbered(void *context, const struct sb_record *header, const void *bytes)
{
    const struct numbered *record = bytes;
    size_t filling_bytes = header->size_bytes - sizeof *record;
    struct tally *tally = context;

    tally->count++;
    tally->faults += header->type != TEST_RECORD || record->number != tally->next[record->writer]++;
    for (size_t i = 0; i < filling_bytes; i += 61)
        tally->faults += record->filling[i] != (unsigned char)(record->writer + record->number);
}

static int set_up(void **state)
{
    (void)state;
    return sb_ring_init(&ring);
}

static int tear_down(void **state)
{
    (void)state;
    sb_ring_deinit(&ring);
    return 0;
}

static void *write_many(void *writer)
{
    unsigned seed = (unsigned)(uintptr_t)writer;

    for (uint32_t number = 0; number < RECORDS_PER_WRITER; number++) {
        size_t filling_bytes = (size_t)rand_r(&seed) % (number % 200 ? 8000 : 2 << 20);

        while (!write_numbered((uint32_t)(uintptr_t)writer, number, filling_bytes))
            sched_yield();
    }
    return NULL;
}

static void each_writers_records_arrive_whole_and_in_order(void **state)
{
    struct tally tally = { 0 };
    pthread_t writers[WRITERS];

    (void)state;
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_many, (void *)i), 0);
    while (tally.count < WRITERS * RECORDS_PER_WRITER)
        if (sb_ring_drain(&ring, check_numbered, &tally) == 0)
            sched_yield();
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_int_equal(tally.faults, 0);
}

static void a_full_ring_refuses_and_recovers(void **state)
{
    struct tally tally = { 0 };
    uint32_t written = 0;

    (void)state;
    while (write_numbered(0, written, 10000))
        written++;
    assert_true(written > 400);
    assert_int_not_equal(ring.shared->wakeups, 0);
    sb_ring_drain(&ring, check_numbered, &tally);
    assert_int_equal(tally.count, written);
    assert_true(write_numbered(0, written, 10000));
    sb_ring_drain(&ring, check_numbered, &tally);
    assert_int_equal(tally.faults, 0);
}

static size_t resident_bytes(void)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), pages = ring.size_bytes / page_bytes;
    unsigned char *present = malloc(pages);
    size_t count = 0;

    assert_int_equal(mincore(ring.shared, ring.size_bytes, present), 0);
    for (size_t i = 0; i < pages; i++)
        count += present[i] & 1;
    free(present);
    return count * page_bytes;
}

static void only_the_pages_in_use_stay_resident(void **state)
{
    struct tally tally = { 0 };

    (void)state;
    for (uint32_t number = 0; number < 5000; number++) {
        assert_true(write_numbered(0, number, number == 100 ? 4 << 20 : 4000));
        if (number % 10 == 9)
            sb_ring_drain(&ring, check_numbered, &tally);
    }
    assert_true(resident_bytes() > 4 << 20);
    sb_ring_trim(&ring);
    assert_true(resident_bytes() < 512 << 10);
}

static void a_dead_writers_lane_is_taken_back(void **state)
{
    struct tally tally = { 0 };
    struct sb_ring_slot slot;

    (void)state;
    assert_true(sb_ring_reserve(&ring, 100, sb_now_ns() + 60 * SB_NS_PER_S, &slot));
    assert_true(write_numbered(0, 0, 0));
    sb_ring_drain(&ring, check_numbered, &tally);
    assert_int_equal(slot.lane->locked_at_ns, 0);
    /* The writer was only slow, and must now publish nothing. */
    sb_ring_commit(&ring, &slot, 0, 100);
    sb_ring_drain(&ring, check_numbered, &tally);
    assert_int_equal(tally.count, 1);
    assert_int_equal(tally.faults, 0);
}

static void check_bounds(void *context, const struct sb_record *header, const void *bytes)
{
    const unsigned char *end = (const unsigned char *)bytes + header->size_bytes;
    struct sb_ring_sample sample;

    assert_true((const unsigned char *)bytes >= ring.data);
    assert_true(end <= (const unsigned char *)ring.shared + ring.size_bytes);
    if (!sb_sample_record_read(header, bytes, &sample))
        return;
    const struct sb_snapshot snapshot = sample.snapshot;
    ++*(size_t *)context;
    for (int i = 0; i < SB_SNAPSHOT_STACKS; i++)
        assert_true(snapshot.stacks[i].bytes + snapshot.stacks[i].size_bytes <= end);
    assert_true((const unsigned char *)snapshot.extra + snapshot.extra_bytes <= end);
}

static void scribbling_never_leads_the_reader_outside(void **state)
{
    unsigned seed = 1;
    size_t accepted = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct sb_ring_slot slot;

        if (sb_ring_reserve(&ring, 2048, sb_now_ns(), &slot)) {
            memset(slot.record, 0, 2048);
            sb_ring_commit(&ring, &slot, SB_RECORD_SAMPLE, 2048);
            ((uint32_t *)slot.record)[rand_r(&seed) % 32] = (uint32_t)rand_r(&seed) >> round % 31;
        }
        if (round % 3 == 0)
            ((unsigned char *)ring.shared)[rand_r(&seed) % 512] = (unsigned char)rand_r(&seed);
        sb_ring_drain(&ring, check_bounds, &accepted);
    }
    assert_true(accepted > 5000);
}

static void another_process_attaches_by_id(void **state)
{
    struct tally tally = { 0 };
    int id, creator, status;

    (void)state;
    assert_int_equal(sb_ring_init_shared(&ring, sb_ring_usual_size_bytes(), &id), 0);
    if (fork() == 0)
        _exit(sb_ring_attach(&ring, id, &creator) || creator != getppid() ||
              !write_numbered(1, 0, 9));
    wait(&status);
    assert_int_equal(status, 0);
    sb_ring_drain(&ring, check_numbered, &tally);
    assert_int_equal(tally.next[1], 1);
    sb_ring_deinit(&ring);
    assert_int_not_equal(sb_ring_attach(&ring, id, &creator), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_writers_records_arrive_whole_and_in_order, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_full_ring_refuses_and_recovers, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_the_pages_in_use_stay_resident, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_dead_writers_lane_is_taken_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(scribbling_never_leads_the_reader_outside, set_up,
                                        tear_down),
        cmocka_unit_test(another_process_attaches_by_id),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
