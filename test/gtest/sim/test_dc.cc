/* SPDX-License-Identifier: BSD-3-Clause */
/* DC targets and initiators, through verbs and DEVX. */
#include "devx_rig.h"

#include <infiniband/tm_types.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

constexpr uint64_t KEY = 0x0123456789abcdef;

struct Destination {
    ibv_ah *ah;
    uint32_t number;
    uint64_t key = KEY;
};

class Dc : public DevxRig
{
public:
    static int change(const End &end, ibv_qp_state state, int mask, const Route &route = {})
    {
        ibv_qp_attr attr = {};

        attr.qp_state = state;
        attr.port_num = route.port;
        attr.qp_access_flags = route.access;
        attr.ah_attr = route.address();
        attr.path_mtu = route.mtu;
        attr.sq_psn = route.send_psn;
        attr.max_rd_atomic = route.reads;
        attr.min_rnr_timer = 8;
        attr.timeout = route.timeout;
        attr.retry_cnt = route.retries;
        attr.rnr_retry = route.rnr_retries;
        return ibv_modify_qp(end.qp, &attr, IBV_QP_STATE | mask);
    }

    ibv_qp *try_make(mlx5dv_dc_type type, ibv_cq *completions, ibv_srq *receives)
    {
        mlx5dv_qp_init_attr mlx5 = {};
        ibv_qp_init_attr_ex attr = {};

        attr.send_cq = attr.recv_cq = completions;
        attr.srq = receives;
        attr.qp_type = IBV_QPT_DRIVER;
        attr.comp_mask = IBV_QP_INIT_ATTR_PD;
        attr.pd = pd();
        mlx5.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC;
        mlx5.dc_init_attr.dc_type = type;
        if (type == MLX5DV_DCTYPE_DCT) {
            mlx5.dc_init_attr.dct_access_key = KEY;
        } else {
            attr.cap = {64, 0, 1, 0, 0};
            attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
            attr.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
                                  IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
        }
        return mlx5dv_create_qp(context(), &attr, &mlx5);
    }

    End make(mlx5dv_dc_type type)
    {
        ibv_cq *completions = cq(255);
        ibv_srq *receives = type == MLX5DV_DCTYPE_DCT ? srq(64) : nullptr;

        return {keep(try_make(type, completions, receives), ibv_destroy_qp), completions};
    }

    static void start_initiator(const End &dci, const Route &route = {})
    {
        require(change(dci, IBV_QPS_INIT, PLACE, route) == 0 &&
                    change(dci, IBV_QPS_RTR, IBV_QP_PATH_MTU, route) == 0 &&
                    change(dci, IBV_QPS_RTS, RETRIES, route) == 0,
                "starting a DCI");
    }

    End initiator(const Route &route = {})
    {
        End dci = make(MLX5DV_DCTYPE_DCI);

        start_initiator(dci, route);
        return dci;
    }

    End target(const Route &route = {})
    {
        End dct = make(MLX5DV_DCTYPE_DCT);

        require(change(dct, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS, route) == 0 &&
                    change(dct, IBV_QPS_RTR, RECEIVING, route) == 0,
                "starting a DCT");
        return dct;
    }

    Destination at(uint32_t number, const Route &route = {})
    {
        ibv_ah_attr address = route.address();

        return {keep(ibv_create_ah(pd(), &address), ibv_destroy_ah), number};
    }

