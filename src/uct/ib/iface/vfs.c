/* SPDX-License-Identifier: BSD-3-Clause */
/* Works out each of stock's values from rcx's own state, when it is read. */
#include "uct/ib/iface/vfs.h"

#include <inttypes.h>
#include <ucs/datastruct/string_buffer.h>

typedef enum {
    SW_PI,
    PREV_SW_PI,
    QSTART,
    QEND,
    BB_MAX,
    SIG_PI,
    HW_CI,
    UNSIGNALED,
    AVAILABLE,
    QUEUE_VALUES
} queue_value_t;

static const char *const queue_names[QUEUE_VALUES] = {"sw_pi", "prev_sw_pi", "qstart",
                                                      "qend",  "bb_max",     "sig_pi",
                                                      "hw_ci", "unsignaled", "available"};

/* Where the newest WQE starts, and how many have followed the newest that is signalled. */
RCX_INLINE uint64_t find_newest(const rcx_sq_t *sq, uint64_t *unsignalled)
{
    const rcx_txwq_t *txwq = &sq->txwq;
    uint64_t at = sq->signals.newest;

    *unsignalled = txwq->head != 0 && !(rcx_txwq_at(txwq, at)->ctrl.flags & RCX_WQE_SIGNALLED);
    for (; rcx_txwq_end_of(txwq, at) < txwq->head && *unsignalled < txwq->count; ++*unsignalled)
        at = rcx_txwq_end_of(txwq, at);
    return txwq->head != 0 ? at : UINT64_MAX;
}

static RCX_ONLOOKER void show_queue(void *folder, ucs_string_buffer_t *text, void *queue,
                                    uint64_t which)
{
    rcx_sq_t sq = *(const rcx_sq_t *)queue;
    uint64_t unsignalled;
    uint64_t newest = find_newest(&sq, &unsignalled);
    const int64_t values[QUEUE_VALUES] = {
        [SW_PI] = (uint16_t)sq.txwq.head,
        [PREV_SW_PI] = (uint16_t)newest,
        [BB_MAX] = sq.tx->max_in_flight,
        [SIG_PI] = (uint16_t)sq.signals.newest,
        [HW_CI] = (uint16_t)(sq.txwq.reported - 1),
        [UNSIGNALED] = (int64_t)unsignalled,
        [AVAILABLE] = (int64_t)(sq.tx->max_in_flight - (sq.txwq.head - rcx_txwq_tail(&sq.txwq))),
    };

    (void)folder;
    if (which == QSTART || which == QEND)
        ucs_string_buffer_appendf(text, "%p\n",
                                  (void *)(sq.txwq.bbs + (which == QEND ? sq.txwq.count : 0)));
    else
        ucs_string_buffer_appendf(text, "%" PRId64 "\n", values[which]);
}

static void show_decimal(void *folder, ucs_string_buffer_t *text, void *unused, uint64_t value)
{
    (void)folder;
    (void)unused;
    ucs_string_buffer_appendf(text, "%" PRId64 "\n", (int64_t)value);
}

static void show_hexadecimal(void *folder, ucs_string_buffer_t *text, void *unused, uint64_t value)
{
    (void)folder;
    (void)unused;
    ucs_string_buffer_appendf(text, "%s%" PRIx64 "\n", rcx_release.marks_hexadecimal ? "0x" : "",
                              value);
}

static RCX_ONLOOKER void show_reads(void *folder, ucs_string_buffer_t *text, void *tx,
                                    uint64_t unused)
{
    (void)unused;
    show_decimal(folder, text, NULL, ((const rcx_tx_t *)tx)->get_bytes_left);
}

/* The entries that no queue has reserved or borrowed. */
static RCX_ONLOOKER void show_cq(void *folder, ucs_string_buffer_t *text, void *first, uint64_t sum)
{
    for (const rcx_send_cq_t *cq = first; cq != NULL; cq = rcx_send_cq_next(cq))
        sum += cq->spare + cq->free_reservations * cq->reservation;
    show_decimal(folder, text, NULL, sum);
}

void rcx_vfs_add_constant(void *folder, const char *name, uint64_t value)
{
    ucs_vfs_obj_add_ro_file(folder, show_decimal, NULL, value, "%s", name);
}

void rcx_vfs_add_qp_number(void *folder, uint32_t number)
{
    ucs_vfs_obj_add_ro_file(folder, show_hexadecimal, NULL, number, "qp_num");
}

void rcx_vfs_add_reads(rcx_iface_t *iface)
{
    ucs_vfs_obj_add_ro_file(iface, show_reads, &iface->tx, 0, "reads_available");
    /* Stock keeps these back until the end of a progress call; rcx frees them at once. */
    rcx_vfs_add_constant(iface, "reads_completed", 0);
}

void rcx_vfs_add_cq(rcx_iface_t *iface)
{
    ucs_vfs_obj_add_ro_file(iface, show_cq, &iface->tx.cq, 0, "cq_available");
}

void rcx_vfs_add_queue(void *folder, rcx_sq_t *sq)
{
    rcx_vfs_add_qp_number(folder, be32toh(sq->txwq.qpn_word) >> 8);
    for (queue_value_t which = 0; which < QUEUE_VALUES; which++)
        ucs_vfs_obj_add_ro_file(folder, show_queue, sq, which, "%s", queue_names[which]);
}
