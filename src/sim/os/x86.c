/* SPDX-License-Identifier: BSD-3-Clause */
/* As much decoding of an x86-64 instruction as trapping its memory access needs. */
#include "sim/os/x86.h"

#ifdef __x86_64__

#include <string.h>
#include <ucontext.h>

#define REX_BASE 1
#define REX_WIDE 8
#define MOVSB    0xa4
#define MOVS     0xa5
#define STOSB    0xaa
#define STOS     0xab

struct x86_access x86_decode(const uint8_t *code)
{
    static const int registers[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    const uint8_t *start = code;
    bool repeats = false;
    unsigned unit = 4;
    unsigned rex = 0;
    unsigned base;

    for (; *code && strchr("\x66\xf0\xf2\xf3\x2e\x3e", *code); code++) {
        repeats |= *code == 0xf3;
        unit = *code == 0x66 ? 2 : unit;
    }
    if ((*code & 0xf0) == 0x40)
        rex = *code++;
    if (*code == STOSB || *code == STOS)
        return (struct x86_access){.base = REG_RDI};
    if (*code == MOVSB || *code == MOVS) {
        unit = rex & REX_WIDE ? 8 : unit;
        unit = *code == MOVSB ? 1 : unit;
        return (struct x86_access){REG_RDI, true, repeats ? unit : 0, code + 1 - start};
    }

    if (*code == 0xc4 || *code == 0x62) { /* three-byte VEX, EVEX */
        rex = code[1] & 0x20 ? 0 : REX_BASE;
        code += *code == 0xc4 ? 3 : 4;
    } else if (*code == 0xc5) { /* two-byte VEX */
        code += 2;
    } else if (*code == 0x0f) {
        code += code[1] == 0x38 || code[1] == 0x3a ? 2 : 1;
    }
    /* After the opcode come ModRM and, perhaps, SIB. */
    base = (code[1] & 7) == 4 ? code[2] & 7 : code[1] & 7;
    if (base == 5 && code[1] >> 6 == 0)
        return (struct x86_access){.base = X86_NO_REGISTER};
    return (struct x86_access){.base = registers[(rex & REX_BASE) << 3 | base]};
}

#endif
