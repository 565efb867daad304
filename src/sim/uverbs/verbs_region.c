/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for protection domains and memory regions. */
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int allocate_pd(const struct command *command)
{
    const struct object *pd = object_new(command->context, OBJECT_PD, 0);

    if (!pd)
        return ENOMEM;
    ((struct ib_uverbs_alloc_pd_resp *)command->response)->pd_handle = pd->handle;
    ((struct mlx5_ib_alloc_pd_resp *)command->driver_response)->pdn = pd->handle;
    return 0;
}

static int deallocate_pd(const struct command *command)
{
    const struct ib_uverbs_dealloc_pd *request = command->request;

    return command_destroy(command->context, OBJECT_PD, request->pd_handle, NULL);
}

static int set_access(struct mkey *mkey, uint64_t flags)
{
    const uint64_t known = IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_MW_BIND |
                           IBV_ACCESS_ZERO_BASED | IB_UVERBS_ACCESS_HUGETLB | IBV_ACCESS_ON_DEMAND |
                           IB_UVERBS_ACCESS_OPTIONAL_RANGE;

    if ((flags & IBV_ACCESS_ON_DEMAND) && !has_feature(FEATURE_ODP))
        return EOPNOTSUPP;
    if ((flags & ~known) || !access_is_consistent(flags))
        return EINVAL;
    mkey->access = flags & (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE);
    mkey->is_on_demand = flags & IBV_ACCESS_ON_DEMAND;
    mkey->is_relaxed =
        (flags & IB_UVERBS_ACCESS_RELAXED_ORDERING) && has_feature(FEATURE_RELAXED_ORDERING);
    return 0;
}

static int pin_region(const struct mkey *mkey, uint64_t *pinned)
{
    if ((mkey->memory ^ mkey->start) % getpagesize())
        return EINVAL;
    /* Such a region may be unmapped as yet, or be the whole address space. */
    if (mkey->is_on_demand)
        return mkey->length && mkey->memory + mkey->length > mkey->memory ? 0 : EINVAL;
    return dma_pin(mkey->memory, mkey->length,
                   mkey->access & IBV_ACCESS_LOCAL_WRITE ? PIN_WRITE : PIN_READ, pinned);
}

static int register_region(const struct command *command)
{
    const struct ib_uverbs_reg_mr *request = command->request;
    struct ib_uverbs_reg_mr_resp *response = command->response;
    struct object *region = object_new(command->context, OBJECT_MKEY, sizeof(struct mkey));
    int error = region ? set_access(region->mkey, request->access_flags) : ENOMEM;

    if (error)
        return error;
    region->mkey->start = request->hca_va;
    region->mkey->length = request->length;
    region->mkey->memory = request->start;
    error = pin_region(region->mkey, &region->pinned);
    if (!error)
        error = resource_start_region(region, request->pd_handle);
    response->mr_handle = region->handle;
    response->lkey = response->rkey = region->mkey->key;
    return error;
}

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
    uint64_t access = attribute_number(method, UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS);
    int error = region ? set_access(region->mkey, access) : ENOMEM;

    if (error)
        return error;
    region->mkey->start = attribute_number(method, UVERBS_ATTR_REG_DMABUF_MR_IOVA);
    region->mkey->length = attribute_number(method, UVERBS_ATTR_REG_DMABUF_MR_LENGTH);
    error = map_dma_buf(region->mkey, (int)attribute_number(method, UVERBS_ATTR_REG_DMABUF_MR_FD),
                        attribute_number(method, UVERBS_ATTR_REG_DMABUF_MR_OFFSET));
    if (error)
        return error;
    error = resource_start_region(region,
                                  attribute_number(method, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE));
    if (error) {
        unmap_dma_buf(region->mkey);
        return error;
    }
    region->stop = stop_dma_buf;
    attribute_set_handle(method, UVERBS_ATTR_REG_DMABUF_MR_HANDLE, region->handle);
    attribute_write(method, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, &region->mkey->key,
                    sizeof(region->mkey->key));
    attribute_write(method, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, &region->mkey->key,
                    sizeof(region->mkey->key));
    return 0;
}

