/* What `configure` would find out. The answers are fixed, since the compiler and the C library are. */

#pragma once

#define _GNU_SOURCE 1

/* `#define HAVE_X 1` for each word of features.txt. */
#include "features.inc"

#define ALIGNOF_LONG 4
#define ALIGNOF_MAX_ALIGN_T 16
#define ALIGNOF_SIZE_T 4
#define SIZEOF__BOOL 1
#define SIZEOF_DOUBLE 8
#define SIZEOF_FLOAT 4
#define SIZEOF_FPOS_T 16
#define SIZEOF_INT 4
#define SIZEOF_LONG 4
#define SIZEOF_LONG_DOUBLE 16
#define SIZEOF_LONG_LONG 8
#define SIZEOF_OFF_T 8
#define SIZEOF_PID_T 4
#define SIZEOF_PTHREAD_KEY_T 4
#define SIZEOF_PTHREAD_T 4
#define SIZEOF_SHORT 2
#define SIZEOF_SIZE_T 4
#define SIZEOF_TIME_T 8
#define SIZEOF_UINTPTR_T 4
#define SIZEOF_VOID_P 4
#define SIZEOF_WCHAR_T 4

#define DOUBLE_IS_LITTLE_ENDIAN_IEEE754 1
#define ENABLE_IPV6 1
#define MAJOR_IN_SYSMACROS 1
#define PTHREAD_KEY_T_IS_COMPATIBLE_WITH_INT 1
#define PY_COERCE_C_LOCALE 1
#define PY_SQLITE_HAVE_SERIALIZE 1
#define PY_SUPPORT_TIER 0
#define RETSIGTYPE void
#define STDC_HEADERS 1
#define SYS_SELECT_WITH_SYS_TIME 1
#define USE_COMPUTED_GOTOS 0
#define WITH_DECIMAL_CONTEXTVAR 1
#define WITH_DOC_STRINGS 1
#define WITH_FREELISTS 1
#define WITH_PYMALLOC 1

/* What the Makefile would pass. */
#define _PYTHONFRAMEWORK ""
#define ABIFLAGS ""
#define COMPILER "[Clang]"
#define MULTIARCH "wasm32-linux-musl"
#define PLATFORM "linux"
#define SOABI "cpython-313-wasm32-linux-musl"

/* The same as PER_THREAD in hermitsh.h. */
#define thread_local __attribute__((section("per_thread")))
