/* The threads, the workers that they run, and what Python calls.
 *
 * Mostly each thread runs one worker until no groups are left, and the calling thread is itself the
 * first, so a small job wakes nobody. But a group that waits for another, or takes work from an
 * atomic, pauses its worker. That joins a queue, from which any thread may take it up again. So
 * there can be more groups under way than threads, as on a GPU. */
#include "races.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

enum {
    MOST_WAITING = 256, /* Groups under way, when they wait for later ones. */
    OVERLAPPING = 8,    /* The fewest, when they take work from an atomic. */
    MOST_WAITS = 8,     /* That a thread sees before it rests. */
    LONGEST_RUN = 64,
    MILLISECOND = 1000 * 1000,
    BUSY_SPELL = MILLISECOND,
    SHORTEST_REST = MILLISECOND / 8,
    LONGEST_REST = 128 * MILLISECOND,
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t begun, ended, changed;
    const cs_job *job;
    cs_worker *workers[CS_LIMIT_WORKERS];
    u32 created, enlisted;     /* Workers: in all, and in this job. */
    u32 helpers, wanted, busy; /* Threads but the caller: in all, called for, and in this job. */
    cs_worker *first, *last;   /* The workers that wait for a thread. */
    u32 running;
    u32 newcomers; /* Overlapping workers that have yet to pause. The others wait for them. */
    u32 stopping, first_and_last_group;
    u64 groups, run;
    _Alignas(64) u64 next;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .begun = PTHREAD_COND_INITIALIZER,
          .ended = PTHREAD_COND_INITIALIZER,
          .changed = PTHREAD_COND_INITIALIZER};

static const cs_hooks no_hooks;

__thread cs_worker *cs_this_worker;

cs_worker *cs_running_worker(void)
{
    return cs_this_worker;
}

/* Groups are handed out in order, so one that waits for an earlier one never waits in vain. */
bool cs_claim(u64 *first, u64 *end)
{
    if (cs_unlikely(pool.first_and_last_group)) {
        u64 taken = __atomic_fetch_add(&pool.next, 1, __ATOMIC_RELAXED);
        *first = taken ? pool.groups - 1 : 0;
        *end = *first + 1;
        return taken < 2 && taken < pool.groups;
    }
    *first = __atomic_fetch_add(&pool.next, pool.run, __ATOMIC_RELAXED);
    *end = *first + pool.run < pool.groups ? *first + pool.run : pool.groups;
    return *first < pool.groups;
}

static bool has_groups_left(void)
{
    return cs_load(pool.next) < pool.groups;
}

static u64 groups_done(void)
{
    u64 done = 0;
    for (u32 i = 0; i < cs_load(pool.enlisted); i++)
        done += cs_load(pool.workers[i]->groups_done);
    return done;
}

static void enqueue(cs_worker *w)
{
    w->next = NULL;
    if (pool.first)
        pool.last->next = w;
    else
        cs_store(pool.first, w);
    pool.last = w;
}

/* Gives the job one more worker, if there is memory for it. */
static bool enlist(void)
{
    if (pool.enlisted == pool.created) {
        cs_pages pages = {0};
        if (pool.created == CS_LIMIT_WORKERS || !cs_reserve(&pages, sizeof(cs_worker)))
            return false;
        pool.workers[pool.created] = (cs_worker *)pages.bytes;
        __atomic_fetch_add(&pool.created, 1, __ATOMIC_SEQ_CST);
        if (cs_load(pool.stopping))
            cs_request_stop();
    }
    cs_worker *w = pool.workers[pool.enlisted];
    w->job = pool.job;
    w->hooks = pool.job->hooks ? pool.job->hooks : &no_hooks;
    w->number = pool.enlisted;
    w->has_started = false;
    w->groups_done = w->progress_when_stalled = w->polls = w->claims = 0;
    cs_store(pool.enlisted, pool.enlisted + 1);
    enqueue(w);
    return true;
}

static void rest(u64 nanoseconds)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    nanoseconds += end.tv_nsec;
    end.tv_sec += nanoseconds / (1000 * MILLISECOND);
    end.tv_nsec = nanoseconds % (1000 * MILLISECOND);
    pthread_cond_timedwait(&pool.changed, &pool.lock, &end);
}

static u64 thread_cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * (u64)(1000 * MILLISECOND) + now.tv_nsec;
}

/* A thread's rests grow for as long as it finds little to do between them. */
typedef struct {
    u64 length, cpu_time_at_last;
} backoff;

/* This thread's groups keep waiting, perhaps for one that another thread is running, and the system
 * may have taken that thread's core away. So this one rests. The other can run all the groups,
 * whereas threads that pass a fair lock around get nowhere unless each has a core. */
static void back_off(backoff *rests)
{
    u64 now = thread_cpu_time();
    bool was_busy = now - rests->cpu_time_at_last > BUSY_SPELL;
    rests->cpu_time_at_last = now;
    rests->length = was_busy ? SHORTEST_REST : 2 * rests->length;
    rests->length = rests->length < LONGEST_REST ? rests->length : LONGEST_REST;
    rest(rests->length);
}

