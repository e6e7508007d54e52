/* Time zones. musl reads the files and applies the rules. This makes it take TZ, and choose between two readings of a
 * local time, as glibc does. */

#include "kernel.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#define ZONES "/usr/share/zoneinfo/"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Skips a zone's abbreviation in a POSIX rule. Anything shorter than three letters is none. */
static const char *after_name(const char *text) {
    if (*text == '<') return strchr(text, '>') ? strchr(text, '>') + 1 : text;
    return strspn(text, LETTERS) < 3 ? text : text + strspn(text, LETTERS);
}

/* Rewrites a value of TZ so that musl makes of it what glibc would. A file comes before a rule of the same name, an
 * unknown zone is UTC under its own name, and summer time without dates has those of the United States. */
static char *translate(const char *zone) {
    char *setting = NULL, path[PATH_MAX];
    struct stat found;
    zone += *zone == ':';
    snprintf(path, sizeof path, "%s%s", *zone == '/' ? "" : ZONES, zone);
    const char *offset = after_name(zone), *summer = offset + strspn(offset, "+-:0123456789");
    const char *end = after_name(summer);
    if (!*zone) return strdup("UTC0");
    if (!stat(path, &found) && S_ISREG(found.st_mode)) return strdup(path);
    if (offset == zone || !isdigit(offset[*offset == '+' || *offset == '-'])) {
        asprintf(&setting, "%.*s0", offset == zone ? 2 : (int)(offset - zone), offset == zone ? "<>" : zone);
    } else if (end == summer) {
        setting = strndup(zone, summer - zone);
    } else {
        asprintf(&setting, "%s%s", zone, strchr(end, ',') ? "" : ",M3.2.0,M11.1.0");
    }
    return setting;
}

/* musl asks for TZ at every conversion, with its lock held. */
static const char *zone_setting(void) {
    static char *given, *setting;
    const char *zone = getenv("TZ");
    if (zone && !(given && !strcmp(given, zone))) {
        free(given), free(setting);
        given = strdup(zone), setting = translate(zone);
    }
    return zone ? setting : NULL;
}

#undef TZNAME_MAX
#define TZNAME_MAX 63
/* It has a variable of this name, which with _GNU_SOURCE is a function. */
#define index type_indexes
#define getenv(name) zone_setting()
#include "../time/__tz.c"

struct tm *__gmtime_r(const time_t *restrict time, struct tm *restrict out) {
    if (__secs_to_tm(*time, out) < 0) return errno = EOVERFLOW, NULL;
    out->tm_isdst = 0, out->tm_gmtoff = 0, out->tm_zone = "GMT";
    return out;
}

weak_alias(__gmtime_r, gmtime_r);

/* The offset that the zone has near `time` in summer, or in winter. Gives `otherwise` if it has no such season. */
static long offset_in_season(time_t time, bool is_summer, long otherwise) {
    /* No season has been shorter than the step. */
    const time_t step = 6 * 86400, reach = 8 * 365 * 86400;
    struct tm near;
    for (time_t distance = step; distance < reach; distance = distance > 0 ? -distance : step - distance) {
        if (localtime_r(&(time_t){time - distance}, &near) && near.tm_isdst == is_summer) return near.tm_gmtoff;
    }
    return otherwise;
}

time_t mktime(struct tm *wanted) {
    /* A time that occurs twice is read with the offset that the last call found, if that is one of the two. */
    static long last_offset;
    const time_t local = __tm_to_secs(wanted);
    struct tm found, other;
    time_t time = local - last_offset;
    if (!localtime_r(&time, &found)) return -1;
    for (int tries = 0; tries < 4 && time + found.tm_gmtoff != local; tries++) {
        other = found, time = local - found.tm_gmtoff;
        if (!localtime_r(&time, &found)) return -1;
    }
    if (time + found.tm_gmtoff != local) {
        /* The clocks skipped this time. It is read with the offset of the season asked for, or else with winter's. */
        bool is_season = found.tm_isdst != other.tm_isdst;
        if (is_season ? found.tm_isdst == (wanted->tm_isdst > 0) : found.tm_gmtoff < other.tm_gmtoff) {
            time = local - found.tm_gmtoff;
        }
    } else if (wanted->tm_isdst >= 0 && found.tm_isdst != !!wanted->tm_isdst) {
        time = local - offset_in_season(time, wanted->tm_isdst, found.tm_gmtoff + (wanted->tm_isdst ? 3600 : -3600));
    }
    if (!localtime_r(&time, &found)) return -1;
    last_offset = local - time, *wanted = found;
    return time;
}
