/* SPDX-License-Identifier: BSD-3-Clause */
/* The transports that the commands compare. rcx's and stock's cannot share a process. */
#ifndef TOOLS_RCX_SUPPORT_TRANSPORT_H
#define TOOLS_RCX_SUPPORT_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>

enum transport {
    TRANSPORT_RCX,
    TRANSPORT_RC_MLX5,
    TRANSPORT_RC_VERBS,
    TRANSPORT_RCX_DC,
    TRANSPORT_DC_MLX5,
    TRANSPORT_RCX_XRC,
    TRANSPORT_COUNT,
};

/* The name that users see. */
static inline const char *transport_name(enum transport transport)
{
    static const char *const names[TRANSPORT_COUNT] = {"rcx",    "rc_mlx5", "rc_verbs",
                                                       "rcx_dc", "dc_mlx5", "rcx_xrc"};
    return names[transport];
}

static inline bool transport_is_dc(enum transport transport)
{
    return transport == TRANSPORT_RCX_DC || transport == TRANSPORT_DC_MLX5;
}

/* The one of rcx's that a transport is set against. */
static inline enum transport transport_of_rcx_for(enum transport transport)
{
    return transport_is_dc(transport) ? TRANSPORT_RCX_DC : TRANSPORT_RCX;
}

static inline bool transport_is_rcx(enum transport transport)
{
    return transport == transport_of_rcx_for(transport) || transport == TRANSPORT_RCX_XRC;
}

/* DC or XRC, which an adapter may lack; NULL for RC. */
static inline const char *transport_optional_service(enum transport transport)
{
    return transport_is_dc(transport) ? "DC" : transport == TRANSPORT_RCX_XRC ? "XRC" : NULL;
}

/* The name that UCT knows. */
static inline const char *transport_uct_name(enum transport transport)
{
    return transport_is_dc(transport)        ? "dc_mlx5"
           : transport == TRANSPORT_RCX_XRC  ? "xrc_mlx5"
           : transport == TRANSPORT_RC_VERBS ? "rc_verbs"
                                             : "rc_mlx5";
}

#endif
