/* Loads and stores, as vectors where the schedule allows. */
#include "engine/codegen/emitter.h"

const char *stored_type(fw_dtype dtype)
{
    if (dtype == FW_BOOL)
        return "uint8";
    return dtype == dtype_computed(dtype) ? fw_dtype_name(dtype) : "uint16";
}

static const char *type_in(const struct emitter *e, int buffer)
{
    return stored_type(e->kernel->buffers[buffer].dtype);
}

static const char *widened(struct emitter *e, int buffer, const char *stored)
{
    const fw_dtype dtype = e->kernel->buffers[buffer].dtype;
    if (dtype == FW_BOOL)
        return TEXT("(%s != 0)", stored);
    return dtype == dtype_computed(dtype) ? stored
                                          : TEXT("%s_widen(%s)", fw_dtype_name(dtype), stored);
}

static const char *narrowed(struct emitter *e, int buffer, const char *value)
{
    const fw_dtype dtype = e->kernel->buffers[buffer].dtype;
    return dtype == dtype_computed(dtype) ? value
                                          : TEXT("%s_narrow(%s)", fw_dtype_name(dtype), value);
}

static const char *element_text(struct emitter *e, int buffer, const struct index *index)
{
    const struct stage *stage = schedule_stage(e->schedule, buffer, index);
    if (stage)
        return staged_text(e, stage);
    return TEXT("args.%s[%s]", kernel_buffer_name(e->kernel, buffer).text, index_text(e, index));
}

static enum lane_pattern pattern_of(const struct emitter *e, int buffer, struct access access)
{
    if (e->schedule->lanes > 1 &&
        (access.folds || schedule_stage(e->schedule, buffer, access.index)))
        return LANES_SCATTERED;
    return schedule_pattern(e->schedule, e->kernel, &access);
}

static const char *lanes_argument(const struct emitter *e)
{
    return e->schedule->is_ragged ? ", lanes" : "";
}

/* Loads. */

const char *load_text(struct emitter *e, const struct value *load)
{
    const char *element =
        load->kind == VALUE_LOAD
            ? element_text(e, load->buffer, load->index)
            : TEXT("(args.%s + (Index)(%s))[%s]", kernel_buffer_name(e->kernel, load->buffer).text,
                   index_text(e, load->index), value_text(e, load->args[0]));
    if (lane_exists(e) && !(load->axes & e->kernel->paired_axes))
        element = TEXT("(%s ? %s : 0)", lane_exists(e), element);
    return widened(e, load->buffer, element);
}

enum lane_pattern fetch_pattern(const struct emitter *e, const struct value *load)
{
    return pattern_of(e, load->buffer, kernel_load_access(e->kernel, load));
}

const char *fetched_text(struct emitter *e, int id)
{
    const struct value *load = &e->kernel->values[id];
    const bool is_reversed = fetch_pattern(e, load) == LANES_REVERSED;
    return widened(e, load->buffer,
                   is_reversed ? TEXT("v%d[u][LANES - 1 - lane]", id) : variable_text(e, id));
}

static bool is_staged(const struct emitter *e, const struct value *load)
{
    return schedule_stage(e->schedule, load->buffer, load->index);
}

static bool is_shifted(enum lane_pattern pattern)
{
    return pattern == LANES_SHIFTED || pattern == LANES_REVERSED;
}

static void declare_fetch(struct emitter *e, int id, enum lane_pattern pattern)
{
    const char *type = type_in(e, e->kernel->values[id].buffer);
    if (is_shifted(pattern))
        LINE("Shifted<%s, LANES> shifted%d[STEPS];", type, id);
    if (pattern == LANES_SAME)
        LINE("%s v%d[STEPS];", type, id);
    else if (pattern == LANES_SCATTERED)
        LINE("%s v%d[STEPS][LANES]%s;", type, id,
             e->schedule->is_ragged && !e->schedule->is_columns ? " = {}" : "");
    else
        LINE("Vector<%s, LANES> v%d[STEPS];", type, id);
}

static void fetch(struct emitter *e, int id, enum lane_pattern pattern)
{
    const struct value *load = &e->kernel->values[id];
    if (is_shifted(pattern)) {
        const bool is_reversed = pattern == LANES_REVERSED;
        LINE("shifted%d[u].load(args.%s, (Index)(%s%s)%s%s);", id,
             kernel_buffer_name(e->kernel, load->buffer).text, index_text(e, load->index),
             is_reversed ? " - (LANES - 1)" : "", lanes_argument(e),
             is_reversed && e->schedule->is_ragged ? ".reversed()" : "");
    } else if (pattern == LANES_ALIGNED) {
        LINE("v%d[u] = load_vector<LANES>(&%s);", id, element_text(e, load->buffer, load->index));
    } else {
        if (is_staged(e, load))
            emit_open_bare_lanes(e);
        else if (pattern == LANES_SCATTERED)
            emit_open_lanes(e);
        const char *element = element_text(e, load->buffer, load->index);
        emit_if(e, is_staged(e, load) ? NULL : row_lane_exists(e),
                TEXT("%s = %s;", variable_text(e, id), element));
        emit_close_lanes(e);
    }
}

