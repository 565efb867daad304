/* SPDX-License-Identifier: BSD-3-Clause */
/* Fits the table of settings to the stock that it replaces. */
#ifndef RCX_CONFIG_LISTING_H
#define RCX_CONFIG_LISTING_H

#include "uct/abi/service.h"
#include "uct/abi/ucx.h"

/*
 * Returns the table for `ucx_info -c` to print. Stock warns of a variable that it does not know, so
 * the names that it lacks are hidden there, as they are shown by `ucx_info -ca` alone. Stock also
 * runs whatever those are set to, so from here on only rcx's own refuse a value. Call it once
 * for each transport.
 */
ucs_config_field_t *rcx_make_listing(rcx_service_t service);

#endif
