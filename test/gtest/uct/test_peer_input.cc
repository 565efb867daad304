/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded noise in all that rcx takes from a peer, while the state that it could harm is in use. */
#include "common/raw_peer.h"
#include "common/tag_header.h"
#include "common/tags.h"

namespace
{

CASES_ONLY_IF("PeerInput.*:PeerTags.*", on_rcx(), "stock trusts its peer");
CASES_ONLY_IF("PeerInput.*:PeerTags.*", sim::present(), "a random address could name another host");
CASES_ONLY_IF("PeerTags.*", tags_are_matched(), "the adapter matches no tags");
CASES_ONLY_IF("Peer*/strides_*", profile().multi_packet, "the adapter has no multi-packet queues");

class PeerInput : public TagFixture, public testing::WithParamInterface<Variant>
{
protected:
    void SetUp() override
    {
        const Settings settings = {{"FC_WND_SIZE", std::to_string(window)}, {"TIMEOUT", "1ms"}};
        if (GetParam().settings.empty())
            open_pair(settings + Settings{{"RX_QUEUE_LEN", "256"}});
        else
            open_tag_pair(settings + GetParam().settings);
        logs::capture();
    }

    void spoil(std::string &bytes, size_t from = 0)
    {
        char &byte = bytes[random.between(from, bytes.size() - 1)];
        byte = static_cast<char>(random.one_in(2) ? byte ^ 1 << random.below(8) : random.next());
    }

    static constexpr size_t window = 8;
};

/* They are padded, since UCX does not always pass their lengths. */
TEST_P(PeerInput, AddressesAreRefusedWithAReasonOrConnect)
{
    size_t connected = 0, refused = 0;
    for (int i = 0; i < 200; i++) {
        Address address = ep->peer->address();
        for (std::string *part : {&address.device, &address.iface, &address.ep}) {
            if (random.one_in(2))
                spoil(*part);
            *part += source.sub(random.below(1000), 32).bytes();
        }
        const bool reachable = sender->reaches(address);
        if (ucx_at_least(16) && address.ep.substr(0, 3) != ep->peer->address().ep.substr(0, 3)) {
            EXPECT_FALSE(v2::is_connected(*ep, address));
        }
        logs::clear();
        Endpoint &endpoint = sender->add_endpoint();
        if (v2::connect(endpoint, address) == UCS_OK) {
            connected++;
        } else {
            EXPECT_EQ(1U, logs::count({"cannot connect"}, UCS_LOG_LEVEL_ERROR)) << logs::text();
            EXPECT_FALSE(reachable && logs::count({"device address is malformed"}) != 0);
            refused++;
        }
        endpoint.destroy();
        progress();
    }
    EXPECT_GT(connected, 0U);
    EXPECT_GT(refused, 0U);
    expect_working(*ep);
}

/* The end of an endpoint's address shifts its atomics and names its flush key. */
TEST_P(PeerInput, KeysAndOffsetsSucceedTrulyOrFailTheirEndpointAlone)
{
    constexpr size_t qp_numbers = 6;
    size_t failed = 0, succeeded = 0;
    const Span word = receiver->allocate(8);
    for (int i = 0; i < 60; i++) {
        Endpoint &near = sender->add_endpoint(), &far = receiver->add_endpoint();
        Address address = far.address();
        address.ep.resize(10);
        Span remote = word;
        if (random.one_in(2))
            spoil(address.ep, qp_numbers);
        else
            remote.rkey ^= uct_rkey_t{1} << (random.below(8) + 32 * random.below(2));
        require_ok(v2::connect(near, address));
        require_ok(v2::connect(far, near.address()));

        const Span value = source.sub(i, 8);
        const bool atomic = random.one_in(3);
        word.clear();
        if (random.one_in(2))
            require_ok(uct_ep_fence(near, 0));
        if (atomic)
            post(near, Atomic{UCT_ATOMIC_OP_ADD, 8, false, 1, 0, remote});
        else
            post(near, Transfer{Op::put_short, value, remote});
        if (flush(near, ucx_at_least(14) ? v2::flush_flag_remote : 0) == UCS_OK) {
            EXPECT_EQ(atomic ? bytes_of(uint64_t{1}) : value.bytes(), word.bytes());
            succeeded++;
        } else {
            EXPECT_EQ(1U, near.errors.size());
            failed++;
        }
        near.destroy();
        far.destroy();
    }
    EXPECT_GT(succeeded, 0U);
    EXPECT_GT(failed, 0U);
    EXPECT_TRUE(target.is_clear());
    expect_working(*ep);
}

TEST_P(PeerInput, EachByteOfFlowControlHasJustItsEffect)
{
    constexpr unsigned hard_request = 0x40, grant = 0x80, no_message = 0xe0, pure_request = 0xe1;
    constexpr unsigned pack = 0xe2; /* see test_coalesce.cc */
    RawPeer &peer = make<RawPeer>(*sender);
    const Transfer message = transfer(Op::am_short);
    ASSERT_EQ(window, fill(peer.endpoint, message));
    auto take_grants = [&] {
        size_t grants = 0;
        while (!peer.is_quiet())
            grants += static_cast<uint8_t>(peer.receive().bytes.at(1)) == no_message;
        return grants;
    };
    take_grants();
    for (unsigned step = 0; step <= UINT8_MAX; step++) {
        const unsigned bits = step * 37 % 256;
        const bool pure = bits >= no_message;
        if (bits == pack)
            continue;
        SCOPED_TRACE(bits);
        peer.send({std::string{'\0', static_cast<char>(bits)} + "text"});
        EXPECT_EQ(pure ? bits == pure_request : (bits & hard_request) != 0, take_grants());
        ASSERT_EQ(pure ? 0U : 1U, sender->inbox.size());
        for (const Message &delivered : std::exchange(sender->inbox, {}))
            EXPECT_EQ(bits % UCT_AM_ID_MAX, delivered.id);
        const bool granted = (bits & grant) != 0 && bits != pure_request;
        EXPECT_EQ(granted ? window : 0, fill(peer.endpoint, message));
    }
}

class PeerTags : public PeerInput
{
protected:
    static constexpr size_t longest = 10000;

