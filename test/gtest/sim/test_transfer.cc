/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations that succeed: their bytes, their completions and their order. */
#include "rig.h"

#include <sys/mman.h>

using Transfer = Rig;

static const size_t sizes[] = {1, 32, 33, 64, 65, 1024, 1025, 32768, 32769, 300001};

TEST_F(Transfer, SendGathersAndScattersEverySize)
{
    pair();
    for (size_t size : sizes) {
        Buffer from = buffer(pattern(size, size));
        Buffer to = buffer(size + 8);
        size_t cut = size / 3;

        b.receive({to.sge(0, size / 2), to.sge(size / 2, size - size / 2 + 8)}, size);
        ASSERT_EQ(a.run({IBV_WR_SEND, {from.sge(0, cut), from.sge(cut, size - cut)}}),
                  IBV_WC_SUCCESS);
        ibv_wc wc = b.next();
        EXPECT_EQ(wc.wr_id, size);
        EXPECT_EQ(wc.byte_len, size);
        EXPECT_EQ(to.bytes(0, size), from.bytes());
        EXPECT_EQ(to.bytes(size, 8), Bytes(8));
    }
}

TEST_F(Transfer, WriteAndReadEverySize)
{
    pair();
    for (size_t size : sizes) {
        Buffer from = buffer(pattern(size, size));
        Buffer remote = buffer(size + 3);
        Buffer back = buffer(size);

        a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &remote, 3, 0});
        ASSERT_EQ(a.run({IBV_WR_RDMA_READ,
                         {back.sge(0, size / 2), back.sge(size / 2, size - size / 2)},
                         &remote,
                         3}),
                  IBV_WC_SUCCESS);
        EXPECT_EQ(remote.bytes(3, size), from.bytes());
        EXPECT_EQ(back.bytes(), from.bytes());
    }
    EXPECT_TRUE(b.is_quiet());
}

TEST_F(Transfer, EmptyOperationsNeedNoKey)
{
    pair();
    b.receive({});
    for (ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND})
        EXPECT_EQ(a.run({opcode, {}}), IBV_WC_SUCCESS);
    EXPECT_EQ(b.next().byte_len, 0U);
}

