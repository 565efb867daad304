/* SPDX-License-Identifier: BSD-3-Clause */
/* The jobs that use UCT directly: two workers in one thread, joined by endpoints. */
#include "tools/rcx/bench/list.h"
#include "tools/rcx/bench/uct_calls.h"
#include "tools/rcx/support/node.h"
#include "tools/rcx/support/region.h"
#include "tools/rcx/support/ucx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SENDER,
    RECEIVER,
    SLOT_ALIGNMENT = 64,
    XRC_WARM_UPS = 4,
    /* A prime above any number of endpoints: steps of it visit them all, far apart. */
    ENDPOINT_STRIDE = 104729,
    /* More than an interface's queues hold, so that all of their pages are resident after it. */
    MEMORY_WARM_UP_BURSTS = 512,
};

struct uct_workload {
    struct workload workload;
    struct domain domain;
    struct node nodes[2];
    enum effect effects;
    uct_ep_h (*pairs)[2];
    unsigned pair_count;

    uct_ep_h only_ep; /* if set, all messages take it */
    unsigned turn;    /* else each takes the next endpoint */
    uint64_t handled;
    uint64_t completed;
    struct list list;
};

static struct uct_workload *uct_workload_of(const struct workload *workload)
{
    return ucs_container_of(workload, struct uct_workload, workload);
}

static ucs_status_t on_message(void *arg, void *data, size_t length, unsigned flags)
{
    (void)data;
    (void)length;
    (void)flags;
    ++*(uint64_t *)arg;
    return UCS_OK;
}

static void on_completion(uct_completion_t *completion)
{
    uct_workload_of(ucs_container_of(completion, struct message, completion)->workload)
        ->completed++;
}

static void on_list_completion(uct_completion_t *completion)
{
    struct workload *workload = ucs_container_of(completion, struct message, completion)->workload;
    uct_workload_of(workload)->completed += workload->prepared;
}

static ucs_status_t post_list(struct message *first)
{
    return list_post(&uct_workload_of(first->workload)->list, first);
}

static unsigned progress_sender(struct workload *workload)
{
    return ucx_progress(uct_workload_of(workload)->nodes[SENDER].worker);
}

static unsigned progress_receiver(struct workload *workload)
{
    return ucx_progress(uct_workload_of(workload)->nodes[RECEIVER].worker);
}

static ucs_status_t progress_idly(struct message *message)
{
    ucx_progress(uct_workload_of(message->workload)->nodes[SENDER].worker);
    return UCS_OK;
}

static ucs_status_t open_batch(struct message *message)
{
    return uct_workload_of(message->workload)->nodes[SENDER].rcx.batch_start(message->ep.uct);
}

static ucs_status_t close_batch(struct message *message)
{
    return uct_workload_of(message->workload)->nodes[SENDER].rcx.batch_complete(message->ep.uct);
}

static uct_ep_h ep_in_turn(const struct uct_workload *self, unsigned turn)
{
    return self->pairs[(uint64_t)turn * ENDPOINT_STRIDE % self->pair_count][SENDER];
}

/* Changes the last byte at the origin of each transfer, for is_done to look for at its end. */
static void prepare(struct workload *workload, unsigned count)
{
    struct uct_workload *self = uct_workload_of(workload);
    for (unsigned i = 0; i < count; i++) {
        struct message *message = &workload->messages[i];
        message->ep.uct = self->only_ep != NULL ? self->only_ep : ep_in_turn(self, self->turn++);
        message->completion.count = 1;
        if (message->iov.length > 0 && (self->effects & (WRITES_TARGET | READS_TARGET))) {
            uint8_t *origin = self->effects & READS_TARGET ? message->target : message->iov.buffer;
            origin[message->iov.length - 1]++;
        }
    }
}

static bool has_landed(const struct message *message)
{
    const volatile uint8_t *local = message->iov.buffer;
    const volatile uint8_t *remote = message->target;
    const size_t length = message->iov.length;
    return length == 0 || local[length - 1] == remote[length - 1];
}

static bool is_done(const struct workload *workload)
{
    const struct uct_workload *self = uct_workload_of(workload);
    if (((self->effects & CALLS_HANDLER) && self->handled != workload->sent) ||
        ((self->effects & CALLS_COMPLETION) && self->completed != workload->sent)) {
        return false;
    }
    for (unsigned i = 0; (self->effects & (WRITES_TARGET | READS_TARGET)) && i < workload->prepared;
         i++) {
        if (!has_landed(&workload->messages[i])) {
            return false;
        }
    }
    return true;
}

static void lay_out_messages(struct uct_workload *self, size_t size)
{
    const size_t slot = (size / SLOT_ALIGNMENT + 1) * SLOT_ALIGNMENT;
    const struct region source = region_create(&self->domain, self->workload.traffic.window * slot);
    const struct region target = region_create(&self->domain, self->workload.traffic.window * slot);
    const uct_rkey_t rkey = region_reach(&self->domain, &target.key).rkey;
    for (size_t i = 0; i < self->workload.traffic.window; i++) {
        self->workload.messages[i] = (struct message){
            .completion = {.func = on_completion, .status = UCS_OK},
            .iov = {.buffer = source.bytes + i * slot,
                    .length = size,
                    .memh = source.memh,
                    .count = 1},
            .target = target.bytes + i * slot,
            .rkey = rkey,
            .workload = &self->workload,
        };
    }
}

