#include "formats/json_members.h"

#include "core/hash.h"

static struct joint no_joint = {.words = {1}};

static guint hash_joint(const void *bytes) {
    return (guint)hash_text(*(const struct text *)bytes);
}

static gboolean joints_are_equal(const void *a, const void *b) {
    return text_equal(*(const struct text *)a, *(const struct text *)b);
}

static void clear_followers(struct joint *joint) {
    for (int i = 0; i < JOINT_FOLLOWERS; i++)
        joint->followers[i] = &no_joint;
}

void json_members_init(struct json_members *members, struct intake *intake,
                       struct json_scan *scan) {
    members->intake = intake;
    members->scan = scan;
    members->joints = g_hash_table_new_full(hash_joint, joints_are_equal, NULL, g_free);
    json_members_forget(members);
}

void json_members_destroy(struct json_members *members) {
    g_hash_table_unref(members->joints);
}

void json_members_forget(struct json_members *members) {
    g_hash_table_remove_all(members->joints);
    clear_followers(&members->start);
    members->joint_bytes = 0;
    members->has_changed = true;
}

static struct joint *add_joint(struct json_members *members, struct text bytes,
                               struct field_name *name) {
    struct joint *joint = g_malloc(sizeof *joint + bytes.length);
    *joint = (struct joint){.name = name,
                            .bytes = {memcpy(joint + 1, bytes.bytes, bytes.length), bytes.length}};
    for (size_t i = 0; i < 2; i++) {
        joint->masks[i] = first_bytes_mask(CLAMP(bytes.length, 8 * i, 8 * i + 8) - 8 * i);
        joint->words[i] = load_word(bytes.bytes + 8 * i) & joint->masks[i];
    }
    clear_followers(joint);
    g_hash_table_insert(members->joints, &joint->bytes, joint);
    members->joint_bytes += sizeof *joint + bytes.length;
    return joint;
}

static struct joint *parse_joint(struct json_members *members, bool opens, const char *start) {
    struct json_scan *scan = members->scan;
    const char *at = json_skip_space(start), *closer = opens ? json_skip_space(at + 1) : at;
    struct text key = {NULL};
    const char *end = opens && *at != '{' ? json_fail(scan, at, "expected a JSON object")
                      : *closer == '}'    ? closer + 1
                      : !opens && *at != ','
                          ? json_fail(scan, at, "expected a comma or a closing brace")
                          : json_scan_key(scan, at + 1, &key);
    if (!end)
        return NULL;
    struct text bytes = text_between(start, end);
    struct joint *joint = g_hash_table_lookup(members->joints, &bytes);
    if (joint)
        return joint;
    struct field_name *name = key.bytes ? intake_name(members->intake, key) : NULL;
    if (name || !key.bytes)
        return add_joint(members, bytes, name);
    json_fail(scan, at, "a key is longer than 1024 bytes or holds a NUL");
    return NULL;
}

struct joint *json_members_find_joint(struct json_members *members, struct joint *last,
                                      const char *at) {
    size_t rank = 1;
    while (rank < JOINT_FOLLOWERS && !joint_is_at(last->followers[rank], at))
        rank++;
    struct joint *joint = rank < JOINT_FOLLOWERS
                              ? last->followers[rank]
                              : parse_joint(members, last == &members->start, at);
    if (!joint)
        return NULL;
    for (rank = MIN(rank, JOINT_FOLLOWERS - 1); rank > 0; rank--)
        last->followers[rank] = last->followers[rank - 1];
    members->has_changed = true;
    return last->followers[0] = joint;
}

WIDE_LOOP static const char *read_inner(struct json_members *members, const char *at) {
    const char *end = json_members_read(members, at);
    members->object = end ? at : NULL;
    return end;
}

const char *json_members_read_nested(struct json_members *members, const struct joint *joint,
                                     const char *at, struct value *value) {
    at = json_skip_space(at);
    for (int i = 0; i < NESTED_READERS && *at == '{'; i++) {
        if (members->nested[i].name != joint->name)
            continue;
        char *unescaped = members->scan->unescaped;
        const char *end = read_inner(members->nested[i].members, at);
        if (end) {
            *value = (struct value){VALUE_JSON, .text = text_between(at, end)};
            return end;
        }
        /* It may be valid JSON all the same, with more fields than a record can have. */
        members->scan->unescaped = unescaped;
    }
    return json_scan_any(members->scan, at, value);
}

const char *json_members_overflow(struct json_members *members, const char *at) {
    json_fail(members->scan, at, "more than 1024 fields");
    members->scan->loss = LOSS_TOO_MANY_FIELDS;
    return NULL;
}
