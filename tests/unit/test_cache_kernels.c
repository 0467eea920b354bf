/* Plans and kernels as an engine caches them, in memory and on disk. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/cache/kernels.h"
#include "tests/unit/support/fake_gpu.h"
#include "tests/unit/support/rig.h"

#define CACHE_DIR "nested/cache" /* Each test runs in a directory of its own. */
#define COUNT ((size_t)1000)

static struct rig rig;

struct lookup {
    struct sample sample;
    const struct plan *plan;
    struct outcome outcome;
    struct task *task;
};

static void start_engine(void)
{
    rig_open(&rig, true, (struct engine_options){.cache_dir = CACHE_DIR});
}

static void restart_engine(void)
{
    rig_close(&rig);
    assert_int_equal(fake_gpu.modules, 0);
    start_engine();
}

static void lookup_start(struct lookup *lookup, const char *text, double n)
{
    lookup->plan = NULL;
    lookup->task = lane_plan(rig.lane, sample_program(&lookup->sample, text, COUNT, n),
                             &lookup->plan, rig_expect(&lookup->outcome, 0));
}

static fw_status lookup_end(struct lookup *lookup)
{
    const fw_status status = rig_await(&rig, &lookup->outcome);
    lane_release_plan(rig.lane, lookup->plan);
    return status;
}

static fw_status look_up(const char *text, double n)
{
    struct lookup lookup;
    lookup_start(&lookup, text, n);
    return lookup_end(&lookup);
}

static void assert_counts(uint64_t plans, uint64_t compiled, uint64_t from_disk)
{
    const struct engine_counters counters = engine_counters(rig.engine);
    assert_int_equal(counters.plans_built, plans);
    assert_int_equal(counters.kernels_compiled, compiled);
    assert_int_equal(counters.kernels_read_from_disk, from_disk);
}

static void a_hit_completes_in_the_next_poll(void **state)
{
    (void)state;
    struct lookup again;
    look_up("x + n", 1.5);
    lookup_start(&again, "x + n", 1.5);
    assert_false(again.outcome.done);
    lane_poll(rig.lane);
    assert_true(again.outcome.done);
    assert_int_equal(lookup_end(&again), FW_OK);
    assert_counts(1, 1, 0);
}

static void equal_misses_share_a_plan_and_new_numbers_a_kernel(void **state)
{
    (void)state;
    struct lookup lookups[6];
    fake_gpu.hold_compiles = true;
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        lookup_start(&lookups[i], "x + n", 1.5 + (double)(i % 3));
    await_count(&fake_gpu.compiles_begun, 1);
    fake_gpu.hold_compiles = false;
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        assert_int_equal(lookup_end(&lookups[i]), FW_OK);
    assert_counts(3, 1, 0);
}

static void cached_kernels_do_not_queue_behind_compiles(void **state)
{
    (void)state;
    look_up("x + n", 1.5);
    restart_engine();

    char text[4 * WORKERS_MAX + 8] = "x";
    char texts[WORKERS_MAX + 1][sizeof text];
    struct lookup slow[COUNT_OF(texts)];
    fake_gpu.hold_compiles = true;
    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        memcpy(strchr(text, '\0'), " * x", sizeof " * x");
        lookup_start(&slow[i], memcpy(texts[i], text, sizeof text), 0);
    }
    await_count(&fake_gpu.compiles_begun, 2);
    assert_int_equal(look_up("x + n", 1.5), FW_OK);
    assert_int_equal(look_up("x + n", 2.5), FW_OK);

    fake_gpu.hold_compiles = false;
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        assert_int_equal(lookup_end(&slow[i]), FW_OK);
}

static void cancelling_the_first_request_leaves_the_build_to_others(void **state)
{
    (void)state;
    struct lookup first;
    struct lookup second;
    for (int when = 0; when < 2; when++) {
        const char *text = when == 0 ? "x + n" : "x * x";
        fake_gpu.hold_compiles = true;
        lookup_start(&first, text, 1.5);
        lookup_start(&second, text, 1.5);
        if (when == 1)
            await_count(&fake_gpu.compiles_begun, 2);
        task_cancel(first.task);
        assert_int_equal(lookup_end(&first), FW_CANCELLED);
        first.sample = (struct sample){0};
        fake_gpu.hold_compiles = false;
        assert_int_equal(lookup_end(&second), FW_OK);
    }
    assert_counts(2, 2, 0);
}

