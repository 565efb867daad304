/* SPDX-License-Identifier: BSD-3-Clause */
/* A table for people, and JSON with every field that a process has written. */
#include "tools/rcx/stat/view.h"

#include "tools/rcx/support/json.h"
#include "tools/rcx/support/macros.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *heading, *key;
    unsigned unit;
} columns[] = {
    {"EPS", "endpoints", 1000},
    {"POST/s", "posted_per_second", 1000},
    {"RECV/s", "received_per_second", 1000},
    {"POSTED", "posted", 1000},
    {"FLIGHT", "in_flight", 1000},
    {"PEND", "pending", 1000},
    {"CREDIT", "credit_stalls", 1000},
    {"BUFFER", "buffer_stalls", 1000},
    {"QUEUE", "queue_stalls", 1000},
    {"ERRORS", "errors", 1000},
    {"PINNED", "pinned_bytes", 1024},
};

static const char *const causes[][2] = {
    {"acknowledgement", "the peer's adapter has not answered, or has no receive buffer"},
    {"batch", "the program has a batch open"},
    {"buffers", "the interface is out of send buffers"},
    {"connection", "the handshake with the peer's host has not ended"},
    {"credits", "the peer grants none; it may not be calling progress"},
    {"failure", "it has failed, and the program has not closed it"},
    {"progress", "this program does not call progress"},
    {"queue", "other endpoints hold the send queues"},
};

static void print_short(FILE *output, uint64_t number, unsigned unit)
{
    if (number < 10000) {
        fprintf(output, " %6" PRIu64, number);
        return;
    }
    const char *suffix = unit == 1000 ? "kMGTPE" : "KMGTPE";
    double scaled = (double)number / unit;
    while (scaled >= 999.95) {
        scaled /= unit;
        suffix++;
    }
    fprintf(output, " %5.1f%c", scaled, *suffix);
}

static void print_stuck(FILE *output, const char *line)
{
    const struct field cause = line_field(line, "on");
    fprintf(output,
            "        stuck for %" PRIu64 " s on %s: to %s, QP %s; %" PRIu64 " in flight, %" PRIu64
            " pending\n",
            line_number(line, "seconds"), cause.value, line_field(line, "peer").value,
            line_field(line, "peer_qp").value, line_number(line, "in_flight"),
            line_number(line, "pending"));
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (strcmp(cause.value, causes[i][0]) == 0) {
            fprintf(output, "            %s\n", causes[i][1]);
        }
    }
}

static void print_row(FILE *output, const struct interface *interface)
{
    const char *text = interface->slot.text;
    fprintf(output, "%7d %-12.12s %-10s %-9s", interface->pid, interface->command,
            line_field(text, "port").value, line_field(text, "transport").value);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        print_short(output, line_number(text, columns[i].key), columns[i].unit);
    }
    fputc('\n', output);

    if (interface_age(interface) > STALE_SECONDS) {
        fprintf(output, "        as of %.0f s ago: the process is stopped, or cannot run\n",
                interface_age(interface));
    }
    if (line_number(text, "progress_stopped") != 0) {
        fputs("        completions are waiting: the program does not call progress\n", output);
    }
    uint64_t unlisted = line_number(text, "stuck_endpoints");
    for (const char *line = text; (line = line_after(line, "stuck")) != NULL; unlisted--) {
        print_stuck(output, line);
    }
    if ((int64_t)unlisted > 0) {
        fprintf(output, "        and %" PRIu64 " more are stuck\n", unlisted);
    }
}

void view_as_table(FILE *output, const struct interfaces *interfaces)
{
    if (interfaces->count == 0) {
        fputs("No process of yours has an interface of rcx open.\n", output);
        return;
    }
    fprintf(output, "%7s %-12s %-10s %-9s", "PID", "COMMAND", "PORT", "TRANSPORT");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        fprintf(output, " %6s", columns[i].heading);
    }
    fputc('\n', output);
    for (size_t i = 0; i < interfaces->count; i++) {
        print_row(output, &interfaces->items[i]);
    }
}

static void add_fields(struct json *json, const char *line)
{
    for (struct field field; line_next_field(&line, &field);) {
        const size_t digits = strspn(field.value, "0123456789");
        if (strcmp(field.key, "progress_stopped") == 0) {
            json_bool(json, field.key, field.value[0] != '0');
        } else if (digits == 0 || field.value[digits] != '\0') {
            json_string(json, field.key, field.value);
        } else if (strcmp(field.key, "time_ms") != 0) {
            json_integer(json, field.key, strtoull(field.value, NULL, 10));
        }
    }
}

static void add_interface(struct json *json, const struct interface *interface)
{
    json_open_object(json, NULL);
    add_fields(json, interface->slot.text);
    json_number(json, "age_seconds", interface_age(interface));
    json_open_array(json, "stuck");
    for (const char *line = interface->slot.text; (line = line_after(line, "stuck")) != NULL;) {
        json_open_object(json, NULL);
        add_fields(json, line);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void view_as_json(FILE *output, const struct interfaces *interfaces)
{
    struct json json = {.stream = output};
    json_open_object(&json, NULL);
    json_string(&json, "rcx", PACKAGE_VERSION);
    json_open_array(&json, "processes");
    for (size_t next = 0; next < interfaces->count;) {
        const struct interface *first = &interfaces->items[next];
        json_open_object(&json, NULL);
        json_integer(&json, "pid", (uint64_t)first->pid);
        json_string(&json, "command", first->command);
        json_open_array(&json, "interfaces");
        for (; next < interfaces->count && interfaces->items[next].pid == first->pid; next++) {
            add_interface(&json, &interfaces->items[next]);
        }
        json_close_array(&json);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}
