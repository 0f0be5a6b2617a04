/* The threads, and what Python calls. The calling thread is itself the first worker, so a small
 * job wakes nobody. */
#include "races.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

enum { MOST_THREADS = 1024, MOST_WAITING = 256, LONGEST_RUN = 64 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t begun, ended;
    cs_worker *workers[MOST_THREADS];
    u32 created, wanted, joined, busy;
    u32 stopping, ends_only;
    u64 groups, run;
    _Alignas(64) u64 next;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .begun = PTHREAD_COND_INITIALIZER,
          .ended = PTHREAD_COND_INITIALIZER};

__thread cs_worker *cs_this_worker;

/* Groups are handed out in order, so one that waits for an earlier one never waits in vain. */
bool cs_claim(u64 *first, u64 *end)
{
    if (cs_unlikely(pool.ends_only)) {
        u64 turn = __atomic_fetch_add(&pool.next, 1, __ATOMIC_RELAXED);
        *first = turn ? pool.groups - 1 : 0;
        *end = *first + 1;
        return turn < 2 && turn < pool.groups;
    }
    *first = __atomic_fetch_add(&pool.next, pool.run, __ATOMIC_RELAXED);
    *end = *first + pool.run < pool.groups ? *first + pool.run : pool.groups;
    return *first < pool.groups;
}

static void *help(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (pool.joined >= pool.wanted)
            pthread_cond_wait(&pool.begun, &pool.lock);
        cs_worker *w = pool.workers[pool.joined++];
        pool.busy++;
        pthread_mutex_unlock(&pool.lock);
        cs_work(w);
        pthread_mutex_lock(&pool.lock);
        if (--pool.busy == 0)
            pthread_cond_signal(&pool.ended);
    }
    return unused;
}

static bool start_thread(void)
{
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10); /* Kernels run on other stacks. */
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = pthread_create(&thread, &attributes, help, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !error;
}

/* Returns how many workers there are, which may be fewer than asked for. */
static u32 hire(u32 count)
{
    while (pool.created < count && pool.created < MOST_THREADS) {
        cs_pages pages = {0};
        if (!cs_reserve(&pages, sizeof(cs_worker)) || (pool.created && !start_thread())) {
            cs_release(&pages);
            break;
        }
        pool.workers[pool.created] = (cs_worker *)pages.bytes;
        cs_store(pool.created, pool.created + 1);
    }
    return pool.created < count ? pool.created : count;
}

/* A group keeps waiting. If it is for one that has not started, that needs a thread of its own:
 * OpenCL promises no such thing, but programs count on it for as many groups as a GPU holds. */
void cs_let_others_run(cs_worker *w)
{
    sched_yield();
    if (w->job->threads_are_fixed || cs_load(pool.next) >= pool.groups || pool.wanted >= MOST_WAITING)
        return;
    pthread_mutex_lock(&pool.lock);
    if (pool.joined == pool.wanted && hire(pool.wanted + 1) > pool.wanted) {
        pool.workers[pool.wanted]->job = w->job;
        pool.wanted++;
        pthread_cond_signal(&pool.begun);
    }
    pthread_mutex_unlock(&pool.lock);
}

enum { RAN_CLEAN, HAS_OUTPUT, NO_MEMORY };

/* Drops the last job's events and output, and any request to stop it. */
CS_API void cs_reset(void)
{
    cs_store(pool.stopping, 0);
    for (u32 i = 0; i < pool.created; i++) {
        cs_forget_events(pool.workers[i]);
        cs_store(pool.workers[i]->context.stop, 0);
    }
    cs_forget_printed();
}

/* After HAS_OUTPUT or a request to stop, call `cs_reset` before the next job. */
CS_API u32 cs_run(const cs_job *job)
{
    u64 groups = 1;
    for (int d = 0; d < 3; d++)
        groups *= (job->global_size[d] + job->local_size[d] - 1) / job->local_size[d];
    u32 threads = hire(groups < job->threads ? groups : job->threads);
    if (!threads || !cs_races_begin_job(job, groups))
        return NO_MEMORY;
    bool threaded = cs_records.threaded = threads > 1 || job->spins;
    u64 run = job->spins ? 1 : groups / (16 * threads);
    pool.run = run < 1 ? 1 : run > LONGEST_RUN ? LONGEST_RUN : run;
    pool.groups = groups;
    pool.ends_only = job->ends_only;
    pool.next = 0;
    for (u32 i = 0; i < pool.created; i++) {
        pool.workers[i]->job = job;
        pool.workers[i]->groups_done = 0;
    }
    if (cs_load(pool.stopping))
        cs_request_stop();

    if (threaded) {
        pthread_mutex_lock(&pool.lock);
        pool.joined = 1;
        pool.wanted = threads;
        pthread_cond_broadcast(&pool.begun);
        pthread_mutex_unlock(&pool.lock);
    }
    cs_work(pool.workers[0]);
    if (threaded) {
        pthread_mutex_lock(&pool.lock);
        threads = pool.joined;
        pool.wanted = 0;
        while (pool.busy)
            pthread_cond_wait(&pool.ended, &pool.lock);
        pthread_mutex_unlock(&pool.lock);
    }
    bool has_output = cs_printed_size();
    for (u32 i = 0; i < threads; i++) {
        cs_free_chunks(pool.workers[i]);
        has_output |= pool.workers[i]->event_count;
    }
    return has_output ? HAS_OUTPUT : RAN_CLEAN;
}

/* Safe from any thread and from a signal handler. */
CS_API void cs_request_stop(void)
{
    cs_store(pool.stopping, 1);
    for (u32 i = 0; i < cs_load(pool.created); i++)
        cs_store(pool.workers[i]->context.stop, 1);
}

CS_API double cs_progress(void)
{
    u64 done = 0;
    for (u32 i = 0; i < cs_load(pool.created); i++)
        done += cs_load(pool.workers[i]->groups_done);
    return pool.groups ? (double)done / pool.groups : 0;
}

/* The events of one worker, or NULL past the last worker. They may be read while the job runs. */
CS_API const cs_event *cs_events(u32 worker, u32 *count, u64 *lost)
{
    if (worker >= cs_load(pool.created))
        return NULL;
    *count = cs_load(pool.workers[worker]->event_count);
    *lost = pool.workers[worker]->events_lost;
    return pool.workers[worker]->events;
}
