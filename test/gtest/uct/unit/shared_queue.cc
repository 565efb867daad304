/* SPDX-License-Identifier: BSD-3-Clause */
/* Senders with prefixes on one send queue, held against a model of what each may put on the wire.
 */
#include "uct/unit/fake/requests.h"

namespace
{

struct Sharing {
    const char *name;
    SendShape shape;
};

void PrintTo(const Sharing &sharing, std::ostream *out)
{
    *out << sharing.name;
}

constexpr int64_t window = 24, soft_credits = 12, hard_credits = 6;
constexpr uint32_t flush_key = 0x333;
const uint8_t control_message[RCX_MAX_CONTROL_MESSAGE] = "\x7f of sixteen B.";

/* What the protocol says of one sender. */
struct Account {
    int64_t credits = window;
    bool grant_wanted = false, fence_due = false, fence_is_loose = false;
    bool owes_grant = false, owes_request = false; /* in messages of their own */
    bool has_asked = false, has_accessed = false;
    unsigned owes_messages = 0, keepalives = 0;

    void raise_fence()
    {
        fence_due = true;
        fence_is_loose = false;
    }
};

class SharedQueue : public testing::TestWithParam<Sharing>
{
protected:
    struct Peer;
    struct Waiting : uct_pending_req_t {
        SharedQueue *test;
        Peer *peer;
        Request *request;
    };
    struct Peer : fake_ep_t, Account {
        rcx_segment_t prefix[3];
        std::deque<Waiting> waiting;
    };
    /* A request that has been accepted. */
    struct Posted {
        Peer *peer;
        Request *request;
        uint8_t fc_bits;
        bool fenced;
        bool flagged = false, loosens_fence = false;
        bool shares_doorbell = false;
    };

    SharedQueue()
    {
        static const rcx_sender_calls_t calls = {nullptr, [](rcx_sender_t *, uint64_t) {}, nullptr,
                                                 nullptr};

        side->plan.window = window;
        side->plan.soft_credits = soft_credits;
        side->plan.hard_credits = hard_credits;
        rcx_sq_share(&queue);
        rcx_proto_init(&proto, &side->tx, &calls);
        rcx_limits_init(&limits, &side->tx);
        limits.finish_atomic64 = fake_bf_calls.finish64;
        tags.tx = &side->tx;
        tags.rendezvous_header_room = Request::rendezvous_header_room;
        for (Peer &peer : peers)
            open(peer);
    }

    ~SharedQueue() override { free(tags.rendezvous); }

    void open(Peer &peer)
    {
        static_cast<Account &>(peer) = {};
        peer.limits = &limits;
        peer.tags = &tags;
        for (rcx_segment_t &segment : peer.prefix)
            std::generate_n(segment.bytes, 16, [&] { return random.next(); });
        rcx_sender_init(&peer.sender, &proto, &queue);
        peer.sender.peer.prefix = peer.prefix;
        peer.sender.peer.atomic_offset = 8 * random.between(1, 1000);
        peer.sender.peer.flush_key = flush_key;
        rcx_sender_open(&peer.sender, UCS_OK);
    }

    /* ---- The adapter's view ---- */

    Peer &peer_with(const std::string &prefix)
    {
        for (Peer &peer : peers) {
            if (bytes_at(peer.prefix, prefix.size()) == prefix)
                return peer;
        }
        throw std::runtime_error("a WQE has no sender's prefix");
    }

    static bool take_internal(Peer &peer, const Parsed &parsed)
    {
        using namespace std::string_literals;

        if (parsed.opcode == MLX5_OPCODE_RDMA_READ && parsed.key == flush_key) {
            peer.has_accessed = false;
        } else if (parsed.opcode == MLX5_OPCODE_RDMA_WRITE && parsed.key == 0) {
            peer.keepalives++;
        } else if (parsed.inline_bytes == "\0\xe0"s) {
            require(std::exchange(peer.owes_grant, false), "a pure grant was due");
            peer.grant_wanted = false;
        } else if (parsed.inline_bytes == "\0\xe1"s) {
            require(std::exchange(peer.owes_request, false), "a pure request was due");
            peer.has_asked = true;
        } else if (parsed.inline_bytes == bytes_at(control_message, sizeof(control_message))) {
            require(peer.owes_messages-- != 0, "a control message was due");
        } else {
            return false;
        }
        return true;
    }

