#include "tests/faults/trap.h"

#include "engine/plan/plan.h"

fw_status trap_insert(const char *source, struct buffer *trapped, fw_error *error)
{
    const char *head = strstr(source, PLAN_KERNEL_NAME "(");
    const char *body = head ? strchr(head, '{') : NULL;
    if (!body)
        return error_set(error, FW_INTERNAL, "found no kernel to put a trap in");
    buffer_printf(trapped, "%.*s{\n    __trap();%s", (int)(body - source), source, body + 1);
    return trapped->failed ? error_no_memory(error) : FW_OK;
}
