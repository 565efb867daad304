/* SPDX-License-Identifier: BSD-3-Clause */
/* Decodes ring entries. */
#include "uct/ib/mlx5/dev/describe.h"

#include "uct/ib/base/fault.h"
#include "uct/ib/mlx5/ring/tag_wqe.h"

#include <inttypes.h>

#define ADD(description, ...)                                                                      \
    rcx_append((description)->text, sizeof((description)->text), __VA_ARGS__)

typedef struct {
    const char *name;
    bool remote;
    uint8_t operands; /* segments between the remote address and the data */
} opcode_t;

static const opcode_t opcodes[UINT8_MAX + 1] = {
    [MLX5_OPCODE_NOP] = {"NOP", false, 0},
    [MLX5_OPCODE_SEND] = {"SEND", false, 0},
    [MLX5_OPCODE_SEND_IMM] = {"SEND_IMM", false, 0},
    [MLX5_OPCODE_SEND_INVAL] = {"SEND_INVALIDATE", false, 0},
    [MLX5_OPCODE_UMR] = {"UMR", false, 11},
    [MLX5_OPCODE_RDMA_WRITE] = {"RDMA_WRITE", true, 0},
    [MLX5_OPCODE_RDMA_WRITE_IMM] = {"RDMA_WRITE_IMM", true, 0},
    [MLX5_OPCODE_RDMA_READ] = {"RDMA_READ", true, 0},
    [MLX5_OPCODE_ATOMIC_CS] = {"ATOMIC_COMPARE_SWAP", true, 1},
    [MLX5_OPCODE_ATOMIC_FA] = {"ATOMIC_FETCH_ADD", true, 1},
    [MLX5_OPCODE_ATOMIC_MASKED_CS] = {"ATOMIC_MASKED_SWAP", true, 1},
    [MLX5_OPCODE_ATOMIC_MASKED_FA] = {"ATOMIC_MASKED_ADD", true, 1},
    [RCX_OPCODE_TAG_LIST] = {"TAG_LIST", false, 2},
};

