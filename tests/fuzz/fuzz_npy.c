/* Fuzzes the .npy reader. A file and a pipe must give the same array, and so must writing that
 * array and reading it back. */
#include <sys/mman.h>
#include <unistd.h>

#include "client/command/files/npy.h"
#include "tests/fuzz/fuzzer.h"

/* What a pipe is sure to hold with no reader. */
#define PIPE_BYTES (4 * KIB)

static bool read_descriptor(int descriptor, bool with_data, struct array *array)
{
    char path[32];
    fw_error error;
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return is_accepted(npy_read(path, with_data, array, &error), &error);
}

static bool read_as_file(struct span bytes, bool with_data, struct array *array)
{
    const int file = memfd_create("npy", 0);
    REQUIRE(file >= 0 && write(file, bytes.bytes, bytes.size) == (ssize_t)bytes.size);
    const bool is_read = read_descriptor(file, with_data, array);
    close(file);
    return is_read;
}

static bool read_as_pipe(struct span bytes, struct array *array)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], bytes.bytes, bytes.size) == (ssize_t)bytes.size);
    close(ends[1]);
    const bool is_read = read_descriptor(ends[0], true, array);
    close(ends[0]);
    return is_read;
}

static void require_same_type(const fw_tensor *a, const fw_tensor *b)
{
    REQUIRE(tensor_type_equal(&(struct tensor_type){a->dtype, array_shape(a)},
                              &(struct tensor_type){b->dtype, array_shape(b)}));
}

static void require_equal(const fw_tensor *a, const fw_tensor *b)
{
    require_same_type(a, b);
    const size_t size_bytes = fw_tensor_bytes(a);
    REQUIRE(span_equal((struct span){a->data, size_bytes}, (struct span){b->data, size_bytes}));
}

static void check_round_trip(const fw_tensor *tensor)
{
    char *bytes;
    size_t size;
    FILE *file = open_memstream(&bytes, &size);
    REQUIRE(file && npy_write(file, tensor) && fclose(file) == 0);
    struct array copy;
    REQUIRE(read_as_file((struct span){bytes, size}, true, &copy));
    require_equal(tensor, &copy.tensor);
    array_free(&copy);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span bytes = {(const char *)data, MIN(size, PIPE_BYTES)};
    struct array described, mapped, piped;
    const bool is_described = read_as_file(bytes, false, &described);
    const bool is_read = read_as_file(bytes, true, &mapped);
    REQUIRE(read_as_pipe(bytes, &piped) == is_read);
    if (is_read) {
        REQUIRE(is_described);
        require_same_type(&mapped.tensor, &described.tensor);
        require_equal(&mapped.tensor, &piped.tensor);
        check_round_trip(&mapped.tensor);
    }
    array_free(&described);
    array_free(&mapped);
    array_free(&piped);
    return 0;
}
