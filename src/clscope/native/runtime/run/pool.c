/* The thread pool, which schedules workers on threads (M:N), and the functions that Python calls.
 *
 * Mostly each thread runs one worker until no groups are left, and the calling thread is itself the
 * first, so a small job wakes no other thread. But a group that waits for another, or takes work
 * from an atomic, pauses its worker. The worker then joins the ready queue, from which any thread
 * may resume it. So there can be more groups under way than threads, as on a GPU. */
#include "races.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

enum {
    MOST_RESIDENT = 256,      /* Groups under way at once, when they wait for later ones. */
    FEWEST_RESIDENT = 8,      /* The same, when they take work from an atomic. */
    SPINS_BEFORE_BACKOFF = 8, /* How many spinning workers a thread runs before it backs off. */
    LARGEST_BATCH = 64,       /* The most groups that a worker claims at once. */
    MILLISECOND = 1000 * 1000,
    BUSY_TIME = MILLISECOND, /* This much CPU time between two sleeps resets the backoff. */
    SHORT_WORK = MILLISECOND / 25, /* A job with less is not worth waking other threads for. */
    SHORTEST_SLEEP = MILLISECOND / 8,
    POLLING_TIME = MILLISECOND / 4,
    LONGEST_SLEEP = 128 * MILLISECOND,
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t begun, ended, changed;
    const cs_job *job;
    cs_worker *workers[CS_LIMIT_WORKERS];
    u32 created, in_job; /* Workers: in all, and in this job. */
    /* Threads other than the caller: in all, asked to join this job, and at work in it. */
    u32 helpers, wanted, busy;
    cs_worker *ready_head, *ready_tail; /* The workers that wait for a thread. */
    u32 running;                        /* The workers that have a thread. */
    /* When groups must overlap: the workers that have yet to finish their first time slice. No
     * worker gets a second one before then. */
    u32 newcomers;
    u32 stopping, first_and_last_group;
    u64 first_slice, first_groups; /* Of worker 0, if it ran in one piece: its time and groups. */
    u64 groups, batch; /* The groups of the job, and how many a worker claims at once. */
    _Alignas(64) u64 next_group;
} pool = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
          .begun = PTHREAD_COND_INITIALIZER,
          .ended = PTHREAD_COND_INITIALIZER,
          .changed = PTHREAD_COND_INITIALIZER};

static const cs_hooks no_hooks;

__thread cs_worker *cs_this_worker;

cs_worker *cs_running_worker(void)
{
    return cs_this_worker;
}

/* Claims the next batch of groups, or returns false if none is left. They are handed out in order,
 * so a group that waits for an earlier one never waits in vain. */
bool cs_claim(u64 *first, u64 *end)
{
    if (cs_unlikely(pool.first_and_last_group)) {
        u64 taken = __atomic_fetch_add(&pool.next_group, 1, __ATOMIC_RELAXED);
        *first = taken ? pool.groups - 1 : 0;
        *end = *first + 1;
        return taken < 2 && taken < pool.groups;
    }
    *first = __atomic_fetch_add(&pool.next_group, pool.batch, __ATOMIC_RELAXED);
    *end = *first + pool.batch < pool.groups ? *first + pool.batch : pool.groups;
    return *first < pool.groups;
}

static bool has_groups_left(void)
{
    return cs_load(pool.next_group) < pool.groups;
}

static u64 groups_done(void)
{
    u64 done = 0;
    for (u32 i = 0; i < cs_load(pool.in_job); i++)
        done += cs_load(pool.workers[i]->groups_done);
    return done;
}

static void enqueue(cs_worker *w)
{
    w->next = NULL;
    if (pool.ready_head)
        pool.ready_tail->next = w;
    else
        cs_store(pool.ready_head, w);
    pool.ready_tail = w;
}

/* Gives the job one more worker, if there is memory for it. */
static bool add_worker(void)
{
    if (pool.in_job == pool.created) {
        cs_pages pages = {0};
        if (pool.created == CS_LIMIT_WORKERS || !cs_reserve(&pages, sizeof(cs_worker)))
            return false;
        pool.workers[pool.created] = (cs_worker *)pages.bytes;
        __atomic_fetch_add(&pool.created, 1, __ATOMIC_SEQ_CST);
        if (cs_load(pool.stopping))
            cs_request_stop();
    }
    cs_worker *w = pool.workers[pool.in_job];
    w->job = pool.job;
    w->hooks = pool.job->hooks ? pool.job->hooks : &no_hooks;
    w->number = pool.in_job;
    w->has_started = false;
    w->groups_done = w->progress_when_stalled = w->polls = w->claims = 0;
    w->context.claims = w->context.failures = 0;
    cs_store(pool.in_job, pool.in_job + 1);
    enqueue(w);
    return true;
}

