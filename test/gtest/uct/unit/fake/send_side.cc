/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets the sending side up, and reads its rings by byte offsets. */
#include "uct/unit/fake/send_side.h"

namespace
{
constexpr char unwritten = '\xdb';
}

SendQueue::SendQueue(rcx_tx_t &tx, uint32_t qpn)
    : rcx_sq_t{}, ring_(tx.plan->ring_bbs), doorbell_{reinterpret_cast<rcx_bb_t *>(register_)},
      qpn_(qpn)
{
    const rcx_txwq_memory_t memory = {ring_.data(), tx.plan->ring_bbs, &record_, qpn};
    rcx_fault_t fault;

    memset(register_, unwritten, sizeof(register_));
    require(rcx_sq_init(this, &tx, &fault) == UCS_OK &&
                rcx_tx_map_qp(&tx, qpn, this, &fault) == UCS_OK,
            "a queue can be made");
    rcx_txwq_init(&txwq, &memory, &doorbell_);
}

SendQueue::~SendQueue()
{
    rcx_tx_unmap_qp(tx, qpn_, this);
    rcx_sq_cleanup(this);
}

std::string SendQueue::read(uint64_t position) const
{
    const size_t size = 16 * big_endian_at(&ring_[position % ring_.size()], 7, 1);
    std::string bytes;

    while (bytes.size() < size)
        bytes += bytes_at(&ring_[position++ % ring_.size()], 64);
    return bytes.substr(0, size);
}

size_t SendQueue::fetch()
{
    const uint64_t end = fetched + uint16_t(big_endian_at(&record_, 0, 4) - fetched);
    const size_t before = in_flight.size();

    while (fetched != end) {
        const Wqe &wqe = in_flight.emplace_back(Wqe{fetched, read(fetched)});
        require(wqe.at(1, 2) == uint16_t(fetched), "a WQE's index is its position");
        require(wqe.at(4, 3) == qpn_, "a WQE names its QP");
        require(wqe.bbs() <= tx->format.max_bbs, "a WQE keeps to the format's size");
        fetched += wqe.bbs();
        require(fetched <= end, "the doorbell record counts whole WQEs");
    }
    require(fetched - announced <= ring_.size(), "the ring holds all that is in flight");
    return in_flight.size() - before;
}

std::string SendQueue::take_doorbell()
{
    const bool first_is_next = doorbell_.half == reinterpret_cast<rcx_bb_t *>(register_);
    std::string half(register_ + (first_is_next ? 256 : 0), 256);

    require(std::string(register_ + 512, 256) == std::string(256, unwritten),
            "writes stay inside the register");
    memset(register_, unwritten, sizeof(register_));
    while (!half.empty() && half.substr(half.size() - 8) == std::string(8, unwritten))
        half.resize(half.size() - 8);
    return half;
}

void SendQueue::write_cqe(uint8_t opcode, const Wqe &wqe)
{
    static_cast<FakeAdapter *>(tx->adapter)
        ->write(reservation.cq->queue, {opcode, qpn_, uint16_t(wqe.position)});
    announced = executed;
}

void SendQueue::execute(size_t count)
{
    for (; count != 0 && !in_flight.empty(); count--, in_flight.pop_front()) {
        const Wqe &wqe = in_flight.front();
        require(read(wqe.position) == wqe.bytes, "a WQE stays as it is while in flight");
        wqe.execute();
        executed += wqe.bbs();
        if (wqe.is_signalled())
            write_cqe(MLX5_CQE_REQ, wqe);
    }
}

void SendQueue::fail()
{
    for (; !in_flight.empty(); in_flight.pop_front()) {
        executed += in_flight.front().bbs();
        write_cqe(MLX5_CQE_REQ_ERR, in_flight.front());
    }
}

SendSide::SendSide(const SendShape &shape, rcx_tx_calls_t calls) : calls_(calls)
{
    rcx_fault_t fault;

    plan.ring_bbs = plan.max_in_flight = shape.ring_bbs;
    plan.signal_interval = shape.signal_interval;
    plan.segment_size = plan.tag_segment_size = plan.max_get = buffer_size;
    plan.strides = 1;
    plan.get_bytes = INT64_MAX;
    plan.fence_flag = RCX_WQE_FENCE;
    plan.tx.cq = {shape.cq_entries, 64, false, 8};
    rcx_tx_init(&tx, &plan, shape.format, &adapter, &calls_, &slow);
    tx.mmio_mode = RCX_MMIO_BF_POST;
    tx.sink = rcx_dma(reinterpret_cast<uintptr_t>(&sink_), key);
    require(rcx_send_cq_create(&adapter, &tx.cq, &plan.tx.cq, 0, shape.format.max_bbs, &fault) ==
                UCS_OK,
            "a CQ can be made");

    fill(tx.buffers, shape.buffers, buffer_size);
    fill(tx.replies, shape.buffers, 0);
    fill(device_slots_, shape.device_slots, device_slot_size);
    for (rcx_send_op_t *op = device_slots_.free; op != nullptr; op = op->next) {
        op->on_device = op->data;
        op->wqe_flags = RCX_WQE_SIGNALLED;
    }
    tx.device_slots = &device_slots_;
    tx.device_slot_size = shape.device_slots != 0 ? device_slot_size : 0;
}

SendSide::~SendSide()
{
    queues.clear();
    rcx_send_cq_destroy_all(&adapter, &tx.cq);
    rcx_tx_cleanup(&tx);
}

void SendSide::fill(rcx_pool_t &pool, size_t count, size_t size)
{
    pool.kind = RCX_POOL_FIXED;
    for (pool.size = 0; pool.size < count; pool.size++) {
        auto *op = reinterpret_cast<rcx_send_op_t *>(
            ops_.emplace_back((sizeof(rcx_send_op_t) + size) / sizeof(rcx_bb_t)).data());
        op->pool = &pool;
        op->address = htobe64(size != 0 ? uintptr_t(op->data) : uintptr_t(&op->reply));
        op->key = htobe32(key);
        rcx_send_op_free(op);
    }
}

SendQueue &SendSide::add_queue()
{
    /* Far enough apart to fill several pages of the table. */
    return queues.emplace_back(tx, 0xabc + queues.size() * 1001);
}

unsigned SendSide::poll()
{
    unsigned count = 0;

    for (rcx_send_cq_t *cq = &tx.cq; cq != nullptr; cq = cq->next) {
        while (rcx_cq_has_more(&cq->queue.ring))
            count += rcx_tx_poll(&tx, &cq->queue.ring, true);
    }
    return count;
}
