/* SPDX-License-Identifier: BSD-3-Clause */
/* What the adapter refuses, and the events that it raises. */
#include "rig.h"

#include <sys/mman.h>

class Refusal : public Rig
{
protected:
    /* The error comes in its turn: the request before it succeeds, and the one after is flushed. */
    void expect_error(const Request &request, ibv_wc_status status, const Route &route = {})
    {
        Buffer scratch = buffer(8);

        pair(route);
        b.receive({scratch.sge()});
        mlx5sim_pause();
        a.post({IBV_WR_SEND, {}}, 1);
        a.post(request, 2);
        a.post({IBV_WR_SEND, {}, nullptr, 0, 0}, 3);
        mlx5sim_resume();
        uint64_t id = 1;
        for (ibv_wc_status expected : {IBV_WC_SUCCESS, status, IBV_WC_WR_FLUSH_ERR}) {
            ibv_wc wc = a.next();
            EXPECT_EQ(wc.wr_id, id++);
            EXPECT_EQ(wc.status, expected);
        }
        EXPECT_EQ(a.state(), IBV_QPS_ERR);
    }
};

TEST_F(Refusal, LocalKeyRangeOrRight)
{
    Buffer local = buffer(100);
    Buffer remote = buffer(200);
    ibv_pd *other_pd = keep(ibv_alloc_pd(context()), ibv_dealloc_pd);
    ibv_mr *foreign = keep(ibv_reg_mr(other_pd, local.data, 100, 0), ibv_dereg_mr);

    for (ibv_sge sge : {ibv_sge{local.address(), 100, local.mr->lkey ^ 1}, local.sge(1, 100),
                        ibv_sge{local.address(), 100, foreign->lkey}})
        expect_error({IBV_WR_RDMA_WRITE, {sge}, &remote}, IBV_WC_LOC_PROT_ERR);
    expect_error({IBV_WR_RDMA_READ, {buffer(100, 0).sge()}, &remote}, IBV_WC_LOC_PROT_ERR);
}

