/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag matching: the list of posted receives, and rendezvous in the adapter. */
#include "sim/nic/tag.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/nic/identity.h"

#include <errno.h>
#include <infiniband/tm_types.h>
#include <stdlib.h>
#include <string.h>

#define FLAG_HAS_COUNT 0x40
#define FLAG_SIGNALED  0x80

enum list_operation {
    LIST_SYNC,
    LIST_APPEND,
    LIST_DELETE,
};

struct rendezvous_header {
    struct ibv_tmh tag;
    struct ibv_rvh source;
    struct rendezvous_address sender; /* on DC alone */
};

/* A rendezvous is two WQEs on a ring of the adapter's own. */
struct rendezvous_read {
    struct mlx5_wqe_ctrl_seg control; /* `imm` keeps the list index */
    struct mlx5_wqe_raddr_seg source;
    struct mlx5_wqe_data_seg buffer;
};

struct rendezvous_finish {
    struct mlx5_wqe_ctrl_seg control;
    __be32 inline_length;
    uint8_t header[sizeof(struct ibv_tmh)];
};

int tag_list_add(struct rq *rq, unsigned device, unsigned log_size)
{
    if (!matches_tags(device))
        return EOPNOTSUPP;
    if (!rq->cq || log_size > LOG_MAX_TAGS)
        return EINVAL;
    rq->tags = calloc(1, sizeof(*rq->tags) + (sizeof(struct tag_entry) << log_size));
    if (!rq->tags)
        return ENOMEM;
    rq->tags->size = 1U << log_size;
    TAILQ_INIT(&rq->tags->posted);
    return 0;
}

static void unlist(struct tag_list *tags, struct tag_entry *entry)
{
    TAILQ_REMOVE(&tags->posted, entry, in_list);
    entry->is_listed = false;
}

/* The WQE names the entry that the next append will take. */
static bool append(struct tag_list *tags, const struct mlx5_wqe_tm_seg *operation,
                   struct scatter_list buffer)
{
    struct tag_entry *entry = &tags->entries[tags->append_index];

    if (entry->is_listed || buffer.count != 1)
        return false;
    *entry = (struct tag_entry){
        .tag = operation->append_tag,
        .mask = operation->append_mask,
        .buffer = buffer.segments[0],
        .is_listed = true,
    };
    TAILQ_INSERT_TAIL(&tags->posted, entry, in_list);
    tags->append_index = be16toh(operation->index);
    count(COUNTER_tag_appends);
    return true;
}

/*
 * An unexpected message that software has not seen may belong to a newly posted receive. That
 * entry therefore matches nothing until software reports having seen them all.
 */
static void activate_if_in_step(struct tag_list *tags)
{
    struct tag_entry *entry;

    if (tags->reported == tags->unexpected)
        TAILQ_FOREACH(entry, &tags->posted, in_list)
            entry->is_active = true;
}

bool tag_run_operation(struct qp *qp, const struct wqe *wqe)
{
    struct completion completion = receive_completion(qp, NULL);
    struct tag_list *tags = qp->rq->tags;
    struct mlx5_wqe_tm_seg operation;
    bool succeeded = true;
    uint16_t index;

    memcpy(&operation, &wqe->segments[1], sizeof(operation));
    index = be16toh(operation.index);
    switch (operation.opcode >> 4) {
    case LIST_SYNC:
        completion.cqe.app_op = TAG_CQE_SYNC;
        count(COUNTER_tag_syncs);
        break;
    case LIST_APPEND:
        completion.cqe.app_op = TAG_CQE_APPEND;
        completion.cqe.app_info = htobe16(tags->append_index);
        if (index >= tags->size || !append(tags, &operation, wqe_scatter_list(wqe)))
            return false;
        break;
    case LIST_DELETE:
        completion.cqe.app_op = TAG_CQE_REMOVE;
        completion.cqe.app_info = operation.index;
        if (index >= tags->size)
            return false;
        succeeded = tags->entries[index].is_listed;
        if (succeeded)
            unlist(tags, &tags->entries[index]);
        count(COUNTER_tag_removes);
        break;
    default:
        return false;
    }

    if (operation.flags & FLAG_HAS_COUNT)
        tags->reported = be16toh(operation.sw_cnt);
    activate_if_in_step(tags);
    if (operation.flags & FLAG_SIGNALED) {
        completion.cqe.op_own = MLX5_CQE_NO_PACKET << 4;
        completion.cqe.wqe_counter = htobe16(wqe->index);
        completion.cqe.tm_cqe.success = htobe32(succeeded ? MLX5_TMC_SUCCESS : 0);
        completion.cqe.tm_cqe.hw_phase_cnt = htobe16(tags->unexpected);
        receive_post(qp, &completion);
    }
    return true;
}

/* NULL unless the message is one to be matched. */
static const struct ibv_tmh *header_of(const struct fragment *fragment)
{
    const struct ibv_tmh *header = (const struct ibv_tmh *)fragment->data;

    if (fragment->length < sizeof(*header))
        return NULL;
    return header->opcode == IBV_TMH_EAGER || header->opcode == IBV_TMH_RNDV ? header : NULL;
}

