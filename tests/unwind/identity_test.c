/* A module has the contents that were loaded, or none, whatever happens to its file. */
#include "../capture/check.h"
#include "modules/module.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct variant {
    bool has_build_id, maps_files;
};

static const struct variant *variant;
static struct sb_module_cache *cache;
static struct sb_address_space *space;
static char path[PATH_MAX];
static void *plugin;
static uint64_t function; /* the runtime address of plugin_a(), and then its file address */

static void write_plugin(char letter, int descriptor)
{
    static char bytes[1 << 18];
    char source[PATH_MAX];

    snprintf(source, sizeof source, PLUGIN_FOLDER "/libunwind_plugin_%c_%s.so", letter,
             variant->has_build_id ? "sha1" : "none");

    int input = open(source, O_RDONLY);
    ssize_t size = read(input, bytes, sizeof bytes);

    assert_in_range(size, 1, sizeof bytes - 1);
    assert_int_equal(write(descriptor, bytes, (size_t)size), size);
    close(input);
}

/* Its time is made to differ, as it would if the test were slower than the file system's clock. */
static void write_plugin_file(char letter)
{
    const struct timespec times[2] = { { letter, 0 }, { letter, 0 } };
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);

    write_plugin(letter, descriptor);
    futimens(descriptor, times);
    close(descriptor);
}

static void load(const char *file)
{
    plugin = dlopen(file, RTLD_NOW);
    assert_non_null(plugin);
    function = (uintptr_t)dlsym(plugin, "plugin_a");
}

static void unload(void)
{
    if (plugin)
        dlclose(plugin);
    plugin = NULL;
}

static int set_up(void **state)
{
    variant = *state;
    strcpy(path, "/tmp/stackbeat-plugin-XXXXXX");
    close(mkstemp(path));
    write_plugin_file('a');
    load(path);
    if (sb_module_cache_create(&cache) != 0)
        return 1;
    if (variant->maps_files)
        sb_module_cache_map_files(cache);
    return sb_address_space_create(cache, &space);
}

static int tear_down(void **state)
{
    (void)state;
    unload();
    unlink(path);
    sb_address_space_destroy(space);
    sb_module_cache_destroy(cache);
    return 0;
}

static struct sb_module *find_module(void)
{
    assert_int_equal(sb_address_space_replace_from_proc(space, 0), 0);

    const struct sb_mapping *mapping = sb_address_space_find(space, function);

    assert_non_null(mapping);
    function -= mapping->load_bias;
    return mapping->module;
}

static bool has_function(struct sb_module *module)
{
    uint64_t start, limit;

    return sb_module_function_bounds(module, function, &start, &limit) && start == function;
}

static bool exports(struct sb_module *module, const char *name)
{
    struct sb_module_elf contents;
    bool found = false;
    GElf_Shdr header;
    GElf_Sym symbol;

    if (sb_module_elf_init(module, &contents) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(contents.elf, section));)
        for (int i = 0; gelf_getshdr(section, &header)->sh_type == SHT_DYNSYM &&
                        gelf_getsym(elf_getdata(section, NULL), i, &symbol);
             i++)
            found |= strcmp(elf_strptr(contents.elf, header.sh_link, symbol.st_name), name) == 0;
    sb_module_elf_deinit(&contents);
    return found;
}

static void assert_is_plugin_a(struct sb_module *module)
{
    assert_true(has_function(module));
    assert_true(exports(module, "plugin_a"));
    assert_false(sb_module_changed(module));
}

static void test_replaced_after_it_was_opened(void **state)
{
    struct sb_module *module = find_module();

    (void)state;
    unload();
    unlink(path);
    write_plugin_file('b');
    assert_is_plugin_a(module);
}

/* The contents come from memory. */
static void test_replaced_before_it_was_opened(void **state)
{
    (void)state;
    unlink(path);
    write_plugin_file('b');

    struct sb_module *module = find_module();

    assert_string_equal(sb_module_identity(module)->path, path);
    assert_is_plugin_a(module);
}

static void test_loaded_from_a_memfd(void **state)
{
    char name[64];
    int descriptor = memfd_create("plugin", 0);

    (void)state;
    unload();
    write_plugin('a', descriptor);
    snprintf(name, sizeof name, "/proc/self/fd/%d", descriptor);
    load(name);

    struct sb_module *module = find_module();

    /* The descriptor's number passes to a file on which the host holds a lock. */
    struct flock lock = { .l_type = F_WRLCK };
    int locked = open(path, O_RDWR);

    dup2(locked, descriptor);
    assert_int_equal(fcntl(descriptor, F_SETLK, &lock), 0);
    assert_is_plugin_a(module);
    assert_int_equal(fcntl(locked, F_OFD_GETLK, &lock), 0);
    assert_int_equal(lock.l_type, F_WRLCK);
    close(locked);
    close(descriptor);
}