TEST_F(Transfer, ImmediatesArrive)
{
    Buffer from = buffer(pattern(70000));
    Buffer to = buffer(70000);

    pair();
    b.receive({});
    a.post({IBV_WR_RDMA_WRITE_WITH_IMM, {from.sge()}, &to, 0, 0, 0x12345678});
    ibv_wc wc = b.next();
    EXPECT_EQ(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
    EXPECT_EQ(wc.imm_data, 0x12345678U);
    EXPECT_EQ(wc.byte_len, 70000U);
    EXPECT_EQ(to.bytes(), from.bytes());

    b.receive({to.sge()});
    a.post({IBV_WR_SEND_WITH_IMM, {from.sge(0, 100)}, nullptr, 0, IBV_SEND_INLINE, 77});
    wc = b.next();
    EXPECT_EQ(wc.wc_flags & IBV_WC_WITH_IMM, IBV_WC_WITH_IMM);
    EXPECT_EQ(wc.imm_data, 77U);
    EXPECT_TRUE(a.is_quiet()) << "neither was signalled";
}

TEST_F(Transfer, AtomicsReturnTheOldValue)
{
    Buffer target = buffer(8);
    Buffer result = buffer(8);
    auto *value = reinterpret_cast<uint64_t *>(target.data);
    auto *old = reinterpret_cast<uint64_t *>(result.data);

    pair();
    *value = 0x01020304ffffffff;
    a.run({IBV_WR_ATOMIC_FETCH_AND_ADD, {result.sge()}, &target, 0, IBV_SEND_SIGNALED, 2});
    EXPECT_EQ(*old, 0x01020304ffffffffU);
    a.run({IBV_WR_ATOMIC_CMP_AND_SWP, {result.sge()}, &target, 0, IBV_SEND_SIGNALED, 1, 9});
    EXPECT_EQ(*value, 0x0102030500000001U);
    a.run({IBV_WR_ATOMIC_CMP_AND_SWP, {result.sge()}, &target, 0, IBV_SEND_SIGNALED, *value, 9});
    EXPECT_EQ(*old, 0x0102030500000001U);
    EXPECT_EQ(*value, 9U);
}

TEST_F(Transfer, MaskedAtomics)
{
    struct Case {
        uint8_t opcode;
        size_t size;
        Bytes operands;
        uint64_t after;
    };
    const uint64_t before = 0x11223344ffff00ff;
    const Case cases[] = {
        {MLX5_OPCODE_ATOMIC_MASKED_FA, 4, big_endian({0x10001, 0}, 4), 0x1122334400000100},
        {MLX5_OPCODE_ATOMIC_MASKED_FA, 8, big_endian({0x0f0f, ~0ULL}, 8), before ^ 0x0f0f},
        {MLX5_OPCODE_ATOMIC_MASKED_FA, 8, big_endian({1, 0x80}, 8), 0x11223344ffff0000},
        {MLX5_OPCODE_ATOMIC_MASKED_CS, 4, big_endian({0, 0xff, 0xff000000, 0xff}, 4),
         0x1122334400ff00ff},
        {MLX5_OPCODE_ATOMIC_MASKED_CS, 4, big_endian({0, 0xfe, ~0U, 0xff}, 4), before},
        {MLX5_OPCODE_ATOMIC_MASKED_CS, 8, big_endian({7, 0, ~0ULL, 0}, 8), 7},
    };
    Buffer target = buffer(8);
    Buffer result = buffer(8);
    auto *value = reinterpret_cast<uint64_t *>(target.data);

    pair();
    RawQueue queue = RawQueue::of(a);
    for (const Case &each : cases) {
        *value = before;
        Bytes old = each.size == 8 ? target.bytes() : big_endian({before}, 4);
        queue.post(queue.compose(each.opcode,
                                 {remote_segment(target.address(), target.mr->rkey), each.operands,
                                  pointer_segment(result.sge(0, each.size))},
                                 each.size == 4 ? 8 : 9));
        ASSERT_EQ(a.next().status, IBV_WC_SUCCESS);
        EXPECT_EQ(*value, each.after);
        EXPECT_EQ(result.bytes(0, each.size), old);
    }
}

TEST_F(Transfer, NarrowAtomicNeedsOnlyItsOwnAlignment)
{
    Buffer memory = buffer(12);

    pair();
    RawQueue queue = RawQueue::of(a);
    queue.post(queue.compose(MLX5_OPCODE_ATOMIC_MASKED_FA,
                             {remote_segment(memory.address(4), memory.mr->rkey),
                              big_endian({0xffffffff, 0}, 4), pointer_segment(memory.sge(8, 4))},
                             8));
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(memory.bytes(), big_endian({0, 0xffffffff, 0}, 4));
}

TEST_F(Transfer, AtomicResultInACqeIsBigEndian)
{
    Buffer target = buffer(Bytes{1, 2, 3, 4, 5, 6, 7, 8});
    Buffer result = buffer(8);
    Shape scattering;
    uint64_t value;

    memcpy(&value, target.data, sizeof(value));
    scattering.create_flags = MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE;
    pair({}, scattering);
    a.post({IBV_WR_ATOMIC_FETCH_AND_ADD, {result.sge()}, &target});
    settle();
    EXPECT_EQ(result.bytes(), Bytes(8));
    a.next();
    EXPECT_EQ(result.bytes(), big_endian({value}, 8));
}

TEST_F(Transfer, ShortMessagesLandInTheCqe)
{
    for (uint16_t entry_size : {64, 128}) {
        Shape shape;

        shape.cq = cq(15, nullptr, entry_size);
        pair({}, {}, shape);
        for (size_t size : {entry_size / 2, entry_size / 2 + 1}) {
            Buffer from = buffer(pattern(size));
            Buffer to = buffer(size);

            b.receive({to.sge()});
            a.run({IBV_WR_SEND, {from.sge()}});
            EXPECT_EQ(to.bytes(), size % 2 ? from.bytes() : Bytes(size));
            b.next();
            EXPECT_EQ(to.bytes(), from.bytes()) << "libmlx5 copies it out";
        }
    }
}

TEST_F(Transfer, FenceWaitsForARead)
{
    Buffer source = buffer(pattern(100));
    Buffer staging = buffer(100);
    Buffer copy = buffer(100);

    pair();
    mlx5sim_pause();
    a.post({IBV_WR_RDMA_READ, {staging.sge()}, &source, 0, 0});
    a.post({IBV_WR_RDMA_WRITE, {staging.sge(0, 50)}, &copy, 0, 0});
    a.post({IBV_WR_RDMA_WRITE, {staging.sge(50, 50)}, &copy, 50, IBV_SEND_FENCE});
    mlx5sim_resume();
    settle();
    EXPECT_EQ(copy.bytes(0, 50), Bytes(50)) << "without a fence the write does not wait";
    EXPECT_EQ(copy.bytes(50, 50), source.bytes(50, 50));
}

TEST_F(Transfer, RecordWithoutDoorbellExecutesNothing)
{
    Buffer to = buffer(8);

    pair();
    RawQueue queue = RawQueue::of(a);
    Bytes wqe = queue.compose(MLX5_OPCODE_RDMA_WRITE, {remote_segment(to.address(), to.mr->rkey),
                                                       inline_segment(pattern(8))});
    queue.write(wqe);
    queue.update_dbrec();
    EXPECT_TRUE(a.is_quiet());
    EXPECT_EQ(to.bytes(), Bytes(8));
    queue.ring_doorbell(wqe);
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(to.bytes(), pattern(8));
}

TEST_F(Transfer, WqesWrapTheRingAndTheCounter)
{
    Buffer to = buffer(256);

    pair();
    RawQueue queue = RawQueue::of(a);
    for (unsigned bbs = 0, round = 0; bbs < 70000; round++) {
        Bytes data = pattern(1 + round * 7 % 220, round);
        uint16_t first = queue.posted;

        for (int i = 0; i < 40; i++)
            queue.post(
                queue.compose(i % 8 ? MLX5_OPCODE_RDMA_WRITE : MLX5_OPCODE_NOP,
                              {remote_segment(to.address(), to.mr->rkey), inline_segment(data)}));
        for (int i = 0; i < 40; i++)
            ASSERT_EQ(a.next().status, IBV_WC_SUCCESS);
        ASSERT_EQ(to.bytes(0, data.size()), data);
        bbs += uint16_t(queue.posted - first);
    }
}

TEST_F(Transfer, SenderWaitsForAReceive)
{
    Buffer from = buffer(pattern(200));
    Buffer to = buffer(200);
    uint64_t naks = counter("rnr_naks");

    pair();
    a.post({IBV_WR_SEND, {from.sge()}});
    EXPECT_TRUE(a.is_quiet());
    EXPECT_GT(counter("rnr_naks"), naks);
    b.receive({to.sge()});
    settle();
    EXPECT_EQ(to.bytes(), from.bytes());
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
}

TEST_F(Transfer, SharedQueueServesSeveralQps)
{
    Buffer to = buffer(100);
    std::vector<std::pair<End, End>> pairs;
    Shape shared;

    shared.srq = srq(4);
    for (int i = 0; i < 3; i++) {
        pair({}, {}, shared);
        pairs.emplace_back(a, b);
    }
    for (unsigned i = 0; i < 30; i++) {
        auto [sender, receiver] = pairs[i % 3];

        receiver.receive({to.sge()}, i);
        sender.run({IBV_WR_SEND, {buffer(pattern(100, i)).sge()}});
        EXPECT_EQ(receiver.next().wr_id, i);
        EXPECT_EQ(to.bytes(), pattern(100, i));
    }
}

TEST_F(Transfer, PauseHoldsTheAdapterStill)
{
    Buffer from = buffer(pattern(8));
    Buffer to = buffer(8);

    pair();
    mlx5sim_pause();
    a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &to});
    EXPECT_FALSE(mlx5sim_settle(10));
    EXPECT_EQ(to.bytes(), Bytes(8));
    mlx5sim_resume();
    settle();
    EXPECT_EQ(to.bytes(), from.bytes());
}

