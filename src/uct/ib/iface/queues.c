/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the parts of an interface in turn, and starts again with verbs if DEVX is refused. */
#include "uct/ib/iface/queues.h"

#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/tag/list.h"

rcx_qp_spec_t rcx_iface_qp_spec(const rcx_iface_t *iface, const rcx_send_cq_t *cq, uint32_t bbs)
{
    return (rcx_qp_spec_t){
        .bbs = bbs,
        .service = iface->plan.service,
        .send_cq = &cq->queue,
        .receive_cq = &iface->rx.cq,
        .srq = &iface->rx.srq,
        .scatter_responses = cq->scatter,
        .scatter_receives = iface->plan.rx.scatter,
        .places_directly =
            rcx_plan_places_directly(&iface->plan) && !iface->adapter.connects_by_devx,
    };
}

static unsigned completion_vector(const rcx_iface_t *iface, const uct_iface_params_t *params)
{
    unsigned vectors = rcx_max(iface->md.pd->context->num_comp_vectors, 1);

    if (!(params->field_mask & UCT_IFACE_PARAM_FIELD_CPU_MASK))
        return 0;
    for (unsigned cpu = 0; cpu < UCS_CPU_SETSIZE; cpu++) {
        if (ucs_cpu_is_set((int)cpu, &params->cpu_mask))
            return cpu % vectors;
    }
    return 0;
}

static ucs_status_t create_queues(rcx_iface_t *iface, rcx_notes_t *notes, rcx_fault_t *fault)
{
    rcx_adapter_t *adapter = &iface->adapter;
    const rcx_plan_t *plan = &iface->plan;
    ucs_status_t status = adapter->driver->open(adapter, fault);

    if (status == UCS_OK)
        status = rcx_send_cq_create(adapter, &iface->tx.cq, &plan->tx.cq, plan->tx.scatter,
                                    iface->tx.format.max_bbs, fault);
    /* An XRC SRQ needs its domain first. */
    if (status == UCS_OK && plan->service != RCX_SERVICE_XRC)
        status = rcx_rx_create_queues(&iface->rx, fault);
    if (status == UCS_OK)
        status = iface->transport->create_queues(iface, fault);
    if (status == UCS_OK)
        iface->tx.mmio_mode = rcx_adapter_choose_mmio(adapter, notes);
    if (status == UCS_OK && plan->tags != 0)
        status = rcx_tags_create(&iface->rx, &iface->tx, &iface->tags, fault);
    return status;
}

void rcx_iface_close_queues(rcx_iface_t *iface)
{
    rcx_adapter_t *adapter = &iface->adapter;

    if (adapter->driver == NULL)
        return;
    if (iface->transport->destroy_queues != NULL)
        iface->transport->destroy_queues(iface);
    rcx_tags_destroy(iface->tags);
    iface->tags = NULL;
    rcx_rx_destroy_queues(&iface->rx);
    rcx_xrc_domain_close(&adapter->xrc_domain);
    rcx_send_cq_destroy_all(adapter, &iface->tx.cq);
    adapter->driver->close(adapter);
    adapter->driver = NULL;
}

static ucs_status_t open_with(rcx_iface_t *iface, const uct_iface_params_t *params,
                              const rcx_plan_input_t *input, rcx_fault_t *fault)
{
    iface->adapter = (rcx_adapter_t){
        .driver = input->devx ? &rcx_devx_driver : &rcx_verbs_driver,
        .port = &iface->port,
        .md = &iface->md,
        .caps = &iface->caps,
        .worker = iface->base.worker,
        .mmio_mode = input->settings->mmio_mode,
        .completion_vector = completion_vector(iface, params),
        .ring_bbs = iface->plan.ring_bbs,
        .connects_by_devx = input->connects_by_devx,
        .offers_ece =
            iface->caps.ece && (rcx_release.has_ece || iface->plan.reliability.ece.word != 0),
        .counter_set = iface->plan.counter_set,
    };

    const rcx_transport_t *transport = iface->transport;
    rcx_rx_init(&iface->rx, &iface->plan, &iface->base, &iface->adapter, &transport->rx,
                &iface->slow);
    rcx_tx_init(&iface->tx, &iface->plan, transport->posting(&iface->plan)->format, &iface->adapter,
                &transport->tx, &iface->slow);
    rcx_proto_init(&iface->proto, &iface->tx, &transport->sender);

    ucs_status_t status = create_queues(iface, input->settings->notes, fault);
    iface->caps.ece |= iface->adapter.offers_ece;
    if (status == UCS_OK)
        rcx_plan_note_unused_settings(&iface->plan, input);
    else
        rcx_iface_close_queues(iface);
    return status;
}

/* A DEVX QP cannot take the page faults of older on-demand paging, so "auto" avoids the two. */
static bool may_use_devx(const rcx_iface_t *iface)
{
    unsigned wish = iface->md.settings.devx_queues[iface->transport->service];

    return iface->caps.devx && iface->caps.receive_pool && wish != RCX_DEVX_QUEUES_NO &&
           (wish == RCX_DEVX_QUEUES_YES || !iface->caps.pages_by_qp);
}

static void note_lack_of_devx(const rcx_iface_t *iface, rcx_notes_t *notes, const char *reason)
{
    static const char name[] = "UCX_IB_MLX5_DEVX";

    if (iface->md.settings.devx != UCS_YES)
        return;
    rcx_notes_begin(notes, name, "y");
    rcx_note_lack(notes, name, &iface->port, reason, "verbs");
}

ucs_status_t rcx_iface_open_queues(rcx_iface_t *iface, const uct_iface_params_t *params,
                                   const rcx_settings_t *settings, rcx_fault_t *fault)
{
    uint64_t callbacks = UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB;
    /* Only verbs can share an XRC domain. */
    bool takes_firmware_commands = iface->caps.devx && settings->service != RCX_SERVICE_XRC;
    rcx_plan_input_t input = {
        .settings = settings,
        .md = &iface->md,
        .caps = &iface->caps,
        .port = &iface->port,
        .devx = takes_firmware_commands && may_use_devx(iface),
        .connects_by_devx = takes_firmware_commands,
        .has_tag_callbacks = (params->field_mask & callbacks) == callbacks,
    };

    if (!iface->caps.devx)
        note_lack_of_devx(iface, settings->notes, strerror(iface->caps.devx_error));

    ucs_status_t status = rcx_plan_make(&iface->plan, &input, fault);
    if (status != UCS_OK)
        return status;
    status = open_with(iface, params, &input, fault);
    if (status == UCS_OK || !input.connects_by_devx || !rcx_fault_is_refusal(fault))
        return status;

    rcx_fault_t refusal = *fault;
    input.devx = input.connects_by_devx = false;
    note_lack_of_devx(iface, settings->notes, strerror(refusal.error));
    status = rcx_plan_make(&iface->plan, &input, fault);
    if (status == UCS_OK)
        status = open_with(iface, params, &input, fault);
    if (status == UCS_OK)
        ucs_diag("rcx: %s: %s; using verbs instead", iface->port.name, refusal.text);
    else
        rcx_append(fault->text, sizeof(fault->text), ". Verbs were tried because %s", refusal.text);
    return status;
}
