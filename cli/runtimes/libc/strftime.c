/* `strftime` as glibc has it in the C locale. musl's lacks %k, %l, %P, widths and the flags ^ and #, pads %Y, and
 * gives up at a conversion that it does not know. */

#include "kernel.h"

#include <ctype.h>
#include <langinfo.h>
#include <stdio.h>

/* The text so far. `used` goes on counting past the end of the buffer. */
typedef struct {
    char *start;
    uint64_t size, used;
} Output;

/* What stands between the % and the letter. `pad` is the last of _, - and 0. */
typedef struct {
    char pad;
    bool is_upper, swaps_case;
    int width;
} Flags;

static void put(Output *out, char byte, int count) {
    if (count <= 0) return;
    if (out->used + count < out->size) memset(out->start + out->used, byte, count);
    out->used += count;
}

static void put_text(Output *out, Flags flags, const char *text, int length, bool is_lower) {
    put(out, flags.pad == '0' ? '0' : ' ', flags.width - length);
    for (int i = 0; i < length; i++) {
        put(out, is_lower ? tolower(text[i]) : flags.is_upper ? toupper(text[i]) : text[i], 1);
    }
}

/* `digits` is the usual width of the field, and `pad` its usual padding. */
static void put_number(Output *out, Flags flags, long long value, int digits, char pad) {
    char text[24];
    int length = sprintf(text, "%lld", value), width = flags.width;
    pad = flags.pad ?: pad;
    if (pad != '-' && digits > width) width = digits;
    bool has_sign_first = pad == '0' && value < 0;
    put(out, '-', has_sign_first);
    put(out, pad == '0' ? '0' : ' ', width - length);
    put_text(out, (Flags){0}, text + has_sign_first, length - has_sign_first, false);
}

static int days_in(long long year) { return 365 + (year % 4 == 0 && (year % 100 || year % 400 == 0)); }

/* An ISO 8601 week belongs to the year that its Thursday is in. */
static int iso_week(const struct tm *time, long long *year) {
    int thursday = time->tm_yday - (time->tm_wday + 6) % 7 + 3;
    if (thursday < 0) thursday += days_in(--*year);
    else if (thursday >= days_in(*year)) thursday -= days_in((*year)++);
    return thursday / 7 + 1;
}

static bool put_numeric(Output *out, Flags flags, char letter, const struct tm *time) {
    long long year = time->tm_year + 1900LL, iso_year = year;
    int week = iso_week(time, &iso_year), hour = (time->tm_hour + 11) % 12 + 1;
#define NUMBER(value, digits, pad) return put_number(out, flags, value, digits, pad), true
    switch (letter) {
    case 'C': NUMBER(year / 100 - (year % 100 < 0), 1, '0');
    case 'd': NUMBER(time->tm_mday, 2, '0');
    case 'e': NUMBER(time->tm_mday, 2, '_');
    case 'G': NUMBER(iso_year, 1, '0');
    case 'g': NUMBER((iso_year % 100 + 100) % 100, 2, '0');
    case 'H': NUMBER(time->tm_hour, 2, '0');
    case 'I': NUMBER(hour, 2, '0');
    case 'j': NUMBER(time->tm_yday + 1, 3, '0');
    case 'k': NUMBER(time->tm_hour, 2, '_');
    case 'l': NUMBER(hour, 2, '_');
    case 'M': NUMBER(time->tm_min, 2, '0');
    case 'm': NUMBER(time->tm_mon + 1, 2, '0');
    case 'S': NUMBER(time->tm_sec, 2, '0');
    case 's': NUMBER(mktime((struct tm[]){*time}), 1, '_');
    case 'U': NUMBER((time->tm_yday - time->tm_wday + 7) / 7, 2, '0');
    case 'u': NUMBER((time->tm_wday + 6) % 7 + 1, 1, '0');
    case 'V': NUMBER(week, 2, '0');
    case 'W': NUMBER((time->tm_yday - (time->tm_wday + 6) % 7 + 7) / 7, 2, '0');
    case 'w': NUMBER(time->tm_wday, 1, '0');
    case 'Y': NUMBER(year, 1, '0');
    case 'y': NUMBER((year % 100 + 100) % 100, 2, '0');
    case 'z':
        if (time->tm_isdst < 0) return true;
        put_text(out, flags, time->tm_gmtoff < 0 ? "-" : "+", 1, false);
        long minutes = labs(time->tm_gmtoff) / 60;
        NUMBER(minutes / 60 * 100 + minutes % 60, 4, '0');
    }
    return false;
}

