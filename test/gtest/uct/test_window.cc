/* SPDX-License-Identifier: BSD-3-Clause */
/* Windows: lending memory under a key, and taking it back. */
#include "common/extensions.h"
#include "common/fixture.h"
#include "common/raw_peer.h"
#include "common/rerun.h"

namespace
{

CASES_ONLY_IF("Windows.*:NoWindows.*", on_rcx(), "stock has no windows");
CASES_ONLY_IF("Windows.*", on_rc(), "only RC has windows");

constexpr unsigned all_rights = RCX_WINDOW_GET | RCX_WINDOW_PUT | RCX_WINDOW_ATOMIC;

/* The receiver lends, and the sender borrows. */
class Windows : public Fixture
{
protected:
    void open(const Settings &settings = {})
    {
        open_pair(quick_timeouts() + settings);
        rcx.emplace(receiver->iface);
        require_ok(rcx->window_create(receiver->iface, &window));
        lent = target.sub(4096, 1000);
    }

    void TearDown() override
    {
        if (window != nullptr) {
            EXPECT_EQ(UCS_OK, rcx->window_destroy(window));
        }
        Fixture::TearDown();
    }

    ucs_status_t try_bind(unsigned rights = all_rights, Completion *completion = nullptr)
    {
        const rcx_binding_t binding = {lent.data, lent.length, lent.memh, rights};
        return rcx->window_bind(*ep->peer, window, &binding, &lent.rkey, completion);
    }

    void bind(unsigned rights = all_rights)
    {
        Completion &completion = make<Completion>();
        ASSERT_EQ(UCS_INPROGRESS, retry([&] { return try_bind(rights, &completion); }));
        ASSERT_EQ(UCS_OK, completion.wait());
    }

    void invalidate()
    {
        Completion &completion = make<Completion>();
        ASSERT_EQ(UCS_INPROGRESS, rcx->window_invalidate(*ep->peer, window, &completion));
        ASSERT_EQ(UCS_OK, completion.wait());
    }

    ucs_status_t try_revoke(size_t length = 0)
    {
        return rcx->am_short_invalidate(*ep, 0, 7, source.data, length, lent.rkey);
    }

    void expect_put_lands()
    {
        const Span from = source.sub(random.below(1000), lent.length);
        post(*ep, Transfer{Op::put_zcopy, from, lent});
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_EQ("", difference(lent, from));
        lent.clear();
        EXPECT_TRUE(target.is_clear());
    }

    /* That ends the connection, so a new one is made. */
    template <typename Access> void expect_refused(const Access &access)
    {
        const std::string here = source.bytes(), there = target.bytes();
        logs::capture();
        post(*ep, access);
        EXPECT_NE(UCS_OK, flush(*ep));
        progress_until([&] { return !ep->errors.empty(); });
        EXPECT_EQ(1U, logs::count({"key", "revoked"})) << logs::text();
        EXPECT_EQ("", difference(source.bytes(), here));
        EXPECT_EQ("", difference(target.bytes(), there));
        ep->peer->destroy();
        ep->destroy();
        logs::clear();
        ep = &connect(*sender, *receiver);
    }

    void expect_put_refused(const Span &remote)
    {
        expect_refused(Transfer{Op::put_zcopy, source.first(remote.length), remote});
    }

    std::optional<Extensions> rcx;
    rcx_window_h window = nullptr;
    Span lent;
};

TEST_F(Windows, IsOpenToEveryPutGetAndPlainAtomic)
{
    open();
    bind();
    for (Op op : all_ops()) {
        if (is_am(op))
            continue;
        const Span remote = lent.sub(lent.length - 100, 100).randomize();
        post(*ep, Transfer{op, source.first(100).randomize(), remote, &make<Completion>()});
        ASSERT_EQ(UCS_OK, flush(*ep));
        EXPECT_EQ("", difference(remote, source.first(100))) << testing::PrintToString(op);
    }
    lent.as<uint64_t>() = 40;
    post(*ep, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 2, 0, lent});
    ASSERT_EQ(UCS_OK, flush(*ep));
    EXPECT_EQ(42U, lent.as<uint64_t>());
}

TEST_F(Windows, RefusesWhatLiesBeyondItsRangeOrRights)
{
    open();
    for (const Span &beyond : {target.sub(4095, 8), target.sub(4096 + 993, 8)}) {
        bind();
        expect_put_refused({beyond.data, beyond.length, beyond.memh, lent.rkey});
    }
    bind(RCX_WINDOW_GET | RCX_WINDOW_ATOMIC);
    expect_put_refused(lent);
    bind(RCX_WINDOW_PUT | RCX_WINDOW_ATOMIC);
    expect_refused(Transfer{Op::get_zcopy, source.first(lent.length), lent});
    bind(RCX_WINDOW_GET | RCX_WINDOW_PUT);
    expect_refused(Atomic{UCT_ATOMIC_OP_ADD, 8, false, 1, 0, lent});
}

