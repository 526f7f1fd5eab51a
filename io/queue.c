#include "io/queue.h"

#include "core/array.h"
#include "core/time.h"
#include "io/queue_trail.h"

enum {

    FIRST_PAGE_ENTRIES = 8,
    TRIM_ENTRIES = 100, /* Redis trims whole nodes, of up to this many. */
    MOST_PAGE_ENTRIES = 8192,
    PAGE_BYTES = 1 << 20,
    MOST_PAGE_BYTES = 16 << 20, /* For entries that turn out far bigger than those before. */
    ID_DEPTH = 4,
    ITEM_DEPTH = 1,
    LIST_POLL_MS = 20, /* Redis cannot wait for a list without popping it. */
};

#define GROUP_PROBE "XINFO CONSUMERS %s %s"

/* The scripts run when Redis is full, since they are what frees its memory.
 *
 * The items leave the list last, so that a failure on the way loses none. */
static const char move_items_script[] =
    "#!lua flags=allow-oom\n"
    "local fields, bytes, count, items = {}, 0, 0\n"
    "repeat\n"
    "  items = redis.call('LRANGE', KEYS[1], count, count + math.min(count + 1, 32) - 1)\n"
    "  for _, item in ipairs(items) do\n"
    "    if bytes >= 262144 then break end\n"
    "    count, bytes = count + 1, bytes + #item\n"
    "    fields[2 * count - 1], fields[2 * count] = 'data', item\n"
    "  end\n"
    "until #items == 0 or bytes >= 262144 or count >= 2000\n"
    "if count == 0 then return 0 end\n"
    "redis.call('XADD', KEYS[2], '*', unpack(fields))\n"
    "redis.call('LTRIM', KEYS[1], count, -1)\n"
    "return count";

static const char make_group_script[] =
    "#!lua flags=allow-oom\n"
    "if redis.pcall('XINFO', 'CONSUMERS', KEYS[1], ARGV[1]).err then\n"
    "  redis.call('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0-0', 'MKSTREAM')\n"
    "end";

static const char trim_script[] =
    "#!lua flags=allow-oom\n"
    "if ARGV[1] == '' or not redis.pcall('XINFO', 'CONSUMERS', KEYS[1], ARGV[1]).err then\n"
    "  redis.call('XTRIM', KEYS[1], 'MINID', '~', ARGV[2], 'LIMIT', ARGV[3])\n"
    "end";

static const char release_script[] =
    "#!lua flags=allow-oom\n"
    "local stream, last, keep_from, own = KEYS[1], ARGV[1], ARGV[2], ARGV[3]\n"
    "if own ~= '' then\n"
    "  if redis.pcall('XINFO', 'CONSUMERS', stream, own).err then return {'', '0-0'} end\n"
    "  redis.call('XGROUP', 'SETID', stream, own, last)\n"
    "end\n"
    "if redis.call('EXISTS', stream) == 0 then return {'', '0-0'} end\n"
    "local function sortable(id)\n"
    "  return (id:gsub('%d+', function(part) return ('0'):rep(20 - #part) .. part end))\n"
    "end\n"
    "local holder = ''\n"
    "for _, list in ipairs(redis.call('XINFO', 'GROUPS', stream)) do\n"
    "  local group = {}\n"
    "  for i = 1, #list, 2 do group[list[i]] = list[i + 1] end\n"
    "  local needed = group.pending > 0 and redis.call('XPENDING', stream, group.name)[2] or\n"
    "    group['last-delivered-id']\n"
    "  if group.name ~= own and sortable(needed) < sortable(keep_from) then\n"
    "    keep_from, holder = needed, sortable(needed) < sortable(last) and group.name or ''\n"
    "  end\n"
    "end\n"
    "redis.call('XTRIM', stream, 'MINID', ARGV[4] == 'now' and keep_from or '0-0')\n"
    "return {holder, keep_from}";

