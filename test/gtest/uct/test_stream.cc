/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded streams of mixed operations, under each setting that changes the data path. */
#include "common/fixture.h"

namespace
{

using LongStream = Fixture;

/* The send ring counts WQEBBs and the receive ring messages, both in 16 bits. */
TEST_F(LongStream, WrapsEachIndexSeveralTimes)
{
    constexpr size_t laps = 3;
    open_pair();
    Stream &stream = add_stream(*ep);
    stream.ops.insert(stream.ops.end(), 8, Op::am_short);
    while (stream.messages <= laps * (UINT16_MAX + 1))
        stream.run(20000);
    EXPECT_TRUE(ep->errors.empty());
}

/* Largest WQEs behind a growing run of smallest ones meet the ring's end at every WQEBB. */
TEST_F(LongStream, EveryShapeOfWqeWrapsAtEveryWqebb)
{
    open_pair({{{"TX_QUEUE_LEN", "16"}, {"TX_CQ_MODERATION", "4"}, {"DM_COUNT", "0"}}});
    Stream &stream = add_stream(*ep);
    for (Op op : all_ops()) {
        stream.ops = {op, op, op, Op::put_short};
        stream.run(1500);
    }
    EXPECT_TRUE(ep->errors.empty());
}

CASES_ONLY_IF("Streams.*/bf_post*", profile().blueflame, "the adapter has no BlueFlame");

class Streams : public Fixture, public testing::WithParamInterface<Variant>
{
};

TEST_P(Streams, BothWaysOnSeveralEndpoints)
{
    open_pair(GetParam().settings);
    Endpoint &second = connect(*sender, *receiver);
    run_together({&add_stream(*ep), &add_stream(*ep->peer), &add_stream(second)}, 2500);
    EXPECT_TRUE(receiver->inbox.empty());
}

const Variant variants[] = {
    {"defaults", {}},
    {"bf_post", {{"MMIO_MODE", "bf_post"}}},
    {"bf_post_mt", {{"MMIO_MODE", "bf_post_mt"}}},
    {"db", {{"MMIO_MODE", "db"}}},
    {"small_cqes", {{"RX_INLINE", "32"}, {"TX_INLINE_RESP", "32"}}},
    {"no_scatter_to_cqe", {{"RX_INLINE", "0"}, {"TX_INLINE_RESP", "0"}}},
    {"large_receive_cqes", {{"RX_INLINE", "64"}, {"TX_INLINE_RESP", "0"}}},
    {"large_send_cqes", {{"RX_INLINE", "0"}, {"TX_INLINE_RESP", "64"}}},
    {"no_device_memory", {{"DM_COUNT", "0"}}},
    {"few_bbs", {{"TX_MAX_BB", "16"}, {"TX_CQ_MODERATION", "2"}}},
    {"short_send_queue", {{"TX_QUEUE_LEN", "16"}, {"TX_CQ_MODERATION", "4"}}},
    {"long_send_queue", {{"TX_QUEUE_LEN", "2048"}}},
    {"short_send_cq", {{"TX_CQ_LEN", "256"}, {"TX_CQ_MODERATION", "8"}}},
    {"short_receive_queue", {{"RX_QUEUE_LEN", "64"}}},
    {"no_moderation", {{"TX_CQ_MODERATION", "0"}}},
    {"one_at_a_time", {{"TX_MAX_POLL", "1"}, {"RX_MAX_POLL", "1"}, {"RX_MAX_BATCH", "1"}}},
    {"poll_always", {{"TX_POLL_ALWAYS", "y"}}},
    {"small_window", {{"FC_WND_SIZE", "8"}}},
    {"no_flow_control", {{"FC_ENABLE", "n"}}},
    {"few_send_buffers", {{"TX_MAX_BUFS", "256"}, {"TX_BUFS_GROW", "64"}}},

    {"one_read_at_a_time", {{"MAX_RD_ATOMIC", "1"}}},
    {"small_segments", {{"SEG_SIZE", "512"}}},
    {"large_segments", {{"SEG_SIZE", "16k"}, {"RX_QUEUE_LEN", "512"}}},
    {"small_mtu", {{"PATH_MTU", "512"}}},
    {"global_addresses", {{"IS_GLOBAL", "y"}}},
    {"weak_fences", {{"FENCE", "weak"}}},
};
INSTANTIATE_TEST_SUITE_P(, Streams, testing::ValuesIn(variants), testing::PrintToStringParamName());

CASES_ONLY_IF("RcxStreams.*", on_rcx(),
              "stock lacks this setting in some versions, or can stall for good under it");

class RcxStreams : public Fixture, public testing::WithParamInterface<Variant>
{
};

TEST_P(RcxStreams, BothWaysOnSeveralEndpoints)
{
    open_pair(GetParam().settings);
    Endpoint &second = connect(*sender, *receiver);
    run_together({&add_stream(*ep), &add_stream(*ep->peer), &add_stream(second)}, 1000);
    EXPECT_TRUE(receiver->inbox.empty());
}

const Variant rcx_variants[] = {
    {"db_lock", {{"MMIO_MODE", "db_lock"}}},
    {"portable", {{"SIMD", "portable"}}},

    {"few_get_bytes", {{"TX_NUM_GET_BYTES", "4k"}}},
    {"ring_shorter_than_moderation", {{"TX_QUEUE_LEN", "16"}}},
    {"bbs_fewer_than_moderation", {{"TX_MAX_BB", "8"}}},
    {"cq_shorter_than_moderation", {{"TX_CQ_LEN", "32"}}},
    {"buffers_fewer_than_moderation", {{"TX_MAX_BUFS", "8"}, {"TX_BUFS_GROW", "8"}}},
    {"queue_shorter_than_batch", {{"RX_QUEUE_LEN", "8"}}},
    {"moderation_longer_than_ring", {{"TX_CQ_MODERATION", "10000"}}},
};
INSTANTIATE_TEST_SUITE_P(, RcxStreams, testing::ValuesIn(rcx_variants),
                         testing::PrintToStringParamName());

class Doorbells : public SimulatorFixture
{
protected:
    /* One at a time, or the adapter could miss a write that the next one overlays. */
    uint64_t blueflame_writes_in(const char *mode)
    {
        open_pair({{{"MMIO_MODE", mode}}});
        const sim::Delta doorbells("doorbells"), blueflame("blueflame_writes");
        for (size_t i = 0; i < posts; i++) {
            post(*ep, transfer(Op::am_short));
            await_messages(i + 1);
        }
        EXPECT_EQ(posts, doorbells());
        return blueflame();
    }

