/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of opening an interface, and their undoing. */
#include "uct/ib/iface/open.h"

#include "uct/abi/heap.h"
#include "uct/abi/mode.h"
#include "uct/abi/stock.h"
#include "uct/ib/config/fallback.h"
#include "uct/ib/iface/coalesce.h"
#include "uct/ib/iface/counters.h"
#include "uct/ib/iface/dispatch.h"
#include "uct/ib/iface/queues.h"
#include "uct/ib/iface/speed.h"
#include "uct/ib/iface/windows.h"
#include "uct/ib/tag/receive.h"
#include "uct/ib/tx/gather.h"

#include <stdlib.h>

static ucs_status_t check_params(const uct_iface_params_t *params, const rcx_uct_worker_t *worker,
                                 rcx_fault_t *fault)
{
    if (rcx_worker_state(worker)->thread_mode == UCS_THREAD_MODE_MULTI)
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
    ucs_status_t status = rcx_receive_pool_init(&iface->rx.pool, &iface->base, params,
                                                plan->segment_size, &plan->rx.pool, fault);

    return status != UCS_OK ? status : rcx_tx_create_pools(&iface->tx, &iface->base, fault);
}

static void log_opening(const rcx_iface_t *iface, const char *why_no_device_memory)
{
    const rcx_plan_t *plan = &iface->plan;
    char offloads[900] = "";
    char ece[16] = "";

    if (iface->caps.ece)
        rcx_append(ece, sizeof(ece), "0x%x", plan->reliability.ece.word);
    else
        rcx_append(ece, sizeof(ece), "off");
    if (plan->tags != 0)
        rcx_append(offloads, sizeof(offloads), "tags=%u strides=%u", plan->tags, plan->strides);
    else
        rcx_append(offloads, sizeof(offloads), "tags=off");
    if (why_no_device_memory == NULL)
        rcx_append(offloads, sizeof(offloads), " dm=%u", iface->tx.device_slot_size);
    else
        rcx_append(offloads, sizeof(offloads), " dm=off (%s)", why_no_device_memory);

    ucs_info("rcx: %s: opened %s, mmio=%s simd=%s queues=%s srq=%s tx_cqe=%u%s rx_cqe=%u%s ring=%u "
             "%s transport=%s ordering=%u%s ece=%s coalesce=%s",
             iface->port.name, rcx_address_text(&iface->port.address).text,
             rcx_mmio_mode_names[iface->tx.mmio_mode], plan->avx2 ? "avx2" : "portable",
             iface->adapter.driver->name, rcx_topology_names[plan->topology],
             plan->tx.cq.entry_size, plan->tx.cq.compressed ? "+zip" : "", plan->rx.cq.entry_size,
             plan->rx.cq.compressed ? "+zip" : "", plan->ring_bbs, offloads,
             rcx_service_name(plan->service), plan->reliability.ordering.level,
             plan->reliability.ordering.forced ? "+forced" : "", ece,
             rcx_iface_coalesces(iface) ? "on" : "off");
}

static ucs_status_t learn_from_stock(rcx_iface_t *iface, const uct_iface_params_t *params,
                                     const rcx_settings_t *settings, rcx_fault_t *fault)
{
    rcx_port_state_t *state = &iface->rated_state;

    memcpy(state->name, iface->port.name, sizeof(state->name));
    state->paths = settings->port.paths;
    if (state->paths == RCX_AUTO && iface->port.path_bits_count > 1 &&
        !iface->port.address.ethernet)
        state->paths = iface->port.path_bits_count;
    state->speed = rcx_md_port_speed(&iface->md, iface->port.number);

    ucs_status_t status = rcx_md_facts(iface->base.md, iface->base.worker, state, &iface->facts);
    if (status != UCS_OK) {
        rcx_fail(fault, status,
                 "a stock interface, opened once to read the memory domain's keys, failed: %s",
                 ucs_status_string(status));
        return rcx_adapter_blame_uncached_uar(&iface->adapter, status, fault);
    }
    iface->publishes_flush_key = iface->facts.has_flush_key && rcx_wants_remote_flush(params);
    iface->wants_puts = rcx_wants_puts(params);
    iface->paths = settings->port.paths != RCX_AUTO
                       ? settings->port.paths
                       : rcx_max(iface->facts.paths, iface->port.path_bits_count);
    return UCS_OK;
}

static void note_breakdown(rcx_monitor_t *monitor)
{
    rcx_task_add(&rcx_container_of(monitor, rcx_iface_t, monitor)->slow, RCX_TASK_DEVICE_FAILED);
}

