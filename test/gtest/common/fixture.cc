/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets a test's nodes up, and takes them down. */
#include "common/fixture.h"

#include <dirent.h>
#include <unistd.h>

namespace
{

size_t open_files()
{
    size_t count = 0;
    DIR *listing = opendir("/proc/self/fd");
    while (readdir(listing) != nullptr)
        count++;
    closedir(listing);
    return count;
}

} // namespace

Fixture::Fixture()
    : objects_before_(sim::present() ? sim::counter("live_objects") : 0),
      files_before_(open_files())
{
    /* No deadline can end a call that hangs inside the transport; this ends the process. */
    constexpr unsigned hang_seconds = 300;
    if (number_from_environment("RCX_TEST_LONG", 0) == 0)
        alarm(hang_seconds);
}

void Fixture::TearDown()
{
    if (sim::present())
        sim::heal();
    close_nodes();
    owned_.clear();
    if (sim::present()) {
        EXPECT_EQ(objects_before_, sim::counter("live_objects")) << "device objects have leaked";
    }
    /* Another thread, such as a sanitizer's, may have a file open for a moment, then or now. */
    for (int tries = 0; tries < 1000 && open_files() > files_before_; tries++)
        usleep(1000);
    EXPECT_LE(open_files(), files_before_) << "file descriptors have leaked";
    if (HasFailure() && !logs::text().empty())
        printf("The log held:\n%.6000s\n", logs::text().c_str());
    logs::release();
}

void Fixture::close_nodes()
{
    /* Later nodes may share the domain or the worker of earlier ones. */
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node)
        node->close();
}

Node &Fixture::add_closed_node()
{
    return nodes_.emplace_back();
}

Node &Fixture::add_node(const NodeOptions &options, Caller caller)
{
    Node &node = add_closed_node();
    require_ok(node.open(options), caller);
    if (is_rcx(node.iface) != on_rcx())
        give_up("this interface is served by " + data_path_library(node.iface), caller);
    return node;
}

void Fixture::open_pair(const NodeOptions &options, Caller caller)
{
    open_pair(options, options, caller);
}

void Fixture::open_pair(const NodeOptions &sending, const NodeOptions &receiving, Caller caller)
{
    sender = &add_node(sending, caller);
    receiver = &add_node(receiving, caller);
    ep = &connect(*sender, *receiver);
    source = sender->allocate(buffer_length).randomize();
    target = receiver->allocate(buffer_length);
}

Stream &Fixture::add_stream(Endpoint &endpoint)
{
    /* Id 0 is left to the test's own messages. */
    const uint8_t id = 1 + streams_++ % (UCT_AM_ID_MAX - 1);
    return make<Stream>(endpoint, id, random.next());
}

Transfer Fixture::transfer(Op op, size_t length, Completion *completion) const
{
    return {op, source.first(length), target.first(length), completion};
}

Transfer Fixture::transfer(Op op) const
{
    return transfer(op, std::max<size_t>(16, limits(sender->attr, op).min_length));
}

void Fixture::await_messages(size_t count, Caller caller) const
{
    progress_until([&] { return receiver->inbox.size() >= count; }, caller);
}

void Fixture::expect_working(Endpoint &endpoint, size_t operations)
{
    Stream &forth = add_stream(endpoint);
    Stream &back = add_stream(*endpoint.peer);
    run_together({&forth, &back}, operations);
}

void SimulatorFixture::SetUp()
{
    if (!sim::present())
        GTEST_SKIP() << "it needs the simulator's counters or faults";
}