TEST_F(Refusal, RemoteRangeTouchesNothing)
{
    Buffer local = buffer(pattern(100000));
    Buffer remote = buffer(100000);

    expect_error({IBV_WR_RDMA_WRITE, {local.sge()}, &remote, 1}, IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(remote.bytes(), Bytes(100000));
    ibv_async_event event = next_event();
    EXPECT_EQ(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
    EXPECT_EQ(event.element.qp, b.qp);
}

TEST_F(Refusal, RemoteRightOfTheKeyOrOfTheQp)
{
    const std::pair<ibv_wr_opcode, unsigned> needs[] = {
        {IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE},
        {IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ},
        {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC},
    };
    Buffer open = buffer(8);

    for (auto [opcode, right] : needs) {
        Buffer closed = buffer(8, ALL_ACCESS & ~right);
        Route route;

        expect_error({opcode, {open.sge()}, &closed}, IBV_WC_REM_ACCESS_ERR);
        route.access &= ~right;
        expect_error({opcode, {open.sge()}, &open}, IBV_WC_REM_ACCESS_ERR, route);
    }
}

TEST_F(Refusal, DeregisteredOrUnmappedMemory)
{
    Buffer local = buffer(8);
    Buffer stale = buffer(8);
    Buffer unmapped = buffer(8192);
    ibv_mr *region = made(ibv_reg_mr(pd(), stale.data, 8, ALL_ACCESS));
    ibv_mr remembered = *region;

    ibv_dereg_mr(region);
    stale.mr = &remembered;
    expect_error({IBV_WR_RDMA_WRITE, {local.sge()}, &stale}, IBV_WC_REM_ACCESS_ERR);
    /* An empty file's pages stand for none at all, and keep the address from being reused. */
    int empty = memfd_create("empty", 0);
    ASSERT_NE(mmap(unmapped.data, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, empty, 0),
              MAP_FAILED);
    close(empty);
    expect_error({IBV_WR_RDMA_WRITE, {local.sge()}, &unmapped}, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Refusal, UnalignedAtomic)
{
    Buffer memory = buffer(16);

    expect_error({IBV_WR_ATOMIC_FETCH_AND_ADD, {memory.sge(0, 8)}, &memory, 4},
                 IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Refusal, ReceiveBufferTooShortOrNotWritable)
{
    const struct {
        Buffer to;
        ibv_wc_status sender, receiver;
    } cases[] = {{buffer(99), IBV_WC_REM_INV_REQ_ERR, IBV_WC_LOC_LEN_ERR},
                 {buffer(100, 0), IBV_WC_REM_OP_ERR, IBV_WC_LOC_PROT_ERR}};

    for (const auto &each : cases) {
        pair();
        b.receive({each.to.sge()});
        b.receive({each.to.sge()});
        EXPECT_EQ(a.run({IBV_WR_SEND, {buffer(100).sge()}}), each.sender);
        EXPECT_EQ(b.next().status, each.receiver);
        EXPECT_EQ(b.next().status, IBV_WC_WR_FLUSH_ERR);
    }
}

TEST_F(Refusal, RnrRetriesRunOut)
{
    uint64_t naks = counter("rnr_naks");
    Route route;

    route.rnr_retries = 3;
    pair(route);
    EXPECT_EQ(a.run({IBV_WR_SEND, {}}), IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_EQ(counter("rnr_naks"), naks + 4);
}

TEST_F(Refusal, MalformedWqes)
{
    Buffer memory = buffer(64);
    const Bytes remote = remote_segment(memory.address(), memory.mr->rkey);
    const std::function<Bytes(RawQueue &)> makers[] = {
        [&](RawQueue &queue) { return queue.compose(0x77, {}); },
        [&](RawQueue &queue) { return queue.compose(MLX5_OPCODE_RDMA_WRITE, {}); },
        [&](RawQueue &queue) {
            return queue.compose(MLX5_OPCODE_RDMA_READ, {remote, inline_segment({1})});
        },
        [&](RawQueue &queue) {
            return queue.compose(MLX5_OPCODE_SEND, {big_endian({MLX5_INLINE_SEG | 13}, 4)});
        },
        [&](RawQueue &queue) {
            return queue.compose(MLX5_OPCODE_ATOMIC_MASKED_FA,
                                 {remote, Bytes(16), pointer_segment(memory.sge(0, 8))});
        },
        [&](RawQueue &queue) { return queue.compose(MLX5_OPCODE_TAG_MATCHING, {Bytes(32)}); },
    };
    /* Bytes of the control segment: the WQE's index, the QP's number, and the size. */
    const size_t spoiled[] = {2, 6, 7};

    for (size_t i = 0; i < std::size(makers) + std::size(spoiled); i++) {
        pair();
        RawQueue queue = RawQueue::of(a);
        Bytes wqe = i < std::size(makers) ? makers[i](queue) : queue.compose(MLX5_OPCODE_NOP, {});
        if (i >= std::size(makers))
            wqe[spoiled[i - std::size(makers)]] ^= 1;
        queue.post(wqe);
        EXPECT_EQ(a.next().status, IBV_WC_LOC_QP_OP_ERR) << i;
    }
}

TEST_F(Refusal, ByteCountOfZeroMeansTwoGigabytes)
{
    pair();
    RawQueue queue = RawQueue::of(a);
    queue.post(queue.compose(MLX5_OPCODE_SEND, {pointer_segment(buffer(8).sge(0, 0))}));
    EXPECT_EQ(a.next().status, IBV_WC_LOC_LEN_ERR);
}

TEST_F(Refusal, StatesMustComeInOrderWithTheirAttributes)
{
    ibv_qp_attr attr = {};
    const int init = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;

    a = end();
    attr.qp_state = IBV_QPS_RTS;
    EXPECT_EQ(ibv_modify_qp(a.qp, &attr, IBV_QP_STATE), EINVAL);
    attr.qp_state = IBV_QPS_INIT;
    attr.port_num = 2;
    EXPECT_EQ(ibv_modify_qp(a.qp, &attr, init), EINVAL);
    attr.port_num = 1;
    EXPECT_EQ(ibv_modify_qp(a.qp, &attr, init & ~IBV_QP_PKEY_INDEX), EINVAL);
    EXPECT_EQ(ibv_modify_qp(a.qp, &attr, init | IBV_QP_QKEY), EINVAL);
    EXPECT_EQ(a.state(), IBV_QPS_RESET);
    EXPECT_EQ(ibv_modify_qp(a.qp, &attr, init), 0);
}

TEST_F(Refusal, ErrorStateFlushesUntilAReset)
{
    pair();
    a.run({IBV_WR_RDMA_WRITE, {}});
    a.move_to(IBV_QPS_ERR);
    settle();
    a.receive({});
    EXPECT_EQ(a.next().status, IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {}}), IBV_WC_WR_FLUSH_ERR);

    a.move_to(IBV_QPS_RESET);
    b.move_to(IBV_QPS_RESET);
    a.connect(b.qp->qp_num);
    b.connect(a.qp->qp_num);
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {}}), IBV_WC_SUCCESS);
}

TEST_F(Refusal, ObjectsInUseStay)
{
    a = end();
    EXPECT_EQ(ibv_destroy_cq(a.cq), EBUSY);
    EXPECT_EQ(ibv_dealloc_pd(pd()), EBUSY);
}

class Events : public Rig
{
protected:
    void connect_with_channel()
    {
        Shape shape;

        channel = keep(ibv_create_comp_channel(context()), ibv_destroy_comp_channel);
        shape.cq = cq(63, channel);
        pair({}, {}, shape);
    }

