/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel puts each verbs QP in its port's counter set, and tells nobody which that is. So a
 * DEVX QP shows up in hw_counters only if we look the number up in a verbs QP.
 */
#include "uct/ib/mlx5/dev/devx.h"

#include <errno.h>

/* Each of the two returns an errno. */
static int read_from_qp(const rcx_port_t *port, struct ibv_qp *qp, uint8_t *set)
{
    struct ibv_qp_attr init = {
        .qp_state = IBV_QPS_INIT, .pkey_index = port->pkey_index, .port_num = port->number};
    __be32 reply[RCX_CMD_CONTEXT_SIZE / 4] = {0};
    int error = ibv_modify_qp(qp, &init,
                              IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

    if (error == 0)
        error = rcx_devx_query_verbs_qp(qp, reply);
    if (error == 0)
        *set = rcx_field_get(reply, QPC_COUNTER_SET_ID);
    return error;
}

static int read_from_new_qp(const rcx_port_t *port, uint8_t *set)
{
    struct ibv_cq *cq = ibv_create_cq(port->pd->context, 1, NULL, NULL, 0);

    if (cq == NULL)
        return errno;

    struct ibv_qp_init_attr smallest = {
        .send_cq = cq, .recv_cq = cq, .cap.max_send_wr = 1, .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = ibv_create_qp(port->pd, &smallest);
    int error = qp != NULL ? read_from_qp(port, qp, set) : errno;

    if (qp != NULL)
        ibv_destroy_qp(qp);
    ibv_destroy_cq(cq);
    return error;
}

/* A port keeps its set, and a process opens one port several times running. */
static __thread struct {
    char port[sizeof((rcx_port_t){0}.name)];
    uint8_t set;
} last;

uint8_t rcx_devx_counter_set_of(const rcx_port_t *port)
{
    if (strcmp(last.port, port->name) == 0)
        return last.set;

    int error = read_from_new_qp(port, &last.set);
    if (error == 0) {
        memcpy(last.port, port->name, sizeof(last.port));
        return last.set;
    }
    ucs_diag("rcx: %s: cannot learn the port's counter set (%s); its hw_counters may miss this "
             "interface",
             port->name, strerror(error));
    return 0;
}