static void open_workload(struct uct_workload *self, const struct job *job)
{
    const struct uct_call call = uct_call_for(job->row.operation);
    self->effects = call.effects;
    self->workload = (struct workload){
        .traffic = {workload_run_burst, job->row.window},
        .ends_burst_by_progress = job->row.coalesces && job->row.window > 1,
        .prepare = prepare,
        .is_done = is_done,
        .post = call.post,
        .progress_sender = progress_sender,
        .progress_receiver = call.effects & CALLS_HANDLER ? progress_receiver : NULL,
    };

    /* Stock has no batches; single posts are its way to send the same. */
    if (job->row.operation == OP_BATCH && transport_is_rcx(job->transport)) {
        self->workload.open_batch = open_batch;
        self->workload.close_batch = close_batch;
    }

    node_open_domain(&self->domain, job->transport, job->device.text);
    for (int side = SENDER; side <= RECEIVER; side++) {
        node_open(&self->nodes[side], &self->domain, job->transport, NULL);
        require(uct_iface_set_am_handler(self->nodes[side].iface, BENCH_AM_ID, on_message,
                                         &self->handled, 0),
                "set a message handler");
    }
    uct_call_check_limits(&job->row, &self->nodes[SENDER].attr);
    lay_out_messages(self, job->row.size);
    if (job->row.operation == OP_PUT_SGL || job->row.operation == OP_GET_SGL) {
        list_prepare(&self->list, job, &self->nodes[SENDER], self->workload.messages);
        self->workload.post = post_list;
        self->workload.posts_all_at_once = true;
        self->workload.messages[0].completion.func = on_list_completion;
    }
    self->pairs = allocate(job->row.endpoints + 1, sizeof(*self->pairs));
}

/* Returns the time that one endpoint took, in microseconds. */
static double connect_pairs(struct uct_workload *self, unsigned count)
{
    const int64_t start = clock_ns();
    for (unsigned i = 0; i < count; i++) {
        node_connect_pair(self->nodes, self->pairs[self->pair_count++]);
    }
    return (double)(clock_ns() - start) / 1e3 / (2.0 * count);
}

static void send_on(struct uct_workload *self, uct_ep_h ep, unsigned count)
{
    const unsigned window = self->workload.traffic.window;
    self->only_ep = ep;
    for (unsigned sent = 0; sent < count; sent += window) {
        workload_send(&self->workload, count - sent < window ? count - sent : window);
    }
    self->only_ep = NULL;
}

static void use_every_sender(struct uct_workload *self)
{
    for (unsigned sent = 0; sent < self->pair_count; sent += self->workload.traffic.window) {
        workload_send(&self->workload, self->workload.traffic.window);
    }
}

/*
 * Endpoints that are used in turn would all ask for completions and credits in the same round.
 * Spreading those that are counted next over a cycle gives that work its true share.
 */
static void stagger_endpoints(struct uct_workload *self)
{
    const unsigned cycle = CYCLE_MESSAGES;
    const unsigned counted = self->pair_count < cycle ? self->pair_count : cycle;
    for (unsigned i = 1; i < counted; i++) {
        send_on(self, ep_in_turn(self, self->turn + i), i * cycle / counted);
    }
    /* So that no completion of the above is left to be counted. */
    meter_warm_up(&self->workload.traffic);
    self->turn -= 2 * cycle;
}

void run_uct_job(struct job *job)
{
    static struct uct_workload self;
    open_workload(&self, job);
    const double connect_us = connect_pairs(&self, job->row.endpoints);
    /* There the receive queue grows with the sender's credits, and then takes a lap to settle. */
    for (int i = 0; job->transport == TRANSPORT_RCX_XRC && i < XRC_WARM_UPS; i++) {
        meter_warm_up(&self.workload.traffic);
    }
    if (job->row.endpoints > 1) {
        job->result.values[CONNECT_US] = connect_us;
        use_every_sender(&self);
        stagger_endpoints(&self);
    } else {
        meter_warm_up(&self.workload.traffic);
    }

    if (job->row.operation == OP_PROGRESS) {
        self.effects = 0;
        self.workload.post = progress_idly;
        self.workload.progress_sender = NULL;
        self.workload.progress_receiver = NULL;
    }
    workload_measure(&self.workload, job);
}

/* Unlike the figure in /proc/self/status, this one is exact. */
static double resident_kib(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    char line[256];
    while (file != NULL && fgets(line, sizeof(line), file) != NULL) {
        if (strncmp(line, "Rss:", 4) == 0) {
            fclose(file);
            return strtod(line + 4, NULL);
        }
    }
    fail("cannot read the resident size from /proc/self/smaps_rollup");
}

static void turn_around(struct uct_workload *self)
{
    for (unsigned i = 0; i < self->pair_count; i++) {
        uct_ep_h sender = self->pairs[i][SENDER];
        self->pairs[i][SENDER] = self->pairs[i][RECEIVER];
        self->pairs[i][RECEIVER] = sender;
    }
}

void run_memory_job(struct job *job)
{
    static struct uct_workload self;
    open_workload(&self, job);
    connect_pairs(&self, 1);
    for (int side = SENDER; side <= RECEIVER; side++) {
        send_on(&self, self.pairs[0][side], MEMORY_WARM_UP_BURSTS * BURST);
    }

    const unsigned added_pairs = (job->row.endpoints + 1) / 2;
    const double before = resident_kib();
    job->result.values[CONNECT_US] = connect_pairs(&self, added_pairs);
    use_every_sender(&self);
    turn_around(&self);
    use_every_sender(&self);
    job->result.values[ENDPOINT_KIB] = (resident_kib() - before) / (2.0 * added_pairs);
}
