/* Reading and writing .npy files. tests/e2e/test_command.py checks both against NumPy. */
#include <dirent.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "client/command/files/npy.h"
#include "client/command/files/npy_header.h"
#include "client/command/files/output_file.h"

#define PATH "array.npy"
#define DICT(descr, order, shape) \
    "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }"
#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

static char directory[] = "/tmp/fusewire-npy-XXXXXX";
static fw_error error;
static struct array array;

static int enter_directory(void **state)
{
    (void)state;
    return !mkdtemp(directory) || chdir(directory) != 0;
}

static int leave_directory(void **state)
{
    (void)state;
    array_free(&array);
    unlink(PATH);
    return rmdir(directory);
}

static struct buffer npy_bytes(char version, const char *dict, struct span data)
{
    struct buffer bytes = {0};
    const uint32_t size = (uint32_t)strlen(dict);
    buffer_append(&bytes, NPY_MAGIC, NPY_MAGIC_BYTES);
    buffer_append(&bytes, (char[]){version, 0}, 2);
    buffer_append(&bytes, &size, version == 1 ? 2 : 4);
    buffer_append(&bytes, dict, size);
    buffer_append(&bytes, data.bytes, data.size);
    return bytes;
}

static fw_status read_path(const char *path)
{
    array_free(&array);
    return npy_read(path, true, &array, &error);
}

static fw_status read_as_file(struct span bytes)
{
    FILE *file = fopen(PATH, "wb");
    assert_int_equal(fwrite(bytes.bytes, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
    return read_path(PATH);
}

static fw_status read_as_pipe(struct span bytes)
{
    int ends[2];
    char path[32];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bytes.bytes, bytes.size), bytes.size);
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    const fw_status status = read_path(path);
    close(ends[0]);
    return status;
}

static fw_status read_npy(char version, const char *dict, struct span data)
{
    struct buffer bytes = npy_bytes(version, dict, data);
    const fw_status status = read_as_file((struct span){bytes.bytes, bytes.size});
    buffer_free(&bytes);
    return status;
}

static void assert_array(fw_dtype dtype, const char *shape, struct span data)
{
    const struct shape found = array_shape(&array.tensor);
    assert_int_equal(array.tensor.dtype, dtype);
    assert_string_equal(shape_print(&found).text, shape);
    assert_int_equal(fw_tensor_bytes(&array.tensor), data.size);
    assert_memory_equal(array.tensor.data, data.bytes, data.size);
}

static void assert_refused(fw_status status, const char *words)
{
    assert_int_not_equal(status, FW_OK);
    assert_null(array.mapping);
    if (!strstr(error.message, words))
        fail_msg("\"%s\" lacks \"%s\"", error.message, words);
}

static void every_version_and_old_spellings_are_read(void **state)
{
    (void)state;
    for (char version = 1; version <= 3; version++) {
        assert_int_equal(read_npy(version, DICT("'<i2'", "False", "(2,)"), BYTES("abcd")), FW_OK);
        assert_array(FW_INT16, "(2,)", BYTES("abcd"));
    }
    const char *old = "{u\"shape\":(1L,2L),\"fortran_order\":False,\"descr\":\"u1\"} \n";
    assert_int_equal(read_npy(1, old, BYTES("ab")), FW_OK);
    assert_array(FW_UINT8, "(1, 2)", BYTES("ab"));
}

static void scalars_and_empty_arrays_are_read(void **state)
{
    (void)state;
    assert_int_equal(read_npy(1, DICT("'<f2'", "True", "()"), BYTES("ab")), FW_OK);
    assert_array(FW_FLOAT16, "()", BYTES("ab"));
    assert_int_equal(read_npy(1, DICT("'>f8'", "True", "(3, 0)"), BYTES("")), FW_OK);
    assert_array(FW_FLOAT64, "(3, 0)", BYTES(""));
}

static void big_endian_data_is_swapped_and_the_file_left_alone(void **state)
{
    (void)state;
    assert_int_equal(read_npy(1, DICT("'>u4'", "False", "(2,)"), BYTES("abcdefgh")), FW_OK);
    assert_array(FW_UINT32, "(2,)", BYTES("dcbahgfe"));
    assert_int_equal(read_path(PATH), FW_OK);
    assert_array(FW_UINT32, "(2,)", BYTES("dcbahgfe"));
}

static void fortran_order_becomes_c_order(void **state)
{
    (void)state;
    static uint32_t fortran[35][3][2][33];
    static uint32_t c[33][2][3][35];
    for (uint32_t n = 0; n < sizeof c / sizeof(uint32_t); n++) {
        const uint32_t i = n % 33;
        const uint32_t j = n / 33 % 2;
        const uint32_t k = n / 66 % 3;
        c[i][j][k][n / 198] = fortran[n / 198][k][j][i] = n;
    }
    assert_int_equal(read_npy(1, DICT("'<u4'", "True", "(1, 33, 2, 3, 35)"),
                              (struct span){(char *)fortran, sizeof fortran}),
                     FW_OK);
    assert_array(FW_UINT32, "(1, 33, 2, 3, 35)", (struct span){(char *)c, sizeof c});
}

