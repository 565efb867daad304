/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions over a dma-buf. */
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's numbers, which its older headers lack. */
enum {
    METHOD_REGISTER = 4
};
enum {
    DMA_BUF_HANDLE,
    DMA_BUF_PD_HANDLE,
    DMA_BUF_OFFSET,
    DMA_BUF_LENGTH,
    DMA_BUF_IOVA,
    DMA_BUF_FD,
    DMA_BUF_ACCESS_FLAGS,
    DMA_BUF_RESP_LKEY,
    DMA_BUF_RESP_RKEY
};

/* By system calls, which the program's memory hooks do not see. */
static void unmap_dma_buf(const struct mkey *mkey)
{
    uint64_t slack = mkey->memory % getpagesize();

    syscall(SYS_munmap, mkey->memory - slack, mkey->length + slack);
}

static void stop_dma_buf(struct object *region)
{
    resource_stop_mkey(region);
    unmap_dma_buf(region->mkey);
}

/* Any file that can be mapped stands for an exporter's buffer. */
static int map_dma_buf(struct mkey *mkey, int fd, uint64_t offset)
{
    uint64_t slack = offset % getpagesize();
    long address;
    struct stat status;

    if (syscall(SYS_fstat, fd, &status) != 0)
        return EBADF;
    if (!mkey->length || offset > (uint64_t)status.st_size ||
        mkey->length > status.st_size - offset || mkey->start % getpagesize() != slack)
        return EINVAL;
    address = syscall(SYS_mmap, NULL, mkey->length + slack, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                      offset - slack);
    mkey->memory = address + slack;
    return address == -1 ? EINVAL : 0;
}

static int register_dma_buf(struct method *method)
{
    struct object *region = object_new(method->context, OBJECT_MKEY, sizeof(struct mkey));
    uint64_t access = attribute_number(method, DMA_BUF_ACCESS_FLAGS);
    int error = region ? resource_set_access(region->mkey, access) : ENOMEM;

    if (error)
        return error;
    region->mkey->start = attribute_number(method, DMA_BUF_IOVA);
    region->mkey->length = attribute_number(method, DMA_BUF_LENGTH);
    error = map_dma_buf(region->mkey, (int)attribute_number(method, DMA_BUF_FD),
                        attribute_number(method, DMA_BUF_OFFSET));
    if (error)
        return error;
    error = resource_start_region(region, attribute_number(method, DMA_BUF_PD_HANDLE));
    if (error) {
        unmap_dma_buf(region->mkey);
        return error;
    }
    region->mkey->is_dma_buf = true;
    region->stop = stop_dma_buf;
    attribute_set_handle(method, DMA_BUF_HANDLE, region->handle);
    attribute_write(method, DMA_BUF_RESP_LKEY, &region->mkey->key, sizeof(region->mkey->key));
    attribute_write(method, DMA_BUF_RESP_RKEY, &region->mkey->key, sizeof(region->mkey->key));
    return 0;
}

const struct method_spec dma_buf_methods[] = {
    {UVERBS_OBJECT_MR, METHOD_REGISTER, register_dma_buf, 9, 0, false},
    {0},
};
