/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Adds the auxiliary transport to UCX_TLS where rcx is a plugin. UCX opens this module with libucs,
 * before UCP reads its settings; it opens the transport's module too late for that.
 */
#include "uct/abi/auxiliary.h"
#include "uct/abi/ucx.h"

#include <dlfcn.h>
#include <stdlib.h>

/* libucp has not been initialised yet, so it must not be opened; its version needs nothing. */
static bool ucx_known_to_match(void)
{
    void (*get_version)(unsigned *, unsigned *, unsigned *) =
        dlsym(RTLD_DEFAULT, "ucp_get_version");
    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch;

    if (get_version != NULL)
        get_version(&major, &minor, &patch);
    return major == UCT_VERNO_MAJOR && minor == UCT_VERNO_MINOR;
}

static void mend(const char *tls)
{
    char *longer = rcx_with_auxiliary_transport(tls);

    if (longer != NULL)
        setenv("UCX_TLS", longer, 1);
    free(longer);
}

/* Only the parser sees a TLS line in ucx.conf. */
static void mend_from_file(void)
{
    ucs_config_field_t fields[] = {{"TLS", "all", "", 0, UCS_CONFIG_TYPE_STRING}, {0}};
    ucs_config_global_list_entry_t entry = {.name = "", .table = fields, .size = sizeof(char *)};
    char *tls;

    if (rcx_read_settings(&tls, &entry) == UCS_OK) {
        mend(tls);
        ucs_config_parser_release_opts(&tls, fields);
    }
}

__attribute__((constructor)) static void start(void)
{
    const char *tls = getenv("UCX_TLS");

    if (tls != NULL)
        mend(tls);
    else if (ucx_known_to_match())
        mend_from_file();
}
