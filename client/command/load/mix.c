#include "client/command/load/mix.h"

#include <stdlib.h>

#include "client/command/files/input_file.h"
#include "common/lines.h"

#define MAX_WEIGHT 1e9

static fw_status add_entry(struct mix *mix, struct mix_entry **entry, fw_error *error)
{
    if (mix->count == MIX_MAX_ENTRIES)
        return error_set(error, FW_INVALID_ARGUMENT, "a mix has at most %d lines", MIX_MAX_ENTRIES);
    *entry = &mix->entries[mix->count++];
    (*entry)->weight = 1;
    return FW_OK;
}

/* NAME=VALUE, as on the command line. */
static json_t *input_word(const char *name, const json_t *value)
{
    if (json_is_string(value))
        return json_sprintf("%s=%s", name, json_string_value(value));
    char *number = json_dumps(value, JSON_ENCODE_ANY);
    json_t *word = number ? json_sprintf("%s=%s", name, number) : NULL;
    free(number);
    return word;
}

static fw_status build_job(struct mix_entry *entry, fw_error *error)
{
    struct words words = {calloc(json_array_size(entry->words) + 1, sizeof(char *)), 0};
    if (!words.items)
        return error_no_memory(error);
    for (; words.count < json_array_size(entry->words); words.count++)
        words.items[words.count] = json_string_value(json_array_get(entry->words, words.count));
    const fw_status status = job_build(&entry->job, &words, JOB_EVAL, error);
    free(words.items);
    return status;
}

static fw_status read_entry(struct mix *mix, json_t *object, fw_error *error)
{
    struct mix_entry *entry;
    TRY(add_entry(mix, &entry, error));
    const char *expression;
    json_t *inputs = NULL;
    json_error_t fault;
    if (json_unpack_ex(object, &fault, JSON_STRICT, "{s:s, s?o, s?F}", "expr", &expression,
                       "inputs", &inputs, "weight", &entry->weight) != 0)
        return error_set(error, FW_INVALID_ARGUMENT, "%s", fault.text);
    if (inputs && !json_is_object(inputs))
        return error_set(error, FW_INVALID_ARGUMENT, "'inputs' must map names to values");
    if (!(entry->weight > 0 && entry->weight <= MAX_WEIGHT))
        return error_set(error, FW_INVALID_ARGUMENT,
                         "'weight' must be above 0 and at most %g, not %g", MAX_WEIGHT,
                         entry->weight);

    entry->words = json_pack("[s]", expression);
    for (void *at = json_object_iter(inputs); at; at = json_object_iter_next(inputs, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        if (!json_is_string(value) && !json_is_number(value) && !json_is_boolean(value))
            return error_set(error, FW_INVALID_ARGUMENT,
                             "input %s must be a number, or a string such as \"float32[8]\"",
                             quote(span_of(name)).text);
        if (json_array_append_new(entry->words, input_word(name, value)) != 0)
            return error_no_memory(error);
    }
    return entry->words ? build_job(entry, error) : error_no_memory(error);
}

static fw_status read_line(void *mix, char *line, size_t size_bytes, fw_error *error)
{
    const size_t indent = strspn(line, " \t\r\n");
    if (indent == size_bytes || line[indent] == '#')
        return FW_OK;

    json_error_t fault;
    json_t *object = json_loadb(line, size_bytes, JSON_REJECT_DUPLICATES, &fault);
    if (!object)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "expected one JSON object in UTF-8 on each line: %s", fault.text);
    const fw_status status = read_entry(mix, object, error);
    json_decref(object);
    return status;
}

static fw_status read_lines(FILE *file, void *context, fw_error *error)
{
    struct mix *mix = context;
    TRY(lines_read(file, read_line, mix, error));
    return mix->count > 0 ? FW_OK : error_set(error, FW_INVALID_ARGUMENT, "it has no expressions");
}

fw_status mix_build(struct mix *mix, const struct options *options, fw_error *error)
{
    *mix = (struct mix){.entries = calloc(MIX_MAX_ENTRIES, sizeof *mix->entries)};
    if (!mix->entries)
        return error_no_memory(error);
    if (options->mix) {
        TRY(input_file_read(options->mix, read_lines, mix, error));
    } else {
        struct mix_entry *only;
        TRY(add_entry(mix, &only, error));
        TRY(job_build(&only->job, &options->operands, JOB_EVAL, error));
    }
    for (size_t i = 0; i < mix->count; i++)
        mix->total_weight += mix->entries[i].weight;
    return FW_OK;
}

void mix_free(struct mix *mix)
{
    for (size_t i = 0; i < mix->count; i++) {
        job_free(&mix->entries[i].job);
        json_decref(mix->entries[i].words);
        fw_response_free(mix->entries[i].first_answer);
    }
    free(mix->entries);
}

fw_status mix_get_first_answers(struct mix *mix, fw_client *client, fw_error *error)
{
    for (struct mix_entry *entry = mix->entries; entry < mix->entries + mix->count; entry++) {
        if (fw_call(client, entry->job.request, &entry->first_answer, error) != FW_OK)
            return entry->words
                       ? error_prefix(error, "%s: ", quote(span_of(entry->job.expression)).text)
                       : error->status;
        for (size_t i = 0; i < fw_response_tensor_count(entry->first_answer); i++)
            entry->received_bytes += fw_tensor_bytes(fw_response_tensor(entry->first_answer, i));
    }
    return FW_OK;
}

size_t mix_choose(const struct mix *mix, double draw)
{
    size_t index = 0;
    double left = draw * mix->total_weight;
    for (; index + 1 < mix->count && left >= mix->entries[index].weight; index++)
        left -= mix->entries[index].weight;
    return index;
}
