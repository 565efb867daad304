/* SPDX-License-Identifier: BSD-3-Clause */
/* One endpoint of the model, as a sender: it makes the calls, and judges what they return. */
#ifndef RCX_TEST_MODEL_CHANNEL_H
#define RCX_TEST_MODEL_CHANNEL_H

#include "common/pending.h"
#include "uct/model/workload.h"

namespace model
{

class Channel
{
public:
    /* Sends from `endpoint`, of `near`, under an id that is free at `far`. */
    Channel(Run &run, Host &near, Host &far, Endpoint &endpoint);
    Channel(const Channel &) = delete;
    ~Channel();

    /* Posts a few requests, opens or closes a batch, or purges. */
    void step();
    void post_some(size_t most);
    /* Without resources, the request is dropped or left to the pending queue. */
    void submit(Request &request, bool may_drop = false);
    void start_batch();
    void close_batch(bool send);
    bool has_batch() const { return batch_open_; }
    bool has_pending() const { return !queue_.empty(); }

    void invalidate();
    void cancel();
    /* Finds out whether a cancelling flush of the interface has stopped it. */
    void note_interface_cancel();
    void destroy();
    void note_error_handler();

    bool exists() const { return endpoint.handle != nullptr; }
    /* As far as the program has been told. */
    bool is_up() const { return exists() && !cancelled_ && !failed_; }
    bool is_exposed() const
    {
        return exposed || (reverse->exposed && on_rc()) || near.exposed || far.exposed;
    }
    /* What the transport still owes it, or null. */
    const char *waits_for() const;
    void audit();

    Host &near, &far;
    Endpoint &endpoint;
    Ledger ledger;
    Workload workload;
    Channel *reverse = nullptr;
    bool exposed = false; /* a fault of this round may break the connection */

private:
    ucs_status_t attempt(Request &request);
    void note_accepted(Request &request, ucs_status_t status);
    void note_refused(const Request &request, ucs_status_t status);
    void note_completion(Request &request);
    void note_cancelled();
    void sever();
    void act_in_callback();
    void enqueue(Request &request);
    ucs_status_t run_pending(std::deque<Request *> &requests);
    void purge();
    void cancel_rendezvous(Request &request);

    Run &run_;
    bool cancelled_ = false, failed_ = false;
    bool batch_open_ = false;
    bool batch_spoilt_ = false; /* it must fail, though the endpoint has not */
    std::vector<Request *> batch_;
    std::deque<Pending> pending_;
    std::deque<Pending *> queue_;
    bool running_pending_ = false;
    bool resending_ = false;
    ptrdiff_t resent_ = 0;
};

} // namespace model

#endif
