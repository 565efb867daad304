/* SPDX-License-Identifier: BSD-3-Clause */
/* COALESCE: shared doorbells, packs of short messages, and the backstop. */
#include "common/extensions.h"
#include "common/fixture.h"
#include "common/pending.h"
#include "common/raw_peer.h"
#include "common/rerun.h"

#include <filesystem>
#include <fstream>
#include <sys/wait.h>
#include <thread>

namespace
{

CASES_ONLY_IF("Coalescing.*", on_rcx(), "stock rings for every request");

class Coalescing : public SimulatorFixture
{
protected:
    static constexpr size_t window = 64;
    const Settings on = {{"COALESCE", "y"}};
    /* So that a busy machine changes no count. */
    const Settings patient = on + Settings{{"MAX_HOLD_TIME", "100s"}};

    void open(const Settings &settings)
    {
        open_pair(settings);
        warm_up(*ep);
    }

    /* A queue gathers only once its slow path has given it a budget. */
    void warm_up(Endpoint &endpoint)
    {
        const size_t before = receiver->inbox.size();
        add(endpoint, transfer(Op::am_short));
        await_messages(before + 1);
        receiver->inbox.clear();
        progress_until_quiet();
    }

    static void add(Endpoint &endpoint, const Transfer &transfer, Caller caller = Caller())
    {
        const ucs_status_t status = try_post(endpoint, transfer);
        require_ok(status == UCS_INPROGRESS ? UCS_OK : status, caller);
    }

    Transfer message(size_t number, size_t length = 16, Op op = Op::am_short) const
    {
        Transfer transfer = {op, source.sub(number, length)};
        transfer.id = number % UCT_AM_ID_MAX;
        return transfer;
    }

    void burst(size_t count, size_t length = 16, Op op = Op::am_short)
    {
        for (size_t i = 0; i < count; i++)
            add(*ep, message(i, length, op));
    }

    void expect_in_order(size_t count, size_t length = 16)
    {
        await_messages(count);
        const std::vector<Message> inbox = std::exchange(receiver->inbox, {});
        ASSERT_EQ(count, inbox.size());
        for (size_t i = 0; i < count; i++) {
            ASSERT_EQ(i % UCT_AM_ID_MAX, inbox[i].id);
            ASSERT_EQ(source.sub(i, length).bytes(), inbox[i].bytes) << i;
        }
    }

    /* Without calling the sender. */
    void await_on_receiver_alone(size_t count)
    {
        sender->polled = false;
        await_messages(count);
        sender->polled = true;
    }

    size_t arrivals_so_far()
    {
        sender->polled = false;
        progress_until_quiet();
        sender->polled = true;
        return receiver->inbox.size();
    }

    /* Of the backstop's thread; -1 if there is none. */
    static long wake_ups()
    {
        for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
            std::ifstream status(task.path() / "status");
            std::string key, name;
            status >> key >> name;
            for (long count; name == "rcx-backstop" && status >> key;) {
                if (key == "voluntary_ctxt_switches:" && status >> count)
                    return count;
            }
        }
        return -1;
    }
};

TEST_F(Coalescing, BurstOfShortMessagesIsPacked)
{
    constexpr size_t windows = 12, messages = windows * window;
    for (const auto &[length, most] : {std::pair{16, 0.10}, {264, 0.25}}) {
        for (Op op : {Op::am_short, Op::am_short_iov}) {
            open(patient);
            const sim::Delta doorbells("doorbells"), wqes("wqes"), receives("receives");
            for (size_t i = 0; i < windows; i++) {
                burst(window, length, op);
                expect_in_order(window, length);
            }
            EXPECT_LE(doorbells(), most * messages) << length;
            EXPECT_LE(wqes(), most * messages) << length;
            EXPECT_LE(receives(), most * messages) << length;

            uint64_t posted = 0;
            require_ok(Extensions(sender->iface).iface_counter(sender->iface, "posted", &posted));
            EXPECT_EQ(1 + messages, posted);
        }
    }
}

TEST_F(Coalescing, EveryOperationSharesDoorbells)
{
    /* On DC these WQEs are longer, and fill the queue. */
    const size_t most = on_dc() ? 16 : 12;
    open(patient);
    for (Op op : all_ops()) {
        const sim::Delta doorbells("doorbells");
        for (size_t i = 0; i < window; i++)
            post(*ep, transfer(op, 100, takes_completion(op) ? &make<Completion>() : nullptr));
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_LE(doorbells(), most) << testing::PrintToString(op);
    }
    const sim::Delta doorbells("doorbells");
    const Atomic add_one = {UCT_ATOMIC_OP_ADD, 8, false, 1, 0, target};
    target.clear();
    for (size_t i = 0; i < window; i++)
        require_ok(retry([&] { return try_post(*ep, add_one); }));
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_LE(doorbells(), most);
    EXPECT_EQ(window, target.as<uint64_t>());
}