    static void check(const Posted &posted, Wqe &wqe, const Parsed &parsed)
    {
        Request &request = *posted.request;
        const bool is_atomic = request.atomic_size != 0;
        const bool is_ordered = is_atomic || (posted.fenced && !request.responds);
        const bool wakes = !request.accesses || request.costs_credit;
        std::string payload = request.payload;
        const auto claim = [&](bool holds, const char *what) {
            if (!holds)
                require(false,
                        request.name + " of " + std::to_string(payload.size()) + " has " + what);
        };

        if (request.is_am)
            payload[1] = char(payload[1] | posted.fc_bits);
        claim(is_atomic ? !parsed.operands.empty() : wqe.opcode() == request.opcode, "its opcode");
        claim(wqe.at(12, 4) == request.immediate, "its immediate");
        /* On a shared queue, any request may also have to wait for another sender's reads. */
        const int optional = 0x08 | (posted.flagged ? 0 : 0x40);
        claim((wqe.flags() & ~optional) == (posted.flagged ? 0x40 : 0) + (wakes ? 0x02 : 0),
              "its flags");
        claim(wqe.is_signalled() || !(request.completes || request.responds), "a signal");
        claim(request.responds || parsed.gather() == payload, "its payload and flow-control bits");
        if (request.accesses) {
            const uint32_t offset = is_ordered ? posted.peer->sender.peer.atomic_offset : 0;
            claim(parsed.address == request.address + offset, "its remote address");
            claim(parsed.key == (is_ordered ? Request::ordered_key : Request::direct_key),
                  "its key");
        }
        if (is_atomic) {
            const uint64_t after = parsed.apply(request.word_before);
            claim(memcmp(&after, &request.word_after, request.atomic_size) == 0, "its effect");
            std::reverse(payload.begin(), payload.end());
        }

        wqe.execute = [&request, parsed, payload] {
            require(request.done.calls == 0, "a completion follows its request");
            if (request.responds)
                parsed.scatter(payload);
            else
                require(parsed.gather() == payload, "a buffer stays as it is while in flight");
        };
        posted.peer->has_accessed |= request.accesses;
        posted.peer->has_asked |= request.is_am && (posted.fc_bits & 0x40) != 0;
    }

    /* Returns whether the WQE was rung together with others. */
    bool take(Wqe &wqe)
    {
        if (wqe.opcode() == MLX5_OPCODE_NOP) {
            require(wqe.is_signalled(), "a NOP is signalled");
            return false;
        }

        const Parsed parsed(wqe, shape.format.prefix);
        Peer &peer = peer_with(parsed.prefix);
        if (take_internal(peer, parsed))
            return false;

        require(!unseen.empty(), "each WQE was asked for");
        const Posted posted = unseen.front();
        unseen.pop_front();
        require(posted.peer == &peer, "a request has its own sender's prefix");
        check(posted, wqe, parsed);

        rcx_wqe_t whole;
        rcx_txwq_read(&queue.txwq, wqe.position, &whole);
        require(rcx_wqe_payload(&whole, shape.format) == posted.request->payload.size(),
                "counters and traces find the payload");
        seen[posted.request->name]++;
        seen["WQEBBs: " + std::to_string(wqe.bbs())]++;
        return posted.shares_doorbell;
    }

