/* SPDX-License-Identifier: BSD-3-Clause */
/* Where rcx keeps the memory that the adapter reads. Its headers are C, so this is too. */
#ifndef RCX_TEST_TRACE_PLACES_H
#define RCX_TEST_TRACE_PLACES_H

#include <uct/api/uct.h>

#include <stdbool.h>

BEGIN_C_DECLS

typedef struct {
    const void *start;
    size_t size;
} place_t;

typedef struct {
    place_t wqes, record;
    size_t bbs_before_end;
} send_ring_t;

send_ring_t send_ring_of(uct_ep_h ep);
send_ring_t tag_list_ring_of(uct_iface_h iface);

/* Whether a message of so many WQEBBs would take the fast path. */
bool is_within_budget(uct_ep_h ep, size_t bbs);

place_t send_cq_record_of(uct_iface_h iface);
place_t receive_cq_record_of(uct_iface_h iface);

END_C_DECLS

#endif
