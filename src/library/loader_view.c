#include "library/loader_view.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FORK_WAIT_STEP_US = 50, FORK_WAIT_STEPS = 2000 };

static atomic_int looks_under_way, forks_under_way;

/* The wait is bounded because the look may itself be waiting for the thread that forks. */
void sb_loader_before_fork(void)
{
    forks_under_way++;
    for (int step = 0; looks_under_way > 0 && step < FORK_WAIT_STEPS; step++)
        usleep(FORK_WAIT_STEP_US);
}

void sb_loader_after_fork_in_parent(void)
{
    forks_under_way--;
}

void sb_loader_after_fork_in_child(void)
{
    looks_under_way = 0;
    forks_under_way = 0;
}

struct listing {
    const struct sb_loader_view *view;
    struct sb_loader_list list;
    unsigned long long loads, unloads;
    bool unchanged;
    size_t wanted_entries, wanted_path_bytes;
};

static const ElfW(Dyn) * find_dynamic(const struct dl_phdr_info *info)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const ElfW(Dyn) *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return NULL;
}

/* Runs under the loader's lock, which the host's allocator may want: so it only fills the room
 * that is there, and notes how much was needed. */
static int list_object(struct dl_phdr_info *info, size_t size, void *context)
{
    struct listing *listing = context;
    struct sb_loader_list *list = &listing->list;
    struct sb_loader_entry entry = { .dynamic = find_dynamic(info),
                                     .path_offset = list->paths.count };
    const char *path = info->dlpi_name ? info->dlpi_name : "";

    (void)size;
    listing->loads = info->dlpi_adds;
    listing->unloads = info->dlpi_subs;
    listing->unchanged = listing->view->loaded.entries.count > 0 &&
                         listing->loads == listing->view->loads &&
                         listing->unloads == listing->view->unloads;
    if (listing->unchanged || !sb_loaded_module_read(info, &entry.module))
        return listing->unchanged;

    size_t path_bytes = strlen(path) + 1;
    listing->wanted_entries++;
    listing->wanted_path_bytes += path_bytes;
    if (listing->wanted_entries <= list->entries.capacity &&
        listing->wanted_path_bytes <= list->paths.capacity) {
        list->entries.items[list->entries.count++] = entry;
        memcpy(list->paths.items + list->paths.count, path, path_bytes);
        list->paths.count += path_bytes;
    }
    return 0;
}

static void iterate_between_forks(struct listing *listing)
{
    looks_under_way++;
    while (forks_under_way > 0) {
        looks_under_way--;
        usleep(FORK_WAIT_STEP_US);
        looks_under_way++;
    }
    dl_iterate_phdr(list_object, listing);
    looks_under_way--;
}

static int list_objects(struct listing *listing)
{
    struct sb_loader_list *list = &listing->list;

    for (;;) {
        listing->wanted_entries = listing->wanted_path_bytes = 0;
        iterate_between_forks(listing);
        if (listing->unchanged || list->entries.count == listing->wanted_entries)
            return 0;
        list->entries.count = list->paths.count = 0;
        if (SB_ARRAY_RESERVE(&list->entries, 2 * listing->wanted_entries) < 0 ||
            SB_ARRAY_RESERVE(&list->paths, 2 * listing->wanted_path_bytes) < 0)
            return -ENOMEM;
    }
}

static void list_deinit(struct sb_loader_list *list)
{
    free(list->entries.items);
    free(list->paths.items);
}

static const char *path_at(const struct sb_loader_list *list, size_t index)
{
    return list->paths.items + list->entries.items[index].path_offset;
}

static int append(struct sb_loader_list *to, const struct sb_loader_list *from, size_t index)
{
    struct sb_loader_entry entry = from->entries.items[index];
    size_t path_bytes = strlen(path_at(from, index)) + 1;

    entry.path_offset = to->paths.count;
    if (SB_ARRAY_RESERVE(&to->paths, path_bytes) < 0 || SB_ARRAY_PUSH(&to->entries, entry) < 0)
        return -ENOMEM;
    memcpy(to->paths.items + to->paths.count, path_at(from, index), path_bytes);
    to->paths.count += path_bytes;
    return 0;
}

enum match { NOTHING_THERE, SAME_MODULE, OTHER_MODULE };

/* What `other` has at the addresses of entry `index` of `list`. */
static enum match match_in(const struct sb_loader_list *other, const struct sb_loader_list *list,
                           size_t index)
{
    const struct sb_loaded_module *module = &list->entries.items[index].module;

    for (size_t i = 0; i < other->entries.count; i++) {
        const struct sb_loaded_module *there = &other->entries.items[i].module;

        if (there->start >= module->end || there->end <= module->start)
            continue;
        bool same = there->start == module->start && there->end == module->end &&
                    there->build_id_bytes == module->build_id_bytes &&
                    memcmp(there->build_id, module->build_id, module->build_id_bytes) == 0 &&
                    strcmp(path_at(other, i), path_at(list, index)) == 0;
        return same ? SAME_MODULE : OTHER_MODULE;
    }
    return NOTHING_THERE;
}

