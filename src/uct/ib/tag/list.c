/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up the tag list and its command QP, recycles the list's entries, and ends it. */
#include "uct/ib/tag/list.h"

#include <stdlib.h>

enum {
    ROOM_FOR_SYNCS = 8
};

static ucs_status_t create_command_qp(rcx_tags_t *tags, uint32_t bbs, rcx_fault_t *fault)
{
    rcx_rx_t *rx = tags->rx;
    rcx_adapter_t *adapter = rx->adapter;
    rcx_qp_spec_t spec = {.bbs = bbs, .send_cq = &rx->cq, .receive_cq = &rx->cq, .srq = &rx->srq};
    ucs_status_t status =
        adapter->driver->create_qp(adapter, &tags->command_qp, &spec, &tags->commands, fault);

    if (status != UCS_OK)
        return status;

    /* It sends no packet, but only a connected QP executes anything. */
    rcx_link_t loop = {.path = rcx_path_to(adapter->port, &adapter->port->address, 0),
                       .peer_qpn = tags->command_qp.handle.number,
                       .reliability = rx->plan->reliability};
    return adapter->driver->connect_qp(adapter, &tags->command_qp, &loop, fault);
}

ucs_status_t rcx_tags_create(rcx_rx_t *rx, rcx_tx_t *tx, rcx_tags_t **created, rcx_fault_t *fault)
{
    size_t headers = rcx_rendezvous_headers_size(rx->plan->service == RCX_SERVICE_DC);
    size_t longest = rcx_min(rcx_min(rx->adapter->caps->tag_header_size, rx->plan->segment_size),
                             rcx_inline_room(tx->format, tx->format.max_bbs, tx->format.slack));
    /* An append names the entry after its own, so one is always spare. */
    uint32_t count = rx->plan->tags + 1;
    uint32_t bbs = rcx_max(1U << rcx_log2_up(2 * count + ROOM_FOR_SYNCS), RCX_TXWQ_MIN_BBS);
    rcx_tags_t *tags = *created = malloc(sizeof(*tags));

    if (tags != NULL)
        *tags = (rcx_tags_t){
            .rx = rx,
            .tx = tx,
            .entries = calloc(count + 1, sizeof(*tags->entries)),
            .size = rx->plan->tags,
            .max_receive = rx->adapter->port->max_message,
            .last_free = count - 1,
            .buckets = malloc(bbs * sizeof(*tags->buckets)),
            .bucket_mask = bbs - 1,
            .requests = calloc(bbs, sizeof(*tags->requests)),
            .rendezvous_headers_size = headers,
            .rendezvous_header_room = rcx_max(longest, headers) - headers,
        };
    if (tags == NULL || tags->entries == NULL || tags->buckets == NULL || tags->requests == NULL)
        return rcx_fail_allocation(fault, "the tag list", count * sizeof(rcx_tag_entry_t));

    for (uint32_t i = 0; i <= count; i++)
        tags->entries[i].next = i + 1 < count ? i + 1 : RCX_NO_ENTRY;
    for (uint32_t i = 0; i < bbs; i++)
        tags->buckets[i] = RCX_NO_ENTRY;
    return create_command_qp(tags, bbs, fault);
}

void rcx_tags_destroy(rcx_tags_t *tags)
{
    if (tags == NULL)
        return;
    tags->rx->adapter->driver->destroy_qp(tags->rx->adapter, &tags->command_qp);
    free(tags->entries);
    free(tags->buckets);
    free(tags->requests);
    free(tags->rendezvous);
    free(tags);
}

bool rcx_tags_start_receives(rcx_tags_t *tags)
{
    rcx_fault_t fault;
    ucs_status_t status = rcx_rx_start(tags->rx, &fault);

    if (status != UCS_OK)
        ucs_error("rcx: %s: cannot post a tag receive: %s", rcx_rx_name(tags->rx), fault.text);
    return status == UCS_OK;
}

void rcx_tags_settle_entry(rcx_tags_t *tags, uint16_t index)
{
    if (--tags->entries[index].cqes_due != 0)
        return;
    tags->entries[index].next = RCX_NO_ENTRY;
    tags->entries[tags->last_free].next = index;
    tags->last_free = index;
}

uct_tag_context_t *rcx_tags_detach(rcx_tags_t *tags, uint16_t index)
{
    rcx_tag_entry_t *entry = &tags->entries[index];
    uct_tag_context_t *context = entry->context;

    if (context == NULL)
        return NULL;

    uint16_t *link = rcx_tags_bucket(tags, entry->buffer);
    while (*link != index)
        link = &tags->entries[*link].next;
    *link = entry->next;
    entry->context = NULL;
    return context;
}

/* The entry past the last has no successor, so the list looks full and posting needs no test. */
void rcx_tags_stop(rcx_tags_t *tags)
{
    tags->stopped = true;
    tags->first_free = tags->size + 1;
    rcx_task_add(tags->rx->slow, RCX_TASK_STRANDED_TAGS);
}

/* A receive that nothing has matched stays: the program may yet match it from another rail. */
void rcx_tags_end_stranded(rcx_tags_t *tags)
{
    rcx_task_drop(tags->rx->slow, RCX_TASK_STRANDED_TAGS);
    for (uint32_t index = 0; index <= tags->size; index++) {
        const rcx_tag_entry_t *entry = &tags->entries[index];
        uct_tag_context_t *context =
            entry->matched || entry->cancelled ? rcx_tags_detach(tags, index) : NULL;

        if (context != NULL)
            context->completed_cb(context, entry->tag, 0, 0, NULL,
                                  entry->matched ? UCS_ERR_IO_ERROR : UCS_ERR_CANCELED);
    }
}
