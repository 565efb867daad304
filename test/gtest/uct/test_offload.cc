/* SPDX-License-Identifier: BSD-3-Clause */
/* Device memory, fences, compressed CQEs and memory that only the adapter can touch. */
#include "common/fixture.h"
#include "common/rerun.h"

#include <sys/mman.h>

namespace
{

bool has_device_memory(const Node &node)
{
    return node.attr.cap.put.max_short >= 1024;
}

CASES_ONLY_IF("DeviceMemory.*", profile().device_memory, "the adapter has no device memory");
CASES_ONLY_IF("DeviceMemory.*", profile().blueflame, "device memory needs write combining");

class DeviceMemory : public SimulatorFixture
{
protected:
    uint64_t reads_for(Op op, size_t length)
    {
        const sim::Delta reads("dm_reads");
        post(*ep, transfer(op, length));
        require_ok(flush(*ep));
        return reads();
    }
};

TEST_F(DeviceMemory, CarriesWhatIsTooLongToGoInline)
{
    open_pair();
    EXPECT_EQ(2046U, sender->attr.cap.am.max_short);
    EXPECT_EQ(2048U, sender->attr.cap.put.max_short);
    for (Op op : {Op::am_short, Op::am_short_iov, Op::put_short}) {
        EXPECT_EQ(0U, reads_for(op, 16)) << testing::PrintToString(op);
        EXPECT_GE(reads_for(op, 1000), 1U) << testing::PrintToString(op);
    }
    EXPECT_EQ(0U, reads_for(Op::put_zcopy, 1000));
}

TEST_F(DeviceMemory, IsNotUsedWhenSwitchedOff)
{
    open_pair({{{"DM_COUNT", "0"}}});
    EXPECT_FALSE(has_device_memory(*sender));
    const sim::Delta reads("dm_reads");
    expect_working(*ep, 500);
    EXPECT_EQ(0U, reads());
}

TEST_F(DeviceMemory, SizeSetsTheShortLimits)
{
    open_pair({{{"DM_SIZE", "4k"}, {"DM_COUNT", "4"}}});
    EXPECT_EQ(4094U, sender->attr.cap.am.max_short);
    EXPECT_EQ(4096U, sender->attr.cap.put.max_short);
    EXPECT_GE(reads_for(Op::put_short, 4096), 1U);
    expect_working(*ep, 2000);
}

TEST_F(DeviceMemory, WhenAllIsInUseSendsGoThroughHostMemory)
{
    constexpr size_t count = 30, length = 1000;
    open_pair({{{"DM_COUNT", "2"}}});
    const uint64_t each = reads_for(Op::put_short, length);
    for (int round = 0; round < 3; round++) {
        const sim::Delta reads("dm_reads");
        for (size_t i = 0; i < count; i++) {
            ASSERT_EQ(UCS_OK, try_post(*ep, Transfer{Op::put_short,
                                                     source.sub(i * length, length).randomize(),
                                                     target.sub(i * length, length)}));
        }
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_EQ("", difference(target.first(count * length), source.first(count * length)));
        EXPECT_EQ(2 * each, reads());
    }
}

TEST_F(DeviceMemory, ComesBackFromFailedAndDestroyedEndpoints)
{
    open_pair(quick_timeouts());
    logs::capture();
    for (bool fails : {false, true}) {
        Endpoint &doomed = connect(*sender, *receiver);
        doomed.lose_peer();
        post(doomed, transfer(Op::put_short, 1000));
        progress_until([&] { return !fails || !doomed.errors.empty(); });
        doomed.abandon();
        progress_until_quiet();
        EXPECT_GE(reads_for(Op::put_short, 1000), 1U);
    }
}

TEST_F(DeviceMemory, IsOnePoolForAWorkersInterfacesAndOptionalForTheNext)
{
    if (rerun_on("--dm-size 2K"))
        return;
    Node &first = add_node();
    NodeOptions sharing;
    sharing.md_of = sharing.worker_of = &first;
    Node &second = add_node(sharing);
    EXPECT_TRUE(has_device_memory(first));
    EXPECT_TRUE(has_device_memory(second));
    expect_working(connect(first, second), 2000);

    logs::capture(UCS_LOG_LEVEL_INFO);
    Node &late = add_node();
    EXPECT_FALSE(has_device_memory(late));
    if (on_rcx()) {
        const logs::Words reason = {"ibv_alloc_dm of 2048 bytes", "at most 2048 bytes", "DM_SIZE"};
        EXPECT_EQ(1U, logs::count(reason, UCS_LOG_LEVEL_DIAG)) << logs::text();
        EXPECT_EQ(1U, logs::count({"opened", "dm=off", reason[0]})) << logs::text();
    }
    expect_working(connect(late, late));
}

class Fences : public SimulatorFixture
{
protected:
    void open_relaxed(const char *mode)
    {
        NodeOptions options(Settings{{"FENCE", mode}});
        options.md_settings = {{"PCI_RELAXED_ORDERING", "on"}};
        open_pair(options);
        sim::inject("reorder=on");
    }

