/* SPDX-License-Identifier: BSD-3-Clause */
/* What the receiving side asks of DC. A CQE names the sender's port and DCI, but no endpoint. */
#ifndef RCX_DC_RECEIVE_H
#define RCX_DC_RECEIVE_H

#include "uct/ib/dc/parts.h"

/* As rcx_transport_t wants them. */
rcx_origin_t rcx_dc_origin(rcx_rx_t *rx, const rcx_cqe_t *cqe);
rcx_fragments_t *rcx_dc_find_fragments(rcx_rx_t *rx, const rcx_cqe_t *cqe);
void rcx_dc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe);

void rcx_dc_forget_sources(rcx_dc_iface_t *dc);

#endif
