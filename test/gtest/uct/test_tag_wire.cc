/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag offload against a peer of plain verbs: stock's headers, malformed ones, and lost peers. */
#include "common/raw_peer.h"
#include "common/rerun.h"
#include "common/tag_header.h"
#include "common/tags.h"

namespace
{

CASES_ONLY_IF("TagWire.*:TagHardening.*", tags_are_matched(), "the adapter matches no tags");
CASES_ONLY_IF("TagWire.*/strides_*:TagHardening.*/strides_*", profile().multi_packet,
              "the adapter has no multi-packet queues");

class TagWire : public TagFixture, public testing::WithParamInterface<Variant>
{
protected:
    void SetUp() override
    {
        open_tag_pair(GetParam().settings + quick_timeouts() + Settings{{"TIMEOUT", "40ms"}});
        peer = &make<RawPeer>(*receiver);
        target.randomize();
    }

    /* What the node sends, without the reserved bytes, which stock leaves as they were. */
    Packet sent(const TagSend &message)
    {
        send(peer->endpoint, message);
        Packet packet = peer->receive();
        if (message.op != TagOp::rendezvous)
            packet.bytes.replace(1, 3, 3, '\0');
        return packet;
    }

    static constexpr uct_tag_t tag = 0x1122334455667788;
    RawPeer *peer = nullptr;
};

TEST_P(TagWire, EagerIsAHeaderAndTheDataWithTheImmediateInTwoHalves)
{
    for (TagOp op : {TagOp::eager_short, TagOp::eager_bcopy, TagOp::eager_zcopy}) {
        for (size_t length : {0, 30, 600}) {
            const Span data = target.first(std::min(length, max_length(op)));
            Packet packet = sent({op, tag, data});
            EXPECT_FALSE(packet.immediate);
            EXPECT_TRUE(peer->was_solicited());
            packet.bytes.replace(4, 4, 4, '\0');
            EXPECT_EQ(tag_header(eager, 0, tag) + data.bytes(), packet.bytes);
            if (op == TagOp::eager_short)
                continue;
            packet = sent({op, tag, data, 0xa1a2a3a4b1b2b3b4});
            EXPECT_EQ(0xb1b2b3b4, packet.immediate.value_or(0));
            EXPECT_EQ(tag_header(eager, 0xa1a2a3a4, tag) + data.bytes(), packet.bytes);
        }
    }
}

TEST_P(TagWire, SoftwareRequestIsEagerWithAnImmediateOfZero)
{
    const Packet packet = sent({TagOp::rendezvous_request, tag, target.first(40)});
    EXPECT_EQ(0U, packet.immediate.value_or(1));
    EXPECT_EQ(tag_header(eager, 0, tag) + target.first(40).bytes(), packet.bytes);
}

TEST_P(TagWire, RendezvousNamesItsBufferAndEndsWithTheFinishMessage)
{
    const size_t longest = receiver->attr.cap.tag.rndv.max_hdr;
    for (size_t length : {size_t{5}, longest - 2, longest - 1, longest}) {
        const std::string header = source.first(length).bytes();
        const size_t excess = length > longest - 2 ? length - (longest - 2) : 0;
        Completion &completion = make<Completion>();
        const std::string bytes =
            sent({TagOp::rendezvous, tag, target.first(5000), 0, &completion, header}).bytes;
        EXPECT_EQ(bytes_of(rendezvous), bytes.substr(0, 1));
        EXPECT_EQ(bytes_of<uint8_t>(excess) + header.substr(0, excess),
                  bytes.substr(1, 1 + excess));
        EXPECT_EQ(bytes_of(tag) + rendezvous_header(target.first(5000)) + header.substr(excess),
                  bytes.substr(8));
        progress_until_quiet();
        EXPECT_EQ(0U, completion.calls);
        peer->send({bytes_of(finish) + bytes.substr(1, 15)});
        EXPECT_EQ(UCS_OK, completion.wait());
    }
}

TEST_P(TagWire, PeersMessagesAreUnderstood)
{
    const Span window = peer->window().first(3000).randomize();
    peer->send({tag_header(eager, 0xa1a2a3a4, tag) + "data", 0xb1b2b3b4});
    peer->send({tag_header(eager, 0, tag) + "request", 0});
    peer->send({tag_header(rendezvous, 9, tag) + rendezvous_header(window) + "header"});
    await_unexpected(3);
    EXPECT_EQ("data", unexpected[0].bytes);
    EXPECT_EQ(0xa1a2a3a4b1b2b3b4, unexpected[0].immediate);
    EXPECT_TRUE(unexpected[1].is_rendezvous);
    EXPECT_EQ("request", unexpected[1].bytes);
    EXPECT_EQ("header", unexpected[2].bytes);
    EXPECT_EQ(window.data, unexpected[2].remote.data);
    EXPECT_EQ(window.length, unexpected[2].remote.length);
    EXPECT_EQ(window.rkey, unexpected[2].remote.rkey);

    const TagReceive &receive = expect(tag, window.length);
    peer->send({tag_header(rendezvous, 10, tag) + rendezvous_header(window)});
    receive.wait();
    EXPECT_EQ("", difference(receive.bytes, window.bytes()));
    EXPECT_EQ(bytes_of(uint32_t{10}), peer->receive().bytes.substr(4, 4));
}

CASES_ONLY_IF("TagHardening.*", on_rcx(), "stock trusts its peer and its caller");

class TagHardening : public TagWire
{
protected:
    void SetUp() override
    {
        TagWire::SetUp();
        logs::capture();
    }

