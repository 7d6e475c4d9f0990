/* Calls that return part of their work if a signal is pending. Each scenario repeats its calls for
 * as many milliseconds as its argument says, and counts results that are short or wrong. */
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

enum { MESSAGES = 32, BLOCK_BYTES = 1 << 20 };

static atomic_int wrong_results;
static atomic_uint round_asked;
static int ends[2];

static void require(bool condition)
{
    if (!condition) {
        perror("cut_calls");
        exit(1);
    }
}

static void (*far_side)(unsigned round);
static int bell;

static void *run_far_side(void *unused)
{
    eventfd_t count;

    for (unsigned round = 1; eventfd_read(bell, &count) == 0 && round <= round_asked; round++)
        far_side(round);
    return unused;
}

/* Runs `near` and `far` once for each round, on two threads. Work of changing length before each
 * round makes stops arrive at every point of the calls. */
static void in_rounds(void (*near)(unsigned round), void (*far)(unsigned round))
{
    far_side = far;
    bell = eventfd(0, EFD_SEMAPHORE);
    pthread_t thread = start(run_far_side, NULL);
    for (double end = now_ms() + atof(arguments[0]); now_ms() < end;) {
        unsigned round = ++round_asked;

        spin(round % 64 * 2000);
        eventfd_write(bell, 1);
        near(round);
    }
    eventfd_write(bell, 1);
    pthread_join(thread, NULL);
    report("rounds", round_asked);
    report("short", 0);
    report("wrong", wrong_results);
}

/* After a short call the two sides no longer agree, and could wait for each other. */
static void expect_whole(long result, long wanted)
{
    if (result != wanted) {
        printf("short 1\nresult %ld\nwanted %ld\nerrno %d\n", result, wanted, errno);
        exit(0);
    }
}

/* A block of bytes, as one message of two buffers or as many messages. */
struct block {
    unsigned words[BLOCK_BYTES / sizeof(unsigned)];
    struct iovec halves[2], pieces[MESSAGES];
    struct msghdr message;
    struct mmsghdr messages[MESSAGES];
};

static struct block sent, received;

static struct block *lay_out(struct block *block)
{
    char *bytes = (char *)block->words;

    block->halves[0] = (struct iovec){ bytes, 300001 };
    block->halves[1] = (struct iovec){ bytes + 300001, BLOCK_BYTES - 300001 };
    block->message = (struct msghdr){ .msg_iov = block->halves, .msg_iovlen = 2 };
    for (int i = 0; i < MESSAGES; i++) {
        block->pieces[i] =
            (struct iovec){ bytes + i * BLOCK_BYTES / MESSAGES, BLOCK_BYTES / MESSAGES };
        block->messages[i].msg_hdr =
            (struct msghdr){ .msg_iov = &block->pieces[i], .msg_iovlen = 1 };
    }
    return block;
}

static struct block *to_send(unsigned round)
{
    for (unsigned i = 0; i < BLOCK_BYTES / sizeof(unsigned); i += 16)
        sent.words[i] = round + i;
    return lay_out(&sent);
}

static void check_received(unsigned round)
{
    for (unsigned i = 0; i < BLOCK_BYTES / sizeof(unsigned); i += 16)
        wrong_results += received.words[i] != round + i;
}

static void expect_whole_messages(int count, const struct block *block)
{
    expect_whole(count, MESSAGES);
    for (int i = 0; i < count; i++)
        expect_whole(block->messages[i].msg_len, BLOCK_BYTES / MESSAGES);
}

static void send_batch(unsigned round)
{
    expect_whole_messages(sendmmsg(ends[0], to_send(round)->messages, MESSAGES, 0), &sent);
}

static void receive_batch(unsigned round)
{
    expect_whole_messages(recvmmsg(ends[1], lay_out(&received)->messages, MESSAGES, 0, NULL),
                          &received);
    check_received(round);
}

static void send_message(unsigned round)
{
    expect_whole(round % 2 ? sendmsg(ends[0], &to_send(round)->message, 0)
                           : writev(ends[0], to_send(round)->halves, 2),
                 BLOCK_BYTES);
}

