//! Time zones, `strftime`, locales and messages. What is expected is what glibc 2.36 gives.

use crate::check;

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn every_runtime_takes_tz_as_glibc_does() {
    let script = "python3 -c 'import time; print(time.strftime(\"%H:%M %Z\", time.localtime(1719792000)))'
        sqlite3 :memory: \"select time('2024-07-01', 'localtime'), time('2024-07-01 ' || time('2024-07-01', 'localtime'), 'utc')\"
        js -p 'new Date(1719792000e3).toTimeString().slice(0, 5)'";
    for (zone, time, name) in [
        ("America/St_Johns", "21:30", "NDT"),
        (":Europe/London", "01:00", "BST"),
        ("AEST-10AEDT,M10.1.0,M4.1.0/3", "10:00", "AEST"),
        ("WINTERTIME3SUMMERTIME", "22:00", "SUMMERTIME"),
        ("Nowhere/Land", "00:00", "Nowhere"),
        ("", "00:00", "UTC"),
    ] {
        check(&[(
            &format!("export TZ={zone}; {script}"),
            &format!("{time} {name}\n{time}:00|00:00:00\n{time}\n"),
        )]);
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn local_times_are_read_round_a_change_of_the_clocks() {
    check(&[(
        "python3 -c 'import os, time
os.environ[\"TZ\"] = \"EST5EDT\"; time.tzset(); print(time.tzname)
for day, hour in ((3, 10), 2), ((11, 3), 1), ((7, 1), 12):
    print([time.strftime(\"%H%Z\", time.localtime(time.mktime((2024, *day, hour, 30, 0, 0, 0, dst)))) for dst in (-1, 0, 1)])
print(time.localtime(2**33 + 10**7).tm_zone, time.gmtime(0).tm_zone)'",
        "('EST', 'EDT')\n['03EDT', '03EDT', '01EST']\n['01EDT', '01EST', '01EDT']\n['12EDT', '13EDT', '12EDT']\nEDT GMT\n",
    )]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn strftime_has_glibcs_extensions() {
    let cases = [
        ("%k|%l|%P|%-d|%_m|%0e", " 5| 5|am|1| 1|01"),
        ("%^a|%#b|%#p|%7A|%07B|%^c", "SAT|JAN|am|Saturday|January|SAT JAN  1 05:06:07 5"),
        ("%Y|%C|%G|%V|%6Y|%_4j|%12F", "5|0|4|53|000005|   1|     5-01-01"),
        ("%Q|%:z|%Ea|%Od|é%", "%Q|%:z|%Ea|01|é%"),
    ];
    let script =
        "python3 -c 'import sys, time; print(time.strftime(sys.argv[1], (5, 1, 1, 5, 6, 7, 5, 1, 0)))'";
    for (format, expected) in cases {
        check(&[(&format!("{script} '{format}'"), &format!("{expected}\n"))]);
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn locales_and_messages_are_debians() {
    check(&[(
        "python3 -c 'import errno, locale, os, signal
saved = locale.setlocale(locale.LC_ALL)
for name in \"en_US.UTF-8\", \"C.utf8\", \"POSIX\", saved:
    try: print(locale.setlocale(locale.LC_ALL, name) == name, locale.getencoding())
    except locale.Error as error: print(error)
print(*map(os.strerror, [errno.ELOOP, errno.ENOENT, 999]), signal.strsignal(signal.SIGFPE), sep=\"|\")'",
        "unsupported locale setting\nTrue UTF-8\nFalse ANSI_X3.4-1968\nTrue UTF-8\n\
         Too many levels of symbolic links|No such file or directory|Unknown error 999|Floating point exception\n",
    )]);
}

/// What is expected is what Node gives.
#[test]
#[ignore = "run by scripts/test-runtimes"]
fn js_reads_local_times_round_a_change_of_the_clocks() {
    let script = "js -e 'for (const [month, day] of scriptArgs.slice(1).map((date) => date.split(\"-\")))
        print(...[0, 1, 2, 3, 5].map((hour) => new Date(2024, month - 1, day, hour, 30).getUTCHours()))'";
    check(&[
        (&format!("TZ=America/New_York {script} 3-10 11-3"), "5 6 7 7 9\n4 5 7 8 10\n"),
        (&format!("TZ=Australia/Sydney {script} 10-6 4-7"), "14 15 16 16 18\n13 14 15 17 19\n"),
    ]);
}
