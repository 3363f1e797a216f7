/* ---- Threads. One pool serves every program of the process. ----
 *
 * The caller gives each thread a range of the tasks, and works too. A thread whose range is empty
 * takes from the others', so a slow or absent one holds nothing up. A worker that finds no task for
 * about a millisecond ends: none is left to take a core from Python, and the pool holds no lock that
 * a fork could copy. */

#ifndef _WIN32
#ifdef WITHOUT_HEADERS
typedef unsigned long pthread_t;
int pthread_create(pthread_t *, const void *, void *(*)(void *), void *), pthread_detach(pthread_t), sched_yield(void);
#else
#include <pthread.h>
#include <sched.h>
#endif
int usleep(unsigned); /* Strict C hides it in its header. */

#define IDLE_ROUNDS 40000
#define NAP_MICROSECONDS 100

struct pool {
    int64_t threads;
    void *(*work)(void *); /* `pool_worker` of a library that is never unloaded */
    int64_t is_taken, done;
    task *run;
    struct frame *frame;
    void *shared;
    int64_t padding[9];
    struct worker {
        uint64_t range; /* the next task in the low half, and the end in the high half */
        struct pool *pool;
        int64_t is_alive, padding[13];
    } workers[];
};

static inline int holds_task(uint64_t range) { return (uint32_t)range < range >> 32; }

static inline void relax(int64_t round) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
    if (round % 64 == 63) sched_yield();
}

/* A job cannot end while one of its tasks is claimed, so after a claim the pool describes it. */
static __attribute__((noinline)) int64_t drain(struct pool *pool, int64_t own) {
    int64_t finished = 0;
    for (int64_t k = 0; k < pool->threads; k++) {
        struct worker *from = &pool->workers[(own + k) % pool->threads];
        uint64_t range;
        for (; holds_task(LOAD(from->range)) && holds_task(range = ADD(from->range, 1)); finished++)
            pool->run(pool->frame, pool->shared, (uint32_t)range);
    }
    ADD(pool->done, finished);
    return finished;
}

EXPORT void *pool_worker(void *argument) {
    struct worker *self = argument;
    for (int64_t idle = 0; idle < IDLE_ROUNDS; relax(idle++))
        if (holds_task(LOAD(self->range)) && drain(self->pool, self - self->pool->workers)) idle = 0;
    STORE(self->is_alive, 0);
    return NULL;
}

static void start(struct pool *pool, struct worker *worker) {
    pthread_t thread;
    worker->pool = pool;
    worker->is_alive = 1;
    if (pthread_create(&thread, NULL, pool->work, worker)) worker->is_alive = 0;
    else pthread_detach(thread);
}

static inline int64_t pool_threads(const struct frame *frame) { return frame->host->pool->threads; }

/* Gives 0 if so many tasks cannot be shared, or if another call has the pool. */
static int take_pool(struct frame *frame, int64_t count) {
    struct pool *pool = frame->host->pool;
    int is_shared = LESSER(pool->threads, count) > 1 && !(count >> 31) && !LOAD(pool->is_taken);
    return is_shared && !__atomic_exchange_n(&pool->is_taken, 1, __ATOMIC_ACQUIRE);
}

static void hand_out(struct frame *frame, void *shared, task *run, int64_t count) {
    struct pool *pool = frame->host->pool;
    int64_t threads = LESSER(pool->threads, count);
    pool->run = run, pool->frame = frame, pool->shared = shared;
    STORE(pool->done, 0);
    for (int64_t k = threads - 1; k >= 0; k--) {
        struct worker *worker = &pool->workers[k];
        STORE(worker->range, (uint64_t)(count * (k + 1) / threads) << 32 | count * k / threads);
        if (k && !LOAD(worker->is_alive)) start(pool, worker);
    }
}

/* Runs those that no worker has begun, waits for the others, and gives the pool back. */
static void finish_tasks(struct frame *frame, int64_t count) {
    struct pool *pool = frame->host->pool;
    drain(pool, 0);
    for (int64_t round = 0; LOAD(pool->done) < count; round++) {
        if (round < IDLE_ROUNDS || !frame->end) relax(round);
        else usleep(NAP_MICROSECONDS), poll_signals(frame); /* A chunk may take any time. */
    }
    STORE(pool->is_taken, 0);
}
#else
#define pool_threads(...) 1
#define take_pool(...) 0
#define hand_out(...) (void)0
#define finish_tasks(...) (void)0
#endif

SELDOM void run_tasks(struct frame *frame, void *shared, task *run, int64_t count, int is_shared) {
    if (is_shared && take_pool(frame, count)) hand_out(frame, shared, run, count), finish_tasks(frame, count);
    else for (int64_t k = 0; k < count; k++) run(frame, shared, k);
}
