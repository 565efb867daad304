/* SPDX-License-Identifier: BSD-3-Clause */
/* Connects QPs of verbs with firmware commands, which reach what verbs cannot ask for. */
#ifndef TEST_SIM_MODERN_RIG_H
#define TEST_SIM_MODERN_RIG_H

#include "devx_rig.h"

#include <cerrno>

class ModernRig : public DevxRig
{
protected:
    using Fields = std::vector<Field>;

    static constexpr uint64_t DC_KEY = 0x1234;
    static constexpr uint16_t RST2INIT = 0x502, INIT2RTR = 0x503, RTR2RTS = 0x504;

    static uint64_t attribute(uint32_t qp_number, const char *name)
    {
        uint64_t value = 0;

        require(mlx5sim_qp_attribute(qp_number, name, &value), name);
        return value;
    }

    static Fields joined(Fields fields, const Fields &more)
    {
        fields.insert(fields.end(), more.begin(), more.end());
        return fields;
    }

    /* The reply stays in `reply`. */
    bool change(const End &end, uint16_t opcode, const Fields &fields)
    {
        Bytes command = firmware_command(opcode, joined(fields, {{0x48, 24, end.qp->qp_num}}));

        return mlx5dv_devx_qp_modify(end.qp, command.data(), command.size(), reply.data(),
                                     reply.size()) == 0;
    }

    /* `more` goes into INIT2RTR, whose reply stays. False if the adapter refuses that. */
    bool make_receptive(const End &end, uint32_t peer, const Fields &more)
    {
        require(change(end, RST2INIT, {{PATH + 0x128, 8, 1}, {QPC + 0x490, 3, 7}}), "RST2INIT");
        return change(end, INIT2RTR,
                      joined(more, {{QPC + 0x40, 3, IBV_MTU_1024},
                                    {QPC + 0x43, 5, 30},
                                    {QPC + 0xa8, 24, peer},
                                    {PATH + 0x30, 16, 1},
                                    {QPC + 0x488, 3, 4},
                                    {QPC + 0x48c, 4, 3},
                                    {QPC + 0x490, 3, 7},
                                    {QPC + 0x4a3, 5, 8},
                                    {0x80, 32, 0xe}}));
    }

    void start(const End &end, uint32_t peer, const Fields &more)
    {
        require(make_receptive(end, peer, more), "INIT2RTR");
        require(change(end, RTR2RTS,
                       {{QPC + 0x388, 3, 4},
                        {QPC + 0x38d, 3, 7},
                        {QPC + 0x390, 3, 7},
                        {PATH + 0x40, 5, 12}}),
                "RTR2RTS");
    }

    /* Makes and connects `a` and `b`. */
    void pair_with(const Fields &more_a, const Fields &more_b, const Shape &shape_b = {})
    {
        a = end();
        b = end(shape_b);
        start(a, b.qp->qp_num, more_a);
        start(b, a.qp->qp_num, more_b);
    }

    Bytes dct_command(uint32_t cqn, uint32_t srqn, const Fields &more) const
    {
        return firmware_command(0x710,
                                joined(more, {{0x0c8, 24, cqn},
                                              {0x0ec, 2, 3},
                                              {0x128, 24, srqn},
                                              {0x148, 24, pdn},
                                              {0x180, 64, DC_KEY},
                                              {0x1c5, 3, IBV_MTU_1024},
                                              {0x1c8, 8, 1}}),
                                0xc0);
    }

    /* One of the adapter's current capabilities, or -1 if it refuses the page. */
    int64_t capability(unsigned page, unsigned offset, unsigned width = 1)
    {
        return query(firmware_command(0x100, {{0x30, 16, page << 1 | 1}}, 0x10), 0x80 + offset,
                     width);
    }

    int64_t query(const Bytes &command, unsigned offset, unsigned width)
    {
        Bytes answer(0x1010);

        return mlx5dv_devx_general_cmd(context(), command.data(), command.size(), answer.data(),
                                       answer.size()) == 0
                   ? int64_t(read_field(answer, offset, width))
                   : -1;
    }

    /* Closes the device, so that the next use opens another kind. */
    void choose(std::initializer_list<std::string> options)
    {
        close_all();
        inject("reset");
        for (const std::string &option : options)
            inject(option);
    }
};

#endif