    /* After each call that may have posted. */
    void observe()
    {
        const size_t count = queue.fetch();
        std::string doorbell = queue.take_doorbell();
        size_t rung_alone = 0;
        bool shared = false;

        for (size_t i = queue.in_flight.size() - count; i < queue.in_flight.size(); i++) {
            shared = take(queue.in_flight[i]);
            rung_alone += !shared;
        }
        require(unseen.empty(), "each request outside a batch is rung at once");
        if (count == 0) {
            require(doorbell.empty(), "a doorbell has something to announce");
            return;
        }

        const Wqe &last = queue.in_flight.back();
        const bool is_plain = shared || last.bbs() > 4;
        require(batch_owner == nullptr, "nothing is rung during a batch");
        if (rung_alone > 1) /* a longer write to the same half may show behind it */
            doorbell = doorbell.substr(0, is_plain ? 8 : 64 * last.bbs());
        if (is_plain)
            require(doorbell == last.bytes.substr(0, 8),
                    "a plain doorbell has the newest WQE's head");
        else
            require(doorbell.size() == 64 * last.bbs() && doorbell.rfind(last.bytes, 0) == 0,
                    "a WQE of up to four WQEBBs goes by BlueFlame");
    }

    /* ---- The program's view ---- */

    void charge(Peer &peer, Request &request)
    {
        Posted posted = {&peer, &request, 0, request.accesses && peer.fence_due};

        posted.flagged = posted.fenced && (!peer.fence_is_loose || request.responds);
        posted.loosens_fence = rcx_release.send_loosens_fence && !request.accesses &&
                               peer.fence_due && !peer.fence_is_loose;
        peer.fence_is_loose |= posted.loosens_fence;
        peer.fence_due &= !posted.fenced && !(posted.loosens_fence && rcx_release.send_ends_fence);
        if (request.costs_credit) {
            require(peer.credits > 0, "a message has a credit");
            posted.fc_bits = (std::exchange(peer.grant_wanted, false) ? 0x80 : 0) |
                             (peer.credits == hard_credits ? 0x40 : 0) |
                             (peer.credits == soft_credits ? 0x20 : 0);
            peer.credits--;
            peer.owes_grant |= !request.is_am && (posted.fc_bits & 0x80) != 0;
            peer.owes_request |= !request.is_am && (posted.fc_bits & 0x40) != 0;
        }
        (batch_owner != nullptr ? batch : unseen).push_back(posted);
        accepted.push_back(&request);
    }

    bool may_lack_room() const
    {
        const uint64_t certain = std::min<uint32_t>(shape.ring_bbs, 32 + shape.format.max_bbs);
        return batch_owner != nullptr || side->tx.starved ||
               queue.fetched - polled + shape.format.max_bbs > certain;
    }

    bool try_post(Peer &peer, Request &request, bool may_overtake = false)
    {
        const bool is_barred = (batch_owner != nullptr && batch_owner != &peer) ||
                               (!may_overtake && !peer.waiting.empty()) ||
                               (request.costs_credit && peer.credits == 0);
        const uint64_t settled = queue.settled;
        const ucs_status_t status = request.post(fake_bf_calls, &peer.public_part);

        if (status == UCS_ERR_NO_RESOURCE) {
            require(is_barred || may_lack_room(), "a refusal has a reason");
            seen["refusals"]++;
        } else {
            require(!UCS_STATUS_IS_ERR(status) && !is_barred, request.name + " may be posted");
            charge(peer, request);
            seen[queue.settled == settled ? "fast posts" : "slow posts"]++;
        }
        observe();
        return status != UCS_ERR_NO_RESOURCE;
    }

    static ucs_status_t run_waiting(uct_pending_req_t *pending)
    {
        const Waiting waiting = *static_cast<Waiting *>(pending);

        require(pending == &waiting.peer->waiting.front(), "pending requests run in order");
        waiting.test->observe();
        if (!waiting.test->try_post(*waiting.peer, *waiting.request, true))
            return UCS_ERR_NO_RESOURCE;
        waiting.peer->waiting.pop_front();
        waiting.test->seen["pending requests"]++;
        return UCS_OK;
    }

    void post_or_wait(Peer &peer)
    {
        Request &request = requests.emplace_back(random, shape);

        if (try_post(peer, request) || peer.waiting.size() > 3 || random.one_in(2))
            return;
        peer.waiting.push_back({{run_waiting, {}}, this, &peer, &request});
        require(rcx_sender_add_pending(&peer.sender, &peer.waiting.back()) == UCS_OK,
                "a request that was refused may wait");
    }