TEST_F(Coalescing, EndpointsInTurnShareDoorbellsToo)
{
    open(patient);
    std::vector<Endpoint *> endpoints = {ep};
    while (endpoints.size() < 4)
        endpoints.push_back(&connect(*sender, *receiver));
    const auto in_turn = [&] {
        for (size_t i = 0; i < 4 * 24; i++)
            add(*endpoints[i % 4], message(i));
        await_messages(4 * 24);
        receiver->inbox.clear();
    };
    in_turn();
    const sim::Delta doorbells("doorbells"), wqes("wqes");
    in_turn();
    EXPECT_LE(doorbells(), 14U);
    EXPECT_LE(wqes(), 18U);
}

TEST_F(Coalescing, MoreEndpointsThanItKeepsTrackOfLoseNothing)
{
    open(patient + Settings{{"TX_QUEUE_LEN", "16"}});
    std::vector<Endpoint *> endpoints;
    while (endpoints.size() < 270)
        endpoints.push_back(&connect(*sender, *receiver));
    for (int round = 0; round < 3; round++) {
        for (Endpoint *endpoint : endpoints)
            post(*endpoint, message(0));
    }
    await_messages(3 * endpoints.size());
}

TEST_F(Coalescing, PendingQueueSharesDoorbells)
{
    /* Gets are all signalled, so their queue drains one entry at a time. */
    for (Op op : {Op::put_short, Op::get_zcopy}) {
        open(patient + Settings{{"TX_QUEUE_LEN", "256"}});
        const Transfer request = transfer(op, op == Op::put_short ? 8 : 100);
        const auto try_again = [&] {
            const ucs_status_t status = try_post(*ep, request);
            return status == UCS_INPROGRESS ? UCS_OK : status;
        };
        std::deque<Pending> requests;
        {
            sim::Pause pause;
            fill(*ep, request);
            for (size_t i = 0; i < window; i++)
                require_ok(uct_ep_pending_add(*ep, &requests.emplace_back(try_again), 0));
        }
        const sim::Delta doorbells("doorbells");
        progress_until([&] { return requests.back().done; });
        EXPECT_LE(doorbells(), 14U) << testing::PrintToString(op);
        ASSERT_EQ(UCS_OK, flush(*ep));
    }
}

TEST_F(Coalescing, HoldsABurstBackUntilProgress)
{
    open(patient);
    burst(10);
    EXPECT_EQ(2U, arrivals_so_far()) << "the first two ring at once";
    uct_worker_progress(sender->worker);
    EXPECT_EQ(10U, arrivals_so_far());
    expect_in_order(10);
}

TEST_F(Coalescing, PingPongRingsAtOnce)
{
    open(patient);
    for (size_t i = 0; i < 200; i++) {
        add(*ep, message(i));
        await_on_receiver_alone(i + 1);
        uct_worker_progress(sender->worker);
    }
}

TEST_F(Coalescing, WhateverWaitsForTheBurstRings)
{
    const std::pair<const char *, std::function<void()>> ways[] = {
        {"flush", [&] { EXPECT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, 0, nullptr)); }},
        {"iface", [&] { EXPECT_EQ(UCS_INPROGRESS, uct_iface_flush(sender->iface, 0, nullptr)); }},
        {"arm", [&] { uct_iface_event_arm(sender->iface, UCT_EVENT_RECV); }},
        {"check", [&] { require_ok(uct_ep_check(*ep, 0, nullptr)); }},
        {"batch",
         [&] {
             const Extensions rcx(sender->iface);
             require_ok(rcx.batch_start(*ep));
             add(*ep, message(99));
             require_ok(rcx.batch_abort(*ep));
         }},
    };
    open(patient);
    for (const auto &[name, way] : ways) {
        SCOPED_TRACE(name);
        burst(10);
        way();
        EXPECT_EQ(10U, arrivals_so_far());
        expect_in_order(10);
        progress_until_quiet();
    }
}

TEST_F(Coalescing, MessageNeverOvertakesThePutBeforeIt)
{
    open(patient);
    size_t told = 0;
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        EXPECT_FALSE(target.sub(8 * (told++ / 3), 8).is_clear()) << told;
        return UCS_OK;
    };
    for (size_t i = 0; i < 10; i++) {
        add(*ep, Transfer{Op::put_short, source.first(8), target.sub(8 * i, 8)});
        for (int again = 0; again < 3; again++)
            add(*ep, message(0));
    }
    progress_until([&] { return told == 30; });
}

