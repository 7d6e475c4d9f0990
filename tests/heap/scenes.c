/* Plays the scene that its first argument names. */
#include "claims.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, THREADS = 4 };

static char **arguments;

#define ALLOCATOR(name)                                  \
    SITE name(long count, size_t size_bytes, void **out) \
    {                                                    \
        for (long i = 0; i < count; i++) {               \
            void *block = used(malloc(size_bytes));      \
            out ? (void)(out[i] = block) : free(block);  \
        }                                                \
    }

ALLOCATOR(tiny)
ALLOCATOR(small)
ALLOCATOR(medium)
ALLOCATOR(large)
ALLOCATOR(huge)

static void *blocks[1 << 20];

static void free_all(long count)
{
    while (count-- > 0)
        free(blocks[count]);
}

static void pause_ms(long ms)
{
    nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL);
}

static void peak(void)
{
    void *kept[2];

    small(2, MIB, kept);
    large(100, MIB, blocks);
    free_all(100);
    medium(50, MIB, blocks);
    tiny(500, MIB, NULL);
    if (arguments[2])
        raise(atoi(arguments[2]));
}

/* In step with each other, which would show a fixed stride. */
static void sizes(void)
{
    for (int round = 0; round < 256; round++) {
        tiny(MIB / 32, 32, NULL);
        small(MIB / 1024, 1024, NULL);
        medium(16, MIB / 16, NULL);
        large(2, MIB / 2, NULL);
        huge(round % 8 == 0, 8 * MIB, NULL);
    }
}

static void little(void)
{
    tiny(1, 100, blocks);
    small(3000, 100, blocks);
    medium(1000, 100, blocks);
}

/* Each block is freed by whichever thread comes to its place next. */
SITE swapping(unsigned seed)
{
    for (int i = 0; i < 10000; i++) {
        void *_Atomic *place = (void *_Atomic *)&blocks[rand_r(&seed) % 64];

        free(atomic_exchange(place,
                             realloc(atomic_exchange(place, NULL), 1 + rand_r(&seed) % 30 * 100)));
    }
}

static void *swap_and_leak(void *seed)
{
    void *kept;

    swapping((unsigned)(long)seed);
    small(1, 1000, &kept);
    return NULL;
}

