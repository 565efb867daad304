/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines UCX, and whether rcx loads into it and moves data. */
#include "tools/rcx/doctor/software.h"

#include "tools/rcx/doctor/connections.h"
#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/doctor/trial.h"
#include "tools/rcx/support/child.h"
#include "tools/rcx/support/component.h"
#include "tools/rcx/support/node.h"
#include "tools/rcx/support/ucx.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TRIAL_SECONDS = 60,
};

/* Why a trial failed, with what UCX and rcx said about it. */
struct failure {
    char text[900];
};

bool examine_ucx(void)
{
    const struct topic topic = {"ucx", NULL};
    const char *problem = ucx_try_load();
    if (problem != NULL) {
        found(LEVEL_ERROR, topic, "Use a UCX from " RCX_UCX_RANGE "; --ucx names one.", "%s",
              problem);
        return false;
    }
    found_ok(topic, "version %s, which rcx serves, in %s", ucp_get_version_string(),
             ucx_library().text);
    return true;
}

/* Takes each line once, without the time and place that UCX puts before it. */
static void add_messages(struct failure *failure, char *output)
{
    while (output != NULL) {
        const char *line = strsep(&output, "\n");
        const char *tag = strstr(line, " UCX  ");
        const char *message = tag != NULL ? tag + 1 : line;
        if (strstr(failure->text, message) == NULL) {
            const size_t used = strlen(failure->text);
            snprintf(failure->text + used, sizeof(failure->text) - used, ". %s", message);
        }
    }
}

static bool run_trial(const struct mailbox *mailbox, struct failure *failure)
{
    struct trial *trial = mailbox->contents;
    trial->outcome = (struct outcome){0};
    /* A job falls back to stock where the other trials must show why. */
    const struct child_spec spec = {
        .transport = TRANSPORT_RCX,
        .mailbox = mailbox,
        .environment = trial->ranks != 0 ? (const char *[]){"RCX_MODE=on", NULL} : NULL,
        .output_fd = child_output_create(),
        .keeps_environment = trial->keeps_environment,
    };
    child_wait(child_start(&spec), TRIAL_SECONDS, &trial->outcome);

    char output[4096];
    child_output_take(spec.output_fd, output, sizeof(output));
    snprintf(failure->text, sizeof(failure->text), "%s", trial->outcome.reason);
    add_messages(failure, output);
    return trial->outcome.verdict == VERDICT_PASSED;
}

bool examine_module(const struct mailbox *mailbox)
{
    const struct topic topic = {"module", NULL};
    struct failure failure;
    if (!run_trial(mailbox, &failure)) {
        found(LEVEL_ERROR, topic,
              "Install rcx again, and UCX's InfiniBand module (libuct_ib) if that is missing.",
              "%s", failure.text);
        return false;
    }
    found_ok(topic, "%s loads", ((const struct trial *)mailbox->contents)->module);
    return true;
}

bool loads_by_itself(const struct mailbox *mailbox)
{
    struct trial *trial = mailbox->contents;
    struct failure failure;
    trial->keeps_environment = true;
    const bool loads = run_trial(mailbox, &failure);
    trial->keeps_environment = false;
    return loads;
}

static void examine_gpu(const struct trial *trial)
{
    const struct topic topic = {"gpu", trial->port.text};
    if (trial->registers_gpu_memory && !trial->has_gpu_module) {
        found(LEVEL_NOTE, topic, "Use a UCX that was built with CUDA or ROCm.",
              "the adapter can reach GPU memory, but this UCX loads no module for GPUs, so UCP and "
              "MPI cannot be given GPU buffers");
    } else if (trial->registers_gpu_memory) {
        found_ok(topic, "UCX can register GPU memory");
    } else if (access("/dev/nvidiactl", F_OK) == 0 || access("/dev/kfd", F_OK) == 0) {
        found(LEVEL_NOTE, topic,
              "Run 'modprobe nvidia-peermem', and leave UCX_IB_GPU_DIRECT_RDMA at try.",
              "there is a GPU, but UCX cannot register its memory, so data is copied through the "
              "host");
    } else {
        found_ok(topic, "there is no GPU");
    }
}

/* What rcx said, in its one warning, of the settings that it could not take as they are. */
static void examine_adjustments(const struct trial *trial, const struct failure *messages)
{
    static const char tag[] = "WARN  rcx: ";
    const char *warning = strstr(messages->text, tag);
    if (warning != NULL) {
        found(LEVEL_NOTE, (struct topic){"adjusted", trial->port.text},
              "Jobs run, with this warning in each process. Correct or remove the setting.", "%s",
              warning + strlen(tag));
    }
}

static const char remedy_for_choice[] =
    "Mend what is found above, or let UCX_TLS include dc_x. UCX_NUM_EPS=1 keeps a job on RC.";

struct provided {
    bool rc, dc;
};

/* Whether rcx provides DC on the trial's port. */
static bool examine_dc(const struct mailbox *mailbox)
{
    struct trial *trial = mailbox->contents;
    const struct topic topic = {"dc", trial->port.text};
    struct failure failure;
    trial->transport = TRANSPORT_RCX_DC;
    if (run_trial(mailbox, &failure)) {
        found_ok(topic, "rcx sent, wrote and read data intact over DC, which carries large jobs");
        examine_opening(trial);
        return true;
    }
    if (trial->outcome.verdict == VERDICT_SKIPPED) {
        found(LEVEL_NOTE, topic,
              "To keep a large job on rcx's RC, at a QP for each peer, set UCX_NUM_EPS=1.",
              "the adapter has no DC, so UCP gives large jobs to stock's UD");
    } else if (strstr(failure.text, STOCK_STAYS) != NULL) {
        found(LEVEL_WARNING, topic,
              "Unset RCX_TRANSPORTS. If it is not set, a job's warning gives the reason.",
              "DC stays stock's, so large jobs will not use rcx");
    } else {
        found(LEVEL_WARNING, topic,
              "Mend the setting or limit that the message names. RCX_TRANSPORTS=rc leaves DC to "
              "stock.",
              "%s", failure.text);
    }
    return false;
}

