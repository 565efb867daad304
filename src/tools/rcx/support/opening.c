/* SPDX-License-Identifier: BSD-3-Clause */
/* What an interface of rcx has chosen, from the line that it logs as it opens. */
#include "tools/rcx/support/opening.h"

#include "tools/rcx/support/ucx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/debug/log_def.h>

/* For the log handler, which takes no argument of ours. */
static struct opening opening;
static ucs_log_level_t users_level;

static ucs_log_level_t *log_level(void)
{
    return &RCX_SYMBOL(RTLD_DEFAULT, ucs_global_opts)->log_component.log_level;
}

static void read_line(const char *line)
{
    static const char ordering_key[] = " ordering=";
    static const char ece_key[] = " ece=";
    const char *ordering = strstr(line, ordering_key);
    const char *ece = strstr(line, ece_key);
    if (strstr(line, "rcx: ") == line && ordering != NULL && ece != NULL) {
        char *suffix;
        opening.was_logged = true;
        opening.ordering = strtoul(ordering + strlen(ordering_key), &suffix, 10);
        opening.forces_ordering = strstr(suffix, "+forced") == suffix;
        opening.ece = strtoul(ece + strlen(ece_key), NULL, 16);
    }
}

static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    char message[2048];
    va_list copy;
    va_copy(copy, arguments);
    vsnprintf(message, sizeof(message), format, copy);
    va_end(copy);
    read_line(message);
    return level > users_level ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

void opening_watch(void)
{
    opening = (struct opening){0};
    users_level = *log_level();
    if (users_level < UCS_LOG_LEVEL_INFO) {
        *log_level() = UCS_LOG_LEVEL_INFO;
    }
    ucs_log_push_handler(on_log);
}

struct opening opening_take(void)
{
    ucs_log_pop_handler();
    *log_level() = users_level;
    return opening;
}