TEST_F(Windows, IsClosedToOtherEndpoints)
{
    open();
    bind();
    ep = &connect(*sender, *receiver);
    expect_put_refused(lent);
}

TEST_F(Windows, OldKeyFailsAfterEachWayOfRevokingIt)
{
    open();
    const std::function<void()> ways[] = {
        [&] { invalidate(); },
        [&] { bind(); },
        [&] {
            ASSERT_EQ(UCS_OK, try_revoke());
            await_messages(1);
        },
        [&] {
            ASSERT_EQ(UCS_OK, rcx->window_destroy(window));
            ASSERT_EQ(UCS_OK, rcx->window_create(receiver->iface, &window));
        },
    };
    for (const auto &revoke : ways) {
        bind();
        expect_put_lands();
        const Span old = lent;
        revoke();
        expect_put_refused(old);
    }
}

TEST_F(Windows, IsRevokedByAMessageBehindThePutsAndItsHandlerLearnsTheKey)
{
    open({{"TX_QUEUE_LEN", "16"}, {"FC_WND_SIZE", "8"}, {"RX_QUEUE_LEN", "32"}});
    std::vector<uct_rkey_t> revoked;
    size_t length = 0;
    receiver->handlers[0] = [&](void *data, size_t size, unsigned) {
        const Span message = {static_cast<uint8_t *>(data), size};
        EXPECT_EQ(UCS_OK, rcx->iface_revoked_key(receiver->iface, &revoked.emplace_back()));
        EXPECT_EQ("", difference(message.sub(8, size - 8), source.first(length)));
        EXPECT_EQ("", difference(lent, source.first(lent.length)));
        return UCS_OK;
    };
    /* More often than a key has tags. */
    for (size_t round = 0; round < 300; round++) {
        const uct_rkey_t old = lent.rkey;
        length = round % (RCX_AM_INVALIDATE_MAX_SHORT + 1);
        lent.clear();
        bind();
        ASSERT_NE(old, lent.rkey);
        post(*ep, Transfer{Op::put_zcopy, source.first(lent.length), lent});
        ASSERT_EQ(UCS_OK, retry([&] { return try_revoke(length); }));
        progress_until([&] { return revoked.size() > round; });
        ASSERT_EQ(lent.rkey, revoked.back());
    }
    uct_rkey_t none;
    EXPECT_EQ(UCS_ERR_NO_ELEM, rcx->iface_revoked_key(receiver->iface, &none));
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        revoked.clear();
        EXPECT_EQ(UCS_ERR_NO_ELEM, rcx->iface_revoked_key(receiver->iface, &none));
        return UCS_OK;
    };
    post(*ep, transfer(Op::am_short));
    progress_until([&] { return revoked.empty(); });
}

TEST_F(Windows, IsBoundBeforeTheMessageThatFollowsArrives)
{
    open({{"TX_QUEUE_LEN", "16"}});
    for (int round = 0; round < 40; round++) {
        ASSERT_EQ(UCS_INPROGRESS, retry([&] { return try_bind(); }));
        ASSERT_EQ(UCS_OK, retry([&] { return uct_ep_am_short(*ep->peer, 0, lent.rkey, "", 0); }));
        progress_until([&] { return !sender->inbox.empty(); });
        sender->inbox.clear();
        expect_put_lands();
    }
    ASSERT_EQ(UCS_OK, flush(*ep->peer));
}

ONLY_IF(sim::present(), "it counts the adapter's commands");
TEST_F(Windows, AreBoundAndRevokedWithoutACommand)
{
    open();
    bind();
    const sim::Delta commands("commands"), requests("wqes_umr");
    bind();
    invalidate();
    EXPECT_EQ(0U, commands());
    EXPECT_EQ(2U, requests());
}

