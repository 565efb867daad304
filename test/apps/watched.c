/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gets into a state that `rcx stat` is to show, says "ready", and stays in it:
 *   busy     messages flow            deaf   the receiver does not call progress
 *   hung     nobody calls progress    vfs    prints UCX's VFS instead, and ends
 */
#include "ucp_party.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <ucs/datastruct/string_buffer.h>
#include <unistd.h>

enum {
    BEYOND_THE_CREDITS = 2000
};

static party_t *sender, *receiver;
static ucp_ep_h ep;
static uint64_t payload;

static ucs_status_ptr_t post(void)
{
    return ucp_tag_send_nbx(ep, &payload, sizeof(payload), 0, &no_options);
}

static void exchange(void)
{
    uint64_t got;
    ucs_status_ptr_t receive =
        ucp_tag_recv_nbx(receiver->worker, &got, sizeof(got), 0, 0, &no_options);

    REQUIRE(finish(post()) == UCS_OK && finish(receive) == UCS_OK);
}

static void add_name(const char *name, void *names)
{
    ucs_string_buffer_appendf(names, "%s\n", name);
}

/* NOLINTNEXTLINE(misc-no-recursion): the folders nest a few levels deep */
static void print_tree(const char *path)
{
    /* Not every version installs their header. */
    ucs_status_t (*list)(const char *, typeof(add_name) *, void *) =
        dlsym(RTLD_DEFAULT, "ucs_vfs_path_list_dir");
    ucs_status_t (*read)(const char *, ucs_string_buffer_t *) =
        dlsym(RTLD_DEFAULT, "ucs_vfs_path_read_file");
    typeof(read) read_link = dlsym(RTLD_DEFAULT, "ucs_vfs_path_get_link");
    ucs_string_buffer_t text;
    char names[4096], inner[512];

    ucs_string_buffer_init(&text);
    if (read(path, &text) == UCS_OK || read_link(path, &text) == UCS_OK) {
        const char *value = ucs_string_buffer_cstr(&text);

        printf("%s=%.*s\n", path, (int)strcspn(value, "\n"), value);
    } else if (list(path, add_name, &text) == UCS_OK) {
        snprintf(names, sizeof(names), "%s", ucs_string_buffer_cstr(&text));
        for (char *rest = names, *name; *(name = strsep(&rest, "\n")) != '\0';) {
            snprintf(inner, sizeof(inner), "%s/%s", path, name);
            print_tree(inner);
        }
    }
    ucs_string_buffer_cleanup(&text);
}

static void print_pinned_memory(void)
{
    FILE *status = fopen("/proc/self/status", "re");

    REQUIRE(status != NULL);
    for (char line[256]; fgets(line, sizeof(line), status) != NULL;) {
        if (strstr(line, "VmPin:") == line)
            fputs(line, stdout);
    }
    fclose(status);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    sender = party_join(UCP_FEATURE_TAG);
    receiver = party_join(UCP_FEATURE_TAG);
    ep = party_connect(sender, receiver, UCP_ERR_HANDLING_MODE_NONE, false);
    REQUIRE(flush(ep) == UCS_OK);
    for (int i = 0; i < 10; i++)
        exchange();
    if (strcmp(argv[1], "vfs") == 0) {
        print_tree("/uct/worker");
        fflush(stdout);
        _exit(0);
    }

    bool is_busy = strcmp(argv[1], "busy") == 0, is_deaf = strcmp(argv[1], "deaf") == 0;
    for (int i = 0; i < BEYOND_THE_CREDITS && !is_busy; i++)
        REQUIRE(!UCS_PTR_IS_ERR(post()));
    print_pinned_memory();
    puts("ready");
    fflush(stdout);
    for (;; usleep(1000)) {
        if (is_busy)
            exchange();
        else if (is_deaf)
            ucp_worker_progress(sender->worker);
    }
}
