/* libfusewire: the C client of the fusewire daemon.
 *
 * Build a request, pass it to fw_call (or to fw_send and fw_receive), and read the response. A
 * function that can fail returns a status and fills `error`, which must not be NULL. The library
 * never prints, exits or raises a signal. Every `_free` function accepts NULL.
 *
 * A client is for one thread at a time. Any number of threads may share what they only read: a
 * response, or a request that they send. */
#ifndef FUSEWIRE_H
#define FUSEWIRE_H

#include <stdbool.h>
#include <stdint.h>

#include "fusewire_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fw_client fw_client;
typedef struct fw_graph fw_graph;
typedef struct fw_request fw_request;
typedef struct fw_response fw_response;

/* Describes a tensor, and owns nothing. The data is little-endian, in C order. */
typedef struct fw_tensor {
    fw_dtype dtype;
    int rank;
    int64_t shape[FW_MAX_RANK];
    const void *data;
} fw_tensor;

/* The size of the data, or 0 if the dtype or the shape is not valid. */
size_t fw_tensor_bytes(const fw_tensor *tensor);

/* Graphs: an expression as a list of operations, for programs that would rather not write text.
 *
 * Building reports no errors. A graph remembers its first failure, a NULL graph stands for a lack
 * of memory, and either is reported when a request made from it is sent. Strings and lists are
 * copied. */

typedef uint32_t fw_node;

fw_graph *fw_graph_new(void);
void fw_graph_free(fw_graph *graph);

fw_node fw_graph_input(fw_graph *graph, const char *name);
fw_node fw_graph_int(fw_graph *graph, int64_t value);
fw_node fw_graph_float(fw_graph *graph, double value);

/* `op` is a function of the language, such as "multiply" or "sum". */
fw_node fw_graph_op(fw_graph *graph, const char *op, const fw_node *args, size_t arg_count);

/* Give a node a keyword argument, such as "axis", "keepdims" or "dtype". */
void fw_graph_set_bool(fw_graph *graph, fw_node node, const char *keyword, bool value);
void fw_graph_set_int(fw_graph *graph, fw_node node, const char *keyword, int64_t value);
void fw_graph_set_float(fw_graph *graph, fw_node node, const char *keyword, double value);
void fw_graph_set_text(fw_graph *graph, fw_node node, const char *keyword, const char *value);
void fw_graph_set_ints(fw_graph *graph, fw_node node, const char *keyword, const int64_t *values,
                       size_t count);

/* Appends a node to the outputs. */
void fw_graph_output(fw_graph *graph, fw_node node);

/* Requests. One can be sent any number of times, on any clients.
 *
 * As with graphs, a failure while building, or a NULL request, is reported when it is sent.
 * Everything is copied but a tensor's data, which each send reads in place. */

fw_request *fw_request_eval(const char *expression);
fw_request *fw_request_eval_graph(const fw_graph *graph);

/* Compile without running. The inputs' data is not sent, and may be NULL. */
fw_request *fw_request_prepare(const char *expression);
fw_request *fw_request_prepare_graph(const fw_graph *graph);

/* A resident tensor whose name starts with "/" is shared between connections and stays until it
 * is dropped. Any other is private to its connection, and goes with it. */
fw_request *fw_request_put(const char *name, const fw_tensor *tensor);
fw_request *fw_request_get(const char *name);
fw_request *fw_request_drop(const char *name);
fw_request *fw_request_list(void);

fw_request *fw_request_stats(void);
fw_request *fw_request_functions(void);
fw_request *fw_request_hello(void);

void fw_request_free(fw_request *request);

/* Tensors go in the request's own message up to this many bytes in all, 1 MiB by default, and
 * after that in chunks. Only a test of the transport needs to change it. */
void fw_request_limit_inline(fw_request *request, size_t size_bytes);

/* Add an input to an eval or a prepare. A number is weak, like a literal, and giving it another
 * value compiles nothing. */
void fw_input_tensor(fw_request *request, const char *name, const fw_tensor *tensor);
void fw_input_resident(fw_request *request, const char *name, const char *resident);
void fw_input_bool(fw_request *request, const char *name, bool value);
void fw_input_int(fw_request *request, const char *name, int64_t value);
void fw_input_uint(fw_request *request, const char *name, uint64_t value);
void fw_input_float(fw_request *request, const char *name, double value);

/* Say where the next output goes: back in the response, into a resident tensor, or added to one.
 * Make one call for each output, or none to have them all sent back. */
void fw_into_response(fw_request *request);
void fw_into_resident(fw_request *request, const char *resident);
void fw_into_add(fw_request *request, const char *resident);

/* Or over a resident tensor's rows from `start` on, at a cost that grows with those rows only. It
 * must have the tensor's dtype and, but for its first size, its shape. */
void fw_into_rows(fw_request *request, const char *resident, uint64_t start);

/* Or into the data of a tensor of yours, whose dtype and shape it must have. Leave the data alone
 * until the response has arrived; after a failure it is undefined. */
void fw_into_tensor(fw_request *request, const fw_tensor *tensor);

/* Clients. */

/* Connects to `address`, such as "unix:/run/fusewire.sock", "tcp://127.0.0.1:7070" or
 * "tls://gpu.example.com:7070". NULL stands for $FUSEWIRE_ADDRESS or, without that, this user's
 * default socket. Over TLS, the daemon's certificate must name the host, and be signed by one in
 * $FUSEWIRE_CA_FILE or, without that, one that the system trusts. On failure `*client` is NULL. */
fw_status fw_client_new(const char *address, fw_client **client, fw_error *error);

