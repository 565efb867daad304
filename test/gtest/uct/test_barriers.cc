/* SPDX-License-Identifier: BSD-3-Clause */
/* Every x86-64 fence of the library's data path, and its place among the stores. */
#include "common/extensions.h"
#include "common/tags.h"
#include "uct/trace/tracer.h"

namespace
{

struct MmioVariant {
    std::string mode, simd;
};

void PrintTo(const MmioVariant &variant, std::ostream *out)
{
    *out << variant.mode << "_" << variant.simd;
}

bool has_avx2()
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

class Barriers : public TagFixture, public testing::WithParamInterface<MmioVariant>
{
protected:
    static Settings settings()
    {
        return {{"MMIO_MODE", GetParam().mode},
                {"SIMD", GetParam().simd},
                {"RX_QUEUE_LEN", "512"},
                {"TX_BUFS_GROW", "16"}};
    }

    /* The rarer steps are compiled once, with the narrower vectors. */
    static constexpr size_t shared_width = 16;
    static size_t own_width() { return GetParam().simd == "avx2" ? 32 : 16; }

    static std::string whole_bbs(size_t bbs, size_t width = own_width())
    {
        return std::to_string(bbs * 64 / width) + "x" + std::to_string(width);
    }

    /* The lock is held until the write has left the core. */
    static std::string plain_doorbell()
    {
        return GetParam().mode == "db_lock" ? "locked doorbell:1x8 sfence unlock"
                                            : "doorbell:1x8 sfence";
    }

    static std::string doorbell_for(size_t bbs, size_t width)
    {
        if (GetParam().mode == "bf_post")
            return "doorbell:" + whole_bbs(bbs, width);
        if (GetParam().mode == "bf_post_mt")
            return "doorbell:" + whole_bbs(bbs, width) + " sfence";
        return plain_doorbell();
    }

    static std::string post_of(size_t bbs, size_t width = own_width())
    {
        return "wqe record sfence " + doorbell_for(bbs, width);
    }

    std::string trace(const std::vector<tracer::Watch> &watches, const std::function<void()> &call)
    {
        sim::settle();
        const sim::Pause pause;
        return tracer::trace(sender->iface, watches, call);
    }

    std::string trace(const send_ring_t &ring, const std::function<void()> &call)
    {
        return trace({{"wqe", ring.wqes}, {"record", ring.record}}, call);
    }

    std::string trace(const std::function<void()> &call) { return trace(send_ring_of(*ep), call); }

    ucs_status_t try_send(size_t length)
    {
        return uct_ep_am_short(*ep, 0, random.next(), source.data, length);
    }

    std::string trace_send(size_t length)
    {
        return trace([&] { require_ok(try_send(length)); });
    }

