/* Settles what no single time can: whether days or months come first, and whether numbers are a
 * spreadsheet's days or dates such as 20210907. While it lasts, an intake's records go to it and
 * nowhere else. */
#pragma once

#include "formats/intake.h"

struct date_survey {
    struct intake *intake;
    struct reading real_reading;
    size_t times, times_like_days, times_like_dates;
    struct error ambiguous_date;
};

void date_survey_start(struct date_survey *survey, struct intake *intake);
/* Whether more records could help. */
bool date_survey_is_open(const struct date_survey *survey);
/* Gives the intake its output back, and its order of dates. Fails if an option is needed. */
bool date_survey_finish(struct date_survey *survey, struct error *error);