/* Gives up the pool's lock while it sleeps. A change in the pool ends the sleep early. */
static void sleep_unlocked(u64 nanoseconds)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    nanoseconds += end.tv_nsec;
    end.tv_sec += nanoseconds / (1000 * MILLISECOND);
    end.tv_nsec = nanoseconds % (1000 * MILLISECOND);
    pthread_cond_timedwait(&pool.changed, &pool.lock, &end);
}

/* Exponential backoff: a thread's sleeps double for as long as it finds little to do between
 * them. */
typedef struct {
    u64 length, cpu_time_at_last;
} backoff;

/* This thread's groups keep spinning, perhaps for a group on another thread, which the system may
 * have preempted. So this thread sleeps. One thread can run all the groups, whereas threads that
 * pass a fair lock around make no progress unless each has a core. */
static void back_off(backoff *sleeps)
{
    u64 now = cs_time_on(CLOCK_THREAD_CPUTIME_ID);
    bool was_busy = now - sleeps->cpu_time_at_last > BUSY_TIME;
    sleeps->cpu_time_at_last = now;
    sleeps->length = was_busy ? SHORTEST_SLEEP : 2 * sleeps->length;
    sleeps->length = sleeps->length < LONGEST_SLEEP ? sleeps->length : LONGEST_SLEEP;
    sleep_unlocked(sleeps->length);
}

/* A group has stalled, and no other thread is at work. If no group has ended since its last stall,
 * it may be waiting for one that has not started, so one more is started. OpenCL promises no such
 * forward progress, but programs count on it for as many groups as a GPU holds. */
static void relieve_stall(cs_worker *w)
{
    u64 before = w->progress_when_stalled;
    if ((w->progress_when_stalled = groups_done()) != before)
        return;
    if (!has_groups_left() || pool.in_job >= MOST_RESIDENT || !add_worker()) {
        pthread_mutex_unlock(&pool.lock);
        sched_yield();
        pthread_mutex_lock(&pool.lock);
    }
}

