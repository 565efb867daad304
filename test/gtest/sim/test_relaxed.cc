/* SPDX-License-Identifier: BSD-3-Clause */
/* A relaxed write that is acknowledged before it reaches memory, and what pushes it there. */
#include "modern_rig.h"

class Relaxed : public ModernRig
{
protected:
    /* The target is on a second adapter, since the sender's own CQE would push the write. */
    void connect_adapters(const char *option = "profile=cx5")
    {
        Route to_second, to_first;
        ibv_qp_init_attr attr = {};
        ibv_port_attr port;

        choose({"devices=2", "reorder", option});
        from = buffer(pattern(16));
        a = end();
        ibv_context *second = open_device(1);

        far_pd = keep(ibv_alloc_pd(second), ibv_dealloc_pd);
        attr.send_cq = attr.recv_cq =
            keep(ibv_create_cq(second, 255, nullptr, nullptr, 0), ibv_destroy_cq);
        attr.cap = {1, 64, 1, 1, 0};
        attr.qp_type = IBV_QPT_RC;
        b = {keep(ibv_create_qp(far_pd, &attr), ibv_destroy_qp), attr.send_cq};
        require(ibv_query_port(second, 1, &port) == 0, "ibv_query_port");
        to_second.lid = port.lid;
        a.connect(b.qp->qp_num, to_second);
        b.connect(a.qp->qp_num, to_first);
        relaxed = far_buffer(IBV_ACCESS_RELAXED_ORDERING);
        strict = far_buffer(0);
    }

    Buffer far_buffer(unsigned access)
    {
        Buffer far = buffer(64);

        far.mr = keep(ibv_reg_mr(far_pd, far.data, far.size, ALL_ACCESS | access), ibv_dereg_mr);
        return far;
    }

    /* Whether a write is unseen once the sender has the completion of what follows it. */
    bool is_unseen_after(const Buffer &to, const Request &follower)
    {
        settle();
        to.data[0] = 0;
        a.post({IBV_WR_RDMA_WRITE, {from.sge(0, 1)}, &to, 0, 0});
        require(a.run(follower) == IBV_WC_SUCCESS, "a request");
        return !__atomic_load_n(to.data, __ATOMIC_ACQUIRE);
    }

    /* A busy machine may let the observer miss its moment, so it gets many. */
    bool can_outlast(const Buffer &to, const Request &follower)
    {
        return eventually([&] { return is_unseen_after(to, follower); });
    }

    /* Posts writes until one is held back. */
    void hold_one(const Buffer &to)
    {
        uint64_t before = counter("writes_unflushed");

        require(eventually([&] {
                    to.data[0] = 0;
                    a.run({IBV_WR_RDMA_WRITE, {from.sge(0, 1)}, &to});
                    return counter("writes_unflushed") > before;
                }),
                "no write was held");
    }

    ibv_pd *far_pd = nullptr;
    Buffer from = {}, relaxed = {}, strict = {};
};

TEST_F(Relaxed, WriteOutlastsItsCompletionAndEmptyRequestsButLandsInTheEnd)
{
    connect_adapters();
    EXPECT_TRUE(can_outlast(relaxed, {IBV_WR_RDMA_WRITE, {from.sge(0, 1)}, &relaxed, 8}));
    EXPECT_TRUE(can_outlast(relaxed, {IBV_WR_RDMA_READ, {}, &strict}));
    EXPECT_TRUE(can_outlast(relaxed, {IBV_WR_RDMA_WRITE, {}, &strict}));
    settle();
    EXPECT_NE(relaxed.data[0], 0);
}

TEST_F(Relaxed, ReadsAtomicsStrictWritesAndCqesPushIt)
{
    connect_adapters();
    const Request followers[] = {{IBV_WR_RDMA_READ, {from.sge(8, 1)}, &strict},
                                 {IBV_WR_ATOMIC_FETCH_AND_ADD, {from.sge(8, 8)}, &strict},
                                 {IBV_WR_RDMA_WRITE, {from.sge(0, 1)}, &strict},
                                 {IBV_WR_SEND, {}}};

    for (const Request &follower : followers) {
        uint64_t held = counter("writes_unflushed");

        for (int i = 0; i < 16; i++) {
            if (follower.opcode == IBV_WR_SEND)
                b.receive({});
            EXPECT_FALSE(is_unseen_after(relaxed, follower)) << follower.opcode;
        }
        EXPECT_GT(counter("writes_unflushed"), held);
    }
}

TEST_F(Relaxed, EveryKeyIsRelaxedOnAnAdapterWithNoOtherKind)
{
    connect_adapters("with=relaxed-only");
    EXPECT_EQ(capability(0, 0x3a9), 1);
    EXPECT_TRUE(can_outlast(strict, {IBV_WR_RDMA_WRITE, {from.sge(0, 1)}, &strict, 8}));
}

TEST_F(Relaxed, WriteLandsBeforeItsKeyChangesOrGoes)
{
    connect_adapters();
    Buffer to = buffer(64);

    to.mr = made(ibv_reg_mr(far_pd, to.data, to.size, ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING));
    hold_one(to);
    EXPECT_EQ(ibv_dereg_mr(to.mr), 0);
    EXPECT_NE(to.data[0], 0);
    hold_one(relaxed);
    ASSERT_EQ(ibv_rereg_mr(relaxed.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0), 0);
    EXPECT_NE(relaxed.data[0], 0);
}
