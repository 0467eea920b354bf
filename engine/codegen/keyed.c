/* Calls on the device code for sorts, merges and tallies. */
#include "engine/codegen/emitter.h"

static const char *keys_text(struct emitter *e, int id)
{
    return TEXT("v%d%s", id, e->schedule->lanes > 1 ? "[0]" : "");
}

void emit_sort(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    if (value->kind == VALUE_SORT) {
        LINE("Sorter::tile(%s);", keys_text(e, id));
        return;
    }
    const struct store *store = e->kernel->stores;
    const char *row = index_text(e, store->index);
    const char *counts = index_text(e, value->index);
    LINE("const Spread<Threads, STEPS, %s, Index> spread = {", fw_dtype_name(value->dtype));
    LINE("    args.%s + (Index)(%s), args.row_size, args.%s + (Index)(%s),",
         kernel_buffer_name(e->kernel, store->buffer).text, row,
         kernel_buffer_name(e->kernel, value->buffer).text, counts);
    const char *splits = writer_index(&e->out, "splits", e->schedule->splits);
    LINE("    args.ledger + (uint64)block * %s * MEMBERS, (uint32)%s};", splits,
         writer_index(&e->out, "shift", value->argument));
    LINE("spread.tile(v%d, split);", id);
}

void emit_merge(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    const char *first = index_text(e, value->index);
    LINE("Sorter::merge(%s, args.%s + (Index)(%s), start, %s, args.row_size);", keys_text(e, id),
         kernel_buffer_name(e->kernel, value->buffer).text, first,
         writer_index(&e->out, "run", value->constant.integer));
}

static int number(const struct emitter *e, const struct store *store)
{
    return (int)(store - e->kernel->stores);
}

static fw_dtype term_dtype(const struct emitter *e, const struct store *store)
{
    return e->kernel->values[store->value].dtype;
}

static const char *fold_text(struct emitter *e, const struct store *store)
{
    const fw_dtype dtype = term_dtype(e, store);
    if (store->fold == OP_MAXIMUM)
        return TEXT("KeyedMaximum<%s>", fw_dtype_name(dtype));
    if (dtype_kind(dtype) == KIND_FLOAT)
        return TEXT("KeyedDigits<%s>", fw_dtype_name(dtype));
    return dtype == FW_BOOL ? "KeyedCount" : "KeyedIntegers";
}

static const char *tally_type(struct emitter *e, const struct store *store)
{
    const int n = number(e, store);
    if (!schedule_keeps_terms(e->kernel, store))
        return TEXT("Tally<Threads, Fold%d, Index, Cells%d>", n, n);
    return TEXT("TallyOfSums<Threads, Fold%d, Index, Cells%d, %s, %s>", n, n,
                fw_dtype_name(term_dtype(e, store)), slot_count_text(e));
}

void emit_tally_begin(struct emitter *e, const struct store *store)
{
    if (store->key_count == 0)
        return;
    const int n = number(e, store);
    const struct cells *cells = &e->schedule->cells[n];
    LINE("using Fold%d = %s;", n, fold_text(e, store));
    if (cells->window > 0)
        LINE("using Cells%d = CellsForAll<Threads, Fold%d, Index, %d, %d>;", n, n, cells->window,
             cells->columns);
    else
        LINE("using Cells%d = CellsForSome<Threads, Fold%d, Index, %d>;", n, n, cells->count);

    const char *first = index_text(e, store->index);
    const char *stride = store->entry_stride == 1 ? "1"
                                                  : writer_index(&e->out, TEXT("entry_stride%d", n),
                                                                 store->entry_stride);
    const char *keys = writer_index(&e->out, TEXT("keys%d", n), store->key_count);
    LINE("%s tally%d({args.%s, %s, %s, %s}, %s);", tally_type(e, store), n,
         kernel_buffer_name(e->kernel, store->buffer).text, first, stride, keys,
         n == 0 ? "0" : writer_index(&e->out, TEXT("first_word%d", n), cells->first_word));
}

void emit_tally_term(struct emitter *e, const struct store *store)
{
    const int *args = e->kernel->values[store->value].args;
    const char *exists = element_exists(e);
    LINE("tally%d.add(%s, %s, %s, %s);", number(e, store), slot_text(e), value_text(e, args[0]),
         value_text(e, args[1]), exists ? exists : "true");
}

void emit_tally_end_of_tile(struct emitter *e, const struct store *store)
{
    if (store->key_count > 0)
        LINE("tally%d.end_tile();", number(e, store));
}

void emit_tally_end(struct emitter *e, const struct store *store)
{
    if (store->key_count > 0)
        LINE("tally%d.finish();", number(e, store));
}
