/* SPDX-License-Identifier: BSD-3-Clause */
/* Each check of strict mode, against a driver that is wrong in just that way. */
#include "devx_rig.h"

#include <atomic>
#include <thread>

#ifdef __x86_64__

class Strict : public DevxRig
{
protected:
    void SetUp() override
    {
        Rig::SetUp();
        if (IsSkipped())
            return;
        inject("strict=report");
        target = buffer(256);
        pair();
        queue = RawQueue::of(a);
        wqe = queue.compose(
            MLX5_OPCODE_RDMA_WRITE,
            {remote_segment(target.address(), target.mr->rkey), inline_segment(pattern(80))});
    }

    void publish()
    {
        queue.write(wqe);
        queue.update_dbrec();
    }

    void blueflame(size_t from, size_t to) const
    {
        for (size_t at = from; at < to; at += 8)
            *reinterpret_cast<volatile uint64_t *>(queue.doorbell + at) =
                *reinterpret_cast<const uint64_t *>(&wqe[at]);
    }

    /* What strict mode says while the driver does this. */
    static std::string report(const std::function<void()> &driver)
    {
        testing::internal::CaptureStderr();
        driver();
        settle();
        return testing::internal::GetCapturedStderr();
    }

    static void expect_report(const char *text, const std::function<void()> &driver)
    {
        uint64_t before = counter("strict_violations");
        std::string said = report(driver);

        EXPECT_NE(said.find(text), std::string::npos) << said;
        EXPECT_GT(counter("strict_violations"), before);
    }

    Buffer target = {};
    RawQueue queue = {0, nullptr, 0, nullptr, nullptr};
    Bytes wqe;
};

TEST_F(Strict, RightDriverPassesAndIsCountedExactly)
{
    uint64_t doorbells = counter("doorbells");
    uint64_t writes = counter("blueflame_writes");

    EXPECT_EQ(report([&] {
                  publish();
                  blueflame(0, 128);
                  for (int i = 0; i < 20; i++)
                      queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
                  for (int i = 0; i < 10; i++)
                      b.post({IBV_WR_RDMA_WRITE, {target.sge(200, 8)}, &target, 100});
              }),
              "");
    EXPECT_EQ(target.bytes(0, 80), pattern(80));
    EXPECT_EQ(counter("doorbells"), doorbells + 31);
    EXPECT_EQ(counter("blueflame_writes"), writes + 11);
}

/* Distributions' builds of UCX write BlueFlame WQEBBs in both these ways. */
TEST_F(Strict, StringCopyAndOverlappingStoresPass)
{
    using Vector = uint64_t __attribute__((vector_size(16), aligned(1), may_alias));

    EXPECT_EQ(report([&] {
                  uint8_t *to = queue.doorbell + 64;
                  const uint8_t *from = &wqe[64];
                  size_t words = 16;

                  publish();
                  for (size_t at : {0, 0, 48, 16, 24, 32})
                      *reinterpret_cast<volatile Vector *>(queue.doorbell + at) =
                          *reinterpret_cast<const Vector *>(&wqe[at]);
                  __asm__ volatile("rep movsl" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
                  queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
              }),
              "");
    EXPECT_EQ(target.bytes(0, 80), pattern(80));
}

TEST_F(Strict, DoorbellRingsOnlyItsOwnQp)
{
    RawQueue other = RawQueue::of(b);

    publish();
    other.post(other.compose(MLX5_OPCODE_NOP, {}));
    EXPECT_TRUE(a.is_quiet());
}

TEST_F(Strict, BlueFlameDiffersFromTheRing)
{
    expect_report("differs from the ring", [&] {
        publish();
        wqe[100] ^= 1;
        blueflame(0, 128);
    });
}

TEST_F(Strict, BlueFlameStopsShort)
{
    expect_report("torn BlueFlame write", [&] {
        publish();
        blueflame(0, 64);
        queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
    });
}

TEST_F(Strict, BlueFlameBlocksOutOfOrder)
{
    expect_report("torn BlueFlame write", [&] {
        publish();
        blueflame(0, 8);
        blueflame(64, 72);
    });
}

TEST_F(Strict, DoorbellInTwoHalves)
{
    expect_report("torn BlueFlame write", [&] {
        publish();
        *reinterpret_cast<volatile uint32_t *>(queue.doorbell) = 1;
    });
}

TEST_F(Strict, TwoThreadsOnOneRegister)
{
    expect_report("two threads interleaved", [&] {
        publish();
        blueflame(0, 64);
        std::thread([&] { queue.post(queue.compose(MLX5_OPCODE_NOP, {})); }).join();
    });
}

TEST_F(Strict, MmioBeforeTheRecord)
{
    expect_report("before the doorbell record", [&] {
        queue.write(wqe);
        queue.ring_doorbell(wqe);
        queue.update_dbrec();
    });
}

TEST_F(Strict, DoorbellOnAnotherUar)
{
    mlx5dv_devx_uar *uar = made(mlx5dv_devx_alloc_uar(context(), MLX5DV_UAR_ALLOC_TYPE_BF));

    queue.doorbell = static_cast<uint8_t *>(uar->reg_addr);
    expect_report("no send ring on this UAR", [&] { queue.post(wqe); });
    mlx5dv_devx_free_uar(uar);
}

TEST_F(Strict, BlueFlameWithoutTheRegisters)
{
    close_all();
    inject("profile=no-blueflame");
    SetUp();
    expect_report("register cannot take", [&] {
        publish();
        blueflame(0, 128);
    });
}

TEST_F(Strict, StoreToNoRegister)
{
    queue.doorbell -= 0x400;
    expect_report("store to no register", [&] { blueflame(0, 8); });
}

TEST_F(Strict, WqeChangedInFlight)
{
    expect_report("WQE changed", [&] {
        mlx5sim_pause();
        queue.post(wqe);
        queue.bb(1)[0] ^= 1;
        mlx5sim_resume();
    });
}

TEST_F(Strict, BufferChangedInFlight)
{
    Buffer from = buffer(200);

    expect_report("buffer changed", [&] {
        mlx5sim_pause();
        a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &target});
        from.data[199] = 1;
        mlx5sim_resume();
    });
}

