/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions that are not pinned: on-demand paging of both kinds, and dma-buf. */
#include "modern_rig.h"

#include <sys/mman.h>

constexpr unsigned ON_DEMAND = ALL_ACCESS | IBV_ACCESS_ON_DEMAND;

class Paging : public ModernRig
{
protected:
    static bool is_resident(const Buffer &region)
    {
        unsigned char state = 0;

        return mincore(region.data, 1, &state) == 0 && (state & 1);
    }

    int advise(ibv_advise_mr_advice advice, ibv_sge range)
    {
        return ibv_advise_mr(pd(), advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
    }

    /* Connects `b` to a QP that DEVX made. */
    RawQueue devx_pair()
    {
        prepare();
        Object qp =
            create(qp_command(create(cq_command()).number, create(cyclic_queue_command()).number));

        b = end();
        b.connect(qp.number);
        require(connect(qp, b.qp->qp_num) &&
                    modify(qp, 0x505, {{0x80, 32, 8}, {QPC + 0x491, 1, 1}}) == 0,
                "connecting");
        return send_queue(qp);
    }

    uint8_t opcode_of_first_cqe() const
    {
        settle();
        return reinterpret_cast<const mlx5_cqe64 *>(area.data + CQ_RING)->op_own >> 4;
    }

    int exported_buffer(size_t size)
    {
        int fd = memfd_create("exported", MFD_CLOEXEC);

        require(fd >= 0 && ftruncate(fd, off_t(size)) == 0, "making a file");
        undo.emplace_back([=] { close(fd); });
        return fd;
    }
};

/* Whether a fault belongs to the memory, and not to the QP. */
class EitherKind : public Paging, public testing::WithParamInterface<bool>
{
protected:
    void SetUp() override
    {
        Rig::SetUp();
        if (!IsSkipped())
            inject(GetParam() ? "profile=cx7" : "profile=cx6");
    }
};

INSTANTIATE_TEST_SUITE_P(Paging, EitherKind, testing::Bool());

TEST_P(EitherKind, WorksAndPinsNothing)
{
    EXPECT_EQ(capability(0, 0x227), 1);
    EXPECT_EQ(capability(2, 0x600), GetParam());
    pair();
    uint64_t pinned = counter("pinned_bytes");

    inject("memlock=" + std::to_string(pinned));
    Buffer from = buffer(1 << 20, ON_DEMAND), to = buffer(1 << 20, ON_DEMAND);

    EXPECT_EQ(counter("pinned_bytes"), pinned);
    EXPECT_EQ(ibv_reg_mr(pd(), to.data, to.size, ALL_ACCESS), nullptr);
    EXPECT_FALSE(is_resident(to));
    from.fill(pattern(300));
    b.receive({to.sge(200, 100)});
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {from.sge(0, 100)}, &to}), IBV_WC_SUCCESS);
    EXPECT_EQ(a.run({IBV_WR_RDMA_READ, {to.sge(100, 100)}, &from, 100}), IBV_WC_SUCCESS);
    EXPECT_EQ(a.run({IBV_WR_SEND, {from.sge(200, 100)}}), IBV_WC_SUCCESS);
    EXPECT_EQ(b.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(to.bytes(0, 300), pattern(300));
}

TEST_P(EitherKind, ADevxQpSendsFromItOnlyIfTheFaultIsTheMemorys)
{
    RawQueue queue = devx_pair();
    Buffer from = buffer(100, ON_DEMAND), to = buffer(100);

    queue.post(queue.compose(MLX5_OPCODE_RDMA_WRITE, {remote_segment(to.address(), to.mr->rkey),
                                                      pointer_segment(from.sge())}));
    EXPECT_EQ(opcode_of_first_cqe(), GetParam() ? MLX5_CQE_REQ : MLX5_CQE_REQ_ERR);
}

TEST_P(EitherKind, LikewiseReadsIntoIt)
{
    RawQueue queue = devx_pair();
    Buffer from = buffer(100), to = buffer(100, ON_DEMAND);

    queue.post(queue.compose(MLX5_OPCODE_RDMA_READ, {remote_segment(from.address(), from.mr->rkey),
                                                     pointer_segment(to.sge())}));
    EXPECT_EQ(opcode_of_first_cqe(), GetParam() ? MLX5_CQE_REQ : MLX5_CQE_REQ_ERR);
}