    void open_batch(Peer &peer)
    {
        const ucs_status_t expected = batch_owner == &peer ? UCS_ERR_BUSY
                                      : batch_owner != nullptr || !peer.waiting.empty()
                                          ? UCS_ERR_NO_RESOURCE
                                          : UCS_OK;

        require(rcx_batch_open(&peer.sender) == expected, "one sender at a time has a batch");
        if (expected == UCS_OK)
            batch_owner = &peer;
    }

    /* In the model alone. */
    void end_batch(bool send)
    {
        Peer &peer = *std::exchange(batch_owner, nullptr);

        seen[send ? "batched requests" : "aborted requests"] += batch.size();
        for (Posted &posted : batch) {
            posted.shares_doorbell = batch.size() > 1;
            if (send) {
                unseen.push_back(posted);
                continue;
            }
            peer.credits = std::min(peer.credits + posted.request->costs_credit, window);
            peer.grant_wanted |= (posted.fc_bits & 0x80) != 0;
            if (posted.fenced || posted.loosens_fence)
                peer.raise_fence();
            accepted.pop_back();
            aborted.push_back(posted.request);
        }
        batch.clear();
    }

    void close_batch(bool send)
    {
        if (batch_owner == nullptr)
            return;
        require(rcx_batch_close(&batch_owner->sender, send) == UCS_OK, "a batch closes");
        end_batch(send);
    }

    void receive(Peer &peer, uint8_t bits)
    {
        if ((bits & 0x80) != 0) {
            peer.credits = window;
            peer.has_asked = false;
        }
        peer.grant_wanted |= bits == 0x20 || bits == 0xa0;
        peer.owes_grant |= bits == 0x40 || bits == 0xc0;
        rcx_sender_take_fc_bits(&peer.sender, bits);
    }

    /* Of one sender, or of all. */
    void flush(Peer *peer)
    {
        const unsigned flags = random.below(2) * RCX_FLUSH_FLAG_REMOTE;
        const uint64_t end = queue.fetched;
        Done &done = flushes.emplace_back(
            [this, end] { require(queue.executed >= end, "a flush follows earlier requests"); });
        const ucs_status_t status = peer != nullptr ? rcx_sender_flush(&peer->sender, flags, &done)
                                                    : rcx_proto_flush(&proto, flags, &done);

        observe();
        for (const Peer &each : peers) {
            if (flags != 0 && !UCS_STATUS_IS_ERR(status) && (peer == nullptr || peer == &each))
                require(!each.has_accessed, "a remote flush reads from the peer");
        }
        if (peer == nullptr) /* it need not wait for a sender that is gone */
            done.then = [this, end = last_end_of_living()] {
                require(queue.executed >= end, "a flush follows earlier requests");
            };
        if (status == UCS_OK)
            done.then();
        if (status != UCS_INPROGRESS)
            flushes.pop_back();
    }

    uint64_t last_end_of_living() const
    {
        for (auto wqe = queue.in_flight.rbegin(); wqe != queue.in_flight.rend(); ++wqe) {
            for (const Peer &peer : peers) {
                if (wqe->bytes.compare(16, 16, bytes_at(peer.prefix, 16)) == 0)
                    return wqe->position + wqe->bbs();
            }
        }
        return 0;
    }

    void check_peer(Peer &peer)
    {
        const uint64_t end = queue.fetched;
        Done &done = flushes.emplace_back(
            [this, end] { require(queue.executed >= end, "a check follows earlier requests"); });
        const unsigned before = peer.keepalives;
        const bool is_under_way = rcx_sender_check(&peer.sender, 0, &done) == UCS_INPROGRESS;

        observe();
        require(peer.keepalives == before + is_under_way, "a check goes to its own peer");
        if (!is_under_way)
            flushes.pop_back();
    }

    void replace(Peer &peer)
    {
        rcx_sender_stop(&peer.sender, UCS_ERR_CANCELED, UCS_ERR_CANCELED);
        if (batch_owner == &peer)
            end_batch(false);
        rcx_sender_purge_pending(
            &peer.sender, [](uct_pending_req_t *, void *) {}, nullptr);
        peer.waiting.clear();
        rcx_sender_close(&peer.sender);
        observe();
        open(peer);
    }

