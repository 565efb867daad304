/* SPDX-License-Identifier: BSD-3-Clause */
/* What the UCP test programs share. All parties live in one process, on the simulator. */
#ifndef RCX_TEST_UCP_PARTY_H
#define RCX_TEST_UCP_PARTY_H

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* Exit status 2 means that the test went wrong, and never that rcx ended the program. */
#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
void require(bool holds, const char *condition, const char *file, int line);

typedef struct {
    ucp_context_h context;
    ucp_worker_h worker; /* NULL once it has left */
    unsigned callbacks;  /* calls of its endpoints' error callback */
} party_t;

party_t *party_join(uint64_t features);
/* Destroys its worker without a word to its peers. */
void party_leave(party_t *party);
ucp_ep_h party_connect(party_t *from, const party_t *to, ucp_err_handling_mode_t mode,
                       bool with_callback);

/* One round of progress for every party. The test's deadline ends a wait that is in vain. */
void progress_all(void);
/* Waits for a request, frees it, and returns its status. */
ucs_status_t finish(ucs_status_ptr_t request);
ucs_status_t flush(ucp_ep_h ep);

/* An option of mlx5sim, without its dashes. */
void inject(const char *fault);

extern const ucp_request_param_t no_options;

#endif
