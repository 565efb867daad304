/* SPDX-License-Identifier: BSD-3-Clause */
/* Says what the suite runs on, refuses to run on the wrong transport or adapter, and runs it. */
#include "common/fixture.h"
#include "common/peer_process.h"
#include "common/rerun.h"

#include <sys/prctl.h>

namespace
{

void announce()
{
    Node node;
    require_ok(node.open({}));
    const std::string actual = is_rcx(node.iface) ? "rcx" : "stock";
    printf("Testing %s %s of UCX %s on %s (%s), RCX_TEST_SEED=%lu\n", actual.c_str(),
           transport_name(), UCT_VERNO_STRING, devices().front().name.c_str(),
           sim::present() ? "simulated" : "hardware", test_seed());
    const char *expected = getenv("RCX_TEST_EXPECT");
    if (expected != nullptr && actual != expected)
        throw std::runtime_error("RCX_TEST_EXPECT is '" + std::string(expected) +
                                 "', but the transport is " + actual);
}

/* A simulator that lost a feature would otherwise take that feature's cases with it, unseen. */
void check_profile()
{
    const char *expected = getenv("RCX_TEST_LACKS");
    if (expected == nullptr)
        return;
    if (!sim::present())
        throw std::runtime_error("RCX_TEST_LACKS is set, but the adapter is not simulated");
    if (profile().lacks() != expected)
        throw std::runtime_error("RCX_TEST_LACKS is '" + std::string(expected) +
                                 "', but the adapter lacks '" + profile().lacks() + "'");
}

int list_inapplicable_cases()
{
    for (const auto &[name, reason] : inapplicable_cases())
        printf("%s\t%s\n", name.c_str(), reason.c_str());
    return EXIT_SUCCESS;
}

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    /* Keeps the naps of idle progress loops as short as they ask to be. */
    prctl(PR_SET_TIMERSLACK, 1000);
    try {
        if (argc == 2 && strcmp(argv[1], PeerProcess::option) == 0)
            return PeerProcess::serve();
        if (argc == 2 && strcmp(argv[1], "--inapplicable") == 0)
            return list_inapplicable_cases();
        if (!is_rerun())
            leave_out_inapplicable_cases();
        if (!GTEST_FLAG_GET(list_tests))
            announce();
        if (!is_rerun())
            check_profile();
    } catch (const std::exception &error) {
        fprintf(stderr, "%s: %s\n", argv[0], error.what());
        return EXIT_FAILURE;
    }
    logs::install();
    return RUN_ALL_TESTS();
}
