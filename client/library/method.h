/* The calls that the library makes. */
#pragma once

/* Columns: id, name on the wire, whether large results may come in chunks, reader of the result. */
#define CLIENT_METHOD_TABLE(ROW)                       \
    ROW(EVAL, "eval", true, read_outputs)              \
    ROW(PREPARE, "prepare", false, read_plan)          \
    ROW(PUT, "put", false, NULL)                       \
    ROW(GET, "get", true, read_fetched)                \
    ROW(DROP, "drop", false, NULL)                     \
    ROW(LIST, "list", false, read_listing)             \
    ROW(ALLOC, "alloc", false, read_region)            \
    ROW(FREE, "free", false, NULL)                     \
    ROW(STATS, "stats", false, read_counters)          \
    ROW(FUNCTIONS, "functions", false, read_functions) \
    ROW(HELLO, "hello", false, read_greeting)

enum client_method {
#define ROW(id, name, chunked, reader) CALL_##id,
    CLIENT_METHOD_TABLE(ROW)
#undef ROW
};
