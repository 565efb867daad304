/* SPDX-License-Identifier: BSD-3-Clause */
/* The interface's lock keeps endpoints from being freed meanwhile. */
#include "uct/ib/rc/onlookers.h"

#include "uct/ib/conn/survey.h"
#include "uct/ib/iface/vfs.h"

bool rcx_rc_survey(rcx_iface_t *iface, rcx_survey_t *survey)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);
    rcx_rc_ep_t *ep;

    if (pthread_mutex_trylock(&rc->lock) != 0)
        return false;
    rcx_list_for_each(ep, &rc->endpoints, link) {
        survey->endpoints++;
        rcx_conn_survey(&ep->conn, survey);
    }
    pthread_mutex_unlock(&rc->lock);
    return true;
}

void rcx_rc_refresh_vfs(uct_iface_h tl_iface)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(rcx_iface_of(tl_iface));
    rcx_rc_ep_t *ep;

    rcx_vfs_add_reads(&rc->common);
    rcx_vfs_add_cq(&rc->common);
    pthread_mutex_lock(&rc->lock);
    rcx_list_for_each(ep, &rc->endpoints, link) {
        ucs_vfs_obj_add_dir(tl_iface, ep, "ep/%p", (void *)ep);
        rcx_vfs_add_queue(ep, &ep->sq);
    }
    pthread_mutex_unlock(&rc->lock);
}
