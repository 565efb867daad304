/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds stores to memory by comparing it after each step, and those to the adapter by faults. */
#include "uct/trace/tracer.h"

#include "common/profile.h"
#include "common/wait.h"

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

extern "C" {
#include "tools/rcx/bench/mmio.h"
#include "tools/rcx/bench/x86.h"
}

#include <csignal>
#include <cstring>
#include <link.h>
#include <ucontext.h>
#include <utility>

namespace tracer
{
namespace
{

constexpr greg_t trap_flag = 1 << 8;
constexpr size_t cache_line = 64;

struct Step {
    const char *what;
    uintptr_t address = 0; /* these three for the adapter */
    unsigned width = 0, stores = 1;
};

struct Watched {
    Watch watch;
    std::vector<uint8_t> seen;
};

struct Library {
    uintptr_t inside;
    place_t code, data;
};

/* The signal handlers allocate nothing. */
struct {
    Library library;
    std::vector<Watched> watched;
    std::vector<Step> steps;
    std::vector<uint8_t> flags; /* the first byte of each cache line of the library's data */
    bool after_locked;
    const volatile uint8_t *lock; /* that is held */
    volatile bool is_on;
} traced;

bool contains(place_t place, uintptr_t address)
{
    return address - reinterpret_cast<uintptr_t>(place.start) < place.size;
}

int find_library(dl_phdr_info *info, size_t, void *wanted)
{
    auto &library = *static_cast<Library *>(wanted);
    for (const auto *part = info->dlpi_phdr; part != info->dlpi_phdr + info->dlpi_phnum; part++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const place_t place = {reinterpret_cast<void *>(info->dlpi_addr + part->p_vaddr),
                               part->p_memsz};
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_X | PF_W)) != 0)
            ((part->p_flags & PF_X) != 0 ? library.code : library.data) = place;
    }
    return contains(library.code, library.inside);
}

bool catch_up(Watched &watched)
{
    const place_t place = watched.watch.place;
    const bool changed = memcmp(watched.seen.data(), place.start, place.size) != 0;

    if (changed)
        memcpy(watched.seen.data(), place.start, place.size);
    return changed;
}

/* Returns a flag that has been set since the last call. It reads between the variables too. */
__attribute__((no_sanitize("address"))) const volatile uint8_t *find_new_flag()
{
    const auto *data = static_cast<const volatile uint8_t *>(traced.library.data.start);
    const volatile uint8_t *found = nullptr;

    data += -reinterpret_cast<uintptr_t>(data) % cache_line;
    for (uint8_t &seen : traced.flags) {
        if (seen == 0 && *data == 1)
            found = data;
        seen = *data;
        data += cache_line;
    }
    return found;
}

void add_step(const Step &step)
{
    if (traced.steps.size() != traced.steps.capacity())
        traced.steps.push_back(step);
}

greg_t *registers_in(void *context)
{
    return static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
}

const uint8_t *next_instruction(void *context)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return reinterpret_cast<const uint8_t *>(registers_in(context)[REG_RIP]);
}

/* Other threads write to the library's data too, so only a flag that a locked step set counts. */
void follow_lock()
{
    if (std::exchange(traced.after_locked, false)) {
        traced.lock = find_new_flag();
    } else if (traced.lock != nullptr && *traced.lock == 0) {
        traced.lock = nullptr;
        add_step({"unlock"});
    }
}

void before_instruction(int, siginfo_t *, void *context)
{
    const uint8_t *code = next_instruction(context);

    mmio_close();
    follow_lock();
    for (Watched &watched : traced.watched) {
        const char *name = watched.watch.name;
        if (catch_up(watched) && (traced.steps.empty() || traced.steps.back().what != name))
            add_step({name});
    }
    registers_in(context)[REG_EFL] &= ~trap_flag;
    registers_in(context)[REG_EFL] |= traced.is_on ? trap_flag : 0;
    if (!contains(traced.library.code, reinterpret_cast<uintptr_t>(code)))
        return;
    if (x86_classify(code) == X86_FENCE) {
        add_step({memcmp(code, "\x0f\xae\xf8", 3) == 0 ? "sfence" : "fence"});
    } else if (x86_classify(code) == X86_LOCKED) {
        add_step({"locked"});
        find_new_flag();
        traced.after_locked = true;
    }
}

void on_store_to_adapter(int number, siginfo_t *info, void *context)
{
    const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    const mmio_kind kind = mmio_classify(address);
    if (kind == MMIO_NONE) {
        signal(number, SIG_DFL); /* a true fault, which now repeats */
        return;
    }
    mmio_open(address);

    const unsigned width = x86_store_width(next_instruction(context));
    Step *last = traced.steps.empty() ? nullptr : &traced.steps.back();
    if (last != nullptr && last->width == width &&
        last->address + size_t{last->stores} * width == address)
        last->stores++;
    else
        add_step({kind == MMIO_DOORBELL ? "doorbell" : "mmio", address, width});
}

class Handler
{
public:
    Handler(int number, void (*handler)(int, siginfo_t *, void *)) : number_(number)
    {
        struct sigaction action = {};
        action.sa_sigaction = handler;
        action.sa_flags = SA_SIGINFO;
        sigaction(number, &action, &before_);
    }
    Handler(const Handler &) = delete;
    ~Handler() { sigaction(number_, &before_, nullptr); }

private:
    int number_;
    struct sigaction before_ = {};
};

/* While it lives, this thread is stepped. */
class Stepping
{
public:
    Stepping()
    {
        mmio_watch();
        traced.is_on = true;
        asm volatile("int3" ::: "memory");
    }
    Stepping(const Stepping &) = delete;
    ~Stepping()
    {
        traced.is_on = false;
        mmio_unwatch();
    }

private:
    Handler trap_{SIGTRAP, before_instruction}, fault_{SIGSEGV, on_store_to_adapter};
};

} // namespace

bool is_possible()
{
    struct sigaction action = {};
    profile(); /* strict mode starts when a device is opened */
    return sigaction(SIGTRAP, nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

std::string trace(uct_iface_h iface, const std::vector<Watch> &watches,
                  const std::function<void()> &call)
{
    constexpr size_t most_steps = 256;

    traced.library = {reinterpret_cast<uintptr_t>(iface->ops.ep_am_short), {}, {}};
    if (dl_iterate_phdr(find_library, &traced.library) == 0 || !mmio_find())
        give_up("the transport's library or the adapter's pages are not mapped");
    traced.steps.clear();
    traced.steps.reserve(most_steps);
    traced.watched.clear();
    for (const Watch &watch : watches)
        catch_up(
            traced.watched.emplace_back(Watched{watch, std::vector<uint8_t>(watch.place.size)}));
    traced.flags.resize(traced.library.data.size / cache_line);
    traced.lock = nullptr;
    {
        const Stepping stepping;
        call();
    }

    std::string text;
    for (const Step &step : traced.steps) {
        text += (text.empty() ? "" : " ") + std::string(step.what);
        if (step.address != 0)
            text += ":" + std::to_string(step.stores) + "x" + std::to_string(step.width);
    }
    return text;
}

} // namespace tracer

#else

bool tracer::is_possible()
{
    return false;
}

std::string tracer::trace(uct_iface_h, const std::vector<Watch> &, const std::function<void()> &)
{
    give_up("this build cannot single-step");
}

#endif
