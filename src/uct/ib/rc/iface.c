/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes an interface. */
#include "uct/abi/heap.h"
#include "uct/abi/stock.h"
#include "uct/ib/rc/tags.h"

#include <stdlib.h>

/* For fetching atomics. So many are in flight at most, as many as stock's CQ holds. */
static const rcx_uct_pool_config_t reply_pool = {4096, 1024, SIZE_MAX, 1};

static ucs_status_t check_params(const uct_iface_params_t *params, const rcx_uct_worker_t *worker,
                                 rcx_fault_t *fault)
{
    if (worker->thread_mode == UCS_THREAD_MODE_MULTI)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "the worker is UCS_THREAD_MODE_MULTI; use one worker for each thread, or "
                        "UCS_THREAD_MODE_SERIALIZED and a lock");
    if (!(params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE))
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED, "only UCT_IFACE_OPEN_MODE_DEVICE is supported");
    return UCS_OK;
}

static ucs_status_t create_pools(rcx_iface_t *iface, const uct_iface_params_t *params,
                                 rcx_fault_t *fault)
{
    const rcx_plan_t *plan = &iface->plan;
    ucs_status_t status = rcx_receive_pool_init(&iface->receive_pool, &iface->base, params,
                                                plan->segment_size, &plan->rx.pool, fault);

    if (status == UCS_OK)
        status =
            rcx_pool_init(&iface->buffers, &iface->base, plan->segment_size, &plan->tx.pool, fault);
    if (status == UCS_OK && plan->strides > 1)
        status = rcx_pool_init(&iface->tag_buffers, &iface->base, plan->tag_segment_size,
                               &plan->tx.pool, fault);
    if (status == UCS_OK)
        status = rcx_pool_init(&iface->replies, &iface->base, 0, &reply_pool, fault);
    if (status != UCS_OK)
        return status;

    iface->records.iface = &iface->base;
    if (!rcx_pool_refill(&iface->records))
        return rcx_fail_allocation(fault, "completion records", sizeof(rcx_op_t));
    if (!rcx_pool_refill(&iface->replies))
        return rcx_iface_fail_pool(iface, "buffers for the replies of atomics", &reply_pool, 0,
                                   fault);
    iface->sink = rcx_op_memory(rcx_pool_take(&iface->replies));
    return UCS_OK;
}

/* Device memory is scarce, and a job runs well without it. Returns why there is none, or NULL. */
static const char *join_device_pool(rcx_iface_t *iface, rcx_fault_t *fault)
{
    rcx_shared_key_t key = {iface->base.worker, iface->md.pd, RCX_SHARED_DEVICE_MEMORY, 0};

    iface->device_slots = &iface->no_slots;
    if (!rcx_caps_have_device_memory(&iface->caps))
        return "the adapter has none";
    if (iface->plan.dm_count == 0)
        return "DM_COUNT or DM_SIZE is 0";
    if (!iface->adapter.blueflame)
        return "it needs write combining";
    if (rcx_device_pool_join(key, &iface->caps, iface->plan.dm_size, iface->plan.dm_count,
                             &iface->device_pool, fault) != UCS_OK) {
        ucs_diag("rcx: %s: sending without device memory: %s", iface->port.name, fault->text);
        return fault->text;
    }
    iface->device_slots = &iface->device_pool->slots;
    iface->device_slot_size = iface->device_pool->slot_size;
    return NULL;
}

static void log_opening(const rcx_iface_t *iface, const char *why_no_device_memory)
{
    const rcx_plan_t *plan = &iface->plan;
    char offloads[900] = "";

    if (plan->tags != 0)
        rcx_append(offloads, sizeof(offloads), "tags=%u strides=%u", plan->tags, plan->strides);
    else
        rcx_append(offloads, sizeof(offloads), "tags=off");
    if (why_no_device_memory == NULL)
        rcx_append(offloads, sizeof(offloads), " dm=%u", iface->device_slot_size);
    else
        rcx_append(offloads, sizeof(offloads), " dm=off (%s)", why_no_device_memory);

    ucs_info(
        "rcx: %s: opened %s, mmio=%s simd=%s queues=%s srq=%s tx_cqe=%u%s rx_cqe=%u%s ring=%u %s",
        iface->port.name, rcx_address_text(&iface->port.address).text,
        rcx_mmio_mode_names[iface->mmio_mode], plan->avx2 ? "avx2" : "portable",
        iface->adapter.driver->name, rcx_topology_names[plan->topology], plan->tx.cq.entry_size,
        plan->tx.cq.compressed ? "+zip" : "", plan->rx.cq.entry_size,
        plan->rx.cq.compressed ? "+zip" : "", plan->ring_blocks, offloads);
}

