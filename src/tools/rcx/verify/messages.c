/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of active messages, and of the connection that carries them. */
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/pieces.h"

#include <poll.h>
#include <string.h>

enum {
    ZCOPY_HEADER = 5,
    LONGEST_IN_STREAM = 600,
    WAKEUPS = 8,
    WAKEUP_LIMIT_MS = 20000,
};

typedef ucs_status_t (*send_function)(struct piece *piece);

static ucs_status_t send_short(struct piece *piece)
{
    uint64_t header;
    memcpy(&header, piece_source(piece), sizeof(header));
    return uct_ep_am_short(piece->side->ep, VERIFY_AM_ID, header,
                           piece_source(piece) + sizeof(header), piece->length - sizeof(header));
}

static ucs_status_t send_short_iov(struct piece *piece)
{
    uct_iov_t iov[2];
    const size_t count = piece_split(piece, &piece->side->source, iov);
    return uct_ep_am_short_iov(piece->side->ep, VERIFY_AM_ID, iov, count);
}

static ucs_status_t send_bcopy(struct piece *piece)
{
    const ssize_t packed = uct_ep_am_bcopy(piece->side->ep, VERIFY_AM_ID, piece_pack, piece, 0);
    return packed < 0 ? (ucs_status_t)packed : UCS_OK;
}

static ucs_status_t send_zcopy(struct piece *piece)
{
    struct side *side = piece->side;
    const struct piece payload = {side, piece->offset + ZCOPY_HEADER, piece->length - ZCOPY_HEADER};
    uct_iov_t iov[2];
    const size_t count = piece_split(&payload, &side->source, iov);
    return uct_ep_am_zcopy(side->ep, VERIFY_AM_ID, piece_source(piece), ZCOPY_HEADER, iov, count, 0,
                           &side->completion);
}

static bool exchange(struct side *side, send_function send, size_t least, size_t most)
{
    static struct pieces pieces;
    pieces_plan(&pieces, side, (struct size_range){least, most, false});
    side_set_handler(side, pieces_on_message, &pieces);
    side_meet(side);

    for (unsigned i = 0; i < pieces.count; i++) {
        while (side_must_retry_async(side, send(&pieces.items[i]))) {
        }
    }
    pieces_finish(&pieces, side);
    return true;
}

bool check_am_short(struct side *side)
{
    return exchange(side, send_short, sizeof(uint64_t), side->node.attr.cap.am.max_short);
}

bool check_am_short_iov(struct side *side)
{
    return exchange(side, send_short_iov, 0, side->node.attr.cap.am.max_short);
}

bool check_am_bcopy(struct side *side)
{
    return exchange(side, send_bcopy, 0, side->node.attr.cap.am.max_bcopy);
}

bool check_am_zcopy(struct side *side)
{
    return exchange(side, send_zcopy, ZCOPY_HEADER, side->node.attr.cap.am.max_zcopy);
}

struct stream {
    struct side *side;
    unsigned arrived;
};

/* Mostly short, since that is where WQEs of mixed lengths wrap around the ring. */
static struct piece stream_piece(struct side *side, unsigned index)
{
    const uint32_t mixed = index * 0x9e3779b1U >> 8;
    const size_t spread = mixed % 8 == 0 ? LONGEST_IN_STREAM : 64;
    return (struct piece){side, index % (AREA_SIZE / 2), sizeof(uint64_t) + mixed / 8 % spread};
}

static ucs_status_t on_stream_message(void *arg, void *data, size_t length, unsigned flags)
{
    (void)flags;
    struct stream *stream = arg;
    const struct piece due = stream_piece(stream->side, stream->arrived);
    bool is_right = length == due.length;
    for (size_t i = 0; is_right && i < length; i++) {
        is_right =
            ((const uint8_t *)data)[i] == source_byte(1 - stream->side->rank, due.offset + i);
    }
    if (!is_right) {
        fail("wrong data: message %u of the stream, of %zu bytes, is not the one of %zu that was "
             "sent",
             stream->arrived, length, due.length);
    }
    stream->arrived++;
    return UCS_OK;
}

static void send_in_stream(struct side *side, unsigned index)
{
    struct piece piece = stream_piece(side, index);
    const bool fits_short = piece.length <= side->node.attr.cap.am.max_short;
    const send_function send = index % 61 == 60 ? send_zcopy : fits_short ? send_short : send_bcopy;
    while (side_must_retry_async(side, send(&piece))) {
    }
}

static struct stream *start_stream(struct side *side)
{
    static struct stream stream;
    stream = (struct stream){side, 0};
    side_set_handler(side, on_stream_message, &stream);
    side_meet(side);
    return &stream;
}

/* By default it is long enough to wrap every 16-bit index and to need many credit grants. */
bool check_stream(struct side *side)
{
    const struct stream *stream = start_stream(side);
    for (unsigned i = 0; i < side->stream_length; i++) {
        send_in_stream(side, i);
    }
    side_flush(side);
    while (stream->arrived < side->stream_length) {
        side_poll(side);
    }
    return true;
}

static void arm(struct side *side)
{
    ucs_status_t status;
    do {
        while (uct_worker_progress(side->node.worker) != 0) {
        }
        status = uct_iface_event_arm(side->node.iface, UCT_EVENT_RECV);
    } while (status == UCS_ERR_BUSY && !deadline_passed(side->deadline));
    require(status, "arm the interface");
}

/* Rank by rank, one side sleeps on its event descriptor until the other's message wakes it. */
bool check_wakeup(struct side *side)
{
    const struct stream *stream = start_stream(side);
    struct pollfd event = {.events = POLLIN};
    require(uct_iface_event_fd_get(side->node.iface, &event.fd), "get the event descriptor");

    for (unsigned turn = 0; turn < 2 * WAKEUPS; turn++) {
        char armed = 1;
        if (turn % 2 == side->rank) {
            channel_receive(side->channel, &armed, 1);
            send_in_stream(side, turn / 2);
            side_flush(side);
        } else {
            arm(side);
            channel_send(side->channel, &armed, 1);
            if (poll(&event, 1, WAKEUP_LIMIT_MS) != 1) {
                fail("a message did not wake the receiver within %d ms", WAKEUP_LIMIT_MS);
            }
            while (stream->arrived <= turn / 2) {
                side_poll(side);
            }
        }
        side_meet(side);
    }
    return true;
}

bool check_keepalive(struct side *side)
{
    require(uct_ep_check(side->ep, 0, NULL), "check the endpoint");
    side_flush(side);
    return true;
}
