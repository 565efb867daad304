/* SPDX-License-Identifier: BSD-3-Clause */
/* Ordering levels: who may ask for them, and what then passes what. */
#include "modern_rig.h"

#include <algorithm>

constexpr unsigned ROUNDS = 40; /* a packet is late in every second one */
constexpr uint8_t NO_FENCE = 0, READ_FENCE = 2 << 5, STRONG_FENCE = 3 << 5;

class Ordering : public ModernRig
{
protected:
    static Fields level(unsigned number, bool forced = false, unsigned sl = 0)
    {
        return {{QPC + 0x26, 1, number & 1},
                {QPC + 0x49c, 1, number >> 1},
                {QPC + 0x27, 1, forced},
                {PATH + 0x124, 4, sl}};
    }

    void pair_at(const Fields &both, const Shape &shape_b = {}) { pair_with(both, both, shape_b); }

    /* How often the earlier of two transfers to one place, by `a`, is the last to land. */
    unsigned overtakings(uint8_t opcode, uint8_t fence = NO_FENCE, const Bytes &address = {})
    {
        Buffer from = buffer(Bytes{1, 2}), to = buffer(1);
        RawQueue queue = RawQueue::of(a);
        bool reads = opcode == MLX5_OPCODE_RDMA_READ;
        unsigned count = 0;

        queue.posted = be32toh(*queue.dbrec);
        for (unsigned round = 0; round < ROUNDS; round++) {
            mlx5sim_pause();
            for (size_t i : {0, 1}) {
                Bytes wqe =
                    queue.compose(opcode, {address,
                                           reads ? remote_segment(from.address(i), from.mr->rkey)
                                                 : remote_segment(to.address(), to.mr->rkey),
                                           pointer_segment(reads ? to.sge() : from.sge(i, 1))});

                wqe[offsetof(mlx5_wqe_ctrl_seg, fm_ce_se)] |= i ? fence : 0;
                queue.post(wqe);
            }
            mlx5sim_resume();
            require(a.next().status == IBV_WC_SUCCESS && a.next().status == IBV_WC_SUCCESS,
                    "a transfer");
            count += to.data[0] == 1;
        }
        return count;
    }

    /* Sends numbered messages; gives the receive entry that each took. */
    std::vector<uint64_t> entries_taken()
    {
        Buffer from = buffer(pattern(ROUNDS)), to = buffer(ROUNDS);
        std::vector<uint64_t> entries;

        mlx5sim_pause();
        for (unsigned i = 0; i < ROUNDS; i++) {
            b.receive({to.sge(i, 1)}, i);
            a.post({IBV_WR_SEND_WITH_IMM, {from.sge(i, 1)}, nullptr, 0, IBV_SEND_SIGNALED, i});
        }
        mlx5sim_resume();
        for (unsigned i = 0; i < ROUNDS; i++) {
            ibv_wc received = b.next();

            EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
            EXPECT_EQ(received.imm_data, i) << "CQEs keep the order of sending";
            EXPECT_EQ(to.data[received.wr_id], from.data[i]);
            entries.push_back(received.wr_id);
        }
        return entries;
    }

    Shape on_shared_queue()
    {
        Shape shape;

        shape.srq = srq(64);
        return shape;
    }

    /* Makes `a` a DCI, and returns the address vector of a DCT. */
    Bytes dc_pair(unsigned initiator_level, unsigned target_level)
    {
        mlx5dv_qp_init_attr mlx5 = {};
        ibv_qp_init_attr_ex attr = {};
        mlx5dv_obj object = {};
        mlx5dv_srq receives = {};

        prepare();
        receives.comp_mask = MLX5DV_SRQ_MASK_SRQN;
        object.srq = {srq(4), &receives};
        mlx5dv_init_obj(&object, MLX5DV_OBJ_SRQ);
        Object dct =
            create(dct_command(create(cq_command()).number, receives.srqn,
                               {{0xf3, 1, target_level & 1}, {0xf4, 1, target_level >> 1}}));

        attr.send_cq = attr.recv_cq = cq(255);
        attr.qp_type = IBV_QPT_DRIVER;
        attr.cap = {64, 0, 1, 0, 0};
        attr.comp_mask = IBV_QP_INIT_ATTR_PD;
        attr.pd = pd();
        mlx5.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC;
        mlx5.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
        a = {keep(mlx5dv_create_qp(context(), &attr, &mlx5), ibv_destroy_qp), attr.send_cq};
        start(a, 0, level(initiator_level));
        return big_endian({DC_KEY, uint64_t(dct.number) << 32 | Route().lid}, 8);
    }
};

