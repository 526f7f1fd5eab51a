/* Reads the stream "reports" from start to end with XREAD, and only frees what it gets. Pipelined,
 * it asks for the next page as soon as it knows this page's last id. */
#include "bench/clients/helper.h"

#include <err.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static void ask_for_page(redisContext *redis, int page_entries, const char *after_id) {
    redisAppendCommand(redis, "XREAD COUNT %d STREAMS reports %s", page_entries, after_id);
}

static size_t read_stream(redisContext *redis, int page_entries, bool is_pipelined) {
    size_t entries = 0;
    redisReply *reply;
    ask_for_page(redis, page_entries, "0");
    while ((reply = receive_from_redis(redis))->type == REDIS_REPLY_ARRAY) {
        const redisReply *page = reply->element[0]->element[1];
        entries += page->elements;
        ask_for_page(redis, page_entries, page->element[page->elements - 1]->element[0]->str);
        if (is_pipelined)
            send_to_redis(redis);
        freeReplyObject(reply);
    }
    freeReplyObject(reply);
    return entries;
}

int main(int argument_count, char **arguments) {
    if (argument_count != 4)
        errx(2, "usage: hiredis_loop PORT COUNT plain|pipelined");
    redisContext *redis = connect_to_redis(integer_argument(arguments[1], 1, UINT16_MAX));
    int page_entries = integer_argument(arguments[2], 1, 1 << 20);
    /* Neither hiredis nor malloc should give back memory that the next page needs. */
    redis->reader->maxbuf = 0;
    mallopt(M_TRIM_THRESHOLD, 1 << 30);

    double start_s = steady_s();
    size_t entries = read_stream(redis, page_entries, strcmp(arguments[3], "pipelined") == 0);
    printf("{\"entries\":%zu,\"seconds\":%.6f}\n", entries, steady_s() - start_s);
    redisFree(redis);
    return 0;
}
