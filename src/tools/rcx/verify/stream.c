/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks that need many messages, so that rings wrap around and resources run out. */

/* It reads a pointer in front of the data, however that is aligned. */
__attribute__((no_sanitize("alignment"))) static inline void uct_iface_release_desc(void *desc);

#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/messages.h"

enum {
    LONGEST_IN_STREAM = 600,
    KEPT_BUFFERS = 32,
    PENDING_REQUESTS = 1000,
};

/* The first receive buffers that may be kept are checked again at the end of the stream. */
struct stream {
    struct side *side;
    unsigned sent;
    unsigned arrived;
    unsigned kept_count;
    struct {
        void *data;
        unsigned index;
    } kept[KEPT_BUFFERS];
};

static struct stream stream;

/* Mostly short, since that is where WQEs of mixed lengths wrap around the ring. */
static struct piece piece_at(unsigned index)
{
    const uint32_t mixed = index * 0x9e3779b1U >> 8;
    const size_t spread = mixed % 8 == 0 ? LONGEST_IN_STREAM : 64;
    return (struct piece){stream.side, index % (AREA_SIZE / 2),
                          sizeof(uint64_t) + mixed / 8 % spread};
}

static bool holds_message(const uint8_t *data, unsigned index)
{
    const struct piece piece = piece_at(index);
    for (size_t i = 0; i < piece.length; i++) {
        if (data[i] != source_byte(1 - stream.side->rank, piece.offset + i)) {
            return false;
        }
    }
    return true;
}

static ucs_status_t on_message(void *arg, void *data, size_t length, unsigned flags)
{
    (void)arg;
    const unsigned index = stream.arrived++;
    if (length != piece_at(index).length || !holds_message(data, index)) {
        fail("wrong data: message %u of the stream, of %zu bytes, is not the one of %zu that was "
             "sent",
             index, length, piece_at(index).length);
    }
    if (!(flags & UCT_CB_PARAM_FLAG_DESC) || stream.kept_count == KEPT_BUFFERS) {
        return UCS_OK;
    }
    stream.kept[stream.kept_count].data = data;
    stream.kept[stream.kept_count++].index = index;
    return UCS_INPROGRESS;
}

/* Returns UCS_OK or UCS_ERR_NO_RESOURCE. */
static ucs_status_t send_next(void)
{
    struct side *side = stream.side;
    struct piece piece = piece_at(stream.sent);
    const bool fits_short = piece.length <= side->node.attr.cap.am.max_short;
    const ucs_status_t status = stream.sent % 61 == 60 ? message_send_zcopy(&piece)
                                : fits_short           ? message_send_short(&piece)
                                                       : message_send_bcopy(&piece);
    if (status == UCS_ERR_NO_RESOURCE) {
        return status;
    }
    require(status, "post");
    side->completion.count += status == UCS_INPROGRESS;
    stream.sent++;
    return UCS_OK;
}

static void start_stream(struct side *side)
{
    stream = (struct stream){.side = side};
    side_set_handler(side, on_message, NULL);
    side_meet(side);
}

static void finish_stream(struct side *side)
{
    side_flush(side);
    const uint64_t due = side_swap(side, stream.sent);
    while (stream.arrived < due) {
        side_poll(side);
    }
    for (unsigned i = 0; i < stream.kept_count; i++) {
        if (!holds_message(stream.kept[i].data, stream.kept[i].index)) {
            fail("wrong data: the buffer of message %u changed while the handler kept it",
                 stream.kept[i].index);
        }
        uct_iface_release_desc(stream.kept[i].data);
    }
}

/* By default it is long enough to wrap every 16-bit index and to need many credit grants. */
bool check_stream(struct side *side)
{
    start_stream(side);
    while (stream.sent < side->stream_length) {
        side_must_retry(side, send_next());
    }
    finish_stream(side);
    return true;
}

static uct_pending_req_t requests[PENDING_REQUESTS];
static unsigned requests_run;

static ucs_status_t run_request(uct_pending_req_t *request)
{
    if (request != &requests[requests_run]) {
        fail("pending request %td was run where number %u was due", request - requests,
             requests_run);
    }
    const ucs_status_t status = send_next();
    requests_run += status == UCS_OK;
    return status;
}

/* Fills the endpoint, and queues more than it can take at once: they must all go, in order. */
bool check_pending(struct side *side)
{
    start_stream(side);
    for (unsigned queued = 0; queued < PENDING_REQUESTS;) {
        side_check_deadline(side);
        if (queued == 0 && send_next() == UCS_OK) {
            continue;
        }
        requests[queued].func = run_request;
        const ucs_status_t status = uct_ep_pending_add(side->ep, &requests[queued], 0);
        if (status != UCS_ERR_BUSY) {
            require(status, "queue a request");
            queued++;
        }
    }
    while (requests_run < PENDING_REQUESTS) {
        side_poll(side);
    }
    finish_stream(side);
    return true;
}
