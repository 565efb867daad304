/* SPDX-License-Identifier: BSD-3-Clause */
/* Objects made with firmware commands, and adapters that lack them. */
#include "devx_rig.h"

class Devx : public DevxRig
{
protected:
    /* Connects a DEVX QP to `a`. */
    Object connected_qp(bool compressed = false)
    {
        prepare();
        uint32_t cqn = create(cq_command(compressed)).number;
        Object qp = create(qp_command(cqn, create(cyclic_queue_command()).number));

        a = end();
        a.connect(qp.number);
        require(connect(qp, a.qp->qp_num), "connecting the DEVX QP");
        return qp;
    }

    const mlx5_cqe64 &cqe(size_t index) const
    {
        return reinterpret_cast<const mlx5_cqe64 *>(area.data + CQ_RING)[index];
    }
};

TEST_F(Devx, CyclicQueueIgnoresItsLinks)
{
    Object qp = connected_qp();

    for (unsigned i = 0; i < 10; i++) {
        Buffer to = buffer(50);

        area.fill(pointer_segment(to.sge()), RECEIVE_RING + i % 4 * 32UL + 16);
        *dbrec(RECEIVE_DBREC) = htobe32(i + 1);
        ASSERT_EQ(a.run({IBV_WR_SEND, {buffer(pattern(50, i)).sge()}}), IBV_WC_SUCCESS);
        EXPECT_EQ(to.bytes(), pattern(50, i));
        EXPECT_EQ(cqe(i).op_own, MLX5_CQE_RESP_SEND << 4);
        EXPECT_EQ(be16toh(cqe(i).wqe_counter), i);
        EXPECT_EQ(be32toh(cqe(i).srqn_uidx), 0xabcU);
        EXPECT_EQ(be32toh(cqe(i).sop_drop_qpn), qp.number);
    }
}

TEST_F(Devx, BurstOfCompletionsIsCompressed)
{
    RawQueue queue = send_queue(connected_qp(true));

    mlx5sim_pause();
    for (int i = 0; i < 10; i++)
        queue.post(queue.compose(MLX5_OPCODE_NOP, {}));
    mlx5sim_resume();
    settle();
    EXPECT_EQ(cqe(0).op_own, MLX5_CQE_REQ << 4) << "a title";
    EXPECT_EQ(cqe(1).op_own, 0x6c) << "seven mini CQEs";
    EXPECT_EQ(cqe(8).op_own, 0x1c) << "two more";
    EXPECT_EQ(cqe(8).signature, 0);
    EXPECT_EQ(area.bytes(8UL * 64, 16), big_endian({8ULL << 48, 9ULL << 48}, 8));
    EXPECT_EQ(cqe(10).signature, 0xff);
}

TEST_F(Devx, QueryShowsWhatWasProgrammed)
{
    Object qp = connected_qp();
    Bytes query = firmware_command(0x50b, {{0x48, 24, qp.number}}, 16);
    uint64_t value = 0;

    ASSERT_EQ(mlx5dv_devx_obj_query(qp.handle, query.data(), 16, reply.data(), reply.size()), 0);
    EXPECT_EQ(read_field(reply, QPC, 4), IBV_QPS_RTS);
    EXPECT_EQ(read_field(reply, QPC + 0xa8, 24), a.qp->qp_num);
    EXPECT_EQ(read_field(reply, QPC + 0x380, 4), 5U);
    EXPECT_EQ(read_field(reply, QPC + 0x60, 8), 6U);
    EXPECT_TRUE(mlx5sim_qp_attribute(qp.number, "exp_backoff", &value));
    EXPECT_EQ(value, 3U);
    EXPECT_FALSE(mlx5sim_qp_attribute(qp.number, "colour", &value));
}

