/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag matching: the list of posted receives, and rendezvous in the adapter. */
#ifndef SIM_NIC_TAG_H
#define SIM_NIC_TAG_H

#include "sim/nic/receive.h"
#include "sim/nic/wqe.h"

#define CQE_APP_TAG_MATCHING  1
#define MAX_RENDEZVOUS_HEADER 64

/* A CQE's `app_op`. */
enum tag_cqe {
    TAG_CQE_CONSUMED = 0x1,
    TAG_CQE_EXPECTED = 0x2,
    TAG_CQE_UNEXPECTED = 0x3,
    TAG_CQE_NO_TAG = 0x4,
    TAG_CQE_APPEND = 0x5,
    TAG_CQE_REMOVE = 0x6,
    TAG_CQE_SYNC = 0x7,
    TAG_CQE_CONSUMED_MESSAGE = 0xa,
    TAG_CQE_RENDEZVOUS_INCOMPLETE = 0xb,
    TAG_CQE_CANCELED = 0xc,
};

struct tag_entry {
    TAILQ_ENTRY(tag_entry) in_list;
    __be64 tag;
    __be64 mask;
    struct mlx5_wqe_data_seg buffer;
    bool is_listed;
    bool is_active;
};

struct tag_list {
    struct cq *cq;
    uint32_t user_index;
    uint16_t size;
    uint16_t append_index;
    uint16_t unexpected; /* messages passed to software, modulo 2^16 */
    uint16_t reported;   /* as many as software says it has seen */
    TAILQ_HEAD(, tag_entry) posted;
    struct tag_entry entries[];
};

/* NULL if memory ran out; free() ends it. */
struct tag_list *tag_list_new(unsigned log_size, struct cq *cq, uint32_t user_index);

/* False if the operation is malformed. */
bool tag_run_operation(struct qp *qp, const struct wqe *wqe);

/* These take the first fragment of a message. */
struct tag_entry *tag_find_match(struct tag_list *tags, const struct fragment *fragment);
enum tag_cqe tag_pass_to_software(struct tag_list *tags, const struct fragment *fragment);
enum verdict tag_receive_first(struct qp *qp, struct tag_entry *entry,
                               const struct fragment *fragment);

enum verdict tag_receive_more(struct qp *qp, const struct fragment *fragment);
void tag_cancel_message(const struct qp *qp, uint16_t index);

/* Called as each WQE that the adapter posted for itself ends. */
void tag_finish_rendezvous(const struct qp *qp, const struct wqe *wqe, bool succeeded);
void tag_abort_rendezvous(struct qp *qp);

#endif
