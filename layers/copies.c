#include "layers/copies.h"

#include "core/lock.h"
#include "formats/features.h"
#include "formats/packed.h"
#include "layers/feature_table.h"
#include "layers/ledgers.h"
#include "replica/copy.h"
#include "replica/copy_rows.h"

#include <sys/stat.h>

enum {
    ABOUT_BYTES = 1024,
    RETRY_US = G_USEC_PER_SEC,
};

/* Tells that a file has been touched. */
struct stamp {
    int64_t inode, bytes, changed_s, changed_ns;
};

struct copy_source {
    char *folder, *path;
    struct layer_kind kind;

    GMutex copy_lock;
    struct copy copy;
    struct stamp stamp;
    struct error failure; /* Has a kind if the last read failed. */
    int64_t read_us;

    GMutex table_lock;           /* Taken first. */
    struct feature_table *table; /* Or NULL. */
    struct root table_root;
    int64_t table_us; /* It reflects all that came before this. */
};

bool copy_peek(const char *folder, struct layer_about *about) {
    struct error unused;
    struct source_view view;
    struct copy copy = {0};
    struct source *source = source_is_replica(folder) ? source_open(folder, NULL, &unused) : NULL;
    if (!source)
        return false;
    if (source_view(source, 0, ABOUT_BYTES, &view, &unused))
        copy_parse(&copy, (struct text){view.bytes, view.length}, &unused);
    source_close(source);
    ledger_release(copy.ledger);
    *about = copy.about;
    return *about->name;
}

static struct stamp stamp_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (struct stamp){(int64_t)status.st_ino, status.st_size,
                                                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec}
                                    : (struct stamp){0};
}

/* Sync only appends or replaces. After any other change, what was read before is checked again. */
static void catch_up(struct copy_source *source) {
    struct copy *copy = &source->copy;
    struct stamp stamp = stamp_of(source->path);
    bool is_touched = memcmp(&stamp, &source->stamp, sizeof stamp) != 0;
    if (source->failure.kind && !is_touched && g_get_monotonic_time() < source->read_us + RETRY_US)
        return;
    if (is_touched && (uint64_t)stamp.bytes == copy->bytes) {
        ledger_release(copy->ledger);
        *copy = (struct copy){0};
    }
    source->stamp = stamp;
    if (copy_read(copy, source->folder, &source->failure))
        source->failure.kind = ERROR_NONE;
    source->read_us = g_get_monotonic_time();
}

/* What the folder holds now, to be released. NULL on failure. */
static struct ledger *present_ledger(const struct layer *layer, struct error *error) {
    struct copy_source *source = layer->source;
    const struct layer_about *about = &source->copy.about;
    HOLD_LOCK(&source->copy_lock);
    catch_up(source);
    if (source->failure.kind)
        error_set(error, ERROR_UNAVAILABLE, "%s", source->failure.message);
    else if (about->parts != layer->parts || about->traits != layer_traits(layer))
        error_set(error, ERROR_UNAVAILABLE,
                  "%s now holds another kind of layer; restart the server to serve that",
                  source->folder);
    else
        return ledger_share(source->copy.ledger);
    return NULL;
}

/* The hash shows only that it is what its server sent. Each key is appended with a NUL. */
static bool take_keys(GString *keys, const struct batch *batch, const struct text *leaves,
                      struct error *error) {
    struct error cause;
    if (!packed_check_values(batch, &cause))
        return error_set(error, ERROR_IO, "the copy cannot be served: %s", cause.message);
    for (size_t row = 0; row < batch->count; row++) {
        struct text key = leaf_key(leaves[row]);
        if (key.length == 0 || !key_is_plain(key))
            return error_set(error, ERROR_IO, "the copy has a feature with an unusable id");
        buffer_append(keys, key);
        g_string_append_c(keys, '\0');
    }
    return true;
}

struct table_maker {
    struct feature_table *table;
    GString *keys;
};

static bool add_to_table(void *context, const struct batch *batch, const struct text *leaves,
                         struct error *error) {
    struct table_maker *maker = context;
    if (!take_keys(maker->keys, batch, leaves, error))
        return false;
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    g_autofree struct shape **shapes = g_new0(struct shape *, batch->count);
    struct error unused; /* Such a feature is served all the same, as its origin does. */
    for (size_t row = 0; geometries && row < batch->count; row++)
        if (geometries->tags[row] == VALUE_JSON)
            shapes[row] = shape_of_row(batch, geometries, row, &unused);
    feature_table_add(maker->table, batch, shapes);
    return true;
}

static struct feature_table *table_of(const struct ledger *ledger, unsigned parts,
                                      struct error *error) {
    g_autoptr(GArray) leaves = leaves_in_order(ledger);
    GString *keys = g_string_new(NULL);
    struct table_maker maker = {feature_table_new_keyed(parts, keys), keys};
    if (leaves_visit(leaves, parts, (struct leaf_visitor){&maker, add_to_table}, error))
        feature_table_seal(maker.table);
    else
        g_clear_pointer(&maker.table, feature_table_release);
    return maker.table;
}

