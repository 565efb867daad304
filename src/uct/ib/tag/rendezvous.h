/* SPDX-License-Identifier: BSD-3-Clause */
/* Rendezvous sends, from their header until the receiver says that it has read the data. */
#ifndef RCX_TAG_RENDEZVOUS_H
#define RCX_TAG_RENDEZVOUS_H

#include "uct/ib/tag/tags.h"

/* NULL if host memory runs out. */
rcx_rendezvous_t *rcx_rendezvous_begin(rcx_tags_t *tags, rcx_tag_peer_t *peer, uint64_t position,
                                       uct_completion_t *comp);
void rcx_rendezvous_cancel(rcx_tags_t *tags, const rcx_tag_peer_t *peer, uint32_t id);
/* Whose rendezvous may have this id, or NULL. */
const rcx_tag_peer_t *rcx_rendezvous_peer(const rcx_tags_t *tags, uint32_t id);
/* `peer` is NULL if its endpoint is gone. */
void rcx_rendezvous_finish(rcx_tags_t *tags, const rcx_tag_peer_t *peer, uint32_t id);

/*
 * Ends those that were posted from this position on, counted from the peer's origin. A status of
 * UCS_OK tells nobody. Without tag offload there are none, and `tags` is not looked at.
 */
void rcx_rendezvous_end_all(rcx_tags_t *tags, const rcx_tag_peer_t *peer, uint64_t from,
                            ucs_status_t status);

#endif
