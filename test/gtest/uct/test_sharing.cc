/* SPDX-License-Identifier: BSD-3-Clause */
/* What the endpoints of an interface share: buffers, bytes of gets, CQs and the receive queue. */
#include "common/extensions.h"
#include "common/fixture.h"
#include "common/pending.h"

namespace
{

CASES_ONLY_IF("Sharing.*:ScarceResource.*", on_rcx(),
              "stock shares one CQ, and stops where these go on");

class Sharing : public Fixture
{
protected:
    std::vector<Endpoint *> connect_many(size_t count)
    {
        std::vector<Endpoint *> endpoints = {ep};
        while (endpoints.size() < count)
            endpoints.push_back(&connect(*sender, *receiver));
        return endpoints;
    }

    ucs_status_t post_once(Endpoint &endpoint, Op op, size_t length)
    {
        const ucs_status_t status = try_post(endpoint, transfer(op, length));
        return status == UCS_INPROGRESS ? UCS_OK : status;
    }

    /* As UCP does it. Each call of `sent` stands for one request. */
    void send_or_queue(Endpoint &endpoint, Op op, size_t length, const std::function<void()> &sent)
    {
        Pending &request = make<Pending>([=, &endpoint] {
            const ucs_status_t status = post_once(endpoint, op, length);
            if (status == UCS_OK)
                sent();
            return status;
        });
        if (request.send() != UCS_OK)
            require_ok(uct_ep_pending_add(endpoint, &request, 0));
    }

    void count_messages()
    {
        receiver->handlers[0] = [this](void *, size_t, unsigned) {
            arrived++;
            return UCS_OK;
        };
    }

    /* Leaves one chunk of send buffers, too few to reach a request that is signalled anyway. */
    void open_with_buffers_that_cannot_grow(size_t endpoints)
    {
        logs::capture();
        open_pair({{{"TX_BUFS_GROW", "8"}, {"DM_COUNT", "0"}}});
        count_messages();
        connect_many(endpoints);
        post(*ep, transfer(Op::put_bcopy));
        require_ok(flush(*ep));
        sim::inject("memlock=" + std::to_string(sim::counter("pinned_bytes")));
    }

