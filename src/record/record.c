#include "record/record.h"

#include "base/clock.h"
#include "base/complain.h"
#include "base/error.h"
#include "capture/safety.h"
#include "engine/wall.h"
#include "record/attach/attach.h"
#include "record/heap_watch.h"
#include "record/launch/supervisor.h"
#include "record/launch/unannounced.h"
#include "record/lock_watch.h"
#include "record/naming.h"
#include "record/rotation.h"
#include "record/span.h"
#include "record/status_line.h"
#include "record/summary.h"
#include "report/hide.h"
#include "report/interpreter.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct session {
    const struct sb_record_options *options;
    struct sb_recorder recorder;
    struct sb_attach_source *outside;
    struct sb_agent_source *agent; /* NULL where it is not used */
    struct sb_naming *naming;
    struct sb_program program;
    struct sb_supervisor supervisor;
    uint64_t delay_end_ns;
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
    if (session->options->kind != SB_PROFILE_WALL)
        return 0;
    return sb_wall_check_kernel()
               ?: sb_wall_add(session->recorder.recording, &(struct sb_wall_options){ 0 }, NULL);
}

/* The processes are left alone meanwhile, and a signal may end the recorder, which has nothing yet.
 */
static int wait_to_join(const struct sb_record_options *options)
{
    const struct timespec delay = sb_timespec_from_ns(options->delay_ns);
    int result = options->delay_ns ? sb_attach_check(&options->pids, options->kind) : 0;

    if (result == 0 && options->delay_ns)
        nanosleep(&delay, NULL);
    return result;
}

static int join_processes(struct session *session)
{
    const struct sb_record_options *options = session->options;

    return sb_supervisor_add(&session->supervisor, &session->recorder, NULL, false)
               ?: sb_attach(&session->recorder, session->outside, &options->pids)
               ?: add_wall_source(session);
}

static int start_program(struct session *session)
{
    const struct sb_record_options *options = session->options;
    struct sb_program *program = &session->program;
    struct sb_recorder *recorder = &session->recorder;
    bool has_timers =
        !options->kernel && (options->clock == SB_CLOCK_TIMER || sb_kernel_timers_are_safe());
    bool uses_agent = has_timers || options->heap || options->locks;
    enum sb_obstacle obstacle = sb_program_obstacle(program->kind)
                                    ?: uses_agent || options->kernel ? SB_OBSTACLE_NONE
                                                                     : SB_OBSTACLE_KERNEL;
    int result = uses_agent ? sb_agent_source_add(recorder, session->outside,
                                                  has_timers ? options->clock : SB_CLOCK_NONE,
                                                  &session->agent)
                            : 0;

    if (result == 0 && options->heap)
        result = sb_agent_source_sample_heap(session->agent, options->heap_interval_bytes)
                     ?: sb_heap_watch_add(recorder, sb_fleet_rotates(&options->fleet),
                                          options->heap_interval_bytes);
    if (result == 0 && options->locks)
        result = sb_agent_source_sample_locks(session->agent) ?: sb_lock_watch_add(recorder);
    if (result == 0)
        result = sb_supervisor_add(&session->supervisor, recorder, program, options->wait_for_all)
                     ?: add_wall_source(session)
                     ?: sb_unannounced_search_add(recorder, session->outside)
                     ?: sb_program_fork(program, uses_agent ? sb_agent_source_preload(session->agent) : NULL);
    if (result != 0)
        return result;
    recorder->family.command_pid = program->pid;
    if ((obstacle || options->kernel) &&
        sb_attach_source_take(session->outside, program->pid, obstacle) < 0 && uses_agent)
        sb_explain_unentered(program);
    return sb_program_release(program);
}

