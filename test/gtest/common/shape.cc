/* SPDX-License-Identifier: BSD-3-Clause */
/* Draws the shape of a request. */
#include "common/shape.h"

size_t random_length(Random &random, Limits range, size_t longest)
{
    const size_t most = std::min(range.max_length, std::max(longest, range.min_length));
    if (random.one_in(200))
        return most;
    const size_t spread = random.one_in(30) ? most : random.one_in(2) ? 300 : 70;
    return random.between(range.min_length, std::min(most, range.min_length + spread));
}

void split_at_random(Random &random, const uct_iface_attr_t &attr, Transfer &transfer)
{
    size_t left = transfer.local.length;
    if (transfer.op == Op::am_zcopy) {
        transfer.header_length = random.between(0, std::min(left, attr.cap.am.max_hdr));
        left -= transfer.header_length;
    }
    const size_t max_iov = limits(attr, transfer.op).max_iov;
    if (max_iov < 2 || random.one_in(2))
        return;
    for (size_t count = random.between(2, max_iov); count > 1; count--) {
        transfer.pieces.push_back(random.one_in(5) ? 0 : random.between(0, (left + 1) / 2));
        left -= transfer.pieces.back();
    }
    transfer.pieces.push_back(left);
}
