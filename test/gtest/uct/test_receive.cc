/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving side: handlers, the descriptors they keep, and each shape of receive queue. */
#include "common/fixture.h"

#include <set>

namespace
{

class Receive : public Fixture
{
protected:
    void TearDown() override
    {
        release(kept.size());
        Fixture::TearDown();
    }

    /* Handler 0 keeps each descriptor that `wanted` picks, and scribbles on its headroom. */
    void keep_descriptors(const std::function<bool()> &wanted)
    {
        receiver->handlers[0] = [this, wanted](void *data, size_t length, unsigned flags) {
            const Span message = {static_cast<uint8_t *>(data), length};
            arrived.push_back(message.bytes());
            if ((flags & UCT_CB_PARAM_FLAG_DESC) == 0 || !wanted())
                return UCS_OK;
            memset(message.data - headroom, 0xee, headroom);
            kept.push_back({message, message.bytes()});
            return UCS_INPROGRESS;
        };
    }

    /* Gives back that many, in random order, having seen that nothing wrote to them. */
    void release(size_t count)
    {
        for (; count != 0; count--) {
            std::swap(kept[random.below(kept.size())], kept.back());
            const auto &[message, bytes] = kept.back();
            uint8_t *descriptor = message.data - headroom;
            EXPECT_EQ("", difference(message.bytes(), bytes));
            EXPECT_EQ(std::string(headroom, '\xee'), (Span{descriptor, headroom}.bytes()));
            uct_iface_release_desc(descriptor);
            kept.pop_back();
        }
    }

    void send(Endpoint &endpoint, size_t length)
    {
        const Span message = source.sub(random.below(buffer_length - length), length);
        sent.push_back(message.bytes());
        post(endpoint, Transfer{Op::am_bcopy, message});
    }

    void await_all()
    {
        progress_until([&] { return arrived.size() >= sent.size(); });
    }

    NodeOptions laid_out(size_t room, size_t alignment = 0, size_t offset = 0)
    {
        headroom = room;
        NodeOptions options(Settings{{"RX_QUEUE_LEN", "128"}});
        options.adjust = [=](uct_iface_params_t &params) {
            params.field_mask |= UCT_IFACE_PARAM_FIELD_RX_HEADROOM;
            params.rx_headroom = room;
            if (alignment == 0)
                return;
            params.field_mask |=
                UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT | UCT_IFACE_PARAM_FIELD_AM_ALIGN_OFFSET;
            params.am_alignment = alignment;
            params.am_align_offset = offset;
        };
        return options;
    }

    struct Kept {
        Span message;
        std::string bytes;
    };
    std::vector<Kept> kept;
    std::vector<std::string> sent, arrived;
    size_t headroom = 0;
};

TEST_F(Receive, HeadroomIsTheReceiversToWrite)
{
    for (size_t room : {0, 1, 8, 37, 64, 200}) {
        open_pair({}, laid_out(room));
        keep_descriptors([] { return true; });
        for (int i = 0; i < 300; i++)
            send(*ep, i % 2 == 0 ? sender->attr.cap.am.max_bcopy : random.below(200));
        await_all();
        EXPECT_GE(kept.size(), 150U);
        release(kept.size());
    }
    EXPECT_TRUE(sent == arrived);
}

TEST_F(Receive, DescriptorsHaveTheAlignmentAskedFor)
{
    for (auto [alignment, offset] : {std::pair{8, 0}, {64, 8}, {512, 24}, {4096, 3}}) {
        open_pair({}, laid_out(40, alignment, offset));
        keep_descriptors([] { return true; });
        for (int i = 0; i < 200; i++)
            send(*ep, random.between(100, sender->attr.cap.am.max_bcopy));
        await_all();
        ASSERT_EQ(200U, kept.size());
        for (const Kept &one : kept)
            ASSERT_EQ(0U, (one.message.address() + offset) % alignment);
        release(kept.size());
    }
    EXPECT_TRUE(sent == arrived);
}

TEST_F(Receive, AlignmentThatIsNoPowerOfTwoIsRefused)
{

    logs::capture();
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, add_closed_node().open(laid_out(0, 24)));
    EXPECT_GE(logs::count({on_rcx() ? "align" : ""}), 1U);
}

/* The sender waits, and loses nothing, while the receiver holds every buffer that it may have. */
TEST_F(Receive, PoolLimitIsHonoured)
{
    constexpr size_t limit = 256;
    /* On XRC, a receiver without buffers would grant no more credits. */
    open_pair({}, {{{"RX_QUEUE_LEN", "64"},
                    {"RX_MAX_BUFS", "256"},
                    {"RX_BUFS_GROW", "64"},
                    {"FC_ENABLE", on_xrc() ? "n" : "y"}}});
    logs::capture();
    keep_descriptors([] { return true; });
    for (size_t i = 0; i < limit + 40; i++)
        send(*ep, 500);
    progress_until([&] { return kept.size() >= limit - 64; });
    progress_until_quiet();
    EXPECT_LE(kept.size(), limit);

    keep_descriptors([] { return false; });
    release(kept.size());
    await_all();
    EXPECT_TRUE(sent == arrived);
}

TEST_F(Receive, ReleasedBuffersAreUsedAgain)
{
    open_pair({{{"RX_QUEUE_LEN", "64"}}});
    keep_descriptors([] { return true; });
    std::set<uint8_t *> buffers;
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 30; i++)
            send(*ep, 500);
        await_all();
        for (const Kept &one : kept)
            buffers.insert(one.message.data);
        release(kept.size());
    }
    EXPECT_LE(buffers.size(), 1100U);
}

