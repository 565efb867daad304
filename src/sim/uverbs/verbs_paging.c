/* SPDX-License-Identifier: BSD-3-Clause */
/* Advice on regions that are paged on demand. */
#include "sim/uverbs/command.h"

#include <errno.h>

static int prefetch(uint32_t pd, const struct ib_uverbs_sge *range, uint64_t advice)
{
    const struct mkey *mkey = mkey_find(range->lkey);
    bool for_writing = advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE;
    const struct claim claim = {.pd = pd, .access = for_writing ? IBV_ACCESS_LOCAL_WRITE : 0};

    if (!mkey || !(mkey->is_on_demand || mkey->is_dma_buf))
        return ENOENT;
    if (mkey->pd != pd || (claim.access & ~mkey->access))
        return EPERM;
    if (!mkey_map(claim, (struct mkey_piece){range->addr, range->length, range->lkey}, NULL))
        return EFAULT;
    return advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT ||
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
    struct ib_uverbs_sge range = {0};

    if (advice > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
        return EOPNOTSUPP;
    if (!object_find(method->context, OBJECT_PD, pd) || !list.size || list.size % sizeof(range))
        return EINVAL;
    for (size_t at = 0; at < list.size; at += sizeof(range)) {
        int error;

        if (!part_copy(DMA_READ, (struct part){list.address + at, sizeof(range)}, &range))
            return EFAULT;
        error = prefetch(pd, &range, advice);
        /* Advice that the caller does not wait for can fail only by its keys. */
        if (error && (waits || error != EFAULT))
            return error;
    }
    return 0;
}

const struct method_spec paging_methods[] = {
    {UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, advise, 4, 0, false},
    {0},
};
