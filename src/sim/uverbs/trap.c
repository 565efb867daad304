/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets strict mode see each of a driver's stores to a UAR or to device memory. */
/*
 * The mappings have no pages behind them, so each access raises SIGBUS. The handler points the
 * instruction's base register at a scratch buffer and single-steps it. That is done twice, over
 * opposite contents, so that exactly the bytes stored are known, whatever the instruction. Nothing
 * is ever unprotected, so no store of another thread's slips by.
 */
#include "sim/uverbs/trap.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/engine.h"
#include "sim/nic/strict.h"
#include "sim/uverbs/context.h"
#include "sim/uverbs/mappings.h"
#include "sim/uverbs/x86.h"

#ifdef __x86_64__

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define TRAP_FLAG    0x100
#define LINE         64
#define WINDOW       (2 * LINE) /* the widest access, from anywhere in a line */
#define MAX_MAPPINGS 64

/* An access that this thread is in the middle of. */
struct step {
    unsigned pass; /* 0 if there is none */
    ino_t inode;
    uint64_t offset; /* in the file, of the window */
    int base;
    greg_t shift;
    gregset_t registers;
    sigset_t mask;
    uint8_t original[WINDOW];
    uint8_t first_result[WINDOW];
    _Alignas(LINE) uint8_t scratch[WINDOW];
};

static __thread __attribute__((tls_model("initial-exec"))) struct step step;
static struct mapping mappings[MAX_MAPPINGS];
static unsigned num_mappings;
static struct sigaction earlier_bus;
static struct sigaction earlier_trap;

/* The interrupted thread was at an MMIO access, so it holds no lock of stdio's or malloc's. */
static bool read_mapping(uintptr_t address, struct mapping *mapping)
{
    FILE *all = mappings_open();
    bool found = false;

    while (all && !found && mappings_next(all, mapping))
        found = address >= mapping->start && address < mapping->end;
    if (all)
        fclose(all);
    return found;
}

static bool find_mapping(uintptr_t address, struct mapping *mapping)
{
    for (unsigned i = 0; i < MIN(num_mappings, MAX_MAPPINGS); i++) {
        *mapping = mappings[i];
        if (address >= mapping->start && address < mapping->end)
            return true;
    }
    if (!read_mapping(address, mapping))
        return false;
    mappings[num_mappings++ % MAX_MAPPINGS] = *mapping;
    return true;
}

/* The window's place in device memory, or NULL if it lies elsewhere. */
static uint8_t *device_memory_at(const struct context *context, size_t *size)
{
    uint64_t offset = step.offset - mmap_page(MLX5_IB_MMAP_DEVICE_MEM, 0) * getpagesize();

    if (!context || !context->device_memory || offset >= MAX_DM_SIZE)
        return NULL;
    *size = MIN(WINDOW, MAX_DM_SIZE - offset);
    return context->device_memory + offset;
}

static void pass_on(const struct sigaction *earlier, int number, siginfo_t *info, void *frame)
{
    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, info, frame);
    } else {
        earlier->sa_handler(number);
    }
}

static bool begin_step(uintptr_t address)
{
    uintptr_t window = address & -(uintptr_t)LINE;
    struct mapping mapping;
    const uint8_t *memory;
    size_t size;

    if (!find_mapping(address, &mapping))
        return false;
    step.inode = mapping.inode;
    step.offset = mapping.offset + (window - mapping.start);
    step.shift = (greg_t)((uintptr_t)step.scratch - window);
    memset(step.original, 0, sizeof(step.original));
    memory = device_memory_at(context_find(step.inode), &size);
    if (memory)
        memcpy(step.original, memory, size);
    return true;
}

/* Hands the adapter bytes that were stored at a place in the window. */
static void deliver(unsigned at, const uint8_t *bytes, unsigned length)
{
    const struct context *context = context_find(step.inode);
    uint64_t page_size = getpagesize();
    const struct mmio_store store = {bytes, step.offset % page_size + at, length, gettid()};
    const struct object *uar = context ? context_find_uar(context, step.offset / page_size) : NULL;
    size_t size = 0;
    uint8_t *memory = device_memory_at(context, &size);

    if (memory && at + length <= size) {
        memcpy(memory + at, bytes, length);
        strict_device_memory_store(&store);
    } else if (uar) {
        strict_uar_store(uar->uar, &store);
    }
}

