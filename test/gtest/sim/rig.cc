/* SPDX-License-Identifier: BSD-3-Clause */
/* What the simulator's tests share: a device, connected QPs, and WQEs written by hand. */
#include "rig.h"

#include <poll.h>
#include <sys/mman.h>

#include <chrono>

void require(bool condition, const char *what)
{
    if (!condition)
        throw std::runtime_error(std::string(what) + "; errno says: " + strerror(errno));
}

bool eventually(const std::function<bool()> &condition)
{
    auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(DEADLINE_MS);

    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            return false;
        usleep(10);
    }
    return true;
}

bool readable(int fd, int timeout_ms)
{
    pollfd watched = {fd, POLLIN, 0};

    return poll(&watched, 1, timeout_ms) == 1;
}

uint64_t counter(const char *name)
{
    uint64_t value = 0;

    require(mlx5sim_counter(name, &value), name);
    return value;
}

void inject(const std::string &option)
{
    require(mlx5sim_inject(option.c_str()), option.c_str());
}

void settle()
{
    require(mlx5sim_settle(DEADLINE_MS), "the adapter did not settle");
}

Bytes pattern(size_t size, unsigned seed)
{
    Bytes bytes(size);
    uint8_t *byte = bytes.data();

    for (size_t i = 0; i < size; i++) {
        seed = seed * 1664525 + 1013904223;
        byte[i] = seed >> 24 | 1;
    }
    return bytes;
}

void Buffer::fill(const Bytes &from, size_t offset) const
{
    std::copy(from.begin(), from.end(), data + offset);
}

ibv_ah_attr Route::address() const
{
    ibv_ah_attr attr = {};

    attr.port_num = port;
    attr.dlid = lid;
    if (gid_index >= 0) {
        attr.is_global = 1;
        attr.grh = {gid, 0, uint8_t(gid_index), 9, 0x28};
    }
    return attr;
}

void End::connect(uint32_t peer, const Route &route) const
{
    const int connection = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    const int retries =
        IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    bool rc = qp->qp_type == IBV_QPT_RC;
    ibv_qp_attr attr = {};
    auto step = [&](ibv_qp_state state, int mask) {
        attr.qp_state = state;
        require(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
    };

    attr.port_num = route.port;
    attr.pkey_index = route.pkey_index;
    attr.qkey = QKEY;
    attr.qp_access_flags = route.access;
    attr.ah_attr = route.address();
    attr.path_mtu = route.mtu;
    attr.dest_qp_num = peer;
    attr.sq_psn = route.send_psn;
    attr.rq_psn = route.receive_psn;
    attr.max_rd_atomic = attr.max_dest_rd_atomic = route.reads;
    attr.min_rnr_timer = 8;
    attr.timeout = route.timeout;
    attr.retry_cnt = route.retries;
    attr.rnr_retry = route.rnr_retries;
    step(IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | (rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY));
    step(IBV_QPS_RTR, rc ? connection : 0);
    step(IBV_QPS_RTS, IBV_QP_SQ_PSN | (rc ? retries : 0));
}

void End::move_to(ibv_qp_state state) const
{
    ibv_qp_attr attr = {};

    attr.qp_state = state;
    require(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == 0, "ibv_modify_qp");
}

ibv_qp_state End::state() const
{
    ibv_qp_init_attr init;
    ibv_qp_attr attr;

    require(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init) == 0, "ibv_query_qp");
    return attr.qp_state;
}

void End::post(const Request &request, uint64_t id) const
{
    std::vector<ibv_sge> sges = request.sges;
    ibv_send_wr wr = {};
    ibv_send_wr *bad;

    wr.wr_id = id;
    wr.sg_list = sges.data();
    wr.num_sge = int(sges.size());
    wr.opcode = request.opcode;
    wr.send_flags = request.flags;
    wr.imm_data = request.operand;
    if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
        wr.wr.atomic = {request.remote->address(request.remote_offset), request.operand,
                        request.swap, request.remote->mr->rkey};
    else if (request.remote)
        wr.wr.rdma = {request.remote->address(request.remote_offset), request.remote->mr->rkey};
    require(ibv_post_send(qp, &wr, &bad) == 0, "ibv_post_send");
}