TEST_P(EitherKind, LikewiseReceivesIntoItButAlwaysTakesAPeersWrite)
{
    devx_pair();
    Buffer from = buffer(pattern(100)), to = buffer(100, ON_DEMAND);

    EXPECT_EQ(b.run({IBV_WR_RDMA_WRITE, {from.sge()}, &to}), IBV_WC_SUCCESS);
    EXPECT_EQ(to.bytes(), from.bytes());
    area.fill(pointer_segment(to.sge()), RECEIVE_RING + 16);
    *dbrec(RECEIVE_DBREC) = htobe32(1);
    b.run({IBV_WR_SEND, {from.sge()}});
    EXPECT_EQ(opcode_of_first_cqe(), GetParam() ? MLX5_CQE_RESP_SEND : MLX5_CQE_RESP_ERR);
}

TEST_F(Paging, AnImplicitRegionReachesWhateverIsMapped)
{
    choose({"profile=cx7"});
    pair();
    Bytes from = pattern(100), to(100);
    ibv_mr *all = keep(ibv_reg_mr(pd(), nullptr, SIZE_MAX, ON_DEMAND), ibv_dereg_mr);
    const Buffer source = {from.data(), 100, all}, target = {to.data(), 100, all};
    const Buffer nowhere = {nullptr, 100, all};

    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {source.sge()}, &target}), IBV_WC_SUCCESS);
    EXPECT_EQ(to, from);
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {source.sge()}, &nowhere}), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Paging, AdviceBringsPagesIn)
{
    choose({"profile=cx7"});
    Buffer region = buffer(100, ON_DEMAND), read_only = buffer(100, IBV_ACCESS_ON_DEMAND);

    EXPECT_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, region.sge()), 0);
    EXPECT_FALSE(is_resident(region));
    EXPECT_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, region.sge()), 0);
    EXPECT_TRUE(is_resident(region));
    EXPECT_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, region.sge(1, 100)), EFAULT);
    EXPECT_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, read_only.sge()), EPERM);
    EXPECT_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, buffer(100).sge()), ENOENT);
}

TEST_F(Paging, ADmaBufIsReachedWithoutAMappingOfTheProgram)
{
    choose({"profile=cx6"});
    pair();
    int fd = exported_buffer(1 << 18);
    Buffer from = buffer(pattern(5000)), back = buffer(5000);
    uint64_t pinned = counter("pinned_bytes");
    const Buffer exported = {
        reinterpret_cast<uint8_t *>(0x70010), 5000,
        keep(ibv_reg_dmabuf_mr(pd(), 0x10010, 5000, 0x70010, fd, ALL_ACCESS), ibv_dereg_mr)};
    Bytes content(5000);

    EXPECT_EQ(counter("pinned_bytes"), pinned);
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {from.sge()}, &exported}), IBV_WC_SUCCESS);
    ASSERT_EQ(pread(fd, content.data(), 5000, 0x10010), 5000);
    EXPECT_EQ(content, from.bytes());
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {exported.sge()}, &back}), IBV_WC_SUCCESS);
    EXPECT_EQ(back.bytes(), from.bytes());
    EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {from.sge()}, &exported, 1}), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Paging, WrongDmaBufsAreRefused)
{
    auto error_of = [this](int fd, uint64_t offset, size_t length, uint64_t iova) {
        return ibv_reg_dmabuf_mr(pd(), offset, length, iova, fd, ALL_ACCESS) ? 0 : errno;
    };

    choose({"profile=cx6"});
    /* Stock UCX takes this very answer as the sign that the kernel has the method. */
    EXPECT_EQ(error_of(-1, 0, 4096, 0), EBADF);
    EXPECT_EQ(error_of(exported_buffer(4096), 0, 4097, 0), EINVAL);
    EXPECT_EQ(error_of(exported_buffer(4096), 8, 100, 0), EINVAL);
    choose({"profile=cx5"});
    EXPECT_EQ(error_of(exported_buffer(4096), 0, 4096, 0), EPROTONOSUPPORT);
}
