/* SPDX-License-Identifier: BSD-3-Clause */
/* Failures that a peer or the user's own arguments cause, on any adapter. */
#include "common/fixture.h"
#include "common/peer_process.h"
#include "common/pending.h"

#include <sys/mman.h>

namespace
{

class Failure : public Fixture
{
protected:
    void SetUp() override { logs::capture(); }

    void lose_peer()
    {
        ep->lose_peer();
        progress_until_quiet();
    }

    /* Returns the status that the handler was given, having seen that it is called only once. */
    static ucs_status_t await_failure(const Endpoint &endpoint, Caller caller = Caller())
    {
        progress_until([&] { return !endpoint.errors.empty(); }, caller);
        progress_until_quiet();
        EXPECT_EQ(1U, endpoint.errors.size());
        return endpoint.errors[0];
    }

    /* rcx says what happened in one message, which holds all these words. */
    static void expect_one_message(logs::Words words)
    {
        words.push_back(devices()[0].name);
        EXPECT_EQ(1U, on_rcx() ? logs::count(words) : 1) << testing::PrintToString(words);
    }

    static std::string hex(uint64_t value)
    {
        char text[20];
        snprintf(text, sizeof(text), "%lx", value);
        return text;
    }

    /* UCX 1.13 has no status of its own for a remote access error. */
    static bool is_refusal(ucs_status_t status)
    {
        return status == UCS_ERR_CONNECTION_RESET || (!on_rcx() && !ucx_at_least(14));
    }
};

TEST_F(Failure, LostPeerFailsEachKindOfOperation)
{
    open_pair(quick_timeouts());
    for (Op op : all_ops()) {
        SCOPED_TRACE(testing::PrintToString(op));
        ep = &connect(*sender, *receiver);
        lose_peer();
        Completion &completion = make<Completion>();
        post(*ep, transfer(op, 100, takes_completion(op) ? &completion : nullptr));
        EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, await_failure(*ep));
        EXPECT_EQ(takes_completion(op) ? UCS_ERR_ENDPOINT_TIMEOUT : UCS_OK, completion.status);
        EXPECT_EQ(takes_completion(op) ? 1U : 0U, completion.calls);
    }
    EXPECT_TRUE(target.is_clear());
}

TEST_F(Failure, EveryOutstandingOperationCompletesOnceWithAnError)
{
    open_pair(quick_timeouts() + Settings{{"TIMEOUT", "30ms"}, {"TX_QUEUE_LEN", "256"}});
    lose_peer();
    std::vector<Completion *> completions;
    uint64_t &fetched = make<uint64_t>(77);
    for (int i = 0; i < 20; i++) {
        for (Op op : {Op::am_zcopy, Op::put_zcopy, Op::get_bcopy, Op::get_zcopy})
            post(*ep, transfer(op, 100, completions.emplace_back(&make<Completion>())));
        post(*ep, transfer(Op::put_bcopy));
        post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, true, 1, 0, target, &fetched,
                         completions.emplace_back(&make<Completion>())});
        ASSERT_EQ(UCS_INPROGRESS,
                  uct_ep_flush(*ep, 0, completions.emplace_back(&make<Completion>())));
    }
    const std::string before = source.bytes();
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, await_failure(*ep));
    for (const Completion *completion : completions) {
        ASSERT_TRUE(completion->called_once());
        ASSERT_NE(UCS_OK, completion->status);
    }
    EXPECT_EQ(77U, fetched);
    EXPECT_EQ("", difference(source.bytes(), before));
}

TEST_F(Failure, WhatSucceededBeforeItIsNotCalledAFailure)
{
    open_pair();
    Completion &good = make<Completion>(), &bad = make<Completion>();
    Transfer outside = transfer(Op::put_zcopy, 100, &bad);
    outside.remote = target.sub(buffer_length, 100);
    post(*ep, transfer(Op::get_bcopy, 100, &good));
    sim::settle();
    post(*ep, outside);
    sim::settle();
    await_failure(*ep);
    EXPECT_EQ(UCS_OK, good.status);
    EXPECT_TRUE(source.first(100).is_clear());
    EXPECT_NE(UCS_OK, bad.status);
}

