/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes indented JSON. */
#include "tools/rcx/support/json.h"

#include <inttypes.h>
#include <math.h>

/* Escapes bytes above ASCII too: the environment need not hold valid UTF-8. */
static void write_quoted(FILE *stream, const char *text)
{
    fputc('"', stream);
    for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++) {
        if (*c == '"' || *c == '\\') {
            fprintf(stream, "\\%c", *c);
        } else if (*c < ' ' || *c > '~') {
            fprintf(stream, "\\u%04x", *c);
        } else {
            fputc(*c, stream);
        }
    }
    fputc('"', stream);
}

static void start_value(struct json *json, const char *key)
{
    if (json->depth > 0) {
        fprintf(json->stream, "%s\n%*s", json->needs_comma ? "," : "", 2 * json->depth, "");
    }
    if (key != NULL) {
        write_quoted(json->stream, key);
        fputs(": ", json->stream);
    }
    json->needs_comma = true;
}

static void open_with(struct json *json, const char *key, char bracket)
{
    start_value(json, key);
    fputc(bracket, json->stream);
    json->depth++;
    json->needs_comma = false;
}

static void close_with(struct json *json, char bracket)
{
    json->depth--;
    fprintf(json->stream, "\n%*s%c%s", 2 * json->depth, "", bracket, json->depth == 0 ? "\n" : "");
    json->needs_comma = true;
}

void json_open_object(struct json *json, const char *key)
{
    open_with(json, key, '{');
}

void json_close_object(struct json *json)
{
    close_with(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
    open_with(json, key, '[');
}

void json_close_array(struct json *json)
{
    close_with(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
    start_value(json, key);
    write_quoted(json->stream, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
    start_value(json, key);
    fputs(value ? "true" : "false", json->stream);
}

void json_integer(struct json *json, const char *key, uint64_t value)
{
    start_value(json, key);
    fprintf(json->stream, "%" PRIu64, value);
}

void json_number(struct json *json, const char *key, double value)
{
    if (isfinite(value)) {
        start_value(json, key);
        fprintf(json->stream, "%.10g", round(value * 1e4) / 1e4);
    }
}
