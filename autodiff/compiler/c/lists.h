/* ---- Lists. NULL is the empty list. A function that returns int gives 0 if memory ran out. ---- */
#define MOST_KEPT_BYTES (64 << 20)

typedef struct {
    int64_t references, size, capacity;
    int64_t item_bytes; /* -1 until the first write; that of the last use in a list that was emptied */
    int64_t nested;     /* the items are lists, of which this one holds a reference each */
    char *items;
    uint8_t *written;
    int64_t ragged; /* each item is a header: an offset into `store`, its room there, and its sizes */
    int64_t store_size, store_capacity;
    char *store;
} list;

static inline int64_t list_size(const list *self) { return self ? self->size : 0; }

static inline list *list_retain(list *self) {
    if (self) self->references++;
    return self;
}

/* The address of an item, or NULL if it is not written. */
static inline void *list_element(const list *self, int64_t index) {
    int present = self && index >= 0 && index < self->size && self->written[index];
    return present ? self->items + index * self->item_bytes : NULL;
}

static inline list *list_item(const list *self, int64_t index) {
    list **item = list_element(self, index);
    return item ? *item : NULL;
}


SELDOM void list_empty(list *self);

EXPORT __attribute__((noinline)) void list_release(list *self);

static inline void list_assign(list **slot, list *value) {
    list *old = *slot;
    *slot = list_retain(value);
    list_release(old);
}

EXPORT __attribute__((noinline)) int list_grow(list **slot, int64_t size, int64_t item_bytes);

SELDOM int list_create(list **slot, int64_t size);

/* The address to write an item at. With `zeroed`, an unwritten item is set to zero first. */
static inline void *list_room(list **slot, int64_t index, int64_t item_bytes, int zeroed) {
    list *self = *slot;
    if (!self || index >= self->capacity || item_bytes != self->item_bytes) {
        if (!list_grow(slot, index + 1, item_bytes)) return NULL;
        self = *slot;
    }
    if (index >= self->size) self->size = index + 1;
    char *item = self->items + index * item_bytes;
    if (zeroed && !self->written[index]) memset(item, 0, item_bytes);
    self->written[index] = 1;
    return item;
}

static inline list **list_item_room(list **slot, int64_t index) {
    list **item = list_room(slot, index, sizeof(list *), 1);
    if (item) (*slot)->nested = 1;
    return item;
}

SELDOM int list_grow_store(list **slot, int64_t bytes);

static inline void *list_reserved(const list *self) { return (void *)(((uintptr_t)self->store + 63) & -64); }

/* Its contents are not kept. */
static inline void *list_reserve(list **slot, int64_t bytes) {
    int fits = *slot && bytes + 64 <= (*slot)->store_capacity;
    return fits || list_grow_store(slot, bytes + 64) ? list_reserved(*slot) : NULL;
}

static inline void list_swap(list **a, list **b) {
    list *kept = *a;
    *a = *b, *b = kept;
}

/* The caller then writes the element's sizes to its header. */
EXPORT void *list_ragged_room(list **slot, int64_t index, int64_t rank, int64_t bytes, int zeroed);

EXPORT int list_set_item(list **slot, int64_t index, list *value);

static inline void list_clear(list *self, int64_t index) {
    if (!list_element(self, index)) return;
    if (self->nested) list_release(list_item(self, index));
    self->written[index] = 0;
}

static inline int list_copy(list **slot, const list *source) {
    list *copy = NULL;
    int done = !list_size(source) || list_grow(&copy, source->size, source->item_bytes);
    if (done && copy && source->items) {
        memcpy(copy->items, source->items, source->size * source->item_bytes);
        memcpy(copy->written, source->written, source->size);
        copy->nested = source->nested;
        for (int64_t k = 0; copy->nested && k < copy->size; k++) list_retain(list_item(copy, k));
    }
    if (done && copy && source->ragged && (done = list_grow_store(&copy, source->store_size))) {
        memcpy(copy->store, source->store, copy->store_size = source->store_size);
        copy->ragged = 1;
    }
    list_release(*slot);
    *slot = copy;
    return done;
}

static inline int list_add(list **slot, const list *other, int number_bytes);

static inline int list_add_item(list **slot, int64_t index, list *value, int number_bytes) {
    list **item = list_item_room(slot, index);
    if (!item) return 0;
    if (!*item) return list_assign(item, value), 1;
    if ((*item)->references > 1 && !list_copy(item, *item)) return 0;
    return list_add(item, value, number_bytes);
}

/* Add one cotangent list to another. The numbers are floats or doubles, as `number_bytes` says. */
static inline int list_add(list **slot, const list *other, int number_bytes) {
    for (int64_t k = list_size(other) - 1; k >= 0; k--) {
        const void *term = list_element(other, k);
        if (!term) continue;
        if (other->nested) {
            if (!list_add_item(slot, k, list_item(other, k), number_bytes)) return 0;
            continue;
        }
        const int64_t *header = term;
        int64_t rank = other->item_bytes / 8 - 2, bytes = other->ragged ? number_bytes : other->item_bytes;
        for (int64_t axis = 0; other->ragged && axis < rank; axis++) bytes *= header[2 + axis];
        void *sum = other->ragged ? list_ragged_room(slot, k, rank, bytes, 1) : list_room(slot, k, bytes, 1);
        if (!sum) return 0;
        if (other->ragged) {
            memcpy((int64_t *)list_element(*slot, k) + 2, header + 2, 8 * rank);
            term = other->store + header[0];
        }
        for (int64_t j = 0; j < bytes / number_bytes; j++) {
            if (number_bytes == sizeof(float)) ((float *)sum)[j] += ((const float *)term)[j];
            else ((double *)sum)[j] += ((const double *)term)[j];
        }
    }
    return 1;
}

SELDOM void keep_lists(list **kept, list **lists, int count);