ONLY_IF(on_rcx(), "stock does not say");
TEST_F(Failure, MessageSaysWhetherTheLinkEverWorked)
{
    open_pair(quick_timeouts());
    for (bool worked : {false, true}) {
        ep = &connect(*sender, *receiver);
        const std::string peer = hex(ep->peer->qp_number());
        if (worked)
            expect_working(*ep);
        lose_peer();
        logs::clear();
        post(*ep, transfer(Op::put_short));
        await_failure(*ep);
        expect_one_message({peer, "write", "TIMEOUT", "RETRY_COUNT"});
        EXPECT_EQ(worked ? 0U : 1U, logs::count({"ever"}));
    }
}

ONLY_IF(on_rcx(), "stock logs after the callbacks");
TEST_F(Failure, HandledLossIsLoggedAtTheChosenLevelBeforeAnyCallback)
{
    logs::capture(UCS_LOG_LEVEL_WARN);
    for (auto [level, shown] : {std::pair{"diag", 0U}, {"info", 0U}, {"warn", 1U}}) {
        open_pair(quick_timeouts() + Settings{{"FAILURE", level}});
        logs::clear();
        lose_peer();
        Completion &completion = make<Completion>();
        size_t lines_before = 0;
        completion.then = [&] { lines_before = logs::count({"rcx:"}, UCS_LOG_LEVEL_WARN); };
        post(*ep, transfer(Op::put_zcopy, 100, &completion));
        await_failure(*ep);
        EXPECT_EQ(shown, lines_before) << level;
        EXPECT_EQ(shown, logs::count({"rcx:"}, UCS_LOG_LEVEL_WARN)) << level;
    }
}

TEST_F(Failure, OthersCarryOnAndEveryResourceComesBack)
{
    open_pair(quick_timeouts() + Settings{{"TX_CQ_LEN", "256"},
                                          {"TX_CQ_MODERATION", "8"},
                                          {"TX_MAX_BUFS", "256"},
                                          {"TX_BUFS_GROW", "64"},
                                          {"TX_NUM_GET_BYTES", "32k"}});
    Endpoint &survivor = connect(*sender, *receiver);
    const size_t room = fill(survivor, transfer(Op::get_bcopy, 200));
    ASSERT_EQ(UCS_OK, flush(survivor));
    for (Op op : all_ops()) {
        ep = &connect(*sender, *receiver);
        lose_peer();
        fill(*ep, transfer(op, 200, takes_completion(op) ? &make<Completion>(INT_MAX) : nullptr));
        await_failure(*ep);
        if (random.one_in(2))
            ep->destroy();
    }
    progress_until_quiet();
    survivor.await_handshake();
    EXPECT_EQ(room, fill(survivor, transfer(Op::get_bcopy, 200)));
    /* Stock never gives back the bytes of a get that has no completion. */
    if (on_rcx())
        expect_working(survivor, 1000);
}