struct tag_entry *tag_find_match(struct tag_list *tags, const struct fragment *fragment)
{
    const struct ibv_tmh *header = header_of(fragment);
    struct tag_entry *entry;

    if (header)
        TAILQ_FOREACH(entry, &tags->posted, in_list)
            if (entry->is_active && !((header->tag ^ entry->tag) & entry->mask))
                return entry;
    return NULL;
}

enum tag_cqe tag_pass_to_software(struct tag_list *tags, const struct fragment *fragment)
{
    if (!header_of(fragment))
        return TAG_CQE_NO_TAG;
    tags->unexpected++;
    count(COUNTER_tag_unexpected);
    return TAG_CQE_UNEXPECTED;
}

static struct completion entry_completion(const struct qp *qp, const struct packet *packet,
                                          enum tag_cqe app_op, uint16_t index)
{
    struct completion completion = receive_completion(qp, packet);

    completion.cqe.app_op = app_op;
    completion.cqe.app_info = htobe16(index);
    return completion;
}

void tag_cancel_message(const struct qp *qp, uint16_t index)
{
    struct completion completion = entry_completion(qp, NULL, TAG_CQE_CANCELED, index);

    completion.solicited = true;
    receive_post(qp, &completion);
}

static uint64_t buffer_size(const struct mlx5_wqe_data_seg *buffer)
{
    return be32toh(buffer->lkey) == MLX5_INVALID_LKEY ? 0 : be32toh(buffer->byte_count);
}

/* Writes part of a message, less its first `skipped` bytes, to the matched buffer. */
static enum verdict place(struct qp *qp, const struct fragment *fragment, uint32_t skipped,
                          bool in_cqe)
{
    const struct scatter_list list = {&qp->rx.tag_buffer, 1};
    uint32_t cut = fragment->offset ? 0 : skipped;
    uint32_t offset = fragment->offset + cut - skipped;
    uint32_t length = fragment->length - cut;

    if (offset + length > buffer_size(&qp->rx.tag_buffer))
        return VERDICT_TOO_LONG;
    return scatter(qp->rq->pd, list, offset, in_cqe ? NULL : fragment->data + cut, length)
               ? VERDICT_BAD_BUFFER
               : VERDICT_DONE;
}

static void report_match(struct qp *qp, const struct ibv_tmh *header)
{
    struct completion completion = entry_completion(qp, NULL, TAG_CQE_CONSUMED, qp->rx.tag_index);

    completion.cqe.op_own = MLX5_CQE_NO_PACKET << 4;
    completion.cqe.tmh = *header;
    receive_post(qp, &completion);
}

/* A message of one packet is matched and completed by a single CQE. */
static enum verdict receive_whole(struct qp *qp, const struct fragment *fragment,
                                  enum tag_cqe app_op)
{
    struct completion completion = entry_completion(qp, fragment->packet, app_op, qp->rx.tag_index);
    uint32_t skipped = app_op == TAG_CQE_CONSUMED_MESSAGE ? sizeof(struct ibv_tmh) : 0;
    uint32_t length = fragment->length - skipped;
    /* The header fills the place of short inline data, so only the long form is left. */
    bool in_cqe = qp->inline_receive == sizeof(completion.data) && length <= qp->inline_receive;
    enum verdict verdict = place(qp, fragment, skipped, in_cqe);

    if (verdict != VERDICT_DONE) {
        report_match(qp, header_of(fragment));
        return verdict;
    }
    if (in_cqe) {
        memcpy(completion.data, fragment->data + skipped, length);
        completion.cqe.op_own |= MLX5_INLINE_SCATTER_64;
        count(COUNTER_cqes_inline);
    }
    completion.cqe.tmh = *header_of(fragment);
    completion.cqe.byte_cnt = htobe32(length);
    receive_post(qp, &completion);
    return VERDICT_DONE;
}

enum verdict tag_receive_more(struct qp *qp, const struct fragment *fragment)
{
    enum verdict verdict = place(qp, fragment, sizeof(struct ibv_tmh), false);

    if (verdict == VERDICT_DONE && fragment_is_last(fragment)) {
        struct completion completion =
            entry_completion(qp, fragment->packet, TAG_CQE_EXPECTED, qp->rx.tag_index);

        completion.cqe.byte_cnt = htobe32(fragment->packet->total - sizeof(struct ibv_tmh));
        receive_post(qp, &completion);
    }
    return verdict;
}

static bool can_offload(const struct qp *qp, const struct tag_entry *entry,
                        const struct fragment *fragment)
{
    const struct rendezvous_header *header = (const struct rendezvous_header *)fragment->data;
    size_t size = qp->ops->fetcher ? sizeof(*header) : offsetof(struct rendezvous_header, sender);

    return qp->offloads_rendezvous && fragment->length >= size &&
           fragment->packet->total <= MAX_RENDEZVOUS_HEADER &&
           be32toh(header->source.len) <= buffer_size(&entry->buffer);
}

