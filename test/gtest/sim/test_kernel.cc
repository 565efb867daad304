/* SPDX-License-Identifier: BSD-3-Clause */
/* Rules of the Linux driver that a program meets on a real host, so must meet here. */
#include "devx_rig.h"

#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

class Kernel : public DevxRig
{
protected:
    static constexpr int TO_INIT =
        IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
    static constexpr int TO_RTR = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;

    static int change(const End &end, ibv_qp_state state, int mask, ibv_qp_attr attr = {})
    {
        attr.qp_state = state;
        return ibv_modify_qp(end.qp, &attr, mask);
    }

    static ibv_qp_attr query(const End &end)
    {
        ibv_qp_init_attr init;
        ibv_qp_attr attr;

        require(ibv_query_qp(end.qp, &attr, IBV_QP_STATE, &init) == 0, "ibv_query_qp");
        return attr;
    }

    int general_command(uint16_t opcode)
    {
        Bytes command = firmware_command(opcode, {}, 16);

        return mlx5dv_devx_general_cmd(context(), command.data(), 16, reply.data(), reply.size());
    }

    int creation_error(const Bytes &command) { return try_create(command).handle ? 0 : errno; }

    mlx5dv_devx_event_channel *event_channel(int flags)
    {
        auto *channel = made(mlx5dv_devx_create_event_channel(
            context(), mlx5dv_devx_create_event_channel_flags(flags)));

        undo.emplace_back([=] { mlx5dv_devx_destroy_event_channel(channel); });
        return channel;
    }

    static int subscribe(mlx5dv_devx_event_channel *channel, mlx5dv_devx_obj *object,
                         uint16_t event)
    {
        return mlx5dv_devx_subscribe_devx_event(channel, object, sizeof(event), &event, 7);
    }
};

TEST_F(Kernel, ContextWithoutDevxMayOnlyAskForCapabilities)
{
    uint64_t response[32] = {};
    struct {
        ib_uverbs_cmd_hdr header;
        uint64_t response;
        mlx5_ib_alloc_ucontext_req_v2 driver;
    } request = {{IB_USER_VERBS_CMD_GET_CONTEXT, sizeof(request) / 4, sizeof(response) / 4},
                 uintptr_t(response),
                 {}};
    int plain = open("/dev/infiniband/uverbs0", O_RDWR);

    /* libmlx5 always asks for DEVX, so it is lent a context that was opened by hand. */
    request.driver.max_cqe_version = 1;
    request.driver.lib_caps = MLX5_LIB_CAP_DYN_UAR;
    ASSERT_GT(write(plain, &request, sizeof(request)), 0);
    std::swap(context()->cmd_fd, plain);
    EXPECT_EQ(general_command(0x100), 0) << "QUERY_HCA_CAP";
    EXPECT_EQ(read_field(reply, 0x80 + 0xe8, 1), 1U) << "relaxed_ordering_write";
    EXPECT_EQ(general_command(0x842), EINVAL) << "QUERY_LAG";
    std::swap(context()->cmd_fd, plain);
    EXPECT_EQ(general_command(0x842), 0);
    close(int(uint32_t(response[0]))); /* its channel for asynchronous events */
    close(plain);
}

TEST_F(Kernel, AdapterWithoutDevxLacksItsMethods)
{
    mlx5dv_context_attr devx = {};
    uint32_t number;

    devx.flags = MLX5DV_CONTEXT_FLAGS_DEVX;
    inject("profile=vf");
    EXPECT_EQ(general_command(0x100), EPROTONOSUPPORT);
    EXPECT_EQ(mlx5dv_devx_query_eqn(context(), 0, &number), EPROTONOSUPPORT);
    EXPECT_EQ(mlx5dv_open_device(context()->device, &devx), nullptr);
    EXPECT_EQ(errno, EINVAL);
}

