#include "engine/images.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "capture/signal_action.h"
#include "engine/command_line.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Those whose pid is unknown cannot be seen to end, so only the latest are kept. */
enum { MAX_IMAGES_WITHOUT_PID = 1024 };

/* More than this is the time of an earlier program that did not exec through libc. */
#define MAX_START_UP_NS (500 * SB_NS_PER_MS)

void sb_images_deinit(struct sb_images *images)
{
    free(images->list.items);
    free(images->record.items);
}

struct sb_image *sb_images_find(const struct sb_images *images, uint32_t id)
{
    for (size_t i = images->list.count; i-- > 0;)
        if (images->list.items[i].id == id)
            return &images->list.items[i];
    return NULL;
}

bool sb_image_is_running_in(const struct sb_image *image, int pid, uint32_t tid)
{
    int memory = sb_procfs_open(pid, tid, "mem");
    uint64_t proof = 0;

    if (memory < 0)
        return false;
    ssize_t read_bytes = pread(memory, &proof, sizeof proof, (off_t)image->proof_address);
    close(memory);
    return read_bytes == sizeof proof && proof == image->proof;
}

/* The pid that a process in another namespace reports means nothing here, so look for it among the
 * recorder's descendants. Returns 0 if it is not found. */
static int find_pid(const struct sb_image *image)
{
    sb_id_list descendants = { 0 };
    int found = 0;

    sb_procfs_append_children(getpid(), &descendants);
    for (size_t i = 0; i < descendants.count && !found; i++) {
        int pid = (int)descendants.items[i];

        if (sb_image_is_running_in(image, pid, 0))
            found = pid;
        else
            sb_procfs_append_children(pid, &descendants);
    }
    free(descendants.items);
    return found;
}

static int add_image(struct sb_images *images, struct sb_recording *recording,
                     const struct sb_image_record *record, struct sb_image **out)
{
    const struct sb_image_info *info = &record->image;
    struct sb_image image = {
        .id = info->id,
        .proof_address = info->proof_address,
        .proof = images->cookie + info->id,
        .in_other_pid_namespace = info->in_other_pid_namespace != 0,
        .reserved_signal = info->reserved_signal == SB_LIBRARY_SIGNAL ? SB_LIBRARY_SIGNAL : 0,
    };
    int pid = image.in_other_pid_namespace ? find_pid(&image) : SB_MAX(info->pid, 0);

    sb_recording_catch_up_outside(recording);
    const struct sb_process *earlier = sb_process_find(recording, pid);
    /* An earlier program that had no agent did not say when its time ended and this began. */
    bool is_covered = earlier && earlier->owner != images->owner;
    int result = SB_ARRAY_RESERVE(&images->list, 1)
                     ?: sb_process_add(recording, pid, info->name, images->owner, &image.process);

    if (result != 0)
        return result;
    *out = &images->list.items[images->list.count++];
    **out = image;
    image.process->image = image.id;
    if (images->have_no_timers)
        image.process->gap = SB_GAP_OBSTACLES + SB_OBSTACLE_KERNEL;
    if (recording->keeps_commands && record->arguments_bytes > 0)
        image.process->command =
            sb_command_line_text((const char *)(record + 1), record->arguments_bytes);
    else
        sb_process_read_command(recording, image.process);
    if (is_covered || recording->paused || info->start_up_ns > MAX_START_UP_NS)
        return 0;
    sb_recording_cover(recording, image.process, info->start_up_ns);
    return sb_recording_add_gap(recording, image.process, 0, SB_GAP_START_UP,
                                SB_MIN(record->header.time_ns, sb_now_ns()), info->start_up_ns);
}

int sb_images_add_own(struct sb_images *images, struct sb_recording *recording, uint32_t id,
                      struct sb_process **out)
{
    int result = SB_ARRAY_RESERVE(&images->list, 1)
                     ?: sb_process_add(recording, getpid(), "", images->owner, out);

    if (result != 0)
        return result;
    (*out)->is_own = true;
    (*out)->image = id;
    images->list.items[images->list.count++] = (struct sb_image){ .id = id, .process = *out };
    return 0;
}

void sb_image_note_user_only(struct sb_image *image)
{
    if (!image->times_user_only)
        image->process->gap = SB_GAP_SYSTEM_TIME;
    image->times_user_only = true;
}

static size_t count_entries(const unsigned char *entries, size_t size_bytes)
{
    size_t count = 0;

    for (size_t at = 0; at + sizeof(struct sb_module_entry) < size_bytes; count++) {
        size_t entry_bytes = ((const struct sb_module_entry *)(entries + at))->size_bytes;

        if (entry_bytes == 0 || entry_bytes % 8 != 0 || entry_bytes > size_bytes)
            break;
        at += entry_bytes;
    }
    return count;
}

int sb_images_read_record(struct sb_images *images, struct sb_recording *recording,
                          const struct sb_record *header, const void *bytes)
{
    if (header->size_bytes < sizeof(struct sb_image_record))
        return 0;
    int result = SB_ARRAY_RESERVE(&images->record, header->size_bytes);
    if (result != 0)
        return result;
    struct sb_image_record *record = memcpy(images->record.items, bytes, header->size_bytes);
    struct sb_image *image = sb_images_find(images, record->image.id);

    size_t table_offset = sizeof *record + ((size_t)record->arguments_bytes + 7) / 8 * 8;

    if (table_offset > header->size_bytes)
        return 0;
    record->image.name[sizeof record->image.name - 1] = '\0';
    if (!image)
        result = add_image(images, recording, record, &image);
    if (result != 0)
        return result;
    image->process->labels_address = record->image.labels_address;
    if (record->image.times_user_only)
        sb_image_note_user_only(image);
    if (record->epoch <= image->epoch)
        return 0;

    struct sb_job job = { SB_JOB_MODULES, .process = image->process,
                          .data = (char *)record + table_offset,
                          .data_bytes = header->size_bytes - table_offset };
    size_t count = count_entries(job.data, job.data_bytes);

    /* An epoch in which nothing was unloaded adds at least one module. */
    image->has_unloaded |= count < image->module_count + (record->epoch - image->epoch);
    image->epoch = record->epoch;
    image->module_count = count;
    job.modules.max_count = UINT32_MAX;
    job.modules.has_unloaded = image->has_unloaded;
    return sb_recording_submit(recording, &job);
}

void sb_images_mark_ended(struct sb_images *images)
{
    size_t without_pid = 0;

    for (size_t i = images->list.count; i-- > 0;) {
        struct sb_image *image = &images->list.items[i];
        int pid = image->process->pid;

        image->ended = pid ? !image->process->is_own && !sb_process_exists(pid)
                           : ++without_pid > MAX_IMAGES_WITHOUT_PID;
    }
}

void sb_images_remove_ended(struct sb_images *images, struct sb_recording *recording)
{
    for (size_t i = images->list.count; i-- > 0;)
        if (images->list.items[i].ended)
            sb_process_remove(recording, images->list.items[i].process);
}

void sb_images_forget(struct sb_images *images, const struct sb_process *process)
{
    struct sb_image *list = images->list.items;

    for (size_t i = images->list.count; i-- > 0;) {
        if (list[i].process == process) {
            memmove(list + i, list + i + 1, (--images->list.count - i) * sizeof *list);
            return;
        }
    }
}