TEST_F(Coalescing, HandlerThatCallsProgressKeepsTheOrder)
{
    open(patient);
    for (uint8_t id = 0; id < UCT_AM_ID_MAX; id++) {
        receiver->handlers[id] = [this, id](void *data, size_t length, unsigned flags) {
            const std::string bytes(static_cast<char *>(data), length);
            receiver->inbox.push_back({id, bytes});
            EXPECT_TRUE(receiver->inbox.size() < 3 || flags == 0) << "it cannot be kept";
            while (id % 5 == 3 && random.one_in(2))
                uct_worker_progress(receiver->worker);
            EXPECT_EQ(bytes, std::string(static_cast<char *>(data), length));
            return UCS_OK;
        };
    }
    burst(200, 100);
    uct_worker_progress(sender->worker);
    sim::settle();
    expect_in_order(200, 100);
}

TEST_F(Coalescing, RefusesWhatIsRefusedWithoutIt)
{
    open(patient);
    logs::capture();
    burst(5);
    Transfer bad_id = message(0);
    bad_id.id = UCT_AM_ID_MAX;
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, try_post(*ep, bad_id));
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, try_post(*ep, message(0, sender->attr.cap.am.max_short + 1)));
    expect_in_order(5);
}

TEST_F(Coalescing, SlowReceiverStillStopsTheSender)
{
    open(patient + Settings{{"FC_WND_SIZE", "8"}});
    receiver->polled = false;
    size_t taken = 0;
    for (int round = 0; round < 4; round++) {
        taken += fill(*ep, message(0));
        progress_until_quiet();
    }
    EXPECT_LE(taken, 8U * 32);
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, message(0)));
    receiver->polled = true;
    await_messages(taken);
}

TEST_F(Coalescing, FailureCompletesWhatWasHeldBack)
{
    open(patient + quick_timeouts());
    logs::capture();
    ep->lose_peer();
    std::vector<Completion *> completions;
    for (size_t i = 0; i < 10; i++) {
        completions.push_back(&make<Completion>());
        add(*ep, transfer(Op::put_zcopy, 100, completions.back()));
        add(*ep, message(i));
    }
    progress_until([&] { return !ep->errors.empty(); });
    for (Completion *completion : completions) {
        EXPECT_TRUE(completion->called_once());
        EXPECT_NE(UCS_OK, completion->status);
    }
    EXPECT_NE(UCS_OK, try_post(*ep, message(0)));
}

TEST_F(Coalescing, ClosingInTheMiddleOfABurstLeavesNothingBehind)
{
    open(on);
    burst(10);
    ep->destroy();
    open(on);
    logs::capture();
    burst(10);
    close_nodes();
    sleep_until([] { return wake_ups() == -1; });
}

TEST_F(Coalescing, ThreadRingsForAProgramThatHasGoneAwayAndThenSleeps)
{
    open(on);
    burst(20);
    add(*ep, transfer(Op::put_short, 8));
    await_on_receiver_alone(20);
    sleep_until([&] { return !target.first(8).is_clear(); });

    sleep_until([] {
        const long before = wake_ups();
        std::this_thread::sleep_for(std::chrono::milliseconds(30));
        return before > 0 && wake_ups() == before;
    });
    expect_in_order(20);

    burst(20);
    await_on_receiver_alone(20);
    expect_in_order(20);
}

/* Pauses of about the hold time make the backstop's visits meet the posts. */
TEST_F(Coalescing, ThreadAndProgramNeverRingOverEachOther)
{
    open(on + Settings{{"MAX_HOLD_TIME", "50us"}});
    for (int round = 0; round < 150; round++) {
        const size_t count = random.between(1, 40);
        for (size_t i = 0; i < count; i++) {
            post(*ep, message(i));
            if (random.one_in(4))
                post(*ep, transfer(Op::put_short, 8));
            for (double until = seconds_now() + 1e-6 * random.below(random.one_in(8) ? 80 : 2);
                 seconds_now() < until;)
                ;
        }
        if (random.one_in(3))
            await_on_receiver_alone(count);
        expect_in_order(count);
        ASSERT_FALSE(HasFatalFailure());
    }
    expect_working(*ep, 1000);
}

