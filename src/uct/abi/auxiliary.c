/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides whether a TLS list lacks an auxiliary transport. */
#include "uct/abi/auxiliary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADDITION ",ud_mlx5:aux"

/* Names and aliases that bring UD with them. */
static const char *const with_ud[] = {"all",      "ib", "ud",   "ud_x", "ud_v", "ud_mlx5",
                                      "ud_verbs", "rc", "rc_x", "rc_v", "dc",   "dc_x"};

bool rcx_list_names(const char *tls, const char *transport)
{
    size_t length = strlen(transport);

    for (const char *item = tls; *item != '\0'; item += strcspn(item, ",")) {
        item += strspn(item, ",\\");
        if (strcspn(item, ",:") == length && strncmp(item, transport, length) == 0)
            return true;
    }
    return false;
}

static bool lacks_auxiliary_transport(const char *tls)
{
    if (tls[0] == '^' || !rcx_list_names(tls, "rc_mlx5"))
        return false;
    for (size_t i = 0; i < sizeof(with_ud) / sizeof(with_ud[0]); i++) {
        if (rcx_list_names(tls, with_ud[i]))
            return false;
    }
    return true;
}

bool rcx_has_ud_for_wireup_only(const char *tls)
{
    const char *last = strrchr(tls, ',');

    if (last == NULL || strcmp(last, ADDITION) != 0)
        return lacks_auxiliary_transport(tls);

    char *rest = strndup(tls, last - tls);
    bool lacks = rest != NULL && lacks_auxiliary_transport(rest);
    free(rest);
    return lacks;
}

char *rcx_with_auxiliary_transport(const char *tls)
{
    char *longer;

    if (!lacks_auxiliary_transport(tls))
        return NULL;
    return asprintf(&longer, "%s" ADDITION, tls) < 0 ? NULL : longer;
}

void rcx_introduce_xrc_to_open_mpi(const char *tls)
{
    if (tls != NULL && tls[0] != '^' && rcx_list_names(tls, "xrc_mlx5"))
        setenv("OMPI_MCA_opal_common_ucx_tls", "any", false);
}
