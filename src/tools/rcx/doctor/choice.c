/* SPDX-License-Identifier: BSD-3-Clause */
/* Has UCP make an endpoint as an MPI rank would for a peer on another node, and reads its lanes. */
#include "tools/rcx/doctor/choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

static ucp_context_h open_context(const struct trial *trial)
{
    const ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .features = UCP_FEATURE_TAG,
        .estimated_num_eps = trial->ranks,
    };
    ucp_config_t *config;
    ucp_context_h context;
    require(ucp_config_read(NULL, NULL, &config), "read UCP's settings");
    require(ucp_config_modify(config, "NET_DEVICES", trial->port.text), "choose the port");
    require(ucp_init(&params, config, &context), "start UCP");
    ucp_config_release(config);
    return context;
}

static ucp_worker_h open_worker(ucp_context_h context)
{
    ucp_worker_h worker;
    require(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), "create a UCP worker");
    return worker;
}

/* A lane's line is like "#  lane[0]:  1:dc_mlx5/mlx5_0:1.0 md[0]  -> md[0]/ib am am_bw#0". */
static void read_message_lane(char *description, struct trial *trial)
{
    for (char *line; (line = strsep(&description, "\n")) != NULL;) {
        const char *lane = strstr(line, "lane[");
        const char *use = lane != NULL ? strstr(lane, " am") : NULL;
        if (use != NULL && (use[3] == ' ' || use[3] == '\0') &&
            sscanf(lane, "%*[^:]:%*[^:]:%9[^/]", trial->choice) == 1) {
            return;
        }
    }
    fail("UCP names no lane for messages");
}

/* Nothing is sent, so nothing needs closing before the child ends. */
void choice_ask_ucp(struct trial *trial)
{
    ucp_context_h context = open_context(trial);
    ucp_worker_attr_t peer = {
        .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
        .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY,
    };
    require(ucp_worker_query(open_worker(context), &peer), "get a worker's address");

    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                    .address = peer.address};
    ucp_ep_h ep;
    require(ucp_ep_create(open_worker(context), &params, &ep), "create a UCP endpoint");

    char *description = NULL;
    size_t length;
    FILE *stream = open_memstream(&description, &length);
    if (stream == NULL) {
        fail("out of memory");
    }
    ucp_ep_print_info(ep, stream);
    fclose(stream);
    read_message_lane(description, trial);
    free(description);
}
