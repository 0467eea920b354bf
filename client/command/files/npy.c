#include "client/command/files/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "client/command/files/input_file.h"
#include "client/command/files/layout.h"
#include "client/command/files/npy_header.h"
#include "common/half.h"

#define MAX_HEADER_BYTES MIB
#define ZIP_MAGIC "PK"
#define PICKLE_MAGIC 0x80

static fw_status truncated(const char *part, size_t present, size_t needed, fw_error *error)
{
    return error_set(error, FW_INVALID_ARGUMENT, "it is truncated: its %s has %zu of %zu bytes",
                     part, present, needed);
}

static fw_status read_part(FILE *file, const char *part, void *bytes, size_t size, fw_error *error)
{
    const size_t present = fread(bytes, 1, size, file);
    if (ferror(file))
        return input_file_failure(error);
    return present == size ? FW_OK : truncated(part, present, size, error);
}

static fw_status read_magic(FILE *file, fw_error *error)
{
    unsigned char magic[NPY_MAGIC_BYTES] = {0};
    const size_t present = fread(magic, 1, sizeof magic, file);
    if (ferror(file))
        return input_file_failure(error);
    if (memcmp(magic, NPY_MAGIC, sizeof magic) == 0)
        return FW_OK;

    const char *reason = "it is not a .npy file; write one with numpy.save";
    if (present == 0)
        reason = "it is empty";
    else if (memcmp(magic, ZIP_MAGIC, strlen(ZIP_MAGIC)) == 0)
        reason = "it is a zip or .npz archive; unzip it to get its .npy files";
    else if (magic[0] == PICKLE_MAGIC)
        reason = "it is a pickle, not a .npy file; write one with numpy.save";
    return error_set(error, FW_INVALID_ARGUMENT, "%s", reason);
}

static fw_status read_header_size(FILE *file, uint32_t *size_bytes, fw_error *error)
{
    unsigned char version[2];
    TRY(read_part(file, "version", version, sizeof version, error));
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "its format version is %d.%d, not 1.0, 2.0 or 3.0", version[0],
                         version[1]);
    *size_bytes = 0;
    TRY(read_part(file, "header length", size_bytes, version[0] == 1 ? 2 : 4, error));
    if (*size_bytes > MAX_HEADER_BYTES)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "its header claims %" PRIu32 " bytes, and the limit is %zu", *size_bytes,
                         MAX_HEADER_BYTES);
    return FW_OK;
}

static fw_status read_header(FILE *file, struct npy_header *header, fw_error *error)
{
    uint32_t size_bytes;
    TRY(read_magic(file, error));
    TRY(read_header_size(file, &size_bytes, error));
    char *text = calloc(size_bytes + 1, 1);
    if (!text)
        return error_no_memory(error);
    fw_status status = read_part(file, "header", text, size_bytes, error);
    if (status == FW_OK)
        status = npy_header_parse(text, header, error);
    free(text);
    return status;
}

static fw_status map_data(FILE *file, size_t offset, struct array *array, fw_error *error)
{
    const size_t size_bytes = fw_tensor_bytes(&array->tensor);
    char *mapping = mmap(NULL, offset + size_bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (mapping == MAP_FAILED)
        return input_file_failure(error);
    array->mapping = mapping;
    array->mapping_bytes = offset + size_bytes;
    array->tensor.data = mapping + offset;
    /* Standard input may hold another array after this one. */
    return fseeko(file, (off_t)size_bytes, SEEK_CUR) == 0 ? FW_OK : input_file_failure(error);
}

/* Data that is to change is read, since changing a mapped file takes a fault for each page. */
static fw_status read_data(FILE *file, bool changes, struct array *array, fw_error *error)
{
    const size_t size_bytes = fw_tensor_bytes(&array->tensor);
    struct stat about;
    if (fstat(fileno(file), &about) != 0)
        return input_file_failure(error);
    if (S_ISREG(about.st_mode)) {
        const off_t offset = ftello(file);
        const size_t present = (size_t)MAX(about.st_size - offset, 0);
        if (present < size_bytes)
            return truncated("data", present, size_bytes, error);
        if (!changes)
            return map_data(file, (size_t)offset, array, error);
    }
    TRY(array_allocate(array, error));
    return read_part(file, "data", array->mapping, size_bytes, error);
}

static fw_status read_description(FILE *file, void *array, fw_error *error)
{
    struct npy_header header;
    TRY(read_header(file, &header, error));
    return array_describe(array, &header.type, error);
}

static fw_status read_array(FILE *file, void *array, fw_error *error)
{
    struct npy_header header;
    TRY(read_header(file, &header, error));
    TRY(array_describe(array, &header.type, error));
    TRY(read_data(file, header.big_endian, array, error));
    if (header.big_endian)
        layout_swap_bytes(array);
    return header.fortran_order ? layout_from_fortran(array, error) : FW_OK;
}

fw_status npy_read(const char *path, bool with_data, struct array *array, fw_error *error)
{
    *array = (struct array){0};
    /* Another array may follow on standard input, so this one's data must be taken out of the way.
     */
    const bool whole = with_data || input_file_is_standard(path);
    const fw_status status =
        input_file_read(path, whole ? read_array : read_description, array, error);
    if (status != FW_OK)
        array_free(array);
    return status;
}

static bool write_widened(FILE *file, const uint16_t *elements, size_t count)
{
    float block[16 * KIB];
    for (size_t done = 0; done < count; done += COUNT_OF(block)) {
        const size_t length = MIN(count - done, COUNT_OF(block));
        for (size_t i = 0; i < length; i++)
            block[i] = bfloat16_widen(elements[done + i]);
        if (fwrite(block, sizeof block[0], length, file) != length)
            return false;
    }
    return true;
}

bool npy_write(FILE *file, const fw_tensor *tensor)
{
    const bool widen = tensor->dtype == FW_BFLOAT16;
    const struct tensor_type type = {widen ? FW_FLOAT32 : tensor->dtype, array_shape(tensor)};
    struct buffer header = {0};
    npy_header_format(&header, &type);
    const bool started = !header.failed && fwrite(header.bytes, header.size, 1, file) == 1;
    buffer_free(&header);

    const size_t count = array_count(tensor);
    if (!started || count == 0)
        return started;
    if (widen)
        return write_widened(file, tensor->data, count);
    return fwrite(tensor->data, fw_dtype_size(tensor->dtype), count, file) == count;
}
