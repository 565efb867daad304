/* SPDX-License-Identifier: BSD-3-Clause */
/* Stock's wire format and credit protocol, seen from a peer that is neither stock nor rcx. */
#include "common/fixture.h"
#include "common/pending.h"
#include "common/raw_peer.h"

namespace
{

constexpr uint8_t soft_request = 0x20, hard_request = 0x40, grant = 0x80, pure_grant = 0xe0;

class Wire : public Fixture
{
protected:
    void open(const Settings &settings = {}, uint8_t atomic_id = 0)
    {
        sender = receiver = &add_node(settings);
        peer = &make<RawPeer>(*sender, atomic_id);
        ep = &peer->endpoint;
        source = sender->allocate(buffer_length).randomize();
    }

    static Packet message(uint8_t id_and_flags, const std::string &payload = "")
    {
        return {std::string{'\0', static_cast<char>(id_and_flags)} + payload};
    }

    uint8_t flags_of_next_message()
    {
        post(*ep, transfer(Op::am_short));
        return peer->receive().bytes.at(1);
    }

    size_t credits() { return fill(*ep, transfer(Op::am_short)); }

    RawPeer *peer = nullptr;
};

TEST_F(Wire, MessageIsTwoHeaderBytesAndThePayloadSolicited)
{
    open();
    for (Op op : {Op::am_short, Op::am_short_iov, Op::am_bcopy, Op::am_zcopy}) {
        for (size_t length : {8, 40, 230, 900}) {
            Transfer one = transfer(op, std::min(length, limits(sender->attr, op).max_length));
            one.id = random.below(UCT_AM_ID_MAX);
            one.header_length = op == Op::am_zcopy ? 5 : 0;
            post(*ep, one);
            const Packet packet = peer->receive();
            EXPECT_EQ("", difference(packet.bytes, message(one.id, one.local.bytes()).bytes));
            EXPECT_FALSE(packet.immediate);
            EXPECT_TRUE(peer->was_solicited()) << testing::PrintToString(op);
        }
    }
}

TEST_F(Wire, PeersMessageReachesItsHandler)
{
    open();
    for (uint8_t id = 0; id < UCT_AM_ID_MAX; id++) {
        const std::string payload = source.first(id * id * 8).bytes();
        peer->send(message(id, payload));
        await_messages(id + 1);
        EXPECT_EQ(id, receiver->inbox[id].id);
        EXPECT_EQ("", difference(receiver->inbox[id].bytes, payload));
    }
}

TEST_F(Wire, RequestsComeAtHalfAndAQuarterOfTheWindow)
{
    open();
    for (int window = 0; window < 2; window++) {
        for (int left = 512; left > 0; left--) {
            const uint8_t expected = left == 256 ? soft_request : left == 128 ? hard_request : 0;
            ASSERT_EQ(expected, flags_of_next_message()) << left << " credits left";
        }
        progress_until_quiet();
        for (Op op : {Op::am_short, Op::am_short_iov, Op::am_bcopy, Op::am_zcopy})
            EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, transfer(op)));
        peer->send(message(pure_grant));
    }
    progress_until_quiet();
    EXPECT_TRUE(receiver->inbox.empty());
}

TEST_F(Wire, ThresholdsFollowTheirSettingsForEveryKindOfMessage)
{
    for (Op op : {Op::am_short, Op::am_short_iov, Op::am_bcopy, Op::am_zcopy}) {
        open({{"FC_WND_SIZE", "40"}, {"FC_SOFT_THRESH", "0.75"}, {"FC_HARD_THRESH", "0.125"}});
        ASSERT_EQ(40U, fill(*ep, transfer(op)));
        for (int left = 40; left > 0; left--) {
            const uint8_t expected = left == 30 ? soft_request : left == 5 ? hard_request : 0;
            ASSERT_EQ(expected, static_cast<uint8_t>(peer->receive().bytes.at(1))) << left;
        }
    }
}

/* Whatever is posted in between has the sender work out afresh when to ask. */
TEST_F(Wire, ThresholdsHoldWithAKeepaliveBeforeEachMessage)
{
    open({{"FC_WND_SIZE", "16"}});
    for (int left = 16; left > 0; left--) {
        require_ok(uct_ep_check(*ep, 0, nullptr));
        const uint8_t expected = left == 8 ? soft_request : left == 4 ? hard_request : 0;
        ASSERT_EQ(expected, flags_of_next_message()) << left << " credits left";
    }
}

