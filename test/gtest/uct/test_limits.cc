/* SPDX-License-Identifier: BSD-3-Clause */
/* What an interface advertises, and the refusal of what goes past it. */
#include "common/fixture.h"

namespace
{

using Capabilities = Fixture;

TEST_F(Capabilities, HoldAllThatUcpNeeds)
{
    const Node &node = add_node();
    for (uint64_t flag :
         {UCT_IFACE_FLAG_AM_SHORT, UCT_IFACE_FLAG_AM_BCOPY, UCT_IFACE_FLAG_AM_ZCOPY,
          UCT_IFACE_FLAG_PUT_SHORT, UCT_IFACE_FLAG_PUT_BCOPY, UCT_IFACE_FLAG_PUT_ZCOPY,
          UCT_IFACE_FLAG_GET_BCOPY, UCT_IFACE_FLAG_GET_ZCOPY, UCT_IFACE_FLAG_PENDING,
          UCT_IFACE_FLAG_CB_SYNC, UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE,
          UCT_IFACE_FLAG_ERRHANDLE_REMOTE_MEM, UCT_IFACE_FLAG_ERRHANDLE_ZCOPY_BUF})
        EXPECT_TRUE(node.has(flag)) << "bit " << __builtin_ctzl(flag);
    EXPECT_EQ(!on_rc(), node.has(UCT_IFACE_FLAG_CONNECT_TO_IFACE));
    EXPECT_EQ(on_rc(), node.has(UCT_IFACE_FLAG_CONNECT_TO_EP));
    EXPECT_TRUE(node.has(UCT_IFACE_FLAG_EP_CHECK) || (on_dc() && !on_rcx()));
#ifdef UCT_IFACE_FLAG_INTER_NODE
    EXPECT_TRUE(node.has(UCT_IFACE_FLAG_INTER_NODE));
#endif
    const uint64_t events =
        UCT_IFACE_FLAG_EVENT_FD | UCT_IFACE_FLAG_EVENT_RECV | UCT_IFACE_FLAG_EVENT_SEND_COMP;
    EXPECT_EQ(events, node.attr.cap.event_flags & events);
    EXPECT_EQ(on_rc() ? 256U : SIZE_MAX, node.attr.max_num_eps);
}

TEST_F(Capabilities, ClaimNothingThatIsMissing)
{
    const Node &node = add_node();
    EXPECT_EQ(0U, node.attr.cap.flags &
                      (UCT_IFACE_FLAG_GET_SHORT | UCT_IFACE_FLAG_CB_ASYNC |
                       UCT_IFACE_FLAG_TAG_EAGER_SHORT | UCT_IFACE_FLAG_TAG_EAGER_BCOPY |
                       UCT_IFACE_FLAG_TAG_RNDV_ZCOPY));
}

/* UCP's protocol thresholds, and so a peer's expectations, follow from these. */
TEST_F(Capabilities, LimitsAreAtLeastStocks)
{
    const auto &cap = add_node({{{"DM_COUNT", "0"}, {"TX_INLINE_RESP", "64"}}}).attr.cap;
    const unsigned av = on_dc() ? 48 : 0; /* the long address vector */
    EXPECT_GE(cap.am.max_short, 234U - av);
    EXPECT_GE(cap.put.max_short, 220U - av);
    EXPECT_GE(cap.am.max_hdr, 186U - av);
    EXPECT_GE(cap.am.max_iov, 3U);
    EXPECT_GE(cap.put.max_iov, 14U - av / 16);
    EXPECT_GE(cap.get.max_iov, 14U - av / 16);
    EXPECT_LE(cap.get.min_zcopy, 65U);
    EXPECT_GE(cap.put.max_zcopy, 1U << 30);
    EXPECT_GE(cap.get.max_zcopy, 1U << 30);
}

TEST_F(Capabilities, CopyLimitsFollowTheSegmentSize)
{
    for (size_t segment : {1024, 8256, 20000}) {
        const auto &cap = add_node({{{"SEG_SIZE", std::to_string(segment)}}}).attr.cap;
        EXPECT_EQ(segment - 2, cap.am.max_bcopy);
        EXPECT_EQ(segment - 2, cap.am.max_zcopy);
        EXPECT_EQ(segment, cap.put.max_bcopy);
        EXPECT_EQ(segment, cap.get.max_bcopy);
    }
}

TEST_F(Capabilities, GetLimitFollowsItsSetting)
{
    EXPECT_EQ(8192U, add_node({{{"MAX_GET_ZCOPY", "8k"}}}).attr.cap.get.max_zcopy);
}

/* Unlike uct_config_modify, this wants the prefix of every table on the way. */
ONLY_IF(!ucx_at_least(14), "the nesting is that of UCX 1.13");
TEST_F(Capabilities, SettingIsReadUnderStocksNestedName)
{
    uct_iface_config_t *config;
    char value[32] = "";
    require_ok(
        uct_md_iface_config_read(add_node().md, transport_name(), nullptr, nullptr, &config));
    const char *name = on_dc() ? "DC_RC_IB_TX_QUEUE_LEN" : "RC_RC_IB_TX_QUEUE_LEN";
    EXPECT_EQ(UCS_OK, uct_config_get(config, name, value, sizeof(value)));
    EXPECT_STREQ(on_dc() ? "128" : "256", value);
    uct_config_release(config);
}

CASES_ONLY_IF("Refusal.*", on_rcx(), "stock checks parameters only in debug builds");

class Refusal : public Fixture
{
protected:
    void expect_refused(const std::function<ssize_t()> &call)
    {
        logs::capture();
        logs::clear();
        const sim::Delta doorbells("doorbells");
        EXPECT_EQ(UCS_ERR_INVALID_PARAM, static_cast<ucs_status_t>(call()));
        EXPECT_EQ(1U, logs::count({}, UCS_LOG_LEVEL_ERROR));
        EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, 0, nullptr)) << "something is in flight";
        progress_until_quiet();
        EXPECT_TRUE(receiver->inbox.empty());
        EXPECT_TRUE(target.is_clear());
        EXPECT_EQ(0U, sim::present() ? doorbells() : 0);
    }

    void expect_refused(Transfer transfer)
    {
        transfer.completion = &make<Completion>();
        expect_refused([&] { return try_post(*ep, transfer); });
        EXPECT_EQ(1, transfer.completion->count);
    }

    /* A pack callback that wrote past the limit would already have done harm; this one only lies.
     */
    ssize_t claim_packed(Op op, size_t length)
    {
        auto claim = [](void *, void *claimed) { return *static_cast<size_t *>(claimed); };
        return op == Op::am_bcopy
                   ? uct_ep_am_bcopy(*ep, 0, claim, &length, 0)
                   : uct_ep_put_bcopy(*ep, claim, &length, target.address(), target.rkey);
    }

    void expect_length_refused(Op op, size_t length)
    {
        SCOPED_TRACE(testing::PrintToString(op) + " of " + std::to_string(length));
        if (op == Op::am_bcopy || op == Op::put_bcopy)
            expect_refused([&] { return claim_packed(op, length); });
        else
            expect_refused(transfer(op, length));
    }
};

