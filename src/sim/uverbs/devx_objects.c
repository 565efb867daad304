/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that make keys, completion queues and receive queues. */
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/uverbs/devx.h"
#include "sim/uverbs/resources.h"

/* Offsets are from the start of the command, but those of a work queue from its own. */
#define MKEY_FREE        PRM_FIELD(0x081, 1)
#define MKEY_MODE_HIGH   PRM_FIELD(0x083, 3)
#define MKEY_RELAXED     PRM_FIELD(0x08d, 1)
#define MKEY_ATOMIC      PRM_FIELD(0x091, 1)
#define MKEY_WRITE       PRM_FIELD(0x092, 1)
#define MKEY_READ        PRM_FIELD(0x093, 1)
#define MKEY_LOCAL_WRITE PRM_FIELD(0x094, 1)
#define MKEY_MODE_LOW    PRM_FIELD(0x096, 2)
#define MKEY_LOW_BYTE    PRM_FIELD(0x0b8, 8)
#define MKEY_PD          PRM_FIELD(0x0e8, 24)
#define MKEY_START       PRM_FIELD(0x100, 64)
#define MKEY_LENGTH      PRM_FIELD(0x140, 64)
#define MKEY_LOG_PIECE   PRM_FIELD(0x25b, 5)
#define MKEY_NUM_PIECES  PRM_FIELD(0x300, 32)
#define MKEY_PIECES      0x110 /* in bytes */

#define CQ_ENTRY_SIZE     PRM_FIELD(0x088, 3)
#define CQ_COLLAPSED      PRM_FIELD(0x08b, 1)
#define CQ_IGNORE_OVERRUN PRM_FIELD(0x08e, 1)
#define CQ_COMPRESS       PRM_FIELD(0x091, 1)
#define CQ_LAYOUT         PRM_FIELD(0x099, 7)
#define CQ_RECORD_UMEM    PRM_FIELD(0x0a0, 32)
#define CQ_LOG_SIZE       PRM_FIELD(0x0e3, 5)
#define CQ_UAR            PRM_FIELD(0x0e8, 24)
#define CQ_EQN            PRM_FIELD(0x138, 8)
#define CQ_PRODUCED       PRM_FIELD(0x1e8, 24)
#define CQ_RECORD_OFFSET  PRM_FIELD(0x240, 64)
#define CQ_RING_OFFSET    PRM_FIELD(0x280, 64)
#define CQ_RING_UMEM      PRM_FIELD(0x2c0, 32)

#define RMP_STATE         PRM_FIELD(0x108, 4)
#define RMP_WITHOUT_NEXT  PRM_FIELD(0x120, 1)
#define RMP_WQ            0x50 /* in bytes */
#define XRQ_TOPOLOGY      PRM_FIELD(0x094, 4)
#define XRQ_USER_INDEX    PRM_FIELD(0x0a8, 24)
#define XRQ_CQ            PRM_FIELD(0x0c8, 24)
#define XRQ_FOR_DC        PRM_FIELD(0x0ff, 1)
#define XRQ_LOG_LIST_SIZE PRM_FIELD(0x180, 4)
#define XRQ_WQ            0x90 /* in bytes */

#define WQ_TYPE            PRM_FIELD(0x000, 4)
#define WQ_PD              PRM_FIELD(0x048, 24)
#define WQ_RECORD_OFFSET   PRM_FIELD(0x080, 64)
#define WQ_LOG_ENTRY_SIZE  PRM_FIELD(0x10c, 4)
#define WQ_LOG_SIZE        PRM_FIELD(0x11b, 5)
#define WQ_LOG_STRIDES     PRM_FIELD(0x134, 4) /* signed, and relative to 512 */
#define WQ_LOG_STRIDE_SIZE PRM_FIELD(0x13d, 3) /* relative to 64 */
#define WQ_RECORD_UMEM     PRM_FIELD(0x140, 32)
#define WQ_RING_UMEM       PRM_FIELD(0x160, 32)
#define WQ_RING_OFFSET     PRM_FIELD(0x180, 64)

