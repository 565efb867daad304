/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program may do from inside a callback: wait for the peer, call progress, post again. */
#include "common/pending.h"
#include "common/tags.h"

namespace
{

class Callbacks : public Fixture
{
protected:
    ucs_status_t send_number(Endpoint &endpoint, uint8_t id, uint64_t number)
    {
        return uct_ep_am_short(endpoint, id, number, "", 0);
    }

    void send_numbers(Endpoint &endpoint, uint8_t id, uint64_t count)
    {
        for (uint64_t i = 0; i < count; i++)
            require_ok(retry([&] { return send_number(endpoint, id, i); }));
    }

    void count_in_order(Node &node, uint8_t id)
    {
        node.handlers[id] = [this](void *data, size_t, unsigned) {
            uint64_t number;
            memcpy(&number, data, sizeof(number));
            EXPECT_EQ(counted++, number);
            return UCS_OK;
        };
    }

    /* More than any CQ holds, each waited for by polling. */
    void put_and_flush_often()
    {
        for (int i = 0; i < 400; i++) {
            post(*ep, transfer(Op::put_short, 8));
            progress_until([&] { return uct_ep_flush(*ep, 0, nullptr) == UCS_OK; });
        }
        done = true;
    }

    uint64_t counted = 0;
    bool done = false;
};

/* UCP completes a request, and runs the program's callback, as soon as its send returns. */
TEST_F(Callbacks, PendingRequestIsOnItsWayOnceItsSendReturns)
{
    open_pair({{{"TX_QUEUE_LEN", "64"}}});
    fill(*ep, transfer(Op::put_short, 8));
    std::vector<Pending *> requests;
    for (uint64_t value = 1; value <= 20; value++) {
        const Span word = target.sub(64 * value, sizeof(value));
        requests.push_back(&make<Pending>([this, value, word] {
            const ucs_status_t status =
                uct_ep_put_short(*ep, &value, sizeof(value), word.address(), word.rkey);
            if (status == UCS_OK)
                sleep_until([&] { return word.as<volatile uint64_t>() == value; });
            return status;
        }));
        require_ok(uct_ep_pending_add(*ep, requests.back(), 0));
    }
    progress_until([&] { return requests.back()->done; });
}

class CallbacksOnEachQueue : public Callbacks, public testing::WithParamInterface<Variant>
{
};

TEST_P(CallbacksOnEachQueue, HandlerMayPollForCreditsAndRingSpace)
{
    open_pair(GetParam().settings);
    count_in_order(*sender, 1);
    receiver->handlers[0] = [&](void *, size_t, unsigned) {
        send_numbers(*ep->peer, 1, 3000);
        return UCS_OK;
    };
    require_ok(send_number(*ep, 0, 0));
    progress_until([&] { return counted == 3000; });
    expect_working(*ep);
}

TEST_P(CallbacksOnEachQueue, HandlerMayWaitForMessagesAndStillReadItsOwn)
{
    open_pair(GetParam().settings + Settings{{"RX_QUEUE_LEN", "255"}});
    count_in_order(*receiver, 1);
    for (size_t length : {8, 40, 3000, 8, 8, 8}) {
        counted = 0;
        done = false;
        receiver->handlers[0] = [&](void *data, size_t, unsigned) {
            send_numbers(*ep, 1, 200);
            progress_until([&] { return counted == 200; });
            EXPECT_EQ("", difference({static_cast<uint8_t *>(data), length}, source.first(length)));
            done = true;
            return UCS_OK;
        };
        post(*ep, transfer(Op::am_bcopy, length));
        progress_until([&] { return done; });
    }
    expect_working(*ep, 1000);
}

TEST_P(CallbacksOnEachQueue, HandlersThatPollNestAndSeeEachMessageOnce)
{
    open_pair(GetParam().settings);
    unsigned depth = 0, deepest = 0;
    receiver->handlers[1] = [&](void *data, size_t, unsigned) {
        EXPECT_EQ(0, memcmp(data, &counted, sizeof(counted))) << counted;
        counted++;
        deepest = std::max(deepest, ++depth);
        for (size_t polls = random.below(3); polls != 0 && depth < 8; polls--)
            uct_worker_progress(receiver->worker);
        depth--;
        return UCS_OK;
    };
    send_numbers(*ep, 1, 9000);
    progress_until([&] { return counted == 9000; });
    EXPECT_EQ(8U, deepest);
}

const Variant queues[] = {
    {"defaults", {}},
    {"list", {{"SRQ_TOPO", "list"}}},
    {"nothing_in_cqes", {{"RX_INLINE", "0"}}},
};
INSTANTIATE_TEST_SUITE_P(, CallbacksOnEachQueue, testing::ValuesIn(queues),
                         testing::PrintToStringParamName());

CASES_ONLY_IF("RcxCallbacks.*:TagCallbacks.*", on_rcx(),
              "stock may abort, or lose count of its credits");
using RcxCallbacks = Callbacks;

TEST_F(RcxCallbacks, CompletionMayPollForLaterCompletions)
{
    open_pair({{{"TX_CQ_LEN", "128"}}});
    Completion &outer = make<Completion>(), &beside = make<Completion>();
    outer.then = [&] { put_and_flush_often(); };
    post(*ep, transfer(Op::get_bcopy, 8, &outer));
    ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, 0, &beside));
    progress_until([&] { return done; });
    EXPECT_TRUE(outer.called_once() && beside.called_once());
    expect_working(*ep);
}

