/* SPDX-License-Identifier: BSD-3-Clause */
/* The specialised data paths, from which an interface chooses when it opens. */
#ifndef RCX_RC_DISPATCH_H
#define RCX_RC_DISPATCH_H

#include "uct/ib/rc/iface.h"

/* A posting function rings in one MMIO mode, or takes the careful way, which serves them all. */
typedef enum {
    RCX_PACE_BF_POST = RCX_MMIO_BF_POST,
    RCX_PACE_BF_POST_MT = RCX_MMIO_BF_POST_MT,
    RCX_PACE_DB = RCX_MMIO_DB,
    RCX_PACE_DB_LOCK = RCX_MMIO_DB_LOCK,
    RCX_PACE_CAREFUL
} rcx_pace_t;

/* Each file of the data path has one installer, and is compiled once for each vector width. */
typedef void rcx_installer_t(rcx_iface_t *iface, rcx_pace_t pace);

rcx_installer_t rcx_install_am_portable, rcx_install_rma_portable, rcx_install_atomics_portable,
    rcx_install_tags_portable, rcx_install_progress_portable;
rcx_installer_t rcx_install_am_avx2, rcx_install_rma_avx2, rcx_install_atomics_avx2,
    rcx_install_tags_avx2, rcx_install_progress_avx2;

#ifdef RCX_BUILD_AVX2
#define RCX_INSTALLER(part) rcx_install_##part##_avx2
#else
#define RCX_INSTALLER(part) rcx_install_##part##_portable
#endif

#endif
