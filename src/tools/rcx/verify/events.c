/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks that a side which sleeps on its event descriptor is woken. */
#include "tools/rcx/support/ucx.h"
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/memory.h"
#include "tools/rcx/verify/messages.h"

#include <poll.h>

enum {
    LONGEST = 100,
    WAKEUP_LIMIT_MS = 20000,
};

static struct pieces pieces;

static void arm(struct side *side, unsigned events)
{
    ucs_status_t status;
    do {
        side_check_deadline(side);
        while (ucx_progress(side->node.worker) != 0) {
        }
        status = uct_iface_event_arm(side->node.iface, events);
    } while (status == UCS_ERR_BUSY);
    require(status, "arm the interface");
}

static void sleep_until(const struct side *side, const char *event)
{
    struct pollfd watched = {.events = POLLIN};
    require(uct_iface_event_fd_get(side->node.iface, &watched.fd), "get the event descriptor");
    if (poll(&watched, 1, WAKEUP_LIMIT_MS) != 1) {
        fail("%s did not wake the process within %d ms", event, WAKEUP_LIMIT_MS);
    }
}

static void sleep_for_message(struct side *side, unsigned index)
{
    arm(side, UCT_EVENT_RECV);
    channel_send(side->channel, "", 1);
    sleep_until(side, "a message");
    while (pieces.arrived <= index) {
        side_poll(side);
    }
}

static void wake_peer(struct side *side, unsigned index)
{
    char armed;
    channel_receive(side->channel, &armed, 1);
    while (side_must_retry(side, message_send_bcopy(&pieces.items[index]))) {
    }
    side_flush(side);
}

/* The sides take turns to sleep. */
bool check_wakeup_receive(struct side *side)
{
    pieces_plan(&pieces, side, (struct size_range){1, LONGEST, true});
    side_set_handler(side, pieces_on_message, &pieces);
    side_meet(side);
    for (unsigned turn = 0; turn < 2 * pieces.count; turn++) {
        (turn % 2 == side->rank ? wake_peer : sleep_for_message)(side, turn / 2);
        side_meet(side);
    }
    pieces_check(&pieces);
    return true;
}

bool check_wakeup_send(struct side *side)
{
    pieces_plan(&pieces, side, (struct size_range){1, LONGEST, true});
    for (unsigned i = 0; i < pieces.count; i++) {
        arm(side, UCT_EVENT_SEND_COMP);
        if (side_must_retry_async(side, memory_get_bcopy(&pieces.items[i]))) {
            fail("an idle endpoint has no resources");
        }
        sleep_until(side, "the completion of a get");
        side_flush(side);
    }
    side_meet(side);
    pieces_check(&pieces);
    return true;
}
