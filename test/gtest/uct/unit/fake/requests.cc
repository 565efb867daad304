/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes requests, and reads WQEs by the adapter's layouts alone. */
#include "uct/unit/fake/requests.h"

namespace
{

using Calls = const rcx_post_calls_t &;

template <typename T> std::string bytes_of(const T &value)
{
    return bytes_at(&value, sizeof(value));
}

std::string tag_header(char opcode, uint32_t context, uint64_t tag)
{
    return std::string{opcode, 0, 0, 0} + bytes_of(context) + bytes_of(tag);
}

ucs_status_t status_of_copy(ssize_t returned, size_t length)
{
    require(returned < 0 || size_t(returned) == length, "a bcopy returns its length");
    return returned < 0 ? ucs_status_t(returned) : UCS_OK;
}

} // namespace

Parsed::Parsed(const Wqe &wqe, size_t prefix_segments) : opcode(wqe.opcode())
{
    const bool is_masked = opcode == 0x14 || opcode == 0x15;
    const bool is_atomic = is_masked || opcode == 0x11 || opcode == 0x12;
    size_t at = 16 + 16 * prefix_segments;

    prefix = wqe.bytes.substr(16, at - 16);
    if (opcode != MLX5_OPCODE_SEND && opcode != MLX5_OPCODE_SEND_IMM) {
        address = wqe.at(at, 8);
        key = wqe.at(at + 8, 4);
        at += 16;
    }
    if (is_atomic) {
        operands = wqe.bytes.substr(at, opcode == 0x14 && wqe.at(0, 1) == 9 ? 32 : 16);
        at += operands.size();
    }
    if (at < wqe.bytes.size() && wqe.at(at, 4) >> 31 != 0) {
        inline_bytes = wqe.bytes.substr(at + 4, wqe.at(at, 4) & 0x7fffffff);
        at += (4 + (wqe.at(at, 4) & 0x7fffffff) + 15) / 16 * 16;
    }
    for (; at < wqe.bytes.size(); at += 16) {
        require(wqe.at(at, 4) - 1 < SendSide::buffer_size && wqe.at(at + 4, 4) == SendSide::key,
                "a pointer has a length and a key");
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        pointers.emplace_back(reinterpret_cast<char *>(wqe.at(at + 8, 8)), wqe.at(at, 4));
    }
    require(at == wqe.bytes.size(), "a WQE ends with its last segment");
    require(wqe.at(0, 1) == (!is_masked                   ? 0
                             : pointers.at(0).second == 4 ? 8
                                                          : 9),
            "the modifier gives the size of a masked atomic");
}

std::string Parsed::gather() const
{
    std::string bytes = inline_bytes;
    for (const auto &[start, length] : pointers)
        bytes.append(start, length);
    return bytes;
}

void Parsed::scatter(const std::string &bytes) const
{
    size_t done = 0;
    require(inline_bytes.empty() && gather().size() == bytes.size(), "the response fits exactly");
    for (const auto &[start, length] : pointers)
        done += bytes.copy(start, length, done);
}

uint64_t Parsed::apply(uint64_t word) const
{
    const size_t size = pointers.at(0).second;
    const auto operand = [&](size_t i) { return big_endian_at(operands.data(), i * size, size); };

    switch (opcode) {
    case 0x11:
        return word == operand(1) ? operand(0) : word;
    case 0x12:
        return word + operand(0);
    case 0x14:
        return ((word ^ operand(1)) & operand(3)) != 0
                   ? word
                   : (word & ~operand(2)) | (operand(0) & operand(2));
    default: /* no carry leaves a bit of the second operand */
        return ((word & ~operand(1)) + (operand(0) & ~operand(1))) ^
               ((word ^ operand(0)) & operand(1));
    }
}

/* Small sizes and the limit are the likeliest. */
void Request::fill(Random &random, size_t least, size_t most)
{
    const size_t bound = random.one_in(2) ? std::min<size_t>(most, 70) : most;

    data_.resize(random.one_in(10) ? most : random.between(least, bound));
    uint64_t noise = random.next();
    for (char &byte : data_)
        byte = char((noise = noise * 0x5851f42d4c957f2d + 1) >> 56);
}

void Request::cut(Random &random, std::string &bytes, size_t most_iovs)
{
    size_t count = random.one_in(2) ? 1 : random.between(bytes.empty() ? 0 : 1, most_iovs);

    for (size_t done = 0; count != 0; count--) {
        const size_t left = bytes.size() - done;
        const size_t length = count == 1 ? left : random.below(2 * left / count + 1);
        iovs_.push_back({&bytes[done], length, &memh_, 0, 1});
        done += length;
    }
}

uct_completion_t *Request::perhaps_complete(Random &random)
{
    completes = random.one_in(2);
    return completes ? &done : nullptr;
}

