/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses rc_mlx5 alone with ucp_config_modify, as NCCL's plugins do, and connects to itself. */
#include <stdio.h>
#include <ucp/api/ucp.h>

int main(void)
{
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_worker_params_t defaults = {0};
    ucp_config_t *config;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    size_t length;
    ucp_ep_h ep;

    if (ucp_config_read(NULL, NULL, &config) != UCS_OK ||
        ucp_config_modify(config, "TLS", "rc_mlx5") != UCS_OK ||
        ucp_init(&features, config, &context) != UCS_OK ||
        ucp_worker_create(context, &defaults, &worker) != UCS_OK ||
        ucp_worker_get_address(worker, &address, &length) != UCS_OK)
        return 2;

    ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    ucs_status_t status = ucp_ep_create(worker, &peer, &ep);
    if (status == UCS_OK)
        ucp_ep_print_info(ep, stdout);

    ucp_worker_release_address(worker, address);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    ucp_config_release(config);
    return status != UCS_OK;
}