    void expect_matching_works()
    {
        const TagReceive &receive = expect(tag, 100);
        send(*ep, {TagOp::eager_bcopy, tag, source.first(90)});
        receive.wait();
        EXPECT_EQ("", difference(receive.bytes, source.first(90).bytes()));
    }
};

TEST_P(TagHardening, MalformedHeadersAreReportedAndMatchingGoesOn)
{
    std::string overlong = tag_header(rendezvous, 0, 1) + rendezvous_header(source) + "header";
    overlong[1] = '\xff';
    for (const std::string &bytes :
         {tag_header(eager, 0, 1).substr(0, 9), tag_header(rendezvous, 0, 1) + "short", overlong,
          tag_header(finish, 0, 1), tag_header(finish, UINT32_MAX, 1), bytes_of(finish),
          tag_header(0x77, 0, 1)}) {
        SCOPED_TRACE(testing::PrintToString(bytes));
        logs::clear();
        peer->send({bytes});
        progress_until_quiet();
        EXPECT_TRUE(unexpected.empty());
        EXPECT_TRUE(receiver->inbox.empty());
        expect_matching_works();
    }
}

TEST_P(TagHardening, RandomHeadersDeliverNoMoreThanWasSent)
{
    for (int i = 0; i < 1500; i++) {
        Packet packet = {source.sub(random.below(4096), random.between(1, 90)).bytes()};
        packet.bytes[0] = static_cast<char>(random.below(5));
        if (packet.bytes.size() > 1 && random.one_in(2))
            packet.bytes[1] = static_cast<char>(random.below(4));
        if (random.one_in(4))
            packet.immediate = random.below(2);
        peer->send(packet);
        peer->is_quiet();
        for (const Unexpected &message : std::exchange(unexpected, {}))
            ASSERT_LE(message.bytes.size() + 16, packet.bytes.size());
    }
    expect_matching_works();
}

TEST_P(TagHardening, FinishThatComesTwiceOrFromAnotherPeerCompletesNothing)
{
    Completion &first = make<Completion>(), &second = make<Completion>();
    const std::string request = sent({TagOp::rendezvous, tag, target.first(99), 0, &first}).bytes;
    const Packet answer = {bytes_of(finish) + request.substr(1, 15)};
    peer->send(answer);
    EXPECT_EQ(UCS_OK, first.wait());

    void *handle = send(*ep->peer, {TagOp::rendezvous, tag, target.first(99), 0, &second});
    peer->send(answer);
    progress_until_quiet();
    EXPECT_EQ(1U, first.calls);
    EXPECT_EQ(0U, second.calls);
    EXPECT_EQ(UCS_OK, uct_ep_tag_rndv_cancel(*ep->peer, handle));
}

TEST_P(TagHardening, RendezvousFailsWithItsEndpoint)
{
    Completion &completion = make<Completion>();
    send(*ep, {TagOp::rendezvous, tag, source.first(5000), 0, &completion});
    await_unexpected(1);
    ep->peer->destroy();
    ASSERT_EQ(UCS_OK, uct_ep_check(*ep, 0, nullptr));
    EXPECT_NE(UCS_OK, completion.wait());
    ep->destroy();
    EXPECT_TRUE(completion.called_once());
}

/* With tags, an endpoint receives on a second QP, which a failed send does not stop by itself. */
TEST_P(TagHardening, EndpointWhoseSendHasFailedReceivesNoMore)
{
    TagReceive &receive = expect(tag, 100);
    post(*ep->peer, Transfer{Op::put_zcopy, target.sub(buffer_length, 2000), source});
    progress_until([&] { return !ep->peer->errors.empty(); });
    send(*ep, {TagOp::eager_bcopy, tag, source.first(100)});
    EXPECT_NE(UCS_OK, flush(*ep));
    progress_until_quiet();
    EXPECT_EQ(0U, receive.consumed);
    EXPECT_EQ(UCS_OK, uct_iface_tag_recv_cancel(receiver->iface, &receive, 1));
}

TEST_P(TagHardening, RendezvousIsEndedByACancellingFlush)
{
    Completion &completion = make<Completion>();
    send(*ep, {TagOp::rendezvous, tag, source.first(5000), 0, &completion});
    await_unexpected(1);
    ASSERT_EQ(UCS_OK, flush(*ep));
    flush(*ep, UCT_FLUSH_FLAG_CANCEL);
    EXPECT_TRUE(completion.called_once());
    EXPECT_EQ(UCS_ERR_CANCELED, completion.status);
}

TEST_P(TagHardening, ReceiveWhoseRendezvousCannotBeReadFails)
{
    Span unreadable = peer->window().first(3000);
    unreadable.rkey ^= 0x55;
    const TagReceive &receive = expect(tag, unreadable.length);
    peer->send({tag_header(rendezvous, 0, tag) + rendezvous_header(unreadable)});
    receive.wait();
    EXPECT_NE(UCS_OK, receive.status);
    expect_matching_works();
}

class TagsOnAFailedAdapter : public TagFixture, public testing::WithParamInterface<const char *>
{
};

ONLY_IF(on_rcx(), "stock aborts, or waits for ever");
TEST_P(TagsOnAFailedAdapter, EndEachReceiveThatWaitsForIt)
{
    if (rerun_on())
        return;
    open_tag_pair();
    logs::capture();
    TagReceive &done = expect(1, 100), &unread = expect(2, 3000), &early = expect(3, 100),
               &late = expect(4, 100), &untouched = expect(5, 100);
    auto cancel = [&](TagReceive &receive, bool force) {
        EXPECT_EQ(UCS_OK, uct_iface_tag_recv_cancel(receiver->iface, &receive, force));
    };

    /* A peer that has gone leaves the adapter in the middle of a rendezvous. */
    Completion &sent = make<Completion>();
    receiver->polled = false;
    send(*ep, {TagOp::eager_bcopy, 1, source.first(100)});
    ASSERT_EQ(UCS_OK, flush(*ep));
    sim::inject("after=1:loss=1");
    const uint64_t lost = sim::counter("packets_lost");
    send(*ep, {TagOp::rendezvous, 2, source.first(3000), 0, &sent});
    sleep_until([&] { return sim::counter("packets_lost") != lost; });
    {
        sim::Pause pause;
        cancel(early, false);
        sim::inject(GetParam() + ("=" + devices()[0].md_name));
    }
    receiver->polled = true;

    early.wait();
    unread.wait();
    cancel(late, false);
    late.wait();
    EXPECT_EQ(UCS_OK, done.status);
    EXPECT_EQ(1U, unread.consumed);
    EXPECT_TRUE(UCS_STATUS_IS_ERR(unread.status));
    EXPECT_EQ(UCS_ERR_CANCELED, early.status);
    EXPECT_EQ(UCS_ERR_CANCELED, late.status);
    EXPECT_NE(UCS_OK, sent.wait());
    EXPECT_EQ(UCS_ERR_EXCEEDS_LIMIT, TagReceive(6, 0, target.first(8)).post(*receiver));

    cancel(untouched, true);
    progress_until_quiet();
    for (const TagReceive *receive : {&done, &unread, &early, &late})
        EXPECT_EQ(1U, receive->completed);
    EXPECT_EQ(0U, untouched.completed);
    EXPECT_LE(logs::count({"tag list"}), 1U);
}

INSTANTIATE_TEST_SUITE_P(, TagsOnAFailedAdapter, testing::Values("fatal", "dead"),
                         [](const auto &info) { return info.param; });

TEST_P(TagHardening, LengthsPastTheLimitsAreRefused)
{
    const auto &cap = sender->attr.cap.tag;
    const uct_iov_t small = source.first(8).iov();
    const uct_iov_t eager_iov = source.first(cap.eager.max_zcopy + 1).iov();
    const uct_iov_t long_iov = source.first(cap.rndv.max_zcopy + 1).iov();
    const std::vector<uct_iov_t> many(cap.eager.max_iov + 1, small);
    size_t too_long = cap.eager.max_bcopy + 1;
    auto claim = [](void *, void *length) { return *static_cast<size_t *>(length); };
    auto start = [&](size_t header, const uct_iov_t *iov, size_t count) {
        return UCS_PTR_RAW_STATUS(uct_ep_tag_rndv_zcopy(*ep, tag, source.data, header, iov, count,
                                                        0, &make<Completion>()));
    };
    const std::vector<ssize_t> results = {
        uct_ep_tag_eager_short(*ep, tag, source.data, cap.eager.max_short + 1),
        uct_ep_tag_eager_short(*ep, tag, source.data, SIZE_MAX - 7),
        uct_ep_tag_eager_bcopy(*ep, tag, 0, claim, &too_long, 0),
        uct_ep_tag_eager_zcopy(*ep, tag, 0, &eager_iov, 1, 0, nullptr),
        uct_ep_tag_eager_zcopy(*ep, tag, 0, many.data(), many.size(), 0, nullptr),
        uct_ep_tag_rndv_request(*ep, tag, source.data, 4096, 0),
        start(cap.rndv.max_hdr + 1, &small, 1),
        start(0, &long_iov, 1),
        start(0, many.data(), cap.rndv.max_iov + 1),
        uct_iface_tag_recv_zcopy(sender->iface, tag, 0, many.data(), cap.recv.max_iov + 1,
                                 &make<TagReceive>(tag, 0, source)),
    };
    EXPECT_EQ(std::vector<ssize_t>(results.size(), UCS_ERR_INVALID_PARAM), results);
    EXPECT_EQ(results.size(), logs::count({}, UCS_LOG_LEVEL_ERROR));
    EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, 0, nullptr));
    expect_matching_works();
}

TEST_P(TagHardening, DestroyingAnEndpointInMidMessageLosesNoBuffer)
{
    for (int round = 0; round < 40; round++) {
        Endpoint &doomed = connect(*sender, *receiver);
        for (int i = 0; i < 10; i++)
            send(doomed, {TagOp::eager_bcopy, 1, source.first(30000)});
        for (size_t calls = random.below(4); calls != 0; calls--) {
            sim::settle();
            progress();
        }
        doomed.peer->destroy();
        doomed.destroy();
        progress_until_quiet();
    }
    for (const Unexpected &message : unexpected)
        ASSERT_EQ("", difference(message.bytes, source.first(30000).bytes()));
    expect_matching_works();
    expect_working(*ep, 1000);
}

INSTANTIATE_TEST_SUITE_P(, TagWire, testing::ValuesIn(tag_queues()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, TagHardening, testing::ValuesIn(tag_queues()),
                         testing::PrintToStringParamName());

} // namespace
