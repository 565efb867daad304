/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program and the sockets ask of listeners and connections. */
#ifndef SIM_CM_CONNECTION_H
#define SIM_CM_CONNECTION_H

#include "sim/cm/message.h"

/* The program's calls. Each returns 0 or an errno. */
int connection_listen(struct cm_id *id);
int connection_request(struct cm_id *id, const struct rdma_ucm_conn_param *param,
                       struct rdma_ucm_ece ece);
int connection_accept(struct cm_id *id, const struct rdma_ucm_conn_param *param,
                      struct rdma_ucm_ece ece);
/* The active side's answer to a reply. */
int connection_confirm(struct cm_id *id);
/* Data has overtaken that answer. */
int connection_notice_traffic(struct cm_id *id);
int connection_reject(struct cm_id *id, enum reject_reason reason, const uint8_t *data,
                      uint8_t size);
int connection_disconnect(struct cm_id *id);

/* Ends whatever the identifier has, and frees it. */
void connection_destroy(struct cm_id *id);

#endif
