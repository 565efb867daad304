/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The board on which a process shows its interfaces to `rcx stat`: a file in memory, with no name
 * in any folder. Only its owner reaches it, through /proc/PID/fd, and it ends with the process.
 *
 * Each slot is a text, or empty. Its lines hold a kind and then KEY=VALUE fields, parted by tabs,
 * so that a reader of another release finds what it knows.
 */
#ifndef RCX_API_BOARD_H
#define RCX_API_BOARD_H

#include <stdint.h>

#define RCX_BOARD_NAME "rcx-stat"

enum {
    RCX_BOARD_SLOTS = 1024
};

typedef struct {
    uint64_t version; /* odd while the text changes; 0 in this and all later slots if never used */
    char text[2040];
} rcx_board_slot_t;

#endif
