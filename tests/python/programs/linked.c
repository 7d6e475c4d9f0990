/* A program with the interpreter linked in. */
#include "burn.h"

int Py_BytesMain(int argc, char **argv);

FRAME static int run_scripts(int argc, char **argv)
{
    volatile int status = Py_BytesMain(argc, argv);

    return status;
}

int main(int argc, char **argv)
{
    volatile int status = run_scripts(argc, argv);

    return status;
}
