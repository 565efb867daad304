/* SPDX-License-Identifier: BSD-3-Clause */
/* A sender's fence by itself. */
#include "uct/unit/parts.h"

namespace
{

TEST(Fence, IsDueOnceForAnyNumberOfNewEpochs)
{
    rcx_fence_t fence = {5, 0, false, false};

    rcx_fence_catch_up(&fence, 5);
    EXPECT_FALSE(fence.due);
    rcx_fence_catch_up(&fence, 8);
    rcx_fence_catch_up(&fence, 8);
    EXPECT_TRUE(fence.due);
    rcx_fence_use(&fence, 1);
    rcx_fence_catch_up(&fence, 8);
    EXPECT_FALSE(fence.due);
}

TEST(Fence, IsDueAgainOnlyIfItsRequestIsTakenBack)
{
    rcx_fence_t fence = {0, 0, true, false};

    rcx_fence_use(&fence, 10);
    rcx_fence_rewind(&fence, 10);
    EXPECT_FALSE(fence.due);
    rcx_fence_rewind(&fence, 9);
    EXPECT_TRUE(fence.due);
}

TEST(Fence, ThatIsStillDueSurvivesARewind)
{
    rcx_fence_t fence = {0, 3, true, false};

    rcx_fence_rewind(&fence, 7);
    EXPECT_TRUE(fence.due);
}

} // namespace
