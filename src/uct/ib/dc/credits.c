/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes and answers requests for credits, and matches grants to them. */
#include "uct/ib/dc/credits.h"

#include "uct/ib/dc/conn.h"
#include "uct/ib/proto/control.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/rx/poll.h"

/* Both are in the sender's byte order. The receiver only returns the first two numbers. */
typedef struct __attribute__((packed)) {
    uint8_t header[RCX_AM_HEADER_SIZE];
    uint64_t endpoint, number;
} grant_t;

typedef struct __attribute__((packed)) {
    grant_t echo;
    int32_t is_global;
    uint8_t gid[16];
} request_t;

void rcx_dc_credits_init(rcx_dc_iface_t *dc)
{
    const rcx_plan_t *plan = &dc->common.plan;
    bool is_on = plan->hard_credits != 0;

    dc->credits.kept_back = is_on ? plan->hard_credits : plan->window;
    dc->credits.endless = is_on ? 0 : UINT16_MAX;
    dc->credits.next_due = UINT64_MAX;
    for (size_t i = 0; i < RCX_DC_REQUEST_BUCKETS; i++)
        ucs_list_head_init(&dc->credits.unanswered[i]);
}

uint16_t rcx_dc_first_credits(const rcx_dc_iface_t *dc)
{
    return dc->common.plan.window - dc->credits.kept_back;
}

static ucs_list_link_t *bucket_of(rcx_dc_iface_t *dc, uint64_t number)
{
    return &dc->credits.unanswered[number % RCX_DC_REQUEST_BUCKETS];
}

static uint64_t now(const rcx_dc_iface_t *dc)
{
    return __atomic_load_n(&dc->tick, __ATOMIC_RELAXED);
}

static void look_again_at(rcx_dc_iface_t *dc, uint64_t tick)
{
    __atomic_store_n(&dc->credits.next_due, rcx_min(dc->credits.next_due, tick), __ATOMIC_RELAXED);
}

/* The tick under way does not count. */
static void start_timer(rcx_dc_iface_t *dc, rcx_dc_conn_t *conn)
{
    conn->request.due = now(dc) + 1 + dc->common.plan.dc.request_ticks;
    conn->request.holds_up_a_post = false;
    look_again_at(dc, conn->request.due);
}

size_t rcx_dc_ask_for_credits(rcx_sender_t *sender, rcx_segment_t *body, rcx_ctrl_t *ctrl)
{
    rcx_dc_conn_t *conn = rcx_dc_conn_of(sender);
    rcx_dc_iface_t *dc = rcx_dc_conn_iface(conn);
    request_t *request = (request_t *)rcx_segment_set_inline(body, sizeof(*request));

    if (conn->request.number == 0) {
        conn->request.number = ++dc->credits.requests;
        ucs_list_add_tail(bucket_of(dc, conn->request.number), &conn->request.link);
    }
    start_timer(dc, conn);

    *request = (request_t){
        .echo.number = conn->request.number,
        .is_global = rcx_dc_ep_of(conn->common.ep)->is_global,
    };
    rcx_am_header_set(request->echo.header, RCX_FC_HARD_REQUEST);
    memcpy(request->gid, dc->common.port.address.gid.raw, sizeof(request->gid));
    ctrl->opcode = MLX5_OPCODE_SEND_IMM;
    memcpy(&ctrl->immediate, &dc->dct.number, sizeof(ctrl->immediate));
    return sizeof(*request);
}

bool rcx_dc_requests_are_due(const rcx_dc_iface_t *dc)
{
    return now(dc) >= __atomic_load_n(&dc->credits.next_due, __ATOMIC_RELAXED);
}

