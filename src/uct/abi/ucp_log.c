/* SPDX-License-Identifier: BSD-3-Clause */
/* While anyone listens, raises UCX's log level, and holds back what the user has not asked for. */
#include "uct/abi/ucp_log.h"

#include <pthread.h>
#include <string.h>

#define LOG_LEVEL (ucs_global_opts.log_component.log_level)

static const char *const phrases[RCX_UCP_SAYS_NOTHING] = {
    [RCX_UCP_SAYS_NO_CALLBACK] = "since no error callback is installed",
    [RCX_UCP_SAYS_CALLBACK] = "calling user error callback",
    [RCX_UCP_SAYS_NOT_EXPOSED] = "not exposed to a user",
};

/* The log's level and handlers belong to the process, and several workers may fail at once. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned listeners;
static unsigned depth; /* the number of log handlers when ours is on top, or 0 */
static ucs_log_level_t users_level, our_level;

static __thread rcx_ucp_listener_t *innermost;

static void raise_level(ucs_log_level_t level)
{
    if (level > LOG_LEVEL)
        LOG_LEVEL = our_level = level;
}

/* Leaves alone what the program has changed meanwhile. Our handler is then idle. */
static void fall_silent(rcx_ucp_listener_t *listener)
{
    if (!listener->listening)
        return;
    listener->listening = false;

    pthread_mutex_lock(&lock);
    if (--listeners == 0) {
        if (LOG_LEVEL == our_level)
            LOG_LEVEL = users_level;
        our_level = users_level;
        if (depth == ucs_log_num_handlers()) {
            ucs_log_pop_handler();
            depth = 0;
        }
    }
    pthread_mutex_unlock(&lock);
}

static bool is_held_back(ucs_log_level_t level)
{
    return level > users_level && level <= our_level;
}

static void hear(rcx_ucp_listener_t *listener, const char *format)
{
    for (rcx_ucp_saying_t saying = 0; saying < RCX_UCP_SAYS_NOTHING; saying++) {
        if (listener->listening && strstr(format, phrases[saying]) != NULL) {
            listener->heard = saying;
            fall_silent(listener);
        }
    }
}

static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    (void)file;
    (void)line;
    (void)function;
    (void)arguments;
    if (component != &ucs_global_opts.log_component)
        return UCS_LOG_FUNC_RC_CONTINUE;

    pthread_mutex_lock(&lock);
    bool held_back = is_held_back(level);
    pthread_mutex_unlock(&lock);

    if (innermost != NULL)
        hear(innermost, format);
    return held_back ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

void rcx_ucp_listen(rcx_ucp_listener_t *listener)
{
    *listener = (rcx_ucp_listener_t){RCX_UCP_SAYS_NOTHING, true, innermost};
    innermost = listener;

    pthread_mutex_lock(&lock);
    if (listeners++ == 0) {
        if (depth != ucs_log_num_handlers()) {
            ucs_log_push_handler(on_log);
            depth = ucs_log_num_handlers();
        }
        users_level = our_level = LOG_LEVEL;
    }
    raise_level(UCS_LOG_LEVEL_DIAG);
    pthread_mutex_unlock(&lock);
}

void rcx_ucp_listen_at_debug(const rcx_ucp_listener_t *listener)
{
    pthread_mutex_lock(&lock);
    if (listener->listening)
        raise_level(UCS_LOG_LEVEL_DEBUG);
    pthread_mutex_unlock(&lock);
}

void rcx_ucp_stop_listening(rcx_ucp_listener_t *listener)
{
    fall_silent(listener);
    innermost = listener->outer;
}

rcx_ucp_listener_t *rcx_ucp_listener(void)
{
    return innermost;
}

bool rcx_log_is_shown(ucs_log_level_t level)
{
    pthread_mutex_lock(&lock);
    bool shown = ucs_log_is_enabled(level) && !is_held_back(level);
    pthread_mutex_unlock(&lock);
    return shown;
}
