#include "formats/run_deflate.h"
#include "support.h"

#include <zlib.h>

/* Returns the size that they were packed to. */
static size_t assert_zlib_reads_back(struct text bytes) {
    g_autoptr(GString) packed = g_string_new(NULL);
    g_autofree Bytef *back = g_malloc(bytes.length + 1);
    uLongf length = bytes.length + 1;
    run_deflate(bytes, packed);
    assert_int_equal(uncompress(back, &length, (Bytef *)packed->str, packed->len), Z_OK);
    assert_int_equal(length, bytes.length);
    assert_memory_equal(back, bytes.bytes, length);
    return packed->len;
}

static void runs_of_every_length_and_byte_come_back(void **state) {
    (void)state;
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (size_t length = 0; length < 600; length++) {
        size_t start = bytes->len;
        memset(g_string_set_size(bytes, start + length)->str + start, (int)(length % 256), length);
        assert_zlib_reads_back((struct text){bytes->str + start, length});
    }
    assert_true(assert_zlib_reads_back(buffer_text(bytes)) < bytes->len / 40);
}

static void the_most_bytes_fit_with_no_run_and_with_one(void **state) {
    (void)state;
    g_autofree char *bytes = g_malloc(RUN_DEFLATE_MOST_BYTES);
    for (size_t step = 0; step < 2; step++) {
        for (size_t i = 0; i < RUN_DEFLATE_MOST_BYTES; i++)
            bytes[i] = (char)(255 - i * step % 2);
        assert_zlib_reads_back((struct text){bytes, RUN_DEFLATE_MOST_BYTES});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_of_every_length_and_byte_come_back),
        cmocka_unit_test(the_most_bytes_fit_with_no_run_and_with_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
