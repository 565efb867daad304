/* SPDX-License-Identifier: BSD-3-Clause */
/* The transports that the commands compare. rcx and stock rc_mlx5 cannot share a process. */
#ifndef TOOLS_RCX_SUPPORT_TRANSPORT_H
#define TOOLS_RCX_SUPPORT_TRANSPORT_H

enum transport {
    TRANSPORT_RCX,
    TRANSPORT_RC_MLX5,
    TRANSPORT_RC_VERBS,
    TRANSPORT_COUNT,
};

/* The name that users see. */
static inline const char *transport_name(enum transport transport)
{
    static const char *const names[TRANSPORT_COUNT] = {"rcx", "rc_mlx5", "rc_verbs"};
    return names[transport];
}

/* The name that UCT knows. */
static inline const char *transport_uct_name(enum transport transport)
{
    return transport == TRANSPORT_RC_VERBS ? "rc_verbs" : "rc_mlx5";
}

#endif
