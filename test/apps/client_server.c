/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A UCP client and server that meet by socket address, each in a process of its own.
 * usage: client_server client|server ADDRESS PORT STORY...
 * Both sides are given the same stories, and each story has a connection of its own.
 */
#include "ucp_party.h"

#include <dlfcn.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST = 600000,
    WINDOW = 50000,
    BURST = 700, /* more messages than a sender has credits */
    IN_FLIGHT = 8
};

/* What a server tells its client of the memory that it may reach. */
typedef struct {
    uint64_t address;
    uint8_t key[512];
} window_t;

static bool is_server;
static party_t *self;
static struct addrinfo *place;
static ucp_conn_request_h request;
static ucs_status_t failure;
static ucp_tag_t story_number;
static uint8_t outgoing[LARGEST], incoming[LARGEST], expected[LARGEST];

static void fill(uint8_t *bytes, size_t size, bool from_server)
{
    uint32_t state = size + 2 * story_number + from_server;

    for (size_t i = 0; i < size; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = state >> 24;
    }
}

static void note_request(ucp_conn_request_h arrived, void *unused)
{
    (void)unused;
    REQUIRE(request == NULL);
    request = arrived;
}

static void note_failure(void *unused, ucp_ep_h ep, ucs_status_t status)
{
    (void)unused;
    (void)ep;
    REQUIRE(failure == UCS_OK);
    failure = status;
}

static ucp_listener_h start_listening(void)
{
    ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {place->ai_addr, place->ai_addrlen},
        .conn_handler = {note_request, NULL},
    };
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    ucp_listener_h listener;

    REQUIRE(ucp_listener_create(self->worker, &params, &listener) == UCS_OK);
    REQUIRE(ucp_listener_query(listener, &bound) == UCS_OK);
    printf("listening on %u\n", ntohs(((struct sockaddr_in *)&bound.sockaddr)->sin_port));
    return listener;
}

static ucp_conn_request_h next_request(void)
{
    while (request == NULL)
        progress_all();

    ucp_conn_request_h taken = request;
    request = NULL;
    return taken;
}

static ucp_ep_h open_endpoint(void)
{
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {note_failure, NULL},
    };
    ucp_ep_h ep;

    if (is_server) {
        params.field_mask |= UCP_EP_PARAM_FIELD_CONN_REQUEST;
        params.conn_request = next_request();
    } else {
        params.field_mask |= UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR;
        params.flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER;
        params.sockaddr = (ucs_sock_addr_t){place->ai_addr, place->ai_addrlen};
    }
    failure = UCS_OK;
    REQUIRE(ucp_ep_create(self->worker, &params, &ep) == UCS_OK);
    return ep;
}

static ucs_status_t close_endpoint(ucp_ep_h ep, uint32_t flags)
{
    ucp_request_param_t options = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = flags};

    return finish(ucp_ep_close_nbx(ep, &options));
}

static void await_failure(ucp_ep_h ep, const char *story)
{
    while (failure == UCS_OK)
        progress_all();
    printf("%s: %s\n", story, ucs_status_string(failure));
    close_endpoint(ep, UCP_EP_CLOSE_FLAG_FORCE);
}

static ucs_status_ptr_t start_send(ucp_ep_h ep, const void *bytes, size_t size)
{
    return ucp_tag_send_nbx(ep, bytes, size, story_number, &no_options);
}

static void receive(void *bytes, size_t size)
{
    void *pending = ucp_tag_recv_nbx(self->worker, bytes, size, story_number, -1, &no_options);

    while (UCS_PTR_IS_PTR(pending) && ucp_request_check_status(pending) == UCS_INPROGRESS) {
        if (failure != UCS_OK)
            printf("failed early: %s\n", ucs_status_string(failure));
        REQUIRE(failure == UCS_OK);
        progress_all();
    }
    REQUIRE(finish(pending) == UCS_OK);
}

static void send_pattern(ucp_ep_h ep, size_t size)
{
    fill(outgoing, size, is_server);
    REQUIRE(finish(start_send(ep, outgoing, size)) == UCS_OK);
}

static void receive_pattern(size_t size)
{
    receive(incoming, size);
    fill(expected, size, !is_server);
    REQUIRE(memcmp(incoming, expected, size) == 0);
}

static void offer_window(ucp_ep_h ep)
{
    static uint8_t memory[WINDOW];
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = memory,
        .length = sizeof(memory),
    };
    window_t window = {.address = (uintptr_t)memory};
    ucp_mem_h handle;
    void *key;
    size_t size;

    fill(memory, WINDOW, true);
    REQUIRE(ucp_mem_map(self->context, &params, &handle) == UCS_OK);
    REQUIRE(ucp_rkey_pack(self->context, handle, &key, &size) == UCS_OK);
    REQUIRE(size <= sizeof(window.key));
    memcpy(window.key, key, size);
    ucp_rkey_buffer_release(key);
    REQUIRE(finish(start_send(ep, &window, sizeof(window))) == UCS_OK);

    receive_pattern(1);
    fill(expected, WINDOW, false);
    REQUIRE(memcmp(memory, expected, WINDOW) == 0);
    ucp_mem_unmap(self->context, handle);
}

static void use_window(ucp_ep_h ep)
{
    window_t window;
    ucp_rkey_h key;

    receive(&window, sizeof(window));
    REQUIRE(ucp_ep_rkey_unpack(ep, window.key, &key) == UCS_OK);
    REQUIRE(finish(ucp_get_nbx(ep, incoming, WINDOW, window.address, key, &no_options)) == UCS_OK);
    fill(expected, WINDOW, true);
    REQUIRE(memcmp(incoming, expected, WINDOW) == 0);

    fill(outgoing, WINDOW, false);
    REQUIRE(finish(ucp_put_nbx(ep, outgoing, WINDOW, window.address, key, &no_options)) == UCS_OK);
    REQUIRE(flush(ep) == UCS_OK);
    ucp_rkey_destroy(key);
    send_pattern(ep, 1);
}