struct queue {
    struct redis_address address;
    struct queue_options options;
    const char *stream; /* NULL for a peeked list. */
    struct redis *pages, *commands;
    struct entry_id cursor;
    struct queue_place first, seen;
    bool lacks_seen, has_setback;
    struct entry_id setback;
    size_t page_entries;
    bool is_asking, is_caught_up, list_had_items;
    /* Trimming a second's worth of a backlog at once would stall Redis, and the spout with it. So
     * until the reader has caught up, each request for a page trims a little, up to this id. */
    char trim_before[48];
    bool awaits_trim, owes_trim;
    int64_t next_poll_ms, asked_us;
    GArray *entries; /* Of the page being read. */

    /* In a cluster: */
    bool is_clustered;
    int redirections; /* Since the last page. */
    struct queue_trail *trail;
    bool is_checked; /* The cursor, against the node that `commands` led to after so many moves. */
    unsigned checked_moves;
};

struct queue *queue_new(const struct redis_address *address, struct queue_options options) {
    g_autofree char *taken = g_strconcat(address->key, ":taken", NULL);
    struct queue *queue = g_new(struct queue, 1);
    *queue = (struct queue){
        .address = *address,
        .options = options,
        .stream = !address->is_list ? address->key
                  : options.peeks   ? NULL
                                    : g_intern_string(taken),
        .page_entries = FIRST_PAGE_ENTRIES,
        .entries = g_array_new(FALSE, FALSE, sizeof(struct queue_entry)),
        .trail = queue_trail_new(),
    };
    return queue;
}

void queue_free(struct queue *queue) {
    redis_close(queue->pages);
    redis_close(queue->commands);
    g_array_unref(queue->entries);
    queue_trail_free(queue->trail);
    g_free(queue);
}

/* Connections are for the stream, which in a cluster must share its list's slot. */
static struct redis *connect_to_stream(struct queue *queue, struct error *error) {
    struct redis_address address = queue->address;
    if (queue->is_clustered && queue->stream)
        address.key = queue->stream;
    struct redis *redis = redis_connect(&address, error);
    if (!redis || queue->is_clustered || !redis_is_clustered(redis))
        return redis;
    queue->is_clustered = true;
    if (!address.is_list || !queue->stream)
        return redis;
    redis_close(redis);
    address.key = queue->stream = redis_key_beside(address.key, ":taken");
    return redis_connect(&address, error);
}

static bool connect_if_needed(struct queue *queue, struct redis **redis, struct error *error) {
    if (*redis && !redis_is_broken(*redis))
        return true;
    redis_close(*redis);
    queue->is_checked = false;
    return (*redis = connect_to_stream(queue, error)) != NULL;
}

static const char *own_group(const struct queue *queue) {
    return queue->options.group ? queue->options.group : "";
}

static bool says_group_is_missing(const struct error *error) {
    return error->kind == ERROR_IO &&
           (redis_has_said(error, "NOGROUP") || g_str_has_suffix(error->message, "no such key"));
}

static void start_over(struct queue *queue) {
    g_clear_pointer(&queue->pages, redis_close);
    queue->is_asking = queue->is_caught_up = false;
}

static bool fetch_facts(struct queue *queue, struct stream_facts *facts, struct error *error) {
    *facts = (struct stream_facts){0};
    g_autoptr(redisReply) reply =
        redis_call(queue->commands, error, "XINFO STREAM %s", queue->stream);
    if (!reply)
        return g_str_has_suffix(error->message, "no such key");
    bool counts_entries = false;
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        const redisReply *value = reply->element[i + 1];
        if (strcmp(reply->element[i]->str, "length") == 0) {
            facts->length = (uint64_t)value->integer;
        } else if (strcmp(reply->element[i]->str, "last-generated-id") == 0) {
            facts->last = entry_id_parse(redis_text(value));
        } else if (strcmp(reply->element[i]->str, "max-deleted-entry-id") == 0) {
            facts->last_deleted = entry_id_parse(redis_text(value));
        } else if (strcmp(reply->element[i]->str, "entries-added") == 0) {
            facts->added = (uint64_t)value->integer;
            counts_entries = true;
        }
    }
    return counts_entries ||
           error_set(error, ERROR_IO, "%s: Redis is older than 7", queue->address.label);
}

