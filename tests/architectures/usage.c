#include "tests/architectures/usage.h"

#include <ctype.h>
#include <stdlib.h>

/* Adds the number before each `unit`, since a function that is not inlined has figures of its own.
 * Returns whether there was any. */
static bool add_figures(const char *report, const char *unit, long *total)
{
    bool found = false;
    for (const char *end = report; (end = strstr(end, unit)); end += strlen(unit)) {
        const char *start = end;
        while (start > report && isdigit((unsigned char)start[-1]))
            start--;
        if (start < end) {
            *total += strtol(start, NULL, 10);
            found = true;
        }
    }
    return found;
}

fw_status usage_from_report(const char *report, struct usage *usage, fw_error *error)
{
    *usage = (struct usage){0};
    if (add_figures(report, " registers", &usage->registers) &&
        add_figures(report, " bytes spill stores", &usage->spilled_bytes) &&
        add_figures(report, " bytes spill loads", &usage->spilled_bytes))
        return FW_OK;
    return error_set(error, FW_INTERNAL, "no registers or spills in the assembler's report %s",
                     quote(span_of(report)).text);
}

fw_status usage_of_kernel(const struct cuda_compiler *compiler, const char *source,
                          struct usage *usage, fw_error *error)
{
    struct buffer report = {0};
    fw_status status = cuda_compile_for_report(compiler, source, &report, error);
    if (status == FW_OK)
        status = usage_from_report(report.bytes, usage, error);
    buffer_free(&report);
    return status;
}
