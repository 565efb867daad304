/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the results of a plan. */
#include "tools/rcx/bench/report.h"

#include "tools/rcx/support/adapter_control.h"
#include "tools/rcx/support/json.h"

#include <math.h>
#include <string.h>
#include <ucp/api/ucp.h>

enum {
    LABEL_WIDTH = 18,
    VALUE_WIDTH = 9,
    RATIO_WIDTH = 7,
    TITLE_WIDTH = 19,
};

static const struct metric_info {
    const char *key;
    const char *title;
    int decimals;
} metrics[METRIC_COUNT] = {
    [POST_INSTRUCTIONS] = {"post_instructions", "instructions, post", 1},
    [WHOLE_INSTRUCTIONS] = {"whole_instructions", "instructions, whole", 1},
    [POST_CALLER_INSTRUCTIONS] = {"post_caller_instructions", NULL, 1},
    [WHOLE_CALLER_INSTRUCTIONS] = {"whole_caller_instructions", NULL, 1},
    [POST_FENCES] = {"post_fences", "fences, post", 2},
    [WHOLE_FENCES] = {"whole_fences", "fences, whole", 2},
    [WHOLE_LOCKED] = {"whole_locked_instructions", NULL, 2},
    [DOORBELLS] = {"doorbells", "doorbells", 2},
    [MMIO_BYTES] = {"mmio_bytes", "MMIO bytes", 1},
    [POST_NS] = {"post_ns", "host ns, post", 1},
    [COMPLETION_NS] = {"completion_ns", "host ns, completion", 1},
    [WHOLE_NS] = {"whole_ns", NULL, 1},
    [LATENCY_US] = {"latency_us", "latency, us", 2},
    [MILLIONS_PER_SECOND] = {"million_messages_per_second", "million messages/s", 3},
    [ENDPOINT_KIB] = {"endpoint_kib", "KiB per endpoint", 1},
    [CONNECT_US] = {"connect_us", "us to connect one", 1},
    [WHOLE_TRANSPORT_INSTRUCTIONS] = {"whole_transport_instructions", NULL, 1},
    [SLOWEST_POST_NS] = {"slowest_post_ns", NULL, 1},
    [SLOWEST_WHOLE_NS] = {"slowest_whole_ns", NULL, 1},
    [MMIO_WRITES] = {"mmio_writes", "MMIO writes", 2},
    [MODELLED_NS] = {"modelled_ns", "MODEL: ns, whole", 1},
};

/* Each table sets two metrics side by side. */
static const enum metric tables[][2] = {
    {POST_INSTRUCTIONS, WHOLE_INSTRUCTIONS},
    {POST_FENCES, WHOLE_FENCES},
    {DOORBELLS, MMIO_BYTES},
    {POST_NS, COMPLETION_NS},
    {LATENCY_US, MILLIONS_PER_SECOND},
    {ENDPOINT_KIB, CONNECT_US},
};

static double value_of(const struct result *result, enum metric metric)
{
    return result->outcome.verdict == VERDICT_PASSED ? result->values[metric] : NAN;
}

static double ratio_to(const struct result results[], enum transport stock, enum metric metric)
{
    return value_of(&results[transport_of_rcx_for(stock)], metric) /
           value_of(&results[stock], metric);
}

static bool can_compare(const struct plan *plan, enum transport stock)
{
    return !transport_is_rcx(stock) && plan->transports[stock] &&
           plan->transports[transport_of_rcx_for(stock)];
}

/* The tables have one for each transport that rcx replaces. */
static bool has_ratio(const struct plan *plan, enum transport stock)
{
    return stock != TRANSPORT_RC_VERBS && can_compare(plan, stock);
}

static void print_number(FILE *output, int width, int decimals, double value)
{
    if (isfinite(value)) {
        fprintf(output, " %*.*f", width - 1, decimals, value);
    } else {
        fprintf(output, "%*s", width, "-");
    }
}

static int label_width(const struct plan *plan)
{
    size_t width = LABEL_WIDTH;
    for (size_t row = 0; row < plan->row_count; row++) {
        const size_t length = strlen(plan->rows[row].label);
        width = length > width ? length : width;
    }
    return (int)width;
}

static int columns_width(const struct plan *plan)
{
    int width = 0;
    for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
        width += (plan->transports[transport] ? VALUE_WIDTH : 0) +
                 (has_ratio(plan, transport) ? RATIO_WIDTH : 0);
    }
    return width;
}

