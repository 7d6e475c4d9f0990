#include "record/images.h"

#include "base/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Those whose pid is unknown cannot be seen to end, so only the latest are kept. */
enum { MAX_IMAGES_WITHOUT_PID = 1024 };

void sb_images_deinit(struct sb_images *images)
{
    free(images->list.items);
    free(images->record.items);
    free(images->mappings.items);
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

static void push_children(int pid, sb_id_list *out)
{
    sb_id_list threads = { 0 }, children = { 0 };

    sb_procfs_list_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        sb_procfs_list_children(pid, threads.items[i], &children);
        for (size_t k = 0; k < children.count; k++)
            SB_ARRAY_PUSH(out, children.items[k]);
    }
    free(threads.items);
    free(children.items);
}

/* The pid that a process in another namespace reports means nothing here, so look for it among the
 * recorder's descendants. Returns 0 if it is not found. */
static int find_pid(const struct sb_image *image)
{
    sb_id_list descendants = { 0 };
    int found = 0;

    push_children(getpid(), &descendants);
    for (size_t i = 0; i < descendants.count && !found; i++) {
        int pid = (int)descendants.items[i];

        if (sb_image_is_running_in(image, pid, 0))
            found = pid;
        else
            push_children(pid, &descendants);
    }
    free(descendants.items);
    return found;
}

static int add_image(struct sb_images *images, struct sb_recording *recording,
                     const struct sb_image_record *record, struct sb_image **out)
{
    struct sb_image image = {
        .id = record->image,
        .proof_address = record->proof_address,
        .proof = images->cookie + record->image,
        .in_other_pid_namespace = record->in_other_pid_namespace != 0,
    };
    int pid = image.in_other_pid_namespace ? find_pid(&image) : SB_MAX(record->pid, 0);
    int result = SB_ARRAY_RESERVE(&images->list, 1);

    /* After an exec by a process that we know, the figure includes the earlier program's time. */
    if (result == 0 && !sb_process_find(recording, pid))
        result = sb_recording_add_start_up(recording, record->name, record->start_up_ns);
    if (result == 0)
        result = sb_process_add(recording, pid, record->name, images->owner, &image.process);
    if (result != 0)
        return result;
    *out = &images->list.items[images->list.count++];
    **out = image;
    return 0;
}

static int push_mapping(struct sb_images *images, struct sb_recording *recording, int pid,
                        const struct sb_module_entry *entry)
{
    struct sb_module_identity identity = {
        .path = (const char *)(entry + 1),
        .build_id_bytes = SB_MIN(entry->module.build_id_bytes, SB_BUILD_ID_MAX_BYTES),
        .device = entry->device,
        .inode = entry->inode,
    };
    struct sb_mapping mapping = { entry->module.start, entry->module.end, entry->module.load_bias,
                                  NULL };

    memcpy(identity.build_id, entry->module.build_id, identity.build_id_bytes);
    /* No process has the highest pid, so an unknown one leaves only the path to try. */
    int result = sb_module_cache_get(recording->modules, &identity, pid ? pid : INT32_MAX,
                                     mapping.start, &mapping.module);
    return result ? result : SB_ARRAY_PUSH(&images->mappings, mapping);
}

static int read_modules(struct sb_images *images, struct sb_recording *recording,
                        struct sb_image *image, uint32_t epoch)
{
    unsigned char *next = images->record.items + sizeof(struct sb_image_record);
    const unsigned char *end = images->record.items + images->record.count;
    struct sb_process *process = image->process;

    images->mappings.count = 0;
    while ((size_t)(end - next) > sizeof(struct sb_module_entry)) {
        const struct sb_module_entry *entry = (const struct sb_module_entry *)next;

        if (entry->size_bytes <= sizeof *entry || entry->size_bytes > (size_t)(end - next) ||
            entry->size_bytes % 8 != 0 || entry->module.start >= entry->module.end)
            break;
        next += entry->size_bytes;
        next[-1] = '\0';
        int result = push_mapping(images, recording, process->pid, entry);
        if (result != 0)
            return result;
    }
    /* An epoch in which nothing was unloaded adds at least one module. */
    process->has_unloaded |= images->mappings.count < image->module_count + (epoch - image->epoch);
    process->next_maps_read_ns = 0;
    image->epoch = epoch;
    image->module_count = images->mappings.count;
    return sb_address_space_replace(process->space, images->mappings.items, images->mappings.count);
}

int sb_images_read_record(struct sb_images *images, struct sb_recording *recording,
                          const struct sb_record *header, const void *bytes)
{
    if (header->size_bytes < sizeof(struct sb_image_record))
        return 0;
    images->record.count = 0;
    int result = SB_ARRAY_RESERVE(&images->record, header->size_bytes);
    if (result != 0)
        return result;
    images->record.count = header->size_bytes;
    struct sb_image_record *record = memcpy(images->record.items, bytes, header->size_bytes);
    struct sb_image *image = sb_images_find(images, record->image);

    record->name[sizeof record->name - 1] = '\0';
    if (!image)
        result = add_image(images, recording, record, &image);
    if (result != 0 || record->epoch <= image->epoch)
        return result;
    return read_modules(images, recording, image, record->epoch);
}

void sb_images_mark_ended(struct sb_images *images)
{
    size_t without_pid = 0;

    for (size_t i = images->list.count; i-- > 0;) {
        struct sb_image *image = &images->list.items[i];
        int pid = image->process->pid;

        image->ended = pid ? !sb_process_exists(pid) : ++without_pid > MAX_IMAGES_WITHOUT_PID;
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