TEST_F(Strict, BufferChangedLongAfterTheAdapterReadIt)
{
    for (size_t size : {1, 200, 3 << 20}) {
        Buffer from = buffer(size), to = buffer(size);

        expect_report("buffer changed", [&] {
            a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &to});
            settle();
            from.data[size - 1] = 1;
            a.next();
        });
    }
}

TEST_F(Strict, UnsignalledBufferIsLentUntilALaterCompletionIsRead)
{
    Buffer from = buffer(8);

    expect_report("buffer changed", [&] {
        a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &target, 0, 0});
        a.post({IBV_WR_RDMA_WRITE, {}});
        settle();
        from.data[0] = 1;
        a.next();
    });
}

TEST_F(Strict, ACompletionReturnsItsOwnBufferAndNotTheNext)
{
    Buffer from = buffer(3);
    auto changing = [&](size_t index) {
        return [&, index] {
            for (size_t i = 0; i < 3; i++)
                a.post({IBV_WR_RDMA_WRITE, {from.sge(i, 1)}, &target});
            settle();
            a.next();
            from.data[index]++;
            a.next();
            a.next();
        };
    };

    EXPECT_EQ(report(changing(0)), "");
    expect_report("buffer changed", changing(1));
    expect_report("buffer changed", changing(2));
}

TEST_F(Strict, WqeChangedBeforeItsCompletionIsRead)
{
    expect_report("WQE changed", [&] {
        queue.post(wqe);
        settle();
        queue.bb(1)[0] ^= 1;
        a.next();
    });
}

TEST_F(Strict, AnAnswerFromThePeerReturnsTheBuffer)
{
    Buffer from = buffer(8);

    EXPECT_EQ(report([&] {
                  a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &target});
                  settle();
                  b.run({IBV_WR_RDMA_WRITE, {}});
                  from.data[0] = 1;
                  a.next();
              }),
              "");
}

TEST_F(Strict, BehindAFenceOnlyAReadMayFillTheBuffer)
{
    Buffer from = buffer(pattern(8)), relay = buffer(8);
    auto forward = [&] {
        mlx5sim_pause();
        a.post({IBV_WR_RDMA_READ, {relay.sge()}, &from, 0, 0});
        a.post({IBV_WR_RDMA_WRITE, {relay.sge()}, &target, 0, IBV_SEND_FENCE});
        a.post({IBV_WR_RDMA_WRITE, {relay.sge()}, &target, 8});
        mlx5sim_resume();
        settle();
    };

    EXPECT_EQ(report([&] {
                  forward();
                  a.next();
              }),
              "");
    expect_report("buffer changed", [&] {
        forward();
        relay.data[0]++;
        a.next();
    });
}

TEST_F(Strict, BuffersNeedNotBeWatched)
{
    close_all();
    inject("check-buffers=off");
    SetUp();
    EXPECT_EQ(report([&] {
                  a.post({IBV_WR_RDMA_WRITE, {target.sge(0, 8)}, &target, 8});
                  target.data[0] = 1;
                  a.next();
              }),
              "");
}

TEST_F(Strict, ThreadsPollOneCq)
{
    constexpr int count = 60;
    std::atomic<int> polled = 0;
    auto poll = [&] {
        eventually([&] {
            ibv_wc wc;

            return (polled += ibv_poll_cq(a.cq, 1, &wc)) >= count;
        });
    };

    EXPECT_EQ(report([&] {
                  std::thread first(poll), second(poll);

                  for (int i = 0; i < count; i++)
                      a.post({IBV_WR_RDMA_WRITE, {target.sge(0, 8)}, &target, 8});
                  first.join();
                  second.join();
              }),
              "");
    EXPECT_EQ(polled, count);
}

