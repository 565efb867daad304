/* SPDX-License-Identifier: BSD-3-Clause */
/* The firmware commands that rcx sends through DEVX, and only the fields of them that it uses. */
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
    RCX_CMD_RESET_TO_INIT = 0x502,
    RCX_CMD_INIT_TO_RTR = 0x503,
    RCX_CMD_RTR_TO_RTS = 0x504,
    RCX_CMD_TO_ERROR = 0x507,
    RCX_CMD_QUERY_QP = 0x50b,
    RCX_CMD_CREATE_XRQ = 0x717,
    RCX_CMD_QUERY_VPORT = 0x762,
    RCX_CMD_QUERY_LAG = 0x842,
    RCX_CMD_CREATE_RMP = 0x90c
} rcx_command_code_t;

/* Sizes in bytes. */
enum {
    RCX_CMD_HEADER_SIZE = 16,
    RCX_CMD_CONTEXT_SIZE = 272, /* of the commands that carry a CQ, QP or RMP context */
    RCX_CMD_XRQ_SIZE = 336,
    RCX_REPLY_CAP_SIZE = 16 + 4096,
    RCX_REPLY_VPORT_SIZE = 524
};

#define CMD_OPCODE     RCX_FIELD(0x00, 16)
#define CMD_MODIFIER   RCX_FIELD(0x30, 16)
#define CMD_OBJECT     RCX_FIELD(0x48, 24) /* in a reply too */
#define REPLY_STATUS   RCX_FIELD(0x00, 8)
#define REPLY_SYNDROME RCX_FIELD(0x20, 32)

#define CAP(bit, width)           RCX_FIELD(0x80 + (bit), width)
#define CAP_ADAPTIVE_SL_MASK      CAP(0x138, 1)
#define CAP_UNORDERED_RDMA        CAP(0x1ca, 1)
#define CAP_LAG_AFFINITY          CAP(0x1f8, 1)
#define CAP_ATOMICS               CAP(0x21e, 1)
#define CAP_BLUEFLAME             CAP(0x260, 1)
#define CAP_LAG_PORTS             CAP(0x27c, 4)
#define CAP_UNORDERED_ALL         CAP(0x334, 1)
#define CAP_LOG_MAX_RMP           CAP(0x383, 5)
#define CAP_FEW_STRIDES           CAP(0x3a0, 1)
#define CAP_ENHANCED_COMPRESSION  CAP(0x5b0, 1)
#define CAP_COMPRESSION_128       CAP(0x5be, 1)
#define CAP_COMPRESSION_64        CAP(0x5bf, 1)
#define CAP_ATOMIC_HOST_ORDER     CAP(0x040, 2)
#define CAP_ATOMIC_OPERATIONS     CAP(0x090, 16)
#define CAP_ATOMIC_SIZES          CAP(0x0b0, 16)
#define CAP_ATOMIC_PCI_ADD_SIZES  CAP(0x280, 16)
#define CAP_ATOMIC_PCI_SWAP_SIZES CAP(0x2a0, 16)

#define LAG_STATE          RCX_FIELD(0x5d, 3)
#define VPORT_PORT         RCX_FIELD(0x4c, 4)
#define VPORT_ADAPTIVE_SLS RCX_FIELD(0x310, 16)

#define CQ(bit, width)        RCX_FIELD(0x80 + (bit), width)
#define CQ_LARGE_ENTRIES      CQ(0x008, 3)
#define CQ_COMPRESSION        CQ(0x011, 1)
#define CQ_COMPRESSION_LAYOUT CQ(0x019, 7)
#define CQ_RECORD_UMEM        CQ(0x020, 32)
#define CQ_LOG_SIZE           CQ(0x063, 5)
#define CQ_UAR                CQ(0x068, 24)
#define CQ_EVENT_QUEUE        CQ(0x0b8, 8)
#define CQ_RECORD_OFFSET      CQ(0x1c0, 64)
#define CQ_RING_UMEM          RCX_FIELD(0x2c0, 32)