TEST_F(Refusal, OneBytePastEachLimitWithAMessageThatNamesIt)
{
    for (const char *device_memory : {"0", "1"}) {
        open_pair({{{"DM_COUNT", device_memory}}});
        for (Op op : all_ops()) {
            const size_t limit = limits(sender->attr, op).max_length;
            expect_length_refused(op, limit + 1);
            EXPECT_EQ(1U, logs::count({"length", std::to_string(limit + 1), std::to_string(limit)}))
                << testing::PrintToString(op) << ": " << logs::text();
        }
        expect_working(*ep);
    }
}

TEST_F(Refusal, LengthsThatWrapAround)
{
    open_pair();
    for (Op op : all_ops()) {
        const bool narrow = op == Op::am_short || op == Op::put_short;
        const size_t header = op == Op::am_short ? sizeof(uint64_t) : 0;
        for (size_t length : {size_t{UINT32_MAX} - 7, size_t{UINT32_MAX}})
            expect_length_refused(op, length + header);
        if (narrow)
            continue;
        for (size_t length : {(size_t{1} << 32) + 100, SIZE_MAX / 2 + 101, SIZE_MAX})
            expect_length_refused(op, length);
    }
    expect_working(*ep);
}

TEST_F(Refusal, GatherListsWhoseSumIsTooLong)
{
    open_pair();
    for (Op op : {Op::am_short_iov, Op::am_zcopy, Op::put_zcopy, Op::get_zcopy}) {
        SCOPED_TRACE(testing::PrintToString(op));
        Transfer sum = transfer(op);
        sum.pieces = {limits(sender->attr, op).max_length, 1};
        expect_refused(sum);
        sum.pieces = {SIZE_MAX, 101};
        expect_refused(sum);
    }
    expect_working(*ep);
}

