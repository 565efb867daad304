/* SPDX-License-Identifier: BSD-3-Clause */
/* A seeded stream of messages, RMA and atomics on one endpoint, whose outcome is checked. */
#ifndef RCX_TEST_STREAM_H
#define RCX_TEST_STREAM_H

#include "common/node.h"
#include "common/operation.h"
#include "common/random.h"

#include <deque>

/*
 * Works in rounds. Within one, each put and get has a place of its own in an arena, the atomics
 * of one width share a word, and active messages must arrive in order. Both nodes must belong to
 * the calling thread. Streams to the same node need different active-message ids.
 */
class Stream
{
public:
    Stream(Endpoint &endpoint, uint8_t id, uint64_t seed);

    /* Posts that many operations, and checks them all. */
    void run(size_t operations);

    /* Posts one operation. False if the endpoint is out of resources or has failed. */
    bool try_step();
    bool round_is_full() const;
    /* Flushes and checks. If the endpoint failed, checks that what was reported is true. */
    void finish_round();

    Endpoint &endpoint() const { return *endpoint_; }

    std::vector<Op> ops = all_ops();
    std::vector<Atomic> atomics; /* at first, all that the interface has */
    size_t posted = 0;
    size_t messages = 0;

private:
    struct Record {
        Completion completion;
        bool awaited = false;
        Span landing = {}; /* where a put or a get must leave `expected` */
        Span expected = {};
        bool lands_here = false;
        bool fetches = false;
        uint64_t fetched = 0;
        uint64_t word_before = 0;
        size_t width = 0;
        size_t messages_so_far = 0;
    };

    ucs_status_t post_transfer(Record &record);
    ucs_status_t post_atomic(Record &record);
    void receive(void *data, size_t length);
    size_t count_confirmed() const;
    void check_records(size_t confirmed);
    void check_word(size_t width, size_t confirmed);

    Endpoint *endpoint_;
    uint8_t id_;
    Random random_;
    Span near_source_, far_source_, near_arena_, far_arena_, words_;
    size_t near_used_ = 0, far_used_ = 0;
    uint64_t model_[2] = {}; /* the 32-bit and the 64-bit word */
    std::deque<Record> records_;
    std::deque<Span> undelivered_;
    std::string wrong_message_;
};

/* Interleaves the streams until each has posted that many more operations, and checks them. */
void run_together(const std::vector<Stream *> &streams, size_t operations);

#endif
