/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending side of an interface on plain memory, and the adapter's side of its rings. */
#ifndef RCX_TEST_FAKE_SEND_SIDE_H
#define RCX_TEST_FAKE_SEND_SIDE_H

#include "uct/unit/fake/adapter.h"

#include <memory>

/* A request as the adapter has fetched it. */
struct Wqe {
    uint64_t position;
    std::string bytes;
    std::function<void()> execute = [] {};

    uint64_t at(size_t offset, size_t size) const
    {
        require(offset + size <= bytes.size(), "the WQE holds all its fields");
        return big_endian_at(bytes.data(), offset, size);
    }
    size_t bbs() const { return (bytes.size() + 63) / 64; }
    uint8_t opcode() const { return at(3, 1); }
    uint8_t flags() const { return at(11, 1); }
    bool is_signalled() const { return (flags() & 0x08) != 0; }
};

class SendQueue : public rcx_sq_t
{
public:
    SendQueue(rcx_tx_t &tx, uint32_t qpn);
    SendQueue(const SendQueue &) = delete;
    ~SendQueue();

    /* Adds to `in_flight` what the doorbell record newly counts, and returns how many. */
    size_t fetch();
    /* The register's newest write, as far as it reaches. Clears the register. */
    std::string take_doorbell();

    /* Carries out the oldest requests, and writes a CQE for each that is signalled. */
    void execute(size_t count = SIZE_MAX);
    /* Writes an error CQE for each request. */
    void fail();

    std::deque<Wqe> in_flight;
    uint64_t fetched = 0, executed = 0, announced = 0; /* positions; the last by a CQE */

private:
    std::string read(uint64_t position) const;
    void write_cqe(uint8_t opcode, const Wqe &wqe);

    alignas(512) char register_[3 * 256]; /* its halves, and what must stay untouched */
    std::vector<rcx_bb_t> ring_;
    __be32 record_ = 0;
    rcx_doorbell_t doorbell_;
    uint32_t qpn_;
};

struct SendShape {
    rcx_wqe_format_t format = {0, 4, 0};
    uint32_t ring_bbs = 64, signal_interval = 16, cq_entries = 512;
    size_t buffers = 128, device_slots = 0;
};

class SendSide
{
public:
    static constexpr uint32_t buffer_size = 1024, device_slot_size = 640, key = 0x1234;

    SendSide(const SendShape &shape, rcx_tx_calls_t calls);
    SendSide(const SendSide &) = delete;
    ~SendSide();

    SendQueue &add_queue();
    /* Polls every CQ until it is empty, and returns the number of CQEs. */
    unsigned poll();

    FakeAdapter adapter;
    rcx_plan_t plan = {};
    rcx_slow_progress_t slow = {};
    rcx_tx_t tx = {};
    std::deque<SendQueue> queues;

private:
    void fill(rcx_pool_t &pool, size_t count, size_t size);

    rcx_tx_calls_t calls_;
    rcx_pool_t device_slots_ = {};
    uint64_t sink_ = 0;
    std::deque<std::vector<rcx_bb_t>> ops_;
};

#endif
