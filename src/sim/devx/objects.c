/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that make keys, completion queues and receive queues. */
#include "sim/devx/objects.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/identity.h"
#include "sim/nic/tag.h"

/* Offsets are from the start of the command, but those of a work queue from its own. */
#define MKC_FREE                   PRM_FIELD(0x081, 1)
#define MKC_ACCESS_MODE_4_2        PRM_FIELD(0x083, 3)
#define MKC_RELAXED_ORDERING_WRITE PRM_FIELD(0x08d, 1)
#define MKC_UMR_EN                 PRM_FIELD(0x090, 1)
#define MKC_A                      PRM_FIELD(0x091, 1)
#define MKC_RW                     PRM_FIELD(0x092, 1)
#define MKC_RR                     PRM_FIELD(0x093, 1)
#define MKC_LW                     PRM_FIELD(0x094, 1)
#define MKC_ACCESS_MODE_1_0        PRM_FIELD(0x096, 2)
#define MKC_MKEY_7_0               PRM_FIELD(0x0b8, 8)
#define MKC_EN_RINVAL              PRM_FIELD(0x0e7, 1)
#define MKC_BSF_EN                 PRM_FIELD(0x0e1, 1)
#define MKC_PD                     PRM_FIELD(0x0e8, 24)
#define MKC_START_ADDR             PRM_FIELD(0x100, 64)
#define MKC_LEN                    PRM_FIELD(0x140, 64)
#define MKC_TRANSLATIONS_OCTWORDS  PRM_FIELD(0x220, 32)
#define MKC_LOG_ENTITY_SIZE        PRM_FIELD(0x25b, 5)
#define MKEY_TRANSLATIONS_OCTWORDS PRM_FIELD(0x300, 32)
#define MKEY_KLM_PAS_MTT           0x110 /* in bytes */

#define CQC_CQE_SZ           PRM_FIELD(0x088, 3)
#define CQC_CC               PRM_FIELD(0x08b, 1)
#define CQC_OI               PRM_FIELD(0x08e, 1)
#define CQC_CQE_COMP_EN      PRM_FIELD(0x091, 1)
#define CQC_CQE_COMP_LAYOUT  PRM_FIELD(0x099, 7)
#define CQC_DBR_UMEM_ID      PRM_FIELD(0x0a0, 32)
#define CQC_LOG_CQ_SIZE      PRM_FIELD(0x0e3, 5)
#define CQC_UAR_PAGE         PRM_FIELD(0x0e8, 24)
#define CQC_C_EQN            PRM_FIELD(0x138, 8)
#define CQC_PRODUCER_COUNTER PRM_FIELD(0x1e8, 24)
#define CQC_DBR_ADDR         PRM_FIELD(0x240, 64)
#define CQ_UMEM_OFFSET       PRM_FIELD(0x280, 64)
#define CQ_UMEM_ID           PRM_FIELD(0x2c0, 32)

#define RMPC_STATE                PRM_FIELD(0x108, 4)
#define RMPC_BASIC_CYCLIC_RCV_WQE PRM_FIELD(0x120, 1)
#define RMPC_WQ                   0x50 /* in bytes */
#define XRQC_TOPOLOGY             PRM_FIELD(0x094, 4)
#define XRQC_USER_INDEX           PRM_FIELD(0x0a8, 24)
#define XRQC_CQN                  PRM_FIELD(0x0c8, 24)
#define XRQC_DC                   PRM_FIELD(0x0ff, 1)
#define XRQC_LOG_MATCHING_LIST_SZ PRM_FIELD(0x180, 4)
#define XRQC_WQ                   0x90 /* in bytes */

#define WQ_TYPE                   PRM_FIELD(0x000, 4)
#define WQ_PD                     PRM_FIELD(0x048, 24)
#define WQ_DBR_ADDR               PRM_FIELD(0x080, 64)
#define WQ_LOG_WQ_STRIDE          PRM_FIELD(0x10c, 4)
#define WQ_LOG_WQ_SZ              PRM_FIELD(0x11b, 5)
#define WQ_LOG_WQE_NUM_OF_STRIDES PRM_FIELD(0x134, 4) /* signed, and relative to 512 */
#define WQ_LOG_WQE_STRIDE_SIZE    PRM_FIELD(0x13d, 3) /* relative to 64 */
#define WQ_DBR_UMEM_ID            PRM_FIELD(0x140, 32)
#define WQ_UMEM_ID                PRM_FIELD(0x160, 32)
#define WQ_UMEM_OFFSET            PRM_FIELD(0x180, 64)

