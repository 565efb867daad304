/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinned memory that follows use, and what a program must not notice of it. */
#include "common/fixture.h"

namespace
{

CASES_ONLY_IF("Growth.*", on_rcx() && sim::present(),
              "stock pins all at once, and only the simulator counts pinned bytes");

class Growth : public Fixture
{
protected:
    static constexpr size_t MiB = 1 << 20;

    /* Each message starts with its number, and handler 0 keeps those that `keeps` picks. */
    void expect_in_order(const std::function<bool()> &keeps = [] { return false; })
    {
        receiver->handlers[0] = [this, keeps](void *data, size_t length, unsigned flags) {
            const Span message = {static_cast<uint8_t *>(data), length};
            EXPECT_EQ("", difference(message.bytes(), numbered(arrived).bytes())) << arrived;
            arrived++;
            if (!(flags & UCT_CB_PARAM_FLAG_DESC) || !keeps())
                return UCS_OK;
            kept_.emplace_back(message, arrived - 1);
            return UCS_INPROGRESS;
        };
    }

    Span numbered(size_t number) const { return source.sub(number % 100000, 200); }

    void send(size_t count)
    {
        while (count-- != 0)
            post(*ep, Transfer{Op::am_bcopy, numbered(sent++)});
    }

    void await_all()
    {
        progress_until([&] { return arrived == sent; });
    }

    void TearDown() override
    {
        for (const auto &[message, number] : kept_) {
            EXPECT_EQ("", difference(message.bytes(), numbered(number).bytes())) << number;
            uct_iface_release_desc(message.data);
        }
        Fixture::TearDown();
    }

    /* Flow control would stop a sender before the queue does. */
    const Settings plain = {{"SRQ_TOPO", "cyclic_emulated"}, {"FC_ENABLE", "n"}};
    size_t sent = 0, arrived = 0;

private:
    std::vector<std::pair<Span, size_t>> kept_;
};

TEST_F(Growth, InterfacePinsLittleWhileItsProgramKeepsUp)
{
    const sim::Delta pinned("pinned_bytes");
    open_pair({plain});
    expect_in_order();
    send(1);
    await_all();
    /* Two interfaces, and the fixture's buffers, which count once for each of their two keys. */
    EXPECT_LE(pinned(), 2 * (4 * MiB + 2 * buffer_length));

    const sim::Delta later("pinned_bytes");
    while (sent < 10000) {
        send(20);
        await_all();
    }
    EXPECT_LE(later(), 2 * MiB) << "only the buffers of unsignalled sends may be added";
}

TEST_F(Growth, QueueStartsAsDeepAsItIsToldTo)
{
    for (const auto &[setting, depth] : std::vector<std::pair<Settings, size_t>>{
             {{}, 127},
             {{{"RX_QUEUE_LEN_INIT", "300"}}, 511},
             {{{"RX_QUEUE_LEN_INIT", "inf"}, {"RX_QUEUE_LEN", "1000"}}, 1000},
             {{{"RNR_RETRY_COUNT", "6"}, {"RX_QUEUE_LEN", "1000"}}, 1000}}) {
        open_pair({plain}, {plain + setting});
        receiver->polled = false;
        const sim::Delta refusals("rnr_naks"), taken("receives");
        send(depth);
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_EQ(0U, refusals()) << depth;
        /* A shallow queue that is used up may deepen at any moment. */
        if (depth == 1000) {
            send(1);
            progress_until([&] { return refusals() != 0; });
            EXPECT_EQ(depth, taken());
        }
        receiver->polled = true;
        ASSERT_EQ(UCS_OK, flush(*ep));
        close_nodes();
    }
}

TEST_F(Growth, EventThreadDeepensTheQueueOfAProgramThatCallsNoProgress)
{
    open_pair({plain});
    expect_in_order([&] { return random.one_in(5); });
    send(1234);
    await_all();

    receiver->polled = false;
    send(4000);
    ASSERT_EQ(UCS_OK, flush(*ep));
    receiver->polled = true;
    send(10000);
    await_all();
}

TEST_F(Growth, QueueStopsAtItsLimit)
{
    open_pair({plain}, {plain + Settings{{"RX_QUEUE_LEN", "600"}}});
    expect_in_order();
    const sim::Delta taken("receives");
    receiver->polled = false;
    send(600);
    ASSERT_EQ(UCS_OK, flush(*ep));
    const sim::Delta refusals("rnr_naks");
    send(1);
    progress_until([&] { return refusals() != 0; });
    EXPECT_EQ(600U, taken());
    receiver->polled = true;
    await_all();
}

TEST_F(Growth, QueueGrowsAheadOfABacklog)
{
    open_pair({plain});
    expect_in_order([&] { return random.one_in(5); });
    const sim::Delta refusals("rnr_naks");
    for (size_t backlog = 100; backlog < 4000; backlog *= 2) {
        receiver->polled = false;
        send(backlog);
        ASSERT_EQ(UCS_OK, flush(*ep));
        receiver->polled = true;
        await_all();
    }
    EXPECT_EQ(0U, refusals());
}

TEST_F(Growth, QueueThatCannotGrowLosesNothing)
{
    logs::capture();
    open_pair({plain + Settings{{"TX_BUFS_GROW", "512"}}}, {plain});
    expect_in_order();
    send(1);
    await_all();
    sim::inject("memlock=" + std::to_string(sim::counter("pinned_bytes")));

    receiver->polled = false;
    send(200);
    progress_until([&] { return logs::text().find("rcx_receive_reserve") != std::string::npos; });
    receiver->polled = true;
    send(10000);
    await_all();
}

TEST_F(Growth, IncastLosesNothingAndIsNotRefusedOnceTheQueueHasGrown)
{
    const size_t senders = 500, each = 4;
    open_pair({plain});
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        arrived++;
        return UCS_OK;
    };
    std::vector<Endpoint *> endpoints = {ep};
    while (endpoints.size() < senders)
        endpoints.push_back(&connect(*sender, *receiver));

    /* The receiver starts only once the adapter has delivered all that it can. */
    auto incast = [&] {
        const sim::Delta refusals("rnr_naks");
        receiver->polled = false;
        for (; sent == arrived || sent % (senders * each) != 0; sent++)
            post(*endpoints[sent % senders], transfer(Op::am_short, 100));
        progress_until([&] {
            return refusals() != 0 || uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK;
        });
        receiver->polled = true;
        await_all();
        return refusals();
    };
    printf("receiver not ready: %lu times in the first incast\n", incast());
    /* A backlog that fills less than half of the queue makes it grow no further. */
    for (int round = 0; round < 5; round++)
        incast();
    EXPECT_EQ(0U, incast());
}

} // namespace
