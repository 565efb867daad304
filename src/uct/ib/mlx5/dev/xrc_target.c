/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libmlx5 corrupts memory when it destroys a handle from ibv_open_qp: it frees a doorbell record
 * that the handle never had. So a handle on an existing target is made by the kernel's commands.
 */
#include "uct/ib/mlx5/dev/xrc_target.h"
#include "uct/ib/mlx5/dev/uverbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

ucs_status_t rcx_xrc_target_create(const rcx_xrc_domain_t *domain, const rcx_port_t *port,
                                   const rcx_xrc_target_spec_t *spec, struct ibv_qp **target,
                                   rcx_fault_t *fault)
{
    struct ibv_qp_init_attr_ex creation = {
        .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain->xrcd};
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .qp_access_flags =
            IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
        .pkey_index = port->pkey_index,
        .port_num = port->number,
        .ah_attr = spec->path.route,
        .path_mtu = spec->path.mtu,
        .dest_qp_num = spec->initiator,
        .max_dest_rd_atomic = spec->reads,
        .min_rnr_timer = spec->rnr_timer,
    };
    struct ibv_qp *qp = ibv_create_qp_ex(domain->xrcd->context, &creation);

    if (qp == NULL)
        return rcx_fail_call(fault, "ibv_create_qp_ex for an XRC target", errno, (rcx_demand_t){0});

    int error = ibv_modify_qp(qp, &attr,
                              IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
    attr.qp_state = IBV_QPS_RTR;
    if (error == 0)
        error = ibv_modify_qp(qp, &attr,
                              IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    if (error != 0) {
        ibv_destroy_qp(qp);
        return rcx_fail_call(fault, "ibv_modify_qp of an XRC target", error, (rcx_demand_t){0});
    }
    *target = qp;
    return UCS_OK;
}

static bool leads_to(const struct ibv_qp *qp, const rcx_xrc_target_spec_t *spec)
{
    const struct ibv_ah_attr *wanted = &spec->path.route;
    rcx_uverbs_command_t command = {
        .query = {.qp_handle = qp->handle, .attr_mask = IBV_QP_DEST_QPN | IBV_QP_AV}};
    rcx_uverbs_response_t response;

    return rcx_uverbs_execute(qp->context, IB_USER_VERBS_CMD_QUERY_QP, &command,
                              sizeof(command.query), &response, sizeof(response.query)) &&
           response.query.dest_qp_num == spec->initiator &&
           (wanted->is_global
                ? memcmp(response.query.dest.dgid, wanted->grh.dgid.raw, sizeof(union ibv_gid)) == 0
                : response.query.dest.dlid == wanted->dlid);
}

struct ibv_qp *rcx_xrc_target_open(const rcx_xrc_domain_t *domain,
                                   const rcx_xrc_target_spec_t *spec, uint32_t number)
{
    /* An event of the target comes with this, and libibverbs counts it there. */
    struct ibv_qp *qp = malloc(sizeof(*qp));
    rcx_uverbs_command_t command = {.open = {.user_handle = (uintptr_t)qp,
                                             .pd_handle = domain->handle,
                                             .qpn = number,
                                             .qp_type = IBV_QPT_XRC_RECV}};
    rcx_uverbs_response_t response;

    if (qp == NULL)
        return NULL;
    *qp = (struct ibv_qp){.context = domain->xrcd->context,
                          .qp_num = number,
                          .state = IBV_QPS_UNKNOWN,
                          .qp_type = IBV_QPT_XRC_RECV,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .cond = PTHREAD_COND_INITIALIZER};
    if (!rcx_uverbs_execute(qp->context, IB_USER_VERBS_CMD_OPEN_QP, &command, sizeof(command.open),
                            &response, sizeof(response.open))) {
        free(qp);
        return NULL;
    }
    qp->handle = response.open.qp_handle;
    if (leads_to(qp, spec))
        return qp;
    rcx_xrc_target_release(qp);
    return NULL;
}

void rcx_xrc_target_release(struct ibv_qp *qp)
{
    rcx_uverbs_command_t command = {.destroy.qp_handle = qp->handle};
    rcx_uverbs_response_t response;

    if (qp->state != IBV_QPS_UNKNOWN) {
        ibv_destroy_qp(qp);
        return;
    }
    rcx_uverbs_execute(qp->context, IB_USER_VERBS_CMD_DESTROY_QP, &command, sizeof(command.destroy),
                       &response, sizeof(response.destroy));
    pthread_mutex_lock(&qp->mutex);
    while (qp->events_completed < response.destroy.events_reported)
        pthread_cond_wait(&qp->cond, &qp->mutex);
    pthread_mutex_unlock(&qp->mutex);
    free(qp);
}
