/* SPDX-License-Identifier: BSD-3-Clause */
/* Scatter-gather lists, through <rcx/rcx.h> and through UCT's second API. */
#include "common/extensions.h"
#include "common/fixture.h"
#include "common/pending.h"
#include "common/rerun.h"

namespace
{

CASES_ONLY_IF("Lists.*", on_rcx(), "no released stock has lists");

struct List {
    void add(const Span &local, const Span &remote)
    {
        buffers.push_back(local.data);
        lengths.push_back(local.length);
        memhs.push_back(local.memh);
        addresses.push_back(remote.address());
        rkeys.push_back(remote.rkey);
    }

    rcx_sgl_t sgl() const
    {
        return {buffers.data(),   lengths.data(), memhs.data(),
                addresses.data(), rkeys.data(),   buffers.size()};
    }

    std::vector<void *> buffers;
    std::vector<size_t> lengths;
    std::vector<uct_mem_h> memhs;
    std::vector<uint64_t> addresses;
    std::vector<uct_rkey_t> rkeys;
};

class Lists : public SimulatorFixture
{
protected:
    static constexpr size_t slot = 256;

    void open(const Settings &settings = {})
    {
        open_pair(settings);
        rcx.emplace(sender->iface);
        longest = rcx->iface_max_sgl_count(sender->iface);
        other_source = sender->allocate(buffer_length).randomize();
        other_target = receiver->allocate(buffer_length);
    }

    /* Elements of different lengths and regions, which land in the reverse order. */
    List list_of(size_t count, size_t shortest = 1)
    {
        List list;
        for (size_t i = 0; i < count; i++)
            list.add((random.one_in(2) ? source : other_source)
                         .sub(i * slot, random.between(shortest, slot - 1)),
                     (random.one_in(2) ? target : other_target).sub((count - 1 - i) * slot, slot));
        return list;
    }

    ucs_status_t try_list(bool puts, const List &list, Completion *completion = nullptr)
    {
        const rcx_sgl_t sgl = list.sgl();
        return (puts ? rcx->put_sgl_zcopy : rcx->get_sgl_zcopy)(*ep, &sgl, completion);
    }

    static void expect_transferred(const List &list)
    {
        for (size_t i = 0; i < list.buffers.size(); i++) {
            const auto *remote = reinterpret_cast<const char *>(list.addresses[i]);
            const auto *local = static_cast<const char *>(list.buffers[i]);
            if (list.lengths[i] == 0)
                continue;
            ASSERT_EQ(0, memcmp(local, remote, list.lengths[i])) << i;
            ASSERT_NE(local[list.lengths[i]], remote[list.lengths[i]]) << "it ran over at " << i;
        }
    }

    void run(bool puts, size_t count)
    {
        for (const Span &span : {source, other_source, target, other_target}) {
            const bool is_local = span.data == source.data || span.data == other_source.data;
            if (is_local == puts)
                span.first(longest * slot).randomize();
            else
                span.first(longest * slot).clear();
        }
        const List list = list_of(count, puts ? 1 : sender->attr.cap.get.min_zcopy);
        Completion &completion = make<Completion>();
        ASSERT_EQ(UCS_INPROGRESS, retry([&] { return try_list(puts, list, &completion); }));
        ASSERT_EQ(UCS_OK, completion.wait());
        ASSERT_TRUE(completion.called_once());
        if (puts)
            require_ok(flush(*ep, ucx_at_least(14) ? v2::flush_flag_remote : 0));
        expect_transferred(list);
    }

