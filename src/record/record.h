/* `stackbeat record`, once its options are parsed. */
#ifndef SB_RECORD_RECORD_H
#define SB_RECORD_RECORD_H

#include "base/procfs.h"
#include "fleet/options.h"
#include "record/agent/source.h"
#include "record/attach/source.h"
#include "report/formats/output.h"
#include "symbols/client/symbolizer.h"

struct sb_record_options {
    char *const *command;
    sb_id_list pids;                /* running processes to record instead, in ascending order */
    uint64_t delay_ns, duration_ns; /* 0 for none */
    char pid_name[SB_THREAD_NAME_BYTES + 1];
    enum sb_attach_way via;
    enum sb_profile_kind kind;
    uint32_t hz;
    enum sb_clock_choice clock;
    SB_ARRAY(const char *) outputs;
    struct sb_output_options output;
    struct sb_fleet_options fleet;
    struct sb_symbolizer_options names;
    /* Arguments can hold secrets, so by default they do not go where profiles are kept or sent. */
    enum { SB_COMMANDS_IF_ONE_OFF, SB_COMMANDS_KEPT, SB_COMMANDS_LEFT_OUT } commands;
    bool heap, locks, kernel;
    uint64_t heap_interval_bytes; /* 0 for the default */
    bool wait_for_all;
    bool quiet;
};

/* Prints its own messages, and returns the exit status. */
int sb_record(const struct sb_record_options *options);

#endif
