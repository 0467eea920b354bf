#include "server/request/repeats.h"

#include "server/request/request.h"

#define MAX_REPEATS 16

/* These bound what is kept, and what a miss costs. */
#define MAX_OPERANDS 8
#define MAX_FIXED_BYTES (2 * KIB)

/* Bytes that must be the same, and then a tensor's, which need not be. */
struct stretch {
    struct span fixed;
    size_t free_bytes;
};

struct repeat {
    struct list link;
    struct arena arena;
    struct stretch stretches[MAX_OPERANDS + 1];
    size_t stretch_count;

    /* Spans that lay in the first call still point there, though it is gone. */
    uintptr_t origin;
    size_t size_bytes;
    struct program program;
    const struct request_input *inputs;
    const struct request_output *outputs; /* NULL without `into`. */
    size_t named_input_count;
    size_t output_count;
    uint64_t timeout_ms;
    bool may_chunk;
};

void repeats_init(struct repeats *repeats)
{
    list_init(&repeats->list);
    repeats->count = 0;
}

static void drop_oldest(struct repeats *repeats)
{
    struct repeat *oldest = CONTAINER_OF(repeats->list.previous, struct repeat, link);
    list_remove(&oldest->link);
    repeats->count--;
    struct arena arena = oldest->arena;
    arena_free(&arena);
}

void repeats_clear(struct repeats *repeats)
{
    while (repeats->count > 0)
        drop_oldest(repeats);
}

/* The first tensor's bytes in what is left of the call, or else its end. */
static struct span next_payload(const struct request *request, struct span rest)
{
    struct span next = {rest.bytes + rest.size, 0};
    for (size_t i = 0; i < request->input_count; i++) {
        const struct wire_tensor *wire = &request->inputs[i].wire;
        if (wire->carrier == CARRIER_DATA && wire->data.size > 0 &&
            wire->data.bytes >= rest.bytes && wire->data.bytes < next.bytes)
            next = wire->data;
    }
    return next;
}

static bool cut_into_stretches(struct repeat *repeat, const struct request *request,
                               struct span rest)
{
    for (size_t total_bytes = 0; rest.size > 0;) {
        const struct span payload = next_payload(request, rest);
        const size_t fixed_bytes = (size_t)(payload.bytes - rest.bytes);
        total_bytes += fixed_bytes;
        const char *copy = total_bytes <= MAX_FIXED_BYTES
                               ? arena_copy(&repeat->arena, rest.bytes, fixed_bytes, 1)
                               : NULL;
        if (!copy)
            return false;
        repeat->stretches[repeat->stretch_count++] =
            (struct stretch){{copy, fixed_bytes}, payload.size};
        rest = (struct span){payload.bytes + payload.size, rest.size - fixed_bytes - payload.size};
    }
    return true;
}

static bool copy_operands(struct repeat *repeat, const struct request *request)
{
    struct arena *arena = &repeat->arena;
    repeat->program.inputs = arena_copy(arena, request->program_inputs, request->input_count,
                                        sizeof(struct program_input));
    repeat->inputs =
        arena_copy(arena, request->inputs, request->input_count, sizeof *request->inputs);
    if (request->outputs)
        repeat->outputs =
            arena_copy(arena, request->outputs, request->output_count, sizeof *request->outputs);
    return repeat->program.inputs && repeat->inputs && !request->outputs == !repeat->outputs;
}

void repeats_add(struct repeats *repeats, const struct request *request, struct span call)
{
    if (request->program.is_graph || request->input_count + request->output_count > MAX_OPERANDS)
        return;
    struct repeat made = {
        .origin = (uintptr_t)call.bytes,
        .size_bytes = call.size,
        .program = request->program,
        .named_input_count = request->named_input_count,
        .output_count = request->output_count,
        .timeout_ms = request->timeout_ms,
        .may_chunk = request->may_chunk,
    };
    struct repeat *kept = cut_into_stretches(&made, request, call) && copy_operands(&made, request)
                              ? ARENA_NEW(&made.arena, struct repeat, 1)
                              : NULL;
    if (!kept) {
        arena_free(&made.arena);
        return;
    }
    *kept = made;
    list_prepend(&repeats->list, &kept->link);
    if (++repeats->count > MAX_REPEATS)
        drop_oldest(repeats);
}

static bool matches(const struct repeat *repeat, struct span bytes)
{
    if (bytes.size < repeat->size_bytes)
        return false;
    for (size_t i = 0; i < repeat->stretch_count; i++) {
        const struct stretch *stretch = &repeat->stretches[i];
        if (memcmp(bytes.bytes, stretch->fixed.bytes, stretch->fixed.size) != 0)
            return false;
        bytes.bytes += stretch->fixed.size + stretch->free_bytes;
    }
    return true;
}

const struct repeat *repeats_find(struct repeats *repeats, struct span *call)
{
    for (struct list *link = repeats->list.next; link != &repeats->list; link = link->next) {
        const struct repeat *repeat = CONTAINER_OF(link, struct repeat, link);
        if (matches(repeat, *call)) {
            list_remove(link);
            list_prepend(&repeats->list, link);
            call->size = repeat->size_bytes;
            return repeat;
        }
    }
    return NULL;
}

static void move_span(const struct repeat *repeat, struct span call, struct span *span)
{
    const uintptr_t at = (uintptr_t)span->bytes - repeat->origin;
    if (at < repeat->size_bytes)
        span->bytes = call.bytes + at;
}

fw_status repeats_read(const struct repeat *repeat, struct span call, struct request *request,
                       fw_error *error)
{
    const size_t input_count = repeat->program.input_count;
    struct program_input *declared =
        arena_copy(&request->arena, repeat->program.inputs, input_count, sizeof *declared);
    if (!declared)
        return error_no_memory(error);
    TRY(request_add_inputs(request, input_count, error));
    if (repeat->outputs)
        TRY(request_add_outputs(request, repeat->output_count, error));
    request->program = repeat->program;
    request->program.inputs = request->program_inputs = declared;
    request->named_input_count = repeat->named_input_count;
    request->timeout_ms = repeat->timeout_ms;
    request->may_chunk = repeat->may_chunk;

    move_span(repeat, call, &request->program.text);
    for (size_t i = 0; i < input_count; i++) {
        struct request_input *input = &request->inputs[i];
        *input = repeat->inputs[i];
        region_retain(input->region);
        move_span(repeat, call, &declared[i].name);
        move_span(repeat, call, &input->name);
        move_span(repeat, call, &input->wire.name);
        move_span(repeat, call, &input->wire.data);
    }
    for (size_t i = 0; repeat->outputs && i < repeat->output_count; i++) {
        request->outputs[i] = repeat->outputs[i];
        region_retain(request->outputs[i].region);
        move_span(repeat, call, &request->outputs[i].target.to.name);
    }
    return FW_OK;
}
