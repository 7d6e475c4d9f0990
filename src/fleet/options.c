#include "fleet/options.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/size.h"
#include "spool/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MIN_WINDOW_NS (10 * SB_NS_PER_MS)
#define MAX_WINDOW_NS (SB_NS_PER_S * 24 * 3600)
#define DEFAULT_WINDOW_NS (10 * SB_NS_PER_S)
#define DEFAULT_DUTY_WINDOW_NS (30 * SB_NS_PER_S)

static int parse_window(const char *text, uint64_t *out_ns)
{
    int result = sb_duration_parse(text, out_ns);

    if (result == 0 && (*out_ns < MIN_WINDOW_NS || *out_ns > MAX_WINDOW_NS))
        return sb_fail(EINVAL, "--every must be from 10ms to 1d, not %s", text);
    return result;
}

static int parse_duty(const char *text, double *out)
{
    char *rest;
    double share = strtod(text, &rest);

    if (*rest == '%') {
        share /= 100;
        rest++;
    }
    if (*rest || !(share > 0 && share <= 1))
        return sb_fail(EINVAL,
                       "--duty takes a share above 0 and up to 100%%, such as 2%%, not '%s'", text);
    *out = share;
    return 0;
}

static int parse_cap(const char *text, uint64_t *out_bytes)
{
    if (!sb_size_parse(text, out_bytes) || *out_bytes < SB_SPOOL_MIN_CAP_BYTES)
        return sb_fail(EINVAL, "--spool-cap takes a size from 64K up, such as 500M, not '%s'",
                       text);
    return 0;
}

int sb_fleet_options_set(struct sb_fleet_options *options, const char *name, const char *value)
{
    if (strcmp(name, "every") == 0)
        return parse_window(value, &options->window_ns);
    if (strcmp(name, "duty") == 0)
        return parse_duty(value, &options->duty);
    if (strcmp(name, "spool-cap") == 0)
        return parse_cap(value, &options->spool_cap_bytes);
    if (strcmp(name, "label") == 0)
        return sb_tags_add(&options->tags, value);
    if (strcmp(name, "allow-host") == 0)
        return SB_ARRAY_PUSH(&options->allowed_hosts, value);
    if (strcmp(name, "spool") == 0)
        options->spool = value;
    else if (strcmp(name, "push") == 0)
        options->push_url = value;
    else if (strcmp(name, "service") == 0)
        options->service = value;
    else if (strcmp(name, "listen") == 0)
        options->listen_address = value;
    else
        return sb_fail(EINVAL, "unknown option --%s", name);
    return 0;
}

int sb_fleet_options_complete(struct sb_fleet_options *options, const char *program)
{
    const char *last_slash = strrchr(program, '/');

    if (options->window_ns && !sb_fleet_rotates(options))
        return sb_fail(EINVAL, "--every needs a place for the profiles: --spool DIR or --push URL");
    if (options->spool_cap_bytes && !options->spool && !options->push_url)
        return sb_fail(EINVAL, "--spool-cap needs --spool or --push");
    if (options->service && !options->push_url)
        return sb_fail(EINVAL, "--service needs --push; `stackbeat upload` has one of its own");
    if (options->allowed_hosts.count > 0 && !options->listen_address)
        return sb_fail(EINVAL, "--allow-host needs --listen");
    if (!options->window_ns)
        options->window_ns = options->duty > 0 ? DEFAULT_DUTY_WINDOW_NS : DEFAULT_WINDOW_NS;
    if (!options->service)
        options->service = last_slash ? last_slash + 1 : program;
    return sb_credentials_take(&options->credentials);
}

void sb_fleet_options_deinit(struct sb_fleet_options *options)
{
    sb_tags_deinit(&options->tags);
    sb_credentials_deinit(&options->credentials);
    free(options->allowed_hosts.items);
}
