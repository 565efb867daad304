/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded dice for the random faults. */
#ifndef SIM_FABRIC_CHANCE_H
#define SIM_FABRIC_CHANCE_H

#include <stdbool.h>
#include <stdint.h>

/* Each kind of fault draws from its own sequence, so that one does not disturb another's. */
enum dice {
    DICE_REQUEST_LOSS,
    DICE_RESPONSE_LOSS,
    DICE_RNR,
    DICE_REORDER,
    DICE_DETOUR,
    NUM_DICE,
};

void chance_restart(void);
bool chance(enum dice dice, double probability);

#endif
