/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive CQEs of an interface with tag offload. Headers are the peer's, and are checked. */
#include "uct/ib/tag/receive.h"

#include "uct/abi/keys.h"
#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/proto/control.h"
#include "uct/ib/rx/poll.h"
#include "uct/ib/tag/list.h"
#include "uct/ib/tag/rendezvous.h"

/* The two counts of unexpected messages have 16 bits, and must not drift far apart. */
enum {
    SYNC_INTERVAL = 1 << 14
};

static bool has_immediate(const rcx_cqe_t *cqe)
{
    return rcx_cqe_opcode(cqe) == MLX5_CQE_RESP_SEND_IMM;
}

static uint64_t immediate_of(const rcx_cqe_t *cqe, uint32_t high)
{
    return has_immediate(cqe) ? (uint64_t)high << 32 | cqe->imm_inval_pkey : 0;
}

static void finish_list_request(rcx_tags_t *tags, const rcx_cqe_t *cqe)
{
    uint16_t index = tags->requests[tags->requests_done++ & (tags->commands.count - 1)];
    uct_tag_context_t *context = NULL;
    rcx_tag_entry_t entry = tags->entries[index];

    /* If a message came first, it completes the receive as usual. */
    if (rcx_cqe_tag_event(cqe) == RCX_TAG_REMOVED && rcx_cqe_removal_succeeded(cqe)) {
        context = rcx_tags_detach(tags, index);
        rcx_tags_settle_entry(tags, index);
    }
    rcx_tags_settle_entry(tags, index);
    if (context != NULL)
        context->completed_cb(context, entry.tag, 0, entry.length, NULL, UCS_ERR_CANCELED);
}

/* The adapter reads nothing of a rendezvous that does not fit, so we free the sender's buffer. */
static void release_sender(const rcx_tag_peer_t *peer, const rcx_tag_entry_t *entry)
{
    uint8_t finish[RCX_TAG_HEADER_SIZE];

    rcx_tag_header_set(finish, IBV_TMH_FIN, entry->tag, entry->immediate_high);
    if (peer == NULL || rcx_send_control_message(peer->sender, finish, sizeof(finish)))
        return;

    rcx_sender_t *sender = peer->sender;
    ucs_error("rcx: %s: out of memory to answer a rendezvous from %s; stopping the connection",
              rcx_sender_name(sender), rcx_address_text(&sender->peer.address).text);
    sender->proto->calls->invalidate(sender);
}

static void note_match(rcx_tags_t *tags, const rcx_cqe_t *cqe, rcx_tag_entry_t *entry,
                       bool unfinished)
{
    entry->matched = true;
    entry->tag = cqe->tmh.tag;
    entry->immediate_high = cqe->tmh.app_ctx;
    entry->unfinished = unfinished;
    if (unfinished && tags->calls->find_peer != NULL)
        release_sender(tags->calls->find_peer(tags->rx, cqe), entry);
    if (entry->context != NULL)
        entry->context->tag_consumed_cb(entry->context);
}

static void deliver(rcx_tags_t *tags, rcx_cqe_t *cqe, uint16_t index, bool abandoned)
{
    uct_tag_context_t *context = rcx_tags_detach(tags, index);
    rcx_tag_entry_t entry = tags->entries[index];
    uint64_t immediate = immediate_of(cqe, entry.immediate_high);
    uint32_t length = rcx_cqe_length(cqe);
    /*
     * The user copies data that came in the CQE: its buffer may be one that the CPU cannot write.
     */
    void *in_cqe = cqe->op_own & MLX5_INLINE_SCATTER_64 ? rcx_cqe_data(cqe) : NULL;

    rcx_tags_settle_entry(tags, index);
    if (context == NULL)
        return;

    if (has_immediate(cqe) && immediate == 0 && !abandoned) {
        tags->counters[RCX_TAGS_REQUEST_EXPECTED]++;
        context->rndv_cb(context, entry.tag, in_cqe != NULL ? in_cqe : entry.buffer, length, UCS_OK,
                         in_cqe != NULL ? UCT_TAG_RECV_CB_INLINE_DATA : 0);
    } else if (abandoned || entry.unfinished || length > entry.length) {
        /* The adapter gives up on a message that is too long, or whose connection fails. */
        tags->counters[RCX_TAGS_TRUNCATED]++;
        context->completed_cb(context, entry.tag, 0, 0, NULL, UCS_ERR_MESSAGE_TRUNCATED);
    } else {
        tags->counters[RCX_TAGS_EXPECTED]++;
        context->completed_cb(context, entry.tag, immediate, length, in_cqe, UCS_OK);
    }
}

