/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes CQs and the SRQ through verbs, and takes their rings from libmlx5 with mlx5dv_init_obj. */
#include "uct/ib/mlx5/dev/verbs.h"

#include <errno.h>
#include <stdlib.h>

static ucs_status_t join_thread_domain(rcx_adapter_t *adapter, rcx_fault_t *fault)
{
    rcx_shared_key_t key = {adapter->worker, adapter->md->pd, RCX_SHARED_THREAD_DOMAIN,
                            adapter->mmio_mode};
    rcx_shared_t *shared = rcx_shared_find(key);

    if (shared != NULL) {
        adapter->verbs->domain = rcx_container_of(shared, rcx_thread_domain_t, shared);
        adapter->own_register = adapter->verbs->domain->td != NULL;
        return UCS_OK;
    }

    rcx_thread_domain_t *domain = calloc(1, sizeof(*domain));
    if (domain == NULL)
        return rcx_fail_allocation(fault, "a thread domain", sizeof(*domain));
    rcx_shared_add(&domain->shared, key);
    adapter->verbs->domain = domain;

    domain->td = ibv_alloc_td(rcx_verbs_context(adapter), &(struct ibv_td_init_attr){0});
    if (domain->td == NULL) {
        rcx_fail_call(fault, "ibv_alloc_td", errno,
                      rcx_caps_demand(adapter->caps, RCX_SUPPLY_UAR_PAGES, 0));
        ucs_diag("rcx: %s: this worker shares a doorbell register: %s", adapter->port->name,
                 fault->text);
        return UCS_OK;
    }

    adapter->own_register = true;

    struct ibv_parent_domain_init_attr parent = {.pd = adapter->md->pd, .td = domain->td};
    domain->pd = ibv_alloc_parent_domain(rcx_verbs_context(adapter), &parent);
    if (domain->pd == NULL)
        return rcx_fail_call(fault, "ibv_alloc_parent_domain", errno, (rcx_demand_t){0});
    return UCS_OK;
}

static ucs_status_t verbs_open(rcx_adapter_t *adapter, rcx_fault_t *fault)
{
    adapter->verbs = calloc(1, sizeof(*adapter->verbs));
    if (adapter->verbs == NULL)
        return rcx_fail_allocation(fault, "an interface", sizeof(*adapter->verbs));

    ucs_status_t status = join_thread_domain(adapter, fault);
    if (status != UCS_OK)
        return status;

    adapter->verbs->channel = ibv_create_comp_channel(rcx_verbs_context(adapter));
    if (adapter->verbs->channel == NULL)
        return rcx_fail_call(fault, "ibv_create_comp_channel", errno, (rcx_demand_t){0});
    adapter->event_fd = adapter->verbs->channel->fd;
    return rcx_make_nonblocking(adapter->event_fd, fault);
}

static void verbs_close(rcx_adapter_t *adapter)
{
    if (adapter->verbs == NULL)
        return;

    rcx_thread_domain_t *domain = adapter->verbs->domain;
    if (domain != NULL && rcx_shared_leave(&domain->shared)) {
        if (domain->pd != NULL)
            ibv_dealloc_pd(domain->pd);
        if (domain->td != NULL)
            ibv_dealloc_td(domain->td);
        free(domain);
    }
    if (adapter->verbs->channel != NULL)
        ibv_destroy_comp_channel(adapter->verbs->channel);
    free(adapter->verbs);
    adapter->verbs = NULL;
}

static ucs_status_t fail_cq(const rcx_adapter_t *adapter, int error, size_t bytes,
                            rcx_fault_t *fault)
{
    ucs_status_t status = rcx_fail_call(fault, "mlx5dv_create_cq", error,
                                        rcx_caps_demand(adapter->caps, RCX_SUPPLY_CQS, bytes));

    return error == EINVAL ? rcx_adapter_blame_uncached_uar(adapter, status, fault) : status;
}

static ucs_status_t create_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq,
                              rcx_cq_memory_t *memory, rcx_fault_t *fault)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = memory->count - 1,
        .cq_context = &cq->ring,
        .channel = adapter->verbs->channel,
        .comp_vector = adapter->completion_vector,
    };
    struct mlx5dv_cq_init_attr sizes = {.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
                                        .cqe_size = memory->entry_size};
    struct mlx5dv_cq inside = {0};

    cq->handle.cq = ibv_cq_ex_to_cq(mlx5dv_create_cq(rcx_verbs_context(adapter), &attr, &sizes));
    if (cq->handle.cq == NULL)
        return fail_cq(adapter, errno, (size_t)memory->count * memory->entry_size, fault);

    ucs_status_t status = rcx_verbs_look_inside(
        &(struct mlx5dv_obj){.cq = {cq->handle.cq, &inside}}, MLX5DV_OBJ_CQ, fault);
    *memory =
        (rcx_cq_memory_t){inside.buf, inside.cqe_cnt, inside.cqe_size, inside.dbrec, inside.cq_uar,
                          inside.cqn, false};
    return status;
}