TEST_F(Wire, WindowIsNoLargerThanTheReceiveQueue)
{
    open({{"RX_QUEUE_LEN", "64"}});
    EXPECT_EQ(64U, credits());
}

TEST_F(Wire, RmaCostsNoCredit)
{
    open({{"FC_WND_SIZE", "16"}});
    target = peer->window();
    for (int i = 0; i < 100; i++)
        post(*ep, transfer(i % 2 == 0 ? Op::put_short : Op::get_bcopy));
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(16U, credits());
}

TEST_F(Wire, GrantResetsTheWindowInsteadOfAddingToIt)
{
    open({{"FC_WND_SIZE", "16"}});
    post(*ep, transfer(Op::am_short));
    peer->send(message(pure_grant));
    peer->send(message(grant | 3, "carried"));
    await_messages(1);
    EXPECT_EQ(3, receiver->inbox[0].id);
    EXPECT_EQ("carried", receiver->inbox[0].bytes);
    EXPECT_EQ(16U, credits());
}

TEST_F(Wire, SoftRequestIsAnsweredOnTheNextMessageOnly)
{
    open();
    peer->send(message(soft_request));
    await_messages(1);
    EXPECT_TRUE(peer->is_quiet());
    EXPECT_EQ(grant, flags_of_next_message());
    EXPECT_EQ(0, flags_of_next_message());
}

TEST_F(Wire, GrantMayAccompanyARequest)
{
    open({{"FC_WND_SIZE", "16"}});
    for (int i = 0; i < 8; i++)
        flags_of_next_message();
    peer->send(message(soft_request));
    await_messages(1);
    EXPECT_EQ(grant | soft_request, flags_of_next_message());

    peer->send(message(grant | hard_request));
    await_messages(2);
    EXPECT_EQ(message(pure_grant).bytes, peer->receive().bytes);
    EXPECT_EQ(16U, credits());
}

TEST_F(Wire, HardRequestIsAnsweredAtOnceUnsolicitedAndWithoutCredit)
{
    open({{"FC_WND_SIZE", "16"}});
    for (size_t sent = credits(); sent != 0; sent--)
        peer->receive();
    while (peer->was_solicited())
        continue;
    peer->send(message(hard_request | 7, "urgent"));
    EXPECT_EQ(message(pure_grant).bytes, peer->receive().bytes);
    EXPECT_FALSE(peer->was_solicited());
    ASSERT_EQ(1U, receiver->inbox.size());
    EXPECT_EQ("urgent", receiver->inbox[0].bytes);
}

/* Otherwise two peers that both wait for credit would wait for ever. */
TEST_F(Wire, GrantGoesAheadOfPendingRequestsOnceTheRingHasRoom)
{
    open({{"FC_WND_SIZE", "16"}});
    target = peer->window();
    for (int i = 0; i < 15; i++)
        flags_of_next_message();
    sender->polled = false;
    fill(*ep, transfer(Op::put_short));
    peer->send(message(hard_request));
    for (int i = 0; i < 3; i++) {
        auto &request = make<Pending>([this] { return try_post(*ep, transfer(Op::am_short)); });
        ASSERT_EQ(UCS_OK, uct_ep_pending_add(*ep, &request, 0));
    }
    sender->polled = true;
    const std::string first = peer->receive().bytes, second = peer->receive().bytes;
    EXPECT_TRUE(first == message(pure_grant).bytes || second == message(pure_grant).bytes);
    uct_ep_pending_purge(*ep, Pending::count_purge, nullptr);
}

ONLY_IF(on_rcx(), "stock drops the grant, and its peer stalls");
TEST_F(Wire, PurgeKeepsAGrantThatIsOwed)
{
    open();
    target = peer->window();
    sender->polled = false;
    peer->send(message(hard_request));
    {
        sim::Pause pause;
        fill_to_the_brim(*ep, transfer(Op::put_short));
        sender->polled = true;
        await_messages(1);
        auto never = [](uct_pending_req_t *, void *) { ADD_FAILURE() << "not the user's request"; };
        uct_ep_pending_purge(*ep, never, nullptr);
    }
    EXPECT_EQ(message(pure_grant).bytes, peer->receive().bytes);
}

TEST_F(Wire, WithoutFlowControlNothingIsRequested)
{
    open({{"FC_ENABLE", "n"}});
    for (int i = 0; i < 600; i++)
        ASSERT_EQ(0, flags_of_next_message());
}

