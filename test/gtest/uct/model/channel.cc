/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts requests directly, in batches and from the pending queue, and ends an endpoint. */
#include "uct/model/channel.h"

namespace model
{

Channel::Channel(Run &run, Host &near, Host &far, Endpoint &endpoint)
    : near(near), far(far), endpoint(endpoint), ledger(run, run.random.pick(far.free_ids())),
      workload(run, ledger, near, far), run_(run)
{
    ledger.cancel_rendezvous = [this](Request &request) { cancel_rendezvous(request); };
    far.senders[ledger.id] = {&ledger, endpoint.peer, [this] { reverse->act_in_callback(); }};
}

Channel::~Channel()
{
    far.senders[ledger.id] = {};
}

void Channel::step()
{
    Random &random = run_.random;
    if (!exists())
        return;
    if (random.one_in(batch_open_ ? 2 : 8))
        batch_open_ ? close_batch(!random.one_in(4)) : start_batch();
    if (has_pending() && random.one_in(20))
        purge();
    post_some(!is_up() ? 1 : random.one_in(30) ? 300 : 12);
}

void Channel::post_some(size_t most)
{
    Random &random = run_.random;
    for (size_t left = random.between(1, most); left != 0 && workload.has_room(); left--) {
        Request &request = workload.any();
        submit(request, true);
        if (request.is_rendezvous() && random.one_in(10))
            cancel_rendezvous(request);
        if (has_pending() && random.one_in(3))
            break;
    }
}

void Channel::submit(Request &request, bool may_drop)
{
    if (attempt(request) == UCS_ERR_NO_RESOURCE && !(may_drop && queue_.size() >= 8))
        enqueue(request);
}

ucs_status_t Channel::attempt(Request &request)
{
    if (request.fenced) {
        const bool all = run_.random.one_in(8);
        run_.require((all ? uct_iface_fence(near.node.iface, 0) : uct_ep_fence(endpoint, 0)) ==
                         UCS_OK,
                     "a fence failed");
        run_.count(all ? "interface fence" : "fence");
    }
    request.completion.then = [this, &request] { note_completion(request); };
    const ucs_status_t status = request.try_post(endpoint, *near.rcx);
    if (UCS_STATUS_IS_ERR(status))
        note_refused(request, status);
    else
        note_accepted(request, status);
    return status;
}

void Channel::note_accepted(Request &request, ucs_status_t status)
{
    request.awaited = request.has_completion && status == UCS_INPROGRESS;
    const bool is_flush = request.kind == Kind::flush;
    const bool is_control = is_flush || request.kind == Kind::check;
    ledger.require(is_up() || is_flush, request, "an endpoint that is down accepted it");
    ledger.require(!has_pending() || running_pending_ || request.kind == Kind::check ||
                       request.flush_flags == UCT_FLUSH_FLAG_CANCEL,
                   request, "it overtook the pending queue");
    if (batch_open_ && !is_control) {
        ledger.require(!batch_spoilt_ || run_.resources_short, request, "its batch was cancelled");
        batch_.push_back(&request);
        return;
    }
    ledger.note_sent(request);
    if (is_flush && status == UCS_OK && is_up())
        ledger.confirm(ledger.sent());
}

void Channel::note_refused(const Request &request, ucs_status_t status)
{
    if (status == UCS_ERR_NO_RESOURCE)
        return;
    if (status == UCS_ERR_BUSY) {
        ledger.require(batch_open_ && (request.kind == Kind::flush || request.kind == Kind::check),
                       request, "it was refused as busy");
    } else if (status == UCS_ERR_NO_MEMORY) {
        ledger.require(run_.resources_short, request, "it was refused for lack of memory");
        batch_spoilt_ |= batch_open_;
    } else if (!batch_spoilt_) {
        failed_ = true;
    }
}

void Channel::note_completion(Request &request)
{
    failed_ |= request.completion.status != UCS_OK;
    ledger.note_completion(request);
    if (request.completion.status != UCS_OK)
        run_.count("completion with an error");
    resending_ = request.completion.status != UCS_OK;
    act_in_callback();
    resending_ = false;
}

void Channel::act_in_callback()
{
    if (!run_.callbacks_act || !exists())
        return;
    if (failed_ && run_.random.one_in(60)) {
        run_.count("destroy from a callback");
        destroy();
    } else if (run_.random.one_in(failed_ || is_exposed() ? 2 : 12) && workload.has_room()) {
        run_.count("post from a callback");
        submit(is_exposed() && run_.random.one_in(2) ? workload.flush(0) : workload.any(), true);
    }
}

void Channel::note_error_handler()
{
    run_.require(endpoint.errors.size() == 1, "the error handler ran twice for an endpoint");
    run_.require(!cancelled_, "the error handler ran for an endpoint that was cancelled");
    run_.require(endpoint.errors[0] != UCS_OK, "the error handler was given no error");
    run_.count("error handler");
    failed_ = true;
    sever();
    if (run_.callbacks_act && run_.random.one_in(3)) {
        run_.count("destroy from a callback");
        destroy();
    }
}

/* Each pending request sends one or two of the model's, to use every answer of a callback. */
void Channel::enqueue(Request &request)
{
    std::deque<Request *> requests = {&request};
    if (run_.callbacks_act && run_.random.one_in(4) && workload.has_room())
        requests.push_back(&workload.any());
    Pending &pending = pending_.emplace_back(nullptr);
    pending.send = [this, &pending, requests]() mutable {
        run_.require(has_pending() && queue_.front() == &pending,
                     "a pending request ran out of turn, or after its end");
        return has_pending() ? run_pending(requests) : UCS_OK;
    };
    const ucs_status_t status = uct_ep_pending_add(endpoint, &pending, 0);
    if (status == UCS_OK) {
        /* What a failed request's completion queues stands for that request, which is older. */
        queue_.insert(resending_ ? queue_.begin() + resent_++ : queue_.end(), &pending);
        return;
    }
    ledger.require(status == UCS_ERR_BUSY && attempt(request) != UCS_ERR_NO_RESOURCE, request,
                   "it can neither be posted nor wait");
}

ucs_status_t Channel::run_pending(std::deque<Request *> &requests)
{
    running_pending_ = true;
    const ucs_status_t status = attempt(*requests.front());
    running_pending_ = false;
    if (status == UCS_ERR_NO_RESOURCE)
        return status;
    requests.pop_front();
    if (!requests.empty() && !UCS_STATUS_IS_ERR(status) && is_up())
        return UCS_INPROGRESS;
    queue_.pop_front();
    run_.count("pending request run");
    return UCS_OK;
}

void Channel::purge()
{
    uct_ep_pending_purge(endpoint, Pending::count_purge, nullptr);
    resent_ = 0;
    for (const Pending *pending : std::exchange(queue_, {})) {
        run_.require(pending->purges == 1, "a purge left a pending request out");
        run_.count("pending request purged");
    }
}

void Channel::start_batch()
{
    const ucs_status_t status = near.rcx->batch_start(endpoint);
    batch_open_ = status == UCS_OK;
    if (batch_open_ || status == UCS_ERR_NO_RESOURCE)
        /* On DC and XRC it may also lack an initiator. */
        run_.require(is_up() && (has_pending() != batch_open_ || (!on_rc() && !batch_open_)),
                     "batch_start gave a wrong answer");
    else
        failed_ = true;
}

void Channel::close_batch(bool send)
{
    if (!std::exchange(batch_open_, false))
        return;
    const ucs_status_t status = (send ? near.rcx->batch_complete : near.rcx->batch_abort)(endpoint);
    const bool spoilt = std::exchange(batch_spoilt_, false);
    const std::vector<Request *> requests = std::exchange(batch_, {});
    if (!send) {
        run_.require(status == UCS_OK, "batch_abort failed");
        run_.count("batch aborted");
    } else if (status != UCS_OK) {
        /* On XRC, another endpoint may have broken the connection. */
        failed_ |= !spoilt && !(on_xrc() && status == UCS_ERR_NO_RESOURCE);
        run_.count("batch failed");
    } else {
        run_.require(is_up() && !spoilt, "a batch that had failed was sent");
        for (Request *request : requests)
            ledger.note_sent(*request);
        run_.count("batch sent");
    }
}

void Channel::cancel_rendezvous(Request &request)
{
    if (!exists() || !request.position || !request.awaited || request.completion.calls != 0)
        return;
    ledger.require(uct_ep_tag_rndv_cancel(endpoint, request.rendezvous) == UCS_OK, request,
                   "it cannot be cancelled");
    ledger.note_cancelled_rendezvous(request);
    run_.count("rendezvous cancelled");
}

void Channel::sever()
{
    ledger.severed = true;
    /* Only on RC do the two directions have anything in common. */
    reverse->ledger.severed |= on_rc();
}

void Channel::invalidate()
{
    exposed = true;
    const ucs_status_t status = v2::invalidate(endpoint);
    if (status == UCS_OK)
        sever();
    else
        run_.require(near.adapter_failed || (on_xrc() && status == UCS_ERR_BUSY),
                     "invalidate failed");
}

void Channel::note_cancelled()
{
    exposed = cancelled_ = true;
    sever();
}

/* With nothing in flight it succeeds at once, and the endpoint goes on. */
void Channel::cancel()
{
    batch_spoilt_ |= batch_open_;
    const ucs_status_t status = attempt(workload.flush(UCT_FLUSH_FLAG_CANCEL));
    if (status != UCS_OK && !(on_xrc() && status == UCS_ERR_NO_RESOURCE))
        note_cancelled();
}

void Channel::note_interface_cancel()
{
    close_batch(false);
    const ucs_status_t status = is_up() ? uct_ep_check(endpoint, 0, nullptr) : UCS_OK;
    if (status != UCS_OK && !(!on_rc() && status == UCS_ERR_NO_RESOURCE))
        note_cancelled();
}

void Channel::destroy()
{
    if (!exists())
        return;
    purge();
    batch_open_ = false;
    exposed |= is_up() && reverse->is_up();
    run_.count(ledger.completions_owed() != 0 ? "destroy with work in flight" : "destroy");
    endpoint.destroy();
    sever();
    run_.require(ledger.completions_owed() == 0, "a completion outlived its endpoint");
}

const char *Channel::waits_for() const
{
    if (has_pending())
        return "a pending request";
    if (ledger.completions_owed() != 0)
        return "a completion";
    if (failed_ && exists() && !cancelled_ && endpoint.errors.empty())
        return "the error handler";
    return nullptr;
}

void Channel::audit()
{
    /* Another interface may have taken the QP that was to replace the last initiator. */
    const bool lacked_a_dci =
        on_dc() && run_.resources_short && endpoint.errors == std::vector{UCS_ERR_IO_ERROR};
    /* On XRC, the first request makes the connection. */
    const bool could_not_connect = on_xrc() && run_.resources_short && !endpoint.errors.empty();
    run_.require(is_exposed() || lacked_a_dci || could_not_connect ||
                     (is_up() && !ledger.lost_a_message),
                 "a connection failed that no fault had touched");
    for (const Pending &pending : pending_)
        run_.require(pending.done + pending.purges == 1, "a pending request did not end once");
    pending_.clear();
    ledger.audit(far.listens());
}

} // namespace model
