/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens nodes with tag offload, and takes their unexpected messages. */
#include "common/tags.h"

const std::vector<Variant> &tag_queues()
{
    static const std::vector<Variant> queues = {
        {"single_packet", {{"TM_MP_SRQ_ENABLE", "no"}}},
        {"strides_8", {{"TM_MP_SRQ_ENABLE", "yes"}, {"TM_MP_NUM_STRIDES", "8"}}},
        {"strides_16", {{"TM_MP_SRQ_ENABLE", "yes"}, {"TM_MP_NUM_STRIDES", "16"}}},
    };
    return queues;
}

bool tags_are_matched()
{
    /* Stock 1.13 aborts when it sets tag offload up on RoCE. */
    return profile().tags && !on_xrc() && (on_rcx() || profile().infiniband);
}

void TagFixture::TearDown()
{
    release_descriptors();
    Fixture::TearDown();
}

NodeOptions TagFixture::with_tags(const Settings &settings)
{
    NodeOptions options(
        Settings{{"TM_ENABLE", "y"}, {"RX_QUEUE_LEN", "256"}, {"TX_BUFS_GROW", "64"}} + settings);
    options.adjust = [this](uct_iface_params_t &params) {
        params.field_mask |=
            UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB | UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_ARG |
            UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_ARG |
            UCT_IFACE_PARAM_FIELD_RX_HEADROOM;
        params.eager_cb = on_eager;
        params.rndv_cb = on_rendezvous;
        params.eager_arg = params.rndv_arg = this;
        params.rx_headroom = headroom;
    };
    return options;
}

void TagFixture::open_tag_pair(const Settings &settings)
{
    open_pair(with_tags(settings));
    if (!sender->has(UCT_IFACE_FLAG_TAG_EAGER_BCOPY | UCT_IFACE_FLAG_TAG_RNDV_ZCOPY))
        give_up("the interface offers no tag matching");
}

void *TagFixture::send(uct_ep_h endpoint, const TagSend &message, Caller caller)
{
    void *handle = nullptr;
    ucs_status_t status = retry([&] { return try_post(endpoint, message, handle); }, caller);
    if (status != UCS_INPROGRESS)
        require_ok(status, caller);
    return handle;
}

TagReceive &TagFixture::expect(uct_tag_t tag, size_t length, uct_tag_t mask)
{
    if (target_used_ + length > target.length)
        target_used_ = 0;
    auto &receive = make<TagReceive>(tag, mask, target.sub(target_used_, length));
    target_used_ += length + 1;
    require_ok(receive.post(*receiver));
    progress_until_quiet();
    return receive;
}

void TagFixture::await_unexpected(size_t count, Caller caller)
{
    progress_until([&] { return unexpected.size() >= count; }, caller);
}

size_t TagFixture::max_length(TagOp op) const
{
    return std::min(length_limit(sender->attr, op), buffer_length / 2);
}

ucs_status_t TagFixture::keep(const void *data, size_t length, unsigned flags)
{
    if (!keep_descriptors || (flags & UCT_CB_PARAM_FLAG_DESC) == 0)
        return UCS_OK;
    const Span descriptor = {static_cast<uint8_t *>(const_cast<void *>(data)) - headroom,
                             headroom + length};
    descriptor.first(headroom).randomize();
    kept_.emplace_back(descriptor, descriptor.bytes());
    return UCS_INPROGRESS;
}

void TagFixture::release_descriptors()
{
    for (const auto &[descriptor, bytes] : std::exchange(kept_, {})) {
        EXPECT_EQ("", difference(descriptor.bytes(), bytes));
        uct_iface_release_desc(descriptor.data);
    }
}

ucs_status_t TagFixture::on_eager(void *self, void *data, size_t length, unsigned flags,
                                  uct_tag_t tag, uint64_t immediate, void **context)
{
    auto *test = static_cast<TagFixture *>(self);
    const bool first = (flags & UCT_CB_PARAM_FLAG_FIRST) != 0;
    Unexpected &message =
        first ? test->make<Unexpected>(Unexpected{tag}) : *static_cast<Unexpected *>(*context);
    EXPECT_EQ(message.tag, tag);
    message.bytes.append(static_cast<char *>(data), length);
    message.immediate = immediate;
    message.fragments++;
    /* UCP keeps a header of its own in front of each later fragment. */
    EXPECT_TRUE(first || !on_rcx() || (flags & UCT_CB_PARAM_FLAG_DESC) != 0);
    if (first && test->on_unexpected)
        test->on_unexpected(message);
    if ((flags & UCT_CB_PARAM_FLAG_MORE) != 0)
        *context = &message;
    else
        test->unexpected.push_back(message);
    return test->keep(data, length, flags);
}

ucs_status_t TagFixture::on_rendezvous(void *self, unsigned flags, uint64_t tag, const void *header,
                                       unsigned header_length, uint64_t address, size_t length,
                                       const void *packed_key)
{
    auto *test = static_cast<TagFixture *>(self);
    Unexpected &message = test->make<Unexpected>(
        Unexpected{tag, 0, {static_cast<const char *>(header), header_length}, 1, true});
    if (address != 0) {
        uct_rkey_bundle_t bundle = {};
        EXPECT_EQ(UCS_OK, uct_rkey_unpack(test->receiver->component, packed_key, &bundle));
        message.remote = {reinterpret_cast<uint8_t *>(address), length, nullptr, bundle.rkey};
    }
    if (test->on_unexpected)
        test->on_unexpected(message);
    test->unexpected.push_back(message);
    return test->keep(header, header_length, flags);
}