TEST_F(Kernel, ForbiddenCommandsDifferFromThoseNotModelled)
{
    EXPECT_EQ(general_command(0x109), EINVAL) << "SET_HCA_CAP";
    EXPECT_EQ(general_command(0x800), EINVAL) << "ALLOC_PD by the wrong method";
    EXPECT_EQ(general_command(0x101), EOPNOTSUPP) << "QUERY_ADAPTER";
    EXPECT_EQ(creation_error(firmware_command(0x802, {})), EINVAL) << "ALLOC_UAR";
    EXPECT_EQ(creation_error(firmware_command(0x800, {{0x20, 16, 1}})), EINVAL) << "tunnelled";
    EXPECT_EQ(creation_error(firmware_command(0x705, {})), EOPNOTSUPP) << "CREATE_XRC_SRQ";
}

TEST_F(Kernel, UmemTakesFewRightsAndNeedsAPageSize)
{
    auto error = [&, memory = buffer(4096)](uint32_t access, uint64_t page_sizes) {
        mlx5dv_devx_umem_in request = {};

        request.addr = memory.data;
        request.size = memory.size;
        request.access = access;
        request.pgsz_bitmap = page_sizes;
        mlx5dv_devx_umem *registered = mlx5dv_devx_umem_reg_ex(context(), &request);
        return registered ? mlx5dv_devx_umem_dereg(registered) : errno;
    };

    EXPECT_EQ(error(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, 4096), 0);
    EXPECT_EQ(error(IBV_ACCESS_REMOTE_WRITE, 4096), EINVAL);
    EXPECT_EQ(error(ALL_ACCESS, 4096), EINVAL);
    EXPECT_EQ(error(IBV_ACCESS_LOCAL_WRITE, 2048 | 2 << 20), EINVAL);
}

TEST_F(Kernel, EventsOfObjectsAndOfTheDeviceAreSubscribedApart)
{
    mlx5dv_devx_event_channel *channel = event_channel(0);

    prepare();
    Object queue = create(cq_command());
    EXPECT_EQ(subscribe(channel, queue.handle, 0x04), 0) << "CQ error";
    EXPECT_EQ(subscribe(channel, nullptr, 0x04), EINVAL);
    EXPECT_EQ(subscribe(channel, nullptr, 0x09), 0) << "port change";
    EXPECT_EQ(subscribe(channel, queue.handle, 0x09), EINVAL);
    EXPECT_EQ(subscribe(channel, nullptr, 0x08), EINVAL) << "internal error";
}

TEST_F(Kernel, EventsWithoutDataMergeWhileOneIsUnread)
{
    mlx5dv_devx_event_channel *channel =
        event_channel(MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA);
    uint64_t cookie = 0;

    ASSERT_EQ(subscribe(channel, nullptr, 0x09), 0);
    for (int round = 0; round < 2; round++) {
        inject("port-down=mlx5_0:1");
        inject("port-up=mlx5_0:1");
        ASSERT_TRUE(readable(channel->fd, 0));
        EXPECT_EQ(read(channel->fd, &cookie, sizeof(cookie)), 8);
        EXPECT_FALSE(readable(channel->fd, 0));
    }
    EXPECT_EQ(cookie, 7U);
}

TEST_F(Kernel, CqErrorNamesTheOverrun)
{
    mlx5dv_devx_event_channel *channel = event_channel(0);

    prepare();
    Object completions = create(cq_command());
    Object qp = create(qp_command(completions.number, create(cyclic_queue_command()).number));
    RawQueue queue = send_queue(qp);
    Bytes event(72);

    ASSERT_TRUE(connect(qp, qp.number));
    ASSERT_EQ(subscribe(channel, completions.handle, 0x04), 0);
    for (int i = 0; i < 65; i++) {
        queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
        settle();
    }
    ASSERT_TRUE(readable(channel->fd, DEADLINE_MS));
    ASSERT_EQ(read(channel->fd, event.data(), event.size()), 72);
    EXPECT_EQ(read_field(event, 8 * (8 + 32), 32), completions.number);
    EXPECT_EQ(event[8 + 43], 1);
}

