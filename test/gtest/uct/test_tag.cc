/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag-matching offload, with single-packet and with multi-packet receive queues. */
#include "common/tags.h"

#include <deque>

namespace
{

const std::vector<TagOp> eager_ops = {TagOp::eager_short, TagOp::eager_bcopy, TagOp::eager_zcopy};

CASES_ONLY_IF("Tags.*:Race.*", tags_are_matched(), "the adapter matches no tags");
CASES_ONLY_IF("Tags.*/strides_*:Race.*/strides_*", profile().multi_packet,
              "the adapter has no multi-packet queues");

class Tags : public TagFixture, public testing::WithParamInterface<Variant>
{
protected:
    void SetUp() override { open_tag_pair(GetParam().settings); }

    void reopen(const Settings &settings) { open_pair(with_tags(GetParam().settings + settings)); }

    /* Around each boundary of CQE, WQE and packet. */
    std::vector<size_t> lengths(TagOp op) const
    {
        std::vector<size_t> all = {max_length(op)};
        for (size_t edge : {1, 16, 32, 48, 64, 220, 4080, 4096, 8176}) {
            for (size_t length = edge - 1; length <= std::min(edge + 1, all[0]); length++)
                all.push_back(length);
        }
        return all;
    }

    uint64_t any_immediate(TagOp op)
    {
        const std::vector<uint64_t> choices = {0, 1, uint64_t{1} << 32, random.next()};
        return op == TagOp::eager_short ? 0 : random.pick(choices);
    }

    Span any_bytes(size_t length) { return source.sub(random.below(1000), length); }

    static void expect_received(const TagReceive &receive, const TagSend &sent)
    {
        receive.wait();
        ASSERT_EQ(UCS_OK, receive.status);
        EXPECT_EQ(1U, receive.consumed);
        EXPECT_EQ(1U, receive.completed);
        EXPECT_EQ(sent.tag, receive.sender_tag);
        EXPECT_EQ(sent.immediate, receive.immediate);
        EXPECT_EQ(sent.op == TagOp::rendezvous_request, receive.is_request);
        EXPECT_EQ("", difference(receive.bytes, sent.data.bytes()));
    }

