/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive ring, with completions out of order, kept buffers, and too few of them. */
#include "rings.h"

#include <set>

namespace
{

struct Shape {
    rcx_topology_t topology;
    uint32_t strides;
    size_t buffers;
    uint32_t first_period = 0;

    bool linked() const { return topology != RCX_SRQ_CYCLIC; }
};

void PrintTo(const Shape &shape, std::ostream *out)
{
    *out << std::vector{"list_", "cyclic_", "emulated_"}[shape.topology] << shape.strides
         << "_strides_" << shape.buffers << "_buffers";
    if (shape.first_period != 0)
        *out << "_from_" << shape.first_period;
}

/* Its buffers are mere addresses, which nothing dereferences. */
struct Pool : rcx_buffer_source_t {
    Pool() : rcx_buffer_source_t{take_one, give_one_back} {}

    static bool take_one(rcx_buffer_source_t *base, rcx_dma_t *buffer)
    {
        std::set<uint64_t> &spare = static_cast<Pool *>(base)->spare;
        if (spare.empty())
            return false;
        const uint64_t address = spare.extract(spare.begin()).value();
        *buffer = rcx_dma(address, key_of(address));
        return true;
    }

    static void give_one_back(rcx_buffer_source_t *base, uint8_t *buffer)
    {
        EXPECT_TRUE(
            static_cast<Pool *>(base)->spare.insert(reinterpret_cast<uintptr_t>(buffer)).second);
    }

    static uint32_t key_of(uint64_t address) { return address ^ 0x55; }

    std::set<uint64_t> spare;
};

class ReceiveRing : public testing::TestWithParam<Shape>
{
protected:
    static constexpr uint32_t count = 16, depth = 15, batch = 3, buffer_size = 4096;

    void SetUp() override
    {
        for (size_t i = 1; i <= shape.buffers; i++)
            pool.spare.insert(i * buffer_size);
        const rcx_srq_memory_t memory = {entries_, count, shape.strides, &dbrec_};
        const rcx_srq_policy_t policy = {shape.topology, depth, batch,
                                         buffer_size,    &pool, shape.first_period};
        ASSERT_TRUE(rcx_srq_init(&srq, &memory, &policy));
        rcx_srq_refill(&srq, 0);
    }

    void TearDown() override { rcx_srq_cleanup(&srq); }

    void restart()
    {
        TearDown();
        taken = next_ = dbrec_ = 0;
        SetUp();
    }

    uint16_t available() const { return big_endian_at(&dbrec_, 0, 4) - taken; }

    /* The adapter takes the next entry. Its buffers must be nobody else's. */
    void take_entry()
    {
        const uint8_t *entry = entries_ + next_ * (shape.strides == 1 ? 32 : shape.strides * 32);
        for (uint32_t stride = 0; stride < shape.strides; stride++) {
            const uint8_t *pointer = entry + 16 * (1 + stride);
            const uint64_t address = big_endian_at(pointer, 8, 8);
            ASSERT_NE(0U, address);
            ASSERT_EQ(buffer_size, big_endian_at(pointer, 0, 4));
            ASSERT_EQ(Pool::key_of(address), big_endian_at(pointer, 4, 4));
            ASSERT_TRUE(pool.spare.count(address) == 0 && in_use_.insert(address).second);
            /* A cyclic ring is named by a running count, a linked one by the entry. */
            arriving.push_back(
                {static_cast<uint16_t>(shape.linked() ? next_ : taken), stride, address});
        }
        next_ = shape.linked() ? big_endian_at(entry, 2, 2) : (next_ + 1) % count;
        ASSERT_LT(next_, count);
        taken++;
    }