/* For a CQE that uses no entry of the receive ring. False if it makes no sense. */
static bool handle_list_event(rcx_tags_t *tags, rcx_cqe_t *cqe)
{
    rcx_tag_event_t event = rcx_cqe_tag_event(cqe);
    uint16_t index = rcx_cqe_tag_entry(cqe);

    if (event == RCX_TAG_APPENDED || event == RCX_TAG_REMOVED) {
        if (tags->requests_done == tags->requests_sent)
            return false;
        finish_list_request(tags, cqe);
        return true;
    }
    if (index > tags->size || tags->entries[index].cqes_due == 0)
        return false;

    switch (event) {
    case RCX_TAG_MATCHED:
    case RCX_TAG_MATCHED_UNFINISHED:
        note_match(tags, cqe, &tags->entries[index], event == RCX_TAG_MATCHED_UNFINISHED);
        return true;
    case RCX_TAG_MATCHED_AND_DELIVERED:
    case RCX_TAG_MATCHED_AND_ABANDONED:
        note_match(tags, cqe, &tags->entries[index], event == RCX_TAG_MATCHED_AND_ABANDONED);
        deliver(tags, cqe, index, event == RCX_TAG_MATCHED_AND_ABANDONED);
        return true;
    case RCX_TAG_DELIVERED:
    case RCX_TAG_ABANDONED:
        deliver(tags, cqe, index, event == RCX_TAG_ABANDONED);
        return true;
    default:
        return false;
    }
}

static void receive_rendezvous(rcx_tags_t *tags, const rcx_cqe_t *cqe, rcx_arrival_t arrival,
                               const struct ibv_tmh *header)
{
    size_t headers = tags->rendezvous_headers_size;
    size_t spilled = header->reserved[0];
    struct ibv_rvh source;

    if (arrival.length < headers || spilled > RCX_RENDEZVOUS_SPILL) {
        rcx_rx_drop(tags->rx, cqe, "its rendezvous header is malformed");
        return;
    }
    memcpy(&source, arrival.data + RCX_TAG_HEADER_SIZE, sizeof(source));

    uct_rkey_t rkey = rcx_rkey_from_direct(be32toh(source.rkey));
    uint8_t *user_header = arrival.data + headers - spilled;
    memcpy(user_header, &header->reserved[1], spilled);
    tags->counters[RCX_TAGS_RENDEZVOUS_UNEXPECTED]++;
    tags->on_rendezvous(tags->on_rendezvous_arg, 0, header->tag, user_header,
                        arrival.length - headers + spilled, be64toh(source.va), be32toh(source.len),
                        &rkey);
}

static void pass_eager(rcx_tags_t *tags, const rcx_cqe_t *cqe, rcx_arrival_t arrival,
                       size_t header_size, rcx_fragments_t *message)
{
    if (tags->on_eager(tags->on_eager_arg, arrival.data + header_size, arrival.length - header_size,
                       arrival.flags, message->tag, immediate_of(cqe, message->immediate_high),
                       &message->context) == UCS_INPROGRESS &&
        (arrival.flags & UCT_CB_PARAM_FLAG_DESC))
        rcx_rx_keep(tags->rx, cqe, arrival.stride, header_size);
}

