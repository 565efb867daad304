/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Up to UCX 1.21, stock aborts on a failure that nobody handles. UCP 1.22 carries on instead, and
 * some programs then end well: they read the status of their requests, or had finished with that
 * peer. So such a program is ended only once it has done nothing but wait for FAILURE_GRACE.
 */
#include "uct/ib/base/report.h"

#include "uct/ib/base/clock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define SECONDS_BETWEEN_LOOKS 0.1
/* A program that stays away from progress for so long is working, not waiting. */
#define SECONDS_AWAY 3.0

static pthread_mutex_t reporters_lock = PTHREAD_MUTEX_INITIALIZER;
static UCS_LIST_HEAD(reporters);

/* A diagnosis that is held back while the endpoint's requests complete. */
static __thread rcx_diagnosis_t untold;

static void show(rcx_diagnosis_t *diagnosis, ucs_log_level_t level)
{
    if (diagnosis->shown || !rcx_log_is_shown(level))
        return;
    diagnosis->shown = true;
    ucs_log(level, "%s", diagnosis->text);
    /* MPI_Abort does not flush. */
    ucs_log_flush();
}

/* The program may exit from a completion, before its error handler can tell us anything. */
static void show_untold(void)
{
    if (untold.status != UCS_OK)
        show(&untold, UCS_LOG_LEVEL_ERROR);
}

/* A destructor could come after that of libucs, which closes the log. */
static void show_untold_at_exit(void)
{
    atexit(show_untold);
}

static void end_process(rcx_diagnosis_t *diagnosis, const char *reason)
{
    show(diagnosis, UCS_LOG_LEVEL_ERROR);
    if (diagnosis->shown)
        ucs_log(UCS_LOG_LEVEL_FATAL,
                "rcx: the program does not handle the failure that the UCX log describes%s",
                reason);
    else
        ucs_log(UCS_LOG_LEVEL_FATAL, "%s", diagnosis->text);
}

static uint64_t activity_of_worker(const rcx_uct_worker_t *worker)
{
    rcx_reporter_t *each;
    uint64_t sum = 0;

    pthread_mutex_lock(&reporters_lock);
    ucs_list_for_each(each, &reporters, link) {
        if (each->iface->worker == worker)
            sum += each->activity(each);
    }
    pthread_mutex_unlock(&reporters_lock);
    return sum;
}

/*
 * An MPI rank closes endpoints only to finalize, and then waits for all ranks. So no peer finishes
 * first, and closing an endpoint does not get the job over a lost message.
 */
static bool is_mpi_job(void)
{
    return dlsym(RTLD_DEFAULT, "MPI_Finalize") != NULL;
}

static void stop_grace(rcx_reporter_t *reporter)
{
    uct_worker_progress_unregister_safe(rcx_worker_handle(reporter->iface->worker),
                                        &reporter->grace.callback);
    __atomic_store_n(&reporter->grace.running, false, __ATOMIC_RELAXED);
}

/* Part of the worker's progress, from an unhandled failure until its endpoint is closed. */
static unsigned look_at_program(void *arg)
{
    rcx_reporter_t *reporter = arg;
    double now = rcx_seconds();
    double away = now - reporter->grace.last_look;

    if (away < SECONDS_BETWEEN_LOOKS)
        return 0;
    if (!is_mpi_job() && !rcx_lost_eps_remain(&reporter->grace.eps)) {
        stop_grace(reporter);
        return 0;
    }

    uint64_t activity = activity_of_worker(reporter->iface->worker);
    if (away >= SECONDS_AWAY || activity != reporter->grace.activity)
        reporter->grace.idle_since = now;
    reporter->grace.activity = activity;
    reporter->grace.last_look = now;

    if (now - reporter->grace.idle_since >= reporter->grace_seconds) {
        char reason[128] = "";

        rcx_append(reason, sizeof(reason),
                   ", and has only waited since then (UCX_RC_MLX5_FAILURE_GRACE=%gs)",
                   reporter->grace_seconds);
        end_process(&reporter->grace.diagnosis, reason);
    }
    return 0;
}

static void start_grace(rcx_reporter_t *reporter, rcx_diagnosis_t *diagnosis, ucp_worker_h worker)
{
    if (!rcx_lost_eps_remain(&reporter->grace.eps)) {
        show(diagnosis, UCS_LOG_LEVEL_ERROR);
        reporter->grace.diagnosis = *diagnosis;
    }
    rcx_lost_eps_add(&reporter->grace.eps, worker);
    reporter->grace.idle_since = reporter->grace.last_look = rcx_seconds();
    /* This does nothing the second time. */
    uct_worker_progress_register_safe(rcx_worker_handle(reporter->iface->worker), look_at_program,
                                      reporter, 0, &reporter->grace.callback);
    __atomic_store_n(&reporter->grace.running, true, __ATOMIC_RELAXED);
}

/* A link that goes down takes thousands of endpoints with it, all for the same reason. */
static void warn_once(rcx_reporter_t *reporter, rcx_diagnosis_t *diagnosis)
{
    if (!reporter->has_warned)
        show(diagnosis, UCS_LOG_LEVEL_WARN);
    reporter->has_warned = true;
}

/* For a failure that stock would survive, or hang on. */
static void follow_up(rcx_reporter_t *reporter, rcx_diagnosis_t *diagnosis, rcx_verdict_t verdict)
{
    rcx_handling_t handling = verdict.handling;
    bool lost_work = !diagnosis->lost_nothing;

    if (handling == RCX_HANDLED)
        return;
    if ((handling != RCX_UNHANDLED && is_mpi_job()) ||
        (handling == RCX_UNHANDLED_NO_CALLBACK && (lost_work || verdict.answer != UCS_OK)))
        start_grace(reporter, diagnosis, verdict.ucp_worker);
    else if (handling != RCX_UNHANDLED_CLOSING && (handling != RCX_UNHANDLED_UNSEEN || lost_work))
        warn_once(reporter, diagnosis);
}

