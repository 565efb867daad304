/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the description of an operation into its UCT call. */
#include "common/operation.h"

#include <gtest/gtest.h>

namespace
{

void count_call(uct_completion_t *base)
{
    auto *self = static_cast<Completion *>(base);
    self->calls++;
    if (self->then)
        self->then();
}

void unpack(void *destination, const void *data, size_t length)
{
    memcpy(destination, data, length);
}

ucs_status_t check_packed(ssize_t result, size_t length)
{
    if (result < 0)
        return static_cast<ucs_status_t>(result);
    EXPECT_EQ(length, static_cast<size_t>(result));
    return UCS_OK;
}

std::vector<uct_iov_t> gather_list(const Transfer &transfer)
{
    size_t offset = transfer.header_length;
    if (transfer.pieces.empty())
        return {transfer.local.sub(offset, transfer.local.length - offset).iov()};
    std::vector<uct_iov_t> iov;
    for (size_t piece : transfer.pieces) {
        iov.push_back(transfer.local.sub(offset, piece).iov());
        offset += piece;
    }
    return iov;
}

ucs_status_t post_vectored(uct_ep_h ep, const Transfer &transfer)
{
    const std::vector<uct_iov_t> iov = gather_list(transfer);
    const Span &remote = transfer.remote;
    switch (transfer.op) {
    case Op::am_short_iov:
        return uct_ep_am_short_iov(ep, transfer.id, iov.data(), iov.size());
    case Op::am_zcopy:
        return uct_ep_am_zcopy(ep, transfer.id, transfer.local.data, transfer.header_length,
                               iov.data(), iov.size(), 0, transfer.completion);
    case Op::put_zcopy:
        return uct_ep_put_zcopy(ep, iov.data(), iov.size(), remote.address(), remote.rkey,
                                transfer.completion);
    default:
        return uct_ep_get_zcopy(ep, iov.data(), iov.size(), remote.address(), remote.rkey,
                                transfer.completion);
    }
}

void require_accepted(ucs_status_t status, Caller caller)
{
    if (status != UCS_INPROGRESS)
        require_ok(status, caller);
}

} // namespace

Completion::Completion(int operations) : uct_completion_t{count_call, operations, UCS_OK} {}

ucs_status_t Completion::wait(Caller caller)
{
    progress_until([&] { return calls != 0; }, caller);
    return status;
}

const std::vector<Op> &all_ops()
{
    static const std::vector<Op> ops = {Op::am_short,  Op::am_short_iov, Op::am_bcopy,
                                        Op::am_zcopy,  Op::put_short,    Op::put_bcopy,
                                        Op::put_zcopy, Op::get_bcopy,    Op::get_zcopy};
    return ops;
}

void PrintTo(Op op, std::ostream *out)
{
    static const char *const names[] = {"am_short",  "am_short_iov", "am_bcopy",
                                        "am_zcopy",  "put_short",    "put_bcopy",
                                        "put_zcopy", "get_bcopy",    "get_zcopy"};
    *out << names[static_cast<int>(op)];
}

bool is_am(Op op)
{
    return op <= Op::am_zcopy;
}

bool is_get(Op op)
{
    return op >= Op::get_bcopy;
}

bool is_zcopy(Op op)
{
    return op == Op::am_zcopy || op == Op::put_zcopy || op == Op::get_zcopy;
}

bool takes_completion(Op op)
{
    return is_zcopy(op) || is_get(op);
}

Limits limits(const uct_iface_attr_t &attr, Op op)
{
    const auto &cap = attr.cap;
    switch (op) {
    case Op::am_short:
        return {sizeof(uint64_t), cap.am.max_short, 0};
    case Op::am_short_iov:
        return {0, cap.am.max_short, cap.am.max_iov};
    case Op::am_bcopy:
        return {0, cap.am.max_bcopy, 0};
    case Op::am_zcopy:
        return {cap.am.min_zcopy, cap.am.max_zcopy, cap.am.max_iov};
    case Op::put_short:
        return {0, cap.put.max_short, 0};
    case Op::put_bcopy:
        return {0, cap.put.max_bcopy, 0};
    case Op::put_zcopy:
        return {cap.put.min_zcopy, cap.put.max_zcopy, cap.put.max_iov};
    case Op::get_bcopy:
        return {0, cap.get.max_bcopy, 0};
    default:
        return {cap.get.min_zcopy, cap.get.max_zcopy, cap.get.max_iov};
    }
}

size_t pack_span(void *destination, void *span)
{
    const auto *source = static_cast<const Span *>(span);
    memcpy(destination, source->data, source->length);
    return source->length;
}

ucs_status_t try_post(uct_ep_h ep, const Transfer &transfer)
{
    Span local = transfer.local;
    const uint64_t address = transfer.remote.address();
    const uct_rkey_t rkey = transfer.remote.rkey;
    switch (transfer.op) {
    case Op::am_short: {
        uint64_t header;
        memcpy(&header, local.data, sizeof(header));
        return uct_ep_am_short(ep, transfer.id, header, local.data + sizeof(header),
                               local.length - sizeof(header));
    }
    case Op::am_bcopy:
        return check_packed(uct_ep_am_bcopy(ep, transfer.id, pack_span, &local, 0), local.length);
    case Op::put_short:
        return uct_ep_put_short(ep, local.data, local.length, address, rkey);
    case Op::put_bcopy:
        return check_packed(uct_ep_put_bcopy(ep, pack_span, &local, address, rkey), local.length);
    case Op::get_bcopy:
        return uct_ep_get_bcopy(ep, unpack, local.data, local.length, address, rkey,
                                transfer.completion);
    default:
        return post_vectored(ep, transfer);
    }
}

