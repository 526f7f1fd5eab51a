#include "formats/recall.h"

#include "core/tally.h"
#include "core/time.h"
#include "formats/json_scan.h"

enum {
    GENERATION_MEMORIES = 1 << 17
};

struct generation {
    struct tally indexes; /* Plus one. */
    GArray *memories;
};

/* What is used moves to the first generation. When that is full it takes the second's place. */
struct recall {
    struct generation generations[2];
};

struct recall *recall_new(void) {
    struct recall *recall = g_new0(struct recall, 1);
    for (int i = 0; i < 2; i++)
        recall->generations[i].memories = g_array_new(FALSE, FALSE, sizeof(struct memory));
    return recall;
}

void recall_free(struct recall *recall) {
    for (int i = 0; i < 2; i++) {
        tally_destroy(&recall->generations[i].indexes);
        g_array_unref(recall->generations[i].memories);
    }
    g_free(recall);
}

static struct memory *find(const struct generation *generation, uint64_t key) {
    int64_t found = tally_get(&generation->indexes, key, 0);
    return found ? &g_array_index(generation->memories, struct memory, found - 1) : NULL;
}

static struct memory *add(struct generation *generation, const struct memory *memory) {
    g_array_append_vals(generation->memories, memory, 1);
    tally_add(&generation->indexes, memory->key, 0, generation->memories->len);
    return &g_array_index(generation->memories, struct memory, generation->memories->len - 1);
}

struct memory *recall_find(struct recall *recall, uint64_t key, bool adds) {
    struct generation *young = &recall->generations[0], *old = young + 1;
    struct memory *found = find(young, key);
    if (G_LIKELY(found) || (!(found = find(old, key)) && !adds))
        return found;
    struct memory memory = found ? *found : (struct memory){key};
    if (young->memories->len >= GENERATION_MEMORIES) {
        struct generation spent = *old;
        *old = *young;
        tally_clear(&spent.indexes);
        g_array_set_size(spent.memories, 0);
        *young = spent;
    }
    return add(young, &memory);
}

static bool is_newer(const struct remark *remark, int64_t time_ms) {
    return remark->since_ms > time_ms && time_ms != TIME_NONE;
}

void remark_note(struct remark *remark, const struct value *value, int64_t time_ms) {
    struct text bytes = tag_is_in_heap(value->tag)
                            ? value->text
                            : (struct text){(const char *)&value->number, sizeof value->number};
    if (value_is_missing(value) || bytes.length > REMARK_TEXT_BYTES ||
        (remark->tag && is_newer(remark, time_ms)) ||
        (remark->tag == value->tag &&
         text_equal(bytes, (struct text){remark->bytes, remark->length})))
        return;
    *remark = (struct remark){time_ms, .tag = (uint8_t)value->tag, .length = (uint8_t)bytes.length};
    memcpy(remark->bytes, bytes.bytes, bytes.length);
}

struct value remark_value(const struct remark *remark, int64_t time_ms) {
    return (struct value){is_newer(remark, time_ms) ? VALUE_ABSENT : remark->tag,
                          (int64_t)load_word(remark->bytes),
                          {remark->bytes, MIN(remark->length, REMARK_TEXT_BYTES)}};
}

struct text recall_bytes(const struct recall *recall, unsigned generation) {
    const GArray *memories = recall->generations[generation].memories;
    return (struct text){memories->data, memories->len * sizeof(struct memory)};
}

static bool remark_is_valid(const struct remark *remark) {
    struct value value = remark_value(remark, TIME_NONE);
    if (value.tag == VALUE_TEXT || value.tag == VALUE_NUMERAL)
        return value.text.length == remark->length && value.text.length > 0 &&
               text_is_utf8(value.text) &&
               (value.tag == VALUE_TEXT || json_tag_of(value.text) == VALUE_NUMERAL);
    if (value.tag - VALUE_DECIMAL <= DECIMAL_DIGITS)
        return value.number < powers_of_ten[DECIMAL_DIGITS] &&
               value.number > -powers_of_ten[DECIMAL_DIGITS];
    return value.tag == VALUE_ABSENT || (value.tag == VALUE_BOOLEAN && (uint64_t)value.number <= 1);
}

static bool is_valid(const struct memory *memory) {
    for (size_t i = 0; i < MEMORY_REMARKS && memory->key >> 56 <= MEMORY_VESSEL; i++)
        if (!remark_is_valid(&memory->remarks[i]))
            return false;
    return memory->key != 0 && (time_is_valid(memory->heard_ms) || memory->heard_ms == TIME_NONE);
}

bool recall_restore(struct recall *recall, unsigned generation, struct text bytes) {
    const struct memory *memories = (const void *)bytes.bytes;
    for (size_t i = 0; i < bytes.length / sizeof *memories; i++) {
        if (!is_valid(&memories[i]))
            return false;
        if (!find(&recall->generations[generation], memories[i].key))
            add(&recall->generations[generation], &memories[i]);
    }
    return bytes.length % sizeof *memories == 0;
}