static void go_back(struct queue *queue, struct entry_id cursor) {
    if (!queue->has_setback || entry_id_before(cursor, queue->setback))
        queue->setback = cursor;
    queue->has_setback = true;
    queue->cursor = cursor;
    queue->owes_trim = queue->is_caught_up = false;
}

static bool must_check_cursor(const struct queue *queue) {
    return queue->is_clustered && queue->stream &&
           (!queue->is_checked || queue->checked_moves != redis_move_count(queue->commands));
}

static bool check_cursor(struct queue *queue, struct entry_id last, struct error *error) {
    unsigned moves = redis_move_count(queue->commands);
    struct entry_id place;
    bool has_gone_back;
    if (!queue_trail_retrace(queue->trail, queue->commands, queue->stream, last, &place,
                             &has_gone_back, error))
        return false;
    queue->is_checked = true;
    queue->checked_moves = moves;
    if (!has_gone_back)
        return true;
    log_line(
        "%s: Redis has lost the newest entries, as a fail-over can; reading on after %llu-%llu",
        queue->address.label, (unsigned long long)place.ms, (unsigned long long)place.sequence);
    if (queue->is_asking)
        start_over(queue);
    go_back(queue, place);
    return true;
}

/* The node that pages come from may be a new master, so the cursor is checked after that is chosen.
 */
static bool connect_pages(struct queue *queue, struct error *error) {
    struct stream_facts facts;
    if (queue->pages && !redis_is_broken(queue->pages))
        return true;
    if (!connect_if_needed(queue, &queue->pages, error))
        return false;
    if (!queue->is_clustered || !queue->stream)
        return true;
    g_clear_pointer(&queue->commands, redis_close);
    return queue_describe(queue, &facts, error);
}

static bool watches_seen(const struct queue *queue) {
    return queue->options.watches && queue_place_is_set(queue->seen);
}

static bool ask_for_page(struct queue *queue, struct error *error) {
    if (!connect_pages(queue, error))
        return false;
    unsigned long long ms = queue->cursor.ms, sequence = queue->cursor.sequence;
    unsigned long long count = queue->page_entries;
    const char *key = queue->address.key;
    if (queue->address.is_list && queue->stream) {
        g_autoptr(redisReply) moved = connect_if_needed(queue, &queue->commands, error)
                                          ? redis_call(queue->commands, error, "EVAL %s 2 %s %s",
                                                       move_items_script, key, queue->stream)
                                          : NULL;
        if (!moved)
            return false;
        queue->list_had_items = moved->integer > 0;
    }
    if ((queue->awaits_trim = queue->owes_trim && !queue->is_caught_up))
        redis_append(queue->pages, "EVAL %s 1 %s %s %s %llu", trim_script, queue->stream,
                     own_group(queue), queue->trim_before,
                     MAX(2 * count, (unsigned long long)TRIM_ENTRIES));
    if (!queue->stream)
        redis_append(queue->pages, "LRANGE %s %llu %llu", key, sequence, sequence + count - 1);
    else if (queue->is_caught_up && !queue->address.is_list)
        redis_append(queue->pages, "XREAD COUNT %llu BLOCK %d STREAMS %s %llu-%llu", count,
                     queue->options.wait_ms, queue->stream, ms, sequence);
    else
        redis_append(queue->pages, "XREAD COUNT %llu STREAMS %s %llu-%llu", count, queue->stream,
                     ms, sequence);
    if (queue->options.group)
        redis_append(queue->pages, GROUP_PROBE, queue->stream, queue->options.group);
    else if (watches_seen(queue))
        queue_place_ask(queue->pages, queue->stream, queue->seen);
    queue->asked_us = g_get_monotonic_time();
    return queue->is_asking = redis_send(queue->pages, error);
}

struct entry_id entry_id_parse(struct text text) {
    struct entry_id id = {0};
    for (size_t i = 0; i < text.length; i++)
        id = text.bytes[i] == '-'
                 ? (struct entry_id){id.sequence, 0}
                 : (struct entry_id){id.ms, 10 * id.sequence + (uint64_t)(text.bytes[i] - '0')};
    return id;
}