TEST_F(Receive, HandlerMaySend)
{
    constexpr size_t rallies = 1200;
    open_pair();
    size_t returned = 0;
    receiver->handlers[0] = [&](void *data, size_t length, unsigned) {
        const Span echo = {static_cast<uint8_t *>(data), length};
        EXPECT_EQ(UCS_OK, try_post(*ep->peer, Transfer{Op::am_bcopy, echo}));
        return UCS_OK;
    };
    sender->handlers[0] = [&](void *data, size_t length, unsigned) {
        EXPECT_EQ("", difference({static_cast<uint8_t *>(data), length},
                                 source.first(8 + returned % 100)));
        if (++returned < rallies) {
            EXPECT_EQ(UCS_OK, try_post(*ep, transfer(Op::am_short, 8 + returned % 100)));
        }
        return UCS_OK;
    };
    post(*ep, transfer(Op::am_short, 8));
    progress_until([&] { return returned == rallies; });
}

TEST_F(Receive, MessageWithoutAHandlerIsDropped)
{
    open_pair();
    logs::capture();
    require_ok(uct_iface_set_am_handler(receiver->iface, 0, nullptr, nullptr, 0));
    post(*ep, transfer(Op::am_short));
    expect_working(*ep);
    EXPECT_TRUE(receiver->inbox.empty());
}

TEST_F(Receive, NothingIsDeliveredWhileProgressIsDisabled)
{
    const unsigned both = UCT_PROGRESS_SEND | UCT_PROGRESS_RECV;
    open_pair();
    uct_iface_progress_disable(receiver->iface, both);
    post(*ep, transfer(Op::am_short));
    ASSERT_EQ(UCS_OK, flush(*ep));
    progress_until_quiet();
    EXPECT_TRUE(receiver->inbox.empty());

    progress_until([&] { return uct_iface_progress(receiver->iface) != 0; });
    EXPECT_EQ(1U, receiver->inbox.size());
    EXPECT_EQ(0U, uct_iface_progress(receiver->iface));

    uct_iface_progress_enable(receiver->iface, both);
    post(*ep, transfer(Op::am_short));
    await_messages(2);
}

TEST_F(Receive, SenderWaitsForAnEmptyQueue)
{
    open_pair({{{"RX_QUEUE_LEN", "64"}, {"FC_ENABLE", "n"}}});
    keep_descriptors([] { return false; });
    receiver->polled = false;
    for (int i = 0; i < 150; i++)
        send(*ep, 20);
    progress_until_quiet();
    receiver->polled = true;
    await_all();
    EXPECT_TRUE(sent == arrived);
    EXPECT_TRUE(ep->errors.empty());
}

CASES_ONLY_IF("Topologies.*/cyclic", profile().devx && !on_xrc(), "a cyclic queue is made by DEVX");
CASES_ONLY_IF("Topologies.*/cyclic*", !profile().places_directly, "level 2 needs a list");

class Topologies : public Receive, public testing::WithParamInterface<const char *>
{
protected:
    void SetUp() override
    {
        const NodeOptions options({{"SRQ_TOPO", GetParam()}, {"RX_QUEUE_LEN", "64"}});
        open_pair({{{"RX_QUEUE_LEN", "64"}}}, options);
    }
};

/* Long messages that share the wire with short ones finish out of ring order. */
TEST_P(Topologies, ManySendersAndAReceiverThatKeepsDescriptors)
{
    std::vector<Endpoint *> endpoints = {ep};
    for (int i = 0; i < 11; i++)
        endpoints.push_back(&connect(*sender, *receiver));
    keep_descriptors([&] { return random.one_in(3); });
    for (int i = 0; i < 5000; i++) {
        send(*random.pick(endpoints), random.one_in(4) ? 8000 : random.below(200));
        if (random.one_in(300))
            release(random.below(kept.size() + 1));
    }
    await_all();
    std::sort(sent.begin(), sent.end());
    std::sort(arrived.begin(), arrived.end());
    EXPECT_TRUE(sent == arrived);
}

TEST_P(Topologies, OneDescriptorKeptForManyLapsBlocksNothing)
{
    keep_descriptors([&] { return kept.empty(); });
    for (int i = 0; i < 1000; i++)
        send(*ep, 300);
    await_all();
    EXPECT_EQ(1U, kept.size());
    EXPECT_TRUE(sent == arrived);
}

TEST_P(Topologies, EntriesOfDestroyedEndpointsComeBack)
{
    logs::capture();
    for (int round = 0; round < 30; round++) {
        Endpoint &doomed = connect(*sender, *receiver);
        for (int i = 0; i < 20; i++)
            post(doomed, transfer(Op::am_bcopy, 5000));
        if (round % 2 == 0)
            sim::settle();
        doomed.peer->abandon();
        doomed.abandon();
        progress_until_quiet();
    }
    /* With the receiver idle, only entries that are already posted can take these. */
    receiver->polled = false;
    for (int i = 0; i < 40; i++)
        post(*ep, transfer(Op::am_short));
    EXPECT_EQ(UCS_OK, flush(*ep));
    receiver->polled = true;
    expect_working(*ep, 1000);
}

INSTANTIATE_TEST_SUITE_P(, Topologies, testing::Values("list", "cyclic", "cyclic_emulated"),
                         [](const auto &info) { return info.param; });

} // namespace
