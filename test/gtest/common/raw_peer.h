/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer made of plain verbs, which shows the bytes on the wire and can send any that it likes. */
#ifndef RCX_TEST_RAW_PEER_H
#define RCX_TEST_RAW_PEER_H

#include "common/node.h"
#include "common/wait.h"

#include <infiniband/verbs.h>

struct Packet {
    std::string bytes;
    std::optional<uint32_t> immediate = {}; /* as it lies in memory */
};

class RawPeer
{
public:
    /* Connects a new endpoint of the node, through the node's own port. */
    explicit RawPeer(Node &node, uint8_t atomic_id = 0);
    RawPeer(const RawPeer &) = delete;
    ~RawPeer();

    /* False if it is refused, which ends the connection. */
    bool try_send(const Packet &packet, Caller caller = Caller());
    void send(const Packet &packet, Caller caller = Caller());
    /* Progresses the nodes until a packet comes. */
    Packet receive(Caller caller = Caller());
    bool is_quiet();

    /* Whether a packet with the solicited bit came since the last call. */
    bool was_solicited();

    /* Memory open to the node's RMA. Each call gives the same bytes under a new key. */
    Span window();

    Endpoint &endpoint;

private:
    void open_device();
    ibv_qp *create_qp();
    void connect(ibv_qp *qp, const std::string &qp_number);
    void post_receive(size_t slot);
    void poll_receives();

    std::vector<uint8_t> memory_;
    std::vector<Packet> received_;
    ibv_ah_attr path_ = {};
    ibv_mtu mtu_ = IBV_MTU_1024;
    ibv_context *context_ = nullptr;
    ibv_pd *pd_ = nullptr;
    std::vector<ibv_mr *> regions_;
    ibv_comp_channel *channel_ = nullptr;
    ibv_cq *send_cq_ = nullptr, *receive_cq_ = nullptr;
    ibv_qp *sending_ = nullptr, *receiving_ = nullptr; /* two only with tag offload */
};

#endif
