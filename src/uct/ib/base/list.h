/* SPDX-License-Identifier: BSD-3-Clause */
/* Membership of a libucs list, where a link that is in no list points at itself. */
#ifndef RCX_BASE_LIST_H
#define RCX_BASE_LIST_H

#include "uct/abi/ucx.h"

RCX_INLINE void rcx_list_join(ucs_list_link_t *list, ucs_list_link_t *link)
{
    if (ucs_list_is_empty(link))
        ucs_list_add_tail(list, link);
}

RCX_INLINE void rcx_list_leave(ucs_list_link_t *link)
{
    ucs_list_del(link);
    ucs_list_head_init(link);
}

/*
 * The body may remove the element. libucs's loops end by taking the list's head for an element,
 * which is a misaligned pointer where elements are aligned to cache lines.
 */
#define rcx_list_for_each(element, list, member)                                                   \
    for (ucs_list_link_t *link_ = (list)->next, *next_ = link_->next;                              \
         link_ != (list) &&                                                                        \
         ((element) = rcx_container_of(link_, __typeof__(*(element)), member), true);              \
         link_ = next_, next_ = link_->next)

#endif
