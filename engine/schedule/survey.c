#include "engine/schedule/survey.h"

#include <stdlib.h>

#define USUAL_BLOCK_THREADS 256

/* A block waits as one for its totals, so a kernel that then goes on does better with small ones: a
 * layer norm took 1.08 times the memory floor with 128 threads, and 1.18 with 256. */
#define CHAIN_BLOCK_THREADS 128

/* From here on, the ends of a run waste little of the vectors that move it. */
#define LONG_RUN_BYTES 256
#define LONG_STORED_RUN_BYTES 512

#define MOST_SMALL_STATE_BYTES 16

/* Leaves room for a loop counter to step past the end, and for Divisor. */
#define NARROW_INDEX_LIMIT (0x1p31 - 0x1p20)

static int64_t register_bytes(fw_dtype dtype)
{
    return (int64_t)MAX(fw_dtype_size(dtype), WORD_BYTES);
}

/* Padding at most doubles a space of several axes. */
static double most_places(const struct space *space)
{
    return (double)space->points * (space->count > 1 ? 2 : 1);
}

static bool needs_wide_index(const struct kernel *kernel)
{
    const struct domain *domain = &kernel->domain;
    double largest = MAX(most_places(&kernel->kept), most_places(&kernel->row));
    for (int axis = 0; axis < domain->count; axis++)
        largest = MAX(largest, (double)domain->axes[axis].extent);
    for (int n = 0; n < kernel_index_slots(kernel); n++) {
        const struct index *index = kernel_index(kernel, n);
        double reach = index ? (double)index->constant : 0;
        for (int axis = 0; index && axis < domain->count; axis++)
            reach += (double)MAX(index->strides[axis], 0) * (double)(domain->axes[axis].extent - 1);
        largest = MAX(largest, reach);
    }
    for (int i = 0; kernel_tallies(kernel) && i < kernel->store_count; i++)
        largest = MAX(largest, (double)kernel->buffers[kernel->stores[i].buffer].count);
    largest = MAX(largest, (double)kernel_sorted_run(kernel));
    return largest >= NARROW_INDEX_LIMIT;
}

bool survey_is_full(const struct kernel *kernel, const struct access *access)
{
    const axis_set everything = kernel->kept.set | kernel->row.set;
    return (access->axes & everything) == everything &&
           kernel_scope(kernel, access->axes) == SCOPE_ELEMENT;
}

static bool is_first_load_of_its_buffer(const struct kernel *kernel, const struct value *load)
{
    for (const struct value *other = kernel->values; other < load; other++)
        if (other->kind == VALUE_LOAD && other->buffer == load->buffer && other->axes == load->axes)
            return false;
    return true;
}

static void count_load(struct survey *survey, const struct value *load)
{
    const struct access access = kernel_load_access(survey->kernel, load);
    const int64_t size_bytes = (int64_t)fw_dtype_size(access.buffer->dtype);
    survey->fetched_bytes += size_bytes;
    if (!survey_is_full(survey->kernel, &access))
        return;
    survey->element_bytes += size_bytes;
    survey->fresh_bytes += is_first_load_of_its_buffer(survey->kernel, load) ? size_bytes : 0;
}

/* As the reducers of engine/device declare their states. */
static int64_t state_bytes(const struct survey *survey, const struct value *value)
{
    const int64_t term_bytes = register_bytes(survey->kernel->values[value->args[0]].dtype);
    if (value->kind == VALUE_ARG_REDUCE)
        return 2 * (survey->is_wide ? (int64_t)sizeof(uint64_t) : term_bytes);
    if (value->kind == VALUE_CENTERED_SUM)
        return value->op == OP_EXP ? 3 * term_bytes
                                   : (2 + 2 * value->arg_count) * (int64_t)sizeof(double);
    return term_bytes;
}

static void count_reducer(struct survey *survey, const struct value *value)
{
    const int64_t size_bytes = state_bytes(survey, value);
    survey->reducer_bytes += size_bytes;
    survey->has_large_states |= size_bytes > MOST_SMALL_STATE_BYTES;
    survey->state_words = MAX(survey->state_words, (int)(size_bytes / WORD_BYTES));
    if (value->kind == VALUE_SCAN || value->kind == VALUE_CENTERED_SUM)
        survey->buffered_bytes += value->arg_count * register_bytes(value->dtype);
    if (value->kind == VALUE_SCAN) {
        survey->scans++;
        return;
    }
    survey->row_reductions++;
    survey->rounds_totals |= dtype_kind(value->dtype) == KIND_FLOAT && value->op != OP_MINIMUM &&
                             value->op != OP_MAXIMUM;
}

