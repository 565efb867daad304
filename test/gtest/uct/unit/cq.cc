/* SPDX-License-Identifier: BSD-3-Clause */
/* The completion ring, in both sizes of entry, plain and compressed. */
#include "rings.h"

#include <functional>

namespace
{

class CompletionRing : public testing::TestWithParam<uint32_t>
{
protected:
    static constexpr uint32_t count = 16, burst = 5, number = 0x123456;

    void open(bool compressed)
    {
        const rcx_cq_memory_t memory = {entries_, count,  GetParam(), dbrec,
                                        uar,      number, compressed};
        rcx_cq_init(&cq, &memory, compressed ? plain_ : nullptr, burst);
    }

    uint8_t *next_fields() { return entries_ + (produced % count + 1) * GetParam() - 64; }

    /* A CQE's length is its index, so that each can be told from every other. */
    void produce(uint8_t opcode = MLX5_CQE_RESP_SEND, uint8_t format = 0)
    {
        auto *cqe = reinterpret_cast<mlx5_cqe64 *>(next_fields());
        cqe->byte_cnt = htobe32(produced);
        cqe->wqe_counter = htobe16(counter_of(opcode, produced));
        cqe->sop_drop_qpn = htobe32(0x0a000000 | 77);
        cqe->signature = produced / count;
        cqe->op_own = opcode << 4 | format | (produced / count & 1);
        produced++;
    }

    /* One entry stands for several CQEs, and the adapter skips the places of all but the first. */
    void produce_compressed(uint8_t opcode, uint32_t minis)
    {
        uint8_t *entry = next_fields();
        memset(entry, 0xee, 64);
        for (uint32_t i = 0; i < minis; i++) {
            const __be16 counter = htobe16(counter_of(opcode, produced + i));
            const __be32 length = htobe32(produced + i);
            if (opcode == MLX5_CQE_REQ)
                memcpy(entry + 8 * i, &counter, sizeof(counter));
            memcpy(entry + 8 * i + 4, &length, sizeof(length));
        }
        entry[62] = produced / count;
        entry[63] = (minis - 1) << 4 | 0xc;
        produced += minis;
    }

    static uint16_t counter_of(uint8_t opcode, uint32_t index)
    {
        return opcode == MLX5_CQE_REQ ? index * 3 : index;
    }

    void check(rcx_cqe_t *cqe, uint8_t opcode = MLX5_CQE_RESP_SEND)
    {
        EXPECT_EQ(opcode == MLX5_CQE_REQ, rcx_cqe_state_is_usual(rcx_cqe_state(cqe, cq.owner)));
        EXPECT_EQ(consumed, rcx_cqe_length(cqe));
        EXPECT_EQ(counter_of(opcode, consumed), rcx_cqe_counter(cqe));
        EXPECT_EQ(77U, rcx_cqe_qpn(cqe));
        EXPECT_FALSE(rcx_cqe_has_data(cqe));
        consumed++;
    }

    /* Takes one burst, and checks each CQE in it. */
    uint32_t consume(uint8_t opcode = MLX5_CQE_RESP_SEND,
                     const std::function<void()> &callback = {})
    {
        const uint32_t before = consumed;
        rcx_cqe_t *cqe = rcx_cq_begin(&cq);
        do {
            if (!rcx_cqe_state_is_ready(rcx_cqe_state(cqe, cq.owner)))
                break;
            rcx_cq_accept(&cq, cqe);
            check(cqe, opcode);
            if (callback)
                callback();
        } while (rcx_cq_advance(&cq, &cqe));
        rcx_cq_end(&cq, cqe);
        EXPECT_EQ(consumed & 0xffffff, big_endian_at(dbrec, 0, 4));
        return consumed - before;
    }

    size_t room() const { return count - (produced - consumed); }

