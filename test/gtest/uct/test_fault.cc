/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults of the network and the adapter, and resources that run out. */
#include "common/fixture.h"
#include "common/pending.h"
#include "common/rerun.h"

#include <sys/resource.h>

namespace
{

const Settings small_queues = {{"RX_QUEUE_LEN", "256"}, {"TX_BUFS_GROW", "64"}};

class Faults : public SimulatorFixture
{
protected:
    Faults() { logs::capture(); }

    static std::string port() { return devices()[0].name; }
    static std::string adapter() { return port().substr(0, port().find(':')); }

    /* Keeps a stream going until its endpoint fails, and checks what it was told. */
    static void run_until_failure(Stream &stream)
    {
        progress_until([&] {
            while (!stream.round_is_full() && stream.try_step())
                continue;
            return !stream.endpoint().errors.empty();
        });
        stream.finish_round();
        EXPECT_EQ(1U, stream.endpoint().errors.size());
    }

    static void expect_message(const logs::Words &words)
    {
        EXPECT_GE(on_rcx() ? logs::count(words) : 1, 1U) << testing::PrintToString(words);
    }
};

TEST_F(Faults, LossWithinTheRetryBudgetDeliversExactlyOnce)
{
    open_pair({{{"TIMEOUT", "5ms"}}});
    const sim::Delta lost("packets_lost");
    sim::inject("loss=1%");
    expect_working(*ep, 1000);
    EXPECT_GT(lost(), 0U);
}

TEST_F(Faults, LossPastTheRetryBudgetFailsTheEndpointAndSaysWhy)
{
    open_pair(quick_timeouts());
    Stream &stream = add_stream(*ep);
    stream.run(100);
    sim::inject("loss=1");
    run_until_failure(stream);
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, ep->errors[0]);
    expect_message({port(), "TIMEOUT", "RETRY_COUNT"});
    sim::heal();
    expect_working(connect(*sender, *receiver));
}

TEST_F(Faults, ReceiverNotReadyNowAndThenLosesNothing)
{
    open_pair({{{"RNR_TIMEOUT", "100us"}}});
    const sim::Delta refusals("rnr_naks");
    sim::inject("rnr=5%");
    expect_working(*ep, 1000);
    EXPECT_GT(refusals(), 0U);
}

TEST_F(Faults, DelayedCompletionsChangeNothing)
{
    open_pair();
    sim::inject("completion-delay=2000");
    expect_working(*ep, 1000);
    EXPECT_TRUE(ep->errors.empty());
}

TEST_F(Faults, CompletionsThatComeAfterTheirEndpointIsGone)
{
    open_pair();
    sim::inject("completion-delay=3000");
    for (int round = 0; round < 10; round++) {
        Endpoint &doomed = connect(*sender, *receiver);
        Completion &completion = make<Completion>(20);
        for (int i = 0; i < 20; i++)
            post(doomed, transfer(Op::am_zcopy, 100, &completion));
        usleep(random.below(3000));
        doomed.abandon();
        doomed.peer->abandon();
        EXPECT_TRUE(completion.called_once());
        expect_working(connect(*sender, *receiver), 30);
    }
}

TEST_F(Faults, ShortFlapOfThePortIsSurvived)
{
    open_pair({{{"TIMEOUT", "50ms"}}});
    Stream &stream = add_stream(*ep);
    const sim::Delta retransmits("retransmits");
    sim::inject("port-down=" + port());
    for (int i = 0; i < 50; i++)
        stream.try_step();
    usleep(5000);
    sim::heal();
    stream.run(500);
    EXPECT_GT(retransmits(), 0U);
}

TEST_F(Faults, LongOutageIsTiedToThePortAndNewConnectionsWork)
{
    open_pair(quick_timeouts());
    Stream &stream = add_stream(*ep);
    stream.run(100);
    sim::inject("port-down=" + port());
    run_until_failure(stream);
    expect_message({port(), "down", "RETRY_COUNT"});
    sim::heal();
    expect_working(connect(*sender, *receiver));
}

TEST_F(Faults, FatalEventFailsEveryEndpointOnce)
{
    if (rerun_on())
        return;
    open_pair();
    Stream &first = add_stream(*ep), &second = add_stream(connect(*sender, *receiver));
    run_together({&first, &second}, 100);
    {
        sim::Pause pause;
        for (int i = 0; i < 50; i++)
            EXPECT_TRUE(first.try_step() && second.try_step());
        sim::inject("fatal=" + adapter());
    }
    run_until_failure(first);
    run_until_failure(second);
    expect_message({adapter(), "fatal"});
}

