/* SPDX-License-Identifier: BSD-3-Clause */
/* The library that puts rcx in the place of stock's transports, as installation_find names it. */
#ifndef TOOLS_RCX_LOADER_H
#define TOOLS_RCX_LOADER_H

#define RCX_LOADER "../ucx/libuct_rcx.so.0"

#endif