    static void post(const End &dci, const Destination &to, const Request &request, uint64_t id = 0)
    {
        ibv_qp_ex *qp = ibv_qp_to_qp_ex(dci.qp);
        uint32_t key = request.remote ? request.remote->mr->rkey : 0;
        uint64_t address = request.remote ? request.remote->address(request.remote_offset) : 0;

        ibv_wr_start(qp);
        qp->wr_id = id;
        qp->wr_flags = request.flags;
        if (request.opcode == IBV_WR_SEND)
            ibv_wr_send(qp);
        else if (request.opcode == IBV_WR_RDMA_WRITE)
            ibv_wr_rdma_write(qp, key, address);
        else if (request.opcode == IBV_WR_RDMA_READ)
            ibv_wr_rdma_read(qp, key, address);
        else
            ibv_wr_atomic_fetch_add(qp, key, address, request.operand);
        mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), to.ah, to.number, to.key);
        ibv_wr_set_sge_list(qp, request.sges.size(), request.sges.data());
        require(ibv_wr_complete(qp) == 0, "ibv_wr_complete");
    }

    static ibv_wc_status run(const End &dci, const Destination &to, const Request &request)
    {
        post(dci, to, request);
        return dci.next().status;
    }

    static uint64_t attribute(uint32_t number, const char *name)
    {
        uint64_t value = 0;

        require(mlx5sim_qp_attribute(number, name, &value), name);
        return value;
    }

    static Bytes short_av(uint32_t number)
    {
        return big_endian({KEY, uint64_t(number) << 32 | Route().lid}, 8);
    }

    /* Sends one window of a longer message, and loses the rest. */
    void send_half(const End &dci, uint32_t number)
    {
        Buffer from = buffer(4 << 20);
        Destination to = at(number);

        mlx5sim_pause();
        inject("after=1:loss=1");
        post(dci, to, {IBV_WR_SEND, {from.sge()}});
        mlx5sim_resume();
    }

    Bytes dct_command(uint32_t cqn, uint32_t srqn, std::vector<Field> more = {}) const
    {
        more.insert(more.end(), {{0x0a8, 24, 0xdc},
                                 {0x0c8, 24, cqn},
                                 {0x0ec, 2, 3},
                                 {0x128, 24, srqn},
                                 {0x148, 24, pdn},
                                 {0x180, 64, KEY},
                                 {0x1c5, 3, IBV_MTU_1024},
                                 {0x1c8, 8, 1}});
        return firmware_command(0x710, more, 0xb0);
    }

    const mlx5_cqe64 &cqe(size_t index) const
    {
        return reinterpret_cast<const mlx5_cqe64 *>(area.data + CQ_RING)[index];
    }

    void TearDown() override
    {
        Rig::TearDown();
        if (mlx5sim_inject) {
            EXPECT_EQ(counter("live_dc_connections"), 0U);
        }
    }

    static constexpr int PLACE = IBV_QP_PORT | IBV_QP_PKEY_INDEX;
    static constexpr int RECEIVING = IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU;
    static constexpr int RETRIES = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                   IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
};

static const Request probe = {IBV_WR_RDMA_WRITE, {}};

TEST_F(Dc, EveryOperationOnEveryKindOfPath)
{
    const std::pair<const char *, int> paths[] = {
        {"link=ib", -1}, {"link=ib", 0}, {"link=roce", 0}, {"link=roce", 3}};

    for (const auto &[link, gid_index] : paths) {
        Route route;

        SCOPED_TRACE(std::string(link) + ", GID " + std::to_string(gid_index));
        inject(link);
        route.gid_index = gid_index;
        ibv_query_gid(context(), 1, std::max(gid_index, 0), &route.gid);
        Buffer from = buffer(pattern(70000)), remote = buffer(70000), back = buffer(70000);
        Buffer to = buffer(70000), sum = buffer(8), old = buffer(8);
        End dci = initiator(route), dct = target(route);
        Destination there = at(dct.qp->qp_num, route);

        dct.receive({to.sge()}, 5);
        post(dci, there, {IBV_WR_RDMA_WRITE, {from.sge()}, &remote, 0, 0});
        post(dci, there, {IBV_WR_RDMA_READ, {back.sge()}, &remote, 0, 0});
        post(dci, there, {IBV_WR_ATOMIC_FETCH_AND_ADD, {old.sge()}, &sum, 0, 0, 9});
        ASSERT_EQ(run(dci, there, {IBV_WR_SEND, {from.sge()}}), IBV_WC_SUCCESS);
        ibv_wc received = dct.next();
        EXPECT_EQ(received.wr_id, 5U);
        EXPECT_EQ(received.qp_num, dct.qp->qp_num);
        EXPECT_EQ(received.src_qp, dci.qp->qp_num);
        EXPECT_EQ(to.bytes(), from.bytes());
        EXPECT_EQ(back.bytes(), from.bytes());
        EXPECT_EQ(*reinterpret_cast<uint64_t *>(sum.data), 9U);
        close_all();
    }
}

