/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX's memory domain for one adapter port. */
#ifndef TOOLS_RCX_SUPPORT_DOMAIN_H
#define TOOLS_RCX_SUPPORT_DOMAIN_H

#include <stdbool.h>
#include <uct/api/uct.h>

struct device_name {
    char text[UCT_DEVICE_NAME_MAX]; /* such as mlx5_0:1 */
};

struct domain {
    uct_component_h component;
    uct_md_h md;
    struct device_name device;
};

/*
 * Opens the first port that offers a transport and fits `wanted`: "mlx5_0:1", "mlx5_0", or "" for
 * any. False if there is none.
 */
bool domain_open(struct domain *domain, const char *uct_name, const char *wanted);
void domain_close(struct domain *domain);

/* Names the port that domain_open would choose for rc_mlx5, or fails and says what to do. */
struct device_name domain_choose_device(const char *wanted);

/* Keys of this domain are plain values, with nothing to release. */
uct_rkey_t domain_unpack_key(const struct domain *domain, const void *packed);

#endif