    void complete(size_t index, bool keep)
    {
        const auto [counter, stride, address] = arriving[index];
        arriving.erase(arriving.begin() + index);
        ASSERT_EQ(address, reinterpret_cast<uintptr_t>(rcx_srq_buffer(&srq, counter, stride)));
        if (keep) {
            kept.push_back(address);
            rcx_srq_replace_buffer(&srq, counter, stride);
        } else {
            in_use_.erase(address);
        }
        rcx_srq_release_strides(&srq, counter, 1);
        for (const Arrival &other : arriving) {
            if (other.counter == counter) {
                ASSERT_EQ(address,
                          reinterpret_cast<uintptr_t>(rcx_srq_buffer(&srq, counter, stride)))
                    << "the entry changed while the adapter had strides of it left";
            }
        }
    }

    bool repost()
    {
        return !rcx_srq_wants_repost(&srq) || rcx_srq_repost_in_place(&srq) ||
               rcx_srq_refill(&srq, 0);
    }

    void release_kept()
    {
        in_use_.erase(kept.back());
        pool.spare.insert(kept.back());
        kept.pop_back();
    }

    void drain()
    {
        while (!arriving.empty())
            complete(0, false);
        while (!kept.empty())
            release_kept();
        rcx_srq_refill(&srq, 0);
    }

    struct Arrival {
        uint16_t counter;
        uint32_t stride;
        uint64_t address;
    };

