/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the UAR, the completion queues and the receive queue with firmware commands. */
#include "uct/ib/mlx5/dev/devx.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static ucs_status_t allocate_uar(const rcx_adapter_t *adapter, rcx_devx_uar_t *uar,
                                 rcx_fault_t *fault)
{
    uar->page = mlx5dv_devx_alloc_uar(adapter->devx->context, MLX5DV_UAR_ALLOC_TYPE_BF);
    uar->write_combining = uar->page != NULL;
    if (uar->page == NULL) {
        ucs_status_t status =
            rcx_fail_call(fault, "mlx5dv_devx_alloc_uar for BlueFlame", errno,
                          rcx_caps_demand(adapter->caps, RCX_SUPPLY_UAR_PAGES, 0));

        /* All workers share the uncached page, which is safe for plain doorbells alone. */
        uar->page = mlx5dv_devx_alloc_uar(adapter->devx->context, MLX5DV_UAR_ALLOC_TYPE_NC);
        if (uar->page == NULL) {
            rcx_append(fault->text, sizeof(fault->text), ". An uncached UAR failed too: %s",
                       strerror(errno));
            return status;
        }
        ucs_diag("rcx: %s: using plain doorbells: %s", adapter->port->name, fault->text);
    }
    uar->doorbell.half = uar->page->reg_addr;
    return UCS_OK;
}

static ucs_status_t join_uar(rcx_adapter_t *adapter, rcx_fault_t *fault)
{
    struct rcx_devx_state *devx = adapter->devx;
    rcx_shared_key_t key = {adapter->worker, adapter->md->pd, RCX_SHARED_DEVX_UAR,
                            adapter->mmio_mode};
    rcx_shared_t *shared = rcx_shared_find(key);

    if (shared != NULL) {
        devx->uar = rcx_container_of(shared, rcx_devx_uar_t, shared);
        return UCS_OK;
    }

    rcx_devx_uar_t *uar = calloc(1, sizeof(*uar));
    if (uar == NULL)
        return rcx_fail_allocation(fault, "a UAR", sizeof(*uar));
    rcx_shared_add(&uar->shared, key);
    devx->uar = uar;

    return allocate_uar(adapter, uar, fault);
}

static ucs_status_t open_channel(struct ibv_context *context,
                                 struct mlx5dv_devx_event_channel **channel, rcx_fault_t *fault)
{
    *channel = mlx5dv_devx_create_event_channel(
        context, MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA);
    if (*channel == NULL)
        return rcx_fail_call(fault, "mlx5dv_devx_create_event_channel", errno, (rcx_demand_t){0});
    return rcx_make_nonblocking((*channel)->fd, fault);
}

static ucs_status_t devx_open(rcx_adapter_t *adapter, rcx_fault_t *fault)
{
    struct rcx_devx_state *devx = calloc(1, sizeof(*devx));
    struct mlx5dv_pd pd = {0};

    if (devx == NULL)
        return rcx_fail_allocation(fault, "an interface", sizeof(*devx));
    adapter->devx = devx;
    devx->context = adapter->md->pd->context;
    rcx_slab_init(&devx->dbrecs, RCX_CACHE_LINE);
    /* The firmware takes a ring's offset in whole 4 KiB pages. */
    rcx_slab_init(&devx->send_rings, rcx_max(adapter->ring_bbs * sizeof(rcx_bb_t), 4096));

    int error = mlx5dv_init_obj(&(struct mlx5dv_obj){.pd = {adapter->md->pd, &pd}}, MLX5DV_OBJ_PD);
    if (error != 0)
        return rcx_fail_call(fault, "mlx5dv_init_obj", error, (rcx_demand_t){0});
    devx->pd_number = pd.pdn;
    error = mlx5dv_devx_query_eqn(devx->context, adapter->completion_vector, &devx->event_queue);
    if (error != 0)
        return rcx_fail_call(fault, "mlx5dv_devx_query_eqn", error, (rcx_demand_t){0});

    ucs_status_t status = join_uar(adapter, fault);
    if (status == UCS_OK)
        status = open_channel(devx->context, &devx->completion_events, fault);
    if (status == UCS_OK)
        status = open_channel(devx->context, &devx->queue_events, fault);
    if (status != UCS_OK)
        return status;

    if (adapter->counter_set == RCX_COUNTER_SET_OF_PORT)
        adapter->counter_set = rcx_devx_counter_set_of(adapter->port);
    adapter->own_register = devx->uar->write_combining;
    adapter->blueflame = devx->uar->write_combining && adapter->caps->blueflame;
    adapter->event_fd = devx->completion_events->fd;
    return UCS_OK;
}

