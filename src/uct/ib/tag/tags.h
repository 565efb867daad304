/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag-matching offload: the adapter's list of receives, and rendezvous sends in progress. */
#ifndef RCX_TAG_TAGS_H
#define RCX_TAG_TAGS_H

#include "uct/ib/mlx5/ring/tag_wqe.h"
#include "uct/ib/proto/sender.h"
#include "uct/ib/rx/rx.h"

enum {
    RCX_NO_ENTRY = UINT16_MAX,
    RCX_TAG_HEADER_SIZE = sizeof(struct ibv_tmh),
    /* The first bytes of a rendezvous header that is too long ride in the tag header. */
    RCX_RENDEZVOUS_SPILL = 2
};

typedef enum {
    RCX_TAGS_EXPECTED,
    RCX_TAGS_UNEXPECTED,
    RCX_TAGS_RENDEZVOUS_UNEXPECTED,
    RCX_TAGS_REQUEST_EXPECTED,
    RCX_TAGS_REQUEST_UNEXPECTED,
    RCX_TAGS_RENDEZVOUS_SENT,
    RCX_TAGS_RENDEZVOUS_FINISHED,
    RCX_TAGS_TRUNCATED,
    RCX_TAGS_LIST_ADD,
    RCX_TAGS_LIST_CANCEL,
    RCX_TAGS_LIST_SYNC,
    RCX_TAG_COUNTERS
} rcx_tag_counter_t;

typedef enum {
    RCX_FRAGMENTS_NONE,
    RCX_FRAGMENTS_DELIVERED,
    RCX_FRAGMENTS_DROPPED
} rcx_fragments_state_t;

/* The unexpected message that is arriving in fragments. */
typedef struct {
    void *context;
    uct_tag_t tag;
    uint32_t immediate_high;
    rcx_fragments_state_t state;
} rcx_fragments_t;

/* What tag offload keeps for each peer. It starts as zeros, but for the sender. */
typedef struct {
    rcx_sender_t *sender;
    uint32_t rendezvous_sent; /* and not yet finished */
    uint64_t
        origin; /* added to ring positions, so that they rise from one lent queue to the next */
} rcx_tag_peer_t;

/* The ways up: whose message a CQE announces. Each gives NULL if that endpoint is gone. */
typedef struct {
    /* Itself NULL where a CQE leads to no endpoint. */
    rcx_tag_peer_t *(*find_peer)(rcx_rx_t *rx, const rcx_cqe_t *cqe);
    /* It starts as zeros. */
    rcx_fragments_t *(*find_fragments)(rcx_rx_t *rx, const rcx_cqe_t *cqe);
} rcx_tag_calls_t;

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
    rcx_tag_peer_t *peer; /* NULL if the slot is free */
    uint32_t id; /* the index, below a count of the slot's uses, so that a stale id finds nothing */
    uint32_t next_free;
    uint64_t position; /* of its header in the send ring */
} rcx_rendezvous_t;

typedef struct {
    rcx_rx_filter_t filter;
    rcx_rx_t *rx;
    rcx_tx_t *tx;
    const rcx_tag_calls_t *calls;

    rcx_txwq_t commands;
    rcx_qp_t command_qp;
    uint16_t unexpected; /* messages seen; the adapter matches only while it has sent no more */

    rcx_tag_entry_t *entries;
    uint32_t size; /* of the list; the entries are two more */
    uint32_t max_receive;
    uint16_t first_free, last_free; /* the adapter has been told that first_free comes next */
    bool stopped;                   /* the adapter takes no more requests */
    uint16_t *buckets;
    uint32_t bucket_mask;

    /* The entries that list requests on their way are about; their CQEs come in order. */
    uint16_t *requests;
    uint32_t requests_sent, requests_done;

    rcx_rendezvous_t *rendezvous;
    uint32_t rendezvous_slots, first_free_rendezvous;
    uint32_t rendezvous_headers_size, rendezvous_header_room; /* ours, and then the user's */

    uct_tag_unexp_eager_cb_t on_eager;
    uct_tag_unexp_rndv_cb_t on_rendezvous;
    void *on_eager_arg, *on_rendezvous_arg;

    uint64_t counters[RCX_TAG_COUNTERS];
} rcx_tags_t;

/* On DC, the address of the sender's DCT follows the two headers of verbs. */
RCX_INLINE size_t rcx_rendezvous_headers_size(bool has_return_address)
{
    return RCX_TAG_HEADER_SIZE + sizeof(struct ibv_rvh) +
           (has_return_address ? sizeof(rcx_segment_t) : 0);
}

/* The bytes of a tag header as UCX fills them: nothing is swapped. */
RCX_INLINE void rcx_tag_header_set(uint8_t *to, enum ibv_tmh_op opcode, uct_tag_t tag,
                                   uint32_t context)
{
    struct ibv_tmh header = {(uint8_t)opcode, {0}, context, tag};

    memcpy(to, &header, sizeof(header));
}

#endif
