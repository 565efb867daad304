/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The firmware commands that rcx sends through DEVX, and only the fields of them that it uses.
 * After its prefix, a field has the name that it has in mlx5_ifc.h: QPC_CS_REQ is qpc.cs_req.
 */
#ifndef RCX_DEV_PRM_H
#define RCX_DEV_PRM_H

#include "uct/abi/compiler.h"

#include <endian.h>
#include <linux/types.h>
#include <string.h>

/* Bits are counted from the most significant one of the first big-endian word. */
typedef struct {
    uint16_t bit;
    uint8_t width;
} rcx_field_t;

#define RCX_FIELD(bit, width) ((rcx_field_t){(bit), (width)})

typedef enum {
    RCX_CMD_QUERY_HCA_CAP = 0x100,
    RCX_CMD_CREATE_CQ = 0x400,
    RCX_CMD_CREATE_QP = 0x500,
    RCX_CMD_RST2INIT_QP = 0x502,
    RCX_CMD_INIT2RTR_QP = 0x503,
    RCX_CMD_RTR2RTS_QP = 0x504,
    RCX_CMD_2ERR_QP = 0x507,
    RCX_CMD_QUERY_QP = 0x50b,
    RCX_CMD_CREATE_DCT = 0x710,
    RCX_CMD_CREATE_XRQ = 0x717,
    RCX_CMD_SET_XRQ_DC_PARAMS_ENTRY = 0x726,
    RCX_CMD_QUERY_HCA_VPORT_CONTEXT = 0x762,
    RCX_CMD_QUERY_LAG = 0x842,
    RCX_CMD_CREATE_RMP = 0x90c
} rcx_command_code_t;

/* Sizes in bytes. */
enum {
    RCX_CMD_HEADER_SIZE = 16,
    RCX_CMD_CONTEXT_SIZE = 272, /* of the commands that carry a CQ, QP or RMP context */
    RCX_CMD_XRQ_SIZE = 336,
    RCX_CMD_DCT_SIZE = 176,
    RCX_CMD_XRQ_DC_PARAMS_SIZE = 48,
    RCX_REPLY_CAP_SIZE = 16 + 4096,
    RCX_REPLY_VPORT_SIZE = 524
};

#define CMD_OPCODE     RCX_FIELD(0x00, 16)
#define CMD_OP_MOD     RCX_FIELD(0x30, 16)
#define CMD_OBJECT     RCX_FIELD(0x48, 24) /* qpn, cqn, dctn, rmpn or xrqn; in a reply too */
#define REPLY_STATUS   RCX_FIELD(0x00, 8)
#define REPLY_SYNDROME RCX_FIELD(0x20, 32)

