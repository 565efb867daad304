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

namespace tracer
{
namespace
{

constexpr greg_t trap_flag = 1 << 8;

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

/* Not memcmp, since AddressSanitizer forbids reading the gaps between static variables. */
bool catch_up(Watched &watched)
{
    const void *from = watched.watch.place.start;
    uint8_t *to = watched.seen.data();
    size_t left = watched.seen.size() / 8;
    bool changed = false;

    if (left != 0)
        asm volatile("repe cmpsq" : "+S"(from), "+D"(to), "+c"(left), "=@ccne"(changed)::"memory");
    left = watched.seen.size() % 8;
    if (!changed && left != 0)
        asm volatile("repe cmpsb" : "+S"(from), "+D"(to), "+c"(left), "=@ccne"(changed)::"memory");
    if (changed) {
        from = watched.watch.place.start;
        to = watched.seen.data();
        left = watched.seen.size();
        asm volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(left)::"memory");
    }
    return changed;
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

void before_instruction(int, siginfo_t *, void *context)
{
    const uint8_t *code = next_instruction(context);

    mmio_close();
    for (Watched &watched : traced.watched) {
        const char *name = watched.watch.name;
        if (catch_up(watched) && (traced.steps.empty() || traced.steps.back().what != name))
            add_step({name});
    }
    registers_in(context)[REG_EFL] &= ~trap_flag;
    registers_in(context)[REG_EFL] |= traced.is_on ? trap_flag : 0;
    if (!contains(traced.library.code, reinterpret_cast<uintptr_t>(code)))
        return;
    if (x86_classify(code) == X86_FENCE)
        add_step({memcmp(code, "\x0f\xae\xf8", 3) == 0 ? "sfence" : "fence"});
    else if (x86_classify(code) == X86_LOCKED)
        add_step({"locked"});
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

void add_watch(const Watch &watch)
{
    catch_up(traced.watched.emplace_back(Watched{watch, std::vector<uint8_t>(watch.place.size)}));
}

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
        add_watch(watch);
    add_watch({"static", traced.library.data});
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