TEST_F(Ordering, CapabilitiesFollowTheProfile)
{
    /* Level 1 for RC and DC, level 2 for both, and the force bit. */
    const std::pair<const char *, std::vector<int64_t>> expected[] = {{"cx5", {0, 0, 0, 0, -1}},
                                                                      {"cx6", {1, 1, 0, 0, -1}},
                                                                      {"cx7", {1, 1, 0, 0, 1}},
                                                                      {"cx8", {1, 1, 1, 1, 1}}};

    for (const auto &[profile, bits] : expected) {
        choose({std::string("profile=") + profile});
        EXPECT_EQ((std::vector{capability(0, 0x1ca), capability(0, 0x1c9), capability(0, 0x334),
                               capability(0, 0x333), capability(0x20, 0x88)}),
                  bits)
            << profile;
        EXPECT_EQ(make_receptive(end(), 1, level(1)), bits[0] == 1) << profile;
        EXPECT_EQ(make_receptive(end(), 1, level(2)), bits[2] == 1) << profile;
        EXPECT_EQ(make_receptive(end(), 1, level(0, true)), bits[4] == 1) << profile;
        EXPECT_FALSE(make_receptive(end(), 1, level(3))) << "the two bits exclude each other";
    }
}

class AtLevel : public Ordering, public testing::WithParamInterface<unsigned>
{
};

INSTANTIATE_TEST_SUITE_P(Levels, AtLevel, testing::Values(0, 1, 2));

TEST_P(AtLevel, AllKeepsItsOrderWithoutTheFault)
{
    choose({"profile=cx8"});
    pair_at(level(GetParam()), on_shared_queue());
    EXPECT_EQ(attribute(a.qp->qp_num, "ordering"), GetParam());
    std::vector<uint64_t> entries = entries_taken();
    EXPECT_TRUE(std::is_sorted(entries.begin(), entries.end()));
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE), 0U);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_READ), 0U);
}

TEST_P(AtLevel, WritesPassEachOtherFromOneUpButForAStrongFence)
{
    uint64_t counted = counter("writes_reordered");

    choose({"profile=cx8", "reorder"});
    pair_at(level(GetParam()));
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE) > 0, GetParam() > 0);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE, READ_FENCE) > 0, GetParam() > 0);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE, STRONG_FENCE), 0U);
    EXPECT_EQ(counter("writes_reordered") > counted, GetParam() > 0);
}

TEST_P(AtLevel, ReadsPassEachOtherFromOneUpButForAFence)
{
    uint64_t counted = counter("reads_reordered");

    choose({"profile=cx8", "reorder"});
    pair_at(level(GetParam()));
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_READ) > 0, GetParam() > 0);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_READ, READ_FENCE), 0U);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_READ, STRONG_FENCE), 0U);
    EXPECT_EQ(counter("reads_reordered") > counted, GetParam() > 0);
}

TEST_P(AtLevel, ReceiveEntriesAreTakenOutOfOrderAtTwoAlone)
{
    uint64_t counted = counter("receives_reordered");

    choose({"profile=cx8", "reorder"});
    pair_at(level(GetParam()), on_shared_queue());
    for (int lap = 0; lap < 4; lap++) {
        std::vector<uint64_t> entries = entries_taken();

        EXPECT_EQ(std::is_sorted(entries.begin(), entries.end()), GetParam() < 2);
        std::sort(entries.begin(), entries.end());
        EXPECT_EQ(std::adjacent_find(entries.begin(), entries.end()), entries.end());
    }
    EXPECT_EQ(counter("receives_reordered") > counted, GetParam() == 2);
}

TEST_P(AtLevel, DcReordersAsRcDoes)
{
    choose({"profile=cx8", "reorder"});
    Bytes address = dc_pair(GetParam(), GetParam());

    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE, NO_FENCE, address) > 0, GetParam() > 0);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_READ, NO_FENCE, address) > 0, GetParam() > 0);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE, STRONG_FENCE, address), 0U);
}

