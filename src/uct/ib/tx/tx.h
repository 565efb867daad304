/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending side of an interface: all that its send queues share. */
#ifndef RCX_TX_TX_H
#define RCX_TX_TX_H

#include "uct/ib/base/slow_progress.h"
#include "uct/ib/config/plan.h"
#include "uct/ib/tx/device_pool.h"
#include "uct/ib/tx/gatherer.h"
#include "uct/ib/tx/kind.h"
#include "uct/ib/tx/send_cq.h"

typedef struct rcx_tx rcx_tx_t;
typedef struct rcx_sq rcx_sq_t;
typedef struct rcx_sq_user rcx_sq_user_t;

/* The ways up, all off the fast path. */
typedef struct {
    /* A completion has made room for a user that waits. */
    void (*resume)(rcx_sq_user_t *user);
    /* For each error CQE. `position` starts the WQE that it names. */
    void (*failed)(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position);
    /* For each CQE of a queue that has been recalled, after all else. */
    void (*advanced)(rcx_sq_t *sq);
} rcx_tx_calls_t;

/* QP numbers have 24 bits; the first byte chooses a page, which is resident only where used. */
enum {
    RCX_SQ_PAGE_BITS = 16,
    RCX_SQ_PAGE_SIZE = 1 << RCX_SQ_PAGE_BITS,
    RCX_SQ_PAGES = 1 << (24 - RCX_SQ_PAGE_BITS)
};

struct rcx_tx {
    rcx_send_cq_t cq;
    rcx_pool_t ops, replies, buffers, tag_buffers;
    rcx_pool_t *device_slots; /* without device memory, a pool that is always empty */
    uint32_t device_slot_size;
    size_t am_buffer_room; /* after the header */
    rcx_dma_t sink;        /* takes the replies that nobody wants */
    int64_t get_bytes_left;
    bool starved; /* a pool has run dry: there are no budgets, and every buffer is signalled */

    rcx_gatherer_t gatherer;

    /* Constant once open. */
    uint32_t max_in_flight, signal_interval; /* WQEBBs */
    rcx_wqe_format_t format;
    rcx_mmio_mode_t mmio_mode;
    bool observed; /* requests are counted or traced */
    const rcx_plan_t *plan;
    const rcx_tx_calls_t *calls;
    rcx_adapter_t *adapter;
    rcx_slow_progress_t *slow;

    /* Send queues, by what they have. */
    ucs_list_link_t budgeted;    /* a budget, which a fence must revoke */
    ucs_list_link_t unsignalled; /* perhaps buffers behind requests that bring no CQE */

    struct {
        uint64_t posted; /* behind by what the queues have not yet settled */
        uint64_t requests[RCX_KINDS], bytes[RCX_KINDS]; /* if observed */
    } counters;

    bool armed;
    rcx_device_pool_t *device_pool;
    rcx_pool_t no_slots;
    rcx_wqe_t aside; /* where a WQE that may cross a ring's end is built */
    rcx_sq_t **sq_pages[RCX_SQ_PAGES];
};

/* `tx` must be all zero. This takes no resource; rcx_tx_cleanup undoes the next two as well. */
void rcx_tx_init(rcx_tx_t *tx, const rcx_plan_t *plan, rcx_wqe_format_t format,
                 rcx_adapter_t *adapter, const rcx_tx_calls_t *calls, rcx_slow_progress_t *slow);
ucs_status_t rcx_tx_create_pools(rcx_tx_t *tx, rcx_uct_iface_t *iface, rcx_fault_t *fault);
/* Device memory is scarce, and a job runs well without it. Returns why there is none, or NULL. */
const char *rcx_tx_join_device_pool(rcx_tx_t *tx, rcx_fault_t *fault);
void rcx_tx_cleanup(rcx_tx_t *tx);

/* Words the failure of a pool of send buffers to get its first ones. */
ucs_status_t rcx_tx_fail_buffers(const rcx_tx_t *tx, rcx_fault_t *fault);

/* These three may run beside progress, but not beside each other. */
ucs_status_t rcx_tx_reserve_cq(rcx_tx_t *tx, rcx_send_cq_t **cq, rcx_fault_t *fault);
ucs_status_t rcx_tx_map_qp(rcx_tx_t *tx, uint32_t qpn, rcx_sq_t *sq, rcx_fault_t *fault);
void rcx_tx_unmap_qp(rcx_tx_t *tx, uint32_t qpn, const rcx_sq_t *sq);

/* NULL if the QP is gone. */
RCX_INLINE rcx_sq_t *rcx_tx_find_sq(const rcx_tx_t *tx, uint32_t qpn)
{
    return tx->sq_pages[qpn >> RCX_SQ_PAGE_BITS][qpn % RCX_SQ_PAGE_SIZE];
}

/* The same, with each part of the number read from the CQE as it is needed. */
RCX_INLINE rcx_sq_t *rcx_tx_sq_of(const rcx_tx_t *tx, const rcx_cqe_t *cqe)
{
    const uint8_t *number = (const uint8_t *)&cqe->sop_drop_qpn + 1;

    return tx->sq_pages[number[0]][be16toh(*(const __be16 *)&number[1])];
}

RCX_INLINE const char *rcx_tx_name(const rcx_tx_t *tx)
{
    return tx->adapter->port->name;
}

RCX_INLINE bool rcx_tx_has_buffers(const rcx_tx_t *tx)
{
    return !rcx_pool_is_exhausted(&tx->buffers) && !rcx_pool_is_exhausted(&tx->ops) &&
           !rcx_pool_is_exhausted(&tx->replies) && !rcx_pool_is_exhausted(&tx->tag_buffers);
}

/* Whether it has what a request of any kind needs. */
RCX_INLINE bool rcx_tx_has_resources(const rcx_tx_t *tx)
{
    return rcx_tx_has_buffers(tx) && tx->get_bytes_left > 0;
}

/* For all its CQs. */
void rcx_tx_expand_cqs(rcx_tx_t *tx);
bool rcx_tx_has_cqe(const rcx_tx_t *tx);
bool rcx_tx_is_in_burst(const rcx_tx_t *tx);
/* Asks for an event at the next CQE, if `wanted`; that holds for CQs that are added later too. */
void rcx_tx_arm(rcx_tx_t *tx, bool wanted);

/* Counts and traces a request. */
void rcx_tx_observe(rcx_tx_t *tx, rcx_kind_t kind, const rcx_wqe_t *wqe, rcx_wqe_format_t format);

#endif
