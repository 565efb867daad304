/* SPDX-License-Identifier: BSD-3-Clause */
/* The reference model of one direction of a connection. It calls nothing of the transport. */
#ifndef RCX_TEST_MODEL_LEDGER_H
#define RCX_TEST_MODEL_LEDGER_H

#include "uct/model/request.h"
#include "uct/model/run.h"

#include <deque>

namespace model
{

/*
 * A connection executes its requests in order, until it breaks. So each report of a success, and
 * each message that arrives, vouches for all that was sent before, and is checked at once.
 */
class Ledger
{
public:
    /* The id is that of its active messages, and is unique at the receiver. */
    Ledger(Run &run, uint8_t id) : id(id), run_(run) {}

    Request &add();
    Request *find(uint32_t label);
    static uint8_t id_in(uint32_t label) { return label >> index_bits; }
    void require(bool holds, const Request &request, const char *violation);
    void require_equal(const Span &actual, const Span &expected, const Request &request);

    void note_sent(Request &request);
    void note_completion(Request &request);
    /* Its completion is no longer owed. */
    void cancel_open_rendezvous();
    void note_cancelled_rendezvous(Request &request);
    /* A flush has succeeded for the first so many requests. */
    void confirm(size_t count);
    /* Looks at the receiver's memory, as a program that polls for a flag would. */
    void watch_fenced_puts();
    /* The oldest active message that has not arrived, or null. */
    Request *take_active_message();
    void note_arrival(Request &request, uint64_t when);

    size_t sent() const { return sent_.size(); }
    size_t completions_owed() const { return completions_owed_; }
    /* Whether each of the first so many has had its completion, rendezvous aside. */
    bool has_completed(size_t count);
    bool confirmed_have_arrived() const;
    Span word(size_t width) const { return words.sub(width / 8 * 8, width); }
    uint64_t expected_word(size_t width) const { return expected_words_[width / 8]; }

    /* With all at rest: checks what is left to check, zeroes what was written, and starts anew. */
    void audit(bool receiver_listened);

    const uint8_t id;
    Span words;           /* at the receiver: 8 bytes for the atomics of each width */
    bool severed = false; /* nothing that is sent from now on can succeed */
    bool lost_a_message = false;
    std::function<void(Request &)> cancel_rendezvous;

private:
    static constexpr unsigned index_bits = 24;

    void check_landing(const Request &request);
    void check_executed(size_t count, bool must_show = true);
    void audit_messages(bool receiver_listened);
    void audit_word(size_t width);

    Run &run_;
    std::deque<Request> requests_; /* sent or not */
    std::vector<Request *> sent_;
    std::deque<Request *> active_messages_, fenced_puts_;
    size_t executed_ = 0, confirmed_ = 0, completed_ = 0; /* each counts the first of `sent_` */
    size_t completions_owed_ = 0;
    uint64_t expected_words_[2] = {};
};

} // namespace model

#endif
