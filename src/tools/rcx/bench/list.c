/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the call that takes a list, and how long a one. */
#include "tools/rcx/bench/list.h"

#include <dlfcn.h>

/* UCT's second API has no installed header. A word of flags is followed by the two limits. */
static size_t longest_for_uct(uct_iface_h iface, bool gets)
{
    ucs_status_t (*query)(uct_iface_h, uint64_t *) = dlsym(RTLD_DEFAULT, "uct_iface_query_v2");
    uint64_t attributes[16] = {gets ? 2 : 1};
    require(query(iface, attributes), "query the interface");
    return attributes[1 + gets];
}

void list_prepare(struct list *list, const struct job *job, const struct node *node,
                  const struct message messages[])
{
    const bool gets = job->row.operation == OP_GET_SGL;
    size_t longest = 0;
    list->of_uct = dlsym(RTLD_DEFAULT, gets ? "uct_ep_get_sgl_zcopy" : "uct_ep_put_sgl_zcopy");
    if (list->of_uct != NULL) {
        longest = longest_for_uct(node->iface, gets);
    } else if (transport_is_rcx(job->transport)) {
        list->of_rcx = gets ? node->rcx.get_sgl : node->rcx.put_sgl;
        longest = node->rcx.max_sgl_count(node->iface);
    }
    if (longest == 0) {
        skip("it has no such lists");
    }
    if (job->row.window > longest) {
        skip("its lists have at most %zu elements", longest);
    }
    for (size_t i = 0; i < job->row.window; i++) {
        list->buffers[i] = messages[i].iov.buffer;
        list->lengths[i] = messages[i].iov.length;
        list->memhs[i] = messages[i].iov.memh;
        list->addresses[i] = (uintptr_t)messages[i].target;
        list->rkeys[i] = messages[i].rkey;
    }
}