static bool has_short_runs(const struct kernel *kernel, const struct access *access)
{
    const int64_t *strides = access->index->strides;
    int fastest = space_innermost(&kernel->kept);
    EACH_AXIS(axis, kernel->kept.set | kernel->row.set)
        if (llabs(strides[axis]) < llabs(strides[fastest]))
            fastest = axis;
    const int64_t element_bytes = (int64_t)fw_dtype_size(access->buffer->dtype);
    const int64_t run_bytes = kernel->domain.axes[fastest].extent * element_bytes;
    const bool is_along_row = kernel->row.set & AXIS_BIT(fastest);
    const bool has_edges = access->is_store && is_along_row && element_bytes < WORD_BYTES;
    if (run_bytes >= (has_edges ? LONG_STORED_RUN_BYTES : LONG_RUN_BYTES))
        return false;
    /* One vector for each thread is too little to have in flight. */
    return run_bytes % PLAN_BUFFER_ALIGNMENT != 0 || (is_along_row && kernel->kept_is_contiguous) ||
           kernel->row.points * element_bytes <= (is_along_row ? PLAN_BUFFER_ALIGNMENT : 0);
}

static void count_value(struct survey *survey, const struct value *value)
{
    const struct kernel *kernel = survey->kernel;
    const struct domain *domain = &kernel->domain;
    const axis_set axes = value->axes | value->reduced;
    const axis_set loops = domain_context(domain, axes) & domain_axes(domain, AXIS_SERIAL);
    const double copies =
        MIN(domain_points(domain, loops & ~kernel->paired_axes), KERNEL_SHORT_REDUCTION);
    const int cost = value->kind == VALUE_CENTERED_SUM ? op_table[OP_EXP].cost + 4
                     : value_is_reduction(value) || value->kind == VALUE_SORT ||
                             value->kind == VALUE_MERGE || value->kind == VALUE_SPREAD
                         ? 4
                         : value_cost(value);
    if (kernel_scope(kernel, axes) != SCOPE_KEPT)
        survey->element_cost += (int64_t)copies * cost;
    if (value->kind == VALUE_LOAD && kernel_scope(kernel, axes) == SCOPE_ELEMENT)
        count_load(survey, value);
    if (kernel_is_paired(kernel, value))
        survey->paired_bytes += state_bytes(survey, value);
    if (value->kind == VALUE_SCAN || kernel_is_row_reduction(kernel, value))
        count_reducer(survey, value);
}

struct survey survey_take(const struct kernel *kernel, const struct device_limits *limits)
{
    const bool is_chain = kernel->pass_count > 1 && !kernel->kept_is_contiguous;
    struct survey survey = {
        .kernel = kernel,
        .limits = limits,
        .block_threads =
            MIN(is_chain ? CHAIN_BLOCK_THREADS : USUAL_BLOCK_THREADS, limits->block_threads),
        .most_lanes = PLAN_BUFFER_ALIGNMENT,
        .element_cost = kernel->store_count,
        .leading_bytes = (int64_t)fw_dtype_size(kernel_leading_access(kernel).buffer->dtype),
        .state_words = 1,
        .is_wide = needs_wide_index(kernel),
    };
    for (int id = 0; id < kernel->value_count; id++)
        count_value(&survey, &kernel->values[id]);

    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);) {
        if (!survey_is_full(kernel, &access) || access.folds)
            continue;
        survey.stored_bytes += access.is_store ? (int64_t)fw_dtype_size(access.buffer->dtype) : 0;
        survey.has_short_runs |= kernel->kept.count > 0 && has_short_runs(kernel, &access);
    }
    survey.only_computes = survey.element_bytes == 0 && survey.stored_bytes == 0;
    if (survey.element_bytes == 0)
        survey.element_bytes = sizeof(float);
    survey.fetched_bytes = MAX(survey.fetched_bytes, survey.element_bytes);
    if (survey.fresh_bytes == 0)
        survey.fresh_bytes = survey.fetched_bytes;
    return survey;
}
