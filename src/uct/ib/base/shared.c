/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's list of shared resources. */
#include "uct/ib/base/shared.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static UCS_LIST_HEAD(resources);

rcx_shared_t *rcx_shared_find(rcx_shared_key_t key)
{
    rcx_shared_t *found = NULL;
    rcx_shared_t *each;

    pthread_mutex_lock(&lock);
    ucs_list_for_each(each, &resources, link) {
        if (each->key.worker == key.worker && each->key.pd == key.pd &&
            each->key.kind == key.kind && each->key.variant == key.variant) {
            found = each;
            found->users++;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void rcx_shared_add(rcx_shared_t *shared, rcx_shared_key_t key)
{
    *shared = (rcx_shared_t){.key = key, .users = 1};
    pthread_mutex_lock(&lock);
    ucs_list_add_tail(&resources, &shared->link);
    pthread_mutex_unlock(&lock);
}

bool rcx_shared_leave(rcx_shared_t *shared)
{
    pthread_mutex_lock(&lock);
    bool last = --shared->users == 0;
    if (last)
        ucs_list_del(&shared->link);
    pthread_mutex_unlock(&lock);
    return last;
}
