#include "record/status_line.h"

#include "base/clock.h"
#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define UPDATE_INTERVAL_NS (SB_NS_PER_S / 2)

/* The program shares the terminal and may be in the middle of a line. So the status has the bottom
 * row to itself, outside the region that scrolls, and the cursor always goes back where it was. */
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define LEAVE_BOTTOM_ROW "\033D\033M"
#define SCROLL_ABOVE_ROW "\033[1;%dr"
#define SCROLL_ALL_ROWS "\033[r"
#define CLEAR_BOTTOM_ROW "\033[999B\r\033[K"

struct status_line {
    struct sb_task task;
    uint64_t start_ns;
    bool shown;
};

/* Not while we are in the background, or the program runs the screen as an editor does. */
static bool owns_terminal(void)
{
    struct termios modes;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return (foreground < 0 || foreground == getpgrp()) && tcgetattr(STDERR_FILENO, &modes) == 0 &&
           (modes.c_lflag & ICANON);
}

static void hide(struct status_line *status)
{
    if (status->shown)
        fputs(SAVE_CURSOR SCROLL_ALL_ROWS CLEAR_BOTTOM_ROW RESTORE_CURSOR, stderr);
    status->shown = false;
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct status_line *status = (struct status_line *)task;
    struct winsize size = { 0 };
    char text[128];

    task->next_ns = now_ns + UPDATE_INTERVAL_NS;
    if (!owns_terminal()) {
        hide(status);
        return 0;
    }
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    snprintf(text, sizeof text,
             "stackbeat: recording for %.1f s, %" PRIu64 " samples, %" PRIu64 " lost",
             (double)(now_ns - status->start_ns) / SB_NS_PER_S, recording->window.samples,
             recording->window.lost_samples);
    fprintf(stderr,
            "%s" SAVE_CURSOR SCROLL_ALL_ROWS CLEAR_BOTTOM_ROW
            "%.*s" SCROLL_ABOVE_ROW RESTORE_CURSOR,
            status->shown ? "" : LEAVE_BOTTOM_ROW, (size.ws_col ? size.ws_col : 80) - 1, text,
            (size.ws_row ? size.ws_row : 24) - 1);
    status->shown = true;
    return 0;
}

static void destroy(struct sb_task *task)
{
    hide((struct status_line *)task);
    free(task);
}

int sb_status_line_add(struct sb_recording *recording)
{
    const char *terminal = getenv("TERM");

    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return 0;
    struct status_line *status = malloc(sizeof *status);
    if (!status)
        return sb_fail_no_memory();
    *status = (struct status_line){
        .task = { .descriptor = -1,
                  .next_ns = sb_now_ns() + UPDATE_INTERVAL_NS,
                  .serve = serve,
                  .destroy = destroy },
        .start_ns = sb_now_ns(),
    };
    return sb_recording_add_task(recording, &status->task);
}
