/* SPDX-License-Identifier: BSD-3-Clause */
/* One of the two processes of a scenario. */
#include "tools/rcx/verify/side.h"

#include "tools/rcx/support/adapter_control.h"
#include "tools/rcx/support/ucx.h"
#include "tools/rcx/verify/demand.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/debug/log_def.h>

enum {
    CHECK_SECONDS = 60,
    POLLS_PER_LOOK_AROUND = 1024,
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

/* For the log handler, which takes no argument of ours. */
static const struct scenario *scenario_in_hand;
static bool setting_was_replaced;

static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)level, (void)component;
    static const char prefix[] = "_MLX5_";
    char message[1024];
    va_list copy;
    va_copy(copy, arguments);
    vsnprintf(message, sizeof(message), format, copy);
    va_end(copy);

    for (const char *const *setting = scenario_in_hand->settings; *setting != NULL; setting++) {
        const char *found = strstr(*setting, prefix);
        char note[128];
        snprintf(note, sizeof(note), " %s cannot be honoured",
                 found != NULL && strncmp(*setting, "UCX_IB_", 7) != 0 ? found + strlen(prefix)
                                                                       : *setting);
        setting_was_replaced |= strstr(message, note) != NULL;
    }
    return UCS_LOG_FUNC_RC_CONTINUE;
}

/* rcx does without what the adapter lacks, and says so when it is first asked for its address. */
static bool replaces_a_setting(const struct node *node, const struct scenario *scenario)
{
    uct_device_addr_t *address = allocate(1, node->attr.device_addr_len);
    scenario_in_hand = scenario;
    ucs_log_push_handler(on_log);
    require(uct_iface_get_device_address(node->iface, address), "get the device's address");
    ucs_log_pop_handler();
    free(address);
    return setting_was_replaced;
}

static void skip_if_either_lacks(const struct side *side, bool lacks_feature)
{
    uint8_t peer_lacks_feature;
    channel_send(side->channel, &(uint8_t){lacks_feature}, 1);
    channel_receive(side->channel, &peer_lacks_feature, 1);
    if (lacks_feature || peer_lacks_feature) {
        skip("not offered on this adapter");
    }
}

static void open_node(struct side *side, const struct scenario *scenario,
                      const uct_iface_params_t *extra)
{
    demand_skip_if_unmet(side, scenario->demand);
    opening_watch();
    const ucs_status_t status = node_try_open(&side->node, &side->domain, side->transport, extra);
    const struct opening opening = opening_take();
    const bool lacks_feature = scenario->demand == DEMANDS_SETTINGS &&
                               (status == UCS_ERR_UNSUPPORTED ||
                                (status == UCS_OK && replaces_a_setting(&side->node, scenario)) ||
                                (status == UCS_OK && (scenario->checks & CHECKS_TAGS) &&
                                 !(side->node.attr.cap.flags & UCT_IFACE_FLAG_TAG_EAGER_BCOPY)));

    /* Before any failure: stock has other errors for what the adapter lacks. */
    skip_if_either_lacks(side, lacks_feature);
    require(status, "open the interface");
    demand_check(scenario->demand, opening);
}

void side_open(struct side *side, const struct scenario *scenario, const char *device,
               const uct_iface_params_t *extra)
{
    side->transport = scenario->transports[side->rank];
    if (transport_optional_service(side->transport) != NULL) {
        skip_if_either_lacks(
            side, !domain_open(&side->domain, transport_uct_name(side->transport), device));
    } else {
        node_open_domain(&side->domain, side->transport, device);
    }
    open_node(side, scenario, extra);
    side->completion = (uct_completion_t){.func = on_completion, .count = 1, .status = UCS_OK};
    side->source = region_create(&side->domain, AREA_SIZE);
    side->window = region_create(&side->domain, AREA_SIZE);
    for (size_t offset = 0; offset < AREA_SIZE; offset++) {
        side->source.bytes[offset] = source_byte(side->rank, offset);
    }

    struct ep_address ours;
    struct ep_address theirs;
    side->ep = node_create_ep(&side->node, &ours);
    channel_send(side->channel, &ours, sizeof(ours));
    channel_receive(side->channel, &theirs, sizeof(theirs));
    side->has_flush_key = node_connect_for_remote_flush(&side->node, &side->ep, &theirs);

    side_begin_check(side);
    side->peer_source = side_swap_regions(side, &side->source);
    side->peer_window = side_swap_regions(side, &side->window);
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

void side_check_deadline(const struct side *side)
{
    if (deadline_passed(side->deadline)) {
        fail("stalled: not finished within %d s", CHECK_SECONDS);
    }
}

void side_poll(struct side *side)
{
    if (ucx_progress(side->node.worker) != 0) {
        return;
    }
    adapter_yield();
    if (++side->idle_polls % POLLS_PER_LOOK_AROUND != 0) {
        return;
    }
    side_check_deadline(side);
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

static void swap(struct side *side, void *data, size_t size)
{
    channel_send(side->channel, data, size);
    while (!channel_is_readable(side->channel)) {
        side_poll(side);
    }
    channel_receive(side->channel, data, size);
}

uint64_t side_swap(struct side *side, uint64_t value)
{
    swap(side, &value, sizeof(value));
    return value;
}

struct remote_region side_swap_regions(struct side *side, const struct region *ours)
{
    struct region_key key = ours->key;
    swap(side, &key, sizeof(key));
    return region_reach(&side->domain, &key);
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