#define MODE_SIZED_PIECES 2 /* KLM */
#define MODE_EQUAL_PIECES 3 /* KSM */
#define LAYOUT_ENHANCED   1
#define RMP_READY         1
#define TOPOLOGY_TAGS     1
#define WQ_TYPE_CYCLIC    1 /* a bit */
#define WQ_TYPE_STRIDES   2 /* a bit */
#define LOG_MIN_STRIDES   3

enum prm_status devx_create_mkey(struct firmware_call *call)
{
    const struct mlx5_wqe_data_seg *pieces = (const void *)(call->in + MKEY_PIECES);
    const uint8_t *in = call->in;
    unsigned mode = prm_get(in, MKEY_MODE_HIGH) << 2 | prm_get(in, MKEY_MODE_LOW);
    struct mkey *mkey = call->object->mkey;

    if ((mode != MODE_SIZED_PIECES && mode != MODE_EQUAL_PIECES) || prm_get(in, MKEY_FREE))
        return STATUS_NOT_MODELLED;
    *mkey = (struct mkey){
        .pd = prm_get(in, MKEY_PD),
        .access = (prm_get(in, MKEY_LOCAL_WRITE) ? IBV_ACCESS_LOCAL_WRITE : 0) |
                  (prm_get(in, MKEY_WRITE) ? IBV_ACCESS_REMOTE_WRITE : 0) |
                  (prm_get(in, MKEY_READ) ? IBV_ACCESS_REMOTE_READ : 0) |
                  (prm_get(in, MKEY_ATOMIC) ? IBV_ACCESS_REMOTE_ATOMIC : 0),
        .is_relaxed = prm_get(in, MKEY_RELAXED) && has_feature(FEATURE_RELAXED_ORDERING),
        .start = prm_get(in, MKEY_START),
        .length = prm_get(in, MKEY_LENGTH),
        .num_pieces = prm_get(in, MKEY_NUM_PIECES),
    };
    if (mkey->num_pieces > (call->in_size - MKEY_PIECES) / sizeof(*pieces))
        return STATUS_BAD_INPUT_LENGTH;
    if (!mkey->num_pieces || prm_get(in, COMMAND_NUMBER))
        return STATUS_BAD_PARAMETER;
    if (!object_use(call->object, OBJECT_PD, mkey->pd))
        return STATUS_BAD_RESOURCE;

    for (uint32_t i = 0; i < mkey->num_pieces; i++) {
        mkey->pieces[i] = segment_range(&pieces[i]);
        if (mode == MODE_EQUAL_PIECES)
            mkey->pieces[i].length = 1ULL << prm_get(in, MKEY_LOG_PIECE);
    }
    return devx_status(resource_start_mkey(call->object, prm_get(in, MKEY_LOW_BYTE)));
}

enum prm_status devx_create_cq(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    const struct object *uar = object_use(call->object, OBJECT_UAR, prm_get(in, CQ_UAR));
    const struct object *umem = object_find(call->context, OBJECT_UMEM, prm_get(in, CQ_RING_UMEM));
    struct cq *cq = call->object->cq;

    cq->ring.log_size = prm_get(in, CQ_LOG_SIZE);
    cq->ring.entry_size = prm_get(in, CQ_ENTRY_SIZE) ? 128 : 64;
    cq->ignores_overrun = prm_get(in, CQ_IGNORE_OVERRUN);
    cq->compresses = prm_get(in, CQ_COMPRESS);
    if (cq->ring.log_size > LOG_MAX_CQES || prm_get(in, CQ_ENTRY_SIZE) > 1 ||
        prm_get(in, CQ_COLLAPSED) || prm_get(in, CQ_EQN) - FIRST_EQN >= NUM_VECTORS ||
        (cq->compresses &&
         (!has_feature(FEATURE_CQE_COMPRESSION) || prm_get(in, CQ_LAYOUT) != LAYOUT_ENHANCED)))
        return STATUS_BAD_PARAMETER;

    cq->ring.entries = devx_use_ring(
        call, (struct umem_range){prm_get(in, CQ_RING_UMEM), prm_get(in, CQ_RING_OFFSET),
                                  (uint64_t)cq->ring.entry_size << cq->ring.log_size});
    cq->record =
        (__be32 *)devx_use_record(call, prm_get(in, CQ_RECORD_UMEM), prm_get(in, CQ_RECORD_OFFSET));
    if (!uar || !umem || !umem->span->is_writable || !cq->ring.entries || !cq->record)
        return STATUS_BAD_RESOURCE;
    cq->uar = uar->uar;
    return devx_status(resource_start_cq(call->object));
}

