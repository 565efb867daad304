/* SPDX-License-Identifier: BSD-3-Clause */
/* How DC makes, lends and recovers its initiators, and what an endpoint keeps in between. */
#include "common/extensions.h"
#include "common/rerun.h"
#include "uct/fan_out.h"

namespace
{

CASES_ONLY_IF("Lending.*:DcFailure.*", on_dc() && on_rcx() && sim::present(),
              "it counts rcx's initiators in the simulator");

class Lending : public FanOut
{
protected:
    Settings initiators(unsigned count) { return {{"NUM_DCI", std::to_string(count)}}; }
};

TEST_F(Lending, EndpointsThatTakeTurnsShareOneInitiator)
{
    open_pair();
    const sim::Delta qps("live_qps"), wqes("wqes_dc");
    for (Endpoint *endpoint : endpoints_to_receiver(300)) {
        post(*endpoint, transfer(Op::put_short));
        ASSERT_EQ(UCS_OK, flush(*endpoint));
    }
    EXPECT_EQ(0U, qps());
    EXPECT_EQ(300U, wqes()) << "a short lease needs no WQE to end it";
}

TEST_F(Lending, MakesInitiatorsAsTheyAreNeededUpToTheLimit)
{
    open_pair(initiators(5));
    const std::vector<Endpoint *> endpoints = endpoints_to_receiver(6);
    const sim::Delta qps("live_qps");
    for (size_t i = 0; i < 5; i++) {
        ASSERT_EQ(UCS_OK, try_post(*endpoints[i], transfer(Op::put_short)));
        EXPECT_EQ(i, qps());
    }
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*endpoints[5], transfer(Op::put_short)));
    post(*endpoints[5], transfer(Op::put_short));
    EXPECT_EQ(4U, qps());
}

TEST_F(Lending, TakesBackAnInitiatorWhoseLastRequestWasUnsignalled)
{
    open_pair(initiators(1));
    for (int i = 0; i < 75; i++)
        post(*ep, transfer(Op::put_short));
    progress_until_quiet();
    post(endpoint_to(*receiver), transfer(Op::am_short));
    await_messages(1);
}

TEST_F(Lending, ServesTheLineInTurnAQuotaAtATime)
{
    constexpr size_t count = 6, quota = 8, turns = 5;
    /* QUOTA is in WQEBBs, and RoCE's long address vector takes a message to two. */
    open_pair(initiators(1) +
              Settings{{"QUOTA", std::to_string(profile().infiniband ? quota : 2 * quota)}});
    const std::vector<Endpoint *> endpoints = endpoints_to_receiver(count);
    post(*ep, transfer(Op::put_short));
    for (Endpoint *endpoint : endpoints)
        send_numbered(*endpoint, quota * turns);
    await_numbered();
    for (size_t i = 0; i < order.size(); i++)
        ASSERT_EQ(i / quota % count, order[i]) << "message " << i;
}

TEST_F(Lending, WithoutAQuotaLetsEachFinish)
{
    open_pair(initiators(1) + Settings{{"TX_POLICY", "dcs"}, {"QUOTA", "2"}});
    const std::vector<Endpoint *> endpoints = endpoints_to_receiver(3);
    post(*ep, transfer(Op::put_short));
    for (Endpoint *endpoint : endpoints)
        send_numbered(*endpoint, 50);
    await_numbered();
    EXPECT_TRUE(std::is_sorted(order.begin(), order.end()));
}

TEST_F(Lending, EndpointThatNeverQueuesCannotKeepAnInitiatorFromOneThatWaits)
{
    open_pair(initiators(1));
    fill(*ep, transfer(Op::put_short));
    send_numbered(endpoint_to(*receiver));
    progress_until([&] {
        fill(*ep, transfer(Op::put_short));
        return order.size() == 1;
    });
}

TEST_F(Lending, CancelThatComesTooLateStillEndsPendingRequests)
{
    open_pair(initiators(1) + Settings{{"QUOTA", "2"}});
    post(*ep, transfer(Op::put_short));
    send_numbered(endpoint_to(*receiver));
    fill(*ep, transfer(Op::put_short));
    ucs_status_t answer = UCS_INPROGRESS;
    send_or_queue(*ep, [&] {
        answer = uct_ep_am_short(*ep, 2, 0, "", 0);
        return answer == UCS_ERR_NO_RESOURCE ? answer : UCS_OK;
    });
    sim::settle();
    ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, UCT_FLUSH_FLAG_CANCEL, nullptr));
    progress_until([&] { return answer != UCS_ERR_NO_RESOURCE; });
    EXPECT_EQ(UCS_ERR_CANCELED, answer);
    await_numbered();
}

