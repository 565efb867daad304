/* SPDX-License-Identifier: BSD-3-Clause */
/* One of the two processes of a scenario. */
#include "tools/rcx/verify/side.h"

#include "tools/rcx/support/adapter.h"

#include <string.h>

enum {
    CHECK_SECONDS = 60,
    POLLS_PER_LOOK_AROUND = 1024,
};

struct introduction {
    struct ep_address address;
    struct region_key source;
    struct region_key window;
};

uint8_t source_byte(unsigned rank, size_t offset)
{
    return (uint8_t)(((uint32_t)(2 * offset + rank) * 0x9e3779b1U >> 16) % 255 + 1);
}

static void on_completion(uct_completion_t *completion)
{
    (void)completion;
    fail("an operation completed more than once");
}

static void open_node(struct side *side, const struct scenario *scenario,
                      const uct_iface_params_t *extra)
{
    const ucs_status_t status =
        node_try_open(&side->node, &side->domain, scenario->transports[side->rank], extra);
    const bool lacks_feature =
        scenario->is_optional && (status == UCS_ERR_UNSUPPORTED ||
                                  (status == UCS_OK && (scenario->checks & CHECKS_TAGS) &&
                                   !(side->node.attr.cap.flags & UCT_IFACE_FLAG_TAG_EAGER_BCOPY)));
    if (!lacks_feature) {
        require(status, "open the interface");
    }

    uint8_t peer_lacks_feature;
    channel_send(side->channel, &(uint8_t){lacks_feature}, 1);
    channel_receive(side->channel, &peer_lacks_feature, 1);
    if (lacks_feature || peer_lacks_feature) {
        skip("not offered on this adapter");
    }
}

void side_open(struct side *side, const struct scenario *scenario, const char *device,
               const uct_iface_params_t *extra)
{
    node_open_domain(&side->domain, scenario->transports[side->rank], device);
    open_node(side, scenario, extra);
    side->completion = (uct_completion_t){.func = on_completion, .count = 1, .status = UCS_OK};
    side->source = region_create(&side->domain, AREA_SIZE);
    side->window = region_create(&side->domain, AREA_SIZE);
    for (size_t offset = 0; offset < AREA_SIZE; offset++) {
        side->source.bytes[offset] = source_byte(side->rank, offset);
    }

    struct introduction ours = {.source = side->source.key, .window = side->window.key};
    struct introduction theirs;
    side->ep = node_create_ep(&side->node, &ours.address);
    channel_send(side->channel, &ours, sizeof(ours));
    channel_receive(side->channel, &theirs, sizeof(theirs));
    node_connect(side->ep, &theirs.address);
    side->peer_source = theirs.source;
    side->peer_window = theirs.window;
    side->peer_source_rkey = region_key_unpack(&side->domain, &theirs.source);
    side->peer_window_rkey = region_key_unpack(&side->domain, &theirs.window);
}

void side_close(struct side *side)
{
    side_begin_check(side);
    side_flush(side);
    side_meet(side);
    uct_ep_destroy(side->ep);
    node_close(&side->node);
    region_destroy(&side->domain, &side->source);
    region_destroy(&side->domain, &side->window);
    domain_close(&side->domain);
}

void side_begin_check(struct side *side)
{
    side->deadline = deadline_in(CHECK_SECONDS);
    memset(side->window.bytes, 0, AREA_SIZE);
    side_meet(side);
}

void side_poll(struct side *side)
{
    if (uct_worker_progress(side->node.worker) != 0) {
        return;
    }
    adapter_yield();
    if (++side->idle_polls % POLLS_PER_LOOK_AROUND != 0) {
        return;
    }
    if (deadline_passed(side->deadline)) {
        fail("stalled: not finished within %d s", CHECK_SECONDS);
    }
    /* A peer that has finished closes too, after a last word that is still to be read. */
    char word;
    if (channel_is_closed(side->channel) && recv(side->channel.fd, &word, 1, MSG_PEEK) <= 0) {
        fail(PEER_GONE);
    }
}

bool side_must_retry(struct side *side, ucs_status_t status)
{
    if (status == UCS_ERR_NO_RESOURCE) {
        side_poll(side);
        return true;
    }
    require(status, "post");
    return false;
}

bool side_must_retry_async(struct side *side, ucs_status_t status)
{
    side->completion.count += status == UCS_INPROGRESS;
    return side_must_retry(side, status);
}

void side_flush(struct side *side)
{
    while (side_must_retry_async(side, uct_ep_flush(side->ep, 0, &side->completion))) {
    }
    while (side->completion.count > 1) {
        side_poll(side);
    }
    require(side->completion.status, "complete an operation");
}

uint64_t side_swap(struct side *side, uint64_t value)
{
    channel_send(side->channel, &value, sizeof(value));
    while (!channel_is_readable(side->channel)) {
        side_poll(side);
    }
    channel_receive(side->channel, &value, sizeof(value));
    return value;
}

uint64_t side_agree_on_least(struct side *side, uint64_t value)
{
    const uint64_t theirs = side_swap(side, value);
    return theirs < value ? theirs : value;
}

void side_meet(struct side *side)
{
    side_swap(side, 0);
}

void side_set_handler(struct side *side, uct_am_callback_t handler, void *arg)
{
    require(uct_iface_set_am_handler(side->node.iface, VERIFY_AM_ID, handler, arg, 0),
            "set a message handler");
}
