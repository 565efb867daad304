/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's hooks into the adapter. */
#ifndef SIM_STRICT_HOOKS_H
#define SIM_STRICT_HOOKS_H

#include "sim/nic/hooks.h"

extern const struct strict_hooks strict_hooks;

#endif
