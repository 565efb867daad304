/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides whether a TLS list lacks an auxiliary transport. */
#include "uct/abi/loader/auxiliary.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Names and aliases that bring UD with them. */
static const char *const with_ud[] = {"all",      "ib", "ud",   "ud_x", "ud_v", "ud_mlx5",
                                      "ud_verbs", "rc", "rc_x", "rc_v", "dc",   "dc_x"};

static bool names(const char *tls, const char *transport)
{
    size_t length = strlen(transport);

    for (const char *item = tls; *item != '\0'; item += strcspn(item, ",")) {
        item += strspn(item, ",\\");
        if (strcspn(item, ",:") == length && strncmp(item, transport, length) == 0)
            return true;
    }
    return false;
}

char *rcx_with_auxiliary_transport(const char *tls)
{
    char *longer;

    if (tls[0] == '^' || !names(tls, "rc_mlx5"))
        return NULL;
    for (size_t i = 0; i < sizeof(with_ud) / sizeof(with_ud[0]); i++) {
        if (names(tls, with_ud[i]))
            return NULL;
    }
    return asprintf(&longer, "%s,ud_mlx5:aux", tls) < 0 ? NULL : longer;
}
