/* SPDX-License-Identifier: BSD-3-Clause */
/* The job that sends tagged messages through UCP, each to a receive posted before it. */
#include "tools/rcx/bench/workload.h"
#include "tools/rcx/support/ucx.h"

#include <ucs/sys/compiler_def.h>

enum {
    TAG = 7,
};

struct ucp_workload {
    struct workload workload;
    ucp_worker_h sender;
    ucp_worker_h receiver;
    ucp_request_param_t send_param;
    ucp_request_param_t receive_param;
    uint64_t received;
    uint64_t sends_in_flight;
};

static struct ucp_workload *ucp_workload_of(const struct workload *workload)
{
    return ucs_container_of(workload, struct ucp_workload, workload);
}

static void on_sent(void *request, ucs_status_t status, void *arg)
{
    struct ucp_workload *self = arg;
    self->sends_in_flight -= status == UCS_OK;
    ucp_request_free(request);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *arg)
{
    (void)info;
    struct ucp_workload *self = arg;
    self->received += status == UCS_OK;
    ucp_request_free(request);
}

static ucs_status_t post_send(struct message *m)
{
    struct ucp_workload *self = ucp_workload_of(m->workload);
    ucs_status_ptr_t request =
        ucp_tag_send_nbx(m->ep.ucp, m->iov.buffer, m->iov.length, TAG, &self->send_param);
    if (request == NULL) {
        return UCS_OK;
    }
    self->sends_in_flight++;
    return UCS_PTR_STATUS(request);
}

static ucs_status_t post_receive(struct message *m)
{
    struct ucp_workload *self = ucp_workload_of(m->workload);
    ucs_status_ptr_t request = ucp_tag_recv_nbx(self->receiver, m->target, m->iov.length, TAG,
                                                UINT64_MAX, &self->receive_param);
    return UCS_PTR_IS_ERR(request) ? UCS_PTR_RAW_STATUS(request) : UCS_OK;
}

static unsigned progress_sender(struct workload *workload)
{
    return ucp_worker_progress(ucp_workload_of(workload)->sender);
}

static unsigned progress_receiver(struct workload *workload)
{
    return ucp_worker_progress(ucp_workload_of(workload)->receiver);
}

static bool is_done(const struct workload *workload)
{
    const struct ucp_workload *self = ucp_workload_of(workload);
    return self->received == workload->sent && self->sends_in_flight == 0;
}

static ucp_ep_h connect_workers(struct ucp_workload *self)
{
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_TAG};
    ucp_context_h context;
    require(ucx_start_ucp(&params, NULL, &context), "start UCP");

    const ucp_worker_params_t worker_params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                               .thread_mode = UCS_THREAD_MODE_SINGLE};
    require(ucp_worker_create(context, &worker_params, &self->sender), "create a UCP worker");
    require(ucp_worker_create(context, &worker_params, &self->receiver), "create a UCP worker");

    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    require(ucp_worker_query(self->receiver, &attr), "get a UCP worker's address");
    const ucp_ep_params_t ep_params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                       .address = attr.address};
    ucp_ep_h ep;
    require(ucp_ep_create(self->sender, &ep_params, &ep), "create a UCP endpoint");
    ucp_worker_release_address(self->receiver, attr.address);
    return ep;
}

void run_ucp_job(struct job *job)
{
    static struct ucp_workload self = {
        .workload = {.traffic = {.run_burst = workload_run_burst},
                     .is_done = is_done,
                     .post = post_send,
                     .post_receive = post_receive,
                     .progress_sender = progress_sender,
                     .progress_receiver = progress_receiver},
        .send_param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                       .cb.send = on_sent,
                       .user_data = &self},
        .receive_param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                          .cb.recv = on_received,
                          .user_data = &self},
    };

    ucp_ep_h ep = connect_workers(&self);
    for (size_t i = 0; i < job->row.window; i++) {
        self.workload.messages[i] = (struct message){
            .ep.ucp = ep,
            .iov = {.buffer = allocate(job->row.size + 1, 1), .length = job->row.size},
            .target = allocate(job->row.size + 1, 1),
            .workload = &self.workload,
        };
    }
    self.workload.traffic.window = job->row.window;
    self.workload.ends_burst_by_progress = job->row.coalesces && job->row.window > 1;
    workload_send(&self.workload, job->row.window); /* UCP connects on the first message */
    meter_warm_up(&self.workload.traffic);
    workload_measure(&self.workload, job);
}