/* Returns the index of the first entry that has this file name, or 0. */
static size_t find_named(const struct sb_loader_list *list, const char *name)
{
    for (size_t i = 0; i < list->entries.count; i++) {
        const char *path = path_at(list, i), *slash = strrchr(path, '/');

        if (strcmp(slash ? slash + 1 : path, name) == 0)
            return i;
    }
    return 0;
}

static size_t last_needed_by(const struct sb_loader_list *list, const struct sb_loader_entry *entry)
{
    uintptr_t strings = 0;
    size_t last = 0;

    for (const ElfW(Dyn) *tag = entry->dynamic; tag && tag->d_tag != DT_NULL; tag++)
        if (tag->d_tag == DT_STRTAB)
            strings = tag->d_un.d_ptr;
    /* Some loaders relocate this pointer, and some do not. */
    if (strings < entry->module.load_bias)
        strings += entry->module.load_bias;
    for (const ElfW(Dyn) *tag = entry->dynamic; tag && tag->d_tag != DT_NULL; tag++)
        if (tag->d_tag == DT_NEEDED)
            last = SB_MAX(last, find_named(list, (const char *)strings + tag->d_un.d_val));
    return last;
}

/* The executable and all that it needs come first in the list, and are never unloaded. */
static size_t count_permanent(const struct sb_loader_list *list)
{
    size_t last = 0;

    for (size_t i = 0; i <= last && i < list->entries.count; i++) {
        size_t needed = last_needed_by(list, &list->entries.items[i]);

        last = SB_MAX(last, needed);
    }
    return last + 1;
}

/* If the loader counted more loads than there are new modules, some came and went unseen. They may
 * have used the addresses of any module that came or went. As many old modules may have been
 * unloaded and loaded again, which puts them at the end of the list. */
static int find_certain(const struct sb_loader_list *before, const struct sb_loader_list *now,
                        unsigned long long loads, struct sb_loader_list *out)
{
    size_t kept = 0, permanent = count_permanent(now);
    int result = 0;

    for (size_t i = 0; i < now->entries.count; i++)
        kept += match_in(before, now, i) == SAME_MODULE;
    size_t arrived = now->entries.count - kept;
    size_t unseen = loads > arrived ? loads - arrived : 0;

    for (size_t i = 0; i < now->entries.count && result == 0; i++) {
        enum match match = match_in(before, now, i);
        bool stayed = match == SAME_MODULE && kept-- > unseen;

        if (i < permanent || stayed || (match == NOTHING_THERE && unseen == 0))
            result = append(out, now, i);
    }
    for (size_t i = 0; i < before->entries.count && unseen == 0 && result == 0; i++)
        if (match_in(now, before, i) == NOTHING_THERE)
            result = append(out, before, i);
    return result;
}

static int copy_list(const struct sb_loader_list *from, struct sb_loader_list *out)
{
    int result = 0;

    for (size_t i = 0; i < from->entries.count && result == 0; i++)
        result = append(out, from, i);
    return result;
}

int sb_loader_view_look(struct sb_loader_view *view)
{
    struct listing listing = { .view = view };
    bool is_first = view->loaded.entries.count == 0;

    view->looked_ns = sb_now_ns();
    int result = list_objects(&listing);
    if (listing.unchanged && view->settled) {
        list_deinit(&listing.list);
        return 0;
    }
    view->version++;
    view->certain.entries.count = view->certain.paths.count = 0;
    if (result == 0 && listing.unchanged)
        result = copy_list(&view->loaded, &view->certain);
    else if (result == 0 && is_first)
        result = copy_list(&listing.list, &view->certain);
    else if (result == 0)
        result =
            find_certain(&view->loaded, &listing.list, listing.loads - view->loads, &view->certain);
    view->settled = result == 0 && (listing.unchanged || is_first);

    if (result < 0 || listing.unchanged) {
        list_deinit(&listing.list);
    } else {
        list_deinit(&view->loaded);
        view->loaded = listing.list;
        view->loads = listing.loads;
        view->unloads = listing.unloads;
    }
    if (result < 0)
        view->certain.entries.count = 0;
    return result < 0 ? sb_fail_no_memory() : 0;
}

void sb_loader_view_deinit(struct sb_loader_view *view)
{
    list_deinit(&view->loaded);
    list_deinit(&view->certain);
    *view = (struct sb_loader_view){ 0 };
}
