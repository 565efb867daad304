/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX's memory domain for one adapter port, and memory registered with it. */
#ifndef TOOLS_RCX_SUPPORT_DOMAIN_H
#define TOOLS_RCX_SUPPORT_DOMAIN_H

#include <stdbool.h>
#include <stdint.h>
#include <uct/api/uct.h>

struct device_name {
    char text[UCT_DEVICE_NAME_MAX]; /* such as mlx5_0:1 */
};

struct domain {
    uct_component_h component;
    uct_md_h md;
    struct device_name device;
};

/* What a peer needs to reach a region. */
struct region_key {
    uint64_t address;
    uint8_t packed[56];
};

struct region {
    uint8_t *bytes;
    size_t size;
    uct_mem_h memh;
    struct region_key key;
};

/*
 * Opens the first port that offers a transport and fits `wanted`: "mlx5_0:1", "mlx5_0", or "" for
 * any. False if there is none.
 */
bool domain_open(struct domain *domain, const char *uct_name, const char *wanted);
void domain_close(struct domain *domain);

/* Whether the UCX in this process has the layouts that the commands and rcx were built for. */
bool ucx_is_as_built(void);

/* Names the port that domain_open would choose for rc_mlx5, or fails and says what to do. */
struct device_name domain_choose_device(const char *wanted);

struct region region_create(const struct domain *domain, size_t size);
void region_destroy(const struct domain *domain, struct region *region);

/* Keys of this domain are plain values, with nothing to release. */
uct_rkey_t region_key_unpack(const struct domain *domain, const struct region_key *key);

#endif
