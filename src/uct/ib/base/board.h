/* SPDX-License-Identifier: BSD-3-Clause */
/* This process's board; see api/board.h. It exists while a slot is taken. */
#ifndef RCX_BASE_BOARD_H
#define RCX_BASE_BOARD_H

#include "uct/api/board.h"

/* All zero for none. */
typedef struct {
    rcx_board_slot_t *slot;
    unsigned generation; /* a child of fork starts a board of its own */
} rcx_board_place_t;

/* Gives none if the board is full or cannot be made. The other two then do nothing. */
rcx_board_place_t rcx_board_take(void);
void rcx_board_write(rcx_board_place_t place, const char *text);
void rcx_board_give_back(rcx_board_place_t place);

#endif
