/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's part in the survey of its interface. */
#ifndef RCX_CONN_SURVEY_H
#define RCX_CONN_SURVEY_H

#include "uct/ib/conn/conn.h"

/*
 * Neither the connection nor its send queue may be freed meanwhile. Returns its entry if it is
 * listed as stuck, with the peer as the connection has it; else NULL.
 */
rcx_stuck_ep_t *rcx_conn_survey(rcx_conn_t *conn, rcx_survey_t *survey);

#endif
