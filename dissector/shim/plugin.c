/* What Rust's plugin_register calls. */
#include "shim.h"

#include <epan/tap.h>

void shim_register(void)
{
    static const proto_plugin loti = { register_loti, hand_off_loti };
    static const tap_plugin statistics = { register_statistics };
    proto_register_plugin(&loti);
    tap_register_plugin(&statistics);
}