TEST_F(Dc, ManyToManyUnderLossDeliversExactlyOnceAndInOrder)
{
    const size_t size = 40000;
    const uint64_t rounds = 12;
    uint64_t retransmits = counter("retransmits");
    Buffer from = buffer(pattern(size)), old = buffer(8), sum = buffer(8);
    Route route;

    route.timeout = 4;
    const std::vector<End> dcis = {initiator(route), initiator(route), initiator(route)};
    const std::vector<End> dcts = {target(), target()};
    std::vector<Buffer> inboxes;

    for (const End &dct : dcts) {
        inboxes.push_back(buffer(size * rounds * dcis.size()));
        for (size_t i = 0; i < rounds * dcis.size(); i++)
            dct.receive({inboxes.back().sge(i * size, size)}, i);
    }
    inject("loss=5%");
    inject("rnr=0.1");
    for (uint64_t round = 0; round < rounds; round++) {
        for (const End &dci : dcis) {
            for (const End &dct : dcts) {
                Destination there = at(dct.qp->qp_num);

                post(dci, there, {IBV_WR_ATOMIC_FETCH_AND_ADD, {old.sge()}, &sum, 0, 0, 1});
                post(dci, there, {IBV_WR_SEND, {from.sge(0, size - round)}});
            }
        }
    }
    for (const End &dci : dcis)
        for (size_t i = 0; i < rounds * dcts.size(); i++)
            ASSERT_EQ(dci.next().status, IBV_WC_SUCCESS);
    for (size_t which = 0; which < dcts.size(); which++) {
        std::map<uint32_t, uint64_t> arrived;

        for (size_t i = 0; i < rounds * dcis.size(); i++) {
            ibv_wc wc = dcts[which].next();

            ASSERT_EQ(wc.byte_len, size - arrived[wc.src_qp]++);
            ASSERT_EQ(memcmp(inboxes[which].data + wc.wr_id * size, from.data, wc.byte_len), 0);
        }
        EXPECT_TRUE(dcts[which].is_quiet());
    }
    EXPECT_EQ(*reinterpret_cast<uint64_t *>(sum.data), rounds * dcis.size() * dcts.size());
    EXPECT_GT(counter("retransmits"), retransmits);
}

TEST_F(Dc, ChangeOfTargetWaitsForEarlierRequests)
{
    uint64_t connects = counter("dc_connects"), wqes = counter("wqes_dc");
    End dci = initiator(), slow = target(), ready = target();

    ready.receive({});
    post(dci, at(slow.qp->qp_num), {IBV_WR_SEND, {}}, 1);
    post(dci, at(ready.qp->qp_num), {IBV_WR_SEND, {}}, 2);
    EXPECT_TRUE(ready.is_quiet());
    EXPECT_EQ(attribute(dci.qp->qp_num, "dest_qp"), slow.qp->qp_num);
    slow.receive({});
    EXPECT_EQ(dci.next().wr_id, 1U);
    EXPECT_EQ(dci.next().wr_id, 2U);
    EXPECT_EQ(run(dci, at(ready.qp->qp_num), probe), IBV_WC_SUCCESS);
    EXPECT_EQ(counter("dc_connects"), connects + 2);
    EXPECT_EQ(counter("wqes_dc"), wqes + 3);
    EXPECT_EQ(counter("live_dc_connections"), 1U);
}

TEST_F(Dc, FailureSpoilsTheInitiatorAloneAndAResetCuresIt)
{
    Buffer memory = buffer(8), closed = buffer(8, IBV_ACCESS_LOCAL_WRITE);
    Route impatient;

    impatient.rnr_retries = 1;
    pair();
    End dci = initiator(impatient), other = initiator(), dct = target();
    const Destination good = at(dct.qp->qp_num);
    const std::tuple<Destination, Request, ibv_wc_status> failures[] = {
        {{good.ah, good.number, KEY + 1}, probe, IBV_WC_RETRY_EXC_ERR},
        {at(0xffffff), probe, IBV_WC_RETRY_EXC_ERR},
        {at(a.qp->qp_num), probe, IBV_WC_RETRY_EXC_ERR},
        {at(other.qp->qp_num), probe, IBV_WC_RETRY_EXC_ERR},
        {good, {IBV_WR_RDMA_WRITE, {memory.sge()}, &closed}, IBV_WC_REM_ACCESS_ERR},
        {good, {IBV_WR_SEND, {}}, IBV_WC_RNR_RETRY_EXC_ERR},
    };

    for (const auto &[where, request, status] : failures) {
        post(dci, good, probe);
        post(dci, where, request);
        post(dci, good, probe);
        EXPECT_EQ(dci.next().status, IBV_WC_SUCCESS);
        EXPECT_EQ(dci.next().status, status);
        EXPECT_EQ(dci.next().status, IBV_WC_WR_FLUSH_ERR);
        EXPECT_EQ(run(other, good, probe), IBV_WC_SUCCESS);
        dci.move_to(IBV_QPS_RESET);
        start_initiator(dci, impatient);
    }
    EXPECT_EQ(dct.state(), IBV_QPS_RTR);
    EXPECT_FALSE(readable(context()->async_fd, 0));
}