/* Peers of a service come and go, so a lost one is logged at a level that UCX hides. */
static ucs_log_level_t level_if_handled(const rcx_reporter_t *reporter, ucs_status_t status)
{
    return status == UCS_ERR_ENDPOINT_TIMEOUT || status == UCS_ERR_CONNECTION_RESET ||
                   status == UCS_ERR_CANCELED
               ? reporter->iface->settings.failure_level
               : UCS_LOG_LEVEL_ERROR;
}

void rcx_report_begin(rcx_reporter_t *reporter, rcx_diagnosis_t *diagnosis)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, show_untold_at_exit);
    show(diagnosis, level_if_handled(reporter, diagnosis->status));
    if (reporter->iface->on_error == NULL)
        show(diagnosis, UCS_LOG_LEVEL_ERROR);
    untold = *diagnosis;
}

/* Stock survives a flushed request, whatever the handler says. */
static bool is_fatal(const rcx_diagnosis_t *diagnosis, rcx_verdict_t verdict)
{
    /* A flush here does not wait for credits, so a grant finds its peer gone more often. */
    if (diagnosis->lost_nothing && verdict.handling == RCX_UNHANDLED_NO_CALLBACK)
        return false;
    if (diagnosis->status == UCS_ERR_CANCELED &&
        (diagnosis->lost_nothing || verdict.handling == RCX_UNHANDLED_NO_CALLBACK))
        return false;
    return verdict.answer != UCS_OK;
}

void rcx_report_end(rcx_reporter_t *reporter, rcx_diagnosis_t *diagnosis, uct_ep_h ep)
{
    rcx_handler_t handler = {reporter->iface->on_error, reporter->iface->on_error_arg};

    untold.status = UCS_OK;
    if (ep == NULL)
        return;

    rcx_verdict_t verdict = rcx_handler_call(handler, ep, diagnosis->status);
    if (is_fatal(diagnosis, verdict))
        end_process(diagnosis, "");
    else
        follow_up(reporter, diagnosis, verdict);
}

static rcx_reporter_t *find_reporter(const rcx_wireup_iface_t *ud)
{
    rcx_reporter_t *found = NULL;
    rcx_reporter_t *each;

    pthread_mutex_lock(&reporters_lock);
    ucs_list_for_each(each, &reporters, link) {
        if (each->iface->worker == ud->worker && strcmp(each->port->name, ud->port_name) == 0)
            found = each;
    }
    pthread_mutex_unlock(&reporters_lock);
    return found;
}

static rcx_diagnosis_t diagnose_wireup(const rcx_port_t *port, ucs_status_t status)
{
    rcx_diagnosis_t diagnosis = {.status = status};
    const char *guess = "the peer has exited, or the fabric has no path to it. Check the peer's "
                        "log, and PKEY and SL on both sides";

    rcx_append(diagnosis.text, sizeof(diagnosis.text),
               "rcx: %s: a peer did not answer over UD, which sets up connections. Observed: no "
               "acknowledgement within UCX_UD_TIMEOUT; local %s, GID index %u; ",
               port->name, rcx_address_text(&port->address).text, port->gid_index);
    if (rcx_port_describe_link(port, diagnosis.text, sizeof(diagnosis.text)))
        guess = "the local port went down. Check the cable, the switch port and the kernel log";
    else if (port->address.ethernet)
        guess = "there is no route between this GID and the peer's, or the peer has exited. Check "
                "UCX_IB_GID_INDEX on both sides, and the peer's log";
    rcx_append(diagnosis.text, sizeof(diagnosis.text), ". Likely cause: %s.", guess);
    return diagnosis;
}

ucs_status_t rcx_report_wireup_failure(const rcx_wireup_iface_t *ud, uct_ep_h ep,
                                       ucs_status_t status)
{
    rcx_reporter_t *reporter = status == UCS_ERR_ENDPOINT_TIMEOUT ? find_reporter(ud) : NULL;

    if (reporter == NULL)
        return ud->handler.call(ud->handler.arg, ep, status);

    rcx_diagnosis_t diagnosis = diagnose_wireup(reporter->port, status);
    /* The failure is UD's, so UCX_RC_MLX5_FAILURE=fatal must not apply. */
    show(&diagnosis, UCS_LOG_LEVEL_DIAG);

    rcx_verdict_t verdict = rcx_handler_call(ud->handler, ep, status);
    if (verdict.answer != UCS_OK)
        show(&diagnosis, UCS_LOG_LEVEL_ERROR); /* and UD aborts */
    else
        follow_up(reporter, &diagnosis, verdict);
    return verdict.answer;
}

void rcx_reporter_open(rcx_reporter_t *reporter, rcx_uct_iface_t *iface, const rcx_port_t *port,
                       double grace_seconds, rcx_activity_t *activity)
{
    *reporter = (rcx_reporter_t){.iface = iface,
                                 .port = port,
                                 .activity = activity,
                                 .grace_seconds = grace_seconds,
                                 .grace.callback = UCS_CALLBACKQ_ID_NULL};
    pthread_mutex_lock(&reporters_lock);
    ucs_list_add_tail(&reporters, &reporter->link);
    pthread_mutex_unlock(&reporters_lock);
}

void rcx_reporter_close(rcx_reporter_t *reporter)
{
    if (reporter->grace.running)
        stop_grace(reporter);
    pthread_mutex_lock(&reporters_lock);
    ucs_list_del(&reporter->link);
    pthread_mutex_unlock(&reporters_lock);
}
