/* SPDX-License-Identifier: BSD-3-Clause */
/* The interface's lock keeps connections and initiators from being freed meanwhile. */
#include "uct/ib/dc/onlookers.h"

#include "uct/ib/conn/survey.h"
#include "uct/ib/iface/vfs.h"

#include <ucs/datastruct/string_buffer.h>

RCX_ONLOOKER bool rcx_dc_survey(rcx_iface_t *iface, rcx_survey_t *survey)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);
    rcx_dc_conn_t *conn;

    if (pthread_mutex_trylock(&dc->lock) != 0)
        return false;
    survey->endpoints = __atomic_load_n(&dc->endpoints, __ATOMIC_RELAXED);
    rcx_list_for_each(conn, &dc->all_conns, in_all) {
        rcx_stuck_ep_t *stuck =
            conn->common.ep != NULL ? rcx_conn_survey(&conn->common, survey) : NULL;
        rcx_av_t av = conn->av;

        if (stuck != NULL) {
            stuck->peer = rcx_dc_address_in(&iface->port, &av);
            stuck->peer_qpn = rcx_av_dct(av.local);
        }
    }
    pthread_mutex_unlock(&dc->lock);
    return true;
}

/* Stock's stack holds the initiators that are lent. */
static RCX_ONLOOKER void show_lent(void *folder, ucs_string_buffer_t *text, void *pool,
                                   uint64_t lent)
{
    rcx_dc_iface_t *dc = rcx_dci_pool_iface(pool);
    rcx_dci_t *dci;

    (void)folder;
    pthread_mutex_lock(&dc->lock);
    rcx_list_for_each(dci, &dc->all_dcis, in_all)
        lent += dci->pool == pool && dci->conn != NULL;
    pthread_mutex_unlock(&dc->lock);
    ucs_string_buffer_appendf(text, "%u\n", (unsigned)lent);
}

/* A folder is known by an address, so that of a member stands for a pool's settings. */
static void add_to_vfs(rcx_dc_iface_t *dc, rcx_dci_t *dci)
{
    rcx_dci_pool_t *pool = dci->pool;
    unsigned index = rcx_dci_pool_index(pool);

    ucs_vfs_obj_add_dir(dc, dci, "dci/%u", dci->number);
    rcx_vfs_add_queue(dci, &dci->sq);
    ucs_vfs_obj_add_dir(dc, pool, "dci_pool/%u", index);
    ucs_vfs_obj_add_sym_link(pool, dci, "%u", dci->number);
    ucs_vfs_obj_add_ro_file(pool, show_lent, pool, 0, "stack_top");
    ucs_vfs_obj_add_dir(pool, &pool->limit, "config");
    rcx_vfs_add_constant(&pool->limit, "path_index", index / RCX_POOL_PER_PORT);
    rcx_vfs_add_constant(&pool->limit, "max_rd_atomic",
                         index & RCX_POOL_HAS_FEWER_READS ? RCX_DC_FEWER_READS
                                                          : dc->common.plan.reliability.reads);
}

void rcx_dc_refresh_vfs(uct_iface_h tl_iface)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(rcx_iface_of(tl_iface));
    rcx_dci_t *dci;

    rcx_vfs_add_reads(&dc->common);
    rcx_vfs_add_cq(&dc->common);
    ucs_vfs_obj_add_dir(dc, &dc->dct, "dct");
    rcx_vfs_add_qp_number(&dc->dct, dc->dct.number);
    pthread_mutex_lock(&dc->lock);
    dc->is_in_vfs = true;
    rcx_list_for_each(dci, &dc->all_dcis, in_all)
        add_to_vfs(dc, dci);
    pthread_mutex_unlock(&dc->lock);
}

void rcx_dci_show(rcx_dci_t *dci)
{
    rcx_dc_iface_t *dc = rcx_dci_pool_iface(dci->pool);

    pthread_mutex_lock(&dc->lock);
    dci->number = dc->dcis_made++;
    ucs_list_add_tail(&dc->all_dcis, &dci->in_all);
    if (dc->is_in_vfs)
        add_to_vfs(dc, dci);
    pthread_mutex_unlock(&dc->lock);
}

void rcx_dci_hide(rcx_dci_t *dci)
{
    rcx_dc_iface_t *dc = rcx_dci_pool_iface(dci->pool);

    pthread_mutex_lock(&dc->lock);
    ucs_list_del(&dci->in_all);
    ucs_vfs_obj_remove(dci);
    pthread_mutex_unlock(&dc->lock);
}
