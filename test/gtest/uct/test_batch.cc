/* SPDX-License-Identifier: BSD-3-Clause */
/* One doorbell for many requests. */
#include "common/extensions.h"
#include "common/fixture.h"
#include "common/pending.h"
#include "common/raw_peer.h"

namespace
{

CASES_ONLY_IF("Batch.*", on_rcx(), "stock rings for every request");

class Batch : public Fixture
{
protected:
    void open(const Settings &settings = {})
    {
        open_pair(settings);
        rcx.emplace(sender->iface);
    }

    RawPeer &open_to_raw_peer()
    {
        sender = receiver = &add_node({{{"FC_WND_SIZE", "16"}}});
        auto &peer = make<RawPeer>(*sender);
        ep = &peer.endpoint;
        rcx.emplace(sender->iface);
        source = sender->allocate(buffer_length);
        return peer;
    }

    void start() { require_ok(rcx->batch_start(*ep)); }

    void add(const Transfer &transfer, Caller caller = Caller())
    {
        ucs_status_t status = try_post(*ep, transfer);
        require_ok(status == UCS_INPROGRESS ? UCS_OK : status, caller);
    }

    void add_one_of_each(Completion &completion)
    {
        for (Op op : all_ops())
            add(transfer(op, 200, takes_completion(op) ? &completion : nullptr));
        add(transfer(Op::put_short, sender->attr.cap.put.max_short));
        EXPECT_EQ(UCS_INPROGRESS, try_post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, true, 1, 0, target,
                                                       &make<uint64_t>(), &completion}));
    }

    void expect_nothing_sent()
    {
        progress_until_quiet();
        EXPECT_TRUE(receiver->inbox.empty());
        EXPECT_TRUE(target.is_clear());
    }

    /* How many of each kind of request the endpoint takes, in a batch that is then dropped. */
    std::vector<size_t> room()
    {
        std::vector<size_t> counts;
        for (Op op : {Op::put_short, Op::am_short, Op::put_bcopy, Op::put_zcopy, Op::get_zcopy}) {
            start();
            counts.push_back(
                fill(*ep, transfer(op, 200, is_zcopy(op) ? &make<Completion>() : nullptr)));
            require_ok(rcx->batch_abort(*ep));
        }
        return counts;
    }

    std::optional<Extensions> rcx;
};

TEST_F(Batch, Of32RingsOnceAndOnlyWhenComplete)
{
    open();
    const sim::Delta doorbells("doorbells");
    start();
    for (size_t i = 0; i < 32; i++)
        add({Op::am_short, source.sub(i, 16)});
    expect_nothing_sent();
    ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep));
    await_messages(32);
    for (size_t i = 0; i < 32; i++)
        EXPECT_EQ(source.sub(i, 16).bytes(), receiver->inbox[i].bytes);
    EXPECT_EQ(1U, sim::present() ? doorbells() : 1);
}

ONLY_IF(sim::present(), "only the simulator counts doorbells");
TEST_F(Batch, OfOneGoesAsASinglePostDoesAndOfNoneDoesNotRing)
{
    open();
    const sim::Delta doorbells("doorbells"), blueflame("blueflame_writes");
    add(transfer(Op::am_short, 100));
    const uint64_t single = blueflame();
    for (size_t count : {0, 1}) {
        start();
        if (count != 0)
            add(transfer(Op::am_short, 100));
        ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep));
        EXPECT_EQ(1 + count, doorbells());
        EXPECT_EQ(single * (1 + count), blueflame());
    }
}

TEST_F(Batch, CarriesAStreamOfEveryOperationBetweenAbortedOnes)
{
    for (const char *mode : {"auto", "db_lock"}) {
        open({{"MMIO_MODE", mode}, {"FC_WND_SIZE", "32"}});
        Stream &stream = add_stream(*ep), &back = add_stream(*ep->peer);
        Completion &never = make<Completion>();
        while (stream.posted < 8000) {
            const bool aborted = random.one_in(3);
            ASSERT_EQ(UCS_OK, retry([&] { return rcx->batch_start(*ep); }));
            for (size_t left = random.below(40); left != 0 && !stream.round_is_full(); left--) {
                if (aborted)
                    try_post(*ep, transfer(random.pick(all_ops()), 200, &never));
                else
                    stream.try_step();
                if (random.one_in(10))
                    progress();
            }
            ASSERT_EQ(UCS_OK, aborted ? rcx->batch_abort(*ep) : rcx->batch_complete(*ep));
            back.try_step();
            progress();
            if (stream.round_is_full() || back.round_is_full() || random.one_in(20)) {
                stream.finish_round();
                back.finish_round();
            }
        }
        stream.finish_round();
        back.finish_round();
        EXPECT_EQ(1, never.count);
        expect_nothing_sent();
    }
}

