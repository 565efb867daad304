/* SPDX-License-Identifier: BSD-3-Clause */
/* Random requests of every kind: how to post each, and what the adapter must then find. */
#ifndef RCX_TEST_FAKE_REQUESTS_H
#define RCX_TEST_FAKE_REQUESTS_H

#include "uct/unit/fake/send_side.h"

/* A WQE, taken apart. */
struct Parsed {
    Parsed(const Wqe &wqe, size_t prefix_segments);

    /* The inline bytes, then what the pointers lead to. */
    std::string gather() const;
    void scatter(const std::string &bytes) const;
    /* What an atomic leaves in a word. */
    uint64_t apply(uint64_t word) const;

    uint8_t opcode;
    std::string prefix, operands, inline_bytes;
    uint64_t address = 0;
    uint32_t key = 0;
    std::vector<std::pair<char *, size_t>> pointers;
};

struct Request {
    static constexpr uint32_t direct_key = 0x111, ordered_key = 0x222;
    static constexpr uct_rkey_t rkey = uct_rkey_t{ordered_key} << 32 | direct_key;
    static constexpr size_t rendezvous_header_room = 64;

    /* The formulas for the limits are the test's own. */
    Request(Random &random, const SendShape &shape);
    Request(const Request &) = delete;

    std::string name;
    std::function<ucs_status_t(const rcx_post_calls_t &, uct_ep_h)> post;

    uint8_t opcode = 0; /* none for an atomic, whose effect is checked instead */
    uint32_t immediate = 0;
    uint64_t address;
    std::string payload; /* what it sends, or the response that it gets */
    bool is_am = false, costs_credit = false, accesses = false, responds = false;
    uint64_t word_before = 0, word_after = 0;
    size_t atomic_size = 0;

    Done done;
    bool completes = false;
    std::string result; /* must equal the response by then, if `has_result` */
    bool has_result = false;

private:
    void make_message(Random &random, size_t room, size_t short_limit);
    void make_put(Random &random, size_t room, size_t short_limit);
    void make_get(Random &random, size_t room);
    void make_atomic(Random &random);
    void make_tagged(Random &random, size_t room, size_t short_limit);

    void fill(Random &random, size_t least, size_t most);
    void cut(Random &random, std::string &bytes, size_t most_iovs);
    uct_completion_t *perhaps_complete(Random &random);
    static size_t pack(void *to, void *request);

    std::string data_, header_;
    std::vector<uct_iov_t> iovs_;
    uint32_t memh_ = SendSide::key;
};

#endif
