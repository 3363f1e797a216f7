SELDOM void list_empty(list *self) {
    for (int64_t k = 0; self->nested && k < self->size; k++) list_release(list_item(self, k));
    if (self->size) memset(self->written, 0, self->size);
    self->size = self->nested = self->ragged = self->store_size = 0;
}

EXPORT __attribute__((noinline)) void list_release(list *self) {
    if (!self || --self->references) return;
    list_empty(self);
    free(self->items);
    free(self->written);
    free(self->store);
    free(self);
}

/* Make room for `size` items of `item_bytes` each, or of a size still to come if that is -1. */
EXPORT __attribute__((noinline)) int list_grow(list **slot, int64_t size, int64_t item_bytes) {
    if (!*slot) {
        if (!(*slot = calloc(1, sizeof(list)))) return 0;
        (*slot)->references = 1;
        (*slot)->item_bytes = -1;
    }
    list *self = *slot;
    int64_t capacity = self->capacity, bytes;
    if (size < 0) return 0;
    if (size > capacity) {
        capacity *= capacity < 256 && self->item_bytes <= 16 ? 8 : 2; /* Inner loops make many. */
        capacity = size > capacity ? size : capacity;
        uint8_t *written = realloc(self->written, capacity);
        if (!written) return 0;
        memset(written + self->capacity, 0, capacity - self->capacity);
        self->written = written;
    }
    if (item_bytes < 0) item_bytes = self->item_bytes;
    if (item_bytes >= 0 && (capacity > self->capacity || item_bytes != self->item_bytes)) {
        if (__builtin_mul_overflow(capacity, item_bytes, &bytes)) return 0;
        char *items = realloc(self->items, bytes ? bytes : 1);
        if (!items) return 0;
        self->items = items;
        self->item_bytes = item_bytes;
    }
    self->capacity = capacity;
    if (size > self->size) self->size = size;
    return 1;
}

SELDOM int list_grow_store(list **slot, int64_t bytes) {
    if (!list_grow(slot, 0, -1)) return 0;
    list *self = *slot;
    if (self->store && bytes <= self->store_capacity) return 1;
    int64_t capacity = bytes > 2 * self->store_capacity ? bytes : 2 * self->store_capacity;
    char *store = realloc(self->store, capacity + 1);
    if (store) self->store = store, self->store_capacity = capacity;
    return store != NULL;
}

EXPORT void *list_ragged_room(list **slot, int64_t index, int64_t rank, int64_t bytes, int zeroed) {
    int64_t *header = list_element(*slot, index);
    if (header && bytes <= header[1]) return (*slot)->store + header[0];
    int64_t start = *slot ? (*slot)->store_size : 0, room = (bytes + 7) & -8;
    if (header && room < 2 * header[1]) room = 2 * header[1]; /* Its old room is lost. */
    if (!list_grow_store(slot, start + room) || !(header = list_room(slot, index, 8 * (2 + rank), 0))) return NULL;
    header[0] = start, header[1] = room;
    (*slot)->ragged = 1, (*slot)->store_size += room;
    return zeroed ? memset((*slot)->store + start, 0, room) : (*slot)->store + start;
}

SELDOM int list_create(list **slot, int64_t size) {
    if (*slot && (*slot)->references == 1) list_empty(*slot);
    else list_assign(slot, NULL);
    return size == 0 || list_grow(slot, size, -1);
}

EXPORT int list_set_item(list **slot, int64_t index, list *value) {
    list **item = list_item_room(slot, index);
    if (item) list_assign(item, value);
    return item != NULL;
}

/* As a call ends, each list that is nobody else's is kept, empty, for the next call to fill. */
SELDOM void keep_lists(list **kept, list **lists, int count) {
    for (int k = count - 1; k >= 0; k--) {
        list *self = lists[k];
        if (self && (self->references > 1 || self->capacity * (self->item_bytes + 2) + self->store_capacity > MOST_KEPT_BYTES))
            list_assign(&lists[k], NULL);
        else if (self) list_empty(self);
        kept[k] = lists[k];
    }
}
