/* The module `_hermitsh_keys`: the inner loops of PBKDF2 and scrypt. `lib/_hashlib.py` does the rest. */

#include "Python.h"

#include "../Modules/_hacl/internal/Hacl_Hash_SHA1.h"
#include "../Modules/_hacl/internal/Hacl_Hash_SHA2.h"

typedef union {
    uint32_t narrow[8];
    uint64_t wide[8];
} State;

/* The hash is chosen by its size: SHA-1's 20, SHA-256's 32 or SHA-512's 64. */
static void start(State *state, size_t size) {
    if (size == 20) Hacl_Hash_SHA1_init(state->narrow);
    else if (size == 32) Hacl_Hash_SHA2_sha256_init(state->narrow);
    else Hacl_Hash_SHA2_sha512_init(state->wide);
}

static void absorb(State *state, size_t size, uint8_t *block) {
    if (size == 20) Hacl_Hash_SHA1_update_multi(state->narrow, block, 1);
    else if (size == 32) Hacl_Hash_SHA2_sha256_update_nblocks(64, block, state->narrow);
    else Hacl_Hash_SHA2_sha512_update_nblocks(128, block, state->wide);
}

static void finish(State *state, size_t size, uint8_t *digest) {
    if (size == 20) Hacl_Hash_SHA1_finish(state->narrow, digest);
    else if (size == 32) Hacl_Hash_SHA2_sha256_finish(state->narrow, digest);
    else Hacl_Hash_SHA2_sha512_finish(state->wide, digest);
}

static PyObject *pbkdf2_rounds(PyObject *module, PyObject *arguments) {
    uint8_t *pads, *first, sum[64], block[128] = {0};
    Py_ssize_t pads_size, size;
    int rounds;
    if (!PyArg_ParseTuple(arguments, "y#y#i", &pads, &pads_size, &first, &size, &rounds)) return NULL;
    size_t block_size = size == 64 ? 128 : 64, bits = (block_size + size) * 8;
    if (size != 20 && size != 32 && size != 64 || pads_size != 2 * block_size) {
        return PyErr_Format(PyExc_ValueError, "not the sizes of SHA-1, SHA-256 or SHA-512");
    }
    Py_BEGIN_ALLOW_THREADS
    State keyed[2];
    for (int i = 0; i < 2; i++) start(keyed + i, size), absorb(keyed + i, size, pads + i * block_size);
    /* Each message is a pad and then a digest, so its last block always has the same padding. */
    memcpy(sum, first, size), memcpy(block, first, size);
    block[size] = 0x80, block[block_size - 2] = bits >> 8, block[block_size - 1] = bits;
    while (--rounds > 0) {
        for (int i = 0; i < 2; i++) {
            State state = keyed[i];
            absorb(&state, size, block), finish(&state, size, block);
        }
        for (int i = 0; i < size; i++) sum[i] ^= block[i];
    }
    Py_END_ALLOW_THREADS
    return PyBytes_FromStringAndSize((char *)sum, size);
}

/* scrypt's words are little-endian, as WebAssembly's are. The names are those of RFC 7914. */
typedef struct {
    uint32_t words[16];
} Block;

static void mix_in(Block *into, const Block *other) {
    for (int i = 0; i < 16; i++) into->words[i] ^= other->words[i];
}

static inline void quarter_round(uint32_t *x, int a, int b, int c, int d) {
    x[b] ^= __builtin_rotateleft32(x[a] + x[d], 7);
    x[c] ^= __builtin_rotateleft32(x[b] + x[a], 9);
    x[d] ^= __builtin_rotateleft32(x[c] + x[b], 13);
    x[a] ^= __builtin_rotateleft32(x[d] + x[c], 18);
}

static void salsa20_8(Block *block) {
    Block mixed = *block;
    uint32_t *x = mixed.words;
    for (int i = 0; i < 4; i++) {
        quarter_round(x, 0, 4, 8, 12), quarter_round(x, 5, 9, 13, 1), quarter_round(x, 10, 14, 2, 6), quarter_round(x, 15, 3, 7, 11);
        quarter_round(x, 0, 1, 2, 3), quarter_round(x, 5, 6, 7, 4), quarter_round(x, 10, 11, 8, 9), quarter_round(x, 15, 12, 13, 14);
    }
    for (int i = 0; i < 16; i++) block->words[i] += x[i];
}

static void block_mix(const Block *in, Block *out, size_t count) {
    Block x = in[count - 1];
    for (size_t i = 0; i < count; i++) {
        mix_in(&x, in + i), salsa20_8(&x);
        out[i / 2 + i % 2 * count / 2] = x;
    }
}

static PyObject *ro_mix(PyObject *module, PyObject *arguments) {
    const char *given;
    Py_ssize_t size, n;
    if (!PyArg_ParseTuple(arguments, "y#n", &given, &size, &n)) return NULL;
    if (!size || size % 128 || n < 2 || n & n - 1) return PyErr_Format(PyExc_ValueError, "not the sizes of scrypt");
    size_t count = size / sizeof(Block);
    Block *table = PyMem_RawCalloc(n + 2, size);
    if (!table) return PyErr_NoMemory();
    Block *x = table + n * count, *scratch = x + count;
    Py_BEGIN_ALLOW_THREADS
    memcpy(table, given, size);
    for (size_t i = 0; i < n; i++) block_mix(table + i * count, table + (i + 1) * count, count);
    for (size_t i = 0; i < n; i++) {
        const Block *chosen = table + (x[count - 1].words[0] & n - 1) * count;
        for (size_t k = 0; k < count; k++) scratch[k] = x[k], mix_in(scratch + k, chosen + k);
        block_mix(scratch, x, count);
    }
    Py_END_ALLOW_THREADS
    PyObject *mixed = PyBytes_FromStringAndSize((char *)x, size);
    PyMem_RawFree(table);
    return mixed;
}

static PyMethodDef FUNCTIONS[] = {
    {"pbkdf2_rounds", pbkdf2_rounds, METH_VARARGS, "pbkdf2_rounds(pads, first, rounds): one block of PBKDF2, from its first round."},
    {"ro_mix", ro_mix, METH_VARARGS, "ro_mix(block, n): scrypt's ROMix."},
    {0},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_hermitsh_keys", .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__hermitsh_keys(void) { return PyModuleDef_Init(&MODULE); }
