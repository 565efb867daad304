/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets an idle adapter sleep until a driver next touches a UAR. */
/*
 * In a virtual machine, even one poll a millisecond costs some percent of a processor. So the
 * program's mappings are write-protected with userfaultfd, which involves no signal.
 */
#include "sim/os/tripwire.h"

#include "sim/base/newer_kernel.h"
#include "sim/base/options.h"
#include "sim/os/mappings.h"
#include "sim/uverbs/context.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_PAGES 512

static int faults = -1;
static uintptr_t pages[MAX_PAGES];
static unsigned num_pages;

static bool set_protection(uintptr_t page, uint64_t mode)
{
    return ioctl(faults, UFFDIO_WRITEPROTECT,
                 &(struct uffdio_writeprotect){{page, getpagesize()}, mode}) == 0;
}

static bool protect(uintptr_t page)
{
    struct uffdio_register request = {{page, getpagesize()}, UFFDIO_REGISTER_MODE_WP, 0};

    if (num_pages == MAX_PAGES || ioctl(faults, UFFDIO_REGISTER, &request) != 0)
        return false;
    pages[num_pages++] = page;
    return set_protection(page, UFFDIO_WRITEPROTECT_MODE_WP);
}

static bool protect_uars(const struct mapping *mapping)
{
    const struct context *context = context_find(mapping->inode);
    uint64_t page_size = getpagesize();
    uint64_t index = mapping->offset / page_size;

    for (uintptr_t page = mapping->start; context && page < mapping->end; page += page_size) {
        const struct object *uar = context_find_uar(context, index++);

        if (uar && page != (uintptr_t)uar->uar->page && !protect(page))
            return false;
    }
    return true;
}

bool tripwire_set(int *fd)
{
    struct uffdio_api api = {.api = UFFD_API, .features = UFFD_FEATURE_WP_HUGETLBFS_SHMEM};
    struct mapping mapping;
    FILE *mappings;
    bool is_set;

    /* Strict mode hears of every store already. */
    *fd = -1;
    if (sim_options.strict)
        return true;

    faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    mappings = faults >= 0 && ioctl(faults, UFFDIO_API, &api) == 0 ? mappings_open() : NULL;
    is_set = mappings != NULL;
    while (is_set && mappings_next(mappings, &mapping))
        is_set = protect_uars(&mapping);
    if (mappings)
        fclose(mappings);
    if (!is_set)
        tripwire_remove();
    *fd = faults;
    return is_set;
}

void tripwire_remove(void)
{
    /* Closing would do, were it certain that no child holds a copy of the descriptor. */
    while (num_pages)
        set_protection(pages[--num_pages], 0);
    tripwire_forget();
}

void tripwire_forget(void)
{
    if (faults >= 0)
        close(faults);
    faults = -1;
    num_pages = 0;
}