TEST_F(Dc, TargetTakesNoRcRequest)
{
    a = end();
    a.connect(target().qp->qp_num);
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Dc, DeviceFaultsReachBothKinds)
{
    for (const char *fault : {"fatal=mlx5_0", "cq-error=mlx5_0"}) {
        End dci = initiator(), dct = target();

        ASSERT_EQ(run(dci, at(dct.qp->qp_num), probe), IBV_WC_SUCCESS);
        inject(fault);
        settle();
        EXPECT_EQ(attribute(dci.qp->qp_num, "state"), IBV_QPS_ERR);
        EXPECT_EQ(attribute(dct.qp->qp_num, "state"), IBV_QPS_ERR);
        EXPECT_EQ(counter("live_dc_connections"), 0U);
        close_all();
        inject("clear");
    }
}

TEST_F(Dc, InitiatorThatGivesUpInMidMessageFreesTheBuffer)
{
    uint64_t aborts = counter("dc_aborts");
    End dci = initiator(), dct = target();

    dct.receive({buffer(4 << 20).sge()}, 7);
    send_half(dci, dct.qp->qp_num);
    EXPECT_EQ(dci.next().status, IBV_WC_RETRY_EXC_ERR);
    ibv_wc wc = dct.next();
    EXPECT_EQ(wc.wr_id, 7U);
    EXPECT_EQ(wc.status, IBV_WC_REM_ABORT_ERR);
    EXPECT_EQ(wc.vendor_err, 0x99U);
    EXPECT_EQ(counter("dc_aborts"), aborts + 1);
    inject("clear");
    EXPECT_EQ(run(initiator(), at(dct.qp->qp_num), probe), IBV_WC_SUCCESS);
}

TEST_F(Dc, KernelAllowsFewChangesOfState)
{
    End dci = make(MLX5DV_DCTYPE_DCI), dct = make(MLX5DV_DCTYPE_DCT);

    EXPECT_EQ(try_make(MLX5DV_DCTYPE_DCT, dct.cq, nullptr), nullptr);
    EXPECT_EQ(change(dci, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS), EINVAL);
    EXPECT_EQ(change(dci, IBV_QPS_INIT, PLACE), 0);
    EXPECT_EQ(change(dci, IBV_QPS_RTR, IBV_QP_PATH_MTU | IBV_QP_DEST_QPN), EINVAL);
    EXPECT_EQ(change(dct, IBV_QPS_INIT, PLACE), EINVAL);
    EXPECT_EQ(change(dct, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS), 0);
    EXPECT_EQ(dct.qp->qp_num, 0U);
    EXPECT_EQ(change(dct, IBV_QPS_RTR, RECEIVING), 0);
    EXPECT_EQ(attribute(dct.qp->qp_num, "dct"), 1U);
    EXPECT_EQ(attribute(dct.qp->qp_num, "dc_key"), KEY);
    EXPECT_EQ(attribute(dci.qp->qp_num, "dci"), 1U);
    for (ibv_qp_state state : {IBV_QPS_RTS, IBV_QPS_ERR, IBV_QPS_RESET})
        EXPECT_EQ(change(dct, state, 0), EINVAL);
}

TEST_F(Dc, AdapterWithoutItRefusesBothKinds)
{
    inject("without=dc");
    prepare();
    for (mlx5dv_dc_type type : {MLX5DV_DCTYPE_DCI, MLX5DV_DCTYPE_DCT}) {
        EXPECT_EQ(try_make(type, cq(7), srq(4)), nullptr);
        EXPECT_EQ(errno, EOPNOTSUPP);
    }
    uint32_t cqn = create(cq_command()).number, rmpn = create(cyclic_queue_command()).number;
    Bytes dci = qp_command(cqn, rmpn);

    dci[QPC / 8 + 1] = 5;
    EXPECT_EQ(try_create(dci).handle, nullptr);
    EXPECT_EQ(try_create(dct_command(cqn, rmpn)).handle, nullptr);
}

