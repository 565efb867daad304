/* SPDX-License-Identifier: BSD-3-Clause */
/* Sleeping on the event descriptor without losing a wake-up. */
#include "common/fixture.h"
#include "common/rerun.h"

#include <poll.h>

namespace
{

class Events : public Fixture
{
protected:
    static bool wakes(const Node &node, int timeout_ms = deadline_ms())
    {
        pollfd watched = {-1, POLLIN, 0};
        require_ok(uct_iface_event_fd_get(node.iface, &watched.fd));
        return poll(&watched, 1, timeout_ms) == 1;
    }

    static bool is_silent(const Node &node)
    {
        sim::settle();
        return !wakes(node, 0);
    }

    static void arm(const Node &node, unsigned events)
    {
        progress_until([&] {
            ucs_status_t status = uct_iface_event_arm(node.iface, events);
            if (status != UCS_ERR_BUSY)
                require_ok(status);
            return status == UCS_OK;
        });
    }

    /* The loop of a program that sleeps. A lost wake-up ends it with a time-out. */
    static void sleep_on(const Node &node, unsigned events, const std::function<bool()> &done)
    {
        const double deadline = seconds_now() + deadline_ms() / 1e3;
        while (!done()) {
            if (seconds_now() > deadline)
                give_up("timed out");
            if (uct_worker_progress(node.worker) != 0)
                continue;
            ucs_status_t status = uct_iface_event_arm(node.iface, events);
            if (status == UCS_OK && !wakes(node))
                give_up("a wake-up was lost");
            if (status != UCS_ERR_BUSY)
                require_ok(status);
        }
    }
};

TEST_F(Events, EachKindOfMessageWakesTheReceiver)
{
    open_pair();
    size_t count = 0;
    for (Op op : {Op::am_short, Op::am_short_iov, Op::am_bcopy, Op::am_zcopy}) {
        for (size_t length : {size_t{16}, limits(sender->attr, op).max_length}) {
            arm(*receiver, UCT_EVENT_RECV);
            EXPECT_TRUE(is_silent(*receiver));
            post(*ep, transfer(op, length));
            ASSERT_TRUE(wakes(*receiver)) << testing::PrintToString(op);
            await_messages(++count);
        }
    }
}

TEST_F(Events, ACompletionWakesTheSender)
{
    open_pair();
    for (int i = 0; i < 6; i++) {
        arm(*sender, UCT_EVENT_SEND_COMP);
        EXPECT_TRUE(is_silent(*sender));
        Completion &completion = make<Completion>();
        post(*ep, transfer(Op::put_zcopy, 100, &completion));
        ASSERT_TRUE(wakes(*sender));
        EXPECT_EQ(UCS_OK, completion.wait());
    }
}

/* So many endpoints may be spread over several completion queues, some made after the arming. */
TEST_F(Events, ACompletionOfAnyOfManyEndpointsWakesTheSender)
{
    open_pair({{{"TX_CQ_LEN", "128"}}});
    for (int i = 0; i < 60; i++) {
        arm(*sender, UCT_EVENT_SEND_COMP);
        Completion &completion = make<Completion>();
        post(connect(*sender, *receiver), transfer(Op::put_zcopy, 100, &completion));
        ASSERT_TRUE(wakes(*sender)) << "endpoint " << i;
        EXPECT_EQ(UCS_OK, completion.wait());
    }
}

TEST_F(Events, NothingWakesThatWasNotAskedFor)
{
    /* Otherwise any message might bring a grant, for which a sender must be woken. */
    open_pair({{{"FC_ENABLE", "n"}}});
    arm(*sender, UCT_EVENT_RECV);
    arm(*receiver, UCT_EVENT_SEND_COMP);
    post(*ep, transfer(Op::am_zcopy, 100, &make<Completion>()));
    EXPECT_TRUE(is_silent(*sender));
    EXPECT_TRUE(is_silent(*receiver));
    await_messages(1);
    EXPECT_EQ(UCS_OK, flush(*ep));
}

TEST_F(Events, RmaDoesNotWakeItsTarget)
{
    open_pair();
    arm(*receiver, UCT_EVENT_RECV | UCT_EVENT_SEND_COMP);
    post(*ep, transfer(Op::put_short));
    post(*ep, transfer(Op::get_bcopy));
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_TRUE(is_silent(*receiver));
}

TEST_F(Events, MessageThatCameBeforeArmingIsNotSleptThrough)
{
    open_pair();
    receiver->polled = false;
    for (size_t i = 1; i <= 6; i++) {
        post(*ep, transfer(Op::am_short));
        ASSERT_EQ(UCS_OK, flush(*ep));
        ucs_status_t status = uct_iface_event_arm(receiver->iface, UCT_EVENT_RECV);
        EXPECT_TRUE(status == UCS_ERR_BUSY || (status == UCS_OK && wakes(*receiver)));
        sleep_on(*receiver, UCT_EVENT_RECV, [&] { return receiver->inbox.size() == i; });
    }
}

TEST_F(Events, ArmingAgainAndAgainLosesNothing)
{
    open_pair();
    for (size_t i = 1; i <= 9; i++) {
        for (size_t times = 0; times < i; times++)
            arm(*receiver, UCT_EVENT_RECV | (times % 2 == 0 ? 0 : UCT_EVENT_SEND_COMP));
        post(*ep, transfer(Op::am_short));
        ASSERT_TRUE(wakes(*receiver));
        await_messages(i);
    }
}

TEST_F(Events, ArrivalThatRacesWithArming)
{
    open_pair({{{"FC_ENABLE", "n"}}});
    receiver->polled = false;
    for (size_t i = 1; i <= 1500; i++) {
        post(*ep, transfer(Op::am_short));
        const double until = seconds_now() + static_cast<double>(random.below(60)) / 1e6;
        while (seconds_now() < until)
            continue;
        sleep_on(*receiver, UCT_EVENT_RECV, [&] { return receiver->inbox.size() == i; });
    }
    EXPECT_EQ(1500U, receiver->inbox.size());
}

TEST_F(Events, SenderSleepsThroughAFullRingAndAFlush)
{
    open_pair();
    size_t posted = 0;
    sleep_on(*sender, UCT_EVENT_SEND_COMP, [&] {
        posted += fill(*ep, transfer(Op::put_short));
        return posted > 5000;
    });
    sleep_on(*sender, UCT_EVENT_SEND_COMP, [&] { return uct_ep_flush(*ep, 0, nullptr) == UCS_OK; });
    EXPECT_EQ("", difference(target.first(16), source.first(16)));
}

/* A grant is unsolicited, yet a sender that sleeps for resources must see it. */
TEST_F(Events, GrantWakesASenderThatWaitsForCredit)
{
    open_pair({{{"FC_WND_SIZE", "8"}}});
    receiver->polled = false;
    const size_t sent = fill(*ep, transfer(Op::am_short));
    progress_until_quiet();
    arm(*sender, UCT_EVENT_SEND_COMP);
    sleep_on(*receiver, UCT_EVENT_RECV, [&] { return receiver->inbox.size() == sent; });
    ASSERT_TRUE(wakes(*sender));
    post(*ep, transfer(Op::am_short));
}

ONLY_IF(!on_xrc(), "there the event thread takes grants, and wakes the worker for each");
TEST_F(Events, GrantDoesNotWakeOneWhoWaitsOnlyForMessages)
{
    open_pair({{{"FC_WND_SIZE", "8"}}});
    for (int i = 0; i < 7; i++)
        post(*ep, transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, uct_iface_event_arm(sender->iface, UCT_EVENT_RECV));
    sender->polled = false;
    await_messages(7);
    progress_until_quiet();
    EXPECT_TRUE(is_silent(*sender));
}

/* Its peer is out of credit, so no further message will come. */
ONLY_IF(on_rcx(), "stock sleeps on");
ONLY_IF(sim::present(), "only the simulator keeps a ring full on demand");
TEST_F(Events, RoomForAGrantWakesOneWhoWaitsOnlyForMessages)
{
    open_pair({{{"FC_WND_SIZE", "8"}}});
    receiver->polled = false;
    const size_t sent = fill(*ep, transfer(Op::am_short));
    progress_until_quiet();
    {
        const sim::Pause pause;
        fill_to_the_brim(*ep->peer, Transfer{Op::put_short, target.first(8), source.first(8)});
        sleep_on(*receiver, UCT_EVENT_RECV, [&] { return receiver->inbox.size() == sent; });
        arm(*receiver, UCT_EVENT_RECV);
    }
    ASSERT_TRUE(wakes(*receiver));
    receiver->polled = true;
    post(*ep, transfer(Op::am_short));
}

TEST_F(Events, FailureWakesTheSender)
{
    open_pair(quick_timeouts());
    logs::capture();
    ep->lose_peer();
    progress_until_quiet();
    post(*ep, transfer(Op::put_short));
    sleep_on(*sender, UCT_EVENT_SEND_COMP, [&] { return !ep->errors.empty(); });
    EXPECT_EQ(1U, ep->errors.size());
}

/* It writes no CQE. One domain passes the fatal event on, if its UCX can; the other reads none. */
ONLY_IF(on_rcx(), "stock sleeps on");
TEST_F(Events, DeathOfTheAdapterWakesEachSleeperOnce)
{
    if (rerun_on())
        return;
    NodeOptions deaf;
    deaf.md_settings = {{"ASYNC_EVENTS", "n"}};
    open_pair({}, deaf);
    logs::capture();
    for (const Node *node : {sender, receiver}) {
        arm(*node, UCT_EVENT_RECV);
        EXPECT_TRUE(is_silent(*node));
    }
    sim::inject("dead=" + devices()[0].md_name);
    for (const Endpoint *end : {ep, ep->peer}) {
        ASSERT_TRUE(wakes(*end->node));
        sleep_on(*end->node, UCT_EVENT_RECV, [&] { return !end->errors.empty(); });
        EXPECT_EQ(std::vector{UCS_ERR_IO_ERROR}, end->errors);
    }
    for (const Node *node : {sender, receiver}) {
        arm(*node, UCT_EVENT_RECV);
        EXPECT_FALSE(wakes(*node, 0));
    }
    EXPECT_EQ(2U, logs::count({"the local device has died"}));
}

/* A broken CQ takes no CQE. Three ways lead its event to rcx. */
ONLY_IF(on_rcx(), "stock waits for completions that never come");
TEST_F(Events, ErrorOfACqFailsEachEndpointAndWakesItsSleeper)
{
    if (rerun_on())
        return;
    logs::capture(UCS_LOG_LEVEL_ERROR);
    for (const char *which : {":send", ":receive"}) {
        std::vector<Endpoint *> ends;
        std::vector<Completion *> completions;
        for (const Settings &domain : {Settings{}, Settings{{"MLX5_DEVX", "n"}},
                                       Settings{{"MLX5_DEVX", "n"}, {"ASYNC_EVENTS", "n"}}}) {
            NodeOptions options(Settings{{"RX_QUEUE_LEN", "16"}});
            options.md_settings = domain;
            Node &node = add_node(options);
            ends.push_back(&connect(node, node));
        }
        logs::clear();
        {
            sim::Pause pause;
            for (Endpoint *end : ends) {
                const Span buffer = end->node->allocate(200);
                completions.push_back(&make<Completion>());
                post(*end, Transfer{Op::put_zcopy, buffer.first(100), buffer.sub(100, 100),
                                    completions.back()});
            }
            sim::inject("cq-error=" + devices()[0].md_name + which);
        }
        for (Endpoint *end : ends) {
            sleep_on(*end->node, UCT_EVENT_RECV, [&] { return !end->peer->errors.empty(); });
            EXPECT_EQ(1U, end->errors.size()) << which;
            EXPECT_EQ(std::vector{UCS_ERR_IO_ERROR}, end->peer->errors) << which;
        }
        for (const Completion *completion : completions) {
            EXPECT_TRUE(completion->called_once());
            EXPECT_NE(UCS_OK, completion->status);
        }
        EXPECT_EQ(ends.size(), logs::count({"every endpoint of this interface fails"})) << which;

        /* Such an interface would lose all that a new connection sends. */
        Node &broken = *ends[0]->node;
        const Address address = broken.add_endpoint().address();
        EXPECT_EQ(UCS_ERR_IO_ERROR, v2::connect(broken.add_endpoint(), address));
        EXPECT_EQ(1U, logs::count({"cannot connect", "overrun"}));
        close_nodes();
    }
    open_pair();
    expect_working(*ep);
}

} // namespace
