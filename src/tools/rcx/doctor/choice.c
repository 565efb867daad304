/* SPDX-License-Identifier: BSD-3-Clause */
/* Has UCP make an endpoint as an MPI rank would for a peer on another node, and reads its lanes. */
#include "tools/rcx/doctor/choice.h"

#include "tools/rcx/support/ucx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ucp_context_h open_context(const struct trial *trial)
{
    const ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO64,
        .estimated_num_eps = trial->ranks,
    };
    ucp_config_t *config;
    ucp_context_h context;
    require(ucp_config_read(NULL, NULL, &config), "read UCP's settings");
    if (trial->port.text[0] != '\0') {
        require(ucp_config_modify(config, "NET_DEVICES", trial->port.text), "choose the port");
    }
    require(ucx_start_ucp(&params, config, &context), "start UCP");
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
static void read_lane(const char *lane, struct trial *trial)
{
    static const char *const uses[TRAFFIC_KINDS] = {" am", " rma_bw#0", " rma#0", " amo#0"};
    for (size_t kind = 0; kind < TRAFFIC_KINDS; kind++) {
        const size_t length = strlen(uses[kind]);
        for (const char *use = lane; (use = strstr(use, uses[kind])) != NULL; use += length) {
            if (use[length] == ' ' || use[length] == '\0') {
                sscanf(lane, "%*[^:]:%*[^:]:%9[^/]", trial->choices[kind]);
            }
        }
    }
}

static void fall_back(struct trial *trial, enum traffic kind, enum traffic other)
{
    if (trial->choices[kind][0] == '\0') {
        memcpy(trial->choices[kind], trial->choices[other], sizeof(trial->choices[kind]));
    }
}

static void read_lanes(char *description, struct trial *trial)
{
    memset(trial->choices, 0, sizeof(trial->choices));
    for (char *line; (line = strsep(&description, "\n")) != NULL;) {
        read_lane(strstr(line, "lane[") ?: "", trial);
    }
    if (trial->choices[TRAFFIC_MESSAGES][0] == '\0') {
        fail("UCP names no lane for messages");
    }
    /* What has no lane of its own takes that of large transfers, or is made of messages. */
    fall_back(trial, TRAFFIC_RENDEZVOUS, TRAFFIC_MESSAGES);
    fall_back(trial, TRAFFIC_RMA, TRAFFIC_RENDEZVOUS);
    fall_back(trial, TRAFFIC_ATOMICS, TRAFFIC_MESSAGES);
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
    read_lanes(description, trial);
    free(description);
}
