/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests of the layers above the rings, as one unit. */

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "common/logs.cc"
#include "common/variables.cc"
#include "fake/adapter.cc"
#include "fake/requests.cc"
#include "fake/send_side.cc"
#include "fc.cc"
#include "fence.cc"
#include "pending.cc"
#include "rx.cc"
#include "shared_queue.cc"
#include "sq.cc"
#include "state.cc"
/* NOLINTEND(bugprone-suspicious-include) */

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    rcx_release_choose(UCT_VERNO_MINOR);
    if (rcx_ucx_bind(static_cast<rcx_library_t *>(dlopen(nullptr, RTLD_LAZY))) != nullptr)
        return EXIT_FAILURE;
    logs::install();
    return RUN_ALL_TESTS();
}
