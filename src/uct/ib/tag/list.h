/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's list of receives, and the QP that carries requests to it. */
#ifndef RCX_TAG_LIST_H
#define RCX_TAG_LIST_H

#include "uct/ib/tag/tags.h"

/* `*created` needs rcx_tags_destroy after a failure too. */
ucs_status_t rcx_tags_create(rcx_rx_t *rx, rcx_tx_t *tx, rcx_tags_t **created, rcx_fault_t *fault);
void rcx_tags_destroy(rcx_tags_t *tags);

/* The list's CQEs make progress tend the receive ring, so that must have been started. */
RCX_COLD bool rcx_tags_start_receives(rcx_tags_t *tags);

/* The adapter has said one of the things that were due. */
void rcx_tags_settle_entry(rcx_tags_t *tags, uint16_t index);

/* Parts the entry from its receive, and returns that, or NULL if that has happened before. */
uct_tag_context_t *rcx_tags_detach(rcx_tags_t *tags, uint16_t index);

/* For a list whose command QP or device has failed: from now on it refuses receives. */
void rcx_tags_stop(rcx_tags_t *tags);

/* Ends the receives that wait for a CQE which a stopped list will not write. */
void rcx_tags_end_stranded(rcx_tags_t *tags);

RCX_INLINE uint16_t *rcx_tags_bucket(const rcx_tags_t *tags, const void *buffer)
{
    return &tags->buckets[((uintptr_t)buffer * UINT64_C(0x9e3779b97f4a7c15) >> 48) &
                          tags->bucket_mask];
}

/* Takes one WQEBB. The ring cannot fill: an entry has at most two requests on their way. */
RCX_INLINE void rcx_tags_post_request(rcx_tags_t *tags, rcx_mmio_mode_t mode,
                                      rcx_list_request_t request, size_t segments)
{
    rcx_txwq_t *ring = &tags->commands;
    rcx_wqe_t *wqe = rcx_txwq_at(ring, ring->head);

    request.unexpected = tags->unexpected;
    rcx_segment_set_list_request(wqe->body, request);
    rcx_wqe_set_ctrl(wqe, ring->qpn_word, ring->head, segments,
                     (rcx_ctrl_t){.opcode = RCX_OPCODE_TAG_LIST});
    rcx_txwq_publish(ring, ++ring->head);
    rcx_doorbell_ring(ring->doorbell, mode, wqe, 1, 1);
}

#endif