static void a_file_or_pipe_cut_at_any_byte_is_refused(void **state)
{
    (void)state;
    struct buffer whole = npy_bytes(2, DICT("'<i2'", "False", "(2,)"), BYTES("abcd"));
    for (size_t size = 0; size < whole.size; size++) {
        const char *words = size < NPY_MAGIC_BYTES ? "cannot read" : "truncated";
        assert_refused(read_as_file((struct span){whole.bytes, size}), words);
        assert_refused(read_as_pipe((struct span){whole.bytes, size}), words);
    }
    assert_int_equal(read_as_pipe((struct span){whole.bytes, whole.size}), FW_OK);
    assert_array(FW_INT16, "(2,)", BYTES("abcd"));
    buffer_free(&whole);
}

static void other_contents_are_refused_with_the_reason(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {DICT("'|O'", "False", "(1,)"), "pickled"},
        {DICT("[('a', '<i8')]", "False", "(1,)"), "structured"},
        {DICT("'<c8'", "False", "(1,)"), "complex"},
        {DICT("'<U3'", "False", "(1,)"), "strings"},
        {DICT("'<f16'", "False", "(1,)"), "'<f16'"},
        {DICT("''", "False", "(1,)"), "unknown type"},
        {DICT("'<f4'", "0", "(1,)"), "malformed at '0"},
        {DICT("'<f4'", "False", "(-1,)"), "negative"},
        {DICT("'<f4'", "False", "(99999999999999999999,)"), "malformed"},
        {DICT("'<f4'", "False", "(4294967296, 4294967296)"), "elements"},
        {DICT("'<f4'", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), "16 axes"},
        {"{'descr': '<f4', 'shape': ()}", "no 'fortran_order'"},
        {"{'descr", "malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(read_npy(1, cases[i][0], BYTES("12345678")), cases[i][1]);
    assert_refused(read_npy(4, "", BYTES("")), "version is 4.0");
    assert_refused(read_as_file(BYTES(NPY_MAGIC "\2\0\xff\xff\xff\xff")), "4294967295 bytes");
    assert_refused(read_as_file(BYTES("PK\3\4 and so on")), ".npz");
    assert_refused(read_as_file(BYTES("1,2,3\n4,5,6\n")), "not a .npy file");
    assert_refused(read_path("."), "directory");
    assert_refused(read_path("absent"), "'absent': No such file");
}

static void stage(struct output_file *file, const fw_tensor *tensor)
{
    assert_int_equal(output_file_open(file, PATH, &error), FW_OK);
    assert_int_equal(output_file_close(file, npy_write(file->stream, tensor), &error), FW_OK);
}

static void save(const fw_tensor *tensor)
{
    struct output_file file;
    stage(&file, tensor);
    assert_int_equal(output_file_commit_all(&error), FW_OK);
    output_file_free(&file);
    assert_int_equal(read_path(PATH), FW_OK);
}

static void what_is_written_reads_back_aligned(void **state)
{
    (void)state;
    static const uint64_t data[] = {0x0100010001000100, 1};
    for (fw_dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (dtype == FW_BFLOAT16)
            continue;
        save(&(fw_tensor){dtype, 2, {2, 1}, data});
        assert_array(dtype, "(2, 1)", (struct span){(const char *)data, 2 * fw_dtype_size(dtype)});
        assert_int_equal((uintptr_t)array.tensor.data % 64, 0);
    }
}

static void bfloat16_is_saved_as_float32(void **state)
{
    (void)state;
    save(&(fw_tensor){FW_BFLOAT16, 1, {2}, (uint16_t[]){0x3fc0, 0xc000}});
    assert_array(FW_FLOAT32, "(2,)", (struct span){(char *)(float[]){1.5F, -2}, 8});
}

static void an_uncommitted_output_leaves_the_old_file_and_nothing_else(void **state)
{
    (void)state;
    save(&(fw_tensor){FW_UINT8, 1, {3}, "old"});
    struct output_file file;
    stage(&file, &(fw_tensor){FW_UINT8, 1, {3}, "new"});
    output_file_free(&file);
    assert_int_equal(read_path(PATH), FW_OK);
    assert_array(FW_UINT8, "(3,)", BYTES("old"));

    size_t entries = 0;
    DIR *listing = opendir(".");
    while (listing && readdir(listing))
        entries++;
    assert_true(listing && closedir(listing) == 0);
    assert_int_equal(entries, 3); /* With . and .. */
}

static void a_replaced_file_keeps_its_mode(void **state)
{
    (void)state;
    struct stat about;
    save(&(fw_tensor){FW_UINT8, 0, {0}, "a"});
    assert_int_equal(chmod(PATH, 0640), 0);
    save(&(fw_tensor){FW_UINT8, 0, {0}, "b"});
    assert_int_equal(stat(PATH, &about), 0);
    assert_int_equal(about.st_mode & ACCESSPERMS, 0640);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_and_old_spellings_are_read),
        cmocka_unit_test(scalars_and_empty_arrays_are_read),
        cmocka_unit_test(big_endian_data_is_swapped_and_the_file_left_alone),
        cmocka_unit_test(fortran_order_becomes_c_order),
        cmocka_unit_test(a_file_or_pipe_cut_at_any_byte_is_refused),
        cmocka_unit_test(other_contents_are_refused_with_the_reason),
        cmocka_unit_test(what_is_written_reads_back_aligned),
        cmocka_unit_test(bfloat16_is_saved_as_float32),
        cmocka_unit_test(an_uncommitted_output_leaves_the_old_file_and_nothing_else),
        cmocka_unit_test(a_replaced_file_keeps_its_mode),
    };
    return cmocka_run_group_tests_name("command_npy", tests, enter_directory, leave_directory);
}