#define CAP(bit, width)                         RCX_FIELD(0x80 + (bit), width)
#define CAP_HCA_CAP_2                           CAP(0x020, 1)
#define CAP_ECE                                 CAP(0x0a3, 1)
#define CAP_UMR_EXTENDED_TRANSLATION_OFFSET     CAP(0x118, 1)
#define CAP_LOG_MAX_RA_REQ_DC                   CAP(0x12a, 6)
#define CAP_OOO_SL_MASK                         CAP(0x138, 1)
#define CAP_DP_ORDERING_OOO_RW_DC               CAP(0x1c9, 1)
#define CAP_DP_ORDERING_OOO_RW_RC               CAP(0x1ca, 1)
#define CAP_INIT2_LAG_TX_PORT_AFFINITY          CAP(0x1f8, 1)
#define CAP_COMPACT_ADDRESS_VECTOR              CAP(0x200, 1)
#define CAP_DCT                                 CAP(0x21a, 1)
#define CAP_ATOMIC                              CAP(0x21e, 1)
#define CAP_PG                                  CAP(0x227, 1)
#define CAP_BF                                  CAP(0x260, 1)
#define CAP_NUM_LAG_PORTS                       CAP(0x27c, 4)
#define CAP_DP_ORDERING_OOO_ALL_DC              CAP(0x333, 1)
#define CAP_DP_ORDERING_OOO_ALL_RC              CAP(0x334, 1)
#define CAP_LOG_MAX_RMP                         CAP(0x383, 5)
#define CAP_EXT_STRIDE_NUM_RANGE                CAP(0x3a0, 1)
#define CAP_MKC_ORDER_WRITE_AFTER_WRITE_RO_ONLY CAP(0x3a9, 1)
#define CAP_ENHANCED_CQE_COMPRESSION            CAP(0x5b0, 1)
#define CAP_CQE_COMPRESSION_128B                CAP(0x5be, 1)
#define CAP_CQE_COMPRESSION                     CAP(0x5bf, 1)
#define CAP_RNDV_OFFLOAD_DC                     CAP(0x5f2, 1)
#define CAP_ATOMIC_REQ_8B_ENDIANNESS_MODE       CAP(0x040, 2)
#define CAP_ATOMIC_OPERATIONS                   CAP(0x090, 16)
#define CAP_ATOMIC_SIZE_QP                      CAP(0x0b0, 16)
#define CAP_FETCH_ADD_PCI_ATOMIC                CAP(0x280, 16)
#define CAP_COMPARE_SWAP_PCI_ATOMIC             CAP(0x2a0, 16)
#define CAP_DP_ORDERING_FORCE                   CAP(0x088, 1)
#define CAP_RC_ODP_CAPS                         CAP(0x080, 4) /* send, receive, write and read */
#define CAP_UD_ODP_CAPS                         CAP(0x0c0, 4)
#define CAP_DC_ODP_CAPS                         CAP(0x100, 4)
#define CAP_MEM_PAGE_FAULT                      CAP(0x600, 1)

#define LAG_PORT_SELECT_MODE RCX_FIELD(0x55, 3)
#define LAG_STATE            RCX_FIELD(0x5d, 3)
#define VPORT_PORT_NUM       RCX_FIELD(0x4c, 4)
#define VPORT_OOO_SL_MASK    RCX_FIELD(0x310, 16)

#define CQC(bit, width)     RCX_FIELD(0x80 + (bit), width)
#define CQC_CQE_SZ          CQC(0x008, 3)
#define CQC_CQE_COMP_EN     CQC(0x011, 1)
#define CQC_CQE_COMP_LAYOUT CQC(0x019, 7)
#define CQC_DBR_UMEM_ID     CQC(0x020, 32)
#define CQC_LOG_CQ_SIZE     CQC(0x063, 5)
#define CQC_UAR_PAGE        CQC(0x068, 24)
#define CQC_C_EQN           CQC(0x0b8, 8)
#define CQC_DBR_ADDR        CQC(0x1c0, 64)
#define CMD_CQ_UMEM_ID      RCX_FIELD(0x2c0, 32)

/* An RMP and an XRQ each hold a work queue context, which starts at RMPC_WQ or XRQC_WQ. */
#define RMPC_STATE                    RCX_FIELD(0x108, 4)
#define RMPC_WQ                       0x280
#define XRQC_TOPOLOGY                 RCX_FIELD(0x094, 4)
#define XRQC_OFFLOAD                  RCX_FIELD(0x09c, 4)
#define XRQC_CQN                      RCX_FIELD(0x0c8, 24)
#define XRQC_DC                       RCX_FIELD(0x0ff, 1)
#define XRQC_LOG_MATCHING_LIST_SZ     RCX_FIELD(0x180, 4)
#define XRQC_WQ                       0x480
#define WQ_WQ_TYPE(wq)                RCX_FIELD((wq) + 0x000, 4)
#define WQ_PD(wq)                     RCX_FIELD((wq) + 0x048, 24)
#define WQ_DBR_ADDR(wq)               RCX_FIELD((wq) + 0x080, 64)
#define WQ_LOG_WQ_STRIDE(wq)          RCX_FIELD((wq) + 0x10c, 4)
#define WQ_LOG_WQ_SZ(wq)              RCX_FIELD((wq) + 0x11b, 5)
#define WQ_LOG_WQE_NUM_OF_STRIDES(wq) RCX_FIELD((wq) + 0x134, 4) /* less 9, in two's complement */
#define WQ_LOG_WQE_STRIDE_SIZE(wq)    RCX_FIELD((wq) + 0x13d, 3) /* less 6 */
#define WQ_DBR_UMEM_ID(wq)            RCX_FIELD((wq) + 0x140, 32)
#define WQ_WQ_UMEM_ID(wq)             RCX_FIELD((wq) + 0x160, 32)

