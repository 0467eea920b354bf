/* Launching ahead of a request.
 *
 * A client that calls in a loop asks for the same launch again and again, and launching is a
 * quarter of its round trip. So while it reads one reply, that launch is made once more, and waits
 * at a gate. If the very same launch is then asked for, the gate opens, and the kernel may come
 * back to it for more. Otherwise the kernel leaves, having touched nothing: at once if the stream
 * gets other work, or else when its patience ends. */
#pragma once

#include "engine/backend/cuda/device.h"

/* Zeroed but for its first two members, it is ready. */
struct standby {
    struct cuda_device *device;
    struct gate *gate; /* Zeroed, pinned memory. */
    uint64_t ticket;
    unsigned turns_left; /* Unless 0, a kernel may be at the gate for that ticket. */
    bool is_expected; /* The last launch was the same as the one before, and came soon after it. */
    uint64_t launched_ns;

    struct cuda_launch last; /* Of those that are fit to be made ahead. */
    uint64_t unload_count;   /* The device's, when it was made. */
    bool takes_turns;
    size_t parameter_bytes;
    struct {
        struct batch_header header;
        char arguments[PLAN_BATCH_ARGUMENT_BYTES];
    } parameter;
};

/* For a launch of one batched run that is the first command on an idle stream. Sets `*is_made`
 * if a waiting kernel has taken its place. `takes_turns` if one launch of it may run several times.
 */
fw_status standby_offer(struct standby *standby, const struct cuda_launch *launch,
                        size_t parameter_bytes, bool takes_turns, bool *is_made, fw_error *error);

/* Before any command is queued. */
void standby_dismiss(struct standby *standby);

/* For an idle stream, whose next mark will have that number. */
void standby_launch_ahead(struct standby *standby, uint64_t next_mark);
