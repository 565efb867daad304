/* SPDX-License-Identifier: BSD-3-Clause */
/* Send queues and their CQs, with users that are no more than their accounts. */
#include "uct/unit/fake/send_side.h"

namespace
{

class Sq : public testing::Test
{
protected:
    struct User : rcx_sq_user_t {
        User() : rcx_sq_user_t{} { rcx_sq_user_init(this); }
        std::function<void()> resume;
    };

    SendQueue &open(const SendShape &shape = {})
    {
        const rcx_tx_calls_t calls = {
            [](rcx_sq_user_t *waiter) { static_cast<User *>(waiter)->resume(); },
            [](rcx_sq_t *failed, const rcx_cqe_t *, uint64_t position) {
                rcx_sq_complete_ops(failed, position, nullptr, UCS_ERR_IO_ERROR);
            },
            nullptr};

        side = std::make_unique<SendSide>(shape, calls);
        return side->add_queue();
    }

    /* A message by the slow path, with a buffer if it has a completion. */
    bool post(SendQueue &sq, size_t bbs = 1, Done *done = nullptr, User *poster = nullptr)
    {
        rcx_sq_take_over(&sq, poster != nullptr ? poster : &user);
        rcx_wqe_t *wqe = rcx_sq_reserve(&sq, side->tx.format.max_bbs);
        if (wqe == nullptr)
            return false;

        memset(wqe, filler, 64 * bbs);
        rcx_wqe_set_ctrl(wqe, sq.txwq.qpn_word, sq.txwq.head, 4 * bbs,
                         {MLX5_OPCODE_SEND, 0, 0, 0, 0});
        if (done != nullptr) {
            rcx_send_op_t *op = rcx_pool_take(&side->tx.buffers);
            op->comp = done;
            rcx_sq_track(&sq, op, sq.txwq.head);
        }
        rcx_sq_commit(&sq, RCX_KIND_AM_SHORT, wqe, bbs);
        sq.fetch();
        return true;
    }

    size_t fill(SendQueue &sq, User *poster = nullptr)
    {
        size_t count = 0;
        while (post(sq, 1, nullptr, poster))
            count++;
        return count;
    }

    void finish(SendQueue &sq, size_t count = SIZE_MAX)
    {
        sq.fetch();
        sq.execute(count);
        side->poll();
    }

    /* A letter for each request in flight: N for a NOP, else S if it is signalled. */
    static std::string signals(SendQueue &sq)
    {
        std::string text;
        sq.fetch();
        for (const Wqe &wqe : sq.in_flight)
            text += !wqe.is_signalled() ? '.' : wqe.opcode() == MLX5_OPCODE_NOP ? 'N' : 'S';
        return text;
    }