/* The adapter is told of the entries that a poll has read only when that poll ends. */
TEST_F(RcxCallbacks, CompletionsThatRefillTheRingDoNotOverrunTheCq)
{
    open_pair({{{"TX_CQ_LEN", "128"}}});
    std::vector<Completion *> completions;
    std::function<void()> refill = [&] {
        while (completions.size() < 300) {
            Completion &completion = make<Completion>();
            completion.then = refill;
            if (try_post(*ep, transfer(Op::put_zcopy, 8, &completion)) != UCS_INPROGRESS)
                break;
            completions.push_back(&completion);
        }
        sim::settle();
    };
    refill();
    progress_until([&] { return completions.back()->calls != 0; });
    EXPECT_EQ(300U, completions.size());
    EXPECT_EQ(UCS_OK, completions.back()->status);
}

TEST_F(RcxCallbacks, PendingRequestMayPollAndIsNotOvertaken)
{
    open_pair({{{"TX_CQ_LEN", "128"}}});
    fill(*ep, transfer(Op::put_short, 8));
    Pending &first = make<Pending>([&] {
        put_and_flush_often();
        return UCS_OK;
    });
    Pending &second = make<Pending>([&] {
        EXPECT_TRUE(done);
        return UCS_OK;
    });
    require_ok(uct_ep_pending_add(*ep, &first, 0));
    require_ok(uct_ep_pending_add(*ep, &second, 0));
    progress_until([&] { return second.done; });
    EXPECT_EQ(1U, first.calls);
}

/* The adapter must not be let to write over it, however much the peer sends. */
TEST_F(RcxCallbacks, MessageInACqeOutlastsAFloodDuringItsHandler)
{
    for (const char *topology : {"list", "cyclic_emulated"}) {
        open_pair({{{"RX_QUEUE_LEN", "63"},
                    {"FC_ENABLE", "n"},
                    {"SRQ_TOPO", topology},
                    {"TX_QUEUE_LEN", "256"}}});
        counted = 0;
        count_in_order(*receiver, 1);
        receiver->handlers[0] = [&](void *data, size_t length, unsigned) {
            send_numbers(*ep, 1, 200);
            progress_until([&] { return counted >= 40; });
            progress_until_quiet();
            EXPECT_EQ("", difference({static_cast<uint8_t *>(data), length}, source.first(16)));
            return UCS_OK;
        };
        post(*ep, transfer(Op::am_short, 16));
        progress_until([&] { return counted == 200; });
    }
}

/* UCP's failover posts a failed request again, and moves it once the handler has run. */
TEST_F(RcxCallbacks, FailedEndpointSeemsFullUntilItsHandlerHasRun)
{
    logs::capture();
    open_pair(quick_timeouts());
    ep->lose_peer();
    progress_until_quiet();

    std::vector<Pending *> requests;
    for (Op op : {Op::put_zcopy, Op::get_zcopy, Op::am_zcopy}) {
        Completion &completion = make<Completion>();
        completion.then = [&] {
            for (Op again : all_ops())
                EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, transfer(again)));
            EXPECT_EQ(UCS_ERR_NO_RESOURCE, uct_ep_flush(*ep, 0, nullptr));
            requests.push_back(&make<Pending>([] { return UCS_OK; }));
            EXPECT_EQ(UCS_OK, uct_ep_pending_add(*ep, requests.back(), 0));
        };
        const sim::Pause together;
        post(*ep, transfer(op, 100, &completion));
    }
    sender->on_error = [&](Endpoint &failed) {
        uct_ep_pending_purge(failed, Pending::count_purge, nullptr);
    };
    progress_until([&] { return !ep->errors.empty(); });
    ASSERT_EQ(3U, requests.size());
    for (const Pending *request : requests)
        EXPECT_EQ(std::pair(0U, 1U), std::pair(request->calls, request->purges));
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, try_post(*ep, transfer(Op::put_short)));
}

