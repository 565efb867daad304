/* SPDX-License-Identifier: BSD-3-Clause */
/* The signals by which strict mode sees a driver's stores to the adapter and its reading of CQEs.
 */
#include "sim/os/trap.h"

#ifdef __x86_64__

#include "sim/base/options.h"
#include "sim/nic/engine.h"
#include "sim/os/trap_mmio.h"
#include "sim/strict/withhold.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define TRAP_FLAG 0x100

enum stepping {
    STEPPING_NOTHING,
    STEPPING_MMIO,
    STEPPING_CQ,
};

static __thread __attribute__((tls_model("initial-exec"))) struct {
    enum stepping over;
    uint64_t mask; /* the thread's own; the kernel's is one word */
} step;

static struct sigaction earlier[NSIG];

/* No other handler may run, and touch the adapter, between the steps. */
static void start_stepping(ucontext_t *thread, enum stepping over)
{
    if (step.over == STEPPING_NOTHING)
        memcpy(&step.mask, &thread->uc_sigmask, sizeof(step.mask));
    step.over = over;
    memset(&thread->uc_sigmask, 0xff, sizeof(step.mask));
    sigdelset(&thread->uc_sigmask, SIGTRAP);
    sigdelset(&thread->uc_sigmask, SIGBUS);
    sigdelset(&thread->uc_sigmask, SIGSEGV);
    thread->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

static void stop_stepping(ucontext_t *thread)
{
    thread->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    memcpy(&thread->uc_sigmask, &step.mask, sizeof(step.mask));
    step.over = STEPPING_NOTHING;
}

static bool take_bus_error(const siginfo_t *info, ucontext_t *thread)
{
    enum mmio_outcome outcome;

    if (info->si_code != BUS_ADRERR || step.over != STEPPING_NOTHING)
        return false;
    outcome = mmio_take_fault(info->si_addr, thread);
    if (outcome == MMIO_NEEDS_STEP)
        start_stepping(thread, STEPPING_MMIO);
    return outcome != MMIO_NOT_OURS;
}

static bool take_protection_fault(const siginfo_t *info, ucontext_t *thread)
{
    enum withhold_fault fault;

    if (info->si_code != SEGV_ACCERR || step.over == STEPPING_MMIO)
        return false;
    engine_lock();
    fault = withhold_take_fault((uintptr_t)info->si_addr);
    engine_unlock();
    if (fault == FAULT_NEEDS_COVER)
        start_stepping(thread, STEPPING_CQ);
    return fault != FAULT_ELSEWHERE;
}

static bool take_step(ucontext_t *thread)
{
    if (step.over == STEPPING_NOTHING)
        return false;
    if (step.over == STEPPING_CQ) {
        engine_lock();
        withhold_cover_all();
        engine_unlock();
    } else if (mmio_take_step(thread) == MMIO_NEEDS_STEP) {
        thread->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
        return true;
    }
    stop_stepping(thread);
    return true;
}

static void pass_on(int number, siginfo_t *info, void *thread)
{
    const struct sigaction *action = &earlier[number];

    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(number, info, thread);
    } else {
        action->sa_handler(number);
    }
}

static void on_signal(int number, siginfo_t *info, void *thread)
{
    int saved_errno = errno;
    bool is_ours = number == SIGBUS    ? take_bus_error(info, thread)
                   : number == SIGSEGV ? take_protection_fault(info, thread)
                                       : take_step(thread);

    errno = saved_errno;
    if (!is_ours)
        pass_on(number, info, thread);
}

/* Goes in front of any handler that the program has installed since. */
static void install(int number)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    struct sigaction replaced;

    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGABRT);
    if (sigaction(number, &action, &replaced) == 0 && replaced.sa_sigaction != on_signal)
        earlier[number] = replaced;
}

void trap_refresh(void)
{
    if (sim_options.strict == STRICT_OFF)
        return;
    mmio_forget_mappings();
    install(SIGBUS);
    install(SIGSEGV);
    install(SIGTRAP);
}

#else

/* The options refuse strict mode where no instruction can be single-stepped. */
void trap_refresh(void) {}

#endif
