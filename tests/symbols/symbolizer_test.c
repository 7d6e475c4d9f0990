/* The symbolizer with a real reader, which is stopped and killed under it. */
#include "base/clock.h"
#include "base/procfs.h"
#include "engine/builder.h"
#include "model/inspect.h"
#include "symbols/client/symbolizer.h"
#include "symbols/table_names.h"

#include "../capture/check.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct sb_module_cache *modules;
static struct sb_address_space *space;
static struct sb_symbolizer *symbolizer;
static struct sb_builder *builder;
static struct sb_profile *profile;

static int first_child(int pid)
{
    char children[64] = "";

    sb_procfs_read(pid, (uint32_t)pid, "children", children, sizeof children);
    return atoi(children);
}

/* Starts a profile with one location, in this function. */
static void new_profile(void)
{
    uintptr_t address = (uintptr_t)new_profile;
    const struct sb_mapping *mapping = sb_address_space_find(space, address);
    const struct sb_frame frame = { address - mapping->load_bias, mapping->module, NULL };
    const struct sb_walk walk = { &frame, 1, SB_WALK_COMPLETE };
    uint32_t stack;

    sb_builder_destroy(builder);
    assert_int_equal(sb_builder_create(SB_PROFILE_CPU, 1, 0, &builder), 0);
    assert_int_equal(sb_builder_intern_stack(builder, &walk, &stack), 0);
    profile = sb_builder_profile(builder);
}

static void finish(uint64_t patience_ns, bool expect_source)
{
    char buffer[SB_FRAME_NAME_BYTES];

    assert_int_equal(sb_symbolizer_finish(symbolizer, profile, patience_ns), 0);
    assert_string_equal(sb_profile_frame_name(profile, 1, 0, buffer), "new_profile");
    assert_int_equal(sb_location_has_source(profile, 1), expect_source);
    new_profile();
}

/* Returns the pid of the reader, which is sure to have started. */
static int start(uint64_t timeout_ns)
{
    const struct sb_symbolizer_options options = { .timeout_ns = timeout_ns };

    assert_int_equal(sb_module_cache_create(&modules), 0);
    sb_module_cache_map_files(modules);
    assert_int_equal(sb_address_space_create(modules, &space), 0);
    assert_int_equal(sb_address_space_add_from_proc(space, getpid()), 0);
    assert_int_equal(sb_symbolizer_create(&options, &symbolizer), 0);
    new_profile();
    finish(SB_WAIT_FOR_ALL, true);

    int keeper = first_child(getpid()), reader = keeper ? first_child(keeper) : 0;

    assert_true(reader > 0);
    return reader;
}

static int stop(void **state)
{
    (void)state;
    sb_symbolizer_destroy(symbolizer);
    sb_builder_destroy(builder);
    builder = NULL;
    sb_address_space_destroy(space);
    sb_module_cache_destroy(modules);
    return first_child(getpid());
}

/* `part` is NULL if there should be none. */
static void check_one_warning(const char *part)
{
    int saved = dup(STDERR_FILENO), capture = memfd_create("stderr", 0);
    char text[512] = "";

    dup2(capture, STDERR_FILENO);
    sb_symbolizer_print_warnings(symbolizer);
    dup2(saved, STDERR_FILENO);
    assert_int_equal(pread(capture, text, sizeof text - 1, 0) > 0, part != NULL);
    assert_true(!part || (strstr(text, part) && strchr(text, '\n') == strrchr(text, '\n')));
    close(capture);
    close(saved);
}

static void the_reader_is_out_of_the_recorders_way(void **state)
{
    (void)state;
    int reader = start(0);

    assert_int_not_equal(getpgid(reader), getpgid(0));
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

static void names_arrive_while_the_profile_grows(void **state)
{
    (void)state;
    start(0);
    for (int i = 0; i < 10000 && !sb_location_has_source(profile, 1); i++) {
        assert_int_equal(sb_symbolizer_advance(symbolizer, profile), 0);
        usleep(1000);
    }
    finish(0, true);
}

static void a_crash_costs_the_module_its_source_names(void **state)
{
    (void)state;
    int reader = start(0);

    kill(reader, SIGSTOP);
    assert_int_equal(sb_symbolizer_advance(symbolizer, profile), 0);
    kill(reader, SIGKILL);
    finish(SB_WAIT_FOR_ALL, false);
    finish(SB_WAIT_FOR_ALL, false);
    check_one_warning("crashed");
}

static void an_idle_reader_that_dies_is_replaced(void **state)
{
    (void)state;
    int reader = start(0);
    char state_text[256];

    kill(reader, SIGKILL);
    while (sb_procfs_read(reader, 0, "stat", state_text, sizeof state_text) == 0 &&
           !strstr(state_text, ") Z "))
        usleep(1000);
    finish(SB_WAIT_FOR_ALL, true);
    check_one_warning(NULL);
}

static void a_hang_ends_at_the_timeout(void **state)
{
    (void)state;
    kill(start(2 * SB_NS_PER_S), SIGSTOP);
    finish(SB_WAIT_FOR_ALL, false);
    check_one_warning("hung");
}

static void a_late_answer_does_not_reach_the_next_profile(void **state)
{
    (void)state;
    int reader = start(0);

    kill(reader, SIGSTOP);
    finish(20 * SB_NS_PER_MS, false);
    kill(reader, SIGCONT);
    finish(SB_WAIT_FOR_ALL, true);
    check_one_warning(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_reader_is_out_of_the_recorders_way, stop),
        cmocka_unit_test_teardown(names_arrive_while_the_profile_grows, stop),
        cmocka_unit_test_teardown(a_crash_costs_the_module_its_source_names, stop),
        cmocka_unit_test_teardown(an_idle_reader_that_dies_is_replaced, stop),
        cmocka_unit_test_teardown(a_hang_ends_at_the_timeout, stop),
        cmocka_unit_test_teardown(a_late_answer_does_not_reach_the_next_profile, stop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
