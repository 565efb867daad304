/* SPDX-License-Identifier: BSD-3-Clause */
/* Completions, and each kind of flush. */
#include "common/fixture.h"
#include "common/pending.h"

namespace
{

class Flush : public Fixture
{
protected:
    ucs_status_t flush_iface()
    {
        ucs_status_t status;
        progress_until([&] {
            status = uct_iface_flush(sender->iface, 0, nullptr);
            return status != UCS_INPROGRESS && status != UCS_ERR_NO_RESOURCE;
        });
        return status;
    }

    /* The peer takes nothing more, so that whatever follows stays in flight. */
    void open_blocked_pair(const Settings &settings = {})
    {
        open_pair(Settings{{"FC_ENABLE", "n"}, {"TX_QUEUE_LEN", "256"}} + settings,
                  {{{"FC_ENABLE", "n"}, {"RX_QUEUE_LEN", "64"}}});
        receiver->polled = false;
        for (int i = 0; i < 140; i++)
            post(*ep, transfer(Op::am_short));
    }
};

TEST_F(Flush, OfWhatIsIdleIsDoneAtOnce)
{
    open_pair();
    Completion &completion = make<Completion>();
    for (int round = 0; round < 2; round++) {
        EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, 0, &completion));
        EXPECT_EQ(UCS_OK, uct_iface_flush(sender->iface, 0, nullptr));
        post(*ep, transfer(Op::put_short));
        ASSERT_EQ(UCS_OK, flush(*ep));
    }
    EXPECT_EQ(1, completion.count);
}

TEST_F(Flush, OfAnUnconnectedEndpointIsDoneAtOnce)
{
    EXPECT_EQ(UCS_OK, uct_ep_flush(add_node().add_endpoint(), 0, nullptr));
}

TEST_F(Flush, CoversEachOperation)
{
    open_pair();
    for (Op op : all_ops()) {
        SCOPED_TRACE(testing::PrintToString(op));
        const Transfer one = transfer(op, 200);
        one.remote.randomize();
        Completion &flushed = make<Completion>();
        {
            sim::Pause pause;
            post(*ep, one);
            ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, 0, &flushed));
            progress();
            EXPECT_FALSE(sim::present() && flushed.calls != 0) << "the adapter has not run yet";
        }
        flushed.then = [&] { EXPECT_EQ("", is_am(op) ? "" : difference(one.local, one.remote)); };
        EXPECT_EQ(UCS_OK, flushed.wait());
        EXPECT_TRUE(flushed.called_once());
    }
}

TEST_F(Flush, MayBePolledWithoutACompletion)
{
    open_pair();
    for (int i = 0; i < 5; i++)
        post(*ep, transfer(Op::put_short));
    progress_until([&] { return uct_ep_flush(*ep, 0, nullptr) == UCS_OK; });
    EXPECT_EQ("", difference(target.first(16), source.first(16)));
}

TEST_F(Flush, PolledOftenPostsOnlyOnce)
{
    open_blocked_pair();
    for (int i = 0; i < 5000; i++)
        ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, 0, nullptr));
    EXPECT_EQ(UCS_OK, try_post(*ep, transfer(Op::put_short)));
    receiver->polled = true;
    EXPECT_EQ(UCS_OK, flush(*ep));
}

/* Without the fence, an adapter may complete the NOP before the response to the get. */
ONLY_IF(sim::present(), "only the simulator counts fenced requests");
TEST_F(Flush, AfterAnUnsignalledRequestPostsAFencedNop)
{
    open_pair();
    const sim::Delta nops("wqes_nop"), fenced("wqes_fenced");
    post(*ep, transfer(Op::get_bcopy));
    post(*ep, transfer(Op::put_short));
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(1U, nops());
    EXPECT_EQ(1U, fenced());
}

TEST_F(Flush, CompletesInOrderWithOperations)
{
    open_pair();
    std::vector<int> order;
    for (int i = 0; i < 120; i++) {
        Completion &completion = make<Completion>();
        completion.then = [&order, i] { order.push_back(i); };
        if (i % 4 == 0)
            post(*ep, transfer(random.one_in(2) ? Op::put_zcopy : Op::get_bcopy, 100, &completion));
        if (i % 4 == 1)
            post(*ep, transfer(Op::put_short));
        if (i % 4 != 0) {
            ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, 0, &completion));
        }
    }
    progress_until([&] { return order.size() == 120; });
    EXPECT_TRUE(std::is_sorted(order.begin(), order.end()));
}

