/* SPDX-License-Identifier: BSD-3-Clause */
/* Adapters that lack a feature, and networks that are set up otherwise. */
#include "common/peer_process.h"
#include "common/rerun.h"
#include "common/tags.h"

#include <set>

namespace
{

class Adapters : public TagFixture
{
protected:
    static uint64_t attribute(const Endpoint &endpoint, const char *name)
    {
        return sim::qp_attribute(endpoint.qp_number(), name);
    }

    static NodeOptions with_domain(const Settings &domain, const Settings &settings = {})
    {
        NodeOptions options(settings);
        options.md_settings = domain;
        return options;
    }

    void expect_error_naming(const NodeOptions &options, const logs::Words &words)
    {
        logs::capture();
        logs::clear();
        EXPECT_NE(UCS_OK, add_closed_node().open(options)) << words[0];
        EXPECT_EQ(1U, logs::count(words, UCS_LOG_LEVEL_ERROR)) << testing::PrintToString(words);
    }

    /* It is said once in a process, so a test must have one of its own. */
    void expect_working_after_saying(const NodeOptions &options, const logs::Words &words)
    {
        logs::capture();
        logs::clear();
        open_pair(options);
        expect_working(*ep);
        EXPECT_EQ(1U, logs::count(words)) << logs::text();
    }