    static bool is_multi_packet() { return strcmp(GetParam().name, "single_packet") != 0; }
};

TEST_P(Tags, ExpectedEagerIsMatchedByTheAdapter)
{
    const sim::Delta matches("tag_matches");
    size_t count = 0;
    for (TagOp op : eager_ops) {
        for (size_t length : lengths(op)) {
            SCOPED_TRACE(testing::PrintToString(op) + " of " + std::to_string(length));
            const TagSend message = {op, random.next(), any_bytes(length), any_immediate(op)};
            const TagReceive &receive = expect(message.tag, length + 1 + random.below(2) * 100);
            send(*ep, message);
            expect_received(receive, message);
            count++;
        }
    }
    EXPECT_TRUE(unexpected.empty());
    EXPECT_EQ(count, sim::present() ? matches() : count);
}

TEST_P(Tags, UnexpectedEagerReachesItsCallback)
{
    for (bool keep : {false, true}) {
        keep_descriptors = keep;
        std::vector<TagSend> sent;
        for (TagOp op : eager_ops) {
            for (size_t length : lengths(op))
                send(*ep, sent.emplace_back(
                              TagSend{op, random.next(), any_bytes(length), any_immediate(op)}));
        }
        await_unexpected(sent.size());
        for (size_t i = 0; i < sent.size(); i++) {
            SCOPED_TRACE(testing::PrintToString(sent[i].op));
            ASSERT_EQ("", difference(unexpected[i].bytes, sent[i].data.bytes()));
            EXPECT_EQ(sent[i].tag, unexpected[i].tag);
            EXPECT_EQ(sent[i].immediate, unexpected[i].immediate);
            EXPECT_FALSE(unexpected[i].is_rendezvous);
        }
        unexpected.clear();
    }
    EXPECT_EQ(UCS_OK, flush(*ep));
}

TEST_P(Tags, ZeroCopyGathersAndCompletes)
{
    std::vector<uct_iov_t> iov;
    std::string whole;
    for (size_t i = 0; i < sender->attr.cap.tag.eager.max_iov; i++) {
        const Span piece = any_bytes(i == 2 ? 0 : random.between(1, 90));
        iov.push_back(piece.iov());
        whole += piece.bytes();
    }
    const TagReceive &receive = expect(5, 4096);
    Completion &completion = make<Completion>();
    ASSERT_EQ(UCS_INPROGRESS,
              uct_ep_tag_eager_zcopy(*ep, 5, 0, iov.data(), iov.size(), 0, &completion));
    EXPECT_EQ(UCS_OK, completion.wait());
    receive.wait();
    EXPECT_EQ("", difference(receive.bytes, whole));
}

TEST_P(Tags, EarliestReceiveWhoseMaskFitsWins)
{
    const TagReceive &other = expect(0x1234, 100), &high = expect(0xab00, 100, 0xff00);
    const TagReceive &exact = expect(0xabcd, 100), &any = expect(0, 100, 0);
    for (const TagReceive *winner : {&high, &exact, &any}) {
        const TagSend message = {TagOp::eager_bcopy, 0xabcd, any_bytes(90)};
        send(*ep, message);
        expect_received(*winner, message);
    }
    send(*ep, {TagOp::eager_bcopy, 0xabcd, any_bytes(90)});
    await_unexpected(1);
    EXPECT_EQ(0U, other.consumed);
}

TEST_P(Tags, ExpectedRendezvousIsReadByTheAdapter)
{
    for (size_t length : {size_t{1}, size_t{64}, size_t{5000}, max_length(TagOp::rendezvous)}) {
        Completion &completion = make<Completion>();
        const TagSend message = {TagOp::rendezvous, random.next(), any_bytes(length), 0,
                                 &completion,       "header"};
        const TagReceive &receive = expect(message.tag, std::max<size_t>(length, 128));
        /* Neither the reading nor the finish message needs the receiver's software. */
        receiver->polled = false;
        send(*ep, message);
        EXPECT_EQ(UCS_OK, completion.wait());
        receiver->polled = true;
        expect_received(receive, message);
    }
}

TEST_P(Tags, UnexpectedRendezvousIsLeftToSoftwareAndCancelled)
{
    for (size_t length = 0; length <= sender->attr.cap.tag.rndv.max_hdr; length++) {
        keep_descriptors = length % 2 == 0;
        Completion &completion = make<Completion>();
        const TagSend message = {TagOp::rendezvous, random.next(),
                                 any_bytes(3000),   0,
                                 &completion,       any_bytes(length).bytes()};
        void *handle = send(*ep, message);
        await_unexpected(length + 1);
        const Unexpected &request = unexpected[length];
        ASSERT_TRUE(request.is_rendezvous);
        EXPECT_EQ(message.tag, request.tag);
        EXPECT_EQ("", difference(request.bytes, message.header));

        post(*ep->peer,
             Transfer{Op::get_zcopy, target.first(request.remote.length), request.remote});
        ASSERT_EQ(UCS_OK, flush(*ep->peer));
        EXPECT_EQ("", difference(target.first(3000), message.data));
        EXPECT_EQ(UCS_OK, uct_ep_tag_rndv_cancel(*ep, handle));
        EXPECT_EQ(0U, completion.calls);
    }
}

TEST_P(Tags, SoftwareRendezvousRequest)
{
    for (size_t length : {size_t{1}, size_t{20}, max_length(TagOp::rendezvous_request)}) {
        const TagSend message = {TagOp::rendezvous_request, random.next(), any_bytes(length)};
        const TagReceive &receive = expect(message.tag, 1000);
        send(*ep, message);
        expect_received(receive, message);

        unexpected.clear();
        send(*ep, message);
        await_unexpected(1);
        EXPECT_TRUE(unexpected[0].is_rendezvous);
        EXPECT_EQ(nullptr, unexpected[0].remote.data);
        EXPECT_EQ("", difference(unexpected[0].bytes, message.data.bytes()));
    }
}

/* ucx_perftest gives all its receives one buffer, where another's data would overwrite it. */
TEST_P(Tags, ShortRendezvousRequestLeavesTheBufferAlone)
{
    const TagSend message = {TagOp::rendezvous_request, random.next(), any_bytes(60)};
    const TagReceive &receive = expect(message.tag, 1000);
    send(*ep, message);
    expect_received(receive, message);
    EXPECT_TRUE(target.is_clear());
}

TEST_P(Tags, CancelledReceiveMatchesNothing)
{
    for (int force : {0, 1}) {
        TagReceive &receive = expect(7, 100);
        ASSERT_EQ(UCS_OK, uct_iface_tag_recv_cancel(receiver->iface, &receive, force));
        progress_until_quiet();
        send(*ep, {TagOp::eager_bcopy, 7, any_bytes(90)});
        await_unexpected(1 + force);
        EXPECT_EQ(0U, receive.consumed);
        EXPECT_EQ(force != 0 ? 0U : 1U, receive.completed);
        EXPECT_EQ(force != 0 ? UCS_INPROGRESS : UCS_ERR_CANCELED, receive.status);
    }
    EXPECT_TRUE(target.is_clear());
}

ONLY_IF(on_rcx(), "stock reports such a receive as cancelled, though it has the data");
TEST_P(Tags, CancelThatComesTooLateCompletesOnceWithTheData)
{
    const TagSend message = {TagOp::eager_bcopy, 7, any_bytes(90)};
    TagReceive &receive = expect(7, 100);
    receiver->polled = false;
    send(*ep, message);
    ASSERT_EQ(UCS_OK, flush(*ep));
    ASSERT_EQ(UCS_OK, uct_iface_tag_recv_cancel(receiver->iface, &receive, 0));
    receiver->polled = true;
    progress_until_quiet();
    expect_received(receive, message);
}

TEST_P(Tags, FullListRefusesUntilAnEntryIsFree)
{
    reopen({{"TM_LIST_SIZE", "4"}});
    ASSERT_EQ(4U, receiver->attr.cap.tag.recv.max_outstanding);
    std::deque<TagReceive *> posted;
    for (uct_tag_t tag = 0; tag < 4; tag++)
        posted.push_back(&expect(tag, 100));
    for (uct_tag_t tag = 4; tag < 60; tag++) {
        ASSERT_EQ(UCS_ERR_EXCEEDS_LIMIT,
                  make<TagReceive>(tag, UINT64_MAX, target.sub(100000, 100)).post(*receiver));
        if (tag % 3 == 0)
            send(*ep, {TagOp::eager_short, posted[0]->tag, any_bytes(50)});
        else
            uct_iface_tag_recv_cancel(receiver->iface, posted[0], static_cast<int>(tag % 3 - 1));
        progress_until_quiet();
        posted.pop_front();
        posted.push_back(&expect(tag, 100));
    }
    EXPECT_TRUE(unexpected.empty());
}

ONLY_IF(on_rcx(), "stock aborts");
TEST_P(Tags, TruncatedMessageWritesNothingPastTheBuffer)
{
    logs::capture();
    for (TagOp op : {TagOp::eager_bcopy, TagOp::rendezvous}) {
        const TagReceive &receive = expect(3, 200);
        send(connect(*sender, *receiver), {op, 3, any_bytes(300), 0, &make<Completion>()});
        receive.wait();
        EXPECT_EQ(UCS_ERR_MESSAGE_TRUNCATED, receive.status) << testing::PrintToString(op);
        EXPECT_TRUE(receive.buffer.sub(200, 200).is_clear());
    }
    expect_working(*ep);
}

/* The adapter's count of unexpected messages has 16 bits, and software's must keep up with it. */
TEST_P(Tags, MatchingResumesAfterTheUnexpectedCountWraps)
{
    for (size_t sent = 0; sent < 70000; sent += 1000) {
        for (int i = 0; i < 1000; i++)
            send(*ep, {TagOp::eager_short, 1, source.first(4)});
        await_unexpected(1000);
        unexpected.clear();
    }
    const TagSend message = {TagOp::eager_bcopy, 2, any_bytes(90)};
    const TagReceive &receive = expect(2, 100);
    send(*ep, message);
    expect_received(receive, message);
}

TEST_P(Tags, EveryOtherOperationWorksBesideThem)
{
    const TagReceive &wildcard = expect(0, 100, 0);
    expect_working(*ep, 3000);
    EXPECT_EQ(0U, wildcard.consumed);
    EXPECT_TRUE(unexpected.empty());
}

TEST_P(Tags, PeerWithoutThemIsUnreachable)
{
    const Node &plain = add_node();
    EXPECT_EQ("\x01", sender->address().iface);
    EXPECT_TRUE(sender->reaches(receiver->address()));
    EXPECT_FALSE(sender->reaches(plain.address()));
    EXPECT_FALSE(plain.reaches(sender->address()));
}

/* Open MPI opens such an interface for its one-sided traffic. */
CASES_ONLY_IF("Tags.InterfaceWithoutTheCallbacksGoesWithoutThem/strides_*", on_rcx(),
              "stock 1.22 refuses to open it");
TEST_P(Tags, InterfaceWithoutTheCallbacksGoesWithoutThem)
{
    open_pair(GetParam().settings + Settings{{"TM_ENABLE", "y"}});
    EXPECT_FALSE(sender->has(UCT_IFACE_FLAG_TAG_EAGER_BCOPY));
    expect_working(*ep);
}

TEST_P(Tags, LongMessagesFromSeveralSendersArriveWhole)
{
    constexpr size_t senders = 5, each = 60;
    std::vector<Endpoint *> endpoints(senders);
    for (Endpoint *&endpoint : endpoints)
        endpoint = &connect(*sender, *receiver);
    std::vector<TagSend> sent;
    for (uct_tag_t tag = 0; tag < senders * each; tag++) {
        const TagOp op = random.one_in(2) ? TagOp::eager_bcopy : TagOp::eager_zcopy;
        const size_t length = random.between(0, std::min<size_t>(max_length(op), 40000));
        sent.push_back({op, tag, any_bytes(length), any_immediate(op)});
        send(*endpoints[tag % senders], sent.back());
        keep_descriptors = random.one_in(3);
        if (random.one_in(40))
            release_descriptors();
    }
    await_unexpected(sent.size());
    unsigned most_fragments = 0;
    for (const Unexpected &message : unexpected) {
        ASSERT_EQ("", difference(message.bytes, sent.at(message.tag).data.bytes()));
        EXPECT_EQ(sent[message.tag].immediate, message.immediate);
        most_fragments = std::max(most_fragments, message.fragments);
    }
    EXPECT_EQ(is_multi_packet(), most_fragments > 1);
    for (Endpoint *endpoint : endpoints)
        EXPECT_EQ(UCS_OK, flush(*endpoint));
}

/* Receives and messages in two fixed orders, which alone decide who matches whom. */
class Race : public Tags
{
protected:
    struct Posted {
        TagReceive *receive;
        bool offloaded = false;
        const Unexpected *matched_in_software = nullptr;
    };

