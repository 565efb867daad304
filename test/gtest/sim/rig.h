/* SPDX-License-Identifier: BSD-3-Clause */
/* What the simulator's tests share: a device, connected QPs, and WQEs written by hand. */
#ifndef TEST_SIM_RIG_H
#define TEST_SIM_RIG_H

#include "sim/api/mlx5sim.h"

#include <gtest/gtest.h>
#include <infiniband/mlx5dv.h>

#include <functional>
#include <vector>

/* The preloaded library supplies them. */
#pragma weak mlx5sim_pause
#pragma weak mlx5sim_resume
#pragma weak mlx5sim_settle
#pragma weak mlx5sim_counter
#pragma weak mlx5sim_inject
#pragma weak mlx5sim_qp_attribute

using Bytes = std::vector<uint8_t>;

constexpr int DEADLINE_MS = 20000;
constexpr uint32_t QKEY = 0x1111;
constexpr unsigned ALL_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

/* Ends the test, from a helper of any depth. */
void require(bool condition, const char *what);
template <typename T> T *made(T *object)
{
    require(object != nullptr, "an object could not be made");
    return object;
}

bool eventually(const std::function<bool()> &condition);
bool readable(int fd, int timeout_ms);
uint64_t counter(const char *name);
void inject(const std::string &option);
void settle();
Bytes pattern(size_t size, unsigned seed = 1);

struct Buffer {
    uint8_t *data;
    size_t size;
    ibv_mr *mr;

    uint64_t address(size_t offset = 0) const { return uintptr_t(data) + offset; }
    ibv_sge sge(size_t offset, size_t length) const
    {
        return {address(offset), uint32_t(length), mr->lkey};
    }
    ibv_sge sge() const { return sge(0, size); }
    Bytes bytes(size_t offset, size_t length) const
    {
        return {data + offset, data + offset + length};
    }
    Bytes bytes() const { return bytes(0, size); }
    void fill(const Bytes &from, size_t offset = 0) const;
};

struct Shape {
    ibv_qp_type type = IBV_QPT_RC;
    ibv_srq *srq = nullptr;
    ibv_cq *cq = nullptr;
    uint32_t send_wrs = 64;
    uint32_t receive_wrs = 64;
    uint32_t create_flags = 0; /* MLX5DV_QP_CREATE_* */
};

/* Where a QP sends, and how hard it tries. */
struct Route {
    uint8_t port = 1;
    uint16_t lid = 1;
    int gid_index = -1;
    ibv_gid gid = {};
    uint16_t pkey_index = 0;
    ibv_mtu mtu = IBV_MTU_1024;
    uint32_t send_psn = 0xfffff0; /* so that every test crosses the wrap */
    uint32_t receive_psn = 0xfffff0;
    unsigned access = ALL_ACCESS;
    uint8_t timeout = 8;
    uint8_t retries = 7;
    uint8_t rnr_retries = 7;
    uint8_t reads = 16;

    ibv_ah_attr address() const;
};

struct Request {
    ibv_wr_opcode opcode;
    std::vector<ibv_sge> sges;
    const Buffer *remote = nullptr;
    size_t remote_offset = 0;
    unsigned flags = IBV_SEND_SIGNALED;
    uint64_t operand = 0; /* immediate, addend or comparand */
    uint64_t swap = 0;
};

struct End {
    ibv_qp *qp;
    ibv_cq *cq;

    void connect(uint32_t peer, const Route &route = {}) const;
    void move_to(ibv_qp_state state) const;
    ibv_qp_state state() const;
    void post(const Request &request, uint64_t id = 0) const;
    void receive(std::vector<ibv_sge> sges, uint64_t id = 0) const;
    ibv_wc next() const;
    ibv_wc_status run(const Request &request) const;
    /* Whether no completion comes, even once the adapter has done all that it can. */
    bool is_quiet() const;
};

/* Writes WQEs into a ring and rings for them, one step at a time. */
class RawQueue
{
public:
    RawQueue(uint32_t number, void *ring, uint32_t bbs, __be32 *dbrec, void *doorbell);
    static RawQueue of(const End &end);

    /* A signalled WQE for the next place in the ring, from the segments after its control. */
    Bytes compose(uint8_t opcode, const std::vector<Bytes> &segments, uint8_t modifier = 0) const;
    void write(const Bytes &wqe);
    void update_dbrec() const;
    void ring_doorbell(const Bytes &wqe) const;
    void post(const Bytes &wqe);
    uint8_t *bb(uint16_t counter) const { return ring + size_t(counter % bbs) * 64; }

    uint32_t number;
    uint8_t *ring;
    uint32_t bbs;
    __be32 *dbrec;
    uint8_t *doorbell;
    uint16_t posted = 0;
};

Bytes big_endian(std::initializer_list<uint64_t> values, size_t size);
Bytes pointer_segment(const ibv_sge &sge);
Bytes remote_segment(uint64_t address, uint32_t key);
Bytes inline_segment(const Bytes &data);

/* Opens the device at its first use, so a test may choose the hardware before. */
class Rig : public testing::Test
{
public:
    void SetUp() override;
    void TearDown() override;

    ibv_context *open_device(int index);
    ibv_context *context();
    ibv_pd *pd();
    Buffer buffer(size_t size, unsigned access = ALL_ACCESS);
    Buffer buffer(const Bytes &content);
    ibv_cq *cq(int entries, ibv_comp_channel *channel = nullptr, uint16_t entry_size = 64);
    ibv_srq *srq(uint32_t entries);
    End end(const Shape &shape = {});
    /* Makes and connects `a` and `b`. */
    void pair(const Route &route = {}, const Shape &shape_a = {}, const Shape &shape_b = {});
    ibv_async_event next_event();
    void close_all();

    template <typename T> T *keep(T *object, int (*destroy)(T *))
    {
        made(object);
        undo.emplace_back([=] { EXPECT_EQ(destroy(object), 0); });
        return object;
    }

    End a = {};
    End b = {};
    std::vector<std::function<void()>> undo;

private:
    ibv_context *the_context = nullptr;
    ibv_pd *the_pd = nullptr;
};

#endif
