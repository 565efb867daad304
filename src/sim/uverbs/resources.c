/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of making an object that verbs and DEVX have in common. */
#include "sim/uverbs/resources.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/nic/engine.h"
#include "sim/nic/identity.h"
#include "sim/nic/qp_state.h"
#include "sim/nic/relaxed.h"

#include <errno.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

_Static_assert(sizeof(struct object) + sizeof(struct qp) + sizeof(struct uar_sender) < 1024,
               "a QP must stay small, for programs measure their memory per endpoint");

int resource_pin_ring(struct object *object, uint64_t ring, size_t size)
{
    return ring % WQEBB_SIZE ? EINVAL : dma_pin(ring, size, PIN_RESIDENT, &object->pinned);
}

int resource_pin_dbrec(struct object *object, uint64_t dbrec)
{
    return dbrec_page_get(&object->context->dbrec_pages, dbrec, &object->dbrec_page);
}

int resource_set_access(struct mkey *mkey, uint64_t flags)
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

void resource_stop_mkey(struct object *object)
{
    relaxed_flush(object->context->device);
    mkey_remove(object->mkey);
}

int resource_start_mkey(struct object *object, uint8_t low_byte)
{
    int error = mkey_install(object->mkey, low_byte);

    object->stop = error ? NULL : resource_stop_mkey;
    return error;
}

int resource_start_region(struct object *region, uint64_t pd)
{
    /* The low byte changes from key to key, so that a stale one is not soon valid again. */
    static uint8_t variant;

    if (!object_use(region, OBJECT_PD, pd))
        return EINVAL;
    region->mkey->pd = pd;
    return resource_start_mkey(region, ++variant);
}

static void stop_cq(struct object *object)
{
    cq_stop(object->cq);
}

int resource_start_cq(struct object *object)
{
    if (counter_read(COUNTER_live_cqs) >= sim_options.max_cqs)
        return ENOMEM;
    object->cq->listener = &object->listener;
    object->cq->device = object->context->device;
    cq_start(object->cq);
    object->stop = stop_cq;
    os_services.refresh_traps();
    return 0;
}

static void stop_qp(struct object *object)
{
    engine_catch_up(object->qp);
    qp_stop(object->qp);
}

int resource_start_qp(struct object *object)
{
    struct qp *qp = object->qp;
    int error;

    qp->listener = &object->listener;
    qp->attrs.port.device = object->context->device;
    qp->own_rq.pd = qp->pd;
    if (!qp->rq)
        qp->rq = &qp->own_rq;
    if (qp->ops->is_datagram && (qp->rq->tags || qp->rq->stride_size))
        return EINVAL;
    /* A CQE carries no more than it has room for. */
    if (qp->inline_response > qp->send_cq->ring.entry_size / 2 ||
        qp->inline_receive > qp_receive_cq(qp)->ring.entry_size / 2)
        return EINVAL;

    error = qp_start(qp);
    object->stop = error ? NULL : stop_qp;
    return error;
}

static void stop_srq(struct object *object)
{
    rq_reset(object->rq);
    free(object->rq->tags);
}

void resource_start_srq(struct object *object)
{
    object->rq->listener = &object->listener;
    object->stop = stop_srq;
}

static void stop_uar(struct object *object)
{
    LIST_REMOVE(object, in_kind);
    uar_stop(object->uar);
    munmap(object->uar->page, UAR_SIZE);
    os_services.refresh_traps();
}

int resource_start_uar(struct object *object, uint64_t page, bool has_blueflame)
{
    struct uar *uar = object->uar;

    if (counter_read(COUNTER_live_uars) >= sim_options.max_uars)
        return ENOMEM;
    uar->page = context_map(object->context, page, UAR_SIZE);
    if (!uar->page)
        return ENOMEM;
    memset(uar->page, 0, UAR_SIZE);
    uar->has_blueflame = has_blueflame;
    uar_start(uar);
    object->page = page;
    LIST_INSERT_HEAD(&object->context->uars, object, in_kind);
    object->stop = stop_uar;
    os_services.refresh_traps();
    return 0;
}

uint32_t resource_legacy_uar(struct context *context, bool is_dynamic, uint32_t register_index)
{
    uint64_t page = mmap_page(is_dynamic ? MLX5_IB_MMAP_ALLOC_WC : MLX5_IB_MMAP_REGULAR_PAGE,
                              register_index / BLUEFLAME_PER_UAR);
    struct object *newborn = context->newborn;
    struct object *object;

    if (!context->num_static_registers ||
        register_index >= (is_dynamic ? MAX_DYNAMIC_REGISTERS : context->num_static_registers))
        return 0;
    object = context_find_uar(context, page);
    if (object)
        return object->handle;

    /* It lasts as long as the context, whatever becomes of this command. */
    object = object_new(context, OBJECT_UAR, sizeof(struct uar));
    context->newborn = newborn;
    if (!object)
        return 0;
    if (resource_start_uar(object, page, has_feature(FEATURE_BLUEFLAME)) != 0) {
        object_destroy(object, NULL);
        return 0;
    }
    return object->handle;
}

uint32_t resource_uar_by_short_id(const struct context *context, uint16_t id)
{
    const struct object *object;

    LIST_FOREACH(object, &context->uars, in_kind)
        if ((uint16_t)object->handle == id)
            return object->handle;
    return 0;
}