static int prefetch(uint32_t pd, const struct ib_uverbs_sge *range, bool for_writing)
{
    const struct mkey *mkey = mkey_find(range->lkey);
    const struct claim claim = {.pd = pd, .access = for_writing ? IBV_ACCESS_LOCAL_WRITE : 0};

    if (!mkey || mkey->pd != pd)
        return ENOENT;
    if (!mkey->is_on_demand)
        return EINVAL;
    if (claim.access & ~mkey->access)
        return EPERM;
    return mkey_map(claim, (struct mkey_piece){range->addr, range->length, range->lkey}, NULL) &&
                   dma_bring_in(mkey->memory + (range->addr - mkey->start), range->length,
                                for_writing ? PIN_WRITE : PIN_READ)
               ? 0
               : EFAULT;
}

static int advise(struct method *method)
{
    uint64_t pd = attribute_number(method, UVERBS_ATTR_ADVISE_MR_PD_HANDLE);
    uint64_t advice = attribute_number(method, UVERBS_ATTR_ADVISE_MR_ADVICE);
    bool waits =
        attribute_number(method, UVERBS_ATTR_ADVISE_MR_FLAGS) & IB_UVERBS_ADVISE_MR_FLAG_FLUSH;
    struct part list = attribute_input(attribute_find(method, UVERBS_ATTR_ADVISE_MR_SGE_LIST));
    struct ib_uverbs_sge range;

    if (advice > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
        return EOPNOTSUPP;
    if (!object_find(method->context, OBJECT_PD, pd) || !list.size || list.size % sizeof(range))
        return EINVAL;
    for (size_t at = 0; at < list.size; at += sizeof(range)) {
        int error;

        if (!part_copy(DMA_READ, (struct part){list.address + at, sizeof(range)}, &range))
            return EFAULT;
        error = prefetch(pd, &range, advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE);
        /* Advice that the caller does not wait for can fail only by its keys. */
        if (error && (waits || error != EFAULT))
            return error;
    }
    return 0;
}

static int reregister_region(const struct command *command)
{
    const struct ib_uverbs_rereg_mr *request = command->request;
    struct ib_uverbs_rereg_mr_resp *response = command->response;
    struct object *region = object_find(command->context, OBJECT_MKEY, request->mr_handle);
    bool changes_pd = request->flags & IBV_REREG_MR_CHANGE_PD;
    uint64_t pinned = 0;
    struct mkey changed;
    int error = 0;

    if (!region || region->is_devx)
        return object_lookup_error(command->context, request->mr_handle);
    if (!request->flags || region->mkey->is_device_memory || region->stop == stop_dma_buf ||
        (changes_pd && !object_find(command->context, OBJECT_PD, request->pd_handle)))
        return EINVAL;
    changed = *region->mkey;
    if (request->flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
        changed.start = request->hca_va;
        changed.length = request->length;
        changed.memory = request->start;
    }
    if (request->flags & IBV_REREG_MR_CHANGE_ACCESS)
        error = set_access(&changed, request->access_flags);
    if (!error)
        error = pin_region(&changed, &pinned);
    if (error)
        return error;

    if (changes_pd) {
        region->used[--region->num_used]->users--;
        object_use(region, OBJECT_PD, request->pd_handle);
        changed.pd = request->pd_handle;
    }
    dma_unpin(region->pinned);
    region->pinned = pinned;
    *region->mkey = changed;
    response->lkey = response->rkey = changed.key;
    return 0;
}

static int deregister_region(const struct command *command)
{
    const struct ib_uverbs_dereg_mr *request = command->request;

    return command_destroy(command->context, OBJECT_MKEY, request->mr_handle, NULL);
}

const struct command_spec region_commands[] = {
    {IB_USER_VERBS_CMD_ALLOC_PD, allocate_pd, sizeof(struct ib_uverbs_alloc_pd),
     sizeof(struct ib_uverbs_alloc_pd_resp), false},
    {IB_USER_VERBS_CMD_DEALLOC_PD, deallocate_pd, sizeof(struct ib_uverbs_dealloc_pd), 0, true},
    {IB_USER_VERBS_CMD_REG_MR, register_region, sizeof(struct ib_uverbs_reg_mr),
     sizeof(struct ib_uverbs_reg_mr_resp), false},
    {IB_USER_VERBS_CMD_REREG_MR, reregister_region, sizeof(struct ib_uverbs_rereg_mr),
     sizeof(struct ib_uverbs_rereg_mr_resp), false},
    {IB_USER_VERBS_CMD_DEREG_MR, deregister_region, sizeof(struct ib_uverbs_dereg_mr), 0, true},
    {0},
};

const struct method_spec paging_methods[] = {
    {UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, advise, 4, 0, false},
    {0},
};

const struct method_spec dma_buf_methods[] = {
    {UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR, register_dma_buf, 9, 0, false},
    {0},
};
