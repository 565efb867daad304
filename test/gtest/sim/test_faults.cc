/* SPDX-License-Identifier: BSD-3-Clause */
/* Addressing between ports, injected faults, and limits. */
#include "rig.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <set>

static const Request probe = {IBV_WR_RDMA_WRITE, {}};

class Addressing : public Rig
{
protected:
    ibv_wc_status reach(const Route &from, const Route &back, const Request &request = probe)
    {
        a = end();
        b = end();
        a.connect(b.qp->qp_num, from);
        b.connect(a.qp->qp_num, back);
        return a.run(request);
    }

    Route by_gid(int source, int destination)
    {
        Route route;

        route.gid_index = source;
        ibv_query_gid(context(), 1, destination, &route.gid);
        return route;
    }
};

TEST_F(Addressing, DevicesAndPortsHaveTheirOwnAddresses)
{
    ibv_port_attr port;
    Route from, back;

    inject("devices=2");
    inject("ports=2");
    inject("link=ib,roce");
    inject("mtu=2048");
    ASSERT_EQ(ibv_query_port(open_device(1), 2, &port), 0);
    EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
    EXPECT_EQ(port.active_mtu, IBV_MTU_2048);
    ASSERT_EQ(ibv_query_port(context(), 2, &port), 0);
    back.port = 2;
    EXPECT_EQ(reach(from, back), IBV_WC_RETRY_EXC_ERR);
    from.lid = port.lid;
    EXPECT_EQ(reach(from, back), IBV_WC_SUCCESS);
}

