/* SPDX-License-Identifier: BSD-3-Clause */
/* Speaks stock's address format to the node, and verbs to the adapter. */
#include "common/raw_peer.h"

#include "common/profile.h"

#include <cstring>
#include <infiniband/mlx5dv.h>
#include <poll.h>

namespace
{

constexpr size_t slots = 600, slot_length = 1024, window_length = 16 << 10;
constexpr size_t window_offset = slots * slot_length, send_offset = window_offset + window_length;
constexpr size_t finish_slots = 8;
constexpr size_t send_length = 16 << 10;
constexpr int all_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                           IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

template <typename T> T *made(T *object, Caller caller = Caller())
{
    if (object == nullptr)
        give_up(strerror(errno), caller);
    return object;
}

void succeed(int error, Caller caller = Caller())
{
    if (error != 0)
        give_up(strerror(error), caller);
}

std::string packed_number(const ibv_qp *qp)
{
    const uint32_t number = htole32(qp->qp_num);
    return {reinterpret_cast<const char *>(&number), 3};
}

uint8_t find_gid(ibv_context *context, uint8_t port, int table_length, const std::string &address)
{
    const uint32_t type = (address[0] & 0xe0) == 0 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
    for (int index = 0; index < table_length; index++) {
        ibv_gid_entry entry;
        if (ibv_query_gid_ex(context, port, index, &entry, 0) == 0 && entry.gid_type == type &&
            memcmp(&entry.gid, &address[1], sizeof(entry.gid)) == 0)
            return index;
    }
    give_up("the interface's GID is not in its port's table");
}

} // namespace

void RawPeer::open_device()
{
    const std::string &name = devices()[0].name;
    ibv_device **list = made(ibv_get_device_list(nullptr));
    for (ibv_device **device = list; *device != nullptr; device++) {
        if (name.substr(0, name.find(':')) == ibv_get_device_name(*device))
            context_ = ibv_open_device(*device);
    }
    ibv_free_device_list(list);

    ibv_port_attr port;
    path_.port_num = std::stoi(name.substr(name.find(':') + 1));
    succeed(ibv_query_port(made(context_), path_.port_num, &port));
    path_.dlid = port.lid;
    mtu_ = port.active_mtu;
    if (port.link_layer == IBV_LINK_LAYER_ETHERNET) {
        const std::string address = endpoint.node->address().device;
        path_.is_global = 1;
        path_.grh.hop_limit = UINT8_MAX;
        path_.grh.sgid_index = find_gid(context_, path_.port_num, port.gid_tbl_len, address);
        memcpy(&path_.grh.dgid, &address[1], sizeof(path_.grh.dgid));
    }
}

RawPeer::RawPeer(Node &node, uint8_t atomic_id)
    : endpoint(node.add_endpoint()), memory_(send_offset + send_length)
{
    open_device();
    pd_ = made(ibv_alloc_pd(context_));
    regions_.push_back(made(ibv_reg_mr(pd_, memory_.data(), memory_.size(), all_access)));
    channel_ = made(ibv_create_comp_channel(context_));
    send_cq_ = made(ibv_create_cq(context_, 1, nullptr, nullptr, 0));
    receive_cq_ = made(ibv_create_cq(context_, slots, nullptr, channel_, 0));
    succeed(ibv_req_notify_cq(receive_cq_, 1));

    const Address theirs = endpoint.address();
    const bool tags = theirs.iface[0] != 0;
    receiving_ = create_qp();
    sending_ = tags ? create_qp() : receiving_;
    connect(receiving_, theirs.ep.substr(0, 3));
    if (tags)
        connect(sending_, theirs.ep.substr(3, 3));
    for (size_t slot = 0; slot < slots; slot++)
        post_receive(slot);

    Address ours = theirs;
    ours.ep = packed_number(sending_) + packed_number(receiving_) + static_cast<char>(atomic_id);
    require_ok(v2::connect(endpoint, ours));
}

RawPeer::~RawPeer()
{
    if (sending_ != receiving_)
        ibv_destroy_qp(sending_);
    ibv_destroy_qp(receiving_);
    ibv_destroy_cq(receive_cq_);
    ibv_destroy_cq(send_cq_);
    ibv_destroy_comp_channel(channel_);
    for (ibv_mr *region : regions_)
        ibv_dereg_mr(region);
    ibv_dealloc_pd(pd_);
    ibv_close_device(context_);
}