#define MODE_KLM         2 /* KLM */
#define MODE_KSM         3 /* KSM */
#define MAX_FREE_ENTRIES (1 << 16)
#define LAYOUT_ENHANCED  1
#define RMP_READY        1
#define TOPOLOGY_TAGS    1
#define WQ_TYPE_CYCLIC   1 /* a bit */
#define WQ_TYPE_STRIDES  2 /* a bit */
#define LOG_MIN_STRIDES  3

size_t devx_mkey_capacity(const uint8_t *in, size_t in_size)
{
    size_t given = (in_size - MKEY_KLM_PAS_MTT) / sizeof(struct mlx5_wqe_data_seg);

    return prm_get(in, MKC_FREE)
               ? MAX(given, MIN(prm_get(in, MKC_TRANSLATIONS_OCTWORDS), MAX_FREE_ENTRIES))
               : given;
}

enum prm_status devx_create_mkey(struct firmware_call *call)
{
    const struct mlx5_wqe_data_seg *pieces = (const void *)(call->in + MKEY_KLM_PAS_MTT);
    const uint8_t *in = call->in;
    unsigned mode = prm_get(in, MKC_ACCESS_MODE_4_2) << 2 | prm_get(in, MKC_ACCESS_MODE_1_0);
    struct mkey *mkey = call->mkey;

    if ((mode != MODE_KLM && mode != MODE_KSM) || prm_get(in, MKC_BSF_EN) ||
        (prm_get(in, MKC_FREE) && (mode != MODE_KLM || !has_feature(FEATURE_WINDOWS))))
        return STATUS_NOT_MODELLED;
    *mkey = (struct mkey){
        .key = prm_get(in, MKC_MKEY_7_0),
        .pd = prm_get(in, MKC_PD),
        .access = (prm_get(in, MKC_LW) ? IBV_ACCESS_LOCAL_WRITE : 0) |
                  (prm_get(in, MKC_RW) ? IBV_ACCESS_REMOTE_WRITE : 0) |
                  (prm_get(in, MKC_RR) ? IBV_ACCESS_REMOTE_READ : 0) |
                  (prm_get(in, MKC_A) ? IBV_ACCESS_REMOTE_ATOMIC : 0),
        .is_relaxed =
            prm_get(in, MKC_RELAXED_ORDERING_WRITE) && has_feature(FEATURE_RELAXED_ORDERING),
        .is_free = prm_get(in, MKC_FREE),
        .allows_umr = prm_get(in, MKC_UMR_EN) && mode == MODE_KLM,
        .allows_remote_invalidation = prm_get(in, MKC_EN_RINVAL),
        .qpn = ANY_QP,
        .capacity = devx_mkey_capacity(in, call->in_size),
        .start = prm_get(in, MKC_START_ADDR),
        .length = prm_get(in, MKC_LEN),
        .num_pieces = prm_get(in, MKEY_TRANSLATIONS_OCTWORDS),
    };
    if (mkey->num_pieces > (call->in_size - MKEY_KLM_PAS_MTT) / sizeof(*pieces))
        return STATUS_BAD_INPUT_LENGTH;
    if (!(mkey->is_free ? mkey->capacity : mkey->num_pieces) || prm_get(in, COMMAND_NUMBER))
        return STATUS_BAD_PARAMETER;
    if (!call->use->pd(call, mkey->pd))
        return STATUS_BAD_RESOURCE;

    for (uint32_t i = 0; i < mkey->num_pieces; i++) {
        mkey->pieces[i].piece = segment_range(&pieces[i]);
        if (mode == MODE_KSM)
            mkey->pieces[i].piece.length = 1ULL << prm_get(in, MKC_LOG_ENTITY_SIZE);
    }
    return STATUS_OK;
}

enum prm_status devx_create_cq(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    struct uar *uar = call->use->uar(call, prm_get(in, CQC_UAR_PAGE));
    struct cq *cq = call->cq;

    cq->ring.log_size = prm_get(in, CQC_LOG_CQ_SIZE);
    cq->ring.entry_size = prm_get(in, CQC_CQE_SZ) ? 128 : 64;
    cq->ignores_overrun = prm_get(in, CQC_OI);
    cq->compresses = prm_get(in, CQC_CQE_COMP_EN);
    if (cq->ring.log_size > LOG_MAX_CQES || prm_get(in, CQC_CQE_SZ) > 1 || prm_get(in, CQC_CC) ||
        prm_get(in, CQC_C_EQN) - FIRST_EQN >= NUM_VECTORS ||
        (cq->compresses && (!has_feature(FEATURE_CQE_COMPRESSION) ||
                            prm_get(in, CQC_CQE_COMP_LAYOUT) != LAYOUT_ENHANCED)))
        return STATUS_BAD_PARAMETER;

    cq->ring.entries = devx_use_ring(
        call, (struct umem_range){prm_get(in, CQ_UMEM_ID), prm_get(in, CQ_UMEM_OFFSET),
                                  (uint64_t)cq->ring.entry_size << cq->ring.log_size, true});
    cq->dbrec =
        (__be32 *)devx_use_dbrec(call, prm_get(in, CQC_DBR_UMEM_ID), prm_get(in, CQC_DBR_ADDR));
    if (!uar || !cq->ring.entries || !cq->dbrec)
        return STATUS_BAD_RESOURCE;
    cq->uar = uar;
    return STATUS_OK;
}