/* The ring grows as it must, so that a QP stays small and a burst meets no RNR. */
static bool make_room_for_rendezvous(struct qp *qp)
{
    unsigned needed = (uint16_t)(qp->tx.posted - qp->tx.oldest) + 2U;
    unsigned log_size = log2_ceil(needed);
    uint8_t *bbs;

    if (qp->sq.bbs && log_size <= qp->sq.log_size)
        return true;
    bbs = log_size <= LOG_MAX_SEND_BBS ? calloc(1U << log_size, WQEBB_SIZE) : NULL;
    if (!bbs)
        return false;
    for (uint16_t index = qp->tx.oldest; qp->sq.bbs && index != qp->tx.posted; index++)
        memcpy(bbs + (size_t)(index % (1U << log_size)) * WQEBB_SIZE, send_bb(qp, index),
               WQEBB_SIZE);
    free(qp->sq.bbs);
    qp->sq.bbs = bbs;
    qp->sq.log_size = log_size;
    qp->sq.is_internal = true;
    return true;
}

static void post_internal(struct qp *qp, struct mlx5_wqe_ctrl_seg *control, uint8_t opcode,
                          size_t size)
{
    control->opmod_idx_opcode = htobe32((uint32_t)qp->tx.posted << 8 | opcode);
    control->qpn_ds = htobe32(qp->number << 8 | howmany(size, SEGMENT_SIZE));
    memcpy(send_bb(qp, qp->tx.posted++), control, size);
    qp_make_ready(qp);
}

static void start_rendezvous(const struct qp *qp, struct qp *fetcher,
                             const struct rendezvous_header *header)
{
    struct ibv_tmh echo = {IBV_TMH_FIN, {0}, header->tag.app_ctx, header->tag.tag};
    struct rendezvous_read read = {
        .control.imm = htobe32(qp->rx.tag_index),
        .source = {.raddr = header->source.va, .rkey = header->source.rkey},
        .buffer = qp->rx.tag_buffer,
    };
    struct rendezvous_finish finish = {
        .control.fm_ce_se = MLX5_WQE_CTRL_FENCE | MLX5_WQE_CTRL_SOLICITED,
        .inline_length = htobe32(MLX5_INLINE_SEG | sizeof(echo)),
    };

    read.buffer.byte_count = header->source.len;
    post_internal(fetcher, (struct mlx5_wqe_ctrl_seg *)&read, MLX5_OPCODE_RDMA_READ,
                  header->source.len ? sizeof(read) : offsetof(struct rendezvous_read, buffer));
    memcpy(finish.header, &echo, sizeof(echo));
    post_internal(fetcher, (struct mlx5_wqe_ctrl_seg *)&finish, MLX5_OPCODE_SEND, sizeof(finish));
    count(COUNTER_tag_rendezvous);
}

enum verdict tag_receive_first(struct qp *qp, struct tag_entry *entry,
                               const struct fragment *fragment)
{
    const struct ibv_tmh *header = header_of(fragment);
    bool is_one_packet = fragment->packet->total <= qp->attrs.mtu;
    bool is_rendezvous = header->opcode == IBV_TMH_RNDV;
    bool offloaded = is_rendezvous && can_offload(qp, entry, fragment);
    const struct rendezvous_header *rendezvous = (const struct rendezvous_header *)header;
    struct qp *fetcher = qp;

    if (is_rendezvous && !is_one_packet)
        return VERDICT_INVALID;
    if (offloaded && qp->ops->fetcher)
        fetcher = qp->ops->fetcher(qp, &rendezvous->sender);
    if (offloaded && (!fetcher || !make_room_for_rendezvous(fetcher)))
        return VERDICT_NOT_READY;
    unlist(qp->rq->tags, entry);
    count(COUNTER_tag_matches);
    qp->rx.target = INBOUND_TAG;
    qp->rx.tag_index = entry - qp->rq->tags->entries;
    qp->rx.tag_buffer = entry->buffer;

    if (is_one_packet && !offloaded)
        return receive_whole(
            qp, fragment, is_rendezvous ? TAG_CQE_RENDEZVOUS_INCOMPLETE : TAG_CQE_CONSUMED_MESSAGE);
    report_match(qp, header);
    if (!offloaded)
        return tag_receive_more(qp, fragment);
    start_rendezvous(qp, fetcher, rendezvous);
    return VERDICT_DONE;
}

void tag_finish_rendezvous(const struct qp *qp, const struct wqe *wqe, bool succeeded)
{
    uint16_t index = be32toh(wqe->control.imm);
    struct completion completion = entry_completion(qp, NULL, TAG_CQE_EXPECTED, index);

    if (wqe->opcode != MLX5_OPCODE_RDMA_READ)
        return;
    completion.cqe.byte_cnt = htobe32(wqe->length);
    completion.solicited = true;
    if (succeeded)
        receive_post(qp, &completion);
    else
        tag_cancel_message(qp, index);
}