static void *open_copy(const struct layer *layer, struct error *error) {
    struct copy_source *source = layer->source;
    int64_t asked_us = g_get_monotonic_time();
    HOLD_LOCK(&source->table_lock);
    /* All who were waiting when a table was begun share it. */
    if (source->table && source->table_us > asked_us)
        return feature_table_share(source->table);
    int64_t begun_us = g_get_monotonic_time();
    g_autoptr(shared_ledger) ledger = present_ledger(layer, error);
    if (!ledger)
        return NULL;
    if (!source->table || !root_equal(source->table_root, ledger_root(ledger))) {
        g_clear_pointer(&source->table, feature_table_release);
        source->table = table_of(ledger, layer->parts, error);
        source->table_root = ledger_root(ledger);
    }
    source->table_us = begun_us;
    return source->table ? feature_table_share(source->table) : NULL;
}

struct teller {
    struct change_sink sink;
    bool are_gone;
};

static bool tell(void *context, const struct batch *batch, const struct text *leaves,
                 struct error *error) {
    const struct teller *teller = context;
    g_autoptr(GString) keys = g_string_new(NULL);
    if (!take_keys(keys, batch, leaves, error))
        return false;
    g_autofree bool *are_gone = g_new(bool, batch->count);
    g_autofree uint64_t *positions = g_new(uint64_t, batch->count);
    struct batch keyed = *batch;
    keyed.positions = positions;
    feature_keys_attach(&keyed, keys->str);
    memset(are_gone, teller->are_gone, batch->count);
    return teller->sink.take(teller->sink.context, &keyed, are_gone, error);
}

static bool tell_difference(const struct ledger *older, const struct ledger *newer, unsigned parts,
                            struct change_sink sink, struct error *error) {
    g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(struct text));
    g_autoptr(GArray) come = g_array_new(FALSE, FALSE, sizeof(struct text));
    struct ledger_difference difference = {{older}, {newer}};
    for (struct change change; ledger_difference_next(&difference, &change);)
        g_array_append_vals(change.after.bytes ? come : gone,
                            change.after.bytes ? &change.after : &change.before, 1);
    return leaves_visit(gone, parts, (struct leaf_visitor){&(struct teller){sink, true}, tell},
                        error) &&
           leaves_visit(come, parts, (struct leaf_visitor){&(struct teller){sink}, tell}, error);
}

/* The cursor is the ledger that has been told. If only part of one has, it starts anew. */
static bool follow_copy(const struct layer *layer, void **cursor, struct change_sink sink,
                        struct error *error) {
    g_autoptr(shared_ledger) ledger = present_ledger(layer, error);
    if (!ledger)
        return false;
    if (!*cursor)
        sink.restart(sink.context);
    g_autoptr(shared_ledger) told = *cursor ? g_steal_pointer(cursor) : ledger_new();
    if (told == ledger || tell_difference(told, ledger, layer->parts, sink, error))
        *cursor = g_steal_pointer(&ledger);
    return *cursor != NULL;
}

void copy_layer_free(void *pointer) {
    struct copy_source *source = pointer;
    g_clear_pointer(&source->table, feature_table_release);
    ledger_release(source->copy.ledger);
    g_mutex_clear(&source->copy_lock);
    g_mutex_clear(&source->table_lock);
    g_free(source->folder);
    g_free(source->path);
    g_free(source);
}

bool copy_layer_open(struct layer *layer, const char *folder, struct error *error) {
    struct copy_source *source = g_new(struct copy_source, 1);
    *source =
        (struct copy_source){g_strdup(folder), g_build_filename(folder, REPLICA_FILE_NAME, NULL),
                             feature_table_kind(open_copy)};
    source->kind.bytes = feature_table_bytes;
    source->kind.follow = follow_copy;
    source->kind.free_cursor = (GDestroyNotify)ledger_release;
    source->kind.write_key = feature_keys_write;
    source->kind.key_parts = PART_ORDER;
    g_mutex_init(&source->copy_lock);
    g_mutex_init(&source->table_lock);
    catch_up(source);
    if (!*source->copy.about.name) {
        *error = source->failure;
        copy_layer_free(source);
        return false;
    }
    if (source->failure.kind)
        log_line("%s; until then its layer answers with an error", source->failure.message);
    *layer = (struct layer){.is_timed = source->copy.about.traits & LAYER_IS_TIMED,
                            .kind = &source->kind,
                            .source = source,
                            .parts = source->copy.about.parts,
                            .has_shapes = true,
                            .has_circles = source->copy.about.traits & LAYER_HAS_CIRCLES};
    return true;
}
