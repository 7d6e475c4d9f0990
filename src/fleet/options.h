/* The options of `record` that make it always-on. A zeroed struct has none set. */
#ifndef SB_FLEET_OPTIONS_H
#define SB_FLEET_OPTIONS_H

#include "fleet/credentials.h"
#include "spool/spool_tags.h"

enum { SB_FLEET_DEFAULT_HZ = 100 };

struct sb_fleet_options {
    uint64_t window_ns;
    double duty; /* 0: sample all the time */
    struct sb_tags tags;
    const char *spool;
    uint64_t spool_cap_bytes;
    const char *push_url, *service;
    struct sb_credentials credentials;
    const char *listen_address;
    SB_ARRAY(const char *) allowed_hosts;
};

/* Whether profiles go somewhere while the program runs. */
static inline bool sb_fleet_delivers(const struct sb_fleet_options *options)
{
    return options->spool || options->push_url || options->listen_address;
}

static inline bool sb_fleet_rotates(const struct sb_fleet_options *options)
{
    return sb_fleet_delivers(options) || options->duty > 0;
}

/* Sets the option with this long name, such as "every". `value` must outlive the options. */
int sb_fleet_options_set(struct sb_fleet_options *options, const char *name, const char *value);

/* Refuses options that mean nothing together, fills in the defaults, and takes the credentials out
 * of the environment. `program` names the service by default. */
int sb_fleet_options_complete(struct sb_fleet_options *options, const char *program);

void sb_fleet_options_deinit(struct sb_fleet_options *options);

#endif
