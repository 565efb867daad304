/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an interface looks like from outside. UCX's event thread takes a survey once a second,
 * beside the worker and without its help, so that one of a hung program is as good as any.
 */
#ifndef RCX_IFACE_SURVEY_H
#define RCX_IFACE_SURVEY_H

#include "uct/abi/ticker.h"
#include "uct/ib/base/address.h"
#include "uct/ib/base/board.h"

enum {
    RCX_STUCK_EPS_SHOWN = 8
};

typedef struct {
    uct_ep_h ep;
    rcx_address_t peer;
    uint32_t peer_qpn;
    const char *cause;
    uint32_t seconds, in_flight, pending;
} rcx_stuck_ep_t;

typedef struct {
    uint32_t tick;
    bool progress_has_stopped; /* CQEs have been waiting since the last survey */
    uint64_t endpoints, in_flight, pending;
    uint64_t unsettled;     /* requests that the interface has not yet counted */
    uint32_t wqes_examined; /* bounds the work */
    uint32_t stuck;
    rcx_stuck_ep_t longest_stuck[RCX_STUCK_EPS_SHOWN];
} rcx_survey_t;

/* What a survey leaves for the next, in each connection. */
typedef struct {
    uint32_t signature; /* changes whenever it posts or a request completes */
    uint32_t since;     /* a tick */
} rcx_motion_t;

/* And in the interface. */
typedef struct {
    uint32_t tick, receive_index;
    double time;
    uint64_t posted, received, activity;
} rcx_history_t;

typedef struct {
    rcx_ticker_t ticker;
    rcx_board_place_t place;
    rcx_history_t history;
} rcx_surveyor_t;

struct rcx_iface;

void rcx_surveyor_start(struct rcx_iface *iface);
void rcx_surveyor_stop(struct rcx_iface *iface);

#endif
