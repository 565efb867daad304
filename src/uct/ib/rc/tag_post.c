/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts tagged sends, and receives for the adapter to match. */
#include "uct/ib/rc/post.h"
#include "uct/ib/rc/tags.h"

/* A 64-bit immediate travels in two halves: the upper in the header, the lower in the WQE. */
RCX_INLINE rcx_verb_t eager_verb(uint64_t immediate)
{
    return (rcx_verb_t){immediate != 0 ? MLX5_OPCODE_SEND_IMM : MLX5_OPCODE_SEND, RCX_WQE_SOLICITED,
                        0, (__be32)immediate};
}

RCX_INLINE void send_inline(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot, rcx_verb_t verb,
                            uct_tag_t tag, const void *data, size_t length)
{
    size_t segments = rcx_inline_wqe_segments(0, RCX_TAG_HEADER_SIZE + length);
    uint8_t *to = rcx_segment_set_inline(slot->wqe->body, RCX_TAG_HEADER_SIZE + length);

    rcx_tag_header_set(to, IBV_TMH_EAGER, tag, 0);
    rcx_copy_short(to + RCX_TAG_HEADER_SIZE, data, length);
    rcx_submit(ep, pace, slot, verb, segments, rcx_blocks_for(segments));
}

RCX_INLINE size_t inline_blocks(size_t length)
{
    return rcx_blocks_for(rcx_inline_wqe_segments(0, RCX_TAG_HEADER_SIZE + length));
}

RCX_OPERATION(ucs_status_t, eager_short_large,
              (rcx_ep_t * ep, uct_tag_t tag, const void *data, size_t length), ep, tag, data,
              length)
{
    rcx_pool_t *pool = &rcx_ep_iface(ep)->buffers;
    rcx_slot_t slot;

    if (!rcx_claim(ep, pace, RCX_KIND_TAG_EAGER, 1, pool, &slot))
        return RCX_RETRY(eager_short_large, slot, ep, tag, data, length);

    rcx_op_t *op = rcx_pool_take(pool);
    rcx_tag_header_set((uint8_t *)op->data, IBV_TMH_EAGER, tag, 0);
    memcpy((uint8_t *)op->data + RCX_TAG_HEADER_SIZE, data, length);
    rcx_submit_buffer(ep, pace, &slot, rcx_send_verb, 0, op, RCX_TAG_HEADER_SIZE + length, true);
    return UCS_OK;
}

RCX_OPERATION(ucs_status_t, eager_short,
              (uct_ep_h tl_ep, uct_tag_t tag, const void *data, size_t length), tl_ep, tag, data,
              length)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    size_t limit = rcx_ep_iface(ep)->max_short_send - RCX_TAG_HEADER_SIZE;
    rcx_slot_t slot;

    if (rcx_unlikely(length > limit))
        return rcx_refuse_length(ep, "tag_eager_short", length, limit);
    if (length > RCX_MAX_INLINE_SEND - RCX_TAG_HEADER_SIZE)
        return eager_short_large_at[pace](ep, tag, data, length);
    if (!rcx_claim(ep, pace, RCX_KIND_TAG_EAGER, inline_blocks(length), NULL, &slot))
        return RCX_RETRY(eager_short, slot, tl_ep, tag, data, length);
    send_inline(ep, pace, &slot, rcx_send_verb, tag, data, length);
    return UCS_OK;
}

RCX_OPERATION(ssize_t, eager_bcopy,
              (uct_ep_h tl_ep, uct_tag_t tag, uint64_t immediate, uct_pack_callback_t pack,
               void *arg, unsigned flags),
              tl_ep, tag, immediate, pack, arg, flags)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_pool_t *pool = iface->tag_pool;
    rcx_slot_t slot;

    if (!rcx_claim(ep, pace, RCX_KIND_TAG_EAGER, 1, pool, &slot))
        return RCX_RETRY(eager_bcopy, slot, tl_ep, tag, immediate, pack, arg, flags);

    rcx_op_t *op = rcx_pool_take(pool);
    rcx_tag_header_set((uint8_t *)op->data, IBV_TMH_EAGER, tag, immediate >> 32);
    size_t length = pack((uint8_t *)op->data + RCX_TAG_HEADER_SIZE, arg);
    size_t limit = iface->plan.tag_segment_size - RCX_TAG_HEADER_SIZE;
    if (rcx_unlikely(length > limit)) {
        rcx_op_free(op);
        return rcx_refuse_length(ep, "tag_eager_bcopy", length, limit);
    }
    rcx_submit_buffer(ep, pace, &slot, eager_verb(immediate), 0, op, RCX_TAG_HEADER_SIZE + length,
                      false);
    return (ssize_t)length;
}

