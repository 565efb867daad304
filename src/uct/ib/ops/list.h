/* SPDX-License-Identifier: BSD-3-Clause */
/* Scatter-gather lists: many zero-copy puts or gets with one doorbell and one completion. */
#ifndef RCX_OPS_LIST_H
#define RCX_OPS_LIST_H

#include "uct/api/rcx.h"
#include "uct/ib/ops/limits.h"
#include "uct/ib/proto/sender.h"

/* The elements of a list that are still to be written, as WQEs of one WQEBB each. */
typedef struct {
    const rcx_sgl_t *list;
    size_t first, count;
    uint8_t opcode;
    uint32_t shortest, longest;  /* element */
    const rcx_segment_t *prefix; /* or NULL */
} rcx_list_run_t;

/*
 * Writes them from `position` on, before the ring's end, unsignalled and with the direct keys.
 * False if a length is out of range. It is compiled once for each vector width.
 */
typedef bool rcx_list_writer_t(const rcx_txwq_t *txwq, uint64_t position,
                               const rcx_list_run_t *run);
rcx_list_writer_t rcx_write_list_portable, rcx_write_list_avx2;

/* `kind` is RCX_KIND_PUT_ZCOPY or RCX_KIND_GET_ZCOPY. */
ucs_status_t rcx_post_list(rcx_sender_t *sender, const rcx_limits_t *limits,
                           rcx_list_writer_t *writer, rcx_kind_t kind, const rcx_sgl_t *list,
                           uct_completion_t *comp);

#endif