    void deliver(unsigned flags = 0)
    {
        b.receive({});
        a.run({IBV_WR_SEND, {}, nullptr, 0, IBV_SEND_SIGNALED | flags});
    }

    bool takes_event()
    {
        void *cookie;
        ibv_cq *source;

        settle();
        if (!readable(channel->fd, 0) || ibv_get_cq_event(channel, &source, &cookie) != 0)
            return false;
        ibv_ack_cq_events(source, 1);
        return source == b.cq;
    }

    ibv_comp_channel *channel = nullptr;
};

TEST_F(Events, OneForEachArming)
{
    connect_with_channel();
    for (int round = 0; round < 6; round++) {
        ibv_req_notify_cq(b.cq, 0);
        EXPECT_FALSE(takes_event());
        deliver();
        EXPECT_TRUE(takes_event());
        deliver();
        EXPECT_FALSE(takes_event());
        b.next();
        b.next();
    }
}

TEST_F(Events, ArmingBehindAnUnreadCompletionFiresAtOnce)
{
    connect_with_channel();
    deliver();
    ibv_req_notify_cq(b.cq, 0);
    EXPECT_TRUE(takes_event());
}

TEST_F(Events, SolicitedOnlyWakesOnSolicitedOrError)
{
    connect_with_channel();
    ibv_req_notify_cq(b.cq, 1);
    deliver();
    EXPECT_FALSE(takes_event());
    deliver(IBV_SEND_SOLICITED);
    EXPECT_TRUE(takes_event());
    b.next();
    b.next();
    ibv_req_notify_cq(b.cq, 1);
    EXPECT_FALSE(takes_event());
    b.receive({});
    b.move_to(IBV_QPS_ERR);
    EXPECT_TRUE(takes_event());
}

TEST_F(Events, CqsThatShareARegisterAreAllArmed)
{
    connect_with_channel();
    mlx5sim_pause();
    ibv_req_notify_cq(b.cq, 0);
    ibv_req_notify_cq(a.cq, 0);
    mlx5sim_resume();
    deliver();
    EXPECT_TRUE(takes_event());
}

TEST_F(Events, OverrunIsAnErrorUnlessIgnored)
{
    for (bool ignored : {true, false}) {
        ibv_cq_init_attr_ex attr = {};
        Shape shape;

        attr.cqe = 3;
        attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
        attr.flags = ignored ? IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN : 0;
        shape.cq = keep(ibv_cq_ex_to_cq(ibv_create_cq_ex(context(), &attr)), ibv_destroy_cq);
        pair({}, shape);
        for (int i = 0; i < 5; i++) {
            EXPECT_FALSE(readable(context()->async_fd, 0));
            a.post({IBV_WR_RDMA_WRITE, {}});
            settle();
        }
        EXPECT_EQ(a.state(), ignored ? IBV_QPS_RTS : IBV_QPS_ERR);
    }
    EXPECT_EQ(next_event().event_type, IBV_EVENT_CQ_ERR);
}

TEST_F(Events, ResizedCqKeepsItsCompletions)
{
    pair();
    for (uint64_t id = 0; id < 8; id++) {
        a.post({IBV_WR_RDMA_WRITE, {}}, id);
        settle();
        if (id == 4) {
            EXPECT_EQ(ibv_resize_cq(a.cq, 3), EINVAL);
            EXPECT_EQ(ibv_resize_cq(a.cq, 15), 0);
        }
    }
    for (uint64_t id = 0; id < 8; id++)
        EXPECT_EQ(a.next().wr_id, id);
}

TEST_F(Events, SharedQueueReportsItsLimit)
{
    ibv_srq_attr attr = {0, 0, 2};
    Shape shared;

    shared.srq = srq(8);
    pair({}, {}, shared);
    b.receive({});
    b.receive({});
    ASSERT_EQ(ibv_modify_srq(shared.srq, &attr, IBV_SRQ_LIMIT), 0);
    deliver();
    EXPECT_FALSE(readable(context()->async_fd, 0));
    a.run({IBV_WR_SEND, {}});
    EXPECT_EQ(next_event().event_type, IBV_EVENT_SRQ_LIMIT_REACHED);
}

TEST_F(Events, ManyLastWqeEventsWaitAndTheUnreadAreWithdrawn)
{
    Shape shared = {IBV_QPT_RC, srq(8), cq(15), 1};
    std::vector<End> ends;

    for (int i = 0; i < 600; i++) {
        ends.push_back(end(shared));
        ends.back().connect(0);
        ends.back().move_to(IBV_QPS_ERR);
    }
    for (int i = 0; i < 590; i++) {
        ibv_async_event event = next_event();
        ASSERT_EQ(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
        ASSERT_EQ(event.element.qp, ends[i].qp);
    }
    settle();
    for (int i = 0; i < 10; i++, undo.pop_back())
        undo.back()();
    EXPECT_FALSE(readable(context()->async_fd, 0));
}
