/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx stat: shows the boards once, or again and again on a terminal. */
#include "tools/rcx/stat/view.h"
#include "tools/rcx/support/cli.h"
#include "tools/rcx/support/clock.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char usage[] =
    "Usage: rcx stat [PID] [--json] [--once]\n"
    "Shows the interfaces that rcx has open in your processes, or in process PID, and the\n"
    "endpoints that are stuck. On a terminal it refreshes each second, until Ctrl-C.\n"
    "\n"
    "  --json  print JSON once, instead of a table\n"
    "  --once  print the table once, also on a terminal\n"
    "\n"
    "The exit status is 1 if process PID shows no interface.\n";

static struct interfaces read_some(pid_t pid)
{
    const struct interfaces interfaces = boards_read(pid);
    if (pid != 0 && interfaces.count == 0) {
        fail("process %d has no interface of rcx open", pid);
    }
    return interfaces;
}

/* Waits for figures that are newer than the command, from each process that still writes them. */
static struct interfaces read_fresh(pid_t pid)
{
    const int64_t start = clock_ns();
    for (;; usleep(50000)) {
        const struct interfaces interfaces = read_some(pid);
        const double waited = (double)(clock_ns() - start) / NS_PER_SECOND;
        bool is_fresh = true;
        for (size_t i = 0; i < interfaces.count; i++) {
            const double age = interface_age(&interfaces.items[i]);
            is_fresh &= age <= waited || age > STALE_SECONDS;
        }
        if (is_fresh) {
            return interfaces;
        }
        free(interfaces.items);
    }
}

/* Draws over the last frame, and leaves out the lines that would scroll it away. */
static void draw(FILE *terminal, const struct interfaces *interfaces)
{
    char *frame = NULL;
    size_t size;
    FILE *stream = open_memstream(&frame, &size);
    if (stream == NULL) {
        fail("out of memory");
    }
    view_as_table(stream, interfaces);
    fclose(stream);

    struct winsize window = {0};
    ioctl(fileno(terminal), TIOCGWINSZ, &window);
    const int columns = window.ws_col > 0 ? window.ws_col : INT_MAX;
    int rows = window.ws_row > 2 ? window.ws_row - 2 : INT_MAX;
    char *rest = frame;
    fputs("\033[H", terminal);
    for (const char *line; rows-- > 0 && (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
        fprintf(terminal, "\033[K%.*s\n", columns, line);
    }
    fprintf(terminal, "\033[J%s", rest != NULL && *rest != '\0' ? "More with --once.\n" : "");
    fflush(terminal);
    free(frame);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"once", no_argument, NULL, 'o'},
        CLI_LAST_OPTIONS,
    };
    FILE *output = cli_start("rcx stat");
    bool as_json = false;
    bool refreshes = isatty(fileno(output));
    pid_t pid = 0;
    while (optind < argc) {
        const int option = cli_next_before_operands(argc, argv, options, usage);
        if (option != -1) {
            as_json |= option == 'j';
            refreshes = false;
        } else if (optind < argc && pid != 0) {
            cli_refuse("unexpected argument '%s'", argv[optind]);
        } else if (optind < argc) {
            pid = (pid_t)cli_number("PID", argv[optind++], (struct range){1, INT_MAX});
        }
    }

    while (refreshes && !ferror(output)) {
        const struct interfaces interfaces = read_some(pid);
        draw(output, &interfaces);
        free(interfaces.items);
        sleep(1);
    }

    const struct interfaces interfaces = read_fresh(pid);
    (as_json ? view_as_json : view_as_table)(output, &interfaces);
    free(interfaces.items);
    cli_finish(output);
    return EXIT_SUCCESS;
}
