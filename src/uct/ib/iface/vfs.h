/* SPDX-License-Identifier: BSD-3-Clause */
/* What stock publishes in libucs's virtual file system, under its names. */
#ifndef RCX_IFACE_VFS_H
#define RCX_IFACE_VFS_H

#include "uct/ib/iface/iface.h"

#include <ucs/vfs/base/vfs_obj.h>

/* Each adds files to the folder of an object, and leaves alone those that are there. */
void rcx_vfs_add_reads(rcx_iface_t *iface);
void rcx_vfs_add_cq(rcx_iface_t *iface);
void rcx_vfs_add_queue(void *folder, rcx_sq_t *sq);
void rcx_vfs_add_constant(void *folder, const char *name, uint64_t value);
void rcx_vfs_add_qp_number(void *folder, uint32_t number);

#endif