static void an_engine_closes_with_abandoned_builds_under_way(void **state)
{
    (void)state;
    for (int i = 0; i < 20; i++) {
        struct lookup lookup;
        lookup_start(&lookup, "x + n", 1.5);
        task_cancel(lookup.task);
        lookup_end(&lookup);
        restart_engine();
    }
}

static void failures_are_not_cached(void **state)
{
    (void)state;
    assert_int_not_equal(look_up("x + missing", 0), FW_OK);
    fake_gpu.compile_status = FW_INTERNAL;
    assert_int_equal(look_up("x + n", 1.5), FW_INTERNAL);
    fake_gpu.compile_status = FW_OK;
    assert_int_equal(look_up("x + n", 1.5), FW_OK);
    assert_counts(2, 1, 0);
}

static void a_restarted_engine_compiles_nothing(void **state)
{
    (void)state;
    look_up("x + n", 1.5);
    restart_engine();
    assert_int_equal(look_up("x + n", 2.5), FW_OK);
    assert_counts(1, 0, 1);

    struct stat status;
    assert_int_equal(stat(CACHE_DIR, &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, S_IRWXU);
}

static const char *the_only_file(void)
{
    static char path[PATH_MAX];
    glob_t files;
    assert_int_equal(glob(CACHE_DIR "/*", 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    snprintf(path, sizeof path, "%s", files.gl_pathv[0]);
    globfree(&files);
    return path;
}

static void damage_the_only_file(int how)
{
    const int file = open(the_only_file(), O_WRONLY);
    const off_t size = lseek(file, 0, SEEK_END);
    const off_t sizes[] = {0, size - 1, size + 1, GIB};
    if (how < (int)COUNT_OF(sizes))
        assert_int_equal(ftruncate(file, sizes[how]), 0);
    else
        assert_int_equal(pwrite(file, "\1", 1, 3), 1);
    close(file);
}

static void a_damaged_file_is_a_miss_and_is_replaced(void **state)
{
    (void)state;
    look_up("x + n", 1.5);
    for (int how = 0; how < 5; how++) {
        damage_the_only_file(how);
        restart_engine();
        assert_int_equal(look_up("x + n", 1.5), FW_OK);
        assert_counts(1, 1, 0);
    }
    restart_engine();
    look_up("x + n", 1.5);
    assert_counts(1, 0, 1);
}

static void what_is_not_a_file_is_a_miss(void **state)
{
    (void)state;
    look_up("x + n", 1.5);
    for (int kind = 0; kind < 3; kind++) {
        const char *path = the_only_file();
        assert_int_equal(rename(path, "sound"), 0);
        assert_int_equal(kind == 0   ? mkfifo(path, S_IRWXU)
                         : kind == 1 ? symlink("../../sound", path)
                                     : mkdir(path, S_IRWXU),
                         0);
        restart_engine();
        assert_int_equal(look_up("x + n", 1.5), FW_OK);
        assert_counts(1, 1, 0);
    }
    assert_int_equal(rmdir(the_only_file()), 0);
}

static void a_read_only_directory_is_still_read(void **state)
{
    (void)state;
    const uid_t user = geteuid();
    const uid_t reader = user == 0 ? 1 : user; /* No mode keeps root from writing. */
    look_up("x + n", 1.5);
    restart_engine();
    assert_int_equal(chmod(the_only_file(), 0444), 0);
    assert_int_equal(chmod(CACHE_DIR, 0555), 0);
    if (seteuid(reader) != 0)
        skip();
    const fw_status old_status = look_up("x + n", 1.5);
    const fw_status new_status = look_up("x * x", 1.5);
    assert_int_equal(seteuid(user), 0);
    assert_int_equal(chmod(CACHE_DIR, S_IRWXU), 0);

    assert_int_equal(old_status, FW_OK);
    assert_int_equal(new_status, FW_OK);
    assert_counts(2, 1, 1);
    assert_int_equal(remove(the_only_file()), 0);
}

static void a_file_that_does_not_load_is_compiled_again(void **state)
{
    (void)state;
    look_up("x + n", 1.5);
    restart_engine();
    fake_gpu.loads_to_fail = 1;
    assert_int_equal(look_up("x + n", 1.5), FW_OK);
    assert_counts(1, 1, 0);
}

static void a_missing_or_unsafe_directory_fails_nothing(void **state)
{
    (void)state;
    assert_null(engine_info(rig.engine)->cache_notice);
    assert_int_equal(rmdir(CACHE_DIR), 0);
    assert_int_equal(look_up("x + n", 1.5), FW_OK);

    restart_engine();
    look_up("x + n", 1.5);
    assert_int_equal(chmod(CACHE_DIR, S_IRWXU | S_IWGRP), 0);
    restart_engine();
    assert_string_equal(engine_info(rig.engine)->cache_notice,
                        "cannot keep kernels in '" CACHE_DIR "': other users can write to it");
    assert_int_equal(look_up("x + n", 1.5), FW_OK);
    assert_counts(1, 1, 0);
}

static void a_write_with_no_room_fails_nothing_and_leaves_nothing(void **state)
{
    (void)state;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    for (rlim_t room = 0; room < 2; room++) {
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, before.rlim_max}), 0);
        const fw_status status = look_up(room == 0 ? "x + n" : "x * x", 1.5);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
        assert_int_equal(status, FW_OK);
    }
    assert_int_equal(rmdir(CACHE_DIR), 0);
}