static void devx_close(rcx_adapter_t *adapter)
{
    struct rcx_devx_state *devx = adapter->devx;

    if (devx == NULL)
        return;
    if (devx->completion_events != NULL)
        mlx5dv_devx_destroy_event_channel(devx->completion_events);
    if (devx->queue_events != NULL)
        mlx5dv_devx_destroy_event_channel(devx->queue_events);
    if (devx->uar != NULL && rcx_shared_leave(&devx->uar->shared)) {
        if (devx->uar->page != NULL)
            mlx5dv_devx_free_uar(devx->uar->page);
        free(devx->uar);
    }
    rcx_slab_cleanup(&devx->dbrecs);
    rcx_slab_cleanup(&devx->send_rings);
    free(devx);
    adapter->devx = NULL;
}

static ucs_status_t take_ring_and_dbrec(rcx_adapter_t *adapter, rcx_handle_t *handle, size_t size,
                                        rcx_fault_t *fault)
{
    ucs_status_t status = rcx_devx_own_ring(adapter, handle, size, fault);

    return status != UCS_OK ? status : rcx_devx_take_dbrec(adapter, handle, fault);
}

static ucs_status_t create_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq,
                              rcx_cq_memory_t *memory, rcx_fault_t *fault)
{
    struct rcx_devx_state *devx = adapter->devx;
    rcx_command_t command = rcx_command(RCX_CMD_CREATE_CQ, "CREATE_CQ", RCX_CMD_CONTEXT_SIZE);
    rcx_handle_t *handle = &cq->handle;
    ucs_status_t status =
        take_ring_and_dbrec(adapter, handle, (size_t)memory->count * memory->entry_size, fault);
    if (status != UCS_OK)
        return status;

    rcx_command_set(&command, CQC_LOG_CQ_SIZE, rcx_log2(memory->count));
    rcx_command_set(&command, CQC_CQE_SZ, memory->entry_size == 128);
    rcx_command_set(&command, CQC_CQE_COMP_EN, memory->compressed);
    rcx_command_set(&command, CQC_CQE_COMP_LAYOUT, memory->compressed);
    rcx_command_set(&command, CMD_CQ_UMEM_ID, rcx_pinned_umem_id(handle->ring));
    rcx_command_set(&command, CQC_DBR_UMEM_ID, rcx_pinned_umem_id(handle->dbrec));
    rcx_command_set(&command, CQC_DBR_ADDR, rcx_pinned_offset(handle->dbrec));
    rcx_command_set(&command, CQC_UAR_PAGE, devx->uar->page->page_id);
    rcx_command_set(&command, CQC_C_EQN, devx->event_queue);
    status = rcx_devx_create(adapter, &command, handle,
                             rcx_caps_demand(adapter->caps, RCX_SUPPLY_CQS, 0), fault);
    if (status != UCS_OK)
        return status;

    memory->entries = handle->ring.address;
    memory->dbrec = (volatile __be32 *)handle->dbrec.address;
    /* The register's own page: base_addr starts a system page, which may hold several. */
    memory->uar_page =
        (uint8_t *)((uintptr_t)devx->uar->page->reg_addr & -(uintptr_t)RCX_UAR_PAGE_SIZE);
    memory->number = handle->number;
    return rcx_devx_subscribe_cq(adapter, cq, fault);
}