static const char *name_of(nl_item first, unsigned index, int count) {
    return index < count ? nl_langinfo(first + index) : "?";
}

static const char *zone_name(const struct tm *time) {
    if (time->tm_zone && *time->tm_zone) return time->tm_zone;
    tzset();
    return time->tm_isdst < 0 ? "" : *tzname[!!time->tm_isdst] ? tzname[!!time->tm_isdst] : tzname[0];
}

static bool put_words(Output *out, Flags flags, char letter, const struct tm *time) {
    char whole[80];
    const char *text, *format = NULL;
    switch (letter) {
    case 'A': text = name_of(DAY_1, time->tm_wday, 7); break;
    case 'a': text = name_of(ABDAY_1, time->tm_wday, 7); break;
    case 'B': text = name_of(MON_1, time->tm_mon, 12); break;
    case 'b':
    case 'h': text = name_of(ABMON_1, time->tm_mon, 12); break;
    case 'P':
    case 'p': text = time->tm_hour < 12 ? "AM" : "PM"; break;
    case 'Z': text = zone_name(time); break;
    case 'n': text = "\n"; break;
    case 't': text = "\t"; break;
    case '%': text = "%"; break;
    case 'c': format = "%a %b %e %H:%M:%S %Y"; break;
    case 'D':
    case 'x': format = "%m/%d/%y"; break;
    case 'F': format = "%Y-%m-%d"; break;
    case 'R': format = "%H:%M"; break;
    case 'r': format = "%I:%M:%S %p"; break;
    case 'T':
    case 'X': format = "%H:%M:%S"; break;
    default: return false;
    }
    if (format) text = strftime(whole, sizeof whole, format, time) ? whole : "";
    else flags.is_upper |= flags.swaps_case;
    put_text(out, flags, text, strlen(text), letter == 'P' || (flags.swaps_case && (letter == 'p' || letter == 'Z')));
    return true;
}

/* Writes the conversion whose % is at `start`, and gives its end. One that means nothing stays as it is. */
static const char *convert(Output *out, const char *start, const struct tm *time) {
    Flags flags = {0};
    const char *at = start + 1;
    for (; *at && strchr("_-0^#", *at); at++) {
        if (*at == '^') flags.is_upper = true;
        else if (*at == '#') flags.swaps_case = true;
        else flags.pad = *at;
    }
    for (; isdigit(*at); at++) flags.width = flags.width >= INT32_MAX / 10 ? INT32_MAX : flags.width * 10 + (*at - '0');
    /* These two modifiers change nothing, but each is refused with some letters. */
    char modifier = *at == 'E' || *at == 'O' ? *at++ : 0, letter = *at;
    bool is_valid = !modifier || !strchr(modifier == 'E' ? "AaBbDdeFGgHhIjklMmSUVWw" : "AacDFXxY", letter);
    if (letter) at++;
    if (!is_valid || !(put_numeric(out, flags, letter, time) || put_words(out, flags, letter, time))) {
        put_text(out, flags, start, at - start, false);
    }
    return at;
}

size_t strftime(char *restrict text, size_t size, const char *restrict format, const struct tm *restrict time) {
    Output out = {text, size};
    while (*format) {
        if (*format == '%') format = convert(&out, format, time);
        else put(&out, *format++, 1);
    }
    if (out.used >= size) return 0;
    text[out.used] = 0;
    return out.used;
}