TEST_F(Batch, AbortRestoresRingCreditsAndDescriptorsExactly)
{
    open({{"FC_WND_SIZE", "40"},
          {"TX_MAX_BUFS", "32"},
          {"TX_BUFS_GROW", "32"},
          {"TX_CQ_LEN", "128"},
          {"TX_NUM_GET_BYTES", "4k"}});
    const std::vector<size_t> before = room();
    Completion &never = make<Completion>();
    const sim::Delta doorbells("doorbells");
    for (int round = 0; round < 100; round++) {
        start();
        add_one_of_each(never);
        ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
    }
    EXPECT_EQ(before, room());
    EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, 0, nullptr));
    expect_nothing_sent();
    EXPECT_EQ(1, never.count);
    EXPECT_EQ(0U, sim::present() ? doorbells() : 0);
    expect_working(*ep, 1000);
}

/* Each is sent only once, so one that went down with a batch would stall a peer for good. */
TEST_F(Batch, AbortLosesNeitherACreditRequestNorAGrant)
{
    RawPeer &peer = open_to_raw_peer();
    peer.send({std::string("\x00\x20", 2)});
    await_messages(1);

    start();
    EXPECT_EQ(16U, fill(*ep, transfer(Op::am_short)));
    ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
    ASSERT_EQ(16U, fill(*ep, transfer(Op::am_short)));
    for (int left = 16; left > 0; left--) {
        const uint8_t flags = left == 16 ? 0x80 : left == 8 ? 0x20 : left == 4 ? 0x40 : 0;
        EXPECT_EQ(flags, static_cast<uint8_t>(peer.receive().bytes.at(1))) << left;
    }

    /* A request and a grant that come while the batch is open. */
    start();
    peer.send({std::string("\x00\xc0", 2)});
    await_messages(2);
    EXPECT_TRUE(peer.is_quiet());
    ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
    EXPECT_EQ(std::string("\x00\xe0", 2), peer.receive().bytes);
    EXPECT_EQ(16U, fill(*ep, transfer(Op::am_short)));
}

TEST_F(Batch, AbortAfterAGrantLeavesNoMoreCreditsThanTheWindow)
{
    RawPeer &peer = open_to_raw_peer();
    start();
    for (int i = 0; i < 5; i++)
        add(transfer(Op::am_short));
    peer.send({std::string("\x00\x80", 2)});
    await_messages(1);
    ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
    EXPECT_EQ(16U, fill(*ep, transfer(Op::am_short)));
}

TEST_F(Batch, AbortDoesNotRepeatTheGrantThatLeftJustBeforeIt)
{
    RawPeer &peer = open_to_raw_peer();
    peer.send({std::string("\x00\x20", 2)});
    await_messages(1);
    add(transfer(Op::am_short));
    start();
    add(transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
    add(transfer(Op::am_short));
    for (uint8_t flags : {0x80, 0})
        EXPECT_EQ(flags, static_cast<uint8_t>(peer.receive().bytes.at(1)));
}

TEST_F(Batch, AnswersASoftRequestOnItsNextMessage)
{
    RawPeer &peer = open_to_raw_peer();
    start();
    add(transfer(Op::am_short));
    peer.send({std::string("\x00\x20", 2)});
    await_messages(1);
    add(transfer(Op::am_short));
    add(transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep));
    for (uint8_t flags : {0, 0x80, 0})
        EXPECT_EQ(flags, static_cast<uint8_t>(peer.receive().bytes.at(1)));
}

ONLY_IF(sim::present(), "only the simulator counts fenced requests");
TEST_F(Batch, AbortKeepsAFenceExactlyIfNoRequestThatLeftHasObeyedIt)
{
    open({{"FENCE", "weak"}});
    for (bool obeyed : {false, true}) {
        const sim::Delta fenced("wqes_fenced");
        require_ok(uct_ep_fence(*ep, 0));
        if (obeyed)
            add(transfer(Op::get_bcopy));
        start();
        add(transfer(Op::get_bcopy));
        ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
        add(transfer(Op::get_bcopy));
        progress_until_quiet();
        EXPECT_EQ(1U, fenced()) << obeyed;
    }
}

ONLY_IF(sim::present(), "only the simulator counts CQEs");
TEST_F(Batch, AbortDoesNotPutOffTheNextSignal)
{
    open();
    start();
    fill(*ep, transfer(Op::put_short, 8));
    ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));

    auto cqes_of_100_puts = [&](Endpoint &endpoint) {
        const sim::Delta cqes("cqes");
        for (int i = 0; i < 100; i++)
            post(endpoint, transfer(Op::put_short, 8));
        sim::settle();
        return cqes();
    };
    const uint64_t usual = cqes_of_100_puts(connect(*sender, *receiver));
    EXPECT_GT(usual, 0U);
    EXPECT_EQ(usual, cqes_of_100_puts(*ep));
}

TEST_F(Batch, ThatHoldsAFailedRequestIsAbortedByComplete)
{
    open();
    logs::capture();
    const std::vector<size_t> before = room();
    Completion &never = make<Completion>();
    start();
    add_one_of_each(never);
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, try_post(*ep, transfer(Op::am_short, 100000)));
    try_post(*ep, transfer(Op::am_short));
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, rcx->batch_complete(*ep));
    expect_nothing_sent();
    EXPECT_EQ(1, never.count);
    EXPECT_EQ(before, room());
    expect_working(*ep);
}

