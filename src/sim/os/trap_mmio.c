/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets strict mode see each of a driver's stores to a UAR or to device memory. */
/*
 * The mappings have no pages behind them, so each access raises SIGBUS. The handler points the
 * instruction's base register at a scratch buffer and single-steps it. That is done twice, over
 * opposite contents, so that exactly the bytes stored are known, whatever the instruction. Nothing
 * is ever unprotected, so no store of another thread's slips by.
 */
#include "sim/os/trap_mmio.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/engine.h"
#include "sim/os/mappings.h"
#include "sim/os/x86.h"
#include "sim/strict/mmio.h"
#include "sim/uverbs/context.h"

#ifdef __x86_64__

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINE         64
#define WINDOW       (2 * LINE) /* the widest access, from anywhere in a line */
#define MAX_MAPPINGS 64

/* An access that this thread is in the middle of. */
struct step {
    bool is_first_pass;
    ino_t inode;
    uint64_t offset; /* in the file, of the window */
    int base;
    greg_t shift;
    gregset_t registers;
    uint8_t original[WINDOW];
    uint8_t first_result[WINDOW];
    _Alignas(LINE) uint8_t scratch[WINDOW];
};

static __thread __attribute__((tls_model("initial-exec"))) struct step step;
static struct mapping mappings[MAX_MAPPINGS];
static unsigned num_mappings;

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
    const struct mmio_store store = {bytes, step.offset % page_size + at, length,
                                     (pid_t)syscall(SYS_gettid)};
    const struct object *uar = context ? context_find_uar(context, step.offset / page_size) : NULL;
    size_t size = 0;
    uint8_t *memory = device_memory_at(context, &size);

    if (memory && at + length <= size) {
        memcpy(memory + at, bytes, length);
        mmio_store_to_device_memory(&store);
    } else if (uar) {
        mmio_store_to_uar(uar->uar, &store);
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

static void redirect(greg_t *registers)
{
    for (unsigned i = 0; i < WINDOW; i++)
        step.scratch[i] = ~step.original[i];
    registers[step.base] += step.shift;
    memcpy(step.registers, registers, sizeof(step.registers));
    step.is_first_pass = true;
}

enum mmio_outcome mmio_take_fault(void *address, ucontext_t *thread)
{
    greg_t *registers = thread->uc_mcontext.gregs;
    const struct x86_access access = x86_decode(to_pointer(registers[REG_RIP]));
    enum mmio_outcome outcome = MMIO_NEEDS_STEP;

    step.base =
        access.is_string && address != to_pointer(registers[REG_RDI]) ? REG_RSI : access.base;
    engine_lock();
    if (step.base == X86_NO_REGISTER || !begin_step((uintptr_t)address)) {
        outcome = MMIO_NOT_OURS;
    } else if (access.copy_unit && step.base == REG_RDI) {
        copy_line(registers, access);
        outcome = MMIO_DONE;
    } else {
        redirect(registers);
    }
    engine_unlock();
    return outcome;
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

enum mmio_outcome mmio_take_step(ucontext_t *thread)
{
    greg_t *registers = thread->uc_mcontext.gregs;

    if (step.is_first_pass) {
        /* The second pass has the true contents, in case the instruction is a load. */
        memcpy(step.first_result, step.scratch, WINDOW);
        memcpy(step.scratch, step.original, WINDOW);
        memcpy(registers, step.registers, sizeof(step.registers));
        step.is_first_pass = false;
        return MMIO_NEEDS_STEP;
    }

    /* A load may have replaced its own base, and a string instruction has advanced it. */
    if ((uint64_t)(registers[step.base] - step.registers[step.base]) <= sizeof(uint64_t))
        registers[step.base] -= step.shift;
    engine_lock();
    deliver_stepped();
    engine_unlock();
    return MMIO_DONE;
}

void mmio_forget_mappings(void)
{
    num_mappings = 0;
}

#endif
