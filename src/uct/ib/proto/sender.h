/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A sender: all that the protocol keeps for the requests to one peer. It posts on a send queue,
 * which it may share with other senders.
 */
#ifndef RCX_PROTO_SENDER_H
#define RCX_PROTO_SENDER_H

#include "uct/ib/proto/fc.h"
#include "uct/ib/proto/fence.h"
#include "uct/ib/proto/pending.h"
#include "uct/ib/tx/sq.h"

typedef struct rcx_sender rcx_sender_t;

/* The ways up, to the transport. */
typedef struct {
    /* A flush that cancels. UCS_INPROGRESS means that the newest request is signalled. */
    ucs_status_t (*cancel)(rcx_sender_t *sender);
    /* The requests from this position on are being taken back. */
    void (*rewind)(rcx_sender_t *sender, uint64_t position);
    /* Makes the connection fail, since it cannot keep to the protocol. */
    void (*invalidate)(rcx_sender_t *sender);
    /* If set, flow control is apart. Writes a request's body, and returns its length inline. */
    size_t (*ask_for_credits)(rcx_sender_t *sender, rcx_segment_t *body, rcx_ctrl_t *ctrl);
} rcx_sender_calls_t;

/* What a post that is refused has lacked. */
typedef enum {
    RCX_STALL_CREDIT,
    RCX_STALL_BUFFER,
    RCX_STALL_QUEUE, /* room in its ring, or a DCI */
    RCX_STALLS
} rcx_stall_t;

/* What the senders of an interface share. */
typedef struct {
    rcx_fc_policy_t fc;
    uint64_t fence_epoch;
    rcx_scheduler_t scheduler;
    ucs_list_link_t busy;      /* have posted since a flush last found them idle */
    ucs_list_link_t unflushed; /* are idle, but may have writes to flush remotely */
    unsigned open_batches;
    unsigned control_backlog; /* senders whose control messages wait for room */
    rcx_tx_t *tx;
    const rcx_sender_calls_t *calls;
    uint64_t stalls[RCX_STALLS];
} rcx_proto_t;

typedef enum {
    RCX_PEER_UNKNOWN,
    RCX_PEER_STOCK,
    RCX_PEER_RCX
} rcx_peer_kind_t;

/* Constant while the sender serves one peer. */
typedef struct {
    uint32_t atomic_offset, flush_key;
    const rcx_segment_t *prefix; /* follows the control segment, where the WQE format has one */
    rcx_peer_kind_t kind;
    rcx_address_t address;
} rcx_peer_t;

typedef enum {
    RCX_BATCH_NONE,
    RCX_BATCH_OPEN,
    RCX_BATCH_DROPPED /* by a cancel or a failure; the program has yet to close it */
} rcx_batch_state_t;

struct rcx_sender {
    rcx_sq_t *sq;
    rcx_proto_t *proto;
    /*
     * What a post returns, unless UCS_OK. Between a failure and its handler that is
     * UCS_ERR_NO_RESOURCE: UCP posts a request again as soon as it fails, and learns only from the
     * handler that it must take another lane.
     */
    ucs_status_t status;
    struct {
        rcx_batch_state_t state : 8;
        ucs_status_t error;
    } batch;
    bool is_busy, has_backlog; /* as `proto` knows it */
    uint16_t refused_list_bbs; /* until a list is posted, pending requests wait for this room */

    rcx_sq_user_t user;
    rcx_fc_t fc;
    rcx_fence_t fence;
    rcx_pending_t pending;
    rcx_send_op_t *control_messages;
    ucs_list_link_t link;
    rcx_peer_t peer;
};

/* Publishes the peer, with the outcome of connecting. Progress may have stopped it meanwhile. */
RCX_INLINE void rcx_sender_open(rcx_sender_t *sender, ucs_status_t status)
{
    ucs_status_t expected = UCS_ERR_NOT_CONNECTED;

    __atomic_compare_exchange_n(&sender->status, &expected, status, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
}

RCX_INLINE ucs_status_t rcx_sender_status(const rcx_sender_t *sender)
{
    return __atomic_load_n(&sender->status, __ATOMIC_ACQUIRE);
}

RCX_INLINE const char *rcx_sender_name(const rcx_sender_t *sender)
{
    return rcx_tx_name(sender->proto->tx);
}

RCX_INLINE void rcx_sender_mark_busy(rcx_sender_t *sender)
{
    if (rcx_likely(sender->is_busy))
        return;
    sender->is_busy = true;
    ucs_list_del(&sender->link);
    ucs_list_add_tail(&sender->proto->busy, &sender->link);
}

#endif
