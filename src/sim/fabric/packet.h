/* SPDX-License-Identifier: BSD-3-Clause */
/* What travels between adapters. */
#ifndef SIM_FABRIC_PACKET_H
#define SIM_FABRIC_PACKET_H

#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>

/* One `struct packet` stands for a run of wire packets with up to this much payload. */
#define MAX_BURST 32768U

#define PSN_MASK 0xffffffU
#define QPN_MASK 0xffffffU

/* A QP number names its process, the "node", in its high byte. */
#define NODE_SHIFT  16
#define MAX_NODES   255
#define SHARED_NODE MAX_NODES /* is no process: XRC targets have it in their numbers */

enum network {
    NETWORK_IB_LOCAL,
    NETWORK_IB_GLOBAL,
    NETWORK_ROCE_V1,
    NETWORK_ROCE_V2,
};

struct gid {
    uint8_t bytes[16];
};

struct route {
    struct gid sgid;
    struct gid dgid;
    uint32_t flow_label;
    uint16_t slid;
    uint16_t dlid;
    uint16_t pkey;
    uint8_t sl;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint8_t network; /* enum network */
};

enum packet_kind {
    PACKET_DATAGRAM,
    PACKET_SEND,
    PACKET_WRITE,
    PACKET_READ,
    PACKET_ATOMIC,
    PACKET_ACK, /* here `psn` is the first one not yet received */
    PACKET_RESPONSE,
    PACKET_NAK_SEQUENCE,
    PACKET_NAK_RNR,
    PACKET_NAK_ERROR,
    /*
     * No wire has this one. It tells a requester that its packet or the answer was lost, so that
     * it can tell a real loss from a peer that is waiting for a processor.
     */
    PACKET_LOST,
    /* A DCI's: `address` is the target's key, `key` numbers the session, and `psn` is its first. */
    PACKET_DC_CONNECT,
    /* This one is never lost, and so also stands for a target's giving up on a silent DCI. */
    PACKET_DC_DISCONNECT,
};

struct packet {
    struct route route;
    uint32_t dest_qpn;
    uint32_t src_qpn;
    uint32_t psn;
    uint32_t length; /* of the payload that follows */
    uint32_t offset; /* of this burst in its message */
    uint32_t total;  /* length of the message */
    uint64_t address;
    uint32_t key;     /* remote key, or Q_Key */
    __be32 immediate; /* or the key to invalidate */
    uint32_t srq;     /* on XRC */
    uint16_t mtu;
    uint8_t kind; /* enum packet_kind */
    uint8_t code; /* syndrome of an error, timer of an RNR, or reads and atomics in flight */
    bool has_immediate;
    bool invalidates;
    bool solicited;
    uint8_t ordering; /* the sender's enum ordering_level */
    _Alignas(8) uint8_t payload[];
};

/* The payload of PACKET_ATOMIC; `total` is the operand's size. */
struct atomic_request {
    uint64_t operand; /* to add, or to swap in */
    uint64_t mask;    /* top bits of the fields to add, or bits to swap */
    uint64_t compare;
    uint64_t compare_mask;
    bool is_add;
    bool is_masked;
};

static inline bool packet_is_request(const struct packet *packet)
{
    return packet->kind < PACKET_ACK;
}

static inline bool packet_is_answer(const struct packet *packet)
{
    return packet->kind >= PACKET_ACK && packet->kind < PACKET_LOST;
}

/* Whether it is one that a peer must answer. */
static inline bool packet_is_reliable_request(const struct packet *packet)
{
    return packet->kind > PACKET_DATAGRAM && packet->kind < PACKET_ACK;
}

static inline unsigned node_of(uint32_t qpn)
{
    return (qpn & QPN_MASK) >> NODE_SHIFT;
}

/* How far `a` is ahead of `b`. */
static inline int32_t psn_distance(uint32_t a, uint32_t b)
{
    return (int32_t)((a - b) << 8) >> 8;
}

static inline uint32_t psn_add(uint32_t psn, uint32_t packets)
{
    return (psn + packets) & PSN_MASK;
}

static inline uint32_t packets_for(uint32_t bytes, uint32_t mtu)
{
    return bytes ? (bytes - 1) / mtu + 1 : 1;
}

/* The length of the burst that starts at this offset of a message. */
static inline uint32_t burst_at(uint32_t offset, uint32_t total)
{
    uint32_t room = MAX_BURST - offset % MAX_BURST;

    return total - offset < room ? total - offset : room;
}

#endif
