/* The bytecode of Modules/getpath.py, which frozen.c puts here. Whatever follows it is not read. */

extern unsigned char _Py_M__getpath[32 << 10];