TEST_F(Transfer, ReachesMemoryThatTheCpuCannot)
{
    Buffer host = buffer(pattern(9000));
    Buffer gpu = buffer(9000);
    Buffer back = buffer(9000);
    Bytes expected = host.bytes();

    pair();
    ASSERT_EQ(mprotect(gpu.data, gpu.size, PROT_NONE), 0);
    a.run({IBV_WR_RDMA_WRITE, {host.sge()}, &gpu});
    a.run({IBV_WR_ATOMIC_FETCH_AND_ADD, {back.sge(0, 8)}, &gpu, 0, IBV_SEND_SIGNALED, 0});
    EXPECT_EQ(back.bytes(0, 8), host.bytes(0, 8));
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {gpu.sge()}, &back}), IBV_WC_SUCCESS);
    EXPECT_EQ(back.bytes(), expected);
    EXPECT_EQ(ibv_reg_mr(pd(), gpu.data, gpu.size, 0), nullptr);
    EXPECT_EQ(errno, EFAULT);
}

TEST_F(Transfer, SendsFromDeviceMemory)
{
    for (const char *mode : {"strict=off", "strict=abort"}) {
#ifndef __x86_64__
        mode = "strict=off";
#endif
        inject(mode);
        ibv_alloc_dm_attr attr = {256, 0, 0};
        keep(ibv_alloc_dm(context(), &attr), ibv_free_dm);
        ibv_dm *memory = keep(ibv_alloc_dm(context(), &attr), ibv_free_dm);
        ibv_mr *region =
            keep(ibv_reg_dm_mr(pd(), memory, 0, 256, IBV_ACCESS_ZERO_BASED), ibv_dereg_mr);
        Buffer to = buffer(100);
        uint64_t reads = counter("dm_reads");
        Bytes back(100);

        pair();
        ibv_memcpy_to_dm(memory, 16, pattern(100).data(), 100);
        EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {{16, 100, region->lkey}}, &to}), IBV_WC_SUCCESS);
        EXPECT_EQ(to.bytes(), pattern(100));
        EXPECT_EQ(counter("dm_reads"), reads + 1);
        ibv_memcpy_from_dm(back.data(), memory, 16, 100);
        EXPECT_EQ(back, pattern(100));
        close_all();
    }
}