TEST_F(Lending, ManyEndpointsLoseAndReorderNothing)
{
    open_pair(initiators(4) + Settings{{"FC_WND_SIZE", "4"}});
    const std::vector<Endpoint *> endpoints = endpoints_to_receiver(500);
    for (int i = 0; i < 6000; i++) {
        send_numbered(*random.pick(endpoints), random.between(1, 3));
        if (random.one_in(3))
            progress();
    }
    await_numbered();
}

TEST_F(Lending, PendingRequestThatPostsNothingHoldsUpNobody)
{
    open_pair(initiators(1));
    Endpoint &idler = endpoint_to(*receiver);
    post(*ep, transfer(Op::put_short));
    auto &nothing = make<Pending>([] { return UCS_OK; });
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(idler, &nothing, 0));
    send_numbered(endpoint_to(*receiver));
    await_numbered();
    EXPECT_TRUE(nothing.done);
}

TEST_F(Lending, OpenBatchKeepsItsInitiatorUntilItIsClosed)
{
    open_pair(initiators(1));
    const Extensions rcx(sender->iface);
    for (auto close : {rcx.batch_complete, rcx.batch_abort}) {
        ASSERT_EQ(UCS_OK, retry([&] { return rcx.batch_start(*ep); }));
        post(*ep, transfer(Op::put_short));
        Endpoint &other = endpoint_to(*receiver);
        EXPECT_EQ(UCS_ERR_NO_RESOURCE, rcx.batch_start(other));
        send_numbered(other);
        progress_until_quiet();
        EXPECT_EQ(sent - 1, order.size());
        ASSERT_EQ(UCS_OK, close(*ep));
        await_numbered();
    }
}

TEST_F(Lending, CreditsLastFromOneLeaseToTheNext)
{
    open_pair(initiators(1) + Settings{{"FC_WND_SIZE", "16"}});
    const Extensions rcx(sender->iface);
    Endpoint &other = endpoint_to(*receiver);
    receiver->polled = false;
    for (int i = 0; i < 16; i++) {
        if (i % 5 == 0) {
            ASSERT_EQ(UCS_OK, retry([&] { return rcx.batch_start(*ep); }));
            post(*ep, transfer(Op::am_short));
            ASSERT_EQ(UCS_OK, rcx.batch_abort(*ep));
        }
        post(*ep, transfer(Op::am_short));
        ASSERT_EQ(UCS_OK, flush(*ep));
        post(other, transfer(Op::put_short));
        ASSERT_EQ(UCS_OK, flush(other));
    }
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, transfer(Op::am_short)));
    receiver->polled = true;
    post(*ep, transfer(Op::am_short));
    await_messages(17);
}

TEST_F(Lending, WithoutFlowControlCreditsNeverRunOut)
{
    open_pair(initiators(1) + Settings{{"FC_ENABLE", "n"}});
    const sim::Delta requests("wqes_send_imm");
    Endpoint &other = endpoint_to(*receiver);
    for (int i = 0; i < 1000; i++) {
        send_numbered(i % 2 == 0 ? *ep : other, i % 100 == 0 ? 100 : 1);
        progress_until([&] { return order.size() == sent; });
    }
    EXPECT_EQ(0U, requests());
}

TEST_F(Lending, FenceLastsFromOneLeaseToTheNextAndIsUsedOnce)
{
    open_pair(initiators(1) + Settings{{"FENCE", "weak"}});
    Endpoint &other = endpoint_to(*receiver);
    auto fenced_by = [&](Endpoint &endpoint, Op op) {
        const sim::Delta fenced("wqes_fenced");
        post(endpoint, transfer(op));
        progress_until_quiet();
        return fenced();
    };
    for (bool had_it : {false, true}) {
        fenced_by(had_it ? *ep : other, Op::am_short);
        require_ok(uct_ep_fence(*ep, 0));
        EXPECT_EQ(0U, fenced_by(other, Op::put_short));
        EXPECT_EQ(0U, fenced_by(*ep, Op::am_short));
        EXPECT_EQ(0U, fenced_by(other, Op::put_short));
        EXPECT_EQ(1U, fenced_by(*ep, Op::put_short));
        EXPECT_EQ(0U, fenced_by(other, Op::put_short));
        EXPECT_EQ(0U, fenced_by(*ep, Op::put_short));
    }
    require_ok(uct_iface_fence(sender->iface, 0));
    for (uint64_t expected : {1, 0}) {
        EXPECT_EQ(expected, fenced_by(other, Op::put_short));
        EXPECT_EQ(expected, fenced_by(*ep, Op::put_short));
    }
}