/* XREAD answers [[key, [[id, [name, value, ...]], ...]]], and LRANGE [item, ...]. */
static struct queue_entry *list_entries(struct queue *queue, struct redis_strings page,
                                        size_t *count) {
    struct queue_entry *entries = array_resize(queue->entries, page.count);
    *count = 0;
    for (size_t i = 0; i < page.count; i++)
        if (!queue->stream)
            entries[(*count)++] =
                (struct queue_entry){{0, queue->cursor.sequence + i + 1}, &page.texts[i], 1};
        else if (page.depths[i] == ID_DEPTH)
            entries[(*count)++] =
                (struct queue_entry){entry_id_parse(page.texts[i]), &page.texts[i + 1], 0};
        else if (page.depths[i] > ID_DEPTH && *count > 0)
            entries[*count - 1].text_count++;
    return entries;
}

static uint64_t turns_until_own(const struct queue *queue, struct entry_id id) {
    unsigned readers = queue->options.reader_count;
    return (queue->options.reader + readers - entry_reader_index(id, readers)) % readers;
}

/* Moves the cursor past a page, and sizes the next one by this one's entries. */
static void note_page(struct queue *queue, const struct queue_entry *entries, size_t count,
                      size_t bytes, bool reaches_end) {
    queue->is_caught_up = reaches_end && !queue->list_had_items;
    queue->next_poll_ms = clock_steady_ms() + (count == 0 ? LIST_POLL_MS : 0);
    if (count == 0)
        return;
    size_t fitting = PAGE_BYTES * count / (bytes + 1);
    /* No larger than the flow calls for, since the next entries may be far bigger than these. */
    size_t wanted = CLAMP(4 * count, 4 * FIRST_PAGE_ENTRIES, MOST_PAGE_ENTRIES);
    queue->page_entries = bytes > MOST_PAGE_BYTES ? 2 : CLAMP(fitting, 2, wanted);
    queue->cursor = entries[count - 1].id;
    if (!queue_place_is_set(queue->seen))
        queue->first = queue_place_of(entries);
    queue->seen = queue_place_of(&entries[count - 1]);
    if (queue->is_clustered)
        queue_trail_add(queue->trail, queue->seen);
    uint64_t turns = turns_until_own(queue, queue->cursor);
    if (turns > 0 && queue->cursor.ms < UINT64_MAX / 2)
        queue->cursor = (struct entry_id){
            (queue->cursor.ms / QUEUE_TURN_MS + turns) * QUEUE_TURN_MS - 1, UINT64_MAX};
}

static bool is_time_to_ask(const struct queue *queue) {
    if (queue->is_asking || (queue->is_caught_up && !queue->options.follows))
        return false;
    return !queue->address.is_list || clock_steady_ms() >= queue->next_poll_ms;
}

/* A redirection is no failure: the next read goes to the key's new node. */
static bool give_up_page(struct queue *queue, struct queue_page *page) {
    bool goes_on = queue->pages && redis_is_redirected(queue->pages) &&
                   ++queue->redirections <= REDIS_QUIET_REDIRECTIONS;
    page->has_arrived = false;
    /* The page may have been too large for Redis's limit on a client's output. */
    queue->page_entries = MIN(queue->page_entries, FIRST_PAGE_ENTRIES);
    start_over(queue);
    return goes_on;
}

static bool receive_page(struct queue *queue, bool *has_arrived, struct redis_strings *strings,
                         struct error *error) {
    struct redis_cut cut = {MOST_PAGE_BYTES, queue->stream ? ID_DEPTH : ITEM_DEPTH};
    if (queue->awaits_trim &&
        !redis_receive_strings(queue->pages, cut, has_arrived, strings, error))
        return false;
    queue->awaits_trim &= !*has_arrived;
    return queue->awaits_trim ||
           redis_receive_strings(queue->pages, cut, has_arrived, strings, error);
}

static bool find_place(struct queue *queue, struct queue_place place, enum queue_finding *finding,
                       struct error *error) {
    return connect_if_needed(queue, &queue->commands, error) &&
           queue_place_find(queue->commands, queue->stream, place, finding, error);
}

