#include "store/bucket.h"

#include "io/file.h"
#include "store/retention.h"

#include <inttypes.h>

#define GROUP "bucket"

enum {
    USUAL_SEAL_AFTER_MS = DAY_MS,
    USUAL_CACHE_BYTES = 1000 * 1000 * 1000,
    USUAL_TIMEOUT_MS = 10 * SECOND_MS,
};

#define AT(member) offsetof(struct bucket_options, member)

const struct option_spec bucket_option_table[] = {
    {"bucket", OPTION_CUSTOM, AT(address), .parse = object_address_parse, .placeholder = "URL",
     .help = "Move sealed weeks of history to s3://BUCKET/PREFIX. The data directory remembers "
             "this and the next three."},
    {"seal_after", OPTION_CUSTOM, AT(seal_after_ms), .parse = retention_parse_age,
     .placeholder = "AGE", .help = "Seal a week this long after its end; at first 1d."},
    {"bucket_cache", OPTION_CUSTOM, AT(cache_bytes), .parse = retention_parse_bytes,
     .is_local = true, .placeholder = "SIZE",
     .help = "Disk space for what is read from the bucket; at first 1G."},
    {"bucket_timeout", OPTION_CUSTOM, AT(timeout_ms), .parse = duration_parse, .is_local = true,
     .placeholder = "SECONDS",
     .help = "Try again when the bucket has been silent for so long; at first 10."},
    {0},
};

static const struct {
    const char *key;
    size_t offset;
    uint64_t usual;
} numbers[] = {
    {"writer", offsetof(struct bucket_settings, writer)},
    {"owner_inode", offsetof(struct bucket_settings, owner_inode)},
    {"tenure", offsetof(struct bucket_settings, tenure)},

    {"seal_after_ms", offsetof(struct bucket_settings, options.seal_after_ms), USUAL_SEAL_AFTER_MS},
    {"cache_bytes", offsetof(struct bucket_settings, options.cache_bytes), USUAL_CACHE_BYTES},
    {"timeout_ms", offsetof(struct bucket_settings, options.timeout_ms), USUAL_TIMEOUT_MS},
};

bool bucket_read(const char *folder, struct bucket_settings *bucket, struct error *error) {
    g_autofree char *path = g_build_filename(folder, SETTINGS_NAME, NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) failure = NULL;
    *bucket = (struct bucket_settings){0};
    if (!g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, &failure) &&
        g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return true;
    for (size_t i = 0; !failure && i < G_N_ELEMENTS(numbers); i++)
        G_STRUCT_MEMBER(uint64_t, bucket, numbers[i].offset) =
            g_key_file_get_uint64(file, GROUP, numbers[i].key, &failure);
    bucket->member = g_key_file_get_uint64(file, GROUP, "member", NULL);
    g_autofree char *address =
        failure ? NULL : g_key_file_get_string(file, GROUP, "address", &failure);
    /* Not ERROR_INPUT, which would let sound segments be discarded as damaged. */
    return (address && object_address_parse(address, &bucket->options.address, error)) ||
           error_set(error, ERROR_IO, "cannot read %s: %s", path,
                     failure ? failure->message : "its address is wrong");
}

bool bucket_write(const char *folder, const struct bucket_settings *bucket, struct error *error) {
    g_autofree char *path = g_build_filename(folder, SETTINGS_NAME, NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_string(file, GROUP, "address", bucket->options.address);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        uint64_t number = G_STRUCT_MEMBER(uint64_t, bucket, numbers[i].offset);
        g_key_file_set_uint64(file, GROUP, numbers[i].key, number ? number : numbers[i].usual);
    }
    if (bucket->member)
        g_key_file_set_uint64(file, GROUP, "member", bucket->member);
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
    return file_replace(path, text_of(text), error);
}

bool bucket_is_set(const char *folder) {
    g_autofree char *path = g_build_filename(folder, SETTINGS_NAME, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

struct object_store *bucket_connect(const struct bucket_settings *bucket, const atomic_bool *stops,
                                    struct error *error) {
    g_autofree char *address =
        bucket->writer ? g_strdup_printf("%s/%016" PRIx64, bucket->options.address, bucket->writer)
                       : g_strdup(bucket->options.address);
    int64_t timeout_ms = bucket->options.timeout_ms;
    return object_store_new(address, timeout_ms > 0 ? timeout_ms : USUAL_TIMEOUT_MS, stops, error);
}

struct object_store *bucket_open(const char *folder, struct bucket_settings *bucket,
                                 const atomic_bool *stops, struct error *error) {
    bool is_known = bucket_read(folder, bucket, error) &&
                    (bucket->options.address ||
                     error_set(error, ERROR_IO, "%s/" SETTINGS_NAME " is missing", folder));
    return is_known ? bucket_connect(bucket, stops, error) : NULL;
}
