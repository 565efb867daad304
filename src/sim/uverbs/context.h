/* SPDX-License-Identifier: BSD-3-Clause */
/* An open device: its file, its mappings and its objects. */
#ifndef SIM_UVERBS_CONTEXT_H
#define SIM_UVERBS_CONTEXT_H

#include "sim/uverbs/object.h"

#include <rdma/mlx5-abi.h>

/* A mapping command that libmlx5 does not know: the pages of UAR objects lie under it. */
#define MMAP_UAR_OBJECT 9

#define DEVICE_FILE_NAME "mlx5sim-uverbs"

struct context {
    int fd;
    ino_t inode;
    uint8_t device;
    bool is_allocated;
    bool has_devx;
    uint32_t num_static_registers; /* non-zero for a library that predates UAR objects */
    uint32_t next_static_register;
    uint32_t next_uar_index;
    uint8_t *device_memory;
    struct channel *async;
    struct object *newborn; /* made by the command that is running */
    struct subscription_list subscriptions;
    struct dbrec_pages dbrec_pages;
    LIST_HEAD(, object) objects;
    LIST_HEAD(, object) uars;
    LIST_HEAD(, object) device_allocations;
    LIST_ENTRY(context) next;
};

LIST_HEAD(context_list, context);
extern struct context_list contexts;

/* What only the layer that stands in for the operating system can do. Called under the lock. */
struct os_services {
    /* The device's mappings, or the program's signal handlers, may have changed. */
    void (*refresh_traps)(void);
    bool (*set_tripwire)(int *fd);
    void (*remove_tripwire)(void);
};

/* Set once, before the first context opens. */
extern struct os_services os_services;

/* In the child of a fork: each context starts afresh if it is used again. */
void contexts_inherit(void);

/* These three take the lock themselves. The first returns a descriptor, or -1 and errno. */
int context_open(unsigned device, int flags);
void context_closing(int fd);
/* The device that a descriptor stands for, or -1. */
int context_device_of(int fd);

/* Takes the lock, and returns the context behind a descriptor or NULL. */
struct context *context_lock(int fd);

struct context *context_find(ino_t inode);
struct object *context_find_uar(const struct context *context, uint64_t page);

/* The page of the file that libmlx5 maps for a command and an index. */
static inline uint64_t mmap_page(unsigned command, uint32_t index)
{
    return (index >> 8) << 16 | command << 8 | (index & 0xff);
}

/* The adapter's own view of some pages of the file; NULL on failure. */
uint8_t *context_map(const struct context *context, uint64_t page, size_t length);

#endif
