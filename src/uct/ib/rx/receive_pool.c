/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An element holds its key, room for the release pointer, the user's headroom, and the buffer. The
 * headroom that a handler sees ends where its data starts, so it overlaps the message's header.
 */
#include "uct/ib/rx/receive_pool.h"

#include "uct/abi/keys.h"
#include "uct/ib/rx/am_header.h"

#include <infiniband/tm_types.h>

typedef struct {
    __be32 key;
    uct_recv_desc_t *release;
    uint8_t headroom[];
} element_t;

typedef struct {
    uct_recv_desc_t public_part;
    size_t header_size;
} release_t;

static void release(uct_recv_desc_t *self, void *headroom)
{
    rcx_ucx.pool_put((uint8_t *)headroom - ((release_t *)self)->header_size - sizeof(element_t));
}

static release_t releases[] = {
    {{release}, RCX_AM_HEADER_SIZE}, {{release}, sizeof(struct ibv_tmh)}, {{release}, 0}};

void rcx_receive_pool_lend(const rcx_receive_pool_t *pool, uint8_t *buffer, size_t header_size)
{
    release_t *fitting = releases;

    while (fitting->header_size != header_size)
        fitting++;

    uct_recv_desc_t *pointer = &fitting->public_part;
    memcpy(buffer + header_size - pool->headroom - sizeof(uintptr_t), &pointer, sizeof(uintptr_t));
}

static void note_key(uct_iface_h iface, void *element, uct_mem_h memh)
{
    __be32 key = htobe32(rcx_key_of(memh));

    (void)iface;
    memcpy(element, &key, sizeof(key));
}

static bool take_from(const rcx_receive_pool_t *pool, rcx_buffer_pool_t *from, rcx_dma_t *buffer)
{
    uint8_t *element = rcx_buffer_pool_take(from);

    if (element == NULL)
        return false;
    memcpy(&buffer->key, element, sizeof(buffer->key));
    buffer->address = htobe64((uintptr_t)(element + sizeof(element_t) + pool->headroom));
    return true;
}

static bool take(rcx_buffer_source_t *source, rcx_dma_t *buffer)
{
    rcx_receive_pool_t *pool = rcx_container_of(source, rcx_receive_pool_t, source);

    return take_from(
        pool, rcx_buffer_pool_has_spare(&pool->reserve) ? &pool->reserve : &pool->behind, buffer);
}

static bool take_reserve(rcx_buffer_source_t *source, rcx_dma_t *buffer)
{
    rcx_receive_pool_t *pool = rcx_container_of(source, rcx_receive_pool_t, reserve_source);

    return take_from(pool, &pool->reserve, buffer);
}

static void give_back(rcx_buffer_source_t *source, uint8_t *buffer)
{
    rcx_receive_pool_t *pool = rcx_container_of(source, rcx_receive_pool_t, source);

    rcx_ucx.pool_put(buffer - pool->headroom - sizeof(element_t));
}

ucs_status_t rcx_receive_pool_init(rcx_receive_pool_t *pool, rcx_uct_iface_t *iface,
                                   const uct_iface_params_t *params, size_t buffer_size,
                                   const rcx_pool_plan_t *plan, rcx_fault_t *fault)
{
    size_t headroom =
        params->field_mask & UCT_IFACE_PARAM_FIELD_RX_HEADROOM ? params->rx_headroom : 0;
    size_t start = sizeof(element_t) + headroom;
    size_t alignment;
    size_t aligned_offset;

    *pool = (rcx_receive_pool_t){
        .source = {take, give_back}, .reserve_source.take = take_reserve, .headroom = headroom};
    ucs_status_t status = uct_iface_param_am_alignment(
        params, buffer_size, start, start + RCX_AM_HEADER_SIZE, &alignment, &aligned_offset);
    if (status == UCS_OK)
        status = rcx_buffer_pool_init(&pool->behind, iface, plan, start + buffer_size,
                                      aligned_offset, alignment, note_key, "rcx_receive_buffers");
    if (status == UCS_OK) {
        status = rcx_buffer_pool_init(&pool->reserve, iface, plan, start + buffer_size,
                                      aligned_offset, alignment, note_key, "rcx_receive_reserve");
        if (status != UCS_OK)
            ucs_mpool_cleanup(&pool->behind.mpool, 0);
    }
    if (status != UCS_OK)
        return rcx_fail(fault, status,
                        "cannot set up receive buffers with this headroom and alignment: %s",
                        ucs_status_string(status));
    pool->exists = true;
    pool->aligns_data =
        (params->field_mask & UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT) && params->am_alignment > 1;
    return UCS_OK;
}

void rcx_receive_pool_cleanup(rcx_receive_pool_t *pool)
{
    if (pool->exists) {
        ucs_mpool_cleanup(&pool->behind.mpool, 0);
        ucs_mpool_cleanup(&pool->reserve.mpool, 0);
    }
    pool->exists = false;
}