/* The same with an account's token, which TCP and TLS need. NULL stands for $FUSEWIRE_TOKEN, which
 * fw_client_new uses. */
fw_status fw_client_new_with_token(const char *address, const char *token, fw_client **client,
                                   fw_error *error);

/* Closes the connection, which cancels the requests in flight and frees its shared memory. */
void fw_client_free(fw_client *client);

/* Sends a request and waits for its response, which the caller frees. On failure, the daemon's
 * refusal included, `*response` is NULL. Other responses that arrive are kept for fw_receive. */
fw_status fw_call(fw_client *client, const fw_request *request, fw_response **response,
                  fw_error *error);

/* Sends a request without waiting for its response, which will carry `tag`. On return the request
 * and its inputs' data may be changed or freed, unless that is in shared memory. Responses that
 * arrive meanwhile are kept, so no depth of pipeline or size of tensor can deadlock. */
fw_status fw_send(fw_client *client, const fw_request *request, uint64_t tag, fw_error *error);

#define FW_FOREVER (-1)

/* Waits for the response to any request from fw_send or fw_submit; the caller frees it. If
 * `timeout_us` passes first, the status is FW_OK and `*response` is NULL. The status is the
 * connection's: for the request's own, see fw_response_status. Once a connection has failed, so
 * does every later send, and every receive after those of the responses that had already arrived.
 */
fw_status fw_receive(fw_client *client, int64_t timeout_us, fw_response **response,
                     fw_error *error);

/* Your own event loop. Watch the descriptor, level-triggered: always for reading, and for writing
 * while fw_client_wants_to_write. At each event, call fw_receive with a timeout of 0 until it gives
 * no response. None of these blocks. */

/* It stays the same until fw_client_free. */
int fw_client_descriptor(const fw_client *client);
bool fw_client_wants_to_write(const fw_client *client);

/* Queues a request, to go with the others in the next write. The request may be freed at once, but
 * its tensors' data is in use until the response has arrived. With 1,024 in flight it fails, and
 * the client stays usable. */
fw_status fw_submit(fw_client *client, const fw_request *request, uint64_t tag, fw_error *error);

/* Writes as much of the queue as the socket takes. So does fw_receive, when it has no response at
 * hand. */
fw_status fw_flush(fw_client *client, fw_error *error);

/* Shared memory, over a Unix socket. A tensor whose data lies in it, at a multiple of 16 bytes, is
 * passed without a copy whenever that client sends it: as an input, to a put, or to fw_into_tensor.
 * The data is then in use until the response has arrived. */

/* Gives zeroed data to a tensor whose dtype and shape are set, and returns it for you to fill, or
 * NULL. It takes about 0.4 ms a MiB, so keep it for many requests. A client may have 256. */
void *fw_tensor_alloc(fw_client *client, fw_tensor *tensor, fw_error *error);

/* The data is gone afterwards, even if the daemon could not be told. */
fw_status fw_tensor_free(fw_client *client, fw_tensor *tensor, fw_error *error);

/* Responses. One may outlive its client, and what it returns is valid until it is freed. An index
 * past the count gives NULL. */

void fw_response_free(fw_response *response);

fw_status fw_response_status(const fw_response *response, fw_error *error);
uint64_t fw_response_tag(const fw_response *response);

/* When its last byte was read, by CLOCK_MONOTONIC: perhaps long before fw_receive returns it. */
uint64_t fw_response_arrival_ns(const fw_response *response);

/* The outputs of an eval or a prepare, the tensor of a get, or the entries of a list. Data is yours
 * from fw_into_tensor, or else aligned to 64 bytes. It is NULL where the tensor was only described.
 * The name is that of a listed tensor, or of an output that stayed resident; any other has NULL. */
size_t fw_response_tensor_count(const fw_response *response);
const fw_tensor *fw_response_tensor(const fw_response *response, size_t index);
const char *fw_response_tensor_name(const fw_response *response, size_t index);

/* Without the terminator. A name that another client chose may have NUL bytes of its own. */
size_t fw_response_tensor_name_bytes(const fw_response *response, size_t index);

typedef struct fw_kernel {
    const char *schedule;
    const char *source;
} fw_kernel;

/* The plan from a prepare. */
size_t fw_response_kernel_count(const fw_response *response);
const fw_kernel *fw_response_kernel(const fw_response *response, size_t index);
uint64_t fw_response_peak_bytes(const fw_response *response);

typedef struct fw_counter {
    const char *name;
    uint64_t value;
} fw_counter;

/* The counters from a stats, or the limits from a hello. */
size_t fw_response_counter_count(const fw_response *response);
const fw_counter *fw_response_counter(const fw_response *response, size_t index);

typedef struct fw_function {
    const char *name;
    const char *const *aliases;
    size_t alias_count;
    const char *group;     /* A heading, such as "Reductions". A group's functions are adjacent. */
    const char *signature; /* Such as "sum(x, axis=None, *, keepdims=False)". */
    const char *summary;
    bool is_method;    /* Also x.name(...). */
    bool is_attribute; /* Also x.name. */
} fw_function;

/* The language's functions, from fw_request_functions. */
size_t fw_response_function_count(const fw_response *response);
const fw_function *fw_response_function(const fw_response *response, size_t index);

typedef struct fw_daemon {
    uint64_t protocol;
    const char *version;
    const char *instance;    /* New at each start. */
    const char *device_kind; /* "cuda" or "cpu". */
    const char *device_name;
} fw_daemon;

/* NULL unless the response is to a hello. */
const fw_daemon *fw_response_daemon(const fw_response *response);

#ifdef __cplusplus
}
#endif

#endif