#define CMD_OPT_PARAM_MASK       RCX_FIELD(0x080, 32)
#define CMD_ECE                  RCX_FIELD(0x0a0, 32)
#define CMD_WQ_UMEM_OFFSET       RCX_FIELD(0x800, 64)
#define CMD_WQ_UMEM_ID           RCX_FIELD(0x840, 32)
#define QPC(bit, width)          RCX_FIELD(0xc0 + (bit), width)
#define QPC_LAG_TX_PORT_AFFINITY QPC(0x004, 4)
#define QPC_ST                   QPC(0x008, 8)
#define QPC_PM_STATE             QPC(0x013, 2)
#define QPC_OFFLOAD_TYPE         QPC(0x018, 4)
#define QPC_DP_ORDERING_0        QPC(0x026, 1)
#define QPC_DP_ORDERING_FORCE    QPC(0x027, 1)
#define QPC_PD                   QPC(0x028, 24)
#define QPC_MTU                  QPC(0x040, 3)
#define QPC_LOG_MSG_MAX          QPC(0x043, 5)
#define QPC_NO_SQ                QPC(0x050, 1)
#define QPC_LOG_SQ_SIZE          QPC(0x051, 4)
#define QPC_TS_FORMAT            QPC(0x058, 2)
#define QPC_COUNTER_SET_ID       QPC(0x060, 8)
#define QPC_UAR_PAGE             QPC(0x068, 24)
#define QPC_FULL_HANDSHAKE       QPC(0x083, 1)
#define QPC_USER_INDEX           QPC(0x088, 24)
#define QPC_REMOTE_QPN           QPC(0x0a8, 24)
#define QPC_LOG_ACK_REQ_FREQ     QPC(0x380, 4)
#define QPC_LOG_SRA_MAX          QPC(0x388, 3)
#define QPC_RETRY_COUNT          QPC(0x38d, 3)
#define QPC_RNR_RETRY            QPC(0x390, 3)
#define QPC_CQN_SND              QPC(0x3e8, 24)
#define QPC_LOG_RRA_MAX          QPC(0x488, 3)
#define QPC_ATOMIC_MODE          QPC(0x48c, 4)
#define QPC_RRE_RWE_RAE          QPC(0x490, 3) /* remote read, write and atomic */
#define QPC_DP_ORDERING_1        QPC(0x49c, 1)
#define QPC_MIN_RNR_NAK          QPC(0x4a3, 5)
#define QPC_CQN_RCV              QPC(0x4e8, 24)
#define QPC_DBR_ADDR             QPC(0x500, 64)
#define QPC_RQ_TYPE              QPC(0x565, 3)
#define QPC_SRQN_RMPN_XRQN       QPC(0x568, 24)
#define QPC_CS_REQ               QPC(0x630, 8) /* responses are scattered to the send CQE */
#define QPC_CS_RES               QPC(0x638, 8) /* and messages to the receive CQE */
#define QPC_DBR_UMEM_ID          QPC(0x720, 32)

