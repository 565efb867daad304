/* SPDX-License-Identifier: BSD-3-Clause */
/* Short copies, WQE segments, the send ring and its doorbell. */
#include "rings.h"

#include <deque>
#include <sys/mman.h>

namespace
{

TEST(ShortCopy, EveryLengthTouchesNothingOutsideEitherRange)
{
    const size_t page = getpagesize();
    auto *pages = static_cast<uint8_t *>(
        mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    uint8_t *readable = pages + page;
    ASSERT_EQ(0, mprotect(readable, page, PROT_READ | PROT_WRITE));
    Random random(1);
    std::generate_n(readable, page, [&] { return random.between(1, UINT8_MAX); });

    for (size_t length = 0; length <= 330; length++) {
        for (const uint8_t *from : {readable, readable + page - length}) {
            const size_t offset = 32 + random.below(64);
            std::string to(512, '\0'), expected = to;
            expected.replace(offset, length, bytes_at(from, length));
            rcx_copy_short(reinterpret_cast<uint8_t *>(&to[offset]), from, length);
            ASSERT_EQ(expected, to) << length;
        }
    }
    munmap(pages, 3 * page);
}

TEST(Wqe, ControlSegmentIsAsRdmaCoreWritesIt)
{
    Random random(1);
    for (int i = 0; i < 1000; i++) {
        const rcx_ctrl_t ctrl = {
            static_cast<uint8_t>(random.next()), static_cast<uint8_t>(random.next()),
            static_cast<uint8_t>(random.next()), static_cast<__be32>(random.next()), 0};
        const uint32_t qpn = random.below(1 << 24);
        const uint64_t position = random.next();
        const size_t segments = random.between(1, RCX_WQE_MAX_SEGMENTS);
        mlx5_wqe_ctrl_seg expected = {};
        mlx5dv_set_ctrl_seg(&expected, position, ctrl.opcode, ctrl.modifier, qpn, ctrl.flags,
                            segments, 0, ctrl.immediate);
        rcx_wqe_t wqe;
        memset(&wqe, 0xff, sizeof(wqe));
        rcx_wqe_set_ctrl(&wqe, rcx_qpn_word(qpn), position, segments, ctrl);
        ASSERT_EQ(bytes_at(&expected, sizeof(expected)), bytes_at(&wqe, sizeof(expected)));
    }
}

TEST(Wqe, OtherSegmentsAreBigEndian)
{
    rcx_wqe_t wqe;
    memset(&wqe, 0xff, sizeof(wqe));
    rcx_segment_set_remote(&wqe.body[0], 0x1122334455667788, 0xa1a2a3a4);
    rcx_segment_set_pointer(&wqe.body[1], rcx_dma(0x0102030405060708, 0xb1b2b3b4), 0x123456);
    const uint8_t *data = rcx_segment_set_inline(&wqe.body[2], 77);
    EXPECT_EQ(0x1122334455667788U, big_endian_at(&wqe, 16, 8));
    EXPECT_EQ(0xa1a2a3a400000000U, big_endian_at(&wqe, 24, 8));
    EXPECT_EQ(0x00123456b1b2b3b4U, big_endian_at(&wqe, 32, 8));
    EXPECT_EQ(0x0102030405060708U, big_endian_at(&wqe, 40, 8));
    EXPECT_EQ(0x80000000U + 77, big_endian_at(&wqe, 48, 4));
    EXPECT_EQ(reinterpret_cast<uint8_t *>(&wqe) + 52, data);
}

TEST(Wqe, InlineRoomIsExactlyWhatItsWqebbsHold)
{
    for (uint8_t prefix : {0, 1, 3}) {
        const rcx_wqe_format_t format = {prefix, RCX_WQE_MAX_BBS, 0};
        for (size_t bbs = prefix == 3 ? 2 : 1; bbs <= RCX_WQE_MAX_BBS; bbs++) {
            for (size_t before : {0, 1}) {
                const size_t room = rcx_inline_room(format, bbs, before);
                EXPECT_EQ(64 * bbs, 16 * (1 + prefix + before) + 4 + room);
                EXPECT_EQ(4 * bbs, rcx_inline_wqe_segments(format, before, room));
                EXPECT_EQ(4 * bbs + 1, rcx_inline_wqe_segments(format, before, room + 1));
            }
        }
    }
}

class SendRing : public testing::TestWithParam<rcx_mmio_mode_t>
{
protected:
    static constexpr size_t count = 16, bb = 64, half = 256;

    SendRing()
    {
        const rcx_txwq_memory_t memory = {reinterpret_cast<rcx_bb_t *>(ring + bb), count, &dbrec[1],
                                          0xabcdef};
        rcx_txwq_init(&txwq, &memory, &doorbell);
    }

    /* Adds a WQE of random size and content, and returns its WQEBBs. */
    std::string add()
    {
        const size_t segments = random.between(1, RCX_WQE_MAX_SEGMENTS);
        const size_t bbs = rcx_bbs_for(segments);
        rcx_wqe_t aside;
        rcx_wqe_t *wqe = rcx_txwq_slot_or(&txwq, RCX_WQE_MAX_BBS, &aside);
        std::generate_n(reinterpret_cast<uint64_t *>(wqe), bbs * bb / 8,
                        [&] { return random.next(); });
        rcx_wqe_set_ctrl(wqe, txwq.qpn_word, txwq.head, segments, {MLX5_OPCODE_SEND, 0, 0, 0, 0});
        if (wqe == &aside)
            rcx_txwq_place(&txwq, wqe, bbs);
        txwq.head += bbs;
        return bytes_at(wqe, bbs * bb);
    }

    std::string in_ring(uint64_t position, size_t length) const
    {
        const std::string once = bytes_at(ring + bb, count * bb);
        return (once + once).substr(position % count * bb, length);
    }

    /* Returns what was written to the register, with its halves in turn, and clears it. */
    std::string take_mmio()
    {
        std::string written = bytes_at(blueflame, sizeof(blueflame));
        memset(blueflame, 0, sizeof(blueflame));
        const bool second = rcx_mmio_is_blueflame(GetParam()) && rings_++ % 2 == 1;
        return second ? written.substr(half) + written.substr(0, half) : written;
    }

    static std::string padded(const std::string &bytes)
    {
        return bytes + std::string(2 * half - bytes.size(), '\0');
    }

    alignas(bb) uint8_t ring[(count + 2) * bb] = {}; /* with a guard WQEBB at each end */
    alignas(2 * half) uint8_t blueflame[2 * half] = {};
    __be32 dbrec[2] = {};
    rcx_doorbell_t doorbell = {reinterpret_cast<rcx_bb_t *>(blueflame)};
    rcx_txwq_t txwq = {};
    Random random{1};

private:
    size_t rings_ = 0;
};

TEST_P(SendRing, EachRequestReachesRingRecordAndRegisterAcrossEveryWrap)
{
    size_t wrapped = 0;
    while (txwq.head < 3 * (UINT16_MAX + 1)) {
        const uint64_t start = txwq.head;
        const std::string wqe = add();
        rcx_txwq_ring(&txwq, GetParam(), start, start);
        ASSERT_EQ(wqe, in_ring(start, wqe.size()));
        ASSERT_EQ(txwq.head & UINT16_MAX, big_endian_at(dbrec, 0, 8));
        ASSERT_EQ(padded(rcx_mmio_is_blueflame(GetParam()) && wqe.size() <= half
                             ? wqe
                             : wqe.substr(0, 8)),
                  take_mmio());

        rcx_wqe_t copy;
        rcx_txwq_read(&txwq, start, &copy);
        ASSERT_EQ(wqe, bytes_at(&copy, wqe.size()));
        wrapped += start % count + wqe.size() / bb > count;
    }
    EXPECT_GT(wrapped, 0U);
    EXPECT_EQ(std::string(2 * bb, '\0'),
              bytes_at(ring, bb) + bytes_at(ring + (count + 1) * bb, bb));
}

TEST_P(SendRing, SeveralRequestsRingOnceWithTheHeadOfTheLast)
{
    for (int round = 0; round < 200; round++) {
        const uint64_t first = txwq.head;
        add();
        const uint64_t last = txwq.head;
        const std::string wqe = add();
        ASSERT_EQ(first, big_endian_at(dbrec, 0, 8));
        rcx_txwq_ring(&txwq, GetParam(), first, last);
        ASSERT_EQ(txwq.head, big_endian_at(dbrec, 0, 8));
        ASSERT_EQ(padded(wqe.substr(0, 8)), take_mmio());
    }
}

INSTANTIATE_TEST_SUITE_P(, SendRing,
                         testing::Values(RCX_MMIO_BF_POST, RCX_MMIO_BF_POST_MT, RCX_MMIO_DB,
                                         RCX_MMIO_DB_LOCK));

using SendPositions = SendRing;

TEST_F(SendPositions, CqeFreesAllUpToTheEndOfItsRequest)
{
    for (uint64_t origin : {uint64_t{0}, uint64_t{UINT16_MAX} - 100, uint64_t{UINT32_MAX} - 100}) {
        rcx_txwq_seek(&txwq, origin);
        txwq.reported = txwq.tail = origin;
        std::deque<uint64_t> starts;
        for (int round = 0; round < 500; round++) {
            while (txwq.head + RCX_WQE_MAX_BBS <= rcx_txwq_tail(&txwq) + count) {
                starts.push_back(txwq.head);
                add();
            }
            ASSERT_FALSE(rcx_txwq_is_idle(&txwq));
            starts.erase(starts.begin(), starts.begin() + random.below(starts.size()));
            ASSERT_EQ(starts[0], rcx_txwq_complete(&txwq, starts[0] & UINT16_MAX));
            starts.pop_front();
            ASSERT_EQ(starts.empty() ? txwq.head : starts[0], rcx_txwq_tail(&txwq));
            ASSERT_EQ(starts.empty(), rcx_txwq_is_idle(&txwq));
        }
    }
}

TEST_F(SendPositions, SeekingBackAcrossTheRingsEndReusesTheSameWqebbs)
{
    for (int round = 0; round < 200; round++) {
        const uint64_t start = txwq.head;
        add();
        add();
        rcx_txwq_seek(&txwq, start);
        const std::string wqe = add();
        ASSERT_EQ(wqe, in_ring(start, wqe.size()));
    }
}

} // namespace