static const char *const syndromes[UINT8_MAX + 1] = {
    [MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = "local length error",
    [MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = "local QP operation error",
    [MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = "local protection error",
    [MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = "request flushed",
    [MLX5_CQE_SYNDROME_MW_BIND_ERR] = "memory window error",
    [MLX5_CQE_SYNDROME_BAD_RESP_ERR] = "bad response",
    [MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = "local access error",
    [MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = "remote invalid request",
    [MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = "remote access error",
    [MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = "remote operation error",
    [MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = "transport retry count exceeded",
    [MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = "receiver-not-ready retry count exceeded",
    [MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR] = "aborted by the peer",
};

const char *rcx_opcode_name(uint8_t opcode)
{
    return opcodes[opcode].name != NULL ? opcodes[opcode].name : "unknown request";
}

const char *rcx_syndrome_name(uint8_t syndrome)
{
    return syndromes[syndrome] != NULL ? syndromes[syndrome] : "unknown error";
}

/* A request that sends no packet has no prefix. */
static size_t body_start(const rcx_wqe_t *wqe, rcx_wqe_format_t format)
{
    return wqe->ctrl.opcode == MLX5_OPCODE_NOP || wqe->ctrl.opcode == RCX_OPCODE_TAG_LIST
               ? 0
               : format.prefix;
}

/* Adds up the data segments, and lists them if there is a description to write to. */
static size_t walk_data(const rcx_wqe_t *wqe, rcx_wqe_format_t format,
                        rcx_description_t *description)
{
    const opcode_t *opcode = &opcodes[wqe->ctrl.opcode];
    size_t end = rcx_min(wqe->ctrl.segments, RCX_WQE_MAX_SEGMENTS) - 1;
    size_t total = 0;

    if (wqe->ctrl.segments == 0)
        return 0;
    /* The operands of an atomic vary in size, but one pointer always ends it. */
    size_t at = body_start(wqe, format) + opcode->remote + opcode->operands;
    if (opcode->remote && opcode->operands != 0)
        at = end - 1;
    while (at < end) {
        const struct mlx5_wqe_data_seg *pointer = (const void *)&wqe->body[at];
        uint32_t length = be32toh(pointer->byte_count) & ~MLX5_INLINE_SEG;
        bool is_inline = be32toh(pointer->byte_count) & MLX5_INLINE_SEG;

        if (description != NULL && is_inline)
            ADD(description, ", %u inline", length);
        else if (description != NULL)
            ADD(description, ", %u at 0x%" PRIx64 " lkey 0x%x", length, be64toh(pointer->addr),
                be32toh(pointer->lkey));
        total += length;
        at += is_inline ? rcx_inline_segments(length) : 1;
    }
    return total;
}

size_t rcx_wqe_payload(const rcx_wqe_t *wqe, rcx_wqe_format_t format)
{
    return walk_data(wqe, format, NULL);
}

rcx_description_t rcx_describe_wqe(const rcx_wqe_t *wqe, rcx_wqe_format_t format)
{
    const rcx_ctrl_seg_t *ctrl = &wqe->ctrl;
    rcx_description_t description = {""};

    ADD(&description, "%s #%u%s%s%s of %zu bytes", rcx_opcode_name(ctrl->opcode),
        be16toh(ctrl->index), ctrl->flags & RCX_WQE_SIGNALLED ? " signalled" : "",
        ctrl->flags & RCX_WQE_SOLICITED ? " solicited" : "",
        ctrl->flags & RCX_WQE_FENCE ? " fenced" : "", rcx_wqe_payload(wqe, format));
    if (opcodes[ctrl->opcode].remote) {
        const struct mlx5_wqe_raddr_seg *remote = (const void *)&wqe->body[format.prefix];

        ADD(&description, ", remote address 0x%" PRIx64 " rkey 0x%x", be64toh(remote->raddr),
            be32toh(remote->rkey));
    }
    if (ctrl->immediate != 0)
        ADD(&description, ", immediate 0x%x", be32toh(ctrl->immediate));
    walk_data(wqe, format, &description);
    return description;
}

rcx_description_t rcx_describe_cqe(const rcx_cqe_t *cqe)
{
    static const char *const kinds[16] = {
        [MLX5_CQE_REQ] = "send done",
        [MLX5_CQE_RESP_WR_IMM] = "received RDMA_WRITE_IMM",
        [MLX5_CQE_RESP_SEND] = "received SEND",
        [MLX5_CQE_RESP_SEND_IMM] = "received SEND_IMM",
        [MLX5_CQE_RESP_SEND_INV] = "received SEND_INVALIDATE",
        [MLX5_CQE_NO_PACKET] = "tag list event",
        [MLX5_CQE_REQ_ERR] = "send failed",
        [MLX5_CQE_RESP_ERR] = "receive failed",
    };
    unsigned opcode = rcx_cqe_opcode(cqe);
    rcx_description_t description = {""};

    ADD(&description, "%s, QP 0x%x #%u", kinds[opcode] != NULL ? kinds[opcode] : "unknown CQE",
        rcx_cqe_qpn(cqe), rcx_cqe_counter(cqe));
    if (opcode == MLX5_CQE_REQ_ERR || opcode == MLX5_CQE_RESP_ERR) {
        const struct mlx5_err_cqe *error = rcx_cqe_error(cqe);

        ADD(&description, ": %s (syndrome 0x%02x, vendor 0x%02x)",
            rcx_syndrome_name(error->syndrome), error->syndrome, error->vendor_err_synd);
        return description;
    }
    if (opcode != MLX5_CQE_REQ)
        ADD(&description, ", byte count 0x%x", rcx_cqe_length(cqe));
    if (rcx_cqe_has_data(cqe))
        ADD(&description, ", data in the CQE");
    if (opcode != MLX5_CQE_REQ && cqe->app != 0)
        ADD(&description, ", tag event %u on entry %u", cqe->app_op, rcx_cqe_tag_entry(cqe));
    return description;
}

void rcx_trace_cqe(const char *port_name, const rcx_cqe_t *cqe)
{
    rcx_print("rcx: %s: CQE: %s", port_name, rcx_describe_cqe(cqe).text);
}
