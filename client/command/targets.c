#include "client/command/targets.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "client/command/files/npy.h"
#include "client/command/operand.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"

/* Any other index is refused, or it would quietly become part of a new name. */
static fw_status parse_start(const char *word, const char *index, struct target *target,
                             fw_error *error)
{
    char *end;
    errno = 0;
    target->has_start = true;
    target->start = strtoull(index, &end, 10);
    if (!isdigit((unsigned char)*index) || errno != 0 || strcmp(end, ":]") != 0)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "%s must give only its first row, as in @/name[100:]",
                         quote(span_of(word)).text);
    return FW_OK;
}

/* `name` stays empty for a file. */
static fw_status parse_target(const char *word, struct span *name, struct target *target,
                              fw_error *error)
{
    *name = span_of("");
    if (*word != '@')
        return FW_OK;
    TRY(operand_shared_name(word, &name->bytes, error));
    const char *bracket = word[strlen(word) - 1] == ']' ? strrchr(word, '[') : NULL;
    name->size = bracket ? (size_t)(bracket - name->bytes) : strlen(name->bytes);
    return bracket ? parse_start(word, bracket + 1, target, error) : FW_OK;
}

static bool promises_another_format(const char *name)
{
    static const char *const endings[] = {".csv", ".json", ".npz", ".tsv", ".txt"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++) {
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    }
    return false;
}

fw_status targets_check(const struct words *words, bool json, fw_error *error)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        TRY(parse_target(word, &(struct span){0}, &(struct target){0}, error));
        if (*word != '@' && promises_another_format(word))
            return error_set(error, FW_INVALID_ARGUMENT,
                             "%s would be a .npy file; for text, use --json and no target",
                             quote(span_of(word)).text);
        if (json && strcmp(word, "-") == 0)
            return error_set(error, FW_INVALID_ARGUMENT,
                             "--json and -o - cannot share standard output");
    }
    return FW_OK;
}

static fw_status open_file(struct targets *targets, struct output_file *file, const char *name,
                           fw_error *error)
{
    TRY(output_file_open(file, name, error));
    for (const struct target *other = targets->items; &other->file != file; other++) {
        if (file->path && other->file.path && strcmp(file->path, other->file.path) == 0)
            return error_set(error, FW_INVALID_ARGUMENT, "%s is the target of two outputs",
                             quote(span_of(name)).text);
    }
    return FW_OK;
}

fw_status targets_open(struct targets *targets, const struct words *words, fw_error *error)
{
    *targets = (struct targets){.items = calloc(words->count + 1, sizeof *targets->items)};
    if (!targets->items)
        return error_no_memory(error);
    for (size_t i = 0; i < words->count; i++) {
        struct target *target = &targets->items[targets->count++];
        struct span name;
        TRY(parse_target(words->items[i], &name, target, error));
        if (name.size == 0)
            TRY(open_file(targets, &target->file, words->items[i], error));
        else if (!(target->resident = strndup(name.bytes, name.size)))
            return error_no_memory(error);
    }
    return FW_OK;
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        free(targets->items[i].resident);
        output_file_free(&targets->items[i].file);
    }
    free(targets->items);
}

void targets_direct(const struct targets *targets, fw_request *request)
{
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        if (target->has_start)
            fw_into_rows(request, target->resident, target->start);
        else if (target->resident)
            fw_into_resident(request, target->resident);
        else
            fw_into_response(request);
    }
}

static fw_status check_response(const struct targets *targets, const fw_response *response,
                                fw_error *error)
{
    const size_t count = fw_response_tensor_count(response);
    if (targets->count > 0 && targets->count != count)
        return error_set(error, FW_INTERNAL, "the daemon sent %zu outputs for %zu targets", count,
                         targets->count);
    for (size_t i = 0; i < count; i++) {
        const bool kept = targets->count > 0 && targets->items[i].resident;
        if (!kept && !fw_response_tensor(response, i)->data)
            return error_set(error, FW_INTERNAL, "the daemon sent no data for output %zu", i);
    }
    return FW_OK;
}

static void print_tensors(const fw_response *response)
{
    for (size_t i = 0; i < fw_response_tensor_count(response); i++) {
        const fw_tensor *tensor = fw_response_tensor(response, i);
        if (i > 0 && MAX(tensor->rank, fw_response_tensor(response, i - 1)->rank) > 1)
            putchar('\n');
        print_tensor(stdout, tensor);
    }
}

fw_status targets_deliver(struct targets *targets, const fw_response *response, bool json,
                          fw_error *error)
{
    TRY(check_response(targets, response, error));
    if (targets->count == 0 && !json)
        print_tensors(response);
    for (size_t i = 0; i < targets->count; i++) {
        struct output_file *file = &targets->items[i].file;
        if (file->stream)
            TRY(output_file_close(file, npy_write(file->stream, fw_response_tensor(response, i)),
                                  error));
    }
    return output_file_commit_all(error);
}

fw_status targets_print_json(const struct targets *targets, const fw_response *response,
                             size_t index, fw_error *error)
{
    json_t *description = json_describe_tensor(response, index);
    if (targets->count == 0)
        return json_print_tensor(stdout, description, fw_response_tensor(response, index), error);
    const struct target *target = &targets->items[index];
    if (target->resident)
        description = json_with(description, "name", json_from_text(target->resident));
    else
        description = json_with(description, "file", json_from_text(target->file.name));
    return json_print_tensor(stdout, description, NULL, error);
}
