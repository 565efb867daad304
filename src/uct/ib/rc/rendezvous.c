/* SPDX-License-Identifier: BSD-3-Clause */
/* Rendezvous sends, from their header until the receiver says that it has read the data. */
#include "uct/ib/rc/tags.h"

#include <stdlib.h>

enum {
    INDEX_BITS = 22,
    ONE_USE = 1 << INDEX_BITS,
    FIRST_SLOTS = 1024
};

static RCX_COLD bool grow(rcx_iface_t *iface)
{
    rcx_tags_t *tags = iface->tags;
    uint32_t slots = rcx_max(2UL * tags->rendezvous_slots, FIRST_SLOTS);
    rcx_rendezvous_t *table = NULL;
    rcx_fault_t fault;

    if (slots >= ONE_USE)
        rcx_fail(&fault, UCS_ERR_NO_MEMORY, "%u are unfinished, which is the limit",
                 tags->rendezvous_slots);
    else if ((table = realloc(tags->rendezvous, slots * sizeof(*table))) == NULL)
        rcx_fail_allocation(&fault, "their table", slots * sizeof(*table));
    if (table == NULL) {
        ucs_error("rcx: %s: cannot start another rendezvous: %s", iface->port.name, fault.text);
        return false;
    }

    for (uint32_t i = tags->rendezvous_slots; i < slots; i++)
        table[i] = (rcx_rendezvous_t){.id = ONE_USE | i, .next_free = i + 1};
    tags->rendezvous = table;
    tags->rendezvous_slots = slots;
    return true;
}

rcx_rendezvous_t *rcx_rendezvous_begin(rcx_ep_t *ep, uct_completion_t *comp)
{
    rcx_tags_t *tags = rcx_ep_iface(ep)->tags;

    if (tags->first_free_rendezvous == tags->rendezvous_slots && !grow(rcx_ep_iface(ep)))
        return NULL;

    rcx_rendezvous_t *send = &tags->rendezvous[tags->first_free_rendezvous];
    tags->first_free_rendezvous = send->next_free;
    send->comp = comp;
    send->ep = ep;
    send->position = ep->txwq.head;
    ep->rendezvous_sent++;
    return send;
}

static uct_completion_t *end(rcx_tags_t *tags, rcx_rendezvous_t *send)
{
    send->ep->rendezvous_sent--;
    send->ep = NULL;
    send->id += ONE_USE;
    send->next_free = tags->first_free_rendezvous;
    tags->first_free_rendezvous = send - tags->rendezvous;
    return send->comp;
}

static rcx_rendezvous_t *find(const rcx_tags_t *tags, uint32_t id, const rcx_ep_t *ep)
{
    uint32_t index = id % ONE_USE;

    if (ep == NULL || index >= tags->rendezvous_slots)
        return NULL;
    return tags->rendezvous[index].id == id && tags->rendezvous[index].ep == ep
               ? &tags->rendezvous[index]
               : NULL;
}

ucs_status_t rcx_rendezvous_cancel(uct_ep_h tl_ep, void *handle)
{
    rcx_tags_t *tags = rcx_iface_of(tl_ep->iface)->tags;
    rcx_rendezvous_t *send = find(tags, (uintptr_t)handle, rcx_ep_of(tl_ep));

    if (send != NULL)
        end(tags, send);
    return UCS_OK;
}

void rcx_rendezvous_finish(rcx_iface_t *iface, const rcx_cqe_t *cqe, uint32_t id)
{
    rcx_rendezvous_t *send = find(iface->tags, id, rcx_iface_find_ep(iface, rcx_cqe_qpn(cqe)));

    if (send == NULL) {
        ucs_diag("rcx: %s: the peer finished rendezvous 0x%x, which is cancelled or unknown",
                 iface->port.name, id);
        return;
    }
    iface->counters.tags[RCX_TAGS_RENDEZVOUS_FINISHED]++;

    uct_completion_t *comp = end(iface->tags, send);
    if (comp != NULL)
        rcx_complete(comp, UCS_OK);
}

void rcx_rendezvous_end_all(rcx_ep_t *ep, uint64_t from, ucs_status_t status)
{
    rcx_tags_t *tags = rcx_ep_iface(ep)->tags;

    for (uint32_t i = 0; ep->rendezvous_sent != 0 && i < tags->rendezvous_slots; i++) {
        if (tags->rendezvous[i].ep != ep || tags->rendezvous[i].position < from)
            continue;

        uct_completion_t *comp = end(tags, &tags->rendezvous[i]);
        if (comp != NULL && status != UCS_OK)
            rcx_complete(comp, status);
    }
}