uint64_t Atomic::apply(uint64_t before) const
{
    switch (op) {
    case UCT_ATOMIC_OP_ADD:
        return (before + operand) & mask();
    case UCT_ATOMIC_OP_AND:
        return before & operand;
    case UCT_ATOMIC_OP_OR:
        return (before | operand) & mask();
    case UCT_ATOMIC_OP_XOR:
        return (before ^ operand) & mask();
    case UCT_ATOMIC_OP_SWAP:
        return operand & mask();
    default:
        return before == (compare & mask()) ? operand & mask() : before;
    }
}

const std::vector<Atomic> &all_atomics()
{
    static const std::vector<Atomic> atomics = [] {
        std::vector<Atomic> made;
        for (size_t width : {4, 8}) {
            for (int op = 0; op < UCT_ATOMIC_OP_LAST; op++) {
                made.push_back({static_cast<uct_atomic_op_t>(op), width, true});
                if (op < UCT_ATOMIC_OP_SWAP)
                    made.push_back({static_cast<uct_atomic_op_t>(op), width, false});
            }
        }
        return made;
    }();
    return atomics;
}

void PrintTo(const Atomic &atomic, std::ostream *out)
{
    static const char *const names[] = {"add", "and", "or", "xor", "swap", "cswap"};
    *out << (atomic.fetches ? "fetch_" : "post_") << names[atomic.op] << atomic.width * 8;
}

bool supports(const uct_iface_attr_t &attr, const Atomic &atomic)
{
    const auto &cap = atomic.width == 8 ? attr.cap.atomic64 : attr.cap.atomic32;
    return ((atomic.fetches ? cap.fop_flags : cap.op_flags) & UCS_BIT(atomic.op)) != 0;
}

ucs_status_t try_post(uct_ep_h ep, const Atomic &atomic)
{
    const uint64_t address = atomic.remote.address();
    const uct_rkey_t rkey = atomic.remote.rkey;
    const bool wide = atomic.width == 8;
    auto *result64 = static_cast<uint64_t *>(atomic.result);
    auto *result32 = static_cast<uint32_t *>(atomic.result);
    if (!atomic.fetches) {
        return wide ? uct_ep_atomic64_post(ep, atomic.op, atomic.operand, address, rkey)
                    : uct_ep_atomic32_post(ep, atomic.op, atomic.operand, address, rkey);
    }
    if (atomic.op == UCT_ATOMIC_OP_CSWAP) {
        return wide ? uct_ep_atomic_cswap64(ep, atomic.compare, atomic.operand, address, rkey,
                                            result64, atomic.completion)
                    : uct_ep_atomic_cswap32(ep, atomic.compare, atomic.operand, address, rkey,
                                            result32, atomic.completion);
    }
    return wide ? uct_ep_atomic64_fetch(ep, atomic.op, atomic.operand, result64, address, rkey,
                                        atomic.completion)
                : uct_ep_atomic32_fetch(ep, atomic.op, atomic.operand, result32, address, rkey,
                                        atomic.completion);
}

void post(uct_ep_h ep, const Transfer &transfer, Caller caller)
{
    ucs_status_t status = retry([&] { return try_post(ep, transfer); }, caller);
    require_accepted(status, caller);
    /* An operation that is done on return leaves its completion to the caller. */
    Completion *completion = transfer.completion;
    if (status == UCS_OK && completion != nullptr && --completion->count == 0)
        completion->func(completion);
}

void post(uct_ep_h ep, const Atomic &atomic, Caller caller)
{
    require_accepted(retry([&] { return try_post(ep, atomic); }, caller), caller);
}

size_t fill(uct_ep_h ep, const Transfer &transfer, Caller caller)
{
    constexpr size_t more_than_any_queue = 1 << 17;
    for (size_t posted = 0; posted < more_than_any_queue; posted++) {
        ucs_status_t status = try_post(ep, transfer);
        if (status == UCS_ERR_NO_RESOURCE)
            return posted;
        require_accepted(status, caller);
    }
    give_up("the endpoint never runs out of resources", caller);
}

void fill_to_the_brim(uct_ep_h ep, const Transfer &transfer, Caller caller)
{
    constexpr int largest_wqe_bbs = 4;
    fill(ep, transfer, caller);
    for (int i = 0; i < largest_wqe_bbs; i++)
        require_ok(uct_ep_check(ep, 0, nullptr), caller);
}

ucs_status_t flush(uct_ep_h ep, unsigned flags, Caller caller)
{
    /* After a time-out the transport still holds it, so it is then left allocated. */
    auto *completion = new Completion;
    ucs_status_t status = retry([&] { return uct_ep_flush(ep, flags, completion); }, caller);
    if (status == UCS_INPROGRESS)
        status = completion->wait(caller);
    delete completion;
    return status;
}
