/* SPDX-License-Identifier: BSD-3-Clause */
/* Two workers exchange messages. As a library, it is the client that a Python package would hold.
 */
#include "ucp_party.h"

#include <stdio.h>

enum {
    MESSAGES = 100
};

static party_t *sender, *receiver;
static ucp_ep_h ep;

void exchange_open(void)
{
    sender = party_join(UCP_FEATURE_TAG);
    receiver = party_join(UCP_FEATURE_TAG);
    ep = party_connect(sender, receiver, UCP_ERR_HANDLING_MODE_NONE, false);
    REQUIRE(flush(ep) == UCS_OK);
}

void exchange_run(void)
{
    for (uint64_t sent = 1, got = 0; sent <= MESSAGES; sent++) {
        ucs_status_ptr_t receive =
            ucp_tag_recv_nbx(receiver->worker, &got, sizeof(got), 0, 0, &no_options);

        REQUIRE(finish(ucp_tag_send_nbx(ep, &sent, sizeof(sent), 0, &no_options)) == UCS_OK);
        REQUIRE(finish(receive) == UCS_OK && got == sent);
    }
    REQUIRE(flush(ep) == UCS_OK);
    printf("exchanged on UCX %s\n", ucp_get_version_string());
    fflush(stdout);
}

void exchange_close(void)
{
    party_leave(sender);
    party_leave(receiver);
    ucp_cleanup(sender->context);
}

int main(void)
{
    exchange_open();
    exchange_run();
    exchange_close();
    return 0;
}