TEST_F(Addressing, PartitionsMustMatchWithOneFullMember)
{
    Route full, limited, other;

    inject("pkeys=0x8001,0x0001,0x8002");
    limited.pkey_index = 1;
    other.pkey_index = 2;
    EXPECT_EQ(reach(full, limited), IBV_WC_SUCCESS);
    EXPECT_EQ(reach(limited, limited), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(reach(full, other), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(reach(full, limited), IBV_WC_SUCCESS);
    inject("pkeys=0x8001,0x0002");
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR) << "the table changed under a live connection";
}

TEST_F(Addressing, RoceNeedsAGidThatRoutes)
{
    inject("link=roce");
    for (int index = 0; index < 4; index++)
        EXPECT_EQ(reach(by_gid(index, index), by_gid(index, index)), IBV_WC_SUCCESS);
    EXPECT_EQ(reach(by_gid(3, 1), by_gid(1, 1)), IBV_WC_RETRY_EXC_ERR);
    inject("unroutable-gids=1");
    EXPECT_EQ(reach(by_gid(1, 1), by_gid(1, 1)), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(reach(by_gid(3, 3), by_gid(3, 3)), IBV_WC_SUCCESS);
    EXPECT_ANY_THROW(reach({}, {})) << "a LID is no address here";
}

TEST_F(Addressing, UnequalMtusFailOnlyLongMessages)
{
    Buffer memory = buffer(2000);
    Route large;

    large.mtu = IBV_MTU_4096;
    EXPECT_EQ(reach(large, {}, {IBV_WR_RDMA_WRITE, {memory.sge(0, 1024)}, &memory}),
              IBV_WC_SUCCESS);
    EXPECT_EQ(reach(large, {}, {IBV_WR_RDMA_WRITE, {memory.sge()}, &memory}),
              IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Addressing, WrongFirstPsnIsNeverAccepted)
{
    Route ahead;

    ahead.send_psn = 100;
    EXPECT_EQ(reach(ahead, {}), IBV_WC_RETRY_EXC_ERR);
}

using Faults = Rig;

TEST_F(Faults, LossWithinTheBudgetDeliversExactlyOnce)
{
    const unsigned rounds = 150;
    const size_t size = 70000;
    uint64_t retransmits = counter("retransmits");
    Buffer from = buffer(size), remote = buffer(size), back = buffer(size), to = buffer(size);
    Buffer sum = buffer(8), old = buffer(8);
    Route route;

    route.timeout = 4;
    pair(route);
    inject("loss=5%");
    inject("rnr=0.2");
    for (uint64_t round = 0; round < rounds; round++) {
        size_t length = round % 3 ? 1 + round : size;

        from.fill(pattern(length, round));
        b.receive({to.sge()}, round);
        a.post({IBV_WR_RDMA_WRITE, {from.sge(0, length)}, &remote, 0, 0});
        a.post({IBV_WR_ATOMIC_FETCH_AND_ADD, {old.sge()}, &sum, 0, 0, 1});
        a.post({IBV_WR_RDMA_READ, {back.sge(0, length)}, &remote, 0, 0});
        ASSERT_EQ(a.run({IBV_WR_SEND, {from.sge(0, length)}}), IBV_WC_SUCCESS);
        ASSERT_EQ(b.next().wr_id, round);
        ASSERT_EQ(memcmp(to.data, from.data, length), 0);
        ASSERT_EQ(memcmp(back.data, from.data, length), 0);
        ASSERT_EQ(*reinterpret_cast<uint64_t *>(old.data), round);
    }
    EXPECT_TRUE(b.is_quiet());
    EXPECT_GT(counter("retransmits"), retransmits + rounds / 10);
}

TEST_F(Faults, TotalLossUsesEachRetryOnce)
{
    uint64_t lost = counter("packets_lost");
    Route route;

    route.retries = 3;
    pair(route);
    inject("loss=1");
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(counter("packets_lost"), lost + 4);
}

TEST_F(Faults, ASeedRepeatsItsLosses)
{
    auto outcomes = [&](const char *seed) {
        std::vector<ibv_wc_status> statuses;
        Route once;

        once.retries = 0;
        inject(seed);
        for (int i = 0; i < 24; i++) {
            pair(once);
            statuses.push_back(a.run(probe));
        }
        return statuses;
    };

    inject("loss=0.3");
    EXPECT_EQ(outcomes("seed=5"), outcomes("seed=5"));
    EXPECT_NE(outcomes("seed=5"), outcomes("seed=6"));
}

TEST_F(Faults, ASeedRepeatsItsRefusals)
{
    auto refusals = [&](const char *seed) {
        std::vector<uint64_t> counts;

        inject(seed);
        for (int i = 0; i < 24; i++) {
            uint64_t before = counter("rnr_naks");

            b.receive({});
            EXPECT_EQ(a.run({IBV_WR_SEND, {}}), IBV_WC_SUCCESS);
            b.next();
            counts.push_back(counter("rnr_naks") - before);
        }
        return counts;
    };
    Route patient; /* no retry after a timeout must add a draw */

    patient.timeout = 0;
    pair(patient);
    inject("rnr=0.5");
    EXPECT_EQ(refusals("seed=5"), refusals("seed=5"));
    EXPECT_NE(refusals("seed=5"), refusals("seed=6"));
}

TEST_F(Faults, ASeedRepeatsItsReordering)
{
    Buffer from = buffer(1), to = buffer(2, ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);
    auto overtakings = [&](const char *seed) {
        std::vector<uint64_t> counts;

        inject(seed);
        for (int i = 0; i < 10; i++) {
            uint64_t before = counter("writes_reordered");

            mlx5sim_pause();
            a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &to, 0, 0});
            a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &to, 1});
            mlx5sim_resume();
            a.next();
            counts.push_back(counter("writes_reordered") - before);
        }
        return counts;
    };
    Route patient;

    patient.timeout = 0;
    pair(patient);
    inject("reorder");
    EXPECT_EQ(overtakings("seed=5"), overtakings("seed=5"));
    EXPECT_NE(overtakings("seed=5"), overtakings("seed=6"));
}

