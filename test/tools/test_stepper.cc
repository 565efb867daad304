/* SPDX-License-Identifier: BSD-3-Clause */
/* The counts of rcx bench, on code whose instructions are known. */
#include <gtest/gtest.h>

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

extern "C" {
#include "tools/rcx/bench/mmio.h"
#include "tools/rcx/bench/stepper.h"
#include "tools/rcx/bench/x86.h"
}

#include <memory>
#include <rdma/mlx5-abi.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

using subject = void(uint8_t *memory, size_t count);
extern "C" subject loop_and_call, fence_five_times, copy_forward, write_23_bytes;

asm(R"(
    .pushsection .text
loop_and_call:
    call 1f
    dec %rsi
    jnz loop_and_call
1:  ret

fence_five_times:
    sfence
    lfence
    mfence
    lock addl $0, (%rdi)
    xchg %eax, (%rdi)
    xchg %eax, %edx
    clflush (%rdi)
    ret

copy_forward:
    mov %rsi, %rcx
    mov %rdi, %rsi
    add %rcx, %rdi
    rep movsb
    ret

write_23_bytes:
    movups %xmm0, (%rdi)
    mov (%rdi), %rax
    mov %eax, 16(%rdi)
    mov %ax, 20(%rdi)
    movb $1, 22(%rdi)
    ret
    .popsection
)");

namespace
{

constexpr size_t page = 4096;

class Stepper : public testing::Test
{
protected:
    void SetUp() override { ASSERT_TRUE(stepper_start()); }
    void TearDown() override { stepper_stop(); }

    void step(subject *function, uint8_t *memory, size_t count = 0)
    {
        stepper_arm(counts.get(), reinterpret_cast<uintptr_t>(function));
        function(memory, count);
    }

    /* Steps through stores to a mapping that looks like one of a verbs device. */
    void step_on_device(off_t mapping_kind, size_t offset)
    {
        const off_t position = mapping_kind << 8 << 12;
        const int fd = memfd_create("uverbs0", 0);
        ASSERT_EQ(ftruncate(fd, position + page), 0);
        void *mapping = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, position);
        close(fd);
        ASSERT_TRUE(mmio_find());

        uint8_t *bytes = static_cast<uint8_t *>(mapping) + offset;
        mmio_watch();
        step(write_23_bytes, bytes);
        mmio_unwatch();
        EXPECT_EQ(bytes[22], 1);
        munmap(mapping, page);
        EXPECT_FALSE(mmio_find());
    }

    std::unique_ptr<tally> counts = std::make_unique<tally>();
};

TEST_F(Stepper, CountsFromEntryToReturn)
{
    step(loop_and_call, nullptr, 10);
    EXPECT_EQ(counts->instructions, 41U);
    EXPECT_EQ(counts->fences, 0U);
    ASSERT_EQ(counts->site_count, 4U);
    EXPECT_EQ(counts->sites[0].count, 10U);
    EXPECT_EQ(counts->sites[1].count, 11U);

    step(loop_and_call, nullptr, 1);
    EXPECT_EQ(counts->instructions, 46U);
}

TEST_F(Stepper, CountsFencesAndLockedInstructions)
{
    uint8_t word[4] = {};
    step(fence_five_times, word);
    EXPECT_EQ(counts->instructions, 8U);
    EXPECT_EQ(counts->fences, 5U);
    EXPECT_EQ(counts->locked, 2U);
}

TEST_F(Stepper, CountsAStringCopyOnceAndStillCopies)
{
    std::vector<uint8_t> expected(2 * page);
    for (size_t i = 0; i < expected.size(); i++) {
        expected[i] = i % page % 251;
    }
    std::vector<uint8_t> memory(expected.begin(), expected.begin() + page);
    memory.resize(2 * page);
    step(copy_forward, memory.data(), page);
    EXPECT_EQ(counts->instructions, 5U);
    EXPECT_EQ(memory, expected);
}

TEST_F(Stepper, SeesADoorbellAtTheStartOfEachRegister)
{
    step_on_device(MLX5_IB_MMAP_WC_PAGE, 0x800);
    step_on_device(MLX5_IB_MMAP_WC_PAGE, 0x900);
    EXPECT_EQ(counts->instructions, 12U);
    EXPECT_EQ(counts->doorbells, 2U);
    EXPECT_EQ(counts->mmio_bytes, 46U);
    EXPECT_FALSE(counts->mmio_unknown);
}

TEST_F(Stepper, SeesNoDoorbellInDeviceMemoryOrInArming)
{
    step_on_device(MLX5_IB_MMAP_DEVICE_MEM, 0x800);
    step_on_device(MLX5_IB_MMAP_WC_PAGE, 0x20);
    EXPECT_EQ(counts->doorbells, 0U);
    EXPECT_EQ(counts->mmio_bytes, 46U);
}

/* The assembler encodes each store; nothing executes them, so the processor need not have them. */
#define WIDTH_OF(instruction)                                                                      \
    [] {                                                                                           \
        const uint8_t *code;                                                                       \
        asm("lea 1f(%%rip), %0; jmp 2f; 1: " instruction "; 2:" : "=r"(code));                     \
        return x86_store_width(code);                                                              \
    }()

TEST(StoreWidth, IsDecodedForEachEncoding)
{
    const std::pair<unsigned, unsigned> cases[] = {
        {WIDTH_OF("mov %%r9, 8(%%r10)"), 8},
        {WIDTH_OF("movnti %%eax, (%%rdi)"), 4},
        {WIDTH_OF("movbe %%rax, (%%rdi)"), 8},
        {WIDTH_OF("movq %%xmm9, (%%rdi)"), 8},
        {WIDTH_OF("movss %%xmm0, (%%rdi)"), 4},
        {WIDTH_OF("movdqu %%xmm0, (%%rdi)"), 16},
        {WIDTH_OF("vmovdqa %%xmm0, (%%rdi)"), 16},
        {WIDTH_OF("vmovdqa %%ymm0, (%%rdi)"), 32},
        {WIDTH_OF("vmovntdq %%ymm1, (%%r8)"), 32},
        {WIDTH_OF("vextracti128 $1, %%ymm0, (%%rdi)"), 16},
        {WIDTH_OF("vmovdqu64 %%ymm17, (%%rdi)"), 32},
        {WIDTH_OF("vmovups %%zmm0, (%%rdi)"), 64},
        {WIDTH_OF("addq $1, (%%rdi)"), 0},
    };
    for (const auto &entry : cases) {
        EXPECT_EQ(entry.first, entry.second) << "case " << &entry - cases;
    }
}

} // namespace

#else

TEST(Stepper, IsNotTested)
{
    GTEST_SKIP() << "stepping needs x86-64, and signal handlers that ThreadSanitizer does not wrap";
}

#endif
