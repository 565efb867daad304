/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the senders of a DCT apart, as far as that can be done. */
#include "uct/ib/dc/receive.h"

#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/rx/poll.h"

#include <stdlib.h>

/* One that is between messages is free for any other sender. */
typedef struct rcx_dc_source {
    struct rcx_dc_source *next;
    uint64_t lid_and_dci;
    rcx_fragments_t fragments;
} source_t;

rcx_origin_t rcx_dc_origin(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_receiving(rx);

    if (dc->common.port.address.ethernet || rcx_cqe_opcode(cqe) == MLX5_CQE_RESP_ERR)
        return (rcx_origin_t){NULL, NULL};
    dc->origin = rcx_dc_address_in(&dc->common.port, &(rcx_av_t){.local.lid = cqe->slid});
    return (rcx_origin_t){NULL, &dc->origin};
}

rcx_fragments_t *rcx_dc_find_fragments(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_receiving(rx);
    uint64_t key = (uint64_t)be16toh(cqe->slid) << 32 | (be32toh(cqe->flags_rqpn) & 0xffffff);
    source_t *found = NULL;

    for (source_t *source = dc->sources; source != NULL; source = source->next) {
        if (source->fragments.state == RCX_FRAGMENTS_NONE)
            found = source;
        else if (source->lid_and_dci == key)
            return &source->fragments;
    }
    if (found == NULL) {
        found = calloc(1, sizeof(*found));
        if (found == NULL) {
            rcx_rx_drop(rx, cqe, "there is no host memory to keep track of its fragments");
            return NULL;
        }
        found->next = dc->sources;
        dc->sources = found;
    }
    found->lid_and_dci = key;
    return &found->fragments;
}

void rcx_dc_forget_sources(rcx_dc_iface_t *dc)
{
    for (source_t *source; (source = dc->sources) != NULL; free(source))
        dc->sources = source->next;
}

/* The target carries on, and the sender learns of the failure from its own CQE. */
void rcx_dc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    if (rcx_cqe_error(cqe)->syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR)
        rcx_rx_drop(rx, cqe,
                    "it is longer than a receive buffer of %u bytes; check that SEG_SIZE and the "
                    "TM_ settings are the same on both sides",
                    rx->plan->segment_size);
    else
        ucs_debug("rcx: %s: %s", rcx_rx_name(rx), rcx_describe_cqe(cqe).text);
}