TEST_F(RcxCallbacks, FailedCompletionThatPollsGetsTheRestOfTheFailure)
{
    logs::capture();
    open_pair(quick_timeouts());
    ep->lose_peer();
    progress_until_quiet();

    Completion &first = make<Completion>(), &second = make<Completion>();
    first.then = [&] {
        EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT,
                  retry([&] { return try_post(*ep, transfer(Op::put_short)); }));
        EXPECT_TRUE(second.called_once());
        EXPECT_EQ(1U, ep->errors.size());
    };
    post(*ep, transfer(Op::put_zcopy, 100, &first));
    post(*ep, transfer(Op::put_zcopy, 100, &second));
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, first.wait());
    progress_until_quiet();
    EXPECT_EQ(1U, ep->errors.size());
}

/* UCP's receiver drops a request that comes after a newer one. */
TEST_F(RcxCallbacks, FailedRequestThatIsQueuedAgainGoesBeforeThoseThatWaited)
{
    logs::capture();
    open_pair(quick_timeouts());
    ep->lose_peer();
    progress_until_quiet();

    std::vector<uct_pending_req_t *> requests, purged;
    for (int i = 0; i < 4; i++)
        requests.push_back(&make<Pending>([] { return UCS_ERR_NO_RESOURCE; }));
    for (int i : {0, 1}) {
        Completion &completion = make<Completion>();
        completion.then = [&, i] { EXPECT_EQ(UCS_OK, uct_ep_pending_add(*ep, requests[i], 0)); };
        post(*ep, transfer(Op::put_zcopy, 100, &completion));
    }
    fill(*ep, transfer(Op::put_short, 8));
    for (int i : {2, 3})
        require_ok(uct_ep_pending_add(*ep, requests[i], 0));
    sender->on_error = [&](Endpoint &failed) {
        auto note = [](uct_pending_req_t *request, void *list) {
            static_cast<decltype(purged) *>(list)->push_back(request);
        };
        uct_ep_pending_purge(failed, note, &purged);
    };
    progress_until([&] { return !ep->errors.empty(); });
    EXPECT_EQ(requests, purged);
}

TEST_F(RcxCallbacks, FailedCompletionThatCancelsTheRestGetsNoErrorHandler)
{
    logs::capture();
    open_pair(quick_timeouts());
    ep->lose_peer();
    progress_until_quiet();

    Completion &first = make<Completion>(), &second = make<Completion>(),
               &cancelled = make<Completion>();
    first.then = [&] {
        EXPECT_EQ(UCS_INPROGRESS, uct_ep_flush(*ep, UCT_FLUSH_FLAG_CANCEL, &cancelled));
    };
    post(*ep, transfer(Op::put_zcopy, 100, &first));
    post(*ep, transfer(Op::put_zcopy, 100, &second));
    cancelled.wait();
    progress_until_quiet();
    EXPECT_TRUE(second.called_once());
    EXPECT_TRUE(ep->errors.empty());
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, try_post(*ep, transfer(Op::put_short)));
}

CASES_ONLY_IF("TagCallbacks.*", tags_are_matched(), "the adapter matches no tags");
CASES_ONLY_IF("TagCallbacks.*/strides_*", profile().multi_packet,
              "the adapter has no multi-packet queues");

class TagCallbacks : public TagFixture, public testing::WithParamInterface<Variant>
{
protected:
    void SetUp() override
    {
        open_tag_pair(GetParam().settings +
                      Settings{{"TM_LIST_SIZE", "4"}, {"RX_QUEUE_LEN", "64"}});
    }
};

TEST_P(TagCallbacks, MayWaitForMoreMatchesThanTheCqHolds)
{
    TagReceive &outer = expect(1, 8);
    bool done = false;
    outer.on_completed = [&] {
        for (uct_tag_t tag = 2; tag < 400; tag++) {
            TagReceive &inner = expect(tag, 8);
            send(*ep, {TagOp::eager_short, tag, source.sub(tag, 8)});
            inner.wait();
            ASSERT_EQ(source.sub(tag, 8).bytes(), inner.bytes);
        }
        done = true;
    };
    send(*ep, {TagOp::eager_short, 1, source.first(8)});
    progress_until([&] { return done; });
    EXPECT_EQ(source.first(8).bytes(), outer.bytes);
}

INSTANTIATE_TEST_SUITE_P(, TagCallbacks, testing::ValuesIn(tag_queues()),
                         testing::PrintToStringParamName());

} // namespace
