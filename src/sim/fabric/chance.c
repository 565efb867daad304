/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded dice for the random faults. */
#include "sim/fabric/chance.h"

#include "sim/base/options.h"

#include <stdlib.h>

static struct drand48_data sequences[NUM_DICE];

void chance_restart(void)
{
    /* The multiplication spreads small seeds, whose sequences would otherwise start alike. */
    for (unsigned dice = 0; dice < NUM_DICE; dice++)
        srand48_r((long)((sim_options.seed * NUM_DICE + dice + 1) * 0x9e3779b97f4a7c15 >> 32),
                  &sequences[dice]);
}

bool chance(enum dice dice, double probability)
{
    double draw;

    if (probability <= 0)
        return false;
    drand48_r(&sequences[dice], &draw);
    return draw < probability;
}