TEST_F(Strict, ReceiveWqeChangedOrPostedTwice)
{
    for (bool twice : {false, true}) {
        mlx5dv_obj object = {};
        mlx5dv_srq ring = {};

        pair({}, {}, {IBV_QPT_RC, srq(8)});
        object.srq = {b.qp->srq, &ring};
        mlx5dv_init_obj(&object, MLX5DV_OBJ_SRQ);
        for (int i = 0; i < 3; i++)
            b.receive({target.sge()});
        auto *second =
            reinterpret_cast<mlx5_wqe_srq_next_seg *>(static_cast<char *>(ring.buf) + ring.stride);

        expect_report(twice ? "posted twice" : "receive WQE changed", [&] {
            if (twice)
                second->next_wqe_index = 0;
            a.run({IBV_WR_SEND, {}});
            if (!twice)
                reinterpret_cast<mlx5_wqe_data_seg *>(second + 1)->byte_count = htobe32(1);
            a.run({IBV_WR_SEND, {}});
        });
    }
}

TEST_F(Strict, SendRingOverrun)
{
    expect_report("send ring overrun", [&] {
        queue.posted = queue.bbs;
        queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
    });
}

TEST_F(Strict, SendRingReusedWithoutACompletion)
{
    auto post_unsignalled = [&](unsigned count) {
        for (unsigned i = 0; i < count; i++) {
            Bytes nop = queue.compose(MLX5_OPCODE_NOP, {});

            nop[offsetof(mlx5_wqe_ctrl_seg, fm_ce_se)] = 0;
            queue.post(nop);
        }
    };

    EXPECT_EQ(report([&] { post_unsignalled(queue.bbs); }), "");
    expect_report("send ring overrun", [&] { post_unsignalled(1); });
}

TEST_F(Strict, ReceiveRingOverrun)
{
    RawQueue::of(b).dbrec[MLX5_RCV_DBR - MLX5_SND_DBR] = htobe32(1000);
    expect_report("receive ring overrun", [&] { a.post({IBV_WR_SEND, {}}); });
}

TEST_F(Strict, CqOverrun)
{
    expect_report("CQ overrun", [&] {
        for (int i = 0; i <= a.cq->cqe + 1; i++) {
            queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
            if (i % 64 == 0)
                settle();
        }
    });
}

TEST_F(Strict, OverrunOfACqThatIgnoresIt)
{
    ibv_cq_init_attr_ex attr = {};

    attr.cqe = 63;
    attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
    attr.flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;
    pair({}, {IBV_QPT_RC, nullptr,
              keep(ibv_cq_ex_to_cq(ibv_create_cq_ex(context(), &attr)), ibv_destroy_cq)});
    queue = RawQueue::of(a);
    EXPECT_EQ(report([&] {
                  for (int i = 0; i < 64; i++)
                      queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
              }),
              "");
    expect_report("CQ overrun", [&] { queue.post(queue.compose(MLX5_OPCODE_NOP, {})); });
}

TEST_F(Strict, RingAtAnOffsetOfAUmemWithAnyPageSize)
{
    mlx5dv_devx_umem_in small_pages = {};

    prepare();
    expect_report("no limit on its page size", [&] { create(cyclic_queue_command()); });
    small_pages.addr = area.data;
    small_pages.size = area.size;
    small_pages.pgsz_bitmap = 4096;
    umem = keep(mlx5dv_devx_umem_reg_ex(context(), &small_pages), mlx5dv_devx_umem_dereg)->umem_id;
    EXPECT_EQ(report([&] { create(cyclic_queue_command()); }), "");
}

TEST_F(Strict, BufferDeregisteredBeforeItsCompletionIsRead)
{
    ibv_mr *region = made(ibv_reg_mr(pd(), target.data, 8, 0));

    expect_report("buffer changed", [&] {
        a.post({IBV_WR_RDMA_WRITE, {{target.address(), 8, region->lkey}}, &target, 8});
        settle();
        ibv_dereg_mr(region);
        a.next();
    });
}

TEST_F(Strict, UnalignedWriteToDeviceMemory)
{
    ibv_alloc_dm_attr attr = {64, 0, 0};
    mlx5dv_obj object = {};
    mlx5dv_dm memory = {};

    object.dm = {keep(ibv_alloc_dm(context(), &attr), ibv_free_dm), &memory};
    mlx5dv_init_obj(&object, MLX5DV_OBJ_DM);
    EXPECT_EQ(report([&] { static_cast<volatile uint32_t *>(memory.buf)[1] = 0; }), "");
    expect_report("unaligned write to device memory: 2 bytes at offset 4",
                  [&] { static_cast<volatile uint16_t *>(memory.buf)[2] = 0; });
}

#else

TEST(Strict, NeedsX86)
{
    GTEST_SKIP() << "strict mode single-steps, which only x86-64 lets a process do to itself";
}

#endif
