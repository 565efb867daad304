/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A UCP program that loses a peer: lost_peer ENDPOINT STORY. It also has a healthy peer, on an
 * endpoint of the opposite kind. A story that ends by itself prints "ended well".
 */
#include "ucp_party.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Well beyond the FAILURE_GRACE that the tests set, and beyond what rcx takes for work. */
#define LINGER_SECONDS  2
#define COMPUTE_SECONDS 4

enum {
    FEATURES = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP,
    LARGE = 1 << 20,
    MESSAGES_FOR_A_GRANT = 450
};

typedef struct {
    const char *name;
    ucp_err_handling_mode_t mode;
    bool with_callback;
} kind_t;

static const kind_t kinds[] = {
    {"plain", UCP_ERR_HANDLING_MODE_NONE, false},
    {"mode-only", UCP_ERR_HANDLING_MODE_PEER, false},
    {"callback-only", UCP_ERR_HANDLING_MODE_NONE, true},
    {"handled", UCP_ERR_HANDLING_MODE_PEER, true},
};

static const kind_t *kind;
static party_t *self, *doomed, *healthy;
static ucp_ep_h to_healthy;
static char outgoing[LARGE], incoming[LARGE];

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static ucs_status_ptr_t post_send(ucp_ep_h ep, size_t length)
{
    return ucp_tag_send_nbx(ep, outgoing, length, 0, &no_options);
}

static ucs_status_t receive(party_t *party)
{
    return finish(ucp_tag_recv_nbx(party->worker, incoming, LARGE, 0, 0, &no_options));
}

static void deliver(ucp_ep_h ep, party_t *to)
{
    REQUIRE(finish(post_send(ep, 8)) == UCS_OK && receive(to) == UCS_OK && flush(ep) == UCS_OK);
}

static ucp_ep_h connect_well(party_t *from, party_t *to)
{
    ucp_ep_h ep = party_connect(from, to, kind->mode, kind->with_callback);

    deliver(ep, to);
    deliver(ep, to);
    return ep;
}

/* The send itself succeeds, as a short one does. */
static ucp_ep_h send_into_the_void(void)
{
    ucp_ep_h ep = connect_well(self, doomed);

    party_leave(doomed);
    REQUIRE(finish(post_send(ep, 8)) == UCS_OK);
    return ep;
}

static ucp_ep_h lose_a_message(void)
{
    ucp_ep_h ep = send_into_the_void();

    REQUIRE(flush(ep) != UCS_OK);
    REQUIRE(self->callbacks == kind->with_callback);
    return ep;
}

static void linger(void)
{
    for (double end = seconds() + LINGER_SECONDS; seconds() < end;)
        progress_all();
}

static void polls_for_ever(void)
{
    send_into_the_void();
    receive(self);
}

static void sleeps_for_ever(void)
{
    send_into_the_void();
    for (;;) {
        if (ucp_worker_progress(self->worker) == 0)
            ucp_worker_wait(self->worker);
    }
}

static void idles(void)
{
    lose_a_message();
    linger();
}

static void closes_afterwards(void)
{
    finish(ucp_ep_close_nbx(lose_a_message(), &no_options));
    linger();
}

static void closes_meanwhile(void)
{
    finish(ucp_ep_close_nbx(send_into_the_void(), &no_options));
    linger();
}

static void computes(void)
{
    lose_a_message();
    sleep(COMPUTE_SECONDS);
    progress_all();
}

static void talks_to_others(void)
{
    lose_a_message();
    for (double end = seconds() + LINGER_SECONDS; seconds() < end;)
        deliver(to_healthy, healthy);
}

static void exit_at_once(void *request, ucs_status_t status, void *unused)
{
    (void)request;
    (void)unused;
    exit(status == UCS_OK ? 2 : 1);
}

static void exits_from_a_completion(void)
{
    ucp_request_param_t options = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK,
                                   .cb.send = exit_at_once};

    finish(ucp_ep_flush_nbx(send_into_the_void(), &options));
}

/* All that is lost is the grant of credits that the peer's messages ask for. */
static void outlives_a_sender(void)
{
    ucp_ep_h ours = party_connect(self, doomed, kind->mode, kind->with_callback);
    ucp_ep_h theirs = connect_well(doomed, self);
    ucp_worker_h worker = self->worker;

    deliver(ours, doomed);
    self->worker = NULL; /* so that it reads nothing yet */
    for (int i = 0; i < MESSAGES_FOR_A_GRANT; i++)
        REQUIRE(finish(post_send(theirs, 8)) == UCS_OK);
    REQUIRE(flush(theirs) == UCS_OK);
    party_leave(doomed);

    self->worker = worker;
    for (int i = 0; i < MESSAGES_FOR_A_GRANT; i++)
        REQUIRE(receive(self) == UCS_OK);
    REQUIRE(flush(ours) != UCS_OK);
    linger();
}

/* The program has no endpoint to this peer, so UCP fetches the message over one of its own. */
static void fetches_from_a_stranger(void)
{
    ucp_tag_recv_info_t found;

    REQUIRE(UCS_PTR_IS_PTR(post_send(connect_well(doomed, self), LARGE)));
    while (ucp_tag_probe_nb(self->worker, 0, 0, 0, &found) == NULL)
        progress_all();
    inject("loss=1");
    REQUIRE(receive(self) != UCS_OK);
    inject("clear");
    linger();
}

static const struct {
    const char *name;
    void (*tell)(void);
} stories[] = {
    {"polls-for-ever", polls_for_ever},
    {"sleeps-for-ever", sleeps_for_ever},
    {"idles", idles},
    {"closes-afterwards", closes_afterwards},
    {"closes-meanwhile", closes_meanwhile},
    {"computes", computes},
    {"talks-to-others", talks_to_others},
    {"exits-from-a-completion", exits_from_a_completion},
    {"outlives-a-sender", outlives_a_sender},
    {"fetches-from-a-stranger", fetches_from_a_stranger},
};

int main(int argc, char **argv)
{
    void (*story)(void) = NULL;

    REQUIRE(argc == 3);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        kind = strcmp(argv[1], kinds[i].name) == 0 ? &kinds[i] : kind;
    for (size_t i = 0; i < COUNT_OF(stories); i++)
        story = strcmp(argv[2], stories[i].name) == 0 ? stories[i].tell : story;
    REQUIRE(kind != NULL && story != NULL);

    self = party_join(FEATURES);
    doomed = party_join(FEATURES);
    healthy = party_join(FEATURES);
    to_healthy =
        party_connect(self, healthy,
                      kind->with_callback ? UCP_ERR_HANDLING_MODE_NONE : UCP_ERR_HANDLING_MODE_PEER,
                      !kind->with_callback);
    deliver(to_healthy, healthy);

    story();
    deliver(to_healthy, healthy);
    puts("ended well");
    fflush(stdout);
    _exit(0);
}
