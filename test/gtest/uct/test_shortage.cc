/* SPDX-License-Identifier: BSD-3-Clause */
/* Resources that run out, and commands that fail while an interface is set up. */
#include "common/fixture.h"
#include "common/pending.h"
#include "common/rerun.h"

#include <fcntl.h>
#include <fstream>
#include <sys/mman.h>
#include <sys/resource.h>

namespace
{

const Settings small_queues = {{"RX_QUEUE_LEN", "256"}, {"TX_BUFS_GROW", "64"}};

/* Lowers a soft limit of the process while it lives. */
class ProcessLimit
{
public:
    ProcessLimit(int resource, rlim_t value) : resource_(resource)
    {
        EXPECT_EQ(0, getrlimit(resource, &before_));
        const rlimit lowered = {value, before_.rlim_max};
        EXPECT_EQ(0, setrlimit(resource, &lowered));
    }
    ProcessLimit(const ProcessLimit &) = delete;
    ~ProcessLimit() { setrlimit(resource_, &before_); }

private:
    int resource_;
    rlimit before_ = {};
};

uint64_t first_number_in(const char *path)
{
    uint64_t number = 0;
    std::ifstream(path) >> number;
    return number;
}

#ifdef __SANITIZE_ADDRESS__
constexpr bool sanitizer_maps_memory = true;
#else
constexpr bool sanitizer_maps_memory = false;
#endif

class Shortages : public SimulatorFixture
{
protected:
    Shortages() { logs::capture(); }

    static void expect_logged(const logs::Words &words)
    {
        EXPECT_GE(on_rcx() ? logs::count(words) : 1, 1U)
            << testing::PrintToString(words) << " in " << logs::text();
    }

    /* A node whose memory domain others share, so that only the transport's own set-up fails. */
    NodeOptions on_open_domain(const Settings &settings = {})
    {
        NodeOptions options(small_queues + settings);
        options.md_of = &add_node(small_queues);
        return options;
    }

    static uint64_t limit(const char *option, const char *gauge, uint64_t spare = 0)
    {
        const uint64_t value = sim::counter(gauge) + spare;
        sim::inject(option + ("=" + std::to_string(value)));
        return value;
    }
};

TEST_F(Shortages, OfQueuePairsLeavesExistingEndpointsWorking)
{
    open_pair();
    limit("max-qps", "live_qps", 10);
    for (int i = 0; i < 10; i++)
        sender->add_endpoint();
    EXPECT_TRUE(UCS_STATUS_IS_ERR(sender->try_add_endpoint()));
    expect_logged({devices()[0].name, "holds 11 QPs", "at most", "UCX_TLS=dc"});
    expect_working(*ep);
    sender->endpoints.back().destroy();
    progress_until([&] { return sender->try_add_endpoint() == UCS_OK; });
}

ONLY_IF(on_rcx(), "stock does not name the limit");
TEST_F(Shortages, OfLockedMemoryReleasesWhatWasBuilt)
{
    if (rerun_on())
        return;
    const NodeOptions options = on_open_domain();
    const uint64_t objects = sim::counter("live_objects");
    for (uint64_t spare : {0, 64 << 10, 1 << 20}) {
        logs::clear();
        const uint64_t bytes = limit("memlock", "pinned_bytes", spare);
        Node &node = add_closed_node();
        EXPECT_TRUE(node.open(options) != UCS_OK || node.try_add_endpoint() != UCS_OK) << spare;
        node.close();
        expect_logged({"to be pinned beside", "limited to " + std::to_string(bytes),
                       "Likely cause: that limit", "ulimit -l"});
        EXPECT_EQ(objects, sim::counter("live_objects"));
    }
}

ONLY_IF(on_rcx(), "stock does not survive it");
TEST_F(Shortages, OfLockedMemoryForSendBuffersLosesNothing)
{
    open_pair(small_queues);
    Stream &stream = add_stream(*ep);
    stream.ops = {Op::am_bcopy, Op::put_bcopy, Op::get_bcopy};
    stream.run(10);
    limit("memlock", "pinned_bytes");
    const double start = seconds_now();
    stream.run(3000);
    EXPECT_GE(logs::count({"ibv_reg_mr"}), 1U) << "no pool had to grow";
    EXPECT_LE(logs::count({"ibv_reg_mr"}), 2 + (seconds_now() - start) / 2) << "the log is flooded";
}

/* The buffers are held by requests that asked for no completion, on other endpoints. */
ONLY_IF(on_rcx(), "stock does not promise it");
TEST_F(Shortages, OfLockedMemoryForSendBuffersStillRunsAPendingRequest)
{
    open_pair({{{"TX_BUFS_GROW", "256"}, {"DM_COUNT", "0"}}});
    std::vector<Endpoint *> others(80);
    for (Endpoint *&other : others)
        other = &connect(*sender, *receiver);
    post(*ep, transfer(Op::am_bcopy));
    limit("memlock", "pinned_bytes");
    for (size_t i = 0; i < 20 * others.size(); i++)
        try_post(*others[i / 20], transfer(Op::am_bcopy));
    ASSERT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, transfer(Op::am_bcopy)));
    auto &request = make<Pending>([this] { return try_post(*ep, transfer(Op::am_bcopy)); });
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(*ep, &request, 0));
    progress_until([&] { return request.done; });
}

