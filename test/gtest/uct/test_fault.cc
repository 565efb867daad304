/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults of the network and the adapter. */
#include "common/fixture.h"
#include "common/rerun.h"

namespace
{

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

/* From UCX 1.14 a fatal event also stands for each QP's last-WQE event, which then comes twice. */
ONLY_IF(on_rcx(), "stock asserts that the event comes once");
TEST_F(Faults, FatalEventWhileAnEndpointRetiresLeavesNoCallbackBehind)
{
    if (rerun_on())
        return;
    NodeOptions options(Settings{{"RX_QUEUE_LEN", "16"}});
    options.md_settings = {{"MLX5_DEVX", "n"}};
    options.md_of = &add_node(options);
    /* Each starts to wait for its event, mostly before that has come, and then sees neither. */
    for (int i = 0; i < 8; i++) {
        Node &node = add_node(options);
        connect(node, node).destroy();
        uct_worker_progress(node.worker);
    }
    sim::inject("fatal=" + adapter());
    usleep(50000);
    progress_until_quiet();
    EXPECT_EQ(0U, progress());
}

ONLY_IF(on_rcx(), "stock waits for completions that never come");
TEST_F(Faults, DeadAdapterHangsNeitherAFlushNorTeardown)
{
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

} // namespace
