/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps around a driver that do not depend on which one it is. */
#include "uct/ib/mlx5/dev/adapter.h"

#include "uct/abi/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

const char *const rcx_mmio_mode_names[] = {"bf_post", "bf_post_mt", "db", "db_lock", "auto", NULL};

ucs_status_t rcx_adapter_create_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq,
                                   const rcx_cq_spec_t *spec, rcx_fault_t *fault)
{
    rcx_cq_memory_t memory = {
        .count = spec->count, .entry_size = spec->entry_size, .compressed = spec->compressed};
    ucs_status_t status = adapter->driver->create_cq(adapter, cq, &memory, fault);

    if (status != UCS_OK)
        return status;
    if (spec->compressed) {
        size_t size = (size_t)memory.count * memory.entry_size;

        cq->plain_copy = rcx_allocate_cache_lines(size);
        if (cq->plain_copy == NULL)
            return rcx_fail_allocation(fault, "expanded CQEs", size);
    }
    rcx_cq_init(&cq->ring, &memory, cq->plain_copy, spec->burst);

    pthread_mutex_lock(&adapter->events_lock);
    cq->next_in_adapter = adapter->cqs;
    adapter->cqs = cq;
    pthread_mutex_unlock(&adapter->events_lock);
    return UCS_OK;
}

void rcx_adapter_destroy_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq)
{
    pthread_mutex_lock(&adapter->events_lock);
    rcx_completion_queue_t **link = &adapter->cqs;
    while (*link != NULL && *link != cq)
        link = &(*link)->next_in_adapter;
    if (*link != NULL)
        *link = cq->next_in_adapter;
    pthread_mutex_unlock(&adapter->events_lock);

    adapter->driver->destroy_cq(adapter, &cq->handle);
    free(cq->plain_copy);
    *cq = (rcx_completion_queue_t){0};
}

bool rcx_adapter_find_failed_cq(rcx_adapter_t *adapter, uint32_t *number)
{
    pthread_mutex_lock(&adapter->events_lock);
    bool found = adapter->driver->find_failed_cq(adapter, number);
    pthread_mutex_unlock(&adapter->events_lock);
    return found;
}

uint64_t rcx_adapter_activity(rcx_adapter_t *adapter)
{
    uint64_t sum = 0;

    pthread_mutex_lock(&adapter->events_lock);
    for (const rcx_completion_queue_t *cq = adapter->cqs; cq != NULL; cq = cq->next_in_adapter)
        sum += rcx_cq_consumed(&cq->ring);
    pthread_mutex_unlock(&adapter->events_lock);
    return sum;
}

ucs_status_t rcx_adapter_create_srq(rcx_adapter_t *adapter, rcx_receive_queue_t *srq,
                                    const rcx_srq_spec_t *spec, rcx_fault_t *fault)
{
    rcx_srq_memory_t memory = {.count = spec->count, .strides = spec->strides};
    ucs_status_t status = adapter->driver->create_srq(adapter, &srq->handle, spec, &memory, fault);

    if (status == UCS_OK && !rcx_srq_init(&srq->ring, &memory, &spec->policy))
        return rcx_fail_allocation(
            fault, "the receive ring's state",
            spec->count * (sizeof(uint16_t) + sizeof(bool) + sizeof(rcx_stride_use_t)));
    return status;
}

void rcx_adapter_destroy_srq(rcx_adapter_t *adapter, rcx_receive_queue_t *srq)
{
    adapter->driver->destroy_srq(adapter, &srq->handle);
    rcx_srq_cleanup(&srq->ring);
    *srq = (rcx_receive_queue_t){0};
}

ucs_status_t rcx_adapter_halt_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault)
{
    ucs_status_t status = qp->halted ? UCS_OK : adapter->driver->halt_qp(adapter, qp, fault);

    qp->halted = status == UCS_OK;
    return status;
}

ucs_status_t rcx_adapter_resolve(const rcx_adapter_t *adapter, struct ibv_ah_attr *route,
                                 struct mlx5_wqe_av *vector, rcx_fault_t *fault)
{
    struct ibv_ah *handle = ibv_create_ah(adapter->md->pd, route);
    struct mlx5dv_ah inside = {0};

    if (handle == NULL)
        return rcx_fail_call(fault,
                             adapter->port->address.ethernet
                                 ? "resolving the peer's MAC address (ibv_create_ah)"
                                 : "ibv_create_ah",
                             errno, (rcx_demand_t){0});

    int error = mlx5dv_init_obj(&(struct mlx5dv_obj){.ah = {handle, &inside}}, MLX5DV_OBJ_AH);
    if (error == 0)
        *vector = *inside.av;
    ibv_destroy_ah(handle);
    return error == 0 ? UCS_OK : rcx_fail_call(fault, "mlx5dv_init_obj", error, (rcx_demand_t){0});
}

rcx_mmio_mode_t rcx_adapter_choose_mmio(const rcx_adapter_t *adapter, rcx_notes_t *notes)
{
    bool one_thread = rcx_worker_state(adapter->worker)->thread_mode == UCS_THREAD_MODE_SINGLE;
    rcx_mmio_mode_t wish = adapter->mmio_mode;
    rcx_mmio_mode_t best = !adapter->blueflame      ? RCX_MMIO_DB
                           : !adapter->own_register ? RCX_MMIO_DB_LOCK
                           : one_thread             ? RCX_MMIO_BF_POST
                                                    : RCX_MMIO_BF_POST_MT;

    if (wish == RCX_MMIO_AUTO)
        return best;
    if (!rcx_mmio_is_blueflame(wish) || rcx_mmio_is_blueflame(best))
        return wish;
    rcx_note_lack(notes, "MMIO_MODE", adapter->port,
                  adapter->blueflame ? "no BlueFlame register is left for this worker alone"
                                     : "the adapter or platform has no BlueFlame",
                  rcx_mmio_mode_names[best]);
    return best;
}

rcx_demand_t rcx_adapter_qp_demand(const rcx_adapter_t *adapter, size_t pinned_bytes)
{
    rcx_demand_t demand = rcx_caps_demand(adapter->caps, RCX_SUPPLY_QPS, pinned_bytes);

    demand.held = adapter->qps;
    return demand;
}

ucs_status_t rcx_adapter_blame_uncached_uar(const rcx_adapter_t *adapter, ucs_status_t status,
                                            rcx_fault_t *fault)
{
    struct mlx5dv_devx_uar *uar =
        mlx5dv_devx_alloc_uar(adapter->md->pd->context, MLX5DV_UAR_ALLOC_TYPE_NC);
    int error = errno;

    if (uar != NULL) {
        mlx5dv_devx_free_uar(uar);
        return status;
    }
    rcx_append(fault->text, sizeof(fault->text), ". libmlx5 needs an uncached UAR for a verbs CQ");

    rcx_fault_t reason;
    status = rcx_fail_call(&reason, "mlx5dv_devx_alloc_uar", error,
                           rcx_caps_demand(adapter->caps, RCX_SUPPLY_UAR_PAGES, 0));
    rcx_append(fault->text, sizeof(fault->text), ", and %s", reason.text);
    return status;
}

ucs_status_t rcx_make_nonblocking(int fd, rcx_fault_t *fault)
{
    if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) != 0)
        return rcx_fail_call(fault, "fcntl on an event channel", errno, (rcx_demand_t){0});
    return UCS_OK;
}