static void receive_message(unsigned round)
{
    expect_whole(recvmsg(ends[1], &lay_out(&received)->message, MSG_WAITALL), BLOCK_BYTES);
    check_received(round);
}

FRAME static void datagram_batches(void)
{
    require(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    in_rounds(receive_batch, send_batch);
}

FRAME static void stream_batches(void)
{
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    in_rounds(receive_message, send_batch);
}

static union {
    struct cmsghdr header;
    char bytes[128];
} control;

static ssize_t receive_with_control(void)
{
    received.message.msg_control = &control;
    received.message.msg_controllen = sizeof control;
    return recvmsg(ends[1], &received.message, MSG_WAITALL);
}

static void receive_without_control(unsigned round)
{
    lay_out(&received);
    expect_whole(receive_with_control(), BLOCK_BYTES);
    check_received(round);
    wrong_results += received.message.msg_flags || received.message.msg_controllen;
}

FRAME static void room_for_control_data(void)
{
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    in_rounds(receive_without_control, send_message);
}

static void send_descriptor_last(unsigned round)
{
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))] = { 0 };
    struct iovec last = { "", 1 };
    struct msghdr message = {
        .msg_iov = &last, .msg_iovlen = 1, .msg_control = bytes, .msg_controllen = sizeof bytes
    };

    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
                                                 .cmsg_level = SOL_SOCKET,
                                                 .cmsg_type = SCM_RIGHTS };
    expect_whole(write(ends[0], to_send(round)->words, BLOCK_BYTES - 1), BLOCK_BYTES - 1);
    expect_whole(sendmsg(ends[0], &message, 0), 1);
}

static void receive_descriptor(unsigned round)
{
    int descriptors = 0, descriptor;

    lay_out(&received)->message.msg_iovlen = 1;
    for (ssize_t done = 0, length; done < BLOCK_BYTES; done += length) {
        received.halves[0] = (struct iovec){ (char *)received.words + done, BLOCK_BYTES - done };
        require((length = receive_with_control()) > 0);
        memcpy(&descriptor, CMSG_DATA(&control.header), sizeof descriptor);
        descriptors += received.message.msg_controllen && close(descriptor) == 0;
    }
    check_received(round);
    wrong_results += descriptors != 1;
}

FRAME static void late_descriptors(void)
{
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    in_rounds(receive_descriptor, send_descriptor_last);
}

static void nap_and_receive(unsigned round)
{
    for (int i = 0; i < 8; i++) {
        spin(i * 5000);
        expect_whole(usleep(1), 0);
    }
    receive_message(round);
}

/* The filter kills for calls that could stand in for the program's own. */
FRAME static void under_a_filter(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendto, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_recvfrom, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };

    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 6, rules }) == 0);
    in_rounds(nap_and_receive, send_message);
}

enum { DRIPS = 3 };

/* The first byte is there when the read begins, and the others come while it waits. */
static void drip(unsigned round)
{
    for (int i = 1; i < DRIPS; i++) {
        usleep(round % 50);
        require(write(ends[0], "x", 1) == 1);
    }
}

static void read_drips(unsigned round)
{
    char bytes[DRIPS];

    require(write(ends[0], "x", 1) == 1);
    spin(round % 16 * 2000);
    expect_whole(read(ends[1], bytes, sizeof bytes), DRIPS);
}

FRAME static void low_mark(void)
{
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[1], SOL_SOCKET, SO_RCVLOWAT, &(int){ DRIPS }, sizeof(int));
    in_rounds(read_drips, drip);
}

/* The second argument is VTIME. */
FRAME static void raw_terminal(void)
{
    struct termios settings;

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    require(unlockpt(ends[0]) == 0);
    ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
    require(tcgetattr(ends[1], &settings) == 0);
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = DRIPS;
    settings.c_cc[VTIME] = atoi(arguments[1]);
    require(tcsetattr(ends[1], TCSANOW, &settings) == 0);
    in_rounds(read_drips, drip);
}

/* Of two events, the first is ready at once and the second comes while the call waits. */
static int events[2];

static void raise_late_event(unsigned round)
{
    usleep(round % 50);
    eventfd_write(events[1], 1);
}

static aio_context_t aio;