TEST_F(Kernel, InjectedCqErrorReachesDevxSubscribers)
{
    mlx5dv_devx_event_channel *channel = event_channel(0);

    prepare();
    Object completions = create(cq_command());
    Object qp = create(qp_command(completions.number, create(cyclic_queue_command()).number));
    RawQueue queue = send_queue(qp);
    Bytes event(72);
    uint64_t state = 0;

    ASSERT_TRUE(connect(qp, qp.number));
    ASSERT_EQ(subscribe(channel, completions.handle, 0x04), 0);
    inject("after=1:cq-error=mlx5_0");
    EXPECT_FALSE(readable(channel->fd, 0));
    queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
    ASSERT_TRUE(readable(channel->fd, DEADLINE_MS));
    ASSERT_EQ(read(channel->fd, event.data(), event.size()), 72);
    EXPECT_EQ(read_field(event, 8 * (8 + 32), 32), completions.number);
    EXPECT_TRUE(mlx5sim_qp_attribute(qp.number, "state", &state));
    EXPECT_EQ(state, IBV_QPS_ERR);
}

TEST_F(Kernel, NewPartitionTableIsAnnounced)
{
    context();
    inject("pkeys=0xffff,0x8001");
    ibv_async_event event = next_event();
    EXPECT_EQ(event.event_type, IBV_EVENT_PKEY_CHANGE);
    EXPECT_EQ(event.element.port_num, 1);
}

TEST_F(Kernel, BrokenDeviceIsSilentAndCannotBeOpened)
{
    context();
    inject("fatal=mlx5_0");
    EXPECT_EQ(next_event().event_type, IBV_EVENT_DEVICE_FATAL);
    inject("port-down=mlx5_0:1");
    EXPECT_FALSE(readable(context()->async_fd, 0));
    EXPECT_EQ(ibv_open_device(context()->device), nullptr);
    EXPECT_EQ(errno, EAGAIN);
}

TEST_F(Kernel, PageOfDoorbellRecordsIsPinnedOnce)
{
    const uint64_t page = getpagesize();

    cq(1);
    EXPECT_EQ(counter("pinned_bytes"), 2 * page);
    cq(1);
    EXPECT_EQ(counter("pinned_bytes"), 3 * page);
}

TEST_F(Kernel, NoLockedMemoryAtAllIsNotPermitted)
{
    char byte = 0;

    pd();
    inject("memlock=0");
    EXPECT_EQ(ibv_reg_mr(pd(), &byte, 1, 0), nullptr);
    EXPECT_EQ(errno, EPERM);
    inject("memlock=1");
    EXPECT_EQ(ibv_reg_mr(pd(), &byte, 1, 0), nullptr);
    EXPECT_EQ(errno, ENOMEM);
}

TEST_F(Kernel, DeviceMemoryHasNoRelaxedKeys)
{
    ibv_alloc_dm_attr attr = {64, 0, 0};
    ibv_dm *memory = keep(ibv_alloc_dm(context(), &attr), ibv_free_dm);

    EXPECT_EQ(ibv_reg_dm_mr(pd(), memory, 0, 64, IBV_ACCESS_ZERO_BASED | IBV_ACCESS_MW_BIND),
              nullptr);
    EXPECT_EQ(
        ibv_reg_dm_mr(pd(), memory, 0, 64, IBV_ACCESS_ZERO_BASED | IBV_ACCESS_RELAXED_ORDERING),
        nullptr);
    keep(ibv_reg_dm_mr(pd(), memory, 0, 64, IBV_ACCESS_ZERO_BASED | ALL_ACCESS), ibv_dereg_mr);
}

TEST_F(Kernel, UnknownHandleDiffersFromOneOfAnotherType)
{
    ibv_pd *domain = pd();
    uint32_t handle = domain->handle;

    domain->handle = 0xbad;
    EXPECT_EQ(ibv_dealloc_pd(domain), ENOENT);
    domain->handle = cq(1)->handle;
    EXPECT_EQ(ibv_dealloc_pd(domain), EINVAL);
    domain->handle = handle;
}

TEST_F(Kernel, QpInResetCannotFailByVerbs)
{
    EXPECT_EQ(change(end(), IBV_QPS_ERR, IBV_QP_STATE), EINVAL);
}

