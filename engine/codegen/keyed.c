/* Calls on the device code for sorts, merges and tallies. */
#include "engine/codegen/emitter.h"

static const char *keys_text(struct emitter *e, int id)
{
    return TEXT("v%d%s", id, e->schedule->lanes > 1 ? "[0]" : "");
}

void emit_sort(struct emitter *e, int id)
{
    LINE("Sorter::tile(%s);", keys_text(e, id));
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

static const char *fold_text(struct emitter *e, const struct store *store)
{
    const char *term = fw_dtype_name(e->kernel->values[store->value].dtype);
    if (store->fold == OP_MAXIMUM)
        return TEXT("KeyedMaximum<%s>", term);
    return TEXT("KeyedSum<%s, %d, %d>", term, store->digits.lowest, store->digits.count);
}

void emit_tally_begin(struct emitter *e, const struct store *store)
{
    if (store->key_count == 0)
        return;
    const int n = number(e, store);
    const struct cells *cells = &e->schedule->cells[n];
    LINE("using Fold%d = %s;", n, fold_text(e, store));
    if (cells->window > 0)
        LINE("using Cells%d = CellsForAll<Threads, Fold%d, %d, %d>;", n, n, cells->window,
             cells->columns);
    else
        LINE("using Cells%d = CellsForSome<Threads, Fold%d, Index, %d>;", n, n, cells->count);

    const char *first = index_text(e, store->index);
    const char *stride = store->entry_stride == 1 ? "1"
                                                  : writer_index(&e->out, TEXT("entry_stride%d", n),
                                                                 store->entry_stride);
    const char *keys = writer_index(&e->out, TEXT("keys%d", n), store->key_count);
    LINE("Tally<Threads, Fold%d, Index, Cells%d> tally%d({args.%s, %s, %s, %s}, %s);", n, n, n,
         kernel_buffer_name(e->kernel, store->buffer).text, first, stride, keys,
         n == 0 ? "0" : writer_index(&e->out, TEXT("first_word%d", n), cells->first_word));
}

void emit_tally_term(struct emitter *e, const struct store *store)
{
    const int *args = e->kernel->values[store->value].args;
    emit_if(e, element_exists(e),
            TEXT("tally%d.add(%s, %s);", number(e, store), value_text(e, args[0]),
                 value_text(e, args[1])));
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
