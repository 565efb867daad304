/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the texts that libucs has gathered into values, and notes what the user should know. */
#include "uct/abi/stock.h"
#include "uct/ib/config/setting_parser.h"
#include "uct/ib/config/settings.h"

#include <string.h>

static void note_reading(const rcx_settings_t *settings, const rcx_setting_t *field,
                         const rcx_reading_t *reading)
{
    const rcx_value_type_t *type = field->parser.arg;
    rcx_notes_t *notes = settings->notes;
    rcx_value_text_t used = rcx_value_text(reading->value, type);

    if (reading->fit != RCX_FITS)
        rcx_note(notes, field->name, RCX_NOTE_CHANGE, "is not %s; using %s",
                 rcx_value_range(type).text, used.text);
    if (reading->stock_differs && rcx_stock_has_setting(settings->service, field->name))
        rcx_note(notes, field->name, RCX_NOTE_READING, "is %s to rcx, but stock reads it as %s",
                 used.text, rcx_value_text(reading->stocks_value, type).text);
    else if (reading->stock_alone_reads && reading->fit == RCX_FITS)
        rcx_note(notes, field->name, RCX_NOTE_READING, "is read as %s", used.text);
}

static rcx_value_t read_setting(const rcx_setting_t *field, const char *typed,
                                const rcx_settings_t *settings)
{
    const rcx_value_type_t *type = field->parser.arg;
    rcx_reading_t usual;
    rcx_reading_t given;

    rcx_value_parse(field->dfl_value, type, &usual);
    if (!rcx_value_parse(typed, type, &given) || given.fit == RCX_NO_NUMBER)
        given = (rcx_reading_t){.value = usual.value, .fit = RCX_NO_NUMBER};
    else if (given.fit == RCX_FITS && !given.stock_differs &&
             strcmp(rcx_value_text(given.value, type).text,
                    rcx_value_text(usual.value, type).text) == 0)
        return given.value;

    rcx_notes_begin(settings->notes, field->name, rcx_value_trimmed(typed).text);
    note_reading(settings, field, &given);
    if (strncmp(field->doc, RCX_NO_EFFECT, strlen(RCX_NO_EFFECT)) == 0)
        rcx_note_idle(settings, field->name, field->doc + strlen(RCX_NO_EFFECT));
    return given.value;
}

/* NOLINTNEXTLINE(misc-no-recursion): tables nest three deep */
static void read_table(const rcx_setting_t *field, const rcx_config_t *config,
                       rcx_settings_t *settings)
{
    for (; field->name != NULL; field++) {
        if (rcx_included_table(field) != NULL) {
            read_table(rcx_included_table(field), config, settings);
        } else if (rcx_is_our_setting(field) && field->dfl_value != NULL) {
            rcx_value_t value =
                read_setting(field, config->typed[field->offset / sizeof(char *)], settings);

            memcpy((char *)settings + field->offset, &value, sizeof(value));
        }
    }
}

void rcx_settings_read(rcx_service_t service, const rcx_config_t *config, rcx_settings_t *settings,
                       rcx_notes_t *notes)
{
    /* As in stock, only RC's table has the last two. */
    *settings = (rcx_settings_t){.base = config->base,
                                 .service = service,
                                 .notes = notes,
                                 .moderation = 64,
                                 .cq_length = 4096};
    read_table(rcx_settings_tables[service], config, settings);
}

void rcx_note_idle(const rcx_settings_t *settings, const char *name, const char *reason)
{
    /* A reason from the table is a sentence, whose full stop the warning adds again. */
    size_t length = strlen(reason);

    rcx_note(settings->notes, name, RCX_NOTE_IDLE, "has no effect on %s: %.*s",
             rcx_service_name(settings->service), (int)(length - (reason[length - 1] == '.')),
             reason);
}
