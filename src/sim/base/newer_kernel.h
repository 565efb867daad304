/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers of the kernel's interface that are newer than the headers of RHEL 8. */
#ifndef SIM_BASE_NEWER_KERNEL_H
#define SIM_BASE_NEWER_KERNEL_H

#include <linux/userfaultfd.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ  22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif
#ifndef UFFD_FEATURE_WP_HUGETLBFS_SHMEM
#define UFFD_FEATURE_WP_HUGETLBFS_SHMEM (1 << 12)
#endif

#endif
