/* SPDX-License-Identifier: BSD-3-Clause */
/* Pending queues, behind each resource that can run out. */
#include "common/fixture.h"
#include "common/pending.h"

namespace
{

struct Shortage {
    const char *name;
    Settings settings;
    Op filler;
};

void PrintTo(const Shortage &shortage, std::ostream *out)
{
    *out << shortage.name;
}

class PendingQueue : public Fixture, public testing::WithParamInterface<Shortage>
{
protected:
    void SetUp() override
    {
        open_pair(GetParam().settings);
        receiver->handlers[filler_id] = [](void *, size_t, unsigned) { return UCS_OK; };
        receiver->handlers[0] = [this](void *data, size_t, unsigned) {
            arrived.push_back(0);
            memcpy(&arrived.back(), data, sizeof(uint64_t));
            return UCS_OK;
        };
    }

    Transfer filler() const
    {
        Transfer one = transfer(GetParam().filler, 200);
        one.id = filler_id;
        return one;
    }

    Pending &queue(Endpoint &endpoint, std::function<ucs_status_t()> send)
    {
        Pending &request = make<Pending>(std::move(send));
        require_ok(uct_ep_pending_add(endpoint, &request, 0));
        return request;
    }

    Pending &queue_number(Endpoint &endpoint, uint64_t number)
    {
        return queue(endpoint, [&endpoint, number] { return send_number(endpoint, number); });
    }

    static ucs_status_t send_number(Endpoint &endpoint, uint64_t number)
    {
        return uct_ep_am_short(endpoint, 0, number, "", 0);
    }

    void expect_numbers_in_order(size_t count)
    {
        progress_until([&] { return arrived.size() >= count; });
        ASSERT_EQ(count, arrived.size());
        for (size_t i = 0; i < count; i++)
            ASSERT_EQ(i, arrived[i]);
    }

