#include "json_peer.h"

#include <cmath>
#include <map>
#include <regex>
#include <simdjson.h>

namespace {

using simdjson::dom::element;

bool has_huge_number(const char *line, size_t length) {
    static const std::regex huge("[0-9]{19}|[0-9][eE][+]?[0-9]{3}");
    return std::regex_search(line, line + length, huge);
}

bool is_within(element object, const char *key, double centre, double reach) {
    double number = 0;
    return !object[key].get(number) && std::fabs(number - centre) <= reach;
}

/* Each member but the core fields, in simdjson's own spelling. */
std::map<std::string, std::string> other_members(element object) {
    std::map<std::string, std::string> members;
    for (auto [key, value] : simdjson::dom::object(object))
        if (key != "id" && key != "t" && key != "lon" && key != "lat")
            members.emplace(key, simdjson::minify(value));
    return members;
}

} // namespace

peer_verdict peer_judge(const char *line, size_t length) {
    simdjson::dom::parser parser;
    element root;
    if (auto error = parser.parse(line, length).get(root))
        return error == simdjson::NUMBER_ERROR && has_huge_number(line, length) ? PEER_HUGE_NUMBER
                                                                                : PEER_INVALID;
    if (!is_within(root, "lon", 0, 180) || !is_within(root, "lat", 0, 90))
        return PEER_NO_REPORT;
    std::map<std::string_view, int> uses;
    for (auto member : simdjson::dom::object(root))
        if (uses[member.key]++ > 0 || member.key.find('\0') != std::string_view::npos)
            return PEER_NO_REPORT;
    return PEER_REPORT;
}

bool peer_finds_equal(const char *report, size_t report_length, const char *written,
                      size_t written_length) {
    const double half_unit = 0.50001e-7;
    simdjson::dom::parser report_parser, written_parser;
    element before = report_parser.parse(report, report_length), after;
    return !written_parser.parse(written, written_length).get(after) &&
           is_within(after, "lon", before["lon"], half_unit) &&
           is_within(after, "lat", before["lat"], half_unit) &&
           other_members(before) == other_members(after);
}
