/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Active messages, RMA and atomics, with fences and flushes, at random over many endpoints and
 * under faults, against the streams' model.
 * RCX_TEST_OPERATIONS and RCX_TEST_FAULTS set the length of the run.
 */
#include "common/fixture.h"

namespace
{

class Model : public SimulatorFixture
{
protected:
    struct Link {
        Stream *forth, *back;
        bool broken = false; /* on purpose; it fails once it is next used */
    };

    void open()
    {
        const Settings settings = {{"TIMEOUT", "4ms"},      {"RETRY_COUNT", "5"},
                                   {"RNR_TIMEOUT", "50us"}, {"RX_QUEUE_LEN", "512"},
                                   {"FC_WND_SIZE", "64"},   {"TX_CQ_LEN", "1024"}};
        std::vector<Node *> nodes = {&add_node(settings), &add_node(settings), &add_node(settings)};
        for (size_t i = 0; i < 15; i++) {
            Endpoint &endpoint = connect(*nodes[i % 3], *nodes[i / 3 % 3]);
            links.push_back({&add_stream(endpoint), &add_stream(*endpoint.peer)});
        }
    }

    void post_some(size_t count)
    {
        for (size_t tries = 0; tries < count; tries++) {
            const Link &link = random.pick(links);
            Stream &stream = random.one_in(2) ? *link.forth : *link.back;
            for (size_t burst = random.between(1, 16); burst != 0 && !stream.round_is_full();
                 burst--)
                posted += stream.try_step();
            if (random.one_in(3) && progress() == 0)
                sched_yield();
        }
    }

    void break_one(Link &link)
    {
        Endpoint &endpoint = link.forth->endpoint();
        link.broken = true;
        if (random.one_in(2))
            require_ok(v2::invalidate(endpoint));
        else
            retry([&] {
                return endpoint.errors.empty() ? uct_ep_put_short(endpoint, "wrong", 5, 8, 0xbad)
                                               : UCS_OK;
            });
    }

    void inject_fault()
    {
        const size_t kind = random.below(10);
        if (kind < 4) {
            break_one(links[random.below(links.size())]);
        } else if (kind == 4) {
            sim::inject("rnr=20%");
        } else if (kind == 5) {
            sim::inject("completion-delay=" + std::to_string(random.below(2000)));
        } else {
            const std::vector<std::string> faults = {"loss=0.5%", "loss=1",
                                                     "port-down=" + devices()[0].name};
            sim::inject(random.pick(faults));
            packets_were_lost = true;
            post_some(50);
            const double until = seconds_now() + static_cast<double>(random.below(60)) / 1e3;
            progress_until([&] { return seconds_now() > until; });
            sim::heal();
        }
    }

    /* Replaces a connection that has failed. */
    void check(Link &link)
    {
        Endpoint &near = link.forth->endpoint(), &far = link.back->endpoint();
        link.forth->finish_round();
        link.back->finish_round();
        if (near.errors.empty() && far.errors.empty())
            return;
        ASSERT_TRUE(link.broken || packets_were_lost)
            << "a connection failed that no fault had touched";
        ASSERT_LE(std::max(near.errors.size(), far.errors.size()), 1U);
        near.destroy();
        far.destroy();
        progress_until_quiet();
        Endpoint &replacement = connect(*near.node, *far.node);
        link.forth->move_to(replacement);
        link.back->move_to(*replacement.peer);
        link.broken = false;
        failures++;
    }

    std::vector<Link> links;
    bool packets_were_lost = false; /* in this round */
    size_t posted = 0, failures = 0;
};

TEST_F(Model, HoldsUnderRandomFaults)
{
    const size_t operations = number_from_environment("RCX_TEST_OPERATIONS", 60000);
    const size_t faults = number_from_environment("RCX_TEST_FAULTS", 16);
    logs::capture();
    sim::inject("seed=" + std::to_string(test_seed()));
    open();
    size_t injected = 0;
    while (posted < operations || injected < faults) {
        logs::clear();
        post_some(150);
        if (injected < faults && injected * operations <= posted * faults) {
            inject_fault();
            injected++;
        }
        post_some(150);
        for (Link &link : links)
            ASSERT_NO_FATAL_FAILURE(check(link));
        packets_were_lost = false;
        sim::heal();
    }
    printf("%zu operations, %zu faults, %zu failed connections\n", posted, injected, failures);
    EXPECT_TRUE(faults < 10 || failures > 0) << "no fault had any effect";
}

} // namespace