/* A `rep movs` is done here, a line at a time, since the processor combines its stores. */
static void copy_line(greg_t *registers, struct x86_access access)
{
    unsigned at = (uint64_t)registers[REG_RDI] % LINE;
    greg_t units = MIN(registers[REG_RCX], howmany(LINE - at, access.copy_unit));

    deliver(at, to_pointer(registers[REG_RSI]), units * access.copy_unit);
    registers[REG_RDI] += units * access.copy_unit;
    registers[REG_RSI] += units * access.copy_unit;
    registers[REG_RCX] -= units;
    if (!registers[REG_RCX])
        registers[REG_RIP] += access.length;
}

static void start_stepping(ucontext_t *thread)
{
    greg_t *registers = thread->uc_mcontext.gregs;

    for (unsigned i = 0; i < WINDOW; i++)
        step.scratch[i] = ~step.original[i];
    registers[step.base] += step.shift;
    registers[REG_EFL] |= TRAP_FLAG;
    memcpy(step.registers, registers, sizeof(step.registers));
    step.pass = 1;

    /* No other handler may run, and store, between the steps. The kernel's mask is one word. */
    memcpy(&step.mask, &thread->uc_sigmask, sizeof(uint64_t));
    memset(&thread->uc_sigmask, 0xff, sizeof(uint64_t));
    sigdelset(&thread->uc_sigmask, SIGTRAP);
    sigdelset(&thread->uc_sigmask, SIGBUS);
    sigdelset(&thread->uc_sigmask, SIGSEGV);
}

static void on_bus_error(int number, siginfo_t *info, void *frame)
{
    greg_t *registers = ((ucontext_t *)frame)->uc_mcontext.gregs;
    struct x86_access access;
    int saved_errno = errno;
    bool is_ours;

    if (info->si_code != BUS_ADRERR || step.pass) {
        pass_on(&earlier_bus, number, info, frame);
        return;
    }
    access = x86_decode(to_pointer(registers[REG_RIP]));
    step.base =
        access.is_string && info->si_addr != to_pointer(registers[REG_RDI]) ? REG_RSI : access.base;
    engine_lock();
    is_ours = step.base != X86_NO_REGISTER && begin_step((uintptr_t)info->si_addr);
    if (is_ours && access.copy_unit && step.base == REG_RDI)
        copy_line(registers, access);
    else if (is_ours)
        start_stepping(frame);
    engine_unlock();
    errno = saved_errno;
    if (!is_ours)
        pass_on(&earlier_bus, number, info, frame);
}

/* The bytes that both passes left equal are those that the instruction stored. */
static void deliver_stepped(void)
{
    unsigned first = WINDOW;
    unsigned end = 0;

    for (unsigned i = 0; i < WINDOW; i++) {
        if (step.first_result[i] == step.scratch[i]) {
            first = MIN(first, i);
            end = i + 1;
        }
    }
    if (end)
        deliver(first, step.scratch + first, end - first);
}

static void on_step(int number, siginfo_t *info, void *frame)
{
    ucontext_t *thread = frame;
    greg_t *registers = thread->uc_mcontext.gregs;
    int saved_errno = errno;

    if (!step.pass) {
        pass_on(&earlier_trap, number, info, frame);
        return;
    }
    if (step.pass++ == 1) {
        /* The second pass has the true contents, in case the instruction is a load. */
        memcpy(step.first_result, step.scratch, WINDOW);
        memcpy(step.scratch, step.original, WINDOW);
        memcpy(registers, step.registers, sizeof(step.registers));
        return;
    }

    /* A load may have replaced its own base, and a string instruction has advanced it. */
    if ((uint64_t)(registers[step.base] - step.registers[step.base]) <= sizeof(uint64_t))
        registers[step.base] -= step.shift;
    registers[REG_EFL] &= ~TRAP_FLAG;
    memcpy(&thread->uc_sigmask, &step.mask, sizeof(uint64_t));
    step.pass = 0;
    engine_lock();
    deliver_stepped();
    engine_unlock();
    errno = saved_errno;
}

/* Goes in front of any handler that the program has installed since. */
static void install(int number, void (*handler)(int, siginfo_t *, void *),
                    struct sigaction *earlier)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    struct sigaction replaced;

    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGABRT);
    if (sigaction(number, &action, &replaced) == 0 && replaced.sa_sigaction != handler)
        *earlier = replaced;
}

void trap_refresh(void)
{
    if (sim_options.strict == STRICT_OFF)
        return;
    num_mappings = 0;
    install(SIGBUS, on_bus_error, &earlier_bus);
    install(SIGTRAP, on_step, &earlier_trap);
}

#else

/* The options refuse strict mode where no instruction can be single-stepped. */
void trap_refresh(void) {}

#endif