RCX_OPERATION(ucs_status_t, eager_zcopy,
              (uct_ep_h tl_ep, uct_tag_t tag, uint64_t immediate, const uct_iov_t *iov,
               size_t iovcnt, unsigned flags, uct_completion_t *comp),
              tl_ep, tag, immediate, iov, iovcnt, flags, comp)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);
    size_t before = rcx_inline_segments(RCX_TAG_HEADER_SIZE);
    rcx_verb_t verb = eager_verb(immediate);
    rcx_slot_t slot;

    if (rcx_unlikely(iovcnt > RCX_MAX_TAG_IOV))
        return rcx_refuse_iov_count(ep, "tag_eager_zcopy", iovcnt, RCX_MAX_TAG_IOV);
    if (!rcx_claim(ep, pace, RCX_KIND_TAG_EAGER, rcx_blocks_for(1 + before + iovcnt),
                   &iface->records, &slot))
        return RCX_RETRY(eager_zcopy, slot, tl_ep, tag, immediate, iov, iovcnt, flags, comp);

    rcx_gathered_t payload = rcx_gather(&slot.wqe->body[before], iov, iovcnt);
    size_t segments = 1 + before + payload.segments;
    if (rcx_unlikely(payload.bytes > iface->max_tag_zcopy - RCX_TAG_HEADER_SIZE))
        return rcx_refuse_length(ep, "tag_eager_zcopy", payload.bytes,
                                 iface->max_tag_zcopy - RCX_TAG_HEADER_SIZE);

    rcx_tag_header_set(rcx_segment_set_inline(slot.wqe->body, RCX_TAG_HEADER_SIZE), IBV_TMH_EAGER,
                       tag, immediate >> 32);
    verb.flags |= rcx_signal_for(ep, &slot, comp);
    rcx_submit(ep, pace, &slot, verb, segments, rcx_blocks_for(segments));
    return UCS_INPROGRESS;
}

/* An immediate of zero, which an eager send never has, marks a rendezvous left to software. */
RCX_OPERATION(ucs_status_t, rendezvous_request,
              (uct_ep_h tl_ep, uct_tag_t tag, const void *header, unsigned length, unsigned flags),
              tl_ep, tag, header, length, flags)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    size_t limit =
        rcx_min(rcx_ep_iface(ep)->plan.segment_size, RCX_MAX_INLINE_SEND) - RCX_TAG_HEADER_SIZE;
    rcx_slot_t slot;

    if (rcx_unlikely(length > limit))
        return rcx_refuse_length(ep, "tag_rndv_request", length, limit);
    if (!rcx_claim(ep, pace, RCX_KIND_TAG_RENDEZVOUS, inline_blocks(length), NULL, &slot))
        return RCX_RETRY(rendezvous_request, slot, tl_ep, tag, header, length, flags);
    send_inline(ep, pace, &slot, (rcx_verb_t){MLX5_OPCODE_SEND_IMM, RCX_WQE_SOLICITED, 0, 0}, tag,
                header, length);
    return UCS_OK;
}

RCX_INLINE ucs_status_t check_rendezvous(rcx_ep_t *ep, size_t header_length, const uct_iov_t *iov,
                                         size_t iovcnt)
{
    const rcx_iface_t *iface = rcx_ep_iface(ep);
    size_t header_limit = iface->tags->rendezvous_header_room + RCX_RENDEZVOUS_SPILL;

    if (rcx_unlikely(iovcnt > 1))
        return rcx_refuse_iov_count(ep, "tag_rndv_zcopy", iovcnt, 1);
    if (rcx_unlikely(header_length > header_limit))
        return rcx_refuse_length(ep, "tag_rndv_zcopy header", header_length, header_limit);
    if (rcx_unlikely(rcx_iov_total(iov, iovcnt) > iface->port.max_message))
        return rcx_refuse_length(ep, "tag_rndv_zcopy", rcx_iov_length(iov),
                                 iface->port.max_message);
    return UCS_OK;
}

