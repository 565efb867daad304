/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Functions of a library that is not named as a dependency, but chosen at run time. Each gets a
 * hidden stub of its own name, as in a procedure linkage table, so its callers need not know.
 */
#ifndef RCX_ABI_IMPORT_H
#define RCX_ABI_IMPORT_H

#include "uct/abi/library.h"

#include <stddef.h>

typedef struct {
    const char *name; /* NULL ends a list */
    void **slot;
} rcx_import_t;

#ifdef __x86_64__
#define RCX_JUMP_THROUGH(slot) "jmp *" slot "(%rip)"
#else
#define RCX_JUMP_THROUGH(slot)                                                                     \
    "hint #34; adrp x16, " slot "; ldr x16, [x16, :lo12:" slot "]; br x16"
#endif

/* A list of imports is a macro that applies its argument to each name. It takes these two. */
#define RCX_IMPORT_STUB(name)                                                                      \
    __attribute__((used, visibility("hidden"))) void *rcx_slot_##name;                             \
    __asm__(".pushsection .text; .p2align 3; .globl " #name "; .hidden " #name "; .type " #name    \
            ", %function; " #name ": " RCX_JUMP_THROUGH("rcx_slot_" #name) "; .size " #name        \
                                                                           ", . - " #name          \
                                                                           "; .popsection");
#define RCX_IMPORT_ENTRY(name) {#name, &rcx_slot_##name},

/* Returns the first name that is missing, or NULL. */
static inline const char *rcx_import(rcx_library_t *scope, const rcx_import_t *imports)
{
    for (; imports->name != NULL; imports++) {
        if ((*imports->slot = dlsym(scope, imports->name)) == NULL)
            return imports->name;
    }
    return NULL;
}

/* Lets the global scope's definitions go first, as they do for a library that names these. */
static inline void rcx_import_overrides(const rcx_import_t *imports)
{
    for (; imports->name != NULL; imports++)
        *imports->slot = dlsym(RTLD_DEFAULT, imports->name) ?: *imports->slot;
}

#endif
