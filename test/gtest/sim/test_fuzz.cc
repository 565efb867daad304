/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded garbage for the parsers of commands and WQEs. MLX5SIM_FUZZ_ROUNDS makes it longer. */
#include "devx_rig.h"

#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

class Fuzz : public DevxRig
{
protected:
    static unsigned rounds(unsigned usual)
    {
        const char *factor = getenv("MLX5SIM_FUZZ_ROUNDS");

        return factor ? usual * strtoul(factor, nullptr, 10) : usual;
    }

    unsigned below(unsigned limit) { return rand_r(&seed) % limit; }

    void spoil(Bytes &bytes, size_t from, size_t to)
    {
        for (unsigned flips = 1 + below(3); flips > 0; flips--)
            bytes[from + below(to - from)] ^= 1 << below(8);
    }

    /* A value that is likely to mean something. No address in it leads outside the arena. */
    uint64_t word(const Buffer &arena)
    {
        const uint64_t small = below(4) ? below(4) : below(70);
        const uint64_t handle = pdn + below(12);
        const uint64_t choices[] = {0,
                                    0,
                                    small,
                                    handle,
                                    small << 32 | handle,
                                    handle << 32 | handle,
                                    handle << 32 | small,
                                    64,
                                    arena.address(64UL * below(64)),
                                    arena.address(),
                                    UINT64_MAX,
                                    1ULL << 63};

        return choices[below(std::size(choices))];
    }

    void expect_still_working()
    {
        close_all();
        pair();
        EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {}}), IBV_WC_SUCCESS);
    }

    unsigned seed = 1;
};

TEST_F(Fuzz, EachWqeCompletesOnceAndStaysWithinItsKeys)
{
    Buffer guarded = buffer(3UL * 4096);
    Buffer inner = {guarded.data + 4096, 4096,
                    keep(ibv_reg_mr(pd(), guarded.data + 4096, 4096, ALL_ACCESS), ibv_dereg_mr)};
    const Bytes remote = remote_segment(inner.address(3968), inner.mr->rkey);
    const Bytes pointer = pointer_segment(inner.sge(8, 8));
    const std::pair<uint8_t, std::vector<Bytes>> shapes[] = {
        {MLX5_OPCODE_SEND, {inline_segment(pattern(20)), pointer}},
        {MLX5_OPCODE_RDMA_WRITE_IMM, {remote, inline_segment(pattern(100))}},
        {MLX5_OPCODE_RDMA_READ, {remote, pointer, pointer}},
        {MLX5_OPCODE_ATOMIC_MASKED_CS, {remote, pattern(32), pointer}},
    };
    std::vector<unsigned> outcomes(IBV_WC_GENERAL_ERR + 1);

    /* Only the inner key is left for a spoiled WQE to hit upon. */
    ibv_rereg_mr(guarded.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0);
    inner.fill(pattern(4096));
    pair();
    for (unsigned round = 0; round < rounds(1500); round++) {
        const auto &[opcode, segments] = shapes[below(std::size(shapes))];
        RawQueue queue = RawQueue::of(a);
        Bytes wqe = queue.compose(opcode, segments, 9);
        ibv_wc wc;

        spoil(wqe, 0, 64);
        wqe[11] |= MLX5_WQE_CTRL_CQ_UPDATE;
        wqe.resize(((wqe[7] & 0x3f) + 3) / 4 * 64UL + (wqe[7] & 0x3f ? 0 : 64));
        b.receive({inner.sge(4000, 96)});
        queue.post(wqe);
        settle();
        ASSERT_EQ(ibv_poll_cq(a.cq, 1, &wc), 1) << round;
        outcomes.at(wc.status)++;
        ASSERT_EQ(ibv_poll_cq(a.cq, 1, &wc), 0) << round;
        a.move_to(IBV_QPS_RESET);
        b.move_to(IBV_QPS_RESET);
        a.connect(b.qp->qp_num);
        b.connect(a.qp->qp_num);
    }
    EXPECT_EQ(guarded.bytes(0, 4096), Bytes(4096));
    EXPECT_EQ(guarded.bytes(8192, 4096), Bytes(4096));
    for (int status : {IBV_WC_SUCCESS, IBV_WC_LOC_QP_OP_ERR, IBV_WC_LOC_PROT_ERR,
                       IBV_WC_LOC_LEN_ERR, IBV_WC_REM_ACCESS_ERR, IBV_WC_REM_INV_REQ_ERR})
        EXPECT_GT(outcomes[status], 0U) << status;
}