class Datagram : public Rig
{
protected:
    void send(const Route &route, const ibv_sge &data, uint32_t qkey = QKEY)
    {
        ibv_ah_attr attr = route.address();
        ibv_sge sge = data;
        ibv_send_wr wr = {};
        ibv_send_wr *bad;

        if (!a.qp)
            pair({}, {IBV_QPT_UD}, {IBV_QPT_UD});
        wr.sg_list = &sge;
        wr.num_sge = 1;
        wr.opcode = IBV_WR_SEND;
        wr.send_flags = IBV_SEND_SIGNALED;
        wr.wr.ud = {keep(ibv_create_ah(pd(), &attr), ibv_destroy_ah), b.qp->qp_num, qkey};
        require(ibv_post_send(a.qp, &wr, &bad) == 0, "ibv_post_send");
    }
};

TEST_F(Datagram, IsLostWithoutAReceiveOrWithTheWrongKey)
{
    Buffer from = buffer(pattern(100));
    Buffer to = buffer(140);

    send({}, from.sge());
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
    settle();
    b.receive({to.sge()});
    send({}, from.sge(), QKEY + 1);
    EXPECT_TRUE(b.is_quiet());
    send({}, from.sge());
    ibv_wc wc = b.next();
    EXPECT_EQ(wc.byte_len, 140U);
    EXPECT_EQ(wc.src_qp, a.qp->qp_num);
    EXPECT_EQ(wc.slid, 1);
    EXPECT_EQ(to.bytes(40, 100), from.bytes());
}

TEST_F(Datagram, CannotExceedTheMtu)
{
    send({}, buffer(4097).sge());
    EXPECT_EQ(a.next().status, IBV_WC_LOC_LEN_ERR);
    EXPECT_EQ(a.state(), IBV_QPS_SQE);
}

TEST_F(Datagram, RoceHeaderLeadsBackToTheSender)
{
    inject("link=roce");
    Buffer to = buffer(48);

    pair({}, {IBV_QPT_UD}, {IBV_QPT_UD});
    for (int index : {0, 1, 3}) {
        ibv_ah_attr reply;
        Route route;

        route.gid_index = index;
        ibv_query_gid(context(), 1, index, &route.gid);
        to.fill(Bytes(48));
        b.receive({to.sge()});
        send(route, buffer(8).sge());
        ibv_wc wc = b.next();
        ASSERT_EQ(
            ibv_init_ah_from_wc(context(), 1, &wc, reinterpret_cast<ibv_grh *>(to.data), &reply),
            0);
        EXPECT_EQ(reply.grh.sgid_index, index);
        EXPECT_EQ(reply.grh.traffic_class, route.address().grh.traffic_class);
        EXPECT_EQ(memcmp(&reply.grh.dgid, &route.gid, sizeof(route.gid)), 0);
    }
}