TEST_F(Coalescing, ProgramThatKeepsGoingAwayIsLeftAlone)
{
    open(on + Settings{{"MAX_HOLD_TIME", "3ms"}});
    const sim::Delta wqes("wqes");
    for (int round = 0; round < 32; round++) {
        burst(20);
        await_on_receiver_alone(20);
        expect_in_order(20);
        uct_worker_progress(sender->worker);
    }
    EXPECT_GT(wqes(), 24U * 20) << "most bursts go as they would without coalescing";
}

TEST_F(Coalescing, ForkedChildLeavesTheBurstToItsParent)
{
    if (rerun_on())
        return;
    open(patient);
    burst(10);
    const pid_t child = fork();
    if (child == 0)
        _exit(wake_ups() == -1 ? 0 : 1);
    int status = -1;
    ASSERT_EQ(child, waitpid(child, &status, 0));
    EXPECT_EQ(0, status);
    expect_in_order(10);
}

TEST_F(Coalescing, SaysWhyItIsOffWithCounters)
{
    if (rerun_on())
        return;
    logs::capture();
    open(on + Settings{{"COUNTERS", "y"}});
    EXPECT_EQ(1U, logs::count({"COALESCE=y", "COUNTERS", "using n"})) << logs::text();
    burst(10);
    EXPECT_EQ(10U, arrivals_so_far());
}

TEST_F(Coalescing, PeerWithSmallBuffersGetsOrdinaryMessages)
{
    open_pair(patient, patient + Settings{{"SEG_SIZE", "1k"}});
    warm_up(*ep);
    const sim::Delta receives("receives"), doorbells("doorbells");
    burst(30, 200);
    expect_in_order(30, 200);
    EXPECT_EQ(30U, receives());
    EXPECT_LE(doorbells(), 5U);
}

CASES_ONLY_IF("Packs.*", on_rcx() && !on_dc(), "its peer is a bare RC QP, and packs are rcx's");

class Packs : public Coalescing
{
protected:
    RawPeer &open_to_raw_peer()
    {
        sender = receiver = &add_node(patient);
        auto &peer = make<RawPeer>(*sender);
        ep = &peer.endpoint;
        source = sender->allocate(buffer_length).randomize();
        return peer;
    }

    static std::string label(size_t id, size_t length)
    {
        return {static_cast<char>(length >> 3), static_cast<char>(length << 5 | id)};
    }

    /* The format, said again: the messages of a pack, or none if it is malformed. */
    static std::vector<Message> parse(const std::string &body)
    {
        std::vector<Message> messages;
        for (size_t at = 0; at != body.size();) {
            if (body.size() - at < 2)
                return {};
            const size_t word = uint8_t(body[at]) * 256 + uint8_t(body[at + 1]);
            if (body.size() - at - 2 < word / 32)
                return {};
            messages.push_back({uint8_t(word % 32), body.substr(at + 2, word / 32)});
            at += 2 + word / 32;
        }
        return messages;
    }
};

TEST_F(Packs, NeverGoToAPeerThatHasNotAnnouncedThem)
{
    RawPeer &peer = open_to_raw_peer();
    burst(20);
    for (size_t i = 0; i < 20; i++)
        ASSERT_EQ((std::string{'\0', char(i)} + source.sub(i, 16).bytes()), peer.receive().bytes);
}

TEST_F(Packs, FromAPeerAreDeliveredWholeOrDroppedWithAMessage)
{
    RawPeer &peer = open_to_raw_peer();
    logs::capture();
    size_t whole = 0, malformed = 0;
    for (int round = 0; round < 400; round++) {
        std::string body;
        for (size_t left = random.below(6); left != 0; left--) {
            const size_t length = random.below(random.one_in(4) ? 300 : 12);
            body += label(random.below(32), length) + source.sub(round, length).bytes();
        }
        if (random.one_in(3) && !body.empty())
            body[random.below(body.size())] = char(random.next());
        if (random.one_in(4))
            body.resize(random.below(body.size() + 3));

        logs::clear();
        peer.send({std::string("\0\xe2", 2) + body});
        progress_until_quiet();
        const std::vector<Message> expected = parse(body), inbox = std::exchange(sender->inbox, {});
        ASSERT_EQ(expected.size(), inbox.size());
        for (size_t i = 0; i < inbox.size(); i++) {
            ASSERT_EQ(expected[i].id, inbox[i].id);
            ASSERT_EQ(expected[i].bytes, inbox[i].bytes);
        }
        ASSERT_EQ(expected.empty(), logs::count({"dropped", "pack"}, UCS_LOG_LEVEL_ERROR));
        (expected.empty() ? malformed : whole)++;
    }
    EXPECT_GT(whole, 100U);
    EXPECT_GT(malformed, 100U);
}

} // namespace
