/* SPDX-License-Identifier: BSD-3-Clause */
/* An identifier: what a socket is to TCP. The engine's lock guards all of them. */
#include "sim/cm/id.h"

#include "sim/base/util.h"

#include <stdlib.h>
#include <unistd.h>

struct table cm_ids;

struct cm_id *id_new(struct cm_file *file, enum rdma_ucm_port_space space)
{
    struct cm_id *id = calloc(1, sizeof(*id));

    if (!id || !table_insert(&cm_ids, id, MAX_IDS, &id->handle)) {
        free(id);
        return NULL;
    }
    id->file = file;
    id->space = space;
    id->socket = -1;
    id->terms.receive_psn = clock_ns() & PSN_MASK; /* Linux draws it at random */
    return id;
}

void id_free(struct cm_id *id)
{
    if (id->socket >= 0)
        close(id->socket);
    table_remove(&cm_ids, id->handle);
    free(id->request);
    free(id);
}