    static constexpr uint8_t filler_id = 31;
    std::vector<uint64_t> arrived;
};

TEST_P(PendingQueue, IsRefusedWhileASendWouldSucceed)
{
    Pending &request = make<Pending>([] { return UCS_OK; });
    EXPECT_EQ(UCS_ERR_BUSY, uct_ep_pending_add(*ep, &request, 0));
    fill(*ep, filler());
    ASSERT_EQ(UCS_OK, flush(*ep));
    progress_until_quiet();
    EXPECT_EQ(UCS_ERR_BUSY, uct_ep_pending_add(*ep, &request, 0));
    EXPECT_EQ(UCS_OK, send_number(*ep, 0));
    EXPECT_EQ(0U, request.calls);
}

TEST_P(PendingQueue, RunsInOrder)
{
    fill(*ep, filler());
    for (uint64_t i = 0; i < 1500; i++)
        queue_number(*ep, i);
    expect_numbers_in_order(1500);
}

/* UCP's way: try to send, queue on failure, and try again if the queue says it is needless. */
TEST_P(PendingQueue, IsNeverOvertakenByANewSend)
{
    constexpr uint64_t count = 4000;
    for (uint64_t i = 0; i < count; i++) {
        if (i % 500 == 0)
            fill(*ep, filler());
        if (send_number(*ep, i) == UCS_ERR_NO_RESOURCE)
            queue_number(*ep, i);
        if (random.one_in(100))
            sim::settle();
        if (random.one_in(3))
            progress();
    }
    expect_numbers_in_order(count);
}

CASES_ONLY_IF("PendingQueue.IsNeverOvertakenFromACompletionCallback/buffers", on_rcx(),
              "stock lets such a send take a buffer that has just come back");
TEST_P(PendingQueue, IsNeverOvertakenFromACompletionCallback)
{
    uint64_t next = 0;
    Completion &completion = make<Completion>();
    completion.then = [&] {
        const uint64_t number = next++;
        if (send_number(*ep, number) == UCS_ERR_NO_RESOURCE)
            queue_number(*ep, number);
    };
    post(*ep, transfer(Op::put_zcopy, 8, &completion));
    fill(*ep, filler());
    while (next < 50)
        queue_number(*ep, next++);
    expect_numbers_in_order(51);
}

TEST_P(PendingQueue, CallsARequestAgainWhileItIsInProgress)
{
    fill(*ep, filler());
    uint64_t next = 0;
    queue(*ep, [&] {
        ucs_status_t status = send_number(*ep, next);
        return status == UCS_OK && ++next < 700 ? UCS_INPROGRESS : status;
    });
    queue_number(*ep, 700);
    expect_numbers_in_order(701);
}

TEST_P(PendingQueue, TakesEveryKindOfOperation)
{
    fill(*ep, filler());
    std::vector<Pending *> requests;
    for (int i = 0; i < 600; i++) {
        const Op op = random.pick(all_ops());
        Transfer one = transfer(op, 100, takes_completion(op) ? &make<Completion>() : nullptr);
        one.id = filler_id;
        requests.push_back(&queue(*ep, [this, one] {
            ucs_status_t status = try_post(*ep, one);
            return status == UCS_INPROGRESS ? UCS_OK : status;
        }));
    }
    progress_until([&] { return requests.back()->done; });
    for (const Pending *request : requests)
        ASSERT_TRUE(request->done);
    EXPECT_EQ(UCS_OK, flush(*ep));
}

/* MPI_Finalize does this, and hangs if the flush is never resumed. */
TEST_P(PendingQueue, ResumesAQueuedFlush)
{
    fill(*ep, filler());
    queue_number(*ep, 0);
    Completion &flushed = make<Completion>();
    queue(*ep, [&] {
        ucs_status_t status = uct_ep_flush(*ep, 0, &flushed);
        if (status == UCS_OK)
            flushed.calls++;
        return status == UCS_INPROGRESS ? UCS_OK : status;
    });
    EXPECT_EQ(UCS_OK, flushed.wait());
    expect_numbers_in_order(1);
}

TEST_P(PendingQueue, PurgeHandsBackEachRequestOnceAndInOrder)
{
    fill(*ep, filler());
    std::vector<uct_pending_req_t *> queued, purged;
    for (uint64_t i = 0; i < 20; i++)
        queued.push_back(&queue_number(*ep, i));
    auto collect = [](uct_pending_req_t *request, void *list) {
        static_cast<decltype(purged) *>(list)->push_back(request);
    };
    uct_ep_pending_purge(*ep, collect, &purged);
    uct_ep_pending_purge(*ep, collect, &purged);
    EXPECT_TRUE(queued == purged);

    queue_number(*ep, 0);
    expect_numbers_in_order(1);
    ASSERT_EQ(UCS_OK, flush(*ep));
    progress_until_quiet();
    EXPECT_EQ(1U, arrived.size());
}

TEST_P(PendingQueue, ServesEveryEndpoint)
{
    constexpr uint64_t endpoints = 6, each = 300;
    for (uint64_t i = 0; i < endpoints; i++) {
        Endpoint &endpoint = connect(*sender, *receiver);
        fill(endpoint, filler());
        for (uint64_t number = 0; number < each; number++)
            queue_number(endpoint, i * each + number);
    }
    progress_until([&] { return arrived.size() == endpoints * each; });
    std::vector<uint64_t> next(endpoints);
    for (uint64_t number : arrived)
        ASSERT_EQ(next[number / each]++, number % each);
}

TEST_P(PendingQueue, OutlivesThePurgeAndDestructionOfAnotherEndpoint)
{
    logs::capture();
    Endpoint &doomed = connect(*sender, *receiver);
    fill(doomed, filler());
    fill(*ep, filler());
    const Pending &dropped = queue_number(doomed, 99);
    queue_number(*ep, 0);
    uct_ep_pending_purge(doomed, Pending::count_purge, nullptr);
    doomed.abandon();
    expect_numbers_in_order(1);
    EXPECT_EQ(1U, dropped.purges);
    EXPECT_EQ(0U, dropped.calls);
}

const Shortage shortages[] = {
    {"ring", {{"FC_ENABLE", "n"}, {"TX_QUEUE_LEN", "128"}}, Op::put_short},
    {"credits", {{"FC_WND_SIZE", "16"}}, Op::am_short},
    {"cq", {{"TX_CQ_LEN", "64"}, {"TX_CQ_MODERATION", "4"}}, Op::put_zcopy},
    {"buffers",
     {{"TX_MAX_BUFS", "32"}, {"TX_BUFS_GROW", "32"}, {"TX_CQ_MODERATION", "4"}, {"DM_COUNT", "0"}},
     Op::put_bcopy},
    {"get_bytes", {{"TX_NUM_GET_BYTES", "1k"}}, Op::get_bcopy},
};
INSTANTIATE_TEST_SUITE_P(, PendingQueue, testing::ValuesIn(shortages),
                         testing::PrintToStringParamName());

} // namespace
