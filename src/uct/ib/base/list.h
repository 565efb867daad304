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

/* Appends all of `from` to `to`, and leaves it empty. */
RCX_INLINE void rcx_list_move_all(ucs_list_link_t *to, ucs_list_link_t *from)
{
    ucs_list_splice_tail(to, from);
    ucs_list_head_init(from);
}

RCX_INLINE ucs_list_link_t *rcx_list_pop(ucs_list_link_t *list)
{
    ucs_list_link_t *first = list->next;

    rcx_list_leave(first);
    return first;
}

/* The list must not be empty. */
#define rcx_list_take_first(list, type, member) rcx_container_of(rcx_list_pop(list), type, member)

/* libucs's own test takes no constant list. */
RCX_INLINE bool rcx_list_is_empty(const ucs_list_link_t *list)
{
    return list->next == list;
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
