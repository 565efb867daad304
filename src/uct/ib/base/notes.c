/* SPDX-License-Identifier: BSD-3-Clause */
/* Merges the interfaces' notes on settings, and words the one warning. */
#include "uct/ib/base/notes.h"

#include "uct/abi/ucx.h"
#include "uct/ib/base/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLAUSE_SIZE = 224,
    LINE_SIZE = 900 /* UCX cuts a message off at 1024 bytes */
};

typedef struct rcx_note {
    struct rcx_note *next;
    const char *name;
    char typed[64];
    char clauses[RCX_NOTE_KINDS][CLAUSE_SIZE];
    bool told;
} note_t;

static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static rcx_notes_t of_process;
static bool warned;

/* The link to the note, or the last link. */
static note_t **find(rcx_notes_t *notes, const char *name)
{
    note_t **link = &notes->first;

    while (*link != NULL && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    return link;
}

void rcx_notes_begin(rcx_notes_t *notes, const char *name, const char *typed)
{
    note_t **link = find(notes, name);

    if (*link == NULL && (*link = calloc(1, sizeof(**link))) != NULL) {
        (*link)->name = name;
        rcx_append((*link)->typed, sizeof((*link)->typed), "%s", typed);
    }
}

void rcx_note(rcx_notes_t *notes, const char *name, rcx_note_kind_t kind, const char *format, ...)
{
    note_t *note = *find(notes, name);
    va_list arguments;

    if (note == NULL)
        return;
    va_start(arguments, format);
    vsnprintf(note->clauses[kind], CLAUSE_SIZE, format, arguments);
    va_end(arguments);
}

static void merge(note_t *kept, const note_t *later)
{
    bool has_clause = false;

    for (int kind = 0; kind < RCX_NOTE_KINDS; kind++)
        has_clause |= kept->clauses[kind][0] != '\0';
    if (strcmp(kept->typed, later->typed) != 0) {
        /* A program has given another worker another value. One of them is told. */
        if (!has_clause) {
            memcpy(kept->typed, later->typed, sizeof(kept->typed));
            memcpy(kept->clauses, later->clauses, sizeof(kept->clauses));
        }
        return;
    }
    if (kept->clauses[RCX_NOTE_CHANGE][0] == '\0')
        memcpy(kept->clauses[RCX_NOTE_CHANGE], later->clauses[RCX_NOTE_CHANGE], CLAUSE_SIZE);
    if (later->clauses[RCX_NOTE_IDLE][0] == '\0')
        kept->clauses[RCX_NOTE_IDLE][0] = '\0';
}

static note_t *take_first(rcx_notes_t *notes)
{
    note_t *note = notes->first;

    if (note != NULL) {
        notes->first = note->next;
        note->next = NULL;
    }
    return note;
}

void rcx_notes_submit(rcx_notes_t *notes)
{
    pthread_mutex_lock(&process_lock);
    for (note_t *note; (note = take_first(notes)) != NULL;) {
        note_t **link = find(&of_process, note->name);

        if (*link == NULL) {
            *link = note;
        } else {
            merge(*link, note);
            free(note);
        }
    }
    pthread_mutex_unlock(&process_lock);
}

void rcx_notes_discard(rcx_notes_t *notes)
{
    while (notes->first != NULL)
        free(take_first(notes));
}

/* False if there is nothing to say. */
static bool word(const note_t *note, char *text, size_t size)
{
    bool has_clause = false;

    snprintf(text, size, "%s=%s", note->name, note->typed);
    for (int kind = 0; kind < RCX_NOTE_KINDS; kind++) {
        if (note->clauses[kind][0] != '\0') {
            rcx_append(text, size, "%s %s", has_clause ? ", and" : "", note->clauses[kind]);
            has_clause = true;
        }
    }
    return has_clause;
}

/* Adds the notes with a clause of this kind to the warning. Returns how many it had no room for. */
static unsigned tell_kind(rcx_note_kind_t kind, char line[LINE_SIZE])
{
    unsigned left_out = 0;
    char text[LINE_SIZE];

    for (note_t *note = of_process.first; note != NULL; note = note->next) {
        if (note->told || note->clauses[kind][0] == '\0')
            continue;
        note->told = word(note, text, sizeof(text));
        if (!warned && strlen(line) + strlen(text) + sizeof(" .") <= LINE_SIZE) {
            rcx_append(line, LINE_SIZE, " %s.", text);
        } else {
            ucs_diag("rcx: %s.", text);
            left_out++;
        }
    }
    return left_out;
}

void rcx_notes_tell(void)
{
    char line[LINE_SIZE] = "";
    unsigned left_out = 0;

    pthread_mutex_lock(&process_lock);
    for (int kind = 0; kind < RCX_NOTE_KINDS; kind++)
        left_out += tell_kind(kind, line);
    warned |= line[0] != '\0';
    pthread_mutex_unlock(&process_lock);

    if (line[0] != '\0' && left_out != 0)
        ucs_warn("rcx:%s UCX_LOG_LEVEL=diag shows %u more.", line, left_out);
    else if (line[0] != '\0')
        ucs_warn("rcx:%s", line);
}