size_t Request::pack(void *to, void *request)
{
    return static_cast<Request *>(request)->data_.copy(static_cast<char *>(to), SIZE_MAX);
}

Request::Request(Random &random, const SendShape &shape) : address(random.next() >> 8 | 8)
{
    const size_t room = size_t{shape.format.max_bbs} * 64 - 16 - size_t{shape.format.prefix} * 16;
    const size_t on_device = shape.device_slots != 0 ? SendSide::device_slot_size : 0;
    const size_t short_send = std::max<size_t>({room - 4, on_device, 320});
    const size_t family = random.below(10);

    if (family < 4)
        make_message(random, room, short_send);
    else if (family < 7)
        make_put(random, room, std::max(room - 20, on_device));
    else if (family == 7)
        make_get(random, room);
    else if (family == 8)
        make_atomic(random);
    else
        make_tagged(random, room, short_send);
}

void Request::make_message(Random &random, size_t room, size_t short_limit)
{
    const uint8_t id = random.below(32);
    const uint64_t word = random.next();

    opcode = MLX5_OPCODE_SEND;
    is_am = costs_credit = true;
    switch (random.below(5)) {
    case 0:
        name = "am_short_iov";
        fill(random, 0, short_limit - 2);
        cut(random, data_, 5);
        post = [this, id](Calls calls, uct_ep_h ep) {
            return calls.am_short_iov(ep, id, iovs_.data(), iovs_.size());
        };
        break;
    case 1:
        name = "am_bcopy";
        fill(random, 0, SendSide::buffer_size - 2);
        post = [this, id](Calls calls, uct_ep_h ep) {
            return status_of_copy(calls.am_bcopy(ep, id, pack, this, 0), data_.size());
        };
        break;
    case 2:
        name = "am_zcopy";
        fill(random, 0, room - 48 - 6);
        header_ = data_;
        fill(random, 0, SendSide::buffer_size - 2 - header_.size());
        cut(random, data_, 3);
        post = [this, id, comp = perhaps_complete(random)](Calls calls, uct_ep_h ep) {
            return calls.am_zcopy(ep, id, header_.data(), header_.size(), iovs_.data(),
                                  iovs_.size(), 0, comp);
        };
        break;
    default:
        name = "am_short";
        header_ = bytes_of(word);
        fill(random, 0, short_limit - 10);
        post = [this, id, word](Calls calls, uct_ep_h ep) {
            return calls.am_short(ep, id, word, data_.data(), data_.size());
        };
    }
    payload = std::string{0, char(id)} + header_ + data_;
}

void Request::make_put(Random &random, size_t room, size_t short_limit)
{
    const size_t kind = random.below(6);

    accesses = true;
    costs_credit = kind < 2;
    opcode = costs_credit ? MLX5_OPCODE_RDMA_WRITE_IMM : MLX5_OPCODE_RDMA_WRITE;
    immediate = costs_credit ? random.next() : 0;
    switch (kind) {
    case 0:
        name = "notify_short";
        fill(random, 0, std::min<size_t>(room - 20, RCX_PUT_NOTIFY_MAX_SHORT));
        post = [this](Calls calls, uct_ep_h ep) {
            return calls.notify_short(ep, data_.data(), data_.size(), address, rkey, immediate);
        };
        break;
    case 1:
    case 2:
        name = costs_credit ? "notify_zcopy" : "put_zcopy";
        fill(random, 0, SendSide::buffer_size);
        cut(random, data_, room / 16 - 1);
        post = [this, comp = perhaps_complete(random)](Calls calls, uct_ep_h ep) {
            return costs_credit
                       ? calls.notify_zcopy(ep, iovs_.data(), iovs_.size(), address, rkey,
                                            immediate, comp)
                       : calls.put_zcopy(ep, iovs_.data(), iovs_.size(), address, rkey, comp);
        };
        break;
    case 3:
        name = "put_bcopy";
        fill(random, 0, SendSide::buffer_size);
        post = [this](Calls calls, uct_ep_h ep) {
            return status_of_copy(calls.put_bcopy(ep, pack, this, address, rkey), data_.size());
        };
        break;
    default:
        name = "put_short";
        fill(random, 0, short_limit);
        post = [this](Calls calls, uct_ep_h ep) {
            return calls.put_short(ep, data_.data(), data_.size(), address, rkey);
        };
    }
    payload = data_;
}

void Request::make_get(Random &random, size_t room)
{
    const bool copies = random.one_in(2);
    uct_completion_t *comp = perhaps_complete(random);

    name = copies ? "get_bcopy" : "get_zcopy";
    opcode = MLX5_OPCODE_RDMA_READ;
    accesses = responds = has_result = true;
    fill(random, copies ? 0 : 1, SendSide::buffer_size);
    payload = data_;
    result.resize(payload.size());
    cut(random, result, room / 16 - 1);
    post = [this, copies, comp](Calls calls, uct_ep_h ep) {
        const auto unpack = [](void *to, const void *from, size_t size) { memcpy(to, from, size); };
        return copies
                   ? calls.get_bcopy(ep, unpack, result.data(), result.size(), address, rkey, comp)
                   : calls.get_zcopy(ep, iovs_.data(), iovs_.size(), address, rkey, comp);
    };
}

