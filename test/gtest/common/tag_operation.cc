/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls and callbacks of tag offload. */
#include "common/tag_operation.h"

#include <gtest/gtest.h>

namespace
{

void note_match(uct_tag_context_t *context)
{
    auto *self = static_cast<TagReceive *>(context);
    self->consumed++;
    if (self->on_consumed)
        self->on_consumed();
}

void note_completion(uct_tag_context_t *context, uct_tag_t tag, uint64_t immediate, size_t length,
                     void *inline_data, ucs_status_t status)
{
    auto *self = static_cast<TagReceive *>(context);
    self->completed++;
    self->status = status;
    self->sender_tag = tag;
    self->immediate = immediate;
    if (status == UCS_OK) {
        ASSERT_LE(length, self->buffer.length);
        auto *data = static_cast<uint8_t *>(inline_data);
        self->bytes = Span{data != nullptr ? data : self->buffer.data, length}.bytes();
    }
    if (self->on_completed)
        self->on_completed();
}

void note_request(uct_tag_context_t *context, uct_tag_t tag, const void *header, unsigned length,
                  ucs_status_t status, unsigned)
{
    static_cast<TagReceive *>(context)->is_request = true;
    note_completion(context, tag, 0, length, const_cast<void *>(header), status);
}

} // namespace

void PrintTo(TagOp op, std::ostream *out)
{
    static const char *const names[] = {"eager_short", "eager_bcopy", "eager_zcopy", "rendezvous",
                                        "rendezvous_request"};
    *out << names[static_cast<int>(op)];
}

size_t length_limit(const uct_iface_attr_t &attr, TagOp op)
{
    const auto &cap = attr.cap.tag;
    const size_t most[] = {cap.eager.max_short, cap.eager.max_bcopy, cap.eager.max_zcopy,
                           cap.rndv.max_zcopy, cap.rndv.max_hdr};
    return most[static_cast<int>(op)];
}

ucs_status_t try_post(uct_ep_h ep, const TagSend &message, void *&handle)
{
    Span data = message.data;
    const uct_iov_t iov = data.iov();
    switch (message.op) {
    case TagOp::eager_short:
        return uct_ep_tag_eager_short(ep, message.tag, data.data, data.length);
    case TagOp::eager_bcopy:
        return static_cast<ucs_status_t>(std::min<ssize_t>(
            uct_ep_tag_eager_bcopy(ep, message.tag, message.immediate, pack_span, &data, 0), 0));
    case TagOp::eager_zcopy:
        return uct_ep_tag_eager_zcopy(ep, message.tag, message.immediate, &iov, 1, 0,
                                      message.completion);
    case TagOp::rendezvous:
        handle = uct_ep_tag_rndv_zcopy(ep, message.tag, message.header.data(),
                                       message.header.size(), &iov, 1, 0, message.completion);
        return UCS_PTR_IS_ERR(handle) ? UCS_PTR_RAW_STATUS(handle) : UCS_INPROGRESS;
    default:
        return uct_ep_tag_rndv_request(ep, message.tag, data.data, data.length, 0);
    }
}

TagReceive::TagReceive(uct_tag_t tag, uct_tag_t mask, Span buffer)
    : uct_tag_context_t{note_match, note_completion, note_request, {}}, tag(tag), mask(mask),
      buffer(buffer)
{
}

ucs_status_t TagReceive::post(const Node &node)
{
    const uct_iov_t iov = buffer.iov();
    return uct_iface_tag_recv_zcopy(node.iface, tag, mask, &iov, 1, this);
}

void TagReceive::wait(Caller caller) const
{
    progress_until([&] { return completed != 0; }, caller);
}