    const Shape shape = GetParam();
    rcx_srq_t srq = {};
    Pool pool;
    std::vector<Arrival> arriving;
    std::vector<uint64_t> kept;
    uint32_t taken = 0;
    Random random{1};

private:
    alignas(64) uint8_t entries_[count * 512] = {};
    __be32 dbrec_ = 0;
    uint32_t next_ = 0;
    std::set<uint64_t> in_use_;
};

TEST_P(ReceiveRing, NeverHandsOutABufferTwiceNorStalls)
{
    const uint32_t entries = shape.strides == 1 && shape.buffers > 100 ? 70000 : 2000;
    while (taken < entries && !HasFailure()) {
        ASSERT_LE(available(), depth);
        for (size_t more = random.below(std::min<size_t>(available(), 3) + 1); more != 0; more--)
            take_entry();
        for (size_t more = random.below(4 * shape.strides); more != 0 && !arriving.empty(); more--)
            complete(random.one_in(3) ? random.below(arriving.size()) : 0, random.one_in(10));
        while (!kept.empty() && !random.one_in(shape.strides + 1))
            release_kept();
        repost();
        if (random.one_in(100)) {
            drain();
            ASSERT_GE(available(), shape.buffers > 100 ? depth : 1);
        }
    }
}

/* Short of buffers, a ring posts whatever it can. */
using WellStockedReceiveRing = ReceiveRing;

TEST_P(WellStockedReceiveRing, RepostsOnlyOnceABatchHasComeBack)
{
    for (uint32_t i = 0; i < 20 * count; i++) {
        take_entry();
        while (!arriving.empty())
            complete(0, false);
        ASSERT_TRUE(repost());
        /* On the first lap some entries have no buffer yet. */
        if (i > count) {
            ASSERT_GT(available(), depth - batch);
        }
    }
    uint32_t reposts = 0;
    for (uint32_t i = 0; i < 10 * batch; i++) {
        take_entry();
        while (!arriving.empty())
            complete(0, false);
        const uint16_t before = available();
        repost();
        reposts += available() != before;
    }
    EXPECT_EQ(10U, reposts);
}

TEST_P(ReceiveRing, OnlyACyclicRingStopsBehindEntriesThatNeverComeBack)
{
    const size_t spare_entries = std::min<size_t>(shape.buffers / shape.strides, depth) - 1;
    const size_t stuck = std::min<size_t>(spare_entries, depth * 3 / 4);
    for (size_t i = 0; i < stuck; i++)
        take_entry();
    while (taken < 20 * count && available() != 0 && !HasFailure()) {
        take_entry();
        while (arriving.size() > stuck * shape.strides)
            complete(stuck * shape.strides, false);
        rcx_srq_refill(&srq, 0);
    }
    EXPECT_EQ(shape.linked() || stuck == 0, taken == 20 * count) << taken;
}

TEST_P(ReceiveRing, WithholdsEntriesWhoseCqesAreStillInUse)
{
    const uint32_t full = available();
    take_entry();
    while (!arriving.empty())
        complete(0, false);
    rcx_srq_refill(&srq, depth);
    EXPECT_EQ(full - 1, available());
    rcx_srq_refill(&srq, 0);
    EXPECT_EQ(full, available());
}

TEST_P(ReceiveRing, GoesOnWhenItsCountsPass32Bits)
{
    constexpr uint32_t skipped = -4 * count;
    taken += skipped;
    srq.returned += skipped;
    srq.stripped += skipped;
    rcx_srq_publish(&srq, srq.posted + skipped);
    while (taken != 4 * count) {
        ASSERT_NE(0U, available()) << taken;
        take_entry();
        drain();
    }
}

using ShallowReceiveRing = ReceiveRing;

TEST_P(ShallowReceiveRing, NeedsOneBufferForEachEntryOfItsPeriod)
{
    while (taken < 20 * count && !HasFailure()) {
        take_entry();
        complete(0, random.one_in(4));
        drain();
        ASSERT_EQ(shape.first_period - 1, available());
        ASSERT_LE(shape.buffers - pool.spare.size(), shape.first_period);
    }
}

/* Each round starts afresh, and grows at another point: in steps, or at once. */
TEST_P(ShallowReceiveRing, GrowsAtAnyMomentWithoutSharingABufferInUse)
{
    for (int round = 0; round < 500 && !HasFailure(); round++) {
        for (int step = 0; step < 40 || rcx_srq_is_shallow(&srq); step++) {
            ASSERT_LE(available(), depth);
            for (size_t more = random.below(std::min<size_t>(available(), 3) + 1); more--;)
                take_entry();
            for (size_t more = random.below(4); more != 0 && !arriving.empty(); more--)
                complete(random.one_in(6) ? random.below(arriving.size()) : 0, random.one_in(5));
            while (!kept.empty() && random.one_in(2))
                release_kept();
            if (rcx_srq_is_shallow(&srq) && random.one_in(20))
                rcx_srq_deepen_fully(&srq, &pool);
            else if (rcx_srq_is_shallow(&srq) && random.one_in(10))
                rcx_srq_deepen(&srq);
            repost();
        }
        drain();
        ASSERT_EQ(std::min<size_t>(depth, shape.buffers), available());
        restart();
    }
}

const Shape shallow_shapes[] = {{RCX_SRQ_CYCLIC, 1, 1000, 2},
                                {RCX_SRQ_CYCLIC_EMULATED, 1, 1000, 4},
                                {RCX_SRQ_CYCLIC, 1, 6, 4},
                                {RCX_SRQ_CYCLIC_EMULATED, 1, 9, 2}};
INSTANTIATE_TEST_SUITE_P(, ShallowReceiveRing, testing::ValuesIn(shallow_shapes),
                         testing::PrintToStringParamName());

const Shape shapes[] = {
    {RCX_SRQ_LIST, 1, 1000}, {RCX_SRQ_CYCLIC, 1, 1000},  {RCX_SRQ_CYCLIC_EMULATED, 1, 1000},
    {RCX_SRQ_LIST, 8, 1000}, {RCX_SRQ_CYCLIC, 16, 1000}, {RCX_SRQ_CYCLIC_EMULATED, 8, 1000},
    {RCX_SRQ_LIST, 1, 1},    {RCX_SRQ_CYCLIC, 1, 6},     {RCX_SRQ_CYCLIC_EMULATED, 1, 6},
    {RCX_SRQ_LIST, 8, 20},   {RCX_SRQ_CYCLIC, 8, 8},     {RCX_SRQ_CYCLIC_EMULATED, 8, 20}};
INSTANTIATE_TEST_SUITE_P(, ReceiveRing, testing::ValuesIn(shapes),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, WellStockedReceiveRing, testing::ValuesIn(shapes, shapes + 4),
                         testing::PrintToStringParamName());

} // namespace