static ucs_status_t learn_from_stock(rcx_iface_t *iface, const uct_iface_params_t *params,
                                     const rcx_settings_t *settings, rcx_fault_t *fault)
{
    ucs_status_t status = rcx_md_facts(iface->base.md, iface->base.worker, iface->port.name,
                                       !iface->devx_refused, &iface->facts);

    if (status != UCS_OK) {
        rcx_fail(fault, status,
                 "a stock interface, opened once to read the memory domain's keys, failed: %s",
                 ucs_status_string(status));
        return rcx_adapter_blame_uncached_uar(&iface->adapter, status, fault);
    }
    iface->publishes_flush_key = iface->facts.has_flush_key && rcx_wants_remote_flush(params);
    iface->paths = settings->port.paths != RCX_AUTO
                       ? settings->port.paths
                       : rcx_max(iface->facts.paths, iface->port.path_bits_count);
    return UCS_OK;
}

static void note_breakdown(rcx_monitor_t *monitor)
{
    rcx_iface_add_chore(rcx_container_of(monitor, rcx_iface_t, monitor), RCX_CHORE_DEVICE_DIED);
}

static ucs_status_t set_up(rcx_iface_t *iface, const uct_iface_params_t *params,
                           const rcx_settings_t *settings, rcx_fault_t *fault)
{
    ucs_status_t status = check_params(params, iface->base.worker, fault);

    if (status == UCS_OK)
        status = rcx_port_open(&iface->port, &iface->md, params->mode.device.dev_name,
                               &settings->port, settings->notes, fault);
    if (status == UCS_OK)
        status =
            rcx_caps_query(&iface->port, iface->md.settings.devx != UCS_NO, &iface->caps, fault);
    if (status == UCS_OK)
        status = rcx_iface_open_queues(iface, params, settings, fault);
    if (status == UCS_OK)
        status = create_pools(iface, params, fault);
    if (status == UCS_OK)
        status = learn_from_stock(iface, params, settings, fault);
    if (status != UCS_OK)
        return status;

    const char *why_no_device_memory = join_device_pool(iface, fault);
    if (iface->tags != NULL)
        rcx_tags_set_callbacks(iface->tags, params);
    rcx_iface_set_limits(iface);
    rcx_iface_choose_data_path(iface);
    rcx_monitor_start(&iface->monitor, &iface->base, &iface->adapter, settings->failure_grace,
                      note_breakdown);
    log_opening(iface, why_no_device_memory);
    return UCS_OK;
}

static void tear_down(rcx_iface_t *iface)
{
    rcx_iface_close_queues(iface);
    if (iface->device_pool != NULL)
        rcx_device_pool_leave(iface->device_pool);
    rcx_pool_cleanup(&iface->records);
    rcx_pool_cleanup(&iface->replies);
    rcx_pool_cleanup(&iface->buffers);
    rcx_pool_cleanup(&iface->tag_buffers);
    rcx_receive_pool_cleanup(&iface->receive_pool);
    pthread_mutex_destroy(&iface->control_lock);
    free(iface);
}

static void log_failure(const uct_iface_params_t *params, const rcx_fault_t *fault)
{
    bool names_port = params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE;

    ucs_error("rcx: %s: cannot open an interface: %s",
              names_port ? params->mode.device.dev_name : "", fault->text);
}

ucs_status_t rcx_iface_open(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                            const uct_iface_config_t *config, uct_iface_h *opened)
{
    rcx_settings_t settings;
    rcx_notes_t notes = {0};
    uct_iface_ops_t ops;
    rcx_fault_t fault;
    rcx_md_t view;
    int classes_begun = 1;

    if (!rcx_md_inspect(md, &view))
        return rcx_stock_open(md, worker, params, opened);

    rcx_iface_t *iface = rcx_allocate_cache_lines(sizeof(*iface));
    if (iface == NULL) {
        rcx_fail_allocation(&fault, "an interface", sizeof(*iface));
        log_failure(params, &fault);
        return UCS_ERR_NO_MEMORY;
    }
    memset(iface, 0, sizeof(*iface));
    iface->md = view;
    pthread_mutex_init(&iface->control_lock, NULL);
    rcx_iface_init_eps(iface);
    rcx_iface_control_ops(&ops);
    rcx_settings_read((const rcx_config_t *)config, &settings, &notes);
    rcx_internal_ops_init(&iface->internal_ops, &rcx_v2_calls);

    ucs_status_t status =
        uct_base_iface_t_init(&iface->base, &uct_base_iface_t_class, &classes_begun, &ops,
                              &iface->internal_ops, md, worker, params, &settings.base);
    if (status == UCS_OK && (status = set_up(iface, params, &settings, &fault)) != UCS_OK)
        log_failure(params, &fault);
    if (status == UCS_OK) {
        rcx_notes_submit(&notes);
        *opened = &iface->base.public_part;
    } else {
        rcx_notes_discard(&notes);
        tear_down(iface);
    }
    return status;
}

void rcx_iface_close(uct_iface_h tl_iface)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);

    /* UCP may close an interface whose progress is still enabled. */
    uct_base_iface_progress_disable(tl_iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    rcx_monitor_stop(&iface->monitor);
    rcx_iface_destroy_eps(iface);
    rcx_counters_log(iface);
    rcx_notes_tell();
    tear_down(iface);
}