enum prm_status devx_query_cq(struct firmware_call *call)
{
    const struct cq *cq = call->object->cq;

    prm_set(call->out, CQ_ENTRY_SIZE, cq->ring.entry_size == 128);
    prm_set(call->out, CQ_IGNORE_OVERRUN, cq->ignores_overrun);
    prm_set(call->out, CQ_COMPRESS, cq->compresses);
    prm_set(call->out, CQ_LOG_SIZE, cq->ring.log_size);
    prm_set(call->out, CQ_PRODUCED, cq->produced);
    return STATUS_OK;
}

static enum prm_status take_work_queue(struct firmware_call *call, const uint8_t *wq,
                                       bool has_header)
{
    unsigned type = prm_get(wq, WQ_TYPE);
    unsigned log_strides = (prm_get(wq, WQ_LOG_STRIDES) + 9) % 16;
    struct rq *rq = call->object->rq;

    *rq = (struct rq){
        .pd = prm_get(wq, WQ_PD),
        .log_size = prm_get(wq, WQ_LOG_SIZE),
        .log_entry_size = prm_get(wq, WQ_LOG_ENTRY_SIZE),
        .has_header = has_header,
        .order = type & WQ_TYPE_CYCLIC ? RQ_CYCLIC : RQ_LIST,
    };
    resource_start_srq(call->object);
    if (type > (WQ_TYPE_CYCLIC | WQ_TYPE_STRIDES) || rq->log_size > LOG_MAX_RECEIVES ||
        1U << rq->log_entry_size > MAX_RECEIVE_WQE ||
        1U << rq->log_entry_size < SEGMENT_SIZE * (1U + has_header) ||
        (rq->order == RQ_LIST && !has_header))
        return STATUS_BAD_PARAMETER;
    if (type & WQ_TYPE_STRIDES) {
        if (!has_feature(FEATURE_MULTI_PACKET) || log_strides < LOG_MIN_STRIDES)
            return STATUS_BAD_PARAMETER;
        rq->num_strides = 1U << log_strides;
        rq->stride_size = 64U << prm_get(wq, WQ_LOG_STRIDE_SIZE);
    }

    rq->entries = devx_use_ring(
        call, (struct umem_range){prm_get(wq, WQ_RING_UMEM), prm_get(wq, WQ_RING_OFFSET),
                                  1ULL << (rq->log_size + rq->log_entry_size)});
    rq->record = (const __be32 *)devx_use_record(call, prm_get(wq, WQ_RECORD_UMEM),
                                                 prm_get(wq, WQ_RECORD_OFFSET));
    return rq->entries && rq->record && object_use(call->object, OBJECT_PD, rq->pd)
               ? STATUS_OK
               : STATUS_BAD_RESOURCE;
}

enum prm_status devx_create_rmp(struct firmware_call *call)
{
    const uint8_t *wq = call->in + RMP_WQ;

    if (prm_get(call->in, RMP_STATE) != RMP_READY || (prm_get(wq, WQ_TYPE) & WQ_TYPE_STRIDES))
        return STATUS_BAD_PARAMETER;
    return take_work_queue(call, wq, !prm_get(call->in, RMP_WITHOUT_NEXT));
}

enum prm_status devx_create_xrq(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    enum prm_status status = take_work_queue(call, in + XRQ_WQ, true);

    if (status != STATUS_OK)
        return status;
    if (prm_get(in, XRQ_TOPOLOGY) != TOPOLOGY_TAGS || prm_get(in, XRQ_FOR_DC))
        return STATUS_BAD_PARAMETER;
    return devx_status(resource_start_tags(call->object, prm_get(in, XRQ_LOG_LIST_SIZE),
                                           prm_get(in, XRQ_CQ), prm_get(in, XRQ_USER_INDEX)));
}
