/* SPDX-License-Identifier: BSD-3-Clause */
/* Write-protects the adapter's pages in this process, so that each store to them faults. */
#include "tools/rcx/bench/mmio.h"

#include <rdma/mlx5-abi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_MAPPINGS = 4096,
    UAR_SIZE = 4096,
    FIRST_SEND_REGISTER = 0x800,
    SEND_REGISTER_SIZE = 256,
    MMAP_COMMAND_SHIFT = 8, /* the kind of a mapping is in these bits of its page offset */
};

struct mapping {
    uintptr_t start;
    size_t size;
    bool is_device_memory;
    atomic_bool is_open;
};

static struct mapping mappings[MAX_MAPPINGS];
static size_t mapping_count;
static atomic_bool any_open;

/* A line reads "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void consider_mapping(const char *line)
{
    char *rest;
    const uintptr_t start = strtoul(line, &rest, 16);
    const uintptr_t end = strtoul(rest + 1, &rest, 16);
    if (rest[2] != 'w' || rest[4] != 's' || strstr(rest, "uverbs") == NULL) {
        return;
    }
    const unsigned long page = strtoul(rest + 5, NULL, 16) / (unsigned long)getpagesize();
    mappings[mapping_count++] = (struct mapping){
        .start = start,
        .size = end - start,
        .is_device_memory = (page >> MMAP_COMMAND_SHIFT & 0xff) == MLX5_IB_MMAP_DEVICE_MEM,
    };
}

bool mmio_find(void)
{
    mapping_count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL) {
        return false;
    }
    char *line = NULL;
    size_t capacity = 0;
    while (mapping_count < MAX_MAPPINGS && getline(&line, &capacity, maps) > 0) {
        consider_mapping(line);
    }
    free(line);
    fclose(maps);
    return mapping_count > 0;
}

static void set_open(struct mapping *mapping, bool is_open)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    mprotect((void *)mapping->start, mapping->size, is_open ? PROT_READ | PROT_WRITE : PROT_READ);
    mapping->is_open = is_open;
}

void mmio_watch(void)
{
    for (size_t i = 0; i < mapping_count; i++) {
        set_open(&mappings[i], false);
    }
}

void mmio_unwatch(void)
{
    any_open = false;
    for (size_t i = 0; i < mapping_count; i++) {
        set_open(&mappings[i], true);
    }
}

static struct mapping *find_mapping(uintptr_t address)
{
    for (size_t i = 0; i < mapping_count; i++) {
        if (address - mappings[i].start < mappings[i].size) {
            return &mappings[i];
        }
    }
    return NULL;
}

enum mmio_kind mmio_classify(uintptr_t address)
{
    const struct mapping *mapping = find_mapping(address);
    if (mapping == NULL) {
        return MMIO_NONE;
    }
    const bool rings = !mapping->is_device_memory && address % UAR_SIZE >= FIRST_SEND_REGISTER &&
                       address % SEND_REGISTER_SIZE == 0;
    return rings ? MMIO_DOORBELL : MMIO_OTHER;
}

void mmio_open(uintptr_t address)
{
    set_open(find_mapping(address), true);
    any_open = true;
}

void mmio_close(void)
{
    if (!atomic_exchange(&any_open, false)) {
        return;
    }
    for (size_t i = 0; i < mapping_count; i++) {
        if (mappings[i].is_open) {
            set_open(&mappings[i], false);
        }
    }
}