static void repeat_if_due(rcx_dc_iface_t *dc, rcx_dc_conn_t *conn)
{
    rcx_sender_t *sender = &conn->common.sender;

    if (now(dc) < conn->request.due) {
        look_again_at(dc, conn->request.due);
        return;
    }
    rcx_sq_settle(sender->sq);

    bool holds_up = rcx_fc_credits(&sender->fc, sender->user.messages) <= 0 &&
                    (conn->request.holds_up_a_post || sender->pending.first != NULL);
    start_timer(dc, conn);
    if (holds_up) {
        sender->fc.pending |= RCX_FC_PENDING_REQUEST;
        rcx_send_waiting_control(sender);
    }
}

void rcx_dc_repeat_requests(rcx_dc_iface_t *dc)
{
    rcx_dc_conn_t *conn;

    __atomic_store_n(&dc->credits.next_due, UINT64_MAX, __ATOMIC_RELAXED);
    for (size_t i = 0; i < RCX_DC_REQUEST_BUCKETS; i++) {
        rcx_list_for_each(conn, &dc->credits.unanswered[i], request.link)
            repeat_if_due(dc, conn);
    }
}

static void answer(rcx_dc_iface_t *dc, const rcx_cqe_t *cqe, const request_t *request)
{
    rcx_iface_t *iface = &dc->common;
    rcx_address_t peer = iface->port.address;
    grant_t grant = request->echo;
    rcx_dc_route_t route;
    rcx_fault_t fault;
    uint32_t dct;

    memcpy(&dct, &cqe->imm_inval_pkey, sizeof(dct));
    memcpy(peer.gid.raw, request->gid, sizeof(peer.gid.raw));
    peer.lid = be16toh(cqe->slid);
    peer.has_guid = request->is_global || peer.ethernet;
    peer.source_gid_index = -1;
    if (rcx_dc_find_route(&iface->adapter, &iface->plan.dc, &dc->credits.neighbours,
                          (rcx_dc_target_t){&peer, dct & 0xffffff, 0}, &route, &fault) != UCS_OK) {
        ucs_error("rcx: %s: cannot grant credits to %s: %s", iface->port.name,
                  rcx_address_text(&peer).text, fault.text);
        return;
    }

    /* Without memory it goes unanswered, and the peer asks again. */
    rcx_dc_conn_t *conn = rcx_dc_conn_for_grant(dc, &route);
    if (conn == NULL)
        return;
    rcx_am_header_set(grant.header, RCX_FC_PURE_GRANT);
    rcx_send_control_message(&conn->common.sender, (const uint8_t *)&grant, sizeof(grant));
    /* The peer must not wait for all our own senders to have had their turn. */
    rcx_list_leave(&conn->common.sender.user.in_waiters);
    ucs_list_add_head(&conn->pool->vacant.waiters, &conn->common.sender.user.in_waiters);
}

/* A grant may be late, repeated, or for an endpoint that is gone. */
static void take_grant(rcx_dc_iface_t *dc, uint64_t number)
{
    rcx_dc_conn_t *conn;

    rcx_list_for_each(conn, bucket_of(dc, number), request.link) {
        if (conn->request.number == number) {
            rcx_dc_forget_request(conn);
            rcx_sender_take_fc_bits(&conn->common.sender, RCX_FC_PURE_GRANT);
            return;
        }
    }
}

void rcx_dc_take_fc_message(rcx_rx_t *rx, const rcx_cqe_t *cqe, const uint8_t *message,
                            size_t length)
{
    uint16_t header = rcx_am_header(message);
    request_t request = {0};

    memcpy(&request, message, rcx_min(length, sizeof(request)));
    if (header == RCX_FC_PURE_GRANT && length >= sizeof(grant_t))
        take_grant(rcx_dc_iface_receiving(rx), request.echo.number);
    else if (header == RCX_FC_HARD_REQUEST && length >= sizeof(request) &&
             rcx_cqe_opcode(cqe) == MLX5_CQE_RESP_SEND_IMM)
        answer(rcx_dc_iface_receiving(rx), cqe, &request);
    else
        rcx_rx_drop(rx, cqe, "it is neither a request for credits nor a grant (header 0x%02x)",
                    header);
}
