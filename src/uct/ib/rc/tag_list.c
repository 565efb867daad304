/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up the tag list and its command QP, recycles the list's entries, and ends it. */
#include "uct/ib/rc/tags.h"
#include "uct/ib/rc/wire.h"

#include <stdlib.h>

enum {
    ROOM_FOR_SYNCS = 8
};

static ucs_status_t create_command_qp(rcx_iface_t *iface, uint32_t blocks, rcx_fault_t *fault)
{
    rcx_adapter_t *adapter = &iface->adapter;
    rcx_tags_t *tags = iface->tags;
    rcx_qp_spec_t spec = {
        .blocks = blocks,
        .send_cq = &iface->receive_cq,
        .receive_cq = &iface->receive_cq,
        .srq = &iface->srq,
    };
    ucs_status_t status =
        adapter->driver->create_qp(adapter, &tags->command_qp, &spec, &tags->commands, fault);

    if (status != UCS_OK)
        return status;

    /* It sends no packet, but only a connected QP executes anything. */
    rcx_link_t loop = {rcx_path_to(&iface->port, &iface->port.address, 0),
                       tags->command_qp.handle.number, iface->plan.reliability};
    return adapter->driver->connect_qp(adapter, &tags->command_qp, &loop, fault);
}

ucs_status_t rcx_tags_create(rcx_iface_t *iface, rcx_fault_t *fault)
{
    size_t headers = sizeof(struct ibv_tmh) + sizeof(struct ibv_rvh);
    size_t longest = rcx_min(rcx_min(iface->caps.tag_header_size, RCX_MAX_INLINE_SEND),
                             iface->plan.segment_size);
    /* An append names the entry after its own, so one is always spare. */
    uint32_t count = iface->plan.tags + 1;
    uint32_t blocks = rcx_max(1U << rcx_log2_up(2 * count + ROOM_FOR_SYNCS), RCX_TXWQ_MIN_BLOCKS);
    rcx_tags_t *tags = calloc(1, sizeof(*tags));

    iface->tags = tags;
    if (tags == NULL || (tags->entries = calloc(count + 1, sizeof(*tags->entries))) == NULL ||
        (tags->buckets = malloc(blocks * sizeof(*tags->buckets))) == NULL ||
        (tags->requests = calloc(blocks, sizeof(*tags->requests))) == NULL)
        return rcx_fail_allocation(fault, "the tag list", count * sizeof(rcx_tag_entry_t));

    for (uint32_t i = 0; i <= count; i++)
        tags->entries[i].next = i + 1 < count ? i + 1 : RCX_NO_ENTRY;
    for (uint32_t i = 0; i < blocks; i++)
        tags->buckets[i] = RCX_NO_ENTRY;
    tags->last_free = count - 1;
    tags->bucket_mask = blocks - 1;
    tags->rendezvous_header_room = rcx_max(longest, headers) - headers;
    return create_command_qp(iface, blocks, fault);
}

void rcx_tags_destroy(rcx_iface_t *iface)
{
    rcx_tags_t *tags = iface->tags;

    if (tags == NULL)
        return;
    iface->adapter.driver->destroy_qp(&iface->adapter, &tags->command_qp);
    free(tags->entries);
    free(tags->buckets);
    free(tags->requests);
    free(tags->rendezvous);
    free(tags);
    iface->tags = NULL;
}

void rcx_tags_set_callbacks(rcx_tags_t *tags, const uct_iface_params_t *params)
{
    tags->on_eager = params->eager_cb;
    tags->on_rendezvous = params->rndv_cb;
    if (params->field_mask & UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_ARG)
        tags->on_eager_arg = params->eager_arg;
    if (params->field_mask & UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_ARG)
        tags->on_rendezvous_arg = params->rndv_arg;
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
void rcx_tags_stop(rcx_iface_t *iface)
{
    iface->tags->stopped = true;
    iface->tags->first_free = iface->plan.tags + 1;
    rcx_iface_add_chore(iface, RCX_CHORE_STRANDED_TAGS);
}

/* A receive that nothing has matched stays, since the program may yet match it from another rail.
 */
void rcx_tags_end_stranded(rcx_iface_t *iface)
{
    rcx_tags_t *tags = iface->tags;

    rcx_iface_drop_chore(iface, RCX_CHORE_STRANDED_TAGS);
    for (uint32_t index = 0; index <= iface->plan.tags; index++) {
        const rcx_tag_entry_t *entry = &tags->entries[index];
        uct_tag_context_t *context =
            entry->matched || entry->cancelled ? rcx_tags_detach(tags, index) : NULL;

        if (context != NULL)
            context->completed_cb(context, entry->tag, 0, 0, NULL,
                                  entry->matched ? UCS_ERR_IO_ERROR : UCS_ERR_CANCELED);
    }
}
