/* SPDX-License-Identifier: BSD-3-Clause */
/* Adapters that place data out of order, and bonds: what a program may still rely on. */
#include "common/fixture.h"
#include "common/rerun.h"

namespace
{

struct Disorder {
    const char *name;
    const char *adapter;
};

void PrintTo(const Disorder &disorder, std::ostream *out)
{
    *out << disorder.name;
}

/* Before UCX 1.18 nobody asks for a level, but an administrator may have turned it on. */
const Disorder disorders[] = {
    {"level_1", "--profile cx7 --with unordered-by-admin"},
    {"level_2", "--profile cx8"},
    {"relaxed_keys_alone", "--profile cx7 --with relaxed-only --adaptive-sls 0"},
};

CASES_ONLY_IF("Reordering.*/level_2", ucx_at_least(18), "older UCX never asks for level 2");
CASES_ONLY_IF("Reordering.*/relaxed_keys_alone", ucx_at_least(23),
              "no released memory domain knows such adapters");
CASES_ONLY_IF("Reordering.PutAfterAFence*/relaxed_keys_alone", on_rcx(),
              "stock does not fence puts at level 0 without an ordered key");

class Reordering : public SimulatorFixture, public testing::WithParamInterface<Disorder>
{
protected:
    static constexpr int rounds = 24;

    /* A CQE of the sender's would push writes into memory too, were both on one adapter. */
    bool starts_again()
    {
        if (rerun_on(std::string(GetParam().adapter) + " --devices 2 --reorder"))
            return true;
        NodeOptions far;
        far.device = 1;
        open_pair({}, far);
        return false;
    }

    bool has_arrived(size_t length) const
    {
        return difference(target.first(length), source.first(length)).empty();
    }

    /* Puts data and then a flag, over and over; returns how often the flag got there first. */
    uint64_t overtaken(Op flag_op, const std::function<void()> &between)
    {
        const Span flag = target.sub(4096, 8);
        const sim::Delta reordered("writes_reordered");
        uint64_t seen_early = 0;
        for (int round = 0; round < rounds; round++) {
            target.first(8192).clear();
            {
                sim::Pause pause;
                post(*ep, transfer(Op::put_short, 64));
                between();
                post(*ep, Transfer{flag_op, source.first(8), flag});
            }
            sleep_until([&] { return !flag.is_clear(); });
            seen_early += !has_arrived(64);
            require_ok(flush(*ep));
            sleep_until([&] { return has_arrived(64); });
        }
        return std::max(seen_early, reordered());
    }
};

ONLY_IF(on_rcx() || ucx_at_least(22), "older stock lets a put pass a fence");
TEST_P(Reordering, PutAfterAFenceLandsAfterThePutBeforeIt)
{
    if (starts_again())
        return;
    ASSERT_GT(overtaken(Op::put_short, [] {}), 0U) << "a fence would have nothing to prove";
    for (Op op : {Op::put_short, Op::put_bcopy, Op::put_zcopy}) {
        SCOPED_TRACE(testing::PrintToString(op));
        EXPECT_EQ(0U, overtaken(op, [&] { require_ok(uct_ep_fence(*ep, 0)); }));
        EXPECT_EQ(0U, overtaken(op, [&] { require_ok(uct_iface_fence(sender->iface, 0)); }));
    }
}

/* As UCP ends a put rendezvous, with the fence and without. */
TEST_P(Reordering, MessageAfterAPutFindsItsData)
{
    if (starts_again())
        return;
    constexpr size_t length = 30000;
    int told = 0, too_early = 0;
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        too_early += !has_arrived(length);
        told++;
        return UCS_OK;
    };
    const sim::Delta reordered("writes_reordered"), unflushed("writes_unflushed");
    for (int round = 0; round < rounds; round++) {
        source.first(length).randomize();
        post(*ep, transfer(Op::put_zcopy, length));
        if (round % 2 == 0)
            require_ok(uct_ep_fence(*ep, 0));
        post(*ep, transfer(Op::am_short));
        progress_until([&] { return told > round; });
        require_ok(flush(*ep));
    }
    EXPECT_EQ(0, too_early);
    EXPECT_GT(reordered() + unflushed(), 0U);
}

TEST_P(Reordering, LeavesEveryOperationRight)
{
    if (starts_again())
        return;
    const sim::Delta receives("receives_reordered"), writes("writes_reordered");
    run_together({&add_stream(*ep), &add_stream(connect(*sender, *receiver))}, 600);
    EXPECT_GT(writes(), 0U);
    EXPECT_EQ(strcmp(GetParam().name, "level_2") == 0, receives() != 0);
}

INSTANTIATE_TEST_SUITE_P(, Reordering, testing::ValuesIn(disorders),
                         testing::PrintToStringParamName());