/* The page is of another stream than the cursor, and is dropped. */
static void read_from_start(struct queue *queue, struct queue_page *page, bool has_others) {
    if (has_others)
        log_line("%s: the stream was made anew, and is read from its start", queue->address.label);
    go_back(queue, (struct entry_id){0});
    queue_seek(queue, queue->cursor, (struct queue_place){0}, (struct queue_place){0});
    page->has_arrived = queue->is_asking = false;
}

/* The group was asked after, right behind the page. If it has gone, the page may be of a new
 * stream. Someone may also have removed only the group. */
static bool check_group(struct queue *queue, struct queue_page *page, bool is_cut,
                        struct error *error) {
    g_autoptr(redisReply) consumers = NULL;
    enum queue_finding finding;
    if (is_cut ? connect_if_needed(queue, &queue->commands, error) &&
                     (consumers = redis_call(queue->commands, error, GROUP_PROBE, queue->stream,
                                             queue->options.group))
               : redis_receive(queue->pages, true, &consumers, error))
        return true;
    if (!says_group_is_missing(error) || !find_place(queue, queue->seen, &finding, error))
        return false;
    if (finding != FOUND_SAME)
        read_from_start(queue, page, finding == FOUND_OTHER);
    return true;
}

/* For a stream that has other entries in the place of the last that was seen. So has an older copy,
 * and one from which that entry was deleted; but those begin as they did, unless they are trimmed.
 */
static bool is_made_anew(struct queue *queue, bool *is_new, struct error *error) {
    struct stream_facts facts;
    enum queue_finding start;
    if (!find_place(queue, queue->first, &start, error) || !fetch_facts(queue, &facts, error))
        return false;
    *is_new = entry_id_before(facts.last_deleted, queue->seen.id) &&
              (start == FOUND_OTHER || (start == FOUND_NOTHING && facts.added == facts.length));
    return true;
}

/* The last entry before the page was asked for again, right behind it. */
static bool check_seen(struct queue *queue, struct queue_page *page, struct redis_strings strings,
                       struct error *error) {
    g_autoptr(redisReply) found = NULL;
    enum queue_finding finding = FOUND_SAME;
    bool is_new = false;
    if (strings.is_cut ? !find_place(queue, queue->seen, &finding, error)
                       : !redis_receive(queue->pages, true, &found, error))
        return false;
    if (found)
        finding = queue_place_judge(found, queue->seen);
    if (finding == FOUND_OTHER && !is_made_anew(queue, &is_new, error))
        return false;
    queue->lacks_seen = finding == FOUND_OTHER && !is_new;
    if (is_new)
        read_from_start(queue, page, true);
    else if (finding == FOUND_NOTHING && strings.count > 0)
        queue->seen = (struct queue_place){0}; /* The stream now begins with this page. */
    return true;
}

/* Redis may well refuse to say, and reading still works. */
static bool check_stream(struct queue *queue, struct queue_page *page, struct redis_strings strings,
                         struct error *error) {
    return (queue->options.group
                ? check_group(queue, page, strings.is_cut, error)
                : !watches_seen(queue) || check_seen(queue, page, strings, error)) ||
           error->kind != ERROR_UNAVAILABLE;
}

bool queue_read(struct queue *queue, struct queue_page *page, struct error *error) {
    struct redis_strings strings = {0};
    *page = (struct queue_page){0};
    if ((is_time_to_ask(queue) && !ask_for_page(queue, error)) ||
        (queue->is_asking && !receive_page(queue, &page->has_arrived, &strings, error)) ||
        (page->has_arrived && !check_stream(queue, page, strings, error)))
        return give_up_page(queue, page);
    if (!page->has_arrived)
        return true;
    size_t count,
        bytes = strings.count
                    ? (size_t)(text_end(strings.texts[strings.count - 1]) - strings.texts[0].bytes)
                    : 0;
    page->entries = list_entries(queue, strings, &count);
    page->reaches_end = count < queue->page_entries && !strings.is_cut;
    page->asked_us = queue->asked_us;
    queue->is_asking = false;
    queue->redirections = 0;
    note_page(queue, page->entries, count, bytes, page->reaches_end);
    for (size_t i = 0; i < count; i++)
        if (queue->options.reader_count == 1 || turns_until_own(queue, page->entries[i].id) == 0)
            page->entries[page->count++] = page->entries[i];
    /* Redis prepares the next page while this one is parsed. A failure will show at the next read.
     * A connection that was cut must stay until then, since it holds the page. */
    struct error ignored;
    if (is_time_to_ask(queue) && !strings.is_cut)
        ask_for_page(queue, &ignored);
    return true;
}

