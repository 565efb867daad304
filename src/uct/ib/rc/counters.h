/* SPDX-License-Identifier: BSD-3-Clause */
/* What an interface counts, and the trace of its rings. */
#ifndef RCX_RC_COUNTERS_H
#define RCX_RC_COUNTERS_H

#include "uct/ib/mlx5/ring/cq.h"
#include "uct/ib/mlx5/ring/wqe.h"
#include "uct/ib/rc/kind.h"

typedef struct rcx_iface rcx_iface_t;
typedef struct rcx_ep rcx_ep_t;

/* Always counted, where tag matching is on. */
typedef enum {
    RCX_TAGS_EXPECTED,
    RCX_TAGS_UNEXPECTED,
    RCX_TAGS_RENDEZVOUS_UNEXPECTED,
    RCX_TAGS_REQUEST_EXPECTED,
    RCX_TAGS_REQUEST_UNEXPECTED,
    RCX_TAGS_RENDEZVOUS_SENT,
    RCX_TAGS_RENDEZVOUS_FINISHED,
    RCX_TAGS_TRUNCATED,
    RCX_TAGS_LIST_ADD,
    RCX_TAGS_LIST_CANCEL,
    RCX_TAGS_LIST_SYNC,
    RCX_TAG_COUNTERS
} rcx_tag_counter_t;

typedef struct {
    uint64_t posted; /* behind by what the endpoints have not yet settled */
    uint64_t tags[RCX_TAG_COUNTERS];
    uint64_t operations[RCX_KINDS], bytes[RCX_KINDS]; /* with COUNTERS=y */
} rcx_counters_t;

/* Only interfaces with COUNTERS or TRACE come here. */
void rcx_observe_wqe(rcx_iface_t *iface, rcx_kind_t kind, const rcx_wqe_t *wqe);
void rcx_observe_cqe(rcx_iface_t *iface, const rcx_cqe_t *cqe);

bool rcx_counter_read(rcx_iface_t *iface, const char *name, uint64_t *value);
void rcx_counters_log(rcx_iface_t *iface);

#endif