TEST_F(Windows, IsLeftAsItWasByABatchThatIsAborted)
{
    open();
    bind();
    const Span first = lent;
    Completion &never = make<Completion>(2);
    for (int round = 0; round < 20; round++) {
        ASSERT_EQ(UCS_OK, rcx->batch_start(*ep->peer));
        ASSERT_EQ(UCS_INPROGRESS, rcx->window_invalidate(*ep->peer, window, &never));
        ASSERT_EQ(UCS_INPROGRESS, try_bind(RCX_WINDOW_GET, &never));
        ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep->peer));
        lent = first;
        ASSERT_EQ(UCS_OK, rcx->batch_start(*ep));
        ASSERT_EQ(UCS_OK, try_revoke());
        ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep));
    }
    expect_put_lands();
    EXPECT_EQ(2, never.count);
    EXPECT_TRUE(receiver->inbox.empty());

    ASSERT_EQ(UCS_OK, rcx->batch_start(*ep->peer));
    ASSERT_EQ(UCS_INPROGRESS, rcx->window_invalidate(*ep->peer, window, &never));
    ASSERT_EQ(UCS_INPROGRESS, try_bind(all_rights, &never));
    ASSERT_EQ(UCS_OK, rcx->batch_complete(*ep->peer));
    ASSERT_EQ(UCS_OK, never.wait());
    expect_put_lands();
    expect_put_refused(first);
}

/* An aborted bind must not use up a tag, or enough of them would give the live key out again. */
TEST_F(Windows, GivesANewKeyHoweverManyBindsWereAborted)
{
    open();
    bind();
    const Span first = lent;
    for (int round = 0; round < UINT8_MAX; round++) {
        ASSERT_EQ(UCS_OK, rcx->batch_start(*ep->peer));
        ASSERT_EQ(UCS_INPROGRESS, try_bind());
        ASSERT_EQ(UCS_OK, rcx->batch_abort(*ep->peer));
    }
    bind();
    EXPECT_NE(first.rkey, lent.rkey);
}

TEST_F(Windows, CannotBeDestroyedWhileARequestUsesIt)
{
    open();
    ASSERT_EQ(UCS_INPROGRESS, try_bind());
    EXPECT_EQ(UCS_ERR_BUSY, rcx->window_destroy(window));
    Completion &completion = make<Completion>();
    ASSERT_EQ(UCS_INPROGRESS, try_bind(all_rights, &completion));
    ep->peer->destroy();
    EXPECT_TRUE(completion.called_once());
}

TEST_F(Windows, BadArgumentsAreRefusedByName)
{
    open();
    logs::capture();
    const std::pair<rcx_binding_t, const char *> cases[] = {
        {{lent.data, 0, lent.memh, all_rights}, "length 0"},
        {{lent.data, RCX_WINDOW_MAX_LENGTH + 1, lent.memh, all_rights}, "length 2147483649"},
        {{lent.data, 8, lent.memh, 0}, "rights 0x0"},
        {{lent.data, 8, lent.memh, 9}, "rights 0x9"},
        {{lent.data, 8, UCT_MEM_HANDLE_NULL, all_rights}, "memory handle"},
    };
    for (const auto &[binding, words] : cases) {
        EXPECT_EQ(UCS_ERR_INVALID_PARAM,
                  rcx->window_bind(*ep->peer, window, &binding, &lent.rkey, nullptr));
        EXPECT_EQ(1U, logs::count({words})) << words;
    }
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, rcx->window_invalidate(*ep, window, nullptr));
    EXPECT_EQ(1U, logs::count({"another interface"}));
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, try_revoke(RCX_AM_INVALIDATE_MAX_SHORT + 1));
    bind();
    expect_put_lands();
}

TEST_F(Windows, RevokingAKeyThatIsNoWindowsFailsTheEndpoint)
{
    open();
    logs::capture();
    ASSERT_EQ(UCS_OK, try_revoke());
    progress_until([&] { return !ep->errors.empty(); });
    EXPECT_TRUE(receiver->inbox.empty());
    ep = &connect(*sender, *receiver);
    expect_put_lands();
}

TEST_F(Windows, OfAPeerThatIsNotRcxCannotBeRevoked)
{
    open();
    logs::capture();
    auto &peer = make<RawPeer>(*sender);
    ep = &peer.endpoint;
    EXPECT_EQ(UCS_ERR_UNSUPPORTED, try_revoke());
    EXPECT_TRUE(peer.is_quiet());
}

TEST_F(Windows, ThatAreLeftGoWithTheirInterface)
{
    open();
    bind();
    logs::capture();
    window = nullptr;
    close_nodes();
    EXPECT_EQ(1U, logs::count({"1 windows that were not destroyed"}));
}

using NoWindows = Fixture;

ONLY_IF(sim::present(), "it needs an adapter without windows");
TEST_F(NoWindows, OnDcOrXrcOrAnAdapterWithoutThem)
{
    if (on_rc() && rerun_on("--without windows"))
        return;
    open_pair();
    rcx_window_h window;
    EXPECT_EQ(UCS_ERR_UNSUPPORTED, Extensions(sender->iface).window_create(sender->iface, &window));
}

} // namespace
