/* SPDX-License-Identifier: BSD-3-Clause */
/* Each operation at every size, alignment and shape of gather list, with the bytes checked. */
#include "common/fixture.h"

#include <numeric>
#include <sys/mman.h>

namespace
{

class Transfers : public Fixture, public testing::WithParamInterface<Op>
{
protected:
    void open(const NodeOptions &options = {}, size_t length = buffer_length)
    {
        open_pair(options);
        op = GetParam();
        range = limits(sender->attr, op);
        from_ = (is_get(op) ? receiver : sender)->allocate(length).randomize();
        to_ = (is_get(op) ? sender : receiver)->allocate(length);
    }

    /* Posts one transfer. `skew` moves its source and its destination off their alignment. */
    void send(size_t length, size_t skew = 0, const std::vector<size_t> &pieces = {},
              size_t header_length = 0)
    {
        constexpr size_t line = 64;
        if (used_ + length + 3 * line > to_.length)
            check();
        const Span from = from_.sub(used_ + skew % line, length);
        const Span to = to_.sub(used_ + skew / line % line, length);
        used_ += (length / line + 3) * line;

        Completion *completion = takes_completion(op) ? &make<Completion>() : nullptr;
        const auto id = static_cast<uint8_t>(sent_.size() % UCT_AM_ID_MAX);
        post(*ep, Transfer{op, is_get(op) ? to : from, is_get(op) ? from : to, completion, id,
                           header_length, pieces});
        sent_.push_back({from, to, completion});
    }

    void check()
    {
        require_ok(flush(*ep));
        if (is_am(op))
            await_messages(sent_.size());
        for (size_t i = 0; i < sent_.size(); i++) {
            const auto &[from, to, completion] = sent_[i];
            std::string wrong = is_am(op) ? difference(receiver->inbox[i].bytes, from.bytes())
                                          : difference(to, from);
            if (is_am(op) && receiver->inbox[i].id != i % UCT_AM_ID_MAX)
                wrong = "it reached another handler";
            if (completion != nullptr && !(completion->called_once() && !completion->status))
                wrong = "it was not completed once, with success, before the flush";
            if (!wrong.empty())
                give_up("a transfer of " + std::to_string(from.length) + " bytes: " + wrong);
            to.clear();
        }
        EXPECT_EQ(is_am(op) ? sent_.size() : 0, receiver->inbox.size());
        EXPECT_TRUE(to_.is_clear()) << "bytes were written outside the transfers";
        receiver->inbox.clear();
        sent_.clear();
        used_ = 0;
    }

    void send_every_size_up_to(size_t most)
    {
        for (size_t length = range.min_length; length <= std::min(most, range.max_length); length++)
            send(length);
        check();
    }