static rcx_command_t tag_matching_queue(const rcx_srq_spec_t *spec)
{
    enum {
        TAG_MATCHING = 1,
        RENDEZVOUS = 1
    };
    rcx_command_t command = rcx_command(RCX_CMD_CREATE_XRQ, "CREATE_XRQ", RCX_CMD_XRQ_SIZE);

    rcx_command_set(&command, XRQC_TOPOLOGY, TAG_MATCHING);
    rcx_command_set(&command, XRQC_OFFLOAD, RENDEZVOUS);
    rcx_command_set(&command, XRQC_DC, spec->for_dct);
    rcx_command_set(&command, XRQC_CQN, spec->cq->handle.number);
    rcx_command_set(&command, XRQC_LOG_MATCHING_LIST_SZ, rcx_log2_up(spec->tags + 1));
    return command;
}

static rcx_command_t plain_queue(void)
{
    enum {
        READY = 1
    };
    rcx_command_t command = rcx_command(RCX_CMD_CREATE_RMP, "CREATE_RMP", RCX_CMD_CONTEXT_SIZE);

    rcx_command_set(&command, RMPC_STATE, READY);
    return command;
}

static ucs_status_t create_srq(rcx_adapter_t *adapter, rcx_handle_t *handle,
                               const rcx_srq_spec_t *spec, rcx_srq_memory_t *memory,
                               rcx_fault_t *fault)
{
    enum {
        TYPE_CYCLIC = 1,
        TYPE_STRIDING = 2
    };
    size_t entry_size = rcx_srq_entry_size(spec->strides);
    rcx_command_t command = spec->tags != 0 ? tag_matching_queue(spec) : plain_queue();
    unsigned wq = spec->tags != 0 ? XRQC_WQ : RMPC_WQ;
    ucs_status_t status = take_ring_and_dbrec(adapter, handle, spec->count * entry_size, fault);

    if (status != UCS_OK)
        return status;

    rcx_command_set(&command, WQ_WQ_TYPE(wq),
                    (spec->cyclic ? TYPE_CYCLIC : 0) | (spec->strides > 1 ? TYPE_STRIDING : 0));
    rcx_command_set(&command, WQ_PD(wq), adapter->devx->pd_number);
    rcx_command_set(&command, WQ_LOG_WQ_SZ(wq), rcx_log2(spec->count));
    rcx_command_set(&command, WQ_LOG_WQ_STRIDE(wq), rcx_log2(entry_size));
    rcx_command_set(&command, WQ_WQ_UMEM_ID(wq), rcx_pinned_umem_id(handle->ring));
    rcx_command_set(&command, WQ_DBR_UMEM_ID(wq), rcx_pinned_umem_id(handle->dbrec));
    rcx_command_set(&command, WQ_DBR_ADDR(wq), rcx_pinned_offset(handle->dbrec));
    if (spec->strides > 1) {
        rcx_command_set(&command, WQ_LOG_WQE_NUM_OF_STRIDES(wq), rcx_log2(spec->strides) - 9);
        rcx_command_set(&command, WQ_LOG_WQE_STRIDE_SIZE(wq),
                        rcx_log2(spec->policy.buffer_size) - 6);
    }
    memory->entries = handle->ring.address;
    memory->dbrec = (volatile __be32 *)handle->dbrec.address;
    return rcx_devx_create(adapter, &command, handle,
                           rcx_caps_demand(adapter->caps, RCX_SUPPLY_SRQS, 0), fault);
}

const rcx_driver_t rcx_devx_driver = {
    .name = "devx",
    .open = devx_open,
    .close = devx_close,
    .create_cq = create_cq,
    .destroy_cq = rcx_devx_destroy,
    .take_cq_events = rcx_devx_take_cq_events,
    .find_failed_cq = rcx_devx_find_failed_cq,
    .create_srq = create_srq,
    .destroy_srq = rcx_devx_destroy,
    .create_qp = rcx_devx_create_qp,
    .connect_qp = rcx_devx_connect_qp,
    .halt_qp = rcx_devx_halt_qp,
    .qp_is_drained = rcx_devx_qp_is_drained,
    .destroy_qp = rcx_devx_destroy_qp,
    .create_dct = rcx_devx_create_dct,
    .destroy_dct = rcx_devx_destroy,
};
