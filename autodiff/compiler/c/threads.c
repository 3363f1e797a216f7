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

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_ACQ_REL)
#define IDLE_ROUNDS 40000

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

/* Gives 0, and does nothing, if another call has the pool. */
static int share_out(struct frame *frame, void *shared, task *run, int64_t count) {
    struct pool *pool = frame->host->pool;
    int64_t threads = LESSER(pool->threads, count);
    if (threads < 2 || count >> 31 || __atomic_exchange_n(&pool->is_taken, 1, __ATOMIC_ACQUIRE))
        return 0;
    pool->run = run, pool->frame = frame, pool->shared = shared;
    STORE(pool->done, 0);
    for (int64_t k = threads - 1; k >= 0; k--) {
        struct worker *worker = &pool->workers[k];
        STORE(worker->range, (uint64_t)(count * (k + 1) / threads) << 32 | count * k / threads);
        if (k && !LOAD(worker->is_alive)) start(pool, worker);
    }
    drain(pool, 0);
    for (int64_t round = 0; LOAD(pool->done) < count; round++) relax(round);
    STORE(pool->is_taken, 0);
    return 1;
}
#else
#define share_out(...) 0
#endif

SELDOM void run_tasks(struct frame *frame, void *shared, task *run, int64_t count, int is_shared) {
    if (!is_shared || !share_out(frame, shared, run, count))
        for (int64_t k = 0; k < count; k++) run(frame, shared, k);
}