/* The primary_address_path. */
#define ADS(bit, width)    QPC(0xc0 + (bit), width)
#define ADS_PKEY_INDEX     ADS(0x010, 16)
#define ADS_GRH            ADS(0x028, 1)
#define ADS_MLID           ADS(0x029, 7)
#define ADS_RLID           ADS(0x030, 16)
#define ADS_ACK_TIMEOUT    ADS(0x040, 5)
#define ADS_SRC_ADDR_INDEX ADS(0x048, 8)
#define ADS_LOG_RTM        ADS(0x050, 4)
#define ADS_HOP_LIMIT      ADS(0x058, 8)
#define ADS_TCLASS         ADS(0x064, 8)
#define ADS_RGID_RIP       ADS(0x080, 128)
#define ADS_DSCP           ADS(0x10a, 6)
#define ADS_UDP_SPORT      ADS(0x110, 16)
#define ADS_ETH_PRIO       ADS(0x121, 3)
#define ADS_SL             ADS(0x124, 4)
#define ADS_VHCA_PORT_NUM  ADS(0x128, 8)
#define ADS_RMAC           ADS(0x130, 48)

#define DCTC(bit, width)          RCX_FIELD(0x80 + (bit), width)
#define DCTC_OFFLOAD_TYPE         DCTC(0x018, 4)
#define DCTC_DP_ORDERING_FORCE    DCTC(0x027, 1)
#define DCTC_CQN                  DCTC(0x048, 24)
#define DCTC_COUNTER_SET_ID       DCTC(0x060, 8)
#define DCTC_ATOMIC_MODE          DCTC(0x068, 4)
#define DCTC_RRE_RWE_RAE          DCTC(0x06c, 3)
#define DCTC_FORCE_FULL_HANDSHAKE DCTC(0x072, 1)
#define DCTC_DP_ORDERING_0        DCTC(0x073, 1)
#define DCTC_DP_ORDERING_1        DCTC(0x074, 1)
#define DCTC_CS_RES               DCTC(0x088, 8)
#define DCTC_MIN_RNR_NAK          DCTC(0x093, 5)
#define DCTC_SRQN_XRQN            DCTC(0x0a8, 24)
#define DCTC_PD                   DCTC(0x0c8, 24)
#define DCTC_TCLASS               DCTC(0x0e0, 8)
#define DCTC_DC_ACCESS_KEY        DCTC(0x100, 64)
#define DCTC_MTU                  DCTC(0x145, 3)
#define DCTC_PORT                 DCTC(0x148, 8)
#define DCTC_PKEY_INDEX           DCTC(0x150, 16)
#define DCTC_MY_ADDR_INDEX        DCTC(0x168, 8)
#define DCTC_HOP_LIMIT            DCTC(0x178, 8)
#define DCTC_DSCP                 DCTC(0x1ba, 6)
#define DCTC_ECE                  DCTC(0x200, 32)

/* How an XRQ reads the data of a rendezvous from a DCT. */
#define XRQ_DC_ACK_TIMEOUT      RCX_FIELD(0x83, 5)
#define XRQ_DC_MTU              RCX_FIELD(0x8d, 3)
#define XRQ_DC_PKEY_TABLE_INDEX RCX_FIELD(0x90, 16)
#define XRQ_DC_CNAK_REVERSE_SL  RCX_FIELD(0xac, 4)
#define XRQ_DC_REVERSE_SL       RCX_FIELD(0xb4, 4)
#define XRQ_DC_SL               RCX_FIELD(0xbc, 4)
#define XRQ_DC_DC_ACCESS_KEY    RCX_FIELD(0xc0, 64)

/* The field must be clear, and lie within a word or fill two. */
static inline void rcx_field_set(__be32 *words, rcx_field_t field, uint64_t value)
{
    __be32 *word = &words[field.bit / 32];

    if (field.width == 64) {
        word[0] = htobe32(value >> 32);
        word[1] = htobe32(value);
        return;
    }
    value &= (UINT64_C(1) << field.width) - 1;
    *word |= htobe32(value << (32 - field.bit % 32 - field.width));
}

static inline void rcx_field_copy(__be32 *words, rcx_field_t field, const uint8_t *bytes)
{
    memcpy((uint8_t *)words + field.bit / 8, bytes, field.width / 8);
}

static inline uint32_t rcx_field_get(const __be32 *words, rcx_field_t field)
{
    return be32toh(words[field.bit / 32]) << field.bit % 32 >> (32 - field.width);
}

#endif