TEST_F(Dc, DevxTargetTakesAShortAddressVector)
{
    prepare();
    uint32_t cqn = create(cq_command()).number, rmpn = create(cyclic_queue_command()).number;
    Buffer to = buffer(20);

    EXPECT_EQ(try_create(dct_command(cqn, rmpn, {{0x108, 8, 1}})).handle, nullptr) << "cs_res";
    Object dct = create(dct_command(cqn, rmpn));
    End dci = initiator();
    RawQueue queue = RawQueue::of(dci);

    area.fill(pointer_segment(to.sge()), RECEIVE_RING + 16);
    *dbrec(RECEIVE_DBREC) = htobe32(1);
    queue.post(
        queue.compose(MLX5_OPCODE_SEND, {short_av(dct.number), inline_segment(pattern(20))}));
    EXPECT_EQ(dci.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(to.bytes(), pattern(20));
    EXPECT_EQ(be32toh(cqe(0).srqn_uidx), 0xdcU);
    EXPECT_EQ(be32toh(cqe(0).sop_drop_qpn), dct.number);
    EXPECT_EQ(be16toh(cqe(0).slid), Route().lid);
    EXPECT_EQ(modify(dct, 0x507), EINVAL) << "a QP's command";
}

TEST_F(Dc, WrongKeysAreCountedAndRaiseAnEventOnceArmed)
{
    prepare();
    Object dct =
        create(dct_command(create(cq_command()).number, create(cyclic_queue_command()).number));
    mlx5dv_devx_event_channel *channel = made(
        mlx5dv_devx_create_event_channel(context(), mlx5dv_devx_create_event_channel_flags(0)));
    Bytes query = firmware_command(0x713, {{0x48, 24, dct.number}}, 16);
    Destination wrong = at(dct.number);
    uint16_t violation = 0x1d;
    Route once;

    once.retries = 0;
    wrong.key++;
    ASSERT_EQ(mlx5dv_devx_subscribe_devx_event(channel, dct.handle, 2, &violation, 0), 0);
    EXPECT_EQ(run(initiator(once), wrong, probe), IBV_WC_RETRY_EXC_ERR);
    EXPECT_FALSE(readable(channel->fd, 0));
    ASSERT_EQ(modify(dct, 0x714), 0);
    EXPECT_EQ(run(initiator(once), wrong, probe), IBV_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(readable(channel->fd, 0));
    ASSERT_EQ(mlx5dv_devx_obj_query(dct.handle, query.data(), 16, reply.data(), reply.size()), 0);
    EXPECT_EQ(read_field(reply, 0x180, 64), KEY);
    EXPECT_EQ(read_field(reply, 0x200, 32), 2U);
    mlx5dv_devx_destroy_event_channel(channel);
}

TEST_F(Dc, RendezvousFetchesFromTheSendersTargetAndOutlivesADeadOne)
{
    const unsigned xrq_wq = 0x480;

    prepare();
    uint32_t cqn = create(cq_command()).number;
    Object xrq = create(firmware_command(0x717,
                                         {{0x94, 4, 1},
                                          {0xc8, 24, cqn},
                                          {0xff, 1, 1},
                                          {0x180, 4, 3},
                                          {xrq_wq + 0x48, 24, pdn},
                                          {xrq_wq + 0x80, 64, RECEIVE_DBREC},
                                          {xrq_wq + 0x10c, 4, 5},
                                          {xrq_wq + 0x11b, 5, 2},
                                          {xrq_wq + 0x140, 32, umem},
                                          {xrq_wq + 0x160, 32, umem},
                                          {xrq_wq + 0x180, 64, RECEIVE_RING}},
                                         0x150));
    const Bytes offloading = dct_command(cqn, xrq.number, {{0x98, 4, 1}});

    EXPECT_EQ(try_create(offloading).handle, nullptr) << "before the queue's DC parameters";
    ASSERT_EQ(modify(xrq, 0x726, {{0x83, 5, 4}, {0x8d, 3, IBV_MTU_1024}}), 0);
    Object dct = create(offloading), list_qp = create(qp_command(cqn, xrq.number));
    ASSERT_TRUE(connect(list_qp, list_qp.number));
    RawQueue list = send_queue(list_qp);
    End dci = initiator(), home = target();
    Buffer from = buffer(pattern(50000)), finish = buffer(16);
    size_t seen = 0;
    uint64_t tag = 0;

    for (uint32_t sender : {0xffffffU, home.qp->qp_num, 0xffffffU, home.qp->qp_num}) {
        const bool lives = sender == home.qp->qp_num;
        Buffer to = buffer(from.size);

        /* An append, with the index of the next entry, and then the tag and its mask. */
        tag++;
        list.post(list.compose(MLX5_OPCODE_TAG_MATCHING,
                               {big_endian({0x10ULL << 56 | tag << 32, 0, tag, UINT64_MAX}, 8),
                                pointer_segment(to.sge())}));
        settle();
        Buffer header = buffer(
            big_endian({uint64_t(IBV_TMH_RNDV) << 56, tag, from.address(),
                        uint64_t(from.mr->rkey) << 32 | from.size, uint64_t(sender) << 32, KEY},
                       8));
        home.receive({finish.sge()});
        ASSERT_EQ(run(dci, at(dct.number), {IBV_WR_SEND, {header.sge()}}), IBV_WC_SUCCESS);
        settle();
        seen += 3; /* the append's, the match, and the end */
        EXPECT_EQ(cqe(seen - 1).app_op, lives ? 0x2 : 0xc);
        EXPECT_EQ(be32toh(cqe(seen - 1).sop_drop_qpn), dct.number);
        EXPECT_EQ(to.bytes() == from.bytes(), lives);
        if (lives) {
            home.next();
            EXPECT_EQ(finish.bytes(), big_endian({uint64_t(IBV_TMH_FIN) << 56, tag}, 8));
        }
    }
}

#ifdef __x86_64__

TEST_F(Dc, StrictModeWatchesInitiators)
{
    inject("strict=report");
    inject("link=roce");
    Route route;

    route.gid_index = 1;
    ibv_query_gid(context(), 1, 1, &route.gid);
    End dci = initiator(route), peer = initiator(route), dct = target(route);
    Buffer from = buffer(64), to = buffer(64);
    Destination there = at(dct.qp->qp_num, route);
    auto report = [](const std::function<void()> &driver) {
        testing::internal::CaptureStderr();
        driver();
        settle();
        return testing::internal::GetCapturedStderr();
    };

    for (bool is_answered : {true, false}) {
        std::string said = report([&] {
            post(dci, there, {IBV_WR_RDMA_WRITE, {from.sge()}, &to});
            settle();
            if (is_answered)
                run(peer, there, probe);
            from.data[0]++;
            dci.next();
        });
        EXPECT_EQ(said.find("buffer changed") == std::string::npos, is_answered) << said;
    }
    RawQueue queue = RawQueue::of(initiator(route));
    EXPECT_NE(report([&] {
                  queue.post(queue.compose(MLX5_OPCODE_SEND, {short_av(there.number)}));
              }).find("short address vector on RoCE"),
              std::string::npos);
}

#endif

using DcProcesses = Dc;

TEST_F(DcProcesses, SenderKilledInMidMessageFreesTheBuffer)
{
    struct Own : Dc {
        void TestBody() override {}
    };
    uint64_t receives = counter("receives");
    End dct = target();

    dct.receive({buffer(4 << 20).sge()}, 7);
    pid_t sender = fork();
    if (sender == 0) {
        try {
            Own own;
            Route patient;

            prctl(PR_SET_PDEATHSIG, SIGKILL);
            patient.timeout = 0;
            own.send_half(own.initiator(patient), dct.qp->qp_num);
            sleep(DEADLINE_MS / 1000);
        } catch (const std::runtime_error &) {
        }
        _exit(1);
    }
    EXPECT_TRUE(eventually([&] { return counter("receives") > receives; }));
    EXPECT_TRUE(dct.is_quiet());
    kill(sender, SIGKILL);
    waitpid(sender, nullptr, 0);
    EXPECT_EQ(dct.next().status, IBV_WC_REM_ABORT_ERR);
    EXPECT_EQ(run(initiator(), at(dct.qp->qp_num), probe), IBV_WC_SUCCESS);
}
