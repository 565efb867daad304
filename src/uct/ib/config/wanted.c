/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads RCX_TRANSPORTS, and looks for xrc_mlx5 in UCX_TLS. */
#include "uct/ib/config/wanted.h"

#include "uct/abi/auxiliary.h"
#include "uct/abi/table.h"
#include "uct/ib/base/fault.h"
#include "uct/ib/config/setting_type.h"

#include <stdlib.h>
#include <string.h>

/* The names that UCX_TLS has for each. */
static const char *const names[RCX_SERVICES][3] = {
    [RCX_SERVICE_RC] = {"rc", "rc_x", "rc_mlx5"},
    [RCX_SERVICE_DC] = {"dc", "dc_x", "dc_mlx5"},
    [RCX_SERVICE_XRC] = {"xrc", "xrc_x", "xrc_mlx5"},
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

static bool tls_names_xrc(void)
{
    char *tls = rcx_table_read_text("TLS", "all");
    bool answer = tls != NULL && tls[0] != '^' && rcx_list_names(tls, "xrc_mlx5");

    free(tls);
    return answer;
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
    wanted.has[RCX_SERVICE_XRC] |= tls_names_xrc();

    char used[16] = "";
    for (size_t service = 0; service < RCX_SERVICES; service++) {
        if (wanted.has[service])
            rcx_append(used, sizeof(used), ",%s", names[service][0]);
    }
    if (unknown != NULL)
        ucs_warn("rcx: RCX_TRANSPORTS=%s names '%s', which is not rc, dc or xrc; using %s",
                 typed.text, unknown, used + 1);
    return wanted;
}
