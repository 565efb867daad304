/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow control by itself. The bits are spelled as they are on the wire. */
#include "uct/unit/parts.h"

namespace
{

class FlowControl : public testing::Test
{
protected:
    FlowControl() { rcx_fc_init(&fc, &policy); }

    /* The bits of the next messages, with a dot for none. */
    std::string send(size_t count, bool has_header = true)
    {
        std::string text;
        for (; count != 0; count--) {
            const uint8_t bits = rcx_fc_bits(&fc, &policy, sent);
            rcx_fc_note_sent(&fc, ++sent, bits, has_header);
            text += bits == 0 ? "." : "";
            text += (bits & 0x80) != 0 ? "G" : "";
            text += (bits & 0x40) != 0 ? "H" : "";
            text += (bits & 0x20) != 0 ? "S" : "";
        }
        return text;
    }

    bool receive(uint8_t bits) { return rcx_fc_receive(&fc, &policy, sent, bits); }
    void rewind(uint64_t messages) { rcx_fc_rewind(&fc, &policy, sent -= messages); }
    int64_t credits() const { return rcx_fc_credits(&fc, sent); }

    std::vector<int> take_pending()
    {
        std::vector<int> headers;
        while (fc.pending != 0 && headers.size() < 3)
            headers.push_back(rcx_fc_take_pending(&fc));
        return headers;
    }

    rcx_fc_policy_t policy = {8, 4, 2, false};
    rcx_fc_t fc = {};
    uint64_t sent = 0;
};

TEST_F(FlowControl, AsksOnceAtEachThreshold)
{
    EXPECT_EQ("....S.H.", send(8));
    EXPECT_EQ(0, credits());
    EXPECT_TRUE(take_pending().empty());
}

TEST_F(FlowControl, AsksOnlyHardWhereTheThresholdsMeet)
{
    policy = {2, 1, 1, false};
    rcx_fc_init(&fc, &policy);
    EXPECT_EQ(".H", send(2));
}

TEST_F(FlowControl, AGrantRestoresTheWindowAndNoMore)
{
    for (uint8_t grant : {0x80, 0x85, 0xa0, 0xc0, 0xe0}) {
        send(3);
        EXPECT_TRUE(receive(grant));
        EXPECT_TRUE(receive(grant));
        EXPECT_EQ(8, credits());
    }
}

TEST_F(FlowControl, ASoftRequestIsAnsweredByTheNextMessage)
{
    send(1);
    EXPECT_FALSE(fc.heard);
    EXPECT_FALSE(receive(0x20));
    EXPECT_TRUE(fc.heard);
    EXPECT_TRUE(take_pending().empty());
    EXPECT_EQ("G..S", send(4));
}

TEST_F(FlowControl, AHardOrPureRequestIsAnsweredByOnePureGrant)
{
    send(1);
    for (uint8_t request : {0x40, 0xe1}) {
        EXPECT_FALSE(receive(request));
        EXPECT_FALSE(receive(request));
        EXPECT_EQ(7, credits());
        EXPECT_EQ(std::vector{0xe0}, take_pending());
    }
    receive(0xe0);
    EXPECT_TRUE(take_pending().empty());
    EXPECT_EQ(".", send(1));
}

TEST_F(FlowControl, APureGrantAnswersASoftRequestToo)
{
    receive(0x20);
    receive(0x40);
    EXPECT_EQ(std::vector{0xe0}, take_pending());
    EXPECT_EQ(".", send(1));
}

TEST_F(FlowControl, AMessageWithoutAHeaderLeavesItsBitsPending)
{
    send(6, false);
    EXPECT_TRUE(take_pending().empty());
    receive(0x20);
    send(1, false);
    EXPECT_EQ((std::vector{0xe0, 0xe1}), take_pending());
}

TEST_F(FlowControl, CountsThePlainMessagesAhead)
{
    for (uint64_t expected : {4, 3, 2, 1, 0, 1, 0, 1, 0}) {
        EXPECT_EQ(expected, rcx_fc_plain_messages(&fc, &policy, sent)) << sent;
        sent++;
    }
    receive(0xa0);
    EXPECT_EQ(0U, rcx_fc_plain_messages(&fc, &policy, sent));
}

TEST_F(FlowControl, RewindingReturnsCreditsRequestsAndGrants)
{
    send(3);
    receive(0x20);
    EXPECT_EQ("GS.H", send(4));
    rewind(4);
    EXPECT_EQ("GS", send(2));
    rewind(1);
    EXPECT_EQ("S.H.", send(4)) << "the grant had left";
}

TEST_F(FlowControl, RewindingPastAGrantLeavesOneWindow)
{
    send(5);
    receive(0x80);
    rewind(4);
    EXPECT_EQ(8, credits());
}

} // namespace
