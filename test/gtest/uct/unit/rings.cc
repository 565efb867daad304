/* SPDX-License-Identifier: BSD-3-Clause */
/* The ring layer's tests as one unit, which is built once for each vector width. */

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "cq.cc"
#include "srq.cc"
#include "txwq.cc"
/* NOLINTEND(bugprone-suspicious-include) */

namespace
{

class Processor : public testing::Environment
{
    void SetUp() override
    {
#ifdef __AVX2__
        if (!__builtin_cpu_supports("avx2"))
            GTEST_SKIP() << "this processor has no AVX2";
#endif
    }
};

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    testing::AddGlobalTestEnvironment(new Processor);
    return RUN_ALL_TESTS();
}