TEST_F(Fuzz, FirmwareCommands)
{
    unsigned accepted = 0, refused = 0;

    prepare();
    uint32_t cqn = create(cq_command()).number;
    uint32_t rmpn = create(cyclic_queue_command()).number;
    const Bytes commands[] = {cq_command(true), cyclic_queue_command(), qp_command(cqn, rmpn),
                              key_command(0, {buffer(8), buffer(8)})};

    for (unsigned round = 0; round < rounds(4000); round++) {
        Bytes command = commands[round % 4];

        spoil(command, 0, command.size());
        if (!below(50))
            command.resize(16 + below(command.size() - 16));
        Object object = try_create(command);
        (object.handle ? accepted : refused)++;
        if (!object.handle)
            continue;
        /* Whatever QP was accepted must be safe to use. */
        *dbrec(QP_DBREC + 4) = 0;
        if (round % 4 == 2 && connect(object, object.number)) {
            RawQueue queue = send_queue(object);

            queue.post(queue.compose(MLX5_OPCODE_SEND, {}));
            modify(object, 0x507);
        }
        ASSERT_EQ(mlx5dv_devx_obj_destroy(object.handle), 0);
    }
    EXPECT_GT(accepted, 100U);
    EXPECT_GT(refused, 100U);
    expect_still_working();
}

TEST_F(Fuzz, KernelCommands)
{
    Buffer arena = buffer(1 << 20);
    unsigned accepted = 0;

    /* A sanitizer maps terabytes, which garbage could otherwise have made resident. */
    inject("memlock=64M");
    for (unsigned session = 0; session < rounds(10); session++) {
        /* A context of its own, since the garbage may destroy anything in it. */
        int fd = open_device(0)->cmd_fd;
        uint64_t command[64] = {};
        ib_uverbs_cmd_hdr header = {IB_USER_VERBS_CMD_ALLOC_PD, 4, 2};

        memcpy(command, &header, sizeof(header));
        command[1] = arena.address();
        ASSERT_EQ(write(fd, command, 16), 16);
        memcpy(&pdn, arena.data, sizeof(pdn));
        for (unsigned round = 0; round < 3000; round++) {
            size_t words = 2 + below(30);

            for (uint64_t &each : command)
                each = word(arena);
            /* Completion channels are descriptors, which nobody here would close. */
            header = {below(42), uint16_t(2 * words), uint16_t(below(80))};
            if (header.command == IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL)
                continue;
            if (!below(4)) {
                header = {header.command | IB_USER_VERBS_CMD_FLAG_EXTENDED, uint16_t(words / 2),
                          40};
                command[2] = uint16_t(words - 3 - words / 2);
            }
            memcpy(command, &header, sizeof(header));
            command[1] = below(8) ? arena.address(1 << 19) : command[1];
            accepted += write(fd, command, 8 * words) > 0;

            auto *method = reinterpret_cast<ib_uverbs_ioctl_hdr *>(command);
            const uint16_t objects[] = {0, 7, 14, 0x1000, 0x1001, 0x1002, 0x1008};
            uint16_t object = objects[below(std::size(objects))];
            uint16_t count = below(9);
            *method = {uint16_t(sizeof(*method) + count * sizeof(ib_uverbs_attr)),
                       object,
                       uint16_t((object & 0x1000) | below(4)),
                       count,
                       0,
                       0,
                       0};
            for (uint16_t i = 0; i < count; i++)
                method->attrs[i] = {uint16_t(below(8) ? (object & 0x1000) | i : 0x1000 | below(3)),
                                    uint16_t(below(2) ? 8 : below(300)),
                                    0,
                                    {},
                                    {word(arena)}};
            accepted += ioctl(fd, RDMA_VERBS_IOCTL, method) == 0;
        }
    }
    EXPECT_GT(accepted, 100U);
    inject("clear");
    expect_still_working();
}
