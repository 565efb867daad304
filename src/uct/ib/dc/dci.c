/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and destroys initiators. */
#include "uct/ib/dc/dci.h"

#include "uct/abi/heap.h"
#include "uct/ib/dc/onlookers.h"
#include "uct/ib/iface/queues.h"

#include <stdlib.h>

void rcx_dci_pools_init(rcx_dc_iface_t *dc)
{
    unsigned ports = dc->common.plan.dc.on_any_port ? 1 : rcx_max(dc->common.caps.lag_ports, 1);

    dc->pool_count = rcx_min(ports * RCX_POOL_PER_PORT, RCX_DCI_POOLS);
    ucs_list_head_init(&dc->spoiled_dcis);
    for (rcx_dci_pool_t *pool = dc->pools; pool != dc->pools + dc->pool_count; pool++) {
        *pool = (rcx_dci_pool_t){.hand = &pool->lent, .limit = dc->common.plan.dc.initiators};
        ucs_list_head_init(&pool->lent);
        ucs_list_head_init(&pool->recalled);
        ucs_list_head_init(&pool->free);
        rcx_sq_init_vacant(&pool->vacant, &dc->common.tx);
    }
}

static void destroy(rcx_dci_t *dci)
{
    rcx_iface_t *iface = &rcx_dci_pool_iface(dci->pool)->common;

    rcx_dci_hide(dci);
    rcx_tx_unmap_qp(&iface->tx, dci->qp.handle.number, &dci->sq);
    iface->adapter.driver->destroy_qp(&iface->adapter, &dci->qp);
    /* Only buffers can be left, and a slot of device memory outlasts the interface. */
    rcx_sq_complete_ops(&dci->sq, UINT64_MAX, NULL, UCS_ERR_CANCELED);
    rcx_sq_cleanup(&dci->sq);
    free(dci);
}

static void destroy_all(ucs_list_link_t *list)
{
    rcx_dci_t *dci;

    rcx_list_for_each(dci, list, link)
        destroy(dci);
    ucs_list_head_init(list);
}

void rcx_dci_destroy_spoiled(rcx_dc_iface_t *dc)
{
    /* After a breakdown they were taken back undrained, and CQEs may yet name them. */
    if (dc->is_broken || rcx_list_is_empty(&dc->spoiled_dcis))
        return;
    destroy_all(&dc->spoiled_dcis);
    rcx_task_add(&dc->common.slow, RCX_TASK_LEND_QUEUES);
}

void rcx_dci_pools_cleanup(rcx_dc_iface_t *dc)
{
    destroy_all(&dc->spoiled_dcis);
    for (rcx_dci_pool_t *pool = dc->pools; pool != dc->pools + dc->pool_count; pool++) {
        destroy_all(&pool->lent);
        destroy_all(&pool->recalled);
        destroy_all(&pool->free);
    }
}

static ucs_status_t make_qp(rcx_iface_t *iface, rcx_dci_t *dci, unsigned pool, rcx_fault_t *fault)
{
    const rcx_plan_t *plan = &iface->plan;
    rcx_adapter_t *adapter = &iface->adapter;
    rcx_qp_spec_t spec = rcx_iface_qp_spec(iface, dci->sq.reservation.cq, plan->ring_bbs);
    rcx_link_t link = {
        .path = rcx_path_to(&iface->port, &iface->port.address, pool / RCX_POOL_PER_PORT),
        .reliability = plan->reliability,
        .on_any_port = plan->dc.on_any_port,
    };

    spec.service = RCX_SERVICE_DC;
    spec.scatter_receives = 0;
    spec.full_handshake = plan->dc.dci_handshake;
    if (pool & RCX_POOL_HAS_FEWER_READS)
        link.reliability.reads = RCX_DC_FEWER_READS;

    ucs_status_t status =
        adapter->driver->create_qp(adapter, &dci->qp, &spec, &dci->sq.txwq, fault);
    if (status == UCS_OK)
        status = adapter->driver->connect_qp(adapter, &dci->qp, &link, fault);
    if (status == UCS_OK)
        status = rcx_tx_map_qp(&iface->tx, dci->qp.handle.number, &dci->sq, fault);
    return status;
}

ucs_status_t rcx_dci_create(rcx_dci_pool_t *pool, rcx_fault_t *fault)
{
    rcx_iface_t *iface = &rcx_dci_pool_iface(pool)->common;
    rcx_dci_t *dci = rcx_allocate_cache_lines(sizeof(*dci));

    if (dci == NULL)
        return rcx_fail_allocation(fault, "a DC initiator", sizeof(*dci));
    *dci = (rcx_dci_t){.pool = pool};
    ucs_list_head_init(&dci->in_all);

    ucs_status_t status = rcx_sq_init(&dci->sq, &iface->tx, fault);
    if (status == UCS_OK)
        status = make_qp(iface, dci, rcx_dci_pool_index(pool), fault);
    if (status != UCS_OK) {
        destroy(dci);
        return status;
    }

    if (rcx_dci_pool_index(pool) & RCX_POOL_HAS_OTHER_FORMAT)
        dci->sq.format = RCX_DC_LONG_FORMAT;
    dci->first_budget = rcx_min(dci->sq.reservation.cq->reservation, iface->tx.max_in_flight) -
                        dci->sq.format.max_bbs;
    ucs_list_add_head(&pool->free, &dci->link);
    pool->count++;
    rcx_dci_show(dci);
    return UCS_OK;
}

void rcx_dci_unlink(rcx_dci_t *dci)
{
    if (dci->pool->hand == &dci->link)
        dci->pool->hand = dci->link.prev;
    rcx_list_leave(&dci->link);
}

void rcx_dci_put_back(rcx_dci_t *dci)
{
    rcx_dc_iface_t *dc = rcx_dci_pool_iface(dci->pool);

    rcx_dci_unlink(dci);
    rcx_sq_end_recall(&dci->sq);
    if (!dci->sq.failed && !dci->qp.halted && !dc->is_broken) {
        ucs_list_add_head(&dci->pool->free, &dci->link);
        return;
    }
    dci->pool->count--;
    ucs_list_add_tail(&dc->spoiled_dcis, &dci->link);
    rcx_task_add(&dc->common.slow, RCX_TASK_RETIRED_EPS);
}