TEST_P(AtLevel, ReadsAtomicsAndCqesComeAfterEarlierWrites)
{
    choose({"profile=cx8", "reorder"});
    pair_at(level(GetParam()), on_shared_queue());
    Buffer from = buffer(5000), to = buffer(5000), back = buffer(5000);

    for (unsigned round = 0; round < ROUNDS; round++) {
        const Request followers[] = {{IBV_WR_RDMA_READ, {back.sge(0, 8)}, &to},
                                     {IBV_WR_ATOMIC_FETCH_AND_ADD, {back.sge(0, 8)}, &to},
                                     {IBV_WR_SEND, {}}};
        const Request &follower = followers[round % 3];

        from.fill(pattern(from.size, round));
        b.receive({});
        mlx5sim_pause();
        a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &to, 0, 0});
        a.post(follower);
        mlx5sim_resume();
        if (follower.opcode == IBV_WR_SEND) {
            b.next();
            ASSERT_EQ(to.bytes(), from.bytes());
        }
        ASSERT_EQ(a.next().status, IBV_WC_SUCCESS);
        if (follower.opcode != IBV_WR_SEND) {
            ASSERT_EQ(back.bytes(0, 8), from.bytes(0, 8));
        }
    }
}

TEST_P(AtLevel, LongMessagesSurviveLossAndRefusals)
{
    constexpr size_t SIZE = 70000, COUNT = 6;

    choose({"profile=cx8", "reorder", "loss=0.05", "rnr=0.2"});
    pair_at(level(GetParam()), on_shared_queue());
    Buffer from = buffer(pattern(SIZE * COUNT));
    Buffer received = buffer(from.size), written = buffer(from.size), read = buffer(from.size);

    for (size_t at = 0; at < from.size; at += SIZE) {
        b.receive({received.sge(at, SIZE)}, at);
        a.post({IBV_WR_SEND, {from.sge(at, SIZE)}, nullptr, 0, 0});
        a.post({IBV_WR_RDMA_WRITE, {from.sge(at, SIZE)}, &written, at, 0});
        a.post({IBV_WR_RDMA_READ, {read.sge(at, SIZE)}, &from, at});
    }
    for (size_t at = 0; at < from.size; at += SIZE) {
        ASSERT_EQ(a.next().status, IBV_WC_SUCCESS);
        EXPECT_TRUE(received.bytes(b.next().wr_id, SIZE) == from.bytes(at, SIZE));
    }
    EXPECT_TRUE(written.bytes() == from.bytes() && read.bytes() == from.bytes());
}

TEST_F(Ordering, TheEndOfAWriteLandsBeforeItsStart)
{
    choose({"profile=cx7", "reorder"});
    pair_at(level(1));
    Buffer from = buffer(pattern(2048)), to = buffer(2048);

    /* A busy machine may let the observer miss its moment, so it gets many. */
    EXPECT_TRUE(eventually([&] {
        memset(to.data, 0, to.size);
        a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &to});
        eventually([&] { return __atomic_load_n(&to.data[2047], __ATOMIC_ACQUIRE); });
        bool start_is_late = !__atomic_load_n(to.data, __ATOMIC_ACQUIRE);

        a.next();
        EXPECT_EQ(to.bytes(), from.bytes());
        return start_is_late;
    }));
}

TEST_F(Ordering, LevelsZeroAndOneAgreeOnOrder)
{
    choose({"profile=cx7", "reorder"});
    for (unsigned sender : {0, 1}) {
        pair_with(level(sender), level(1 - sender));
        EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE) + overtakings(MLX5_OPCODE_RDMA_READ), 0U);
    }
}

TEST_F(Ordering, EndsThatDisagreeOnLevelTwoFail)
{
    choose({"profile=cx8"});
    for (auto [sender, receiver] : {std::pair{2, 0}, {2, 1}, {0, 2}, {1, 2}}) {
        Buffer from = buffer(pattern(8)), to = buffer(8);

        pair_with(level(sender), level(receiver));
        EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {from.sge()}, &to}), IBV_WC_REM_INV_REQ_ERR);
        EXPECT_EQ(to.bytes(), Bytes(8));
    }

    Bytes address = dc_pair(1, 2);
    RawQueue queue = RawQueue::of(a);

    queue.post(queue.compose(MLX5_OPCODE_RDMA_WRITE, {address, remote_segment(0, 0)}));
    EXPECT_EQ(a.next().status, IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Ordering, LevelTwoRefusesACyclicQueueAndWideAtomics)
{
    choose({"profile=cx8"});
    prepare();
    uint32_t cqn = create(cq_command()).number, rmpn = create(cyclic_queue_command()).number;

    EXPECT_EQ(try_create(dct_command(cqn, rmpn, {{0xf4, 1, 1}})).handle, nullptr);
    create(dct_command(cqn, rmpn, {{0xf3, 1, 1}}));
    for (unsigned number : {1, 2}) {
        Object qp = create(qp_command(cqn, rmpn));

        ASSERT_EQ(modify(qp, RST2INIT, {{PATH + 0x128, 8, 1}}), 0);
        EXPECT_EQ(modify(qp, INIT2RTR,
                         joined(level(number),
                                {{QPC + 0x40, 3, IBV_MTU_1024}, {PATH + 0x30, 16, 1}})) == 0,
                  number == 1);
        EXPECT_EQ(make_receptive(end(), 1, joined(level(number), {{QPC + 0x48c, 4, 4}})),
                  number == 1);
    }
}

