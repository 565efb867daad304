/* SPDX-License-Identifier: BSD-3-Clause */
/* Which firmware commands the kernel lets through, by which method and for whom. */
#include "sim/uverbs/devx_screen.h"

#include "sim/devx/prm.h"

#include <errno.h>

#define FIRST_OPEN_OPCODE 0xb00 /* a range that is always passed as general */
#define OPEN_OPCODES      0x200

/* The opcodes that Linux 6.1 allows, modelled here or not. Each list ends with 0. */
static const uint16_t without_devx[] = {0x100, 0x740, 0x752, 0x762, 0};
static const uint16_t general[] = {0x100, 0x101, 0x10a, 0x740, 0x750, 0x752, 0x754, 0x760, 0x762,
                                   0x76f, 0x770, 0x80a, 0x80d, 0x822, 0x824, 0x826, 0x842, 0};
static const uint16_t creating[] = {0x200, 0x400, 0x500, 0x600, 0x700, 0x705, 0x710, 0x717,
                                    0x771, 0x782, 0x800, 0x806, 0x80e, 0x816, 0x827, 0x829,
                                    0x900, 0x904, 0x908, 0x90c, 0x912, 0x916, 0x930, 0x933,
                                    0x936, 0x939, 0x93d, 0x940, 0xa00, 0};
static const uint16_t modifying[] = {0x403, 0x502, 0x503, 0x504, 0x505, 0x506, 0x507, 0x50a,
                                     0x50e, 0x703, 0x708, 0x714, 0x71a, 0x726, 0x729, 0x72a,
                                     0x785, 0x827, 0x829, 0x901, 0x905, 0x909, 0x90d, 0x913,
                                     0x917, 0x936, 0x93c, 0xa01, 0};
static const uint16_t querying[] = {0x201, 0x402, 0x50b, 0x702, 0x707, 0x713, 0x719, 0x725, 0x727,
                                    0x773, 0x784, 0x82a, 0x903, 0x907, 0x90b, 0x90f, 0x915, 0x919,
                                    0x932, 0x935, 0x937, 0x93b, 0x93f, 0x942, 0xa02, 0};

static bool is_listed(const uint16_t *list, unsigned opcode)
{
    while (*list && *list != opcode)
        list++;
    return *list != 0;
}

int devx_screen(const uint8_t *command, enum devx_usage usage, bool has_devx)
{
    static const uint16_t *const allowed[] = {
        [USE_GENERAL] = general,
        [USE_CREATE] = creating,
        [USE_MODIFY] = modifying,
        [USE_QUERY] = querying,
    };
    unsigned opcode = prm_get(command, COMMAND_OPCODE);

    if ((!has_devx && !is_listed(without_devx, opcode)) ||
        (usage != USE_GENERAL && prm_get(command, COMMAND_VHCA_TUNNEL_ID)))
        return EINVAL;
    if (usage == USE_GENERAL && opcode - FIRST_OPEN_OPCODE < OPEN_OPCODES)
        return 0;
    return is_listed(allowed[usage], opcode) ? 0 : EINVAL;
}
