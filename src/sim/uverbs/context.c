/* SPDX-License-Identifier: BSD-3-Clause */
/* An open device: its file, its mappings and its objects. */
#include "sim/uverbs/context.h"

#include "sim/base/options.h"
#include "sim/nic/engine.h"
#include "sim/strict/hooks.h"
#include "sim/uverbs/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_PAGES (1 << 21)

struct os_services os_services;
struct context_list contexts;
static struct context_list inherited; /* from before a fork, and not used since */

void contexts_inherit(void)
{
    while (!LIST_EMPTY(&contexts)) {
        struct context *context = LIST_FIRST(&contexts);

        LIST_REMOVE(context, next);
        LIST_INSERT_HEAD(&inherited, context, next);
    }
}

/*
 * The file is memory, so libmlx5's mappings need no help. It is sealed and positioned at its end,
 * so a write to it fails, which is how one is told from all others at no cost. In strict mode it
 * is empty, and each access to a mapping raises SIGBUS.
 */
static int create_file(unsigned device, int flags, bool is_strict)
{
    off_t size = is_strict ? 0 : (off_t)FILE_PAGES * getpagesize();
    char name[32];
    int fd;

    snprintf(name, sizeof(name), DEVICE_FILE_NAME "%u", device);
    fd = memfd_create(name, MFD_ALLOW_SEALING | (flags & O_CLOEXEC ? MFD_CLOEXEC : 0));
    if (fd >= 0 && (ftruncate(fd, size) != 0 || lseek(fd, size, SEEK_SET) < 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool read_strictness(void)
{
    bool is_strict;

    engine_lock();
    is_strict = sim_options.strict != STRICT_OFF;
    engine_unlock();
    return is_strict;
}

int context_open(unsigned device, int flags)
{
    const bool is_strict = read_strictness();
    const struct kernel_services services = {
        .deliver_events = channel_flush_all,
        .set_tripwire = os_services.set_tripwire,
        .remove_tripwire = os_services.remove_tripwire,
        .strict = is_strict ? &strict_hooks : NULL,
    };
    struct context *context = calloc(1, sizeof(*context));
    int fd = context ? create_file(device, flags, is_strict) : -1;
    int error = fd < 0 ? errno : engine_hold(&services);

    if (fd < 0 || error) {
        if (fd >= 0)
            close(fd);
        free(context);
        errno = error;
        return -1;
    }
    *context = (struct context){.fd = fd, .inode = descriptor_inode(fd), .device = device};
    engine_lock();
    LIST_INSERT_HEAD(&contexts, context, next);
    descriptor_watch(fd);
    engine_unlock();
    return fd;
}

static struct context *find_in(const struct context_list *list, ino_t inode)
{
    struct context *context;

    LIST_FOREACH(context, list, next)
        if (context->inode == inode)
            return context;
    return NULL;
}

struct context *context_find(ino_t inode)
{
    return find_in(&contexts, inode);
}

/* Puts a context of the child's own, with no objects, behind a descriptor that it inherited. */
static struct context *adopt(int fd, const struct context *parents)
{
    int fresh = context_open(parents->device, O_CLOEXEC);
    struct context *context;

    engine_lock();
    if (fresh < 0)
        return NULL;
    context = context_find(descriptor_inode(fresh));
    context->is_allocated = parents->is_allocated;
    context->has_devx = parents->has_devx;
    context->num_static_registers = parents->num_static_registers;
    context->fd = dup3(fresh, fd, O_CLOEXEC);
    descriptor_watch(fd);
    descriptor_unwatch(fresh);
    close(fresh);
    return context;
}

struct context *context_lock(int fd)
{
    ino_t inode = descriptor_inode(fd);
    struct context *parents;

    engine_lock();
    parents = find_in(&inherited, inode);
    if (!parents)
        return context_find(inode);
    LIST_REMOVE(parents, next);
    engine_unlock();
    return adopt(fd, parents);
}

int context_device_of(int fd)
{
    const struct context *context;
    int device;

    engine_lock();
    context = context_find(descriptor_inode(fd));
    device = context ? context->device : -1;
    engine_unlock();
    return device;
}

static void destroy(struct context *context)
{
    engine_catch_up(NULL);
    while (!LIST_EMPTY(&context->objects)) {
        struct object *next;

        for (struct object *object = LIST_FIRST(&context->objects); object; object = next) {
            next = LIST_NEXT(object, in_context);
            object_destroy(object, NULL);
        }
    }
    if (context->device_memory)
        munmap(context->device_memory, MAX_DM_SIZE);
    subscriptions_free(&context->subscriptions);
    channel_put(context->async);
    LIST_REMOVE(context, next);
    os_services.refresh_traps();
    free(context);
}

void context_closing(int fd)
{
    struct channel *channel;
    struct context *context;

    engine_lock();
    channel = channel_find(fd);
    context = channel ? NULL : context_find(descriptor_inode(fd));
    if (channel)
        channel_disconnect(channel);
    if (context)
        destroy(context);
    engine_unlock();
    if (context)
        engine_release();
}

uint8_t *context_map(const struct context *context, uint64_t page, size_t length)
{
    void *view = sim_options.strict ? mmap(NULL, length, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                    : mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED,
                                           context->fd, (off_t)page * getpagesize());

    return view == MAP_FAILED ? NULL : view;
}

struct object *context_find_uar(const struct context *context, uint64_t page)
{
    struct object *object;

    LIST_FOREACH(object, &context->uars, in_kind)
        if (object->page == page)
            return object;
    return NULL;
}