    /* A peer process on the other side takes a message and a long put. */
    void expect_traffic_with(PeerProcess &peer)
    {
        Node &node = *peer.endpoint.node;
        const Span out = node.allocate(20000).randomize(), back = node.allocate(20000);
        post(peer.endpoint, Transfer{Op::put_zcopy, out, peer.window});
        post(peer.endpoint, Transfer{Op::get_zcopy, back, peer.window});
        post(peer.endpoint, Transfer{Op::am_bcopy, out.first(8000)});
        ASSERT_EQ(UCS_OK, flush(peer.endpoint));
        progress_until([&] { return !node.inbox.empty(); });
        EXPECT_EQ("", difference(back, out));
        EXPECT_EQ("", difference(std::exchange(node.inbox, {})[0].bytes, out.first(8000).bytes()));
    }
};

TEST_F(Adapters, QueuesAreMadeByDevxUnlessItIsSwitchedOff)
{
    if (rerun_on())
        return;
    for (const char *devx : {"y", "n"}) {
        open_pair(with_domain({{"MLX5_DEVX", devx}}));
        EXPECT_EQ(devx[0] == 'y', attribute(*ep, "devx")) << devx;
        EXPECT_EQ(devx[0] == 'y', sender->attr.cap.atomic32.op_flags != 0) << devx;
    }
}

ONLY_IF(on_rcx(), "stock chooses for each kind of object apart");
TEST_F(Adapters, DevxObjectsWithoutQueuePairsGiveVerbsQueues)
{
    if (rerun_on())
        return;
    const ScopedVariable objects("UCX_IB_MLX5_DEVX_OBJECTS", "dct,dci");
    open_pair();
    EXPECT_EQ(0U, attribute(*ep, "devx"));
    expect_working(*ep);
}

ONLY_IF(on_rcx() || !ucx_at_least(16), "stock without DEVX publishes a wrong atomic offset");
TEST_F(Adapters, WithAndWithoutDevxTalk)
{
    open_pair({}, with_domain({{"MLX5_DEVX", "n"}}));
    expect_working(*ep, 1000);
    EXPECT_TRUE(ep->errors.empty());
}

ONLY_IF(on_rcx(), "stock does not fall back");
TEST_F(Adapters, ThatRefuseDevxQueuesGetVerbsQueues)
{
    if (rerun_on("--without devx-queues"))
        return;
    open_pair();
    EXPECT_EQ(0U, attribute(*ep, "devx"));
    expect_working(*ep);
    expect_working_after_saying(with_domain({{"MLX5_DEVX", "y"}}), {"DEVX=y", "using verbs"});
}

ONLY_IF(on_rcx(), "stock writes by BlueFlame all the same");
TEST_F(Adapters, WithoutBlueFlameGetPlainDoorbells)
{
    if (rerun_on("--profile no-blueflame"))
        return;
    const sim::Delta blueflame("blueflame_writes");
    for (const char *devx : {"y", "n"}) {
        open_pair(with_domain({{"MLX5_DEVX", devx}}));
        expect_working(*ep);
    }
    expect_working_after_saying({{{"MMIO_MODE", "bf_post"}}},
                                {"MMIO_MODE=bf_post", "no BlueFlame", "using db."});
    open_pair(with_domain({{"MLX5_DEVX", "n"}}, {{"MMIO_MODE", "bf_post_mt"}}));
    expect_working(*ep);
    EXPECT_EQ(0U, blueflame());
}

ONLY_IF(on_rcx(), "older stock uses set 0");
TEST_F(Adapters, CountEachPortsTrafficInItsOwnSet)
{
    if (rerun_on("--ports 2"))
        return;
    std::set<uint64_t> sets;
    for (size_t port = 0; port < 2; port++) {
        NodeOptions devx = with_domain({{"MLX5_DEVX", "y"}}),
                    verbs = with_domain({{"MLX5_DEVX", "n"}});
        devx.device = verbs.device = port;
        open_pair(devx, verbs);
        EXPECT_EQ(attribute(*ep->peer, "counter_set"), attribute(*ep, "counter_set"));
        sets.insert(attribute(*ep, "counter_set"));
    }
    EXPECT_EQ(2U, sets.size());
    open_pair({{{"COUNTER_SET_ID", "0"}}});
    EXPECT_EQ(0U, attribute(*ep, "counter_set"));
}

TEST_F(Adapters, ThatAnswerAtomicsInNetworkOrderGiveRightValues)
{
    if (rerun_on("--without host-order-atomics"))
        return;
    open_pair();
    ASSERT_TRUE(supports(sender->attr, Atomic{UCT_ATOMIC_OP_ADD, 8, true}));
    expect_working(*ep, 2000);
}

TEST_F(Adapters, WithoutMaskedAtomicsAdvertiseNone)
{
    if (rerun_on("--without masked-atomics"))
        return;
    open_pair();
    EXPECT_EQ(0U, sender->attr.cap.atomic32.fop_flags);
    EXPECT_FALSE(supports(sender->attr, Atomic{UCT_ATOMIC_OP_XOR, 8, true}));
    expect_working(*ep);
}

ONLY_IF(on_rcx(), "stock goes without, in silence");
TEST_F(Adapters, ConnectX4GoesWithoutWhatIsDemandedOfIt)
{
    if (rerun_on("--profile cx4"))
        return;
    expect_working_after_saying(
        with_tags({{"TX_CQE_ZIP_ENABLE", "y"}, {"RX_CQE_ZIP_ENABLE", "y"}, {"DDP_ENABLE", "y"}}),
        {"TM_ENABLE=y", "no tag matching; using n", "TX_CQE_ZIP_ENABLE=y", "RX_CQE_ZIP_ENABLE=y",
         "compression at this CQE size; using n", "DDP_ENABLE=y"});
    EXPECT_FALSE(sender->has(UCT_IFACE_FLAG_TAG_EAGER_BCOPY));
}

ONLY_IF(on_rcx(), "stock words the refusal otherwise");
TEST_F(Adapters, WithoutMultiPacketQueuesRefuseThemOrFallBack)
{
    if (rerun_on("--without multi-packet"))
        return;
    expect_error_naming(with_tags({{"TM_MP_SRQ_ENABLE", "y"}}),
                        {"TM_MP_SRQ_ENABLE", "multi-packet"});
    open_tag_pair({{"TM_MP_SRQ_ENABLE", "try"}});
    send(*ep, {TagOp::eager_bcopy, 1, source.first(20000)});
    await_unexpected(1);
    EXPECT_EQ(1U, unexpected[0].fragments);
}

ONLY_IF(on_rcx(), "stock refuses a list that has nothing it can use");
TEST_F(Adapters, TopologyIsTheFirstPreferenceThatTheAdapterHas)
{
    if (rerun_on())
        return;
    auto is_cyclic = [&](const char *devx, const char *preferences) {
        open_pair(with_domain({{"MLX5_DEVX", devx}}, {{"SRQ_TOPO", preferences}}));
        const sim::Delta cyclic("receives_cyclic");
        post(*ep, transfer(Op::am_short));
        await_messages(1);
        return cyclic() != 0;
    };
    EXPECT_TRUE(is_cyclic("y", "cyclic,list"));
    EXPECT_FALSE(is_cyclic("y", "list,cyclic"));
    EXPECT_FALSE(is_cyclic("y", "cyclic_emulated,cyclic"));
    EXPECT_FALSE(is_cyclic("n", "cyclic,list"));
    expect_working_after_saying(with_domain({{"MLX5_DEVX", "n"}}, {{"SRQ_TOPO", "cyclic"}}),
                                {"SRQ_TOPO=cyclic", "DEVX", "using cyclic_emulated"});
}

using Networks = Adapters;

TEST_F(Networks, RoceWorksFromEachGidAndOnlyLikeReachesLike)
{
    if (rerun_on("--link roce"))
        return;
    std::vector<Node *> nodes;
    for (unsigned index = 0; index < 4; index++) {
        open_pair(with_domain({{"GID_INDEX", std::to_string(index)}},
                              {{"TRAFFIC_CLASS", "106"}, {"RX_QUEUE_LEN", "128"}}));
        EXPECT_EQ(index, attribute(*ep, "gid_index"));
        /* Only version 2 has an IP header. */
        EXPECT_EQ(106U, index % 2 == 1 ? attribute(*ep, "traffic_class") | 2 : 106);
        expect_working(*ep);
        nodes.push_back(sender);
    }
    EXPECT_TRUE(nodes[0]->reaches(nodes[2]->address())) << "version 1 has no address families";
    if (on_rcx() || ucx_at_least(22)) {
        EXPECT_FALSE(nodes[0]->reaches(nodes[1]->address()));
        EXPECT_FALSE(nodes[1]->reaches(nodes[3]->address()));
    }
    EXPECT_EQ(3U, attribute(connect(add_node(), add_node()), "gid_index")) << "the default";
}

TEST_F(Networks, RocePathsDifferInTheirUdpSourcePort)
{
    if (rerun_on("--link roce"))
        return;
    open_pair({{{"NUM_PATHS", "3"}, {"ROCE_PATH_FACTOR", "16"}}});
    for (unsigned path = 0; path < 3; path++)
        EXPECT_EQ(0xc000 | 16 * path, attribute(connect(*sender, *receiver, path), "udp_sport"));
}

ONLY_IF(on_rcx(), "stock gives no hint");
TEST_F(Networks, GidThatDoesNotRouteIsShownWithItsSetting)
{
    if (rerun_on("--link roce --ports 2 --unroutable-gids 3"))
        return;
    NodeOptions far(quick_timeouts());
    far.device = 1;
    open_pair(quick_timeouts(), far);
    logs::capture();
    post(*ep, transfer(Op::am_short));
    progress_until([&] { return !ep->errors.empty(); });
    EXPECT_EQ(1U, logs::count({"127.1.0.1", "127.1.0.2", "v2", "GID_INDEX", "ever", "class"}));
}

ONLY_IF(on_rcx(), "stock gives no hint");
TEST_F(Networks, LossOnRoceShowsTheTrafficClassAndThatTheLinkHadWorked)
{
    if (rerun_on("--link roce"))
        return;
    NodeOptions options(quick_timeouts());
    options.settings = options.settings + Settings{{"TRAFFIC_CLASS", "98"}};
    open_pair(options);
    expect_working(*ep);
    logs::capture();
    sim::inject("loss=1");
    post(*ep, transfer(Op::am_short));
    progress_until([&] { return !ep->errors.empty(); });
    EXPECT_EQ(1U, logs::count({"had been working", "traffic class 98", "lossless"}))
        << logs::text();
}

ONLY_IF(on_rcx(), "stock does not name the setting");
TEST_F(Networks, GidIndexPastTheTableIsRefusedByName)
{
    if (rerun_on("--link roce"))
        return;
    for (const char *index : {"4", "255", "256", "4294967296"}) {
        const ScopedVariable variable("UCX_IB_GID_INDEX", index);
        expect_error_naming({}, {"GID_INDEX", index});
    }
}

TEST_F(Networks, PartitionIsFoundAtItsIndex)
{
    if (rerun_on("--pkeys 0,0x8005,0x8007"))
        return;
    open_pair();
    EXPECT_EQ(1U, attribute(*ep, "pkey_index"));
    expect_working(*ep);
    const Address first = sender->address();
    open_pair({{{"PKEY", "0x7"}}});
    EXPECT_EQ(2U, attribute(*ep, "pkey_index"));
    expect_working(*ep);
    EXPECT_FALSE(sender->reaches(first));
    if (on_rcx())
        expect_error_naming({{{"PKEY", "0x9"}}}, {"PKEY"});
}

ONLY_IF(on_rcx(), "stock connects, and times out later");
TEST_F(Networks, OtherPartitionIsRefusedAtConnectWithBothKeys)
{
    if (rerun_on("--pkeys 0x8005,0x8007"))
        return;
    Node &five = add_node({{{"PKEY", "0x5"}}}), &seven = add_node({{{"PKEY", "0x7"}}});
    logs::capture();
    EXPECT_NE(UCS_OK, v2::connect(five.add_endpoint(), seven.add_endpoint().address()));
    EXPECT_EQ(1U, logs::count({"8005", "8007"}));
}

TEST_F(Networks, LimitedMemberReachesOnlyAFullOne)
{
    if (rerun_on("--pkeys 0x0005"))
        return;
    Node &node = add_node();
    EXPECT_FALSE(node.reaches(node.address()));
    auto &peer = make<PeerProcess>(node, "--host 1 --pkeys 0x8005");
    EXPECT_TRUE(node.reaches(peer.address));
    ASSERT_EQ(UCS_OK, peer.connect());
    expect_traffic_with(peer);
}

ONLY_IF(on_rcx(), "stock takes its peer's MTU, even a larger one");
TEST_F(Networks, PortsWithDifferentMtusSettleOnTheSmaller)
{
    if (rerun_on("--mtu 2048"))
        return;
    Node &node = add_node();
    for (const char *mtu : {"1024", "4096"}) {
        auto &peer = make<PeerProcess>(node, std::string("--host 1 --mtu ") + mtu);
        ASSERT_EQ(UCS_OK, peer.connect());
        expect_traffic_with(peer);
        peer.kill();
    }
}

TEST_F(Networks, SubnetWithItsOwnPrefix)
{
    if (rerun_on("--subnet-prefix 0xfec0000000000007"))
        return;
    Node &node = add_node();
    auto &near = make<PeerProcess>(node, "--host 1 --subnet-prefix 0xfec0000000000007");
    auto &far = make<PeerProcess>(node, "--host 2 --subnet-prefix 0x2001000000000007");
    EXPECT_FALSE(node.reaches(far.address));
    ASSERT_TRUE(node.reaches(near.address));
    ASSERT_EQ(UCS_OK, near.connect());
    expect_traffic_with(near);
}

ONLY_IF(on_rcx() || ucx_at_least(22), "older stock has no floating LIDs");
TEST_F(Networks, FlidRouteReachesAnotherSubnet)
{
    if (rerun_on("--subnet-prefix 0xfec0000000070001"))
        return;
    Node &node = add_node();
    const Address other =
        make<PeerProcess>(node, "--host 1 --subnet-prefix 0xfec0000000080002").address;
    EXPECT_TRUE(node.reaches(other));
    EXPECT_FALSE(add_node({{{"FLID_ROUTE", "n"}}}).reaches(other));
}

ONLY_IF(on_rcx() || ucx_at_least(22), "older stock lacks some of these settings");
TEST_F(Networks, RoceSubnetsLimitWhoIsReached)
{
    if (rerun_on("--link roce"))
        return;
    /* The IPv4 address ends the GID; this moves it to the next /24. */
    Address neighbour = add_node().address();
    neighbour.device[15]++;
    auto reaches = [&](const Setting &mode, const char *prefix_length) {
        return add_node({{mode, {"ROCE_SUBNET_PREFIX_LEN", prefix_length}}}).reaches(neighbour);
    };
    logs::capture();
    EXPECT_TRUE(reaches({"ROCE_REACHABILITY_MODE", "all"}, "24"));
    EXPECT_TRUE(reaches({"ROCE_REACHABILITY_MODE", "local_subnet"}, "16"));
    EXPECT_FALSE(reaches({"ROCE_REACHABILITY_MODE", "local_subnet"}, "24"));
    EXPECT_FALSE(reaches({"ROCE_LOCAL_SUBNET", "y"}, "24"));

    open_pair({{{"ROCE_SUBNETS", "^127.0.0.0/8"}}});
    EXPECT_LT(attribute(*ep, "gid_index"), 2U);
}

TEST_F(Networks, EveryPortToEveryOtherFromOneWorker)
{
    if (devices().size() < 2 && rerun_on("--devices 2 --ports 2"))
        return;
    std::vector<Node *> nodes;
    for (size_t device = 0; device < std::min<size_t>(devices().size(), 4); device++) {
        NodeOptions options;
        options.device = device;
        options.worker_of = nodes.empty() ? nullptr : nodes[0];
        nodes.push_back(&add_node(options));
    }
    std::vector<Stream *> streams;
    for (Node *from : nodes) {
        for (Node *to : nodes) {
            if (from == to || !from->reaches(to->address()))
                continue;
            EXPECT_NE(from->address().device, to->address().device);
            streams.push_back(&add_stream(connect(*from, *to)));
        }
    }
    if (streams.empty() && !sim::present())
        GTEST_SKIP() << "no two ports share a network";
    ASSERT_FALSE(streams.empty());
    run_together(streams, 1000);
}

} // namespace
