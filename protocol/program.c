#include "protocol/program.h"

#include "protocol/pack.h"

/* More than any operation takes, which keeps the search for repeated keys short. */
#define MAX_NODE_KEYS 32

fw_status wire_check_count(size_t count, size_t limit, const char *what, fw_error *error)
{
    if (count <= limit)
        return FW_OK;
    return error_set(error, FW_RESOURCE_EXHAUSTED, "%zu %s are over the limit of %zu", count, what,
                     limit);
}

bool wire_number_read(const msgpack_object *value, struct literal *number)
{
    switch (value->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        *number = (struct literal){.kind = LITERAL_BOOL, .boolean = value->via.boolean};
        return true;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *number = (struct literal){
            .kind = value->via.u64 > INT64_MAX ? LITERAL_UNSIGNED : LITERAL_INTEGER,
            .unsigned_integer = value->via.u64,
        };
        return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *number = (struct literal){.kind = LITERAL_INTEGER, .integer = value->via.i64};
        return true;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *number = (struct literal){.kind = LITERAL_FLOAT, .real = value->via.f64};
        return true;
    default:
        return false;
    }
}

/* The framer has bounded the depth of this recursion. */
static fw_status read_literal(const msgpack_object *value, struct arena *arena,
                              struct literal *literal, fw_error *error)
{
    *literal = (struct literal){.kind = LITERAL_NONE};
    if (value->type == MSGPACK_OBJECT_NIL || wire_number_read(value, literal))
        return FW_OK;
    if (value_is_text(value)) {
        *literal = (struct literal){.kind = LITERAL_TEXT, .text = value_span(value)};
        return FW_OK;
    }
    if (value->type != MSGPACK_OBJECT_ARRAY)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "expected a number, a string, nil or an array, not %s",
                         value_print(value).text);

    const msgpack_object_array *array = &value->via.array;
    struct literal *items = ARENA_NEW(arena, struct literal, array->size);
    if (!items)
        return error_no_memory(error);
    for (size_t i = 0; i < array->size; i++)
        TRY(read_literal(&array->ptr[i], arena, &items[i], error));
    *literal = (struct literal){.kind = LITERAL_LIST, .list = {items, array->size}};
    return FW_OK;
}

void wire_literal_pack(struct buffer *out, const struct literal *literal)
{
    switch (literal->kind) {
    case LITERAL_NONE:
        pack_nil(out);
        break;
    case LITERAL_BOOL:
        pack_bool(out, literal->boolean);
        break;
    case LITERAL_INTEGER:
        pack_integer(out, literal->integer);
        break;
    case LITERAL_UNSIGNED:
        pack_unsigned(out, literal->unsigned_integer);
        break;
    case LITERAL_FLOAT:
        pack_double(out, literal->real);
        break;
    case LITERAL_TEXT:
        pack_text(out, literal->text);
        break;
    case LITERAL_LIST:
        pack_array(out, literal->list.count);
        for (size_t i = 0; i < literal->list.count; i++)
            wire_literal_pack(out, &literal->list.items[i]);
        break;
    }
}

static fw_status read_indexes(const msgpack_object *value, const char *what, struct arena *arena,
                              const uint32_t **indexes, size_t *count, fw_error *error)
{
    TRY(value_check(value, VALUE_ARRAY, what, error));
    const msgpack_object_array *array = &value->via.array;
    uint32_t *items = ARENA_NEW(arena, uint32_t, array->size);
    if (!items)
        return error_no_memory(error);
    for (size_t i = 0; i < array->size; i++) {
        if (value_check(&array->ptr[i], VALUE_UINT32, "a node's index", error) != FW_OK)
            return error_prefix(error, "%s: ", what);
        items[i] = (uint32_t)array->ptr[i].via.u64;
    }
    *indexes = items;
    *count = array->size;
    return FW_OK;
}

static fw_status check_node_keys(const msgpack_object_map *map, fw_error *error)
{
    TRY(wire_check_count(map->size, MAX_NODE_KEYS, "keys", error));
    for (size_t i = 0; i < map->size; i++) {
        TRY(value_check(&map->ptr[i].key, VALUE_NAME, "a key", error));
        const struct span key = value_span(&map->ptr[i].key);
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (span_equal(key, value_span(&map->ptr[earlier].key)))
                return error_set(error, FW_INVALID_ARGUMENT, "%s is given twice", quote(key).text);
        }
    }
    return FW_OK;
}

