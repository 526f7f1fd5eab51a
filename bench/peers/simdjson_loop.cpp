/* Reads every field of a file of reports with simdjson's on-demand parser, from memory, and does
 * nothing with them. It takes a line at a time, because a stream of documents cannot go on after a
 * bad one. Prints the best repeat. */
#include <simdjson.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <err.h>
#include <limits>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int repeats = 4;

struct totals {
    size_t reports = 0;
    double sum = 0; /* Of every value, so that none is optimised away. */
};

bool read_field(simdjson::ondemand::field &field, double &sum) {
    std::string_view id;
    int64_t integer = 0;
    double real = 0;
    simdjson::ondemand::raw_json_string key = field.key();
    simdjson::error_code failure = key == "id"                  ? field.value().get(id)
                                   : key == "t" || key == "alt" ? field.value().get(integer)
                                                                : field.value().get(real);
    sum += static_cast<double>(id.size() + integer) + real;
    return !failure;
}

bool read_report(simdjson::ondemand::parser &parser, const char *line, size_t length, double &sum) {
    simdjson::ondemand::document document;
    simdjson::ondemand::object object;
    if (parser.iterate(line, length, length + simdjson::SIMDJSON_PADDING).get(document) ||
        document.get_object().get(object))
        return false;
    for (auto member : object)
        if (member.error() || !read_field(member.value_unsafe(), sum))
            return false;
    return true;
}

const char *next_line(const char *at, const char *end) {
    const void *newline = std::memchr(at, '\n', end - at);
    return newline ? static_cast<const char *>(newline) + 1 : end;
}

totals read_lines(const char *at, const char *end) {
    simdjson::ondemand::parser parser;
    totals read;
    while (at < end) {
        const char *next = next_line(at, end);
        read.reports += read_report(parser, at, next - at, read.sum);
        at = next;
    }
    return read;
}

totals read_in_threads(const simdjson::padded_string &text, size_t thread_count) {
    std::vector<std::thread> threads(thread_count);
    std::vector<totals> shares(thread_count);
    const char *start = text.data(), *end = start + text.size();
    for (size_t i = 0; i < thread_count; i++) {
        const char *stop = next_line(text.data() + text.size() * (i + 1) / thread_count, end);
        threads[i] = std::thread([=, &shares] { shares[i] = read_lines(start, stop); });
        start = stop;
    }
    totals all;
    for (size_t i = 0; i < thread_count; i++) {
        threads[i].join();
        all.reports += shares[i].reports;
        all.sum += shares[i].sum;
    }
    return all;
}

} // namespace

int main(int argument_count, char **arguments) {
    if (argument_count != 3)
        errx(2, "usage: simdjson_loop FILE THREADS");
    simdjson::padded_string text;
    if (simdjson::padded_string::load(arguments[1]).get(text))
        errx(1, "cannot read %s", arguments[1]);
    totals read;
    double best_s = std::numeric_limits<double>::infinity();
    for (int i = 0; i < repeats; i++) {
        auto start = std::chrono::steady_clock::now();
        read = read_in_threads(text, std::stoul(arguments[2]));
        std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        best_s = std::min(best_s, elapsed.count());
    }
    std::printf("{\"reports\":%zu,\"sum\":%g,\"seconds\":%.6f,\"implementation\":\"%s\"}\n",
                read.reports, read.sum, best_s,
                SIMDJSON_STRINGIFY(SIMDJSON_BUILTIN_IMPLEMENTATION));
    return 0;
}