static void begin_unexpected(rcx_tags_t *tags, const rcx_cqe_t *cqe, rcx_arrival_t arrival,
                             rcx_fragments_t *message)
{
    bool whole = !(arrival.flags & UCT_CB_PARAM_FLAG_MORE);
    struct ibv_tmh header = {0};

    if (arrival.length >= RCX_TAG_HEADER_SIZE)
        memcpy(&header, arrival.data, sizeof(header));

    if (header.opcode == IBV_TMH_RNDV && whole) {
        receive_rendezvous(tags, cqe, arrival, &header);
    } else if (header.opcode != IBV_TMH_EAGER) {
        rcx_rx_drop(tags->rx, cqe, "its tag header is malformed (opcode %u)", header.opcode);
    } else if (has_immediate(cqe) && immediate_of(cqe, header.app_ctx) == 0) {
        tags->counters[RCX_TAGS_REQUEST_UNEXPECTED]++;
        tags->on_rendezvous(tags->on_rendezvous_arg, 0, header.tag,
                            arrival.data + RCX_TAG_HEADER_SIZE,
                            arrival.length - RCX_TAG_HEADER_SIZE, 0, 0, NULL);
    } else {
        message->tag = header.tag;
        message->immediate_high = header.app_ctx;
        arrival.flags |= UCT_CB_PARAM_FLAG_FIRST;
        tags->counters[RCX_TAGS_UNEXPECTED]++;
        if (!whole)
            message->state = RCX_FRAGMENTS_DELIVERED;
        pass_eager(tags, cqe, arrival, RCX_TAG_HEADER_SIZE, message);
    }
}

/*
 * The count goes up only after software has had its turn. A receive that a callback posts, or that
 * is posted while a message is on its way, then waits in the list instead of overtaking it.
 */
static void count_unexpected(rcx_tags_t *tags)
{
    if (++tags->unexpected % SYNC_INTERVAL != 0)
        return;
    tags->counters[RCX_TAGS_LIST_SYNC]++;
    rcx_tags_post_request(tags, tags->tx->mmio_mode, (rcx_list_request_t){0}, 3);
}

static void receive_untagged(rcx_tags_t *tags, const rcx_cqe_t *cqe, rcx_arrival_t arrival)
{
    struct ibv_tmh header;

    if (arrival.flags & UCT_CB_PARAM_FLAG_MORE) {
        rcx_rx_drop(tags->rx, cqe,
                    "it is an active message longer than the MTU; check that "
                    "TM_MP_SRQ_ENABLE is the same on both sides");
    } else if (arrival.length >= RCX_TAG_HEADER_SIZE && arrival.data[0] == IBV_TMH_FIN) {
        memcpy(&header, arrival.data, sizeof(header));
        rcx_rendezvous_finish(tags,
                              tags->calls->find_peer != NULL
                                  ? tags->calls->find_peer(tags->rx, cqe)
                                  : rcx_rendezvous_peer(tags, header.app_ctx),
                              header.app_ctx);
    } else {
        rcx_rx_deliver_am(tags->rx, cqe, arrival);
    }
}

static void begin_message(rcx_tags_t *tags, const rcx_cqe_t *cqe, rcx_arrival_t arrival,
                          rcx_fragments_t *message)
{
    if (rcx_cqe_tag_event(cqe) != RCX_TAG_UNEXPECTED) {
        receive_untagged(tags, cqe, arrival);
        return;
    }
    begin_unexpected(tags, cqe, arrival, message);
    count_unexpected(tags);
}

static bool is_send(const rcx_cqe_t *cqe)
{
    return rcx_cqe_opcode(cqe) >= MLX5_CQE_RESP_SEND &&
           rcx_cqe_opcode(cqe) <= MLX5_CQE_RESP_SEND_INV;
}

static bool is_in_ring(const rcx_cqe_t *cqe)
{
    return is_send(cqe) && (rcx_cqe_tag_event(cqe) == RCX_TAG_UNEXPECTED ||
                            rcx_cqe_tag_event(cqe) == RCX_TAG_ABSENT);
}

static uint32_t bytes_of(const rcx_rx_filter_t *filter, const rcx_cqe_t *cqe)
{
    const rcx_tags_t *tags = rcx_container_of(filter, rcx_tags_t, filter);
    bool in_stride = is_in_ring(cqe) || rcx_cqe_opcode(cqe) == MLX5_CQE_RESP_WR_IMM;

    return tags->rx->plan->strides > 1 && in_stride ? rcx_cqe_fragment(cqe).length
                                                    : rcx_cqe_length(cqe);
}

/* The first failure flushes every later request, which is no news. */
static void list_request_failed(rcx_tags_t *tags, const rcx_cqe_t *cqe)
{
    if (!tags->stopped)
        ucs_error("rcx: %s: a request to the tag list failed; tags are now left to software. "
                  "Observed: %s. Likely cause: a fatal device event. Check the kernel log.",
                  rcx_rx_name(tags->rx), rcx_describe_cqe(cqe).text);
    rcx_tags_stop(tags);
}

