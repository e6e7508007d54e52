/* `setlocale`, as on a Debian machine that has only the locales C and C.UTF-8. musl's accepts any name. */

#include "kernel.h"

#include <langinfo.h>
#include <stdio.h>

#include "locale_impl.h"

static const char *const CATEGORIES[LC_ALL] = {
    "LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES",
};

/* The names that exist. A category holds an index, so that it starts as C. */
static const char *const NAMES[] = {"C", "C.UTF-8", "C.utf8", "C.UTF8", "C.utf-8"};
static int chosen[LC_ALL];

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The index of the locale that `name` means for a category, or -1. It may be a list such as `describe` gives. */
static int look_up(int category, const char *name) {
    if (!*name) name = variable("LC_ALL") ?: variable(CATEGORIES[category]) ?: variable("LANG") ?: "C";
    size_t length = strlen(name);
    const char *part = strstr(name, CATEGORIES[category]);
    if (part && part[strlen(CATEGORIES[category])] == '=') name = strchr(part, '=') + 1, length = strcspn(name, ";");
    for (int i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        if (strlen(NAMES[i]) == length && !memcmp(NAMES[i], name, length)) return i;
    }
    return strcmp(name, "POSIX") ? -1 : 0;
}

static char *describe(void) {
    static char list[LC_ALL * 24];
    bool is_mixed = false;
    char *end = list;
    for (int i = 0; i < LC_ALL; i++) {
        is_mixed |= chosen[i] != chosen[0];
        end += sprintf(end, "%s%s=%s", i ? ";" : "", CATEGORIES[i], NAMES[chosen[i]]);
    }
    return is_mixed ? list : (char *)NAMES[chosen[0]];
}

char *setlocale(int category, const char *name) {
    if ((unsigned)category > LC_ALL) return NULL;
    int wanted[LC_ALL];
    for (int i = 0; i < LC_ALL; i++) {
        wanted[i] = name && (category == i || category == LC_ALL) ? look_up(i, name) : chosen[i];
        if (wanted[i] < 0) return NULL;
    }
    memcpy(chosen, wanted, sizeof chosen);
    /* The two locales differ only in their encoding. */
    libc.global_locale.cat[LC_CTYPE] = chosen[LC_CTYPE] ? &__c_dot_utf8 : NULL;
    return category == LC_ALL ? describe() : (char *)NAMES[chosen[category]];
}

char *nl_langinfo(nl_item item) {
    return item == CODESET && !CURRENT_UTF8 ? "ANSI_X3.4-1968" : nl_langinfo_l(item, CURRENT_LOCALE);
}
