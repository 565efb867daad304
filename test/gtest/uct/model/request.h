/* SPDX-License-Identifier: BSD-3-Clause */
/* One request of any kind: what is asked, and what has been seen of it since. */
#ifndef RCX_TEST_MODEL_REQUEST_H
#define RCX_TEST_MODEL_REQUEST_H

#include "common/extensions.h"
#include "common/tag_operation.h"

namespace model
{

class Ledger;

enum class Kind {
    transfer,
    notifying_put,
    atomic,
    tagged,
    check,
    flush,
};

struct Request {
    /* One call. */
    ucs_status_t try_post(uct_ep_h ep, const Extensions &rcx);
    const std::string &name() const;

    bool is_active_message() const { return kind == Kind::transfer && is_am(transfer.op); }
    bool is_rendezvous() const { return kind == Kind::tagged && tagged.op == TagOp::rendezvous; }
    bool is_message() const
    {
        return is_active_message() || kind == Kind::notifying_put || kind == Kind::tagged;
    }
    bool lands_at_origin() const { return kind == Kind::transfer && is_get(transfer.op); }

    Ledger *ledger = nullptr;
    uint32_t label = 0; /* by which its receiver finds it */
    Kind kind = Kind::transfer;
    Transfer transfer = {}; /* of a notifying put too */
    Atomic atomic = {};
    TagSend tagged = {};
    unsigned flush_flags = 0;
    bool has_completion = false;
    Span payload, landing; /* a put or a get must leave the one in the other */
    bool fenced = false;   /* a put with a fence before it */
    bool must_fail = false;

    Completion completion;
    void *rendezvous = nullptr;
    uint64_t fetched = 0, word_before = 0;
    std::optional<size_t> position; /* in the order of sending, once it is sent */
    bool awaited = false;           /* the transport owes, or has made, a call of `completion` */
    uint64_t arrival = 0;
    bool whole = false; /* its receiver has all that it can get of it */
    bool matched_by_adapter = false;
};

} // namespace model

#endif
