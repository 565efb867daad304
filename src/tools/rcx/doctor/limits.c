/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the limits that the system sets on this process. */
#include "tools/rcx/doctor/limits.h"

#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/support/adapter_control.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    USUAL_OPEN_FILES = 1024,
    USUAL_MAP_COUNT = 65530,
};

static void examine_locked_memory(void)
{
    const struct topic topic = {"limit", "locked-memory"};
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY) {
        found_ok(topic, "unlimited");
    } else if (adapter_is_simulated()) {
        found_ok(topic, "%llu KiB; on a real adapter it should be unlimited",
                 (unsigned long long)limit.rlim_cur / 1024);
    } else {
        found(LEVEL_WARNING, topic,
              "Run 'ulimit -l unlimited'. To allow that, set memlock in /etc/security/limits.conf, "
              "LimitMEMLOCK=infinity for the daemon that starts jobs, or --ulimit memlock=-1 for a "
              "container.",
              "%llu KiB; without CAP_IPC_LOCK it bounds all queues and registered memory, and one "
              "interface takes tens of MiB",
              (unsigned long long)limit.rlim_cur / 1024);
    }
}

static void examine_open_files(void)
{
    const struct topic topic = {"limit", "open-files"};
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur >= USUAL_OPEN_FILES) {
        found_ok(topic, "%llu", (unsigned long long)limit.rlim_cur);
    } else {
        found(LEVEL_WARNING, topic, "Raise it with 'ulimit -n'.",
              "%llu, and each UCX worker takes several", (unsigned long long)limit.rlim_cur);
    }
}

static void examine_map_count(void)
{
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    if (file == NULL) {
        return;
    }
    char text[32];
    const unsigned long count =
        fgets(text, sizeof(text), file) != NULL ? strtoul(text, NULL, 10) : 0;
    fclose(file);

    const struct topic topic = {"limit", "mappings"};
    if (count >= USUAL_MAP_COUNT) {
        found_ok(topic, "%lu", count);
    } else {
        found(LEVEL_WARNING, topic, "Raise it with 'sysctl vm.max_map_count=262144'.",
              "%lu, and each registered buffer can take two", count);
    }
}

void examine_limits(void)
{
    examine_locked_memory();
    examine_open_files();
    examine_map_count();
}
