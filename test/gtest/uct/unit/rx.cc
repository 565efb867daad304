/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving side by itself, with the plain polling loop and with the one that observes. */
#include "uct/unit/fake/adapter.h"

namespace
{

using namespace std::string_literals;
using Events = std::vector<std::string>;

struct ReceiveSide : rcx_rx_t {
    Events events;
    std::deque<std::string> buffers;
    std::vector<char *> free_buffers;
};

class Rx : public testing::TestWithParam<bool>
{
protected:
    static constexpr uint32_t depth = 15, buffer_size = 128, headroom = 16, qpn = 0x4321;

    static ReceiveSide &side_of(rcx_buffer_source_t *source)
    {
        return *static_cast<ReceiveSide *>(rcx_container_of(source, rcx_rx_t, pool.source));
    }

    static void note(rcx_rx_t *side, const rcx_cqe_t *cqe, const std::string &event)
    {
        EXPECT_EQ(qpn, big_endian_at(cqe, 57, 3));
        static_cast<ReceiveSide *>(side)->events.push_back(event);
    }

    Rx()
    {
        static const rcx_rx_calls_t calls = {
            [](rcx_rx_t *side, const rcx_cqe_t *cqe, uint8_t bits) {
                note(side, cqe, "fc " + std::to_string(bits >> 5));
            },
            nullptr, [](rcx_rx_t *side, const rcx_cqe_t *cqe) { note(side, cqe, "failed"); },
            [](rcx_rx_t *, const rcx_cqe_t *) {
                return rcx_origin_t{&origin, nullptr};
            }};
        rcx_fault_t fault;

        plan.topology = RCX_SRQ_CYCLIC_EMULATED;
        plan.srq_depth = depth;
        plan.srq_batch = plan.strides = 1;
        plan.segment_size = buffer_size;
        plan.rx.cq = {16, 64, false, 4};
        plan.counters = !GetParam();
        for (uint8_t id = 0; id < UCT_AM_ID_MAX; id++) {
            routes[id] = {this, id};
            iface.am[id] = {deliver, &routes[id], 0};
        }
        rcx_rx_init(&rx, &plan, &iface, &adapter, &calls, &slow);
        rx.pool.source.take = [](rcx_buffer_source_t *source, rcx_dma_t *buffer) {
            std::vector<char *> &spare = side_of(source).free_buffers;
            if (spare.empty())
                return false;
            *buffer = rcx_dma(reinterpret_cast<uintptr_t>(spare.back()), 1);
            spare.pop_back();
            return true;
        };
        rx.pool.source.give_back = [](rcx_buffer_source_t *source, uint8_t *buffer) {
            side_of(source).free_buffers.push_back(reinterpret_cast<char *>(buffer));
        };
        add_buffers(depth + 5);
        require(rcx_rx_create_queues(&rx, &fault) == UCS_OK && rcx_rx_start(&rx, &fault) == UCS_OK,
                "the receiving side starts");
    }

    ~Rx() override
    {
        rcx_rx_destroy_queues(&rx);
        logs::release();
    }

    void add_buffers(size_t count)
    {
        while (count-- != 0)
            rx.free_buffers.push_back(
                &rx.buffers.emplace_back(headroom + buffer_size, 0)[headroom]);
    }

    static ucs_status_t deliver(void *route, void *data, size_t length, unsigned flags)
    {
        const auto [test, id] = *static_cast<std::pair<Rx *, uint8_t> *>(route);
        const bool may_keep = (flags & UCT_CB_PARAM_FLAG_DESC) != 0;
        const std::string message = bytes_at(data, length);

        test->rx.events.push_back(std::to_string(id) + (may_keep ? " " : " in CQE ") + message);
        const ucs_status_t status = test->handler(static_cast<char *>(data));
        EXPECT_EQ(message, bytes_at(data, length)) << "it changed while its handler ran";
        return status;
    }

    uint16_t posted() const { return big_endian_at(&adapter.srq_record, 0, 4) - taken; }

    /* Takes the next receive entry, and follows its link. */
    void arrive(const std::string &bytes, bool scatter = false, uint8_t opcode = MLX5_CQE_RESP_SEND)
    {
        const size_t entry = size_t{32} * next_entry;
        const void *ring = adapter.srq_entries.data();

        require(posted() != 0, "a receive is posted");
        if (!scatter) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            bytes.copy(reinterpret_cast<char *>(big_endian_at(ring, entry + 24, 8)), buffer_size);
        adapter.write(rx.cq,
                      {opcode, qpn, next_entry, uint32_t(bytes.size()), 77, scatter ? bytes : ""});
        next_entry = big_endian_at(ring, entry + 2, 2);
        taken++;
    }

    static std::string message(uint8_t second_byte, const std::string &data = "")
    {
        return std::string{0, char(second_byte)} + data;
    }

    unsigned poll()
    {
        rcx_cqe_t *first = rx.cq.ring.next;
        if (!GetParam() || !rcx_cqe_state_is_usual(rcx_cqe_state(first, rx.cq.ring.owner)))
            return rcx_rx_poll_each(&rx);
        return rcx_rx_poll_first(&rx, &iface, first) ? 1 : rcx_rx_poll_rest(&rx, &iface, first);
    }

    Events poll_all()
    {
        while (poll() != 0)
            ;
        return std::exchange(rx.events, {});
    }

