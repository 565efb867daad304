/* SPDX-License-Identifier: BSD-3-Clause */
/* The fields of the firmware's commands that the simulator reads or fills. */
#ifndef SIM_DEVX_PRM_H
#define SIM_DEVX_PRM_H

#include <stddef.h>
#include <stdint.h>

/* Bits are counted from the most significant of the first byte. */
struct prm_field {
    uint16_t offset;
    uint8_t width;
};

#define PRM_FIELD(offset, width) ((struct prm_field){offset, width})

static inline uint64_t prm_get(const uint8_t *base, struct prm_field field)
{
    uint64_t value = 0;

    for (unsigned bit = field.offset; bit < field.offset + field.width; bit++)
        value = value << 1 | (base[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

/* The field must still be zero. */
static inline void prm_set(uint8_t *base, struct prm_field field, uint64_t value)
{
    for (unsigned bit = field.offset + field.width; bit-- > field.offset; value >>= 1)
        base[bit / 8] |= (value & 1) << (7 - bit % 8);
}

enum prm_opcode {
    OP_QUERY_HCA_CAP = 0x100,
    OP_CREATE_MKEY = 0x200,
    OP_CREATE_CQ = 0x400,
    OP_QUERY_CQ = 0x402,
    OP_CREATE_QP = 0x500,
    OP_RST2INIT_QP = 0x502,
    OP_INIT2RTR_QP = 0x503,
    OP_RTR2RTS_QP = 0x504,
    OP_RTS2RTS_QP = 0x505,
    OP_SQERR2RTS_QP = 0x506,
    OP_2ERR_QP = 0x507,
    OP_2RST_QP = 0x50a,
    OP_QUERY_QP = 0x50b,
    OP_INIT2INIT_QP = 0x50e,
    OP_CREATE_DCT = 0x710,
    OP_QUERY_DCT = 0x713,
    OP_ARM_DCT_FOR_KEY_VIOLATION = 0x714,
    OP_CREATE_XRQ = 0x717,
    OP_SET_XRQ_DC_PARAMS_ENTRY = 0x726,
    OP_QUERY_HCA_VPORT_CONTEXT = 0x762,
    OP_ALLOC_PD = 0x800,
    OP_QUERY_LAG = 0x842,
    OP_CREATE_RMP = 0x90c,
};

enum prm_status {
    STATUS_OK = 0x0,
    STATUS_BAD_OPCODE = 0x2,
    STATUS_BAD_PARAMETER = 0x3,
    STATUS_BAD_RESOURCE = 0x5,
    STATUS_LIMIT_EXCEEDED = 0x8,
    STATUS_BAD_QP_STATE = 0x10,
    STATUS_BAD_INPUT_LENGTH = 0x50,
    STATUS_NOT_MODELLED = 0x100, /* no firmware says this; the caller gets EOPNOTSUPP */
};

#define COMMAND_HEADER_SIZE    16
#define COMMAND_OPCODE         PRM_FIELD(0x00, 16)
#define COMMAND_STATUS         PRM_FIELD(0x00, 8)
#define COMMAND_SYNDROME       PRM_FIELD(0x20, 32)
#define COMMAND_VHCA_TUNNEL_ID PRM_FIELD(0x20, 16)
#define COMMAND_OP_MOD         PRM_FIELD(0x30, 16)
#define COMMAND_NUMBER         PRM_FIELD(0x48, 24) /* of the object, in a request and in a reply */
#define REPLY_ECE              PRM_FIELD(0x60, 32)

#define EQE_TYPE        PRM_FIELD(0x008, 8)
#define EQE_SUBTYPE     PRM_FIELD(0x018, 8)
#define EQE_ERROR_CQN   PRM_FIELD(0x108, 24)
#define EQE_PORT        PRM_FIELD(0x140, 4)
#define EQE_CQ_SYNDROME PRM_FIELD(0x158, 8)
#define EQE_NUMBER      PRM_FIELD(0x1c8, 24)

#endif
