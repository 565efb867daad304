/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts receives for the adapter to match, and cancels them. */
#ifndef RCX_OPS_TAG_LIST_H
#define RCX_OPS_TAG_LIST_H

#include "uct/ib/ops/calls.h"
#include "uct/ib/ops/iov.h"
#include "uct/ib/tag/list.h"

RCX_INLINE void rcx_post_list_request(rcx_tags_t *tags, rcx_post_mode_t mode, uint16_t about,
                                      rcx_list_request_t request, size_t segments)
{
    rcx_wqe_t *wqe = rcx_txwq_at(&tags->commands, tags->commands.head);

    tags->requests[tags->requests_sent++ & (tags->commands.count - 1)] = about;
    rcx_tags_post_request(tags, mode == RCX_POST_SLOW ? tags->tx->mmio_mode : (rcx_mmio_mode_t)mode,
                          request, segments);
    if (mode == RCX_POST_SLOW)
        rcx_tx_observe(tags->tx, RCX_KIND_CONTROL, wqe, tags->tx->format);
}

static RCX_COLD ucs_status_t rcx_refuse_receive(const rcx_tags_t *tags, const uct_iov_t *iov,
                                                size_t iovcnt)
{
    ucs_error("rcx: %s: tag_recv_zcopy length %zu in %zu iovs exceeds the limit of %u bytes in 1; "
              "nothing was posted",
              rcx_tx_name(tags->tx), rcx_iov_total(iov, iovcnt), iovcnt, tags->max_receive);
    return UCS_ERR_INVALID_PARAM;
}

RCX_INLINE ucs_status_t rcx_tag_receive(rcx_tags_t *tags, rcx_post_mode_t mode, uct_tag_t tag,
                                        uct_tag_t mask, const uct_iov_t *iov, size_t iovcnt,
                                        uct_tag_context_t *context)
{
    uint16_t index = tags->first_free;
    rcx_tag_entry_t *entry = &tags->entries[index];
    uint16_t next = entry->next;
    size_t length = rcx_iov_total(iov, iovcnt);

    if (rcx_unlikely(iovcnt > 1 || length > tags->max_receive))
        return rcx_refuse_receive(tags, iov, iovcnt);
    if (rcx_unlikely(!rcx_rx_has_started(tags->rx)) && !rcx_tags_start_receives(tags))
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
    tags->counters[RCX_TAGS_LIST_ADD]++;

    /* A pointer cannot say "no bytes", but the key that ends a scatter list can. */
    rcx_segment_set_pointer(&rcx_txwq_at(&tags->commands, tags->commands.head)->body[2],
                            length != 0 ? rcx_dma((uintptr_t)buffer, rcx_key_of(iov->memh))
                                        : rcx_dma(0, MLX5_INVALID_LKEY),
                            length);
    rcx_post_list_request(tags, mode, index,
                          (rcx_list_request_t){RCX_LIST_APPEND, next, 0, tag, mask}, 4);
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_tag_cancel(rcx_tags_t *tags, rcx_post_mode_t mode,
                                       uct_tag_context_t *context, bool force)
{
    uint16_t index;

    memcpy(&index, context->priv, sizeof(index));
    if (rcx_unlikely(index > tags->size || tags->entries[index].context != context))
        return UCS_ERR_NO_ELEM;

    /* The entry stays ours until the adapter has answered, even if the user no longer listens. */
    rcx_tag_entry_t *entry = &tags->entries[index];
    if (force)
        rcx_tags_detach(tags, index);
    if (rcx_unlikely(tags->stopped)) {
        entry->cancelled = true;
        rcx_task_add(tags->rx->slow, RCX_TASK_STRANDED_TAGS);
    } else if (!entry->cancelled) {
        entry->cancelled = true;
        entry->cqes_due++;
        tags->counters[RCX_TAGS_LIST_CANCEL]++;
        rcx_post_list_request(tags, mode, index,
                              (rcx_list_request_t){RCX_LIST_REMOVE, index, 0, 0, 0}, 3);
    }
    return UCS_OK;
}

#endif