void End::receive(std::vector<ibv_sge> sges, uint64_t id) const
{
    ibv_recv_wr wr = {id, nullptr, sges.data(), int(sges.size())};
    ibv_recv_wr *bad;

    require((qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad)) == 0,
            "posting a receive");
}

ibv_wc End::next() const
{
    ibv_wc wc = {};

    require(eventually([&] { return ibv_poll_cq(cq, 1, &wc) == 1; }), "no completion came");
    return wc;
}

ibv_wc_status End::run(const Request &request) const
{
    post(request);
    return next().status;
}

bool End::is_quiet() const
{
    ibv_wc wc;

    settle();
    return ibv_poll_cq(cq, 1, &wc) == 0;
}

RawQueue::RawQueue(uint32_t number, void *ring, uint32_t bbs, __be32 *dbrec, void *doorbell)
    : number(number), ring(static_cast<uint8_t *>(ring)), bbs(bbs), dbrec(dbrec),
      doorbell(static_cast<uint8_t *>(doorbell))
{
}

RawQueue RawQueue::of(const End &end)
{
    mlx5dv_obj object = {};
    mlx5dv_qp qp = {};

    object.qp = {end.qp, &qp};
    require(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP) == 0, "mlx5dv_init_obj");
    return {end.qp->qp_num, qp.sq.buf, qp.sq.wqe_cnt, &qp.dbrec[MLX5_SND_DBR], qp.bf.reg};
}

Bytes RawQueue::compose(uint8_t opcode, const std::vector<Bytes> &segments, uint8_t modifier) const
{
    Bytes wqe(sizeof(mlx5_wqe_ctrl_seg));
    mlx5_wqe_ctrl_seg control = {};

    for (const Bytes &segment : segments) {
        wqe.insert(wqe.end(), segment.begin(), segment.end());
        wqe.resize((wqe.size() + 15) / 16 * 16);
    }
    mlx5dv_set_ctrl_seg(&control, posted, opcode, modifier, number, MLX5_WQE_CTRL_CQ_UPDATE,
                        wqe.size() / 16, 0, 0);
    memcpy(wqe.data(), &control, sizeof(control));
    wqe.resize((wqe.size() + 63) / 64 * 64);
    return wqe;
}

void RawQueue::write(const Bytes &wqe)
{
    for (size_t at = 0; at < wqe.size(); at += 64)
        memcpy(bb(posted++), &wqe[at], 64);
}

void RawQueue::update_dbrec() const
{
    __atomic_store_n(dbrec, htobe32(posted), __ATOMIC_RELEASE);
}

void RawQueue::ring_doorbell(const Bytes &wqe) const
{
    uint64_t word;

    memcpy(&word, wqe.data(), sizeof(word));
    __atomic_store_n(reinterpret_cast<uint64_t *>(doorbell), word, __ATOMIC_RELEASE);
}

void RawQueue::post(const Bytes &wqe)
{
    write(wqe);
    update_dbrec();
    ring_doorbell(wqe);
}

Bytes big_endian(std::initializer_list<uint64_t> values, size_t size)
{
    Bytes bytes;

    for (uint64_t value : values)
        for (size_t i = size; i-- > 0;)
            bytes.push_back(value >> 8 * i);
    return bytes;
}

Bytes pointer_segment(const ibv_sge &sge)
{
    return big_endian({uint64_t(sge.length) << 32 | sge.lkey, sge.addr}, 8);
}

Bytes remote_segment(uint64_t address, uint32_t key)
{
    return big_endian({address, uint64_t(key) << 32}, 8);
}

Bytes inline_segment(const Bytes &data)
{
    Bytes segment = big_endian({MLX5_INLINE_SEG | data.size()}, 4);

    segment.insert(segment.end(), data.begin(), data.end());
    return segment;
}

