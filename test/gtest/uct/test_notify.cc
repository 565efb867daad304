/* SPDX-License-Identifier: BSD-3-Clause */
/* Put with notification. */
#include "common/extensions.h"
#include "common/raw_peer.h"
#include "common/tags.h"

namespace
{

CASES_ONLY_IF("Notify.*", on_rcx(), "stock has no put with notification");

class Notify : public TagFixture
{
protected:
    void open(const NodeOptions &options = {})
    {
        open_pair(options);
        listen();
    }

    void listen()
    {
        rcx.emplace(sender->iface);
        seen.clear();
        require_ok(rcx->iface_set_notify_handler(receiver->iface, on_notify, this));
    }

    static void on_notify(void *self, uct_ep_h endpoint, uint32_t immediate, size_t length)
    {
        auto *test = static_cast<Notify *>(self);
        test->seen.push_back({endpoint, immediate, test->target.first(length).bytes()});
    }

    ucs_status_t try_short(size_t length, uint32_t immediate = 0)
    {
        return rcx->put_notify_short(*ep, source.data, length, target.address(), target.rkey,
                                     immediate);
    }

    void expect_notified(size_t length, uint32_t immediate)
    {
        progress_until([&] { return !seen.empty(); });
        ASSERT_EQ(1U, seen.size());
        EXPECT_EQ(on_xrc() ? nullptr : ep->peer->handle, seen[0].endpoint);
        EXPECT_EQ(immediate, seen[0].immediate);
        EXPECT_EQ("", difference(seen[0].landed, source.first(length).bytes()));
        EXPECT_TRUE(target.sub(length, 64).is_clear());
        target.first(length).clear();
        seen.clear();
    }

    void send_every_short_size()
    {
        for (size_t length = 0; length <= RCX_PUT_NOTIFY_MAX_SHORT; length++) {
            const uint32_t immediate = length % 5 == 0 ? 0 : random.next();
            ASSERT_EQ(UCS_OK, retry([&] { return try_short(length, immediate); }));
            expect_notified(length, immediate);
        }
        EXPECT_TRUE(receiver->inbox.empty());
    }

    struct Seen {
        uct_ep_h endpoint;
        uint32_t immediate;
        std::string landed; /* when the handler ran */
    };
    std::vector<Seen> seen;
    std::optional<Extensions> rcx;
};

TEST_F(Notify, EveryShortSizeHasLandedWhenTheHandlerRuns)
{
    for (const char *topology : {"list", "cyclic,cyclic_emulated,list"}) {
        open({{{"SRQ_TOPO", topology}, {"RX_QUEUE_LEN", "32"}}});
        send_every_short_size();
    }
}

ONLY_IF(tags_are_matched(), "the adapter matches no tags");
TEST_F(Notify, WorksBesideTagOffload)
{
    for (const char *multi_packet : {"no", "try"}) {
        open_tag_pair({{"TM_MP_SRQ_ENABLE", multi_packet}, {"RX_QUEUE_LEN", "64"}});
        listen();
        send_every_short_size();
    }
    EXPECT_TRUE(unexpected.empty());
}

TEST_F(Notify, GathersAndCompletes)
{
    open();
    for (size_t count = 0; count <= sender->attr.cap.put.max_iov; count++) {
        std::vector<uct_iov_t> iov;
        size_t length = 0;
        while (iov.size() < count) {
            iov.push_back(source.sub(length, random.one_in(4) ? 0 : random.below(15000)).iov());
            length += iov.back().length;
        }
        Completion &completion = make<Completion>();
        ASSERT_EQ(UCS_INPROGRESS, rcx->put_notify_zcopy(*ep, iov.data(), count, target.address(),
                                                        target.rkey, count, &completion));
        expect_notified(length, count);
        EXPECT_EQ(UCS_OK, completion.wait());
    }
}

ONLY_IF(sim::present(), "only the simulator reorders writes on request");
TEST_F(Notify, HasLandedUnderRelaxedOrdering)
{
    NodeOptions relaxed;
    relaxed.md_settings = {{"PCI_RELAXED_ORDERING", "on"}};
    open(relaxed);
    sim::inject("reorder=on");
    send_every_short_size();
}

TEST_F(Notify, CostsACreditAndEarnsItBack)
{
    open({{{"FC_WND_SIZE", "16"}}});
    receiver->polled = false;
    size_t sent = 0;
    while (try_short(8, sent) == UCS_OK)
        sent++;
    EXPECT_EQ(16U, sent);
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, transfer(Op::am_short)));

    receiver->polled = true;
    size_t messages = 0;
    for (; sent < 3000; sent++) {
        ASSERT_EQ(UCS_OK, retry([&] { return try_short(8, sent); }));
        if (sent > 1000 && random.one_in(3)) {
            post(*ep, transfer(Op::am_short));
            messages++;
        }
    }
    progress_until([&] { return seen.size() == sent && receiver->inbox.size() == messages; });
    for (size_t i = 0; i < sent; i++)
        ASSERT_EQ(i, seen[i].immediate);
}

TEST_F(Notify, MayBeBatchedAndAborted)
{
    open({{{"FC_WND_SIZE", "16"}}});
    for (uint32_t round = 0; round < 100; round++) {
        ASSERT_EQ(UCS_OK, retry([&] { return rcx->batch_start(*ep); }));
        while (try_short(8, UINT32_MAX) == UCS_OK)
            continue;
        ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
        progress_until_quiet();
        ASSERT_EQ(UCS_OK, rcx->batch_start(*ep));
        ASSERT_EQ(UCS_OK, try_short(8, round));
        ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep));
        expect_notified(8, round);
    }
}

TEST_F(Notify, WithoutAHandlerStillLandsAndStallsNothing)
{
    open({{{"RX_QUEUE_LEN", "32"}}});
    logs::capture();
    ASSERT_EQ(UCS_OK, rcx->iface_set_notify_handler(receiver->iface, nullptr, nullptr));
    for (int i = 0; i < 200; i++)
        ASSERT_EQ(UCS_OK, retry([&] { return try_short(8); }));
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ("", difference(target.first(8), source.first(8)));
    EXPECT_TRUE(seen.empty());
}

TEST_F(Notify, PastItsLimitsIsRefused)
{
    open();
    logs::capture();
    const std::vector<uct_iov_t> iov(sender->attr.cap.put.max_iov + 1, source.first(8).iov());
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, try_short(RCX_PUT_NOTIFY_MAX_SHORT + 1));
    EXPECT_EQ(UCS_ERR_INVALID_PARAM,
              rcx->put_notify_zcopy(*ep, iov.data(), iov.size(), target.address(), target.rkey, 0,
                                    nullptr));
    EXPECT_EQ(UCS_OK, uct_ep_flush(*ep, 0, nullptr));
}

ONLY_IF(on_rc(), "its peer is a bare RC QP");
TEST_F(Notify, ToAPeerThatIsNotRcxIsRefused)
{
    open();
    logs::capture();
    auto &peer = make<RawPeer>(*sender);
    ep = &peer.endpoint;
    target = peer.window();
    EXPECT_EQ(UCS_ERR_UNSUPPORTED, try_short(8));
    EXPECT_TRUE(peer.is_quiet());
}

} // namespace