int queue_descriptor(const struct queue *queue) {
    return queue->is_asking ? redis_descriptor(queue->pages) : -1;
}

int64_t queue_timeout_ms(const struct queue *queue) {
    int64_t until_poll_ms = queue->next_poll_ms - clock_steady_ms();
    return queue->is_asking ? SECOND_MS : MAX(0, until_poll_ms);
}

bool queue_is_caught_up(const struct queue *queue) {
    return queue->is_caught_up;
}

struct queue_place queue_last_seen(const struct queue *queue) {
    return queue->seen;
}

struct queue_place queue_first_seen(const struct queue *queue) {
    return queue->first;
}

bool queue_lacks_last_seen(const struct queue *queue) {
    return queue->lacks_seen;
}

void queue_seek(struct queue *queue, struct entry_id cursor, struct queue_place first,
                struct queue_place seen) {
    queue->first = first;
    queue->seen = seen;
    queue->cursor = cursor;
    queue_trail_reset(queue->trail, cursor);
}

bool queue_take_setback(struct queue *queue, struct entry_id *cursor) {
    bool has_setback = queue->has_setback;
    *cursor = queue->setback;
    queue->has_setback = false;
    return has_setback;
}

bool queue_is_clustered(const struct queue *queue) {
    return queue->is_clustered;
}

const char *queue_stream(const struct queue *queue) {
    return queue->stream;
}

struct entry_id queue_cursor(const struct queue *queue) {
    return queue->cursor;
}

bool queue_describe(struct queue *queue, struct stream_facts *facts, struct error *error) {
    return connect_if_needed(queue, &queue->commands, error) && fetch_facts(queue, facts, error) &&
           (!must_check_cursor(queue) || check_cursor(queue, facts->last, error));
}

bool queue_keep_group(struct queue *queue, const struct queue_place *places, size_t count,
                      bool *has_group, struct error *error) {
    if (!connect_if_needed(queue, &queue->commands, error))
        return false;
    g_autoptr(redisReply) consumers =
        redis_call(queue->commands, error, GROUP_PROBE, queue->stream, queue->options.group);
    if ((*has_group = consumers != NULL) || !says_group_is_missing(error))
        return *has_group;
    for (size_t i = 0; i < count; i++) {
        enum queue_finding finding;
        if (!queue_place_find(queue->commands, queue->stream, places[i], &finding, error))
            return false;
        if (finding != FOUND_SAME)
            return true;
    }
    g_autoptr(redisReply) made = redis_call(queue->commands, error, "EVAL %s 1 %s %s",
                                            make_group_script, queue->stream, queue->options.group);
    return *has_group = made != NULL;
}

bool queue_release(struct queue *queue, struct entry_id last, bool may_defer, GString *holder,
                   struct error *error) {

    unsigned long long ms = last.ms, sequence = last.sequence;
    bool is_reading = may_defer && queue->is_asking && !queue->is_caught_up;
    g_autoptr(redisReply) reply =
        connect_if_needed(queue, &queue->commands, error)
            ? redis_call(queue->commands, error, "EVAL %s 1 %s %llu-%llu %llu-%llu %s %s",
                         release_script, queue->stream, ms, sequence, ms + (sequence + 1 == 0),
                         sequence + 1, own_group(queue), is_reading ? "later" : "now")
            : NULL;
    queue->owes_trim = reply && is_reading;
    if (reply) {
        g_string_assign(holder, reply->element[0]->str);
        g_strlcpy(queue->trim_before, reply->element[1]->str, sizeof queue->trim_before);
    }
    return reply != NULL;
}

bool queue_owes_trim(const struct queue *queue) {
    return queue->owes_trim;
}
