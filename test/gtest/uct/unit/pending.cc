/* SPDX-License-Identifier: BSD-3-Clause */
/* The scheduler of pending requests, over queues whose resources are two numbers. */
#include "uct/unit/parts.h"

#include <deque>

namespace
{

class Scheduler : public testing::Test
{
protected:
    struct Queue : rcx_pending_t {
        Scheduler *test;
        int own = 100;
        bool doomed = false;
        unsigned blocks = 0;
    };
    struct Job : uct_pending_req_t {
        Queue *queue;
        char name;
        std::function<ucs_status_t()> then;
    };

    Scheduler()
    {
        static const rcx_pending_calls_t calls = {
            [](rcx_pending_t *pending) {
                const auto &queue = *static_cast<Queue *>(pending);
                return queue.doomed              ? RCX_PENDING_DOOMED
                       : queue.own == 0          ? RCX_PENDING_LACKS_OWN
                       : queue.test->shared == 0 ? RCX_PENDING_LACKS_SHARED
                                                 : RCX_PENDING_READY;
            },
            [](rcx_pending_t *pending) { static_cast<Queue *>(pending)->blocks++; },
            [](rcx_pending_t *pending) {
                rcx_pending_run(&static_cast<Queue *>(pending)->test->scheduler, pending);
            }};

        rcx_scheduler_init(&scheduler, &calls, &slow);
        for (Queue *queue : {&a, &b, &c}) {
            rcx_pending_init(queue);
            queue->test = this;
        }
    }

    /* Each run uses one resource of each sort, and adds the name to `ran`. */
    Job &job(
        Queue &queue, char name, std::function<ucs_status_t()> then = [] { return UCS_OK; })
    {
        const auto run = [](uct_pending_req_t *request) {
            const Job &job = *static_cast<Job *>(request);
            job.queue->test->ran += job.name;
            job.queue->own -= !job.queue->doomed;
            job.queue->test->shared -= !job.queue->doomed;
            return job.then();
        };
        return jobs.emplace_back(Job{{run, {}}, &queue, name, std::move(then)});
    }

    ucs_status_t add(Job &added) { return rcx_pending_add(&scheduler, added.queue, &added); }

    void add(Queue &queue, const std::string &names)
    {
        for (char name : names)
            ASSERT_EQ(UCS_OK, add(job(queue, name)));
    }

    std::string dispatch(int more_shared)
    {
        shared += more_shared;
        advanced = rcx_scheduler_dispatch(&scheduler);
        return std::exchange(ran, "");
    }

    std::string run(Queue &queue)
    {
        rcx_pending_run(&scheduler, &queue);
        return std::exchange(ran, "");
    }

    static std::string purge(Queue &queue)
    {
        std::string names;
        rcx_pending_purge(
            &queue,
            [](uct_pending_req_t *request, void *list) {
                *static_cast<std::string *>(list) += static_cast<Job *>(request)->name;
            },
            &names);
        return names;
    }

    bool is_due() const { return rcx_tasks(&slow) == RCX_TASK_PENDING; }