/* Short, eager and rendezvous messages both ways, then a get and a put. */
static ucp_ep_h open_and_exchange(void)
{
    static const size_t sizes[] = {8, 3000, 7000, 40000, LARGEST};
    ucp_ep_h ep = open_endpoint();

    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        if (is_server)
            receive_pattern(sizes[i]);
        send_pattern(ep, sizes[i]);
        if (!is_server)
            receive_pattern(sizes[i]);
    }
    (is_server ? offer_window : use_window)(ep);
    ucp_ep_print_info(ep, stdout);
    return ep;
}

/* The simulator gives a process's QPs the first numbers of one block of 65536. */
static void print_paths(void)
{
    static const char *const names[] = {"dci",        "port",      "dlid",          "is_global",
                                        "gid_index",  "sl",        "traffic_class", "hop_limit",
                                        "flow_label", "udp_sport", "path_mtu",      "pkey_index"};
    bool (*attribute)(uint32_t, const char *, uint64_t *) =
        dlsym(RTLD_DEFAULT, "mlx5sim_qp_attribute");

    REQUIRE(attribute != NULL);
    for (uint32_t i = 0; i < 1 << 16; i++) {
        uint32_t number = i >> 8 << 16 | (i & 0xff);
        uint64_t value;

        if (!attribute(number, "dest_qp", &value) || value == 0 || value >> 16 == number >> 16)
            continue;
        printf("path");
        for (size_t n = 0; n < sizeof(names) / sizeof(names[0]); n++) {
            REQUIRE(attribute(number, names[n], &value));
            /* Stock sets more bits of a flow label than a packet has. */
            printf(" %s=%lu", names[n], value & 0xfffff);
        }
        printf("\n");
    }
}

static void trade_bursts(ucp_ep_h ep)
{
    for (unsigned turn = 0; turn < 2; turn++) {
        for (size_t size = 1; size <= BURST; size++) {
            if (turn == is_server)
                send_pattern(ep, size);
            else
                receive_pattern(size);
        }
    }
}

/* A close that flushes delivers what was sent just before it. */
static void end_by_flush(ucp_ep_h ep, bool is_closer, const char *story)
{
    if (!is_closer) {
        send_pattern(ep, 1);
        receive_pattern(100);
        await_failure(ep, story);
        return;
    }
    receive_pattern(1);
    send_pattern(ep, 100);
    REQUIRE(close_endpoint(ep, 0) == UCS_OK);
}

static void end_by_force(ucp_ep_h ep, bool is_closer, const char *story)
{
    if (!is_closer) {
        send_pattern(ep, 1);
        await_failure(ep, story);
        return;
    }
    receive_pattern(1);
    REQUIRE(close_endpoint(ep, UCP_EP_CLOSE_FLAG_FORCE) == UCS_OK);
}

/* The victim never receives the survivor's large messages, so they are in flight as it dies. */
static void end_by_death(ucp_ep_h ep, bool is_victim, const char *story)
{
    ucs_status_ptr_t sends[IN_FLIGHT];

    if (is_victim) {
        receive_pattern(1);
        raise(SIGKILL);
    }
    for (unsigned i = 0; i < IN_FLIGHT; i++)
        sends[i] = ucp_tag_send_nbx(ep, incoming, LARGEST, ~story_number, &no_options);
    send_pattern(ep, 1);
    await_failure(ep, story);
    for (unsigned i = 0; i < IN_FLIGHT; i++)
        REQUIRE(finish(sends[i]) != UCS_OK);
}

static void tell(const char *story, ucp_listener_h listener)
{
    const char *deed = strchr(story, '-');
    bool is_actor = strncmp(story, is_server ? "server" : "client", 6) == 0;

    REQUIRE(deed != NULL);
    if (strcmp(story, "server-rejects") == 0 && is_server) {
        REQUIRE(ucp_listener_reject(listener, next_request()) == UCS_OK);
    } else if (strcmp(story, "server-rejects") == 0 || strcmp(story, "server-absent") == 0) {
        await_failure(open_endpoint(), story);
    } else if (strcmp(story, "show-paths") == 0) {
        ucp_ep_h ep = open_and_exchange();

        print_paths();
        trade_bursts(ep);
        end_by_flush(ep, !is_server, story);
    } else if (strcmp(deed, "-flushes") == 0) {
        end_by_flush(open_and_exchange(), is_actor, story);
    } else if (strcmp(deed, "-forces") == 0) {
        end_by_force(open_and_exchange(), is_actor, story);
    } else {
        REQUIRE(strcmp(deed, "-dies") == 0);
        end_by_death(open_and_exchange(), is_actor, story);
    }
}

int main(int argc, char **argv)
{
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};

    setlinebuf(stdout);
    REQUIRE(argc > 4 && getaddrinfo(argv[2], argv[3], &numeric, &place) == 0);
    is_server = strcmp(argv[1], "server") == 0;
    self = party_join(UCP_FEATURE_TAG | UCP_FEATURE_RMA);

    ucp_listener_h listener = is_server ? start_listening() : NULL;
    for (story_number = 4; story_number < (unsigned)argc; story_number++)
        tell(argv[story_number], listener);
    if (is_server)
        ucp_listener_destroy(listener);
    party_leave(self);
    ucp_cleanup(self->context);
    freeaddrinfo(place);
    printf("ended well\n");
    return 0;
}