ibv_qp *RawPeer::create_qp()
{
    ibv_qp_init_attr_ex attr = {};
    attr.send_cq = send_cq_;
    attr.recv_cq = receive_cq_;
    attr.cap = {1, slots, 1, 1, 0};
    attr.qp_type = IBV_QPT_RC;
    attr.sq_sig_all = 1;
    attr.comp_mask = IBV_QP_INIT_ATTR_PD;
    attr.pd = pd_;
    mlx5dv_qp_init_attr vendor = {};
#if HAVE_DECL_MLX5DV_QP_CREATE_OOO_DP
    if (profile().places_directly) {
        vendor.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
        vendor.create_flags = MLX5DV_QP_CREATE_OOO_DP;
    }
#endif
    return made(mlx5dv_create_qp(context_, &attr, &vendor));
}

void RawPeer::connect(ibv_qp *qp, const std::string &qp_number)
{
    ibv_qp_attr attr = {};
    attr.port_num = path_.port_num;
    attr.qp_access_flags = all_access;
    attr.ah_attr = path_;
    attr.path_mtu = mtu_;
    memcpy(&attr.dest_qp_num, qp_number.data(), qp_number.size());
    attr.dest_qp_num = le32toh(attr.dest_qp_num);
    attr.max_dest_rd_atomic = attr.max_rd_atomic = 16;
    attr.min_rnr_timer = 12;
    attr.timeout = 18;
    attr.retry_cnt = attr.rnr_retry = 7;

    auto move_to = [&](ibv_qp_state state, int fields) {
        attr.qp_state = state;
        succeed(ibv_modify_qp(qp, &attr, IBV_QP_STATE | fields));
    };
    move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                             IBV_QP_MAX_QP_RD_ATOMIC);
}

void RawPeer::post_receive(size_t slot)
{
    ibv_sge buffer = {reinterpret_cast<uintptr_t>(&memory_[slot * slot_length]), slot_length,
                      regions_[0]->lkey};
    ibv_recv_wr request = {slot, nullptr, &buffer, 1}, *refused;
    /* The finish message of a rendezvous comes back to the QP that sent the request. */
    succeed(ibv_post_recv(slot < finish_slots ? sending_ : receiving_, &request, &refused));
}

bool RawPeer::try_send(const Packet &packet, Caller caller)
{
    memcpy(&memory_[send_offset], packet.bytes.data(), packet.bytes.size());
    ibv_sge buffer = {reinterpret_cast<uintptr_t>(&memory_[send_offset]),
                      static_cast<uint32_t>(packet.bytes.size()), regions_[0]->lkey};
    ibv_send_wr request = {}, *refused;
    request.sg_list = &buffer;
    request.num_sge = packet.bytes.empty() ? 0 : 1;
    request.opcode = packet.immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
    request.imm_data = packet.immediate.value_or(0);
    succeed(ibv_post_send(sending_, &request, &refused), caller);

    ibv_wc completion;
    progress_until([&] { return ibv_poll_cq(send_cq_, 1, &completion) == 1; }, caller);
    return completion.status == IBV_WC_SUCCESS;
}

void RawPeer::send(const Packet &packet, Caller caller)
{
    if (!try_send(packet, caller))
        give_up("the node refused a packet", caller);
}

void RawPeer::poll_receives()
{
    ibv_wc completion;
    while (ibv_poll_cq(receive_cq_, 1, &completion) == 1) {
        if (completion.status != IBV_WC_SUCCESS)
            give_up(ibv_wc_status_str(completion.status));
        Packet packet = {
            Span{&memory_[completion.wr_id * slot_length], completion.byte_len}.bytes()};
        if ((completion.wc_flags & IBV_WC_WITH_IMM) != 0)
            packet.immediate = completion.imm_data;
        received_.push_back(packet);
        post_receive(completion.wr_id);
    }
}

Packet RawPeer::receive(Caller caller)
{
    progress_until(
        [&] {
            poll_receives();
            return !received_.empty();
        },
        caller);
    Packet first = received_.front();
    received_.erase(received_.begin());
    return first;
}

bool RawPeer::is_quiet()
{
    progress_until_quiet();
    poll_receives();
    return received_.empty();
}

bool RawPeer::was_solicited()
{
    progress_until_quiet();
    pollfd watched = {channel_->fd, POLLIN, 0};
    if (poll(&watched, 1, 0) != 1)
        return false;
    ibv_cq *cq;
    void *unused;
    succeed(ibv_get_cq_event(channel_, &cq, &unused));
    ibv_ack_cq_events(cq, 1);
    succeed(ibv_req_notify_cq(cq, 1));
    return true;
}

Span RawPeer::window()
{
    constexpr uint64_t no_atomic_key = uint64_t{UINT32_MAX} << 32;
    uint8_t *start = &memory_[window_offset];
    regions_.push_back(made(ibv_reg_mr(pd_, start, window_length, all_access)));
    return {start, window_length, UCT_MEM_HANDLE_NULL, no_atomic_key | regions_.back()->rkey};
}