    std::optional<Extensions> rcx;
    size_t longest = 0;
    Span other_source, other_target;
};

TEST_F(Lists, OfAnyLengthArriveWholeAtAnyPlaceInTheRing)
{
    for (const Settings &settings : {Settings{},
                                     {{"SIMD", "portable"}, {"TX_QUEUE_LEN", "64"}},
                                     {{"IS_GLOBAL", "y"}, {"TX_CQ_LEN", "128"}},
                                     {{"TX_QUEUE_LEN", "16"}, {"TX_NUM_GET_BYTES", "1k"}},
                                     {{"COALESCE", on_xrc() ? "n" : "y"}}}) {
        open(settings);
        for (int round = 0; round < 24; round++) {
            for (size_t left = random.below(5); left != 0; left--)
                post(*ep, transfer(Op::am_short));
            ASSERT_NO_FATAL_FAILURE(
                run(round % 2 == 0, round < 2 ? longest : random.between(1, longest)));
        }
        expect_working(*ep, 100);
    }
}

TEST_F(Lists, TakeOneDoorbellAndOneCompletion)
{
    open();
    ASSERT_GE(longest, 32U);
    for (bool puts : {true, false}) {
        const sim::Delta doorbells("doorbells"), cqes("cqes"), wqes("wqes");
        Completion &completion = make<Completion>();
        ASSERT_EQ(UCS_INPROGRESS, try_list(puts, list_of(longest, 100), &completion));
        ASSERT_EQ(UCS_OK, completion.wait());
        EXPECT_EQ(1U, doorbells());
        EXPECT_EQ(1U, cqes());
        EXPECT_EQ(longest, wqes());
    }
    uint64_t posted = 0;
    require_ok(rcx->iface_counter(sender->iface, "posted", &posted));
    EXPECT_EQ(2 * longest, posted);
}

TEST_F(Lists, AreCountedByElement)
{
    logs::capture();
    open({{"COUNTERS", "y"}});
    run(true, 9);
    uint64_t puts = 0;
    require_ok(rcx->iface_counter(sender->iface, "put_zcopy", &puts));
    EXPECT_EQ(9U, puts);
}

TEST_F(Lists, SkipEmptyElements)
{
    open();
    EXPECT_EQ(UCS_OK, try_list(true, List{}));
    List list = list_of(9);
    for (size_t i : {0, 5, 8}) {
        list.lengths[i] = 0;
        list.memhs[i] = UCT_MEM_HANDLE_NULL;
    }
    Completion &completion = make<Completion>();
    ASSERT_EQ(UCS_INPROGRESS, try_list(true, list, &completion));
    ASSERT_EQ(UCS_OK, completion.wait());
    expect_transferred(list);
    list.lengths.assign(9, 0);
    EXPECT_EQ(UCS_OK, try_list(true, list));
}

TEST_F(Lists, WithOneBadElementPostNothingAndNameIt)
{
    open();
    logs::capture();
    const sim::Delta wqes("wqes");
    const size_t too_long = sender->attr.cap.put.max_zcopy + 1;
    const std::pair<bool, size_t> flaws[] = {{true, too_long},
                                             {true, SIZE_MAX},
                                             {true, (1UL << 32) + 8},
                                             {true, 1UL << 63},
                                             {false, sender->attr.cap.get.min_zcopy - 1}};
    for (const auto &[puts, length] : flaws) {
        if (length == 0) /* no get is too short */
            continue;
        for (size_t place : {2, 9}) {
            List list = list_of(10, 100);
            list.lengths[place] = length;
            logs::clear();
            EXPECT_EQ(UCS_ERR_INVALID_PARAM, try_list(puts, list));
            EXPECT_EQ(1U,
                      logs::count({"element " + std::to_string(place), std::to_string(length)}));
        }
    }
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, try_list(true, list_of(longest + 1)));
    EXPECT_EQ(1U, logs::count({"limit of " + std::to_string(longest)}));
    EXPECT_EQ(0U, wqes());
    run(true, 10);
}