class ModernAdapters : public SimulatorFixture
{
protected:
    static uint64_t level_of(const Endpoint &endpoint)
    {
        return sim::qp_attribute(endpoint.qp_number(), "ordering");
    }
};

/* UCP 1.22 alone sends that message without a fence. */
ONLY_IF(!ucx_at_least(22) || ucx_at_least(23), "stock 1.22 keeps the fence for the next put");
TEST_F(ModernAdapters, FenceBeforeAMessageDoesNotHoldUpTheNextPut)
{
    if (rerun_on("--profile cx7"))
        return;
    open_pair();
    const sim::Delta fenced("wqes_fenced");
    for (int round = 0; round < 20; round++) {
        post(*ep, transfer(Op::put_zcopy, 20000));
        require_ok(uct_ep_fence(*ep, 0));
        post(*ep, transfer(Op::am_short));
    }
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_LE(fenced(), 1U) << "that of the flush";
}

ONLY_IF(ucx_at_least(14), "UCX 1.13 has no remote flush");
TEST_F(ModernAdapters, RemoteFlushMakesARelaxedWriteVisible)
{
    if (rerun_on("--profile cx7 --devices 2 --adaptive-sls 0 --reorder"))
        return;
    NodeOptions near, far;
    near.md_settings = far.md_settings = {{"PCI_RELAXED_ORDERING", "on"}};
    far.device = 1;
    open_pair(near, far);
    const sim::Delta unflushed("writes_unflushed");
    for (int round = 0; round < 24; round++) {
        post(*ep, Transfer{Op::put_short, source.first(64).randomize(), target});
        ASSERT_EQ(UCS_OK, flush(*ep, v2::flush_flag_remote));
        ASSERT_EQ("", difference(target.first(64), source.first(64)));
    }
    EXPECT_GT(unflushed(), 0U) << "the flush would have nothing to prove";
}

ONLY_IF(on_rcx() && !on_dc() && ucx_at_least(18), "only rcx's RC tells its peer of level 2");
TEST_F(ModernAdapters, LevelTwoYieldsToAPeerWithoutIt)
{
    if (rerun_on("--profile cx8 --reorder --strict"))
        return;
    open_pair();
    EXPECT_EQ(2U, level_of(*ep));
    open_pair({}, {{{"DDP_ENABLE", "n"}}});
    EXPECT_EQ(1U, level_of(*ep));
    EXPECT_EQ(1U, level_of(*ep->peer));
    expect_working(*ep);
}

ONLY_IF(on_rcx() || !on_dc() || !ucx_at_least(18) || ucx_at_least(20),
        "this stock sends both paths on the first link");
TEST_F(ModernAdapters, BondCarriesOnWhenItLosesAPort)
{
    if (rerun_on("--profile cx7 --link bond"))
        return;
    open_pair(Settings{{"TIMEOUT", "20ms"}});
    EXPECT_EQ(2U, sender->attr.dev_num_paths);
    Endpoint &second = connect(*sender, *receiver, 1);
    const sim::Delta on_first("bond_link1_packets"), on_second("bond_link2_packets");
    expect_working(*ep, 50);
    expect_working(second, 50);
    EXPECT_GT(on_first(), 0U);
    EXPECT_GT(on_second(), 0U);

    const sim::Delta failovers("bond_failovers");
    sim::inject("port-down=mlx5_0:2");
    expect_working(*ep, 50);
    expect_working(second, 50);
    EXPECT_GT(failovers(), 0U);
}

#if UCT_VERNO_MINOR >= 21
ONLY_IF(on_rcx(), "stock waits for an event that upstream's rdma-core does not have");
TEST_F(ModernAdapters, EstimatesFollowTheSpeedOfABond)
{
    if (rerun_on("--profile cx7 --link bond"))
        return;
    constexpr int put_zcopy = 5;
    unsigned changes = 0;
    NodeOptions options;
    options.adjust = [&](uct_iface_params_t &params) {
        params.field_mask |=
            UCT_IFACE_PARAM_FIELD_ASYNC_EVENT_CB | UCT_IFACE_PARAM_FIELD_ASYNC_EVENT_ARG;
        params.async_event_arg = &changes;
        params.async_event_cb = [](void *count, unsigned flags) {
            *static_cast<unsigned *>(count) += flags == UCT_EVENT_SPEED_CHANGE;
        };
    };
    const Node &node = add_node(options);
    const double whole = v2::estimate(node.iface, put_zcopy).bandwidth;

    sim::inject("port-down=mlx5_0:2");
    progress_until([&] { return changes == 1; });
    EXPECT_LT(v2::estimate(node.iface, put_zcopy).bandwidth, 0.9 * whole);
    sim::inject("port-up=mlx5_0:2");
    progress_until([&] { return changes == 2; });
    EXPECT_EQ(whole, v2::estimate(node.iface, put_zcopy).bandwidth);
}
#endif

} // namespace
