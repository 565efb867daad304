/* SPDX-License-Identifier: BSD-3-Clause */
/* A driver that gives plain memory, and the adapter's side of the CQs in it. */
#ifndef RCX_TEST_FAKE_ADAPTER_H
#define RCX_TEST_FAKE_ADAPTER_H

#include "uct/unit/parts.h"

#include <deque>

struct Cqe {
    uint8_t opcode;
    uint32_t qpn;
    uint16_t counter;
    uint32_t length = 0;
    uint32_t immediate = 0;
    std::string scattered = {}; /* up to 32 bytes */
};

class FakeAdapter : public rcx_adapter_t
{
public:
    FakeAdapter();
    FakeAdapter(const FakeAdapter &) = delete;

    /* These entries hold no CQE that software has yet to release. */
    uint32_t free_entries(const rcx_completion_queue_t &cq) const;
    /* Throws if the CQ would overrun. */
    void write(const rcx_completion_queue_t &cq, const Cqe &cqe);

    std::vector<rcx_bb_t> srq_entries;
    __be32 srq_record = 0;

private:
    struct Cq {
        std::vector<rcx_bb_t> entries;
        __be32 record[2];
        uint32_t written;
    };

    rcx_driver_t driver_ = {};
    rcx_port_t port_ = {};
    rcx_caps_t caps_ = {};
    std::deque<Cq> cqs_;
};

/* For what leaves a test no way to go on. */
void require(bool holds, const std::string &claim);

#endif
