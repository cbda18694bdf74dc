/* What Rust's plugin_register calls. */
#include "shim.h"

#include <epan/tap.h>

void shim_register(void)
{
    static const proto_plugin protocols[] = {
        { register_loti, hand_off_loti },
        { register_openmv, hand_off_openmv },
        { register_opennngp, hand_off_opennngp },
    };
    static const tap_plugin statistics = { register_statistics };
    for (size_t i = 0; i < G_N_ELEMENTS(protocols); i++)
        proto_register_plugin(&protocols[i]);
    tap_register_plugin(&statistics);
}
