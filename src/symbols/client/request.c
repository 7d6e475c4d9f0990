#include "symbols/client/request.h"

#include "capture/loaded_module.h"
#include "symbols/table_names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The processes of one recording nearly always share a root folder, so any of them will do. */
static uint32_t latest_pid(const struct sb_profile *profile)
{
    if (profile->samples.count == 0)
        return 0;
    const struct sb_sample *sample = &profile->samples.items[profile->samples.count - 1];
    const struct sb_label *pid = sb_profile_find_label(profile, sample->label_set, SB_LABEL_PID);

    return pid ? (uint32_t)pid->number : 0;
}

/* The id goes into paths and URLs, and a profile from elsewhere may hold anything. */
static void copy_build_id(const char *id, char out[SB_BUILD_ID_TEXT_BYTES])
{
    size_t length = strspn(id, "0123456789abcdefABCDEF");

    if (id[length] != '\0' || length >= SB_BUILD_ID_TEXT_BYTES)
        length = 0;
    for (size_t i = 0; i < length; i++)
        out[i] = (char)tolower(id[i]);
    out[length] = '\0';
}

void sb_request_locations(struct sb_name_request *request, const struct sb_profile *profile,
                          const uint32_t *locations, size_t count)
{
    const struct sb_profile_mapping *mapping =
        &profile->mappings.items[profile->locations.items[locations[0]].mapping];

    request->place_count = (uint32_t)count;
    request->pid = mapping->module ? latest_pid(profile) : 0;
    request->file_offsets = !mapping->file_addresses;
    copy_build_id(sb_profile_text(profile, mapping->build_id), request->build_id);
    snprintf(request->path, sizeof request->path, "%s", sb_profile_text(profile, mapping->path));
    for (size_t i = 0; i < count; i++) {
        struct sb_code_place *place = &request->places[i];

        sb_location_lacks_name(profile, locations[i], place);
        if (mapping->module)
            *place = sb_module_code_place(mapping->module, place->address);
        else if (request->file_offsets)
            place->address += mapping->file_offset - mapping->start;
    }
}

static int describe_if_libc(struct dl_phdr_info *info, size_t size, void *context)
{
    struct sb_name_request *request = context;
    struct sb_loaded_module module;

    (void)size;
    if (strncmp(basename(info->dlpi_name), "libc.so", strlen("libc.so")) != 0 ||
        !sb_loaded_module_read(info, &module) || module.build_id_bytes == 0)
        return 0;
    memset(request, 0, sb_request_bytes(0));
    snprintf(request->path, sizeof request->path, "%s", info->dlpi_name);
    for (size_t i = 0; i < module.build_id_bytes; i++)
        sprintf(&request->build_id[2 * i], "%02x", module.build_id[i]);
    return 1;
}

bool sb_request_own_libc(struct sb_name_request *request)
{
    return dl_iterate_phdr(describe_if_libc, request) != 0;
}
