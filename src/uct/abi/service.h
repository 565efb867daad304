/* SPDX-License-Identifier: BSD-3-Clause */
/* The transports that rcx provides, by the kind of connection that each uses. */
#ifndef RCX_ABI_SERVICE_H
#define RCX_ABI_SERVICE_H

typedef enum {
    RCX_SERVICE_RC,
    RCX_SERVICE_DC,
    RCX_SERVICE_XRC, /* stock has none */
    RCX_SERVICES
} rcx_service_t;

/* As UCX knows the transport. */
static inline const char *rcx_service_name(rcx_service_t service)
{
    static const char *const names[RCX_SERVICES] = {"rc_mlx5", "dc_mlx5", "xrc_mlx5"};

    return names[service];
}

/* Of its settings. */
static inline const char *rcx_service_prefix(rcx_service_t service)
{
    static const char *const prefixes[RCX_SERVICES] = {"RC_MLX5_", "DC_MLX5_", "XRC_MLX5_"};

    return prefixes[service];
}

#endif
