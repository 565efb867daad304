/* SPDX-License-Identifier: BSD-3-Clause */
/* A window of zero-copy puts or gets as one scatter-gather list. */
#ifndef TOOLS_RCX_BENCH_LIST_H
#define TOOLS_RCX_BENCH_LIST_H

#include "tools/rcx/bench/workload.h"
#include "tools/rcx/support/node.h"

struct list {
    /* UCT's call where it has one, so that both sides enter alike; else rcx's own. */
    ucs_status_t (*of_uct)(uct_ep_h, void *const *, const size_t *, const uct_mem_h *,
                           const uint64_t *, const uct_rkey_t *, const size_t *, const size_t *,
                           size_t, uct_completion_t *);
    __typeof__(rcx_put_sgl_zcopy) *of_rcx;
    void *buffers[MAX_WINDOW];
    size_t lengths[MAX_WINDOW];
    uct_mem_h memhs[MAX_WINDOW];
    uint64_t addresses[MAX_WINDOW];
    uct_rkey_t rkeys[MAX_WINDOW];
};

/* Skips the job if the interface takes no such list. */
void list_prepare(struct list *list, const struct job *job, const struct node *node,
                  const struct message messages[]);

static inline ucs_status_t list_post(const struct list *list, struct message *first)
{
    const size_t count = first->workload->prepared;
    if (list->of_uct != NULL) {
        return list->of_uct(first->ep.uct, list->buffers, list->lengths, list->memhs,
                            list->addresses, list->rkeys, NULL, NULL, count, &first->completion);
    }
    const rcx_sgl_t sgl = {list->buffers,   list->lengths, list->memhs,
                           list->addresses, list->rkeys,   count};
    return list->of_rcx(first->ep.uct, &sgl, &first->completion);
}

#endif