static void expect_success(struct cache_waiter *waiter, const fw_error *error)
{
    (void)waiter;
    assert_null(error);
}

/* Builds it on this thread, as a builder would on its own. */
static void use_kernel(struct kernel_cache *kernels, const char *source)
{
    struct cache_waiter waiter = {.notify = expect_success};
    struct cache_account account = {0};
    struct kernel_key key;
    struct buffer binary = {0};
    fw_error error;
    assert_int_equal(kernel_cache_key(kernels, source, &key, &error), FW_OK);
    assert_false(disk_cache_read(kernels->disk, key.bytes, &binary));
    assert_int_equal(
        cache_acquire(&kernels->cache, (struct span){(char *)key.bytes, sizeof key}, &waiter),
        CACHE_MISS);
    kernel_cache_compile(waiter.entry, source, &account);
    assert_string_equal((const char *)kernel_cache_module(waiter.entry), source);
    cache_release(waiter.entry);
}

static void evicted_kernels_unload_and_another_compiler_starts_afresh(void **state)
{
    (void)state;
    struct disk_cache disk;
    fw_error error;
    assert_int_equal(disk_cache_open(&disk, "own", MIB, &error), FW_OK);
    for (int version = 0; version < 2; version++) {
        struct kernel_cache kernels;
        fake_gpu.backend.compiler_identity = version == 0 ? "old" : "new";
        assert_int_equal(kernel_cache_open(&kernels, &fake_gpu.backend, &disk,
                                           (struct cache_limits){1, MIB}, &error),
                         FW_OK);
        use_kernel(&kernels, "first");
        use_kernel(&kernels, "second");
        use_kernel(&kernels, "third");
        workers_stop(&kernels.unloader);
        assert_int_equal(fake_gpu.blocking_calls, 3); /* The loads, and none of the unloads. */
        assert_int_equal(kernels.compiled, 3);
        assert_int_equal(fake_gpu.modules, 1);
        kernel_cache_close(&kernels);
        fake_gpu.blocking_calls = 0;
    }
    disk_cache_close(&disk);
}

static bool is_on_disk(struct disk_cache *disk, unsigned char number)
{
    struct buffer binary = {0};
    const bool found = disk_cache_read(disk, (unsigned char[DISK_KEY_BYTES]){number}, &binary);
    buffer_free(&binary);
    return found;
}