    /* Puts data and then a flag, over and over; returns how often the flag got there first. */
    uint64_t overtaken(Op flag_op, const std::function<void()> &between)
    {
        const Span flag = target.sub(4096, 8);
        const sim::Delta reordered("writes_reordered");
        uint64_t seen_early = 0;
        for (int round = 0; round < 16; round++) {
            target.first(8192).clear();
            {
                sim::Pause pause;
                post(*ep, transfer(Op::put_short, 64));
                between();
                post(*ep, Transfer{flag_op, source.first(8), flag});
            }
            sleep_until([&] { return !flag.is_clear(); });
            seen_early += target.first(64).is_clear();
            require_ok(flush(*ep));
        }
        return std::max(seen_early, reordered());
    }
};

ONLY_IF(on_rcx() || !ucx_at_least(23),
        "master then has relaxed keys alone, and does not fence puts");
TEST_F(Fences, OrderPutsThatRelaxedOrderingWouldSwap)
{
    if (rerun_on())
        return;
    for (const char *mode : {"auto", "weak"}) {
        open_relaxed(mode);
        ASSERT_GT(overtaken(Op::put_short, [] {}), 0U) << "a fence would have nothing to prove";
        for (Op op : {Op::put_short, Op::put_bcopy, Op::put_zcopy}) {
            SCOPED_TRACE(testing::PrintToString(op));
            EXPECT_EQ(0U, overtaken(op, [&] { require_ok(uct_ep_fence(*ep, 0)); }));
            EXPECT_EQ(0U, overtaken(op, [&] { require_ok(uct_iface_fence(sender->iface, 0)); }));
        }
    }
}

TEST_F(Fences, AreOnByThemselvesWithPciAtomics)
{
    if (rerun_on("--with pci-atomics"))
        return;
    open_pair();
    EXPECT_TRUE(sender->has(UCT_IFACE_FLAG_ATOMIC_CPU));
    const sim::Delta fenced("wqes_fenced");
    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 1, 0, target});
    require_ok(uct_ep_fence(*ep, 0));
    post(*ep, transfer(Op::get_bcopy));
    EXPECT_EQ(1U, fenced());
    expect_working(*ep, 2000);
}

TEST_F(Fences, AtomicAndGetAfterOneSeeThePutBeforeIt)
{
    open_relaxed("auto");
    const Span back = sender->allocate(128);
    for (int round = 0; round < 50; round++) {
        post(*ep, Transfer{Op::put_short, source.first(128).randomize(), target});
        require_ok(uct_ep_fence(*ep, 0));
        if (round % 2 == 0)
            post(*ep,
                 Atomic{UCT_ATOMIC_OP_ADD, 8, true, 0, 0, target, back.data, &make<Completion>()});
        else
            post(*ep, Transfer{Op::get_zcopy, back, target});
        ASSERT_EQ(UCS_OK, flush(*ep));
        ASSERT_EQ(source.as<uint64_t>(), back.as<uint64_t>());
    }
}

TEST_F(Fences, MarkOneRequestEachAndNoneWhenSwitchedOff)
{
    if (rerun_on("--with pci-atomics"))
        return;
    for (const char *mode : {"weak", "none"}) {
        open_pair({{{"FENCE", mode}}});
        const sim::Delta fenced("wqes_fenced");
        for (int round = 0; round < 5; round++) {
            post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 1, 0, target});
            require_ok(uct_ep_fence(*ep, 0));
            post(*ep, transfer(Op::get_bcopy));
            post(*ep, transfer(Op::get_bcopy));
        }
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_EQ(strcmp(mode, "weak") == 0 ? 5U : 0U, fenced()) << mode;
    }
}

/* Stock keeps its count of interface fences in 16 bits. */
ONLY_IF(on_rcx(), "stock loses every 65536th");
TEST_F(Fences, OfTheInterfaceAreNotLostToAWrappingCount)
{
    if (rerun_on("--with pci-atomics"))
        return;
    open_pair({{{"FENCE", "weak"}}});
    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 1, 0, target});
    const sim::Delta fenced("wqes_fenced");
    for (int i = 0; i <= UINT16_MAX; i++)
        require_ok(uct_iface_fence(sender->iface, 0));
    post(*ep, transfer(Op::get_bcopy));
    EXPECT_EQ(1U, fenced());
    EXPECT_EQ(UCS_OK, flush(*ep));
}

