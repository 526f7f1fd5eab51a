#include "formats/change_text.h"

#include "formats/packed.h"
#include "formats/writers.h"

#define FEATURE_START "{\"type\":\"Feature\""

/* `features` are those of the changes that have one, as geojson_write() gives them. */
static void tell(const GArray *changes, struct text features, const char *layer,
                 change_listener *listen, void *context) {
    g_autoptr(GString) id = g_string_append_c(g_string_new(layer), '.');
    g_autoptr(GString) feature = g_string_new(NULL);
    text_take(&features, '\n');
    for (guint i = 0; i < changes->len; i++) {
        struct change change = g_array_index(changes, struct change, i);
        buffer_append(g_string_truncate(id, strlen(layer) + 1),
                      leaf_key(change.after.bytes ? change.after : change.before));
        if (change.after.bytes) {
            struct text line = text_after(text_take_until(&features, '\n'), strlen(FEATURE_START));
            line.length -= text_end(line)[-1] == ',';
            g_string_append(g_string_assign(feature, FEATURE_START ",\"id\":\""), id->str);
            buffer_append(g_string_append_c(feature, '"'), line);
        }
        listen(context, &(struct spelled_change){change_kind_of(change), id->str,
                                                 change.after.bytes ? feature->str : NULL});
    }
}

bool changes_spell(struct ledger_difference *difference, const struct layer_about *about,
                   change_listener *listen, void *context, bool *has_ended, struct error *error) {
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    g_autoptr(GString) features = g_string_new(NULL);
    struct leaf_rows rows;
    struct change change;
    bool has_room = true, is_valid = key_is_plain(text_of(about->name));
    leaf_rows_init(&rows, about->parts);
    while (has_room && !(*has_ended = !ledger_difference_next(difference, &change))) {
        g_array_append_val(changes, change);
        is_valid &= key_is_plain(leaf_key(change.after.bytes ? change.after : change.before));
        has_room = (!change.after.bytes || leaf_rows_add(&rows, change.after)) &&
                   changes->len < BATCH_ROWS;
    }
    if ((is_valid = is_valid && packed_check_values(&rows.builder.batch, error)))
        geojson_write(features, &rows.builder.batch, 0);
    is_valid = is_valid && text_count(buffer_text(features), '\n') == rows.builder.batch.count;
    leaf_rows_destroy(&rows);
    if (is_valid)
        tell(changes, buffer_text(features), about->name, listen, context);
    return is_valid || error_set(error, ERROR_INPUT, "a feature has an unusable id or value");
}

void change_write_line(GString *out, uint64_t number, const struct spelled_change *change) {
    static const char *const kinds[] = {"insert", "update", "delete"};
    const char *feature = change->feature ? change->feature : "null";
    char *at = buffer_reserve(out, 64 + DECIMAL_TEXT_BYTES + strlen(change->id) + strlen(feature));
    at = stpcpy(stpcpy(stpcpy(at, "{\"type\":\""), kinds[change->kind]), "\",\"number\":");
    at = stpcpy(stpcpy(decimal_write(at, (int64_t)number, 0), ",\"id\":\""), change->id);
    buffer_commit(out, stpcpy(stpcpy(stpcpy(at, "\",\"feature\":"), feature), "}\n"));
}