/* Runs workers until none waits for a thread. Call it with the lock held. */
static void run_ready_workers(void)
{
    backoff sleeps = {.length = SHORTEST_SLEEP};
    u32 waits = 0;
    for (cs_worker *w; (w = pool.ready_head);) {
        bool is_new = !w->has_started;
        if (!is_new && pool.newcomers) {
            pthread_cond_wait(&pool.changed, &pool.lock);
            continue;
        }
        cs_store(pool.ready_head, w->next);
        cs_pause pause = CS_FINISHED;
        if (!is_new || has_groups_left()) {
            pool.running++;
            pthread_mutex_unlock(&pool.lock);
            u64 begun = is_new && !w->number ? cs_time_on(CLOCK_MONOTONIC) : 0;
            pause = cs_work(w);
            if (begun && pause == CS_FINISHED) {
                pool.first_slice = cs_time_on(CLOCK_MONOTONIC) - begun;
                pool.first_groups = w->groups_done;
            }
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
        bool keeps_waiting =
            pause == CS_STALLED || (pause == CS_SPINNING && ++waits % SPINS_BEFORE_BACKOFF == 0);
        if (keeps_waiting && pool.running)
            back_off(&sleeps);
        else if (pause == CS_STALLED)
            relieve_stall(w);
    }
    pthread_cond_broadcast(&pool.changed);
}

/* Pauses the worker if it has stalled, or if another one may need its thread. It may be resumed on
 * another thread. */
void cs_let_others_run(cs_worker *w, cs_pause why)
{
    if (why == CS_STALLED || cs_load(pool.ready_head) || cs_load(pool.newcomers))
        cs_pause_worker(w, why);
}

/* Gives up the pool's lock until a counter is 0, or is not 0, or a short time has passed. Waking a
 * thread that sleeps takes longer than many a job does. */
static void poll_briefly(const u32 *counter, bool until_zero)
{
    pthread_mutex_unlock(&pool.lock);
    for (u64 end = cs_time_on(CLOCK_MONOTONIC) + POLLING_TIME; !cs_load(*counter) != until_zero;) {
        if (cs_time_on(CLOCK_MONOTONIC) > end)
            break;
        sched_yield();
    }
    pthread_mutex_lock(&pool.lock);
}

static void *helper_main(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        if (!pool.wanted)
            poll_briefly(&pool.wanted, false);
        while (!pool.wanted)
            pthread_cond_wait(&pool.begun, &pool.lock);
        pool.wanted--;
        pool.busy++;
        run_ready_workers();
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
    int error = pthread_create(&thread, &attributes, helper_main, NULL);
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

/* Runs the job to its end, and returns a `layout.Status`. After CS_STATUS_HAS_OUTPUT or a request
 * to stop, call `cs_reset` before the next job. */
CS_API u32 cs_run(const cs_job *job)
{
    u64 groups = 1, items = 1, begun = cs_time_on(CLOCK_MONOTONIC);
    for (int d = 0; d < 3; d++) {
        groups *= (job->global_size[d] + job->local_size[d] - 1) / job->local_size[d];
        items *= job->global_size[d];
    }
    if (!cs_races_begin_job(job, groups))
        return CS_STATUS_NO_MEMORY;
    if (job->mark_bytes && !cs_marks_begin_job(job, groups))
        return CS_STATUS_SUSPECT;
    bool is_short = (double)job->last_work * items < (double)SHORT_WORK * job->last_items;
    u64 threads = is_short ? 1 : groups < job->threads ? groups : job->threads, workers = threads;
    if (job->overlaps_groups && workers < FEWEST_RESIDENT)
        workers = groups < FEWEST_RESIDENT ? groups : FEWEST_RESIDENT;
    /* Some 16 batches for each thread balance the load. A group that may pause must not hold up
     * the rest of a batch. */
    u64 batch = job->may_yield ? 1 : groups / (16 * threads);

    pthread_mutex_lock(&pool.lock);
    pool.job = job;
    pool.batch = batch < 1 ? 1 : batch > LARGEST_BATCH ? LARGEST_BATCH : batch;
    pool.groups = groups;
    pool.first_and_last_group = job->first_and_last_group;
    pool.next_group = pool.first_groups = 0;
    cs_store(pool.in_job, 0);
    while (pool.in_job < workers && add_worker())
        continue;
    pool.newcomers = job->overlaps_groups ? pool.in_job : 0;
    while (pool.helpers + 1 < threads && pool.helpers + 1 < pool.in_job && start_thread())
        pool.helpers++;
    pool.wanted = threads - 1 < pool.helpers ? threads - 1 : pool.helpers;
    cs_records.threaded = pool.wanted;
    if (pool.wanted)
        pthread_cond_broadcast(&pool.begun);
    run_ready_workers();
    pool.wanted = 0;
    if (pool.busy)
        poll_briefly(&pool.busy, true);
    while (pool.busy)
        pthread_cond_wait(&pool.ended, &pool.lock);
    pthread_mutex_unlock(&pool.lock);

    /* The time that the job took would not do: many threads make a long job look short. */
    ((cs_job *)job)->last_items = items;
    ((cs_job *)job)->last_work = pool.first_groups
                                     ? (double)pool.first_slice * groups / pool.first_groups
                                     : cs_time_on(CLOCK_MONOTONIC) - begun;

    bool has_output = cs_printed_size(), has_parted = false;
    for (u32 i = 0; i < pool.in_job; i++) {
        cs_free_chunks(pool.workers[i]);
        has_output |= pool.workers[i]->event_count;
        has_parted |= pool.workers[i]->context.failures & CS_FAILURE_PARTED;
    }
    if (!pool.in_job)
        return CS_STATUS_NO_MEMORY;
    if (has_parted)
        return CS_STATUS_PARTED;
    if (job->mark_bytes && cs_is_suspect())
        return CS_STATUS_SUSPECT;
    return has_output ? CS_STATUS_HAS_OUTPUT : CS_STATUS_CLEAN;
}

/* Whether the job that runs under the race filter, or has just run, has shown a fault or what may
 * be a race. Being stopped is neither. */
CS_API bool cs_is_suspect(void)
{
    u64 claims = 0;
    for (u32 i = 0; i < cs_load(pool.in_job); i++) {
        const cs_worker *w = pool.workers[i];
        claims += cs_load(w->context.claims);
        if (cs_load(w->context.failures))
            return true;
        for (u32 n = 0; n < cs_load(w->event_count); n++)
            if (w->events[n].kind != CS_KIND_STOPPED && !CS_IS_ABOUT_VALUES(w->events[n].kind))
                return true;
    }
    return cs_load(pool.in_job) && pool.job->mark_bytes && cs_marks_are_suspect(pool.job, claims);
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
