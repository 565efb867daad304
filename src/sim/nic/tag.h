/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag matching: the list of posted receives, and rendezvous in the adapter. */
#ifndef SIM_NIC_TAG_H
#define SIM_NIC_TAG_H

#include "sim/nic/receive_cqe.h"
#include "sim/nic/wqe.h"

#define MAX_RENDEZVOUS_HEADER 64

struct tag_entry {
    TAILQ_ENTRY(tag_entry) in_list;
    __be64 tag;
    __be64 mask;
    struct mlx5_wqe_data_seg buffer;
    bool is_listed;
    bool is_active;
};

/* How the adapter fetches the data of a rendezvous that came by DC. */
struct tag_dc_params {
    uint16_t mtu; /* 0 until they are set */
    uint16_t pkey_index;
    uint8_t sl;
    uint8_t timeout;
};

struct tag_list {
    bool is_for_dc;
    struct tag_dc_params dc;
    uint16_t size;
    uint16_t append_index;
    uint16_t unexpected; /* messages passed to software, modulo 2^16 */
    uint16_t reported;   /* as many as software says it has seen */
    TAILQ_HEAD(, tag_entry) posted;
    struct tag_entry entries[];
};

/* Gives a queue that has its CQ a list, which free() ends. Returns 0 or an errno. */
int tag_list_add(struct rq *rq, unsigned device, unsigned log_size);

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

#endif
