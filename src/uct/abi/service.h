/* SPDX-License-Identifier: BSD-3-Clause */
/* The transports that rcx provides, by the kind of connection that each uses. */
#ifndef RCX_ABI_SERVICE_H
#define RCX_ABI_SERVICE_H

typedef enum {
    RCX_SERVICE_RC,
    RCX_SERVICE_DC,
    RCX_SERVICES
} rcx_service_t;

/* As UCX knows the transport. */
static inline const char *rcx_service_name(rcx_service_t service)
{
    return service == RCX_SERVICE_DC ? "dc_mlx5" : "rc_mlx5";
}

/* Of its settings. */
static inline const char *rcx_service_prefix(rcx_service_t service)
{
    return service == RCX_SERVICE_DC ? "DC_MLX5_" : "RC_MLX5_";
}

#endif
