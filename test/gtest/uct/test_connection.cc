/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses, reachability, connecting, and the life of an endpoint. */
#include "common/fixture.h"
#include "common/pending.h"

namespace
{

using Connection = Fixture;

TEST_F(Connection, AddressesHaveStocksLengths)
{
    const Node &node = add_node();
    EXPECT_EQ(std::string(1, '\0'), node.address().iface);
    EXPECT_TRUE(node.attr.ep_addr_len == 7 || node.attr.ep_addr_len == 10) << node.attr.ep_addr_len;
    EXPECT_GE(node.attr.device_addr_len, node.is_roce() ? 17U : 3U);
}

TEST_F(Connection, AddressesStayWithinTheirLengths)
{
    Node &node = add_node();
    Endpoint &endpoint = node.add_endpoint();
    const Span buffer = node.allocate(256);
    auto expect_within = [&](size_t length, ucs_status_t status) {
        EXPECT_EQ(UCS_OK, status);
        EXPECT_EQ(std::string(64, '\x77'), buffer.sub(length, 64).bytes());
        memset(buffer.data, 0x77, buffer.length);
    };
    memset(buffer.data, 0x77, buffer.length);
    expect_within(node.attr.device_addr_len,
                  uct_iface_get_device_address(node.iface, &buffer.as<uct_device_addr_t>()));
    expect_within(node.attr.iface_addr_len,
                  uct_iface_get_address(node.iface, &buffer.as<uct_iface_addr_t>()));
    expect_within(node.attr.ep_addr_len, uct_ep_get_address(endpoint, &buffer.as<uct_ep_addr_t>()));
}

TEST_F(Connection, PeerOnTheSamePortIsReachable)
{
    open_pair();
    EXPECT_TRUE(sender->reaches(receiver->address()));
    if (!ucx_at_least(15))
        return;
    Address peer = receiver->address();
    EXPECT_TRUE(v2::reachability(sender->iface, peer).reachable);
    EXPECT_TRUE(v2::reachability(sender->iface, peer, v2::Scope::device).reachable);
    if (!ucx_at_least(16))
        return; /* libuct itself insists on the interface's address */
    peer.iface.clear();
    EXPECT_TRUE(v2::reachability(sender->iface, peer).reachable);
}

ONLY_IF(ucx_at_least(15) && profile().infiniband,
        "scopes came with UCX 1.15, and RoCE has no LIDs");
TEST_F(Connection, AnotherLidIsReachableButNotThisDevice)
{
    const Node &node = add_node();
    Address other = node.address();
    other.device[1] ^= 0x40;
    EXPECT_TRUE(v2::reachability(node.iface, other).reachable);
    EXPECT_FALSE(v2::reachability(node.iface, other, v2::Scope::device).reachable);
}

TEST_F(Connection, UnreachablePeersAreKnownBeforehandWithTheReason)
{
    const Node &node = add_node();
    const Address own = node.address();
    std::vector<std::pair<const char *, Address>> peers = {{"tag offload", own},
                                                           {"other link layer", own}};
    peers[0].second.iface = "\x01";
    peers[1].second.device =
        node.is_roce() ? std::string("\x00\x01\x00", 3) : "\x48" + std::string(16, '\x01');
    if (own.device[0] == 0) {
        peers.emplace_back("other partition", own);
        peers.back().second.device = "\x04" + own.device.substr(1) + "\x23\x81";
        peers.emplace_back("other subnet", own);
        peers.back().second.device = "\x60" + own.device.substr(1) + std::string(8, '\x01') +
                                     std::string("\x20\x01\x00\x00\x00\x00\x00\x07", 8);
    }
    for (const auto &[why, peer] : peers) {
        EXPECT_FALSE(node.reaches(peer)) << why;
        if (!ucx_at_least(15))
            continue;
        const v2::Reachability answer = v2::reachability(node.iface, peer);
        EXPECT_FALSE(answer.reachable) << why;
        EXPECT_FALSE(on_rcx() && answer.why_not.empty()) << why;
    }
}

ONLY_IF(ucx_at_least(16), "uct_ep_is_connected came with UCX 1.16");
TEST_F(Connection, EndpointKnowsItsPeer)
{
    open_pair();
    Endpoint &other = connect(*sender, *receiver);
    EXPECT_TRUE(v2::is_connected(*ep, ep->peer->address()));
    EXPECT_TRUE(v2::is_connected(*ep, receiver->address()));
    EXPECT_FALSE(v2::is_connected(*ep, other.peer->address()));
    EXPECT_FALSE(v2::is_connected(sender->add_endpoint(), ep->peer->address()));

    Address elsewhere = ep->peer->address();
    elsewhere.device[sender->is_roce() ? 16 : 1] ^= 0x40;
    EXPECT_FALSE(v2::is_connected(*ep, elsewhere));
}

TEST_F(Connection, EstimatesArePlausibleForEveryOperation)
{
    const Node &node = add_node();
    const double bandwidth = node.attr.bandwidth.dedicated + node.attr.bandwidth.shared;
    EXPECT_GT(bandwidth, 1e8);
    EXPECT_LT(bandwidth, 1e12);
    EXPECT_GT(node.attr.overhead, 0);
    EXPECT_GT(node.attr.latency.c, 1e-7);
    EXPECT_LT(node.attr.latency.c, 1e-5);
    for (int operation = 0; operation < v2::operation_count; operation++) {
        SCOPED_TRACE(operation);
        const v2::Estimate estimate = v2::estimate(node.iface, operation);
        EXPECT_NEAR(bandwidth, estimate.bandwidth, bandwidth / 2);
        EXPECT_GT(estimate.latency.c, 1e-7);
        for (double overhead :
             {estimate.send_pre_overhead, estimate.send_post_overhead, estimate.receive_overhead}) {
            EXPECT_GE(overhead, 0);
            EXPECT_LT(overhead, 1e-6);
        }
    }
}

ONLY_IF(on_rcx(), "stock's estimates differ between versions");
TEST_F(Connection, OnlyOperationsThatWaitForACqeAreChargedForOne)
{
    enum {
        am_short = 0,
        put_zcopy = 5,
        rendezvous = 12,
        atomic_fetch = 14
    };
    const Node &node = add_node(Settings{{"SEND_OVERHEAD", "cqe:20ns"}});
    const auto after = [&](int kind) { return v2::estimate(node.iface, kind).send_post_overhead; };
    EXPECT_GT(after(put_zcopy), after(am_short));
    EXPECT_EQ(after(put_zcopy), after(atomic_fetch));
    EXPECT_EQ(after(am_short), after(rendezvous));
}

TEST_F(Connection, EndpointConnectedToItself)
{
    Endpoint &loop = add_node().add_endpoint();
    ASSERT_EQ(UCS_OK, v2::connect(loop, loop.address()));
    loop.peer = &loop;
    add_stream(loop).run(3000);
    EXPECT_TRUE(loop.errors.empty());
}

TEST_F(Connection, TwoEndpointsOfOneInterface)
{
    Node &node = add_node();
    expect_working(connect(node, node), 1500);
}

TEST_F(Connection, ByTheFirstApiWithoutLengths)
{
    Endpoint &near = add_node().add_endpoint(), &far = add_node().add_endpoint();
    near.peer = &far;
    far.peer = &near;
    for (Endpoint *endpoint : {&near, &far}) {
        const Address peer = endpoint->peer->address();
        ASSERT_EQ(UCS_OK,
                  uct_ep_connect_to_ep(
                      *endpoint, reinterpret_cast<const uct_device_addr_t *>(peer.device.data()),
                      reinterpret_cast<const uct_ep_addr_t *>(peer.ep.data())));
    }
    expect_working(near);
}

/* UCP's wire-up lets one side send before the other has connected. */
TEST_F(Connection, MessageWaitsForThePeerToConnect)
{
    open_pair({{{"TIMEOUT", "100ms"}}});
    Endpoint &near = sender->add_endpoint(), &far = receiver->add_endpoint();
    ASSERT_EQ(UCS_OK, v2::connect(near, far.address()));
    post(near, transfer(Op::am_short));
    progress();
    ASSERT_EQ(UCS_OK, v2::connect(far, near.address()));
    await_messages(1);
    EXPECT_EQ(UCS_OK, flush(near));
}

TEST_F(Connection, InterfacesThatShareAWorkerAndADomain)
{
    Node &first = add_node();
    NodeOptions shared;
    shared.worker_of = shared.md_of = &first;
    Node &second = add_node(shared), &third = add_node(shared);
    expect_working(connect(first, second), 1000);
    Endpoint &survivor = connect(first, third);
    second.close();
    expect_working(survivor, 1000);
}

TEST_F(Connection, EveryPath)
{
    open_pair({{{"NUM_PATHS", "4"}}});
    ASSERT_EQ(4U, sender->attr.dev_num_paths);
    for (unsigned path = 0; path < 4; path++)
        expect_working(connect(*sender, *receiver, path));
}

TEST_F(Connection, HundredsOfEndpoints)
{
    constexpr size_t count = 400;
    open_pair();
    std::vector<Endpoint *> endpoints(count);
    for (Endpoint *&endpoint : endpoints)
        endpoint = &connect(*sender, *receiver);
    /* Endpoints made in the place of others must not be taken for them. */
    for (size_t i = 0; i < count; i += 3) {
        endpoints[i]->peer->destroy();
        endpoints[i]->destroy();
        endpoints[i] = &connect(*sender, *receiver);
    }
    Completion &completion = make<Completion>(count);
    for (size_t i = 0; i < count; i++) {
        post(*endpoints[i], transfer(Op::am_short));
        post(*endpoints[i],
             Transfer{Op::put_zcopy, source.sub(i * 9, 9), target.sub(i * 9, 9), &completion});
    }
    EXPECT_EQ(UCS_OK, completion.wait());
    await_messages(count);
    EXPECT_EQ("", difference(target.first(count * 9), source.first(count * 9)));
}

class Destruction : public Fixture
{
protected:
    /* Fills the ring with operations that share one completion. */
    Completion &load(Endpoint &endpoint)
    {
        Completion &completion = make<Completion>(0);
        while (true) {
            ucs_status_t status =
                try_post(endpoint, transfer(random.pick(all_ops()), 200, &completion));
            if (status == UCS_ERR_NO_RESOURCE)
                return completion;
            completion.count += status == UCS_INPROGRESS;
        }
    }
};

TEST_F(Destruction, InFlightCompletesEachOperationOnceAndLosesNoResource)
{
    open_pair({{{"TX_CQ_LEN", "512"},
                {"TX_MAX_BUFS", "512"},
                {"TX_BUFS_GROW", "128"},
                {"RX_QUEUE_LEN", "256"},
                {"TX_NUM_GET_BYTES", "64k"}}});
    logs::capture();
    const size_t room = fill(*ep, transfer(Op::get_bcopy, 200));
    ASSERT_EQ(UCS_OK, flush(*ep));
    for (int round = 0; round < 24; round++) {
        Endpoint &doomed = connect(*sender, *receiver);
        std::optional<sim::Pause> pause;
        if (round % 3 == 0)
            pause.emplace();
        Completion &completion = load(doomed);
        pause.reset();
        /* Now its CQEs are written, but not yet polled. */
        if (round % 3 == 1)
            sim::settle();
        doomed.abandon();
        doomed.peer->abandon();
        progress_until_quiet();
        ASSERT_TRUE(completion.called_once()) << completion.count << " are left";
    }
    progress_until([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
    EXPECT_EQ(room, fill(*ep, transfer(Op::get_bcopy, 200)));
    /* Stock never gives back the bytes of a get that has no completion. */
    if (on_rcx())
        expect_working(*ep, 2000);
}

/* UCP frees a request as soon as uct_ep_destroy returns. */
TEST_F(Destruction, LeavesNoReferenceToACompletionOrABuffer)
{
    open_pair();
    logs::capture();
    Endpoint &doomed = connect(*sender, *receiver);
    target.randomize();
    Completion &completion = load(doomed);
    doomed.abandon();
    EXPECT_TRUE(completion.called_once());
    source.clear();
    progress_until_quiet();
    EXPECT_TRUE(completion.called_once());
    EXPECT_TRUE(source.is_clear()) << "a get landed after its endpoint was destroyed";
}

TEST_F(Destruction, DoesNotDisturbTheCompletionsOfOthers)
{
    open_pair();
    logs::capture();
    Endpoint &doomed = connect(*sender, *receiver);
    Completion &kept = make<Completion>(100);
    for (int i = 0; i < 100; i++) {
        post(doomed, transfer(Op::put_zcopy, 100, &make<Completion>()));
        post(*ep, transfer(Op::am_zcopy, 100, &kept));
    }
    sim::settle();
    doomed.abandon();
    EXPECT_EQ(UCS_OK, kept.wait());
    await_messages(100);
}

TEST_F(Destruction, FromAMessageHandlerWithMoreMessagesWaiting)
{
    open_pair({{{"FC_WND_SIZE", "16"}}});
    logs::capture();
    Endpoint &other = connect(*sender, *receiver);
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        ep->peer->destroy();
        return UCS_OK;
    };
    fill(*ep, transfer(Op::am_short));
    sim::settle();
    progress_until([&] { return ep->peer->handle == nullptr; });
    expect_working(other);
}

ONLY_IF(on_rcx(), "stock goes on using the endpoint after the callback");
TEST_F(Destruction, FromACompletionWithMoreOfThemWaiting)
{
    open_pair();
    logs::capture();
    Completion &first = make<Completion>();
    first.then = [&] {
        ep->destroy();
        progress_until_quiet();
    };
    post(*ep, transfer(Op::put_zcopy, 100, &first));
    Completion &rest = load(*ep);
    sim::settle();
    EXPECT_EQ(UCS_OK, first.wait());
    progress_until_quiet();
    EXPECT_TRUE(rest.called_once());
    expect_working(connect(*sender, *receiver));
}

TEST_F(Destruction, OfAnInterfaceWithEverythingInFlight)
{
    open_pair();
    logs::capture();
    Node &survivor = add_node();
    Endpoint &other = connect(survivor, *receiver);
    Completion &completion = load(*ep);
    sender->close();
    EXPECT_TRUE(completion.called_once());
    expect_working(other);
}

CASES_ONLY_IF("Retirement.*", on_rcx(), "stock frees a QP at other times");
CASES_ONLY_IF("Retirement.*", sim::present(), "only the simulator counts QPs");

class Retirement : public Fixture
{
protected:
    void SetUp() override
    {
        open_pair();
        qps_ = sim::counter("live_qps");
    }

    bool qp_is_gone() const { return sim::counter("live_qps") < qps_; }

private:
    uint64_t qps_ = 0;
};

/* A request that has succeeded unsignalled brings no CQE, not even when its QP is halted. */
TEST_F(Retirement, EndsThoughTheLastRequestWasUnsignalled)
{
    post(*ep, transfer(Op::put_short));
    progress_until_quiet();
    ep->destroy();
    progress_until([&] { return qp_is_gone(); });
}

/* A new endpoint with the same QP number would take their grants and failures for its own. */
TEST_F(Retirement, LastsUntilTheEndpointsMessagesAreRead)
{
    constexpr size_t count = 100;
    size_t read_in_time = 0;
    receiver->polled = false;
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        read_in_time += !qp_is_gone();
        return UCS_OK;
    };
    for (size_t i = 0; i < count; i++)
        post(*ep, transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, flush(*ep));
    ep->peer->destroy();
    sim::settle();
    receiver->polled = true;
    progress_until([&] { return qp_is_gone(); });
    EXPECT_EQ(count, read_in_time);
}

/* Its last call is a retry, which no CQE has caused, so no poll is under way. */
TEST_F(Retirement, LastsUntilThePendingRequestThatDestroyedItReturns)
{
    fill(*ep, transfer(Op::put_short));
    bool ring_is_idle = false;
    Pending &request = make<Pending>([&] {
        if (!ring_is_idle)
            return UCS_ERR_NO_RESOURCE;
        ep->destroy();
        progress_until_quiet();
        EXPECT_FALSE(qp_is_gone());
        return UCS_OK;
    });
    require_ok(uct_ep_pending_add(*ep, &request, 0));
    progress_until_quiet();
    ring_is_idle = true;
    progress_until([&] { return qp_is_gone(); });
    EXPECT_TRUE(request.done);
}

} // namespace