static int add_rotation(struct session *session, uint64_t delay_ns)
{
    const struct sb_record_options *options = session->options;
    int result = sb_delivery_create(&options->fleet, options->output.title,
                                    options->outputs.count > 0, options->quiet, &session->delivery);

    return result ? result
                  : sb_rotation_add(&session->rotation, &session->recorder, &options->fleet,
                                    session->naming, session->delivery, delay_ns);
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

static int start(struct session *session)
{
    const struct sb_record_options *options = session->options;
    bool launches = options->pids.count == 0;
    uint64_t delay_ns = launches ? options->delay_ns : 0;
    const struct sb_attach_options outside = {
        .way = options->via, .beside_agent = launches, .quiet = options->quiet, options->kernel
    };
    int result =
        launches ? sb_program_init(&session->program, options->command) : wait_to_join(options);

    if (result != 0)
        return result;
    fill_standard_descriptors();
    raise_descriptor_limit();
    sb_supervisor_prepare();
    result = sb_recorder_init(&session->recorder, options->kind, SB_NS_PER_S / options->hz);
    if (result != 0)
        return result;
    session->recorder.recording->keeps_commands =
        options->commands == SB_COMMANDS_KEPT ||
        (options->commands == SB_COMMANDS_IF_ONE_OFF && !sb_fleet_delivers(&options->fleet));
    result = sb_naming_create(&session->recorder, &options->names, &session->naming);
    if (result == 0 && launches)
        sb_naming_prepare(session->naming);
    if (result == 0 && !options->quiet)
        result = sb_status_line_add(session->recorder.recording);
    if (result == 0 && sb_fleet_rotates(&options->fleet))
        result = add_rotation(session, delay_ns);
    else if (result == 0 && delay_ns)
        result = sb_span_delay(&session->recorder, delay_ns);
    session->delay_end_ns = sb_now_ns() + delay_ns;
    if (result == 0)
        result = sb_attach_source_add(&session->recorder, &outside, &session->outside);
    if (result == 0)
        result = launches ? start_program(session) : join_processes(session);
    if (result == 0 && options->duration_ns)
        check(session,
              sb_span_limit(&session->recorder,
                            SB_MAX(session->delay_end_ns, sb_now_ns()) + options->duration_ns));
    return result;
}

/* Each output makes tables as long as the profile, which should not each cost fresh pages. */
static void keep_freed_memory(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
}

static void write_outputs(struct session *session, struct sb_profile *profile)
{
    const struct sb_record_options *options = session->options;
    const char *written[options->outputs.count + 1];
    struct sb_profile *folded = NULL;
    size_t written_count = 0;

    keep_freed_memory();
    for (size_t i = 0; i < options->outputs.count; i++)
        if (check(session, sb_output_write(options->outputs.items[i], profile, &options->output)))
            written[written_count++] = options->outputs.items[i];
    if (options->quiet)
        return;
    if (!options->output.shows_interpreter)
        check(session, sb_fold_interpreter(profile, &folded));
    sb_summary_print(folded ?: profile, written, written_count);
    sb_profile_destroy(folded);
}

static void note_unread_python(struct sb_recording *recording, const struct sb_profile *profile)
{
    enum { LEAST_SAMPLES = 20 }; /* a few may all have met half-built frames */

    for (size_t i = 0; i < recording->notes.count; i++)
        if (strstr(recording->notes.items[i], "Python"))
            return;
    if (profile->samples.count >= LEAST_SAMPLES && !sb_profile_has_python(profile) &&
        sb_profile_find_string(profile, "_PyEval_EvalFrameDefault"))
        sb_recording_note(recording,
                          "Python has native frames only; its own take the agent or --via ptrace, "
                          "and a program that has the interpreter linked in needs -rdynamic");
}

/* Takes over the builder of the last window, which may be NULL. */
static void deliver(struct session *session, struct sb_builder *builder)
{
    struct sb_profile *profile = builder ? sb_builder_profile(builder) : NULL;

    /* Samples without names are still worth having. */
    if (profile) {
        check(session, sb_naming_finish(session->naming, profile, SB_WAIT_FOR_ALL));
        note_unread_python(session->recorder.recording, profile);
    }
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
    struct sb_recording *recording = session->recorder.recording;
    struct sb_builder *builder = NULL;
    struct sb_left_behind left_behind = { 0 };

    check(session, sb_recorder_close_window(&session->recorder, &builder));
    bool agent_is_missing = session->agent && sb_program_is_enterable(session->program.kind) &&
                            !sb_agent_source_is_used(session->agent);
    uint64_t refused_count = sb_attach_source_count_refused(session->outside);

    if (sb_now_ns() < session->delay_end_ns)
        sb_recording_note(recording,
                          "the command ended before --delay was over, so nothing was recorded");
    if (session->supervisor.program && session->supervisor.is_done)
        sb_supervisor_find_left_behind(&session->recorder.family, &left_behind);
    sb_recording_remove_tasks(recording);
    deliver(session, builder);
    if (agent_is_missing)
        sb_explain_unentered(&session->program);
    else if (sb_program_is_enterable(session->program.kind))
        sb_explain_unentered_children(refused_count);
    for (size_t i = 0; i < recording->notes.count; i++)
        sb_complain("%s", recording->notes.items[i]);
    sb_explain_left_behind(&left_behind);
}

int sb_record(const struct sb_record_options *options)
{
    struct session session = { .options = options };
    bool has_run = false;

    if (check(&session, start(&session))) {
        if (session.delivery)
            check(&session, sb_delivery_start(session.delivery));
        check(&session, sb_recorder_run(&session.recorder));
        finish(&session);
        has_run = true;
    }
    sb_delivery_destroy(session.delivery);
    sb_naming_destroy(session.naming);
    if (has_run)
        sb_supervisor_wait(&session.supervisor);
    sb_recorder_deinit(&session.recorder);
    sb_supervisor_deinit(&session.supervisor);
    sb_program_share_fate(&session.program);
    return session.failed && session.program.exit_status == 0 ? EXIT_FAILURE
                                                              : session.program.exit_status;
}
