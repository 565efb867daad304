/* SPDX-License-Identifier: BSD-3-Clause */
/* Atomic operations in both widths, through the memory domain's keys. */
#include "common/fixture.h"

#include <set>

namespace
{

class Atomics : public Fixture
{
protected:
    /* Runs one atomic on a word among random neighbours, and checks word, neighbours and result. */
    void check(Atomic atomic, uint64_t before, size_t offset)
    {
        constexpr uint64_t canary = 0x5555555555555555;
        const Span region = target.first(4096).randomize();
        before &= atomic.mask();
        atomic.remote = region.sub(offset, atomic.width);
        memcpy(atomic.remote.data, &before, atomic.width);
        std::string expected = region.bytes();
        const uint64_t after = atomic.apply(before);
        memcpy(&expected[offset], &after, atomic.width);

        uint64_t &result = make<uint64_t>(canary);
        atomic.result = &result;
        atomic.completion = &make<Completion>();
        post(*ep, atomic);
        ASSERT_EQ(UCS_OK, atomic.fetches ? atomic.completion->wait() : flush(*ep));
        ASSERT_EQ("", difference(region.bytes(), expected))
            << std::hex << before << " with " << atomic.operand;
        ASSERT_EQ(atomic.fetches ? (canary & ~atomic.mask()) | before : canary, result);
    }

    void check_each_on_edge_values()
    {
        const std::vector<uint64_t> edges = {0,          1,          0xffffffff,
                                             0x80000000, UINT64_MAX, 0x0102030405060708};
        for (Atomic atomic : all_atomics()) {
            if (!supports(sender->attr, atomic))
                continue;
            SCOPED_TRACE(testing::PrintToString(atomic));
            for (uint64_t before : edges) {
                for (uint64_t operand : {random.pick(edges), uint64_t{1}, random.next()}) {
                    atomic.operand = operand;
                    const uint64_t one_bit = uint64_t{1} << random.below(atomic.width * 8);
                    atomic.compare = random.one_in(2) ? before : before ^ one_bit;
                    ASSERT_NO_FATAL_FAILURE(check(atomic, before, random.below(64) * atomic.width));
                }
            }
        }
    }

    /* Stock from 1.16 without DEVX publishes an offset by which its keys are not shifted. */
    bool misses_its_target() const
    {
        return !on_rcx() && ucx_at_least(16) && sender->attr.cap.atomic32.op_flags == 0;
    }
};

ONLY_IF(!profile().pci_atomics, "PCI atomics are those that the bus has");
TEST_F(Atomics, AllExistOrOnlyTheStandardOnes)
{
    const Node &node = add_node();
    for (const Atomic &atomic : all_atomics()) {
        const bool standard = atomic.width == 8 &&
                              (atomic.op == UCT_ATOMIC_OP_ADD || atomic.op == UCT_ATOMIC_OP_CSWAP);
        EXPECT_EQ(profile().masked_atomics || standard, supports(node.attr, atomic))
            << testing::PrintToString(atomic);
    }
    EXPECT_TRUE(node.has(UCT_IFACE_FLAG_ATOMIC_DEVICE));
}

TEST_F(Atomics, EachGivesTheRightValueWithEachSizeOfCqe)
{
    for (const char *scatter : {"0", "32", "64"}) {
        open_pair({{{"TX_INLINE_RESP", scatter}}});
        check_each_on_edge_values();
    }
}

TEST_F(Atomics, ReachTheirTargetThroughEachKindOfKey)
{
    for (const Settings &domain : {Settings{{"INDIRECT_ATOMIC", "n"}}, Settings{{"MLX5_DEVX", "n"}},
                                   Settings{{"PCI_RELAXED_ORDERING", "off"}}}) {
        SCOPED_TRACE(domain[0].name);
        NodeOptions options;
        options.md_settings = domain;
        open_pair(options);
        if (!misses_its_target())
            check_each_on_edge_values();
    }
}

TEST_F(Atomics, ReachBothEndsOfARegistration)
{
    open_pair();
    const Span words = receiver->allocate(3 * sizeof(uint64_t));
    for (size_t offset : {0, 16})
        post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, offset + 1, 0, words.sub(offset, 8)});
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(1U, words.as<uint64_t>());
    EXPECT_EQ(0U, words.sub(8, 8).as<uint64_t>());
    EXPECT_EQ(17U, words.sub(16, 8).as<uint64_t>());
}

TEST_F(Atomics, FromSeveralNodesNeverFetchTheSameValue)
{
    constexpr int each = 1000;
    open_pair();
    const std::vector<Endpoint *> endpoints = {ep, &connect(add_node(), *receiver),
                                               &connect(*receiver, *receiver)};
    auto &results = make<std::vector<uint64_t>>(each * endpoints.size());
    Completion &completion = make<Completion>(static_cast<int>(results.size()));
    for (size_t i = 0; i < results.size(); i++) {
        post(*endpoints[i % endpoints.size()],
             Atomic{UCT_ATOMIC_OP_ADD, 8, true, 1, 0, target, &results[i], &completion});
    }
    ASSERT_EQ(UCS_OK, completion.wait());
    EXPECT_EQ(results.size(), target.as<uint64_t>());
    EXPECT_EQ(results.size(), std::set<uint64_t>(results.begin(), results.end()).size());
}

/* The result is the caller's ordinary memory, and its own to use once the completion has run. */
TEST_F(Atomics, ResultIsInPlaceWhenTheCompletionRuns)
{
    open_pair();
    target.as<uint64_t>() = 41;
    uint64_t &result = make<uint64_t>();
    Completion &completion = make<Completion>();
    completion.then = [&] { EXPECT_EQ(41U, std::exchange(result, 7)); };
    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, true, 1, 0, target, &result, &completion});
    EXPECT_EQ(UCS_OK, completion.wait());
    expect_working(*ep);
    EXPECT_EQ(7U, result);
}

} // namespace