CASES_ONLY_IF("CompressedCqes.*", profile().compression, "the adapter does not compress CQEs");
CASES_ONLY_IF("CompressedCqes.*", on_rcx() || ucx_at_least(17), "older stock lacks these settings");

class CompressedCqes : public SimulatorFixture, public testing::WithParamInterface<const char *>
{
protected:
    void SetUp() override
    {
        SimulatorFixture::SetUp();
        if (IsSkipped())
            return;
        const NodeOptions options({{"TX_CQE_ZIP_ENABLE", "y"},
                                   {"RX_CQE_ZIP_ENABLE", "y"},
                                   {"RX_INLINE", GetParam()},
                                   {"TX_INLINE_RESP", GetParam()},
                                   {"RX_QUEUE_LEN", "256"},
                                   {"TX_CQ_LEN", "256"},
                                   {"TX_CQ_MODERATION", "4"}});
        open_pair(options);
    }
};

TEST_P(CompressedCqes, DeliverEverythingOverManyLapsOfTheQueue)
{
    const sim::Delta compressed("cqes_compressed");
    Stream &uniform = add_stream(connect(*sender, *receiver));
    uniform.ops = {Op::am_zcopy};
    uniform.atomics.clear();
    uniform.run(3000);
    run_together({&add_stream(*ep), &add_stream(*ep->peer), &uniform}, 3000);
    EXPECT_GT(compressed(), 0U);
}

TEST_P(CompressedCqes, OfEachDirectionHaveASettingOfTheirOwn)
{
    for (const char *setting : {"TX_CQE_ZIP_ENABLE", "RX_CQE_ZIP_ENABLE"}) {
        const NodeOptions options(
            {{setting, "y"}, {"RX_INLINE", GetParam()}, {"TX_INLINE_RESP", GetParam()}});
        open_pair(setting[0] == 'T' ? options : NodeOptions(),
                  setting[0] == 'R' ? options : NodeOptions());
        const sim::Delta compressed("cqes_compressed");
        {
            sim::Pause pause;
            for (int i = 0; i < 50; i++)
                post(*ep, transfer(Op::am_zcopy, 200, &make<Completion>()));
        }
        await_messages(50);
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_GT(compressed(), 0U) << setting;
    }
}

TEST_P(CompressedCqes, OfADestroyedEndpointDoNotDisturbOthers)
{
    logs::capture();
    for (int round = 0; round < 10; round++) {
        Endpoint &doomed = connect(*sender, *receiver);
        Completion &dropped = make<Completion>(40), &kept = make<Completion>(40);
        for (int i = 0; i < 80; i++)
            post(i / 10 % 2 == 0 ? doomed : *ep,
                 transfer(Op::put_zcopy, 100, i / 10 % 2 == 0 ? &dropped : &kept));
        sim::settle();
        progress();
        doomed.abandon();
        EXPECT_EQ(UCS_OK, kept.wait());
        EXPECT_TRUE(dropped.called_once());
    }
}

INSTANTIATE_TEST_SUITE_P(, CompressedCqes, testing::Values("0", "64"),
                         [](const auto &info) { return std::string("inline_") + info.param; });

/* Like a GPU's: registered, but any touch by the processor faults. */
class DeviceOnlyMemory : public Fixture
{
protected:
    static void hide(const Span &span)
    {
        ASSERT_EQ(0, mprotect(span.data, span.length, PROT_NONE));
    }
    static void show(const Span &span)
    {
        ASSERT_EQ(0, mprotect(span.data, span.length, PROT_READ | PROT_WRITE));
    }
};

