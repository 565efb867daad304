/* SPDX-License-Identifier: BSD-3-Clause */
/* Looks through /proc for descriptors of a board. The kernel lets only their owner follow them. */
#include "tools/rcx/stat/boards.h"

#include "tools/rcx/support/clock.h"
#include "tools/rcx/support/outcome.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_ATTEMPTS = 100,
};

static void copy_printable(char *to, size_t size, const char *from, size_t length)
{
    snprintf(to, size, "%.*s", (int)length, from);
    for (; *to != '\0'; to++) {
        *to = isprint((unsigned char)*to) ? *to : '?';
    }
}

/* A process that was stopped in mid-write leaves a slot that is never whole. */
static bool read_slot(int board, size_t index, rcx_board_slot_t *slot)
{
    const off_t offset = (off_t)(index * sizeof(*slot));
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        uint64_t version;
        if (pread(board, slot, sizeof(*slot), offset) != sizeof(*slot) ||
            pread(board, &version, sizeof(version), offset) != sizeof(version) || version == 0) {
            return false;
        }
        if (version == slot->version && version % 2 == 0) {
            slot->text[sizeof(slot->text) - 1] = '\0';
            return true;
        }
        usleep(100);
    }
    slot->text[0] = '\0';
    return true;
}

static void read_board(int board, struct interface interface, struct interfaces *found)
{
    for (size_t i = 0; i < RCX_BOARD_SLOTS && read_slot(board, i, &interface.slot); i++) {
        if (interface.slot.text[0] == '\0') {
            continue;
        }
        found->items = reallocarray(found->items, found->count + 1, sizeof(interface));
        if (found->items == NULL) {
            fail("out of memory");
        }
        found->items[found->count++] = interface;
    }
}

static struct interface name_process(pid_t pid)
{
    struct interface interface = {.pid = pid};
    char text[64];
    snprintf(text, sizeof(text), "/proc/%d/comm", pid);
    FILE *file = fopen(text, "re");
    if (file != NULL) {
        const size_t length = fread(text, 1, sizeof(text), file);
        copy_printable(interface.command, sizeof(interface.command), text, length - (length > 0));
        fclose(file);
    }
    return interface;
}

/* A process has a board for each copy of UCX. False, with errno set, if it is out of reach. */
static bool read_process(pid_t pid, struct interfaces *found)
{
    static const char board_link[] = "/memfd:" RCX_BOARD_NAME " (deleted)";
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (descriptors == NULL) {
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(descriptors)) != NULL;) {
        char link[sizeof(board_link) + 1] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof(link) - 1) < 0 ||
            strcmp(link, board_link) != 0) {
            continue;
        }
        const int board = openat(dirfd(descriptors), entry->d_name, O_RDONLY | O_NONBLOCK);
        if (board >= 0) {
            read_board(board, name_process(pid), found);
            close(board);
        }
    }
    closedir(descriptors);
    return true;
}

struct interfaces boards_read(pid_t pid)
{
    struct interfaces found = {0};
    if (pid != 0) {
        if (!read_process(pid, &found)) {
            fail(errno == ENOENT ? "there is no process %d" : "process %d is not open to you", pid);
        }
        return found;
    }

    DIR *processes = opendir("/proc");
    if (processes == NULL) {
        fail("cannot read /proc: %s", strerror(errno));
    }
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        struct stat folder;
        if (isdigit((unsigned char)entry->d_name[0]) &&
            fstatat(dirfd(processes), entry->d_name, &folder, 0) == 0 &&
            folder.st_uid == geteuid()) {
            read_process((pid_t)strtol(entry->d_name, NULL, 10), &found);
        }
    }
    closedir(processes);
    return found;
}

bool line_next_field(const char **line, struct field *field)
{
    const char *start = *line + strcspn(*line, "\t\n");
    if (*start++ != '\t') {
        return false;
    }
    const size_t key_length = strcspn(start, "=\t\n");
    const char *value = start + key_length + (start[key_length] == '=');
    copy_printable(field->key, sizeof(field->key), start, key_length);
    copy_printable(field->value, sizeof(field->value), value, strcspn(value, "\t\n"));
    *line = value;
    return true;
}

struct field line_field(const char *line, const char *key)
{
    for (struct field field; line_next_field(&line, &field);) {
        if (strcmp(field.key, key) == 0) {
            return field;
        }
    }
    return (struct field){"", ""};
}

uint64_t line_number(const char *line, const char *key)
{
    return strtoull(line_field(line, key).value, NULL, 10);
}

const char *line_after(const char *line, const char *kind)
{
    while ((line = strchr(line, '\n')) != NULL) {
        if (strncmp(++line, kind, strlen(kind)) == 0 && line[strlen(kind)] == '\t') {
            return line;
        }
    }
    return NULL;
}

double interface_age(const struct interface *interface)
{
    return (double)clock_ns() / NS_PER_SECOND -
           (double)line_number(interface->slot.text, "time_ms") / 1e3;
}