    rcx_cq_t cq = {};
    __be32 dbrec[2] = {};
    alignas(8) uint8_t uar[64] = {};
    uint32_t produced = 0, consumed = 0;
    Random random{1};

private:
    alignas(128) uint8_t entries_[count * 128] = {}, plain_[count * 128] = {};
};

TEST_P(CompletionRing, YieldsEachCqeOnceAcrossLapsAndIndexWraps)
{
    for (uint32_t origin : {0U, 0xffffffU - 255, UINT32_MAX - 255}) {
        open(false);
        produced = consumed = cq.lap_start = origin;
        for (int round = 0; round < 2000 && !HasFailure(); round++) {
            for (size_t more = random.below(room() + 1); more != 0; more--)
                produce();
            const uint32_t waiting = produced - consumed, to_lap_end = count - consumed % count;
            ASSERT_EQ(waiting != 0, rcx_cq_is_ready(&cq));
            ASSERT_EQ(std::min({waiting, burst, to_lap_end}), consume());
        }
    }
}

TEST_P(CompletionRing, CallbackThatPollsGoesOnWhereTheBurstIs)
{
    open(false);
    produced = consumed = cq.lap_start = UINT32_MAX - 255;
    rcx_cq_release(&cq, consumed);
    auto poll_from_callback = [&] {
        for (size_t polls = random.below(3) * random.below(count); polls != 0; polls--) {
            ASSERT_EQ(consumed, rcx_cq_taken(&cq));
            ASSERT_EQ((consumed - big_endian_at(dbrec, 0, 4)) & 0xffffff, rcx_cq_held(&cq));
            rcx_cq_release(&cq, consumed);
            if (random.one_in(2) && room() != 0)
                produce();
            ASSERT_TRUE(rcx_cq_is_ready(&cq));
            const rcx_cqe_t *stand_in = rcx_cq_begin(&cq);
            ASSERT_EQ(stand_in, cq.next);
            ASSERT_EQ(produced != consumed, rcx_cq_has_more(&cq));
            rcx_cqe_t *cqe = rcx_cq_take_nested(&cq);
            ASSERT_EQ(produced != consumed, cqe != nullptr);
            if (cqe != nullptr)
                check(cqe);
        }
    };
    for (int round = 0; round < 2000 && !HasFailure(); round++) {
        for (size_t more = random.below(room() + 1); more != 0; more--)
            produce();
        consume(MLX5_CQE_RESP_SEND, poll_from_callback);
        ASSERT_EQ(produced != consumed, rcx_cq_is_ready(&cq));
    }
    EXPECT_GT(consumed, 1000U);
}

TEST_P(CompletionRing, FindsDataThatWasScatteredToTheCqe)
{
    open(false);
    uint8_t *fields = next_fields();
    produce(MLX5_CQE_RESP_SEND,
            GetParam() == 128 ? MLX5_INLINE_SCATTER_64 : MLX5_INLINE_SCATTER_32);
    ASSERT_TRUE(rcx_cq_is_ready(&cq));
    EXPECT_TRUE(rcx_cqe_has_data(cq.next));
    EXPECT_EQ(fields - (GetParam() - 64), rcx_cqe_data(cq.next));
    rcx_cq_set_usual(&cq, MLX5_CQE_RESP_SEND);
    EXPECT_TRUE(rcx_cqe_state_is_usual(rcx_cqe_state(cq.next, cq.owner)));
    rcx_cq_set_usual(&cq, MLX5_CQE_RESP_ERR);
    EXPECT_FALSE(rcx_cqe_state_is_usual(rcx_cqe_state(cq.next, cq.owner)));
}

TEST_P(CompletionRing, ArmingNamesTheEventCountAndTheIndex)
{
    open(false);
    for (uint64_t event = 0; event < 40; event++) {
        const bool solicited = event % 3 == 0;
        cq.events = event;
        rcx_cq_arm(&cq, solicited);
        const uint64_t request = (event % 4) << 28 | uint64_t{solicited} << 24 | consumed;
        ASSERT_EQ(request, big_endian_at(dbrec, 4, 4));
        ASSERT_EQ(request << 32 | number, big_endian_at(uar, 0x20, 8));
        produce();
        consume();
    }
}

/* An entry's mark repeats after 256 laps. */
TEST_P(CompletionRing, ExpandsCompressedCqesForHundredsOfLaps)
{
    for (uint8_t opcode : {MLX5_CQE_REQ, MLX5_CQE_RESP_SEND}) {
        open(true);
        produced = consumed = 0;
        produce(opcode);
        while (produced < 600 * count && !HasFailure()) {
            if (random.one_in(4) && room() != 0)
                produce(opcode);
            else if (room() != 0)
                produce_compressed(opcode, random.between(1, std::min<size_t>(room(), 7)));
            rcx_cq_expand(&cq);
            ASSERT_EQ(produced, cq.expanded);
            if (random.one_in(2))
                consume(opcode);
        }
    }
}

TEST_P(CompletionRing, PlaceThatIsSkippedFor256LapsDoesNotLookFresh)
{
    open(true);
    for (uint32_t i = 0; i < count; i++) {
        produce();
        rcx_cq_expand(&cq);
        consume();
    }
    while (produced < 256 * count) {
        produce_compressed(MLX5_CQE_RESP_SEND, 4);
        rcx_cq_expand(&cq);
        consume();
    }
    produce();
    rcx_cq_expand(&cq);
    EXPECT_EQ(1U, consume());
}

INSTANTIATE_TEST_SUITE_P(, CompletionRing, testing::Values(64, 128),
                         testing::PrintToStringParamName());

} // namespace
