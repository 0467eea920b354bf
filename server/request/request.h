/* A request, from its arrival until the device is done with it.
 *
 * Every method takes the same road: its arguments are read, its chunks arrive, its names resolve,
 * it plans, it runs, it commits and it replies. A method only fills in its own steps. */
#pragma once

#include "protocol/message.h"
#include "protocol/tensor.h"
#include "server/connection/connection.h"

#define REQUEST_DEFAULT_TIMEOUT_MS 600000

struct method {
    /* Sets up the request's inputs and outputs. Of the arguments, only strings and bins last. */
    fw_status (*read)(struct request *request, const msgpack_object *arguments, fw_error *error);

    /* Either may be NULL. Each may start jobs, and the next step waits for them. */
    fw_status (*plan)(struct request *request, fw_error *error);
    fw_status (*run)(struct request *request, fw_error *error);

    /* Packs the result. It follows the commit, so only a method that writes nothing may fail. */
    fw_status (*reply)(struct request *request, struct buffer *out, fw_error *error);

    bool reads_every_name;
    bool is_repeated; /* repeats.c keeps what `read` sets up, and must know all of it. */
};

struct request_input {
    struct span name;
    struct wire_tensor wire; /* A resident tensor's type is filled in when its name resolves. */
    struct tensor *tensor;   /* Owned. */
    struct region *region;   /* Owned. `wire.data` lies in it. */
    size_t received_bytes;
};

struct request_output {
    struct wire_target target;
    struct wire_tensor wire;   /* How the reply describes it. */
    struct region *region;     /* Owned. The target's. */
    struct name_claim *claim;  /* NULL unless it goes to a name. */
    struct operand table_copy; /* Owned. Gets the rows if others hold the name's tensor. */
};

enum request_stage {
    STAGE_QUEUED, /* For device memory to upload to. */
    STAGE_RECEIVING,
    STAGE_RESOLVING,
    STAGE_PLANNING,
    STAGE_RUNNING,
    STAGE_DRAINING, /* This and the next two take no time unless it writes rows: see rows.h. */
    STAGE_CLONING,
    STAGE_PATCHING,  /* It has committed. */
    STAGE_STREAMING, /* It has committed and replied, and has chunks to send. */
    STAGE_ORPHANED,  /* Its connection closed while it was patching. */
    STAGE_ENDED,     /* It is no longer in flight, and is freed after its last job. */
};

struct request {
    struct connection *connection;
    struct account *account; /* It may outlast its connection's stay there. */
    const struct method *method;
    uint32_t id;
    enum request_stage stage;
    struct list link;
    struct list planned_link;
    struct list streaming_link;
    struct request *next_by_id;
    struct list jobs;
    struct list spare_jobs; /* They live in the arena. */
    uint64_t timeout_ms;
    uint64_t deadline_ms;
    uint64_t arrival_ns;  /* Of its last byte. */
    uint64_t planning_ns; /* When it began to wait for a plan; 0 if it did not have to. */
    uint64_t compile_ns;  /* How long it waited. */
    uint64_t device_ns;   /* How long its run was with the device. */

    struct arena arena;
    struct block *message_block;
    size_t held_bytes; /* Its part of the connection's request_bytes. */

    struct request_input *inputs; /* Those with names come first, sorted. */
    size_t input_count;
    size_t named_input_count;
    size_t due_bytes;      /* In chunks that have yet to arrive. */
    size_t incoming_bytes; /* Its part of the connection's. */

    struct request_output *outputs;
    struct operand *results; /* One for each output. Tensors are owned. */
    size_t output_count;
    bool may_chunk;
    struct block *reply_block; /* Holds the outputs that go in the reply, unless the arena does. */
    size_t promised_bytes;

    struct transaction transaction;
    bool writes_rows;
    uint64_t patience_ends_ms; /* With the readers of the tensors that get the rows. */

    struct program program;
    struct program_input *program_inputs; /* Their types are known only once names resolve. */
    const struct plan *plan;
    bool holds_plan;

    uint64_t alloc_bytes;
    bool reserves_region;
    struct region *new_region; /* Owned. */

    /* While it is queued, the first chunk to upload. While it streams, the one to download. */
    struct wire_chunk chunk;
    size_t chunk_offset_bytes;
    struct block *chunk_block;
};

/* A request as it has arrived, in the inbox's block. */
struct call {
    uint32_t id;
    struct span bytes; /* From the method on. */
    const struct method *method;
    const msgpack_object *arguments;
    const struct repeat *repeat; /* In place of the arguments, unless NULL. */
};

/* Unless it fails, the call will be answered. */
fw_status request_start(struct connection *connection, const struct call *call, fw_error *error);

void request_free_spares(struct worker *worker);

/* Answers a request that was never started. */
void request_refuse(struct connection *connection, uint32_t id, const fw_error *error);

struct request *request_find(struct connection *connection, uint32_t id);
bool request_has_committed(const struct request *request);

/* For a method's steps. The first counts host memory as the request's, until it is freed. */
void request_hold(struct request *request, size_t size_bytes);
fw_status request_add_inputs(struct request *request, size_t count, fw_error *error);
fw_status request_add_outputs(struct request *request, size_t count, fw_error *error);

/* The cache cannot evict a plan that is in use, so it counts as the connection's host memory: once,
 * for as long as any request in flight holds it. */
fw_status request_hold_plan(struct request *request, fw_error *error);

/* Any of the rest may free the request. */

/* Takes every step that is no longer waiting for something. */
void request_advance(struct request *request);

/* Answers with an error, and changes nothing resident. */
void request_fail(struct request *request, const fw_error *error);
void request_expire(struct request *request);

/* Ends it with no further word. If it is patching, it keeps its names until it has finished. */
void request_end(struct request *request);
