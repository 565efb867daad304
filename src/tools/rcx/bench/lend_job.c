/* SPDX-License-Identifier: BSD-3-Clause */
/* The job that makes a key for a buffer and revokes it: by a window on rcx, else by registering. */
#include "tools/rcx/bench/workload.h"
#include "tools/rcx/support/node.h"
#include "tools/rcx/support/region.h"
#include "tools/rcx/support/ucx.h"

#include <stdlib.h>

static struct {
    struct workload workload;
    struct domain domain;
    struct node nodes[2];
    uct_ep_h eps[2];
    rcx_window_h window;
    rcx_binding_t binding;
    uint64_t revoked;
} self;

static void on_revoked(uct_completion_t *completion)
{
    completion->count = 1;
    self.revoked++;
}

static ucs_status_t bind_and_invalidate(struct message *message)
{
    const struct rcx_calls *rcx = &self.nodes[0].rcx;
    const ucs_status_t status =
        rcx->window_bind(self.eps[0], self.window, &self.binding, &message->rkey, NULL);
    return status != UCS_INPROGRESS
               ? status
               : rcx->window_invalidate(self.eps[0], self.window, &message->completion);
}

static ucs_status_t register_and_deregister(struct message *message)
{
    const ucs_status_t status = uct_md_mem_reg(
        self.domain.md, self.binding.address, self.binding.length,
        UCT_MD_MEM_ACCESS_REMOTE_GET | UCT_MD_MEM_ACCESS_REMOTE_PUT, &message->iov.memh);
    self.revoked++;
    return status != UCS_OK ? status : uct_md_mem_dereg(self.domain.md, message->iov.memh);
}

static unsigned progress(struct workload *workload)
{
    (void)workload;
    return ucx_progress(self.nodes[0].worker);
}

static bool is_done(const struct workload *workload)
{
    return self.revoked == workload->sent;
}

void run_lend_job(struct job *job)
{
    const bool binds = transport_is_rcx(job->transport);
    if (job->row.size == 0) {
        skip("its least size is 1 byte");
    }
    /* An older UCX would keep the registration in a cache, and its key valid. */
    setenv("UCX_IB_REG_METHODS", "direct", 1);
    node_open_domain(&self.domain, job->transport, job->device.text);
    for (size_t side = 0; side < COUNT_OF(self.nodes); side++) {
        node_open(&self.nodes[side], &self.domain, job->transport, NULL);
    }
    node_connect_pair(self.nodes, self.eps);
    const ucs_status_t status =
        binds ? self.nodes[0].rcx.window_create(self.nodes[0].iface, &self.window) : UCS_OK;
    if (status == UCS_ERR_UNSUPPORTED) {
        skip("it has no windows");
    }
    require(status, "create a window");

    const struct region region = region_create(&self.domain, job->row.size);
    self.binding =
        (rcx_binding_t){region.bytes, region.size, region.memh, RCX_WINDOW_GET | RCX_WINDOW_PUT};
    self.workload = (struct workload){.traffic = {workload_run_burst, job->row.window},
                                      .is_done = is_done,
                                      .post = binds ? bind_and_invalidate : register_and_deregister,
                                      .progress_sender = progress};
    for (size_t i = 0; i < job->row.window; i++) {
        self.workload.messages[i].completion = (uct_completion_t){on_revoked, 1, UCS_OK};
    }
    /* Registering is the kernel's work, which cannot be counted. */
    if (!binds) {
        job->measures &= ~MEASURE_COUNTS;
    }
    meter_warm_up(&self.workload.traffic);
    workload_measure(&self.workload, job);
}
