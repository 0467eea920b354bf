#pragma once

#include "client/library/incoming.h"
#include "client/library/mappings.h"
#include "client/library/outgoing.h"
#include "common/spinner.h"

struct fw_client {
    struct transport transport;
    struct outgoing outgoing;
    struct incoming incoming;
    struct flights flights;
    struct mappings mappings;
    fw_error failure; /* What ended the connection. */

    struct spinner spinner;
    uint64_t sleeps_until_ns;
    bool spinning_pays; /* The last wait was short. */
};