RCX_OPERATION(ucs_status_ptr_t, rendezvous,
              (uct_ep_h tl_ep, uct_tag_t tag, const void *header, unsigned header_length,
               const uct_iov_t *iov, size_t iovcnt, unsigned flags, uct_completion_t *comp),
              tl_ep, tag, header, header_length, iov, iovcnt, flags, comp)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);
    size_t kept = rcx_min(header_length, iface->tags->rendezvous_header_room);
    size_t spilled = header_length - kept;
    size_t length = RCX_TAG_HEADER_SIZE + sizeof(struct ibv_rvh) + kept;
    size_t segments = rcx_inline_wqe_segments(0, length);
    ucs_status_t status = check_rendezvous(ep, header_length, iov, iovcnt);
    rcx_slot_t slot;

    if (rcx_unlikely(status != UCS_OK))
        return UCS_STATUS_PTR(status);
    if (!rcx_claim(ep, pace, RCX_KIND_TAG_RENDEZVOUS, rcx_blocks_for(segments), NULL, &slot))
        return pace == RCX_PACE_CAREFUL ? UCS_STATUS_PTR(slot.status)
                                        : rendezvous_CAREFUL(tl_ep, tag, header, header_length, iov,
                                                             iovcnt, flags, comp);

    const rcx_rendezvous_t *send = rcx_rendezvous_begin(ep, comp);
    if (rcx_unlikely(send == NULL))
        return UCS_STATUS_PTR(rcx_ep_fail_request(ep, UCS_ERR_NO_MEMORY));

    size_t bytes = rcx_iov_total(iov, iovcnt);
    struct ibv_rvh source = {0};
    if (bytes != 0)
        source = (struct ibv_rvh){htobe64((uintptr_t)iov->buffer), htobe32(rcx_key_of(iov->memh)),
                                  htobe32(bytes)};

    uint8_t *to = rcx_segment_set_inline(slot.wqe->body, length);
    uint8_t *spill = to + offsetof(struct ibv_tmh, reserved);
    rcx_tag_header_set(to, IBV_TMH_RNDV, tag, send->id);
    spill[0] = spilled;
    for (size_t i = 0; i < spilled; i++)
        spill[1 + i] = ((const uint8_t *)header)[i];
    memcpy(to + RCX_TAG_HEADER_SIZE, &source, sizeof(source));
    rcx_copy_short(to + RCX_TAG_HEADER_SIZE + sizeof(source), (const uint8_t *)header + spilled,
                   kept);
    iface->counters.tags[RCX_TAGS_RENDEZVOUS_SENT]++;
    rcx_submit(ep, pace, &slot, rcx_send_verb, segments, rcx_blocks_for(segments));
    return (ucs_status_ptr_t)(uintptr_t)send->id;
}

RCX_INLINE void post_list_request(rcx_iface_t *iface, rcx_pace_t pace, uint16_t about,
                                  rcx_list_request_t request, size_t segments)
{
    rcx_tags_t *tags = iface->tags;
    rcx_wqe_t *wqe = rcx_txwq_at(&tags->commands, tags->commands.head);

    tags->requests[tags->requests_sent++ & (tags->commands.count - 1)] = about;
    rcx_tags_post_request(tags, pace == RCX_PACE_CAREFUL ? iface->mmio_mode : (rcx_mmio_mode_t)pace,
                          request, segments);
    if (pace == RCX_PACE_CAREFUL)
        rcx_observe_wqe(iface, RCX_KIND_CONTROL, wqe);
}

static RCX_COLD ucs_status_t refuse_receive(const rcx_iface_t *iface, const uct_iov_t *iov,
                                            size_t iovcnt)
{
    ucs_error("rcx: %s: tag_recv_zcopy length %zu in %zu iovs exceeds the limit of %u bytes in 1; "
              "nothing was posted",
              iface->port.name, rcx_iov_total(iov, iovcnt), iovcnt, iface->port.max_message);
    return UCS_ERR_INVALID_PARAM;
}

/*
 * The list's CQEs make progress tend the receive ring, which a first endpoint must not race with.
 */
static RCX_COLD bool post_receives(rcx_iface_t *iface)
{
    rcx_fault_t fault;

    pthread_mutex_lock(&iface->control_lock);
    ucs_status_t status = rcx_iface_post_receives(iface, &fault);
    pthread_mutex_unlock(&iface->control_lock);
    if (status != UCS_OK)
        ucs_error("rcx: %s: cannot post a tag receive: %s", iface->port.name, fault.text);
    return status == UCS_OK;
}