static void threads(void)
{
    pthread_t ids[THREADS];

    for (long i = 0; i < THREADS; i++)
        CHECK(pthread_create(&ids[i], NULL, swap_and_leak, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(ids[i], NULL);
    free_all(64);
}

static void child_frees_and_leaks(long pid)
{
    int status;

    if (pid == 0) {
        free_all(10);
        medium(3, 1000, blocks);
        _exit(0);
    }
    CHECK(waitpid((pid_t)pid, &status, 0) == pid && status == 0);
}

static void family(void)
{
    small(10, 1000, blocks);
    child_frees_and_leaks(fork());
    child_frees_and_leaks(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    if (fork() == 0) {
        large(5, 1000, blocks);
        execle(arguments[0], arguments[0], "little", NULL, (char *[]){ NULL });
    }
    wait(NULL);
}

static atomic_bool is_done;

static void *churn(void *unused)
{
    while (!is_done) {
        tiny(100, 5000, NULL);
        munmap(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MIB);
    }
    return unused;
}

static void forks(void)
{
    pthread_t id;

    CHECK(pthread_create(&id, NULL, churn, NULL) == 0);
    for (int i = 0; i < 100; i++) {
        pid_t pid = fork();

        if (pid == 0) {
            is_done = false;
            tiny(10, 5000, NULL);
            _exit(munmap(mmap(NULL, MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MIB));
        }
        CHECK(waitpid(pid, NULL, 0) == pid);
    }
    is_done = true;
    pthread_join(id, NULL);
}

static void gives_up_root(void)
{
    small(10, 1000, blocks);
    CHECK(setuid(65534) == 0);
    free_all(4);
    medium(1, 1000, blocks);
}

static void wait_for_file(const char *name)
{
    printf("%s\n", name);
    fflush(stdout);
    while (access(name, F_OK) != 0)
        pause_ms(5);
}

/* The test stops the recorder in between. There are more frees than the whole ring holds. */
static void stalled(void)
{
    small(600000, 16, blocks);
    wait_for_file("stopped");
    free_all(600000);
    medium(400000, 1000, NULL);
    wait_for_file("resumed");
    pause_ms(300);
}

static void overloaded(void)
{
    wait_for_file("stopped");
    medium(200000, 10000, NULL);
    wait_for_file("resumed");
    pause_ms(300);
    small(2000, 10000, NULL);
}

/* A server with a cache that it made at its start, a leak, and one spike. */
static void server(void)
{
    void *leaked;

    large(20, MIB, blocks);
    if (arguments[2])
        wait_for_file(arguments[3]);
    for (int step = 0; step < 20; step++) {
        pause_ms(50);
        small(1, MIB, &leaked);
        medium(3, MIB, NULL);
        huge(step == 5, 100 * MIB, NULL);
    }
    if (arguments[2])
        wait_for_file(arguments[2]);
}

static void growth(void)
{
    small(20000, 1000, blocks);
    medium(atol(arguments[2]), 1000, blocks);
}

static void *allocate_on_a_deep_stack(void *unused)
{
    char frame[MIB];

    used(frame);
    medium(200, 1000, NULL);
    return used(unused);
}

/* More threads than there are lanes for such stacks. */
static void deep(void)
{
    pthread_t ids[THREADS];

    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&ids[i], NULL, allocate_on_a_deep_stack, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(ids[i], NULL);
}

/* Its filter would kill it for a call of the agent's, which therefore steps aside. */
static void sandboxed(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    small(10, 1000, blocks);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 5, rules }) == 0);
    free_all(10);
    medium(1000, 1000, NULL);
    munmap(mmap(NULL, MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MIB);
}

static char *map(size_t size_bytes, int protection, int flags)
{
    char *pages = mmap(NULL, size_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

    CHECK(pages != MAP_FAILED);
    return pages;
}

SITE unmapped_in_parts(void)
{
    char *pages = map(10 * MIB, PROT_READ | PROT_WRITE, 0);

    CHECK(munmap(pages, MIB) == 0 && munmap(pages + 4 * MIB, 2 * MIB) == 0);
    CHECK(munmap(pages + 5 * MIB, 2 * MIB) == 0 && munmap(pages + 1, MIB) == -1);
    CLAIM(1, 10 * MIB, 1, 6 * MIB);
}

SITE unmapped_in_whole(void)
{
    char *pages = map(4 * MIB, PROT_READ | PROT_WRITE, 0);

    CHECK(munmap(pages + MIB, MIB) == 0 && munmap(pages, 4 * MIB) == 0);
    CLAIM(1, 4 * MIB, 0, 0);
}

SITE reserved(void)
{
    map(100 * MIB, PROT_NONE, 0);
    map(100 * MIB, PROT_READ, 0);
    map(2048L * MIB, PROT_READ | PROT_WRITE, MAP_NORESERVE);
    CLAIM(0, 0, 0, 0);
}

SITE committed(void)
{
    char *pages = map(100 * MIB, PROT_NONE, MAP_NORESERVE);
    const int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

    CHECK(mprotect(pages, 4 * MIB, PROT_READ | PROT_WRITE) == 0);
    CHECK(mprotect(pages, 6 * MIB, PROT_READ | PROT_WRITE) == 0);
    CHECK(mprotect(pages, MIB, PROT_NONE) == 0 && mprotect(pages + MIB, MIB, PROT_READ) == 0);
    CHECK(mmap(pages + 10 * MIB, 8 * MIB, PROT_READ | PROT_WRITE, fixed, -1, 0) != MAP_FAILED);
    CHECK(mmap(pages + 10 * MIB, 3 * MIB, PROT_NONE, fixed, -1, 0) != MAP_FAILED);
    CLAIM(3, 14 * MIB, 3, 10 * MIB);
}

SITE remapped(void)
{
    char *pages = map(MIB, PROT_READ | PROT_WRITE, 0);

    CHECK(mremap(pages, MIB, 7 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
    CLAIM(2, 8 * MIB, 1, 7 * MIB);
}

SITE of_a_file(void)
{
    int file = memfd_create("file", 0);

    CHECK(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != MAP_FAILED);
    CLAIM(0, 0, 0, 0);
}

SITE by_the_allocator(void)
{
    used(malloc(200 * MIB));
    CLAIM(1, 200 * MIB, 1, 200 * MIB);
}

static void mappings(void)
{
    unmapped_in_parts();
    unmapped_in_whole();
    reserved();
    committed();
    remapped();
    of_a_file();
    by_the_allocator();
}

int main(int count, char **words)
{
#define SCENE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = { SCENE(peak),       SCENE(sizes),    SCENE(little),        SCENE(threads),
                   SCENE(family),     SCENE(forks),    SCENE(gives_up_root), SCENE(stalled),
                   SCENE(overloaded), SCENE(server),   SCENE(mappings),      SCENE(growth),
                   SCENE(deep),       SCENE(sandboxed) };

    arguments = words;
    for (size_t i = 0; count > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(scenes[i].name, words[1]) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