    rcx_slow_progress_t slow = {};
    rcx_scheduler_t scheduler = {};
    Queue a = {}, b = {}, c = {};
    std::deque<Job> jobs;
    int shared = 0;
    unsigned advanced = 0;
    std::string ran;
};

TEST_F(Scheduler, RefusesARequestThatWouldBeAnsweredNow)
{
    b.doomed = true;
    EXPECT_EQ(UCS_ERR_BUSY, add(job(b, 'b')));
    shared = 1;
    EXPECT_EQ(UCS_ERR_BUSY, add(job(a, 'a')));
    EXPECT_FALSE(rcx_pending_bars_sends(&a) || rcx_pending_bars_sends(&b) || is_due());
}

TEST_F(Scheduler, LeavesAQueueThatLacksItsOwnToItsOwner)
{
    a.own = 0;
    add(a, "123");
    EXPECT_EQ(1U, a.blocks);
    EXPECT_FALSE(is_due());
    a.own = 2;
    EXPECT_EQ("", dispatch(10));
    EXPECT_EQ("12", run(a));
    EXPECT_EQ(2U, a.blocks);
    EXPECT_TRUE(rcx_pending_bars_sends(&a));
    a.own = 2;
    EXPECT_EQ("3", run(a));
    EXPECT_FALSE(rcx_pending_bars_sends(&a));
}

TEST_F(Scheduler, ServesOneRequestInEachTurn)
{
    add(a, "abcd");
    add(b, "12");
    add(c, "X");
    EXPECT_TRUE(is_due());
    EXPECT_FALSE(rcx_scheduler_has_work(&scheduler));
    EXPECT_EQ("a1", dispatch(2));
    EXPECT_EQ(2U, advanced);
    EXPECT_TRUE(is_due());
    shared = 10;
    EXPECT_TRUE(rcx_scheduler_has_work(&scheduler));
    EXPECT_EQ("Xb2cd", dispatch(0));
    EXPECT_FALSE(is_due());
    EXPECT_TRUE(rcx_scheduler_is_idle(&scheduler));
}

TEST_F(Scheduler, LetsNobodyJumpTheLine)
{
    c.own = 0;
    add(c, "X");
    add(a, "a");
    shared = c.own = 10;
    EXPECT_FALSE(rcx_scheduler_gives_turn(&scheduler, &b));
    add(b, "1");
    EXPECT_EQ("", run(c));
    EXPECT_EQ("a1X", dispatch(0));
    EXPECT_TRUE(rcx_scheduler_gives_turn(&scheduler, &b));
}

TEST_F(Scheduler, IsNotHeldUpByAQueueThatCannotUseItsTurn)
{
    add(a, "a");
    add(b, "12");
    add(c, "X");
    a.own = 0;
    b.doomed = true;
    EXPECT_EQ("12", dispatch(0));
    EXPECT_EQ("X", dispatch(5));
    EXPECT_FALSE(is_due());
    EXPECT_EQ("a", purge(a));
}

TEST_F(Scheduler, KeepsARequestInProgressAtTheFront)
{
    int parts = 3;

    add(job(a, 'a', [&] { return --parts != 0 ? UCS_INPROGRESS : UCS_OK; }));
    add(a, "b");
    add(b, "1");
    EXPECT_EQ("a1aab", dispatch(10));
    EXPECT_EQ(5U, advanced);
}

TEST_F(Scheduler, RetriesOnceInEachProgressWhatLacksSomethingUnknown)
{
    ucs_status_t status = UCS_ERR_NO_RESOURCE;

    add(job(a, 'a', [&] { return status; }));
    add(a, "b");
    EXPECT_EQ("a", dispatch(10));
    EXPECT_EQ("a", dispatch(0));
    EXPECT_EQ(0U, advanced);
    EXPECT_TRUE(is_due() && rcx_scheduler_has_work(&scheduler));
    status = UCS_OK;
    EXPECT_EQ("ab", dispatch(0));
    EXPECT_FALSE(is_due());
}

TEST_F(Scheduler, LetsACallbackSendAddAndProgress)
{
    add(job(a, 'a', [&] {
        EXPECT_FALSE(rcx_pending_bars_sends(&a));
        add(a, "c");
        rcx_pending_run(&scheduler, &a);
        rcx_scheduler_dispatch(&scheduler);
        EXPECT_EQ("a1", ran);
        EXPECT_FALSE(rcx_scheduler_is_idle(&scheduler));
        return UCS_OK;
    }));
    add(a, "b");
    add(b, "1");
    EXPECT_EQ("a1bc", dispatch(10));
}

TEST_F(Scheduler, ForgetsAQueueThatIsClosed)
{
    add(job(a, 'a', [&] {
        EXPECT_EQ("b", purge(a));
        rcx_pending_close(&a);
        return UCS_ERR_NO_RESOURCE;
    }));
    add(a, "b");
    add(b, "12");
    EXPECT_EQ("12", purge(b));
    rcx_pending_close(&b);
    EXPECT_TRUE(scheduler.line.next == scheduler.line.prev);
    EXPECT_EQ("a", dispatch(10));
    EXPECT_EQ("", purge(a));
    EXPECT_FALSE(is_due());
}

TEST_F(Scheduler, KeepsWhatAPurgeAddsAgain)
{
    add(a, "ab");
    rcx_pending_purge(
        &a,
        [](uct_pending_req_t *request, void *again) {
            rcx_pending_add(static_cast<rcx_scheduler_t *>(again),
                            static_cast<Job *>(request)->queue, request);
        },
        &scheduler);
    EXPECT_EQ("ab", dispatch(10));
}

TEST_F(Scheduler, MovesTheFirstRequestsBehindTheRest)
{
    add(a, "abcd");
    rcx_pending_move_to_end(&a, &job(a, '-'));
    rcx_pending_move_to_end(&a, &jobs[3]);
    rcx_pending_move_to_end(&a, &jobs[1]);
    add(a, "e");
    EXPECT_EQ("cdabe", purge(a));
}

} // namespace
