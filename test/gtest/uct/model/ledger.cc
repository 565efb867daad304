/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds what the transport reports against what can have happened. */
#include "uct/model/ledger.h"

#include <atomic>

namespace model
{

Request &Ledger::add()
{
    Request &request = requests_.emplace_back();
    request.ledger = this;
    request.label = id << index_bits | (requests_.size() - 1);
    return request;
}

Request *Ledger::find(uint32_t label)
{
    const size_t index = label % (1U << index_bits);
    return index < requests_.size() ? &requests_[index] : nullptr;
}

void Ledger::require(bool holds, const Request &request, const char *violation)
{
    if (holds)
        return;
    const std::string place = request.position ? "request " + std::to_string(*request.position) +
                                                     " of " + std::to_string(sent_.size())
                                               : "not sent";
    run_.object(request.name() + " (" + place + "): " + violation);
}

void Ledger::require_equal(const Span &actual, const Span &expected, const Request &request)
{
    const std::string wrong = difference(actual, expected);
    require(wrong.empty(), request, wrong.c_str());
}

void Ledger::note_sent(Request &request)
{
    request.position = sent_.size();
    sent_.push_back(&request);
    completions_owed_ += request.awaited;
    /* These two may do no more than wait for an earlier request. */
    request.must_fail |= severed && request.kind != Kind::flush && request.kind != Kind::check;
    if (request.is_active_message())
        active_messages_.push_back(&request);
    if (request.fenced && request.landing.length != 0)
        fenced_puts_.push_back(&request);
    if (request.kind == Kind::atomic) {
        uint64_t &word = expected_words_[request.atomic.width / 8];
        request.word_before = std::exchange(word, request.atomic.apply(word));
    }
    run_.operations++;
    run_.count(request.name());
}

void Ledger::check_landing(const Request &request)
{
    if (request.landing.length != 0)
        require_equal(request.landing, request.payload, request);
}

void Ledger::check_executed(size_t count, bool must_show)
{
    for (; executed_ < count; executed_++) {
        const Request &request = *sent_[executed_];
        require(!request.must_fail, request, "it cannot succeed, but is said to have");
        if (!request.lands_at_origin() && must_show)
            check_landing(request);
    }
}

void Ledger::confirm(size_t count)
{
    /* A completion does not push a relaxed write to memory; the audit looks again. */
    check_executed(count, (*run_.held_writes)() == 0);
    for (; confirmed_ < count; confirmed_++) {
        const Request &request = *sent_[confirmed_];
        require(request.completion.status == UCS_OK || request.is_rendezvous(), request,
                "it failed, but a later request succeeded");
        if (request.lands_at_origin())
            check_landing(request);
    }
}

void Ledger::watch_fenced_puts()
{
    while (!fenced_puts_.empty() && !fenced_puts_.front()->landing.is_clear()) {
#ifndef __SANITIZE_THREAD__ /* which refuses fences, and does not run this test */
        std::atomic_thread_fence(std::memory_order_acquire);
#endif
        check_executed(*fenced_puts_.front()->position);
        fenced_puts_.pop_front();
    }
}

bool Ledger::has_completed(size_t count)
{
    for (; completed_ < count; completed_++) {
        const Request &request = *sent_[completed_];
        if (request.awaited && request.completion.calls == 0 && !request.is_rendezvous())
            return false;
    }
    return true;
}

void Ledger::note_completion(Request &request)
{
    const bool owed = request.awaited && request.position && request.completion.called_once();
    require(owed, request, "its completion was called, but was not owed");
    if (!owed)
        return;
    completions_owed_--;
    if (request.is_rendezvous()) {
        if (request.completion.status == UCS_OK)
            check_executed(*request.position + 1);
        return;
    }
    require(has_completed(*request.position), request, "it completed before an earlier request");
    if (request.completion.status != UCS_OK)
        return;
    confirm(*request.position + 1);
    require(request.kind != Kind::atomic || request.fetched == request.word_before, request,
            "it fetched a wrong value");
}

void Ledger::cancel_open_rendezvous()
{
    for (Request *request : sent_) {
        if (request->is_rendezvous())
            cancel_rendezvous(*request);
    }
}

void Ledger::note_cancelled_rendezvous(Request &request)
{
    request.awaited = false;
    completions_owed_--;
}

Request *Ledger::take_active_message()
{
    if (active_messages_.empty())
        return nullptr;
    Request *oldest = active_messages_.front();
    active_messages_.pop_front();
    return oldest;
}

void Ledger::note_arrival(Request &request, uint64_t when)
{
    require(request.position && request.arrival == 0, request, "it arrived unsent, or twice");
    request.arrival = when;
    check_executed(request.position ? *request.position + 1 : 0);
}

bool Ledger::confirmed_have_arrived() const
{
    return std::all_of(sent_.begin(), sent_.begin() + confirmed_, [](const Request *request) {
        return !request->is_message() || request->arrival != 0;
    });
}

void Ledger::audit_messages(bool receiver_listened)
{
    uint64_t previous = 0;
    for (const Request *request : sent_) {
        if (!request->is_message())
            continue;
        if (request->arrival != 0)
            require(request->arrival > previous, *request, "it overtook an earlier message");
        if (!receiver_listened && request->arrival == 0)
            continue;
        previous = request->arrival != 0 ? request->arrival : UINT64_MAX;
        if (!receiver_listened)
            continue;
        if (!request->is_rendezvous())
            require(request->whole || *request->position >= confirmed_, *request,
                    "it succeeded, but did not arrive");
        else if (request->awaited && request->completion.status == UCS_OK)
            require(request->whole && request->matched_by_adapter, *request,
                    "it succeeded, but no receive took it");
    }
}

/* The word must be as the executed atomics and some first few of the others left it. */
void Ledger::audit_word(size_t width)
{
    uint64_t actual = 0;
    memcpy(&actual, word(width).data, width);
    const bool possible =
        actual == expected_word(width) ||
        std::any_of(sent_.begin() + executed_, sent_.end(), [&](const Request *request) {
            return request->atomic.width == width && request->word_before == actual;
        });
    run_.require(possible, "the atomics left a wrong value");
    word(width).clear();
}

void Ledger::audit(bool receiver_listened)
{
    audit_messages(receiver_listened);
    if (words.data != nullptr) {
        audit_word(sizeof(uint32_t));
        audit_word(sizeof(uint64_t));
    }
    for (const Request &request : requests_) {
        const bool owed = request.awaited && request.position;
        require(request.completion.count == (owed ? 0 : 1), request,
                "it was not completed exactly once");
    }
    /* A late write would have spoilt what was right before. */
    for (size_t i = 0; i < confirmed_; i++)
        check_landing(*sent_[i]);
    for (const Request *request : sent_) {
        if (request->landing.length != 0)
            request->landing.clear();
    }

    requests_.clear();
    sent_.clear();
    active_messages_.clear();
    fenced_puts_.clear();
    executed_ = confirmed_ = completed_ = 0;
    expected_words_[0] = expected_words_[1] = 0;
    words = {};
    lost_a_message = false;
}

} // namespace model