    static inline uct_ep_t origin = {};
    FakeAdapter adapter;
    rcx_plan_t plan = {};
    rcx_uct_iface_t iface = {};
    rcx_slow_progress_t slow = {};
    ReceiveSide rx = {};
    std::pair<Rx *, uint8_t> routes[UCT_AM_ID_MAX];
    std::function<ucs_status_t(char *)> handler = [](char *) { return UCS_OK; };
    uint16_t taken = 0, next_entry = 0;
};

TEST_P(Rx, DeliversInOrderOverManyLapsAndPostsEachEntryAgain)
{
    Random random(test_seed());
    uint64_t messages = 0, bytes = 0;

    for (int round = 0; round < 200; round++) {
        Events expected;

        ASSERT_EQ(depth, posted());
        for (size_t count = random.between(1, depth); count != 0; count--, messages++) {
            const std::string data(random.below(buffer_size - 1), char('a' + random.below(26)));
            const bool scatter = data.size() <= 30 && random.one_in(2);
            const uint8_t id = random.below(32);

            arrive(message(id, data), scatter);
            expected.push_back(std::to_string(id) + (scatter ? " in CQE " : " ") + data);
            bytes += 2 + data.size();
        }
        ASSERT_EQ(expected, poll_all());
    }
    EXPECT_EQ(plan.counters ? messages : 0, rx.counters.messages);
    EXPECT_EQ(plan.counters ? bytes : 0, rx.counters.bytes);
}

TEST_P(Rx, HandlesOneBurstInAPoll)
{
    for (int i = 0; i < 6; i++)
        arrive(message(0));
    EXPECT_EQ(4U, poll());
    EXPECT_EQ(2U, poll());
    EXPECT_EQ(0U, poll());
}

TEST_P(Rx, PassesFlowControlUpBeforeTheMessage)
{
    arrive(message(0x20 | 3, "a"));
    arrive(message(0xc0 | 31, "b"), true);
    arrive(message(0xe0), true);
    arrive(message(0xe1));
    arrive(message(31, "c"));
    EXPECT_EQ((Events{"fc 1", "3 a", "fc 6", "31 in CQE b", "fc 7", "fc 7", "31 c"}), poll_all());
    EXPECT_EQ(depth, posted());
}

TEST_P(Rx, NeverWritesToAKeptBufferAndRecoversFromRunningOut)
{
    std::vector<const char *> kept;

    handler = [&](char *data) {
        kept.push_back(data);
        return UCS_INPROGRESS;
    };
    for (char i = 0; posted() != 0; i++) {
        arrive(message(i % 2 != 0 ? 0x80 : 0, {char('A' + i)}));
        poll();
    }
    ASSERT_EQ(rx.buffers.size(), kept.size());
    EXPECT_EQ(unsigned{RCX_TASK_REFILL_RECEIVES}, rcx_tasks(&slow));

    add_buffers(depth);
    rcx_rx_refill(&rx);
    EXPECT_EQ(depth, posted());
    EXPECT_EQ(0U, rcx_tasks(&slow));
    while (posted() != 0)
        arrive(message(0, "-"));
    for (size_t i = 0; i < kept.size(); i++)
        EXPECT_EQ(char('A' + i), *kept[i]);
}

TEST_P(Rx, LendsNoBufferForAMessageInItsCqe)
{
    handler = [](char *) { return UCS_INPROGRESS; };
    for (int i = 0; i < 100; i++) {
        arrive(message(i % 2 != 0 ? 0x80 : 0), true);
        poll();
    }
    EXPECT_EQ(depth, posted());
}

TEST_P(Rx, AHandlerThatPollsGetsTheNextMessagesAndKeepsItsOwn)
{
    for (size_t offset = 0; offset < 20; offset++) {
        const bool scatter = offset % 2 != 0;
        const std::string where = scatter ? "0 in CQE " : "0 ";
        Events expected = {where + "outer", where + "second"};

        handler = [&](char *data) {
            for (int i = 0; *data == 'o' && i < 40 && posted() != 0; i++) {
                arrive(message(0, std::to_string(i)), scatter);
                expected.push_back(where + std::to_string(i));
                EXPECT_EQ(1U, poll());
            }
            return UCS_OK;
        };
        arrive(message(0, "outer"), scatter);
        arrive(message(0, "second"), scatter);
        const Events events = poll_all();
        ASSERT_EQ(expected, events);
        ASSERT_GT(events.size(), depth / 2);
        ASSERT_EQ(depth, posted());
    }
}

TEST_P(Rx, PassesNotificationsAndFailuresOn)
{
    rcx_rx_set_notify_handler(
        &rx,
        [](void *events, uct_ep_h ep, uint32_t immediate, size_t length) {
            EXPECT_EQ(&origin, ep);
            static_cast<Events *>(events)->push_back("notified " + std::to_string(immediate) +
                                                     " of " + std::to_string(length));
        },
        &rx.events);
    arrive("12345", false, MLX5_CQE_RESP_WR_IMM);
    arrive("", false, MLX5_CQE_RESP_ERR);
    arrive(message(1, "a"), false, MLX5_CQE_RESP_SEND_IMM);
    EXPECT_EQ((Events{"notified 77 of 5", "failed", "1 a"}), poll_all());
    EXPECT_EQ(depth, posted());
}

TEST_P(Rx, DropsWhatItCannotDeliverAndGoesOn)
{
    logs::capture();
    arrive("");
    arrive("\0"s);
    arrive("\3\0tagged"s);
    arrive("", false, MLX5_CQE_RESP_WR_IMM);
    arrive(message(1, "a"));
    EXPECT_EQ(Events{"1 a"}, poll_all());
    EXPECT_EQ(3U, logs::count({"dropped", "no valid header"}));
    EXPECT_EQ(1U, logs::count({"dropped", "no notify handler"}));
    EXPECT_EQ(depth, posted());
}

INSTANTIATE_TEST_SUITE_P(, Rx, testing::Bool(),
                         [](const auto &loop) { return loop.param ? "plain" : "observed"; });

} // namespace