static void a_full_disk_cache_drops_old_files_and_only_its_own(void **state)
{
    (void)state;
    static const char binary[1000];
    static const struct timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
    struct disk_cache disk;
    fw_error error;
    assert_int_equal(disk_cache_open(&disk, "own", 32 * DISK_BLOCK_BYTES, &error), FW_OK);
    close(creat("own/notes", S_IRWXU));
    for (unsigned char i = 0; i < 40; i++) {
        if (i == 20) {
            glob_t files;
            assert_int_equal(glob("own/*", 0, NULL, &files), 0);
            for (size_t f = 0; f < files.gl_pathc; f++)
                utimensat(AT_FDCWD, files.gl_pathv[f], long_ago, 0);
            globfree(&files);
            assert_true(is_on_disk(&disk, 0));
        }
        disk_cache_write(&disk, (unsigned char[DISK_KEY_BYTES]){i},
                         (struct span){binary, sizeof binary});
        disk_cache_sweep(&disk);
    }

    int kept = 0;
    for (unsigned char i = 0; i < 40; i++) {
        kept += is_on_disk(&disk, i);
        assert_true(is_on_disk(&disk, i) || (i > 0 && i < 20));
    }
    assert_int_equal(kept, 30);
    assert_int_equal(access("own/notes", F_OK), 0);
    disk_cache_close(&disk);
}

static size_t space_in(const char *pattern)
{
    glob_t files;
    size_t total_bytes = 0;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat status;
        assert_int_equal(stat(files.gl_pathv[i], &status), 0);
        total_bytes += ROUND_UP((size_t)status.st_size, DISK_BLOCK_BYTES);
    }
    globfree(&files);
    return total_bytes;
}

static void the_disk_cache_never_takes_more_than_its_limit(void **state)
{
    (void)state;
    static const char binary[MIB / 2];
    const size_t sizes[] = {1, 9000, 15000, sizeof binary, 100, 16000};
    struct disk_cache disk;
    fw_error error;
    assert_int_equal(disk_cache_open(&disk, "own", sizeof binary, &error), FW_OK);
    for (unsigned char i = 0; i < 200; i++) {
        disk_cache_write(&disk, (unsigned char[DISK_KEY_BYTES]){i},
                         (struct span){binary, sizes[i % COUNT_OF(sizes)]});
        assert_true(space_in("own/*") <= sizeof binary);
        disk_cache_sweep(&disk);
    }
    assert_true(space_in("own/*") > sizeof binary / 8 * 7);
    disk_cache_close(&disk);
}

static char directory[PATH_MAX];

static int set_up(void **state)
{
    (void)state;
    snprintf(directory, sizeof directory, "%s/fusewire-XXXXXX", P_tmpdir);
    if (!mkdtemp(directory) || chdir(directory) != 0)
        return -1;
    start_engine();
    return 0;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    rig_close(&rig);
    return nftw(directory, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hit_completes_in_the_next_poll),
        TEST(equal_misses_share_a_plan_and_new_numbers_a_kernel),
        TEST(cached_kernels_do_not_queue_behind_compiles),
        TEST(cancelling_the_first_request_leaves_the_build_to_others),
        TEST(an_engine_closes_with_abandoned_builds_under_way),
        TEST(failures_are_not_cached),
        TEST(a_restarted_engine_compiles_nothing),
        TEST(a_damaged_file_is_a_miss_and_is_replaced),
        TEST(what_is_not_a_file_is_a_miss),
        TEST(a_read_only_directory_is_still_read),
        TEST(a_file_that_does_not_load_is_compiled_again),
        TEST(a_missing_or_unsafe_directory_fails_nothing),
        TEST(a_write_with_no_room_fails_nothing_and_leaves_nothing),
        TEST(evicted_kernels_unload_and_another_compiler_starts_afresh),
        TEST(the_disk_cache_never_takes_more_than_its_limit),
        TEST(a_full_disk_cache_drops_old_files_and_only_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