void Rig::SetUp()
{
    if (!mlx5sim_inject)
        GTEST_SKIP() << "this program tests the simulator, so it needs `mlx5sim run` in front";
}

void Rig::close_all()
{
    for (; !undo.empty(); undo.pop_back())
        undo.back()();
    the_context = nullptr;
    the_pd = nullptr;
}

void Rig::TearDown()
{
    if (!mlx5sim_inject)
        return;
    close_all();
    inject("reset");
    EXPECT_EQ(counter("live_objects"), 0U);
    EXPECT_EQ(counter("pinned_bytes"), 0U);
}

ibv_context *Rig::open_device(int index)
{
    std::string name = "mlx5_" + std::to_string(index);
    ibv_device **devices = made(ibv_get_device_list(nullptr));
    ibv_context *opened = nullptr;

    for (ibv_device **device = devices; *device; device++)
        if (name == ibv_get_device_name(*device))
            opened = ibv_open_device(*device);
    ibv_free_device_list(devices);
    return keep(opened, ibv_close_device);
}

ibv_context *Rig::context()
{
    if (!the_context)
        the_context = open_device(0);
    return the_context;
}

ibv_pd *Rig::pd()
{
    if (!the_pd)
        the_pd = keep(ibv_alloc_pd(context()), ibv_dealloc_pd);
    return the_pd;
}

Buffer Rig::buffer(size_t size, unsigned access)
{
    void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ibv_pd *domain = pd();

    undo.emplace_back([=] { munmap(data, size); });
    return {static_cast<uint8_t *>(data), size,
            keep(ibv_reg_mr(domain, data, size, access), ibv_dereg_mr)};
}

Buffer Rig::buffer(const Bytes &content)
{
    Buffer filled = buffer(content.size());

    filled.fill(content);
    return filled;
}

ibv_cq *Rig::cq(int entries, ibv_comp_channel *channel, uint16_t entry_size)
{
    mlx5dv_cq_init_attr mlx5 = {};
    ibv_cq_init_attr_ex attr = {};

    attr.cqe = entries;
    attr.channel = channel;
    attr.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_TM_INFO;
    mlx5.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE;
    mlx5.cqe_size = entry_size;
    return keep(ibv_cq_ex_to_cq(mlx5dv_create_cq(context(), &attr, &mlx5)), ibv_destroy_cq);
}

ibv_srq *Rig::srq(uint32_t entries)
{
    ibv_srq_init_attr attr = {nullptr, {entries, 2, 0}};

    return keep(ibv_create_srq(pd(), &attr), ibv_destroy_srq);
}

End Rig::end(const Shape &shape)
{
    mlx5dv_qp_init_attr mlx5 = {};
    ibv_qp_init_attr_ex attr = {};

    attr.send_cq = attr.recv_cq = shape.cq ? shape.cq : cq(255);
    attr.srq = shape.srq;
    attr.cap = {shape.send_wrs, shape.srq ? 0 : shape.receive_wrs, 4, 4, 100};
    attr.qp_type = shape.type;
    attr.comp_mask = IBV_QP_INIT_ATTR_PD;
    attr.pd = pd();
    mlx5.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
    mlx5.create_flags = shape.create_flags;
    return {keep(mlx5dv_create_qp(context(), &attr, &mlx5), ibv_destroy_qp), attr.send_cq};
}

void Rig::pair(const Route &route, const Shape &shape_a, const Shape &shape_b)
{
    a = end(shape_a);
    b = end(shape_b);
    a.connect(b.qp->qp_num, route);
    b.connect(a.qp->qp_num, route);
}

ibv_async_event Rig::next_event()
{
    ibv_async_event event;

    require(readable(context()->async_fd, DEADLINE_MS) &&
                ibv_get_async_event(context(), &event) == 0,
            "no asynchronous event came");
    ibv_ack_async_event(&event);
    return event;
}
