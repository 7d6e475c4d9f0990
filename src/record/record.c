#include "record/record.h"

#include "base/clock.h"
#include "base/complain.h"
#include "base/error.h"
#include "record/attach/attach.h"
#include "record/launch/strays.h"
#include "record/launch/supervisor.h"
#include "record/naming.h"
#include "record/rotation.h"
#include "record/status_line.h"
#include "record/summary.h"
#include "record/wall.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct session {
    const struct sb_record_options *options;
    struct sb_recording *recording;
    struct sb_agent_source *agent;
    struct sb_naming *naming;
    struct sb_program program;
    struct sb_delivery *delivery; /* NULL unless the recording is cut into windows */
    struct sb_rotation rotation;
    bool failed; /* something went wrong after the program started */
};

/* Otherwise one of our descriptors could become stderr. The program still finds them closed. */
static void fill_standard_descriptors(void)
{
    int descriptor;

    do
        descriptor = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    close(descriptor);
}

/* Each sampled thread and each module may cost a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int add_wall_source(struct session *session)
{
    return session->options->kind == SB_PROFILE_WALL ? sb_wall_source_add(session->recording) : 0;
}

static int join_process(struct session *session)
{
    int result = sb_supervisor_add(session->recording, NULL, false);

    if (result == 0)
        result =
            sb_attach(session->recording, session->options->pid, session->options->duration_ns);
    return result ? result : add_wall_source(session);
}

static int start_program(struct session *session)
{
    struct sb_program *program = &session->program;
    struct sb_recording *recording = session->recording;
    int result = sb_agent_source_add(recording, session->options->clock, &session->agent);

    if (result == 0)
        result = sb_supervisor_add(recording, program, session->options->wait_for_all);
    if (result == 0)
        result = add_wall_source(session);
    if (result == 0)
        result = sb_strays_source_add(recording);
    if (result == 0)
        result = sb_program_fork(program, sb_agent_source_preload(session->agent));
    if (result != 0)
        return result;
    /* The kernel takes perf events off a setuid program, and its rights off a traced one. */
    if (program->kind == SB_PROGRAM_SETUID || (!sb_program_is_enterable(program->kind) &&
                                               !sb_recording_hand_over(recording, program->pid)))
        sb_explain_unentered(program);
    return sb_program_release(program);
}

static int add_rotation(struct session *session)
{
    const struct sb_record_options *options = session->options;
    int result = sb_delivery_create(&options->fleet, options->output.title,
                                    options->outputs.count > 0, options->quiet, &session->delivery);

    return result ? result
                  : sb_rotation_add(&session->rotation, session->recording, &options->fleet,
                                    session->naming, session->delivery);
}

static int start(struct session *session)
{
    const struct sb_record_options *options = session->options;
    const struct sb_attach_options outside = { .way = options->via,
                                               .beside_agent = !options->pid,
                                               .quiet = options->quiet };
    int result = options->pid ? 0 : sb_program_init(&session->program, options->command);

    if (result != 0)
        return result;
    fill_standard_descriptors();
    raise_descriptor_limit();
    sb_supervisor_prepare();
    result = sb_recording_create(options->kind, SB_NS_PER_S / options->hz, &session->recording);
    if (result == 0)
        result = sb_naming_create(session->recording, &options->names, &session->naming);
    if (result == 0 && !options->pid)
        sb_naming_prepare(session->naming);
    if (result == 0 && !options->quiet)
        result = sb_status_line_add(session->recording);
    if (result == 0 && sb_fleet_rotates(&options->fleet))
        result = add_rotation(session);
    if (result == 0)
        result = sb_attach_source_add(session->recording, &outside);
    if (result != 0)
        return result;
    return options->pid ? join_process(session) : start_program(session);
}

/* Returns whether the step succeeded. */
static bool check(struct session *session, int result)
{
    if (result != 0) {
        sb_complain("%s", sb_last_error());
        session->failed = true;
    }
    return result == 0;
}

static void write_outputs(struct session *session, struct sb_profile *profile)
{
    const struct sb_record_options *options = session->options;
    const char *written[options->outputs.count + 1];
    size_t written_count = 0;

    for (size_t i = 0; i < options->outputs.count; i++)
        if (check(session, sb_output_write(options->outputs.items[i], profile, &options->output)))
            written[written_count++] = options->outputs.items[i];
    if (!options->quiet)
        sb_summary_print(profile, written, written_count);
}

/* Takes over the builder of the last window, which may be NULL. */
static void deliver(struct session *session, struct sb_builder *builder)
{
    struct sb_profile *profile = builder ? sb_builder_profile(builder) : NULL;

    /* Samples without names are still worth having. */
    if (profile)
        check(session, sb_naming_finish(session->naming, profile, SB_WAIT_FOR_ALL));
    if (session->delivery) {
        profile = sb_rotation_end(&session->rotation, builder);
        builder = NULL;
    } else if (profile) {
        check(session, sb_tags_apply(&session->options->fleet.tags, profile));
    }
    if (profile)
        write_outputs(session, profile);
    sb_builder_destroy(builder);
}

static void finish(struct session *session)
{
    struct sb_recording *recording = session->recording;
    struct sb_builder *builder = NULL;
    struct sb_left_behind left_behind = { 0 };

    check(session, sb_recording_close_window(recording, &builder));
    bool agent_is_missing = session->agent && sb_program_is_enterable(session->program.kind) &&
                            !recording->agent_is_used;
    if (session->agent)
        sb_supervisor_find_left_behind(recording, &left_behind);
    sb_recording_remove_sources(recording);
    deliver(session, builder);
    if (agent_is_missing)
        sb_explain_unentered(&session->program);
    else if (sb_program_is_enterable(session->program.kind))
        sb_explain_unentered_children(recording->unentered_count);
    for (size_t i = 0; i < recording->notes.count; i++)
        sb_complain("%s", recording->notes.items[i]);
    sb_explain_left_behind(&left_behind);
}

int sb_record(const struct sb_record_options *options)
{
    struct session session = { .options = options };

    if (check(&session, start(&session))) {
        if (session.delivery)
            check(&session, sb_delivery_start(session.delivery));
        check(&session, sb_recording_run(session.recording));
        finish(&session);
    }
    sb_recording_destroy(session.recording);
    sb_delivery_destroy(session.delivery);
    sb_naming_destroy(session.naming);
    return session.failed && session.program.exit_status == 0 ? EXIT_FAILURE
                                                              : session.program.exit_status;
}
