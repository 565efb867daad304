/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps, registers and cuts up pinned memory. */
#include "uct/ib/mlx5/dev/umem.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A slab pins at most this much more than it uses. */
enum {
    LARGEST_STEP = 512 * 1024
};

/*
 * A ring may start anywhere in a umem only if the kernel keeps to small pages. A kernel too old to
 * be told so knows no others.
 */
static struct mlx5dv_devx_umem *pin(struct ibv_context *context, const rcx_umem_t *umem,
                                    size_t page)
{
    struct mlx5dv_devx_umem_in request = {.addr = umem->start,
                                          .size = umem->size,
                                          .access = IBV_ACCESS_LOCAL_WRITE,
                                          .pgsz_bitmap = page};
    struct mlx5dv_devx_umem *registration = mlx5dv_devx_umem_reg_ex(context, &request);

    if (registration != NULL || (errno != EPROTONOSUPPORT && errno != EOPNOTSUPP))
        return registration;
    return mlx5dv_devx_umem_reg(context, umem->start, umem->size, IBV_ACCESS_LOCAL_WRITE);
}

ucs_status_t rcx_umem_create(struct ibv_context *context, size_t size, rcx_umem_t **created,
                             rcx_fault_t *fault)
{
    size_t page = sysconf(_SC_PAGESIZE);
    rcx_umem_t *umem = calloc(1, sizeof(*umem));

    if (umem == NULL)
        return rcx_fail_allocation(fault, "a ring", sizeof(*umem));

    umem->size = (size + page - 1) / page * page;
    umem->start =
        mmap(NULL, umem->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (umem->start == MAP_FAILED) {
        free(umem);
        return rcx_fail_allocation(fault, "a ring", size);
    }

    umem->registration = pin(context, umem, page);
    if (umem->registration == NULL) {
        ucs_status_t status = rcx_fail_call(fault, "mlx5dv_devx_umem_reg", errno,
                                            (rcx_demand_t){.pinned_bytes = umem->size});

        rcx_umem_destroy(umem);
        return status;
    }
    *created = umem;
    return UCS_OK;
}

void rcx_umem_destroy(rcx_umem_t *umem)
{
    if (umem == NULL)
        return;
    if (umem->registration != NULL)
        mlx5dv_devx_umem_dereg(umem->registration);
    munmap(umem->start, umem->size);
    free(umem);
}

void rcx_slab_init(rcx_slab_t *slab, size_t piece_size)
{
    *slab = (rcx_slab_t){.piece_size = piece_size, .next_umem_size = 2 * piece_size};
}

void rcx_slab_cleanup(rcx_slab_t *slab)
{
    while (slab->umems != NULL) {
        rcx_umem_t *umem = slab->umems;

        slab->umems = umem->next;
        rcx_umem_destroy(umem);
    }
}

void rcx_slab_give_back(rcx_slab_t *slab, rcx_pinned_t piece)
{
    if (piece.address == NULL)
        return;
    memcpy(piece.address, &slab->free, sizeof(slab->free));
    slab->free = piece;
}

static ucs_status_t grow(rcx_slab_t *slab, struct ibv_context *context, rcx_fault_t *fault)
{
    rcx_umem_t *umem = NULL;

    /* Near the limit on locked memory, one more piece may fit where many do not. */
    if (rcx_umem_create(context, slab->next_umem_size, &umem, fault) != UCS_OK &&
        fault->error == ENOMEM && slab->next_umem_size > slab->piece_size)
        rcx_umem_create(context, slab->piece_size, &umem, fault);
    if (umem == NULL)
        return fault->error == ENOMEM ? UCS_ERR_NO_MEMORY : UCS_ERR_IO_ERROR;

    umem->next = slab->umems;
    slab->umems = umem;
    slab->next_umem_size = rcx_max(rcx_min(2 * umem->size, LARGEST_STEP), slab->piece_size);
    /* The last piece goes out first, so that the very first QP shows whether offsets work. */
    for (size_t offset = 0; offset != umem->size; offset += slab->piece_size)
        rcx_slab_give_back(slab, (rcx_pinned_t){umem, umem->start + offset});
    return UCS_OK;
}

ucs_status_t rcx_slab_take(rcx_slab_t *slab, struct ibv_context *context, rcx_pinned_t *piece,
                           rcx_fault_t *fault)
{
    ucs_status_t status = slab->free.address != NULL ? UCS_OK : grow(slab, context, fault);

    if (slab->free.address == NULL)
        return status;
    *piece = slab->free;
    memcpy(&slab->free, piece->address, sizeof(slab->free));
    memset(piece->address, 0, RCX_CACHE_LINE);
    return UCS_OK;
}
