/* ---- Chunks: tasks that may loop, hold lists and fail. ----
 *
 * The caller and its helpers claim chunks in their order. One that cannot finish, since it fails or
 * needs Python, stops all later ones. The caller then runs what is left in order, and so meets the
 * error that one thread would have met. */

#define MOST_HELPERS 31

struct helper {
    struct frame frame;
    char shared[];
};

struct team {
    int64_t end, next;
    part *run;
    uint8_t is_done[MOST_HELPERS + 1];
    struct helper *helpers[MOST_HELPERS];
};

static void claim_chunks(struct team *team, struct frame *frame, void *shared) {
    while ((frame->chunk = ADD(team->next, 1)) < LOAD(team->end)) {
        if (!team->run(frame, shared)) team->is_done[frame->chunk] = 1;
        else end_before(&team->end, frame->chunk);
    }
}

/* Task 0 stands for the caller, which claims its chunks outside the pool. */
static void help(struct frame *frame, void *context, int64_t number) {
    struct team *team = context;
    if (number) claim_chunks(team, &team->helpers[number - 1]->frame, team->helpers[number - 1]->shared);
}

static struct helper *new_helper(const struct frame *frame, const void *shared, const struct needs *needs, list **kept) {
    int64_t head = (sizeof(struct helper) + needs->shared_bytes + 63) & -64;
    struct helper *helper = list_reserve(kept, head + needs->own_bytes);
    if (!helper) return NULL;
    helper->frame = *frame;
    helper->frame.thread = NULL, helper->frame.own = (char *)helper + head;
    memcpy(helper->shared, shared, needs->shared_bytes);
    memcpy(helper->shared, kept + 1, needs->lists * sizeof(list *));
    return helper;
}

static void work_as_team(struct team *team, struct frame *frame, void *shared, const struct needs *needs, int64_t wanted) {
    int64_t count = 0, stride = 1 + needs->lists;
    frame->end = &team->end;
    while (count < wanted && (team->helpers[count] = new_helper(frame, shared, needs, (list **)needs->kept + count * stride))) count++;
    hand_out(frame, team, help, count + 1);
    claim_chunks(team, frame, shared);
    finish_tasks(frame, count + 1);
    frame->end = NULL;
    for (int64_t k = 0; k < count; k++) {
        list **kept = (list **)needs->kept + k * stride;
        keep_lists(kept + 1, (list **)team->helpers[k]->shared, needs->lists);
        keep_lists(kept, kept, 1);
    }
}

/* With `has_tasks`, a chunk can use all the threads by itself, and does so if chunks are too few. */
SELDOM int run_chunks(struct frame *frame, void *shared, part *run, int64_t count, int has_tasks, const struct needs *needs) {
    struct team team;
    int64_t threads = pool_threads(frame);
    int is_shared = count <= MOST_HELPERS + 1 && !(has_tasks && 2 * count <= threads) && take_pool(frame, count);
    if (is_shared) {
        team = (struct team){count, 0, run};
        work_as_team(&team, frame, shared, needs, LESSER(threads, count) - 1);
        if (team.end < 0) return INTERRUPTED;
    }
    for (frame->chunk = 0; frame->chunk < count; frame->chunk++)
        if (!is_shared || !team.is_done[frame->chunk]) TRY(run(frame, shared));
    return 0;
}