TEST_F(Kernel, AddressMustHaveTheQpsPortAndARate)
{
    ibv_qp_attr attr = {};

    inject("ports=2");
    a = end();
    attr.port_num = 1;
    attr.path_mtu = IBV_MTU_1024;
    attr.ah_attr = Route().address();
    ASSERT_EQ(change(a, IBV_QPS_INIT, TO_INIT, attr), 0);
    attr.ah_attr.port_num = 2;
    EXPECT_EQ(change(a, IBV_QPS_RTR, TO_RTR, attr), EINVAL);
    attr.ah_attr.port_num = 1;
    attr.ah_attr.static_rate = 1;
    EXPECT_EQ(change(a, IBV_QPS_RTR, TO_RTR, attr), EINVAL);
    attr.ah_attr.static_rate = IBV_RATE_100_GBPS;
    EXPECT_EQ(change(a, IBV_QPS_RTR, TO_RTR, attr), 0);
}

TEST_F(Kernel, TimersAndCountsLoseTheirHighBits)
{
    Route route;

    route.timeout = 32 + 9;
    route.retries = 8 + 2;
    route.rnr_retries = 8;
    pair(route);
    EXPECT_EQ(query(a).timeout, 9);
    EXPECT_EQ(query(a).retry_cnt, 2);
    EXPECT_EQ(query(a).rnr_retry, 0);
}

TEST_F(Kernel, RightToReadNeedsADepthWheneverItIsGiven)
{
    ibv_qp_attr attr = {};
    Route route;

    route.reads = 0;
    pair(route);
    attr.qp_access_flags = ALL_ACCESS;
    ASSERT_EQ(change(a, IBV_QPS_RTS, IBV_QP_ACCESS_FLAGS, attr), 0);
    EXPECT_EQ(query(a).qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
}

TEST_F(Kernel, ControlledQkeyIsRefused)
{
    ibv_qp_attr attr = {};

    a = end({IBV_QPT_UD});
    a.connect(0);
    attr.qkey = 0x80000001;
    EXPECT_EQ(change(a, IBV_QPS_RTS, IBV_QP_QKEY, attr), EPERM);
}

TEST_F(Kernel, StateThatTheAdapterLeftMustBeNamedOrQueried)
{
    ibv_qp_attr attr = {};

    inject("mtu=1024");
    a = end({IBV_QPT_UD});
    a.connect(0);
    RawQueue queue = RawQueue::of(a);
    auto break_send_queue = [&] {
        queue.post(queue.compose(MLX5_OPCODE_RDMA_WRITE, {}));
        settle();
    };

    break_send_queue();
    EXPECT_EQ(change(a, IBV_QPS_RTS, IBV_QP_STATE), EINVAL);
    attr.cur_qp_state = IBV_QPS_SQE;
    EXPECT_EQ(change(a, IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_CUR_STATE, attr), 0);
    break_send_queue();
    EXPECT_EQ(query(a).qp_state, IBV_QPS_SQE);
    EXPECT_EQ(query(a).path_mtu, IBV_MTU_4096) << "whatever the port's";
    EXPECT_EQ(change(a, IBV_QPS_RTS, IBV_QP_STATE), 0);
}

TEST_F(Kernel, RoceV2ConnectionGetsASourcePort)
{
    uint64_t first = 0, second = 0;
    Route route;

    inject("link=roce");
    route.gid_index = 3;
    ibv_query_gid(context(), 1, 3, &route.gid);
    pair(route);
    mlx5sim_qp_attribute(a.qp->qp_num, "udp_sport", &first);
    mlx5sim_qp_attribute(b.qp->qp_num, "udp_sport", &second);
    EXPECT_GE(first, 0xc000U);
    EXPECT_EQ(first, second);
}

TEST_F(Kernel, QueryTellsThatAllIsSignalled)
{
    ibv_qp_init_attr wanted = {}, init = {};
    ibv_qp_attr attr;

    wanted.send_cq = wanted.recv_cq = cq(1);
    wanted.cap = {1, 1, 1, 1, 0};
    wanted.qp_type = IBV_QPT_RC;
    wanted.sq_sig_all = 1;
    ASSERT_EQ(ibv_query_qp(keep(ibv_create_qp(pd(), &wanted), ibv_destroy_qp), &attr, 0, &init), 0);
    EXPECT_EQ(init.sq_sig_all, 1);
}