    User user, others[3];
    std::unique_ptr<SendSide> side;
    char filler = 1;
    Random random{test_seed()};
};

TEST_F(Sq, SignalsOnceInAnIntervalAndWhenNearlyFull)
{
    SendQueue &sq = open({{0, 4, 0}, 32, 8});

    EXPECT_EQ(29U, fill(sq));
    EXPECT_EQ("........S.......S.......S...S", signals(sq));
    EXPECT_FALSE(rcx_sq_has_room(&sq));
    finish(sq, 8);
    EXPECT_FALSE(rcx_sq_has_room(&sq)) << "no CQE has said so";
    finish(sq, 1);
    EXPECT_EQ(9U, fill(sq));
}

TEST_F(Sq, CarriesEverySizeAroundTheRingAndPastSixteenBits)
{
    SendQueue &sq = open({{0, 8, 0}, 16, 4});

    while (sq.fetched < 70000) {
        const size_t bbs = random.between(1, 8);

        filler = char(random.between(1, 100));
        if (!post(sq, bbs)) {
            ASSERT_TRUE(sq.in_flight.back().is_signalled());
            finish(sq, random.between(1, 4));
            continue;
        }
        const std::string &bytes = sq.in_flight.back().bytes;
        ASSERT_EQ(std::string(64 * bbs - 16, filler), bytes.substr(16));
        ASSERT_EQ(bbs <= 4 ? bytes : bytes.substr(0, 8), sq.take_doorbell());
    }
}

TEST_F(Sq, BudgetEndsAtCreditsSignalsAndTheEndOfTheRing)
{
    SendQueue &sq = open({{0, 4, 0}, 32, 8});
    const auto grant = [&](uint64_t messages, bool accesses) {
        rcx_sq_grant_budget(&sq, messages, accesses);
        return std::vector<int>{int(sq.budget.messages), int(sq.budget.accesses)};
    };

    post(sq);
    EXPECT_EQ((std::vector{4, 8}), grant(3, true));
    EXPECT_EQ((std::vector{8, 0}), grant(100, false));
    while (sq.fetched < 25)
        post(sq);
    EXPECT_EQ((std::vector{28, 28}), grant(100, true)) << "the largest request must still fit";
    finish(sq);
    post(sq);
    EXPECT_EQ((std::vector{32, 32}), grant(100, true));
    rcx_tx_revoke_budgets(&side->tx);
    EXPECT_EQ(0U, sq.budget.messages + sq.budget.accesses);
}

TEST_F(Sq, SettlesPostsWithinTheBudgetToTheUserThatHeldIt)
{
    SendQueue &sq = open();

    post(sq);
    rcx_sq_grant_budget(&sq, 100, true);
    /* As the fast path leaves two messages, of 1 and 3 WQEBBs, and a put of 2. */
    sq.txwq.head += 6;
    sq.txwq.tally += 2 + 1 + RCX_TALLY_UNCHARGED;
    rcx_sq_take_over(&sq, &others[0]);
    EXPECT_EQ(3U, user.messages);
    EXPECT_TRUE(user.wrote_remotely);
    EXPECT_EQ(0U, others[0].messages + others[0].wrote_remotely + sq.budget.messages);
    EXPECT_EQ(4U, rcx_tx_posted(&side->tx));
}

TEST_F(Sq, PostsANopOnlyIfTheNewestIsUnsignalled)
{
    SendQueue &sq = open();

    EXPECT_FALSE(rcx_sq_signal_newest(&sq));
    post(sq, 3);
    EXPECT_TRUE(rcx_sq_signal_newest(&sq));
    EXPECT_TRUE(rcx_sq_signal_newest(&sq));
    EXPECT_EQ(".N", signals(sq));
    EXPECT_FALSE(rcx_sq_is_quiet(&sq));
    finish(sq);
    EXPECT_TRUE(rcx_sq_is_quiet(&sq));
    EXPECT_FALSE(rcx_sq_signal_newest(&sq));
    EXPECT_EQ(1U, rcx_tx_posted(&side->tx));
}

TEST_F(Sq, ACqeCompletesTheOpsUpToItInOrder)
{
    SendQueue &sq = open();
    std::string order;
    Done first([&] { order += '1'; }), second([&] { order += '2'; }), third([&] { order += '3'; });

    post(sq, 2, &first);
    post(sq, 1, &second);
    rcx_sq_signal_newest(&sq);
    post(sq, 1, &third);
    finish(sq);
    EXPECT_EQ("12", order);
    rcx_sq_signal_newest(&sq);
    sq.fetch();
    sq.fail();
    side->poll();
    EXPECT_EQ("123", order);
    EXPECT_EQ(UCS_OK, second.status);
    EXPECT_EQ(UCS_ERR_IO_ERROR, third.status);
}

TEST_F(Sq, ACompletionMayPoll)
{
    SendQueue &sq = open({{0, 4, 0}, 64, 1});
    std::string order;
    Done first([&] { order += "(" + std::to_string(side->poll()) + ")"; });
    Done second([&] { order += 'b'; }), third([&] { order += 'c'; });

    for (Done *done : {&first, &second, &third})
        post(sq, 1, done);
    finish(sq);
    EXPECT_EQ("bc(2)", order);
    EXPECT_EQ(512U, side->adapter.free_entries(side->tx.cq.queue));
}

TEST_F(Sq, RingsOnceForWhatWasHeld)
{
    SendQueue &sq = open();

    rcx_sq_hold(&sq, &user);
    EXPECT_TRUE(rcx_sq_is_held_by_other(&sq, &others[0]));
    EXPECT_FALSE(rcx_sq_is_held_by_other(&sq, &user));
    post(sq, 2);
    post(sq, 3);
    rcx_sq_grant_budget(&sq, 100, true);
    EXPECT_EQ(0U, sq.fetched + sq.take_doorbell().size() + sq.budget.messages);
    rcx_sq_release(&sq);
    ASSERT_EQ(2U, sq.fetch());
    EXPECT_EQ(sq.in_flight.back().bytes.substr(0, 8), sq.take_doorbell());
    EXPECT_EQ(16U, sq.budget.messages);

    rcx_sq_hold(&sq, &others[0]);
    EXPECT_EQ(0U, sq.held_budget.messages) << "that budget was another's";
    rcx_sq_release(&sq);
    EXPECT_EQ("", sq.take_doorbell());
}

TEST_F(Sq, RewindsAcrossTheEndOfTheRingAsIfNothingHadBeenPosted)
{
    SendQueue &sq = open({{0, 4, 0}, 32, 8});
    Done kept, dropped;

    while (sq.fetched < 26)
        post(sq);
    finish(sq);
    post(sq, 1, &kept);
    rcx_sq_hold(&sq, &user);
    post(sq, 4, &dropped);
    post(sq, 4);
    ASSERT_GT(fill(sq), 0U);
    rcx_sq_rewind(&sq);
    EXPECT_EQ(27U, user.messages);
    EXPECT_EQ(27U, rcx_tx_posted(&side->tx));

    for (int i = 0; i < 7; i++)
        post(sq);
    EXPECT_EQ("......S.", signals(sq));
    finish(sq);
    EXPECT_EQ(1U, kept.calls);
    EXPECT_EQ(0U, dropped.calls);
}

TEST_F(Sq, ServesWaitersInTurn)
{
    SendQueue &sq = open({{0, 4, 0}, 16, 4});
    std::string order;

    fill(sq);
    for (User &waiter : others) {
        waiter.resume = [&] {
            order += char('a' + (&waiter - others));
            EXPECT_GT(fill(sq, &waiter), 0U);
            rcx_sq_wait(&sq, &waiter);
        };
        rcx_sq_wait(&sq, &waiter);
    }
    for (int i = 0; i < 100 && order.size() < 9; i++) {
        finish(sq, 1);
        if (order.size() == 4)
            rcx_sq_forget_user(&sq, &others[2]);
    }
    EXPECT_EQ("abcababab", order);
}

TEST_F(Sq, OneCqeResumesEveryWaiterThatFits)
{
    SendQueue &sq = open();
    unsigned resumed = 0;

    post(sq);
    rcx_sq_signal_newest(&sq);
    for (User &waiter : others) {
        waiter.resume = [&] { resumed += post(sq, 1, nullptr, &waiter); };
        rcx_sq_wait(&sq, &waiter);
        rcx_sq_wait(&sq, &waiter);
    }
    finish(sq);
    EXPECT_EQ(3U, resumed);
}

TEST_F(Sq, StarvingBringsEveryBufferBack)
{
    SendQueue &lazy = open({{0, 4, 0}, 64, 16, 512, 2});
    SendQueue &held = side->add_queue(), &without_buffers = side->add_queue();
    Done first, second;

    post(lazy, 1, &first);
    post(without_buffers);
    rcx_sq_grant_budget(&without_buffers, 100, true);
    rcx_sq_hold(&held, &user);
    post(held, 1, &second);

    EXPECT_EQ(UCS_ERR_NO_RESOURCE, rcx_tx_refill(&side->tx, &side->tx.buffers));
    EXPECT_EQ(".N", signals(lazy));
    EXPECT_EQ(".", signals(without_buffers));
    EXPECT_EQ("", signals(held));
    rcx_sq_grant_budget(&lazy, 100, true);
    EXPECT_EQ(0U, lazy.budget.messages + without_buffers.budget.messages);
    rcx_sq_release(&held);
    EXPECT_EQ(".N", signals(held));

    rcx_tx_recover(&side->tx);
    EXPECT_TRUE(side->tx.starved);
    finish(lazy);
    finish(held);
    EXPECT_EQ(2U, first.calls + second.calls);
    rcx_tx_recover(&side->tx);
    EXPECT_FALSE(side->tx.starved);
}

TEST_F(Sq, AQueueThatBorrowsLeavesOthersTheirReservation)
{
    SendQueue &greedy = open({{0, 4, 0}, 1024, 64, 512});
    SendQueue &modest = side->add_queue();

    EXPECT_GT(fill(greedy), 256U);
    EXPECT_EQ(33U, fill(modest));
    finish(greedy);
    finish(modest);
    EXPECT_GT(fill(modest), 256U) << "what was borrowed has come back";
}

TEST_F(Sq, AQueueThatGoesGivesBackItsShareOfTheCq)
{
    const size_t most = fill(open({{0, 4, 0}, 1024, 64, 128}));

    side->queues.pop_back();
    EXPECT_EQ(most, fill(side->add_queue()));
    EXPECT_EQ(nullptr, side->tx.cq.next);
}

/* A QP that fails reports every request, and `write` throws if that overruns the CQ. */
TEST_F(Sq, NoCqOverrunsWhenEveryQpFailsAtOnce)
{
    for (uint8_t max_bbs : {4, 8}) {
        open({{0, max_bbs, 0}, 256, 64, 128});
        while (side->queues.size() < 30)
            side->add_queue();
        ASSERT_EQ(unsigned{RCX_TASK_MORE_SEND_CQS}, rcx_tasks(&side->slow));

        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < 100; i++) {
                SendQueue &sq = side->queues[random.below(side->queues.size())];

                for (size_t posts = random.below(80); posts != 0; posts--) {
                    if (!post(sq, random.one_in(8) ? max_bbs : 1))
                        break;
                }
                finish(sq, random.below(60));
            }
            for (SendQueue &sq : side->queues) {
                fill(sq);
                ASSERT_GE(sq.fetched - sq.announced, 32U);
                ASSERT_TRUE(sq.in_flight.back().is_signalled());
                sq.fail();
            }
            side->poll();
        }
    }
}

} // namespace
