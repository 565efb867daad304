/* SPDX-License-Identifier: BSD-3-Clause */
/* Matched receives and unexpected messages. */
#ifndef RCX_TAG_RECEIVE_H
#define RCX_TAG_RECEIVE_H

#include "uct/ib/tag/tags.h"

/* From now on every receive CQE goes through tag offload. */
void rcx_tags_take_over_receives(rcx_tags_t *tags, const uct_iface_params_t *params,
                                 const rcx_tag_calls_t *calls);

#endif