    size_t arrived = 0;
};

struct Scarcity {
    const char *name;
    Settings settings;
    Op op;
};

void PrintTo(const Scarcity &scarcity, std::ostream *out)
{
    *out << scarcity.name;
}

class ScarceResource : public Sharing, public testing::WithParamInterface<Scarcity>
{
};

TEST_P(ScarceResource, GoesToTheWaitingEndpointsInTurn)
{
    constexpr size_t count = 5, each = 200;
    open_pair(GetParam().settings);
    const std::vector<Endpoint *> endpoints = connect_many(count);
    fill(*ep, transfer(GetParam().op, 1000));

    std::vector<size_t> order;
    for (size_t i = 0; i < count; i++) {
        for (size_t n = 0; n < each; n++)
            send_or_queue(*endpoints[i], GetParam().op, 1000, [&order, i] { order.push_back(i); });
    }
    progress_until([&] { return order.size() == count * each; });
    for (size_t turn = 0; turn < order.size(); turn++)
        ASSERT_EQ(turn % count, order[turn]) << "turn " << turn;
}

TEST_P(ScarceResource, IsNotTakenFromThemByAnEndpointThatNeverQueues)
{
    open_pair(GetParam().settings);
    Endpoint &patient = connect(*sender, *receiver);
    Completion &first = make<Completion>();
    bool served = false;
    first.then = [&] { EXPECT_EQ(UCS_ERR_NO_RESOURCE, post_once(*ep, GetParam().op, 1000)); };
    post(*ep, transfer(Op::get_bcopy, 1000, &first));
    fill(*ep, transfer(GetParam().op, 1000));
    send_or_queue(patient, GetParam().op, 1000, [&] { served = true; });
    ASSERT_FALSE(served);
    progress_until([&] { return served; });
    EXPECT_TRUE(first.called_once());
}

const Scarcity scarcities[] = {
    {"buffers", {{"TX_MAX_BUFS", "16"}, {"DM_COUNT", "0"}}, Op::put_bcopy},
    {"get_bytes", {{"TX_NUM_GET_BYTES", "8k"}}, Op::get_zcopy},
    {"both",
     {{"TX_MAX_BUFS", "8"}, {"TX_NUM_GET_BYTES", "8000"}, {"DM_COUNT", "0"}},
     Op::get_bcopy},
};
INSTANTIATE_TEST_SUITE_P(, ScarceResource, testing::ValuesIn(scarcities),
                         testing::PrintToStringParamName());

ONLY_IF(sim::present(), "only the simulator limits locked memory on demand");
TEST_F(Sharing, PoolThatCannotGrowGetsItsBuffersBackFromUnsignalledSends)
{
    logs::capture();
    open_pair({{{"TX_BUFS_GROW", "64"}, {"DM_COUNT", "0"}}});
    count_messages();
    const std::vector<Endpoint *> endpoints = connect_many(40);
    post(*ep, transfer(Op::am_bcopy, 4000));
    sim::inject("memlock=" + std::to_string(sim::counter("pinned_bytes")));

    for (Endpoint *endpoint : endpoints) {
        for (int i = 0; i < 20; i++)
            send_or_queue(*endpoint, Op::am_bcopy, 4000, [] {});
    }
    progress_until([&] { return arrived == 1 + 40 * 20; });
    /* Again, for a program that never queues. */
    for (Endpoint *endpoint : endpoints) {
        for (int i = 0; i < 20; i++)
            post(*endpoint, transfer(Op::am_bcopy, 4000));
    }
    progress_until([&] { return arrived == 1 + 2 * 40 * 20; });
}

/* An endpoint that has had its turn asks for nothing more, so nothing later would signal for it. */
ONLY_IF(sim::present(), "only the simulator limits locked memory on demand");
TEST_F(Sharing, PoolThatCannotGrowServesALongLineOfSingleRequests)
{
    constexpr size_t count = 40;
    open_with_buffers_that_cannot_grow(count);
    size_t sent = 0;
    for (Endpoint &endpoint : sender->endpoints)
        send_or_queue(endpoint, Op::am_bcopy, 4000, [&] { sent++; });
    EXPECT_LT(2 * sent, count) << "one round of buffers would serve all that wait";
    progress_until([&] { return arrived == count; });
}

ONLY_IF(sim::present(), "only the simulator limits locked memory on demand");
TEST_F(Sharing, PoolThatCannotGrowGetsItsBuffersBackFromABatchThatTookThemAll)
{
    open_with_buffers_that_cannot_grow(2);
    const Extensions rcx(sender->iface);
    require_ok(rcx.batch_start(*ep));
    const size_t batched = fill(*ep, transfer(Op::am_bcopy, 4000));
    require_ok(rcx.batch_complete(*ep));
    post(sender->endpoints.back(), transfer(Op::am_bcopy, 4000));
    progress_until([&] { return arrived == batched + 1; });
    EXPECT_GT(batched, 0U);
}

TEST_F(Sharing, BuffersOfAnIdleEndpointServeOthersWhileAStalledOneHoldsTheRest)
{
    open_pair({{{"TX_MAX_BUFS", "32"}, {"DM_COUNT", "0"}, {"TIMEOUT", "1000s"}}});
    count_messages();
    Endpoint &idle = connect(*sender, *receiver), &stalled = connect(*sender, *receiver);
    stalled.peer->destroy();
    progress_until_quiet();

    /* Whichever buffers it gets, the stalled endpoint leaves it some that bring no completion. */
    for (int i = 0; i < 24; i++)
        post(idle, transfer(Op::put_bcopy, 100));
    fill(stalled, transfer(Op::put_bcopy, 100));
    for (int i = 0; i < 100; i++)
        send_or_queue(*ep, Op::am_bcopy, 100, [] {});
    progress_until([&] { return arrived == 100; });
    stalled.abandon();
}

ONLY_IF(sim::present(), "only the simulator counts pinned bytes");
TEST_F(Sharing, PinnedSendMemoryDoesNotGrowWithTheEndpoints)
{
    open_pair();
    const std::vector<Endpoint *> endpoints = connect_many(400);
    const sim::Delta pinned("pinned_bytes");
    uint64_t &fetched = make<uint64_t>();
    size_t buffers = 0;
    for (Endpoint *endpoint : endpoints) {
        for (int i = 0; i < 16; i++) {
            buffers += post_once(*endpoint, Op::put_bcopy, 8) == UCS_OK;
            try_post(*endpoint, transfer(Op::put_zcopy, 8, &make<Completion>()));
            try_post(*endpoint, Atomic{UCT_ATOMIC_OP_ADD, 8, true, 1, 0, target.sub(64, 8),
                                       &fetched, &make<Completion>()});
        }
    }
    EXPECT_GE(buffers, 4096U);
    /* Stock takes 40 MiB, and the replies of atomics one more; each counts twice, for two keys. */
    EXPECT_LE(pinned(), 2 * 41U << 20);
    for (Endpoint *endpoint : endpoints)
        ASSERT_EQ(UCS_OK, flush(*endpoint));
}

TEST_F(Sharing, LongRingCanBeFilledBesideStalledEndpoints)
{
    for (size_t length : {1024, 4096}) {
        open_pair({{{"TX_QUEUE_LEN", std::to_string(length)}, {"TIMEOUT", "1000s"}}});
        for (int stalled = 0; stalled <= 2; stalled++) {
            EXPECT_GE(fill(*ep, transfer(Op::put_short, 8)), length - 4) << stalled;
            ASSERT_EQ(UCS_OK, flush(*ep));
            Endpoint &other = connect(*sender, *receiver);
            other.peer->destroy();
            fill(other, transfer(Op::put_short, 8));
        }
    }
}

TEST_F(Sharing, CqEntriesThatADestroyedEndpointHadBorrowedComeBack)
{
    open_pair({{{"TX_CQ_LEN", "256"}}});
    const size_t room = fill(*ep, transfer(Op::put_short, 8));
    ASSERT_EQ(UCS_OK, flush(*ep));
    for (int round = 0; round < 4; round++) {
        /* It ends where its next signal is furthest, and so has borrowed most. */
        Endpoint &passing = connect(*sender, *receiver);
        for (int i = 0; i < 64; i++) {
            post(passing, transfer(Op::put_short, 8));
            progress_until_quiet();
        }
        passing.destroy();
        progress_until_quiet();
    }
    EXPECT_EQ(room, fill(*ep, transfer(Op::put_short, 8)));
}

/* Its room then ends before the request that it had meant to signal. */
TEST_F(Sharing, EndpointThatLosesItsBorrowedCqEntriesToAStalledOneGoesOn)
{
    open_pair({{{"TX_CQ_LEN", "256"}, {"TIMEOUT", "1000s"}}});
    Endpoint &stalled = connect(*sender, *receiver);
    stalled.peer->destroy();
    for (int i = 0; i < 66; i++) {
        post(*ep, transfer(Op::put_short, 8));
        progress_until_quiet();
    }
    fill(stalled, transfer(Op::put_short, 8));
    require_ok(uct_ep_check(*ep, 0, nullptr));
    EXPECT_GT(fill(stalled, transfer(Op::put_short, 8)), 0U) << "no entries changed hands";
    for (int i = 0; i < 200; i++)
        post(*ep, transfer(Op::put_short, 8));
    stalled.abandon();
}

ONLY_IF(sim::present(), "only the simulator loses packets on demand");
TEST_F(Sharing, SenderThatStopsInMidMessageHoldsUpNobodyElse)
{
    open_pair({{{"SEG_SIZE", "65000"},
                {"RX_QUEUE_LEN", "127"},
                {"TX_BUFS_GROW", "64"},
                {"TIMEOUT", "1000s"}}});
    count_messages();
    const std::vector<Endpoint *> endpoints = connect_many(41);
    const sim::Delta entries_taken("receives");
    const uint64_t lost_before = sim::counter("packets_lost");
    size_t healthy = 0;
    sim::inject("loss=0.5");
    for (size_t i = 1; i < endpoints.size(); i++)
        post(*endpoints[i], transfer(Op::am_bcopy, 60000));
    progress_until([&] { return sim::counter("packets_lost") >= lost_before + 25; });
    for (size_t i = 1; i < endpoints.size(); i++)
        endpoints[i]->destroy();
    sim::heal();

    receiver->handlers[1] = [&](void *, size_t, unsigned) {
        healthy++;
        return UCS_OK;
    };
    for (int i = 0; i < 1000; i++)
        post(*ep, Transfer{Op::am_bcopy, source.first(200), {}, nullptr, 1});
    progress_until([&] { return healthy == 1000; });
    EXPECT_GT(entries_taken(), arrived + healthy) << "no sender stopped in mid-message";
}

} // namespace