/* The order in which UCP takes a failed endpoint down. */
TEST_F(Failure, ThenPurgeCancelAndDestroy)
{
    open_pair(quick_timeouts());
    lose_peer();
    fill(*ep, transfer(Op::am_bcopy));
    Pending &queued = make<Pending>([this] { return try_post(*ep, transfer(Op::am_short)); });
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(*ep, &queued, 0));
    sender->on_error = [](Endpoint &failed) {
        uct_ep_pending_purge(failed, Pending::count_purge, nullptr);
    };
    await_failure(*ep);
    EXPECT_EQ(1U, queued.purges);
    EXPECT_FALSE(queued.done) << "a send on a failed endpoint was taken for a success";
    flush(*ep, UCT_FLUSH_FLAG_CANCEL);
    ep->destroy();
    progress_until([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
}

ONLY_IF(on_rcx(), "stock goes on using the endpoint after the handler");
TEST_F(Failure, HandlerMayDestroyTheEndpoint)
{
    open_pair(quick_timeouts());
    lose_peer();
    sender->on_error = [](Endpoint &failed) { failed.destroy(); };
    Completion &completion = make<Completion>(50);
    for (int i = 0; i < 50; i++)
        post(*ep, transfer(Op::put_zcopy, 100, &completion));
    await_failure(*ep);
    EXPECT_TRUE(completion.called_once());
    expect_working(connect(*sender, *receiver));
}

ONLY_IF(on_rcx(),
        "stock, if built with assertions, asserts that nothing is posted after a failure");
TEST_F(Failure, LaterOperationsNeverSucceedAndNeverHang)
{
    open_pair(quick_timeouts());
    lose_peer();
    post(*ep, transfer(Op::put_short));
    await_failure(*ep);
    for (Op op : {Op::am_zcopy, Op::put_zcopy, Op::get_bcopy, Op::get_zcopy}) {
        Completion &completion = make<Completion>();
        ucs_status_t status = retry([&] { return try_post(*ep, transfer(op, 100, &completion)); });
        EXPECT_TRUE(UCS_STATUS_IS_ERR(status == UCS_INPROGRESS ? completion.wait() : status));
    }
    flush(*ep);
    progress_until([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
    EXPECT_EQ(1U, ep->errors.size());
}

ONLY_IF(on_rcx(), "stock's flush waits for a grant for ever");
TEST_F(Failure, FlushWithoutCreditDoesNotWaitForALostPeer)
{
    open_pair(quick_timeouts() + Settings{{"FC_WND_SIZE", "8"}});
    receiver->polled = false;
    fill(*ep, transfer(Op::am_short));
    progress_until_quiet();
    ep->peer->destroy();
    flush(*ep);
    progress_until([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
}

TEST_F(Failure, WrongKeyRangeOrRightFailsThatEndpointAlone)
{
    open_pair();
    Endpoint &survivor = connect(*sender, *receiver);
    const Span small = receiver->allocate(4096);
    const Span stale = receiver->allocate(4096);
    receiver->deregister(stale);
    for (const Span &remote : {small.sub(4096 - 92, 100), small.sub(-8, 100), stale.first(100)}) {
        for (Op op : {Op::put_short, Op::put_bcopy, Op::put_zcopy, Op::get_bcopy, Op::get_zcopy}) {
            SCOPED_TRACE(testing::PrintToString(op));
            ep = &connect(*sender, *receiver);
            logs::clear();
            post(*ep, Transfer{op, source.first(100), remote});
            EXPECT_PRED1(is_refusal, await_failure(*ep));
            expect_one_message({is_get(op) ? "read" : "write", hex(remote.address()), "100",
                                hex(static_cast<uint32_t>(remote.rkey)),
                                hex(ep->peer->qp_number())});
        }
    }
    EXPECT_TRUE(small.is_clear());
    EXPECT_TRUE(stale.is_clear());
    expect_working(survivor);
}

TEST_F(Failure, AtomicOutsideItsRegistration)
{
    open_pair();
    const Span small = receiver->allocate(4096);
    Completion &completion = make<Completion>();
    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, true, 1, 0, small.sub(8192, 8), &make<uint64_t>(),
                     &completion});
    EXPECT_PRED1(is_refusal, completion.wait());
    await_failure(*ep);
    expect_one_message({"atomic"});
}

TEST_F(Failure, ZeroCopyBufferOutsideItsRegistration)
{
    open_pair();
    const Span small = sender->allocate(4096);
    for (Op op : {Op::am_zcopy, Op::put_zcopy, Op::get_zcopy}) {
        ep = &connect(*sender, *receiver);
        logs::clear();
        Completion &completion = make<Completion>();
        post(*ep, Transfer{op, small.sub(4000, 200), target, &completion});
        EXPECT_EQ(UCS_ERR_IO_ERROR, completion.wait());
        EXPECT_EQ(UCS_ERR_IO_ERROR, await_failure(*ep));
        expect_one_message({"local", hex(small.address() + 4000)});
    }
    EXPECT_TRUE(receiver->inbox.empty());
}

TEST_F(Failure, ReceiverThatNeverHasABuffer)
{
    open_pair({{{"FC_ENABLE", "n"}, {"RNR_RETRY_COUNT", "2"}}}, {{{"RX_QUEUE_LEN", "64"}}});
    receiver->polled = false;
    for (int i = 0; i < 140; i++)
        try_post(*ep, transfer(Op::am_short));
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, await_failure(*ep));
    expect_one_message({"RNR_RETRY_COUNT"});
}

ONLY_IF(on_rcx(), "a stock receiver aborts");
TEST_F(Failure, MessageLargerThanThePeersSegment)
{
    open_pair({}, {{{"SEG_SIZE", "1024"}, {"RX_QUEUE_LEN", "16"}}});
    for (int i = 0; i < 70; i++) {
        ep = &connect(*sender, *receiver);
        post(*ep, transfer(Op::am_bcopy, 4000));
        await_failure(*ep);
    }
    EXPECT_GE(logs::count({"SEG_SIZE"}), 1U);
    EXPECT_TRUE(receiver->inbox.empty());
    ep = &connect(*sender, *receiver);
    post(*ep, transfer(Op::am_bcopy, 1000));
    await_messages(1);
}

TEST_F(Failure, InvalidatedEndpointFailsItsNextOperation)
{
    open_pair();
    ASSERT_EQ(UCS_OK, v2::invalidate(*ep));
    Completion &completion = make<Completion>();
    ucs_status_t status = try_post(*ep, transfer(Op::put_zcopy, 100, &completion));
    EXPECT_TRUE(UCS_STATUS_IS_ERR(status == UCS_INPROGRESS ? completion.wait() : status));
    await_failure(*ep);
    EXPECT_TRUE(target.is_clear());
}

/* The transport must keep no key or translation beyond the operation. */
TEST_F(Failure, NoneComesOfRegisteringAnAddressAnew)
{
    open_pair();
    Span local = sender->allocate(4096), remote = receiver->allocate(4096);
    for (int round = 0; round < 10; round++) {
        for (auto [node, span] : {std::pair{sender, &local}, {receiver, &remote}}) {
            node->deregister(*span);
            ASSERT_EQ(span->data, mmap(span->data, span->length, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
            *span = node->register_memory(span->data, span->length).randomize();
        }
        post(*ep, Transfer{round % 2 == 0 ? Op::put_zcopy : Op::get_zcopy, local, remote});
        ASSERT_EQ(UCS_OK, flush(*ep));
        ASSERT_EQ("", difference(local, remote));
    }
}

TEST_F(Failure, OfARegistrationLeavesTheEndpointUsable)
{
    open_pair();
    void *hole = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uct_mem_h memh;
    EXPECT_NE(UCS_OK, uct_md_mem_reg(sender->md, hole, 4096, UCT_MD_MEM_ACCESS_ALL, &memh));
    munmap(hole, 4096);
    expect_working(*ep);
}

using Keepalive = Failure;

TEST_F(Keepalive, OfALivePeerNeverFillsTheRingOrFails)
{
    open_pair();
    receiver->polled = false;
    for (int i = 0; i < 5000; i++) {
        const ucs_status_t status = uct_ep_check(*ep, 0, nullptr);
        /* On XRC, what fills the ring may be for other peers, and says nothing of this one. */
        ASSERT_TRUE(status == UCS_OK || (on_xrc() && status == UCS_ERR_NO_RESOURCE));
        progress();
    }
    EXPECT_EQ(UCS_OK, flush(*ep));
    receiver->polled = true;
    expect_working(*ep);
    EXPECT_TRUE(receiver->inbox.empty());
}

TEST_F(Keepalive, FindsALostPeerForASideThatOnlyReceives)
{
    open_pair(quick_timeouts());
    lose_peer();
    ASSERT_EQ(UCS_OK, uct_ep_check(*ep, 0, nullptr));
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, await_failure(*ep));
}

TEST_F(Keepalive, FindsALostPeerWhileWaitingForCredit)
{
    open_pair(quick_timeouts() + Settings{{"FC_WND_SIZE", "8"}});
    receiver->polled = false;
    fill(*ep, transfer(Op::am_short));
    progress_until_quiet();
    lose_peer();
    ASSERT_EQ(UCS_OK, uct_ep_check(*ep, 0, nullptr));
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, await_failure(*ep));
}

TEST_F(Keepalive, WaitsForACqThatOthersHaveFilled)
{
    open_pair(quick_timeouts() + Settings{{"TX_CQ_LEN", "64"}, {"TX_CQ_MODERATION", "4"}});
    lose_peer();
    fill(connect(*sender, *receiver), transfer(Op::put_zcopy));
    ASSERT_EQ(UCS_OK, uct_ep_check(*ep, 0, nullptr));
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, await_failure(*ep));
}

ONLY_IF(on_rcx() || ucx_at_least(22), "older stock takes no completion");
TEST_F(Keepalive, WithACompletionTellsTheOutcome)
{
    open_pair(quick_timeouts());
    Completion &alive = make<Completion>(), &lost = make<Completion>();
    ASSERT_EQ(UCS_INPROGRESS, uct_ep_check(*ep, 0, &alive));
    EXPECT_EQ(UCS_OK, alive.wait());
    lose_peer();
    ASSERT_EQ(UCS_INPROGRESS, uct_ep_check(*ep, 0, &lost));
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, lost.wait());
}

