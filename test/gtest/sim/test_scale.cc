/* SPDX-License-Identifier: BSD-3-Clause */
/* Many QPs: each gets its turn, and none makes the others dearer. */
#include "rig.h"

static const Request probe = {IBV_WR_RDMA_WRITE, {}};

class Fairness : public Rig, public testing::WithParamInterface<ibv_wr_opcode>
{
protected:
    /* With this MTU, one QP's window alone fills the link. */
    Fairness() { wide.mtu = IBV_MTU_4096; }

    Route wide;
};

TEST_P(Fairness, SmallWriteOvertakesLongStreams)
{
    const size_t size = 8 << 20;
    Buffer local = buffer(size), remote = buffer(size);
    Shape shape;

    shape.cq = cq(255);
    mlx5sim_pause();
    for (uint64_t stream = 1; stream <= 4; stream++) {
        pair(wide, shape);
        a.post({GetParam(), {local.sge()}, &remote}, stream);
    }
    pair(wide, shape);
    a.post(probe, 0);
    mlx5sim_resume();
    EXPECT_EQ(a.next().wr_id, 0U);
    for (int stream = 0; stream < 4; stream++)
        EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
}

TEST_P(Fairness, ShorterStreamEndsFirstWhereverItStands)
{
    const size_t size = 8 << 20;
    Buffer local = buffer(size), remote = buffer(size);
    uint64_t retransmits = counter("retransmits");
    Shape shape;

    shape.cq = cq(255);
    for (uint64_t shorter = 0; shorter < 3; shorter++) {
        mlx5sim_pause();
        for (uint64_t stream = 0; stream < 3; stream++) {
            pair(wide, shape);
            a.post({GetParam(), {local.sge(0, stream == shorter ? size / 2 : size)}, &remote},
                   stream);
        }
        mlx5sim_resume();
        EXPECT_EQ(a.next().wr_id, shorter);
        a.next();
        a.next();
    }
    EXPECT_EQ(counter("retransmits"), retransmits);
}

INSTANTIATE_TEST_SUITE_P(Streams, Fairness, testing::Values(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ));

/* The parameter says whether the QPs share a receive queue, and so raise an event as they fail. */
class ManyQps : public Rig, public testing::WithParamInterface<bool>
{
protected:
    static constexpr uint64_t COUNT = 1500;

    /* Each round may look into some failed QPs, however many rounds a slow machine fits in. */
    static void expect_linear(const char *what, const std::function<void()> &work)
    {
        uint64_t rounds = counter("engine_rounds"), steps = counter("engine_steps");

        work();
        steps = counter("engine_steps") - steps;
        EXPECT_GT(steps, 0U) << what;
        EXPECT_LT(steps, 30 * COUNT + 32 * (counter("engine_rounds") - rounds)) << what;
    }

    void connect_to_nobody()
    {
        Shape shape = {IBV_QPT_RC, GetParam() ? srq(4) : nullptr, cq(2 * COUNT), 1, 1};
        Route route;

        route.retries = 1;
        for (uint64_t i = 0; i < COUNT; i++) {
            ends.push_back(end(shape));
            route.timeout = 6 + i % 5;
            ends.back().connect(0xffffff, route);
        }
    }

    std::vector<End> ends;
};

TEST_P(ManyQps, WorkForEachDoesNotGrowWithTheirNumber)
{
    expect_linear("create and connect", [&] { connect_to_nobody(); });
    expect_linear("time out", [&] {
        for (const End &end : ends)
            end.post(probe);
        for (const End &end : ends)
            ASSERT_EQ(end.next().status, IBV_WC_RETRY_EXC_ERR);
    });
    expect_linear("destroy", [&] { close_all(); });
}

INSTANTIATE_TEST_SUITE_P(ReceiveQueues, ManyQps, testing::Bool());

using Crowd = Rig;

TEST_F(Crowd, LateReceiveComesBackFromEveryFailedQp)
{
    Shape shape = {IBV_QPT_RC, nullptr, cq(255), 1, 1};
    std::vector<End> ends;

    for (int i = 0; i < 100; i++) {
        ends.push_back(end(shape));
        ends.back().connect(0xffffff);
        ends.back().move_to(IBV_QPS_ERR);
    }
    settle();
    for (const End &end : ends)
        end.receive({});
    for (const End &end : ends)
        EXPECT_EQ(end.next().status, IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Crowd, DestroyingWithdrawsItsOwnEventsAndKeepsTheOrder)
{
    ibv_cq *completions = cq(7);
    ibv_qp_init_attr attr = {nullptr, completions, completions, srq(4), {1, 0, 1, 0, 0}, IBV_QPT_RC,
                             0};
    std::vector<ibv_qp *> qps;

    /* More than the channel's socket holds. */
    for (int i = 0; i < 600; i++) {
        const End failed = {made(ibv_create_qp(pd(), &attr)), completions};

        failed.connect(0xffffff);
        failed.move_to(IBV_QPS_ERR);
        qps.push_back(failed.qp);
    }
    settle();
    for (size_t i = qps.size(); i-- > 0;) {
        if (i % 7 == 0) {
            ASSERT_EQ(ibv_destroy_qp(qps[i]), 0);
            qps.erase(qps.begin() + long(i));
        }
    }
    for (ibv_qp *qp : qps) {
        ASSERT_EQ(next_event().element.qp, qp);
        ASSERT_EQ(ibv_destroy_qp(qp), 0);
    }
    EXPECT_FALSE(readable(context()->async_fd, 0));
}
