static inline struct array *array_at(const struct host *host, void *tuple, int64_t position) {
    return (struct array *)((char *)host->tuple_item(tuple, position) + host->header_bytes);
}

/* `form` has the number of inputs to check, and for each its dtype, its rank and its sizes. */
static inline int inputs_fit(const struct host *host, void *arrays, const intptr_t *form) {
    for (intptr_t count = *form++, k = 0; k < count; k++) {
        struct array *array = array_at(host, arrays, k);
        if (((void **)array)[-1] != host->array_type || (intptr_t)array->dtype != *form++) return 0;
        if (array->rank != *form++ || ~array->flags & IN_ROWS_AND_ALIGNED) return 0;
        for (int axis = 0; axis < array->rank; axis++)
            if (array->shape[axis] != *form++) return 0;
    }
    return 1;
}

/* `arrays` is a tuple of the arguments, the workspace and the form of the inputs. */
SELDOM int enter(struct frame *frame, const struct host *host, void *arrays, void **arguments, int count) {
    if (!inputs_fit(host, arrays, array_at(host, arrays, count + 1)->data)) return 0;
    for (int k = 0; k <= count; k++) arguments[k] = array_at(host, arrays, k)->data;
    *frame = (struct frame){host, arguments, arguments[count], host->release_interpreter(), WORK_BETWEEN_POLLS, arrays};
    return 1;
}

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_ACQ_REL)

static inline void end_before(int64_t *end, int64_t chunk) {
    int64_t old = LOAD(*end);
    while (chunk < old && !__atomic_compare_exchange_n(end, &old, chunk, 1, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {}
}

static int handler_raises(struct frame *frame) {
    frame->host->acquire_interpreter(frame->thread);
    int raised = frame->host->check_signals();
    frame->thread = frame->host->release_interpreter();
    return raised;
}

SELDOM __attribute__((cold)) int poll_signals(struct frame *frame) {
    frame->work_left = WORK_BETWEEN_POLLS;
    if (!frame->end) return handler_raises(frame);
    if (frame->thread && LOAD(*frame->end) >= 0 && handler_raises(frame)) end_before(frame->end, -1);
    return frame->chunk >= LOAD(*frame->end);
}

SELDOM __attribute__((cold)) int fail(struct frame *frame, int status, int count, const int64_t *report) {
    if (!frame->end) memcpy(frame->workspace, report, count * sizeof(int64_t));
    return status;
}

/* An exception stays set, and ctypes raises it once the call has returned. */
SELDOM int call_out(struct frame *frame, void *function, int64_t *numbers, int64_t results) {
    const struct host *host = frame->host;
    if (frame->end) return INTERRUPTED; /* The caller will run this chunk again, alone. */
    host->acquire_interpreter(frame->thread);
    host->release_object(frame->returned);
    frame->returned = host->call_function(*(void **)function, "nO", (intptr_t)numbers, frame->arrays);
    for (int64_t k = 0; frame->returned && k < results; k++) {
        struct array *array = array_at(host, frame->returned, k);
        *numbers++ = (intptr_t)array->data;
        for (int axis = 0; axis < array->rank; axis++) *numbers++ = array->shape[axis];
    }
    frame->thread = host->release_interpreter();
    return frame->returned ? 0 : INTERRUPTED;
}

/* On Zen 3, a long `memcpy` is twenty times slower if it moves a few bytes on within a page. */
SELDOM void copy_long(void *to, const void *from, int64_t count) {
    int is_slow = ((uintptr_t)to - (uintptr_t)from - 1) % 4096 < 63;
    int64_t step = is_slow ? MOST_BYTES_AT_ONCE : count;
    for (int64_t k = 0; k < count; k += step)
        memcpy((char *)to + k, (const char *)from + k, LESSER(step, count - k));
}
