/* SPDX-License-Identifier: BSD-3-Clause */
/* The base of every test. It owns what the transport may refer to, and looks for leaks. */
#ifndef RCX_TEST_FIXTURE_H
#define RCX_TEST_FIXTURE_H

#include "common/logs.h"
#include "common/node.h"
#include "common/operation.h"
#include "common/profile.h"
#include "common/selection.h"
#include "common/simulator.h"
#include "common/stream.h"

#include <gtest/gtest.h>
#include <memory>

class Fixture : public testing::Test
{
protected:
    Fixture();
    void TearDown() override;

    Node &add_node(const NodeOptions &options = {}, Caller caller = Caller());
    /* A node that the test opens itself. */
    Node &add_closed_node();

    /* Opens `sender` and `receiver` and connects them by `ep`; fills `source`; clears `target`. */
    void open_pair(const NodeOptions &options = {}, Caller caller = Caller());
    void open_pair(const NodeOptions &sending, const NodeOptions &receiving,
                   Caller caller = Caller());
    void close_nodes();

    /* An object that outlives the nodes. */
    template <typename T, typename... Args> T &make(Args &&...args)
    {
        auto *made = new T(std::forward<Args>(args)...);
        owned_.emplace_back(made, [](void *object) { delete static_cast<T *>(object); });
        return *made;
    }
    Stream &add_stream(Endpoint &endpoint);

    /* Moves `length` bytes by `op` between `source` and `target`, whichever way it goes. */
    Transfer transfer(Op op, size_t length, Completion *completion = nullptr) const;
    /* The same with a length that every operation accepts. */
    Transfer transfer(Op op) const;
    void await_messages(size_t count, Caller caller = Caller()) const;

    /* Proves that a connection works, in both directions. */
    void expect_working(Endpoint &endpoint, size_t operations = 200);

    static constexpr size_t buffer_length = 256 << 10;
    Node *sender = nullptr;
    Node *receiver = nullptr;
    Endpoint *ep = nullptr;
    Span source; /* on the sender */
    Span target; /* on the receiver */
    Random random{test_seed()};

private:
    std::list<Node> nodes_;
    std::vector<std::unique_ptr<void, void (*)(void *)>> owned_;
    unsigned streams_ = 0;
    uint64_t objects_before_;
    size_t files_before_;
};

/* For what needs faults or counters. */
class SimulatorFixture : public Fixture
{
protected:
    void SetUp() override;
};

#endif
