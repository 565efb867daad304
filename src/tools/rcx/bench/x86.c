/* SPDX-License-Identifier: BSD-3-Clause */
/* As much decoding of x86-64 instructions as counting them needs. */
#include "tools/rcx/bench/x86.h"

#include <stdbool.h>

/* In the order of the two bits that stand for them in a VEX or EVEX prefix. */
enum simd_prefix {
    SIMD_NONE,
    SIMD_66,
    SIMD_F3,
    SIMD_F2,
};

enum opcode_map {
    MAP_PRIMARY,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

struct instruction {
    bool locked;
    bool wide; /* the W bit: 64-bit operands */
    enum simd_prefix prefix;
    enum opcode_map map;
    unsigned vector_bytes;
    const uint8_t *opcode; /* the ModRM byte follows */
};

static const uint8_t *read_legacy_prefixes(const uint8_t *code, struct instruction *decoded)
{
    for (;; code++) {
        switch (*code) {
        case 0xf0:
            decoded->locked = true;
            break;
        case 0xf2:
            decoded->prefix = SIMD_F2;
            break;
        case 0xf3:
            decoded->prefix = SIMD_F3;
            break;
        case 0x66:
            decoded->prefix = decoded->prefix == SIMD_NONE ? SIMD_66 : decoded->prefix;
            break;
        case 0x26: /* segments and address size */
        case 0x2e:
        case 0x36:
        case 0x3e:
        case 0x64:
        case 0x65:
        case 0x67:
            break;
        default:
            return code;
        }
    }
}

static struct instruction decode(const uint8_t *code)
{
    struct instruction decoded = {.vector_bytes = 16};
    code = read_legacy_prefixes(code, &decoded);
    if ((*code & 0xf0) == 0x40) { /* REX */
        decoded.wide = *code++ & 8;
    }

    switch (*code) {
    case 0xc5: /* two-byte VEX */
        decoded.map = MAP_0F;
        decoded.prefix = code[1] & 3;
        decoded.vector_bytes <<= code[1] >> 2 & 1;
        decoded.opcode = code + 2;
        break;
    case 0xc4: /* three-byte VEX */
    case 0x62: /* EVEX */
        decoded.map = code[1] & 3;
        decoded.wide = code[2] >> 7;
        decoded.prefix = code[2] & 3;
        decoded.vector_bytes <<= *code == 0xc4 ? code[2] >> 2 & 1 : code[3] >> 5 & 3;
        decoded.opcode = code + (*code == 0xc4 ? 3 : 4);
        break;
    case 0x0f:
        decoded.map = code[1] == 0x38 ? MAP_0F38 : code[1] == 0x3a ? MAP_0F3A : MAP_0F;
        decoded.opcode = code + (decoded.map == MAP_0F ? 1 : 2);
        break;
    default:
        decoded.opcode = code;
    }
    return decoded;
}

enum x86_kind x86_classify(const uint8_t *code)
{
    const struct instruction decoded = decode(code);
    const uint8_t opcode = decoded.opcode[0];
    if (decoded.locked) {
        return X86_LOCKED;
    }
    if (decoded.map == MAP_0F) {
        const bool is_fence =
            opcode == 0xae && decoded.prefix == SIMD_NONE && decoded.opcode[1] >= 0xe8;
        return is_fence ? X86_FENCE : X86_PLAIN;
    }
    if (decoded.map != MAP_PRIMARY) {
        return X86_PLAIN;
    }
    if ((opcode == 0x86 || opcode == 0x87) && decoded.opcode[1] < 0xc0) {
        return X86_LOCKED; /* xchg with memory needs no prefix */
    }
    const bool is_string = (opcode >= 0xa4 && opcode <= 0xa7) || (opcode >= 0xaa && opcode <= 0xaf);
    if (is_string && (decoded.prefix == SIMD_F3 || decoded.prefix == SIMD_F2)) {
        return opcode == 0xa4 ? X86_REP_MOVSB : X86_REP_OTHER;
    }
    return X86_PLAIN;
}

static unsigned primary_store_width(const struct instruction *decoded)
{
    switch (decoded->opcode[0]) {
    case 0x88: /* mov, movs and stos of a byte */
    case 0xc6:
    case 0xa4:
    case 0xaa:
        return 1;
    case 0x89: /* and of a word */
    case 0xc7:
    case 0xa5:
    case 0xab:
        return decoded->wide ? 8 : decoded->prefix == SIMD_66 ? 2 : 4;
    default:
        return 0;
    }
}

static unsigned simd_store_width(const struct instruction *decoded)
{
    switch (decoded->opcode[0]) {
    case 0x11: /* movups, movss, movsd */
        return decoded->prefix == SIMD_F3   ? 4
               : decoded->prefix == SIMD_F2 ? 8
                                            : decoded->vector_bytes;
    case 0x29: /* movaps, movntps */
    case 0x2b:
        return decoded->vector_bytes;
    case 0x7f: /* movdqa, movdqu, movntdq; without a prefix, their MMX forms */
    case 0xe7:
        return decoded->prefix == SIMD_NONE ? 8 : decoded->vector_bytes;
    case 0x13: /* movlps, movhps, movq */
    case 0x17:
    case 0xd6:
        return 8;
    case 0x7e: /* movd, movnti */
    case 0xc3:
        return decoded->wide ? 8 : 4;
    default:
        return 0;
    }
}

unsigned x86_store_width(const uint8_t *code)
{
    const struct instruction decoded = decode(code);
    const uint8_t opcode = decoded.opcode[0];
    const unsigned word = decoded.wide ? 8 : 4;
    switch (decoded.map) {
    case MAP_PRIMARY:
        return primary_store_width(&decoded);
    case MAP_0F:
        return simd_store_width(&decoded);
    case MAP_0F38: /* movdir64b; movdiri and movbe */
        return opcode == 0xf8 ? 64 : opcode == 0xf9 || opcode == 0xf1 ? word : 0;
    default: /* pextrd; vextractf128 and vextracti128 */
        return opcode == 0x16 ? word : opcode == 0x19 || opcode == 0x39 ? 16 : 0;
    }
}