static bool is_provided(struct provided provided, const char *transport)
{
    return (provided.rc && strcmp(transport, "rc_mlx5") == 0) ||
           (provided.dc && strcmp(transport, "dc_mlx5") == 0) || strcmp(transport, "xrc_mlx5") == 0;
}

static void examine_choice(const struct mailbox *mailbox, unsigned long ranks,
                           struct provided provided)
{
    struct trial *trial = mailbox->contents;
    const struct topic topic = {"ranks", trial->port.text};
    const char *choice = trial->choices[TRAFFIC_MESSAGES];
    struct failure failure;
    trial->ranks = ranks;
    if (!run_trial(mailbox, &failure)) {
        found(LEVEL_WARNING, topic, "Check UCX_TLS, and the other settings above.",
              "UCP connects no job of %lu ranks: %s", ranks, failure.text);
    } else if (is_provided(provided, choice)) {
        found_ok(topic, "rcx carries a job of %lu ranks, over %s", ranks, choice);
    } else {
        found(LEVEL_WARNING, topic, remedy_for_choice,
              "UCP gives the messages of %lu ranks to stock's %s, so the job will not use rcx",
              ranks, choice);
    }
    trial->ranks = 0;
}

/* With the ports that the job's own settings allow. */
static void examine_traffic(const struct mailbox *mailbox, unsigned long ranks,
                            struct provided provided)
{
    static const char *const kinds[TRAFFIC_KINDS] = {"messages", "rendezvous", "puts-and-gets",
                                                     "atomics"};
    struct trial *trial = mailbox->contents;
    struct failure failure;
    trial->port = (struct device_name){""};
    trial->ranks = ranks;
    if (!run_trial(mailbox, &failure)) {
        found_obstacle((struct topic){"traffic", NULL}, "Check UCX_TLS and UCX_NET_DEVICES.",
                       "UCP connects no job of %lu ranks: %s", ranks, failure.text);
        return;
    }
    for (size_t kind = 0; kind < TRAFFIC_KINDS; kind++) {
        const struct topic topic = {"traffic", kinds[kind]};
        const char *choice = trial->choices[kind];
        if (is_provided(provided, choice)) {
            found_ok(topic, "between the nodes of %lu ranks: rcx's %s", ranks, choice);
        } else if (kind == TRAFFIC_MESSAGES) {
            found_obstacle(topic, remedy_for_choice, "between the nodes of %lu ranks: stock's %s",
                           ranks, choice);
        } else {
            found(LEVEL_WARNING, topic, remedy_for_choice,
                  "between the nodes of %lu ranks: stock's %s", ranks, choice);
        }
    }
}

static const char *remedy_for(const struct failure *failure)
{
    if (strstr(failure->text, NOT_OFFERED) != NULL) {
        return "Mend the setting or limit that the message names. If it names none, UCX may be "
               "older than the adapter: "
               "1.18 knows a ConnectX-8, and 1.16 does not.";
    }
    return "Mend the setting or limit that the message names. If it names none, run 'rcx "
           "verify' and report the fault with its file.";
}

/* A port that fails is an error only if no other works. */
void examine_loopback(const struct mailbox *mailbox, const struct port_list *ports,
                      unsigned long ranks)
{
    struct trial *trial = mailbox->contents;
    struct failure *failures = allocate(ports->count + 1, sizeof(*failures));
    bool works[MAX_PORTS] = {false};
    struct provided anywhere = {false, false};
    for (unsigned i = 0; i < ports->count; i++) {
        trial->port = ports->names[i];
        trial->transport = TRANSPORT_RCX;
        const struct topic topic = {"loopback", trial->port.text};
        struct provided provided = {.rc = run_trial(mailbox, &failures[i])};
        if (provided.rc) {
            examine_adjustments(trial, &failures[i]);
            examine_gpu(trial);
            found_ok(topic, "rcx sent, wrote and read data intact");
            examine_opening(trial);
        } else if (strstr(failures[i].text, STOCK_STAYS) == NULL) {
            continue;
        }

        provided.dc = examine_dc(mailbox);
        works[i] = provided.rc || provided.dc;
        anywhere = (struct provided){anywhere.rc || provided.rc, anywhere.dc || provided.dc};
        if (!provided.rc && provided.dc) {
            found(LEVEL_WARNING, topic, "Unset RCX_TRANSPORTS.",
                  "RC stays stock's, so small jobs will not use rcx");
        }
        if (ranks != 0) {
            examine_choice(mailbox, ranks, provided);
        }
    }
    const bool any_works = anywhere.rc || anywhere.dc;
    for (unsigned i = 0; i < ports->count; i++) {
        if (!works[i]) {
            found(any_works ? LEVEL_WARNING : LEVEL_ERROR,
                  (struct topic){"loopback", ports->names[i].text}, remedy_for(&failures[i]), "%s",
                  failures[i].text);
        }
    }
    free(failures);
    if (any_works && ranks != 0) {
        examine_traffic(mailbox, ranks, anywhere);
    }
}