TEST_F(Faults, DeadAdapterHangsNeitherAFlushNorTeardown)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock waits for completions that never come";
    if (rerun_on())
        return;
    open_pair();
    Completion &completion = make<Completion>(10);
    {
        sim::Pause pause;
        for (int i = 0; i < 10; i++)
            post(*ep, transfer(Op::put_zcopy, 100, &completion));
        sim::inject("dead=" + adapter());
    }
    EXPECT_NE(UCS_OK, flush(*ep));
    EXPECT_TRUE(completion.called_once());
    EXPECT_NE(UCS_OK, completion.status);
    progress_until([&] { return !ep->errors.empty(); });
}

class Shortages : public Faults
{
protected:
    /* A node whose memory domain others share, so that only the transport's own set-up fails. */
    NodeOptions on_open_domain(const Settings &settings = {})
    {
        NodeOptions options(small_queues + settings);
        options.md_of = &add_node(small_queues);
        return options;
    }

    static void limit(const char *option, const char *gauge, uint64_t spare = 0)
    {
        sim::inject(option + ("=" + std::to_string(sim::counter(gauge) + spare)));
    }
};

TEST_F(Shortages, OfQueuePairsLeavesExistingEndpointsWorking)
{
    open_pair();
    limit("max-qps", "live_qps", 10);
    for (int i = 0; i < 10; i++)
        sender->add_endpoint();
    EXPECT_TRUE(UCS_STATUS_IS_ERR(sender->try_add_endpoint()));
    expect_message({adapter(), "QP", "11"});
    expect_working(*ep);
    sender->endpoints.back().destroy();
    progress_until([&] { return sender->try_add_endpoint() == UCS_OK; });
}

TEST_F(Shortages, OfLockedMemoryReleasesWhatWasBuilt)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock does not name the limit";
    if (rerun_on())
        return;
    const NodeOptions options = on_open_domain();
    const uint64_t objects = sim::counter("live_objects");
    /* The simulator enforces its own limit; this is the one that rcx can read. */
    const rlimit locked = {64 << 10, 64 << 10};
    ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &locked));
    for (uint64_t spare : {0, 64 << 10, 1 << 20}) {

        logs::clear();
        limit("memlock", "pinned_bytes", spare);
        Node &node = add_closed_node();
        EXPECT_TRUE(node.open(options) != UCS_OK || node.try_add_endpoint() != UCS_OK) << spare;
        node.close();
        expect_message({"locked", "65536", "ulimit"});
        EXPECT_EQ(objects, sim::counter("live_objects"));
    }
}

TEST_F(Shortages, OfLockedMemoryForSendBuffersLosesNothing)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock does not survive it";
    open_pair(small_queues);
    Stream &stream = add_stream(*ep);
    stream.ops = {Op::am_bcopy, Op::put_bcopy, Op::get_bcopy};
    stream.run(10);
    limit("memlock", "pinned_bytes");
    const double start = seconds_now();
    stream.run(3000);
    EXPECT_GE(logs::count({"ibv_reg_mr"}), 1U) << "no pool had to grow";
    EXPECT_LE(logs::count({"ibv_reg_mr"}), 2 + (seconds_now() - start) / 2) << "the log is flooded";
}

/* The buffers are held by requests that asked for no completion, on other endpoints. */
TEST_F(Shortages, OfLockedMemoryForSendBuffersStillRunsAPendingRequest)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock does not promise it";
    open_pair({{{"TX_BUFS_GROW", "256"}, {"DM_COUNT", "0"}}});
    std::vector<Endpoint *> others(80);
    for (Endpoint *&other : others)
        other = &connect(*sender, *receiver);
    post(*ep, transfer(Op::am_bcopy));
    limit("memlock", "pinned_bytes");
    for (size_t i = 0; i < 20 * others.size(); i++)
        try_post(*others[i / 20], transfer(Op::am_bcopy));
    ASSERT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, transfer(Op::am_bcopy)));
    auto &request = make<Pending>([this] { return try_post(*ep, transfer(Op::am_bcopy)); });
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(*ep, &request, 0));
    progress_until([&] { return request.done; });
}

