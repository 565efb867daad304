/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts what one call executes in the calling thread, with the x86-64 trap flag. */
#include "tools/rcx/bench/stepper.h"

#ifdef __x86_64__

#include "tools/rcx/bench/mmio.h"
#include "tools/rcx/bench/x86.h"

#include <signal.h>
#include <stdatomic.h>
#include <ucontext.h>

enum {
    TRAP_FLAG = 1 << 8,
    DIRECTION_FLAG = 1 << 10,
};

static __thread struct {
    struct tally *tally; /* NULL unless this thread is being stepped */
    uintptr_t entry;
    greg_t entry_stack; /* 0 until the call begins */
    const uint8_t *previous;
} call;

static struct sigaction saved_trap, saved_fault;

static void record_site(struct tally *tally, const uint8_t *address)
{
    const size_t slots = sizeof(tally->site_index) / sizeof(*tally->site_index);
    size_t slot = ((uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % slots;
    while (tally->site_index[slot] != 0 &&
           tally->sites[tally->site_index[slot] - 1].address != address) {
        slot = (slot + 1) % slots;
    }
    if (tally->site_index[slot] == 0) {
        if (tally->site_count == TALLY_SITES) {
            return;
        }
        tally->sites[tally->site_count++].address = address;
        tally->site_index[slot] = (uint16_t)tally->site_count;
    }
    tally->sites[tally->site_index[slot] - 1].count++;
}

/* A long copy would trap once a byte. Do all but its last byte here. */
static void hasten_copy(greg_t *registers)
{
    volatile uint8_t *to = (uint8_t *)registers[REG_RDI]; /* NOLINT(performance-no-int-to-ptr) */
    const uint8_t *from =
        (const uint8_t *)registers[REG_RSI]; /* NOLINT(performance-no-int-to-ptr) */
    const greg_t length = registers[REG_RCX] - 1;
    if (length <= 0 || (registers[REG_EFL] & DIRECTION_FLAG) ||
        mmio_classify((uintptr_t)to) != MMIO_NONE) {
        return;
    }
    for (greg_t i = 0; i < length; i++) {
        to[i] = from[i];
    }
    registers[REG_RDI] += length;
    registers[REG_RSI] += length;
    registers[REG_RCX] -= length;
}

static const uint8_t *next_instruction(const greg_t *registers)
{
    return (const uint8_t *)registers[REG_RIP]; /* NOLINT(performance-no-int-to-ptr) */
}

static void count_instruction(struct tally *tally, greg_t *registers)
{
    const uint8_t *code = next_instruction(registers);
    const enum x86_kind kind = x86_classify(code);
    if (code == call.previous && (kind == X86_REP_MOVSB || kind == X86_REP_OTHER)) {
        return;
    }
    call.previous = code;

    tally->instructions++;
    tally->fences += kind == X86_FENCE || kind == X86_LOCKED;
    tally->locked += kind == X86_LOCKED;
    record_site(tally, code);
    if (kind == X86_REP_MOVSB) {
        hasten_copy(registers);
    }
}

/* Runs before each instruction. */
static void on_trap(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number;
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    mmio_close();

    if (call.entry_stack == 0) {
        if ((uintptr_t)registers[REG_RIP] != call.entry) {
            return;
        }
        call.entry_stack = registers[REG_RSP];
    }
    if (registers[REG_RSP] > call.entry_stack) {
        registers[REG_EFL] &= ~(greg_t)TRAP_FLAG;
        call.tally = NULL;
    } else {
        count_instruction(call.tally, registers);
    }
}

/* Lets a store to the adapter through; the trap that follows it protects the page again. */
static void on_fault(int signal_number, siginfo_t *info, void *context)
{
    const enum mmio_kind kind = mmio_classify((uintptr_t)info->si_addr);
    if (kind == MMIO_NONE) {
        sigaction(signal_number, &saved_fault, NULL); /* a true fault, which now repeats */
        return;
    }
    mmio_open((uintptr_t)info->si_addr);

    if (call.tally != NULL) {
        const unsigned width =
            x86_store_width(next_instruction(((ucontext_t *)context)->uc_mcontext.gregs));
        call.tally->mmio_bytes += width;
        call.tally->mmio_unknown |= width == 0;
        call.tally->doorbells += kind == MMIO_DOORBELL;
    }
}

bool stepper_start(void)
{
    const struct sigaction trap = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    const struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    return sigaction(SIGTRAP, NULL, &saved_trap) == 0 && saved_trap.sa_handler == SIG_DFL &&
           sigaction(SIGTRAP, &trap, NULL) == 0 && sigaction(SIGSEGV, &fault, &saved_fault) == 0;
}

void stepper_stop(void)
{
    sigaction(SIGTRAP, &saved_trap, NULL);
    sigaction(SIGSEGV, &saved_fault, NULL);
}

void stepper_arm(struct tally *tally, uintptr_t entry)
{
    call.tally = tally;
    call.entry = entry;
    call.entry_stack = 0;
    call.previous = NULL;
    atomic_signal_fence(memory_order_seq_cst);

    /* The push must stay clear of the 128 bytes below the stack pointer that a function owns. */
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
                     :
                     : "i"(TRAP_FLAG)
                     : "memory", "cc");
}

#else

bool stepper_start(void)
{
    return false;
}

void stepper_stop(void) {}

void stepper_arm(struct tally *tally, uintptr_t entry)
{
    (void)tally;
    (void)entry;
}

#endif
