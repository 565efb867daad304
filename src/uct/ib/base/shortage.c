/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ENOMEM stands for half a dozen limits. Those of the process can be measured; the adapter's are
 * shared with other processes, so they are blamed only when the others are ruled out.
 */
#include "uct/ib/base/shortage.h"

#include "uct/ib/base/text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define ADD(...) rcx_append(text, size, __VA_ARGS__)

typedef struct {
    uint64_t used, limit; /* `used` is 0 if the kernel does not tell */
} usage_t;

static const struct {
    const char *unit, *remedy;
} supplies[RCX_SUPPLIES] = {
    [RCX_SUPPLY_QPS] = {"QPs", "Use fewer ranks on a host, or UCX_TLS=dc"},
    [RCX_SUPPLY_CQS] = {"CQs", "Use fewer workers on a host"},
    [RCX_SUPPLY_SRQS] = {"shared receive queues", "Use fewer workers on a host"},
    [RCX_SUPPLY_KEYS] = {"memory keys",
                         "Register fewer regions (RCACHE_MAX_REGIONS), and see the kernel log"},
    [RCX_SUPPLY_UAR_PAGES] = {"UAR pages", "Use fewer workers on a host, or raise the firmware "
                                           "setting PF_LOG_BAR_SIZE (mlxconfig)"},
    [RCX_SUPPLY_DEVICE_MEMORY] = {"bytes of device memory", "Lower DM_SIZE or DM_COUNT"},
};

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;

    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* The number after `label` on the first line that starts with it, or 0. */
static uint64_t read_labelled(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    uint64_t value = 0;
    char line[256];

    if (file == NULL)
        return 0;
    while (value == 0 && fgets(line, sizeof(line), file) != NULL) {
        if (strncmp(line, label, strlen(label)) == 0)
            value = strtoull(line + strlen(label), NULL, 10);
    }
    fclose(file);
    return value;
}

static usage_t memory_usage(const char *label, int resource)
{
    return (usage_t){1024 * read_labelled("/proc/self/status", label), soft_limit(resource)};
}

static usage_t mapping_usage(void)
{
    usage_t mappings = {0, read_labelled("/proc/sys/vm/max_map_count", "")};
    FILE *file = fopen("/proc/self/maps", "re");

    if (file == NULL)
        return mappings;
    for (int character; (character = getc_unlocked(file)) != EOF;)
        mappings.used += character == '\n';
    fclose(file);
    return mappings;
}

/* These three say nothing, and return false, unless their limit explains the failure. */
static bool blame_mappings(char *text, size_t size)
{
    /* The call that failed has given back the few that it got. */
    const unsigned slack = 8;
    usage_t mappings = mapping_usage();

    if (mappings.limit == 0 || mappings.used + slack < mappings.limit)
        return false;
    ADD(". Observed: the process has %" PRIu64 " mappings, and vm.max_map_count is %" PRIu64
        ". Likely cause: that limit. Raise it with sysctl",
        mappings.used, mappings.limit);
    return true;
}

static bool blame_address_space(char *text, size_t size, size_t wanted)
{
    /* malloc and libucs round a request up, to a huge page at most. */
    const size_t slack = 2 << 20;
    usage_t space = memory_usage("VmSize:", RLIMIT_AS);

    if (space.used + wanted + slack <= space.limit)
        return false;
    ADD(". Observed: the process has mapped %" PRIu64 " bytes, and its address space is limited to "
        "%" PRIu64 ". Likely cause: that limit. Raise it (ulimit -v)",
        space.used, space.limit);
    return true;
}

static void observe_locked_memory(char *text, size_t size, usage_t locked, size_t wanted)
{
    ADD("up to %zu bytes were to be pinned beside %" PRIu64 " that are", wanted, locked.used);
    if (locked.limit == RLIM_INFINITY)
        ADD(", and locked memory is not limited");
    else
        ADD(", and locked memory is limited to %" PRIu64 " bytes", locked.limit);
}

static bool blame_locked_memory(char *text, size_t size, usage_t locked, size_t wanted)
{
    /* A process that is already beyond the limit is privileged, and exempt. */
    if (wanted == 0 || locked.used > locked.limit || locked.used + wanted <= locked.limit)
        return false;
    ADD(". Observed: ");
    observe_locked_memory(text, size, locked, wanted);
    ADD(". Likely cause: that limit. Raise it (ulimit -l unlimited)");
    return true;
}

static void observe_supply(char *text, size_t size, rcx_demand_t demand)
{
    const char *unit = supplies[demand.supply].unit;

    if (demand.held != 0)
        ADD("this interface holds %u %s, and ", demand.held, unit);
    if (demand.supply_size != 0)
        ADD("the adapter has at most %" PRIu64 " %s for all processes", demand.supply_size, unit);
    else
        ADD("the adapter does not tell how many %s it has", unit);
}

/* Only trying tells. Memory that is only read is all one page, so this takes none. */
bool rcx_may_pin(struct ibv_pd *pd, size_t bytes)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur >= bytes)
        return true;

    size_t length = limit.rlim_cur + 1;
    void *zeros = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED)
        return false;

    struct ibv_mr *region = ibv_reg_mr(pd, zeros, length, 0);
    if (region != NULL)
        ibv_dereg_mr(region);
    munmap(zeros, length);
    return region != NULL;
}

void rcx_explain_shortage(char *text, size_t size, rcx_demand_t demand)
{
    usage_t locked = memory_usage("VmPin:", RLIMIT_MEMLOCK);
    bool pins = demand.pinned_bytes != 0;

    if (blame_mappings(text, size) ||
        blame_address_space(text, size, demand.bytes + demand.pinned_bytes) ||
        blame_locked_memory(text, size, locked, demand.pinned_bytes))
        return;

    ADD(". Observed: the process has mappings and address space to spare%s", pins ? "; " : "");
    if (pins)
        observe_locked_memory(text, size, locked, demand.pinned_bytes);
    if (demand.supply == RCX_SUPPLY_NONE) {
        ADD(". Likely cause: the host or its cgroup is out of memory. See the kernel log");
        return;
    }
    ADD("; ");
    observe_supply(text, size, demand);
    ADD(". Likely cause: its %s are used up. %s", supplies[demand.supply].unit,
        supplies[demand.supply].remedy);
}

void rcx_explain_descriptor_shortage(char *text, size_t size)
{
    ADD(". Observed: open files are limited to %" PRIu64 ". Raise that (ulimit -n)",
        soft_limit(RLIMIT_NOFILE));
}
