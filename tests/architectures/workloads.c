#include "tests/architectures/workloads.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_INPUTS 16

static fw_status read_type(json_t *tensor, struct tensor_type *type, fw_error *error)
{
    const char *dtype;
    json_t *sizes;
    if (json_unpack(tensor, "{s:s, s:o}", "dtype", &dtype, "shape", &sizes) != 0 ||
        !dtype_from_name(span_of(dtype), &type->dtype) || !json_is_array(sizes) ||
        json_array_size(sizes) > FW_MAX_RANK)
        return error_set(error, FW_INVALID_ARGUMENT, "an input has no valid dtype and shape");
    type->shape.rank = (int64_t)json_array_size(sizes);
    for (int axis = 0; axis < type->shape.rank; axis++) {
        const json_t *size = json_array_get(sizes, axis);
        if (!json_is_integer(size))
            return error_set(error, FW_INVALID_ARGUMENT, "a size is not an integer");
        type->shape.sizes[axis] = json_integer_value(size);
    }
    return shape_check(&type->shape, error);
}

static fw_status visit_one(json_t *workload, workload_visitor *visit, void *context,
                           fw_error *error)
{
    const char *name;
    const char *expr;
    json_t *tensors;
    if (json_unpack(workload, "{s:s, s:s, s:o}", "name", &name, "expr", &expr, "inputs",
                    &tensors) != 0 ||
        json_object_size(tensors) > MAX_INPUTS)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "expected JSON with a name, an expr and at most %d inputs", MAX_INPUTS);

    struct program_input inputs[MAX_INPUTS] = {0};
    struct program program = {.text = span_of(expr), .inputs = inputs};
    const char *input_name;
    json_t *tensor;
    json_object_foreach(tensors, input_name, tensor)
    {
        struct program_input *input = &inputs[program.input_count++];
        input->name = span_of(input_name);
        TRY(read_type(tensor, &input->type, error));
    }
    visit(context, name, &program);
    return FW_OK;
}

fw_status workloads_visit(const char *path, workload_visitor *visit, void *context, fw_error *error)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return error_set(error, FW_NOT_FOUND, "%s: %s", path, strerror(errno));

    fw_status status = FW_OK;
    char *line = NULL;
    size_t capacity = 0;
    size_t count = 0;
    while (status == FW_OK && getline(&line, &capacity, file) > 0) {
        json_t *workload = json_loads(line, 0, NULL);
        status = visit_one(workload, visit, context, error);
        json_decref(workload);
        count++;
    }
    free(line);
    fclose(file);
    if (status != FW_OK)
        return error_prefix(error, "%s, line %zu: ", path, count);
    return count > 0 ? FW_OK : error_set(error, FW_INVALID_ARGUMENT, "%s has no workloads", path);
}