TEST_F(Shortages, OfUarPagesIsNamedAfterManyWorkers)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock may take several pages for a worker";
    const NodeOptions options = on_open_domain({{"RX_QUEUE_LEN", "16"}});
    limit("max-uars", "live_uars", 4);
    size_t workers = 0;
    while (workers < 40 && add_closed_node().open(options) == UCS_OK)
        workers++;
    EXPECT_GE(workers, 4U) << "a worker takes more than a page";
    if (workers < 40)
        expect_message({"UAR"});
    expect_working(connect(*options.md_of, *options.md_of));
}

TEST_F(Shortages, OfKeysIsNotBlamedOnLockedMemory)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock opens the interface without any receive buffer";
    const NodeOptions options = on_open_domain();
    limit("max-mkeys", "live_mkeys");
    EXPECT_TRUE(UCS_STATUS_IS_ERR(add_closed_node().open(options)));
    expect_message({"key"});
}

/* libmlx5 keeps every page that it ever needed, and a page has registers for two workers. */
TEST_F(Shortages, OpeningStockOnceLeavesNoSpareUarPageBehind)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock may take several pages for a worker";
    const NodeOptions options = on_open_domain();
    const sim::Delta pages("live_uars");
    add_node(options);
    EXPECT_EQ(0U, pages());
    add_node(options);
    EXPECT_EQ(1U, pages());
}

TEST_F(Shortages, EndpointsTakeNoKeysAndNoUarPages)
{
    open_pair();
    const sim::Delta keys("live_mkeys"), pages("live_uars");
    for (int i = 0; i < 100; i++)
        post(connect(*sender, *receiver), transfer(Op::put_short));
    EXPECT_EQ(0U, keys());
    EXPECT_EQ(0U, on_rcx() ? pages() : 0);
}

class FailingCommands : public Shortages, public testing::WithParamInterface<Variant>
{
protected:
    /* Whatever comes up in spite of the fault must work. */
    void set_up_and_use(const NodeOptions &options)
    {
        Node &node = add_closed_node();
        ucs_status_t status = node.open(options);
        for (int i = 0; i < 2 && status == UCS_OK; i++)
            status = node.try_add_endpoint();
        if (status == UCS_OK)
            status = v2::connect(node.endpoints.front(), node.endpoints.back().address());
        if (status == UCS_OK)
            status = v2::connect(node.endpoints.back(), node.endpoints.front().address());
        sim::heal();
        if (status == UCS_OK) {
            node.endpoints.front().peer = &node.endpoints.back();
            add_stream(node.endpoints.front()).run(50);
        } else {
            EXPECT_GE(logs::count({}, UCS_LOG_LEVEL_ERROR), 1U) << "it failed in silence";
        }
        node.close();
    }
};

TEST_P(FailingCommands, EachInTurnLeaksNothing)
{
    if (!on_rcx())
        GTEST_SKIP() << "stock fails in silence at some";
    NodeOptions domain(small_queues);
    domain.md_settings = {{"MLX5_DEVX", strstr(GetParam().name, "verbs") != nullptr ? "n" : "try"}};
    NodeOptions options(small_queues + GetParam().settings);
    options.md_of = &add_node(domain);
    options.adjust = [](uct_iface_params_t &params) {
        params.field_mask |=
            UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB;
        params.eager_cb = [](auto...) { return UCS_OK; };
        params.rndv_cb = [](auto...) { return UCS_OK; };
    };
    set_up_and_use(options);

    const sim::Delta objects("live_objects"), pages("live_uars"), pinned("pinned_bytes");
    for (unsigned nth = 1;; nth++) {
        SCOPED_TRACE("command " + std::to_string(nth));
        const sim::Delta failed("commands_failed");
        logs::clear();
        sim::inject("fail-command=" + std::to_string(nth));
        set_up_and_use(options);
        /* libmlx5 keeps the page of its first verbs QP for as long as the device is open. */
        ASSERT_LE(pages(), 1U);
        ASSERT_EQ(pages(), objects());
        ASSERT_EQ(0U, pinned());
        if (HasFailure() || failed() == 0) {
            EXPECT_GT(nth, 10U);
            break;
        }
    }
}

const Variant set_ups[] = {
    {"defaults", {}},
    {"verbs", {}},
    {"tags", {{"TM_ENABLE", "y"}}},
    {"verbs_tags", {{"TM_ENABLE", "y"}}},
};
INSTANTIATE_TEST_SUITE_P(, FailingCommands, testing::ValuesIn(set_ups),
                         testing::PrintToStringParamName());

} // namespace
