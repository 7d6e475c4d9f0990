#include "capture/messages.h"

#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/host.h"
#include "capture/module_table.h"
#include "capture/vdso_clock.h"

/* How long a stalled or dead reader may hold the program up, once. */
#define REQUEST_TIMEOUT_NS (200 * SB_NS_PER_MS)

enum { FUTEX_WAIT_UNTIL = 9, FUTEX_ANY_WAKER = -1 };

static size_t readable_arguments_bytes(const struct sb_capture *capture)
{
    uintptr_t start = (uintptr_t)capture->arguments;

    return start ? sb_readable_end(start, start + capture->arguments_bytes) - start : 0;
}

uint32_t sb_capture_send_image(struct sb_capture *capture)
{
    const struct sb_module_table *table = &sb_module_table;
    uint32_t epoch = table->epoch;
    size_t table_bytes = table->size_bytes[epoch % 2];
    size_t arguments_bytes = capture->epoch_sent ? 0 : readable_arguments_bytes(capture);
    size_t table_offset = sizeof(struct sb_image_record) + (arguments_bytes + 7) / 8 * 8;
    size_t size_bytes = table_offset + table_bytes;
    struct sb_ring_slot slot;

    if (!sb_ring_reserve(&capture->ring, size_bytes, sb_vdso_clock_ns(CLOCK_MONOTONIC), &slot))
        return 0;
    struct sb_image_record *record = (struct sb_image_record *)slot.record;
    sb_cpu_copy(&record->image, &capture->image, sizeof record->image);
    record->image.times_user_only = sb_host.times_user_only;
    record->epoch = epoch;
    record->arguments_bytes = (uint32_t)arguments_bytes;
    sb_cpu_copy(record + 1, capture->arguments, arguments_bytes);
    sb_cpu_copy((char *)record + table_offset, sb_module_entries[epoch % 2], table_bytes);

    bool is_whole = sb_module_table_still_holds(epoch);
    sb_ring_commit(&capture->ring, &slot, SB_RECORD_IMAGE, is_whole ? size_bytes : 0);
    if (!is_whole)
        return 0;
    capture->epoch_sent = epoch;
    return epoch;
}

bool sb_capture_send(struct sb_capture *capture, enum sb_message message, const void *bytes,
                     size_t size_bytes)
{
    const size_t record_bytes = sizeof(struct sb_message_record) + size_bytes;
    struct sb_ring_slot slot;

    if ((capture->epoch_sent != sb_module_table.epoch && !sb_capture_send_image(capture)) ||
        !sb_ring_reserve(&capture->ring, record_bytes, sb_vdso_clock_ns(CLOCK_MONOTONIC), &slot))
        return false;
    struct sb_message_record *record = (struct sb_message_record *)slot.record;
    record->message = message;
    record->image = capture->image.id;
    sb_cpu_copy(record + 1, bytes, size_bytes);
    sb_ring_commit(&capture->ring, &slot, SB_RECORD_MESSAGE, record_bytes);
    return true;
}

void sb_capture_request(const struct sb_capture *capture, enum sb_request request, int subject,
                        uint32_t detail)
{
    struct sb_ring_settings *settings = sb_ring_settings(&capture->ring);
    uint64_t now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);
    const struct timespec deadline = sb_timespec_from_ns(now_ns + REQUEST_TIMEOUT_NS);
    struct sb_ring_slot slot;

    if (!sb_ring_reserve(&capture->ring, sizeof(struct sb_request_record), now_ns, &slot))
        return;
    struct sb_request_record *record = (struct sb_request_record *)slot.record;
    uint32_t ticket = ++settings->requests_made;
    bool is_for_another = request == SB_REQUEST_HAND_OVER && subject != capture->image.pid;

    record->request = request;
    record->image = is_for_another ? 0 : capture->image.id;
    record->subject =
        capture->image.in_other_pid_namespace && request != SB_REQUEST_JOIN_RING ? 0 : subject;
    record->obstacle = detail;
    slot.wake = true;
    sb_ring_commit(&capture->ring, &slot, SB_RECORD_REQUEST, sizeof *record);

    while (request != SB_REQUEST_BIRTH_CLOCK && !settings->reader_is_slow) {
        uint32_t served = settings->requests_served;

        if ((int32_t)(served - ticket) >= 0)
            return;
        SB_SYSCALL(SYS_futex, &settings->requests_served, FUTEX_WAIT_UNTIL, served, &deadline, NULL,
                   FUTEX_ANY_WAKER);
        if (sb_vdso_clock_ns(CLOCK_MONOTONIC) - now_ns >= REQUEST_TIMEOUT_NS)
            settings->reader_is_slow = true;
    }
}