static void test_gone_before_it_was_opened(void **state)
{
    struct sb_module_identity identity = *sb_module_identity(find_module());
    struct sb_module_cache *other;
    struct sb_module *module;

    (void)state;
    unload();
    unlink(path);
    write_plugin_file('b');
    assert_int_equal(sb_module_cache_create(&other), 0);
    assert_int_equal(sb_module_cache_get(other, &identity, 0, 0, &module), 0);
    assert_false(sb_module_has_contents(module));
    assert_false(has_function(module));
    sb_module_cache_destroy(other);
}

static void test_overwritten_in_place(void **state)
{
    struct sb_module *module = find_module();

    (void)state;
    unload();
    write_plugin_file('b');
    assert_true(sb_module_changed(module));
    assert_false(exports(module, "plugin_b"));
    load(path);
    function = (uintptr_t)dlsym(plugin, "plugin_b");
    assert_true(exports(find_module(), "plugin_b"));
}

static void test_truncated_while_out_of_reach(void **state)
{
    struct sb_module *module = find_module();
    int descriptor = open(path, O_WRONLY);

    (void)state;
    if (variant->maps_files) /* cmocka has put its own handler in place since the set-up */
        sb_module_cache_map_files(cache);
    unload();
    unlink(path);
    assert_int_equal(ftruncate(descriptor, 0), 0);
    close(descriptor);
    assert_false(has_function(module));
    assert_false(exports(module, "plugin_a"));
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void test_a_host_keeps_its_descriptors(void **state)
{
    const int count = count_descriptors();
    struct sb_module *module = find_module();
    struct rlimit usual;

    (void)state;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });

    const bool works_without_any = has_function(module);

    setrlimit(RLIMIT_NOFILE, &usual);
    assert_true(works_without_any);
    assert_is_plugin_a(module);
    if (!variant->maps_files)
        assert_int_equal(count_descriptors(), count);
}

static void test_what_is_not_elf_is_refused(void **state)
{
    struct sb_module *module;

    (void)state;
    assert_int_equal(sb_module_cache_open(cache, "/dev/zero", &module), -ENOEXEC);
    assert_int_equal(sb_module_cache_open(cache, "/proc/self/maps", &module), -ENOEXEC);
    assert_int_equal(sb_module_cache_open(cache, "/no/such/file", &module), -ENOENT);
}

static void test_closed_once_unmapped_and_opened_again(void **state)
{
    struct sb_module *module = find_module();
    const uint64_t file_address = function;
    const bool has_build_id = sb_module_identity(module)->build_id_bytes > 0;

    (void)state;
    sb_module_cache_trim(cache);
    sb_module_cache_trim(cache);
    assert_true(has_function(module));

    assert_int_equal(sb_address_space_replace(space, NULL, 0), 0);
    sb_module_keep(module, SB_NEED_CONTENTS);
    sb_module_cache_trim(cache);
    assert_true(has_function(module));
    sb_module_keep(module, SB_NEED_IDENTITY);
    sb_module_cache_trim(cache);
    assert_false(sb_module_has_contents(module));
    assert_string_equal(sb_module_identity(module)->path, path);

    struct sb_module_identity identity = *sb_module_identity(module);
    struct sb_module *again;

    assert_int_equal(sb_module_cache_get(cache, &identity, 0, 0, &again), 0);
    assert_int_equal(again == module, has_build_id);
    function = file_address;
    assert_true(has_function(again));
}

static void test_the_indexes_of_freed_modules_are_used_again(void **state)
{
    struct sb_module *module;

    (void)state;
    for (int i = 0; i < 3000; i++) {
        assert_int_equal(sb_module_cache_open(cache, path, &module), 0);
        assert_in_range(sb_module_index(module), 0, 300);
        sb_module_cache_trim(cache);
    }
}

int main(void)
{
    int failures = 0;

    /* Root could open any mapped file through /proc/PID/map_files. */
    syscall(SYS_capset, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, 0 },
            (struct __user_cap_data_struct[2]){ 0 });
    for (int i = 0; i < 4; i++) {
        struct variant each = { i & 1, i & 2 };
#define TEST(name) cmocka_unit_test_prestate_setup_teardown(name, set_up, tear_down, &each)
        const struct CMUnitTest tests[] = {
            TEST(test_replaced_after_it_was_opened),
            TEST(test_replaced_before_it_was_opened),
            TEST(test_loaded_from_a_memfd),
            TEST(test_gone_before_it_was_opened),
            TEST(test_overwritten_in_place),
            TEST(test_truncated_while_out_of_reach),
            TEST(test_a_host_keeps_its_descriptors),
            TEST(test_what_is_not_elf_is_refused),
            TEST(test_closed_once_unmapped_and_opened_again),
            TEST(test_the_indexes_of_freed_modules_are_used_again),
        };

        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures;
}