class OtherProcess : public Failure
{
protected:
    PeerProcess &start_peer()
    {
        if (sender == nullptr) {
            sender = &add_node({{{"TIMEOUT", "250ms"}, {"RETRY_COUNT", "3"}}});
            source = sender->allocate(buffer_length).randomize();
        }
        auto &peer = make<PeerProcess>(*sender);
        require_ok(peer.connect());
        return peer;
    }

    void expect_round_trips(PeerProcess &peer)
    {
        const Span back = sender->allocate(buffer_length);
        post(peer.endpoint, Transfer{Op::put_zcopy, source.randomize(), peer.window});
        post(peer.endpoint, Transfer{Op::get_zcopy, back, peer.window});
        ASSERT_EQ(UCS_OK, flush(peer.endpoint));
        EXPECT_EQ("", difference(back, source));

        constexpr size_t count = 1200;
        for (size_t i = 0; i < count; i++)
            post(peer.endpoint, Transfer{Op::am_bcopy, source.sub(i, i)});
        progress_until([&] { return sender->inbox.size() == count; });
        for (size_t i = 0; i < count; i++)
            ASSERT_EQ("", difference(sender->inbox[i].bytes, source.sub(i, i).bytes()));
        sender->inbox.clear();
    }
};

/* The two processes have different atomic offsets. */
TEST_F(OtherProcess, TakesEveryKindOfTraffic)
{
    PeerProcess &peer = start_peer();
    uint64_t &fetched = make<uint64_t>();
    Completion &completion = make<Completion>();
    post(peer.endpoint, Transfer{Op::put_short, source.first(8), peer.window});
    post(peer.endpoint,
         Atomic{UCT_ATOMIC_OP_ADD, 8, true, 1, 0, peer.window, &fetched, &completion});
    EXPECT_EQ(UCS_OK, completion.wait());
    EXPECT_EQ(source.as<uint64_t>(), fetched);
    expect_round_trips(peer);
}

