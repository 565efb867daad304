/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The check of zero-copy transfers from and into a GPU's memory. The CPU can neither fill nor read
 * that, so the pieces are relayed from host memory through both GPUs and back.
 */
#include "tools/rcx/support/gpu.h"
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/pieces.h"

static struct pieces pieces;

/* After the relay, `fetched` holds the peer's bytes and `returned` this side's own. */
static struct region fetched;
static struct region returned;
static struct remote_region peer_returned;

static ucs_status_t get_into_gpu(struct piece *piece)
{
    return piece_get(piece, &fetched, piece->side->peer_source);
}

static ucs_status_t put_between_gpus(struct piece *piece)
{
    return piece_put(piece, &fetched, peer_returned);
}

static ucs_status_t get_from_gpu(struct piece *piece)
{
    return piece_get(piece, &piece->side->window, peer_returned);
}

static ucs_status_t send_from_gpu(struct piece *piece)
{
    struct side *side = piece->side;
    const struct gather data = piece_split(piece, &returned, side->node.attr.cap.am.max_iov);
    return uct_ep_am_zcopy(side->ep, VERIFY_AM_ID, NULL, 0, data.iov, data.count, 0,
                           &side->completion);
}

static void open_regions(struct side *side)
{
    struct gpu gpu;
    const char *obstacle = gpu_open(&gpu, &side->domain);
    if (!side_agree_on_least(side, obstacle == NULL)) {
        skip("%s", obstacle != NULL ? obstacle : "the other side has no GPU that it can use");
    }
    fetched = region_register(&side->domain, gpu_allocate(&gpu, AREA_SIZE), AREA_SIZE);
    returned = region_register(&side->domain, gpu_allocate(&gpu, AREA_SIZE), AREA_SIZE);
    peer_returned = side_swap_regions(side, &returned);
}

static void relay(struct side *side, size_t longest)
{
    static const transfer_function steps[] = {get_into_gpu, put_between_gpus, get_from_gpu};
    const size_t least = side->node.attr.cap.get.min_zcopy;
    side_begin_check(side);
    pieces_plan(&pieces, side, (struct size_range){least > 0 ? least : 1, longest, false});
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        pieces_post(&pieces, side, steps[i]);
        side_flush(side);
        side_meet(side);
    }
    pieces_check(&pieces);
}

bool check_gpu_memory(struct side *side)
{
    open_regions(side);
    relay(side, side->node.attr.cap.get.max_zcopy);

    /* Again, with sizes that a message can have. */
    relay(side, side->node.attr.cap.am.max_zcopy);
    side_set_handler(side, pieces_on_message, &pieces);
    side_begin_check(side);
    pieces_post(&pieces, side, send_from_gpu);
    pieces_finish(&pieces, side);

    region_deregister(&side->domain, &fetched);
    region_deregister(&side->domain, &returned);
    return true;
}
