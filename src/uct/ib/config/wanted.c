/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads RCX_TRANSPORTS. */
#include "uct/ib/config/wanted.h"

#include "uct/ib/config/setting_type.h"

#include <stdlib.h>
#include <string.h>

/* The names that UCX_TLS has for each. */
static const char *const names[RCX_SERVICES][3] = {
    [RCX_SERVICE_RC] = {"rc", "rc_x", "rc_mlx5"},
    [RCX_SERVICE_DC] = {"dc", "dc_x", "dc_mlx5"},
};

static bool add(rcx_services_t *wanted, const char *word)
{
    for (size_t service = 0; service < RCX_SERVICES; service++) {
        for (size_t i = 0; i < RCX_COUNT_OF(names[service]); i++) {
            if (strcasecmp(word, names[service][i]) == 0)
                return wanted->has[service] = true;
        }
    }
    return false;
}

rcx_services_t rcx_wanted_services(void)
{
    static const char separators[] = ", \t";
    rcx_value_text_t typed = rcx_value_trimmed(getenv("RCX_TRANSPORTS") ?: "");
    rcx_value_text_t words = typed;
    rcx_services_t wanted = {0};
    const char *unknown = NULL;
    bool named = false;
    char *rest;

    for (char *word = strtok_r(words.text, separators, &rest); word != NULL;
         word = strtok_r(NULL, separators, &rest)) {
        if (add(&wanted, word))
            named = true;
        else
            unknown = unknown ?: word;
    }
    if (!named)
        wanted = (rcx_services_t){{true, true}};
    if (unknown != NULL)
        ucs_warn("rcx: RCX_TRANSPORTS=%s names '%s', which is neither rc nor dc; using %s",
                 typed.text, unknown,
                 !wanted.has[RCX_SERVICE_DC]   ? "rc"
                 : !wanted.has[RCX_SERVICE_RC] ? "dc"
                                               : "rc,dc");
    return wanted;
}
