/* SPDX-License-Identifier: BSD-3-Clause */
/* Tag matching, through the calls of libibverbs. */
#include "rig.h"

#include <infiniband/tm_types.h>

class Tags : public Rig
{
protected:
    struct Completion {
        uint64_t id;
        ibv_wc_status status;
        ibv_wc_opcode opcode;
        unsigned flags;
        uint32_t length;
    };

    static constexpr uint64_t UNEXPECTED = 999;
    static constexpr unsigned MATCHED = IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID;

    void SetUp() override
    {
        ibv_srq_init_attr_ex attr = {};

        Rig::SetUp();
        if (IsSkipped())
            return;
        attr.attr = {64, 1, 0};
        attr.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_CQ |
                         IBV_SRQ_INIT_ATTR_TM;
        attr.srq_type = IBV_SRQT_TM;
        attr.pd = pd();
        attr.cq = cq(255);
        attr.tm_cap = {8, 32};
        pair({}, {},
             {IBV_QPT_RC, keep(ibv_create_srq_ex(context(), &attr), ibv_destroy_srq), attr.cq, 0});
        spare = buffer(4096);
        for (int i = 0; i < 8; i++)
            b.receive({spare.sge()}, UNEXPECTED);
    }

    Completion next() const
    {
        auto *queue = reinterpret_cast<ibv_cq_ex *>(b.cq);
        ibv_poll_cq_attr attr = {};

        require(eventually([&] { return ibv_start_poll(queue, &attr) == 0; }),
                "no completion came");
        Completion completion = {queue->wr_id, queue->status, ibv_wc_read_opcode(queue),
                                 ibv_wc_read_wc_flags(queue), ibv_wc_read_byte_len(queue)};
        ibv_end_poll(queue);
        return completion;
    }

    Completion operate(ibv_ops_wr &wr, unsigned unexpected_seen) const
    {
        ibv_ops_wr *bad;

        wr.flags = IBV_OPS_SIGNALED | IBV_OPS_TM_SYNC;
        wr.tm.unexpected_cnt = unexpected_seen;
        require(ibv_post_srq_ops(b.qp->srq, &wr, &bad) == 0, "ibv_post_srq_ops");
        return next();
    }

    /* The receive's id is its tag. */
    uint32_t expect_tag(uint64_t tag, const Buffer &into, uint64_t mask = ~0ULL,
                        unsigned seen = 0) const
    {
        ibv_sge sge = into.sge();
        ibv_ops_wr wr = {};

        wr.opcode = IBV_WR_TAG_ADD;
        wr.tm.add = {tag, &sge, 1, tag, mask};
        EXPECT_EQ(operate(wr, seen).opcode, IBV_WC_TM_ADD);
        return wr.tm.handle;
    }

    ibv_wc_status send(uint8_t opcode, uint64_t tag, const Bytes &payload)
    {
        Bytes message = big_endian({uint64_t(opcode) << 56 | 42, tag}, 8);

        message.insert(message.end(), payload.begin(), payload.end());
        return a.run({IBV_WR_SEND, {buffer(message).sge()}});
    }

    static Bytes offer(const Buffer &source)
    {
        return big_endian({source.address(), uint64_t(source.mr->rkey) << 32 | source.size}, 8);
    }

    Buffer spare = {};
};

TEST_F(Tags, OldestMatchingEntryWins)
{
    Buffer exact = buffer(100), wild = buffer(100);

    expect_tag(0x17, exact);
    expect_tag(0x10, wild, 0xf0);
    for (uint64_t id : {0x17UL, 0x10UL, UNEXPECTED}) {
        send(IBV_TMH_EAGER, 0x17, pattern(100, id));
        EXPECT_EQ(next().id, id);
    }
    EXPECT_EQ(exact.bytes(), pattern(100, 0x17));
    EXPECT_EQ(wild.bytes(), pattern(100, 0x10));
    EXPECT_EQ(spare.bytes(16, 100), pattern(100, UNEXPECTED));
}