static void get_aio_events(unsigned round)
{
    struct iocb polls[2], *list[2] = { &polls[0], &polls[1] };
    struct io_event results[2] = { 0 };

    for (int i = 0; i < 2; i++)
        polls[i] = (struct iocb){ .aio_data = i + 1,
                                  .aio_lio_opcode = IOCB_CMD_POLL,
                                  .aio_fildes = events[i],
                                  .aio_buf = POLLIN };
    require(syscall(SYS_io_submit, aio, 2, list) == 2);
    spin(round % 16 * 2000);
    expect_whole(syscall(SYS_io_getevents, aio, 2, 2, results, NULL), 2);
    wrong_results += results[0].data + results[1].data != 3;
    eventfd_read(events[1], &(eventfd_t){ 0 });
}

static void require_feature(bool is_there)
{
    if (!is_there)
        exit(77);
    events[0] = eventfd(1, 0);
    events[1] = eventfd(0, 0);
}

FRAME static void aio_events(void)
{
    require_feature(syscall(SYS_io_setup, 8, &aio) == 0);
    in_rounds(get_aio_events, raise_late_event);
}

static struct io_uring_params ring;
static struct io_uring_sqe *requests;
static char *queues;
static int ring_descriptor;

static atomic_uint *ring_word(unsigned offset)
{
    return (atomic_uint *)(queues + offset);
}

/* Odd rounds wait for both events, and even ones for the late one alone. */
static void wait_on_ring(unsigned round)
{
    unsigned count = 1 + round % 2;

    for (unsigned i = 0; i < count; i++) {
        unsigned slot = (*ring_word(ring.sq_off.tail))++ % ring.sq_entries;

        requests[slot] = (struct io_uring_sqe){ .opcode = IORING_OP_POLL_ADD, .fd = events[1 - i] };
        requests[slot].poll_events = POLLIN;
        ring_word(ring.sq_off.array)[slot] = slot;
    }
    expect_whole(
        syscall(SYS_io_uring_enter, ring_descriptor, count, count, IORING_ENTER_GETEVENTS, NULL, 0),
        count);
    expect_whole(*ring_word(ring.cq_off.tail) - *ring_word(ring.cq_off.head), count);
    *ring_word(ring.cq_off.head) += count;
    eventfd_read(events[1], &(eventfd_t){ 0 });
}

FRAME static void ring_completions(void)
{
    ring_descriptor = (int)syscall(SYS_io_uring_setup, 4, &ring);
    require_feature(ring_descriptor >= 0);
    queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring_descriptor, 0);
    requests =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring_descriptor, IORING_OFF_SQES);
    in_rounds(wait_on_ring, raise_late_event);
}

static void do_nothing(unsigned round)
{
    (void)round;
}

static void read_files(unsigned round)
{
    static long listing_bytes;

    lseek(ends[0], 0, SEEK_SET);
    long length = syscall(SYS_getdents64, ends[0], received.words, BLOCK_BYTES);
    expect_whole(length, listing_bytes = listing_bytes ?: length);
    expect_whole(round % 2 ? pread(ends[1], received.words, BLOCK_BYTES, 0)
                           : preadv(ends[1], lay_out(&received)->halves, 2, 0),
                 BLOCK_BYTES);
}

FRAME static void folders_and_devices(void)
{
    ends[0] = open("/usr/include/linux", O_RDONLY);
    ends[1] = open("/dev/zero", O_RDONLY);
    in_rounds(read_files, do_nothing);
}

/* Writes more than the named pipe holds, again and again, until a write is short. */
FRAME static void endless_output(void)
{
    int output = open(arguments[0], O_WRONLY);

    for (;;)
        expect_whole(writev(output, to_send(0)->halves, 2), BLOCK_BYTES);
}

int main(int count, char **words)
{
    const struct scenario scenarios[] = {
        SCENARIO(datagram_batches),    SCENARIO(stream_batches), SCENARIO(room_for_control_data),
        SCENARIO(late_descriptors),    SCENARIO(under_a_filter), SCENARIO(low_mark),
        SCENARIO(raw_terminal),        SCENARIO(aio_events),     SCENARIO(ring_completions),
        SCENARIO(folders_and_devices), SCENARIO(endless_output), { 0 },
    };

    (void)count;
    return run_scenario(scenarios, words);
}
