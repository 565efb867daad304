/* SPDX-License-Identifier: BSD-3-Clause */
/* WQEs and CQEs in words, for error messages and traces. */
#ifndef RCX_DEV_DESCRIBE_H
#define RCX_DEV_DESCRIBE_H

#include "uct/ib/mlx5/ring/cq.h"
#include "uct/ib/mlx5/ring/wqe.h"

typedef struct {
    char text[320];
} rcx_description_t;

const char *rcx_opcode_name(uint8_t opcode);
const char *rcx_syndrome_name(uint8_t syndrome);

/* The bytes that a WQE sends or fetches, inline and by pointer. */
size_t rcx_wqe_payload(const rcx_wqe_t *wqe, rcx_wqe_format_t format);

rcx_description_t rcx_describe_wqe(const rcx_wqe_t *wqe, rcx_wqe_format_t format);
rcx_description_t rcx_describe_cqe(const rcx_cqe_t *cqe);
void rcx_trace_cqe(const char *port_name, const rcx_cqe_t *cqe);

#endif
