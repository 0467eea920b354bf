#include "common/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/utf8.h"

fw_status lines_read(FILE *file, line_fn *take, void *context, fw_error *error)
{
    char *line = NULL;
    size_t capacity = 0;
    fw_status status = FW_OK;
    ssize_t size;
    for (size_t number = 1; status == FW_OK && (size = getline(&line, &capacity, file)) >= 0;
         number++) {
        const size_t mark_bytes = utf8_mark_bytes(line);
        if (take(context, line + mark_bytes, (size_t)size - mark_bytes, error) != FW_OK)
            status = error_prefix(error, "line %zu: ", number);
    }
    /* Not ferror, which a lack of memory leaves unset. */
    if (status == FW_OK && !feof(file))
        status = error_set(error, FW_INVALID_ARGUMENT, "%s", strerror(errno));
    free(line);
    return status;
}