RCX_OPERATION(ucs_status_t, receive,
              (uct_iface_h tl_iface, uct_tag_t tag, uct_tag_t mask, const uct_iov_t *iov,
               size_t iovcnt, uct_tag_context_t *context),
              tl_iface, tag, mask, iov, iovcnt, context)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    rcx_tags_t *tags = iface->tags;
    uint16_t index = tags->first_free;
    rcx_tag_entry_t *entry = &tags->entries[index];
    uint16_t next = entry->next;
    size_t length = rcx_iov_total(iov, iovcnt);

    if (rcx_unlikely(iovcnt > 1 || length > iface->port.max_message))
        return refuse_receive(iface, iov, iovcnt);
    if (rcx_unlikely(!__atomic_load_n(&iface->receives_posted, __ATOMIC_ACQUIRE)) &&
        !post_receives(iface))
        return UCS_ERR_NO_MEMORY;
    if (next == RCX_NO_ENTRY)
        return UCS_ERR_EXCEEDS_LIMIT;

    /* Two matches into one buffer would overwrite each other before either was reported. */
    void *buffer = iovcnt != 0 ? iov->buffer : NULL;
    uint16_t *bucket = rcx_tags_bucket(tags, buffer);
    for (uint16_t other = *bucket; other != RCX_NO_ENTRY; other = tags->entries[other].next) {
        if (tags->entries[other].buffer == buffer && buffer != NULL)
            return UCS_ERR_ALREADY_EXISTS;
    }

    *entry = (rcx_tag_entry_t){context, buffer, length, .tag = tag, .next = *bucket, .cqes_due = 2};
    *bucket = index;
    tags->first_free = next;
    memcpy(context->priv, &index, sizeof(index));
    iface->counters.tags[RCX_TAGS_LIST_ADD]++;

    /* A pointer cannot say "no bytes", but the key that ends a scatter list can. */
    rcx_segment_set_pointer(&rcx_txwq_at(&tags->commands, tags->commands.head)->body[2],
                            length != 0 ? rcx_dma((uintptr_t)buffer, rcx_key_of(iov->memh))
                                        : rcx_dma(0, MLX5_INVALID_LKEY),
                            length);
    post_list_request(iface, pace, index, (rcx_list_request_t){RCX_LIST_APPEND, next, 0, tag, mask},
                      4);
    return UCS_OK;
}

RCX_OPERATION(ucs_status_t, cancel, (uct_iface_h tl_iface, uct_tag_context_t *context, int force),
              tl_iface, context, force)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    rcx_tags_t *tags = iface->tags;
    uint16_t index;

    memcpy(&index, context->priv, sizeof(index));
    if (rcx_unlikely(index > iface->plan.tags || tags->entries[index].context != context))
        return UCS_ERR_NO_ELEM;

    /* The entry stays ours until the adapter has answered, even if the user no longer listens. */
    rcx_tag_entry_t *entry = &tags->entries[index];
    if (force)
        rcx_tags_detach(tags, index);
    if (rcx_unlikely(tags->stopped)) {
        entry->cancelled = true;
        rcx_iface_add_chore(iface, RCX_CHORE_STRANDED_TAGS);
    } else if (!entry->cancelled) {
        entry->cancelled = true;
        entry->cqes_due++;
        iface->counters.tags[RCX_TAGS_LIST_CANCEL]++;
        post_list_request(iface, pace, index, (rcx_list_request_t){RCX_LIST_REMOVE, index, 0, 0, 0},
                          3);
    }
    return UCS_OK;
}

void RCX_INSTALLER(tags)(rcx_iface_t *iface, rcx_pace_t pace)
{
    uct_iface_ops_t *ops = &iface->base.public_part.ops;

    iface->tag_pool = iface->plan.strides > 1 ? &iface->tag_buffers : &iface->buffers;
    ops->ep_tag_eager_short = eager_short_at[pace];
    ops->ep_tag_eager_bcopy = eager_bcopy_at[pace];
    ops->ep_tag_eager_zcopy = eager_zcopy_at[pace];
    ops->ep_tag_rndv_request = rendezvous_request_at[pace];
    ops->ep_tag_rndv_zcopy = rendezvous_at[pace];
    ops->ep_tag_rndv_cancel = rcx_rendezvous_cancel;
    ops->iface_tag_recv_zcopy = receive_at[pace];
    ops->iface_tag_recv_cancel = cancel_at[pace];
}