ONLY_IF(on_rcx(), "stock may take several pages for a worker");
TEST_F(Shortages, OfUarPagesIsNamedAndLeavesPlainDoorbells)
{
    if (rerun_on("--max-uars 8"))
        return;
    for (const char *devx : {"y", "n"}) {
        SCOPED_TRACE(std::string("DEVX ") + devx);
        NodeOptions options(small_queues + Settings{{"RX_QUEUE_LEN", "16"}});
        options.md_settings = {{"MLX5_DEVX", devx}};
        Node *last = options.md_of = &add_node(options);
        const uint64_t spare_pages = 8 - sim::counter("live_uars");
        size_t workers = 0;
        for (logs::clear(); logs::count({"UAR"}) == 0 && workers < 40; workers++)
            last = &add_node(options);
        EXPECT_GT(workers, spare_pages) << "a worker takes more than a page";
        expect_logged({"at most 8 UAR pages", "PF_LOG_BAR_SIZE"});
        expect_working(connect(*last, *options.md_of));
        close_nodes();
    }
}

ONLY_IF(on_rcx(), "stock opens the interface without any receive buffer");
TEST_F(Shortages, OfKeysIsNotBlamedOnLockedMemory)
{
    const NodeOptions options = on_open_domain();
    const std::string keys = std::to_string(limit("max-mkeys", "live_mkeys"));
    EXPECT_TRUE(UCS_STATUS_IS_ERR(add_closed_node().open(options)));
    expect_logged({"at most " + keys + " memory keys", "Likely cause: its memory keys"});
    EXPECT_EQ(0U, logs::count({"rcx:", "ulimit"}));
}

ONLY_IF(on_rcx(), "stock does not name the limit");
TEST_F(Shortages, OfCompletionQueuesNamesTheirNumber)
{
    for (const char *devx : {"y", "n"}) {
        NodeOptions options(small_queues);
        options.md_settings = {{"MLX5_DEVX", devx}};
        options.md_of = &add_node(options);
        const std::string most = std::to_string(limit("max-cqs", "live_cqs", 1));
        logs::clear();
        EXPECT_EQ(UCS_ERR_NO_MEMORY, add_closed_node().open(options));
        expect_logged({"at most " + most + " CQs", "Likely cause: its CQs"});
        sim::heal();
    }
}

ONLY_IF(on_rcx(), "stock does not name the limit");
TEST_F(Shortages, OfDescriptorsNamesTheLimit)
{
    if (rerun_on())
        return;
    NodeOptions options = on_open_domain();
    options.worker_of = options.md_of;
    const int lowest_free = open("/dev/null", O_RDONLY);
    close(lowest_free);
    Node &node = add_closed_node();
    int most = lowest_free;
    for (; most < lowest_free + 20; most++) {
        const ProcessLimit files(RLIMIT_NOFILE, most);
        logs::clear();
        if (node.open(options) == UCS_OK)
            break;
        node.close();
        expect_logged({"limited to " + std::to_string(most), "ulimit -n"});
    }
    EXPECT_GT(most, lowest_free);
    expect_working(connect(node, *options.md_of));
}

ONLY_IF(on_rcx(), "stock does not name the limit");
ONLY_IF(!sanitizer_maps_memory, "the sanitizer would run out first");
TEST_F(Shortages, OfAddressSpaceNamesTheLimit)
{
    if (rerun_on())
        return;
    const NodeOptions options = on_open_domain({{"TX_CQ_LEN", "1048576"}});
    const uint64_t bytes = first_number_in("/proc/self/statm") * getpagesize() + (16 << 20);
    {
        const ProcessLimit space(RLIMIT_AS, bytes);
        EXPECT_EQ(UCS_ERR_NO_MEMORY, add_closed_node().open(options));
    }
    expect_logged({"limited to " + std::to_string(bytes), "ulimit -v"});
}

