/* SPDX-License-Identifier: BSD-3-Clause */
/* What an interface of rcx has chosen, from the line that it logs as it opens. */
#ifndef TOOLS_RCX_SUPPORT_OPENING_H
#define TOOLS_RCX_SUPPORT_OPENING_H

#include <stdbool.h>
#include <stdint.h>

struct opening {
    bool was_logged;
    unsigned ordering;
    bool forces_ordering;
    uint32_t ece; /* the options that it asks for; 0 for none */
};

/* Call these before and after opening. The line is printed only if the log level asks for it. */
void opening_watch(void);
struct opening opening_take(void);

#endif
