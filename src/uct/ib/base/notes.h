/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What became of the settings that the user changed. An interface gathers its notes as it opens,
 * and the process tells those of all its interfaces in one warning.
 */
#ifndef RCX_BASE_NOTES_H
#define RCX_BASE_NOTES_H

#include "uct/abi/compiler.h"

/* A note reads "NAME=VALUE", and then a clause of each kind that it has. */
typedef enum {
    RCX_NOTE_READING, /* the text may have been meant otherwise */
    RCX_NOTE_CHANGE,  /* another value is used, which the clause names */
    RCX_NOTE_IDLE,    /* it has no effect; dropped if it has one on another interface */
    RCX_NOTE_KINDS
} rcx_note_kind_t;

/* All zero is an empty list. */
typedef struct {
    struct rcx_note *first;
} rcx_notes_t;

/* Starts the note of a setting that is not at its default. `name` must outlive the process. */
void rcx_notes_begin(rcx_notes_t *notes, const char *name, const char *typed);

/* Replaces a clause. Does nothing without a note: rcx fits its own defaults in silence. */
RCX_PRINTF(4)
void rcx_note(rcx_notes_t *notes, const char *name, rcx_note_kind_t kind, const char *format, ...);

/* Both empty the list: the first hands it to the process, once the interface is open. */
void rcx_notes_submit(rcx_notes_t *notes);
void rcx_notes_discard(rcx_notes_t *notes);

/*
 * Logs what has not been told: as a warning the first time, and as diagnostics after that. UCP has
 * opened every interface of a worker by the time that it asks one for its address, or closes one.
 */
void rcx_notes_tell(void);

#endif
