/* SPDX-License-Identifier: BSD-3-Clause */
/* Tagged sends behind one description, and a receive that records what it is told. */
#ifndef RCX_TEST_TAG_OPERATION_H
#define RCX_TEST_TAG_OPERATION_H

#include "common/node.h"
#include "common/operation.h"

enum class TagOp {
    eager_short,
    eager_bcopy,
    eager_zcopy,
    rendezvous,
    rendezvous_request,
};
void PrintTo(TagOp op, std::ostream *out);
size_t length_limit(const uct_iface_attr_t &attr, TagOp op);

struct TagSend {
    TagOp op;
    uct_tag_t tag;
    Span data; /* the header, for a rendezvous request */
    uint64_t immediate = 0;
    Completion *completion = nullptr;
    std::string header = {}; /* of a rendezvous */
};

/* One call, which sets `handle` if it starts a rendezvous. */
ucs_status_t try_post(uct_ep_h ep, const TagSend &message, void *&handle);

struct TagReceive : uct_tag_context_t {
    TagReceive(uct_tag_t tag, uct_tag_t mask, Span buffer);
    ucs_status_t post(const Node &node);
    void wait(Caller caller = Caller()) const;

    uct_tag_t tag, mask;
    Span buffer;
    std::function<void()> on_consumed, on_completed;

    unsigned consumed = 0, completed = 0;
    ucs_status_t status = UCS_INPROGRESS;
    uct_tag_t sender_tag = 0;
    uint64_t immediate = 0;
    bool is_request = false;
    std::string bytes;
};

#endif