TEST_F(Faults, InjectedRefusalsExhaustTheRnrRetries)
{
    Route route;

    route.rnr_retries = 2;
    pair(route);
    b.receive({});
    inject("rnr=1");
    EXPECT_EQ(a.run({IBV_WR_SEND, {}}), IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_F(Faults, MtuShrinksUnderAnOpenDevice)
{
    ibv_port_attr port;

    context();
    inject("mtu=512");
    ASSERT_EQ(ibv_query_port(context(), 1, &port), 0);
    EXPECT_EQ(port.active_mtu, IBV_MTU_512);
}

TEST_F(Faults, ShortPortFlapIsSurvivedAndALongOneIsNot)
{
    uint64_t lost = counter("packets_lost");
    ibv_port_attr port;
    Route patient;

    patient.timeout = 15;
    pair(patient);
    mlx5sim_pause();
    inject("port-down=mlx5_0:1");
    EXPECT_EQ(next_event().event_type, IBV_EVENT_PORT_ERR);
    ibv_query_port(context(), 1, &port);
    EXPECT_EQ(port.state, IBV_PORT_DOWN);
    inject("after=1:port-up=mlx5_0:1");
    a.post(probe);
    mlx5sim_resume();
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
    EXPECT_GT(counter("packets_lost"), lost);
    EXPECT_EQ(next_event().event_type, IBV_EVENT_PORT_ACTIVE);

    pair();
    inject("port-down=mlx5_0:1");
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Faults, CompletionsComeLate)
{
    pair();
    inject("completion-delay=20000");
    auto start = std::chrono::steady_clock::now();
    EXPECT_EQ(a.run(probe), IBV_WC_SUCCESS);
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(20));
}

TEST_F(Faults, FatalDeviceFlushesAndADeadOneIsSilent)
{
    for (std::string fault : {"fatal", "dead"}) {
        pair();
        a.post({IBV_WR_SEND, {}});
        inject(fault + "=mlx5_0");
        EXPECT_EQ(next_event().event_type, IBV_EVENT_DEVICE_FATAL);
        if (fault == "fatal") {
            EXPECT_EQ(a.next().status, IBV_WC_WR_FLUSH_ERR);
        }
        EXPECT_TRUE(a.is_quiet());
        EXPECT_EQ(ibv_alloc_pd(context()), nullptr);
        EXPECT_EQ(errno, EIO);
        close_all();
        inject("clear");
    }
}

TEST_F(Faults, CqErrorBreaksTheChosenCqsAndTheirQps)
{
    const std::pair<std::string, std::set<size_t>> choices[] = {
        {"", {0, 1, 2}}, {":send", {0}}, {":receive", {1}}, {":2", {1}}, {":3", {2}}, {":4", {}}};

    inject("devices=2");
    for (const auto &[which, expected] : choices) {
        ibv_context *other = open_device(1);
        keep(ibv_create_cq(other, 1, nullptr, nullptr, 0), ibv_destroy_cq);
        const std::vector<ibv_cq *> cqs = {cq(7), cq(7), cq(7)};
        ibv_qp_init_attr attr = {nullptr, cqs[0], cqs[1], nullptr, {4, 4, 1, 1, 0}, IBV_QPT_RC, 0};
        bool hits_qp = expected.count(0) || expected.count(1);
        std::set<size_t> broken;
        unsigned qp_events = 0;

        SCOPED_TRACE(which);
        a = {keep(ibv_create_qp(pd(), &attr), ibv_destroy_qp), cqs[0]};
        a.connect(a.qp->qp_num);
        inject("cq-error=mlx5_0" + which);
        while (readable(context()->async_fd, 0)) {
            ibv_async_event event = next_event();

            if (event.event_type == IBV_EVENT_CQ_ERR)
                broken.insert(std::find(cqs.begin(), cqs.end(), event.element.cq) - cqs.begin());
            qp_events += event.event_type == IBV_EVENT_QP_FATAL;
        }
        EXPECT_EQ(broken, expected);
        EXPECT_EQ(qp_events, hits_qp);
        EXPECT_EQ(a.state(), hits_qp ? IBV_QPS_ERR : IBV_QPS_RTS);
        a.post(probe);
        EXPECT_EQ(a.is_quiet(), expected.count(0)) << "a broken CQ takes not even a flush";
        EXPECT_FALSE(readable(other->async_fd, 0));
        pair();
        EXPECT_EQ(a.run(probe), IBV_WC_SUCCESS) << "later CQs are sound";
        close_all();
    }
}

TEST_F(Faults, EachCommandCanFailWithoutALeak)
{
    context();
    uint64_t before = counter("commands");
    pair();
    uint64_t commands = counter("commands") - before;

    for (uint64_t nth = 1; nth <= commands; nth++) {
        uint64_t failed = counter("commands_failed");

        close_all();
        ASSERT_EQ(counter("live_objects"), 0U);
        context();
        inject("fail-command=" + std::to_string(nth));
        try {
            pair();
        } catch (const std::runtime_error &) {
            EXPECT_EQ(errno, EIO);
        }
        EXPECT_EQ(counter("commands_failed"), failed + 1);
    }
}

TEST_F(Faults, LimitsRefuseOneTooMany)
{
    ibv_alloc_dm_attr memory = {1024, 0, 0};
    const std::pair<const char *, std::function<void()>> limits[] = {
        {"max-qps=2", [&] { end(); }},
        {"max-cqs=2", [&] { cq(1); }},
        {"max-mkeys=2", [&] { buffer(1); }},
        {"memlock=128K", [&] { buffer(64 << 10); }},
        {"dm-size=8K", [&] { keep(ibv_alloc_dm(context(), &memory), ibv_free_dm); }},
    };

    for (const auto &[limit, allocate] : limits) {
        inject(limit);
        allocate();
        allocate();
        EXPECT_ANY_THROW(allocate()) << limit;
        inject("clear");
        allocate();
        close_all();
    }
}

TEST_F(Faults, DeviceMemoryStaysWithinThePagesThatLibmlx5Maps)
{
    for (size_t length : {2048, 4096, 64, 8192}) {
        ibv_alloc_dm_attr attr = {length, 0, 0};
        mlx5dv_dm memory = {};
        mlx5dv_obj object = {};
        object.dm = {keep(ibv_alloc_dm(context(), &attr), ibv_free_dm), &memory};
        ASSERT_EQ(mlx5dv_init_obj(&object, MLX5DV_OBJ_DM), 0);
        EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.buf) % getpagesize(), 0U) << length;
    }
}