/* A group has long been waiting, and no other thread is at work. If no group has ended meanwhile, it
 * may be waiting for one that has not started, so one more is started. OpenCL promises no such
 * thing, but programs count on it for as many groups as a GPU holds. */
static void end_stall(cs_worker *w)
{
    u64 before = w->progress_when_stalled;
    if ((w->progress_when_stalled = groups_done()) != before)
        return;
    if (!has_groups_left() || pool.enlisted >= MOST_WAITING || !enlist()) {
        pthread_mutex_unlock(&pool.lock);
        sched_yield();
        pthread_mutex_lock(&pool.lock);
    }
}

/* Runs workers until none waits for a thread. Call it with the lock held. */
static void serve(void)
{
    backoff rests = {.length = SHORTEST_REST};
    u32 waits = 0;
    for (cs_worker *w; (w = pool.first);) {
        bool is_new = !w->has_started;
        if (!is_new && pool.newcomers) {
            pthread_cond_wait(&pool.changed, &pool.lock);
            continue;
        }
        cs_store(pool.first, w->next);
        cs_pause pause = CS_FINISHED;
        if (!is_new || has_groups_left()) {
            pool.running++;
            pthread_mutex_unlock(&pool.lock);
            pause = cs_work(w);
            pthread_mutex_lock(&pool.lock);
            pool.running--;
        }
        if (is_new && pool.newcomers) {
            cs_store(pool.newcomers, pool.newcomers - 1);
            if (!pool.newcomers)
                pthread_cond_broadcast(&pool.changed);
        }
        if (pause != CS_FINISHED)
            enqueue(w);
        bool keeps_waiting = pause == CS_STALLED || (pause == CS_WAITS && ++waits % MOST_WAITS == 0);
        if (keeps_waiting && pool.running)
            back_off(&rests);
        else if (pause == CS_STALLED)
            end_stall(w);
    }
    pthread_cond_broadcast(&pool.changed);
}

/* Pauses the worker, if that can help. It may go on in another thread. */
void cs_let_others_run(cs_worker *w, cs_pause why)
{
    if (why == CS_STALLED || cs_load(pool.first) || cs_load(pool.newcomers))
        cs_pause_worker(w, why);
}

static void *help(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (!pool.wanted)
            pthread_cond_wait(&pool.begun, &pool.lock);
        pool.wanted--;
        pool.busy++;
        serve();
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

/* After CS_STATUS_HAS_OUTPUT or a request to stop, call `cs_reset` before the next job. */
CS_API u32 cs_run(const cs_job *job)
{
    u64 groups = 1;
    for (int d = 0; d < 3; d++)
        groups *= (job->global_size[d] + job->local_size[d] - 1) / job->local_size[d];
    if (!cs_races_begin_job(job, groups))
        return CS_STATUS_NO_MEMORY;
    u64 threads = groups < job->threads ? groups : job->threads, workers = threads;
    if (job->overlaps_groups && workers < OVERLAPPING)
        workers = groups < OVERLAPPING ? groups : OVERLAPPING;
    u64 run = job->may_yield ? 1 : groups / (16 * threads);

    pthread_mutex_lock(&pool.lock);
    pool.job = job;
    pool.run = run < 1 ? 1 : run > LONGEST_RUN ? LONGEST_RUN : run;
    pool.groups = groups;
    pool.first_and_last_group = job->first_and_last_group;
    pool.next = 0;
    cs_store(pool.enlisted, 0);
    while (pool.enlisted < workers && enlist())
        continue;
    pool.newcomers = job->overlaps_groups ? pool.enlisted : 0;
    while (pool.helpers + 1 < threads && pool.helpers + 1 < pool.enlisted && start_thread())
        pool.helpers++;
    pool.wanted = threads - 1 < pool.helpers ? threads - 1 : pool.helpers;
    cs_records.threaded = pool.wanted;
    if (pool.wanted)
        pthread_cond_broadcast(&pool.begun);
    serve();
    pool.wanted = 0;
    while (pool.busy)
        pthread_cond_wait(&pool.ended, &pool.lock);
    pthread_mutex_unlock(&pool.lock);

    bool has_output = cs_printed_size();
    for (u32 i = 0; i < pool.enlisted; i++) {
        cs_free_chunks(pool.workers[i]);
        has_output |= pool.workers[i]->event_count;
    }
    if (!pool.enlisted)
        return CS_STATUS_NO_MEMORY;
    return has_output ? CS_STATUS_HAS_OUTPUT : CS_STATUS_CLEAN;
}

/* Safe from any thread and from a signal handler. */
CS_API void cs_request_stop(void)
{
    __atomic_store_n(&pool.stopping, 1, __ATOMIC_SEQ_CST);
    for (u32 i = 0; i < cs_load(pool.created); i++)
        cs_store(pool.workers[i]->context.stop, 1);
}

CS_API double cs_progress(void)
{
    return pool.groups ? (double)groups_done() / pool.groups : 0;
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
