/* What Rust's plugin_register calls. */
#include "shim.h"

#include <epan/tap.h>

void shim_register(void)
{
#define ENTRY(name) { register_##name, hand_off_##name },
    static const proto_plugin protocols[] = { PROTOCOLS(ENTRY) };
    static const tap_plugin statistics = { register_statistics };
    for (size_t i = 0; i < G_N_ELEMENTS(protocols); i++)
        proto_register_plugin(&protocols[i]);
    tap_register_plugin(&statistics);
}