TEST_F(Batch, ThatFillsTheRingSendsWhatFitted)
{
    open({{"FC_ENABLE", "n"}});
    size_t sent = 0;
    for (int round = 0; round < 5; round++) {
        start();
        sent += fill(*ep, transfer(Op::am_short, 100));
        ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep));
        await_messages(sent);
        ASSERT_EQ(UCS_OK, flush(*ep));
    }
    EXPECT_EQ(sent, receiver->inbox.size());
    EXPECT_GT(sent, 0U);
}

TEST_F(Batch, LetsProgressCompleteEarlierRequestsAndServeOtherEndpoints)
{
    open();
    Endpoint &other = connect(*sender, *receiver);
    Completion &earlier = make<Completion>();
    add(transfer(Op::get_bcopy, 16, &earlier));
    start();
    add(transfer(Op::am_short));
    EXPECT_EQ(UCS_OK, earlier.wait());
    expect_working(other, 1000);
    expect_nothing_sent();
    ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep));
    await_messages(1);
}

TEST_F(Batch, CallsOutOfTurnAreRefused)
{
    open();
    logs::capture();
    EXPECT_EQ(UCS_ERR_NO_ELEM, rcx->batch_complete(*ep));
    EXPECT_EQ(UCS_ERR_NO_ELEM, rcx->batch_abort(*ep));
    EXPECT_TRUE(UCS_STATUS_IS_ERR(rcx->batch_start(sender->add_endpoint())));
    start();
    add(transfer(Op::am_short));
    EXPECT_EQ(UCS_ERR_BUSY, rcx->batch_start(*ep));
    EXPECT_EQ(UCS_ERR_BUSY, uct_ep_flush(*ep, 0, nullptr));
    EXPECT_EQ(UCS_ERR_BUSY, uct_iface_flush(sender->iface, 0, nullptr));
    EXPECT_EQ(UCS_ERR_BUSY, uct_ep_check(*ep, 0, nullptr));
    ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep));
    await_messages(1);
}

TEST_F(Batch, IsDroppedByCancelAndByDestroy)
{
    open();
    Completion &never = make<Completion>();
    start();
    add_one_of_each(never);
    flush(*ep, UCT_FLUSH_FLAG_CANCEL);
    EXPECT_EQ(UCS_ERR_CANCELED, try_post(*ep, transfer(Op::am_short)));
    EXPECT_EQ(UCS_ERR_CANCELED, rcx->batch_complete(*ep));

    ep = &connect(*sender, *receiver);
    start();
    add_one_of_each(never);
    ep->destroy();
    expect_nothing_sent();
    EXPECT_EQ(1, never.count);
    EXPECT_EQ(UCS_OK, uct_iface_flush(sender->iface, 0, nullptr));
}

TEST_F(Batch, WhoseEndpointFailsMeanwhileIsNoSuccess)
{
    open(quick_timeouts());
    logs::capture();
    ep->lose_peer();
    add(transfer(Op::put_short));
    Completion &completion = make<Completion>();
    start();
    add(transfer(Op::put_zcopy, 100, &completion));
    progress_until([&] { return !ep->errors.empty(); });
    EXPECT_TRUE(UCS_STATUS_IS_ERR(rcx->batch_complete(*ep)));
    EXPECT_TRUE(UCS_STATUS_IS_ERR(rcx->batch_start(*ep)));
    progress_until_quiet();
    EXPECT_EQ(0U, completion.calls);
}

TEST_F(Batch, CannotOvertakePendingRequests)
{
    open({{"FC_WND_SIZE", "64"}});
    receiver->polled = false;
    const size_t sent = fill(*ep, transfer(Op::am_short));
    for (int i = 0; i < 20; i++) {
        require_ok(uct_ep_pending_add(*ep, &make<Pending>([this] {
            EXPECT_EQ(UCS_ERR_BUSY, rcx->batch_start(*ep));
            return try_post(*ep, transfer(Op::am_short));
        }),
                                      0));
    }
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, rcx->batch_start(*ep));
    progress_until_quiet();

    sender->polled = false;
    receiver->polled = true;
    await_messages(sent);
    progress_until_quiet();
    sender->polled = true;
    await_messages(sent + 20);
}

TEST_F(Batch, AndEveryOtherExtensionRefusesAnotherTransport)
{
    open();
    NodeOptions verbs;
    verbs.transport = "rc_verbs";
    Node &node = add_closed_node();
    ASSERT_EQ(UCS_OK, node.open(verbs));
    Endpoint &foreign = connect(node, node);
    const uct_iov_t iov = source.first(8).iov();
    uint64_t value;
    for (ucs_status_t status :
         {rcx->batch_start(foreign), rcx->batch_complete(foreign), rcx->batch_abort(foreign),
          rcx->put_notify_short(foreign, "", 0, 0, 0, 0),
          rcx->put_notify_zcopy(foreign, &iov, 1, 0, 0, 0, nullptr),
          rcx->iface_set_notify_handler(node.iface, nullptr, nullptr),
          rcx->iface_counter(node.iface, "posted", &value)})
        EXPECT_EQ(UCS_ERR_UNSUPPORTED, status);
}

} // namespace