/* UCP tries again at once, and for ever, if a refused request is told that it need not wait. */
TEST_F(Lists, ThatFindNoRoomCanWaitForIt)
{
    for (const char *entries : {"4096", "128"}) {
        open(Settings{{"TX_CQ_LEN", entries}} +
             (on_dc() ? Settings{{"QUOTA", "1"}, {"NUM_DCI", "2"}} : Settings{}));
        std::deque<Pending> requests;
        const List list = list_of(longest);
        const rcx_sgl_t sgl = list.sgl();
        for (int i = 0; i < 6; i++) {
            Endpoint &endpoint = connect(*sender, *receiver);
            const auto send = [&] {
                const ucs_status_t status = rcx->put_sgl_zcopy(endpoint, &sgl, nullptr);
                return status == UCS_INPROGRESS ? UCS_OK : status;
            };
            sim::Pause pause;
            try_post(endpoint, transfer(Op::am_short));
            while (send() == UCS_OK)
                ;
            for (int more = 0; more < 3; more++)
                ASSERT_EQ(UCS_OK, uct_ep_pending_add(endpoint, &requests.emplace_back(send), 0));
        }
        progress_until([&] {
            return std::all_of(requests.begin(), requests.end(),
                               [](const Pending &request) { return request.done; });
        });
        progress_until([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
        expect_transferred(list);
    }
}

TEST_F(Lists, InABatchAreSentOrTakenBackWithIt)
{
    open();
    const List list = list_of(10);
    Completion &never = make<Completion>(), &completion = make<Completion>();
    require_ok(rcx->batch_start(*ep));
    ASSERT_EQ(UCS_INPROGRESS, try_list(true, list, &never));
    require_ok(rcx->batch_abort(*ep));
    progress_until_quiet();
    EXPECT_TRUE(target.is_clear() && other_target.is_clear());

    const sim::Delta doorbells("doorbells");
    require_ok(rcx->batch_start(*ep));
    ASSERT_EQ(UCS_INPROGRESS, try_list(true, list));
    ASSERT_EQ(UCS_INPROGRESS, try_list(true, list, &completion));
    require_ok(rcx->batch_complete(*ep));
    ASSERT_EQ(UCS_OK, completion.wait());
    EXPECT_EQ(1U, doorbells());
    EXPECT_EQ(0U, never.calls);
    expect_transferred(list);
}

TEST_F(Lists, ObeyAFence)
{
    if (rerun_on("--profile cx7 --with unordered-by-admin --reorder"))
        return;
    open();
    const List list = list_of(8);
    for (int round = 0; round < 16; round++) {
        const sim::Delta fenced("wqes_fenced");
        for (size_t i = 0; i < 8; i++)
            post(*ep, Transfer{Op::put_zcopy, source.sub(9000, slot), target.sub(i * slot, slot)});
        require_ok(uct_ep_fence(*ep, 0));
        Completion &completion = make<Completion>();
        ASSERT_EQ(UCS_INPROGRESS, try_list(true, list, &completion));
        ASSERT_EQ(UCS_OK, completion.wait());
        EXPECT_EQ(1U, fenced());
        for (size_t i = 0; i < 8; i++)
            ASSERT_EQ(0, memcmp(list.buffers[i], reinterpret_cast<void *>(list.addresses[i]),
                                list.lengths[i]));
    }
}

TEST_F(Lists, WithABadKeyFailOnceWithADiagnosis)
{
    open();
    logs::capture();
    List list = list_of(longest);
    list.rkeys[3] ^= 0x100;
    Completion &completion = make<Completion>();
    ASSERT_EQ(UCS_INPROGRESS, try_list(true, list, &completion));
    EXPECT_NE(UCS_OK, completion.wait());
    progress_until([&] { return !ep->errors.empty(); });
    progress_until_quiet();
    EXPECT_TRUE(completion.called_once());
    EXPECT_EQ(1U, logs::count({"rkey"})) << logs::text();
    EXPECT_NE(UCS_INPROGRESS, try_list(true, list));
}

ONLY_IF(ucx_at_least(22), "older UCX has no such calls");
TEST_F(Lists, AreOfferedThroughUct)
{
    constexpr size_t kinds = ucx_at_least(23) ? 2 : 1;
    using Call = ucs_status_t (*)(uct_ep_h, void *const *, const size_t *, const uct_mem_h *,
                                  const uint64_t *, const uct_rkey_t *, const size_t *,
                                  const size_t *, size_t, uct_completion_t *);
    open();
    std::array<uint64_t, 10> attributes = {(2U << kinds) - 1};
    require_ok(reinterpret_cast<ucs_status_t (*)(uct_iface_h, void *)>(
        dlsym(RTLD_DEFAULT, "uct_iface_query_v2"))(sender->iface, attributes.data()));
    EXPECT_EQ((1U << kinds) - 1, attributes[1 + kinds]);

    logs::capture();
    for (size_t kind = 0; kind < kinds; kind++) {
        EXPECT_EQ(longest, attributes[1 + kind]);
        const auto call = reinterpret_cast<Call>(
            dlsym(RTLD_DEFAULT, kind == 0 ? "uct_ep_put_sgl_zcopy" : "uct_ep_get_sgl_zcopy"));
        const List list = list_of(11, 100);
        const rcx_sgl_t sgl = list.sgl();
        Completion &completion = make<Completion>();
        const auto post_with = [&](const size_t *strides) {
            return call(*ep, sgl.buffers, sgl.lengths, sgl.memhs, sgl.remote_addrs, sgl.rkeys,
                        strides, strides, sgl.count, &completion);
        };
        EXPECT_EQ(UCS_ERR_UNSUPPORTED, post_with(sgl.lengths));
        ASSERT_EQ(UCS_INPROGRESS, post_with(nullptr));
        ASSERT_EQ(UCS_OK, completion.wait());
        for (size_t i = 0; i < sgl.count; i++)
            EXPECT_EQ(0, memcmp(sgl.buffers[i], reinterpret_cast<void *>(sgl.remote_addrs[i]),
                                sgl.lengths[i]));
    }
}

} // namespace