void Request::make_atomic(Random &random)
{
    const auto op =
        random.pick<uct_atomic_op_t>({UCT_ATOMIC_OP_ADD, UCT_ATOMIC_OP_AND, UCT_ATOMIC_OP_OR,
                                      UCT_ATOMIC_OP_XOR, UCT_ATOMIC_OP_SWAP, UCT_ATOMIC_OP_CSWAP});
    const bool wide = random.one_in(2);
    const uint64_t mask = wide ? UINT64_MAX : UINT32_MAX, value = random.next() & mask;
    const uint64_t word = word_before = random.next() & mask;
    const uint64_t compare = word ^ random.below(2);

    name = "atomic";
    accesses = responds = true;
    atomic_size = wide ? 8 : 4;
    completes = has_result = op >= UCT_ATOMIC_OP_SWAP || random.one_in(2);
    word_after = op == UCT_ATOMIC_OP_ADD                       ? (word + value) & mask
                 : op == UCT_ATOMIC_OP_AND                     ? word & value
                 : op == UCT_ATOMIC_OP_OR                      ? word | value
                 : op == UCT_ATOMIC_OP_XOR                     ? word ^ value
                 : op == UCT_ATOMIC_OP_SWAP || compare == word ? value
                                                               : word;
    payload = bytes_of(word).substr(0, atomic_size);
    result.resize(atomic_size);
    post = [this, op, wide, value, compare](Calls calls, uct_ep_h ep) {
        auto *to64 = reinterpret_cast<uint64_t *>(result.data());
        auto *to32 = reinterpret_cast<uint32_t *>(result.data());
        if (op == UCT_ATOMIC_OP_CSWAP)
            return wide ? calls.cswap64(ep, compare, value, address, rkey, to64, &done)
                        : calls.cswap32(ep, compare, value, address, rkey, to32, &done);
        if (has_result)
            return wide ? calls.fetch64_adding(ep, op, value, to64, address, rkey, &done)
                        : calls.fetch32(ep, op, value, to32, address, rkey, &done);
        return wide ? calls.post64_adding(ep, op, value, address, rkey)
                    : calls.post32(ep, op, value, address, rkey);
    };
}

void Request::make_tagged(Random &random, size_t room, size_t short_limit)
{
    constexpr char rendezvous = 1, eager = 3;
    const size_t kind = random.below(5);
    const uint64_t tag = random.next(), extra = kind < 2 && random.one_in(2) ? random.next() : 0;

    opcode = extra != 0 || kind == 3 ? MLX5_OPCODE_SEND_IMM : MLX5_OPCODE_SEND;
    immediate = be32toh(uint32_t(extra));
    switch (kind) {
    case 0:
        name = "eager_bcopy";
        fill(random, 0, SendSide::buffer_size - 16);
        post = [this, tag, extra](Calls calls, uct_ep_h ep) {
            return status_of_copy(calls.eager_bcopy(ep, tag, extra, pack, this, 0), data_.size());
        };
        break;
    case 1:
        name = "eager_zcopy";
        fill(random, 0, SendSide::buffer_size - 16);
        cut(random, data_, room / 16 - 2);
        post = [this, tag, extra, comp = perhaps_complete(random)](Calls calls, uct_ep_h ep) {
            return calls.eager_zcopy(ep, tag, extra, iovs_.data(), iovs_.size(), 0, comp);
        };
        break;
    case 2:
        name = "eager_short";
        fill(random, 0, short_limit - 16);
        post = [this, tag](Calls calls, uct_ep_h ep) {
            return calls.eager_short(ep, tag, data_.data(), data_.size());
        };
        break;
    case 3:
        name = "rendezvous_request";
        fill(random, 0, room - 20);
        post = [this, tag](Calls calls, uct_ep_h ep) {
            return calls.rendezvous_request(ep, tag, data_.data(), data_.size(), 0);
        };
        break;
    default:
        name = "rendezvous";
        fill(random, 0, rendezvous_header_room);
        post = [this, tag](Calls calls, uct_ep_h ep) {
            const uct_iov_t source = {this, 100, &memh_, 0, 1};
            void *id = calls.rendezvous(ep, tag, data_.data(), data_.size(), &source, 1, 0, &done);
            payload = tag_header(rendezvous, uintptr_t(id), tag) +
                      bytes_of(htobe64(uintptr_t(this))) + bytes_of(htobe32(memh_)) +
                      bytes_of(htobe32(100)) + data_;
            return UCS_PTR_STATUS(id);
        };
    }
    payload = tag_header(eager, extra >> 32, tag) + data_;
}
