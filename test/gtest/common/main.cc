/* SPDX-License-Identifier: BSD-3-Clause */
/* Says what the suite runs on, refuses to run on the wrong transport, and runs it. */
#include "common/fixture.h"
#include "common/peer_process.h"

#include <sys/prctl.h>

namespace
{

void announce()
{
    const std::string actual = on_rcx() ? "rcx" : "stock";
    printf("Testing %s %s of UCX %s on %s (%s), RCX_TEST_SEED=%lu\n", actual.c_str(),
           transport_name, UCT_VERNO_STRING, devices().front().name.c_str(),
           sim::present() ? "simulated" : "hardware", test_seed());
    const char *expected = getenv("RCX_TEST_EXPECT");
    if (expected != nullptr && actual != expected)
        throw std::runtime_error("RCX_TEST_EXPECT is '" + std::string(expected) +
                                 "', but the transport is " + actual);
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
        if (!GTEST_FLAG_GET(list_tests))
            announce();
    } catch (const std::exception &error) {
        fprintf(stderr, "%s: %s\n", argv[0], error.what());
        return EXIT_FAILURE;
    }
    logs::install();
    return RUN_ALL_TESTS();
}
