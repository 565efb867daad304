/* SPDX-License-Identifier: BSD-3-Clause */
/* Enhanced connection establishment, through verbs and DEVX. */
#include "modern_rig.h"

constexpr uint32_t VERSION_1 = 0x10000000, OFFER = VERSION_1 | 3;

class Ece : public ModernRig
{
protected:
    static Bytes with_word(Bytes command, uint32_t word)
    {
        Bytes bytes = big_endian({word}, 4);

        std::copy(bytes.begin(), bytes.end(), command.begin() + 0xa0 / 8);
        return command;
    }

    uint64_t word_in_reply() const { return read_field(reply, 0x60, 32); }
};

TEST_F(Ece, VerbsAreOfferedOptionsAndTakeSome)
{
    ibv_ece ece = {};

    choose({"profile=cx6"});
    a = end();
    b = end();
    ASSERT_EQ(ibv_query_ece(a.qp, &ece), 0);
    EXPECT_EQ(ece.options, OFFER);
    ece.options = VERSION_1 | 0x101;
    ASSERT_EQ(ibv_set_ece(a.qp, &ece), 0);
    a.connect(b.qp->qp_num);
    b.connect(a.qp->qp_num);

    ASSERT_EQ(ibv_query_ece(a.qp, &ece), 0);
    EXPECT_EQ(ece.options, VERSION_1 | 1);
    EXPECT_EQ(attribute(a.qp->qp_num, "ece"), VERSION_1 | 0x101);
    EXPECT_EQ(attribute(b.qp->qp_num, "ece"), 0U);
    b.receive({});
    EXPECT_EQ(a.run({IBV_WR_SEND, {}}), IBV_WC_SUCCESS) << "the ends need not agree";
}

TEST_F(Ece, FirmwareAnswersWithWhatItAccepts)
{
    choose({"profile=cx7"});
    EXPECT_EQ(capability(0, 0xa3), 1);
    prepare();
    uint32_t cqn = create(cq_command()).number, rmpn = create(cyclic_queue_command()).number;

    create(qp_command(cqn, rmpn));
    EXPECT_EQ(word_in_reply(), 0U);
    create(with_word(qp_command(cqn, rmpn), VERSION_1));
    EXPECT_EQ(word_in_reply(), OFFER);
    ASSERT_TRUE(make_receptive(end(), 1, {{0xa0, 32, 0xfffffffe}}));
    EXPECT_EQ(word_in_reply(), VERSION_1 | 2);
    Object dct = create(dct_command(cqn, rmpn, {{0x280, 32, 0xffffffff}}));
    EXPECT_EQ(word_in_reply(), OFFER);
    EXPECT_EQ(attribute(dct.number, "ece"), 0xffffffff);
}

TEST_F(Ece, AnAdapterWithoutItRefusesEveryWord)
{
    ibv_ece ece = {};

    EXPECT_EQ(capability(0, 0xa3), 0);
    prepare();
    uint32_t cqn = create(cq_command()).number, rmpn = create(cyclic_queue_command()).number;

    ibv_query_ece(end().qp, &ece);
    EXPECT_EQ(ece.options, 0U);
    EXPECT_EQ(try_create(with_word(qp_command(cqn, rmpn), VERSION_1)).handle, nullptr);
    EXPECT_FALSE(make_receptive(end(), 1, {{0xa0, 32, VERSION_1}}));
    EXPECT_EQ(try_create(dct_command(cqn, rmpn, {{0x280, 32, VERSION_1}})).handle, nullptr);
}