TEST_F(Refusal, TooManyEntries)
{
    open_pair();
    for (Op op : {Op::am_zcopy, Op::put_zcopy, Op::get_zcopy}) {
        Transfer many = transfer(op);
        many.pieces.assign(limits(sender->attr, op).max_iov + 1, 10);
        expect_refused(many);
    }
    expect_working(*ep);
}

TEST_F(Refusal, HeaderTooLongByItselfOrWithItsPayload)
{
    open_pair();
    Transfer message = transfer(Op::am_zcopy, 1000);
    message.header_length = sender->attr.cap.am.max_hdr + 1;
    expect_refused(message);
    message = transfer(Op::am_zcopy, sender->attr.cap.am.max_zcopy + 1);
    message.header_length = 8;
    expect_refused(message);
    expect_working(*ep);
}

/* Its high bits would be taken for flow control. */
TEST_F(Refusal, MessageIdOutOfRange)
{
    open_pair();
    for (Op op : {Op::am_short, Op::am_short_iov, Op::am_bcopy, Op::am_zcopy}) {
        Transfer message = transfer(op);
        message.id = UCT_AM_ID_MAX;
        expect_refused(message);
    }
    expect_working(*ep);
}

/* So short a response would come inside the CQE, for the processor to copy. */
TEST_F(Refusal, GetShorterThanTheMinimum)
{
    open_pair({{{"TX_INLINE_RESP", "64"}}});
    ASSERT_EQ(65U, sender->attr.cap.get.min_zcopy);
    expect_refused(transfer(Op::get_zcopy, sender->attr.cap.get.min_zcopy - 1));
}

TEST_F(Refusal, CostsNoDescriptorAndNoCredit)
{
    open_pair({{{"TX_MAX_BUFS", "32"}, {"TX_BUFS_GROW", "32"}, {"FC_WND_SIZE", "16"}}});
    logs::capture();
    for (int i = 0; i < 100; i++) {
        ASSERT_EQ(UCS_ERR_INVALID_PARAM, claim_packed(Op::am_bcopy, 1 << 20));
        ASSERT_EQ(UCS_ERR_INVALID_PARAM, claim_packed(Op::put_bcopy, 1 << 20));
    }
    EXPECT_EQ(16U, fill(*ep, transfer(Op::am_bcopy)));
}

TEST_F(Refusal, AtomicThatCannotBePosted)
{
    open_pair();
    for (uct_atomic_op_t op : {UCT_ATOMIC_OP_CSWAP, UCT_ATOMIC_OP_LAST}) {
        logs::capture();
        EXPECT_TRUE(
            UCS_STATUS_IS_ERR(uct_ep_atomic64_post(*ep, op, 1, target.address(), target.rkey)));
    }
    EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, 0, nullptr));
}

} // namespace
