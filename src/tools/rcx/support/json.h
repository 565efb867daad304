/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes indented JSON. A key is NULL for the outermost value and inside an array. */
#ifndef TOOLS_RCX_SUPPORT_JSON_H
#define TOOLS_RCX_SUPPORT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *stream;
    int depth;
    bool needs_comma;
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

void json_string(struct json *json, const char *key, const char *value);
void json_bool(struct json *json, const char *key, bool value);

void json_integer(struct json *json, const char *key, uint64_t value);

/* Writes nothing if the value is not finite. */
void json_number(struct json *json, const char *key, double value);

#endif