    /* The length of a message that takes so many WQEBBs. */
    static size_t filling(size_t bbs) { return bbs * 64 - 40; }
};

CASES_ONLY_IF("Barriers.*", on_rcx(), "it looks into rcx's rings");
CASES_ONLY_IF("Barriers.*", tracer::is_possible(),
              "stepping needs x86-64, without strict mode or ThreadSanitizer");
CASES_ONLY_IF("Barriers.*/*_avx2", has_avx2(), "the processor has no AVX2");
CASES_ONLY_IF("Barriers.*/bf_*", profile().blueflame, "the adapter has no BlueFlame");

TEST_P(Barriers, OfASlowPostAndOfFastOnes)
{
    open_pair(settings());
    for (size_t bbs = 1; bbs <= 4; bbs++) {
        ep = &connect(*sender, *receiver);
        ASSERT_FALSE(is_within_budget(*ep, bbs));
        EXPECT_EQ(post_of(bbs), trace_send(filling(bbs)));
        ASSERT_TRUE(is_within_budget(*ep, bbs));
        EXPECT_EQ(post_of(bbs), trace_send(filling(bbs)));
    }
    await_messages(8);
}

TEST_P(Barriers, OfAPostAcrossTheEndOfTheRing)
{
    open_pair(settings());
    while (send_ring_of(*ep).bbs_before_end > 2) {
        require_ok(retry([&] { return try_send(8); }));
        sim::settle();
        progress();
    }
    EXPECT_EQ(post_of(3), trace_send(filling(3)));
}

TEST_P(Barriers, OfEachOperationAndOfAFlush)
{
    open_pair(settings() + Settings{{"DM_COUNT", "0"}});
    for (Op op : all_ops()) {
        post(*ep, transfer(op)); /* so that its pool has grown */
        const Transfer again = transfer(op);
        ASSERT_TRUE(is_within_budget(*ep, 1));
        EXPECT_EQ(post_of(1), trace([&] { require_ok(std::min(try_post(*ep, again), UCS_OK)); }))
            << testing::PrintToString(op);
        require_ok(flush(*ep));
    }

    ep = &connect(*sender, *receiver);
    require_ok(try_send(8));
    ucs_status_t status = UCS_OK;
    EXPECT_EQ(post_of(1, shared_width), trace([&] { status = uct_ep_flush(*ep, 0, nullptr); }));
    EXPECT_EQ(UCS_INPROGRESS, status);
}

TEST_P(Barriers, OfABatchComeOnceAtItsEnd)
{
    open_pair(settings());
    const Extensions rcx(sender->iface);

    for (size_t requests : {3, 1}) {
        require_ok(rcx.batch_start(*ep));
        for (size_t i = 0; i < requests; i++)
            EXPECT_EQ("wqe", trace_send(filling(2)));
        EXPECT_EQ("record sfence " +
                      (requests == 1 ? doorbell_for(2, shared_width) : plain_doorbell()),
                  trace([&] { require_ok(rcx.batch_complete(*ep)); }));
    }
    await_messages(4);
}

ONLY_IF(profile().device_memory &&profile().blueflame, "the adapter has no device memory");
TEST_P(Barriers, FollowDeviceMemoryOnlyIfTheRingIsBusy)
{
    const std::string payload = "mmio:" + whole_bbs(8);

    open_pair(settings() + Settings{{"DM_COUNT", "2"}});
    require_ok(try_send(filling(8))); /* so that the pool of buffers has grown */
    require_ok(flush(*ep));
    EXPECT_EQ(payload + " " + post_of(1), trace_send(filling(8)));
    EXPECT_EQ(payload + " sfence " + post_of(1), trace_send(filling(8)));
    await_messages(3);
}

ONLY_IF(profile().tags, "the adapter matches no tags");
TEST_P(Barriers, OfRequestsToTheTagList)
{
    open_tag_pair(settings());
    auto &first = make<TagReceive>(1, UINT64_MAX, source.sub(0, 8));
    auto &second = make<TagReceive>(2, UINT64_MAX, source.sub(8, 8));
    const send_ring_t ring = tag_list_ring_of(sender->iface);

    require_ok(first.post(*sender)); /* which starts the receive queue */
    EXPECT_EQ(post_of(1), trace(ring, [&] { require_ok(second.post(*sender)); }));
    EXPECT_EQ(post_of(1), trace(ring, [&] {
                  require_ok(uct_iface_tag_recv_cancel(sender->iface, &second, 1));
              }));
    require_ok(uct_iface_tag_recv_cancel(sender->iface, &first, 1));
}

TEST_P(Barriers, SurroundTheArmingOfEachCq)
{
    open_pair(settings());
    progress_until_quiet();
    /* The locked instruction silences the event descriptor. */
    EXPECT_EQ("locked receives sfence mmio:1x8 sfence sends sfence mmio:1x8 sfence",
              trace({{"receives", receive_cq_record_of(sender->iface)},
                     {"sends", send_cq_record_of(sender->iface)}},
                    [&] {
                        require_ok(uct_iface_event_arm(sender->iface,
                                                       UCT_EVENT_RECV | UCT_EVENT_SEND_COMP));
                    }));
}

std::vector<MmioVariant> mmio_variants()
{
    std::vector<MmioVariant> variants;
    for (const char *mode : {"bf_post", "bf_post_mt", "db", "db_lock"}) {
        for (const char *simd : {"portable", "avx2"})
            variants.push_back({mode, simd});
    }
    return variants;
}

INSTANTIATE_TEST_SUITE_P(, Barriers, testing::ValuesIn(mmio_variants()),
                         testing::PrintToStringParamName());

} // namespace
