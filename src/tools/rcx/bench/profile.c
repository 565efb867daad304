/* SPDX-License-Identifier: BSD-3-Clause */
/* Says where the counted instructions lie. */
#include "tools/rcx/bench/profile.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static Dl_info locate(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) != 0 ? info : (Dl_info){.dli_fname = "?"};
}

uint64_t profile_count_in(const struct tally *tally, const char *prefix)
{
    uint64_t count = 0;
    for (size_t i = 0; i < tally->site_count; i++) {
        const char *file_name = basename(locate(tally->sites[i].address).dli_fname);
        count += strncmp(file_name, prefix, strlen(prefix)) == 0 ? tally->sites[i].count : 0;
    }
    return count;
}

uint64_t profile_count_in_program(const struct tally *tally)
{
    return profile_count_in(tally, basename(locate((const void *)locate).dli_fname));
}

void profile_append(const struct job *job, const char *phase, const struct tally *tally)
{
    FILE *file = fopen(job->profile_path, "ae");
    if (file == NULL) {
        fail("cannot open %s: %s", job->profile_path, strerror(errno));
    }
    for (size_t i = 0; i < tally->site_count; i++) {
        const struct site *site = &tally->sites[i];
        const Dl_info info = locate(site->address);
        fprintf(file, "%s\t%s\t%s\t%.4f\t%s\t%#zx\t%s\n", job->row.label,
                transport_name(job->transport), phase,
                (double)site->count / (counted_windows(&job->row) * job->row.window),
                info.dli_fname, (size_t)((uintptr_t)site->address - (uintptr_t)info.dli_fbase),
                info.dli_sname != NULL ? info.dli_sname : "-");
    }
    if (fclose(file) != 0) {
        fail("cannot write %s: %s", job->profile_path, strerror(errno));
    }
}
