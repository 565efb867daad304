/* SPDX-License-Identifier: BSD-3-Clause */
/* The log lines by which a user sees that rcx ran. */
#include "common/fixture.h"

namespace
{

using Identity = Fixture;

TEST_F(Identity, LogSaysRcxExactlyWhenRcxRuns)
{
    logs::capture(UCS_LOG_LEVEL_INFO);
    const Node &node = add_node();
    EXPECT_EQ(on_rcx() ? 1U : 0U, logs::count({"rcx:", devices()[0].name}))
        << data_path_library(node.iface);
}

TEST_F(Identity, TransportIsListedOncePerPort)
{
    for (const Device &device : devices()) {
        EXPECT_EQ(1, std::count_if(devices().begin(), devices().end(),
                                   [&](const Device &other) { return other.name == device.name; }));
    }
}

class LogLines : public RcxFixture
{
protected:
    LogLines() : RcxFixture("has no such lines") {}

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

/* Requests, not ring blocks; of destroyed endpoints too; and past 16 bits. */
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

TEST_F(LogLines, NothingIsLoggedBelowInfoWhenAllIsWell)
{
    logs::capture(UCS_LOG_LEVEL_DIAG);
    open_pair();
    expect_working(*ep);
    close_nodes();
    EXPECT_EQ(0U, logs::count({"rcx"}, UCS_LOG_LEVEL_DIAG));
}

} // namespace
