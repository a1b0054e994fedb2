#include "base/platform.h"

#include <stdio.h>

int main(void) {
    platform_init();
    puts("switchboard " SWITCHBOARD_VERSION);
    return 0;
}