    Op op = Op::am_short;
    Limits range = {};

private:
    struct Sent {
        Span from, to;
        Completion *completion;
    };
    std::vector<Sent> sent_;
    Span from_, to_;
    size_t used_ = 0;
};

TEST_P(Transfers, EverySize)
{
    open();
    /* Only zero-copy RMA goes further, and is the same from there on. */
    send_every_size_up_to(std::max(sender->attr.cap.put.max_bcopy, sender->attr.cap.am.max_zcopy));
}

TEST_P(Transfers, EveryShortSizeWithoutDeviceMemory)
{
    open({{{"DM_COUNT", "0"}}});
    send_every_size_up_to(600);
}

TEST_P(Transfers, EveryShortSizeWithoutScatterToCqe)
{
    open({{{"RX_INLINE", "0"}, {"TX_INLINE_RESP", "0"}}});
    send_every_size_up_to(300);
}

TEST_P(Transfers, EveryShortSizeWithSmallCqes)
{
    open({{{"RX_INLINE", "32"}, {"TX_INLINE_RESP", "32"}}});
    send_every_size_up_to(300);
}

TEST_P(Transfers, EveryAlignment)
{
    open();
    for (size_t extra : {1, 7, 33, 100, 700}) {
        for (size_t skew = 0; skew < 64; skew++)
            send(std::min(range.min_length + extra, range.max_length),
                 skew + 64 * random.below(64));
    }
    check();
}

/* An inline copy by whole vectors would read into the next page. */
TEST_P(Transfers, BufferBesideAnUnmappedPage)
{
    open();
    const size_t page = getpagesize();
    auto *pages = static_cast<uint8_t *>(
        mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ASSERT_EQ(0, mprotect(pages + page, page, PROT_READ | PROT_WRITE));
    const Span middle = sender->register_memory(pages + page, page).randomize();
    const size_t most = std::min<size_t>(range.max_length, 300);
    for (size_t length = range.min_length; length <= most; length++) {
        for (size_t offset : {size_t{0}, page - length}) {
            const Span local = middle.sub(offset, length);
            post(*ep, Transfer{op, local, target.first(length).randomize()});
            ASSERT_EQ(UCS_OK, flush(*ep));
            await_messages(is_am(op) ? 1 : 0);
            ASSERT_EQ("", difference(local.bytes(), is_am(op) ? receiver->inbox[0].bytes
                                                              : target.first(length).bytes()));
            receiver->inbox.clear();
        }
    }
    sender->deregister(middle);
    munmap(pages, 3 * page);
}

CASES_ONLY_IF(
    "Transfers.SourceMayChangeAfterTheCall/put_zcopy:Transfers.SourceMayChangeAfterTheCall/get_*",
    false, "the buffer is the transport's until the operation completes");

/* These calls copy the payload, or the header, before they return. */
TEST_P(Transfers, SourceMayChangeAfterTheCall)
{
    open();
    std::vector<std::string> sent;
    const size_t copied = op == Op::am_zcopy ? sender->attr.cap.am.max_hdr : range.max_length;
    {
        sim::Pause pause;
        for (size_t length : {size_t{16}, size_t{130}, copied, copied}) {
            Transfer one = transfer(op, length);
            one.remote = target.sub(sent.size() * copied, length);
            one.header_length = op == Op::am_zcopy ? length : 0;
            sent.push_back(one.local.randomize().bytes());
            post(*ep, one);
            one.local.clear();
        }
    }
    ASSERT_EQ(UCS_OK, flush(*ep));
    await_messages(is_am(op) ? sent.size() : 0);
    for (size_t i = 0; i < sent.size(); i++) {
        EXPECT_EQ("", difference(is_am(op) ? receiver->inbox[i].bytes
                                           : target.sub(i * copied, sent[i].size()).bytes(),
                                 sent[i]));
    }
}

INSTANTIATE_TEST_SUITE_P(, Transfers, testing::ValuesIn(all_ops()),
                         testing::PrintToStringParamName());

class GatherLists : public Transfers
{
};

TEST_P(GatherLists, EveryCountWithEveryEntryEmptyInTurn)
{
    open();
    ASSERT_GE(range.max_iov, 2U);
    for (size_t count = 1; count <= range.max_iov; count++) {
        for (size_t empty = 0; empty <= count; empty++) {
            std::vector<size_t> pieces(count);
            for (size_t i = 0; i < count; i++)
                pieces[i] = i == empty ? 0 : random.between(1, 70);
            const size_t length = std::accumulate(pieces.begin(), pieces.end(), size_t{0});
            if (length >= range.min_length)
                send(length, random.next(), pieces);
        }
    }
    check();
}

TEST_P(GatherLists, OneEntryAmongEmptyOnes)
{
    open();
    for (size_t full = 0; full < range.max_iov; full++) {
        std::vector<size_t> pieces(range.max_iov);
        pieces[full] = range.min_length + 40;
        send(pieces[full], 0, pieces);
    }
    if (range.min_length == 0)
        send(0, 0, std::vector<size_t>(range.max_iov));
    check();
}

TEST_P(GatherLists, EntriesFromDifferentRegistrations)
{
    open();
    const size_t piece = 70;
    std::vector<uct_iov_t> iov;
    std::vector<Span> spans;
    for (size_t i = 0; i < range.max_iov; i++) {
        spans.push_back(sender->allocate(piece).randomize());
        iov.push_back(spans.back().iov());
    }
    const Span remote = target.first(piece * iov.size()).randomize();
    ucs_status_t status;
    if (op == Op::am_short_iov)
        status = uct_ep_am_short_iov(*ep, 0, iov.data(), iov.size());
    else if (op == Op::am_zcopy)
        status = uct_ep_am_zcopy(*ep, 0, nullptr, 0, iov.data(), iov.size(), 0, nullptr);
    else
        status = (is_get(op) ? uct_ep_get_zcopy : uct_ep_put_zcopy)(
            *ep, iov.data(), iov.size(), remote.address(), remote.rkey, nullptr);
    ASSERT_FALSE(UCS_STATUS_IS_ERR(status));
    ASSERT_EQ(UCS_OK, flush(*ep));
    await_messages(is_am(op) ? 1 : 0);

    std::string local;
    for (const Span &span : spans)
        local += span.bytes();
    EXPECT_EQ("", difference(local, is_am(op) ? receiver->inbox[0].bytes : remote.bytes()));
}

INSTANTIATE_TEST_SUITE_P(, GatherLists,
                         testing::Values(Op::am_short_iov, Op::am_zcopy, Op::put_zcopy,
                                         Op::get_zcopy),
                         testing::PrintToStringParamName());

class Headers : public Transfers
{
};

TEST_P(Headers, EveryLengthWithEveryCountOfEntries)
{
    open();
    for (size_t header = 0; header <= sender->attr.cap.am.max_hdr; header++) {
        send(header, header, {0}, header);
        send(range.max_length, header, {}, header);
        for (size_t count = 1; count <= range.max_iov; count++)
            send(header + 9 * count, header, std::vector<size_t>(count, 9), header);
    }
    check();
}

TEST_P(Headers, WithNoGatherListAtAll)
{
    open();
    ucs_status_t status = uct_ep_am_zcopy(*ep, 0, source.data, 20, nullptr, 0, 0, nullptr);
    ASSERT_FALSE(UCS_STATUS_IS_ERR(status));
    await_messages(1);
    EXPECT_EQ("", difference(receiver->inbox[0].bytes, source.first(20).bytes()));
    EXPECT_EQ(UCS_OK, flush(*ep));
}

INSTANTIATE_TEST_SUITE_P(, Headers, testing::Values(Op::am_zcopy),
                         testing::PrintToStringParamName());

class LargeTransfers : public Transfers
{
};

TEST_P(LargeTransfers, AroundEachPowerOfTwo)
{
    constexpr size_t most = 4 << 20;
    open({}, most + 4096);
    for (size_t length = 16 << 10; length <= most; length *= 2) {
        for (size_t near : {length - 1, length, length + 1})
            send(near, random.next());
    }
    check();
}

ONLY_IF(number_from_environment("RCX_TEST_LONG", 0) != 0,
        "it takes 2 GiB of memory; set RCX_TEST_LONG=1");
TEST_P(LargeTransfers, TheAdvertisedMaximum)
{
    open({}, limits(add_node().attr, GetParam()).max_length + 4096);
    send(range.max_length);
    check();
}

INSTANTIATE_TEST_SUITE_P(, LargeTransfers, testing::Values(Op::put_zcopy, Op::get_zcopy),
                         testing::PrintToStringParamName());

} // namespace