/* The space before a metric's columns, which makes them as wide as its title. */
static int margin(const struct plan *plan)
{
    return 1 + (columns_width(plan) < TITLE_WIDTH ? TITLE_WIDTH - columns_width(plan) : 0);
}

static void print_heading(FILE *output, const struct plan *plan, const enum metric table[2])
{
    const int width = margin(plan) + columns_width(plan);
    fprintf(output, "\n%*s%*s%*s\n%*s", label_width(plan), "", width, metrics[table[0]].title,
            width, metrics[table[1]].title, label_width(plan), "");

    for (int half = 0; half < 2; half++) {
        fprintf(output, "%*s", margin(plan), "");
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            if (plan->transports[transport]) {
                fprintf(output, "%*s", VALUE_WIDTH, transport_name(transport));
            }
            if (has_ratio(plan, transport)) {
                fprintf(output, "%*s", RATIO_WIDTH, "ratio");
            }
        }
    }
    fputc('\n', output);
}

static void print_values(FILE *output, const struct plan *plan, size_t row, enum metric metric)
{
    const struct result *results = plan->results[row];
    fprintf(output, "%*s", margin(plan), "");
    for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
        if (plan->transports[transport]) {
            /* An endpoint without a QP of its own takes less than a KiB. */
            const int more_decimals =
                metric == ENDPOINT_KIB && transport_optional_service(transport) ? 2 : 0;
            print_number(output, VALUE_WIDTH, metrics[metric].decimals + more_decimals,
                         value_of(&results[transport], metric));
        }
        if (has_ratio(plan, transport)) {
            print_number(output, RATIO_WIDTH, 2, ratio_to(results, transport, metric));
        }
    }
}

static bool has_values(const struct result results[], const enum metric table[2])
{
    for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
        if (isfinite(value_of(&results[transport], table[0])) ||
            isfinite(value_of(&results[transport], table[1]))) {
            return true;
        }
    }
    return false;
}

static void print_table(FILE *output, const struct plan *plan, const enum metric table[2])
{
    bool is_first = true;
    for (size_t row = 0; row < plan->row_count; row++) {
        if (!has_values(plan->results[row], table)) {
            continue;
        }
        if (is_first) {
            print_heading(output, plan, table);
            is_first = false;
        }
        fprintf(output, "%-*s", label_width(plan), plan->rows[row].label);
        print_values(output, plan, row, table[0]);
        print_values(output, plan, row, table[1]);
        fputc('\n', output);
    }
}

static void print_gaps(FILE *output, const struct plan *plan)
{
    const char *separator = "\n";
    for (size_t row = 0; row < plan->row_count; row++) {
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            const struct outcome *outcome = &plan->results[row][transport].outcome;
            if (plan->transports[transport] && outcome->verdict != VERDICT_PASSED) {
                fprintf(output, "%s%s on %s %s: %s\n", separator, plan->rows[row].label,
                        transport_name(transport), verdict_name(outcome->verdict), outcome->reason);
                separator = "";
            }
        }
    }
}

/* The results of the same row without coalescing, or NULL. */
static const struct result *without_coalescing(const struct plan *plan, const struct row *row)
{
    for (size_t i = 0; row->coalesces && i < plan->row_count; i++) {
        const struct row *other = &plan->rows[i];
        if (!other->coalesces && other->operation == row->operation && other->size == row->size &&
            other->endpoints == row->endpoints && other->window == row->window) {
            return plan->results[i];
        }
    }
    return NULL;
}

/* "on", "off" or "neither"; NULL unless both were measured. */
static const char *winner(const struct plan *plan, size_t row, enum transport transport,
                          enum metric metric)
{
    static const double least_lead = 1.03;
    const struct result *off = without_coalescing(plan, &plan->rows[row]);
    if (off == NULL || !transport_is_rcx(transport)) {
        return NULL;
    }
    const double ratio =
        value_of(&plan->results[row][transport], metric) / value_of(&off[transport], metric);
    const double gain = metric == LATENCY_US ? 1 / ratio : ratio;
    return !isfinite(gain)         ? NULL
           : gain > least_lead     ? "on"
           : gain < 1 / least_lead ? "off"
                                   : "neither";
}

static void print_winners(FILE *output, const struct plan *plan)
{
    const char *heading = "\nWhich won, coalescing on or off (neither within 3%):\n";
    for (size_t row = 0; row < plan->row_count; row++) {
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            const char *in_rate = winner(plan, row, transport, MILLIONS_PER_SECOND);
            const char *in_latency = winner(plan, row, transport, LATENCY_US);
            if (in_rate != NULL && in_latency != NULL) {
                fprintf(output, "%s%s on %s: %s in message rate, %s in latency\n", heading,
                        plan->rows[row].label, transport_name(transport), in_rate, in_latency);
                heading = "";
            }
        }
    }
}