    /* Returns whether anything happened. */
    bool progress(size_t requests_to_execute)
    {
        const uint64_t before = queue.executed + queue.fetched;

        queue.execute(requests_to_execute);
        side->poll();
        polled = queue.announced;
        observe();
        if ((rcx_tasks(&side->slow) & RCX_TASK_PENDING) != 0)
            rcx_scheduler_dispatch(&proto.scheduler);
        observe();
        return queue.executed + queue.fetched != before;
    }

    /* With no help but the CQEs and grants that were asked for, all must come to its end. */
    void drain()
    {
        close_batch(true);
        observe();
        for (bool busy = true; busy;) {
            busy = progress(SIZE_MAX);
            for (Peer &peer : peers) {
                busy |= peer.has_asked;
                if (peer.has_asked)
                    receive(peer, 0xe0);
                observe();
            }
        }
        check_all_has_ended();
    }

    void check_all_has_ended()
    {
        for (const Peer &peer : peers) {
            require(peer.waiting.empty(), "no pending request is left behind");
            require(!peer.owes_grant && !peer.owes_request && peer.owes_messages == 0,
                    "no control message is left behind");
        }
        for (const Request *request : accepted) {
            require(request->done.calls == request->completes, "a request completes once");
            require(!request->has_result || request->result == request->payload, "results arrive");
        }
        for (const Request *request : aborted)
            require(request->done.calls == 0, "an aborted request never completes");
        for (const Done &done : flushes)
            require(done.calls == 1, "a flush completes once");
        total += accepted.size();
        require(rcx_tx_posted(&side->tx) == total, "the counter has every request");
        require(proto.control_backlog == 0 && proto.open_batches == 0, "the protocol is at rest");
        accepted.clear();
        aborted.clear();
        flushes.clear();
        requests.clear();
    }

    void act(Peer &peer)
    {
        const size_t choice = random.below(200);

        if (choice < 130) {
            post_or_wait(peer);
        } else if (choice < 160) {
            progress(random.below(pace));
        } else if (choice < 170) {
            receive(peer, random.pick<uint8_t>({0x20, 0x40, 0x80, 0xa0, 0xc0, 0xe0}));
        } else if (choice < 174) {
            open_batch(peer);
        } else if (choice < 188) {
            close_batch(random.one_in(2));
        } else if (choice < 192) {
            peer.raise_fence();
            rcx_sender_fence(&peer.sender);
        } else if (choice == 192) {
            for (Peer &each : peers)
                each.raise_fence();
            rcx_proto_fence(&proto);
        } else if (choice < 196) {
            flush(choice == 193 ? nullptr : &peer);
        } else if (choice == 196) {
            check_peer(peer);
        } else if (choice < 199) {
            peer.owes_messages++;
            rcx_send_control_message(&peer.sender, control_message, sizeof(control_message));
        } else if (random.one_in(3)) {
            replace(peer);
        }
        observe();
    }

    const SendShape shape = GetParam().shape;
    Random random{test_seed()};
    std::unique_ptr<SendSide> side =
        std::make_unique<SendSide>(shape, rcx_tx_calls_t{rcx_sender_resume, nullptr, nullptr});
    SendQueue &queue = side->add_queue();
    rcx_proto_t proto = {};
    rcx_limits_t limits = {};
    rcx_tags_t tags = {};
    Peer peers[4] = {};

