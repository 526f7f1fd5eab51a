#include "formats/date_survey.h"

#define TEN_DIGITS_FROM_MS INT64_C(1000000000000)

/* Whether a time was read from an epoch number whose digits are a date. Ten such digits are also
 * seconds of the 2030s, and outside a table that is what they are. */
static bool is_like_date(int64_t time_ms, bool is_table) {
    int64_t date_ms;
    if (!is_table && time_ms >= TEN_DIGITS_FROM_MS)
        return false;
    return (time_ms % SECOND_MS == 0 && time_ms < EPOCH_MS_FROM * SECOND_MS &&
            time_from_digits(time_ms / SECOND_MS, &date_ms)) ||
           (time_ms >= EPOCH_MS_FROM && time_from_digits(time_ms, &date_ms));
}

/* A spreadsheet's days from 1982 to 2064, taken for seconds. */
static void count_times(void *context, const struct batch *batch) {
    struct date_survey *survey = context;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t time_ms = batch->times_ms[row];
        survey->times += time_ms != TIME_NONE;
        survey->times_like_days += time_ms >= 30000 * SECOND_MS && time_ms < 60000 * SECOND_MS;
        survey->times_like_dates += is_like_date(time_ms, survey->intake->is_table);
    }
}

static void note_ambiguity(void *context, enum loss loss, const char *place, const char *cause,
                           struct text record) {
    struct date_survey *survey = context;
    (void)loss, (void)record;
    if (survey->intake->times.ambiguous_dates > 0 && !survey->ambiguous_date.kind)
        error_set(&survey->ambiguous_date, ERROR_INPUT, "%s: %s", place, cause);
}

void date_survey_start(struct date_survey *survey, struct intake *intake) {
    *survey = (struct date_survey){intake, intake->reading};
    intake->reading.recall = recall_new();
    intake->reading.output = (struct reader_output){survey, count_times, note_ambiguity,
                                                    reader_ignore_loss, reader_ignore_warning};
}

bool date_survey_is_open(const struct date_survey *survey) {
    const struct time_reader *times = &survey->intake->times;
    return times->ambiguous_dates + times->symmetric_dates > 0 &&
           times->day_first_dates + times->month_first_dates == 0;
}

/* A few times may be stand-ins, such as 0 or 99991231. */
static bool are_nearly_all(const struct date_survey *survey, size_t times) {
    return times > 0 && times >= survey->times - survey->times / 4;
}

bool date_survey_finish(struct date_survey *survey, struct error *error) {
    struct intake *intake = survey->intake;
    struct time_reader *times = &intake->times;
    recall_free(intake->reading.recall);
    intake->reading = survey->real_reading;
    bool is_unit_open =
        times->unit == TIME_UNIT_AUTO && intake->has_foreign_time && !times->has_read_date;
    if (is_unit_open && intake->is_table && are_nearly_all(survey, survey->times_like_days))
        return error_set(error, ERROR_INPUT,
                         "its times may be seconds or a spreadsheet's days; pass --time-unit s or "
                         "--time-unit days");
    if (is_unit_open && are_nearly_all(survey, survey->times_like_dates))
        return error_set(error, ERROR_INPUT,
                         "its times may be epochs or dates such as 202109071200; pass --time-unit "
                         "date, s or ms");
    if (times->day_first_dates != times->month_first_dates) {
        times->order =
            times->day_first_dates > times->month_first_dates ? DATE_ORDER_DMY : DATE_ORDER_MDY;
    } else if (survey->ambiguous_date.kind) {
        *error = survey->ambiguous_date;
        return false;
    }
    return true;
}
