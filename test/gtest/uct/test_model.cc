/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every operation at random, over many endpoints and under faults, against the reference model in
 * model/. RCX_TEST_OPERATIONS and RCX_TEST_FAULTS set the length of the run.
 */
#include "common/fixture.h"
#include "common/rerun.h"
#include "common/tags.h"
#include "uct/model/faults.h"

namespace
{

const Settings multi_packet = {{"TM_ENABLE", "try"}};
const Settings single_packet = {{"TM_ENABLE", "try"}, {"TM_MP_SRQ_ENABLE", "n"}};
/* There are receive buffers for all credits, so that only a fault makes a receiver refuse. */
const Settings few_retries = {
    {"RNR_RETRY_COUNT", "3"}, {"RX_QUEUE_LEN", "1024"}, {"FC_WND_SIZE", "8"}, {"IS_GLOBAL", "y"}};

const model::Flavour flavours[] = {
    /* name, settings, DEVX, relaxed, impatient */
    {"multi-packet tags", multi_packet, true, false, false},
    {"plain", {}, true, true, false},
    {"single-packet tags", single_packet, true, true, false},
    {"impatient", few_retries, true, true, true},
    {"verbs", {}, false, false, false},
    {"verbs with tags", single_packet, false, false, false},
};

class Model : public SimulatorFixture
{
protected:
    static constexpr size_t usual_operations = 40000, usual_faults = 28;

    bool is_done() const { return run.operations >= operations && injected >= faults; }

    /* They are spread evenly, but come in pairs, so that some meet. */
    bool fault_is_due() const
    {
        return injected < faults && injected / 2 * 2 * operations <= run.operations * faults;
    }

    void run_cluster(const model::Flavour &flavour, size_t until)
    {
        SCOPED_TRACE(flavour.name);
        model::Cluster cluster(run, flavour);
        model::Saboteur saboteur(run, cluster);
        auto goes_on = [&] { return run.operations < until || fault_is_due(); };
        while (goes_on() && !saboteur.has_failed_an_adapter()) {
            logs::clear();
            run.round = flavour.name;
            cluster.start_round();
            while (!cluster.round_is_over() && goes_on()) {
                cluster.step();
                if (fault_is_due() && run.random.one_in(20))
                    injected += saboteur.inject();
            }
            saboteur.end_round();
            cluster.finish_round();
        }
    }

    void run_all()
    {
        logs::capture();
        sim::inject("seed=" + std::to_string(test_seed()));
        const size_t share = std::min<size_t>(operations / std::size(flavours) + 1, 100000);
        for (size_t turn = 0; !is_done(); turn++) {
            const sim::Delta objects("live_objects"), pinned("pinned_bytes");
            run.held_writes.emplace("writes_unflushed");
            run_cluster(flavours[turn % std::size(flavours)],
                        std::min(run.operations + share, operations));
            sim::heal();
            run.stop_at_violation();
            ASSERT_EQ(0U, objects()) << "device objects have leaked";
            ASSERT_EQ(0U, pinned()) << "pinned memory has leaked";
        }
    }

    void report() const
    {
        printf("%zu operations, %zu faults\n", run.operations, injected);
        for (const auto &[name, count] : run.counts)
            printf("%10zu %s\n", count, name.c_str());
        for (const auto &[name, count] : run.faults)
            printf("%10zu fault: %s\n", count, name.c_str());
    }

    /* A change to the dice must not leave anything out unnoticed. */
    void expect_everything_ran()
    {
        for (const auto &[name, count] : run.faults)
            EXPECT_TRUE(count != 0 || (name == "eager message too long" && !tags_are_matched()))
                << name;
        std::vector<std::string> events = {"batch sent",
                                           "batch aborted",
                                           "pending request run",
                                           "pending request purged",
                                           "fence",
                                           "interface fence",
                                           "flush",
                                           "interface flush",
                                           "cancelling flush",
                                           "check",
                                           "descriptor kept",
                                           "post from a callback",
                                           "error handler",
                                           "completion with an error"};
        if (!on_dc())
            events.insert(events.end(), {"notifying put_short", "notifying put_zcopy"});
        if (on_rc())
            events.emplace_back("connection refused");
        for (Op op : all_ops())
            events.push_back(testing::PrintToString(op));
        for (const Atomic &atomic : all_atomics())
            events.push_back(testing::PrintToString(atomic));
        if (tags_are_matched()) {
            events.insert(events.end(),
                          {"tag receive", "tag receive cancelled", "tag receive cancelled by force",
                           "tag message matched", "tag message unexpected",
                           "tag message in fragments", "tag message truncated",
                           "rendezvous matched", "rendezvous cancelled"});
            for (int op = 0; op <= static_cast<int>(TagOp::rendezvous_request); op++)
                events.push_back("tag " + testing::PrintToString(static_cast<TagOp>(op)));
        }
        for (const std::string &event : events)
            EXPECT_NE(0U, run.counts[event]) << event;
    }

    const size_t operations = number_from_environment("RCX_TEST_OPERATIONS", usual_operations);
    const size_t faults = number_from_environment("RCX_TEST_FAULTS", usual_faults);
    model::Run run;
    size_t injected = 0;
};

ONLY_IF(on_rcx(), "stock has no batches or notifying puts, and hangs under some faults");
TEST_F(Model, HoldsUnderRandomFaults)
{
    if (devices().size() < 2 && rerun_on("--devices 2"))
        return;
    ASSERT_NO_FATAL_FAILURE(run_all());
    report();
    if (operations >= usual_operations && faults >= usual_faults)
        expect_everything_ran();
}

} // namespace
