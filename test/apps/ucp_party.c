/* SPDX-License-Identifier: BSD-3-Clause */
/* Contexts, workers and endpoints for the UCP test programs. */
#include "ucp_party.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_PARTIES = 1024
};

const ucp_request_param_t no_options;

static party_t parties[MAX_PARTIES];
static unsigned party_count;

void require(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    printf("%s:%d: this does not hold: %s\n", file, line, condition);
    fflush(stdout);
    _exit(2);
}

/* A context is slow to make, so parties share the first. */
party_t *party_join(uint64_t features)
{
    ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features};

    REQUIRE(party_count < MAX_PARTIES);
    if (party_count == 0)
        REQUIRE(ucp_init(&wanted, NULL, &parties[0].context) == UCS_OK);

    party_t *party = &parties[party_count++];
    party->context = parties[0].context;
    REQUIRE(ucp_worker_create(party->context, &(ucp_worker_params_t){0}, &party->worker) == UCS_OK);
    return party;
}

void party_leave(party_t *party)
{
    ucp_worker_destroy(party->worker);
    party->worker = NULL;
}

static void count_callback(void *party, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep;
    (void)status;
    ((party_t *)party)->callbacks++;
}

ucp_ep_h party_connect(party_t *from, const party_t *to, ucp_err_handling_mode_t mode,
                       bool with_callback)
{
    ucp_address_t *address;
    size_t length;
    ucp_ep_h ep;

    REQUIRE(ucp_worker_get_address(to->worker, &address, &length) == UCS_OK);

    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      (with_callback ? UCP_EP_PARAM_FIELD_ERR_HANDLER : 0),
        .address = address,
        .err_mode = mode,
        .err_handler = {count_callback, from},
    };
    REQUIRE(ucp_ep_create(from->worker, &params, &ep) == UCS_OK);
    ucp_worker_release_address(to->worker, address);
    return ep;
}

void progress_all(void)
{
    unsigned events = 0;

    for (unsigned i = 0; i < party_count; i++) {
        if (parties[i].worker != NULL)
            events += ucp_worker_progress(parties[i].worker);
    }
    /* The simulated adapter needs a processor too. */
    if (events == 0)
        usleep(100);
}

ucs_status_t finish(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request))
        return UCS_PTR_STATUS(request);
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        progress_all();

    ucs_status_t status = ucp_request_check_status(request);
    ucp_request_free(request);
    return status;
}

ucs_status_t flush(ucp_ep_h ep)
{
    return finish(ucp_ep_flush_nbx(ep, &no_options));
}

void inject(const char *fault)
{
    bool (*call)(const char *) = (bool (*)(const char *))dlsym(RTLD_DEFAULT, "mlx5sim_inject");

    REQUIRE(call != NULL && call(fault));
}