TEST_F(DeviceOnlyMemory, IsNeverTouchedByZeroCopyOfAnySize)
{
    constexpr size_t most = 300;
    for (const char *scatter : {"0", "32", "64"}) {
        open_pair({{{"TX_INLINE_RESP", scatter}}});
        const Span back = sender->allocate(buffer_length);
        const size_t least_get = sender->attr.cap.get.min_zcopy;
        for (const Span &span : {source, target, back})
            hide(span);
        for (size_t length = 1; length <= most; length++) {
            const size_t offset = length * most;
            post(*ep, Transfer{Op::am_zcopy, source.sub(offset, length)});
            post(*ep,
                 Transfer{Op::put_zcopy, source.sub(offset, length), target.sub(offset, length)});
            if (length >= least_get)
                post(*ep,
                     Transfer{Op::get_zcopy, back.sub(offset, length), target.sub(offset, length)});
        }
        ASSERT_EQ(UCS_OK, flush(*ep));
        await_messages(most);
        for (const Span &span : {source, target, back})
            show(span);
        for (size_t length = 1; length <= most; length++) {
            const Span sent = source.sub(length * most, length);
            ASSERT_EQ(sent.bytes(), receiver->inbox[length - 1].bytes);
            ASSERT_EQ(
                "",
                difference((length >= least_get ? back : target).sub(length * most, length), sent));
        }
    }
}

/* The calls of NCCL's UCT plugins, in their order. */
TEST_F(DeviceOnlyMemory, ServesNcclsWriteReadAndFlush)
{
    Node &probe = add_node();
    uct_iface_config_t *config;
    require_ok(uct_md_iface_config_read(probe.md, transport_name(), nullptr, nullptr, &config));
    EXPECT_EQ(UCS_OK, uct_config_modify(config, "IB_TX_INLINE_RESP", "0"));
    uct_config_release(config);

    NodeOptions options(Settings{{"TX_INLINE_RESP", "0"}});
    options.adjust = [](uct_iface_params_t &params) {
        params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE;
    };
    open_pair(options);
    uct_md_attr_t domain;
    require_ok(uct_md_query(sender->md, &domain));
    const uct_iface_attr_t &attr = sender->attr;
    EXPECT_LE(domain.rkey_packed_size, 8U);
    EXPECT_LE(attr.device_addr_len + attr.ep_addr_len, 64U);
    ASSERT_LE(attr.cap.get.min_zcopy, 1U);
    Endpoint &to_itself = receiver->add_endpoint();
    ASSERT_EQ(UCS_OK, v2::connect(to_itself, to_itself.address()));
    const Span flush_byte = receiver->allocate(1), read_back = receiver->allocate(buffer_length);

    /* The receiver sends its own unpacked key. */
    post(*ep->peer, Transfer{Op::am_short, {reinterpret_cast<uint8_t *>(&target), sizeof(target)}});
    progress_until([&] { return !sender->inbox.empty(); });
    Span advertised;
    sender->inbox[0].bytes.copy(reinterpret_cast<char *>(&advertised), sizeof(advertised));

    for (const Span &span : {source, target, read_back})
        hide(span);
    Completion &written = make<Completion>(), &flushed = make<Completion>(),
               &read = make<Completion>();
    post(*ep, Transfer{Op::put_zcopy, source, advertised, &written});
    require_ok(uct_ep_fence(*ep, 0));
    require_ok(retry([&] { return uct_ep_am_short(*ep, 0, 1, "done", 4); }));
    await_messages(1);
    post(to_itself, Transfer{Op::get_zcopy, flush_byte, target, &flushed});
    EXPECT_EQ(UCS_OK, flushed.wait());
    EXPECT_EQ(UCS_OK, written.wait());
    post(*ep->peer, Transfer{Op::get_zcopy, read_back, source, &read});
    EXPECT_EQ(UCS_OK, read.wait());

    for (const Span &span : {source, target, read_back})
        show(span);
    EXPECT_EQ("", difference(target, source));
    EXPECT_EQ("", difference(read_back, source));
    EXPECT_EQ(source.data[0], flush_byte.data[0]);
}

ONLY_IF(on_rcx() || profile().device_memory, "stock needs device memory for it");
TEST_F(DeviceOnlyMemory, NcclsLongestShortMessageFits)
{
    const Node &node = add_node({{{"TX_INLINE_RESP", "0"}}});
    EXPECT_GE(node.attr.cap.am.max_short, 280U);
}

/* The plugin takes the data for present once the message is. */
TEST_F(Fences, DataAreVisibleWhenTheMessageBehindThemIs)
{
    open_relaxed("auto");
    size_t seen = 0;
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        EXPECT_EQ("", difference(target.sub(seen * 5000, 5000), source.sub(seen * 5000, 5000)));
        seen++;
        return UCS_OK;
    };
    for (size_t i = 0; i < 50; i++) {
        post(*ep, Transfer{Op::put_zcopy, source.sub(i * 5000, 5000), target.sub(i * 5000, 5000)});
        require_ok(uct_ep_fence(*ep, 0));
        post(*ep, transfer(Op::am_short));
        progress_until([&] { return seen > i; });
    }
}

} // namespace
