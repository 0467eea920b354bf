#include "client/command/files/input_file.h"

#include <errno.h>

bool input_file_is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

fw_status input_file_failure(fw_error *error)
{
    const fw_status status = errno == ENOENT ? FW_NOT_FOUND : FW_INVALID_ARGUMENT;
    return error_set(error, status, "%s", strerror(errno));
}

fw_status input_file_read(const char *path,
                          fw_status (*reader)(FILE *file, void *context, fw_error *error),
                          void *context, fw_error *error)
{
    const bool is_standard = input_file_is_standard(path);
    FILE *file = is_standard ? stdin : fopen(path, "rbe");
    const fw_status status = file ? reader(file, context, error) : input_file_failure(error);
    if (file && !is_standard)
        fclose(file);
    if (status != FW_OK)
        error_prefix(
            error, "cannot read %s: ", is_standard ? "standard input" : quote(span_of(path)).text);
    return status;
}
