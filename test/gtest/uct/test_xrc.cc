/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC's handshake, and what the processes of a host have to do with each other's connection. */
#include "common/extensions.h"
#include "common/peer_process.h"
#include "common/rerun.h"
#include "common/variables.h"
#include "uct/fan_out.h"

#include <filesystem>
#include <infiniband/verbs.h>
#include <poll.h>
#include <set>

namespace
{

CASES_ONLY_IF("Handshake.*:SharedConnection.*", on_xrc(), "it is about XRC");
CASES_ONLY_IF("Handshake.*:SharedConnection.*", sim::present(), "it needs counters or faults");

constexpr size_t ud_qpn_offset = 2; /* in an interface's address */
const Settings usual_window = {{"FC_MIN_WND", "8"}};

/* A bare UD QP on the first port, which sends and receives any bytes. */
class RawDatagrams
{
public:
    RawDatagrams()
    {
        ibv_device **list = ibv_get_device_list(nullptr);
        ibv_context *context = ibv_open_device(list[0]);
        ibv_free_device_list(list);
        ibv_pd *pd = ibv_alloc_pd(context);
        ibv_qp_init_attr init = {nullptr,
                                 ibv_create_cq(context, 4, nullptr, nullptr, 0),
                                 ibv_create_cq(context, 4, nullptr, nullptr, 0),
                                 nullptr,
                                 {1, 1, 1, 1, 0},
                                 IBV_QPT_UD,
                                 1};
        qp_ = ibv_create_qp(pd, &init);
        region_ = ibv_reg_mr(pd, memory_, sizeof(memory_), IBV_ACCESS_LOCAL_WRITE);
        ibv_qp_attr attr = {};
        attr.qkey = qkey;
        attr.port_num = attr.ah_attr.port_num = 1;
        for (auto [state, mask] :
             {std::pair{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
              {IBV_QPS_RTR, 0},
              {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
            attr.qp_state = state;
            if (ibv_modify_qp(qp_, &attr, mask | IBV_QP_STATE) != 0)
                give_up("cannot bring a UD QP up");
        }
        ibv_port_attr port;
        ibv_query_port(context, 1, &port);
        attr.ah_attr.dlid = port.lid;
        route_ = ibv_create_ah(pd, &attr.ah_attr);
    }

    RawDatagrams(const RawDatagrams &) = delete;

    ~RawDatagrams()
    {
        const ibv_qp qp = *qp_;
        ibv_destroy_qp(qp_);
        ibv_destroy_ah(route_);
        ibv_dereg_mr(region_);
        ibv_destroy_cq(qp.send_cq);
        ibv_destroy_cq(qp.recv_cq);
        ibv_dealloc_pd(qp.pd);
        ibv_close_device(qp.context);
    }

    /* The address, with this QP for the handshake. */
    Address in_place_of(Address address) const
    {
        const uint32_t number = htole32(qp_->qp_num);
        memcpy(&address.iface[ud_qpn_offset], &number, 3);
        return address;
    }

    void send(const Node &to, const std::string &bytes)
    {
        uint32_t number = 0;
        memcpy(&number, &to.address().iface[ud_qpn_offset], 3);
        ibv_sge part = {reinterpret_cast<uintptr_t>(memory_),
                        static_cast<uint32_t>(bytes.copy(memory_, half)), region_->lkey};
        ibv_send_wr request = {}, *refused;
        request.sg_list = &part;
        request.num_sge = bytes.empty() ? 0 : 1;
        request.opcode = IBV_WR_SEND;
        request.wr.ud = {route_, le32toh(number), qkey};
        ibv_post_send(qp_, &request, &refused);
        await(qp_->send_cq);
    }

    /* A datagram that comes before this is lost. */
    void listen()
    {
        ibv_sge part = {reinterpret_cast<uintptr_t>(inbox()), half, region_->lkey};
        ibv_recv_wr request = {0, nullptr, &part, 1}, *refused;
        ibv_post_recv(qp_, &request, &refused);
    }

    std::string receive()
    {
        return {inbox() + sizeof(ibv_grh), await(qp_->recv_cq) - sizeof(ibv_grh)};
    }

private:
    static constexpr uint32_t qkey = 0x1c0de7c5, half = 4096;

    char *inbox() { return memory_ + half; }

    static size_t await(ibv_cq *cq)
    {
        ibv_wc result;
        progress_until([&] { return ibv_poll_cq(cq, 1, &result) == 1; });
        EXPECT_EQ(IBV_WC_SUCCESS, result.status);
        return result.byte_len;
    }

    ibv_qp *qp_;
    ibv_ah *route_;
    ibv_mr *region_;
    char memory_[2 * half];
};

class Xrc : public FanOut
{
protected:
    /* Unlike open_pair, it connects nothing. */
    void open(const Settings &settings = {})
    {
        options = NodeOptions(usual_window + settings);
        sender = &add_node(options);
        receiver = &add_node(options);
        source = sender->allocate(buffer_length).randomize();
        target = receiver->allocate(buffer_length);
    }

    /* What the sender would say to the receiver. */
    std::string overhear_a_call(RawDatagrams &stranger)
    {
        stranger.listen();
        Endpoint &endpoint = sender->add_endpoint();
        require_ok(v2::connect(endpoint, stranger.in_place_of(receiver->address())));
        EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(endpoint, transfer(Op::am_short)));
        std::string call = stranger.receive();
        endpoint.destroy();
        progress_until_quiet();
        return call;
    }

    NodeOptions options;
};

using Handshake = Xrc;
using SharedConnection = Xrc;

TEST_F(Handshake, IsMadeOnFirstUseAndLeavesOneConnectionForAHost)
{
    open();
    std::vector<Node *> nodes(6);
    std::vector<Endpoint *> endpoints;
    for (Node *&node : nodes)
        node = &add_node(options);
    const sim::Delta qps("live_qps"), requests("wqes");
    for (Node *node : nodes)
        endpoints.insert(endpoints.end(), {&endpoint_to(*node), &endpoint_to(*node)});
    progress_until_quiet();
    EXPECT_EQ(0U, qps());
    EXPECT_EQ(0U, requests());
    for (Endpoint *endpoint : endpoints)
        send_or_queue(*endpoint, [=] { return uct_ep_am_short(*endpoint, 0, 0, "", 0); });
    for (Node *node : nodes)
        progress_until([&] { return node->inbox.size() == 2; });
    EXPECT_EQ(2U, qps()) << "an initiator and a target";
    for (Endpoint *endpoint : endpoints)
        endpoint->destroy();
    progress_until([&] { return qps() == 0; });
}

TEST_F(Handshake, IsAnsweredByAPeerThatCallsNoProgress)
{
    open();
    receiver->polled = false;
    /* So many that its receive queue must grow for them. */
    for (Endpoint *endpoint : endpoints_to_receiver(100))
        send_numbered(*endpoint, 4);
    progress_until([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
    receiver->polled = true;
    await_numbered();
}

TEST_F(Handshake, GrowsTheReceiveQueueOnlyAsFarAsItsSendersNeed)
{
    open();
    const sim::Delta pinned("pinned_bytes");
    for (Endpoint *endpoint : endpoints_to_receiver(80))
        send_numbered(*endpoint);
    await_numbered();
    EXPECT_LT(pinned(), 40U << 20) << "a full queue pins 64 MiB";
}

TEST_F(Handshake, SurvivesLossWhileBothSidesStart)
{
    open({{"TIMEOUT", "5ms"}});
    sim::inject("loss=15%");
    for (Endpoint *endpoint : endpoints_to_receiver(20)) {
        Endpoint &back = receiver->add_endpoint();
        require_ok(v2::connect(back, sender->address()));
        send_or_queue(back, [&back] { return uct_ep_am_short(back, 0, 0, "", 0); });
        send_numbered(*endpoint, 30);
    }
    await_numbered();
    progress_until([&] { return sender->inbox.size() == 20; });
}

TEST_F(Handshake, WakesAProgramThatSleeps)
{
    open();
    sender->polled = false;
    send_numbered(endpoint_to(*receiver), 100);
    pollfd watched = {-1, POLLIN, 0};
    require_ok(uct_iface_event_fd_get(sender->iface, &watched.fd));
    while (order.size() < sent) {
        if (uct_worker_progress(sender->worker) == 0 &&
            uct_iface_event_arm(sender->iface, UCT_EVENT_SEND_COMP | UCT_EVENT_RECV) == UCS_OK)
            progress_until([&] { return order.size() == sent || poll(&watched, 1, 0) == 1; });
    }
    await_numbered();
}

ONLY_IF(profile().infiniband, "the bare QP sends by LID");
TEST_F(Handshake, RepeatedCallGetsTheSameAnswerAndOneTarget)
{
    open();
    RawDatagrams stranger;
    const std::string call = overhear_a_call(stranger);
    const sim::Delta qps("live_qps");
    std::set<std::string> answers;
    for (int i = 0; i < 5; i++) {
        stranger.listen();
        stranger.send(*receiver, call);
        answers.insert(stranger.receive());
    }
    EXPECT_EQ(1U, answers.size());
    EXPECT_EQ(1U, qps());
}

ONLY_IF(profile().infiniband, "the bare QP sends by LID");
TEST_F(Handshake, StrayAndMalformedDatagramsDoNoHarm)
{
    open();
    logs::capture();
    RawDatagrams stranger;
    const std::string call = overhear_a_call(stranger);
    Endpoint &endpoint = endpoint_to(*receiver);
    send_numbered(endpoint);
    await_numbered();
    const sim::Delta qps("live_qps");
    for (size_t length = 0; length < call.size(); length++)
        stranger.send(*receiver, call.substr(0, length));
    stranger.send(*receiver, call + std::string(4000, 'x'));
    stranger.send(*sender, call);
    EXPECT_EQ(0U, qps());
    for (int i = 0; i < 400; i++) {
        std::string bytes = call;
        for (size_t left = random.between(1, 4); left != 0; left--)
            bytes[random.below(bytes.size())] =
                static_cast<char>(random.one_in(2) ? random.below(8) : random.next());
        stranger.send(*receiver, bytes);
        send_numbered(endpoint);
    }
    send_numbered(endpoint_to(*receiver), 100);
    await_numbered();
}

TEST_F(Handshake, PeerThatNeverAnswersGetsADiagnosisAndHoldsUpNoOther)
{
    open({{"CONNECT_TIMEOUT", "300ms"}});
    logs::capture();
    Endpoint &dead = dead_endpoint();
    Pending &pending = make<Pending>([&] { return uct_ep_am_short(dead, 0, 0, "", 0); });
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(dead, &pending, 0));
    sender->on_error = [](Endpoint &endpoint) {
        uct_ep_pending_purge(endpoint, Pending::count_purge, nullptr);
    };
    send_numbered(endpoint_to(*receiver), 100);
    await_numbered();
    progress_until([&] { return !dead.errors.empty(); });
    EXPECT_EQ(std::vector{UCS_ERR_ENDPOINT_TIMEOUT}, dead.errors);
    EXPECT_EQ(1U, logs::count({"no answer to the handshake", "CONNECT_TIMEOUT=0.3s",
                               "the peer has exited"}));
    EXPECT_EQ(1U, pending.purges);
}

TEST_F(Handshake, GidThatDoesNotRouteIsShownWithItsSetting)
{
    if (rerun_on("--link roce --ports 2 --unroutable-gids 3"))
        return;
    open({{"CONNECT_TIMEOUT", "100ms"}});
    logs::capture();
    options.device = 1;
    Endpoint &endpoint = endpoint_to(add_node(options));
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(endpoint, transfer(Op::am_short)));
    progress_until([&] { return !endpoint.errors.empty(); });
    EXPECT_EQ(1U, logs::count({"127.1.0.1", "127.1.0.2", "GID_INDEX"}));
}

TEST_F(Handshake, PeerWithoutAQpToSpareRefuses)
{
    open();
    logs::capture();
    Endpoint &refused = endpoint_to(*receiver);
    sim::inject("max-qps=" + std::to_string(sim::counter("live_qps") + 1));
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(refused, transfer(Op::am_short)));
    progress_until([&] { return !refused.errors.empty(); });
    EXPECT_EQ(1U, logs::count({"the peer has no resources"}));
    EXPECT_EQ(1U, logs::count({"cannot accept a connection", "ibv_create_qp_ex"}));
    sim::heal();
    send_numbered(endpoint_to(*receiver));
    await_numbered();
}

TEST_F(SharedConnection, SlowProcessHoldsUpNoOther)
{
    open({{"RX_QUEUE_LEN", "256"}, {"RNR_RETRY_COUNT", "0"}});
    Node &slow = add_node(options);
    std::vector<Endpoint *> stalled(12);
    size_t messages = 0;
    /* Busy first, so that each wins as many credits as it can. */
    for (Endpoint *&endpoint : stalled) {
        endpoint = &endpoint_to(slow);
        for (int i = 0; i < 200; i++, messages++)
            post(*endpoint, transfer(Op::am_short));
    }
    slow.polled = false;
    for (int round = 0; round < 3; round++) {
        for (Endpoint *endpoint : stalled)
            messages += fill(*endpoint, transfer(Op::am_short));
        progress_until_quiet();
    }
    send_numbered(endpoint_to(*receiver), 2000);
    await_numbered();
    slow.polled = true;
    progress_until([&] { return slow.inbox.size() == messages; });
}

TEST_F(SharedConnection, WindowGrowsWithUseAndIsGivenBackWhenIdle)
{
    open();
    Endpoint &endpoint = endpoint_to(*receiver);
    auto credits = [&] {
        progress_until_quiet();
        receiver->polled = false;
        size_t count = 0;
        for (size_t more = 1; more != 0; count += more) {
            more = fill(endpoint, transfer(Op::am_short));
            progress_until_quiet();
        }
        receiver->polled = true;
        return count;
    };
    endpoint.await_handshake();
    EXPECT_EQ(8U, credits());
    send_numbered(endpoint, 3000);
    await_numbered();
    EXPECT_GT(credits(), 100U);
    progress_until_quiet();
    const sim::Delta requests("wqes");
    progress_until([&] { return requests() >= 2; }); /* a datagram and its answer */
    EXPECT_LE(credits(), 8U);
}

TEST_F(SharedConnection, ClosedInterfaceCostsTheOthersNothing)
{
    open(quick_timeouts());
    logs::capture();
    Endpoint &survivor = connect(*sender, *receiver);
    Stream &stream = add_stream(survivor);
    for (Op op : all_ops()) {
        Node &victim = add_node(options);
        const Span there = victim.allocate(4096);
        Endpoint &doomed = connect(*sender, victim);
        victim.close();
        {
            const sim::Pause pause;
            for (int i = 0; i < 30; i++) {
                stream.try_step();
                if (i % 10 == 5)
                    try_post(doomed, Transfer{op, source.first(100), there.first(100)});
            }
        }
        stream.finish_round();
        progress_until([&] { return !doomed.errors.empty(); });
        stream.run(50);
    }
    EXPECT_EQ(all_ops().size(), logs::count({"Observed"}));
}

TEST_F(SharedConnection, WrongKeyFailsOnlyItsOwnEndpoint)
{
    open({{"TX_QUEUE_LEN", "32"}});
    logs::capture();
    std::vector<Stream *> streams(3);
    for (Stream *&stream : streams)
        stream = &add_stream(connect(*sender, *receiver));
    target.rkey = 0xbad;
    for (int round = 0; round < 10; round++) {
        Endpoint &culprit = endpoint_to(*receiver);
        post(culprit, transfer(Op::put_short));
        run_together(streams, 60);
        progress_until([&] { return !culprit.errors.empty(); });
    }
    EXPECT_TRUE(target.is_clear());
}

TEST_F(SharedConnection, RequestWaitsForTheReadsOfAnotherEndpointAndForNothingElse)
{
    open();
    Endpoint &first = connect(*sender, *receiver), &second = connect(*sender, *receiver);
    for (Op op : all_ops()) {
        const sim::Delta fenced("wqes_fenced");
        {
            const sim::Pause pause;
            for (int round = 0; round < 3; round++) {
                post(first, transfer(Op::am_short));
                post(first, transfer(op));
                post(second, transfer(Op::put_short));
            }
        }
        progress_until_quiet();
        EXPECT_EQ(is_get(op) ? 5U : 0U, fenced()) << testing::PrintToString(op);
    }
}

TEST_F(SharedConnection, OpenBatchOfAnotherEndpointFailsWithoutHarm)
{
    open();
    logs::capture();
    const Extensions rcx(sender->iface);
    Endpoint &culprit = connect(*sender, *receiver), &batching = connect(*sender, *receiver);
    post(culprit, Transfer{Op::put_short, source.first(8), {target.data, 8, target.memh, 0xbad}});
    ASSERT_EQ(UCS_OK, rcx.batch_start(batching));
    post(batching, transfer(Op::am_short));
    progress_until([&] { return !culprit.errors.empty(); });
    send_numbered(batching, 3);
    progress_until_quiet();
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, rcx.batch_complete(batching));
    await_numbered();
    EXPECT_TRUE(receiver->inbox.empty());
}

TEST_F(SharedConnection, SilenceFailsThoseWithRequestsInFlightAndSaysWhy)
{
    open(quick_timeouts());
    logs::capture();
    const std::vector<Endpoint *> endpoints = endpoints_to_receiver(3);
    for (Endpoint *endpoint : endpoints)
        endpoint->await_handshake();
    sim::inject("loss=1");
    post(*endpoints[0], transfer(Op::put_short));
    post(*endpoints[1], transfer(Op::put_short));
    progress_until([&] { return !endpoints[0]->errors.empty() && !endpoints[1]->errors.empty(); });
    EXPECT_EQ(1U, logs::count({"not known which have arrived"}));
    sim::heal();
    send_numbered(*endpoints[2], 100);
    await_numbered();
}

/* The first to be called makes the target. The others echo, so a loss or a repeat would show. */
TEST_F(SharedConnection, KilledProcessCostsTheOthersNothingThoughItMadeTheTarget)
{
    open();
    logs::capture();
    std::list<PeerProcess> peers;
    while (peers.size() < 4)
        require_ok(peers.emplace_back(*sender, "--host 1").connect());
    PeerProcess &survivor = peers.back();
    uint64_t number = 0;
    for (auto victim = peers.begin(); &*victim != &survivor; ++victim) {
        victim->endpoint.await_handshake();
        for (int i = 0; i < 300; i++, number++) {
            ASSERT_EQ(UCS_OK,
                      retry([&] { return uct_ep_am_short(survivor.endpoint, 0, number, "", 0); }));
            post(survivor.endpoint, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 1, 0, survivor.window});
            try_post(victim->endpoint,
                     Transfer{Op::put_zcopy, source.first(9000), victim->window.first(9000)});
            if (i == 100)
                victim->kill();
        }
        progress_until([&] {
            uct_ep_check(victim->endpoint, 0, nullptr);
            return !victim->endpoint.errors.empty();
        });
    }
    progress_until([&] { return sender->inbox.size() >= number; });
    post(survivor.endpoint, Transfer{Op::get_zcopy, source.first(100), survivor.window.first(100)});
    ASSERT_EQ(UCS_OK, flush(survivor.endpoint));
    EXPECT_EQ(number, source.as<uint64_t>());
    ASSERT_EQ(number, sender->inbox.size());
    for (uint64_t i = 0; i < number; i++)
        ASSERT_EQ(std::string(reinterpret_cast<char *>(&i), sizeof(i)), sender->inbox[i].bytes);
}

TEST_F(SharedConnection, LeadsToOneDomainWhoseFileHasNoNameAndIsTheUsersOwn)
{
    namespace fs = std::filesystem;
    open();
    size_t files = 0;
    for (const auto &file : fs::directory_iterator("/proc/self/fd")) {
        std::error_code closed;
        if (fs::read_symlink(file, closed).string().find("rcx-xrc") == std::string::npos)
            continue;
        files++;
        EXPECT_EQ(0U, fs::hard_link_count(file));
        EXPECT_EQ(fs::perms::owner_read | fs::perms::owner_write, fs::status(file).permissions());
    }
    EXPECT_NE(0U, files);

    const ScopedVariable name("RCX_XRC_DOMAIN", "another job");
    Node &other = add_node(options);
    const sim::Delta qps("live_qps");
    for (Node *node : {receiver, &other})
        endpoint_to(*node).await_handshake();
    EXPECT_EQ(4U, qps());
}

} // namespace