#ifdef __x86_64__
TEST_F(Ordering, StrictModeNamesBothMistakes)
{
    choose({"profile=cx8", "strict=report"});
    pair_with(level(2), level(1));
    prepare();
    testing::internal::CaptureStderr();
    Bytes on_cyclic_queue = dct_command(create(cq_command()).number,
                                        create(cyclic_queue_command()).number, {{0xf4, 1, 1}});

    a.run({IBV_WR_SEND, {}});
    try_create(on_cyclic_queue);
    std::string said = testing::internal::GetCapturedStderr();

    EXPECT_NE(said.find("ends disagree on ordering level 2"), std::string::npos) << said;
    EXPECT_NE(said.find("cyclic receive queue at ordering level 2"), std::string::npos) << said;
}
#endif

TEST_F(Ordering, TheAdministratorRaisesAQpThatDoesNotForceItsLevel)
{
    choose({"profile=cx7", "reorder", "with=unordered-by-admin"});
    pair();
    EXPECT_GT(overtakings(MLX5_OPCODE_RDMA_WRITE), 0U);
    pair_at(level(0, true));
    EXPECT_EQ(attribute(a.qp->qp_num, "ordering_forced"), 1U);
    EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE), 0U);
}

TEST_F(Ordering, OnlyAdaptiveServiceLevelsReorder)
{
    const Bytes query_vport = firmware_command(0x762, {{0x4c, 4, 1}}, 0x10);

    choose({"profile=cx5"});
    EXPECT_EQ(query(query_vport, 0x310, 16), 0);
    choose({"profile=cx7"});
    EXPECT_EQ(query(query_vport, 0x310, 16), 0xff);
    choose({"profile=cx7", "reorder", "adaptive-sls=0x4"});
    EXPECT_EQ(query(query_vport, 0x310, 16), 0x4);
    for (unsigned sl : {0, 2}) {
        pair_at(level(1, false, sl));
        EXPECT_EQ(overtakings(MLX5_OPCODE_RDMA_WRITE) > 0, sl == 2);
    }
}

TEST_F(Ordering, AQpThatFailsGivesBackTheEntriesOfLateMessages)
{
    choose({"profile=cx8", "reorder"});
    pair_at(level(2), on_shared_queue());
    uint64_t before = counter("receives");
    std::vector<uint64_t> entries;

    mlx5sim_pause();
    for (unsigned i = 0; i < ROUNDS; i++) {
        b.receive({}, i);
        a.post({IBV_WR_SEND, {}});
    }
    mlx5sim_resume();
    ASSERT_TRUE(eventually([&] { return counter("receives") == before + ROUNDS; }));
    ASSERT_TRUE(change(b, 0x507, {}));
    for (unsigned i = 0; i < ROUNDS; i++)
        entries.push_back(b.next().wr_id);
    std::sort(entries.begin(), entries.end());
    EXPECT_EQ(std::adjacent_find(entries.begin(), entries.end()), entries.end());
}

#if HAVE_DECL_MLX5DV_QP_CREATE_OOO_DP
TEST_F(Ordering, VerbsAskForLevelTwoAndForceIt)
{
    Shape shape;

    shape.create_flags = MLX5DV_QP_CREATE_OOO_DP;
    choose({"profile=cx7"});
    EXPECT_THROW(end(shape), std::runtime_error);
    choose({"profile=cx8", "reorder"});
    pair({}, shape, shape);
    EXPECT_EQ(attribute(a.qp->qp_num, "ordering"), 2U);
    EXPECT_EQ(attribute(a.qp->qp_num, "ordering_forced"), 1U);
    for (int lap = 0; lap < 4; lap++) {
        std::vector<uint64_t> entries = entries_taken();

        EXPECT_FALSE(std::is_sorted(entries.begin(), entries.end()));
    }
}
#endif
