/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes N workers that can sleep, and then loses the adapter: many_workers N. */
#include "ucp_party.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FEATURES = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP
};

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);

    party_t *first = party_join(FEATURES);
    party_t *last = party_join(FEATURES);
    REQUIRE(flush(party_connect(first, last, UCP_ERR_HANDLING_MODE_PEER, true)) == UCS_OK);
    for (unsigned long i = strtoul(argv[1], NULL, 10); i > 2; i--)
        party_join(FEATURES);

    inject("dead=mlx5_0");
    while (first->callbacks == 0) {
        if (ucp_worker_progress(first->worker) == 0)
            REQUIRE(ucp_worker_wait(first->worker) == UCS_OK);
    }
    puts("the sleeper was told");
    fflush(stdout);
    _exit(0);
}