/* An RMP and an XRQ each hold a work queue context, which starts at RMP_WQ or XRQ_WQ. */
#define RMP_STATE               RCX_FIELD(0x108, 4)
#define RMP_WQ                  0x280
#define XRQ_TOPOLOGY            RCX_FIELD(0x094, 4)
#define XRQ_OFFLOAD             RCX_FIELD(0x09c, 4)
#define XRQ_CQ                  RCX_FIELD(0x0c8, 24)
#define XRQ_LOG_LIST_SIZE       RCX_FIELD(0x180, 4)
#define XRQ_WQ                  0x480
#define WQ_TYPE(wq)             RCX_FIELD((wq) + 0x000, 4)
#define WQ_PD(wq)               RCX_FIELD((wq) + 0x048, 24)
#define WQ_RECORD_OFFSET(wq)    RCX_FIELD((wq) + 0x080, 64)
#define WQ_LOG_ENTRY_SIZE(wq)   RCX_FIELD((wq) + 0x10c, 4)
#define WQ_LOG_SIZE(wq)         RCX_FIELD((wq) + 0x11b, 5)
#define WQ_LOG_STRIDE_COUNT(wq) RCX_FIELD((wq) + 0x134, 4) /* less 9, in two's complement */
#define WQ_LOG_STRIDE_SIZE(wq)  RCX_FIELD((wq) + 0x13d, 3) /* less 6 */
#define WQ_RECORD_UMEM(wq)      RCX_FIELD((wq) + 0x140, 32)
#define WQ_RING_UMEM(wq)        RCX_FIELD((wq) + 0x160, 32)

#define QP_OPTIONAL_FIELDS    RCX_FIELD(0x080, 32)
#define QP_RING_OFFSET        RCX_FIELD(0x800, 64)
#define QP_RING_UMEM          RCX_FIELD(0x840, 32)
#define QP(bit, width)        RCX_FIELD(0xc0 + (bit), width)
#define QP_LAG_PORT           QP(0x004, 4)
#define QP_MIGRATION_STATE    QP(0x013, 2)
#define QP_OFFLOAD            QP(0x018, 4)
#define QP_UNORDERED_RDMA     QP(0x026, 1)
#define QP_PD                 QP(0x028, 24)
#define QP_MTU                QP(0x040, 3)
#define QP_LOG_MAX_MESSAGE    QP(0x043, 5)
#define QP_NO_SEND_RING       QP(0x050, 1)
#define QP_LOG_SEND_SIZE      QP(0x051, 4)
#define QP_TIMESTAMP_FORMAT   QP(0x058, 2)
#define QP_COUNTER_SET        QP(0x060, 8)
#define QP_UAR                QP(0x068, 24)
#define QP_USER_INDEX         QP(0x088, 24)
#define QP_PEER               QP(0x0a8, 24)
#define QP_LOG_ACK_FREQUENCY  QP(0x380, 4)
#define QP_LOG_READS_OUT      QP(0x388, 3)
#define QP_RETRIES            QP(0x38d, 3)
#define QP_RNR_RETRIES        QP(0x390, 3)
#define QP_SEND_CQ            QP(0x3e8, 24)
#define QP_LOG_READS_IN       QP(0x488, 3)
#define QP_ATOMIC_MODE        QP(0x48c, 4)
#define QP_REMOTE_RIGHTS      QP(0x490, 3) /* read, write, atomic */
#define QP_RNR_TIMER          QP(0x4a3, 5)
#define QP_RECEIVE_CQ         QP(0x4e8, 24)
#define QP_RECORD_OFFSET      QP(0x500, 64)
#define QP_RECEIVE_QUEUE_TYPE QP(0x565, 3)
#define QP_RECEIVE_QUEUE      QP(0x568, 24)
#define QP_SCATTER_RESPONSES  QP(0x630, 8)
#define QP_SCATTER_RECEIVES   QP(0x638, 8)
#define QP_RECORD_UMEM        QP(0x720, 32)

#define PATH(bit, width)       QP(0xc0 + (bit), width)
#define PATH_PKEY_INDEX        PATH(0x010, 16)
#define PATH_GLOBAL            PATH(0x028, 1)
#define PATH_SOURCE_BITS       PATH(0x029, 7)
#define PATH_LID               PATH(0x030, 16)
#define PATH_ACK_TIMEOUT       PATH(0x040, 5)
#define PATH_GID_INDEX         PATH(0x048, 8)
#define PATH_LOG_BACKOFF       PATH(0x050, 4)
#define PATH_HOP_LIMIT         PATH(0x058, 8)
#define PATH_TRAFFIC_CLASS     PATH(0x064, 8)
#define PATH_GID               PATH(0x080, 128)
#define PATH_DSCP              PATH(0x10a, 6)
#define PATH_UDP_PORT          PATH(0x110, 16)
#define PATH_ETHERNET_PRIORITY PATH(0x121, 3)
#define PATH_SERVICE_LEVEL     PATH(0x124, 4)
#define PATH_PORT              PATH(0x128, 8)
#define PATH_MAC               PATH(0x130, 48)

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
