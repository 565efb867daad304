/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads RCX_MODE as people type it. */
#include "uct/abi/mode.h"

#include "uct/abi/compiler.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *word;
    rcx_mode_t mode;
} words[] = {
    {"", RCX_MODE_ON},
    {"on", RCX_MODE_ON},
    {"y", RCX_MODE_ON},
    {"yes", RCX_MODE_ON},
    {"1", RCX_MODE_ON},
    {"true", RCX_MODE_ON},
    {"off", RCX_MODE_OFF},
    {"n", RCX_MODE_OFF},
    {"no", RCX_MODE_OFF},
    {"0", RCX_MODE_OFF},
    {"false", RCX_MODE_OFF},
    {"require", RCX_MODE_REQUIRE},
    {"required", RCX_MODE_REQUIRE},
};

rcx_mode_t rcx_mode(void)
{
    static const char padding[] = " \t\r\n\"'";
    const char *typed = getenv("RCX_MODE") ?: "";

    typed += strspn(typed, padding);

    size_t length = strcspn(typed, padding);
    if (typed[length + strspn(typed + length, padding)] != '\0')
        return RCX_MODE_UNKNOWN;
    for (size_t i = 0; i < RCX_COUNT_OF(words); i++) {
        if (strlen(words[i].word) == length && strncasecmp(typed, words[i].word, length) == 0)
            return words[i].mode;
    }
    return RCX_MODE_UNKNOWN;
}
