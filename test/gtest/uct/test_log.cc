/* SPDX-License-Identifier: BSD-3-Clause */
/* The log lines and counters by which a user sees that rcx ran, and what it did. */
#include "common/extensions.h"
#include "common/tags.h"

namespace
{

using Identity = Fixture;

TEST_F(Identity, LogSaysRcxExactlyWhenRcxRuns)
{
    logs::capture(UCS_LOG_LEVEL_INFO);
    const Node &node = add_node();
    const size_t lines = profile().blueflame ? 1 : 2;
    EXPECT_EQ(on_rcx() ? lines : 0, logs::count({"rcx:", devices()[0].name}))
        << data_path_library(node.iface);
}

TEST_F(Identity, TransportIsListedOncePerPort)
{
    for (const Device &device : devices()) {
        EXPECT_EQ(1, std::count_if(devices().begin(), devices().end(),
                                   [&](const Device &other) { return other.name == device.name; }));
    }
}

CASES_ONLY_IF("LogLines.*", on_rcx(), "stock has no such lines");

class LogLines : public Fixture
{
protected:
    static uint64_t posted_when_closing(Node &node)
    {
        logs::capture(UCS_LOG_LEVEL_INFO);
        logs::clear();
        node.close();
        const std::vector<std::string> lines = logs::with({"rcx:", "posted="});
        if (lines.size() != 1)
            give_up("expected one closing line, got: " + logs::text());
        return std::stoull(lines[0].substr(lines[0].find("posted=") + strlen("posted=")));
    }
};

TEST_F(LogLines, OpeningNamesTheDoorbellMode)
{
    logs::capture(UCS_LOG_LEVEL_INFO);
    add_node({{{"MMIO_MODE", "db_lock"}}});
    EXPECT_EQ(1U, logs::count({"rcx:", "db_lock"}));
}

TEST_F(LogLines, ClosingAnUnusedInterfaceCountsNothing)
{
    open_pair();
    EXPECT_EQ(0U, posted_when_closing(*sender));
}

/* Requests, not WQEBBs; of destroyed endpoints too; and past 16 bits. */
TEST_F(LogLines, ClosingCountsEveryRequest)
{
    open_pair();
    uint64_t requests = 0;
    for (Endpoint *endpoint : {ep, &connect(*sender, *receiver)}) {
        for (int i = 0; i < (endpoint == ep ? 70000 : 500); i++, requests++)
            post(*endpoint, transfer(Op::put_short, i % 10 == 0 ? 200 : 8));
        for (Op op : all_ops()) {
            post(*endpoint, transfer(op));
            requests++;
        }
        ASSERT_EQ(UCS_OK, flush(*endpoint));
    }
    ep->destroy();
    const uint64_t flushes = 2;
    const uint64_t posted = posted_when_closing(*sender);
    EXPECT_GE(posted, requests);
    EXPECT_LE(posted, requests + flushes);
}

ONLY_IF(profile().blueflame, "the lack of BlueFlame is logged");
TEST_F(LogLines, NothingIsLoggedBelowInfoWhenAllIsWell)
{
    logs::capture(UCS_LOG_LEVEL_DIAG);
    open_pair();
    expect_working(*ep);
    close_nodes();
    EXPECT_EQ(0U, logs::count({"rcx"}, UCS_LOG_LEVEL_DIAG));
}

CASES_ONLY_IF("Counters.*", on_rcx(), "stock counts only in builds with statistics");

class Counters : public TagFixture
{
protected:
    static std::optional<uint64_t> counter(const Node &node, const std::string &name)
    {
        uint64_t value;
        if (Extensions(node.iface).iface_counter(node.iface, name.c_str(), &value) != UCS_OK)
            return std::nullopt;
        return value;
    }
};

TEST_F(Counters, OfOperationsAndBytesAreKeptOnRequest)
{
    open_pair();
    EXPECT_FALSE(counter(*sender, "put_short"));
    open_pair({{{"COUNTERS", "y"}}});
    logs::capture();
    for (Op op : {Op::am_short, Op::am_bcopy, Op::am_zcopy, Op::put_short, Op::put_bcopy,
                  Op::put_zcopy, Op::get_bcopy, Op::get_zcopy}) {
        const std::string name = testing::PrintToString(op);
        const size_t wire_header = is_am(op) ? 2 : 0;
        for (size_t length : {100, 200})
            post(*ep, transfer(op, length));
        EXPECT_EQ(2U, counter(*sender, name)) << name;
        EXPECT_EQ(300 + 2 * wire_header, counter(*sender, name + "_bytes")) << name;
    }
    await_messages(6);
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(16U, counter(*sender, "posted"));
    EXPECT_EQ(6U, counter(*receiver, "received"));
    EXPECT_FALSE(counter(*sender, "no_such_name"));
    sender->close();
    EXPECT_EQ(1U, logs::count({"posted=16", "put_zcopy=2", "put_zcopy_bytes=300"}));
}

ONLY_IF(tags_are_matched(), "the adapter matches no tags");
TEST_F(Counters, OfTagsAreAlwaysKept)
{
    open_tag_pair();
    expect(1, 100);
    expect(2, 5000);
    uct_iface_tag_recv_cancel(receiver->iface, &expect(3, 100), 0);
    Completion &finished = make<Completion>();
    send(*ep, {TagOp::eager_bcopy, 1, source.first(90)});
    send(*ep, {TagOp::rendezvous, 2, source.first(5000), 0, &finished});
    for (int i = 0; i < 4; i++)
        send(*ep, {TagOp::eager_short, 9, source.first(8)});
    ASSERT_EQ(UCS_OK, finished.wait());
    await_unexpected(4);
    progress_until_quiet();
    EXPECT_EQ(2U, counter(*receiver, "tag_expected"));
    EXPECT_EQ(4U, counter(*receiver, "tag_unexpected"));
    EXPECT_EQ(3U, counter(*receiver, "tag_list_add"));
    EXPECT_EQ(1U, counter(*receiver, "tag_list_cancel"));
    EXPECT_EQ(1U, counter(*sender, "tag_rndv_sent"));
    EXPECT_EQ(1U, counter(*sender, "tag_rndv_finished"));
}

TEST_F(Counters, TraceShowsEachWqeAndCqeDecoded)
{
    open_pair({{{"TRACE", "y"}}});
    logs::capture();
    Completion &completion = make<Completion>();
    post(*ep, transfer(Op::am_short));
    post(*ep, transfer(Op::get_zcopy, 4321, &completion));
    ASSERT_EQ(UCS_OK, completion.wait());
    await_messages(1);
    EXPECT_EQ(1U, logs::count({"WQE on", "am_short"}));
    EXPECT_EQ(1U, logs::count({"WQE on", "read", "4321"}));
    EXPECT_EQ(2U, logs::count({"CQE:"}));
}

} // namespace
