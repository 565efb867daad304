/* SPDX-License-Identifier: BSD-3-Clause */
/* What the doctor found, with the remedy for all that is not as it should be. */
#include "tools/rcx/doctor/findings.h"

#include "tools/rcx/support/adapter_control.h"
#include "tools/rcx/support/json.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    LEVEL_WIDTH = 9,
    TOPIC_WIDTH = 24,
    LINE_WIDTH = 100,
};

struct finding {
    STAILQ_ENTRY(finding) link;
    enum level level;
    const char *check;
    const char *remedy;
    char subject[80];
    char detail[1024];
};

static STAILQ_HEAD(, finding) findings = STAILQ_HEAD_INITIALIZER(findings);

static bool concerns_a_job, has_obstacle;

static const char *const level_names[] = {"ok", "note", "warning", "error"};

static void add(enum level level, struct topic topic, const char *remedy, const char *format,
                va_list arguments)
{
    struct finding *finding = allocate(1, sizeof(*finding));
    finding->level = level;
    finding->check = topic.check;
    finding->remedy = remedy;
    snprintf(finding->subject, sizeof(finding->subject), "%s",
             topic.subject != NULL ? topic.subject : "");
    vsnprintf(finding->detail, sizeof(finding->detail), format, arguments);
    STAILQ_INSERT_TAIL(&findings, finding, link);
}

void found_ok(struct topic topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(LEVEL_OK, topic, NULL, format, arguments);
    va_end(arguments);
}

void found(enum level level, struct topic topic, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(level, topic, remedy, format, arguments);
    va_end(arguments);
}

void found_obstacle(struct topic topic, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(LEVEL_WARNING, topic, remedy, format, arguments);
    va_end(arguments);
    has_obstacle = true;
}

void findings_concern_a_job(void)
{
    concerns_a_job = true;
}

bool findings_let_job_use_rcx(void)
{
    return !has_obstacle && findings_count(LEVEL_ERROR) == 0;
}

unsigned findings_count(enum level level)
{
    unsigned count = 0;
    const struct finding *finding;
    STAILQ_FOREACH(finding, &findings, link) {
        count += finding->level == level;
    }
    return count;
}

/* Goes on from `column`, and breaks lines between words so that they line up under the first. */
static void print_wrapped(FILE *output, int column, const char *text)
{
    const int indent = LEVEL_WIDTH + TOPIC_WIDTH;
    while (*text != '\0') {
        const int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > LINE_WIDTH) {
            column = fprintf(output, "\n%*s", indent - 1, "") - 1;
        }
        column += fprintf(output, " %.*s", length, text);
        text += length + strspn(text + length, " \n");
    }
    fputc('\n', output);
}

void findings_print(FILE *output)
{
    const struct finding *finding;
    STAILQ_FOREACH(finding, &findings, link) {
        char topic[128];
        snprintf(topic, sizeof(topic), "%s %s", finding->check, finding->subject);
        print_wrapped(output,
                      fprintf(output, "%-*s%-*s", LEVEL_WIDTH, level_names[finding->level],
                              TOPIC_WIDTH - 1, topic),
                      finding->detail);
        if (finding->remedy != NULL) {
            print_wrapped(output, fprintf(output, "%*sRemedy:", LEVEL_WIDTH + TOPIC_WIDTH, ""),
                          finding->remedy);
        }
    }

    if (findings_count(LEVEL_ERROR) > 0) {
        fputs("\nrcx cannot work here.\n", output);
    } else {
        fprintf(output, "\nrcx works here%s%s.\n",
                adapter_is_simulated() ? ", on a simulated adapter" : "",
                findings_count(LEVEL_WARNING) > 0 ? ", but see the warnings" : "");
    }
    if (concerns_a_job || has_obstacle) {
        fprintf(output, "%s would %suse rcx.\n",
                concerns_a_job ? "This job" : "As things are, a job",
                findings_let_job_use_rcx() ? "" : "not ");
    }
}

void findings_print_json(FILE *output)
{
    struct json json = {.stream = output};
    json_open_object(&json, NULL);
    json_string(&json, "rcx", PACKAGE_VERSION);
    json_bool(&json, "works", findings_count(LEVEL_ERROR) == 0);
    if (concerns_a_job || has_obstacle) {
        json_bool(&json, "job_uses_rcx", findings_let_job_use_rcx());
    }
    json_bool(&json, "simulated", adapter_is_simulated());
    json_open_array(&json, "findings");
    const struct finding *finding;
    STAILQ_FOREACH(finding, &findings, link) {
        json_open_object(&json, NULL);
        json_string(&json, "level", level_names[finding->level]);
        json_string(&json, "check", finding->check);
        json_string(&json, "subject", finding->subject);
        json_string(&json, "detail", finding->detail);
        if (finding->remedy != NULL) {
            json_string(&json, "remedy", finding->remedy);
        }
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}