static fw_status read_node(const msgpack_object *value, struct arena *arena,
                           struct program_node *node, fw_error *error)
{
    TRY(value_check(value, VALUE_MAP, "a node", error));
    const msgpack_object_map *map = &value->via.map;
    TRY(check_node_keys(map, error));
    struct program_attribute *attributes = ARENA_NEW(arena, struct program_attribute, map->size);
    if (!attributes)
        return error_no_memory(error);
    node->attributes = attributes;

    for (size_t i = 0; i < map->size; i++) {
        const struct span key = value_span(&map->ptr[i].key);
        const msgpack_object *item = &map->ptr[i].val;
        if (span_is(key, "op")) {
            TRY(value_check(item, VALUE_NAME, "op", error));
            node->op = value_span(item);
        } else if (span_is(key, "args")) {
            TRY(read_indexes(item, "args", arena, &node->args, &node->arg_count, error));
        } else {
            struct program_attribute *attribute = &attributes[node->attribute_count++];
            attribute->name = key;
            if (read_literal(item, arena, &attribute->value, error) != FW_OK)
                return error_prefix(error, "%s: ", quote(key).text);
        }
    }
    return node->op.size > 0 ? FW_OK : error_set(error, FW_INVALID_ARGUMENT, "'op' is missing");
}

fw_status wire_graph_read(const msgpack_object *value, struct arena *arena, struct program *program,
                          fw_error *error)
{
    enum {
        NODES,
        OUTPUTS,
        COUNT
    };
    static const struct field fields[COUNT] = {
        [NODES] = {.name = "nodes", .type = VALUE_ARRAY, .required = true},
        [OUTPUTS] = {.name = "outputs", .type = VALUE_ARRAY, .required = true},
    };
    const msgpack_object *values[COUNT];
    if (fields_read(value, fields, COUNT, values, error) != FW_OK)
        return error_prefix(error, "graph: ");
    const msgpack_object_array *array = &values[NODES]->via.array;
    TRY(wire_check_count(array->size, PROGRAM_MAX_NODES, "nodes", error));
    TRY(wire_check_count(values[OUTPUTS]->via.array.size, PROGRAM_MAX_OUTPUTS, "outputs", error));

    struct program_node *nodes = ARENA_NEW(arena, struct program_node, array->size);
    if (!nodes)
        return error_no_memory(error);
    for (size_t i = 0; i < array->size; i++) {
        if (read_node(&array->ptr[i], arena, &nodes[i], error) != FW_OK)
            return error_prefix(error, "node %zu: ", i);
    }
    program->is_graph = true;
    program->nodes = nodes;
    program->node_count = array->size;
    return read_indexes(values[OUTPUTS], "outputs", arena, &program->outputs,
                        &program->output_count, error);
}

static void pack_indexes(struct buffer *out, const char *key, const uint32_t *indexes, size_t count)
{
    pack_string(out, key);
    pack_array(out, count);
    for (size_t i = 0; i < count; i++)
        pack_unsigned(out, indexes[i]);
}

static void pack_node(struct buffer *out, const struct program_node *node)
{
    pack_map(out, 1 + (node->arg_count > 0) + node->attribute_count);
    PACK_KEY(out, "op");
    pack_text(out, node->op);
    if (node->arg_count > 0)
        pack_indexes(out, "args", node->args, node->arg_count);
    for (size_t i = 0; i < node->attribute_count; i++) {
        pack_text(out, node->attributes[i].name);
        wire_literal_pack(out, &node->attributes[i].value);
    }
}

void wire_graph_pack(struct buffer *out, const struct program *program)
{
    pack_map(out, 2);
    PACK_KEY(out, "nodes");
    pack_array(out, program->node_count);
    for (size_t i = 0; i < program->node_count; i++)
        pack_node(out, &program->nodes[i]);
    pack_indexes(out, "outputs", program->outputs, program->output_count);
}
