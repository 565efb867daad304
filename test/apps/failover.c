/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Loses one of two rails in UCP's failover mode, with many requests in flight, and checks every
 * byte: failover put|get|am BYTES COUNT FAULT. It needs UCX 1.22.
 */
#include "ucp_party.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* So that it can be linted against any UCX. */
#if UCP_API_MINOR < 22
#define UCP_ERR_HANDLING_MODE_FAILOVER (abort(), UCP_ERR_HANDLING_MODE_PEER)
#endif

enum {
    FEATURES = UCP_FEATURE_RMA | UCP_FEATURE_AM,
    ROUNDS = 4,
    ROUND_OF_FAULT = 1,
    MAX_IN_FLIGHT = 2000,
    AM_ID = 1
};

typedef enum {
    PUT,
    GET,
    AM
} operation_t;

typedef struct {
    uint32_t round, index;
} header_t;

static size_t length, count;
static uint8_t *source, *target;
static unsigned current_round, arrivals[MAX_IN_FLIGHT];
static size_t arrived;

static void fill(unsigned round)
{
    uint64_t state = round + 1;

    for (size_t i = 0; i < length * count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        source[i] = state >> 56;
    }
}

static ucs_status_t on_message(void *unused, const void *packed, size_t header_length, void *data,
                               size_t data_length, const ucp_am_recv_param_t *param)
{
    header_t header;

    (void)unused;
    REQUIRE(header_length == sizeof(header) && data_length == length);
    REQUIRE(!(param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV));
    memcpy(&header, packed, sizeof(header));
    REQUIRE(header.round == current_round && header.index < count);
    REQUIRE(arrivals[header.index]++ == 0);
    REQUIRE(memcmp(data, source + header.index * length, length) == 0);
    arrived++;
    return UCS_OK;
}

static ucp_rkey_h share(party_t *owner, void *buffer, ucp_ep_h ep)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = buffer,
        .length = length * count,
    };
    ucp_mem_h memory;
    ucp_rkey_h key;
    void *packed;
    size_t size;

    REQUIRE(ucp_mem_map(owner->context, &params, &memory) == UCS_OK);
    REQUIRE(ucp_rkey_pack(owner->context, memory, &packed, &size) == UCS_OK);
    REQUIRE(ucp_ep_rkey_unpack(ep, packed, &key) == UCS_OK);
    ucp_rkey_buffer_release(packed);
    return key;
}

static ucs_status_ptr_t post(operation_t operation, ucp_ep_h ep, ucp_rkey_h key, uint32_t index)
{
    static header_t headers[MAX_IN_FLIGHT];
    uint8_t *from = source + index * length;
    uint8_t *to = target + index * length;

    if (operation == PUT)
        return ucp_put_nbx(ep, from, length, (uintptr_t)to, key, &no_options);
    if (operation == GET)
        return ucp_get_nbx(ep, to, length, (uintptr_t)from, key, &no_options);
    headers[index] = (header_t){current_round, index};
    return ucp_am_send_nbx(ep, AM_ID, &headers[index], sizeof(header_t), from, length, &no_options);
}

static void run_round(operation_t operation, ucp_ep_h ep, ucp_rkey_h key, const char *fault)
{
    static ucs_status_ptr_t requests[MAX_IN_FLIGHT];

    fill(current_round);
    memset(arrivals, 0, sizeof(arrivals));
    arrived = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (fault != NULL && i == count / 8)
            inject(fault);
        requests[i] = post(operation, ep, key, i);
    }
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(finish(requests[i]) == UCS_OK);
    REQUIRE(flush(ep) == UCS_OK);

    while (operation == AM && arrived < count)
        progress_all();
    REQUIRE(operation == AM || memcmp(source, target, length * count) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    operation_t operation = strcmp(argv[1], "put") == 0   ? PUT
                            : strcmp(argv[1], "get") == 0 ? GET
                                                          : AM;
    length = strtoul(argv[2], NULL, 10);
    count = strtoul(argv[3], NULL, 10);
    REQUIRE(length != 0 && count != 0 && count <= MAX_IN_FLIGHT);
    source = calloc(count, length);
    target = calloc(count, length);
    REQUIRE(source != NULL && target != NULL);

    party_t *self = party_join(FEATURES);
    party_t *peer = party_join(FEATURES);
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
        .id = AM_ID,
        .cb = on_message,
    };
    REQUIRE(ucp_worker_set_am_recv_handler(peer->worker, &handler) == UCS_OK);
    ucp_ep_h ep = party_connect(self, peer, UCP_ERR_HANDLING_MODE_FAILOVER, true);
    REQUIRE(flush(ep) == UCS_OK);
    ucp_rkey_h key = share(peer, operation == GET ? source : target, ep);

    for (; current_round < ROUNDS; current_round++)
        run_round(operation, ep, key, current_round == ROUND_OF_FAULT ? argv[4] : NULL);
    REQUIRE(self->callbacks == 0);
    puts("all correct");
    fflush(stdout);
    _exit(0);
}
