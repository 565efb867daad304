/* SPDX-License-Identifier: BSD-3-Clause */
/* Queues and keys made with firmware commands. */
#ifndef TEST_SIM_DEVX_RIG_H
#define TEST_SIM_DEVX_RIG_H

#include "rig.h"

struct Field {
    unsigned offset; /* in bits */
    unsigned width;
    uint64_t value;
};

inline Bytes firmware_command(uint16_t opcode, std::vector<Field> fields, size_t size = 0x110)
{
    Bytes command(size);

    fields.push_back({0, 16, opcode});
    for (const Field &field : fields)
        for (unsigned i = 0, bit = field.offset + field.width - 1; i < field.width; i++, bit--)
            command[bit / 8] |= (field.value >> i & 1) << (7 - bit % 8);
    return command;
}

inline uint64_t read_field(const Bytes &reply, unsigned offset, unsigned width)
{
    uint64_t value = 0;

    for (unsigned bit = offset; bit < offset + width; bit++)
        value = value << 1 | (reply[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

/* One registered area holds a CQ, a cyclic receive queue, a send ring, and their records. */
class DevxRig : public Rig
{
protected:
    struct Object {
        mlx5dv_devx_obj *handle;
        uint32_t number;
    };

    static constexpr size_t CQ_RING = 0, RECEIVE_RING = 4096, SEND_RING = 8192;
    static constexpr size_t CQ_DBREC = 12288, RECEIVE_DBREC = 12352, QP_DBREC = 12416;
    static constexpr unsigned QPC = 0xc0, PATH = 0x180, WQ = 0x280;

    void prepare()
    {
        mlx5dv_obj object = {};
        mlx5dv_pd domain = {};

        object.pd = {pd(), &domain};
        mlx5dv_init_obj(&object, MLX5DV_OBJ_PD);
        pdn = domain.pdn;
        area = buffer(16384);
        umem = keep(mlx5dv_devx_umem_reg(context(), area.data, area.size, IBV_ACCESS_LOCAL_WRITE),
                    mlx5dv_devx_umem_dereg)
                   ->umem_id;
        uar = made(mlx5dv_devx_alloc_uar(context(), MLX5DV_UAR_ALLOC_TYPE_BF));
        undo.emplace_back([this] { mlx5dv_devx_free_uar(uar); });
        mlx5dv_devx_query_eqn(context(), 0, &eqn);
        memset(area.data + CQ_RING, 0xff, 4096);
    }

    /* The reply stays in `reply`; a failure gives no handle. */
    Object try_create(const Bytes &command)
    {
        mlx5dv_devx_obj *handle = mlx5dv_devx_obj_create(context(), command.data(), command.size(),
                                                         reply.data(), reply.size());

        return {handle, uint32_t(read_field(reply, 0x48, 24))};
    }

    Object create(const Bytes &command)
    {
        Object object = try_create(command);

        keep(object.handle, mlx5dv_devx_obj_destroy);
        return object;
    }

    int modify(const Object &object, uint16_t opcode, std::vector<Field> fields = {})
    {
        fields.push_back({0x48, 24, object.number});
        Bytes command = firmware_command(opcode, fields);
        return mlx5dv_devx_obj_modify(object.handle, command.data(), command.size(), reply.data(),
                                      reply.size());
    }

    Bytes cq_command(bool compressed = false) const
    {
        return firmware_command(0x400, {{0x91, 1, compressed},
                                        {0x99, 7, compressed},
                                        {0xa0, 32, umem},
                                        {0xe3, 5, 6},
                                        {0xe8, 24, uar->page_id},
                                        {0x138, 8, eqn},
                                        {0x240, 64, CQ_DBREC},
                                        {0x2c0, 32, umem}});
    }

    /* Four entries of 32 bytes. */
    Bytes cyclic_queue_command() const
    {
        return firmware_command(0x90c, {{0x108, 4, 1},
                                        {WQ, 4, 1},
                                        {WQ + 0x48, 24, pdn},
                                        {WQ + 0x80, 64, RECEIVE_DBREC},
                                        {WQ + 0x10c, 4, 5},
                                        {WQ + 0x11b, 5, 2},
                                        {WQ + 0x140, 32, umem},
                                        {WQ + 0x160, 32, umem},
                                        {WQ + 0x180, 64, RECEIVE_RING}});
    }

    Bytes qp_command(uint32_t cqn, uint32_t rmpn) const
    {
        return firmware_command(0x500, {{QPC + 0x28, 24, pdn},
                                        {QPC + 0x51, 4, 6},
                                        {QPC + 0x68, 24, uar->page_id},
                                        {QPC + 0x88, 24, 0xabc},
                                        {QPC + 0x3e8, 24, cqn},
                                        {QPC + 0x4e8, 24, cqn},
                                        {QPC + 0x500, 64, QP_DBREC},
                                        {QPC + 0x565, 3, 1},
                                        {QPC + 0x568, 24, rmpn},
                                        {QPC + 0x720, 32, umem},
                                        {0x800, 64, SEND_RING},
                                        {0x840, 32, umem}});
    }

    /* An indirect key over whole buffers, one after another from `start`. */
    Bytes key_command(uint64_t start, const std::vector<Buffer> &pieces) const
    {
        uint64_t length = 0;
        Bytes list;

        for (const Buffer &piece : pieces) {
            Bytes segment = pointer_segment(piece.sge());

            list.insert(list.end(), segment.begin(), segment.end());
            length += piece.size;
        }
        Bytes command = firmware_command(0x200, {{0x92, 4, 0xf},
                                                 {0x96, 2, 2},
                                                 {0xe8, 24, pdn},
                                                 {0x100, 64, start},
                                                 {0x140, 64, length},
                                                 {0x300, 32, pieces.size()}});
        command.insert(command.end(), list.begin(), list.end());
        return command;
    }

    bool connect(const Object &qp, uint32_t peer)
    {
        const uint32_t psn = Route().send_psn;

        return modify(qp, 0x502, {{PATH + 0x128, 8, 1}, {QPC + 0x60, 8, 6}}) == 0 &&
               modify(qp, 0x503,
                      {{QPC + 0x40, 3, IBV_MTU_1024},
                       {QPC + 0x43, 5, 30},
                       {QPC + 0xa8, 24, peer},
                       {PATH + 0x30, 16, 1},
                       {QPC + 0x4a8, 24, psn}}) == 0 &&
               modify(qp, 0x504,
                      {{QPC + 0x380, 4, 5},
                       {QPC + 0x38d, 3, 7},
                       {QPC + 0x3c8, 24, psn},
                       {PATH + 0x40, 5, 8},
                       {PATH + 0x50, 4, 3}}) == 0;
    }

    __be32 *dbrec(size_t offset) const { return reinterpret_cast<__be32 *>(area.data + offset); }

    RawQueue send_queue(const Object &qp) const
    {
        return {qp.number, area.data + SEND_RING, 64, dbrec(QP_DBREC) + MLX5_SND_DBR,
                uar->reg_addr};
    }

    Buffer area = {};
    mlx5dv_devx_uar *uar = nullptr;
    uint32_t pdn = 0, umem = 0, eqn = 0;
    Bytes reply = Bytes(0x110);
};

#endif
