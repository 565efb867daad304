/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts what a connection has under way, and finds out what it waits for if it has not moved. */
#include "uct/ib/conn/survey.h"

enum {
    MOST_WQES_EXAMINED = 1 << 14 /* in one survey; after that, each WQEBB counts as a request */
};

/* Unsignalled requests are never seen to complete, so alone they do not count. */
RCX_INLINE uint32_t count_in_flight(const rcx_sq_t *sq, rcx_survey_t *survey)
{
    const rcx_txwq_t *txwq = &sq->txwq;
    uint32_t count = 0;

    if (sq->vacant || sq->failed || txwq->bbs == NULL || !rcx_sq_expects_cqe(sq))
        return 0;

    uint64_t at = txwq->reported != 0 ? rcx_txwq_end_of(txwq, txwq->reported - 1) : 0;
    for (; at < txwq->head && count < txwq->count; count++) {
        if (survey->wqes_examined++ >= MOST_WQES_EXAMINED)
            return count + rcx_min(txwq->head - at, txwq->count);
        at = rcx_max(rcx_txwq_end_of(txwq, at), at + 1);
    }
    return count;
}

/* As rcx_sq_settle would count them. */
RCX_INLINE uint64_t unsettled_requests(const rcx_sq_t *sq)
{
    int64_t requests =
        (int64_t)(sq->txwq.head - sq->settled - sq->txwq.tally % RCX_TALLY_UNCHARGED);

    return requests > 0 && requests <= sq->txwq.count ? requests : 0;
}

/* NULL if it waits for nothing. */
RCX_INLINE const char *cause_of_standstill(const rcx_conn_t *conn, const rcx_sq_t *sq,
                                           uint32_t in_flight, const rcx_survey_t *survey)
{
    const rcx_sender_t *sender = &conn->sender;
    bool lacks_credits = rcx_fc_credits(&sender->fc, sender->user.messages) <= 0;

    if (conn->has_failed)
        return "failure";
    if (sender->batch.state == RCX_BATCH_OPEN)
        return "batch";
    if (in_flight == 0 && sender->pending.length == 0 && !lacks_credits)
        return NULL;
    if (survey->progress_has_stopped)
        return "progress";
    if (in_flight != 0)
        return "acknowledgement";
    if (lacks_credits)
        return "credits";
    if (!rcx_tx_has_resources(sender->proto->tx))
        return "buffers";
    if (sq->vacant && sender->proto->tx->plan->service == RCX_SERVICE_XRC)
        return "connection";
    return sq->vacant || sq->held ? "queue" : "progress";
}

/* Once the list is full, one that has been stuck longer takes the place of the newest. */
static rcx_stuck_ep_t *make_room(rcx_survey_t *survey, uint32_t seconds)
{
    rcx_stuck_ep_t *newest = survey->longest_stuck;

    if (survey->stuck++ < RCX_STUCK_EPS_SHOWN)
        return &survey->longest_stuck[survey->stuck - 1];
    for (size_t i = 1; i < RCX_STUCK_EPS_SHOWN; i++) {
        if (survey->longest_stuck[i].seconds < newest->seconds)
            newest = &survey->longest_stuck[i];
    }
    return newest->seconds < seconds ? newest : NULL;
}

RCX_ONLOOKER rcx_stuck_ep_t *rcx_conn_survey(rcx_conn_t *conn, rcx_survey_t *survey)
{
    const rcx_sender_t *sender = &conn->sender;
    const rcx_sq_t sq = *__atomic_load_n(&sender->sq, __ATOMIC_RELAXED);
    /* A queue that is shared counts for the one who posted last. */
    bool is_its_own = !sq.shared || sq.user == &sender->user;
    uint32_t in_flight = is_its_own ? count_in_flight(&sq, survey) : 0;
    uint32_t signature = sq.txwq.head + sq.txwq.reported + sender->user.messages + 1;

    survey->in_flight += in_flight;
    survey->pending += sender->pending.length;
    survey->unsettled += is_its_own ? unsettled_requests(&sq) : 0;

    const char *cause = cause_of_standstill(conn, &sq, in_flight, survey);
    if (cause == NULL || signature != conn->motion.signature) {
        conn->motion = (rcx_motion_t){cause != NULL ? signature : 0, survey->tick};
        return NULL;
    }

    uint32_t seconds = survey->tick - conn->motion.since;
    rcx_stuck_ep_t *entry = make_room(survey, seconds);
    if (entry != NULL)
        *entry = (rcx_stuck_ep_t){conn->ep,  sender->peer.address,  conn->peer_qpn, cause, seconds,
                                  in_flight, sender->pending.length};
    return entry;
}