static void destroy_cq(rcx_adapter_t *adapter, rcx_handle_t *handle)
{
    (void)adapter;
    if (handle->cq != NULL)
        ibv_destroy_cq(handle->cq);
}

static unsigned take_cq_events(rcx_adapter_t *adapter)
{
    unsigned count = 0;
    struct ibv_cq *cq;
    void *ring;

    for (; ibv_get_cq_event(adapter->verbs->channel, &cq, &ring) == 0; count++) {
        ((rcx_cq_t *)ring)->events++;
        ibv_ack_cq_events(cq, 1);
    }
    return count;
}

/* With UCX_IB_ASYNC_EVENTS=n, nobody else reads the context's events. */
static void acknowledge_async_events(struct ibv_context *context)
{
    struct ibv_async_event event;
    rcx_fault_t fault;

    if (rcx_make_nonblocking(context->async_fd, &fault) != UCS_OK)
        return;
    while (ibv_get_async_event(context, &event) == 0)
        ibv_ack_async_event(&event);
}

/*
 * The memory domain reads the error event and does not pass it on. But libibverbs counts a CQ's
 * acknowledged events, and a CQ has no other kind.
 */
static bool find_failed_cq(rcx_adapter_t *adapter, uint32_t *number)
{
    if (!adapter->md->settings.reads_events)
        acknowledge_async_events(rcx_verbs_context(adapter));

    for (const rcx_completion_queue_t *cq = adapter->cqs; cq != NULL; cq = cq->next_in_adapter) {
        pthread_mutex_lock(&cq->handle.cq->mutex);
        bool failed = cq->handle.cq->async_events_completed != 0;
        pthread_mutex_unlock(&cq->handle.cq->mutex);

        if (failed) {
            *number = cq->ring.memory.number;
            return true;
        }
    }
    return false;
}

static ucs_status_t create_srq(rcx_adapter_t *adapter, rcx_handle_t *handle,
                               const rcx_srq_spec_t *spec, rcx_srq_memory_t *memory,
                               rcx_fault_t *fault)
{
    struct ibv_srq_init_attr_ex attr = {
        .attr = {.max_wr = spec->count - 1, .max_sge = 1},
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
        .srq_type = IBV_SRQT_BASIC,
        .pd = adapter->md->pd,
    };
    struct mlx5dv_srq inside = {0};

    if (spec->tags != 0) {
        attr.comp_mask |= IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM;
        attr.srq_type = IBV_SRQT_TM;
        attr.cq = spec->cq->handle.cq;
        /* max_ops sizes libmlx5's own command QP, which stays unused. */
        attr.tm_cap = (struct ibv_tm_cap){.max_num_tags = spec->tags, .max_ops = 1};
    }
    if (adapter->xrc_domain.xrcd != NULL) {
        attr.comp_mask |= IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_XRCD;
        attr.srq_type = IBV_SRQT_XRC;
        attr.cq = spec->cq->handle.cq;
        attr.xrcd = adapter->xrc_domain.xrcd;
    }

    handle->srq = ibv_create_srq_ex(rcx_verbs_context(adapter), &attr);
    if (handle->srq == NULL)
        return rcx_fail_call(fault, "ibv_create_srq_ex", errno,
                             rcx_caps_demand(adapter->caps, RCX_SUPPLY_SRQS,
                                             (size_t)spec->count * RCX_SRQ_PLAIN_ENTRY_SIZE));

    ucs_status_t status = rcx_verbs_look_inside(&(struct mlx5dv_obj){.srq = {handle->srq, &inside}},
                                                MLX5DV_OBJ_SRQ, fault);
    if (status != UCS_OK)
        return status;
    if (inside.head != 0 || inside.tail < spec->count - 1 ||
        inside.stride != RCX_SRQ_PLAIN_ENTRY_SIZE)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED,
                        "libmlx5 made a receive ring of an unknown shape: head %u, tail %u, "
                        "entries of %u bytes",
                        inside.head, inside.tail, inside.stride);
    if (attr.srq_type == IBV_SRQT_XRC)
        ibv_get_srq_num(handle->srq, &handle->number);
    memory->entries = inside.buf;
    memory->dbrec = inside.dbrec;
    return UCS_OK;
}

static void destroy_srq(rcx_adapter_t *adapter, rcx_handle_t *handle)
{
    (void)adapter;
    if (handle->srq != NULL)
        ibv_destroy_srq(handle->srq);
}

const rcx_driver_t rcx_verbs_driver = {
    .name = "verbs",
    .open = verbs_open,
    .close = verbs_close,
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .take_cq_events = take_cq_events,
    .find_failed_cq = find_failed_cq,
    .create_srq = create_srq,
    .destroy_srq = destroy_srq,
    .create_qp = rcx_verbs_create_qp,
    .connect_qp = rcx_verbs_connect_qp,
    .halt_qp = rcx_verbs_halt_qp,
    .qp_is_drained = rcx_verbs_qp_is_drained,
    .destroy_qp = rcx_verbs_destroy_qp,
    .create_dct = rcx_verbs_create_dct,
    .destroy_dct = rcx_verbs_destroy_dct,
};
