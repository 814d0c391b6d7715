/* Runs a fuzzer on the files that are named, for a build without libFuzzer. */
#include <stdio.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        SCOPED(buf, input);
        puts(argv[i]);
        fflush(stdout);
        if (!file_read(argv[i], SIZE_MAX, &input))
            return 1;
        LLVMFuzzerTestOneInput((const uint8_t *)buf_text(&input), input.size);
    }
    return 0;
}