static void align_fetch(struct emitter *e, int id, enum lane_pattern pattern)
{
    if (!is_shifted(pattern))
        return;
    LINE("UNROLLED(u, STEPS)");
    LINE("    v%d[u] = shifted%d[u].vector();", id, id);
}

/* For the needed loads that are staged, or for the others. Returns whether there is any. */
static bool for_fetches(struct emitter *e, bool staged,
                        void (*action)(struct emitter *, int, enum lane_pattern))
{
    bool has_any = false;
    EACH_VALUE(id) {
        const struct value *value = &e->kernel->values[id];
        if (e->notes[id].is_needed && is_fetched(e, value) && is_staged(e, value) == staged) {
            action(e, id, fetch_pattern(e, value));
            has_any = true;
        }
    }
    return has_any;
}

/* All of a tile's loads are issued before the first is used, so that their latencies overlap.
 * Shared memory has room for the whole tile, so reading it takes no guard. */
void emit_fetches(struct emitter *e)
{
    if (for_fetches(e, false, declare_fetch)) {
        emit_open_all_steps(e);
        for_fetches(e, false, fetch);
        emit_close(e);
        LINE("end_loads();");
    }
    emit_staged_loads(e);
    for_fetches(e, false, align_fetch);
    if (for_fetches(e, true, declare_fetch)) {
        OPEN("UNROLLED(u, STEPS)");
        for_fetches(e, true, fetch);
        emit_close(e);
    }
}

void emit_prefetches(struct emitter *e)
{
    for (int i = 0; i < e->schedule->prefetch_count; i++) {
        const struct prefetch *prefetch = &e->schedule->prefetches[i];
        const uint64_t fields[] = {(uint64_t)prefetch->first_byte, (uint64_t)prefetch->end_byte,
                                   (uint64_t)prefetch->share_in_256ths};
        LINE("%s.from(args.%s, %s);",
             writer_struct(&e->out, "Prefetch", TEXT("prefetch%d", i), fields, COUNT_OF(fields)),
             kernel_buffer_name(e->kernel, prefetch->buffer).text, grid_place_text(e));
    }
}

/* Stores. */

static bool stores_vector(const struct emitter *e, const struct store *store)
{
    return store->key_count == 0 &&
           pattern_of(e, store->buffer, kernel_store_access(e->kernel, store)) == LANES_ALIGNED;
}

static int store_number(const struct emitter *e, const struct store *store)
{
    return (int)(store - e->kernel->stores);
}

void emit_store_begin(struct emitter *e, const struct store *store)
{
    if (stores_vector(e, store))
        LINE("Vector<%s, LANES> s%d = {};", type_in(e, store->buffer), store_number(e, store));
}

void emit_store_lane(struct emitter *e, const struct store *store)
{
    const char *term = value_text(e, store->value);
    const char *value = narrowed(e, store->buffer, term);
    if (store->folds)
        emit_if(e, element_exists(e), TEXT("strip%d[u].add(%s);", store_number(e, store), term));
    else if (stores_vector(e, store))
        LINE("s%d.set(lane, %s);", store_number(e, store), value);
    else
        emit_if(e, element_exists(e),
                TEXT("%s = %s;", element_text(e, store->buffer, store->index), value));
}

void emit_store_end(struct emitter *e, const struct store *store)
{
    if (stores_vector(e, store))
        emit_if(e, element_exists(e),
                TEXT("store_vector(&%s, s%d%s);", element_text(e, store->buffer, store->index),
                     store_number(e, store), lanes_argument(e)));
}

void emit_strip_begin(struct emitter *e, const struct store *store)
{
    if (store->folds)
        LINE("%s strip%d[STEPS];", strip_type(e, store), store_number(e, store));
}

void emit_strip_end(struct emitter *e, const struct store *store)
{
    if (!store->folds)
        return;
    LINE("Block<1, STRIP_TEAMS, NEIGHBOURS_SHARE_A_ROW>::combine<STEPS>(strip%d);",
         store_number(e, store));
    OPEN("if (has_row && Threads::team() %% STRIP_TEAMS == 0)");
    emit_open_steps(e);
    const char *element = element_text(e, store->buffer, store->index);
    LINE("%s = %s;", element,
         narrowed(e, store->buffer, TEXT("strip%d[u].total", store_number(e, store))));
    emit_close_steps(e);
    emit_close(e);
}