TEST_F(Devx, VerbsQpJoinsItsPortsCounterSetInInit)
{
    auto counter_set = [this](const End &end) {
        Bytes query = firmware_command(0x50b, {{0x48, 24, end.qp->qp_num}}, 16);

        require(mlx5dv_devx_qp_query(end.qp, query.data(), 16, reply.data(), reply.size()) == 0,
                "QUERY_QP");
        return read_field(reply, QPC + 0x60, 8);
    };

    inject("ports=2");
    for (uint8_t port : {1, 2}) {
        ibv_qp_attr attr = {};

        a = end();
        EXPECT_EQ(counter_set(a), 0U);
        attr.qp_state = IBV_QPS_INIT;
        attr.port_num = port;
        ASSERT_EQ(
            ibv_modify_qp(a.qp, &attr,
                          IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS),
            0);
        EXPECT_EQ(counter_set(a), 0x10U + port);
    }
}

TEST_F(Devx, LastWqeComesByEventChannel)
{
    Object qp = connected_qp();
    mlx5dv_devx_event_channel *channel = made(
        mlx5dv_devx_create_event_channel(context(), mlx5dv_devx_create_event_channel_flags(0)));
    uint16_t last_wqe = 0x13;
    uint64_t event[9];

    ASSERT_EQ(mlx5dv_devx_subscribe_devx_event(channel, qp.handle, 2, &last_wqe, 77), 0);
    ASSERT_EQ(modify(qp, 0x507), 0);
    ASSERT_TRUE(readable(channel->fd, DEADLINE_MS));
    EXPECT_EQ(read(channel->fd, event, sizeof(event)), ssize_t(sizeof(event)));
    EXPECT_EQ(event[0], 77U);
    EXPECT_EQ(be32toh(uint32_t(event[8])), qp.number);
    EXPECT_FALSE(readable(context()->async_fd, 0));
    mlx5dv_devx_destroy_event_channel(channel);
}

TEST_F(Devx, IndirectKeyJoinsAndShiftsBuffers)
{
    prepare();
    Buffer first = buffer(10), second = buffer(30), from = buffer(pattern(20));
    uint32_t key = create(key_command(1000, {first, second})).number << 8;

    pair();
    RawQueue queue = RawQueue::of(a);
    for (uint64_t address : {1005, 1021})
        queue.post(queue.compose(MLX5_OPCODE_RDMA_WRITE,
                                 {remote_segment(address, key), pointer_segment(from.sge())}));
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(a.next().status, IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(first.bytes(5, 5), from.bytes(0, 5));
    EXPECT_EQ(second.bytes(0, 15), from.bytes(5, 15));
}

TEST_F(Devx, FirmwareNamesWhatIsWrong)
{
    Object qp = connected_qp();

    EXPECT_EQ(modify(qp, 0x503), EREMOTEIO);
    EXPECT_EQ(reply[0], 0x10) << "bad QP state";
    EXPECT_EQ(try_create(qp_command(0xbad, 0xbad)).handle, nullptr);
    EXPECT_EQ(reply[0], 0x05) << "bad resource";
}

TEST_F(Devx, ProfilesLackWhatTheySay)
{
    const struct {
        const char *profile;
        bool devx, blueflame, device_memory, tags;
    } profiles[] = {{"profile=cx5", true, true, true, true},
                    {"profile=cx4", true, true, false, false},
                    {"profile=vf", false, true, false, false},
                    {"profile=no-blueflame", true, false, true, true}};

    for (const auto &expected : profiles) {
        Bytes query = firmware_command(0x100, {}, 16);
        ibv_device_attr_ex device;
        mlx5dv_obj object = {};
        mlx5dv_qp qp = {};

        SCOPED_TRACE(expected.profile);
        inject(expected.profile);
        pair();
        EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {}}), IBV_WC_SUCCESS);
        object.qp = {a.qp, &qp};
        mlx5dv_init_obj(&object, MLX5DV_OBJ_QP);
        ibv_query_device_ex(context(), nullptr, &device);
        EXPECT_EQ(mlx5dv_devx_general_cmd(context(), query.data(), 16, reply.data(), 16) == 0,
                  expected.devx);
        EXPECT_EQ(qp.bf.size > 0, expected.blueflame);
        EXPECT_EQ(device.max_dm_size > 0, expected.device_memory);
        EXPECT_EQ(device.tm_caps.max_num_tags > 0, expected.tags);
        close_all();
    }
}
