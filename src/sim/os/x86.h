/* SPDX-License-Identifier: BSD-3-Clause */
/* As much decoding of an x86-64 instruction as trapping its memory access needs. */
#ifndef SIM_OS_X86_H
#define SIM_OS_X86_H

#include <stdbool.h>
#include <stdint.h>

#define X86_NO_REGISTER (-1)

struct x86_access {
    int base; /* the register that holds the address, as an index of a gregset_t */
    bool is_string;
    /* The rest is for `rep movs` alone. */
    uint8_t copy_unit;
    uint8_t length;
};

struct x86_access x86_decode(const uint8_t *code);

#endif