static ucs_status_t set_up(rcx_iface_t *iface, const uct_iface_params_t *params,
                           const rcx_settings_t *settings, rcx_fault_t *fault)
{
    ucs_status_t status = check_params(params, iface->base.worker, fault);

    if (status == UCS_OK)
        status = rcx_port_open(&iface->port, &iface->md, params->mode.device.dev_name,
                               &settings->port, settings->notes, fault);
    if (status == UCS_OK)
        status = rcx_caps_query(&iface->port, settings->service, iface->md.settings.devx != UCS_NO,
                                &iface->caps, fault);
    if (status == UCS_OK)
        status = rcx_iface_open_queues(iface, params, settings, fault);
    if (status == UCS_OK)
        status = create_pools(iface, params, fault);
    if (status == UCS_OK)
        status = learn_from_stock(iface, params, settings, fault);
    if (status != UCS_OK)
        return status;

    const char *why_no_device_memory = rcx_tx_join_device_pool(&iface->tx, fault);
    if (iface->tags != NULL)
        rcx_tags_take_over_receives(iface->tags, params, &iface->transport->tags);
    rcx_limits_init(&iface->limits, &iface->tx);
    rcx_iface_choose_data_path(iface, settings->notes);
    rcx_rx_watch(&iface->rx);
    rcx_monitor_start(&iface->monitor, &iface->base, &iface->adapter, settings->failure_grace,
                      note_breakdown);
    rcx_speed_watch(iface, params);
    rcx_surveyor_start(iface);
    log_opening(iface, why_no_device_memory);
    return UCS_OK;
}

static void tear_down(rcx_iface_t *iface)
{
    rcx_iface_close_queues(iface);
    rcx_tx_cleanup(&iface->tx);
    rcx_receive_pool_cleanup(&iface->rx.pool);
    free(iface);
}

static ucs_status_t open_ours(const rcx_transport_t *transport, uct_md_h md, uct_worker_h worker,
                              const uct_iface_params_t *params, const rcx_config_t *config,
                              uct_iface_h *opened, rcx_fault_t *fault)
{
    rcx_settings_t settings;
    rcx_notes_t notes = {0};
    uct_iface_ops_t ops;
    rcx_md_t view;
    int classes_begun = 1;

    if (!rcx_md_inspect(md, &view))
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED,
                        "the ib memory domain is not laid out as in UCX 1.%u", rcx_release.minor);

    rcx_iface_t *iface = rcx_allocate_cache_lines(transport->iface_size);
    if (iface == NULL)
        return rcx_fail_allocation(fault, "an interface", transport->iface_size);
    memset(iface, 0, transport->iface_size);
    iface->md = view;
    iface->transport = transport;
    ucs_list_head_init(&iface->windows);
    rcx_iface_common_ops(&ops);
    ops.iface_close = rcx_iface_close;
    transport->init(iface, &ops);
    rcx_settings_read(transport->service, config, &settings, &notes);
    rcx_internal_ops_init(&iface->internal_ops, &transport->v2);

    ucs_status_t status =
        uct_base_iface_t_init(&iface->base, rcx_ucx.iface_class, &classes_begun, &ops,
                              &iface->internal_ops, md, worker, params, &settings.base);
    if (status == UCS_OK)
        status = set_up(iface, params, &settings, fault);
    if (status != UCS_OK) {
        rcx_notes_discard(&notes);
        tear_down(iface);
        return status;
    }
    rcx_notes_submit(&notes);
    *opened = &iface->base.public_part;
    return UCS_OK;
}

/* A bad setting or argument is one that stock refuses too, or on which it would corrupt data. */
static bool may_leave_to_stock(rcx_service_t service, ucs_status_t status, const rcx_fault_t *fault)
{
    return rcx_mode() != RCX_MODE_REQUIRE && rcx_stock_transport(service) != NULL &&
           fault->text[0] != '\0' && (status != UCS_ERR_INVALID_PARAM || fault->error != 0);
}

ucs_status_t rcx_iface_open(const rcx_transport_t *transport, uct_md_h md, uct_worker_h worker,
                            const uct_iface_params_t *params, const uct_iface_config_t *config,
                            uct_iface_h *opened)
{
    static bool has_warned;
    const rcx_config_t *ours = (const rcx_config_t *)config;
    const char *port =
        params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE ? params->mode.device.dev_name : "";
    rcx_fault_t fault = {0};
    ucs_status_t status = open_ours(transport, md, worker, params, ours, opened, &fault);

    if (status == UCS_OK)
        return UCS_OK;
    if (may_leave_to_stock(transport->service, status, &fault) &&
        rcx_open_stock(transport->service, md, worker, params, ours, opened) == UCS_OK) {
        bool is_first = !__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED);

        ucs_log(is_first ? UCS_LOG_LEVEL_WARN : UCS_LOG_LEVEL_DIAG, "rcx: %s: stock's %s stays: %s",
                port, rcx_service_name(transport->service), fault.text);
        return UCS_OK;
    }
    if (fault.text[0] != '\0')
        ucs_error("rcx: %s: cannot open an interface: %s", port, fault.text);
    return status;
}

void rcx_iface_close(uct_iface_h tl_iface)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);

    /* UCP may close an interface whose progress is still enabled. */
    uct_base_iface_progress_disable(tl_iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    rcx_gatherer_stop(&iface->tx.gatherer);
    rcx_speed_unwatch(iface);
    rcx_surveyor_stop(iface);
    rcx_monitor_stop(&iface->monitor);
    iface->transport->destroy_eps(iface);
    rcx_iface_destroy_windows(iface);
    rcx_counters_log(iface);
    rcx_notes_tell();
    tear_down(iface);
}
