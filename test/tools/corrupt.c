/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded, spoils the UCT operation that CORRUPT names, to show that the commands notice. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <uct/api/uct.h>

static uct_iface_ops_t real;

static ucs_status_t am_short(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                             unsigned length)
{
    return real.ep_am_short(ep, id, length == 100 ? header ^ 1 : header, payload, length);
}

static ucs_status_t put_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t count, uint64_t address,
                              uct_rkey_t rkey, uct_completion_t *completion)
{
    return real.ep_put_zcopy(ep, iov, count, address + 1, rkey, completion);
}

static ucs_status_t atomic64_post(uct_ep_h ep, unsigned op, uint64_t value, uint64_t address,
                                  uct_rkey_t rkey)
{
    return real.ep_atomic64_post(ep, op, value + 1, address, rkey);
}

__attribute__((visibility("default"))) ucs_status_t uct_iface_open(uct_md_h md, uct_worker_h worker,
                                                                   const uct_iface_params_t *params,
                                                                   const uct_iface_config_t *config,
                                                                   uct_iface_h *iface_p)
{
    __typeof__(uct_iface_open) *open_iface = dlsym(RTLD_NEXT, "uct_iface_open");
    const ucs_status_t status = open_iface(md, worker, params, config, iface_p);
    const char *victim = getenv("CORRUPT");
    const char *condition = getenv("CORRUPT_IF_SET");
    if (status != UCS_OK || victim == NULL || (condition != NULL && getenv(condition) == NULL)) {
        return status;
    }

    uct_iface_ops_t *ops = &(*iface_p)->ops;
    real = *ops;
    if (strcmp(victim, "am_short") == 0) {
        ops->ep_am_short = am_short;
    } else if (strcmp(victim, "put_zcopy") == 0) {
        ops->ep_put_zcopy = put_zcopy;
    } else if (strcmp(victim, "atomics64") == 0) {
        ops->ep_atomic64_post = atomic64_post;
    }
    return UCS_OK;
}