TEST_F(Faults, UarsRunOut)
{
    context();
    inject("max-uars=" + std::to_string(counter("live_uars")));
    EXPECT_EQ(mlx5dv_devx_alloc_uar(context(), MLX5DV_UAR_ALLOC_TYPE_BF), nullptr);
    EXPECT_EQ(errno, ENOMEM);
}

TEST_F(Faults, MemoryLimitShowsAsTheProcessLimit)
{
    rlimit limit;

    inject("memlock=16K");
    getrlimit(RLIMIT_MEMLOCK, &limit);
    EXPECT_EQ(limit.rlim_cur, 16384U);
}

TEST_F(Faults, RelaxedWritesPassEachOtherButNeverAStrictOne)
{
    for (bool flag_is_strict : {false, true}) {
        Buffer from = buffer(pattern(64));
        Buffer data = buffer(64, ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);
        Buffer flag = buffer(64, ALL_ACCESS | (flag_is_strict ? 0 : IBV_ACCESS_RELAXED_ORDERING));
        unsigned overtaken = 0;

        pair();
        inject("reorder");
        /* A busy machine may let the observer miss its moment, so it gets many. */
        for (unsigned i = 0; i < (flag_is_strict ? 20 : 1000) && !overtaken; i++) {
            data.data[0] = flag.data[0] = 0;
            mlx5sim_pause();
            a.post({IBV_WR_RDMA_WRITE, {from.sge(0, 1)}, &data, 0, 0});
            a.post({IBV_WR_RDMA_WRITE, {from.sge(0, 1)}, &flag, 0, 0});
            mlx5sim_resume();
            ASSERT_TRUE(eventually([&] { return __atomic_load_n(flag.data, __ATOMIC_ACQUIRE); }));
            overtaken += !__atomic_load_n(data.data, __ATOMIC_ACQUIRE);
            a.run({IBV_WR_RDMA_WRITE, {}, &flag});
            ASSERT_NE(data.data[0], 0) << "a CQE of the same adapter comes after both";
        }
        EXPECT_EQ(overtaken, !flag_is_strict);
    }
}

TEST_F(Faults, WrongOptionsAreRefusedByName)
{
    context();
    for (std::string option : {"loss=2", "nonsense", "devices=2", "port-down=mlx5_3:1", "after=1:x",
                               "cq-error=mlx5_1", "cq-error=mlx5_0:0", "cq-error=mlx5_0:both"}) {
        testing::internal::CaptureStderr();
        EXPECT_FALSE(mlx5sim_inject(option.c_str()));
        std::string message = testing::internal::GetCapturedStderr();
        EXPECT_NE(message.find(option.substr(option.size() - 3)), std::string::npos) << message;
    }
}