TEST_F(Flush, ManyMayWaitAtOnce)
{
    constexpr int flushes = 10000;
    open_pair();
    Completion &completion = make<Completion>(flushes);
    post(*ep, transfer(Op::put_short));
    for (int i = 0; i < flushes; i++)
        ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, 0, &completion));
    EXPECT_EQ(UCS_OK, completion.wait());
}

TEST_F(Flush, DoesNotWaitForWhatIsPostedAfterIt)
{
    open_pair({{{"FC_ENABLE", "n"}}}, {{{"FC_ENABLE", "n"}, {"RX_QUEUE_LEN", "64"}}});
    receiver->polled = false;
    Completion &flushed = make<Completion>();
    post(*ep, transfer(Op::put_short));
    ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, 0, &flushed));
    for (int i = 0; i < 140; i++)
        post(*ep, transfer(Op::am_short));
    EXPECT_EQ(UCS_OK, flushed.wait());
    receiver->polled = true;
    await_messages(140);
}

TEST_F(Flush, OfTheInterfaceCoversEveryEndpoint)
{
    open_pair();
    sender->add_endpoint();
    for (size_t i = 0; i < 8; i++) {
        post(connect(*sender, *receiver),
             Transfer{Op::put_short, source.sub(i * 20, 20), target.sub(i * 20, 20)});
    }
    EXPECT_EQ(UCS_INPROGRESS, uct_iface_flush(sender->iface, 0, nullptr));
    EXPECT_EQ(UCS_OK, flush_iface());
    EXPECT_EQ("", difference(target.first(160), source.first(160)));
}

TEST_F(Flush, OfTheInterfaceWaitsForAFullRing)
{
    open_pair();
    fill(*ep, transfer(Op::put_short));
    EXPECT_NE(UCS_OK, uct_iface_flush(sender->iface, 0, nullptr));
    EXPECT_EQ(UCS_OK, flush_iface());
    EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, 0, nullptr));
}

TEST_F(Flush, OfTheInterfaceHonoursOrRefusesACompletion)
{
    open_pair();
    logs::capture();
    Completion &completion = make<Completion>();
    post(*ep, transfer(Op::put_short));
    ucs_status_t status = uct_iface_flush(sender->iface, 0, &completion);
    if (status == UCS_INPROGRESS)
        EXPECT_EQ(UCS_OK, completion.wait());
    else
        EXPECT_EQ(UCS_ERR_UNSUPPORTED, status);
}

TEST_F(Flush, CancelFailsWhatIsInFlightAndCallsNoErrorHandler)
{
    open_blocked_pair();
    logs::capture();
    std::vector<Completion *> completions;
    for (Op op : {Op::am_zcopy, Op::put_zcopy, Op::get_bcopy, Op::get_zcopy}) {
        completions.push_back(&make<Completion>());
        post(*ep, transfer(op, 100, completions.back()));
    }
    EXPECT_EQ(UCS_ERR_CANCELED, flush(*ep, UCT_FLUSH_FLAG_CANCEL));
    for (const Completion *completion : completions) {
        EXPECT_TRUE(completion->called_once());
        EXPECT_EQ(UCS_ERR_CANCELED, completion->status);
    }
    EXPECT_EQ(UCS_OK, flush(*ep, UCT_FLUSH_FLAG_CANCEL));
    progress_until_quiet();
    EXPECT_TRUE(ep->errors.empty());
    EXPECT_TRUE(target.is_clear());
    EXPECT_EQ(0U, logs::count({}, UCS_LOG_LEVEL_WARN));
}

TEST_F(Flush, CancelIgnoresFlowControl)
{
    open_pair({{{"FC_WND_SIZE", "8"}}});
    receiver->polled = false;
    fill(*ep, transfer(Op::am_short));
    ucs_status_t status = flush(*ep, UCT_FLUSH_FLAG_CANCEL);
    EXPECT_TRUE(status == UCS_OK || status == UCS_ERR_CANCELED) << ucs_status_string(status);
}

ONLY_IF(on_rcx(), "stock cannot cancel an interface");
TEST_F(Flush, OfTheInterfaceStillSeesPendingRequestsAfterAnIdleCancel)
{
    open_pair({{{"FC_WND_SIZE", "8"}}});
    receiver->polled = false;
    fill(*ep, transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, flush(*ep));
    Pending &waiting = make<Pending>([] { return UCS_ERR_NO_RESOURCE; });
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(*ep, &waiting, 0));
    EXPECT_EQ(UCS_OK, uct_iface_flush(sender->iface, UCT_FLUSH_FLAG_CANCEL, nullptr));
    EXPECT_EQ(UCS_INPROGRESS, uct_iface_flush(sender->iface, 0, nullptr));
    uct_ep_pending_purge(*ep, Pending::count_purge, nullptr);
    EXPECT_EQ(UCS_OK, flush_iface());
}

