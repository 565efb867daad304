/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes queues on the heap, and writes CQEs by byte offsets. */
#include "uct/unit/fake/adapter.h"

void require(bool holds, const std::string &claim)
{
    if (!holds)
        throw std::runtime_error("it is not true that " + claim);
}

FakeAdapter::FakeAdapter() : rcx_adapter_t{}
{
    driver = &driver_;
    port = &port_;
    caps = &caps_;
    snprintf(port_.name, sizeof(port_.name), "fake:1");
    port_.max_message = 1 << 30;
    caps_.max_cq_entries = 1 << 16;
    caps_.atomics.plain_sizes = 8;
    caps_.atomics.masked_sizes = 4 | 8;

    driver_.create_cq = [](rcx_adapter_t *adapter, rcx_completion_queue_t *queue,
                           rcx_cq_memory_t *memory, rcx_fault_t *) {
        std::deque<Cq> &all = static_cast<FakeAdapter *>(adapter)->cqs_;
        require(memory->entry_size == 64, "a CQE has 64 bytes");
        queue->handle.number = all.size();
        Cq &cq = all.emplace_back(Cq{std::vector<rcx_bb_t>(memory->count), {}, 0});
        memory->entries = reinterpret_cast<uint8_t *>(cq.entries.data());
        memory->dbrec = cq.record;
        return UCS_OK;
    };
    driver_.create_srq = [](rcx_adapter_t *adapter, rcx_handle_t *, const rcx_srq_spec_t *,
                            rcx_srq_memory_t *memory, rcx_fault_t *) {
        auto &self = *static_cast<FakeAdapter *>(adapter);
        self.srq_entries.resize((memory->count + 1) / 2);
        memory->entries = reinterpret_cast<uint8_t *>(self.srq_entries.data());
        memory->dbrec = &self.srq_record;
        return UCS_OK;
    };
    driver_.destroy_cq = driver_.destroy_srq = [](rcx_adapter_t *, rcx_handle_t *) {};
}

uint32_t FakeAdapter::free_entries(const rcx_completion_queue_t &queue) const
{
    const Cq &cq = cqs_[queue.handle.number];
    return cq.entries.size() - ((cq.written - big_endian_at(cq.record, 0, 4)) & 0xffffff);
}

void FakeAdapter::write(const rcx_completion_queue_t &queue, const Cqe &cqe)
{
    require(free_entries(queue) != 0, "the CQ has room");
    Cq &cq = cqs_[queue.handle.number];
    auto *entry = reinterpret_cast<uint8_t *>(&cq.entries[cq.written % cq.entries.size()]);
    const auto put = [&](size_t offset, size_t size, uint32_t value) {
        for (size_t i = 0; i < size; i++)
            entry[offset + i] = value >> 8 * (size - 1 - i);
    };

    memset(entry, 0, 64);
    std::copy(cqe.scattered.begin(), cqe.scattered.end(), entry);
    put(36, 4, cqe.immediate);
    put(44, 4, cqe.length);
    put(57, 3, cqe.qpn);
    put(60, 2, cqe.counter);
    put(63, 1, cqe.opcode << 4 | !cqe.scattered.empty() << 2 | cq.written / cq.entries.size() % 2);
    cq.written++;
}