enum prm_status devx_query_cq(struct firmware_call *call)
{
    const struct cq *cq = call->cq;

    prm_set(call->out, CQC_CQE_SZ, cq->ring.entry_size == 128);
    prm_set(call->out, CQC_OI, cq->ignores_overrun);
    prm_set(call->out, CQC_CQE_COMP_EN, cq->compresses);
    prm_set(call->out, CQC_LOG_CQ_SIZE, cq->ring.log_size);
    prm_set(call->out, CQC_PRODUCER_COUNTER, cq->produced);
    return STATUS_OK;
}

static enum prm_status take_work_queue(struct firmware_call *call, const uint8_t *wq,
                                       bool has_header)
{
    unsigned type = prm_get(wq, WQ_TYPE);
    unsigned log_strides = (prm_get(wq, WQ_LOG_WQE_NUM_OF_STRIDES) + 9) % 16;
    struct rq *rq = call->rq;

    *rq = (struct rq){
        .pd = prm_get(wq, WQ_PD),
        .log_size = prm_get(wq, WQ_LOG_WQ_SZ),
        .log_entry_size = prm_get(wq, WQ_LOG_WQ_STRIDE),
        .has_header = has_header,
        .order = type & WQ_TYPE_CYCLIC ? RQ_CYCLIC : RQ_LIST,
    };
    if (type > (WQ_TYPE_CYCLIC | WQ_TYPE_STRIDES) || rq->log_size > LOG_MAX_RECEIVES ||
        1U << rq->log_entry_size > MAX_RECEIVE_WQE ||
        1U << rq->log_entry_size < SEGMENT_SIZE * (1U + has_header) ||
        (rq->order == RQ_LIST && !has_header))
        return STATUS_BAD_PARAMETER;
    if (type & WQ_TYPE_STRIDES) {
        if (!has_feature(FEATURE_MULTI_PACKET) || log_strides < LOG_MIN_STRIDES)
            return STATUS_BAD_PARAMETER;
        rq->num_strides = 1U << log_strides;
        rq->stride_size = 64U << prm_get(wq, WQ_LOG_WQE_STRIDE_SIZE);
    }

    rq->entries = devx_use_ring(
        call, (struct umem_range){prm_get(wq, WQ_UMEM_ID), prm_get(wq, WQ_UMEM_OFFSET),
                                  1ULL << (rq->log_size + rq->log_entry_size), false});
    rq->dbrec =
        (const __be32 *)devx_use_dbrec(call, prm_get(wq, WQ_DBR_UMEM_ID), prm_get(wq, WQ_DBR_ADDR));
    return rq->entries && rq->dbrec && call->use->pd(call, rq->pd) ? STATUS_OK
                                                                   : STATUS_BAD_RESOURCE;
}

enum prm_status devx_create_rmp(struct firmware_call *call)
{
    const uint8_t *wq = call->in + RMPC_WQ;

    if (prm_get(call->in, RMPC_STATE) != RMP_READY || (prm_get(wq, WQ_TYPE) & WQ_TYPE_STRIDES))
        return STATUS_BAD_PARAMETER;
    return take_work_queue(call, wq, !prm_get(call->in, RMPC_BASIC_CYCLIC_RCV_WQE));
}

enum prm_status devx_create_xrq(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    enum prm_status status = take_work_queue(call, in + XRQC_WQ, true);

    if (status != STATUS_OK)
        return status;
    if (prm_get(in, XRQC_TOPOLOGY) != TOPOLOGY_TAGS ||
        (prm_get(in, XRQC_DC) && !has_feature(FEATURE_DC)))
        return STATUS_BAD_PARAMETER;
    call->rq->cq = call->use->cq(call, prm_get(in, XRQC_CQN));
    call->rq->user_index = prm_get(in, XRQC_USER_INDEX);
    status =
        devx_status(tag_list_add(call->rq, call->device, prm_get(in, XRQC_LOG_MATCHING_LIST_SZ)));
    if (status == STATUS_OK)
        call->rq->tags->is_for_dc = prm_get(in, XRQC_DC);
    return status;
}