ONLY_IF(on_rcx(), "stock needs room in the ring to cancel");
TEST_F(Flush, CancelEndsAFullRingThatThePeerNeverDrains)
{
    open_blocked_pair();
    Completion &completion = make<Completion>(INT_MAX);
    progress_until_quiet();
    completion.count = static_cast<int>(fill(*ep, transfer(Op::put_zcopy, 8, &completion)));
    EXPECT_EQ(UCS_ERR_CANCELED, flush(*ep, UCT_FLUSH_FLAG_CANCEL));
    EXPECT_TRUE(completion.called_once());
}

TEST_F(Flush, CancelLeavesOtherEndpointsAlone)
{
    open_pair();
    Endpoint &other = connect(*sender, *receiver);
    post(*ep, transfer(Op::put_short));
    flush(*ep, UCT_FLUSH_FLAG_CANCEL);
    expect_working(other);
    EXPECT_EQ(UCS_OK, flush_iface());
}

ONLY_IF(profile().indirect_keys &&ucx_at_least(14), "a flush key needs DEVX and UCX 1.14");
TEST_F(Flush, RemoteReadsThroughTheFlushKeyOnlyAfterAWrite)
{
    open_pair();
    const Atomic add = {UCT_ATOMIC_OP_ADD, 8, false, 1, 0, target};
    for (Op op : {Op::put_short, Op::put_bcopy, Op::put_zcopy, Op::am_short}) {
        const sim::Delta reads("wqes_rdma_read");
        if (is_am(op))
            post(*ep, add);
        else
            post(*ep, transfer(op));
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_EQ(UCS_OK, flush(*ep, v2::flush_flag_remote));
        EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, v2::flush_flag_remote, nullptr));
        EXPECT_EQ(1U, sim::present() ? reads() : 1) << testing::PrintToString(op);
    }
    EXPECT_TRUE(ep->errors.empty());
}

ONLY_IF(on_rcx() && ucx_at_least(14),
        "stock reads through an invalid key; UCX 1.13 has no remote flush");
TEST_F(Flush, RemoteWithoutAKeyNeverBreaksTheEndpoint)
{
    NodeOptions keyless;
    keyless.md_settings = {{"MLX5_DEVX", "n"}};
    open_pair({}, keyless);
    logs::capture();
    post(*ep, transfer(Op::put_short));
    ucs_status_t status = flush(*ep, v2::flush_flag_remote);
    EXPECT_TRUE(status == UCS_OK || status == UCS_ERR_UNSUPPORTED) << ucs_status_string(status);
    expect_working(*ep);
}

using Completions = Fixture;

TEST_F(Completions, ComeWithoutAFlush)
{
    open_pair();
    for (Op op : {Op::am_zcopy, Op::put_zcopy, Op::get_bcopy, Op::get_zcopy}) {
        Completion &completion = make<Completion>();
        ASSERT_EQ(UCS_INPROGRESS, try_post(*ep, transfer(op, 100, &completion)));
        EXPECT_EQ(0U, completion.calls);
        EXPECT_EQ(UCS_OK, completion.wait());
    }
}

TEST_F(Completions, OneMayCountSeveralOperations)
{
    open_pair();
    Completion &completion = make<Completion>(1000);
    for (int i = 0; i < 1000; i++) {
        ASSERT_EQ(0U, completion.calls);
        post(*ep, transfer(i % 2 == 0 ? Op::put_zcopy : Op::get_bcopy, 100, &completion));
    }
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_TRUE(completion.called_once());
}

TEST_F(Completions, CallbackMayPostWithTheSameCompletion)
{
    open_pair();
    Completion &completion = make<Completion>();
    completion.then = [&] {
        completion.count = 1;
        if (completion.calls < 600) {
            EXPECT_EQ(UCS_INPROGRESS, try_post(*ep, transfer(Op::get_bcopy, 40, &completion)));
        }
    };
    post(*ep, transfer(Op::put_zcopy, 40, &completion));
    progress_until([&] { return completion.calls == 600; });
    EXPECT_EQ(UCS_OK, completion.status);
}

} // namespace