ONLY_IF(on_rcx(), "stock asserts that both sides agree");
TEST_F(Wire, WithoutFlowControlRequestsAreStillAnswered)
{
    open({{"FC_ENABLE", "n"}});
    peer->send(message(hard_request));
    EXPECT_EQ(message(pure_grant).bytes, peer->receive().bytes);
}

TEST_F(Wire, AtomicKeyIsShiftedByThePeersId)
{
    constexpr uint8_t id = 5;
    open({}, id);
    const Span direct = peer->window();
    Span both = direct;
    both.rkey = peer->window().rkey << 32 | static_cast<uint32_t>(direct.rkey);

    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 11, 0, both});
    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 22, 0, direct.sub(8, 8)});
    post(*ep, Transfer{Op::put_short, source.first(8), both.sub(16, 8)});
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(0U, direct.as<uint64_t>());
    EXPECT_EQ(11U, direct.sub(8 * id, 8).as<uint64_t>());
    EXPECT_EQ(22U, direct.sub(8, 8).as<uint64_t>());
    EXPECT_EQ(source.first(8).bytes(), direct.sub(16, 8).bytes());
}

/* Stock from 1.16 without DEVX publishes such a key together with an id. */
ONLY_IF(on_rcx(), "stock shifts it, and misses its target");
TEST_F(Wire, AtomicKeyEqualToTheDirectKeyIsNotShifted)
{
    open({}, 5);
    Span same = peer->window();
    same.rkey = same.rkey << 32 | static_cast<uint32_t>(same.rkey);
    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 11, 0, same});
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(11U, same.as<uint64_t>());
}

TEST_F(Wire, KeepaliveAndFlushShowThePeerNothing)
{
    open();
    ASSERT_EQ(UCS_OK, uct_ep_check(*ep, 0, nullptr));
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_TRUE(peer->is_quiet());
    EXPECT_TRUE(ep->errors.empty());
}

CASES_ONLY_IF("MalformedInput.*", on_rcx(), "stock trusts its peer");

class MalformedInput : public Wire
{
protected:
    void SetUp() override { logs::capture(); }
};

TEST_F(MalformedInput, MessageShorterThanItsHeaderIsReportedAndDropped)
{
    for (const char *scatter : {"0", "64"}) {
        open({{"RX_INLINE", scatter}, {"RX_QUEUE_LEN", "32"}});
        logs::clear();
        for (int i = 0; i < 100; i++)
            peer->send({std::string(i % 2, '\0')});
        peer->send(message(1, "whole"));
        await_messages(1);
        EXPECT_EQ("whole", receiver->inbox[0].bytes);
        EXPECT_GE(logs::count({}), 1U);
    }
}

TEST_F(MalformedInput, RandomPacketsDeliverOnlyTheirOwnBytes)
{
    open({{"RX_QUEUE_LEN", "32"}});
    for (int i = 0; i < 1500; i++) {
        Packet packet = {source.sub(random.below(4096), random.below(100)).bytes()};
        if (!packet.bytes.empty() && random.one_in(2))
            packet.bytes[0] = static_cast<char>(random.below(5));
        if (random.one_in(8))
            packet.immediate = random.next();
        peer->send(packet);
        peer->is_quiet();
        for (const Message &delivered : std::exchange(receiver->inbox, {}))
            ASSERT_EQ(packet.bytes.substr(2), delivered.bytes);
    }
    expect_working(connect(*sender, *sender));
}

/* Each address ends at an unmapped page, so that reading past its stated length faults. */
ONLY_IF(ucx_at_least(18), "UCX passes the lengths to every call only from 1.18");
TEST_F(MalformedInput, RandomAddressesAreReadOnlyWithinTheirLength)
{
    Node &node = add_node();
    const Address good = node.add_endpoint().address();
    size_t refused = 0;
    for (int i = 0; i < 500; i++) {
        Address bad = good;
        std::string &part = random.one_in(3) ? bad.ep : bad.device;
        /* UCP passes a device address of no length when it does not know the length. */
        part.resize(random.between(&part == &bad.device, 39), static_cast<char>(random.next()));
        if (!part.empty())
            part[random.one_in(2) ? 0 : random.below(part.size())] = random.next();
        v2::reachability(node.iface, bad);
        Endpoint &endpoint = node.add_endpoint();
        const ucs_status_t status = v2::connect(endpoint, bad);
        EXPECT_FALSE(status == UCS_OK && (bad.device.size() < 3 || bad.ep.size() < 7));
        refused += status != UCS_OK;
        endpoint.destroy();
    }
    EXPECT_GT(refused, 0U);
    expect_working(connect(node, node));
}

} // namespace