    /* A message that is nearly right gets further than pure noise does. */
    Packet random_packet(const Span &readable, uint32_t rendezvous_id)
    {
        const uint8_t opcode = random.below(4);
        const size_t length = random.below(random.one_in(4) ? longest : 40);
        Packet packet = {tag_header(opcode, rendezvous_id, random.below(3))};
        if (opcode == rendezvous)
            packet.bytes += rendezvous_header(readable.first(random.below(longest)));
        const size_t headers = packet.bytes.size();
        if (random.one_in(3))
            spoil(packet.bytes);
        if (random.one_in(8))
            packet.bytes.resize(random.below(headers));
        else
            packet.bytes += source.first(length).bytes();
        if (random.one_in(4))
            packet.immediate = random.below(2);
        return packet;
    }

    /* Sends until the connection may have broken. */
    void run_connection()
    {
        RawPeer peer(*receiver);
        const Span readable = peer.window();
        Completion &finished = make<Completion>();
        void *handle = send(peer.endpoint, {TagOp::rendezvous, 1, target.first(8), 0, &finished});
        uint32_t id;
        memcpy(&id, &peer.receive().bytes.at(4), sizeof(id));

        std::vector<TagReceive *> receives;
        for (size_t i = 0; i < 4; i++) {
            const Span buffer =
                target.sub(2 * i * longest, random.one_in(4) ? random.below(64) : longest);
            receives.push_back(&make<TagReceive>(random.below(2), UINT64_MAX, buffer));
            require_ok(receives.back()->post(*receiver));
        }
        auto has_failed = [](const TagReceive *one) {
            return one->completed != 0 && one->status != UCS_OK;
        };
        for (int i = 0; i < 8 && std::none_of(receives.begin(), receives.end(), has_failed); i++) {
            const Packet packet = random_packet(readable, id);
            const bool accepted = peer.try_send(packet);
            progress_until_quiet();
            for (const Unexpected &message : std::exchange(unexpected, {}))
                EXPECT_LE(message.bytes.size(), packet.bytes.size());
            for (const Message &message : std::exchange(receiver->inbox, {}))
                EXPECT_EQ("", difference(message.bytes, packet.bytes.substr(2)));
            if (!accepted)
                break;
        }

        finishes += finished.calls;
        if (finished.calls == 0)
            uct_ep_tag_rndv_cancel(peer.endpoint, handle);
        peer.endpoint.destroy();
        EXPECT_LE(finished.calls, 1U);
        for (TagReceive *receive : receives) {
            uct_iface_tag_recv_cancel(receiver->iface, receive, 0);
            receive->wait();
            matches += receive->consumed;
            EXPECT_EQ(1U, receive->completed);
            receive->buffer.clear();
        }
        EXPECT_TRUE(target.is_clear()) << "a message was written outside its buffer";
    }

    size_t matches = 0, finishes = 0;
};

TEST_P(PeerTags, RandomHeadersMeetPostedReceivesAndAnOpenRendezvous)
{
    for (int i = 0; i < 40 && !HasFailure(); i++) {
        logs::clear();
        run_connection();
    }
    EXPECT_GT(matches, 0U);
    EXPECT_GT(finishes, 0U);
    expect_working(*ep);
}

INSTANTIATE_TEST_SUITE_P(, PeerInput, testing::Values(Variant{"without_tags", {}}, tag_queues()[1]),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, PeerTags, testing::Values(tag_queues()[0], tag_queues()[1]),
                         testing::PrintToStringParamName());

} // namespace
