/* Memory and streams for a back end whose device is the host. A host stream is a thread with a
 * queue of commands, and calls its waker when a mark passes.
 *
 * Those from host_allocate on, but for the two that set up a stream, are entries for a table of
 * backend_functions, as they stand. */
#pragma once

#include "engine/backend/backend.h"

/* Runs one launch to its end, on the stream's thread as a rule. After a failure the stream skips
 * ahead to the next mark, which reports it, and skips the rest of a lone run. */
typedef fw_status host_run_fn(const struct launch *launch, fw_error *error);

host_run_fn host_interpret;

/* A share of the memory that this process may use. */
size_t host_default_max_bytes(void);

/* All that the process may use. */
size_t host_memory_bytes(void);

fw_status host_allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                        void **memory, fw_error *error);
fw_status host_pin(struct backend *backend, size_t size_bytes, void **memory, fw_error *error);
void host_free(struct backend *backend, void *memory); /* Also serves as `unpin`. */

fw_status host_stream_open(host_run_fn *run, struct waker waker, struct stream **stream,
                           fw_error *error);

/* From now on, a lone run on an idle stream takes place within `mark`, on the caller's thread. That
 * is quicker than to wake another thread and hear back. */
void host_stream_expect_brief_work(struct stream *stream);

void host_stream_close(struct stream *stream);

fw_status host_stream_copy(struct stream *stream, void *to, const void *from, size_t size_bytes,
                           const atomic_bool *stop, fw_error *error);
fw_status host_stream_zero(struct stream *stream, void *memory, size_t size_bytes, fw_error *error);
fw_status host_stream_launch(struct stream *stream, const struct launch *launch, fw_error *error);
void host_stream_mark(struct stream *stream);
enum mark_state host_stream_poll(struct stream *stream, fw_error *error);
