#include "io/queue.h"

#include "core/time.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    TURN_MS = 128,
    FIRST_PAGE_ENTRIES = 8,
    MOST_PAGE_ENTRIES = 8192,
    PAGE_BYTES = 1 << 20,
    LIST_POLL_MS = 20, /* Redis cannot wait for a list without popping it. */
};

/* The items leave the list last, so that a failure on the way loses none. */
static const char move_items_script[] =
    "local first = redis.call('LINDEX', KEYS[1], 0)\n"
    "if not first then return 0 end\n"
    "local most = math.min(2000, math.ceil(262144 / (#first + 1)))\n"
    "local items, fields = redis.call('LRANGE', KEYS[1], 0, most - 1), {}\n"
    "for i, item in ipairs(items) do fields[2 * i - 1] = 'data'; fields[2 * i] = item end\n"
    "redis.call('XADD', KEYS[2], '*', unpack(fields))\n"
    "redis.call('LTRIM', KEYS[1], #items, -1)\n"
    "return #items";

struct queue {
    struct redis_address address;
    struct queue_options options;
    char *stream; /* NULL for a peeked list. */
    struct redis *pages, *commands;
    struct entry_id cursor;
    size_t page_entries;
    bool is_asking, is_caught_up, list_had_items;
    int64_t next_poll_ms;
    GArray *texts;
};

struct queue *queue_open(const struct redis_address *address, struct queue_options options,
                         struct error *error) {
    struct queue *queue = g_new(struct queue, 1);
    *queue = (struct queue){
        .address = *address,
        .options = options,
        .stream = !address->is_list ? g_strdup(address->key)
                  : options.peeks   ? NULL
                                    : g_strconcat(address->key, ":taken", NULL),
        .page_entries = FIRST_PAGE_ENTRIES,
        .texts = g_array_new(FALSE, FALSE, sizeof(struct text)),
    };
    if ((queue->pages = redis_connect(address, error)) &&
        (queue->commands = redis_connect(address, error)))
        return queue;
    queue_close(queue);
    return NULL;
}

void queue_close(struct queue *queue) {
    if (!queue)
        return;
    redis_close(queue->pages);
    redis_close(queue->commands);
    g_array_unref(queue->texts);
    g_free(queue->stream);
    g_free(queue);
}

static bool ask_for_page(struct queue *queue, struct error *error) {
    unsigned long long ms = queue->cursor.ms, sequence = queue->cursor.sequence;
    unsigned long long count = queue->page_entries;
    const char *key = queue->address.key;
    queue->is_asking = true;
    if (!queue->stream)
        return redis_send(queue->pages, error, "LRANGE %s %llu %llu", key, sequence,
                          sequence + count - 1);
    if (queue->address.is_list) {
        g_autoptr(redisReply) moved = redis_call(queue->commands, error, "EVAL %s 2 %s %s",
                                                 move_items_script, key, queue->stream);
        if (!moved)
            return false;
        queue->list_had_items = moved->integer > 0;
    }
    return redis_send(queue->pages, error,
                      queue->is_caught_up && !queue->address.is_list
                          ? "XREAD COUNT %llu BLOCK 5000 STREAMS %s %llu-%llu"
                          : "XREAD COUNT %llu STREAMS %s %llu-%llu",
                      count, queue->stream, ms, sequence);
}

static struct entry_id id_of(const redisReply *entry) {
    char *dash;
    uint64_t ms = strtoull(entry->element[0]->str, &dash, 10);
    return (struct entry_id){ms, strtoull(dash + 1, NULL, 10)};
}

static uint64_t turns_until_own(const struct queue *queue, struct entry_id id) {
    unsigned readers = queue->options.reader_count;
    return (queue->options.reader + readers - id.ms / TURN_MS % readers) % readers;
}