    std::deque<Request> requests;
    std::vector<Request *> accepted, aborted;
    std::deque<Posted> unseen, batch;
    std::deque<Done> flushes;
    Peer *batch_owner = nullptr;
    uint64_t polled = 0, total = 0;
    size_t pace = 1;
    std::map<std::string, size_t> seen;
};

TEST_P(SharedQueue, PutsOnTheWireWhatEachSenderAskedFor)
{
    constexpr size_t operations = 17;
    const uint64_t rounds = number_from_environment("RCX_TEST_LONG", 0) != 0 ? 10000 : 100;

    for (uint64_t round = 0; round < rounds; round++) {
        Peer *peer = peers;
        const size_t loyalty = random.between(1, 30);

        pace = random.pick<size_t>({2, 8, 40});
        for (size_t steps = random.below(400); steps != 0; steps--) {
            if (random.one_in(loyalty))
                peer = &peers[random.below(std::size(peers))];
            act(*peer);
        }
        drain();
    }

    /* So that a change cannot leave the test with nothing to look at. */
    for (const char *what : {"fast posts", "slow posts", "refusals", "pending requests",
                             "batched requests", "aborted requests"})
        EXPECT_GT(seen[what], rounds / 4) << what;
    for (size_t bbs = 2; bbs <= shape.format.max_bbs; bbs++)
        EXPECT_GT(seen["WQEBBs: " + std::to_string(bbs)], 0U) << bbs;
    seen["WQEBBs: 1"]; /* which a long prefix rules out */
    EXPECT_EQ(6 + shape.format.max_bbs + operations, seen.size());
}

TEST_P(SharedQueue, LetsASenderWithoutCreditsWaitWhileAnotherHasTheBudget)
{
    const auto send = [&](Peer &peer) {
        const ucs_status_t status = fake_bf_calls.am_short(&peer.public_part, 0, 0, "", 0);
        queue.fetch();
        queue.execute();
        side->poll();
        return status;
    };
    uct_pending_req_t request = {};

    for (int64_t i = 0; i < window; i++)
        ASSERT_EQ(UCS_OK, send(peers[0]));
    ASSERT_EQ(UCS_OK, send(peers[1]));
    EXPECT_EQ(UCS_OK, rcx_sender_add_pending(&peers[0].sender, &request));
    EXPECT_EQ(UCS_ERR_BUSY, rcx_sender_add_pending(&peers[2].sender, &request));
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, send(peers[0]));
    EXPECT_EQ(UCS_OK, send(peers[1]));
}

TEST_P(SharedQueue, RefusesWhatThePrefixLeavesNoRoomFor)
{
    const size_t room = size_t{shape.format.max_bbs} * 64 - 16 - size_t{shape.format.prefix} * 16;
    const std::string data(SendSide::buffer_size, 'x');
    const std::vector<uct_iov_t> iovs(room / 16);
    const rcx_post_calls_t &calls = fake_bf_calls;
    uct_ep_h ep = &peers[0].public_part;

    logs::capture();
    for (ucs_status_t status : {
             calls.am_zcopy(ep, 0, data.data(), room - 48 - 6 + 1, nullptr, 0, 0, nullptr),
             calls.put_zcopy(ep, iovs.data(), room / 16, 8, 0, nullptr),
             calls.get_zcopy(ep, iovs.data(), room / 16, 8, 0, nullptr),
             calls.notify_zcopy(ep, iovs.data(), room / 16, 8, 0, 0, nullptr),
             calls.notify_short(ep, data.data(), room - 20 + 1, 8, 0, 0),
             calls.eager_zcopy(ep, 0, 0, iovs.data(), room / 16 - 1, 0, nullptr),
             calls.rendezvous_request(ep, 0, data.data(), room - 20 + 1, 0),
         })
        EXPECT_EQ(UCS_ERR_INVALID_PARAM, status);
    EXPECT_EQ(7U, logs::count({"exceeds the limit", "nothing was posted"}));
    logs::release();
    EXPECT_EQ(0U, queue.fetch());
}

INSTANTIATE_TEST_SUITE_P(
    , SharedQueue,
    testing::Values(Sharing{"prefix_1_bbs_4", {{1, 4, 0}, 256, 64, 1024}},
                    Sharing{"prefix_3_bbs_4", {{3, 4, 0}, 64, 16, 512, 128, 2}},
                    Sharing{"prefix_1_bbs_8", {{1, 8, 0}, 64, 16, 512, 128, 2}},
                    Sharing{"prefix_3_bbs_8", {{3, 8, 0}, 256, 64, 1024}},
                    Sharing{"shortest_ring", {{3, 8, 0}, 16, 4, 128}},
                    Sharing{"shortest_cq", {{1, 8, 0}, 256, 64, 128}},
                    Sharing{"few_buffers", {{3, 4, 0}, 128, 32, 512, 3, 1}}),
    testing::PrintToStringParamName());

} // namespace