TEST_F(Tags, LongMessageIsMatchedAndThenCompleted)
{
    Buffer into = buffer(70000);

    expect_tag(1, into);
    send(IBV_TMH_EAGER, 1, pattern(70000));
    EXPECT_EQ(next().flags & MATCHED, IBV_WC_TM_MATCH);
    Completion done = next();
    EXPECT_EQ(done.flags & MATCHED, IBV_WC_TM_DATA_VALID);
    EXPECT_EQ(done.length, 70000U);
    EXPECT_EQ(into.bytes(), pattern(70000));
}

TEST_F(Tags, EntryWaitsUntilSoftwareHasSeenEveryUnexpectedMessage)
{
    ibv_ops_wr sync = {};

    send(IBV_TMH_EAGER, 5, {});
    EXPECT_EQ(next().id, UNEXPECTED);
    expect_tag(1, buffer(8));
    send(IBV_TMH_EAGER, 1, {});
    EXPECT_EQ(next().id, UNEXPECTED);

    sync.opcode = IBV_WR_TAG_SYNC;
    EXPECT_EQ(operate(sync, 2).opcode, IBV_WC_TM_SYNC);
    send(IBV_TMH_EAGER, 1, {});
    EXPECT_EQ(next().id, 1U);
}

TEST_F(Tags, RemovedEntryMatchesNothing)
{
    ibv_ops_wr removal = {};

    removal.opcode = IBV_WR_TAG_DEL;
    removal.tm.handle = expect_tag(1, buffer(8));
    EXPECT_EQ(operate(removal, 0).status, IBV_WC_SUCCESS);
    send(IBV_TMH_EAGER, 1, {});
    EXPECT_EQ(next().id, UNEXPECTED);
    send(IBV_TMH_NO_TAG, 1, {});
    EXPECT_EQ(next().opcode, IBV_WC_TM_NO_TAG);
}

TEST_F(Tags, AdapterReadsARendezvousAndSendsFinish)
{
    Buffer source = buffer(pattern(100000)), into = buffer(100000), finish = buffer(16);

    expect_tag(7, into);
    send(IBV_TMH_RNDV, 7, offer(source));
    EXPECT_EQ(next().flags & MATCHED, IBV_WC_TM_MATCH);
    EXPECT_EQ(next().length, 100000U);
    EXPECT_EQ(into.bytes(), source.bytes());
    a.receive({finish.sge()});
    a.next();
    EXPECT_EQ(finish.bytes(), big_endian({uint64_t(IBV_TMH_FIN) << 56 | 42, 7}, 8));
}

TEST_F(Tags, RendezvousQueueBehindAFinishThatWaits)
{
    const uint64_t count = 7;
    Buffer source = buffer(pattern(100)), finish = buffer(16);
    std::vector<Buffer> targets;

    for (uint64_t tag = 0; tag < count; tag++) {
        targets.push_back(buffer(100));
        expect_tag(tag, targets.back());
    }
    for (uint64_t tag = 0; tag < count; tag++)
        ASSERT_EQ(send(IBV_TMH_RNDV, tag, offer(source)), IBV_WC_SUCCESS);
    for (uint64_t tag = 0; tag < count; tag++) {
        a.receive({finish.sge()});
        a.next();
        EXPECT_EQ(finish.bytes(8, 8), big_endian({tag}, 8));
        EXPECT_EQ(targets[tag].bytes(), source.bytes());
    }
}

TEST_F(Tags, RendezvousThatDoesNotFitIsLeftToSoftware)
{
    Buffer source = buffer(101), into = buffer(100);

    expect_tag(7, into);
    send(IBV_TMH_RNDV, 7, offer(source));
    EXPECT_EQ(next().status, IBV_WC_TM_RNDV_INCOMPLETE);
    EXPECT_EQ(into.bytes(16, 16), offer(source));
}

TEST_F(Tags, EagerMessageThatDoesNotFitBreaksTheConnection)
{
    expect_tag(7, buffer(99));
    EXPECT_EQ(send(IBV_TMH_EAGER, 7, pattern(100)), IBV_WC_REM_INV_REQ_ERR);
    next();
    Completion canceled = next();
    EXPECT_EQ(canceled.id, 7U);
    EXPECT_NE(canceled.status, IBV_WC_SUCCESS);
}