static size_t entry_bytes(const redisReply *entry) {
    size_t bytes = entry->len;
    for (size_t i = 0; i < entry->elements; i++)
        bytes += entry_bytes(entry->element[i]);
    return bytes;
}

/* Moves the cursor past a page, and sizes the next one by this one's entries. */
static void note_page(struct queue *queue, redisReply **entries, size_t count) {
    queue->is_caught_up = count < queue->page_entries && !queue->list_had_items;
    queue->next_poll_ms = clock_steady_ms() + (count == 0 ? LIST_POLL_MS : 0);
    if (count == 0)
        return;
    size_t fitting =
        PAGE_BYTES / (1 + MAX(entry_bytes(entries[0]), entry_bytes(entries[count - 1])));
    queue->page_entries = CLAMP(fitting, 2, MIN(4 * queue->page_entries, MOST_PAGE_ENTRIES));
    if (!queue->stream) {
        queue->cursor.sequence += count;
        return;
    }
    queue->cursor = id_of(entries[count - 1]);
    uint64_t turns = turns_until_own(queue, queue->cursor);
    if (turns > 0 && queue->cursor.ms < UINT64_MAX / 2)
        queue->cursor =
            (struct entry_id){(queue->cursor.ms / TURN_MS + turns) * TURN_MS - 1, UINT64_MAX};
}

static bool is_time_to_ask(const struct queue *queue) {
    if (queue->is_asking || (queue->is_caught_up && !queue->options.follows))
        return false;
    return !queue->address.is_list || clock_steady_ms() >= queue->next_poll_ms;
}

bool queue_read(struct queue *queue, void (*visit)(void *context, const struct queue_entry *entry),
                void *context, bool *got_page, struct error *error) {
    g_autoptr(redisReply) reply = NULL;
    if ((is_time_to_ask(queue) && !ask_for_page(queue, error)) ||
        !redis_receive(queue->pages, false, &reply, error))
        return false;
    if (!(*got_page = reply != NULL))
        return true;
    const redisReply *page =
        queue->stream && reply->elements ? reply->element[0]->element[1] : reply;
    uint64_t items_before = queue->cursor.sequence;
    queue->is_asking = false;
    note_page(queue, page->element, page->elements);
    /* Redis prepares the next page while this one is parsed. */
    bool asked = !is_time_to_ask(queue) || ask_for_page(queue, error);

    for (size_t i = 0; i < page->elements; i++) {
        if (!queue->stream) {
            struct text item[] = {text_of("data"), redis_text(page->element[i])};
            visit(context, &(struct queue_entry){{0, items_before + i + 1}, item, 1});
            continue;
        }
        const redisReply *fields = page->element[i]->element[1];
        struct queue_entry entry = {.id = id_of(page->element[i]),
                                    .field_count = fields->elements / 2};
        if (turns_until_own(queue, entry.id) > 0)
            continue;
        struct text *texts = (void *)g_array_set_size(queue->texts, (guint)fields->elements)->data;
        for (size_t j = 0; j < fields->elements; j++)
            texts[j] = redis_text(fields->element[j]);
        entry.texts = texts;
        visit(context, &entry);
    }
    return asked;
}

int queue_descriptor(const struct queue *queue) {
    return redis_descriptor(queue->pages);
}

int64_t queue_timeout_ms(const struct queue *queue) {
    return queue->is_asking ? -1 : MAX(0, queue->next_poll_ms - clock_steady_ms());
}

bool queue_is_caught_up(const struct queue *queue) {
    return queue->is_caught_up;
}

struct entry_id queue_cursor(const struct queue *queue) {
    return queue->cursor;
}

bool queue_release(struct queue *queue, struct entry_id last, struct error *error) {
    unsigned long long sequence = last.sequence + 1, ms = last.ms + (sequence == 0);
    g_autoptr(redisReply) reply =
        redis_call(queue->commands, error, "XTRIM %s MINID %llu-%llu", queue->stream, ms, sequence);
    return reply != NULL;
}
