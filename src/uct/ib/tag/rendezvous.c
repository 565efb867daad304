/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps rendezvous sends in a table, which the id in their header indexes. */
#include "uct/ib/tag/rendezvous.h"

#include <stdlib.h>

enum {
    INDEX_BITS = 22,
    ONE_USE = 1 << INDEX_BITS,
    FIRST_SLOTS = 1024
};

static RCX_COLD bool grow(rcx_tags_t *tags)
{
    uint32_t slots = rcx_max(2UL * tags->rendezvous_slots, FIRST_SLOTS);
    rcx_rendezvous_t *table = NULL;
    rcx_fault_t fault;

    if (slots >= ONE_USE)
        rcx_fail(&fault, UCS_ERR_NO_MEMORY, "%u are unfinished, which is the limit",
                 tags->rendezvous_slots);
    else if ((table = realloc(tags->rendezvous, slots * sizeof(*table))) == NULL)
        rcx_fail_allocation(&fault, "their table", slots * sizeof(*table));
    if (table == NULL) {
        ucs_error("rcx: %s: cannot start another rendezvous: %s", rcx_tx_name(tags->tx),
                  fault.text);
        return false;
    }

    for (uint32_t i = tags->rendezvous_slots; i < slots; i++)
        table[i] = (rcx_rendezvous_t){.id = ONE_USE | i, .next_free = i + 1};
    tags->rendezvous = table;
    tags->rendezvous_slots = slots;
    return true;
}

rcx_rendezvous_t *rcx_rendezvous_begin(rcx_tags_t *tags, rcx_tag_peer_t *peer, uint64_t position,
                                       uct_completion_t *comp)
{
    if (tags->first_free_rendezvous == tags->rendezvous_slots && !grow(tags))
        return NULL;

    rcx_rendezvous_t *send = &tags->rendezvous[tags->first_free_rendezvous];
    tags->first_free_rendezvous = send->next_free;
    send->comp = comp;
    send->peer = peer;
    send->position = peer->origin + position;
    peer->rendezvous_sent++;
    tags->counters[RCX_TAGS_RENDEZVOUS_SENT]++;
    return send;
}

static uct_completion_t *end(rcx_tags_t *tags, rcx_rendezvous_t *send)
{
    send->peer->rendezvous_sent--;
    send->peer = NULL;
    send->id += ONE_USE;
    send->next_free = tags->first_free_rendezvous;
    tags->first_free_rendezvous = send - tags->rendezvous;
    return send->comp;
}

static rcx_rendezvous_t *find(const rcx_tags_t *tags, uint32_t id, const rcx_tag_peer_t *peer)
{
    uint32_t index = id % ONE_USE;

    if (peer == NULL || index >= tags->rendezvous_slots)
        return NULL;
    return tags->rendezvous[index].id == id && tags->rendezvous[index].peer == peer
               ? &tags->rendezvous[index]
               : NULL;
}

const rcx_tag_peer_t *rcx_rendezvous_peer(const rcx_tags_t *tags, uint32_t id)
{
    return id % ONE_USE < tags->rendezvous_slots ? tags->rendezvous[id % ONE_USE].peer : NULL;
}

void rcx_rendezvous_cancel(rcx_tags_t *tags, const rcx_tag_peer_t *peer, uint32_t id)
{
    rcx_rendezvous_t *send = find(tags, id, peer);

    if (send != NULL)
        end(tags, send);
}

void rcx_rendezvous_finish(rcx_tags_t *tags, const rcx_tag_peer_t *peer, uint32_t id)
{
    rcx_rendezvous_t *send = find(tags, id, peer);

    if (send == NULL) {
        ucs_diag("rcx: %s: the peer finished rendezvous 0x%x, which is cancelled or unknown",
                 rcx_tx_name(tags->tx), id);
        return;
    }
    tags->counters[RCX_TAGS_RENDEZVOUS_FINISHED]++;

    uct_completion_t *comp = end(tags, send);
    if (comp != NULL)
        rcx_complete(comp, UCS_OK);
}

void rcx_rendezvous_end_all(rcx_tags_t *tags, const rcx_tag_peer_t *peer, uint64_t from,
                            ucs_status_t status)
{
    for (uint32_t i = 0; peer->rendezvous_sent != 0 && i < tags->rendezvous_slots; i++) {
        if (tags->rendezvous[i].peer != peer || tags->rendezvous[i].position < from)
            continue;

        uct_completion_t *comp = end(tags, &tags->rendezvous[i]);
        if (comp != NULL && status != UCS_OK)
            rcx_complete(comp, status);
    }
}