/* All but a SEND into the receive ring. Returns whether the CQE used a ring entry anyway. */
static bool handle_other(rcx_tags_t *tags, rcx_cqe_t *cqe)
{
    unsigned opcode = rcx_cqe_opcode(cqe);

    if (opcode == MLX5_CQE_RESP_WR_IMM) {
        rcx_rx_deliver_notification(tags->rx, cqe, bytes_of(&tags->filter, cqe));
        return true;
    }
    if (opcode == MLX5_CQE_RESP_ERR) {
        tags->rx->calls->failed(tags->rx, cqe);
        return true;
    }
    if (opcode == MLX5_CQE_REQ_ERR)
        list_request_failed(tags, cqe);
    else if (!handle_list_event(tags, cqe))
        ucs_error("rcx: %s: the tag list is out of order: %s", rcx_rx_name(tags->rx),
                  rcx_describe_cqe(cqe).text);
    return false;
}

static void handle_message(rcx_rx_filter_t *filter, rcx_cqe_t *cqe)
{
    rcx_tags_t *tags = rcx_container_of(filter, rcx_tags_t, filter);
    rcx_fragments_t message = {0};

    if (is_in_ring(cqe))
        begin_message(tags, cqe, rcx_rx_arrival(tags->rx, cqe, rcx_cqe_length(cqe), 0), &message);
    else if (!handle_other(tags, cqe))
        return;
    rcx_srq_release(&tags->rx->srq.ring, rcx_cqe_counter(cqe));
}

/* Fragments of several senders interleave, but each connection's come in order. */
static void continue_message(rcx_tags_t *tags, rcx_cqe_t *cqe, rcx_fragment_t fragment)
{
    rcx_fragments_t orphan = {.state = RCX_FRAGMENTS_DROPPED};
    rcx_fragments_t *message = tags->calls->find_fragments(tags->rx, cqe) ?: &orphan;
    rcx_arrival_t arrival = rcx_rx_arrival(tags->rx, cqe, fragment.length,
                                           fragment.stride & (tags->rx->plan->strides - 1));

    /* Stock never asks whether an untagged message has ended, so an adapter need not say. */
    fragment.last |=
        rcx_cqe_tag_event(cqe) == RCX_TAG_ABSENT && fragment.length < tags->rx->plan->segment_size;
    arrival.flags |= fragment.last ? 0 : UCT_CB_PARAM_FLAG_MORE;

    /* The state moves on first, since a callback that calls progress gets the next fragment. */
    rcx_fragments_state_t state = message->state;
    if (fragment.last)
        message->state = RCX_FRAGMENTS_NONE;
    else if (state == RCX_FRAGMENTS_NONE)
        message->state = RCX_FRAGMENTS_DROPPED;

    if (state == RCX_FRAGMENTS_NONE)
        begin_message(tags, cqe, arrival, message);
    else if (state == RCX_FRAGMENTS_DELIVERED)
        pass_eager(tags, cqe, arrival, 0, message);
}

static void handle_fragment(rcx_rx_filter_t *filter, rcx_cqe_t *cqe)
{
    rcx_tags_t *tags = rcx_container_of(filter, rcx_tags_t, filter);
    rcx_fragment_t fragment = rcx_cqe_fragment(cqe);
    bool filler = fragment.filler && is_send(cqe);

    if (!filler && is_in_ring(cqe))
        continue_message(tags, cqe, fragment);
    else if (!filler && !handle_other(tags, cqe))
        return;
    rcx_srq_release_strides(&tags->rx->srq.ring, rcx_cqe_counter(cqe),
                            filler ? fragment.strides_used : 1);
}

void rcx_tags_take_over_receives(rcx_tags_t *tags, const uct_iface_params_t *params,
                                 const rcx_tag_calls_t *calls)
{
    tags->on_eager = params->eager_cb;
    tags->on_rendezvous = params->rndv_cb;
    if (params->field_mask & UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_ARG)
        tags->on_eager_arg = params->eager_arg;
    if (params->field_mask & UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_ARG)
        tags->on_rendezvous_arg = params->rndv_arg;
    tags->calls = calls;
    tags->filter =
        (rcx_rx_filter_t){tags->rx->plan->strides > 1 ? handle_fragment : handle_message, bytes_of};
    tags->rx->filter = &tags->filter;
}
