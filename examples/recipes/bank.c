/* Tellers need the ledger for a moment, but the auditor keeps it while it waits for a disk. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { TELLERS = 3 };

static pthread_mutex_t ledger_mutex = PTHREAD_MUTEX_INITIALIZER;
static long balance;
static atomic_bool closed;

static void deposit(void)
{
    pthread_mutex_lock(&ledger_mutex);
    balance++;
    pthread_mutex_unlock(&ledger_mutex);
}

static void write_audit(void)
{
    pthread_mutex_lock(&ledger_mutex);
    usleep(20000);
    pthread_mutex_unlock(&ledger_mutex);
}

static void *teller(void *unused)
{
    while (!closed) {
        deposit();
        usleep(1000);
    }
    return unused;
}

int main(void)
{
    pthread_t tellers[TELLERS];

    for (int i = 0; i < TELLERS; i++)
        if (pthread_create(&tellers[i], NULL, teller, NULL) != 0)
            return 1;
    for (int i = 0; i < 10; i++) {
        usleep(5000);
        write_audit();
    }
    closed = 1;
    for (int i = 0; i < TELLERS; i++)
        pthread_join(tellers[i], NULL);
    return balance == 0;
}