static bool lacks_counts(const struct plan *plan)
{
    bool lacks = false;
    for (size_t row = 0; row < plan->row_count; row++) {
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            lacks |= plan->results[row][transport].could_not_count;
        }
    }
    return lacks;
}

void report_tables(FILE *output, const struct plan *plan)
{
    fprintf(output, "%s and UCX %s on %s, %s.\n", PACKAGE_STRING, ucp_get_version_string(),
            plan->device.text,
            adapter_is_simulated() ? "a simulated adapter: these are not hardware figures"
                                   : "a real adapter");
    fprintf(output, "Costs are per message, in bursts of %d unless a row has its own window.%s\n",
            BURST,
            has_ratio(plan, TRANSPORT_DC_MLX5)
                ? " A ratio is rcx over the stock transport before it."
            : has_ratio(plan, TRANSPORT_RC_MLX5) ? " A ratio is rcx over stock rc_mlx5."
                                                 : "");
    if (lacks_counts(plan)) {
        fputs(
            "Nothing was counted: that needs x86-64, and cannot be done under mlx5sim --strict.\n",
            output);
    }
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        print_table(output, plan, tables[i]);
    }
    if (plan->mmio_ns != 0) {
        fprintf(output,
                "\nA model, not a measurement: host time, and %u ns for each MMIO write on any "
                "transport.\n",
                plan->mmio_ns);
        print_table(output, plan, (enum metric[]){MMIO_WRITES, MODELLED_NS});
    }
    print_winners(output, plan);
    print_gaps(output, plan);
}

static void write_result(struct json *json, const struct plan *plan, size_t row,
                         enum transport transport)
{
    const struct result *result = &plan->results[row][transport];
    const char *in_rate = winner(plan, row, transport, MILLIONS_PER_SECOND);
    const char *in_latency = winner(plan, row, transport, LATENCY_US);
    json_open_object(json, transport_name(transport));
    json_string(json, "status", verdict_name(result->outcome.verdict));
    if (result->outcome.verdict != VERDICT_PASSED) {
        json_string(json, "reason", result->outcome.reason);
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        json_number(json, metrics[metric].key, value_of(result, metric));
    }
    if (in_rate != NULL && in_latency != NULL) {
        json_string(json, "wins_in_rate", in_rate);
        json_string(json, "wins_in_latency", in_latency);
    }
    json_close_object(json);
}

static void write_row(struct json *json, const struct plan *plan, size_t index)
{
    const struct row *row = &plan->rows[index];
    json_open_object(json, NULL);
    json_string(json, "label", row->label);
    json_string(json, "group", row->group);
    json_string(json, "operation", operation_name(row->operation));
    json_number(json, "size", (double)row->size);
    json_number(json, "endpoints", row->endpoints);
    json_number(json, "bursts", row->bursts);
    json_number(json, "window", row->window);
    json_bool(json, "coalesce", row->coalesces);
    for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
        if (plan->transports[transport]) {
            write_result(json, plan, index, transport);
        }
    }

    json_open_object(json, "rcx_over");
    for (enum transport stock = TRANSPORT_RC_MLX5; stock < TRANSPORT_COUNT; stock++) {
        if (can_compare(plan, stock)) {
            json_open_object(json, transport_name(stock));
            for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
                json_number(json, metrics[metric].key,
                            ratio_to(plan->results[index], stock, metric));
            }
            json_close_object(json);
        }
    }
    json_close_object(json);
    json_close_object(json);
}

void report_json(FILE *output, const struct plan *plan)
{
    struct json json = {.stream = output};
    json_open_object(&json, NULL);
    json_string(&json, "rcx", PACKAGE_VERSION);
    json_string(&json, "ucx", ucp_get_version_string());
    json_string(&json, "device", plan->device.text);
    json_bool(&json, "simulated", adapter_is_simulated());
    json_number(&json, "burst", BURST);
    if (plan->mmio_ns != 0) {
        json_number(&json, "modelled_mmio_ns", plan->mmio_ns);
    }
    json_open_array(&json, "rows");
    for (size_t row = 0; row < plan->row_count; row++) {
        write_row(&json, plan, row);
    }
    json_close_array(&json);
    json_close_object(&json);
}