TEST_F(OtherProcess, KilledMidTransferFailsItsEndpointAlone)
{
    PeerProcess &victim = start_peer(), &survivor = start_peer();
    Completion &completion = make<Completion>(101);
    const Span lent = sender->allocate(buffer_length); /* the round trips rewrite `source` */
    for (int i = 0; i < 100; i++)
        post(victim.endpoint, Transfer{Op::put_zcopy, lent, victim.window, &completion});
    victim.kill();
    post(victim.endpoint, Transfer{Op::put_zcopy, lent, victim.window, &completion});
    expect_round_trips(survivor);
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, await_failure(victim.endpoint));
    EXPECT_TRUE(completion.called_once());
    EXPECT_NE(UCS_OK, completion.status);
    expect_round_trips(survivor);
}

TEST_F(OtherProcess, StoppedForAMomentLosesNothing)
{
    PeerProcess &peer = start_peer();
    peer.stop();
    for (int i = 0; i < 100; i++)
        post(peer.endpoint, transfer(Op::am_short));
    progress();
    peer.resume();
    progress_until([&] { return sender->inbox.size() == 100; });
    EXPECT_TRUE(peer.endpoint.errors.empty());
}

TEST_F(OtherProcess, StoppedForGoodDoesNotHoldUpTeardown)
{
    PeerProcess &peer = start_peer();
    peer.stop();
    Completion &completion = make<Completion>(0);
    completion.count =
        static_cast<int>(fill(peer.endpoint, transfer(Op::am_zcopy, 100, &completion)));
    sender->close();
    EXPECT_TRUE(completion.called_once());
}

} // namespace
