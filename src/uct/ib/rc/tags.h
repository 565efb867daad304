/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag-matching offload: the adapter's list of receives, and rendezvous sends in progress. */
#ifndef RCX_RC_TAGS_H
#define RCX_RC_TAGS_H

#include "uct/ib/mlx5/ring/tag_wqe.h"
#include "uct/ib/rc/ep.h"

enum {
    RCX_NO_ENTRY = UINT16_MAX,
    RCX_TAG_HEADER_SIZE = sizeof(struct ibv_tmh)
};

/* A receive in the adapter's list. */
typedef struct {
    uct_tag_context_t *context; /* NULL once the user has been told, or has forced a cancel */
    void *buffer;
    uint32_t length;
    uint32_t immediate_high; /* this and the next are the sender's, noted when it matched */
    uct_tag_t tag;
    uint16_t next;    /* in the free list, or in its bucket of buffers */
    uint8_t cqes_due; /* the entry is free when the adapter has nothing more to say of it */
    bool cancelled, matched;
    bool unfinished; /* matched by a rendezvous that does not fit */
} rcx_tag_entry_t;

typedef struct {
    uct_completion_t *comp;
    rcx_ep_t *ep; /* NULL if the slot is free */
    uint32_t id; /* the index, below a count of the slot's uses, so that a stale id finds nothing */
    uint32_t next_free;
    uint64_t position; /* of its header in the send ring */
} rcx_rendezvous_t;

struct rcx_tags {
    rcx_txwq_t commands;
    rcx_qp_t command_qp;
    uint16_t unexpected; /* messages seen; the adapter matches only while it has sent no more */

    rcx_tag_entry_t *entries;
    uint16_t first_free, last_free; /* the adapter has been told that first_free comes next */
    bool stopped;                   /* the adapter takes no more requests */
    uint16_t *buckets;
    uint32_t bucket_mask;

    /* The entries that list requests on their way are about; their CQEs come in order. */
    uint16_t *requests;
    uint32_t requests_sent, requests_done;

    rcx_rendezvous_t *rendezvous;
    uint32_t rendezvous_slots, first_free_rendezvous;
    uint32_t rendezvous_header_room;

    uct_tag_unexp_eager_cb_t on_eager;
    uct_tag_unexp_rndv_cb_t on_rendezvous;
    void *on_eager_arg, *on_rendezvous_arg;
};

/* tag_list.c */
ucs_status_t rcx_tags_create(rcx_iface_t *iface, rcx_fault_t *fault);
void rcx_tags_destroy(rcx_iface_t *iface);
void rcx_tags_set_callbacks(rcx_tags_t *tags, const uct_iface_params_t *params);

/* The adapter has said one of the things that were due. */
void rcx_tags_settle_entry(rcx_tags_t *tags, uint16_t index);

/* Parts the entry from its receive, and returns that, or NULL if that has happened before. */
uct_tag_context_t *rcx_tags_detach(rcx_tags_t *tags, uint16_t index);

/* For a list whose command QP or device has failed: from now on it refuses receives. */
void rcx_tags_stop(rcx_iface_t *iface);

/* Ends the receives that wait for a CQE which a stopped list will not write. */
void rcx_tags_end_stranded(rcx_iface_t *iface);

RCX_INLINE uint16_t *rcx_tags_bucket(const rcx_tags_t *tags, const void *buffer)
{
    return &tags->buckets[((uintptr_t)buffer * UINT64_C(0x9e3779b97f4a7c15) >> 48) &
                          tags->bucket_mask];
}

/* Takes one block. The ring cannot fill: an entry has at most two requests on their way. */
RCX_INLINE void rcx_tags_post_request(rcx_tags_t *tags, rcx_mmio_mode_t mode,
                                      rcx_list_request_t request, size_t segments)
{
    rcx_txwq_t *ring = &tags->commands;
    rcx_wqe_t *wqe = rcx_txwq_at(ring, ring->head);

    request.unexpected = tags->unexpected;
    rcx_segment_set_list_request(wqe->body, request);
    rcx_wqe_set_control(wqe, ring->qpn_word, ring->head, segments,
                        (rcx_verb_t){.opcode = RCX_OPCODE_TAG_LIST});
    rcx_txwq_publish(ring, ++ring->head);
    rcx_doorbell_ring(ring->doorbell, mode, wqe, 1);
}

/* rendezvous.c */
/* NULL if host memory runs out. */
rcx_rendezvous_t *rcx_rendezvous_begin(rcx_ep_t *ep, uct_completion_t *comp);
ucs_status_t rcx_rendezvous_cancel(uct_ep_h tl_ep, void *handle);
void rcx_rendezvous_finish(rcx_iface_t *iface, const rcx_cqe_t *cqe, uint32_t id);
/* Ends those that were posted from this ring position on. A status of UCS_OK tells nobody. */
void rcx_rendezvous_end_all(rcx_ep_t *ep, uint64_t from, ucs_status_t status);

/* tag_receive.c */
void rcx_tags_receive(rcx_iface_t *iface, rcx_cqe_t *cqe);
void rcx_tags_receive_fragment(rcx_iface_t *iface, rcx_cqe_t *cqe);
uint32_t rcx_tags_cqe_bytes(const rcx_iface_t *iface, const rcx_cqe_t *cqe);

/* The bytes of a tag header as UCX fills them: nothing is swapped. */
RCX_INLINE void rcx_tag_header_set(uint8_t *to, enum ibv_tmh_op opcode, uct_tag_t tag,
                                   uint32_t context)
{
    struct ibv_tmh header = {.opcode = opcode, .app_ctx = context, .tag = tag};

    memcpy(to, &header, sizeof(header));
}

#endif
