/* What our parts of the interpreter share. */

#pragma once

#include "Python.h"

#include "hermitsh.h"

#define LIBRARY "/usr/local/lib/python3.13"

/* Ends the program if a step of starting it has failed, or has asked for that, as `--version` does. */
static inline void check(PyStatus status) {
    if (PyStatus_Exception(status)) Py_ExitStatusException(status);
}

/* frozen.c */
void freeze_modules(const char *getpath_source);
void load_frozen_modules(void);