    static bool fits(const TagReceive &receive, uct_tag_t tag)
    {
        return ((receive.tag ^ tag) & receive.mask) == 0;
    }

    /* As UCP does: software keeps every receive, and offloads none behind one that it kept back. */
    void post_receive(Posted &posted)
    {
        TagReceive &receive = *posted.receive;
        auto early = std::find_if(waiting_.begin(), waiting_.end(),
                                  [&](const Unexpected *one) { return fits(receive, one->tag); });
        if (early != waiting_.end()) {
            posted.matched_in_software = *early;
            waiting_.erase(early);
            return;
        }
        receive.on_consumed = [this, &posted] { open_.remove(&posted); };
        posted.offloaded =
            std::all_of(open_.begin(), open_.end(), [](Posted *one) { return one->offloaded; }) &&
            receive.post(*receiver) == UCS_OK;
        open_.push_back(&posted);
    }

    void match_in_software(const Unexpected &message)
    {
        auto found = std::find_if(open_.begin(), open_.end(),
                                  [&](Posted *one) { return fits(*one->receive, message.tag); });
        if (found == open_.end()) {
            waiting_.push_back(&message);
            return;
        }
        if ((*found)->offloaded)
            uct_iface_tag_recv_cancel(receiver->iface, (*found)->receive, 1);
        (*found)->matched_in_software = &message;
        open_.erase(found);
    }