ONLY_IF(on_rcx(), "stock does not name the limit");
ONLY_IF(!sanitizer_maps_memory, "the sanitizer would run out first");
TEST_F(Shortages, OfMappingsIsNotBlamedOnLockedMemory)
{
    const uint64_t most = first_number_in("/proc/sys/vm/max_map_count");
    if (most > 1 << 21)
        GTEST_SKIP() << "vm.max_map_count is too high to reach";
    if (rerun_on())
        return;
    NodeOptions options = on_open_domain();
    options.worker_of = options.md_of;
    Node &node = add_closed_node();

    /* Pages whose rights alternate are a mapping each. */
    const size_t page = getpagesize(), size = 2 * most * page;
    auto *pages =
        static_cast<char *>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ASSERT_NE(MAP_FAILED, pages);
    for (size_t at = 0; mprotect(pages + at, page, PROT_READ) == 0;)
        at += 2 * page;
    /* mmap allows one more than mprotect does, and a shared mapping merges with no other. */
    void *last = mmap(nullptr, page, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const ucs_status_t status = node.open(options);
    munmap(last, page);
    munmap(pages, size);

    EXPECT_EQ(UCS_ERR_NO_MEMORY, status);
    expect_logged({"vm.max_map_count is " + std::to_string(most), "sysctl"});
    EXPECT_EQ(0U, logs::count({"rcx:", "locked"}));
}

/* libmlx5 keeps every page that it ever needed, and a page has registers for two workers. */
ONLY_IF(on_rcx(), "stock may take several pages for a worker");
TEST_F(Shortages, OpeningStockOnceLeavesNoSpareUarPageBehind)
{
    const NodeOptions options = on_open_domain();
    const sim::Delta pages("live_uars");
    add_node(options);
    EXPECT_EQ(0U, pages());
    add_node(options);
    EXPECT_EQ(1U, pages());
}

TEST_F(Shortages, EndpointsTakeNoKeysAndNoUarPages)
{
    open_pair();
    const sim::Delta keys("live_mkeys"), pages("live_uars");
    for (int i = 0; i < 100; i++)
        post(connect(*sender, *receiver), transfer(Op::put_short));
    EXPECT_EQ(0U, keys());
    EXPECT_EQ(0U, on_rcx() ? pages() : 0);
}

class FailingCommands : public Shortages, public testing::WithParamInterface<Variant>
{
protected:
    static NodeOptions domain_options()
    {
        NodeOptions domain(small_queues);
        domain.md_settings = {
            {"MLX5_DEVX", strstr(GetParam().name, "verbs") != nullptr ? "n" : "try"}};
        return domain;
    }

    static NodeOptions options_on(Node &domain)
    {
        NodeOptions options(small_queues + GetParam().settings);
        options.md_of = &domain;
        options.adjust = [](uct_iface_params_t &params) {
            params.field_mask |=
                UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB;
            params.eager_cb = [](auto...) { return UCS_OK; };
            params.rndv_cb = [](auto...) { return UCS_OK; };
        };
        return options;
    }

    /* Whatever comes up in spite of the fault must work. */
    void set_up_and_use(const NodeOptions &options)
    {
        Node &node = add_closed_node();
        ucs_status_t status = node.open(options);
        for (int i = 0; i < 2 && status == UCS_OK; i++)
            status = node.try_add_endpoint();
        if (status == UCS_OK)
            status = v2::connect(node.endpoints.front(), node.endpoints.back().address());
        if (status == UCS_OK)
            status = v2::connect(node.endpoints.back(), node.endpoints.front().address());
        sim::heal();
        if (status == UCS_OK) {
            node.endpoints.front().peer = &node.endpoints.back();
            add_stream(node.endpoints.front()).run(50);
        } else {
            EXPECT_GE(logs::count({}, UCS_LOG_LEVEL_ERROR), 1U) << "it failed in silence";
        }
        node.close();
    }
};

ONLY_IF(on_rcx(), "stock fails in silence at some");
TEST_P(FailingCommands, EachInTurnLeaksNothing)
{
    const NodeOptions options = options_on(add_node(domain_options()));
    set_up_and_use(options);

    const sim::Delta objects("live_objects"), pages("live_uars"), pinned("pinned_bytes");
    for (unsigned nth = 1;; nth++) {
        SCOPED_TRACE("command " + std::to_string(nth));
        const sim::Delta failed("commands_failed");
        logs::clear();
        sim::inject("fail-command=" + std::to_string(nth));
        set_up_and_use(options);
        /* libmlx5 keeps the page of its first verbs QP for as long as the device is open. */
        ASSERT_LE(pages(), 1U);
        ASSERT_EQ(pages(), objects());
        ASSERT_EQ(0U, pinned());
        if (HasFailure() || failed() == 0) {
            EXPECT_GT(nth, 10U);
            break;
        }
    }
}

/* The first interface on a memory domain also opens stock's transport. */
ONLY_IF(on_rcx(), "stock fails in silence at some");
TEST_P(FailingCommands, EachInTurnOnANewDomainLeaksNothing)
{
    NodeOptions domain = domain_options();
    domain.transport = "ud_verbs";
    const sim::Delta objects("live_objects"), pinned("pinned_bytes");
    for (unsigned nth = 1;; nth++) {
        SCOPED_TRACE("command " + std::to_string(nth));
        Node &stock = add_closed_node();
        require_ok(stock.open(domain));
        const NodeOptions options = options_on(stock);
        const sim::Delta failed("commands_failed");
        logs::clear();
        sim::inject("fail-command=" + std::to_string(nth));
        set_up_and_use(options);
        close_nodes();
        ASSERT_EQ(0U, objects());
        ASSERT_EQ(0U, pinned());
        if (HasFailure() || failed() == 0) {
            EXPECT_GT(nth, 20U);
            break;
        }
    }
}

const Variant set_ups[] = {
    {"defaults", {}},
    {"verbs", {}},
    {"tags", {{"TM_ENABLE", "y"}}},
    {"verbs_tags", {{"TM_ENABLE", "y"}}},
};
INSTANTIATE_TEST_SUITE_P(, FailingCommands, testing::ValuesIn(set_ups),
                         testing::PrintToStringParamName());

} // namespace