ONLY_IF(ucx_at_least(14) && profile().devx, "it needs a flush key");
TEST_F(Lending, RemoteFlushKnowsOfAWriteInAnEarlierLease)
{
    open_pair(initiators(1));
    Endpoint &other = endpoint_to(*receiver);
    post(*ep, transfer(Op::put_short));
    for (auto [endpoint, expected] : {std::pair{&other, 0U}, {ep, 1U}, {ep, 0U}}) {
        post(other, transfer(Op::am_short));
        const sim::Delta reads("wqes_rdma_read");
        ASSERT_EQ(UCS_OK, flush(*endpoint, v2::flush_flag_remote));
        EXPECT_EQ(expected, reads());
    }
}

TEST_F(Lending, InterfaceFlushCoversAnInitiatorThatWasPassedOn)
{
    open_pair(initiators(1));
    for (Endpoint *endpoint : endpoints_to_receiver(3)) {
        {
            const sim::Pause pause;
            post(*endpoint, transfer(Op::put_short));
            EXPECT_EQ(UCS_INPROGRESS, uct_iface_flush(sender->iface, 0, nullptr));
        }
        progress_until([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
    }
}

TEST_F(Lending, WhatADestroyedEndpointHadSentStillArrives)
{
    open_pair(initiators(1));
    {
        const sim::Pause pause;
        post(*ep, transfer(Op::am_short));
        post(*ep, transfer(Op::am_bcopy));
        ep->destroy();
    }
    post(endpoint_to(*receiver), transfer(Op::am_short));
    await_messages(3);
}

TEST_F(Lending, GoesOnWithTheInitiatorsThatTheAdapterHasRoomFor)
{
    open_pair();
    logs::capture();
    sim::inject("max-qps=" + std::to_string(sim::counter("live_qps")));
    for (Endpoint *endpoint : endpoints_to_receiver(20))
        send_numbered(*endpoint, 10);
    await_numbered();
    EXPECT_EQ(1U, logs::count({"going on with", "initiators"}));
}

class DcFailure : public Lending
{
protected:
    void SetUp() override { logs::capture(); }

    static void await_failure(const Endpoint &endpoint, Caller caller = Caller())
    {
        progress_until([&] { return !endpoint.errors.empty(); }, caller);
    }
};

TEST_F(DcFailure, DeadPeerHoldsUpNobodyElse)
{
    open_pair(initiators(2) + Settings{{"TIMEOUT", "1000s"}});
    post(dead_endpoint(), transfer(Op::am_short));
    for (Endpoint *endpoint : endpoints_to_receiver(10))
        send_numbered(*endpoint, 100);
    progress_until([&] { return order.size() == sent; });
}

TEST_F(DcFailure, DeadPeersFailAloneAndTheirInitiatorIsReplaced)
{
    open_pair(initiators(1) + quick_timeouts());
    std::vector<Endpoint *> dead, alive = endpoints_to_receiver(4);
    for (int i = 0; i < 4; i++)
        dead.push_back(&dead_endpoint());
    const sim::Delta qps("live_qps");
    for (int i = 0; i < 4; i++) {
        send_numbered(*alive[i], 100);
        send_or_queue(*dead[i], [&, i] {
            const ucs_status_t status = try_post(*dead[i], transfer(Op::am_bcopy));
            return status == UCS_ERR_NO_RESOURCE ? status : UCS_OK;
        });
    }
    await_numbered();
    for (int i = 0; i < 4; i++) {
        await_failure(*dead[i]);
        EXPECT_EQ(std::vector{UCS_ERR_ENDPOINT_TIMEOUT}, dead[i]->errors);
        EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, try_post(*dead[i], transfer(Op::am_short)));
        EXPECT_TRUE(alive[i]->errors.empty());
    }
    expect_working(*ep);
    EXPECT_EQ(0U, qps());
}

TEST_F(DcFailure, CompletionsThatOutlastTheAdapterFindTheirInitiator)
{
    if (rerun_on())
        return;
    constexpr int count = 8, each = 25;
    open_pair(initiators(count));
    Completion &completion = make<Completion>(count * each);
    for (Endpoint *endpoint : endpoints_to_receiver(count)) {
        for (int i = 0; i < each; i++)
            post(*endpoint, transfer(Op::put_zcopy, 100, &completion));
    }
    sim::settle();
    sim::inject("fatal=" + devices()[0].md_name);
    usleep(50000);
    progress_until([&] { return completion.count == 0; });
    progress_until_quiet();
    EXPECT_EQ(1U, completion.calls);
}

TEST_F(DcFailure, MessageNamesThePeerAndSaysWhetherItEverAnswered)
{
    open_pair(initiators(1) + quick_timeouts());
    for (bool worked : {false, true}) {
        Node &peer = add_node();
        Endpoint &endpoint = connect(*sender, peer);
        char dct[20];
        snprintf(dct, sizeof(dct), "DCT 0x%x", endpoint.peer->qp_number());
        if (worked)
            post(endpoint, transfer(Op::am_short));
        post(*ep, transfer(Op::put_short));
        ASSERT_EQ(UCS_OK, flush(*ep));
        peer.close();
        logs::clear();
        post(endpoint, transfer(Op::put_short));
        await_failure(endpoint);
        EXPECT_EQ(1U, logs::count({dct, "write", "TIMEOUT", "RETRY_COUNT", "Likely cause"}));
        EXPECT_EQ(worked ? 0U : 1U, logs::count({"nothing was ever"}));
    }
}

TEST_F(DcFailure, EndpointThatWaitsForCreditsFindsOutThatItsPeerHasDied)
{
    open_pair(quick_timeouts() + Settings{{"FC_WND_SIZE", "8"}, {"FC_HARD_REQ_TIMEOUT", "1s"}});
    receiver->polled = false;
    fill(*ep, transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, flush(*ep));
    receiver->close();
    await_failure(*ep);
}

TEST_F(DcFailure, GrantToAPeerThatHasGoneTroublesNobody)
{
    open_pair(quick_timeouts() + Settings{{"FC_WND_SIZE", "8"}} + initiators(1));
    receiver->polled = false;
    const size_t count = fill(*ep, transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, flush(*ep));
    sender->close();
    receiver->polled = true;
    await_messages(count);
    EXPECT_EQ(UCS_OK, uct_iface_flush(receiver->iface, 0, nullptr));
    expect_working(connect(*receiver, add_node()));
    EXPECT_EQ(0U, logs::count({"failed"}));
}

TEST_F(DcFailure, EndpointForWhichNoInitiatorCanBeMadeFailsWithTheReason)
{
    open_pair(initiators(1) + quick_timeouts());
    Endpoint &dead = dead_endpoint();
    post(dead, transfer(Op::put_short));
    await_failure(dead);
    progress_until_quiet();
    sim::inject("max-qps=" + std::to_string(sim::counter("live_qps")));
    EXPECT_EQ(UCS_ERR_IO_ERROR, retry([&] { return try_post(*ep, transfer(Op::put_short)); }));
    EXPECT_EQ(std::vector{UCS_ERR_IO_ERROR}, ep->errors);
    EXPECT_EQ(1U, logs::count({"DCT", "failed", "at most"}));
    sim::heal();
    expect_working(connect(*sender, *receiver));
}

TEST_F(DcFailure, FailedInitiatorMakesRoomForItsSuccessor)
{
    open_pair(initiators(1) + quick_timeouts());
    Endpoint &dead = dead_endpoint();
    sim::inject("max-qps=" + std::to_string(sim::counter("live_qps")));
    post(dead, transfer(Op::am_short));
    send_numbered(*ep, 100);
    await_failure(dead);
    await_numbered();
    EXPECT_TRUE(ep->errors.empty());
    sim::heal();
}

TEST_F(DcFailure, DeathOfTheAdapterFailsBusyEndpointsAtOnceAndIdleOnesWhenTheyPost)
{
    if (rerun_on())
        return;
    open_pair(initiators(1));
    Endpoint &waiting = endpoint_to(*receiver), &idle = endpoint_to(*receiver);
    Completion &completion = make<Completion>();
    {
        const sim::Pause pause;
        post(*ep, transfer(Op::put_zcopy, 100, &completion));
        ASSERT_EQ(UCS_OK, uct_ep_pending_add(waiting, &make<Pending>([] { return UCS_OK; }), 0));
        sim::inject("dead=" + devices()[0].md_name);
    }
    await_failure(*ep);
    await_failure(waiting);
    EXPECT_EQ(UCS_ERR_IO_ERROR, completion.wait());
    EXPECT_EQ(UCS_ERR_IO_ERROR, retry([&] { return try_post(idle, transfer(Op::put_short)); }));
    EXPECT_EQ(3U, logs::count({"DCT", "the local device has died"}));
}

} // namespace