    void play(std::deque<Posted> &receives, const std::vector<TagSend> &messages)
    {
        on_unexpected = [this](Unexpected &message) { match_in_software(message); };
        receiver->polled = false;
        size_t posted = 0, sent = 0;
        while (posted < receives.size() || sent < messages.size()) {
            const size_t step = random.below(10);
            if (step < 3 && posted < receives.size() && posted < sent + 8)
                post_receive(receives[posted++]);
            else if (step >= 3 && step < 6 && sent < messages.size() && sent < posted + 3)
                send(*ep, messages[sent++]);
            else if (step == 6)
                sim::settle();
            else
                uct_worker_progress(receiver->worker);
        }
        receiver->polled = true;
        require_ok(flush(*ep));
        progress_until_quiet();
        for (Posted *left : std::exchange(open_, {})) {
            if (left->offloaded)
                uct_iface_tag_recv_cancel(receiver->iface, left->receive, 1);
        }
        waiting_.clear();
        progress_until_quiet();
    }

    void run_schedule()
    {
        constexpr size_t count = 40, room = 6000;
        auto &receives = make<std::deque<Posted>>();
        std::vector<TagSend> messages;
        for (size_t i = 0; i < count; i++) {
            const uct_tag_t mask = random.one_in(4) ? 0 : random.one_in(4) ? 1 : UINT64_MAX;
            receives.push_back(
                {&make<TagReceive>(random.below(3), mask, target.sub(i * room, room))});
            messages.push_back(
                {TagOp::eager_bcopy, random.below(3),
                 source.sub(i * 8, random.one_in(5) ? room : random.between(8, 100))});
        }
        play(receives, messages);

        /* The plain matcher: each message in turn takes the earliest free receive that fits. */
        std::vector<std::string> expected(count);
        for (const TagSend &message : messages) {
            size_t i = 0;
            while (i < count && !(expected[i].empty() && fits(*receives[i].receive, message.tag)))
                i++;
            if (i < count)
                expected[i] = message.data.bytes();
        }
        for (size_t i = 0; i < count; i++) {
            const auto &[receive, offloaded, in_software] = receives[i];
            ASSERT_LE(receive->completed + (in_software != nullptr), 1U);
            ASSERT_EQ("",
                      difference(in_software ? in_software->bytes : receive->bytes, expected[i]))
                << "receive " << i;
            by_adapter += receive->completed;
            raced += offloaded && in_software != nullptr;
        }
    }

    size_t by_adapter = 0, raced = 0;

private:
    std::list<Posted *> open_;
    std::list<const Unexpected *> waiting_;
};

TEST_P(Race, MatchesAsAPlainSoftwareMatcherWould)
{
    for (const char *list_size : {"1024", "4"}) {
        reopen({{"TM_LIST_SIZE", list_size}});
        for (int schedule = 0; schedule < 25; schedule++)
            ASSERT_NO_FATAL_FAILURE(run_schedule()) << "schedule " << schedule;
    }
    EXPECT_GT(by_adapter, 0U);
    EXPECT_GT(raced, 0U) << "no receive was posted while its message was on its way";
}

INSTANTIATE_TEST_SUITE_P(, Tags, testing::ValuesIn(tag_queues()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Race, testing::ValuesIn(tag_queues()),
                         testing::PrintToStringParamName());

} // namespace