    static constexpr size_t posts = 20;
};

ONLY_IF(profile().blueflame, "the adapter has no BlueFlame");
TEST_F(Doorbells, BlueFlameModesWriteTheWqe)
{
    for (const char *mode : {"auto", "bf_post", "bf_post_mt"})
        EXPECT_EQ(posts, blueflame_writes_in(mode)) << mode;
}

TEST_F(Doorbells, PlainModeOnlyRings)
{
    EXPECT_EQ(0U, blueflame_writes_in("db"));
}

using FlowControl = Fixture;

/* The grant for one request may come back just as the other is due. */
TEST_F(FlowControl, ThresholdsCloseTogetherNeverStall)
{
    open_pair({{{"FC_WND_SIZE", "32"}, {"FC_SOFT_THRESH", "0.8"}, {"FC_HARD_THRESH", "0.7"}}});
    for (size_t sent = 1; sent <= 1200; sent++) {
        post(*ep, transfer(Op::am_short));
        if (random.one_in(2))
            progress_until_quiet();
    }
    await_messages(1200);
    EXPECT_EQ(1200U, receiver->inbox.size());
}

using SendRing = Fixture;

TEST_F(SendRing, HoldsAtLeast240SmallRequestsByDefault)
{
    open_pair();
    EXPECT_GE(fill(*ep, transfer(Op::put_short, 8)), 240U);
}

TEST_F(SendRing, GrowsWithTheQueueLength)
{
    open_pair({{{"TX_QUEUE_LEN", "1024"}}});
    EXPECT_GE(fill(*ep, transfer(Op::put_short, 8)), 1000U);
}

TEST_F(SendRing, IsLimitedByMaxBb)
{
    open_pair({{{"TX_MAX_BB", "20"}, {"TX_CQ_MODERATION", "4"}}});
    const size_t posted = fill(*ep, transfer(Op::put_short, 8));
    EXPECT_LE(posted, 20U);
    EXPECT_GE(posted, 12U);
    EXPECT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(posted, fill(*ep, transfer(Op::put_short, 8)));
}

TEST_F(SendRing, WhenFullRefusesEveryOperationWithoutEffect)
{
    open_pair();
    Transfer filler = transfer(Op::put_short, 8);
    filler.remote = receiver->allocate(8);
    fill(*ep, filler);
    Completion &completion = make<Completion>();
    for (Op op : all_ops()) {
        Transfer refused = transfer(op);
        refused.completion = &completion;
        EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, refused)) << testing::PrintToString(op);
    }
    EXPECT_EQ(UCS_ERR_NO_RESOURCE,
              uct_ep_atomic64_post(*ep, UCT_ATOMIC_OP_ADD, 1, target.address(), target.rkey));
    EXPECT_EQ(UCS_OK, flush(*ep));
    progress_until_quiet();
    EXPECT_EQ(1, completion.count);
    EXPECT_TRUE(target.is_clear());
    EXPECT_TRUE(receiver->inbox.empty());
}

ONLY_IF(sim::present(), "only the simulator counts CQEs");
TEST_F(SendRing, SignalsOnlySomeRequests)
{
    open_pair({{{"TX_CQ_MODERATION", "64"}}});
    const sim::Delta cqes("cqes");
    for (int i = 0; i < 640; i++)
        post(*ep, transfer(Op::put_short, 8));
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_LE(cqes(), 30U);
}

/* The endpoints together have more room in their rings than the shared CQ has for completions. */
TEST_F(SendRing, ManyEndpointsDoNotOverrunTheirCq)
{
    open_pair({{{"TX_CQ_LEN", "256"}}});
    size_t posted = 0;
    Completion &completion = make<Completion>(INT_MAX);
    for (int i = 0; i < 8; i++)
        posted += fill(connect(*sender, *receiver), transfer(Op::put_zcopy, 8, &completion));
    completion.count = static_cast<int>(posted);
    sim::settle();
    EXPECT_EQ(UCS_OK, completion.wait());
    expect_working(*ep);
}

TEST_F(SendRing, GetsInFlightAreLimitedInBytes)
{
    open_pair({{{"TX_NUM_GET_BYTES", "16k"}}});
    for (Op op : {Op::get_bcopy, Op::get_zcopy}) {
        const size_t posted = fill(*ep, transfer(op, 4096, &make<Completion>(INT_MAX)));
        EXPECT_GE(posted, 4U);
        EXPECT_LE(posted, 5U);
        EXPECT_EQ(UCS_OK, flush(*ep));
    }
}

} // namespace
